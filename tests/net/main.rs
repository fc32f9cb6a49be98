//! UDP between hosts that are network namespaces: loss, crowding, fairness, silence, strays and the choice of path.

mod traffic;

use std::time::SystemTime;
use traffic::{count, gro, succeeds, traffic, with_traffic};
use tramline_tests::hosts::*;
use tramline_tests::*;

fn main() -> std::process::ExitCode {
    tramline_tests::main("network", |plain| {
        let group = with_traffic(plain).hosts(2);
        let idle = group.load(Load::Idle);
        idle.case("stopped", stopped);
        idle.case("silent", silent);
        idle.case("firewall", firewall);
        group.case("choice", choice);
        group.case("narrow", narrow);
        group.program("tests/net/echoes.c", "cc -O2").case("echoes", echoes);
        group.hosts(8).case("incast", incast);
        group.hosts(3).program("tests/net/cubic.c", "cc -O2").case("fair", fair);
        gro(plain, "fd77::/64", 1500, None, 90);
        gro(plain, "10.77.0.0/24", 9000, None, 90);
        for percent in [1, 5, 20] {
            for offloads in ["on", "off"] {
                let name = format!("{percent} percent, offloads {offloads}");
                group.hosts(3).named("loss").case(name, move || loss(percent, offloads));
            }
        }
        suite(&plain.named("suite"));
    })
}

fn kernel_count(host: &str, name: &str) -> u64 {
    capture(&on_host(host, format!("nstat -asz {name}")).run(), &format!(r"^{name}\s+(\d+)"))[0]
        .parse()
        .unwrap()
}

/// Starts a job on h1 and h2 that goes on until [`end_job`], and also returns rank 1's process.
/// `kind` is `until` or `flood`.
fn start_job(kind: &str) -> (Job, i32) {
    let mut job = traffic(2, &format!("{kind} enough")).spawn("log");
    let rank_1 = || capture(&read("log"), "^running (.*)").pop();
    within(90, || rank_1().is_some() || !job.is_running());
    (job, rank_1().unwrap_or_else(|| panic!("the job did not start:\n{}", read("log"))).parse().unwrap())
}

fn end_job(job: Job) -> String {
    write("enough", "");
    job.wait().with_status(0)
}

#[track_caller]
fn fails(output: Output) -> String {
    output.with_status("[1-9]*")
}

/// Four hosts of two ranks run every C test that has no reason to want a certain number of ranks.
fn suite(group: &Group) {
    let suite = Suite {
        spread: Some(8),
        ranks: &[8],
        scale: Some(8),
        seconds: 60,
        launcher: &format!("mpiexec --rsh {RSH} -x TEST_SCALE -hosts h1,h2,h3,h4 -ppn 2"),
        before: || {
            set_offloads("off");
            set_loss(1);
        },
        // A short program may lose nothing by chance.
        after: |program| assert!(program != "collectives" || dropped() > 0),
        ..Suite::default()
    };
    suite.add_to(&group.hosts(4));
}

fn loss(percent: u64, offloads: &str) {
    set_offloads(offloads);
    set_loss(percent);
    let said = succeeds(traffic(3, "mixed 100"));
    assert!(dropped() > 0 && count(&said, "retransmissions") > 0);
    let said = succeeds(traffic(2, "stream 8"));
    // Little is sent again but what was lost.
    assert!(100 * count(&said, "bytes resent") < (2 * percent + 5) * count(&said, "bytes sent"));
}

/// Seven hosts send to one through a narrow link with a shallow queue.
fn incast() {
    set_offloads("off");
    run("tc qdisc add dev to-h1 root tbf rate 1gbit burst 64kb limit 300kb");
    let said = succeeds(traffic(8, "stream 8"));
    let resent = count(&said, "bytes resent");
    assert!(resent > 0 && 100 * resent < count(&said, "bytes sent"));
    run("tc qdisc del dev to-h1 root");
    // Now the receiver is what is slow.
    let said = succeeds(traffic(8, "stream 4"));
    assert!(100 * kernel_count("h1", "UdpRcvbufErrors") < count(&said, "datagrams sent"));
}

/// The packets that the queue before h1 has passed and dropped, and the bytes of UDP and of TCP that came.
fn link_counts() -> [u64; 4] {
    let queue = run("tc -s qdisc show dev to-h1");
    let bytes = capture(&on_host("h1", "nft list ruleset").run(), r"counter packets \d+ bytes (\d+)");
    let counts =
        [capture(&queue, r" (\d+) pkt \(dropped"), capture(&queue, r" pkt \(dropped (\d+),"), bytes].concat();
    counts.iter().map(|count| count.parse().unwrap()).collect::<Vec<_>>().try_into().unwrap()
}

