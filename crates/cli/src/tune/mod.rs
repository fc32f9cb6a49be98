//! `tramline tune`: starts a job of two ranks for each thing to measure, so one that fails or hangs takes
//! no other with it.

mod order;
mod rank;
mod samples;
mod session;
mod store;
mod thresholds;
mod traffic;

use std::env;
use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use clap::builder::ValueParser;
use clap::{Arg, ArgMatches};
use tramline_launcher::hosts::parse_list;
use tramline_settings::ProviderName::{self, Ofi, Shm, Udp, Verbs};
use tramline_settings::{Choice, Settings, Source, warn};

use crate::reply::{Refusal, answer};

/// How long after its time a job is ended.
const GRACE: Duration = Duration::from_secs(9);

fn parse_seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().filter(|seconds| (0.0..=3600.0).contains(seconds));
    seconds.map(Duration::from_secs_f64).ok_or("use a number of seconds from 0 to 3600")
}

fn parse_hosts(text: &str) -> Result<Vec<String>, String> {
    match &parse_list(text)?[..] {
        [a, b] if a.name != b.name => Ok(vec![a.name.clone(), b.name.clone()]),
        _ => Err("name two hosts, as in a,b".into()),
    }
}

fn options() -> clap::Command {
    let option = |name, value, help| Arg::new(name).long(name).value_name(value).help(help);
    clap::Command::new("tramline tune")
        .no_binary_name(true)
        .about("Measures this machine, and stores the thresholds that beat the defaults for later jobs.")
        .after_help("TRAMLINE_PROFILE names the file, and TRAMLINE_PROVIDER limits what is measured.")
        .arg(
            option("hosts", "A,B", "Tune these two hosts and the network between them")
                .value_parser(parse_hosts),
        )
        .arg(
            option("rsh", "COMMAND", "Reach them with this, as for mpiexec")
                .requires("hosts")
                .value_parser(ValueParser::os_string()),
        )
        .arg(option("seconds", "N", "How long to measure").default_value("20").value_parser(parse_seconds))
        // What the ranks are started with.
        .arg(option("as-rank", "PROVIDERS", "").hide(true))
}

/// The jobs, and the time that they have left.
struct Plan<'a> {
    options: &'a ArgMatches,
    end: Instant,
    /// A job takes its weight's part of this.
    weight: u32,
}

impl Plan<'_> {
    /// `hosts` is `None` for this one. An error is what the job said.
    fn run(&mut self, providers: &[ProviderName], hosts: Option<String>, weight: u32) -> Result<(), String> {
        let left = self.end.saturating_duration_since(Instant::now());
        let budget = left * weight / self.weight;
        self.weight -= weight;
        let limit = (2 * budget).min(left) + GRACE;
        let program = env::current_exe().map_err(|error| error.to_string())?;
        let mut job = Command::new(&program);
        job.arg0("tramline").args(["run", "-n", "2", "--timeout", &limit.as_secs().to_string()]);
        match hosts {
            Some(hosts) => job.args(["-hosts", &hosts]),
            None => job.env_remove("SLURM_JOB_ID"),
        };
        if let Some(shell) = self.options.get_one::<OsString>("rsh") {
            job.arg("--rsh").arg(shell);
        }
        job.arg(&program).args(["tune", "--as-rank", &Choice::Only(providers.into()).to_string()]);
        job.args(["--seconds", &budget.as_secs_f64().to_string()]);
        let ended =
            job.stdin(Stdio::null()).stdout(Stdio::inherit()).output().map_err(|error| error.to_string())?;
        let said = String::from_utf8_lossy(&ended.stderr);
        if ended.status.success() {
            eprint!("{said}");
            return Ok(());
        }
        Err(said.trim().trim_start_matches("tramline: ").to_owned())
    }
}

fn failure(message: String) -> Refusal {
    Refusal { status: 1, message }
}

