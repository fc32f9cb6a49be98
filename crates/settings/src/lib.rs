//! Every `TRAMLINE_*` setting, and the profile.
//!
//! One table drives reading, refusing, describing and passing settings on to new ranks.

mod profile;
mod source;
mod table;
mod values;

use std::ffi::OsString;
use std::time::Duration;

pub use profile::Profile;
pub use source::{Source, machine};
pub use table::Kind;
use table::{Access, PREFIX, TABLE};
pub use tramline_transport::log::{Level, enabled, set_log, set_log_level};
pub use tramline_transport::{Ports, debug, info, warn};
pub use values::{Choice, OnDeadlock, ProviderName};

/// A setting that was refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("{name}={value:?} is not valid: use {valid}")]
    Value { name: &'static str, value: String, valid: &'static str },
    #[error("{name} is not a setting{hint}")]
    Name { name: String, hint: String },
}

/// What a rank runs with.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Settings {
    pub provider: Choice,
    /// An interface's or device's name, or a subnet.
    pub interface: Option<String>,
    pub ports: Ports,
    /// `None` leaves the threshold to each provider.
    pub eager_limit: Option<usize>,
    pub peer_timeout: Duration,
    /// How many other hosts one process of the launcher starts.
    pub fan_out: usize,
    pub deadlock: OnDeadlock,
    pub single_copy: bool,
    pub profile: Source,
    pub log: Level,
    pub stats: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Settings {
            provider: Choice::Auto,
            interface: None,
            ports: Ports::default(),
            eager_limit: None,
            peer_timeout: Duration::from_secs(60),
            fan_out: 32,
            deadlock: OnDeadlock::End,
            single_copy: true,
            profile: Source::Auto,
            log: Level::Warn,
            stats: false,
        }
    }
}

/// One line of `tramline info`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Row {
    pub name: &'static str,
    pub value: String,
    pub default: String,
    pub meaning: &'static str,
    /// Completes "use ...".
    pub valid: &'static str,
    pub kind: Kind,
}

impl Settings {
    /// The defaults, changed by this process's environment.
    pub fn from_env() -> Result<Settings, Error> {
        Settings::from_lookup(|name| std::env::var_os(name))
    }

    /// The defaults, changed by whatever `lookup` returns for each variable's name.
    pub fn from_lookup(lookup: impl Fn(&str) -> Option<OsString>) -> Result<Settings, Error> {
        let mut settings = Settings::default();
        for entry in TABLE.iter().filter(|entry| matches!(entry.access, Access::Field { .. })) {
            if let Some(value) = lookup(entry.name) {
                settings.set(entry.name, &value.to_string_lossy())?;
            }
        }
        Ok(settings)
    }

    /// Sets one setting from text. `TRAMLINE_EAGER_LIMIT` and `eager_limit` name the same one.
    /// An empty value restores the default.
    pub fn set(&mut self, name: &str, value: &str) -> Result<(), Error> {
        let upper = name.to_ascii_uppercase();
        let full = format!("{PREFIX}{}", upper.strip_prefix(PREFIX).unwrap_or(&upper));
        let found = TABLE.iter().find(|entry| entry.name == full).map(|entry| (entry, &entry.access));
        let Some((entry, Access::Field { read, show })) = found else {
            return Err(Error::Name { name: name.to_owned(), hint: hint(&full) });
        };
        let default = show(&Settings::default());
        let text = if value.trim().is_empty() { &default } else { value.trim() };
        read(self, text).ok_or_else(|| Error::Value {
            name: entry.name,
            value: value.to_owned(),
            valid: entry.valid,
        })
    }

    /// The variables that give a new process exactly these settings.
    pub fn variables(&self) -> Vec<(&'static str, String)> {
        let variable = |entry: &table::Entry| match entry.access {
            Access::Field { show, .. } => Some((entry.name, show(self))),
            Access::Tool { .. } => None,
        };
        TABLE.iter().filter_map(variable).collect()
    }

    /// Every setting with its value.
    pub fn describe(&self) -> Vec<Row> {
        let row = |entry: &table::Entry| {
            let (value, default) = match entry.access {
                Access::Field { show, .. } => (show(self), show(&Settings::default())),
                Access::Tool { default } => {
                    (tool(entry.name).to_string_lossy().into_owned(), default.to_owned())
                }
            };
            Row {
                name: entry.name,
                value,
                default,
                meaning: entry.meaning,
                valid: entry.valid,
                kind: entry.kind,
            }
        };
        TABLE.iter().map(row).collect()
    }
}

/// The command that `mpicc` runs.
pub fn c_compiler() -> OsString {
    tool("TRAMLINE_CC")
}

/// The command that `mpicxx` runs.
pub fn cxx_compiler() -> OsString {
    tool("TRAMLINE_CXX")
}

/// The command that `mpifort` runs.
pub fn fortran_compiler() -> OsString {
    tool("TRAMLINE_FC")
}

fn tool(name: &str) -> OsString {
    let default = TABLE.iter().find_map(|entry| match entry.access {
        Access::Tool { default } if entry.name == name => Some(default),
        _ => None,
    });
    std::env::var_os(name).filter(|value| !value.is_empty()).unwrap_or(default.unwrap_or_default().into())
}

/// A line for each `TRAMLINE_*` variable in the environment that is not a setting.
pub fn warnings() -> Vec<String> {
    std::env::vars_os().filter_map(|(name, _)| warning(&name.to_string_lossy())).collect()
}

/// What to say about the variable `name`, if it looks like a setting and is not one.
pub fn warning(name: &str) -> Option<String> {
    let ours = name.get(..PREFIX.len())?.eq_ignore_ascii_case(PREFIX);
    (ours && TABLE.iter().all(|entry| entry.name != name))
        .then(|| format!("{name} is not a setting and is ignored{}", hint(&name.to_ascii_uppercase())))
}

fn hint(name: &str) -> String {
    let nearest = TABLE.iter().map(|entry| (strsim::osa_distance(entry.name, name), entry.name)).min();
    match nearest {
        Some((..=3, near)) => format!("; did you mean {near}?"),
        _ => "; `tramline info` lists the settings".to_owned(),
    }
}

#[cfg(test)]
mod tests;
