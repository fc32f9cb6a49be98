//! What a rank tells its peers about its endpoint.

use std::sync::Once;

use tramline_transport::Error;

use crate::fabric::Facts;

/// Changes whenever addresses or messages do.
const VERSION: &str = "ofi-2";

/// Six fields with a newline between them; only the last can hold one.
pub struct Address {
    /// The libfabric provider.
    provider: String,
    /// The address format, and the sizes that both ends must share.
    shape: String,
    /// Slingshot's virtual network, as the scheduler gave it, or empty.
    vni: String,
    /// The only host that can be reached, or empty.
    host: String,
    pub name: Vec<u8>,
}

impl Address {
    pub fn new(facts: &Facts, message_size: usize, name: Vec<u8>) -> Address {
        let name_len = if facts.has_text_addresses() { 0 } else { name.len() };
        let boot = || tramline_transport::boot_id().unwrap_or_default();
        Address {
            provider: facts.provider.clone(),
            shape: format!(
                "addresses of format {} and length {name_len}, messages of {message_size} bytes",
                facts.address_format
            ),
            vni: if facts.core() == "cxi" { slingshot_vni() } else { String::new() },
            host: if facts.is_local() { format!("host {}", boot().trim()) } else { String::new() },
            name,
        }
    }

    pub fn encode(&self) -> Vec<u8> {
        let Address { provider, shape, vni, host, name } = self;
        [format!("{VERSION}\n{provider}\n{shape}\n{vni}\n{host}\n").as_bytes(), name].concat()
    }

    fn decode(bytes: &[u8]) -> Result<Address, Error> {
        let text = |field| String::from_utf8_lossy(field).into_owned();
        match bytes.splitn(6, |&byte| byte == b'\n').collect::<Vec<_>>()[..] {
            [version, provider, shape, vni, host, name] if version == VERSION.as_bytes() => Ok(Address {
                provider: text(provider),
                shape: text(shape),
                vni: text(vni),
                host: text(host),
                name: name.into(),
            }),
            _ => {
                Err(Error("its ofi address cannot be read; run one version of Tramline on all ranks".into()))
            }
        }
    }

    /// The endpoint's name in a peer's address, if the two can talk. The peer comes to the same verdict.
    pub fn peer_name(&self, theirs: &[u8]) -> Result<Vec<u8>, Error> {
        let theirs = Address::decode(theirs)?;
        for (ours, theirs) in [(&self.provider, &theirs.provider), (&self.shape, &theirs.shape)] {
            if ours != theirs {
                return Err(Error(format!(
                    "libfabric uses {ours} here and {theirs} there; give all ranks the same FI_PROVIDER and TRAMLINE_INTERFACE"
                )));
            }
        }
        if self.vni != theirs.vni {
            let why = format!(
                "SLINGSHOT_VNIS gives the virtual network {:?} here and {:?} there; start all ranks with one `srun`",
                self.vni, theirs.vni
            );
            // `auto` goes on to a far slower network, which must not pass unnoticed.
            static WARNING: Once = Once::new();
            WARNING.call_once(|| tramline_transport::warn!("Slingshot does not reach every rank: {why}"));
            return Err(Error(why));
        }
        if self.host != theirs.host {
            return Err(Error(format!(
                "libfabric's {} reaches only its own host at one end or both; pick a network with FI_PROVIDER and TRAMLINE_INTERFACE",
                self.provider
            )));
        }
        Ok(theirs.name)
    }
}

/// `cxi` takes the first of the list. The network drops what is sent from one virtual network to another.
fn slingshot_vni() -> String {
    std::env::var("SLINGSHOT_VNIS").unwrap_or_default().chars().take_while(char::is_ascii_digit).collect()
}

/// Says why the ranks with these two addresses cannot reach each other, if that is so.
pub fn check_addresses(ours: &[u8], theirs: &[u8]) -> Result<(), Error> {
    Address::decode(ours)?.peer_name(theirs).map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn address(provider: &str, shape: &str, host: &str) -> Address {
        Address {
            provider: provider.into(),
            shape: shape.into(),
            vni: String::new(),
            host: host.into(),
            name: b"\0\n\xff\n".to_vec(),
        }
    }

    #[test]
    fn both_ends_come_to_one_verdict() {
        let addresses = [
            address("tcp", "4", ""),
            address("efa", "4", ""),
            address("tcp", "6", ""),
            address("tcp", "4", "a"),
            address("tcp", "4", "b"),
        ];
        for (i, ours) in addresses.iter().enumerate() {
            for (j, theirs) in addresses.iter().enumerate() {
                match ours.peer_name(&theirs.encode()) {
                    Ok(name) => assert!(i == j && name == theirs.name),
                    Err(error) => assert!(i != j && error.0.contains("FI_PROVIDER"), "{error}"),
                }
            }
        }
    }
}
