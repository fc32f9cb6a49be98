//! Opening the network providers.

use std::sync::Arc;

use tramline_bootstrap::Bootstrap;
use tramline_settings::{Choice, ProviderName, Settings};
use tramline_transport::{Error, Provider};

use crate::startup::directory::{Addresses, Directory, NetworkResolver};
use crate::startup::failure;
use crate::startup::summary::NodeMap;
use crate::{Fabric, Result};

type Opened = std::result::Result<Box<dyn Provider>, Error>;

/// What every rank of a job opens its networks with.
pub struct Terms<'a> {
    pub rank: u32,
    pub size: u32,
    pub job_key: u64,
    /// The smallest receive buffer that any rank has for verbs.
    pub verbs_buffer: usize,
    /// The networks that come first, unless the user has named them.
    pub preferred: &'a [ProviderName],
}

fn open(name: ProviderName, settings: &Settings, terms: &Terms) -> Opened {
    let Terms { rank, size, job_key, .. } = *terms;
    let (interface, ports, peer_timeout) =
        (settings.interface.clone(), settings.ports, settings.peer_timeout);
    Ok(match name {
        ProviderName::Shm => return Err(Error("it does not reach other nodes".into())),
        ProviderName::Udp => Box::new(tramline_udp::open(tramline_udp::Config {
            rank,
            size,
            job_key,
            interface,
            ports,
            peer_timeout,
        })?),
        ProviderName::Verbs => {
            let config = tramline_verbs::Config {
                rank,
                size,
                job_key,
                interface,
                ports,
                peer_timeout,
                force_rdma_cm: false,
            };
            let mut verbs = tramline_verbs::open(config)?;
            verbs.limit_buffer_size(terms.verbs_buffer);
            Box::new(verbs)
        }
        ProviderName::Ofi => {
            let config =
                tramline_ofi::Config { rank, size, job_key, interface, provider: None, peer_timeout };
            let is_asked_for = settings.provider != Choice::Auto || terms.preferred.contains(&name);
            Box::new(if is_asked_for {
                tramline_ofi::open(config)
            } else {
                tramline_ofi::open_adapter(config)
            }?)
        }
    })
}

/// The providers that the job may use, best first. The list has the same names on every rank.
pub fn open_all(settings: &Settings, terms: &Terms) -> Result<Vec<(ProviderName, Opened)>> {
    let (open, preferred) = (|name| open(name, settings, terms), terms.preferred);
    if let Choice::Only(names) = &settings.provider {
        let insist = |name| match open(name) {
            Err(error) if name != ProviderName::Shm => {
                Err(failure(format!("TRAMLINE_PROVIDER asks for {name}, which is unusable: {error}")))
            }
            opened => Ok((name, opened)),
        };
        return names.iter().copied().map(insist).collect();
    }
    let open_if = |name, device: Option<&str>, why_not: &str| {
        if device.is_none() && !preferred.contains(&name) {
            return Err(Error(why_not.into()));
        }
        open(name).inspect_err(|error| {
            if let (Some(device), None) = (device, &settings.interface) {
                tramline_settings::warn!("this host has {device}, but {name} cannot use it: {error}");
            }
        })
    };
    // Verbs would drive Omni-Path too, but slowly, or take a RoCE port that is meant for storage.
    let adapter = tramline_ofi::has_hardware().then_some("a Slingshot, EFA or Omni-Path adapter");
    let ofi = open_if(ProviderName::Ofi, adapter, "no device needs it");
    let verbs = if adapter.is_some() && ofi.is_ok() {
        open_if(ProviderName::Verbs, None, "libfabric drives the fast adapter")
    } else {
        let port = tramline_verbs::has_hardware().then_some("an active RDMA port");
        open_if(ProviderName::Verbs, port, "there is no RDMA device")
    };
    let mut all = vec![
        (ProviderName::Ofi, ofi),
        (ProviderName::Verbs, verbs),
        (ProviderName::Udp, open(ProviderName::Udp)),
    ];
    all.sort_by_key(|(name, _)| preferred.iter().take_while(|other| *other != name).count());
    Ok(all)
}

/// Gives `fabric` the networks, each of which looks up a peer's address on first contact. All ranks must call this.
pub fn connect(
    job: &Arc<dyn Bootstrap>,
    settings: &Settings,
    terms: &Terms,
    nodes: &Arc<NodeMap>,
    fabric: &mut Fabric,
) -> Result<Arc<Directory>> {
    let (names, opened): (Vec<_>, Vec<_>) = open_all(settings, terms)?.into_iter().unzip();
    let address =
        |opened: &Opened| opened.as_ref().map(|provider| provider.address()).map_err(|error| error.0.clone());
    let own = Addresses { host: super::host_name(), networks: opened.iter().map(address).collect() };
    let directory = Arc::new(Directory::new(job.clone(), nodes.clone(), names, own)?);
    directory.check_next_node()?;
    // A job of one rank has only shown that the networks it asked for can be opened.
    fabric.networks = opened.into_iter().flatten().filter(|_| job.size() > 1).collect();
    for (network, provider) in (0..).zip(&mut fabric.networks) {
        provider.set_resolver(Arc::new(NetworkResolver { directory: directory.clone(), network }));
    }
    if fabric.networks.len() > 1 {
        let directory = directory.clone();
        fabric.router = Some(Box::new(move |peer| directory.route(peer)));
    }
    Ok(directory)
}
