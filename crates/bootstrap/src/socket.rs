//! The socket that a launcher of PMI-1 or PMI-2 hands a rank in `PMI_FD`.

use std::io::Read;
use std::os::fd::{AsRawFd, BorrowedFd, RawFd};
use std::os::unix::net::UnixStream;

use rustix::io::{FdFlags, fcntl_getfd, retry_on_intr};
use rustix::net::{SendFlags, sockopt::socket_type};
use rustix::process::Pid;

use crate::client::hung_up;
use crate::origin::number;
use crate::{Error, Line};

/// The socket, if `PMI_FD` names an open one that no rank has taken. A rank marks it to be closed on exec, so a
/// program that the rank starts finds none, and is a job of its own.
pub fn find() -> Option<RawFd> {
    let fd = number::<RawFd>("PMI_FD").filter(|&fd| fd >= 0)?;
    // SAFETY: the descriptor is only asked about; if it is not open, the calls fail.
    let borrowed = unsafe { BorrowedFd::borrow_raw(fd) };
    (socket_type(borrowed).is_ok() && !fcntl_getfd(borrowed).ok()?.contains(FdFlags::CLOEXEC)).then_some(fd)
}

/// The process that made the socket, unless it is outside this one's PID namespace.
pub fn peer(socket: &UnixStream) -> Option<Pid> {
    Pid::from_raw(credentials(socket)?.pid)
}

/// Who is at the socket's other end.
pub fn credentials(socket: &UnixStream) -> Option<libc::ucred> {
    // rustix's call for this assumes that there is a number.
    let (mut peer, mut len) =
        (libc::ucred { pid: 0, uid: 0, gid: 0 }, size_of::<libc::ucred>() as libc::socklen_t);
    // SAFETY: the kernel writes at most `len` bytes, and none if it fails.
    let result = unsafe {
        libc::getsockopt(
            socket.as_raw_fd(),
            libc::SOL_SOCKET,
            libc::SO_PEERCRED,
            (&raw mut peer).cast(),
            &mut len,
        )
    };
    (result == 0).then_some(peer)
}

/// Writes all of `text`, with no SIGPIPE.
pub fn send(socket: &UnixStream, text: &str) -> Result<(), Error> {
    let mut rest = text.as_bytes();
    while !rest.is_empty() {
        let sent = retry_on_intr(|| rustix::net::send(socket, rest, SendFlags::NOSIGNAL));
        rest = &rest[sent.map_err(|error| Error(format!("the launcher is gone: {error}")))?..];
    }
    Ok(())
}

/// Asks for PMI-2, and says whether the launcher agrees. If it does not, PMI-1 can still be asked for.
pub fn agrees_to_pmi2(mut socket: &UnixStream) -> Result<bool, Error> {
    send(socket, "cmd=init pmi_version=2 pmi_subversion=0\n")?;
    let (mut line, mut byte) = (Vec::new(), [0]);
    while byte != *b"\n" {
        socket.read_exact(&mut byte).map_err(|_| hung_up())?;
        line.extend(byte);
    }
    let reply = Line(String::from_utf8_lossy(&line).into());
    Ok(reply.get("rc") == Some("0") && reply.get("pmi_version") == Some("2"))
}
