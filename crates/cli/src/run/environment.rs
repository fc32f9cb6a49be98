//! The variables that ranks get.

use std::env;
use std::ffi::{OsStr, OsString};

use tramline_launcher::Program;
use tramline_launcher::environment::{is_listed, matches};

use super::flag::Flag;

/// Variables that reach every host whatever the options say.
const ALWAYS: &str = "TRAMLINE_* FI_*";

/// The launcher's own variables that match a pattern.
fn matching(pattern: &OsStr) -> impl Iterator<Item = (OsString, OsString)> {
    env::vars_os().filter(move |(name, _)| matches(pattern, name))
}

/// Whether a word of `-x` is the name of a variable that the launcher does not have.
pub fn is_unset(word: &str) -> bool {
    !word.is_empty() && !word.contains(['=', '*']) && env::var_os(word).is_none()
}

/// What options say about the variables of a job, or of one program.
#[derive(Default)]
pub struct Environment {
    variables: Vec<(OsString, OsString)>,
    unset: Vec<OsString>,
    /// Whether other hosts get the launcher's variables, if an option says.
    forwards: Option<bool>,
    /// Folders to look in for programs.
    path: Vec<OsString>,
}

impl Environment {
    pub fn set(&mut self, name: impl Into<OsString>, value: impl Into<OsString>) {
        self.variables.push((name.into(), value.into()));
    }

    pub fn get(&self, name: impl AsRef<OsStr>) -> Option<&OsStr> {
        self.variables.iter().rfind(|pair| pair.0 == name.as_ref()).map(|pair| &*pair.1)
    }

    pub fn extend(&mut self, later: Environment) {
        self.variables.extend(later.variables);
        self.unset.extend(later.unset);
    }

    /// Sets a variable, or with no value, passes on those of the launcher's that match.
    pub fn export(&mut self, (name, value): (OsString, Option<OsString>)) {
        match value {
            Some(value) => self.set(name, value),
            None => self.variables.extend(matching(&name)),
        }
    }

    /// Open MPI's `--append-env NAME[:] VALUE` or `--prepend-env`.
    fn join(&mut self, flag: &mut Flag, appends: bool) -> Result<(), String> {
        let word = flag.text()?;
        let (name, separator) =
            word.strip_suffix(']').and_then(|word| word.split_once('[')).unwrap_or((&word, ":"));
        let old = self.get(name).map(OsString::from).or_else(|| env::var_os(name));
        let mut parts: Vec<_> = old.filter(|old| !old.is_empty()).into_iter().collect();
        parts.insert(if appends { parts.len() } else { 0 }, flag.value()?.into());
        self.set(name, parts.join(OsStr::new(separator)));
        Ok(())
    }

    /// Reads one of Hydra's options, and says whether it was one. Those that start with `g` are for the job.
    pub fn take(&mut self, name: &str, flag: &mut Flag, job: &mut Environment) -> Result<bool, String> {
        match name.strip_prefix('g') {
            Some(name) => job.take_own(name, flag),
            None => self.take_own(name, flag),
        }
    }

    fn take_own(&mut self, name: &str, flag: &mut Flag) -> Result<bool, String> {
        match name {
            "env" => self.variables.push(flag.variable()?),
            "envall" | "envuser" => self.forwards = Some(true),
            "envnone" => self.forwards = Some(false),
            "envlist" => {
                self.forwards = Some(false);
                flag.text()?.split(',').for_each(|name| self.export((name.trim().into(), None)));
            }
            "envexcl" => self.unset.extend(flag.text()?.split(',').map(|name| name.trim().into())),
            "path" => self.path.push(flag.value()?.into()),
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// Gives a program these variables, and those of its job.
    pub fn apply(&self, job: &Environment, program: &mut Program) {
        program.ignores_environment = self.forwards.or(job.forwards) == Some(false);
        program.unset = [&job.unset[..], &self.unset].concat();
        let always =
            env::vars_os().filter(|(name, _)| is_listed(ALWAYS, name) && !program.unset.contains(name));
        let of_job = job.variables.iter().filter(|(name, _)| !self.unset.contains(name));
        program.variables = always.chain(of_job.chain(&self.variables).cloned()).collect();
        program
            .prepended
            .extend(self.path.iter().chain(&job.path).map(|folder| ("PATH".into(), folder.clone())));
    }

    /// Reads Open MPI's `-x` or one of its kin, and says whether the option was one.
    pub fn take_export(&mut self, name: &str, flag: &mut Flag) -> Result<bool, String> {
        match name {
            "x" | "set-env" => self.export(flag.assignment()?),
            "unset-env" => {
                let pattern = flag.value()?;
                self.unset.extend(matching(pattern).map(|(name, _)| name).chain([pattern.into()]));
            }
            "append-env" | "prepend-env" => self.join(flag, name == "append-env")?,
            _ => return Ok(false),
        }
        Ok(true)
    }
}
