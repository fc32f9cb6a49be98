//! `mpiexec`'s files of options. The input is such a file.
//!
//! It gives the same words however it was saved, and its words survive being quoted and written out.

// `mpiexec` is a program, so its source is the only way in.
#[path = "../../crates/cli/src/run/configfile.rs"]
mod configfile;

use std::ffi::OsString;

/// The lines that are not empty.
fn parse(text: &str) -> Option<Vec<Vec<OsString>>> {
    let lines = configfile::lines_of_words(text).inspect_err(|why| assert!(why.starts_with("line "))).ok()?;
    assert!(lines.is_sorted_by(|earlier, later| earlier.0 < later.0));
    Some(lines.into_iter().map(|(_, words)| words).filter(|words| !words.is_empty()).collect())
}

pub fn run(bytes: &[u8]) -> bool {
    let text = String::from_utf8_lossy(bytes).replace(['\r', '\u{feff}'], "");
    let lines = parse(&text);
    assert_eq!(parse(&format!("\u{feff}# it's a comment\\\r\n\r\n{}", text.replace('\n', "\r\n"))), lines);
    let Some(lines) = lines else { return false };
    let quoted = |word: &OsString| format!("\t'{}'", word.to_string_lossy().replace('\'', "'\\''"));
    let written: String =
        lines.iter().flat_map(|words| words.iter().map(quoted).chain(["\n".into()])).collect();
    assert_eq!(parse(&written).as_ref(), Some(&lines));
    lines.len() > 1
}
