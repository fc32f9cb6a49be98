//! What a simulated job and its network are like.

use std::net::{IpAddr, Ipv4Addr};
use std::time::Duration;

use tramline_udp::{InterfaceAddress, Micros};

/// The chance of each fault, for a datagram or, for a pause, each time that a rank wakes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Faults {
    /// It never arrives.
    pub loss: f64,
    /// It arrives again, up to 20 ms later.
    pub duplication: f64,
    /// It takes up to ten times as long.
    pub reordering: f64,
    /// A bit flips, or its end is cut off. The UDP checksum catches none of it.
    pub corruption: f64,
    /// Its GSO batch is cut into pieces that ignore the datagrams' ends. One piece is lost, and the others arrive
    /// joined in runs, as from a kernel that splices page by page to one that has GRO.
    pub cutting: f64,
    /// The rank stays stopped for up to 30 ms.
    pub pause: f64,
}

/// A datagram between two hosts.
#[derive(Clone, Copy, Debug)]
pub struct Passage {
    /// The sender's host.
    pub from: u32,
    /// The receiver's host.
    pub to: u32,
    /// The address that it was sent to.
    pub ip: IpAddr,
    /// The UDP payload's length.
    pub len: usize,
    /// When it leaves.
    pub now: Micros,
}

/// A job and its network.
#[derive(Clone, Debug)]
pub struct Plan {
    /// Decides every chance.
    pub seed: u64,
    /// How many ranks there are.
    pub ranks: u32,
    /// How many consecutive ranks share a host.
    pub per_host: u32,
    /// Whether the ranks of a host also get shared memory, from [`Process::shm`](crate::Process::shm).
    pub shares_memory: bool,
    /// Each host's addresses.
    pub addresses: fn(u32) -> Vec<InterfaceAddress>,
    /// Whether the network carries a datagram at all.
    pub carries: fn(Passage) -> bool,
    /// What goes wrong, on loopback too.
    pub faults: Faults,
    /// The time one way.
    pub delay: Micros,
    /// The bytes a microsecond of the link into each host.
    pub rate: u64,
    /// How many bytes may wait for that link. More are dropped.
    pub queue: u64,
    /// How many bytes may wait for a rank's own link. Then its socket is full.
    pub send_buffer: u64,
    /// Each socket's receive buffer, in which datagrams take more than their length, as in Linux.
    pub receive_buffer: u32,
    /// Whether a GSO batch travels, and meets its faults, as one packet.
    pub offloads: bool,
    /// The silence after which a peer is lost.
    pub peer_timeout: Duration,
    /// The virtual time after which the run counts as hung.
    pub limit: Duration,
}

/// An address of a host in the subnet `10.net.0.0/16`.
pub fn address(net: u8, host: u32, mtu: u32) -> InterfaceAddress {
    let ip = Ipv4Addr::from_bits(Ipv4Addr::new(10, net, 0, 1).to_bits() + host);
    InterfaceAddress { ip: ip.into(), prefix: 16, mtu, speed: 0 }
}

impl Plan {
    /// A host for each rank, on a faultless 10 Gbit/s Ethernet.
    pub fn calm(seed: u64, ranks: u32) -> Plan {
        Plan {
            seed,
            ranks,
            per_host: 1,
            shares_memory: false,
            addresses: |host| vec![address(0, host, 1500)],
            carries: |_| true,
            faults: Faults::default(),
            delay: 20,
            rate: 1250,
            queue: 8 << 20,
            send_buffer: 8 << 20,
            receive_buffer: 8 << 20,
            offloads: false,
            peer_timeout: Duration::from_secs(60),
            limit: Duration::from_secs(300),
        }
    }

    /// A network with every fault, whose kind and degree the seed picks.
    pub fn stormy(seed: u64, ranks: u32) -> Plan {
        let mut random = fastrand::Rng::with_seed(!seed);
        let mut pick = |choices: [f64; 4]| choices[random.usize(..4)];
        let faults = Faults {
            loss: pick([0.0, 0.01, 0.05, 0.2]),
            duplication: pick([0.0, 0.01, 0.05, 0.3]),
            reordering: pick([0.0, 0.01, 0.1, 0.5]),
            corruption: pick([0.0, 0.01, 0.02, 0.1]),
            pause: pick([0.0, 0.001, 0.01, 0.05]),
            cutting: pick([0.0, 0.01, 0.05, 0.2]),
        };
        Plan {
            faults,
            delay: pick([2.0, 20.0, 100.0, 2000.0]) as u64,
            queue: pick([1e5, 3e5, 1e6, 8e6]) as u64,
            send_buffer: pick([1e5, 4e5, 8e6, 8e6]) as u64,
            receive_buffer: pick([65_536.0, 425_984.0, 8e6, 8e6]) as u32,
            per_host: random.u32(1..=2),
            offloads: random.bool(),
            addresses: match random.u8(..4) {
                0 => |host| vec![address(0, host, 9000)],
                1 => |host| vec![address(0, host, [576, 1500, 1400][host as usize % 3])],
                _ => |host| vec![address(0, host, 1500)],
            },
            ..Plan::calm(seed, ranks)
        }
    }
}
