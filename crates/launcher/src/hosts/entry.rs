//! One entry of a hostfile or a list of hosts.

use super::text::tight;
use super::{Host, checked, count, without_user};
use crate::binding::{Binding, intel};
use crate::directives::Directives;

/// Hydra's `binding=user:0,1`, or Intel MPI's `binding=domain=socket`.
fn binding(text: &str) -> Result<Binding, String> {
    if text.contains('=') {
        let variables = intel::variables(text)?;
        let lookup = |name: &str| variables.iter().rfind(|pair| pair.0 == name).map(|pair| pair.1.clone());
        return intel::from_variables(lookup, std::env::var_os("OMP_NUM_THREADS").is_some());
    }
    let mut directives = Directives::default();
    directives.bind_to(text).map(|()| directives.binding())
}

/// `name`, `name:4` or `name 4`, and then any of `slots=4`, `user=me` and the like. An IPv6 address takes brackets
/// before a colon.
pub fn parse(text: &str) -> Result<Host, String> {
    let text = if text.contains("::") { tight(text, "=") } else { tight(&tight(text, "="), ":") };
    let mut words = text.split_whitespace();
    let first = words.next().unwrap_or_default();
    let (name, mut slots) = match first.rsplit_once(':') {
        Some((name, slots)) if name.ends_with(']') || !name.contains(':') => (name, Some(count(slots)?)),
        _ => (first, None),
    };
    let name = name.strip_prefix('[').and_then(|name| name.strip_suffix(']')).unwrap_or(name);
    let mut host = Host::new(name, 1)?;
    for word in words {
        let (key, value) = word.split_once('=').unwrap_or(("slots", word));
        match key.to_ascii_lowercase().replace(['-', '_'], "").as_str() {
            "slots" | "cpu" | "count" if slots.is_none() => slots = Some(count(value)?),
            "maxslots" | "slotsmax" | "maxcpu" | "cpumax" | "maxcount" | "countmax" => {
                host.max_slots = Some(count(value)?)
            }
            "user" | "username" if host.relative().is_none() => {
                host.name = format!("{}@{}", checked(value, "a user's name")?, without_user(&host.name))
            }
            "port" => {
                let port = value.parse().ok().filter(|&port| port > 0);
                host.port = Some(port.ok_or_else(|| format!("{value:?} is not a port"))?);
            }
            "ifhn" => host.interface = Some(checked(value, "a host's name")?.into()),
            "binding" => {
                host.binding = Some(binding(value).map_err(|why| format!("{word:?}: {why}"))?.into())
            }
            // Each host finds these out for itself.
            "boards" | "sockets" | "cores" => drop(count(value)?),
            _ => return Err(format!("{word:?} is not expected")),
        }
    }
    host.slots = slots.or(host.max_slots).unwrap_or(1);
    match host.max_slots {
        Some(most) if most < host.slots => {
            Err(format!("{} slots are more than max_slots={most}", host.slots))
        }
        _ => Ok(host),
    }
}
