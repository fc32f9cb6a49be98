//! Installs Tramline and packages, and builds programs, once for all the selected cases.

use crate::files::{prefix, root};
use crate::group::Setup;
use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;
use std::{env, fs, thread};

/// The flags with which every test program is built.
pub const WARNINGS: &str = "-Wall -Wextra -Werror";

/// The MPICH that tests compare with, for [`crate::Group::python_package`].
pub const MPICH: &str = "mpich==5.0.2";

/// A C or C++ program of one source file.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Program {
    pub source: String,
    pub compiler: String,
}

impl Program {
    /// Where it is built: beside the test binary, in a folder for this compiler and prefix.
    pub fn path(&self) -> PathBuf {
        let mut hasher = DefaultHasher::new();
        (self, prefix()).hash(&mut hasher);
        let folder = env::current_exe().unwrap().with_file_name(format!("programs/{:x}", hasher.finish()));
        folder.join(Path::new(&self.source).file_stem().unwrap())
    }

    fn build(&self) {
        let path = self.path();
        let folder = path.parent().unwrap();
        fs::create_dir_all(folder).unwrap();
        // Another run of the tests may be using the last build.
        let staging = tempfile::tempdir_in(folder).unwrap();
        let built = staging.path().join("program");
        let words = shlex::split(&self.compiler).unwrap();
        let mut command = Command::new(&words[0]);
        command.arg(&self.source).args(&words[1..]).args(WARNINGS.split(' ')).arg("-o").arg(&built);
        succeed(command.env("PATH", search_path()));
        fs::rename(built, path).unwrap();
    }
}

/// The `PATH` of tests, which starts with Tramline's commands.
pub(crate) fn search_path() -> String {
    format!("{}/bin:{}:/usr/sbin", prefix(), env::var("PATH").unwrap())
}

fn succeed(command: &mut Command) {
    let status = command.current_dir(root()).status();
    assert!(status.as_ref().is_ok_and(|status| status.success()), "{command:?} failed: {status:?}");
}

fn call_script_function<'a>(name: &str, arguments: impl IntoIterator<Item = &'a str>) {
    succeed(
        Command::new("bash").args(["-c", r#"source scripts/lib.sh; "$@""#, "bash", name]).args(arguments),
    );
}

pub(crate) fn prepare(setups: &[&Setup]) {
    // The install builds the Fortran modules only if their compiler is there.
    let packages: BTreeSet<_> = setups.iter().flat_map(|setup| setup.packages.clone()).collect();
    call_script_function("need_packages", packages);
    if env::var_os("TEST_PREFIX").is_none() {
        succeed(Command::new(format!("{}/scripts/install", root())).arg(prefix()));
    }
    let prefix = prefix();
    assert!(crate::exists(&format!("{prefix}/bin/mpiexec")), "TEST_PREFIX={prefix} has no bin/mpiexec");

    let unpacked: BTreeSet<_> = setups.iter().flat_map(|setup| setup.unpacked.clone()).collect();
    call_script_function("need_unpacked", unpacked);
    for requirement in setups.iter().flat_map(|setup| setup.python_packages.clone()).collect::<BTreeSet<_>>()
    {
        call_script_function("need_python", [requirement.split('=').next().unwrap(), requirement]);
    }

    let programs = Mutex::new(setups.iter().flat_map(|setup| &setup.programs).collect::<BTreeSet<_>>());
    let next = || programs.lock().unwrap().pop_first();
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(|| std::iter::from_fn(next).for_each(Program::build));
        }
    });
}
