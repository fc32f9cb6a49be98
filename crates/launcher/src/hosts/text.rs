//! The files that users write for a launcher.

use std::fs::File;
use std::io::Read;
use std::path::Path;

const MAX_BYTES: u64 = 64 << 20;

/// A file's text.
pub fn read(path: impl AsRef<Path>) -> Result<String, String> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes));
    if read.map_err(|error| format!("{error}; check its path"))? as u64 > MAX_BYTES {
        return Err("it is longer than 64 MiB; check its path".into());
    }
    if bytes.contains(&0) {
        return Err("it is not plain text; save it as UTF-8".into());
    }
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// The text with every line ended as on Linux, and no byte order mark.
pub fn normalized(text: &str) -> String {
    text.replace('\u{feff}', "").replace("\r\n", "\n").replace('\r', "\n")
}

/// A line without its comments, which start with `#` or `//`, or lie between `/*` and `*/`.
fn uncommented(mut line: &str, is_in_comment: &mut bool) -> String {
    let mut kept = String::new();
    loop {
        if *is_in_comment {
            let Some((_, rest)) = line.split_once("*/") else { return kept };
            (line, *is_in_comment) = (rest, false);
        }
        let starts_comment = |&at: &usize| ["#", "//", "/*"].iter().any(|mark| line[at..].starts_with(mark));
        let end = line.char_indices().map(|(at, _)| at).find(starts_comment).unwrap_or(line.len());
        kept.extend([&line[..end], " "]);
        let Some(rest) = line[end..].strip_prefix("/*") else { return kept };
        (line, *is_in_comment) = (rest, true);
    }
}

/// Parses each line that is not blank. An error names the line, and the `form` that it should have.
pub(super) fn parse_lines<T>(
    text: &str,
    form: &str,
    parse: impl Fn(&str) -> Result<T, String>,
) -> Result<Vec<T>, String> {
    let (text, mut is_in_comment) = (normalized(text), false);
    let lines = text.lines().map(|line| uncommented(line, &mut is_in_comment)).zip(1..);
    let parse = |(line, number): (String, usize)| {
        parse(line.trim()).map_err(|why| format!("line {number}: {why}; write {form}"))
    };
    let all = lines.filter(|(line, _)| !line.trim().is_empty()).map(parse).collect::<Result<_, _>>()?;
    if is_in_comment {
        Err("a comment that starts with /* has no end; close it with */".into())
    } else {
        Ok(all)
    }
}

/// The text without the spaces around each `mark`.
pub(super) fn tight(text: &str, mark: &str) -> String {
    text.split(mark).map(str::trim).collect::<Vec<_>>().join(mark)
}
