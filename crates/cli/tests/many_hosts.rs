//! `mpiexec` with agents on many hosts, all of which are processes on this one.

use std::process::{Command, Stdio};

/// Runs a line of bash in which `run N` starts a job on N hosts. Gives the status and all of the output.
fn shell(line: &str) -> (Option<i32>, String) {
    let run = r#"run() {
        timeout -k 5 120 "$TRAMLINE" run --rsh "sh -c 'exec sh -c \"\$2\"' -" -hosts "$(seq -s, -f %g.invalid "$1")" "${@:2}"
    }"#;
    let output = Command::new("bash")
        .args(["-o", "pipefail", "-c", &format!("exec 2>&1; {run}; {line}")])
        .env("TRAMLINE", env!("CARGO_BIN_EXE_tramline"))
        .stdin(Stdio::null())
        .output()
        .unwrap();
    (output.status.code(), String::from_utf8_lossy(&output.stdout).into_owned())
}

#[test]
fn hosts_may_outnumber_the_soft_limit_on_descriptors_which_ranks_keep() {
    assert_eq!(shell("ulimit -Sn 32; run 40 sh -c 'ulimit -n'"), (Some(0), "32\n".repeat(40)));
}

#[test]
fn the_hard_limit_on_descriptors_is_used_up_before_a_job_is_refused() {
    assert_eq!(shell("ulimit -n 96; run 40 echo a"), (Some(0), "a\n".repeat(40)));
    let (status, output) = shell("ulimit -n 95; run 40 echo a");
    assert_eq!(status, Some(1));
    assert!(output.starts_with("tramline: the launcher needs 96 descriptors for 40 hosts"), "{output}");
}

#[test]
fn a_barrier_carries_more_than_the_sockets_hold_to_every_host() {
    let rank = r#"ask() { echo "cmd=$*" >&$PMI_FD; read -r reply <&$PMI_FD; }
        ask init pmi_version=1
        for key in {1..300}; do printf -v value %0900d $key$PMI_RANK; ask put key=$key-$PMI_RANK value=$value; done
        ask barrier_in
        for peer in {0..7}; do for key in 1 150 300; do
            ask get key=$key-$peer
            ((10#${reply##*=} == $key$peer)) || exit 9
        done; done
        ask finalize; echo done"#;
    assert_eq!(shell(&format!("run 8 bash -c '{rank}'")), (Some(0), "done\n".repeat(8)));
}

#[test]
fn input_of_any_kind_is_forwarded_and_stays_blocking() {
    assert_eq!(shell("run 2 wc -c </dev/null"), (Some(0), "0\n0\n".into()));
    assert_eq!(shell(r#"run 2 cat <"$TRAMLINE" | cmp - "$TRAMLINE""#), (Some(0), String::new()));
    let (status, output) = shell("echo text | { run 2 cat; grep flags /proc/self/fdinfo/0; }");
    let flags = output.strip_prefix("text\nflags:").unwrap_or_else(|| panic!("{output}"));
    let flags = rustix::fs::OFlags::from_bits_retain(u32::from_str_radix(flags.trim(), 8).unwrap());
    assert_eq!((status, flags.contains(rustix::fs::OFlags::NONBLOCK)), (Some(0), false));
}
