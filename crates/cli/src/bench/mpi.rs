//! Finds the MPIs that are installed, and tells their makes apart.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use crate::bench::job::Jobs;
use crate::bench::results::OURS;

/// An MPI's implementation, which decides how it is started.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Make {
    Tramline,
    OpenMpi,
    Mpich,
    Mvapich,
    Intel,
    Other,
}

/// An installed MPI.
#[derive(Clone)]
pub struct Mpi {
    /// Unique within a run.
    pub name: String,
    pub make: Make,
    pub version: String,
    pub prefix: PathBuf,
    pub mpicc: PathBuf,
    pub mpiexec: PathBuf,
}

impl Mpi {
    /// Debian installs several MPIs in one prefix, with a suffix on each command.
    fn at(prefix: &Path, suffix: &str) -> Option<Mpi> {
        let prefix = prefix.canonicalize().ok()?;
        let [mpicc, mpiexec] = ["mpicc", "mpiexec"].map(|name| prefix.join(format!("bin/{name}{suffix}")));
        let (name, version) = Default::default();
        (mpicc.is_file() && mpiexec.is_file()).then_some(Mpi {
            name,
            make: Make::Other,
            version,
            prefix,
            mpicc,
            mpiexec,
        })
    }

    fn identify(&mut self, jobs: &Jobs) {
        let ask = |program: &Path, flag| {
            let (mut command, mut lines) = (Command::new(program), Vec::new());
            command.arg(flag).env("I_MPI_ROOT", &self.prefix);
            // One that does not answer is of no known make, and its jobs will say what is wrong with it.
            let _ = jobs.run(command, Duration::from_secs(10), |line| {
                lines.extend(
                    (lines.len() < 20).then(|| line.split_whitespace().collect::<Vec<_>>().join(" ")),
                );
                false
            });
            lines
        };
        let mut lines = ask(&self.mpiexec, "--version");
        // MPICH and its descendants share a launcher, Hydra.
        if lines.iter().any(|line| line.starts_with("HYDRA")) {
            lines.splice(..0, ask(&self.prefix.join("bin/mpichversion"), "--version"));
        }
        let signs = [
            ("Tramline ", Make::Tramline),
            ("Open MPI", Make::OpenMpi),
            ("OpenRTE", Make::OpenMpi),
            ("Intel(R) MPI", Make::Intel),
            ("MVAPICH", Make::Mvapich),
            ("MPICH", Make::Mpich),
            ("HYDRA", Make::Mpich),
        ];
        let sign = |line: &String| Some((signs.iter().find(|sign| line.contains(sign.0))?.1, line.clone()));
        let unknown = || (Make::Other, lines.first().cloned().unwrap_or_default());
        (self.make, self.version) = lines.iter().find_map(sign).unwrap_or_else(unknown);
    }

    fn usual_name(&self) -> String {
        match self.make {
            Make::Tramline => OURS.into(),
            Make::OpenMpi => "openmpi".into(),
            Make::Mpich => "mpich".into(),
            Make::Mvapich => "mvapich".into(),
            Make::Intel => "intel".into(),
            Make::Other => self.prefix.file_name().unwrap_or("mpi".as_ref()).to_string_lossy().into(),
        }
    }
}

fn folders_in(folder: PathBuf) -> Vec<PathBuf> {
    let mut found: Vec<_> =
        folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    found.sort();
    found
}

/// The prefixes on the `PATH`, those of `benches/peers`, and where distributions and Intel put theirs.
fn usual_prefixes() -> Vec<PathBuf> {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let path = env::var_os("PATH").unwrap_or_default();
    let on_path = env::split_paths(&path).filter(|folder| folder.is_absolute());
    let cache = variable("XDG_CACHE_HOME").or_else(|| Some(variable("HOME")?.join(".cache")));
    let fixed =
        ["/usr/lib64/openmpi", "/usr/lib64/mpich", "/usr/lib64/mvapich2", "/opt/intel/oneapi/mpi/latest"];
    on_path
        .filter_map(|folder| folder.parent().map(Path::to_owned))
        .chain(variable("I_MPI_ROOT"))
        .chain(cache.into_iter().flat_map(|cache| folders_in(cache.join("mpi-peers"))))
        .chain(fixed.map(PathBuf::from))
        .collect()
}

/// Tramline at `own`, then the MPIs at `prefixes`, or else those that are installed.
pub fn find(own: &Path, prefixes: &[PathBuf], jobs: &Jobs) -> Result<Vec<Mpi>, String> {
    let ours = Mpi::at(own, "").filter(|_| own.join("include/mpi.h").exists());
    let mut mpis = vec![ours.ok_or(format!("Tramline is not installed in {own:?}; use scripts/install"))?];
    for prefix in prefixes {
        let lacking = || format!("--mpi {prefix:?}: there is no bin/mpicc and bin/mpiexec there");
        mpis.push(Mpi::at(prefix, "").ok_or_else(lacking)?);
    }
    mpis.iter_mut().for_each(|mpi| mpi.identify(jobs));
    for prefix in if prefixes.is_empty() { usual_prefixes() } else { Vec::new() } {
        for mut mpi in [".openmpi", ".mpich", ""].into_iter().filter_map(|suffix| Mpi::at(&prefix, suffix)) {
            if mpis.iter().all(|known| known.mpiexec.canonicalize().ok() != mpi.mpiexec.canonicalize().ok()) {
                mpi.identify(jobs);
                mpis.extend((mpi.make != Make::Tramline).then_some(mpi));
            }
        }
    }
    mpis[0].name = OURS.into();
    for index in 1..mpis.len() {
        let usual = mpis[index].usual_name();
        let mut names = std::iter::once(usual.clone()).chain((2..).map(|number| format!("{usual}-{number}")));
        mpis[index].name = names.find(|name| mpis.iter().all(|mpi| mpi.name != *name)).unwrap_or_default();
    }
    Ok(mpis)
}
