//! `mpiexec`'s command line. Its one-dash words and colons are beyond the usual parsers.
//!
//! Each topic's module reads its own options.

use std::ffi::{OsStr, OsString};
use std::slice::Iter;
use std::time::Duration;

use tramline_launcher::hosts::text;
use tramline_launcher::{MAX_RANKS, Program};
use tramline_topology::Ranges;

use super::configfile::lines_of_words;
use super::environment::{self, Environment};
use super::flag::{self, Flag, split_at_equals};
use super::foreign;
use super::layout::{Layout, ProgramLayout};
use super::login::Login;
use super::output::Output;

const NO_PROGRAM: &str = "name a program, as in `mpiexec -n 4 ./program`; see `mpiexec --help`";

/// One program, and the options that belong to it.
#[derive(Default)]
pub struct Section {
    /// `ranks` is 0 where it was not given.
    pub program: Program,
    pub layout: ProgramLayout,
    pub environment: Environment,
    /// What `-x` and its kin say, until it is known whether that is for this program or for the job.
    pub exported: Environment,
}

/// A job, as the command line gives it.
#[derive(Default)]
pub struct Options {
    pub sections: Vec<Section>,
    pub layout: Layout,
    pub login: Login,
    pub environment: Environment,
    pub output: Output,
    pub directory: Option<OsString>,
    pub stdin: Option<Ranges>,
    pub timeout: Option<Duration>,
    pub keep_going: bool,
    pub universe: Option<u32>,
    pub own_mpi: bool,
    pub is_quiet: bool,
    /// The variables that `-x` names, but that are not set.
    pub unset: Vec<String>,
    /// The options that have no effect here.
    pub ignored: Vec<String>,
    /// Each MCA parameter: its option, its name and its value.
    pub parameters: Vec<(String, String, String)>,
    /// The file that holds the programs.
    program_file: Option<OsString>,
    /// What to print in place of running a job.
    pub question: Option<Question>,
}

/// A question that a command line asks.
#[derive(Clone, Copy)]
pub enum Question {
    Help,
    Version,
}

/// The ranks that read standard input.
fn readers(text: &str) -> Result<Ranges, String> {
    match text.to_ascii_lowercase().as_str() {
        "none" => Ok(Ranges::default()),
        "all" => Ok((0..=MAX_RANKS as usize - 1).into()),
        _ => Ranges::parse(text, MAX_RANKS as usize)
            .map_err(|_| "use all, none, or ranks such as 0 or 2-4,6".into()),
    }
}

impl Options {
    /// Reads an option whose name, without dashes, is `name`.
    fn take(&mut self, name: &str, flag: &mut Flag, section: &mut Section) -> Result<(), String> {
        match name {
            "h" | "help" => self.question = Some(Question::Help),
            "V" | "version" | "info" => self.question = Some(Question::Version),
            "n" | "np" | "c" => section.program.ranks = flag.parsed(flag::ranks)?,
            "wdir" | "wd" => section.program.directory = Some(flag.value()?.into()),
            "gwdir" => self.directory = Some(flag.value()?.into()),
            "configfile" | "app" if self.program_file.is_some() => {
                return Err(format!("{} may be given once, and not within its own file", flag.name));
            }
            "configfile" | "app" => self.program_file = Some(flag.value()?.into()),
            "stdin" => self.stdin = Some(flag.parsed(readers)?),
            // Open MPI's `-s` takes no value.
            "s" if readers(&flag.peek()).is_ok() => self.stdin = Some(flag.parsed(readers)?),
            "timeout" => self.timeout = Some(flag.parsed(flag::seconds)?),
            "keep-going" | "disable-auto-cleanup" | "enable-recovery" => self.keep_going = true,
            // Hydra's other values, `system` and `infinite`, leave it to the launcher.
            "usize" if flag.peek().starts_with(char::is_alphabetic) => drop(flag.text()?),
            "usize" => self.universe = Some(flag.parsed(flag::ranks)?),
            "own-mpi" => self.own_mpi = true,
            "q" | "quiet" => self.is_quiet = true,
            "v" | "verbose" => self.environment.set("TRAMLINE_LOG", "debug"),
            "iface" => self.environment.set("TRAMLINE_INTERFACE", flag.value()?),
            // Intel MPI's takes no file, or a binary one. Open MPI's holds options.
            "tune" if !flag.peek().starts_with('-') => {
                let path = flag.value()?;
                let lines = text::read(path).and_then(|text| lines_of_words(&text)).unwrap_or_default();
                let is_option = |word: &OsString| ["-x", "-mca", "--mca"].iter().any(|option| word == option);
                for (_, words) in lines.iter().filter(|(_, words)| words.first().is_some_and(is_option)) {
                    self.take_all(&mut words.iter(), section)?;
                }
                self.ignored.push(format!("the parameters of {}", flag.name));
            }
            "x" if environment::is_unset(&flag.peek()) => self.unset.push(flag.text()?),
            _ if self.layout.take(name, flag, &mut section.layout, self.sections.is_empty())? => {}
            _ if self.login.take(name, flag)? || self.output.take(name, flag)? => {}
            _ if section.exported.take_export(name, flag)? => {}
            _ if section.environment.take(name, flag, &mut self.environment)? => {}
            _ => foreign::take(self, name, flag)?,
        }
        flag.attached.map_or(Ok(()), |_| Err(format!("{} takes no value", flag.name)))
    }

