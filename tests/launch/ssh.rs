//! mpiexec on several hosts, through sshd.

use std::fs;
use tramline_tests::hosts::{filter, on_host};
use tramline_tests::*;

fn start_servers() {
    let (here, path_of) = (scratch(), |name| shell(format!("command -v {name}")).run());
    run("mkdir /run/sshd bin");
    run("ssh-keygen -q -t ed25519 -N '' -f key");
    let server = format!(
        "{} -f /dev/null -h {here}/key -o AuthorizedKeysFile={here}/key.pub \
        -o StrictModes=no -o UsePAM=yes -o PidFile=none -o KexAlgorithms=curve25519-sha256",
        path_of("sshd")
    );
    write("known", format!("h1,h2 {}\n", read("key.pub")));
    // The default remote shell is the `ssh` on the PATH.
    let options = format!("-F /dev/null -i {here}/key -o UserKnownHostsFile={here}/known -o BatchMode=yes");
    write_script("bin/ssh", format!(r#"exec {} {options} "$@""#, path_of("ssh")));
    export("PATH", format!("{here}/bin:{}", std::env::var("PATH").unwrap()));
    for host in ["h1", "h2"] {
        on_host(host, &server).run();
        eventually("sshd listens", || !on_host(host, "ss -Hlnt").run().is_empty());
    }
}

/// The last byte is not UTF-8.
const ODD: &[u8] = b"a 'b' \"c\" $HOME `id` \\ ; * \n~. \xff";

fn bytes_arrive_unchanged() {
    let place = scratch() + "/it's $here";
    fs::create_dir_all(format!("{place}/bin")).unwrap();
    fs::copy(prefix() + "/bin/tramline", format!("{place}/bin/tramline")).unwrap();
    write("odd", ODD);
    write("wanted", [ODD, b"", ODD, place.as_bytes(), b""].join(&b'|'));
    let line = r#"odd=$(<odd); "$PLACE/bin/tramline" run -hosts h1 -genv ODD "$odd" -wdir "$PLACE" \
        sh -c 'printf "%s|" "$@" "$ODD" "$PWD"' - "$odd" "" >got"#;
    shell(line).env("PLACE", place).run();
    cmd("cmp wanted got").expect(0, "");
}

pub fn cases(group: &Group) {
    let group = group.hosts(2).packages("openssh-client openssh-server");
    let case = |load, name, body: fn()| {
        group.load(load).case(name, move || {
            start_servers();
            body();
        });
    };
    case(Load::Light, "a job", || {
        cmd("mpiexec -hosts h1,h2 -ppn 2 ./job").expect(0, "Tramline: 4 ranks, 2 near, sum 6");
    });
    case(Load::Light, "arguments, variables and paths, byte for byte", bytes_arrive_unchanged);
    case(Load::Light, "10 MiB through a slow rank 0", || {
        write_random("input", 10 << 20);
        shell("mpiexec -hosts h1,h2 sh -c 'sleep 0.2; cat' <input | cmp - input").expect(0, "");
    });
    case(Load::Light, "Ctrl-C", || {
        let job = start(2, "-hosts h1,h2 ./job hang");
        job.signal_group(Signal::INT);
        job.end().expect(130, "tramline: the job was ended by SIGINT");
    });
    case(Load::Light, "SIGKILL", || {
        let job = start(2, format!("-hosts h1,h2 {STUBBORN}"));
        job.signal_group(Signal::KILL);
        job.end().expect(137, "");
    });
    // The job outlasts the timeout while it is merely quiet. Then the agent that is cut off ends its own rank.
    case(Load::Heavy, "a host goes silent", || {
        export("TRAMLINE_PEER_TIMEOUT", 2);
        let job = start(2, "-hosts h1,h2 sh -c 'sleep 2.5; echo ready; sleep 100'");
        filter("h2", &["drop"]);
        job.end().expect(1, "tramline: host h2 has been silent for 2 s (TRAMLINE_PEER_TIMEOUT)");
    });
}
