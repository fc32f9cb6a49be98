//! Small messages over UDP still share datagrams once their sender has run out of credit and of room.

use tramline_tests::*;

fn main() -> std::process::ExitCode {
    tramline_tests::main("flood", |group| {
        let group = group.program("benches/scaling.c", "mpicc -O1").provider("udp");
        group.env("TRAMLINE_INTERFACE", "lo").env("TRAMLINE_STATS", 1).case(
            "messages share datagrams",
            || {
                let job = cmd("mpiexec --timeout 120 -n 2 ./scaling 'unexpected, in order' 2");
                let said = job.timeout(150).output().with_status(0);
                let messages = counter_sum(&said, "[^:]*", "rendezvous messages");
                let datagrams = counter_sum(&said, "[^:]*", "datagrams sent");
                println!("{datagrams} datagrams for {messages} messages without credit");
                assert!(messages > 100_000 && 8 * datagrams < messages);
            },
        );
    })
}
