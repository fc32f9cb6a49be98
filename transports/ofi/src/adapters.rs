//! The adapters that are best reached through libfabric: Slingshot, EFA and Omni-Path.

use std::fs;
use std::path::{Path, PathBuf};

use tramline_transport::{Error, Rank, nearness};

use crate::fabric::{Facts, Offer};

const SLINGSHOT: &str = "/sys/class/cxi";
const RDMA: &str = "/sys/class/infiniband";
/// libfabric's providers for these adapters.
const PROVIDERS: [&str; 4] = ["cxi", "efa", "opx", "psm2"];

fn entries(folder: impl AsRef<Path>) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// Whether this host has a Slingshot adapter, or one of EFA or Omni-Path with an active port.
pub fn has_hardware() -> bool {
    let is_active =
        |port: PathBuf| fs::read_to_string(port.join("state")).is_ok_and(|state| state.starts_with("4:"));
    let is_ours = |device: PathBuf| {
        let driver = device.join("device/driver").read_link().unwrap_or_default();
        (driver.ends_with("efa") || driver.ends_with("hfi1")) && entries(device.join("ports")).any(is_active)
    };
    entries(SLINGSHOT).next().is_some() || entries(RDMA).any(is_ours)
}

/// The offers on such adapters; at least one.
pub fn only_adapters(mut offers: Vec<Offer>) -> Result<Vec<Offer>, Error> {
    offers.retain(|offer| PROVIDERS.contains(&offer.facts.core()));
    if offers.is_empty() {
        return Err(Error(format!(
            "libfabric offers none of {}; put the libfabric of the adapter's vendor in LD_LIBRARY_PATH, and \
             unset FI_PROVIDER",
            PROVIDERS.join(", ")
        )));
    }
    Ok(offers)
}

/// The folder in sysfs of an offer's device, if any such device reaches any other of its kind.
fn device(facts: &Facts) -> Option<PathBuf> {
    let class = match facts.core() {
        "cxi" => Path::new(SLINGSHOT).join(&facts.domain),
        "efa" => Path::new(RDMA).join(facts.domain.strip_suffix("-rdm")?),
        "opx" => Path::new(RDMA).join(format!("hfi1_{}", facts.domain.strip_prefix("ib")?)),
        _ => return None,
    };
    Some(class.join("device"))
}

/// The first offer and those that could take its place, one for each adapter, in the order that `rank` tries them.
pub fn nearest_first(offers: Vec<Offer>, rank: Rank) -> Vec<Offer> {
    let mut adapters: Vec<(u32, Offer)> = Vec::new();
    for offer in offers {
        let device = device(&offer.facts);
        let is_like =
            |(_, first): &(u32, Offer)| device.is_some() && first.facts.provider == offer.facts.provider;
        if adapters.first().is_none_or(is_like)
            && adapters.iter().all(|(_, other)| other.facts.domain != offer.facts.domain)
        {
            adapters.push((device.map_or(0, |device| nearness(&device)), offer));
        }
    }
    adapters.sort_by_key(|adapter| adapter.0);
    let nearest = adapters.partition_point(|adapter| adapter.0 == adapters[0].0);
    adapters[..nearest].rotate_left(spread(rank as usize, nearest));
    adapters.into_iter().map(|adapter| adapter.1).collect()
}

/// Which of `count` equal adapters a rank takes: the sum of its digits in that base. Unlike the last digit, that
/// also spreads ranks that were dealt to hosts or sockets in turn.
fn spread(rank: usize, count: usize) -> usize {
    if count < 2 || rank == 0 { 0 } else { (rank + spread(rank / count, count)) % count }
}

#[test]
fn ranks_share_adapters_evenly_however_they_were_dealt() {
    for count in [2, 4, 8] {
        for stride in [1, 2, 4, 16, 64] {
            let mut shares = vec![0; count];
            (0..64).for_each(|index| shares[spread(index * stride, count)] += 1);
            assert_eq!(shares, vec![64 / count; count], "{count} adapters, every {stride}th rank");
        }
    }
}
