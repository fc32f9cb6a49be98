//! Ports, and the swap of introductions by which the roots of two groups meet.
//!
//! All of this blocks the calling thread outside the engine, which the helper thread keeps going meanwhile.

use std::collections::VecDeque;
use std::fmt;
use std::io;
use std::net::IpAddr;
use std::os::fd::{AsFd, BorrowedFd};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::net::{RecvFlags, SendFlags, recv, send};
use socket2::Socket;
use tramline_settings::Settings;

use super::socket::{Address, Listener, random};

/// The least `MPI_MAX_PORT_NAME` of the three binary interfaces, less the terminator.
pub const MAX_PORT_NAME: usize = 255;
/// An introduction of the largest job has less.
const MAX_INTRODUCTION: usize = 64 << 20;
/// The most callers that may wait without having shown that they know the port's name.
const MAX_STRANGERS: usize = 64;

/// What the name of a port says. Its text is `tramline/SECRET/HOST/SOCKET/TCP PORT/ADDRESS,ADDRESS`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PortName {
    /// The port admits only callers that send this.
    pub secret: u128,
    address: Address,
}

impl PortName {
    pub fn parse(text: &[u8]) -> Option<PortName> {
        let fields: Vec<_> = str::from_utf8(text).ok()?.trim().split('/').collect();
        let ["tramline", secret, host, socket, tcp_port, ips] = fields[..] else { return None };
        let ips: Vec<IpAddr> = ips.split_terminator(',').map(|ip| ip.parse().ok()).collect::<Option<_>>()?;
        let [host, socket] = [host, socket].map(|number| u64::from_str_radix(number, 16).ok());
        let address = Address::new(host?, socket?, tcp_port.parse().ok()?, &ips);
        Some(PortName { secret: u128::from_str_radix(secret, 16).ok()?, address })
    }

    /// Calls the port, and swaps introductions once it accepts.
    pub fn connect(
        &self,
        ours: &[u8],
        peer_timeout: Duration,
        deadline: Option<Instant>,
    ) -> io::Result<Vec<u8>> {
        let mut calls = self.address.dial(peer_timeout)?;
        let socket = loop {
            let socket = calls.swap_remove(wait(calls.iter().map(AsFd::as_fd), PollFlags::OUT, deadline)?);
            match socket.take_error()? {
                None => break socket,
                Some(error) if calls.is_empty() => return Err(error),
                Some(_) => {}
            }
        };
        write(socket.as_fd(), &self.secret.to_le_bytes(), deadline)?;
        // A caller that gives up has sent no introduction, so the port passes over it.
        let theirs = read_introduction(socket.as_fd(), deadline)?;
        write_introduction(socket.as_fd(), ours, None).map(|()| theirs)
    }
}

impl fmt::Display for PortName {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Address { host, socket, tcp_port, .. } = self.address;
        let mut text = format!("tramline/{:032x}/{host:016x}/{socket:016x}/{tcp_port}/", self.secret);
        for ip in self.address.ips().map(|ip| format!("{ip},")) {
            if text.len() + ip.len() <= MAX_PORT_NAME {
                text += &ip;
            }
        }
        f.write_str(text.trim_end_matches(','))
    }
}

/// An open port.
pub struct Port {
    pub name: PortName,
    listener: Listener,
    /// The callers that have been taken from the listener, oldest first, each with what it has sent of the secret.
    callers: VecDeque<(Socket, Vec<u8>)>,
    peer_timeout: Duration,
}

impl Port {
    pub fn open(settings: &Settings) -> io::Result<Port> {
        let (listener, secret) =
            (Listener::open(settings)?, u128::from(random()?) << 64 | u128::from(random()?));
        let name = PortName { secret, address: listener.address };
        Ok(Port { name, listener, callers: VecDeque::new(), peer_timeout: settings.peer_timeout })
    }

    /// Waits for a caller that knows the port's name, and swaps introductions with it.
    pub fn accept(&mut self, ours: &[u8], deadline: Option<Instant>) -> io::Result<Vec<u8>> {
        loop {
            let callers = self.callers.iter().map(|caller| caller.0.as_fd());
            let index = wait(callers.chain(self.listener.descriptors()), PollFlags::IN, deadline)?;
            let Some((socket, mut sent)) = self.callers.remove(index) else {
                self.callers.extend(self.listener.accept()?.map(|socket| (socket, Vec::new())));
                self.callers.drain(..self.callers.len().saturating_sub(MAX_STRANGERS));
                continue;
            };
            let mut more = [0; size_of::<u128>()];
            let Ok((len @ 1.., _)) = recv(&socket, &mut more[sent.len()..], RecvFlags::empty()) else {
                continue;
            };
            sent.extend(&more[sent.len()..][..len]);
            match sent[..].try_into().map(u128::from_le_bytes) {
                Err(_) => self.callers.push_back((socket, sent)),
                Ok(secret) if secret == self.name.secret => {
                    let limit = Instant::now().checked_add(self.peer_timeout);
                    let sent = write_introduction(socket.as_fd(), ours, limit);
                    if let Ok(theirs) = sent.and_then(|()| read_introduction(socket.as_fd(), limit)) {
                        return Ok(theirs);
                    }
                }
                Ok(_) => {}
            }
        }
    }
}

