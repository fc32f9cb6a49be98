//! Start-up: the ranks of a node find each other, and the lowest hands the segment to the rest.

use std::io::{self, IoSlice, IoSliceMut};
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
pub struct Card {
    host: Host,
    /// A random number that names the rank's sockets.
    pub name: u64,
    /// Where the rank keeps `name`, so that a peer can try a cross-process read. Zero if it wants none.
    pub name_at: u64,
    pub pid: i32,
    asymmetric: u32,
}

/// Ranks can meet if they run on one kernel, in one network namespace, as one user.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Pod, Zeroable)]
#[repr(C)]
pub struct Host {
    boot: [u8; 36],
    user: u32,
    network: u64,
}

impl Host {
    /// The host of the rank that made `card`.
    pub fn of(card: &[u8]) -> Option<Host> {
        bytemuck::try_pod_read_unaligned::<Card>(card).ok().map(|card| card.host)
    }
}

fn address(name: u64, purpose: &str) -> io::Result<SocketAddr> {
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

/// Lets the job's other processes on this host copy to and from this one. `launcher` is the socket to the process
/// that started them all.
///
/// Under Yama only a process's ancestors may do that, unless it names another process, whose descendants then may
/// too. Without Yama the call fails, and nothing is needed.
pub fn admit_job(launcher: BorrowedFd<'_>) {
    if let Some(process) = peer_credentials(launcher).ok().and_then(|peer| Pid::from_raw(peer.pid)) {
        let _ = set_ptracer(PTracer::ProcessID(process));
    }
}

fn explain(error: io::Error) -> Error {
    Error(format!("cannot set up shared memory: {error}; TRAMLINE_PROVIDER=udp does without it"))
}

/// A rank that is ready to meet the others.
pub struct SegmentExchange {
    card: Card,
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
        io::Read::read_exact(&mut tramline_transport::boot_id()?.as_bytes(), &mut boot)?;
        let network = std::fs::metadata("/proc/thread-self/ns/net")?.ino();
        let wakeup = UnixDatagram::bind_addr(&address(*name, "alarm")?)?;
        wakeup.set_nonblocking(true)?;
        let card = Card {
            host: Host { boot, user: geteuid().as_raw(), network },
            name: *name,
            name_at: if single_copy { &raw const *name as u64 } else { 0 },
            pid: getpid().as_raw_nonzero().get(),
            asymmetric: Fences::offer_asymmetric().into(),
        };
        Ok(SegmentExchange {
            card,
            listener: UnixListener::bind_addr(&address(*name, "segment")?)?,
            name,
            wakeup,
        })
    }

    /// What the other ranks need.
    pub fn card(&self) -> Vec<u8> {
        bytemuck::bytes_of(&self.card).to_vec()
    }

    /// Meets the `members`: every rank on this [`Host`] with its card, this one too, in rank order.
    /// All of them must call this, and agree on `crowded`: whether ranks outnumber processors.
    pub fn meet(self, rank: Rank, members: &[(Rank, &[u8])], crowded: bool) -> Result<Shm, Error> {
        self.try_meet(rank, members, crowded).map_err(explain)
    }

    fn try_meet(self, rank: Rank, members: &[(Rank, &[u8])], crowded: bool) -> io::Result<Shm> {
        let invalid = || io::Error::other("the ranks' cards do not fit together");
        let cards = members.iter().map(|(_, card)| bytemuck::try_pod_read_unaligned::<Card>(card));
        let cards: Vec<Card> = cards.collect::<Result<_, _>>().map_err(|_| invalid())?;
        let me = members.iter().position(|&(member, _)| member == rank).ok_or_else(invalid)?;
        let file = if me == 0 { self.hand_out(cards.len() - 1)? } else { fetch(cards[0].name)? };
        let asymmetric = !crowded && cards.iter().all(|card| card.asymmetric != 0);
        let fences = if asymmetric { Fences::Asymmetric } else { Fences::Symmetric };
        let node = Node {
            segment: Segment::map(file, cards.len(), fences)?,
            me,
            members: members.iter().map(|&(member, _)| member).collect(),
            wakeups: cards.iter().map(|card| address(card.name, "alarm")).collect::<io::Result<_>>()?,
            wakeup: self.wakeup,
            single_copy: self.card.name_at != 0,
        };
        Ok(Shm::new(Arc::new(node), cards, self.name))
    }

    fn hand_out(&self, mut waiting: usize) -> io::Result<OwnedFd> {
        let file = create_file()?;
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
            waiting -= 1;
        }
        Ok(file)
    }
}

fn fetch(leader: u64) -> io::Result<OwnedFd> {
    // This waits, and so a signal can end it, when more ranks call than the leader's queue holds.
    let stream = loop {
        match UnixStream::connect_addr(&address(leader, "segment")?) {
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
    file.ok_or_else(|| io::Error::other("this node's first rank ended before it shared its segment"))
}
