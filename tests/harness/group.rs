//! Declaring cases.

use crate::command::Cmd;
use crate::prepare::Program;
use std::cell::RefCell;
use std::fmt::Display;
use std::rc::Rc;

/// What a case asks of the processors, which decides what runs beside it.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Load {
    /// It only waits, so it runs beside any other.
    Idle,
    /// It is short or waits much, so it runs beside others of its kind.
    Light,
    /// Only idle cases run beside it.
    #[default]
    Heavy,
}

/// A case's name, and all that must be in place before it runs.
#[derive(Clone, Default)]
pub(crate) struct Setup {
    pub name: String,
    pub load: Load,
    pub variables: Vec<(String, String)>,
    pub packages: Vec<&'static str>,
    pub unpacked: Vec<&'static str>,
    pub python_packages: Vec<&'static str>,
    pub programs: Vec<Program>,
    pub is_isolated: bool,
    pub hosts: Option<usize>,
}

pub(crate) struct Case {
    pub setup: Setup,
    pub body: Box<dyn FnOnce()>,
}

/// The setup that some cases share. Each method but `case` and `expect` returns a changed copy, whose
/// cases go into the same list.
#[derive(Clone, Default)]
#[must_use]
pub struct Group {
    setup: Setup,
    pub(crate) cases: Rc<RefCell<Vec<Case>>>,
}

impl Group {
    fn with(&self, change: impl FnOnce(&mut Setup)) -> Self {
        let mut group = self.clone();
        change(&mut group.setup);
        group
    }

    /// Adds a part to the cases' names. Its words are joined by `_`, so that a name needs no quotes.
    pub fn named(&self, name: impl Display) -> Self {
        let name = name.to_string();
        let words: Vec<_> =
            name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|w| !w.is_empty()).collect();
        let separator = if self.setup.name.is_empty() { "" } else { "::" };
        self.with(|setup| setup.name += &format!("{separator}{}", words.join("_").to_lowercase()))
    }

    pub fn load(&self, load: Load) -> Self {
        self.with(|setup| setup.load = load)
    }

    pub fn env(&self, name: &str, value: impl Display) -> Self {
        self.with(|setup| setup.variables.push((name.into(), value.to_string())))
    }

    pub fn provider(&self, provider: &str) -> Self {
        self.env("TRAMLINE_PROVIDER", provider)
    }

    /// Debian packages to install, with spaces between them.
    pub fn packages(&self, names: &'static str) -> Self {
        self.with(|setup| setup.packages.extend(names.split(' ')))
    }

    /// Debian packages to unpack in the folder `debian` of [`crate::tools`], with spaces between them.
    pub fn unpacked(&self, names: &'static str) -> Self {
        self.with(|setup| setup.unpacked.extend(names.split(' ')))
    }

    /// A PyPI package, as `NAME==VERSION`, to install in the folder NAME of [`crate::tools`].
    pub fn python_package(&self, requirement: &'static str) -> Self {
        self.with(|setup| setup.python_packages.push(requirement))
    }

    /// A program for the scratch folder. `source` is a path from the checkout's root, and `compiler` a
    /// command line, to which the harness adds [`crate::WARNINGS`].
    pub fn program(&self, source: impl Display, compiler: impl Display) -> Self {
        let program = Program { source: source.to_string(), compiler: compiler.to_string() };
        self.with(|setup| setup.programs.push(program))
    }

    /// Gives each case network, mount, host name and PID namespaces of its own, which needs root. It sees
    /// only the sockets and processes that it made, and they end with it.
    pub fn isolated(&self) -> Self {
        self.packages("iproute2").with(|setup| setup.is_isolated = true)
    }

    /// Isolates each case, and gives it that many [`crate::hosts`] besides `head`.
    pub fn hosts(&self, count: usize) -> Self {
        self.isolated().packages("nftables ethtool").with(|setup| setup.hosts = Some(count))
    }

    pub fn case(&self, name: impl Display, body: impl FnOnce() + 'static) {
        self.cases.borrow_mut().push(Case { setup: self.named(name).setup, body: Box::new(body) });
    }

    /// A case of one command: see [`Cmd::expect`].
    pub fn expect(&self, name: impl Display, status: impl Display, pattern: impl Display, command: Cmd) {
        let (status, pattern) = (status.to_string(), pattern.to_string());
        self.case(name, move || command.expect(status, pattern));
    }
}
