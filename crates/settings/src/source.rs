//! Where this machine's profile is, and reading it.

use std::fs::{self, read_to_string};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::{env, fmt};

use crate::Profile;
use crate::values::{parse_switch, unless_auto};

const MAX_BYTES: u64 = 64 << 10;

/// Which profile a rank reads.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Source {
    /// The user's own for this kind of machine, if there is one.
    #[default]
    Auto,
    None,
    File(PathBuf),
}

/// This kind of machine: its processors' model and number. Like hosts share a profile, unlike ones do not.
pub fn machine() -> String {
    let read = |name| read_to_string(Path::new("/sys/devices/system/cpu").join(name)).unwrap_or_default();
    let (alias, model) = (read("modalias"), read("cpu0/regs/identification/midr_el1"));
    describe(&alias, &model, &read("present"))
}

/// x86 has its model in the alias, and aarch64 in a register. The alias's features vary with the kernel.
fn describe(alias: &str, model: &str, present: &str) -> String {
    let kind = alias.split(':').nth(2).unwrap_or(env::consts::ARCH);
    let last = present.trim().rsplit(['-', ',']).next().and_then(|last| last.parse::<u32>().ok());
    let text = format!("{kind} {model} {}cpus", last.map_or(0, |last| u64::from(last) + 1));
    let words = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("-")
}

fn folder() -> Option<PathBuf> {
    let chosen = env::var_os("XDG_CONFIG_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    Some(chosen.or_else(|| Some(env::home_dir()?.join(".config")))?.join("tramline"))
}

impl Source {
    pub(crate) fn parse(text: &str) -> Source {
        match (unless_auto(text), parse_switch(text)) {
            (None, _) | (_, Some(true)) => Source::Auto,
            (_, Some(false)) => Source::None,
            _ if text.eq_ignore_ascii_case("none") => Source::None,
            _ => Source::File(text.into()),
        }
    }

    /// The file, whether or not it exists.
    pub fn path(&self) -> Option<PathBuf> {
        match self {
            Source::Auto => Some(folder()?.join(machine() + ".profile")),
            Source::None => None,
            Source::File(path) => Some(path.clone()),
        }
    }

    /// The profile, if there is one. An error names the file, and says why it is of no use.
    pub fn load(&self) -> Result<Option<Profile>, String> {
        // Whoever has never tuned pays for one system call.
        let is_auto = *self == Source::Auto;
        let expected = !is_auto || folder().is_some_and(|folder| folder.exists());
        let Some(path) = expected.then(|| self.path()).flatten() else { return Ok(None) };
        let unreadable = |error| format!("cannot be read: {error}");
        let profile = match fs::metadata(&path) {
            Err(error) if is_auto && error.kind() == ErrorKind::NotFound => return Ok(None),
            Err(error) => Err(unreadable(error)),
            // A pipe or a device might never end.
            Ok(file) if !file.is_file() => Err("is not a regular file".into()),
            Ok(file) if file.len() > MAX_BYTES => Err("is damaged: it is longer than 64 KiB".into()),
            Ok(_) => fs::read(&path)
                .map_err(unreadable)
                .and_then(|bytes| Profile::parse(&String::from_utf8_lossy(&bytes), &machine())),
        };
        profile.map(Some).map_err(|why| format!("the profile {} {why}", path.display()))
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Source::Auto => f.pad("auto"),
            Source::None => f.pad("none"),
            Source::File(path) => path.display().fmt(f),
        }
    }
}

#[test]
fn a_machine_is_its_processors_model_and_number() {
    let x86 = "cpu:type:x86,ven0002fam0019mod0001:feature:,0000,0002\n";
    assert_eq!(describe(x86, "", "0-63\n"), "x86-ven0002fam0019mod0001-64cpus");
    let arm = "cpu:type:aarch64:feature:,0000\n";
    assert_eq!(describe(arm, "0x00000000413fd0c1\n", "0\n"), "aarch64-0x00000000413fd0c1-1cpus");
}
