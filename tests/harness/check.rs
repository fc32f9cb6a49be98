//! Checks of text, waiting for a condition, and skipping.

use regex_lite::Regex;
use std::time::{Duration, Instant};

/// The glob pattern for the rest of one line.
pub const REST: &str = "*([!\n])";

/// The exit status of a case that cannot run here, as in Automake.
pub(crate) const SKIPPED: i32 = 77;

/// Whether all of `text` matches a pattern of bash's: `*`, `?`, `[a-z]`, `[!a]`, `\x`, and the groups
/// `@(a|b)` (once), `?(a|b)` (at most once) and `*(a|b)` (any number of times).
pub fn glob_matches(pattern: &str, text: &str) -> bool {
    let literal = |c: char| regex_lite::escape(&c.to_string());
    let mut regex = String::from("(?s)^");
    let mut open_groups = Vec::new();
    let mut chars = pattern.chars().peekable();
    while let Some(c) = chars.next() {
        match c {
            '@' | '?' | '*' if chars.next_if_eq(&'(').is_some() => {
                open_groups.push(c);
                regex += "(?:";
            }
            '|' if !open_groups.is_empty() => regex.push('|'),
            ')' if !open_groups.is_empty() => {
                regex.push(')');
                regex.extend(open_groups.pop().filter(|&repeat| repeat != '@'));
            }
            '*' => regex += ".*",
            '?' => regex.push('.'),
            '[' => {
                regex += if chars.next_if_eq(&'!').is_some() { "[^" } else { "[" };
                regex.extend(chars.by_ref().take_while(|&c| c != ']'));
                regex.push(']');
            }
            '\\' => regex += &literal(chars.next().unwrap_or('\\')),
            _ => regex += &literal(c),
        }
    }
    Regex::new(&(regex + "$")).unwrap().is_match(text)
}

/// Fails unless all of `text` matches the glob pattern.
#[track_caller]
pub fn check(text: impl AsRef<str>, pattern: impl AsRef<str>) {
    let (text, pattern) = (text.as_ref(), pattern.as_ref());
    assert!(glob_matches(pattern, text), "wanted: {pattern}\ngot: {}", abridged(text));
    eprintln!("ok: {pattern:?}");
}

/// Fails unless a line of `text` has a match for the regular expression.
#[track_caller]
pub fn says(text: &str, regex: &str) {
    let compiled = Regex::new(regex).unwrap();
    assert!(text.lines().any(|line| compiled.is_match(line)), "no line matches {regex}\n{}", abridged(text));
}

/// What the regular expression's first group matches, in each line that has a match.
pub fn capture(text: &str, regex: &str) -> Vec<String> {
    let regex = Regex::new(regex).unwrap();
    text.lines().filter_map(|line| Some(regex.captures(line)?[1].to_string())).collect()
}

/// The start and the end of a long text.
pub(crate) fn abridged(text: &str) -> String {
    let chars: Vec<char> = text.chars().collect();
    if chars.len() <= 8000 {
        return text.into();
    }
    let (start, end) = (&chars[..3000], &chars[chars.len() - 5000..]);
    format!("{}\n[...]\n{}", String::from_iter(start), String::from_iter(end))
}

pub fn sleep(seconds: f64) {
    std::thread::sleep(Duration::from_secs_f64(seconds));
}

/// Whether the condition comes true in that time.
pub fn within(seconds: u64, mut condition: impl FnMut() -> bool) -> bool {
    let began = Instant::now();
    while !condition() {
        if began.elapsed().as_secs() >= seconds {
            return false;
        }
        sleep(0.02);
    }
    true
}

/// Fails unless the condition comes true within 20 s.
#[track_caller]
pub fn eventually(what: &str, condition: impl FnMut() -> bool) {
    assert!(within(20, condition), "waited 20 s in vain until {what}");
}

/// Ends a case that cannot run here. With CI=true that is a failure.
pub fn skip(why: &str) -> ! {
    println!("{why}");
    std::process::exit(SKIPPED)
}

/// The sum over all ranks of a counter that `TRAMLINE_STATS=1` printed. `section` is a regular expression.
pub fn counter_sum(text: &str, section: &str, name: &str) -> u64 {
    let counts = capture(text, &format!(r"^[^:]*: [^:]*: {section}: {name}: (\d+)"));
    counts.iter().map(|count| count.parse::<u64>().unwrap()).sum()
}
