//! The list of settings.

use crate::Settings;
use crate::values::{AUTO, parse_seconds, parse_size, parse_switch, show_size, unless_auto};

pub const PREFIX: &str = "TRAMLINE_";

/// One setting: its variable, its meaning and its valid values.
pub struct Entry {
    pub name: &'static str,
    pub meaning: &'static str,
    /// Completes "use ..." when a value is refused.
    pub valid: &'static str,
    pub kind: Kind,
    pub access: Access,
}

/// What sort of value a setting has, for a tool that shows it as other than text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Text,
    Integer,
    Seconds,
    OneOf(&'static [&'static str]),
}

/// Where a setting's value goes: into [`Settings`], or to one command.
pub enum Access {
    /// A field of [`Settings`]. `read` accepts whatever `show` returns.
    Field { read: fn(&mut Settings, &str) -> Option<()>, show: fn(&Settings) -> String },
    /// A command that the compiler wrappers run.
    Tool { default: &'static str },
}

const SWITCH: &str = "1 or 0 (or on/off, true/false, yes/no)";

pub static TABLE: &[Entry] = &[
    Entry {
        name: "TRAMLINE_PROVIDER",
        meaning: "which providers carry messages",
        valid: "auto, or a comma-separated list of shm, udp, verbs, ofi",
        kind: Kind::Text,
        access: Access::Field {
            read: |s, text| crate::Choice::parse(text).map(|choice| s.provider = choice),
            show: |s| s.provider.to_string(),
        },
    },
    Entry {
        name: "TRAMLINE_INTERFACE",
        meaning: "the network interface, RDMA device or subnet to use",
        valid: "auto, a name such as eth0, or a subnet such as 10.1.0.0/16",
        kind: Kind::Text,
        access: Access::Field {
            read: |s, text| {
                crate::values::is_interface(text).then(|| s.interface = unless_auto(text).map(str::to_owned))
            },
            show: |s| s.interface.clone().unwrap_or_else(|| AUTO.to_owned()),
        },
    },
    Entry {
        name: "TRAMLINE_PORTS",
        meaning: "the UDP and TCP ports on which ranks listen",
        valid: "auto, or a range within 1024-65535 such as 20000-20999",
        kind: Kind::Text,
        access: Access::Field {
            read: |s, text| crate::Ports::parse(text).map(|ports| s.ports = ports),
            show: |s| s.ports.to_string(),
        },
    },
    Entry {
        name: "TRAMLINE_EAGER_LIMIT",
        meaning: "the largest message that is sent before its receive is posted",
        valid: "auto, or a whole number of bytes such as 4096, 16K or 1M",
        kind: Kind::Text,
        access: Access::Field {
            read: |s, text| {
                s.eager_limit = match unless_auto(text) {
                    Some(text) => Some(parse_size(text)?),
                    None => None,
                };
                Some(())
            },
            show: |s| s.eager_limit.map_or_else(|| AUTO.to_owned(), show_size),
        },
    },
    Entry {
        name: "TRAMLINE_PEER_TIMEOUT",
        meaning: "seconds of silence after which a host or rank counts as lost",
        valid: "a number of seconds from 0.1 to 10000000, such as 60",
        kind: Kind::Seconds,
        access: Access::Field {
            read: |s, text| parse_seconds(text).map(|time| s.peer_timeout = time),
            show: |s| s.peer_timeout.as_secs_f64().to_string(),
        },
    },
    Entry {
        name: "TRAMLINE_DEADLOCK",
        meaning: "what happens when every rank is blocked and nothing is in flight",
        valid: "end, report or ignore",
        kind: Kind::OneOf(&["end", "report", "ignore"]),
        access: Access::Field {
            read: |s, text| crate::OnDeadlock::parse(text).map(|action| s.deadlock = action),
            show: |s| s.deadlock.name().to_owned(),
        },
    },
    Entry {
        name: "TRAMLINE_FAN_OUT",
        meaning: "how many other hosts one process of the launcher starts",
        valid: "a number of hosts from 1 up, such as 32",
        kind: Kind::Integer,
        access: Access::Field {
            read: |s, text| text.parse().ok().filter(|&hosts| hosts > 0).map(|hosts| s.fan_out = hosts),
            show: |s| s.fan_out.to_string(),
        },
    },
    Entry {
        name: "TRAMLINE_SINGLE_COPY",
        meaning: "whether ranks on one host may copy straight between their memories",
        valid: SWITCH,
        kind: Kind::Integer,
        access: Access::Field {
            read: |s, text| parse_switch(text).map(|on| s.single_copy = on),
            show: |s| u8::from(s.single_copy).to_string(),
        },
    },
    Entry {
        name: "TRAMLINE_PROFILE",
        meaning: "the file that `tramline tune` writes and jobs read",
        valid: "auto, none or a path",
        kind: Kind::Text,
        access: Access::Field {
            read: |s, text| {
                s.profile = crate::Source::parse(text);
                Some(())
            },
            show: |s| s.profile.to_string(),
        },
    },
    Entry {
        name: "TRAMLINE_LOG",
        meaning: "how much each rank writes to standard error",
        valid: "off, warn, info or debug",
        kind: Kind::OneOf(&["off", "warn", "info", "debug"]),
        access: Access::Field {
            read: |s, text| crate::Level::parse(text).map(|level| s.log = level),
            show: |s| s.log.to_string(),
        },
    },
    Entry {
        name: "TRAMLINE_STATS",
        meaning: "whether each rank prints its counters when it finalizes",
        valid: SWITCH,
        kind: Kind::Integer,
        access: Access::Field {
            read: |s, text| parse_switch(text).map(|on| s.stats = on),
            show: |s| u8::from(s.stats).to_string(),
        },
    },
    Entry {
        name: "TRAMLINE_CC",
        meaning: "the C compiler that mpicc runs",
        valid: "a command",
        kind: Kind::Text,
        access: Access::Tool { default: "cc" },
    },
    Entry {
        name: "TRAMLINE_CXX",
        meaning: "the C++ compiler that mpicxx runs",
        valid: "a command",
        kind: Kind::Text,
        access: Access::Tool { default: "c++" },
    },
    Entry {
        name: "TRAMLINE_FC",
        meaning: "the Fortran compiler that mpifort runs",
        valid: "a command",
        kind: Kind::Text,
        access: Access::Tool { default: "gfortran" },
    },
];
