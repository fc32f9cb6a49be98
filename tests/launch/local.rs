//! mpiexec on one host, and `tramline info`.

use tramline_tests::*;

/// Any status but 0.
const FAILURE: &str = "[1-9]*";

pub fn cases(group: &Group) {
    let host = rustix::system::uname().nodename().to_string_lossy().into_owned();
    starting(group, &host);
    binding(&group.named("binding"));
    failures(&group.named("failures"), &host);
    signals(&group.named("signals").packages("procps"), &host);
    input_and_output(&group.named("io"));
    bad_requests(&group.named("bad requests"), &host);
    settings(&group.named("settings"), &host);
}

fn starting(group: &Group, host: &str) {
    group.expect("no launcher", 0, "Tramline: 1 ranks, 1 near, sum 0", cmd("./job"));
    group.expect("five ranks", 0, "Tramline: 5 ranks, 5 near, sum 10", cmd("mpiexec -n 5 ./job"));
    let job = cmd("mpirun -np 2 job : --n=1 ./job");
    group.expect("mpirun, two programs, a bare name", 0, "Tramline: 3 ranks*", job);
    let job = cmd("mpiexec -n 2 sh -c './job && ./job'");
    group.expect("a wrapper that runs two jobs", 0, "Tramline: 2 ranks*\nTramline: 2 ranks*", job);
    let job = cmd("mpiexec -n 2 ./job parent");
    group.expect("the child of a rank is a job of its own", 0, format!("Tramline: 1 ranks{REST}"), job);
    let job = cmd("mpiexec -n 2 bash -c './job {PMI_FD}>&-; exit'");
    group.expect("a wrapper closes PMI_FD", FAILURE, "*PMI_FD? was closed on the way*", job);
    let said = "*started by a PMIx launcher that has not set PMIX_NAMESPACE; use Tramline's mpiexec*";
    group.expect("a PMIx launcher", FAILURE, said, cmd("PMIX_RANK=1 ./job"));
    let job = cmd(
        "mpiexec -n 2 bash -c 'for key in a b; do echo cmd=put key=$key value=c >&$PMI_FD; read <&$PMI_FD; done'",
    );
    let said = format!("tramline: warning: the job is NOT running on Tramline{REST}--own-mpi");
    group.expect("another MPI that is linked statically", 0, said, job);
    let job = shell("ulimit -n 1024; mpiexec -n 64 ./job");
    group.expect("64 ranks with 1024 descriptors", 0, "Tramline: 64 ranks, 64 near, sum 2016", job);
    let job = shell("ulimit -Sn 32; mpiexec -n 20 sh -c 'ulimit -n' | uniq");
    group.expect("ranks keep the soft limit", 0, "32", job);
    let said = format!("tramline: host {host} needs * descriptors for 20 ranks{REST}");
    group.expect("too few descriptors", 1, said, shell("ulimit -n 32; mpiexec -n 20 true"));
    let show = r#"sh -c 'echo $PMI_RANK $PWD $A "$B"'"#;
    let job = shell(format!(
        "mpiexec -wdir /usr -genv A a=b -env B 1 {show} : -env B=2 {show} : -wdir / {show} | sort"
    ));
    group.expect("variables and directories", 0, "0 /usr a=b 1\n1 /usr a=b 2\n2 / a=b ", job);
}

fn binding(group: &Group) {
    let allowed = r"sed -n 's/Cpus_allowed_list:\t//p' /proc/self/status";
    let (all, cpus, last) = (allowed_cpus(), cpu_count(), last_cpu());
    let job = shell(format!("mpiexec -n {cpus} {allowed} | sort -u | grep -cx '[0-9]*'"));
    group.expect("a processor each", 0, cpus, job);
    group.expect(
        "more ranks than processors",
        0,
        &all,
        shell(format!("mpiexec -n {} {allowed} | uniq", cpus + 1)),
    );
    group.expect(
        "bind to none",
        0,
        format!("{all}\n{all}"),
        cmd(format!("mpiexec --bind-to none -n 2 {allowed}")),
    );
    let job = cmd(format!("taskset -c {last} mpiexec -n 2 {allowed}"));
    group.expect("within the mask", 0, format!("{last}\n{last}"), job);
}

