//! Choosing a network provider for each peer on another node.

use crate::{Fabric, Path, Result};
use tramline_bootstrap::Job;
use tramline_settings::{Choice, ProviderName, Settings, info};
use tramline_transport::{Error, Provider};

use crate::startup::cards::{Card, gather};
use crate::startup::failure;

type Opened = std::result::Result<Box<dyn Provider>, Error>;

fn open(name: ProviderName, job: &Job, settings: &Settings, job_key: u64) -> Opened {
    let (rank, size, interface, peer_timeout) =
        (job.rank(), job.size(), settings.interface.clone(), settings.peer_timeout);
    Ok(match name {
        ProviderName::Shm => return Err(Error("it does not reach other nodes".into())),
        ProviderName::Udp => Box::new(tramline_udp::open(tramline_udp::Config {
            rank,
            size,
            job_key,
            interface,
            peer_timeout,
        })?),
        ProviderName::Verbs => Box::new(tramline_verbs::open(tramline_verbs::Config {
            rank,
            size,
            job_key,
            interface,
            peer_timeout,
            force_rdma_cm: false,
        })?),
        ProviderName::Ofi => Box::new(tramline_ofi::open(tramline_ofi::Config {
            rank,
            size,
            job_key,
            interface,
            provider: None,
            peer_timeout,
        })?),
    })
}

/// The providers that the job may use, best first. The list has the same names on every rank.
/// Unless the user has named them, those in `preferred` come first.
fn open_all(
    job: &Job,
    settings: &Settings,
    preferred: &[ProviderName],
    job_key: u64,
) -> Result<Vec<(ProviderName, Opened)>> {
    let open = |name| open(name, job, settings, job_key);
    if let Choice::Only(names) = &settings.provider {
        let insist = |name| match open(name) {
            Err(error) if name != ProviderName::Shm => {
                Err(failure(format!("TRAMLINE_PROVIDER asks for {name}, which is unusable: {error}")))
            }
            opened => Ok((name, opened)),
        };
        return names.iter().copied().map(insist).collect();
    }
    let open_if = |wanted: bool, name, why: &str| {
        if wanted || preferred.contains(&name) { open(name) } else { Err(Error(why.into())) }
    };
    let verbs = open_if(tramline_verbs::has_hardware(), ProviderName::Verbs, "there is no RDMA device");
    if let Err(error) = &verbs
        && settings.interface.is_none()
        && tramline_verbs::has_hardware()
    {
        tramline_settings::warn!("this host has an active RDMA port, but verbs cannot use it: {error}");
    }
    let ofi =
        open_if(verbs.is_err() && tramline_ofi::has_hardware(), ProviderName::Ofi, "no device needs it");
    let mut all = vec![
        (ProviderName::Verbs, verbs),
        (ProviderName::Ofi, ofi),
        (ProviderName::Udp, open(ProviderName::Udp)),
    ];
    all.sort_by_key(|(name, _)| preferred.iter().take_while(|other| *other != name).count());
    Ok(all)
}

/// Gives `fabric` the best network that this rank has in common with each peer that is not near.
pub fn connect(
    job: &Job,
    settings: &Settings,
    preferred: &[ProviderName],
    cards: &[Card],
    is_near: impl Fn(u32) -> bool,
    fabric: &mut Fabric,
) -> Result<()> {
    let mut candidates = open_all(job, settings, preferred, cards[0].random)?;
    let offer = |(_, opened): &(_, Opened)| {
        opened.as_ref().map(|provider| provider.card()).map_err(|error| error.0.clone())
    };
    let offers = gather(job, &candidates.iter().map(offer).collect::<Vec<_>>())?;
    // The candidates that some peer got, in the order of their indices in the fabric.
    let mut used = Vec::new();
    for peer in (0..job.size()).filter(|&peer| !is_near(peer)) {
        let mut passed = String::new();
        let chosen = candidates.iter_mut().zip(&offers[peer as usize]).position(|((name, opened), offer)| {
            let verdict = match (opened, offer) {
                (Ok(provider), Ok(card)) => provider.introduce(peer, card).map_err(|error| error.0),
                (Err(error), _) => Err(error.0.clone()),
                (_, Err(why)) => Err(format!("on that rank, {why}")),
            };
            match &verdict {
                Ok(path) => info!("rank {peer} by {name}: {path}{passed}"),
                Err(why) => passed += &format!("; not {name}: {why}"),
            }
            verdict.is_ok()
        });
        let host = &cards[peer as usize].host;
        let hint = "check TRAMLINE_PROVIDER and TRAMLINE_INTERFACE with `tramline info`";
        let chosen = chosen
            .ok_or_else(|| failure(format!("no provider reaches rank {peer} on {host}{passed}; {hint}")))?;
        if !used.contains(&chosen) {
            used.push(chosen);
        }
        fabric.paths[peer as usize] =
            Path::Network(used.iter().take_while(|&&other| other != chosen).count() as u8);
    }
    let mut providers: Vec<_> = candidates.into_iter().map(|(_, opened)| opened.ok()).collect();
    fabric.networks = used.into_iter().filter_map(|index| providers[index].take()).collect();
    Ok(())
}
