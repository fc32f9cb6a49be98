//! The protocol on a network that is not IP, and whose owner knows the one way to each rank.
//!
//! Such a [`Network`] is given socket addresses that stand for ranks, which [`destination`] turns back.

use std::net::{IpAddr, Ipv6Addr, SocketAddr};

use tramline_transport::{Error, Key, Rank};

use super::Endpoint;
use crate::Config;
use crate::address::{Address, Host, InterfaceAddress, datagram_size};
use crate::network::Network;
use crate::regions::Grant;
use crate::wire::{HEADER, Header};

/// What a datagram may take of a receive buffer, as far as flow control can tell, however short it is.
const BYTES_A_DATAGRAM: u32 = 1024;

/// Every rank counts as on this host's loopback, since only there is no route searched for.
fn address(rank: Rank, name: String, size: usize, slots: u32) -> Address {
    let ip = IpAddr::V6(Ipv6Addr::from_bits(rank.into()));
    let headers = 1024 - datagram_size(ip, 1024);
    let loopback = Some(InterfaceAddress { ip, prefix: 0, mtu: (size + headers) as u32, speed: 0 });
    let host = Host { name, identity: 0, loopback, addresses: Vec::new() };
    Address { port: 0, receive_buffer: slots * BYTES_A_DATAGRAM, host }
}

/// The rank that a datagram to this address is for.
pub fn destination(to: SocketAddr) -> Option<Rank> {
    let IpAddr::V6(ip) = to.ip() else { return None };
    ip.to_bits().try_into().ok()
}

/// The rank that a datagram says it is from. The endpoint has yet to check that.
pub fn source(datagram: &[u8]) -> Option<Rank> {
    Some(bytemuck::pod_read_unaligned::<Header>(datagram.get(..HEADER)?).from)
}

/// A key for the region that has this number at its owner, who alone checks the bounds.
pub fn key_of(region: u32) -> Key {
    Grant::unbounded(region).key()
}

impl<N: Network> Endpoint<N> {
    /// An endpoint whose network has room for `slots` datagrams that have not been received.
    pub fn direct(config: &Config, slots: u32, network: N) -> Endpoint<N> {
        Endpoint::new(config, address(config.rank, String::new(), 0, slots), network)
    }

    /// Adds a peer that has room for `slots` datagrams of `size` bytes. Messages call its host `name`.
    pub fn insert_direct(&mut self, peer: Rank, name: String, size: usize, slots: u32) -> Result<(), Error> {
        self.roster.directory.add(peer, &address(peer, name, size, slots).encode()).map(drop)
    }

    /// Whether the peer has handed to its sink all that was sent to it.
    pub fn has_delivered(&mut self, peer: Rank) -> bool {
        self.roster.find(peer).is_none_or(|(peer, _)| peer.outbox.is_empty())
    }
}
