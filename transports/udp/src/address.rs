//! How ranks describe themselves to each other, and which addresses are worth trying.

use std::cmp::Reverse;
use std::net::IpAddr;
use std::sync::Arc;

use ipnet::IpNet;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};
use tramline_transport::{Error, Rank};

use crate::wire::{MAX_GSO_BATCH_BYTES, VERSION};

/// One address of an interface.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct InterfaceAddress {
    /// The address.
    pub ip: IpAddr,
    /// How many of its bits name the subnet.
    pub prefix: u8,
    /// The interface's MTU.
    pub mtu: u32,
    /// The interface's speed in Mbit/s, or 0 if that is unknown.
    pub speed: u32,
}

/// A host, or more exactly one network namespace of it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Host {
    /// For messages.
    pub name: String,
    /// The same for just those ranks that share a loopback interface.
    pub identity: u64,
    /// The address for those ranks.
    pub loopback: Option<InterfaceAddress>,
    /// The addresses for all others.
    pub addresses: Vec<InterfaceAddress>,
}

/// What peers need to reach a rank.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Address {
    /// The socket's port, on every address.
    pub port: u16,
    /// The socket's receive buffer in bytes, as the kernel reports it.
    pub receive_buffer: u32,
    /// Where the rank runs.
    pub host: Host,
}

impl Address {
    pub(crate) fn encode(&self) -> Vec<u8> {
        bincode::serde::encode_to_vec((VERSION, self), bincode::config::standard()).unwrap_or_default()
    }

    fn decode(bytes: &[u8]) -> Result<Address, Error> {
        match bincode::serde::decode_from_slice(bytes, bincode::config::standard().with_limit::<65536>()) {
            Ok(((VERSION, address), len)) if len == bytes.len() => Ok(address),
            _ => Err(Error("its UDP address cannot be read; install the same Tramline on every host".into())),
        }
    }
}

/// Says why the ranks with these two addresses cannot reach each other, if that is so.
pub fn check_addresses(ours: &[u8], theirs: &[u8]) -> Result<(), Error> {
    Directory::new(Address::decode(ours)?, 2).add(1, theirs).map(drop)
}

/// An address to try, and the largest datagram that the interfaces at both ends take.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Candidate {
    pub ip: IpAddr,
    pub size: usize,
}

/// The UDP payload that fits an IP packet of `mtu` bytes.
pub(crate) fn datagram_size(ip: IpAddr, mtu: u32) -> usize {
    (mtu.max(256) as usize - if ip.is_ipv4() { 28 } else { 48 }).min(MAX_GSO_BATCH_BYTES)
}

/// A rank whose address is known.
#[derive(Clone)]
pub(crate) struct Contact {
    pub host: Arc<Host>,
    pub port: u16,
    pub receive_buffer: u32,
}

/// The addresses that have been inserted, with each host kept once.
pub(crate) struct Directory {
    pub own: Address,
    /// How many ranks the job has.
    pub ranks: u32,
    contacts: FxHashMap<Rank, Contact>,
    hosts: FxHashSet<Arc<Host>>,
}

impl Directory {
    pub fn new(own: Address, ranks: u32) -> Directory {
        Directory { own, ranks, contacts: FxHashMap::default(), hosts: FxHashSet::default() }
    }

    pub fn contact(&self, rank: Rank) -> Option<&Contact> {
        self.contacts.get(&rank)
    }

    pub fn is_local(&self, host: &Host) -> bool {
        host.identity == self.own.host.identity
    }

    /// Learns an address, and describes the path.
    pub fn add(&mut self, rank: Rank, address: &[u8]) -> Result<String, Error> {
        let Address { port, receive_buffer, host } = Address::decode(address)?;
        let tried: Vec<_> = self.candidates(&host).iter().map(|c| c.ip.to_string()).collect();
        if tried.is_empty() {
            return Err(self.no_candidate(&host));
        }
        let path = match self.is_local(&host) {
            true => format!("loopback, {} port {port}", tried[0]),
            false => format!("{} port {port}, by the best of {} that answers", host.name, tried.join(", ")),
        };
        let host = self.hosts.get(&host).cloned().unwrap_or_else(|| Arc::new(host));
        self.hosts.insert(host.clone());
        self.contacts.insert(rank, Contact { host, port, receive_buffer });
        Ok(path)
    }

    fn no_candidate(&self, host: &Host) -> Error {
        if self.is_local(host) {
            return Error("the loopback interface is down; bring it up with `ip link set lo up`".into());
        }
        let list = |host: &Host| {
            let ips: Vec<_> = host.addresses.iter().map(|address| address.ip.to_string()).collect();
            format!("{} has {}", host.name, if ips.is_empty() { "none".into() } else { ips.join(", ") })
        };
        Error(format!(
            "the hosts have no distinct addresses of one IP version: {}; {}. \
             Check their interfaces and TRAMLINE_INTERFACE",
            list(&self.own.host),
            list(host)
        ))
    }

    /// The addresses of `host` to try, best first. There are some at both ends or at neither.
    pub fn candidates(&self, host: &Host) -> Vec<Candidate> {
        let own = &self.own.host;
        if self.is_local(host) {
            let both = own.loopback.as_ref().and(host.loopback.as_ref());
            return both
                .map(|a| Candidate { ip: a.ip, size: datagram_size(a.ip, a.mtu) })
                .into_iter()
                .collect();
        }
        // An address that both hosts have, such as a container bridge's, leads each back to itself.
        let is_shared = |ip| [own, host].iter().all(|host| host.addresses.iter().any(|a| a.ip == ip));
        let mut found = Vec::new();
        for theirs in host.addresses.iter().filter(|a| !is_shared(a.ip)) {
            let ours =
                own.addresses.iter().filter(|a| a.ip.is_ipv4() == theirs.ip.is_ipv4() && !is_shared(a.ip));
            let is_near =
                |a: &InterfaceAddress| IpNet::new(a.ip, a.prefix).is_ok_and(|net| net.contains(&theirs.ip));
            if let Some(ours) = ours.max_by_key(|a| (is_near(a), a.mtu)) {
                let size = datagram_size(theirs.ip, theirs.mtu.min(ours.mtu));
                found.push((
                    (is_near(ours), theirs.speed.min(ours.speed), size),
                    Candidate { ip: theirs.ip, size },
                ));
            }
        }
        found.sort_by_key(|&(merit, _)| Reverse(merit));
        found.into_iter().map(|(_, candidate)| candidate).collect()
    }
}
