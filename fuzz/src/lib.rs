//! What each fuzz target does with an input. `docs/testing.md` says how to run them.
//!
//! Each `run` panics if a property fails, and returns whether the input got deep into the parser.

pub mod bindings;
pub mod configfiles;
pub mod datagrams;
pub mod datatypes;
pub mod engine_frames;
mod engines;
mod guarded;
mod heap;
pub mod hostfiles;
mod input;
pub mod pmi_lines;
pub mod rma_frames;
pub mod values;

pub use heap::bounded;

/// Makes a program of a `run`: a fuzzer under `cargo fuzz`, and otherwise one that calls [`replay`].
#[macro_export]
macro_rules! target {
    ($run:path) => {
        #[cfg(fuzzing)]
        libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
            $crate::bounded($run, bytes);
        });

        #[cfg(not(fuzzing))]
        fn main() {
            $crate::replay($run);
        }
    };
}

/// Runs the files that the arguments name, and prints for each whether it got deep.
pub fn replay(run: fn(&[u8]) -> bool) {
    for path in std::env::args().skip(1) {
        eprintln!("replaying {path}");
        let bytes = std::fs::read(&path).expect("an argument must be a readable file");
        println!("{} {path}", if bounded(run, &bytes) { "deep" } else { "shallow" });
    }
}