/// How much each of [`link_counts`] grows in that time.
fn measure(seconds: f64) -> [u64; 4] {
    let before = link_counts();
    sleep(seconds);
    let after = link_counts();
    let growth @ [passed, dropped, udp, tcp] = std::array::from_fn(|index| after[index] - before[index]);
    eprintln!(
        "in {seconds} s: {udp} bytes of UDP and {tcp} of TCP; {dropped} packets dropped and {passed} passed"
    );
    growth
}

/// A stream has a 100 Mbit/s link to itself, and then shares it with a TCP flow from another host.
fn fair() {
    set_offloads("off");
    run("tc qdisc add dev to-h1 root tbf rate 100mbit burst 32kb limit 100kb");
    filter("h1", &["meta l4proto udp counter", "meta l4proto tcp counter"]);
    let _receiver = on_host("h1", "./cubic receive 10.77.0.1").spawn("receiver");
    let (job, _) = start_job("flood");
    sleep(1.0);
    let [passed, dropped, ..] = measure(3.0);
    assert!(100 * dropped < passed);
    let _sender = on_host("h3", "./cubic send 10.77.0.1").spawn("sender");
    sleep(4.0);
    let [passed, dropped, udp, tcp] = measure(12.0);
    end_job(job);
    assert!(udp < 2 * tcp && tcp < 2 * udp && dropped > 0 && 100 * dropped < passed);
}

fn stopped() {
    let (job, rank_1) = start_job("until");
    kill(rank_1, Signal::STOP);
    sleep(20.0);
    kill(rank_1, Signal::CONT);
    end_job(job);
}

fn silent() {
    export("TRAMLINE_PEER_TIMEOUT", 3);
    let (job, _) = start_job("until");
    let second = || SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs();
    let began = second();
    run("ip link set to-h2 down");
    // Either may be the first to notice.
    says(&fails(job.wait()), "rank (0 on host h1|1 on host h2) has not answered for 3 s");
    let seconds = second() - began;
    assert!((3..20).contains(&seconds), "the job ended after {seconds} s");
}

fn echoes() {
    set_offloads("off");
    let _echoes = on_host("h2", "./echoes").spawn("echoes.log");
    let said = succeeds(traffic(2, "mixed 200"));
    assert!(count(&said, "rejected") > 100 && count(&said, "duplicates") > 30);
}

/// Both hosts have a bridge with the same address, and a VPN that looks better than eth0 but is dead.
fn choice() {
    for n in [1, 2] {
        let links = format!(
            "link add docker0 up type veth peer name container
            link set container up
            address add 172.17.0.1/16 dev docker0
            link add vpn up mtu 9000 type veth peer name nowhere mtu 9000
            link set nowhere up
            address add 10.8.0.{n}/24 dev vpn"
        );
        cmd(format!("ip -n h{n} -batch -")).input(links).run();
        await_link(&format!("h{n}"), "vpn");
    }
    let said = succeeds(traffic(2, "mixed 5"));
    says(&said, "by the best of 10.8.0.2, 10.77.0.2, fd77::2 that");
    says(&said, "rank 1 answers at 10.77.0.2:[0-9]+, in datagrams of 1472 bytes");
    let on = |interface, arguments| traffic(2, arguments).env("TRAMLINE_INTERFACE", interface);
    says(
        &succeeds(on("fd77::/64", "mixed 20")),
        r"rank 1 answers at \[fd77::2\]:[0-9]+, in datagrams of 1452 bytes",
    );
    says(&fails(on("docker0", "mixed 1").output()), "no distinct addresses.*h1 has 172.17.0.1");
    says(&fails(on("eth9", "mixed 1").output()), r"eth9 is no interface.*eth0 \(10.77.0");
}

fn firewall() {
    filter("h2", &["meta l4proto udp drop"]);
    let tried = r"10.77.0..:[0-9]+ \(no answer\), \[fd77::.\]:[0-9]+ \(no answer\)";
    says(
        &fails(traffic(2, "mixed 1").output()),
        &format!("no UDP path to rank . on host h.: tried {tried} for 8 s"),
    );
}

/// The switch takes less than the hosts think, and later less again. It says nothing about either.
fn narrow() {
    set_offloads("off");
    run("ip link set to-h2 mtu 1420");
    let (job, _) = start_job("until");
    sleep(0.3);
    run("ip link set to-h2 mtu 1280");
    within(30, || !capture(&job.log(), "(rank 1 answers.* 1252 bytes)").is_empty());
    let said = end_job(job);
    says(&said, "rank 1 answers.* 1372 bytes");
    says(&said, "rank 1 answers.* 1252 bytes");
    assert_eq!(kernel_count("h1", "IpFragCreates") + kernel_count("h1", "Ip6FragCreates"), 0);
}