/// Swaps introductions over the user's socket, and reads nothing beyond the other's.
pub fn swap(socket: BorrowedFd, ours: &[u8]) -> io::Result<Vec<u8>> {
    write_introduction(socket, ours, None).and_then(|()| read_introduction(socket, None))
}

/// The index of the first descriptor that is ready.
fn wait<'a>(
    fds: impl Iterator<Item = BorrowedFd<'a>>,
    flags: PollFlags,
    deadline: Option<Instant>,
) -> io::Result<usize> {
    let mut set: Vec<_> = fds.map(|fd| PollFd::from_borrowed_fd(fd, flags)).collect();
    let left =
        || deadline.and_then(|time| Timespec::try_from(time.saturating_duration_since(Instant::now())).ok());
    rustix::io::retry_on_intr(|| poll(&mut set, left().as_ref()))?;
    set.iter().position(|fd| !fd.revents().is_empty()).ok_or(io::ErrorKind::TimedOut.into())
}

fn write(socket: BorrowedFd, mut bytes: &[u8], deadline: Option<Instant>) -> io::Result<()> {
    while !bytes.is_empty() {
        match send(socket, bytes, SendFlags::NOSIGNAL | SendFlags::DONTWAIT) {
            Err(Errno::AGAIN) => drop(wait([socket].into_iter(), PollFlags::OUT, deadline)?),
            sent => bytes = &bytes[sent?..],
        }
    }
    Ok(())
}

fn read(socket: BorrowedFd, mut bytes: &mut [u8], deadline: Option<Instant>) -> io::Result<()> {
    while !bytes.is_empty() {
        match recv(socket, &mut *bytes, RecvFlags::DONTWAIT) {
            Err(Errno::AGAIN) => drop(wait([socket].into_iter(), PollFlags::IN, deadline)?),
            Ok((0, _)) => return Err(io::ErrorKind::UnexpectedEof.into()),
            read => bytes = &mut bytes[read?.0..],
        }
    }
    Ok(())
}

/// An introduction starts with this, so that two versions, or a program that is not Tramline, are told apart.
fn greeting() -> [u8; 32] {
    let text = format!("{:32}", concat!("Tramline ", env!("CARGO_PKG_VERSION")));
    std::array::from_fn(|at| text.as_bytes()[at])
}

fn write_introduction(socket: BorrowedFd, bytes: &[u8], deadline: Option<Instant>) -> io::Result<()> {
    write(socket, &[&greeting()[..], &(bytes.len() as u64).to_le_bytes(), bytes].concat(), deadline)
}

fn read_introduction(socket: BorrowedFd, deadline: Option<Instant>) -> io::Result<Vec<u8>> {
    let (mut theirs, mut len) = (greeting(), [0; 8]);
    read(socket, &mut theirs, deadline)?;
    if theirs != greeting() {
        let [theirs, ours] = [theirs, greeting()].map(|text| text.trim_ascii().escape_ascii().to_string());
        return Err(io::Error::other(format!(
            "the other end says \"{theirs}\", but this is {ours}; use one version"
        )));
    }
    read(socket, &mut len, deadline)?;
    let len = usize::try_from(u64::from_le_bytes(len)).ok().filter(|&len| len <= MAX_INTRODUCTION);
    let mut bytes = vec![0; len.ok_or(io::ErrorKind::InvalidData)?];
    read(socket, &mut bytes, deadline).map(|()| bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_fits_every_binary_interface_and_reads_back() {
        let long: IpAddr = "2001:0db8:1111:2222:3333:4444:5555:6666".parse().unwrap();
        let name = |ips: &[IpAddr]| PortName { secret: u128::MAX, address: Address::new(!0, 1, 65535, ips) };
        for ips in [&[][..], &["10.0.0.1".parse().unwrap(), long]] {
            assert_eq!(PortName::parse(format!("{}\r\n", name(ips)).as_bytes()), Some(name(ips)));
        }
        let longest = name(&[long; 6]).to_string();
        assert!(longest.len() <= MAX_PORT_NAME);
        assert_eq!(PortName::parse(longest.as_bytes()), Some(name(&[long; 4])));
        assert_eq!([&b""[..], b"tramline/1/2/3", b"tramline/1/2/3/4/five"].map(PortName::parse), [None; 3]);
    }

    #[test]
    fn a_port_passes_over_silent_callers_wrong_secrets_and_callers_that_gave_up() {
        let (mut port, second) = (Port::open(&Settings::default()).unwrap(), Duration::from_secs(1));
        let (name, _silent) = (port.name, port.name.address.dial(second).unwrap());
        let hasty = name.connect(b"hasty", second, Some(Instant::now()));
        assert_eq!(hasty.unwrap_err().kind(), io::ErrorKind::TimedOut);
        let callers = std::thread::spawn(move || {
            assert!(PortName { secret: name.secret ^ 1, ..name }.connect(b"stranger", second, None).is_err());
            name.connect(b"client", second, None).unwrap()
        });
        assert_eq!(port.accept(b"server", Some(Instant::now() + 60 * second)).unwrap(), b"client");
        assert_eq!(callers.join().unwrap(), b"server");
    }
}
