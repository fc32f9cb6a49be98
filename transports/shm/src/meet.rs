//! Start-up: the ranks of a node find each other, and the lowest hands the segment to the rest.

use std::io::{self, IoSlice, IoSliceMut, Read};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::{SocketAddr, UnixDatagram, UnixListener, UnixStream};
use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use rustix::net::{
    self, RecvAncillaryBuffer, RecvAncillaryMessage, SendAncillaryBuffer, SendAncillaryMessage,
};
use rustix::process::{PTracer, Pid, geteuid, getpid, set_ptracer};
use tramline_transport::{Error, Rank};

use crate::Shm;
use crate::node::Node;
use crate::segment::{Segment, create_file};
use crate::sync::Fences;

/// What a rank tells the others.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Address {
    host: Host,
    /// A random number that names the rank's sockets.
    pub name: u64,
    /// Where the rank keeps `name`, so that a peer can try a cross-process read. Zero if it wants none.
    pub name_at: u64,
    pub pid: i32,
    asymmetric: u32,
}

/// An entry in the list of a node's ranks, which the first sends to the others.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Entry {
    rank: u64,
    address: Address,
}

/// What the ranks of a node have in common. Ranks can meet if they run on one kernel, in one network
/// namespace, as one user.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Pod, Zeroable)]
#[repr(C)]
pub struct Host {
    boot: [u8; 36],
    user: u32,
    network: u64,
}

impl Host {
    /// The host of the rank that made `address`.
    pub fn of(address: &[u8]) -> Option<Host> {
        bytemuck::try_pod_read_unaligned::<Address>(address).ok().map(|address| address.host)
    }
}

fn socket_address(name: u64, purpose: &str) -> io::Result<SocketAddr> {
    SocketAddr::from_abstract_name(format!("tramline-{name:016x}-{purpose}"))
}

fn is_ours(stream: &UnixStream) -> io::Result<bool> {
    Ok(peer_credentials(stream.as_fd())?.uid == geteuid().as_raw())
}

/// Who is at the other end of a Unix socket. The process is zero if it is outside this one's PID namespace, which
/// rustix's type cannot hold.
fn peer_credentials(socket: BorrowedFd<'_>) -> io::Result<libc::ucred> {
    let mut peer = libc::ucred { pid: 0, uid: 0, gid: 0 };
    let (out, mut len) = ((&raw mut peer).cast(), size_of::<libc::ucred>() as libc::socklen_t);
    // SAFETY: the kernel writes at most `len` bytes, which is the size of `peer`.
    match unsafe { libc::getsockopt(socket.as_raw_fd(), libc::SOL_SOCKET, libc::SO_PEERCRED, out, &mut len) }
    {
        0 => Ok(peer),
        _ => Err(io::Error::last_os_error()),
    }
}

/// Lets the job's other processes on this host copy to and from this one. `launcher` is the process that
/// started them all.
///
/// Under Yama only a process's ancestors may do that, unless it names another process, whose descendants then may
/// too. Without Yama the call fails, and nothing is needed.
pub fn admit_job(launcher: Pid) {
    let _ = set_ptracer(PTracer::ProcessID(launcher));
}

fn explain(error: io::Error) -> Error {
    Error(format!("cannot set up shared memory: {error}; TRAMLINE_PROVIDER=udp does without it"))
}

/// A rank that is ready to meet the others.
pub struct SegmentExchange {
    address: Address,
    name: Box<u64>,
    wakeup: UnixDatagram,
    listener: UnixListener,
}

impl SegmentExchange {
    /// `single_copy` allows cross-process copies into and out of this rank.
    pub fn open(single_copy: bool) -> Result<SegmentExchange, Error> {
        Self::try_open(single_copy).map_err(explain)
    }

    fn try_open(single_copy: bool) -> io::Result<SegmentExchange> {
        let mut name = Box::new(0u64);
        rustix::rand::getrandom(bytemuck::bytes_of_mut(&mut *name), rustix::rand::GetRandomFlags::empty())?;
        let mut boot = [0; 36];
        tramline_transport::boot_id()?.as_bytes().read_exact(&mut boot)?;
        let network = std::fs::metadata("/proc/thread-self/ns/net")?.ino();
        let wakeup = UnixDatagram::bind_addr(&socket_address(*name, "alarm")?)?;
        wakeup.set_nonblocking(true)?;
        let address = Address {
            host: Host { boot, user: geteuid().as_raw(), network },
            name: *name,
            name_at: if single_copy { &raw const *name as u64 } else { 0 },
            pid: getpid().as_raw_nonzero().get(),
            asymmetric: Fences::offer_asymmetric().into(),
        };
        Ok(SegmentExchange {
            address,
            listener: UnixListener::bind_addr(&socket_address(*name, "segment")?)?,
            name,
            wakeup,
        })
    }

    /// What the other ranks need.
    pub fn address(&self) -> Vec<u8> {
        bytemuck::bytes_of(&self.address).to_vec()
    }

