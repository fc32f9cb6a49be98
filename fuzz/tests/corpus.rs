//! Replays each target's corpus, which holds every input that once found a fault.

use std::process::Command;

fn replay(target: &str, program: &str) {
    let corpus = std::fs::read_dir(format!("{}/corpus/{target}", env!("CARGO_MANIFEST_DIR"))).unwrap();
    let files = corpus.map(|file| file.unwrap().path());
    let output = Command::new("timeout").args(["60", program]).args(files).output().unwrap();
    assert!(output.status.success(), "{}\n{}", String::from_utf8_lossy(&output.stderr), output.status);
    let verdicts = String::from_utf8_lossy(&output.stdout);
    assert!(verdicts.lines().any(|line| line.starts_with("deep ")), "no input gets deep into the parser");
}

macro_rules! targets {
    ($($target:ident)*) => {$(
        #[test]
        fn $target() {
            replay(stringify!($target), env!(concat!("CARGO_BIN_EXE_", stringify!($target))));
        }
    )*};
}

targets!(bindings configfiles datagrams datatypes engine_frames hostfiles pmi_lines rma_frames values);