fn failures(group: &Group, host: &str) {
    let of_rank = |rank, message| format!("tramline: rank {rank} on {host} {message}{REST}");
    for provider in ["shm", "udp"] {
        for (way, status, message) in [
            ("exit", 3, "exited with status 3"),
            ("return", 1, "ended without calling MPI_Finalize"),
            ("abort", 5, "aborted with code 5"),
            ("segfault", 139, "was killed by SIGSEGV"),
            ("kill", 137, "was killed by SIGKILL"),
        ] {
            let job = cmd(format!("mpiexec -n 3 ./job {way}"));
            group.provider(provider).expect(format!("{way} on {provider}"), status, of_rank(2, message), job);
        }
    }
    let job = cmd("mpiexec -n 2 sh -c './job exit; exec sleep 100'");
    group.expect("a wrapper hides a death", 1, of_rank(1, ""), job);
    group.expect(
        "a rank never joins",
        1,
        of_rank(1, "ended without calling MPI_Init"),
        cmd("mpiexec ./job : true"),
    );
    let said = format!("finished\ntramline: rank 0 on {host} exited with status 4");
    group.expect("a status after finalizing", 4, said, cmd("mpiexec -n 2 ./job late"));
    let job = cmd("mpiexec --timeout 0.2 -n 2 sleep 100");
    group.expect("timeout", 124, "*tramline: the job ran past its timeout of 0.2 s", job);
}

/// The launcher gets a signal.
fn signals(group: &Group, host: &str) {
    group.case("SIGINT", || {
        let job = start(2, "./job hang");
        job.signal(Signal::INT);
        job.end().expect(130, "tramline: the job was ended by SIGINT");
    });
    group.case("SIGTERM, with stubborn wrappers", || {
        let job = start(2, STUBBORN);
        job.signal(Signal::TERM);
        job.end().expect(143, "tramline: the job was ended by SIGTERM");
    });
    group.case("SIGKILL to its group, with stubborn wrappers", || {
        let job = start(2, STUBBORN);
        job.signal_group(Signal::KILL);
        job.end().expect(137, "");
    });
    let said = format!("tramline: host {host} lost its agent to SIGKILL");
    group.case("SIGKILL to its agent", || {
        let job = start(2, "sh -c './job hang & wait'");
        kill(run(format!("ps -o pid= --ppid {}", job.pid())).trim().parse().unwrap(), Signal::KILL);
        job.end().expect(1, said);
    });
    group.case("SIGUSR1", || {
        let job = start(
            1,
            r#"bash -c 'trap "echo got; exit" USR1; echo ready; while :; do sleep 0.05 & wait; done'"#,
        );
        job.signal(Signal::USR1);
        job.end().expect(0, "got");
    });
    group.case("suspend, resume and SIGHUP", || {
        let job = start(2, "./job hang");
        let stopped = || {
            let others: String = marked().iter().map(|pid| format!(",{pid}")).collect();
            run(format!("ps -o state= -p {}{others}", job.pid())).matches('T').count()
        };
        job.signal(Signal::TSTP);
        eventually("the launcher and both ranks have stopped", || stopped() == 3);
        job.signal(Signal::CONT);
        eventually("all have resumed", || stopped() == 0);
        job.signal(Signal::HUP);
        job.end().expect(129, "tramline: the job was ended by SIGHUP");
    });
    group.case("a daemon ends with its job", || {
        let job = start(1, "sh -c '(setsid sleep 100 &); echo ready; until [ -e go ]; do sleep 0.02; done'");
        write("go", "");
        job.end().expect(0, "");
    });
}

