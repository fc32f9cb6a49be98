//! The ports on which a rank may listen.

use std::{fmt, io};

/// A range of port numbers. The default lets the system pick.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Ports {
    first: u16,
    last: u16,
}

impl Ports {
    /// Reads `auto`, `20000-20999`, `20000:20999` or one port. Ports below 1024 are refused, since only root has them.
    pub fn parse(text: &str) -> Option<Ports> {
        if text.eq_ignore_ascii_case("auto") {
            return Some(Ports::default());
        }
        let (first, last) = text.split_once(['-', ':']).unwrap_or((text, text));
        let (first, last) = (first.trim().parse().ok()?, last.trim().parse().ok()?);
        (1024..=last).contains(&first).then_some(Ports { first, last })
    }

    /// Calls `bind` with each port in turn, until one is not in use.
    pub fn bind<T>(self, mut bind: impl FnMut(u16) -> io::Result<T>) -> io::Result<T> {
        for port in self.first..=self.last {
            match bind(port) {
                Err(error) if error.kind() == io::ErrorKind::AddrInUse && port != 0 => {}
                bound => return bound,
            }
        }
        let message =
            format!("all of TRAMLINE_PORTS={self} are in use; allow a port for each rank on a host");
        Err(io::Error::new(io::ErrorKind::AddrInUse, message))
    }
}

impl fmt::Display for Ports {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Ports { first: 0, .. } => f.write_str("auto"),
            Ports { first, last } => write!(f, "{first}-{last}"),
        }
    }
}
