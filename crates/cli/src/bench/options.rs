//! The command line.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};
use tramline_launcher::MAX_RANKS;
use tramline_launcher::hosts::{Host, parse_list};
use tramline_settings::ProviderName;

const ABOUT: &str = "\
Builds the same C programs with Tramline and with other MPIs, runs them in turns, checks their data, and
prints how far Tramline leads. It also writes results.json, index.html and a file for each plot.";
const CASES: &str = "\
A name (latency/8), a family (latency, put-1M-in), a program (p2p, rma, coll), `race` for
a quick mix, or race:CASE for a part of that [default: every case]";

/// The command line of a run.
pub struct Options {
    pub words: Vec<String>,
    pub prefixes: Vec<PathBuf>,
    pub providers: Vec<ProviderName>,
    pub hosts: Vec<Host>,
    pub shell: Option<Vec<String>>,
    pub ranks: Option<u32>,
    pub rounds: Option<u32>,
    pub timeout: Duration,
    pub isolate: bool,
    pub output: Option<PathBuf>,
    pub from: Option<PathBuf>,
    pub list: bool,
}

/// What a command line asks for.
pub enum Request {
    Run(Box<Options>),
    Help(String),
}

fn provider(text: &str) -> Result<ProviderName, &'static str> {
    let found = ProviderName::ALL.into_iter().find(|name| name.as_str().eq_ignore_ascii_case(text));
    found.ok_or("use shm, udp, verbs or ofi")
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().filter(|seconds| (0.1..=1e6).contains(seconds));
    seconds.map(Duration::from_secs_f64).ok_or("use a number of seconds from 0.1 to 1000000")
}

fn shell(text: &str) -> Result<Vec<String>, &'static str> {
    shlex::split(text).filter(|words| !words.is_empty()).ok_or("use a command, quoted as for a shell")
}

fn grammar() -> Command {
    let option = |name, value, help| Arg::new(name).long(name).value_name(value).help(help);
    let switch = |name, help| Arg::new(name).long(name).action(ArgAction::SetTrue).help(help);
    Command::new("tramline bench").no_binary_name(true).about(ABOUT).args([
        Arg::new("cases").value_name("CASE").action(ArgAction::Append).help(CASES),
        option("mpi", "PREFIX", "Compare with the MPI there; repeatable [default: those installed]")
            .action(ArgAction::Append)
            .value_parser(value_parser!(PathBuf)),
        option("provider", "NAME", "shm, udp, verbs or ofi; repeatable [default: each that is usable]")
            .action(ArgAction::Append)
            .value_parser(provider),
        option("hosts", "A,B:4", "Run on these hosts, which must share the output folder; also -hosts")
            .value_parser(parse_list),
        option("rsh", "COMMAND", "Reach them with this, in place of ssh")
            .requires("hosts")
            .value_parser(shell),
        Arg::new("ranks")
            .short('n')
            .value_name("RANKS")
            .help("For the collectives [default: one for each processor, or each slot of -hosts]")
            .value_parser(value_parser!(u32).range(2..=i64::from(MAX_RANKS))),
        option("rounds", "N", "Turns for each MPI [default: 3, and 1 for the gathers of 2 GiB]")
            .value_parser(value_parser!(u32).range(1..=1000)),
        option("timeout", "SECONDS", "End a job that spends this long on one case")
            .default_value("30")
            .value_parser(seconds),
        switch("isolate", "Run in a network namespace whose loopback has Ethernet's MTU")
            .conflicts_with("hosts"),
        option("output", "FOLDER", "Where the files go [default: bench-1, or the next free number]")
            .value_parser(value_parser!(PathBuf)),
        option("from", "FILE", "Run nothing: show a results.json again, and write its page and plots")
            .conflicts_with_all(["mpi", "hosts", "rsh", "ranks", "rounds", "timeout", "isolate", "list"])
            .value_parser(value_parser!(PathBuf)),
        switch("list", "Run nothing: name the MPIs and the cases"),
    ])
}

fn all<T: Clone + Send + Sync + 'static>(matches: &mut ArgMatches, name: &str) -> Vec<T> {
    matches.remove_many(name).into_iter().flatten().collect()
}

pub fn parse(arguments: &[OsString]) -> Result<Request, String> {
    // `mpiexec` spells it with one dash.
    let spelled = arguments.iter().map(|word| if word == "-hosts" { "--hosts".into() } else { word.clone() });
    let matches = &mut match grammar().try_get_matches_from(spelled) {
        Ok(matches) => matches,
        Err(help) if !help.use_stderr() => return Ok(Request::Help(help.to_string())),
        Err(error) => return Err(error.to_string().trim_start_matches("error: ").trim_end().into()),
    };
    let options = Options {
        words: all(matches, "cases"),
        prefixes: all(matches, "mpi"),
        providers: all(matches, "provider"),
        hosts: matches.remove_one("hosts").unwrap_or_default(),
        shell: matches.remove_one("rsh"),
        ranks: matches.remove_one("ranks"),
        rounds: matches.remove_one("rounds"),
        timeout: matches.remove_one("timeout").unwrap_or_default(),
        isolate: matches.get_flag("isolate"),
        output: matches.remove_one("output"),
        from: matches.remove_one("from"),
        list: matches.get_flag("list"),
    };
    if options.hosts.len() > 1 && options.providers.contains(&ProviderName::Shm) {
        return Err("shm does not reach between hosts: name one host, or another provider".into());
    }
    Ok(Request::Run(Box::new(options)))
}
