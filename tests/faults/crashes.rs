//! A rank that crashes prints a backtrace, and then ends as it would have.

use tramline_tests::*;

pub fn cases(group: &Group) {
    let killed = |signal| format!("tramline: rank 1 on head was killed by {signal}");
    let job = |arguments: &str| cmd(format!("mpiexec -n 2 ./crash {arguments}"));
    for (way, status, signal, frames) in [
        (
            "store",
            139,
            "SIGSEGV",
            " at address 0x0\ntramline: rank 1   #0 fall at */crash.c:28\n*#1 main at ",
        ),
        ("call", 139, "SIGSEGV", " at address 0x0\ntramline: rank 1   #0 ? in 0x0"),
        ("overflow", 139, "SIGSEGV", " at *#0 recurse at *#63 recurse at "),
        ("abort", 134, "SIGABRT", "\n* fall at */crash.c:31\n"),
        ("malloc", 134, "SIGABRT", "\n* fall at */crash.c:36\n"),
        ("smashed", 134, "SIGABRT", "\n* fall at */crash.c:38\n"),
    ] {
        let said = format!("*tramline: rank 1 has crashed with {signal}{frames}*{}", killed(signal));
        group.expect(way, status, said, job(way));
    }
    group.expect(
        "without a launcher",
        139,
        "tramline: rank 0 has crashed *#0 fall at *",
        cmd("./crash store"),
    );
    let said = format!("*a rank has crashed, at these addresses:\n*./crash*{}", killed("SIGABRT"));
    let one_heap = job("malloc").env("MALLOC_ARENA_MAX", 1);
    group.load(Load::Idle).expect("in the only heap", 134, said, one_heap);

    for when in ["before", "after"] {
        let said = "handled\ntramline: rank 1 on head exited with status 9";
        group.expect(format!("a handler set {when}"), 9, said, job(&format!("store {when}")));
    }
    for how in ["chained", "raising"] {
        let said = format!("handled\n{}", killed("SIGSEGV"));
        group.expect(format!("a {how} handler"), 139, said, job(&format!("store {how}")));
    }
    for arguments in ["none", "none before", "none after", "child"] {
        group.expect(format!("no trace is left by {arguments}"), 0, "", job(arguments));
    }
}
