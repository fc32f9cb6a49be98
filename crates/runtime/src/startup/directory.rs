//! Looking up a peer's network addresses on first contact, and choosing the network that reaches it.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex, PoisonError};

use serde::{Deserialize, Serialize};
use tramline_bootstrap::Bootstrap;
use tramline_settings::{ProviderName, info};
use tramline_transport::{Error, InsertAddress, Rank, Resolver};

use crate::Result;
use crate::startup::exchange::Exchange;
use crate::startup::failure;
use crate::startup::summary::NodeMap;

/// In a job of up to this many ranks, each keeps all addresses when the launcher stops answering.
pub const MAX_KEPT: u32 = if cfg!(test) { 8 } else { 1024 };

/// What a rank publishes about its networks.
#[derive(Clone, Serialize, Deserialize)]
pub struct Addresses {
    pub host: String,
    /// For each network that the job may use, best first: the rank's address, or why it has none.
    pub networks: Vec<std::result::Result<Vec<u8>, String>>,
}

/// The way to one peer.
struct Choice {
    /// The network's index among those that this rank has open.
    network: u8,
    name: ProviderName,
    address: Vec<u8>,
    /// Why the better networks were passed over.
    passed: String,
}

/// The network addresses of the job's ranks. A peer's are looked up once, by whichever thread first needs them.
pub struct Directory {
    job: Arc<dyn Bootstrap>,
    nodes: Arc<NodeMap>,
    names: Vec<ProviderName>,
    own: Addresses,
    peers: Mutex<Exchange<Addresses>>,
    /// Whether only the addresses that have been looked up are to be had.
    is_closed: AtomicBool,
}

impl Directory {
    /// Publishes this rank's addresses for the networks called `names`. All ranks must call this.
    pub fn new(
        job: Arc<dyn Bootstrap>,
        nodes: Arc<NodeMap>,
        names: Vec<ProviderName>,
        own: Addresses,
    ) -> Result<Directory> {
        let peers = Mutex::new(Exchange::new(&*job, Some(own.clone()))?);
        Ok(Directory { job, nodes, names, own, peers, is_closed: false.into() })
    }

    fn is_distant(&self, peer: Rank) -> bool {
        peer < self.job.size() && self.nodes.node_of(peer) != self.nodes.node_of(self.job.name().rank)
    }

    fn look_up(&self, peer: Rank) -> Result<Addresses> {
        let mut peers = self.peers.lock().unwrap_or_else(PoisonError::into_inner);
        if self.is_closed.load(SeqCst) && !peers.has(peer) {
            return Err(failure(format!(
                "this launcher cannot give the address of rank {peer} once MPI has been finalized in a job of more than \
                 {MAX_KEPT} ranks; keep one session open throughout, or use Tramline's mpiexec"
            )));
        }
        peers.get(&*self.job, peer).cloned()
    }

    /// Prepares for the time when the launcher no longer answers. Only a small job looks up every peer for that.
    pub fn close(&self) -> Result<()> {
        if self.job.size() <= MAX_KEPT {
            let mut distant = (0..self.job.size()).filter(|&peer| self.is_distant(peer));
            return distant.try_for_each(|peer| self.look_up(peer).map(drop));
        }
        self.is_closed.store(true, SeqCst);
        Ok(())
    }

    /// The best network that joins this rank and `peer`. The peer comes to the same answer.
    fn choose(&self, peer: Rank) -> Result<Choice> {
        let Addresses { host, networks } = self.look_up(peer)?;
        let (mut network, mut passed) = (0, String::new());
        for ((&name, ours), theirs) in self.names.iter().zip(&self.own.networks).zip(networks) {
            let why = match (ours, theirs) {
                (Ok(ours), Ok(address)) => match check_addresses(name, ours, &address) {
                    Ok(()) => return Ok(Choice { network, name, address, passed }),
                    Err(error) => error.0,
                },
                (Err(why), _) => why.clone(),
                (_, Err(why)) => format!("on that rank, {why}"),
            };
            passed += &format!("; not {name}: {why}");
            network += u8::from(ours.is_ok());
        }
        let hint = "check TRAMLINE_PROVIDER and TRAMLINE_INTERFACE with `tramline info`";
        Err(failure(format!("no provider reaches rank {peer} on {host}{passed}; {hint}")))
    }

    /// The index of the open network that serves `peer`. If none reaches it, the first has the task of saying so.
    pub fn route(&self, peer: Rank) -> u8 {
        self.choose(peer).map_or(0, |choice| choice.network)
    }

    /// Fails unless a network reaches the next rank that is on another node. So a node that is cut off from the
    /// others is found at start-up.
    pub fn check_next_node(&self) -> Result<()> {
        let rank = self.job.name().rank;
        let next = (rank + 1..self.job.size()).chain(0..rank).find(|&peer| self.is_distant(peer));
        // A rank whose addresses are gone has died, which is for the launcher to act on.
        next.filter(|&peer| self.look_up(peer).is_ok()).map_or(Ok(()), |peer| self.choose(peer).map(drop))
    }
}

/// Fails unless two addresses of one network can reach each other.
pub fn check_addresses(name: ProviderName, ours: &[u8], theirs: &[u8]) -> std::result::Result<(), Error> {
    match name {
        ProviderName::Shm => unreachable!("shared memory is never opened as a network"),
        ProviderName::Udp => tramline_udp::check_addresses(ours, theirs),
        ProviderName::Verbs => tramline_verbs::check_addresses(ours, theirs),
        ProviderName::Ofi => tramline_ofi::check_addresses(ours, theirs),
    }
}

/// The directory, as the open network with this index sees it.
pub struct NetworkResolver {
    pub directory: Arc<Directory>,
    pub network: u8,
}

impl Resolver for NetworkResolver {
    fn resolve(&self, peer: Rank, insert: InsertAddress) -> std::result::Result<(), Error> {
        match self.directory.is_distant(peer).then(|| self.directory.choose(peer)) {
            Some(Ok(Choice { network, name, address, passed })) if network == self.network => {
                let path = insert(&address)?;
                info!("rank {peer} by {name}: {path}{passed}");
                Ok(())
            }
            Some(Err(error)) if self.network == 0 => Err(Error(error.to_string())),
            _ => Ok(()),
        }
    }
}
