//! Reliable, ordered frames and remote memory over UDP. `docs/udp.md` describes the protocol.
//!
//! An [`Endpoint`] is the whole protocol and does no I/O: a [`Network`] gives it time and datagrams.
//! [`open`] puts one on a socket, and the simulator puts the same code on a virtual network.

mod address;
mod congestion;
mod cubic;
mod endpoint;
mod in_flight;
mod inbox;
mod interfaces;
mod network;
mod nh;
mod outbox;
mod path;
mod peer;
mod port;
mod ranges;
mod regions;
mod socket;
// The fuzz target checksums its own datagrams.
#[doc(hidden)]
pub mod wire;

use std::time::Duration;

use tramline_transport::{Error, Ports, Rank};

pub use address::{Address, Host, InterfaceAddress, check_addresses};
pub use endpoint::{Endpoint, direct};
pub use network::{Gather, Loan, Micros, Network, SendError};
pub use socket::Socket;

/// The provider on a real socket.
pub type Udp = Endpoint<Socket>;

/// What a rank must know to open the provider.
#[derive(Clone, Debug)]
pub struct Config {
    /// This rank.
    pub rank: Rank,
    /// How many ranks the job has.
    pub size: u32,
    /// Random, and the same on all ranks of the job.
    pub job_key: u64,
    /// The name or subnet of the only interface to offer to other hosts.
    pub interface: Option<String>,
    /// The ports on which it may receive.
    pub ports: Ports,
    /// The silence after which a peer counts as lost.
    pub peer_timeout: Duration,
}

/// Opens the provider.
pub fn open(config: Config) -> Result<Udp, Error> {
    let socket =
        Socket::open(config.ports).map_err(|error| Error(format!("cannot open a UDP socket: {error}")))?;
    let host = interfaces::this_host(config.interface.as_deref(), &socket)?;
    let address = Address { port: socket.port(), receive_buffer: socket.receive_buffer(), host };
    Ok(Endpoint::new(&config, address, socket))
}

/// A line for each address that the provider would use, or why it has none.
pub fn survey(interface: Option<&str>) -> Result<Vec<String>, Error> {
    let socket = Socket::open(Ports::default())
        .map_err(|error| Error(format!("cannot open a UDP socket: {error}")))?;
    let mut lines = interfaces::describe(interface, &socket)?;
    lines.push(socket.describe());
    Ok(lines)
}