    /// Reads options up to a program's name, if one comes.
    fn take_all(
        &mut self,
        words: &mut Iter<OsString>,
        section: &mut Section,
    ) -> Result<Option<OsString>, String> {
        while let Some(word) = words.next().filter(|_| self.question.is_none()) {
            let (name, mut attached) = split_at_equals(word);
            let name = name.to_string_lossy();
            let mut bare = match name.strip_prefix("--").or(name.strip_prefix('-')) {
                _ if word == ":" => return Err(NO_PROGRAM.into()),
                _ if word == "--" => return Ok(words.next().cloned()),
                None => return Ok(Some(word.clone())),
                Some(bare) => bare,
            };
            // `-n4` is `-n 4`.
            let stem = bare.trim_end_matches(|c: char| c.is_ascii_digit());
            if matches!(stem, "n" | "np" | "N") && stem != bare && attached.is_none() {
                attached = word.to_str().map(|word| word[word.len() - (bare.len() - stem.len())..].as_ref());
                bare = stem;
            }
            self.take(bare, &mut Flag { name: name.to_string(), attached, words }, section)?;
        }
        Ok(None)
    }

    /// Reads programs with colons between them. Options that no program follows stay in `section`, but for `-x`,
    /// which is then the job's. So is that of the command line's first program.
    fn take_programs(
        &mut self,
        words: &[OsString],
        section: &mut Section,
        is_in_file: bool,
    ) -> Result<(), String> {
        let mut words = words.iter();
        loop {
            let command = self.take_all(&mut words, section)?;
            let is_for_job = command.is_none() || (self.sections.is_empty() && !is_in_file);
            let exported = std::mem::take(&mut section.exported);
            if is_for_job { &mut self.environment } else { &mut section.environment }.extend(exported);
            let Some(command) = command else {
                let may_end = is_in_file || self.question.is_some() || self.program_file.is_some();
                return if may_end { Ok(()) } else { Err(NO_PROGRAM.into()) };
            };
            let is_last = !words.as_slice().iter().any(|word| word == ":");
            section.program.command = command;
            section.program.arguments = words.by_ref().take_while(|word| *word != ":").cloned().collect();
            self.sections.push(std::mem::take(section));
            if is_last {
                return Ok(());
            }
        }
    }

    fn take_file(&mut self, path: &OsStr, section: &mut Section) -> Result<(), String> {
        if let Some(Section { program, .. }) = self.sections.first() {
            return Err(format!(
                "the command line names a program too, {:?}; move it into the file",
                program.command
            ));
        }
        for (number, words) in lines_of_words(&text::read(path)?)? {
            self.take_programs(&words, section, true).map_err(|why| format!("line {number}: {why}"))?;
        }
        if self.sections.is_empty() {
            return Err("it names no program; write a line such as `-n 4 ./program` for each".into());
        }
        Ok(())
    }

    /// The value that a program's ranks get for a variable, unless that is empty.
    pub fn variable_of(&self, program: usize, name: &str) -> Option<String> {
        let given = self.sections[program].environment.get(name).or(self.environment.get(name));
        let value = given.map(OsString::from).or_else(|| std::env::var_os(name))?;
        Some(value.to_string_lossy().into_owned()).filter(|value| !value.trim().is_empty())
    }
}

pub fn parse(arguments: &[OsString]) -> Result<Options, String> {
    let (mut options, mut section) = (Options::default(), Section::default());
    options.take_programs(arguments, &mut section, false)?;
    if options.question.is_none() {
        if let Some(path) = options.program_file.clone() {
            options.take_file(&path, &mut section).map_err(|why| format!("{}: {why}", path.display()))?;
        }
        foreign::take_variables(&mut options)?;
    }
    Ok(options)
}
