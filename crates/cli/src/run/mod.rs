//! `mpiexec`.

mod options;
mod output;

use std::env;
use std::ffi::OsString;
use std::io::{self, IsTerminal};

use tramline_launcher::hosts::{Host, parse_slurm};
use tramline_launcher::{Cause, Failure, Remote, Spec};
use tramline_settings::Settings;

use crate::{Refusal, VERSION, answer, prefix};
use options::{Options, Request};

/// Variables that start with one of these reach every host unasked.
const FORWARDED: [&str; 2] = ["TRAMLINE_", "FI_"];

/// The hosts of the Slurm allocation that this process is in, if any.
fn allocation() -> Result<Option<Vec<Host>>, String> {
    let variables = ["SLURM_JOB_ID", "SLURM_JOB_NODELIST", "SLURM_TASKS_PER_NODE"].map(env::var);
    let [Ok(_), Ok(nodes), Ok(tasks)] = variables else { return Ok(None) };
    // Within a step, such as a shell from `srun --pty`, the tasks are those of the step's nodes alone.
    let by_processors = |why| parse_slurm(&nodes, &env::var("SLURM_JOB_CPUS_PER_NODE").or(Err(why))?);
    let hosts = parse_slurm(&nodes, &tasks).or_else(by_processors);
    hosts.map(Some).map_err(|why| format!("cannot read the Slurm allocation: {why}"))
}

/// What makes programs load this installation's libraries, whichever MPI they were linked with.
fn library_variables(preload: bool) -> Result<Vec<(OsString, OsString)>, Refusal> {
    let folder = prefix::find()?.join("lib/tramline");
    let mut variables = Vec::new();
    if folder.is_dir() {
        variables.push(("LD_LIBRARY_PATH".into(), folder.clone().into()));
    }
    if preload {
        let library = folder.join("libmpi.so.12");
        if !library.exists() || library.to_string_lossy().contains([' ', ':']) {
            return Err(format!("--preload needs {library:?}, at a path without a space or a colon").into());
        }
        variables.push(("LD_PRELOAD".into(), library.into()));
    }
    Ok(variables)
}

fn specify(options: Options) -> Result<Spec, Refusal> {
    let mut spec = Spec::new(options.programs);
    spec.hosts = options.hosts;
    if let Some(hosts) = allocation()? {
        spec.remote = Remote::Slurm;
        if spec.hosts.is_empty() {
            spec.hosts = hosts;
        }
    }
    if let Some(shell) = options.shell {
        spec.remote = Remote::Shell(shell);
    }
    if let Some(slots) = options.per_host {
        let own = spec.programs.iter_mut().flat_map(|program| &mut program.hosts);
        spec.hosts.iter_mut().chain(own).for_each(|host| host.slots = slots);
    }

    let is_forwarded = |name: &OsString| {
        options.all_variables
            || FORWARDED.iter().any(|start| name.as_encoded_bytes().starts_with(start.as_bytes()))
    };
    let common: Vec<_> =
        env::vars_os().filter(|(name, _)| is_forwarded(name)).chain(options.variables).collect();
    let (libraries, directory) = (library_variables(options.preload)?, spec.programs[0].directory.clone());
    for program in spec.programs.iter_mut().rev() {
        if program.ranks == 0 {
            let hosts = if program.hosts.is_empty() { &spec.hosts } else { &program.hosts };
            let slots = hosts.iter().map(|host| host.slots).reduce(u32::saturating_add);
            program.ranks = slots.or(options.per_host).unwrap_or(1);
        }
        program.variables.splice(..0, common.iter().cloned());
        program.prepended = libraries.clone();
        program.directory = program.directory.take().or(directory.clone());
        // A wrong value is refused once, here, and not by every rank.
        let given =
            |name: &str| program.variables.iter().rfind(|pair| pair.0 == name).map(|pair| pair.1.clone());
        let settings = Settings::from_lookup(given)?;
        spec.peer_timeout = settings.peer_timeout;
        spec.fan_out = settings.fan_out;
        tramline_settings::set_log_level(settings.log);
    }

    spec.agent = vec![env::current_exe()?.into(), "agent".into()];
    spec.bind = !options.unbound;
    spec.stdin = true;
    spec.prompts = io::stdout().is_terminal() || matches!(&spec.programs[..], [only] if only.ranks == 1);
    spec.terminal = rustix::termios::tcgetwinsize(io::stdout()).ok().map(|size| [size.ws_row, size.ws_col]);
    spec.timeout = options.timeout;
    spec.keep_going = options.keep_going;
    Ok(spec)
}

pub fn main(arguments: &[OsString]) -> Result<u8, Refusal> {
    let options = match options::parse(arguments)? {
        Request::Help => return answer(include_str!("help.txt").trim_end()),
        Request::Version => return answer(VERSION),
        Request::Run(options) => options,
    };
    let sink = output::sink(options.tag_output);
    // SAFETY: this program has started no thread.
    match unsafe { tramline_launcher::run_standalone(&specify(options)?, sink) } {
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
