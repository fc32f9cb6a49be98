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
    assert_eq!(
        shell("ulimit -Sn 32; TRAMLINE_FAN_OUT=20 run 40 sh -c 'ulimit -n'"),
        (Some(0), "32\n".repeat(40))
    );
}

#[test]
fn the_hard_limit_on_descriptors_is_used_up_before_a_job_is_refused() {
    assert_eq!(shell("ulimit -n 96; TRAMLINE_FAN_OUT=40 run 40 echo a"), (Some(0), "a\n".repeat(40)));
    let (status, output) = shell("ulimit -n 95; TRAMLINE_FAN_OUT=40 run 40 echo a");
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
    assert_eq!(shell(&format!("TRAMLINE_FAN_OUT=3 run 8 bash -c '{rank}'")), (Some(0), "done\n".repeat(8)));
}

#[test]
fn descriptors_follow_the_fan_out_and_not_the_hosts() {
    assert_eq!(shell("ulimit -n 24; TRAMLINE_FAN_OUT=4 run 100 echo a"), (Some(0), "a\n".repeat(100)));
}

/// Each rank publishes 9 KB as Tramline's ranks do, which is more in all than a barrier carries.
const PUBLISH: &str = r#"ask() { echo "cmd=$*" >&$PMI_FD; read -r reply <&$PMI_FD; }
    ask init pmi_version=1
    for part in {0..9}; do printf -v value %0900d 1$part$PMI_RANK; ask put key=tramline-1-$PMI_RANK-$part value=$value; done
    ask barrier_in"#;

#[test]
fn every_host_fetches_what_any_other_has_published() {
    let rank = r#"for peer in {0..15}; do for part in 0 9; do
            ask get key=tramline-1-$peer-$part
            ((10#${reply##*=} == 1$part$peer)) || exit 9
        done; done
        ask get key=tramline-2-5-0; [[ $reply == *rc=-1* ]] || exit 8
        ask barrier_in; ask finalize; echo done"#;
    let line = format!("TRAMLINE_FAN_OUT=2 run 8 -ppn 2 bash -c '{PUBLISH}; {rank}'");
    assert_eq!(shell(&line), (Some(0), "done\n".repeat(16)));
}

#[test]
fn a_request_to_a_host_that_is_ending_gets_an_answer() {
    let rank = r#"ask finalize; ((PMI_RANK == 3)) || exit 0
        for _ in {1..100}; do for peer in 2 4 7 11; do
            ask get key=tramline-2-$peer-0; [[ $reply == *rc=-1* ]] || exit 9
        done; done; echo done"#;
    let line = format!("TRAMLINE_FAN_OUT=2 run 12 bash -c '{PUBLISH}; {rank}'");
    assert_eq!(shell(&line), (Some(0), "done\n".into()));
}

#[test]
fn much_output_passes_every_relay_to_a_slow_reader() {
    let line = "TRAMLINE_FAN_OUT=1 run 4 seq 400000 | { sleep 0.5; awk '{ sum += $1 } END { print NR, 2 * sum / NR }'; }";
    assert_eq!(shell(line), (Some(0), "1600000 400001\n".into()));
}

#[test]
fn input_of_any_kind_is_forwarded_and_stays_blocking() {
    assert_eq!(shell("run 2 wc -c </dev/null"), (Some(0), "0\n0\n".into()));
    assert_eq!(
        shell(r#"TRAMLINE_FAN_OUT=1 run 2 cat <"$TRAMLINE" | cmp - "$TRAMLINE""#),
        (Some(0), String::new())
    );
    let (status, output) = shell("echo text | { run 2 cat; grep flags /proc/self/fdinfo/0; }");
    let flags = output.strip_prefix("text\nflags:").unwrap_or_else(|| panic!("{output}"));
    let flags = rustix::fs::OFlags::from_bits_retain(u32::from_str_radix(flags.trim(), 8).unwrap());
    assert_eq!((status, flags.contains(rustix::fs::OFlags::NONBLOCK)), (Some(0), false));
}
