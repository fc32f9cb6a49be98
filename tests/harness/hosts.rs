//! A cluster on one machine, for the cases of [`crate::Group::hosts`]. Each host is a network namespace with
//! a host name of its own: h1, h2 and so on, with eth0 at 10.77.0.N and fd77::N. The case itself runs on the
//! host `head`, 10.77.0.254, whose bridge joins the others through the links to-h1, to-h2 and so on.

use crate::{Cmd, capture, cmd, eventually, run, write, write_script};
use std::fmt::Display;
use std::fs;
use std::sync::OnceLock;

/// A remote shell like ssh: `RSH HOST WORD...` joins the words, and gives them to a shell on that host, in
/// a bare environment.
pub const RSH: &str = "/run/cluster/rsh";

const RSH_SCRIPT: &str = r#"host=$1
shift
[ -e "/run/cluster/$host" ] || { echo "rsh: there is no host $host" >&2; exit 255; }
cd && exec nsenter "--net=/run/netns/$host" "--uts=/run/cluster/$host" env -i "HOME=$HOME" PATH=/usr/bin:/bin sh -c "$*""#;

static HOSTS: OnceLock<Vec<String>> = OnceLock::new();

fn all() -> &'static [String] {
    HOSTS.get().expect("the case's group has no hosts")
}

pub(crate) fn make(count: usize) {
    run("mount -t tmpfs cluster /run");
    fs::create_dir("/run/cluster").unwrap();
    rustix::system::sethostname(b"head").unwrap();
    let names: String = (1..=count).map(|n| format!("10.77.0.{n} h{n}\n")).collect();
    write("/run/cluster/hosts", format!("127.0.0.1 localhost\n10.77.0.254 head\n{names}"));
    run("mount --bind /run/cluster/hosts /etc/hosts");
    write_script(RSH, RSH_SCRIPT);
    let switch = "link set lo up
        link add switch type bridge
        address add 10.77.0.254/24 dev switch
        link set switch up";
    cmd("ip -batch -").input(switch).run();
    for n in 1..=count {
        write(&format!("/run/cluster/h{n}"), "");
        run(format!("unshare --uts=/run/cluster/h{n} hostname h{n}"));
        let outside = format!(
            "netns add h{n}
            link add to-h{n} type veth peer name eth0 netns h{n}
            link set to-h{n} master switch up"
        );
        cmd("ip -batch -").input(outside).run();
        let inside = format!(
            "link set lo up
            address add 10.77.0.{n}/24 dev eth0
            address add fd77::{n}/64 dev eth0 nodad
            link set eth0 up"
        );
        cmd(format!("ip -n h{n} -batch -")).input(inside).run();
    }
    for host in HOSTS.get_or_init(|| (1..=count).map(|n| format!("h{n}")).collect()) {
        await_link(host, "eth0");
        eventually("the bridge forwards", || {
            run(format!("bridge link show dev to-{host}")).contains("forwarding")
        });
    }
}

/// The kernel tells of a new link up to a second late.
pub fn await_link(host: &str, link: &str) {
    eventually("the link is up", || run(format!("ip -n {host} link show {link}")).contains("state UP"));
}

pub fn on_host(host: &str, line: impl Display) -> Cmd {
    cmd(format!("nsenter --net=/run/netns/{host} --uts=/run/cluster/{host} {line}"))
}

/// Replaces the nftables rules for what arrives at a host.
pub fn filter(host: &str, rules: &[&str]) {
    let rules = rules.join("\n");
    let table = format!(
        "flush ruleset
        table inet test {{
            chain arrivals {{
                type filter hook prerouting priority -500
                {rules}
            }}
        }}"
    );
    on_host(host, "nft -f -").input(table).run();
}

/// Drops that much of the UDP and TCP between hosts, but nothing from `head`.
pub fn set_loss(percent: u64) {
    let drop =
        format!("iifname eth0 meta l4proto {{ udp, tcp }} numgen random mod 100 < {percent} counter drop");
    for host in all() {
        filter(host, &["ip saddr 10.77.0.254 accept", &drop]);
    }
}

/// How many packets the counting rules of all hosts have matched.
pub fn dropped() -> u64 {
    let counts = |host: &String| capture(&on_host(host, "nft list ruleset").run(), r"counter packets (\d+)");
    all().iter().flat_map(counts).map(|count| count.parse::<u64>().unwrap()).sum()
}

/// `state` is `on` or `off`. With offloads on, a GSO batch crosses veth, and is dropped, as one packet.
pub fn set_offloads(state: &str) {
    for host in all() {
        on_host(host, format!("ethtool -K eth0 tso {state} gso {state} tx-udp-segmentation {state}")).run();
    }
}

pub fn set_mtu(bytes: u64) {
    for host in all() {
        run(format!("ip link set to-{host} mtu {bytes}"));
        run(format!("ip -n {host} link set eth0 mtu {bytes}"));
    }
}

/// Each host holds what arrives for 2 ms, and joins consecutive datagrams of a flow as a network card would.
pub fn set_gro() {
    for host in all() {
        // veth does GRO only for packets from a device that does not segment TCP itself.
        run(format!("ethtool -K to-{host} tso off gso off tx-udp-segmentation off"));
        on_host(host, "ethtool -K eth0 gro on").run();
        // Unlike `on_host`, this shows the host's own /sys.
        run(format!("ip netns exec {host} sh -c 'echo 2000000 >/sys/class/net/eth0/gro_flush_timeout'"));
    }
}
