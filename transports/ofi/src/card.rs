//! What a rank tells its peers about its endpoint.

use tramline_transport::Error;

use crate::fabric::Facts;

/// Changes whenever cards or messages do.
const VERSION: &str = "ofi-1";

/// Five fields with a newline between them; only the last can hold one.
pub struct Card {
    /// The libfabric provider.
    provider: String,
    /// The address format, and the sizes that both ends must share.
    shape: String,
    /// The only host that can be reached, or empty.
    host: String,
    pub name: Vec<u8>,
}

impl Card {
    pub fn new(facts: &Facts, message_size: usize, name: Vec<u8>) -> Card {
        let name_len = if facts.has_text_addresses() { 0 } else { name.len() };
        let boot = || tramline_transport::boot_id().unwrap_or_default();
        Card {
            provider: facts.provider.clone(),
            shape: format!(
                "addresses of format {} and length {name_len}, messages of {message_size} bytes",
                facts.address_format
            ),
            host: if facts.is_local() { format!("host {}", boot().trim()) } else { String::new() },
            name,
        }
    }

    pub fn encode(&self) -> Vec<u8> {
        [format!("{VERSION}\n{}\n{}\n{}\n", self.provider, self.shape, self.host).as_bytes(), &self.name]
            .concat()
    }

    /// The endpoint's name in a peer's card, if the two can talk. The peer comes to the same verdict.
    pub fn meet<'a>(&self, theirs: &'a [u8]) -> Result<&'a [u8], Error> {
        let fields: Vec<_> = theirs.splitn(5, |&byte| byte == b'\n').collect();
        let (provider, shape, host, name) = match fields[..] {
            [version, provider, shape, host, name] if version == VERSION.as_bytes() => {
                (provider, shape, host, name)
            }
            _ => {
                return Err(Error(
                    "its ofi card cannot be read; run one version of Tramline on all ranks".into(),
                ));
            }
        };
        for (ours, theirs) in [(&self.provider, provider), (&self.shape, shape)] {
            if ours.as_bytes() != theirs {
                return Err(Error(format!(
                    "libfabric uses {ours} here and {} there; give all ranks the same FI_PROVIDER and TRAMLINE_INTERFACE",
                    String::from_utf8_lossy(theirs)
                )));
            }
        }
        if self.host.as_bytes() != host {
            return Err(Error(format!(
                "libfabric's {} reaches only its own host at one end or both; pick a network with FI_PROVIDER and TRAMLINE_INTERFACE",
                self.provider
            )));
        }
        Ok(name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn card(provider: &str, shape: &str, host: &str) -> Card {
        Card {
            provider: provider.into(),
            shape: shape.into(),
            host: host.into(),
            name: b"\0\n\xff\n".to_vec(),
        }
    }

    #[test]
    fn both_ends_come_to_one_verdict() {
        let cards = [
            card("tcp", "4", ""),
            card("efa", "4", ""),
            card("tcp", "6", ""),
            card("tcp", "4", "a"),
            card("tcp", "4", "b"),
        ];
        for (i, ours) in cards.iter().enumerate() {
            for (j, theirs) in cards.iter().enumerate() {
                match ours.meet(&theirs.encode()) {
                    Ok(name) => assert!(i == j && name == theirs.name),
                    Err(error) => assert!(i != j && error.0.contains("FI_PROVIDER"), "{error}"),
                }
            }
        }
    }
}
