//! The `ofi` provider: frames and remote memory over a libfabric `FI_EP_RDM` endpoint.
//!
//! libfabric is loaded when [`open`] or [`survey`] is first called, so a build needs none of its files.

mod adapters;
mod address;
mod choice;
mod fabric;
mod frames;
mod loss;
mod peer;
mod pool;
mod provider;
mod sizes;
mod transfers;
mod wire;

use std::time::Duration;

use tramline_transport::Rank;

pub use adapters::has_hardware;
pub use address::check_addresses;
pub use choice::survey;
pub use provider::{Ofi, open, open_adapter};

/// What one rank needs to open the provider.
#[derive(Clone, Debug)]
pub struct Config {
    pub rank: Rank,
    pub size: u32,
    /// Random, and the same on all ranks.
    pub job_key: u64,
    /// An interface's or device's name, or a subnet.
    pub interface: Option<String>,
    /// A libfabric provider, such as `tcp;ofi_rxm`. `None` leaves the choice to `FI_PROVIDER` and libfabric.
    pub provider: Option<String>,
    /// The silence after which a peer in use counts as lost.
    pub peer_timeout: Duration,
}
