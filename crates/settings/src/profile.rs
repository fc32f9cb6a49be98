//! The profile: what `tramline tune` found best, as text.

use std::collections::HashSet;

use crate::values::{parse_size, show_size, unless_auto};
use crate::{Choice, ProviderName};

/// The newest format that this release reads, and the one that it writes.
const VERSION: u64 = 1;

/// Thresholds and the order of networks. Whatever is `None` or empty keeps its default.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Profile {
    /// Indexed by [`ProviderName`].
    pub eager_limits: [Option<usize>; ProviderName::ALL.len()],
    /// The shortest rendezvous within a node that is copied straight between the ranks' memories.
    pub single_copy_from: Option<usize>,
    /// Networks to try ahead of the others, best first.
    pub networks: Vec<ProviderName>,
}

fn parse_threshold(text: &str) -> Option<Option<usize>> {
    unless_auto(text).map_or(Some(None), |text| parse_size(text).map(Some))
}

impl Profile {
    /// The value of [`Profile::single_copy_from`] that no message reaches.
    pub const NEVER: usize = usize::MAX;

    /// Reads a profile for `machine`. An error completes "the profile ...".
    pub fn parse(text: &str, machine: &str) -> Result<Profile, String> {
        let lines = (1..).zip(text.trim_start_matches('\u{feff}').lines());
        let lines = lines.map(|(number, line)| (number, line.split('#').next().unwrap_or_default().trim()));
        let (mut profile, mut seen) = (Profile::default(), HashSet::new());
        for (number, line) in lines.filter(|(_, line)| !line.is_empty()) {
            let damaged = |why: &str| format!("is damaged: line {number} {why}");
            let (key, value) = line.split_once('=').ok_or_else(|| damaged("is not `key = value`"))?;
            let (key, value) = (key.trim().to_ascii_lowercase(), value.trim());
            // The version comes first, since nothing else of a later format can be judged.
            match (seen.is_empty(), key.as_str()) {
                (true, "version") => match value.parse() {
                    Ok(VERSION) => {}
                    Ok(newer @ VERSION..) => {
                        return Err(format!("has version {newer}, and this release reads version {VERSION}"));
                    }
                    _ => return Err(damaged("has no valid version")),
                },
                (true, _) => return Err(damaged("should give the version")),
                _ if seen.contains(&key) => return Err(damaged(&format!("repeats {key}"))),
                (_, "machine") if value == machine => {}
                (_, "machine") => return Err(format!("is for another machine ({value:?}, not {machine:?})")),
                _ => profile.set(&key, value).map_err(|why| damaged(&why))?,
            }
            seen.insert(key);
        }
        // The machine is written last, so a file that was cut short never passes.
        if seen.contains("machine") { Ok(profile) } else { Err("is damaged: it names no machine".into()) }
    }

    fn set(&mut self, key: &str, value: &str) -> Result<(), String> {
        let needs = |valid: &str| format!("needs {valid} for {key}, not {value:?}");
        let eager = |name: &ProviderName| key.strip_suffix(".eager_limit") == Some(name.as_str());
        if let Some(name) = ProviderName::ALL.into_iter().find(eager) {
            self.eager_limits[name as usize] =
                parse_threshold(value).ok_or_else(|| needs("auto or a size"))?;
        } else if key == "shm.single_copy_from" {
            let never = value.eq_ignore_ascii_case("never").then_some(Some(Profile::NEVER));
            self.single_copy_from =
                never.or_else(|| parse_threshold(value)).ok_or_else(|| needs("auto, never or a size"))?;
        } else if key == "networks" {
            self.networks = match Choice::parse(value) {
                Some(Choice::Auto) => Vec::new(),
                Some(Choice::Only(names)) if !names.contains(&ProviderName::Shm) => names,
                _ => return Err(needs("auto or a list of verbs, ofi, udp")),
            };
        } else {
            return Err(format!("has the unknown key {key:?}"));
        }
        Ok(())
    }

