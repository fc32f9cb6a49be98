//! The C suite: the MPI programs in tests/c, each of which checks its own results.
//!
//! A program's opening comment may hold these lines:
//!
//! | Line | Meaning |
//! |---|---|
//! | `ranks: 1 2 5` | The job sizes to run it at (default 2) |
//! | `setups: first` | Run it in the first setup alone |
//! | `setups: plain` | Run it in the setups that only choose a provider |
//! | `large` | It cannot be scaled down, so a suite with a scale leaves it out |

use crate::{Group, capture, cmd, exists, quote, read, root, scratch, skip};
use std::fs;

/// A selection from the C suite, and a way to run it. Each job is a case.
#[derive(Clone, Copy)]
pub struct Suite<'a> {
    /// Names with spaces between them. Empty means all.
    pub programs: &'a str,
    /// Names to leave out of those.
    pub except: &'a str,
    /// The environments to run in: a name, and `A=1 B=2`.
    pub setups: &'a [(&'a str, &'a str)],
    /// Job sizes that are not in this list are left out, unless it is empty.
    pub ranks: &'a [u32],
    /// A program that lists several job sizes runs at this size instead.
    pub spread: Option<u32>,
    /// Divides sizes and repetitions, for a slow network.
    pub scale: Option<u32>,
    /// The time limit of one job.
    pub seconds: u64,
    /// The command line that compiles C.
    pub compiler: &'a str,
    /// The command line that starts a job.
    pub launcher: &'a str,
    /// Runs before each job.
    pub before: fn(),
    /// Runs after each job, with the program's name.
    pub after: fn(&str),
}

impl Default for Suite<'_> {
    fn default() -> Self {
        Self {
            programs: "",
            except: "",
            setups: &[("auto", "TRAMLINE_PROVIDER=auto")],
            ranks: &[],
            spread: None,
            scale: None,
            seconds: 120,
            compiler: "mpicc",
            launcher: "mpiexec",
            before: || (),
            after: |_| (),
        }
    }
}

impl Suite<'_> {
    pub fn add_to(&self, group: &Group) {
        let mut names: Vec<_> = self.programs.split_whitespace().map(String::from).collect();
        if names.is_empty() {
            let files = fs::read_dir(format!("{}/tests/c", root())).unwrap();
            let files: Vec<_> = files.map(|file| file.unwrap().file_name().into_string().unwrap()).collect();
            names = capture(&files.join("\n"), r"^(.*)\.(c|cpp)$");
            names.sort();
        }
        names.retain(|name| !self.except.split_whitespace().any(|other| other == name));
        let group = self.scale.map_or(group.clone(), |scale| group.env("TEST_SCALE", scale));
        let before = group.cases.borrow().len();
        for name in &names {
            self.add_program(&group.named(name), name);
        }
        assert!(group.cases.borrow().len() > before, "no job is left of the programs {names:?}");
    }

    fn add_program(&self, group: &Group, name: &str) {
        let (source, compiler, group) = if exists(&format!("{}/tests/c/{name}.cpp", root())) {
            (format!("tests/c/{name}.cpp"), "mpicxx", group.packages("g++"))
        } else {
            (format!("tests/c/{name}.c"), self.compiler, group.clone())
        };
        let group = group.program(&source, format!("{compiler} -O1 -g -pthread -lm"));
        let text = read(&format!("{}/{source}", root()));
        let comment = text.split("*/").next().unwrap();
        let directive = |key| capture(comment, &format!(r"^[ /]\* {key}:?(( [a-z0-9]+)*) ?$")).pop();
        if self.scale.is_some() && directive("large").is_some() {
            return;
        }

        let sizes = directive("ranks").unwrap_or("2".into());
        let mut sizes: Vec<u32> = sizes.split_whitespace().map(|size| size.parse().unwrap()).collect();
        if let Some(spread) = self.spread.filter(|_| sizes.len() > 1) {
            sizes = vec![spread];
        }
        sizes.retain(|size| self.ranks.is_empty() || self.ranks.contains(size));

        let wanted = directive("setups").unwrap_or_default();
        for (index, (setup, variables)) in self.setups.iter().enumerate() {
            let is_plain = !variables.contains("EAGER_LIMIT") && !variables.contains("SINGLE_COPY");
            if (wanted == " first" && index > 0) || (wanted == " plain" && !is_plain) {
                continue;
            }
            for ranks in &sizes {
                let line = format!("{variables} {} -n {ranks}", self.launcher);
                let (name, Self { seconds, before, after, .. }) = (name.to_string(), *self);
                group.named(setup).case(format!("n{ranks}"), move || {
                    before();
                    let program = quote(format!("{}/{name}", scratch()));
                    let said = cmd(format!("{line} {program}")).timeout(seconds).output().with_status(0);
                    if let Some(why) = capture(&said, "^skipped:? *(.*)").first() {
                        skip(why);
                    }
                    after(&name);
                });
            }
        }
    }
}
