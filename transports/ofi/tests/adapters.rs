//! The conformance suite on the stand-ins for Slingshot, EFA and Omni-Path.

use std::process::Command;
use std::sync::LazyLock;
use std::time::Duration;

use tramline_ofi::{Config, open};
use tramline_transport::conformance::Suite;

const SOURCE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/adapters/ofi/libfabric.c");
const BUILT: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/libfabric-stand-in.so");

/// Once it is loaded, the name `libfabric.so.1` means the stand-in in this process.
static STAND_IN: LazyLock<Result<libloading::Library, String>> = LazyLock::new(|| {
    let options = ["-shared", "-fPIC", "-Wl,-soname,libfabric.so.1", SOURCE, "-o", BUILT];
    let output = Command::new("cc").args(options).output().unwrap();
    let errors = String::from_utf8_lossy(&output.stderr);
    if errors.contains("rdma/fabric.h: No such file") {
        return Err("libfabric's headers are missing (install libfabric-dev)".into());
    }
    assert!(output.status.success(), "{errors}");
    // SAFETY: it runs no code as it loads.
    Ok(unsafe { libloading::Library::new(BUILT) }.unwrap())
});

fn conforms(provider: &'static str) {
    if let Err(why) = &*STAND_IN {
        assert!(std::env::var("CI").as_deref() != Ok("true"), "{why}");
        return eprintln!("skipped: {why}");
    }
    let suite = |seconds| {
        let config = move |rank, size, job_key| Config {
            rank,
            size,
            job_key,
            interface: None,
            provider: Some(provider.into()),
            peer_timeout: Duration::from_secs(seconds),
        };
        let suite =
            Suite::new(move |size, key| (0..size).map(|rank| open(config(rank, size, key))).collect());
        let suite = suite.has_remote(true).shrink(4);
        if provider == "efa" { suite.may_refuse_read_only() } else { suite }
    };
    suite(60).run();
    suite(2).check("lost-peer").unwrap();
}

#[test]
fn slingshot_conforms() {
    conforms("cxi");
}

#[test]
fn efa_conforms() {
    conforms("efa");
}

#[test]
fn omni_path_conforms() {
    conforms("opx");
}
