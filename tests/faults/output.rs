//! Every line that was printed arrives when a job fails, and unchanged.

use tramline_tests::hosts::RSH;
use tramline_tests::*;

fn arrive(group: &Group, name: &str, status: i32, lines: u32, line: &str) {
    let count = shell(format!("{line} 2>/dev/null | grep -c '^line [0-9]*$'"));
    group.case(name, move || {
        unset("PYTHONUNBUFFERED");
        count.expect(status, lines.to_string());
    });
}

/// Runs a line of shell on a terminal, and sends what the terminal shows to `redirection`.
fn on_terminal(line: &str, redirection: &str) -> Cmd {
    // If its input ended, `script` would type Ctrl-D.
    run("mkfifo keys");
    shell(format!(r#"script -qec "$LINE" /dev/null {redirection} <>keys"#)).env("LINE", line)
}

pub fn cases(group: &Group) {
    let group = group.packages("python3 bsdutils");
    for (group, hosts) in
        [(group.named("one host"), "localhost:2"), (group.named("two hosts").hosts(2), "h1,h2")]
    {
        let mpiexec = format!("mpiexec --rsh {RSH} -hosts {hosts}");
        arrive(&group, "a crash", 139, 4, &format!("{mpiexec} ./talker crash"));
        arrive(&group, "an abort", 7, 4, &format!("{mpiexec} ./talker abort"));
        arrive(&group, "a timeout", 124, 4, &format!("{mpiexec} --timeout 5 ./talker hang"));
        arrive(&group, "a crash after many lines", 139, 600002, &format!("{mpiexec} ./talker crash 300000"));
    }
    let line = "mpiexec --timeout 4 -n 2 ./talker hang 10000 2>/dev/null | { sleep 6; cat; }";
    arrive(&group, "a reader that starts after the timeout", 124, 20002, line);
    let line = r#"mpiexec /usr/bin/python3 -c "import os; print(\"line 1\"); os.kill(os.getpid(), 9)""#;
    arrive(&group, "Python", 137, 1, line);
    group.expect(
        "output to a pipe is no terminal",
        1,
        format!("tramline: rank 0 {REST}"),
        cmd("mpiexec test -t 1"),
    );

    // The terminal is raw, so it shows the bytes as they are.
    let shows = |name, status: i32, pattern: &'static str, line: &str| {
        let line = format!("stty raw rows 30 cols 90; {line}");
        group.case(name, move || on_terminal(&line, "").expect(status, pattern));
    };
    let line = r"mpiexec perl -e 'print qq(line 1\n); kill 9, $$'";
    shows("a terminal gets the lines of any program", 137, "line 1\ntramline: *", line);
    shows("ranks know the size of the terminal", 0, "30 90", "mpiexec sh -c 'stty size <&1'");
    let line = "unshare --mount sh -c 'mount -t tmpfs none /dev/pts; mpiexec ./talker crash'";
    shows("with no pseudo-terminals", 139, "line 0\nline 1\ntramline: *", line);
    group.case("bytes reach a terminal unchanged", || {
        write_random("input", 1 << 20);
        on_terminal("stty raw; mpiexec cat input", ">screen").run();
        cmd("cmp input screen").expect(0, "");
    });
}
