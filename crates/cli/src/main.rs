//! One program under several names: `tramline`, `mpiexec`, `mpirun`, and the compiler wrappers such as `mpicc`.

mod bench;
mod compile;
mod info;
mod prefix;
mod reply;
mod run;
mod status;
mod tune;

use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::path::Path;
use std::process::ExitCode;

use compile::Language;
use reply::{Refusal, VERSION, answer};

const USAGE: &str = "\
Usage: tramline COMMAND [ARGUMENT...]

  run     start a job (also called mpiexec and mpirun); see `tramline run --help`
  cc      compile and link a C program (also called mpicc)
  c++     compile and link a C++ program (also called mpicxx)
  fort    compile and link a Fortran program (also called mpifort)
  tune    measure this machine, and store the best thresholds for later jobs
  bench   compare Tramline with other MPIs; see `tramline bench --help`
  info    list the providers, interfaces and settings; with -hosts, check a set of hosts
  status  show what the ranks of your running jobs are doing";

fn tramline(arguments: &[OsString]) -> Result<u8, Refusal> {
    let Some((command, rest)) = arguments.split_first() else { return Err(USAGE.into()) };
    match command.to_string_lossy().as_ref() {
        "run" => run::main(rest),
        // What `run` starts on other hosts.
        // SAFETY: this program has started no thread.
        "agent" => Ok(unsafe { tramline_launcher::serve() }.map(|()| 0)?),
        "cc" => compile::main(Language::C, rest),
        "c++" => compile::main(Language::Cxx, rest),
        "fort" => compile::main(Language::Fortran, rest),
        "status" => status::main(rest),
        "tune" => tune::main(rest),
        "bench" => Ok(bench::main(&prefix::find()?, rest)?),
        "info" => info::main(rest),
        "help" | "--help" | "-h" => answer(USAGE),
        "--version" | "-V" => answer(VERSION),
        other => {
            Err(format!("there is no command `{other}`; use run, cc, c++, fort, tune, bench, info or status")
                .into())
        }
    }
}

fn main() -> ExitCode {
    let mut arguments = std::env::args_os();
    let called = arguments.next().unwrap_or_default();
    let arguments: Vec<_> = arguments.collect();
    let result = match Path::new(&called).file_name().and_then(OsStr::to_str) {
        Some("mpiexec" | "mpirun" | "mpiexec.hydra" | "orterun") => run::main(&arguments),
        name => match name.and_then(Language::of_wrapper) {
            Some(language) => compile::main(language, &arguments),
            None => tramline(&arguments),
        },
    };
    ExitCode::from(result.unwrap_or_else(|Refusal { status, message }| {
        let _ = std::io::stderr().write_all(format!("tramline: {message}\n").as_bytes());
        status
    }))
}