fn input_and_output(group: &Group) {
    group.case("10 MiB through a slow rank 0", || {
        write_random("input", 10 << 20);
        shell("cat input | mpiexec -n 3 sh -c 'sleep 0.2; cat' | cmp - input").expect(0, "");
    });
    group.expect(
        "input that no rank reads stays",
        0,
        "kept",
        shell("echo kept | { mpiexec -n 2 true; cat; }"),
    );
    let line =
        "mpiexec -n 32 seq -f '%g of a line' 20000 | { sleep 0.3; awk '/^[0-9]+ of a line$/ { n[$0]++ }
        END { for (line in n) times[n[line]]++; for (t in times) print times[t], t }'; }";
    group.expect("whole lines, to a slow reader", 0, "20000 32", shell(line));
    let line = r#"mpiexec --tag-output -n 2 sh -c 'printf a; sleep 0.1; printf " b\nc"' | sort"#;
    group.expect("tag output", 0, "\\[0\\] a b\n\\[0\\] c\n\\[1\\] a b\n\\[1\\] c", shell(line));
    group.expect(
        "standard error is apart",
        0,
        "err",
        shell("mpiexec sh -c 'echo out; echo err >&2' >/dev/null"),
    );
    let line = "mpiexec -n 2 yes 2>errors | head -n 1; status=$?; cat errors; exit $status";
    group.expect(
        "a closed pipe",
        141,
        "y\ntramline: cannot write the job's output: Broken pipe*",
        shell(line),
    );
    let said = format!("tramline: cannot write*No space left{REST}");
    group.expect("a full disk", 1, said, shell("mpiexec echo hello >/dev/full"));
    let line = "mkfifo stuck; mpiexec --timeout 0.2 yes 1<>stuck 2>&1; echo $?";
    group.expect("timeout while nobody reads", 0, 124, shell(line));
    let line = r#"{ until grep -qs "name: \$" screen; do sleep 0.02; done; echo you; } |
        script -qefc "mpiexec sh -c \"printf name:\\ ; read a; echo hello \\\$a\" : true" screen"#;
    group.expect("a prompt on a terminal", 0, "*name: *hello you*", shell(line));
}

fn bad_requests(group: &Group, host: &str) {
    for (status, message, arguments) in [
        (127, r#"host HOST cannot run "./missing": No such file"#, "-n 4 ./missing"),
        (127, r#"host HOST cannot run "missing": No such file"#, "-n 2 ./job : missing"),
        (126, r#"host HOST cannot run "./plain": Permission denied"#, "-n 4 ./plain"),
        (2, r#"host HOST cannot work in "/missing""#, "-wdir /missing true"),
        (2, "-n 0: use a number of ranks from 1", "-n 0 true"),
        (2, "-n 1000000000: use a number of ranks from 1", "-n 1000000000 true"),
        (2, "10000 ranks put over 4096 on HOST", "-n 10000 true"),
        (2, "-n needs a value", "-n"),
        (2, "name a program", "-n 2 true :"),
        (2, "there is no option --colour", "--colour true"),
        (2, "--timeout -1: use a number of seconds", "--timeout -1 true"),
        (2, "hostfile missing: No such file", "-f missing true"),
        (2, r#"hostfile bad: line 2: "many""#, "-f bad true"),
        (2, r#"TRAMLINE_PROVIDER="tcp" is not valid*shm, udp"#, "-n 2 -x TRAMLINE_PROVIDER=tcp ./job"),
    ] {
        let said = format!("tramline: {}{REST}", message.replace("HOST", host));
        group.case(arguments, move || {
            write("plain", "");
            write("bad", "localhost\nlocalhost slots=many\n");
            cmd(format!("mpiexec {arguments}")).expect(status, said);
        });
    }
}

fn settings(group: &Group, host: &str) {
    let said = r"Tramline *shm *udp *verbs *ofi *TRAMLINE_EAGER_LIMIT=2K *\(default auto\)*";
    group.expect("info", 0, said, cmd("TRAMLINE_EAGER_LIMIT=2k tramline info"));
    let said = format!("*udp    unusable: {REST}nope*");
    group.expect("info says why not", 0, said, cmd("TRAMLINE_INTERFACE=nope tramline info"));
    let said = format!(
        "*host {host} has 2 ranks*rank 1: settings: {REST}TRAMLINE_LOG=debug*agent on {host} is done*"
    );
    group.expect("the debug log", 0, said, cmd("TRAMLINE_LOG=debug mpiexec -n 2 ./job"));
    let said = r#"tramline: TRAMLINE_LOG="loud" is not valid: use off, warn, info or debug"#;
    group.expect("a wrong value", 2, said, cmd("TRAMLINE_LOG=loud tramline info"));
    let said = format!(
        "{REST}?(Tramline{REST}\n)tramline: {REST}did you mean TRAMLINE_PROVIDER\\??(\nTramline{REST})"
    );
    group.expect("a misspelt name", 0, said, cmd("TRAMLINE_PROVDER=udp mpiexec -n 3 ./job"));
    let said = format!("tramline: {REST}TRAMLINE_PROVIDER is auto on rank 0 {REST}udp on rank 1{REST}");
    group.expect("ranks that differ", FAILURE, said, cmd("mpiexec ./job : -env TRAMLINE_PROVIDER udp ./job"));
}
