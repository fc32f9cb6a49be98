//! A test binary's `main`: it selects cases, runs each in a process of its own, and reports.

use crate::check::SKIPPED;
use crate::command::shell_status;
use crate::files::{prefix, read};
use crate::group::{Case, Group, Load, Setup};
use crate::hosts;
use crate::prepare::{prepare, search_path};
use libtest_mimic::{Arguments, Completion, Failed, Trial};
use std::collections::HashSet;
use std::process::{Command, ExitCode, Stdio};
use std::sync::{LazyLock, RwLock};
use std::{env, fs};
use tempfile::NamedTempFile;

/// The first argument of the process that runs one case. The second is the case's name.
const RUN_CASE: &str = "--run-case";

/// How many cases run at once, unless `--test-threads` says otherwise.
const THREADS: usize = 8;

/// The seconds that a whole case may take. Each of its commands has a shorter limit.
const MAX_CASE_SECONDS: &str = "1500";

const UNSHARE: [&str; 8] =
    ["unshare", "--net", "--mount", "--uts", "--pid", "--fork", "--kill-child", "--mount-proc"];

/// Light cases hold this for reading, and a heavy one for writing.
static PROCESSORS: RwLock<()> = RwLock::new(());

static CAN_ISOLATE: LazyLock<bool> = LazyLock::new(|| {
    let output = Command::new(UNSHARE[0]).args(&UNSHARE[1..]).arg("true").output();
    output.is_ok_and(|output| output.status.success())
});

/// Runs the cases that `declare` adds, with the command line of `cargo test`. Their names start with `name`.
///
/// The guest cannot compile or install. For it, `TEST_PHASE=prepare` only does that, and prints this
/// binary's path; `TEST_PHASE=run` does the rest.
pub fn main(name: &str, declare: impl FnOnce(&Group)) -> ExitCode {
    let group = Group::default().named(name);
    declare(&group);
    let mut cases = group.cases.take();
    if let [_, flag, name] = &env::args().collect::<Vec<_>>()[..]
        && flag == RUN_CASE
    {
        run_here(cases.into_iter().find(|case| case.setup.name == *name).unwrap());
        return ExitCode::SUCCESS;
    }

    let mut names = HashSet::new();
    for Case { setup, .. } in &cases {
        assert!(names.insert(&setup.name), "two cases are named {}", setup.name);
    }
    // Idle cases start first, so that their waiting overlaps the rest.
    cases.sort_by_key(|case| case.setup.load);
    let mut arguments = Arguments::from_args();
    arguments.test_threads.get_or_insert(THREADS);
    let is_verbose = arguments.nocapture || arguments.show_output;
    let trial = |case: &Case| {
        let setup = case.setup.clone();
        Trial::ignorable_test(&case.setup.name, move || run_in_child(&setup, is_verbose))
    };
    let trials: Vec<_> = cases.iter().map(trial).collect();

    let selected = cases.iter().zip(&trials).filter(|(_, trial)| !arguments.is_filtered_out(trial));
    let selected: Vec<_> = selected.map(|(case, _)| &case.setup).collect();
    let phase = env::var("TEST_PHASE").unwrap_or_default();
    assert!(phase.is_empty() || !selected.is_empty(), "no case matches {:?}", arguments.filter);
    if !arguments.list && !selected.is_empty() && phase != "run" {
        prepare(&selected);
    }
    if phase == "prepare" {
        println!("{}", env::current_exe().unwrap().display());
        return ExitCode::SUCCESS;
    }
    libtest_mimic::run(&arguments, trials).exit_code()
}

fn run_here(Case { setup, body }: Case) {
    for program in &setup.programs {
        let path = program.path();
        fs::copy(&path, path.file_name().unwrap()).unwrap();
    }
    if let Some(count) = setup.hosts {
        hosts::make(count);
    }
    body();
}

/// What a case prints is always shown. Its standard error, which has its commands, is shown if it fails.
fn run_in_child(setup: &Setup, is_verbose: bool) -> Result<Completion, Failed> {
    if setup.is_isolated && !*CAN_ISOLATE {
        return skipped("namespaces need root");
    }
    let _light = (setup.load == Load::Light).then(|| PROCESSORS.read());
    let _heavy = (setup.load == Load::Heavy).then(|| PROCESSORS.write());
    let scratch = tempfile::Builder::new().prefix("tramline-test.").tempdir()?;
    let (printed, log) = (NamedTempFile::new()?, NamedTempFile::new()?);

    let mut command = Command::new("timeout");
    command.args(["--verbose", "--foreground", "-k", "5", MAX_CASE_SECONDS]);
    if setup.is_isolated {
        command.args(UNSHARE);
    }
    // In a PID namespace, the shell stays as the first process, which must reap orphans.
    let script = if setup.is_isolated { r#"ulimit -c 0; "$@"; exit"# } else { r#"ulimit -c 0; exec "$@""# };
    command.args(["bash", "-c", script, "bash"]).arg(env::current_exe()?).args([RUN_CASE, &setup.name]);
    command.env("PATH", search_path()).env("TEST_PREFIX", prefix()).env("LC_ALL", "C");
    command.env("TRAMLINE_PROFILE", "none").env_remove("TRAMLINE_PROVIDER");
    // Cargo puts its own builds on the library path, and tests are of the installed ones.
    command.env_remove("LD_LIBRARY_PATH").envs(setup.variables.clone()).current_dir(&scratch);
    command.stdin(Stdio::null()).stdout(printed.as_file().try_clone()?).stderr(log.as_file().try_clone()?);
    let status = shell_status(command.status()?);

    let [printed, log] = [printed, log].map(|file| read(&file.path().to_string_lossy()));
    match status {
        0 => {
            let shown = printed.lines().chain(log.lines().filter(|_| is_verbose));
            print!("{}", shown.map(|line| format!("{}: {line}\n", setup.name)).collect::<String>());
            Ok(Completion::Completed)
        }
        SKIPPED => skipped(&printed),
        _ => Err(format!("{printed}\n{log}").trim().into()),
    }
}

fn skipped(why: &str) -> Result<Completion, Failed> {
    if env::var("CI").is_ok_and(|value| value == "true") {
        return Err(format!("skipped, which CI=true forbids: {why}").into());
    }
    Ok(Completion::ignored_with(format!("skipped: {why}")))
}
