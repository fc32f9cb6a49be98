//! `tramline info`: what this host can use, its profile, and every setting. With options, it checks a
//! set of hosts instead.

mod probe;
mod report;

use std::ffi::OsString;
use std::fmt::Write;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use tramline_settings::{Row, Settings, Source, warn};

use crate::prefix;
use crate::reply::{Refusal, VERSION, answer};

const USAGE: &str = "\
Usage: tramline info                 list this host's providers, its profile and the settings
       tramline info -hosts A,B,...  check these hosts, and the paths between them
       tramline info --check         check the hosts of this allocation, or else this one

A check takes the options of mpiexec that choose and reach hosts, such as -f and --rsh.";
/// What the ranks of a check are started with.
const AS_RANK: &str = "--as-rank";

fn profile(source: &Source) -> Vec<String> {
    match (source.path(), source.load()) {
        (_, Err(why)) => vec![format!("ignored: {why}")],
        (Some(path), Ok(Some(profile))) => [vec![path.display().to_string()], profile.lines()].concat(),
        (Some(path), Ok(None)) => vec![format!("none; `tramline tune` would write {}", path.display())],
        (None, _) => vec!["none".into()],
    }
}

/// Runs two ranks on each host, and reports what they find. Their findings come as output, through the launcher, so
/// they arrive even if the network under test does not work.
fn check(options: &[OsString]) -> Result<u8, Refusal> {
    let (program, settings) = (std::env::current_exe()?, Settings::from_env()?);
    let mut job = Command::new(&program);
    job.arg0("tramline").args(["run", "-ppn", "2", "--timeout", &probe::TIME_LIMIT.as_secs().to_string()]);
    job.args(options.iter().filter(|word| *word != "--check")).arg(&program).args(["info", AS_RANK]);
    let ended = job.stdin(Stdio::null()).output()?;
    let (findings, messages) =
        (String::from_utf8_lossy(&ended.stdout), String::from_utf8_lossy(&ended.stderr));
    let report = report::Report::read(&findings, &messages, ended.status.success());
    if report.is_empty() {
        let message = format!("the check could not start on the hosts\n{}", messages.trim_end());
        return Err(Refusal { status: ended.status.code().map_or(1, |code| code.max(1) as u8), message });
    }
    answer(report.write(&settings))?;
    Ok((!report.is_sound()).into())
}

pub fn main(arguments: &[OsString]) -> Result<u8, Refusal> {
    match arguments.first().map(|word| word.to_string_lossy()).as_deref() {
        None => describe_this_host(),
        Some(AS_RANK) => probe::take_part().map(|()| 0),
        Some("-h" | "-help" | "--help") => answer(USAGE),
        Some(option) if option.starts_with('-') => check(arguments),
        Some(_) => Err(USAGE.into()),
    }
}

fn describe_this_host() -> Result<u8, Refusal> {
    tramline_settings::warnings().iter().for_each(|warning| warn!("{warning}"));
    let settings = Settings::from_env()?;
    let mut text = format!("{VERSION}, in {}\n\nProviders\n", prefix::find()?.display());
    for (name, found) in tramline_runtime::startup::survey(&settings) {
        let lines = found.unwrap_or_else(|why| vec![format!("unusable: {why}")]);
        for (index, line) in lines.iter().enumerate() {
            writeln!(text, "  {:6} {line}", if index == 0 { name.as_str() } else { "" })?;
        }
    }
    write!(text, "\nProfile\n  {}\n", profile(&settings.profile).join("\n  "))?;
    text += "\nSettings";
    for Row { name, value, default, meaning, .. } in settings.describe() {
        write!(text, "\n  {:30} {meaning}", format!("{name}={value}"))?;
        if value != default {
            write!(text, " (default {default})")?;
        }
    }
    answer(text)
}
