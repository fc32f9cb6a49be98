//! The conformance suite on libfabric's software providers, over loopback.

use std::io::Write;
use std::sync::Mutex;
use std::time::Duration;

use tramline_ofi::{Config, open, survey};
use tramline_transport::conformance::Suite;

fn config(provider: &str, interface: &str) -> Config {
    let (provider, interface) = (Some(provider.into()), Some(interface.into()));
    Config { rank: 0, size: 2, job_key: 1, interface, provider, peer_timeout: Duration::from_secs(60) }
}

/// Whether libfabric is missing. The test harness would hide a note from `eprintln!`.
fn skipped() -> bool {
    let Err(why) = survey(None) else { return false };
    assert!(std::env::var("CI").as_deref() != Ok("true"), "{why}");
    writeln!(std::io::stderr(), "skipped: {why}").is_ok()
}

fn suite(config: Config) -> Suite<'static> {
    let open = move |size, job_key| {
        (0..size).map(|rank| open(Config { rank, size, job_key, ..config.clone() })).collect()
    };
    Suite::new(open).has_remote(true)
}

fn conforms(provider: &str) {
    // One at a time: they would only take the processor from each other.
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock();
    if !skipped() {
        let config = config(provider, "lo");
        suite(config.clone()).run();
        // Within one process libfabric's shm uses the peer's own mapping, which goes when it is dropped.
        if provider != "shm" {
            let impatient = Config { peer_timeout: Duration::from_secs(2), ..config };
            match (provider, suite(impatient).check("lost-peer")) {
                // With no connection to break, an ended peer looks like a silent one, which silence.rs shows
                // could still write here. Keeping it out costs the other peers.
                ("udp;ofi_rxd", verdict) => {
                    assert!(verdict.unwrap_err().contains("closed to keep out rank 2"))
                }
                (_, verdict) => verdict.unwrap(),
            }
        }
    }
}

#[test]
fn tcp_under_rxm_conforms() {
    conforms("tcp;ofi_rxm");
}

#[test]
fn the_default_is_plain_tcp_and_conforms() {
    if !skipped() {
        let best = survey(Some("lo")).unwrap().remove(0);
        assert!(best == "tcp on lo" || best == "net on lo", "{best}");
        conforms(&best[..3]);
    }
}

#[test]
fn shm_conforms() {
    conforms("shm");
}

#[test]
fn udp_conforms() {
    conforms("udp;ofi_rxd");
}

#[test]
#[ignore = "needs the device rxe0: `scripts/test rxm-on-verbs` runs it in a guest"]
fn verbs_conforms() {
    let config = config("verbs;ofi_rxm", "rxe0");
    let slow = |config| suite(config).shrink(64).ranks(3).patience(Duration::from_secs(120));
    // `ofi_rxm` asks the device for write access to all that it registers.
    slow(config.clone()).may_refuse_read_only().run();
    slow(Config { peer_timeout: Duration::from_secs(5), ..config })
        .detects_loss()
        .check("lost-peer")
        .unwrap();
}

#[test]
fn a_wrong_choice_names_its_cure() {
    if skipped() {
        return;
    }
    let error = |provider, interface| open(config(provider, interface)).err().expect("it opened").0;
    let unknown = error("pigeon", "lo");
    assert!(unknown.contains("pigeon") && unknown.contains("fi_info"), "{unknown}");
    let absent = error("tcp;ofi_rxm", "absent0");
    assert!(
        absent.contains("absent0") && absent.contains("TRAMLINE_INTERFACE") && absent.contains("lo"),
        "{absent}"
    );
}

#[test]
fn a_subnet_picks_its_interface() {
    if !skipped() {
        let lines = survey(Some("127.0.0.0/8")).unwrap();
        assert!(!lines.is_empty() && lines.iter().all(|line| line.ends_with(" on lo")), "{lines:?}");
    }
}
