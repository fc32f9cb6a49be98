//! `tramline bench` on hosts that are network namespaces, and in a namespace of its own.

use crate::query;
use tramline_tests::hosts::RSH;
use tramline_tests::*;

pub fn cases(group: &Group) {
    group.case("two hosts", || {
        // A remote shell with an argument, which notes where it goes.
        write_script(
            "noting rsh",
            format!("echo \"$1 $2\" >>'{}/reached'\nshift\nexec {RSH} \"$@\"", scratch()),
        );
        let cases = "latency/8 raw:udp-hop raw:udp-stream raw:tcp-hop raw:tcp-stream";
        let (rsh, mpich) = (quote("'./noting rsh' '$x; y'"), quote(tools() + "/mpich"));
        cmd(format!(
            "tramline bench -hosts h1,h2 --rsh {rsh} --provider udp --rounds 1 --mpi {mpich} {cases}"
        ))
        .expect(0, "*host h1: *host h2: *== udp, with 2 ranks*latency/8 *mpich*raw:udp-hop/8 *%*");
        // Every case has its figure, and the shell's words stay as they are.
        check(
            query("bench-1", ".sections[].rows[].results[].rounds | length").replace('\n', " "),
            "1 1 1 1 1 1",
        );
        check(run("sort -u reached"), "$x; y h1\n$x; y h2");
    });
    group.case("a missing host", || {
        cmd(format!(
            "tramline bench -hosts h1,h9 --rsh {RSH} --provider udp --mpi {} latency/8",
            quote(prefix())
        ))
        .expect(2, "*cannot start a job on the hosts*no host h9*");
    });
    group.case("isolate", || {
        // The compiler runs where the jobs do.
        write_script("looking-cc", format!("ip -o link >'{}/links'\nexec cc \"$@\"", scratch()));
        cmd(format!(
            "tramline bench --isolate --provider udp --rounds 1 --mpi {} latency/8",
            quote(prefix())
        ))
        .env("TRAMLINE_CC", scratch() + "/looking-cc")
        .expect(0, "*== udp*latency/8 *tramline-2*1 of 1 rows*");
        // There is only a loopback, with Ethernet's MTU.
        check(read("links").lines().rfind(|line| !line.contains("DOWN")).unwrap(), "1: lo: *mtu 1500 *");
    });
}
