//! Which of libfabric's offers to take.

use ipnet::IpNet;
use tramline_transport::Error;

use crate::fabric::{Facts, Offer, offers};

/// A line for each libfabric provider that could be used, best first.
pub fn survey(interface: Option<&str>) -> Result<Vec<String>, Error> {
    let mut lines: Vec<(String, Vec<String>)> = Vec::new();
    for Offer { facts, .. } in candidates(None, interface)? {
        match lines.iter_mut().find(|line| line.0 == facts.provider) {
            Some((_, domains)) if domains.contains(&facts.domain) => {}
            Some((_, domains)) => domains.push(facts.domain),
            None => lines.push((facts.provider, vec![facts.domain])),
        }
    }
    Ok(lines.into_iter().map(|(provider, domains)| format!("{provider} on {}", domains.join(", "))).collect())
}

fn is_on(facts: &Facts, interface: &str) -> bool {
    let in_subnet =
        interface.parse::<IpNet>().is_ok_and(|subnet| facts.ip.is_some_and(|ip| subnet.contains(&ip)));
    facts.domain == interface || in_subnet
}

/// Orders the software providers. Plain TCP is faster than TCP under `ofi_rxm`, and takes a tenth of the memory.
fn slowness(facts: &Facts) -> u8 {
    let is_set =
        |start: &[u8]| std::env::vars_os().any(|(name, _)| name.as_encoded_bytes().starts_with(start));
    match facts.core() {
        // `net` would ignore the ports or the interface that the user has given `tcp`.
        "net" if is_set(b"FI_TCP_") && !is_set(b"FI_NET_") => 2,
        _ if facts.is_stream() => 1,
        "tcp" | "net" | "udp" | "sockets" | "shm" | "sm2" => 2,
        _ => 0,
    }
}

/// The offers that fit, best first; at least one.
pub(crate) fn candidates(provider: Option<&str>, interface: Option<&str>) -> Result<Vec<Offer>, Error> {
    let mut offers = offers(provider)?;
    // This fabric states the size limit of its remote writes, but its messages end at one packet.
    offers.retain(|offer| offer.facts.fabric != "efa-direct");
    if offers.is_empty() {
        let asked = provider
            .map(str::to_owned)
            .or_else(|| Some(format!("FI_PROVIDER={}", std::env::var("FI_PROVIDER").ok()?)));
        return Err(Error(format!(
            "libfabric has no provider{} with reliable messages and RMA here; `fi_info -t FI_EP_RDM` lists them",
            asked.map_or(String::new(), |asked| format!(" for {asked}")),
        )));
    }
    // Shared memory has no interface, so it stands outside that choice if nothing else was asked for.
    if let Some(interface) = interface.filter(|_| !offers.iter().all(|offer| offer.facts.is_shared_memory()))
    {
        let mut domains: Vec<_> = offers.iter().map(|offer| offer.facts.domain.clone()).collect();
        offers.retain(|offer| is_on(&offer.facts, interface));
        if offers.is_empty() {
            domains.sort();
            domains.dedup();
            return Err(Error(format!(
                "libfabric has nothing on {interface}; set TRAMLINE_INTERFACE to one of: {}",
                domains.join(", ")
            )));
        }
    }
    offers.sort_by_key(|offer| (offer.facts.is_local(), slowness(&offer.facts)));
    Ok(offers)
}
