//! This host's addresses.

use std::io;
use std::net::IpAddr;
use std::os::fd::AsRawFd;

use if_addrs::IfAddr;
use ipnet::IpNet;
use tramline_transport::Error;

use crate::address::{Host, InterfaceAddress};
use crate::network::Network;
use crate::socket::Socket;

/// One address of a network interface, and why it is not used, if it is not.
struct Interface {
    name: String,
    address: InterfaceAddress,
    /// Why other hosts are not offered this address.
    unused: Option<&'static str>,
}

impl Interface {
    fn matches(&self, wanted: &str) -> bool {
        let subnet = wanted.parse::<IpNet>().or_else(|_| wanted.parse::<IpAddr>().map(IpNet::from));
        subnet.map_or(self.name == wanted, |subnet| subnet.contains(&self.address.ip))
    }
}

fn mtu(socket: &Socket, name: &str) -> Option<u32> {
    // SAFETY: zeros are a valid `ifreq`.
    let mut request: libc::ifreq = unsafe { std::mem::zeroed() };
    request.ifr_name[..libc::IFNAMSIZ - 1]
        .iter_mut()
        .zip(name.bytes())
        .for_each(|(to, byte)| *to = byte as _);
    // SAFETY: this request reads the name from an `ifreq`, and on success writes the MTU into it.
    unsafe {
        let status = libc::ioctl(socket.descriptor()?.as_raw_fd(), libc::SIOCGIFMTU as _, &mut request);
        (status == 0).then_some(request.ifr_ifru.ifru_mtu as u32)
    }
}

/// Every address but the link-local ones of IPv6, which mean nothing without an interface's number.
fn list(wanted: Option<&str>, socket: &Socket) -> Result<Vec<Interface>, Error> {
    let found =
        if_addrs::get_if_addrs().map_err(|error| Error(format!("cannot list the interfaces: {error}")))?;
    let mut all = Vec::new();
    for interface in found {
        let prefix = match &interface.addr {
            IfAddr::V4(address) => address.prefixlen,
            IfAddr::V6(address) if socket.has_ipv6() && !address.is_link_local() => address.prefixlen,
            IfAddr::V6(_) => continue,
        };
        let Some(mtu) = mtu(socket, &interface.name) else { continue };
        let address = InterfaceAddress { ip: interface.ip(), prefix, mtu, speed: 0 };
        let unused = (!interface.is_oper_up()).then_some("the link is down");
        all.push(Interface { name: interface.name, address, unused });
    }
    let is_usable = |i: &Interface| i.unused.is_none() && wanted.is_none_or(|wanted| i.matches(wanted));
    if !all.iter().any(is_usable) {
        let up = all.iter().filter(|i| i.unused.is_none());
        let up: Vec<_> = up.map(|i| format!("{} ({}/{})", i.name, i.address.ip, i.address.prefix)).collect();
        return Err(Error(match wanted {
            Some(wanted) if !up.is_empty() => format!(
                "TRAMLINE_INTERFACE={wanted} is no interface or subnet that is up on host {}; it has {}",
                host_name(),
                up.join(", ")
            ),
            _ => format!("host {} has no interface that is up; try `ip link set lo up`", host_name()),
        }));
    }
    for interface in all.iter_mut().filter(|i| i.unused.is_none() && !is_usable(i)) {
        interface.unused = Some(LEFT_OUT);
    }
    Ok(all)
}

const LEFT_OUT: &str = "TRAMLINE_INTERFACE leaves it out";

fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}

/// The kernel's boot and the network namespace.
fn identity() -> io::Result<u64> {
    let mut bytes = tramline_transport::boot_id()?.into_bytes();
    bytes.extend(std::fs::read_link("/proc/thread-self/ns/net")?.as_os_str().as_encoded_bytes());
    Ok(rapidhash::v3::rapidhash_v3(&bytes))
}

/// Ranks that share a loopback interface use it whatever `wanted` says, unless that picks its address.
fn loopback(all: &[Interface]) -> Option<&Interface> {
    let up = all.iter().filter(|i| i.address.ip.is_loopback() && i.unused.is_none_or(|why| why == LEFT_OUT));
    up.min_by_key(|i| (i.unused.is_some(), i.address.ip.is_ipv6()))
}

pub fn this_host(wanted: Option<&str>, socket: &Socket) -> Result<Host, Error> {
    let all = list(wanted, socket)?;
    let outer: Vec<_> = all.iter().filter(|i| i.unused.is_none() && !i.address.ip.is_loopback()).collect();
    // Some drivers are slow to tell their speed, and it matters only when there is a choice.
    let has_choice = outer.iter().any(|i| i.name != outer[0].name);
    let speed = |name: &str| {
        std::fs::read_to_string(format!("/sys/class/net/{name}/speed")).ok()?.trim().parse().ok()
    };
    let rated = |i: &&Interface| InterfaceAddress {
        speed: has_choice.then(|| speed(&i.name)).flatten().unwrap_or(0),
        ..i.address.clone()
    };
    Ok(Host {
        name: host_name(),
        identity: identity()
            .map_err(|error| Error(format!("cannot identify this host; mount /proc: {error}")))?,
        loopback: loopback(&all).map(|i| i.address.clone()),
        addresses: outer.iter().map(rated).collect(),
    })
}

pub fn describe(wanted: Option<&str>, socket: &Socket) -> Result<Vec<String>, Error> {
    let all = list(wanted, socket)?;
    let local = loopback(&all).map(|i| i.address.ip);
    let line = |Interface { name, address: InterfaceAddress { ip, prefix, mtu, .. }, unused }: &Interface| {
        let role = match unused {
            _ if local == Some(*ip) => ", for ranks on this host".into(),
            Some(why) => format!(", not used: {why}"),
            None => String::new(),
        };
        format!("{name} {ip}/{prefix}, MTU {mtu}{role}")
    };
    Ok(all.iter().filter(|i| !i.address.ip.is_loopback() || local == Some(i.address.ip)).map(line).collect())
}
