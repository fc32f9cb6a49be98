//! The provider for InfiniBand, RoCE and iWARP.
//!
//! Each active port is a *rail*. Ranks first talk in datagrams, under the reliable protocol of the `udp`
//! provider. The busiest peers get *links*: reliable connections, one over each rail. Frames go in batches
//! over a peer's first link, and large transfers are striped over all. iWARP has links alone.

mod address;
mod connect;
mod datagrams;
mod eager;
mod events;
mod frames;
mod ib;
mod link;
mod peer;
mod port;
mod progress;
mod provider;
mod rail;
mod remote;
mod send_order;
mod sizes;
mod source;
mod sys;
mod transfer;
mod work_id;

use std::time::Duration;

use tramline_transport::{Error, Rank};

pub use address::check_addresses;
pub use port::has_hardware;
pub use provider::Verbs;

/// How to open the provider.
#[derive(Clone, Debug)]
pub struct Config {
    /// This process.
    pub rank: Rank,
    /// How many ranks the job has.
    pub size: u32,
    /// Random, and the same on all ranks. Datagrams and requests to connect that lack it are dropped.
    pub job_key: u64,
    /// The ports to use, separated by commas: each a device, `device:port`, a network interface or a
    /// subnet. `None` means all that are active.
    pub interface: Option<String>,
    /// How long a silent peer counts as alive.
    pub peer_timeout: Duration,
    /// Treats every port as iWARP is treated: rdma_cm, credits and no immediate data.
    pub force_rdma_cm: bool,
    /// The ports on which rdma_cm may listen. On iWARP they are TCP's.
    pub ports: tramline_transport::Ports,
}

/// Opens every usable port.
pub fn open(config: Config) -> Result<Verbs, Error> {
    Verbs::open(config)
}

/// The bytes in this process's receive buffers. [`Verbs::limit_buffer_size`] takes the least in the job.
pub fn buffer_size() -> usize {
    sizes::Sizes::within(tramline_transport::regcache::pin_limit(), 1).slot
}

/// A line for each usable port, or why there is none.
pub fn survey(interface: Option<&str>) -> Result<Vec<String>, Error> {
    Ok(port::find(interface, false)?.iter().map(port::Port::describe).collect())
}
