//! `tramline bench` on one host.

use crate::query;
use std::fs;
use std::os::unix::fs::symlink;
use tramline_tests::*;

/// The folder of an MPI, with a name that must stay text in commands and pages.
const ODD: &str = r#"<b>&$(touch run) "x"#;

/// Makes three stand-ins for other MPIs. [`ODD`] is Tramline with faulty.c, behind a launcher that ignores
/// polite signals and starts a daemon. `broken` cannot compile, and the ranks of `alone` form no job.
fn make_stand_ins() {
    let (scratch, prefix) = (scratch(), prefix());
    for folder in [ODD, "broken", "alone"] {
        fs::create_dir_all(format!("{folder}/bin")).unwrap();
    }
    let launcher = format!(
        r#"[ "$1" != --version ] || exec echo 'Odd <i>MPI</i>'
export MARK="{scratch}"
trap '' TERM
(setsid sleep 100 &)
"{prefix}/bin/mpiexec" -env LD_PRELOAD "{scratch}/faulty" "$@""#
    );
    write_script(&format!("{ODD}/bin/mpiexec"), launcher);
    write_script("broken/bin/mpicc", "echo no compiler; exit 1");
    write_script("broken/bin/mpiexec", "echo no compiler; exit 1");
    write_script("alone/bin/mpiexec", r#"[ "$1" = --version ] || { shift 2; "$@"; "$@"; }"#);
    for folder in [ODD, "alone"] {
        symlink(format!("{prefix}/bin/mpicc"), format!("{folder}/bin/mpicc")).unwrap();
    }
}

/// For each row, the number of its rounds and its problem.
fn outcomes(folder: &str, mpi: &str) -> String {
    let outcome = r#""\(.rounds | length)\(.problem.kind // "")""#;
    query(folder, &format!(r#"[.sections[].rows[].results[{mpi:?}] | {outcome}] | join(" ")"#))
}

fn bench(arguments: impl std::fmt::Display) -> Cmd {
    cmd(format!("tramline bench {arguments}"))
}

pub fn cases(group: &Group) {
    let group = group.program("tests/bench/faulty.c", "mpicc -shared -fPIC");
    let case = |load, name, body: fn()| {
        group.load(load).case(name, move || {
            make_stand_ins();
            body();
        });
    };
    case(Load::Light, "the first case of every family, on three ranks", every_family);
    case(Load::Light, "MPICH", mpich);
    case(Load::Heavy, "peers that misbehave", misbehaving_peers);
    case(Load::Heavy, "an interruption", interruption);
    case(Load::Light, "MPIs are found", || {
        export("PATH", format!("{}/alone/bin:{}", scratch(), std::env::var("PATH").unwrap()));
        bench("--list").env("XDG_CACHE_HOME", scratch()).expect(0, "tramline: *alone: *");
    });
    case(Load::Light, "a failure of Tramline fails the command", || {
        let bench = bench("--provider shm --rounds 1 --mpi broken latency/64");
        bench.env("LD_PRELOAD", scratch() + "/faulty").expect(1, "*tramline, latency/64: wrong data*");
    });
    case(Load::Light, "too little memory", || {
        shell("ulimit -v 3000000; tramline bench --provider shm -n 2 --mpi broken gather-cold/1G")
            .expect(0, "*tramline, gather-cold/1G: skipped: its buffers take 4096 MiB*");
    });
    case(Load::Light, "a wrong case", || {
        bench("--mpi broken latency/9").expect(2, r#"*"latency/9" selects no case*"#)
    });

    let group = group.load(Load::Light);
    group.expect("a wrong prefix", 2, r#"*"nowhere": there is no bin/mpicc*"#, bench("--mpi nowhere"));
    group.expect("one rank", 2, "*-n*", bench("-n 1"));
    saved_files(&group.named("saved file"));
}

/// Tramline's own rows, from a prefix that has moved.
fn every_family() {
    cmd("cp -a").arg(prefix()).arg("moved prefix").run();
    let cases = capture(&bench("--list --provider shm -n 3 --mpi alone").run(), r"^  \s*(\S+)");
    cmd(format!(
        "'moved prefix/bin/tramline' bench --provider shm -n 3 --rounds 1 --mpi broken {}",
        cases.join(" ")
    ))
    .expect(0, "*raw:cross-copy/4M*stream/4M*");
    let with_figure = outcomes("bench-1", "tramline").split(' ').filter(|&outcome| outcome == "1").count();
    check(with_figure.to_string(), cases.len().to_string());
    let problem = query("bench-1", r#".sections[0].rows[0].results.broken.problem | "\(.kind): \(.why)""#);
    check(problem, "failed: mpicc job.c: exit status: 1: no compiler");
    // The programs are removed.
    check(run("ls bench-1"), "index.html\nresults.json");
}

fn mpich() {
    // A second run takes the next folder.
    fs::create_dir("bench-1").unwrap();
    fs::copy(saved("json"), "bench-1/results.json").unwrap();
    bench(format!("--provider shm --rounds 2 --mpi {} latency/8 latency/64", quote(tools() + "/mpich")))
        .expect(0, "*mpich: MPICH Version: 5.0.2*== shm*latency/8 *x *-* mpich*noise, as Tramline against itself*geometric mean *2 of 2 rows*");
    check(format!("{} {}", outcomes("bench-2", "mpich"), outcomes("bench-2", "tramline")), "2 2 2 2");
    // Each sample of each round was a turn, and Tramline ran the race's case twice.
    check(query("bench-2", "[.sections[].rows[].results[].turns | length] | @tsv"), "10\t10\t10\t10\t10");
    cmd("xmllint --noout bench-2/shm-lead.svg bench-2/shm-latency.svg").expect(0, "");
    check(read("bench-2/index.html").matches("<svg").count().to_string(), "2");
}

fn misbehaving_peers() {
    let (odd, out) = (quote(ODD), format!("{ODD}/out"));
    let cases = "latency/8 latency/64 latency/256 latency/1K latency/4K";
    bench(format!(
        "--provider shm --rounds 1 --timeout 3 --mpi {odd} --mpi alone --output {odd}/out {cases}"
    ))
    .expect(0, "*latency/64 *wrong data*latency/256 *failed*latency/1K *timed out*1 of 5 rows*");
    // A job goes on from the next case.
    check(outcomes(&out, ODD), "1 0wrong-data 0failed 0timed-out 0skipped");
    check(outcomes(&out, "alone"), "0failed 0failed 0failed 0failed 0failed");
    eventually("no process is left", || marked().is_empty());
    // The peers' text stays text, and is shown.
    shell(format!(r"grep -lE $'<(b|i|script)>|\033' {odd}/out/*.{{html,svg}}; find . -name run"))
        .expect(0, "");
    check(read(&format!("{out}/index.html")), "*&lt;script&gt;broken &amp;*");
}

fn interruption() {
    let arguments =
        format!("--provider shm --rounds 1 --mpi {} --output cut latency/8 latency/1K", quote(ODD));
    let job = cmd(format!("env --default-signal=INT tramline bench {arguments}")).spawn("log");
    eventually("the peer hangs", || exists("hung"));
    job.signal(Signal::INT);
    job.end().expect(130, "*did not finish*latency/8 *x*");
    // What was measured is kept, and a later run does not overwrite it.
    check(format!("{} {}", outcomes("cut", "tramline"), outcomes("cut", ODD)), "1 0 1 0");
    bench("--mpi broken --output cut").expect(2, "*holds the results of another run*");
}

fn saved(extension: &str) -> String {
    format!("{}/tests/bench/version-1.{extension}", root())
}

fn saved_files(group: &Group) {
    group.case("its table and plots", || {
        check(bench("--output again --from").arg(saved("json")).run(), read(&saved("txt")));
        cmd("xmllint --noout again/shm-lead.svg again/shm-latency.svg").expect(0, "");
        // A part of it, into the same folder.
        let part = bench("--output again --from").arg(saved("json")).arg("latency/8");
        part.expect(0, "*geometric mean 2.00x*1 of 1 rows*");
    });
    let refused = |name, file: &'static str, filter: &'static str, said: &'static str| {
        group.case(name, move || {
            write(file, cmd(filter).arg(saved("json")).run());
            bench("--from").arg(file).expect(2, said);
        });
    };
    refused(
        "newer",
        "newer.json",
        r#"jq '.version = 3 | .sections = "other"'"#,
        "*version 3 *use a newer Tramline",
    );
    refused("cut short", "short.json", "head -c 500", r#"*"short.json": it is damaged*"#);
    let filter = "jq '.sections[0].rows[0].results.tramline.rounds[0] = 0'";
    refused("an impossible time", "zero.json", filter, "*damaged*latency/8*");
}