fn lead(options: &ArgMatches, settings: &Settings, budget: Duration) -> Result<u8, Refusal> {
    if settings.profile == Source::None {
        return Err(
            "TRAMLINE_PROFILE=none leaves nowhere to store a profile: unset it, or give a path".into()
        );
    }
    let hosts = options.get_one::<Vec<String>>("hosts");
    let (named, mut networks) = match &settings.provider {
        Choice::Auto => (false, vec![Shm, Verbs, Ofi, Udp]),
        Choice::Only(names) => (true, names.clone()),
    };
    let nodes = match (networks.extract_if(.., |name| *name == Shm).count(), hosts) {
        (0, _) => Vec::new(),
        (_, None) => vec![None],
        (_, Some(hosts)) => hosts.iter().map(Some).collect(),
    };
    // Other hosts tell what they cannot use by failing to start.
    let survey = if hosts.is_none() { tramline_runtime::startup::survey(settings) } else { Vec::new() };
    let is_usable =
        |name: &&ProviderName| !survey.iter().any(|(other, found)| other == *name && found.is_err());
    // What is stored gets most of the time.
    let (node_weight, order_weight) =
        if hosts.is_some() { (1, u32::from(networks.len() > 1)) } else { (6, 0) };
    let weight =
        node_weight * nodes.len() as u32 + networks.iter().filter(is_usable).count() as u32 + order_weight;
    let mut plan = Plan { options, end: Instant::now() + budget, weight };

    for node in nodes {
        answer(format!("shm, on {}", node.map_or("this host", String::as_str)))?;
        plan.run(&[Shm], node.map(|node| format!("{node}:2")), node_weight).map_err(failure)?;
    }
    let (list, mut usable) = (hosts.map(|hosts| hosts.join(",")), Vec::new());
    for name in networks {
        let place =
            hosts.map_or("within this host".into(), |hosts| format!("between {}", hosts.join(" and ")));
        answer(format!("{name}, {place}"))?;
        let unusable =
            survey.iter().find_map(|(other, found)| found.as_ref().err().filter(|_| *other == name));
        match unusable.map_or_else(|| plan.run(&[name], list.clone(), 1), |why| Err(why.clone())) {
            Ok(()) => usable.push(name),
            Err(why) if named || (name == Udp && hosts.is_some()) => return Err(failure(why)),
            Err(why) => drop(answer(format!("  not measured: {}", why.replace('\n', "\n    ")))?),
        }
    }
    answer("the order of networks")?;
    match (&usable[..], list) {
        (_, None) => drop(answer("  not measured: that needs two hosts; use -hosts A,B")?),
        ([] | [_], _) => drop(answer("  not measured: there are not two to compare")?),
        (_, list) => plan.run(&usable, list, order_weight).map_err(failure)?,
    }
    match (hosts, settings.profile.path()) {
        (None, Some(path)) => answer(format!("The profile is {}", path.display())),
        _ => answer("`tramline info` on each host shows its profile"),
    }
}

pub fn main(arguments: &[OsString]) -> Result<u8, Refusal> {
    // `mpiexec` spells these with one dash.
    let doubled = |word: &OsString| match word.to_str() {
        Some(word @ ("-hosts" | "-rsh")) => format!("-{word}").into(),
        _ => word.clone(),
    };
    let options = match options().try_get_matches_from(arguments.iter().map(doubled)) {
        Err(help) if !help.use_stderr() => return answer(help.to_string().trim_end()),
        parsed => {
            parsed.map_err(|error| error.to_string().trim_start_matches("error: ").trim().to_owned())?
        }
    };
    let mut settings = Settings::from_env()?;
    let budget = options.get_one("seconds").copied().unwrap_or_default();
    let Some(providers) = options.get_one::<String>("as-rank") else {
        tramline_settings::warnings().iter().for_each(|warning| warn!("{warning}"));
        return lead(&options, &settings, budget);
    };
    settings.set("provider", providers)?;
    let Choice::Only(providers) = settings.provider.clone() else { return Err("name the providers".into()) };
    rank::take_part(&providers, settings, budget)?;
    Ok(0)
}