    /// A threshold as a profile spells it.
    pub fn show(threshold: Option<usize>) -> String {
        match threshold {
            None => "auto".into(),
            Some(Profile::NEVER) => "never".into(),
            Some(bytes) => show_size(bytes),
        }
    }

    /// Each value as a line of the file.
    pub fn lines(&self) -> Vec<String> {
        let eager =
            |name| format!("{name}.eager_limit = {}", Profile::show(self.eager_limits[name as usize]));
        let order = if self.networks.is_empty() { Choice::Auto } else { Choice::Only(self.networks.clone()) };
        let mut lines = ProviderName::ALL.map(|name: ProviderName| eager(name)).to_vec();
        lines.insert(1, format!("shm.single_copy_from = {}", Profile::show(self.single_copy_from)));
        lines.push(format!("networks = {order}"));
        lines
    }

    /// The whole file.
    pub fn text(&self, machine: &str) -> String {
        format!(
            "# A Tramline profile, from `tramline tune`. `auto` keeps the default.\n\
             version = {VERSION}\n{}\nmachine = {machine}\n",
            self.lines().join("\n")
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Never edit this file: every later release must read it.
    const FIRST: &str = include_str!("../fixtures/version-1.profile");
    const MACHINE: &str = "x86-ven0002fam0019mod0001-64cpus";

    fn first() -> Profile {
        Profile {
            eager_limits: [Some(256 << 10), None, Some(20_000), Some(1 << 20)],
            single_copy_from: Some(Profile::NEVER),
            networks: vec![ProviderName::Ofi, ProviderName::Udp],
        }
    }

    #[test]
    fn version_1_is_read() {
        assert_eq!(Profile::parse(FIRST, MACHINE), Ok(first()));
    }

    #[test]
    fn what_is_written_is_read() {
        for profile in [Profile::default(), first(), Profile { single_copy_from: Some(0), ..first() }] {
            assert_eq!(Profile::parse(&profile.text("m"), "m"), Ok(profile));
        }
    }

    #[test]
    fn an_editor_changes_nothing() {
        let bare = FIRST.split_once('\n').unwrap().1;
        let edited =
            bare.replace(" = ", "\t=\t").replace('\n', " # why = because\r\n\r\n\t").replace(',', ", ");
        for text in [edited.trim_end(), bare.trim_end(), &FIRST.replace('\n', "\r\n")] {
            assert_eq!(Profile::parse(&format!("\u{feff}{text}"), MACHINE), Ok(first()), "{text}");
        }
    }

    #[test]
    fn a_file_that_was_cut_short_is_refused() {
        for end in 0..FIRST.trim_end().len() {
            assert!(Profile::parse(&FIRST[..end], MACHINE).is_err(), "{end}");
        }
    }

    #[test]
    fn a_refusal_says_why() {
        for (old, new, why) in [
            (
                "version = 1",
                "version = 2\nanything at all",
                "has version 2, and this release reads version 1",
            ),
            ("version = 1", "version = 0", "line 2 has no valid version"),
            ("version = 1\n", "", "line 2 should give the version"),
            ("64cpus", "8cpus", "another machine (\"x86-ven0002fam0019mod0001-8cpus\", not"),
            ("256K", "never", "line 3 needs auto or a size for shm.eager_limit, not \"never\""),
            ("= never", "= -1", "line 4 needs auto, never or a size"),
            ("= never", "never", "line 4 is not `key = value`"),
            ("udp.eager", "tcp.eager", "line 5 has the unknown key \"tcp.eager_limit\""),
            ("udp.eager", "shm.eager", "line 5 repeats shm.eager_limit"),
            ("ofi,udp", "shm", "line 8 needs auto or a list of verbs, ofi, udp"),
        ] {
            let refusal = Profile::parse(&FIRST.replace(old, new), MACHINE).unwrap_err();
            assert!(refusal.contains(why), "{refusal}");
        }
    }
}
