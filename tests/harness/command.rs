//! Commands with a time limit.

use crate::check::{abridged, check, glob_matches};
use crate::files::text;
use std::collections::BTreeMap;
use std::fmt::Display;
use std::io::{Read, Seek, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::Mutex;
use std::time::Instant;

/// The case's changes to the environment of its commands. `None` removes a variable.
static ENVIRONMENT: Mutex<BTreeMap<String, Option<String>>> = Mutex::new(BTreeMap::new());

/// Sets a variable for the case's later commands.
pub fn export(name: &str, value: impl Display) {
    ENVIRONMENT.lock().unwrap().insert(name.into(), Some(value.to_string()));
}

/// Removes a variable for the case's later commands.
pub fn unset(name: &str) {
    ENVIRONMENT.lock().unwrap().insert(name.into(), None);
}

/// Makes any text one word of a command line.
pub fn quote(word: impl AsRef<str>) -> String {
    shlex::try_quote(word.as_ref()).unwrap().into()
}

/// A command that has not been run yet. Its input is empty, and its time limit is 60 s.
#[derive(Clone)]
#[must_use]
pub struct Cmd {
    words: Vec<String>,
    input: Option<String>,
    pub(crate) seconds: u64,
}

/// Splits a line into words by the shell's quoting rules, and expands nothing. Leading `NAME=value` words
/// set variables.
#[track_caller]
pub fn cmd(line: impl AsRef<str>) -> Cmd {
    let line = line.as_ref();
    let words = shlex::split(line).unwrap_or_else(|| panic!("a quote is not closed in: {line}"));
    Cmd { words, input: None, seconds: 60 }
}

/// A line of bash, for tests of how a program behaves in a pipeline or with redirections.
pub fn shell(line: impl Display) -> Cmd {
    cmd("bash -o pipefail -c").arg(line)
}

/// Runs a command that must succeed, and returns its standard output.
#[track_caller]
pub fn run(line: impl AsRef<str>) -> String {
    cmd(line).run()
}

impl Cmd {
    pub fn arg(mut self, word: impl Display) -> Self {
        self.words.push(word.to_string());
        self
    }

    pub fn env(mut self, name: &str, value: impl Display) -> Self {
        self.words.insert(0, format!("{name}={value}"));
        self
    }

    pub fn input(self, text: impl Display) -> Self {
        Self { input: Some(format!("{text}\n")), ..self }
    }

    pub fn timeout(self, seconds: u64) -> Self {
        Self { seconds, ..self }
    }

    /// Fails unless the status, and both outputs together, match these glob patterns.
    #[track_caller]
    pub fn expect(&self, status: impl Display, pattern: impl AsRef<str>) {
        self.output().expect(status, pattern);
    }

    /// Fails unless the command succeeds, and returns its standard output.
    #[track_caller]
    pub fn run(&self) -> String {
        self.finish(false).with_status(0)
    }

    /// The status, and both outputs together.
    #[track_caller]
    pub fn output(&self) -> Output {
        self.finish(true)
    }

    /// Running out of time is a failure, whatever status the caller would accept.
    #[track_caller]
    fn finish(&self, with_errors: bool) -> Output {
        let (mut reader, writer) = std::io::pipe().unwrap();
        let mut command = self.command(true);
        if with_errors {
            command.stderr(writer.try_clone().unwrap());
        }
        let began = Instant::now();
        let mut child = command.stdout(writer).spawn().unwrap();
        // It holds the pipe's writing end.
        drop(command);
        let mut bytes = Vec::new();
        reader.read_to_end(&mut bytes).unwrap();
        let output = Output { status: shell_status(child.wait().unwrap()), text: text(&bytes) };
        let seconds = self.seconds;
        assert!(
            began.elapsed().as_secs() < seconds,
            "timed out after {seconds} s\n{}",
            abridged(&output.text)
        );
        output
    }

    /// With `limited`, the command runs under `timeout`, which ends its process group even if the test
    /// was interrupted.
    pub(crate) fn command(&self, limited: bool) -> Command {
        eprintln!("$ {}", self.words.iter().map(quote).collect::<Vec<_>>().join(" "));
        let mut command = Command::new(if limited { "timeout" } else { "env" });
        if limited {
            command.args(["-k", "5", &self.seconds.to_string(), "env"]);
        }
        command.args(&self.words).stdin(Stdio::null());
        for (name, value) in ENVIRONMENT.lock().unwrap().iter() {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        if let Some(input) = &self.input {
            let mut file = tempfile::tempfile().unwrap();
            file.write_all(input.as_bytes()).unwrap();
            file.rewind().unwrap();
            command.stdin(file);
        }
        command
    }
}

/// What a finished command left.
#[must_use]
pub struct Output {
    /// As a shell gives it: 128 + N for signal N.
    pub status: i32,
    /// Without the newlines at its end.
    pub text: String,
}

impl Output {
    /// Fails unless the status matches the glob pattern, and returns the text.
    #[track_caller]
    pub fn with_status(self, status: impl Display) -> String {
        let matches = glob_matches(&status.to_string(), &self.status.to_string());
        assert!(matches, "wanted status {status}, got {} and: {}", self.status, abridged(&self.text));
        self.text
    }

    /// Fails unless the status and the text match these glob patterns.
    #[track_caller]
    pub fn expect(self, status: impl Display, pattern: impl AsRef<str>) {
        check(self.with_status(status), pattern);
    }
}

pub(crate) fn shell_status(status: ExitStatus) -> i32 {
    status.code().unwrap_or_else(|| 128 + status.signal().unwrap())
}
