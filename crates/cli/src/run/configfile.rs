//! The files of options that `-configfile`, `--app` and `--tune` name.

use std::ffi::OsString;

use tramline_launcher::hosts::text;

/// Words, quoted as for a shell.
pub fn words(text: &str) -> Result<Vec<OsString>, String> {
    Ok(shlex::split(text).ok_or("a quote is not closed")?.into_iter().map(OsString::from).collect())
}

/// The words of each line, with the line's number. A backslash at the end of a line joins the next to it.
pub fn lines_of_words(text: &str) -> Result<Vec<(usize, Vec<OsString>)>, String> {
    let (text, mut lines, mut joined) = (text::normalized(text), Vec::new(), String::new());
    for (line, number) in text.lines().chain([""]).zip(1..) {
        let line = line.replace('\u{a0}', " ");
        match line.trim_end().strip_suffix('\\') {
            Some(start) if !line.trim_start().starts_with('#') => joined.extend([start, " "]),
            _ => {
                let words = words(&(std::mem::take(&mut joined) + &line));
                lines.push((number, words.map_err(|why| format!("line {number}: {why}"))?));
            }
        }
    }
    Ok(lines)
}
