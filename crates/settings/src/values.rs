//! The kinds of value that settings take.

use std::fmt;
use std::net::IpAddr;
use std::time::Duration;

/// A provider, as settings name it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum ProviderName {
    Shm,
    Udp,
    Verbs,
    Ofi,
}

impl ProviderName {
    pub const ALL: [ProviderName; 4] = [Self::Shm, Self::Udp, Self::Verbs, Self::Ofi];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Shm => "shm",
            Self::Udp => "udp",
            Self::Verbs => "verbs",
            Self::Ofi => "ofi",
        }
    }
}

impl fmt::Display for ProviderName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// Which providers a job may use.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Choice {
    #[default]
    Auto,
    /// In the order given, without repeats; never empty when read from text.
    Only(Vec<ProviderName>),
}

impl Choice {
    pub(crate) fn parse(text: &str) -> Option<Choice> {
        if text.eq_ignore_ascii_case("auto") {
            return Some(Choice::Auto);
        }
        let mut names = Vec::new();
        for word in text.split(',') {
            let name =
                ProviderName::ALL.into_iter().find(|n| word.trim().eq_ignore_ascii_case(n.as_str()))?;
            if !names.contains(&name) {
                names.push(name);
            }
        }
        Some(Choice::Only(names))
    }
}

impl fmt::Display for Choice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Choice::Auto => f.pad("auto"),
            Choice::Only(names) => f.pad(&names.iter().map(|n| n.as_str()).collect::<Vec<_>>().join(",")),
        }
    }
}

pub const AUTO: &str = "auto";

pub fn unless_auto(text: &str) -> Option<&str> {
    (!text.eq_ignore_ascii_case(AUTO)).then_some(text)
}

const UNITS: [(&str, usize); 3] = [("G", 1 << 30), ("M", 1 << 20), ("K", 1 << 10)];

/// `4096`, `16K`, `16KB` or `16 KiB`; the units are powers of 1,024.
pub fn parse_size(text: &str) -> Option<usize> {
    let (digits, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    let unit = unit.trim_start().to_ascii_uppercase();
    let scale = match unit.as_str() {
        "" | "B" => 1,
        _ => UNITS.iter().find(|(letter, _)| matches!(unit.strip_prefix(letter), Some("" | "B" | "IB")))?.1,
    };
    digits.parse::<usize>().ok()?.checked_mul(scale)
}

pub fn show_size(bytes: usize) -> String {
    match UNITS.iter().find(|(_, scale)| bytes > 0 && bytes.is_multiple_of(*scale)) {
        Some((letter, scale)) => format!("{}{letter}", bytes / scale),
        None => bytes.to_string(),
    }
}

pub fn parse_seconds(text: &str) -> Option<Duration> {
    let seconds: f64 = text.strip_suffix('s').unwrap_or(text).trim_end().parse().ok()?;
    (0.1..=1e7).contains(&seconds).then(|| Duration::from_secs_f64(seconds))
}

pub fn parse_switch(text: &str) -> Option<bool> {
    match text.to_ascii_lowercase().as_str() {
        "1" | "on" | "true" | "yes" => Some(true),
        "0" | "off" | "false" | "no" => Some(false),
        _ => None,
    }
}

/// Whether `text` has the form of a name or a subnet. Only a provider can tell whether it exists.
pub fn is_interface(text: &str) -> bool {
    let Some((address, bits)) = text.split_once('/') else { return !text.contains(char::is_whitespace) };
    match (address.parse(), bits.parse::<u8>()) {
        (Ok(IpAddr::V4(_)), Ok(bits)) => bits <= 32,
        (Ok(IpAddr::V6(_)), Ok(bits)) => bits <= 128,
        _ => false,
    }
}

/// What the launcher does about a deadlock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnDeadlock {
    /// Prints who waits for whom, and ends the job.
    End,
    /// Prints that, and keeps waiting.
    Report,
    /// Does not look for one.
    Ignore,
}

impl OnDeadlock {
    pub(crate) fn name(self) -> &'static str {
        match self {
            OnDeadlock::End => "end",
            OnDeadlock::Report => "report",
            OnDeadlock::Ignore => "ignore",
        }
    }

    pub(crate) fn parse(text: &str) -> Option<OnDeadlock> {
        let all = [OnDeadlock::End, OnDeadlock::Report, OnDeadlock::Ignore];
        all.into_iter().find(|action| action.name().eq_ignore_ascii_case(text))
    }
}
