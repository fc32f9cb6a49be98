//! A thread's call stack. That thread notes the addresses, which is quick, and another looks up their names.

use std::ffi::c_void;

/// One function on a stack.
pub struct Frame {
    /// Empty if the program has no symbols for it.
    pub function: String,
    /// The file and line, if the program has debug information.
    pub line: Option<String>,
}

impl Frame {
    /// The functions at a return address, innermost first: several if some were inlined, and at least one.
    pub fn at(address: usize) -> Vec<Frame> {
        let mut frames = Vec::new();
        backtrace::resolve(address as *mut c_void, |symbol| {
            let place = symbol.filename().zip(symbol.lineno());
            frames.push(Frame {
                function: symbol.name().map(|name| format!("{name:#}")).unwrap_or_default(),
                line: place.map(|(file, line)| format!("{}:{line}", file.display())),
            });
        });
        frames.resize_with(frames.len().max(1), || Frame { function: String::new(), line: None });
        frames
    }
}

/// The return addresses on the current thread's stack, innermost first.
pub fn return_addresses() -> Vec<usize> {
    let mut addresses = Vec::new();
    backtrace::trace(|frame| {
        addresses.push(frame.ip().addr());
        true
    });
    addresses
}

/// Where the program called the library: the function's name and, with debug information, its file and line.
pub fn call_site(addresses: &[usize]) -> Option<String> {
    let all: Vec<_> = addresses.iter().flat_map(|&address| Frame::at(address)).collect();
    let after_mpi = all.iter().rposition(|frame| is_mpi(&frame.function)).map_or(0, |index| index + 1);
    let caller = all.into_iter().skip(after_mpi).find(|frame| !is_library(&frame.function))?;
    let line = caller.line.map(|line| format!(" at {line}")).unwrap_or_default();
    (!caller.function.is_empty()).then(|| caller.function + &line)
}

/// Whether this is named like an entry point for C or Fortran.
fn is_mpi(function: &str) -> bool {
    let name = function.to_ascii_lowercase();
    !name.contains("::") && name.trim_start_matches('p').starts_with("mpi_")
}

/// Whether this is a Rust function of Tramline's, or of a crate that it calls.
fn is_library(function: &str) -> bool {
    let path = function.trim_start_matches(['<', '&']);
    let starts = [
        "tramline::",
        "tramline_",
        "mpi_abi::",
        "mpich::",
        "openmpi::",
        "std::",
        "core::",
        "alloc::",
        "backtrace::",
    ];
    starts.iter().any(|start| path.starts_with(start))
}
