//! TCP sockets that carry no messages, but find and watch other processes.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::fd::AsFd;
use std::time::Duration;

use socket2::{Domain, SockRef, Socket, TcpKeepalive, Type};
use tramline_settings::Ports;

/// A socket that listens on all addresses and does not block, and its port.
pub fn listen(ports: Ports, backlog: i32) -> io::Result<(Socket, u16)> {
    let listen = |any: IpAddr, port| {
        let any = SocketAddr::new(any, port);
        let socket = Socket::new(Domain::for_address(any), Type::STREAM.nonblocking(), None)?;
        if any.is_ipv6() {
            socket.set_only_v6(false)?;
        }
        // The last job's connections may linger on a port of the user's range.
        socket.set_reuse_address(port != 0)?;
        socket.bind(&any.into()).and_then(|()| socket.listen(backlog)).map(|()| socket)
    };
    let listener = ports.bind(|port| match listen(Ipv6Addr::UNSPECIFIED.into(), port) {
        Err(error) if error.kind() != io::ErrorKind::AddrInUse => listen(Ipv4Addr::UNSPECIFIED.into(), port),
        listener => listener,
    })?;
    let port = listener.local_addr()?.as_socket().map_or(0, |address| address.port());
    Ok((listener, port))
}

/// A socket that does not block, and is writable once it has connected or failed to.
pub fn start_to_connect(address: SocketAddr) -> io::Result<Socket> {
    let socket = Socket::new(Domain::for_address(address), Type::STREAM.nonblocking(), None)?;
    match socket.connect(&address.into()) {
        Err(error) if error.raw_os_error() != Some(libc::EINPROGRESS) => Err(error),
        _ => Ok(socket),
    }
}

/// Has an idle connection fail when the other host has been gone for about `peer_timeout`.
pub fn keep_alive(socket: &impl AsFd, peer_timeout: Duration) {
    let part = (peer_timeout / 5).clamp(Duration::from_secs(1), Duration::from_secs(30_000));
    let _ = SockRef::from(socket)
        .set_tcp_keepalive(&TcpKeepalive::new().with_time(part).with_interval(part).with_retries(4));
}
