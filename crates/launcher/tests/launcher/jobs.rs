//! Jobs that run inside a process with other threads: this harness.

use std::sync::mpsc::channel;
use std::time::Duration;

use tramline_launcher::{Cause, Failure, Program, Spec, Stream, run};

fn script(ranks: u32, text: &str) -> Spec {
    let arguments = vec!["-c".into(), text.into()];
    let mut spec =
        Spec::new(vec![Program { command: "bash".into(), arguments, ranks, ..Program::default() }]);
    spec.timeout = Some(Duration::from_secs(60));
    spec
}

/// The outcome, and the sorted chunks of standard output.
fn outcome(spec: &Spec) -> (Result<(), Failure>, Vec<(u32, String)>) {
    let (sender, chunks) = channel();
    let sink = move |rank, stream, bytes: &[u8]| {
        assert_eq!(stream, Stream::Out, "{}", bytes.escape_ascii());
        sender.send((rank, String::from_utf8_lossy(bytes).into_owned())).map_err(std::io::Error::other)
    };
    let result = run(spec, Box::new(sink));
    let mut chunks: Vec<_> = chunks.try_iter().collect();
    chunks.sort();
    (result, chunks)
}

const ASK: &str = r#"ask() { echo "cmd=$*" >&$PMI_FD; read -r reply <&$PMI_FD; }; ask init pmi_version=1;"#;

#[test]
fn jobs_at_once_keep_apart() {
    let job = |name: &str| {
        let talk = "ask put key=k$PMI_RANK value=$NAME$PMI_RANK; ask barrier_in; \
            ask get key=k$((1 - PMI_RANK)); echo ${reply##*=}; ask finalize";
        let mut spec = script(2, &format!("{ASK}{talk}"));
        spec.programs[0].variables.push(("NAME".into(), name.into()));
        assert_eq!(outcome(&spec), (Ok(()), vec![(0, format!("{name}1\n")), (1, format!("{name}0\n"))]));
    };
    std::thread::scope(|scope| ["a", "b", "c", "d"].map(|name| scope.spawn(move || job(name))).map(drop));
}

#[test]
fn the_first_failure_is_the_outcome() {
    for (ending, cause) in [
        ("exit 7", Cause::Exited(7)),
        ("kill -KILL $$", Cause::Killed(libc::SIGKILL)),
        ("exit 0", Cause::Unfinalized),
        ("ask abort exitcode=5 tramline=6e6f", Cause::Aborted { code: 5, message: "no".into() }),
    ] {
        let text = format!("{ASK} if ((PMI_RANK == 1)); then echo last words; {ending}; fi; exec sleep 100");
        let (result, output) = outcome(&script(3, &text));
        let failure = result.unwrap_err();
        assert_eq!((failure.rank, failure.cause), (Some(1), cause));
        assert_eq!(output, [(1, "last words\n".into())]);
    }
}

#[test]
fn a_job_that_ignores_signals_still_times_out() {
    let mut spec = script(2, "trap '' TERM QUIT; sleep 100");
    spec.timeout = Some(Duration::from_millis(100));
    assert_eq!(outcome(&spec).0.unwrap_err().cause, Cause::TimedOut(Duration::from_millis(100)));
}

#[test]
fn a_sink_that_fails_ends_the_job() {
    let failure = run(&script(2, "yes"), Box::new(|_, _, _| Err(std::io::Error::other("full")))).unwrap_err();
    assert_eq!(failure.to_string(), "cannot write the job's output: full");
}
