//! The harness's own checks can fail. Each case runs this binary again on a sample, and reads the report.

use std::env;
use std::process::ExitCode;
use tramline_tests::*;

fn main() -> ExitCode {
    if env::var_os("TEST_SAMPLES").is_some() {
        return tramline_tests::main("sample", samples);
    }
    tramline_tests::main("harness", |group| cases(&group.load(Load::Light)))
}

fn samples(group: &Group) {
    group.expect("right", 3, "a*c", shell("echo a; echo b >&2; echo c; exit 3"));
    group.expect("wrong status", 0, "", cmd("false"));
    group.expect("wrong output", 0, "a", cmd("echo ab"));
    group.expect("timeout", "*", "*", cmd("sleep 100").timeout(1));
    group.case("background timeout", || cmd("sleep 100").timeout(1).spawn("log").wait().expect("*", "*"));
    group.case("missing line", || says("a\nb", "a.b"));
    group.case("skip", || skip("there is no such device"));
    group.program("tests/harness/warning.c", "cc").case("warning", || ());
}

fn report(sample: &str) -> Cmd {
    let binary = quote(env::current_exe().unwrap().to_string_lossy());
    cmd(format!("TEST_SAMPLES=1 {binary} --exact sample::{sample}"))
}

fn cases(group: &Group) {
    let passing = group.env("CI", "false");
    passing.expect("a right case passes", 0, "*1 passed; 0 failed*", report("right"));
    passing.expect("a skip says why", 0, "*skipped: there is no such device*0 passed*", report("skip"));
    for (sample, message) in [
        ("wrong_status", "wanted status 0, got 1"),
        ("wrong_output", "wanted: a\ngot: ab"),
        ("timeout", "timed out after 1 s"),
        ("background_timeout", "timed out after 1 s"),
        ("missing_line", "no line matches a.b"),
        ("skip", "CI=true forbids: there is no such device"),
    ] {
        // This does not use `expect`, which is under test.
        group.env("CI", "true").case(format!("{sample} fails"), move || {
            let Output { status, text } = report(sample).output();
            assert!(status == 101 && text.contains(message) && text.contains("0 passed; 1 failed"), "{text}");
        });
    }
    group.expect("a warning fails the build", 101, "*unused*", report("warning"));

    group.case("a dropped job ends with its children", || {
        let job = shell("sleep 100 & sleep 100; exit").env("MARK", scratch()).spawn("log");
        eventually("all three run", || marked().len() == 3);
        drop(job);
        eventually("they are gone", || marked().is_empty());
    });

    group.case("patterns mean what they do in bash", || {
        let patterns = [
            "",
            "a",
            "a*",
            "?",
            "[1-9]*",
            "@(a|ab)",
            "a?(b)",
            "a*([!\n])",
            r"a\?",
            "(a)",
            "a|b",
            "a.",
            r"\[1\]",
        ];
        let texts = ["", "a", "ab", "abb", "a\nb", "a?", "0", "139", "(a)", "a|b", "a.", "[1]"];
        for pattern in patterns {
            let each = r#"for text; do [[ $text == $0 ]] && echo true || echo false; done"#;
            let bash = texts.iter().fold(shell(each).arg(pattern), Cmd::arg).run();
            assert_eq!(
                texts.map(|text| glob_matches(pattern, text).to_string()).join("\n"),
                bash,
                "{pattern}"
            );
        }
    });
}
