//! One option on `mpiexec`'s command line, and reading its values.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::time::Duration;

use tramline_launcher::MAX_RANKS;

pub use super::configfile::words;

/// One option, and the words after it.
pub struct Flag<'a, 'w> {
    /// As it was written, with its dashes.
    pub name: String,
    /// What followed `=`.
    pub attached: Option<&'w OsStr>,
    pub words: &'a mut std::slice::Iter<'w, OsString>,
}

pub fn split_at_equals(word: &OsStr) -> (&OsStr, Option<&OsStr>) {
    let mut parts = word.as_bytes().splitn(2, |&byte| byte == b'=').map(OsStr::from_bytes);
    (parts.next().unwrap_or_default(), parts.next())
}

pub fn ranks(text: &str) -> Result<u32, String> {
    let count = text.trim().parse().ok().filter(|count| (1..=MAX_RANKS).contains(count));
    count.ok_or(format!("use a number of ranks from 1 to {MAX_RANKS}"))
}

/// Seconds, or `[[DAYS:]HOURS:]MINUTES:SECONDS`.
pub fn seconds(text: &str) -> Result<Duration, String> {
    let mut units = [1.0, 60.0, 3600.0, 86400.0].into_iter();
    let part = |text: &str| Some(text.trim().parse::<f64>().ok()? * units.next()?);
    let time = text.rsplit(':').map(part).sum::<Option<f64>>();
    let time = time.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    time.filter(|time| !time.is_zero()).ok_or("use a number of seconds above 0".into())
}

pub fn command(text: &str) -> Result<Vec<OsString>, String> {
    words(text).ok().filter(|words| !words.is_empty()).ok_or("use a command, quoted as for a shell".into())
}

impl<'w> Flag<'_, 'w> {
    pub fn value(&mut self) -> Result<&'w OsStr, String> {
        let value = self.attached.take().or_else(|| self.words.next().map(OsString::as_os_str));
        value.ok_or_else(|| format!("{} needs a value; see `mpiexec --help`", self.name))
    }

    /// What [`Flag::value`] would give, as text.
    pub fn peek(&self) -> String {
        let next = self.attached.or(self.words.as_slice().first().map(OsString::as_os_str));
        next.unwrap_or_default().to_string_lossy().into_owned()
    }

    pub fn text(&mut self) -> Result<String, String> {
        Ok(self.value()?.to_string_lossy().into_owned())
    }

    pub fn parsed<T>(&mut self, parse: impl FnOnce(&str) -> Result<T, String>) -> Result<T, String> {
        let text = self.text()?;
        parse(&text).map_err(|why| format!("{} {text}: {why}", self.name))
    }

    /// `NAME=VALUE`, or a name alone.
    pub fn assignment(&mut self) -> Result<(OsString, Option<OsString>), String> {
        match split_at_equals(self.value()?) {
            (name, _) if name.is_empty() => Err(format!("{} needs a variable's name", self.name)),
            (name, value) => Ok((name.into(), value.map(OsString::from))),
        }
    }

    /// `NAME=VALUE` or `NAME VALUE`.
    pub fn variable(&mut self) -> Result<(OsString, OsString), String> {
        match self.assignment()? {
            (name, Some(value)) => Ok((name, value)),
            (name, None) => Ok((name, self.value()?.into())),
        }
    }
}
