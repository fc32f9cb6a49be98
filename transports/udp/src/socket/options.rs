//! Making a UDP socket, and setting its options.

use std::io;
use std::os::fd::AsRawFd;

use libc::c_int;
use socket2::{Domain, Type};

/// The size to ask for the sockets' buffers. The kernel grants twice this or twice its limit.
pub const BUFFER: usize = 4 << 20;

pub fn set(socket: &socket2::Socket, level: c_int, option: c_int, value: c_int) -> io::Result<()> {
    let len = size_of::<c_int>() as libc::socklen_t;
    // SAFETY: the kernel reads one `c_int`.
    match unsafe { libc::setsockopt(socket.as_raw_fd(), level, option, (&raw const value).cast(), len) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

pub fn new_socket(has_ipv6: bool) -> io::Result<socket2::Socket> {
    let domain = if has_ipv6 { Domain::IPV6 } else { Domain::IPV4 };
    let socket = socket2::Socket::new(domain, Type::DGRAM.nonblocking(), None)?;
    if has_ipv6 {
        socket.set_only_v6(false)?;
    }
    Ok(socket)
}
