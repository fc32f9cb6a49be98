//! How the launcher reaches other hosts, and finds Tramline there.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use tramline_launcher::Remote;
use tramline_launcher::hosts::Scheduler;

use super::flag::{self, Flag};

/// A kind of command that starts a process on another host.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Launcher {
    Ssh,
    Rsh,
    Fork,
    Slurm,
    Lsf,
    GridEngine,
}

impl Launcher {
    pub fn named(name: &str) -> Result<Launcher, String> {
        Ok(match name.trim().to_ascii_lowercase().as_str() {
            // Those of PBS and LoadLeveler, and pdsh, do not carry a command's input.
            "ssh" | "pbs" | "pbsdsh" | "tm" | "pdsh" | "ll" => Launcher::Ssh,
            "rsh" => Launcher::Rsh,
            "fork" => Launcher::Fork,
            "slurm" | "srun" => Launcher::Slurm,
            "lsf" | "blaunch" => Launcher::Lsf,
            "sge" | "qrsh" => Launcher::GridEngine,
            _ => return Err("use ssh, rsh, fork, slurm, lsf or sge, or give a command with --rsh".into()),
        })
    }

    /// Its command, and the arguments that come before the user's.
    fn command(self) -> (&'static str, &'static [&'static str]) {
        match self {
            Launcher::Rsh => ("rsh", &[]),
            Launcher::Lsf => ("blaunch", &[]),
            Launcher::GridEngine => ("qrsh", &["-inherit", "-V"]),
            _ => ("ssh", &[]),
        }
    }

    fn is_installed(self) -> bool {
        let path = env::var_os("PATH").unwrap_or_default();
        env::split_paths(&path).any(|folder| folder.join(self.command().0).is_file())
    }
}

/// What options say about reaching other hosts.
#[derive(Default)]
pub struct Login {
    /// The whole command, whatever else is said.
    shell: Option<Vec<OsString>>,
    pub launcher: Option<Launcher>,
    /// Takes the place of the launcher's command.
    pub executable: Option<Vec<OsString>>,
    /// Takes the place of `ssh`.
    pub ssh: Option<Vec<OsString>>,
    pub arguments: Option<Vec<OsString>>,
    /// The option of ssh that turns X11 forwarding on or off.
    x11: Option<&'static str>,
    /// Where Tramline may be installed on other hosts.
    pub prefix: Option<PathBuf>,
}

impl Login {
    /// Reads an option about reaching hosts, and says whether it was one.
    pub fn take(&mut self, name: &str, flag: &mut Flag) -> Result<bool, String> {
        match name {
            "rsh" => self.shell = Some(flag.parsed(flag::command)?),
            "launcher" | "bootstrap" => self.launcher = Some(flag.parsed(Launcher::named)?),
            "launcher-exec" | "bootstrap-exec" => self.executable = Some(vec![flag.value()?.into()]),
            "launcher-exec-args" | "bootstrap-exec-args" => self.arguments = Some(flag.parsed(flag::words)?),
            "enable-x" => self.x11 = Some("-X"),
            "disable-x" => self.x11 = Some("-x"),
            "prefix" => {
                self.prefix = Some(std::path::absolute(flag.value()?).map_err(|_| "--prefix needs a folder")?)
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    pub fn remote(&self, scheduler: Option<Scheduler>) -> Remote {
        if let Some(shell) = &self.shell {
            return Remote::Shell(shell.clone());
        }
        let by_executable = self.executable.as_ref().map(|words| {
            let name = Path::new(&words[0]).file_name().unwrap_or_default();
            Launcher::named(&name.to_string_lossy()).unwrap_or(Launcher::Ssh)
        });
        let launcher = self.launcher.or(by_executable).unwrap_or_else(|| match scheduler {
            Some(Scheduler::Slurm) => Launcher::Slurm,
            Some(Scheduler::Lsf) if Launcher::Lsf.is_installed() => Launcher::Lsf,
            Some(Scheduler::GridEngine) if Launcher::GridEngine.is_installed() => Launcher::GridEngine,
            _ => Launcher::Ssh,
        });
        let ((command, fixed), is_ssh) = (launcher.command(), launcher == Launcher::Ssh);
        let mut words = match launcher {
            Launcher::Slurm => return Remote::Slurm,
            Launcher::Fork => return Remote::Fork,
            _ => self
                .executable
                .clone()
                .or(self.ssh.clone().filter(|_| is_ssh))
                .unwrap_or(vec![command.into()]),
        };
        words.extend(fixed.iter().copied().chain(self.x11.filter(|_| is_ssh)).map(OsString::from));
        // Slurm puts this among the arguments for srun, whichever launcher is then chosen.
        words.extend(self.arguments.iter().flatten().filter(|word| *word != "--external-launcher").cloned());
        Remote::Shell(words)
    }

    /// The command that starts an agent. A script's `--prefix` may still name its old MPI.
    pub fn agent(&self) -> std::io::Result<Vec<OsString>> {
        let own = env::current_exe()?.into();
        Ok(match &self.prefix {
            None => vec![own, "agent".into()],
            Some(prefix) => {
                let script = r#"test -x "$0" && exec "$0" agent; exec "$1" agent"#;
                vec!["/bin/sh".into(), "-c".into(), script.into(), prefix.join("bin/tramline").into(), own]
            }
        })
    }
}
