//! Telling this host's names from those of others.

use std::cell::OnceCell;
use std::net::{IpAddr, ToSocketAddrs};

use super::{Host, without_user};

/// The host that the launcher runs on.
pub struct ThisHost {
    pub name: String,
    addresses: OnceCell<Vec<IpAddr>>,
}

fn first_label(name: &str) -> &str {
    name.split('.').next().unwrap_or(name)
}

impl ThisHost {
    pub fn new() -> ThisHost {
        let name = rustix::system::uname().nodename().to_string_lossy().into_owned();
        ThisHost { name, addresses: OnceCell::new() }
    }

    fn has_address(&self, address: IpAddr) -> bool {
        let list = || if_addrs::get_if_addrs().iter().flatten().map(if_addrs::Interface::ip).collect();
        self.addresses.get_or_init(list).contains(&address)
    }

    /// Whether a name means this host on whatever host it is read.
    pub fn is_loopback(name: &str) -> bool {
        ["localhost", "localhost.localdomain", "127.0.0.1", "::1"]
            .iter()
            .any(|own| own.eq_ignore_ascii_case(name))
    }

    /// Whether this is one of its names or addresses.
    pub fn is_called(&self, name: &str) -> bool {
        let (name, own) = (without_user(name).to_ascii_lowercase(), self.name.to_ascii_lowercase());
        if name == own || name == first_label(&own) || ThisHost::is_loopback(&name) {
            return true;
        }
        if let Ok(address) = name.parse() {
            return self.has_address(address);
        }
        // Only names such as `own.example.org` and `own-ib0` are looked up, since a job may name thousands.
        match first_label(&name).strip_prefix(first_label(&own)) {
            Some(rest) if rest.is_empty() || rest.starts_with('-') => match (&*name, 0).to_socket_addrs() {
                Ok(mut found) => found.any(|found| found.ip().is_loopback() || self.has_address(found.ip())),
                Err(_) => rest.is_empty() && !own.contains('.'),
            },
            _ => false,
        }
    }

    /// Whether ranks for this entry can start without a login. Another user or port needs one.
    pub fn is(&self, host: &Host) -> bool {
        let is_own_user = |(user, _): (&str, _)| std::env::var("USER").is_ok_and(|own| own == user);
        host.port.is_none_or(|port| port == 22)
            && host.name.rsplit_once('@').is_none_or(is_own_user)
            && self.is_called(&host.name)
    }
}
