//! The provider on real sockets. The protocol's own tests run in the simulator.

use std::io::Write;
use std::net::UdpSocket;
use std::os::fd::AsRawFd;
use std::time::{Duration, Instant};

use tramline_transport::conformance::Suite;
use tramline_transport::{Error, Provider, Rank, Sink};
use tramline_udp::{Config, Udp, open, survey};

fn job(size: u32, job_key: u64, interface: &str) -> Result<Vec<Udp>, Error> {
    let (interface, peer_timeout) = (Some(interface.to_owned()), Duration::from_secs(3));
    (0..size)
        .map(|rank| {
            open(Config {
                rank,
                size,
                job_key,
                interface: interface.clone(),
                ports: Default::default(),
                peer_timeout,
            })
        })
        .collect()
}

fn set(rank: &mut Udp, level: i32, option: i32, value: i32) {
    for socket in rank.network().sockets() {
        // SAFETY: the kernel reads one `int`.
        let status =
            unsafe { libc::setsockopt(socket.as_raw_fd(), level, option, (&raw const value).cast(), 4) };
        assert_eq!(status, 0);
    }
}

/// Moves this thread to a network namespace whose loopback has Ethernet's MTU.
fn use_ethernet_mtu() -> bool {
    // SAFETY: only this thread's view of the network changes.
    let is_moved = unsafe { libc::unshare(libc::CLONE_NEWNET) } == 0;
    let ip = || std::process::Command::new("ip").args("link set lo up mtu 1500".split(' ')).status();
    let is_ready = is_moved && ip().is_ok_and(|status| status.success());
    if !is_ready {
        assert!(std::env::var("CI").as_deref() != Ok("true"), "this test needs root and iproute2");
        // Not `eprintln!`, whose text the test harness would hold back.
        let _ = writeln!(std::io::stderr(), "skipped: a network namespace needs root and iproute2");
    }
    is_ready
}

#[test]
fn conforms_on_plain_loopback() {
    Suite::new(|size, key| job(size, key, "lo")).has_remote(true).detects_loss().shrink(4).run();
}

#[test]
fn conforms_with_gso_on_ipv4() {
    if use_ethernet_mtu() {
        // More peers than connected sockets.
        Suite::new(|size, key| job(size, key, "127.0.0.0/8")).has_remote(true).ranks(12).run();
    }
}

#[test]
fn conforms_with_gso_on_ipv6() {
    if use_ethernet_mtu() {
        let mut ranks = job(2, 1, "::1/128").unwrap();
        let address = ranks[1].address();
        assert!(ranks[0].insert_address(1, &address).unwrap().contains("::1"));
        Suite::new(|size, key| job(size, key, "::1/128")).has_remote(true).shrink(4).run();
    }
}

#[test]
fn conforms_when_gso_is_refused_and_gro_is_off() {
    if use_ethernet_mtu() {
        let open = |size, key| {
            let mut ranks = job(size, key, "lo")?;
            for rank in &mut ranks {
                // The kernel will not segment for a socket that sends no checksums.
                set(rank, libc::SOL_SOCKET, libc::SO_NO_CHECK, 1);
                set(rank, libc::SOL_UDP, libc::UDP_GRO, 0);
            }
            Ok(ranks)
        };
        Suite::new(open).has_remote(true).shrink(8).run();
    }
}

#[derive(Default)]
struct Frames(Vec<Vec<u8>>);

impl Sink for Frames {
    fn frame(&mut self, _: Rank, bytes: &[u8]) {
        self.0.push(bytes.to_vec());
    }
    fn done(&mut self, _: u64, _: Result<(), Error>) {
        panic!("no transfer was started");
    }
    fn landed(&mut self, _: Rank, _: u32) {
        panic!("no transfer was started");
    }
    fn failed(&mut self, _: Rank, cause: Error) {
        panic!("{cause}");
    }
}

#[test]
fn strays_and_other_jobs_are_rejected() {
    let (mut ours, mut theirs) = (job(2, 1, "lo").unwrap(), job(2, 2, "lo").unwrap());
    let addresses = [ours[0].address(), ours[1].address()];
    ours[1].insert_address(0, &addresses[0]).unwrap();
    let stranger = UdpSocket::bind("127.0.0.1:0").unwrap();
    for len in [1, 47, 48, 49, 1472] {
        stranger.send_to(&vec![0xff; len], ("127.0.0.1", ours[1].network().port())).unwrap();
    }
    for (sender, text) in [(&mut theirs[0], b"bad"), (&mut ours[0], b"yes")] {
        sender.insert_address(1, &addresses[1]).unwrap();
        sender.reserve(1, 3).unwrap().copy_from_slice(text);
        sender.commit(1, 3);
    }
    let (mut frames, began) = (Frames::default(), Instant::now());
    while frames.0.is_empty() || !ours[1].counters().contains(&("rejected", 6)) {
        ours[1].poll(&mut frames);
        assert!(began.elapsed() < Duration::from_secs(20), "{:?}", ours[1].counters());
    }
    assert_eq!(frames.0, [b"yes"]);
}

#[test]
fn a_wrong_interface_is_refused_with_the_right_ones() {
    for wrong in ["nosuch0", "203.0.113.0/24"] {
        let Error(text) = survey(Some(wrong)).unwrap_err();
        assert!(text.contains(wrong) && text.contains("lo (127.0.0.1/8)"), "{text}");
    }
    assert!(survey(None).unwrap().iter().any(|line| line.starts_with("lo 127.0.0.1/8, MTU ")));
}

/// The provider goes by a trial. This checks that the trial does not fail where splicing is known to work.
#[test]
fn splice_is_on_from_linux_6_5() {
    let release = rustix::system::uname().release().to_string_lossy().into_owned();
    let version: Vec<u32> = release.split(['.', '-']).take(2).map_while(|part| part.parse().ok()).collect();
    if version[..] < [6, 5][..] {
        let _ = writeln!(std::io::stderr(), "skipped: splice need not work on Linux {release}");
        return;
    }
    let lines = survey(None).unwrap();
    assert!(lines.iter().any(|line| line.contains("splice on")), "Linux {release}: {lines:?}");
}