    /// Joins the `members`: ranks of this [`Host`] with their addresses, in rank order. The first of them must list
    /// them all. It tells the others, so they need list only the first.
    ///
    /// All of them must call this, and agree on `crowded`: whether ranks outnumber processors.
    pub fn meet(self, rank: Rank, members: &[(Rank, &[u8])], crowded: bool) -> Result<Shm, Error> {
        self.try_meet(rank, members, crowded).map_err(explain)
    }

    fn try_meet(self, rank: Rank, members: &[(Rank, &[u8])], crowded: bool) -> io::Result<Shm> {
        let invalid = || io::Error::other("the ranks' addresses do not fit together");
        let entry = |&(rank, address): &(Rank, &[u8])| {
            Some(Entry { rank: rank.into(), address: bytemuck::try_pod_read_unaligned(address).ok()? })
        };
        let listed: Vec<Entry> = members.iter().map(entry).collect::<Option<_>>().ok_or_else(invalid)?;
        let first = listed.first().ok_or_else(invalid)?;
        let (file, members) = if first.rank == rank.into() {
            (self.hand_out(&listed)?, listed)
        } else {
            fetch(first.address.name)?
        };
        let me = members.iter().position(|member| member.rank == rank.into()).ok_or_else(invalid)?;
        self.attach(file, &members, me, crowded)
    }

    /// The file for [`SegmentExchange::pair`].
    pub fn pair_file() -> Result<OwnedFd, Error> {
        create_file().map_err(explain)
    }

    /// Joins one other process of this host, as rank 0 of two if `is_first` and else as rank 1, without waiting for
    /// it. Both give the same `file`.
    pub fn pair(self, is_first: bool, other: &[u8], file: OwnedFd) -> Result<Shm, Error> {
        let other = bytemuck::try_pod_read_unaligned(other)
            .map_err(|_| explain(io::ErrorKind::InvalidData.into()))?;
        let [first, second] = if is_first { [self.address, other] } else { [other, self.address] };
        let members = [Entry { rank: 0, address: first }, Entry { rank: 1, address: second }];
        // A process may have many pairs, most of which sleep.
        self.attach(file, &members, usize::from(!is_first), true).map_err(explain)
    }

    /// Maps the segment, as the member at the place `me`.
    fn attach(self, file: OwnedFd, members: &[Entry], me: usize, crowded: bool) -> io::Result<Shm> {
        let addresses: Vec<_> = members.iter().map(|member| member.address).collect();
        let asymmetric = !crowded && addresses.iter().all(|address| address.asymmetric != 0);
        let fences = if asymmetric { Fences::Asymmetric } else { Fences::Symmetric };
        let node = Node {
            segment: Segment::map(file, addresses.len(), fences)?,
            me,
            members: members.iter().map(|member| member.rank as Rank).collect(),
            wakeups: addresses
                .iter()
                .map(|address| socket_address(address.name, "alarm"))
                .collect::<io::Result<_>>()?,
            wakeup: self.wakeup,
            single_copy: self.address.name_at != 0,
        };
        Ok(Shm::new(Arc::new(node), addresses, self.name))
    }

    fn hand_out(&self, members: &[Entry]) -> io::Result<OwnedFd> {
        let (file, mut waiting) = (create_file()?, members.len() - 1);
        while waiting > 0 {
            let (stream, _) = self.listener.accept()?;
            if !is_ours(&stream)? {
                continue;
            }
            let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
            let mut control = SendAncillaryBuffer::new(&mut space);
            let files = [file.as_fd()];
            control.push(SendAncillaryMessage::ScmRights(&files));
            net::sendmsg(&stream, &[IoSlice::new(&[0])], &mut control, net::SendFlags::NOSIGNAL)?;
            let mut rest: &[u8] = bytemuck::cast_slice(members);
            while !rest.is_empty() {
                rest = &rest
                    [rustix::io::retry_on_intr(|| net::send(&stream, rest, net::SendFlags::NOSIGNAL))?..];
            }
            waiting -= 1;
        }
        Ok(file)
    }
}

/// Gets the segment and the list of members from the node's first rank.
fn fetch(leader: u64) -> io::Result<(OwnedFd, Vec<Entry>)> {
    // This waits, and so a signal can end it, when more ranks call than the leader's queue holds.
    let mut stream = loop {
        match UnixStream::connect_addr(&socket_address(leader, "segment")?) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            stream => break stream?,
        }
    };
    if !is_ours(&stream)? {
        return Err(io::Error::other("another user holds the socket of this node's first rank"));
    }
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    rustix::io::retry_on_intr(|| {
        net::recvmsg(&stream, &mut [IoSliceMut::new(&mut [0])], &mut control, net::RecvFlags::CMSG_CLOEXEC)
    })?;
    let file = control.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(mut files) => files.next(),
        _ => None,
    });
    let mut list = Vec::new();
    stream.read_to_end(&mut list)?;
    let members = list.chunks(size_of::<Entry>()).map(|entry| bytemuck::try_pod_read_unaligned(entry).ok());
    let both = file.zip(members.collect::<Option<_>>());
    both.ok_or_else(|| io::Error::other("this node's first rank ended before it shared its segment"))
}
