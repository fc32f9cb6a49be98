//! `mpiexec`'s command line. Its one-dash words and colons are beyond the usual parsers.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::time::Duration;

use tramline_launcher::hosts::{Host, parse_file, parse_list};
use tramline_launcher::{MAX_RANKS, Program};

/// A job, as the command line gives it.
#[derive(Default)]
pub struct Options {
    /// `ranks` is 0 where it was not given.
    pub programs: Vec<Program>,
    pub hosts: Vec<Host>,
    pub per_host: Option<u32>,
    pub shell: Option<Vec<OsString>>,
    pub variables: Vec<(OsString, OsString)>,
    pub all_variables: bool,
    pub unbound: bool,
    pub preload: bool,
    pub tag_output: bool,
    pub timeout: Option<Duration>,
    pub keep_going: bool,
}

/// What a command line asks for.
pub enum Request {
    Run(Options),
    Help,
    Version,
}

/// One option, and the words after it.
struct Flag<'a, 'w> {
    name: String,
    /// What followed `=`.
    attached: Option<&'w OsStr>,
    words: &'a mut std::slice::Iter<'w, OsString>,
}

fn split_at_equals(word: &OsStr) -> (&OsStr, Option<&OsStr>) {
    let mut parts = word.as_bytes().splitn(2, |&byte| byte == b'=').map(OsStr::from_bytes);
    (parts.next().unwrap_or_default(), parts.next())
}

impl<'w> Flag<'_, 'w> {
    fn value(&mut self) -> Result<&'w OsStr, String> {
        let value = self.attached.take().or_else(|| self.words.next().map(OsString::as_os_str));
        value.ok_or_else(|| format!("{} needs a value; see `mpiexec --help`", self.name))
    }

    fn parsed<T>(&mut self, parse: impl FnOnce(&str) -> Result<T, String>) -> Result<T, String> {
        let text = self.value()?.to_string_lossy();
        parse(&text).map_err(|why| format!("{} {text}: {why}", self.name))
    }

    fn count(&mut self) -> Result<u32, String> {
        let valid = |text: &str| text.parse().ok().filter(|count| (1..=MAX_RANKS).contains(count));
        self.parsed(|text| valid(text).ok_or(format!("use a number of ranks from 1 to {MAX_RANKS}")))
    }

    /// `NAME=VALUE`, or a name whose value `otherwise` finds.
    fn variable(
        &mut self,
        otherwise: impl FnOnce(&mut Self, &OsStr) -> Result<OsString, String>,
    ) -> Result<(OsString, OsString), String> {
        match split_at_equals(self.value()?) {
            (name, _) if name.is_empty() => Err(format!("{} needs a variable's name", self.name)),
            (name, Some(value)) => Ok((name.into(), value.into())),
            (name, None) => Ok((name.into(), otherwise(self, name)?)),
        }
    }
}

fn hostfile(path: &OsStr) -> Result<Vec<Host>, String> {
    let text = std::fs::read(path).map_err(|error| error.to_string());
    let hosts = text.and_then(|text| parse_file(&String::from_utf8_lossy(&text)));
    hosts.map_err(|why| format!("hostfile {}: {why}", path.display()))
}

fn seconds(text: &str) -> Result<Duration, String> {
    let time = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    time.filter(|time| !time.is_zero()).ok_or("use a number of seconds above 0".into())
}

fn command(text: &str) -> Result<Vec<OsString>, String> {
    let words = shlex::split(text).filter(|words| !words.is_empty());
    Ok(words.ok_or("use a command, quoted as for a shell")?.into_iter().map(OsString::from).collect())
}

impl Options {
    fn take(&mut self, flag: &mut Flag, name: &str, program: &mut Program) -> Result<(), String> {
        let given = |flag: &mut Flag, _: &OsStr| flag.value().map(OsString::from);
        match name {
            "n" | "np" => program.ranks = flag.count()?,
            "host" | "H" => program.hosts.extend(flag.parsed(parse_list)?),
            "wdir" | "wd" => program.directory = Some(flag.value()?.into()),
            "env" => program.variables.push(flag.variable(given)?),
            "hosts" => self.hosts.extend(flag.parsed(parse_list)?),
            "f" | "hostfile" | "machinefile" => self.hosts.extend(hostfile(flag.value()?)?),
            "ppn" | "npernode" => self.per_host = Some(flag.count()?),
            "rsh" => self.shell = Some(flag.parsed(command)?),
            "genv" => self.variables.push(flag.variable(given)?),
            "x" => self.variables.push(flag.variable(|_, name| {
                let name = name.display();
                std::env::var_os(name.to_string())
                    .ok_or(format!("-x {name}: it is not set; use -x {name}=VALUE"))
            })?),
            "genvall" => self.all_variables = true,
            "bind-to" => {
                self.unbound = flag.parsed(|text| match text {
                    "none" | "core" => Ok(text == "none"),
                    _ => Err("use core or none".into()),
                })?;
            }
            "preload" => self.preload = true,
            "l" | "tag-output" | "prepend-rank" => self.tag_output = true,
            "keep-going" => self.keep_going = true,
            "timeout" => self.timeout = Some(flag.parsed(seconds)?),
            // Scripts for Open MPI ask for what is always allowed here.
            "oversubscribe" | "allow-run-as-root" => {}
            _ => return Err(format!("there is no option {}; see `mpiexec --help`", flag.name)),
        }
        flag.attached.map_or(Ok(()), |_| Err(format!("{} takes no value", flag.name)))
    }
}

pub fn parse(arguments: &[OsString]) -> Result<Request, String> {
    const NO_PROGRAM: &str = "name a program, as in `mpiexec -n 4 ./program`; see `mpiexec --help`";
    let (mut options, mut words) = (Options::default(), arguments.iter());
    loop {
        let mut program = Program::default();
        program.command = loop {
            let word = words.next().filter(|word| *word != ":").ok_or(NO_PROGRAM)?;
            if word == "--" {
                break words.next().ok_or(NO_PROGRAM)?.clone();
            }
            let (name, attached) = split_at_equals(word);
            let name = name.to_string_lossy();
            match name.strip_prefix("--").or(name.strip_prefix('-')) {
                None => break word.clone(),
                Some("h" | "help") => return Ok(Request::Help),
                Some("V" | "version") => return Ok(Request::Version),
                Some(bare) => {
                    let mut flag = Flag { name: name.to_string(), attached, words: &mut words };
                    options.take(&mut flag, bare, &mut program)?;
                }
            }
        };
        let is_last = !words.as_slice().iter().any(|word| word == ":");
        program.arguments = words.by_ref().take_while(|word| *word != ":").cloned().collect();
        options.programs.push(program);
        if is_last {
            return Ok(Request::Run(options));
        }
    }
}
