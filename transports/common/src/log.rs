//! One-line messages on standard error.

use std::fmt;
use std::io::Write;
use std::sync::atomic::{AtomicU8, AtomicU32, Ordering::Relaxed};

/// How much is logged.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    Off,
    #[default]
    Warn,
    Info,
    Debug,
}

impl Level {
    pub fn parse(text: &str) -> Option<Level> {
        [Self::Off, Self::Warn, Self::Info, Self::Debug]
            .into_iter()
            .find(|l| text.eq_ignore_ascii_case(l.as_str()))
    }

    fn as_str(self) -> &'static str {
        match self {
            Self::Off => "off",
            Self::Warn => "warn",
            Self::Info => "info",
            Self::Debug => "debug",
        }
    }
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

const NO_RANK: u32 = u32::MAX;
static LEVEL: AtomicU8 = AtomicU8::new(Level::Warn as u8);
static RANK: AtomicU32 = AtomicU32::new(NO_RANK);

/// Sets how much this process logs, and the rank that its lines name.
pub fn set_log(level: Level, rank: u32) {
    set_log_level(level);
    RANK.store(rank, Relaxed);
}

/// Sets how much a process that is no rank logs.
pub fn set_log_level(level: Level) {
    LEVEL.store(level as u8, Relaxed);
}

#[inline]
pub fn enabled(level: Level) -> bool {
    level as u8 <= LEVEL.load(Relaxed)
}

#[doc(hidden)]
#[cold]
pub fn write_line(level: Level, text: fmt::Arguments<'_>) {
    let kind = if level == Level::Warn { "warning: " } else { "" };
    let line = match RANK.load(Relaxed) {
        NO_RANK => format!("tramline: {kind}{text}\n"),
        rank => format!("tramline: rank {rank}: {kind}{text}\n"),
    };
    // One write keeps the line whole. A closed stderr must not stop the program.
    let _ = std::io::stderr().write_all(line.as_bytes());
}

#[doc(hidden)]
#[macro_export]
macro_rules! log_at {
    ($level:ident, $($text:tt)*) => {
        if $crate::log::enabled($crate::log::Level::$level) {
            $crate::log::write_line($crate::log::Level::$level, ::core::format_args!($($text)*))
        }
    };
}

/// Logs something that the user should mend.
#[macro_export]
macro_rules! warn {
    ($($text:tt)*) => { $crate::log_at!(Warn, $($text)*) };
}

/// Logs a choice that was made, and why.
#[macro_export]
macro_rules! info {
    ($($text:tt)*) => { $crate::log_at!(Info, $($text)*) };
}

/// Logs detail for somebody who is tracing a fault.
#[macro_export]
macro_rules! debug {
    ($($text:tt)*) => { $crate::log_at!(Debug, $($text)*) };
}
