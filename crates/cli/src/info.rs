//! `tramline info`: what this host can use, its profile, and every setting.

use std::fmt::Write;

use tramline_settings::{Row, Settings, Source, warn};

use crate::{Refusal, VERSION, answer, prefix};

fn profile(source: &Source) -> Vec<String> {
    match (source.path(), source.load()) {
        (_, Err(why)) => vec![format!("ignored: {why}")],
        (Some(path), Ok(Some(profile))) => [vec![path.display().to_string()], profile.lines()].concat(),
        (Some(path), Ok(None)) => vec![format!("none; `tramline tune` would write {}", path.display())],
        (None, _) => vec!["none".into()],
    }
}

pub fn main() -> Result<u8, Refusal> {
    tramline_settings::warnings().iter().for_each(|warning| warn!("{warning}"));
    let settings = Settings::from_env()?;
    let mut text = format!("{VERSION}, in {}\n\nProviders\n", prefix::find()?.display());
    for (name, found) in tramline_runtime::startup::survey(&settings) {
        let lines = found.unwrap_or_else(|why| vec![format!("unusable: {why}")]);
        for (index, line) in lines.iter().enumerate() {
            writeln!(text, "  {:6} {line}", if index == 0 { name.as_str() } else { "" })?;
        }
    }
    write!(text, "\nProfile\n  {}\n", profile(&settings.profile).join("\n  "))?;
    text += "\nSettings";
    for Row { name, value, default, meaning } in settings.describe() {
        write!(text, "\n  {:30} {meaning}", format!("{name}={value}"))?;
        if value != default {
            write!(text, " (default {default})")?;
        }
    }
    answer(text)
}
