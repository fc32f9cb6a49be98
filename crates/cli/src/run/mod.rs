//! `mpiexec`.

mod configfile;
mod environment;
mod flag;
mod foreign;
mod layout;
mod loader;
mod login;
mod options;
mod output;
mod static_mpi;

use std::ffi::OsString;
use std::io::{self, IsTerminal, Write};

use tramline_launcher::hosts::{Scheduler, merged};
use tramline_launcher::{Cause, Failure, MAX_RANKS, Sink, Spec, place, preview};
use tramline_settings::Settings;
use tramline_topology::Topology;

use crate::reply::{Refusal, VERSION, answer};
use options::{Options, Question, Section};

/// How far into its arguments a wrapper such as `valgrind` is taken to name the program that it runs.
const MAX_WRAPPER_WORDS: usize = 16;

/// One line, whatever the user's words in it hold.
fn one_line(text: &str) -> String {
    text.chars().map(|c| if c.is_control() { c.escape_default().to_string() } else { c.into() }).collect()
}

fn note(text: &str) {
    let _ = io::stderr().write_all(format!("tramline: {}\n", one_line(text)).as_bytes());
}

fn specify(options: &mut Options, topology: &Topology) -> Result<Spec, Refusal> {
    let own = |name: &str| std::env::var(name).ok().filter(|value| !value.is_empty());
    let scheduler = Scheduler::find(own);
    let mut spec = Spec::new(Vec::new());
    spec.hosts =
        options.layout.all_hosts(|| scheduler.map_or(Ok(Vec::new()), |scheduler| scheduler.hosts(own)))?;
    let lookup = |program: usize, name: &str| options.variable_of(program, name);
    let (binding, mut lists) = options.layout.binding(options.sections.len(), lookup)?;
    spec.binding = binding;
    spec.remote = options.login.remote(scheduler);
    spec.agent = options.login.agent()?;

    let mut prepended = Vec::new();
    if let Some(prefix) = &options.login.prefix {
        prepended.push(("PATH".into(), prefix.join("bin").into()));
        prepended.extend(
            ["lib/tramline", "lib"].map(|folder| ("LD_LIBRARY_PATH".into(), prefix.join(folder).into())),
        );
    }
    let directory = options.directory.take().or(options.sections[0].program.directory.clone());
    let mut layouts = Vec::new();
    for Section { mut program, layout, environment, .. } in options.sections.drain(..) {
        environment.apply(&options.environment, &mut program);
        if !options.own_mpi {
            loader::redirect(&mut program, options.login.prefix.is_some())?;
        }
        program.prepended.extend(prepended.iter().cloned());
        program.directory = program.directory.take().or(directory.clone());
        program.processors = lists.pop_front().unwrap_or_default();
        spec.programs.push(program);
        layouts.push(layout);
    }
    if spec.programs.iter().any(|program| !program.ignores_environment) {
        spec.environment = tramline_launcher::environment::forwarded();
    }
    // A wrong value is refused once, here, and not by every rank. The first program's settings are the launcher's.
    for program in spec.programs.iter().rev() {
        let settings = Settings::from_lookup(|name| program.variable(name, &[]))?;
        spec.peer_timeout = settings.peer_timeout;
        spec.fan_out = settings.fan_out;
        tramline_settings::set_log_level(settings.log);
    }
    options.layout.apply(&mut spec, layouts, topology)?;

    spec.stdin = options.stdin.take().unwrap_or((0..=0).into());
    let is_terminal = io::stdout().is_terminal() && options.output.is_shown();
    spec.prompts = is_terminal || matches!(&spec.programs[..], [only] if only.ranks == 1);
    let size = rustix::termios::tcgetwinsize(io::stdout()).ok().filter(|_| is_terminal);
    spec.terminal = size.map(|size| [size.ws_row, size.ws_col]);
    spec.timeout = options.timeout;
    spec.keep_going = options.keep_going;
    spec.universe = options.universe;
    Ok(spec)
}

/// What is left to do once the command line has been read and checked.
enum Task {
    Print(String),
    Run(Box<Spec>, Sink),
}

/// Finds every fault that can be found before anything starts.
fn prepare(arguments: &[OsString]) -> Result<Task, Refusal> {
    let mut options = options::parse(arguments)?;
    match options.question {
        Some(Question::Help) => return Ok(Task::Print(include_str!("help.txt").trim_end().into())),
        Some(Question::Version) => return Ok(Task::Print(VERSION.into())),
        None => {}
    }
    let topology = options.layout.topology()?;
    let spec = specify(&mut options, &topology)?;
    let (hosts, map) = place(&spec)?;
    let last_reader = spec.stdin.iter().max().unwrap_or(0) as u32;
    if (map.size()..MAX_RANKS - 1).contains(&last_reader) {
        return Err(
            format!("the job has no rank {last_reader} to read input; use 0 to {}", map.size() - 1).into()
        );
    }
    for program in spec.programs.iter().filter(|_| map.size() > 1) {
        if let Some(fault) = static_mpi::fault(program, [&*program.command]) {
            return Err(fault.into());
        }
        // An argument may be a program that the command runs, or only a file that it reads.
        let arguments = program.arguments.iter().take(MAX_WRAPPER_WORDS).map(OsString::as_os_str);
        static_mpi::fault(program, arguments).inspect(|fault| note(&format!("warning: {fault}")));
    }
    // An agent checks its own host, but by then the other hosts may have started their ranks.
    let is_checked = |is_local| options.layout.is_dry_run || (is_local && hosts.len() > 1);
    let mut lines = Vec::new();
    for host in hosts.iter().enumerate().filter(|(_, host)| is_checked(host.is_local)) {
        lines.extend(preview(&spec, &map, host, &topology)?);
    }
    let task = if options.layout.is_dry_run {
        lines.sort();
        Task::Print(lines.into_iter().map(|(_, line)| line).collect::<Vec<_>>().join("\n"))
    } else {
        Task::Run(spec.clone().into(), options.output.sink(&hosts, map)?)
    };
    if options.layout.reports_hosts {
        let own = spec.programs.iter().flat_map(|program| &program.hosts);
        let all: Vec<_> = spec.hosts.iter().chain(own).cloned().collect();
        let all: Vec<_> = merged(&all).iter().map(|host| format!("{}:{}", host.name, host.slots)).collect();
        note(&format!(
            "the hosts and slots are {}",
            if all.is_empty() { hosts[0].name.clone() } else { all.join(",") }
        ));
    }
    if !options.is_quiet {
        options
            .unset
            .iter()
            .for_each(|name| note(&format!("-x {name}: it is not set, so it passes nothing")));
        if !options.ignored.is_empty() {
            note(&format!("ignoring what only another MPI needs: {}", options.ignored.join(", ")));
        }
    }
    Ok(task)
}

pub fn main(arguments: &[OsString]) -> Result<u8, Refusal> {
    let prepared =
        prepare(arguments).map_err(|refusal| Refusal { message: one_line(&refusal.message), ..refusal });
    let (spec, sink) = match prepared? {
        Task::Print(text) => return answer(text),
        Task::Run(spec, sink) => (spec, sink),
    };
    // SAFETY: this program has started no thread.
    match unsafe { tramline_launcher::run_standalone(&spec, sink) } {
        Ok(()) => Ok(0),
        // A job that was told to end does not wait for a reader that is stuck.
        Err(failure @ Failure { cause: Cause::TimedOut(_) | Cause::Interrupted(_), .. })
            if output::is_stderr_full() =>
        {
            Ok(failure.status())
        }
        Err(failure) => Err(Refusal { status: failure.status(), message: failure.to_string() }),
    }
}
