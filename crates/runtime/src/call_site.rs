//! Where in the program the current thread called the library.

/// One function on the stack. Either part is missing if the program has no symbols for it.
#[derive(Default)]
struct Frame {
    function: String,
    line: Option<String>,
}

/// The function's name and, with debug information, its file and line.
pub fn call_site() -> Option<String> {
    let mut frames = Vec::new();
    backtrace::trace(|frame| {
        let before = frames.len();
        backtrace::resolve_frame(frame, |symbol| {
            let place = symbol.filename().zip(symbol.lineno());
            frames.push(Frame {
                function: symbol.name().map(|name| format!("{name:#}")).unwrap_or_default(),
                line: place.map(|(file, line)| format!("{}:{line}", file.display())),
            });
        });
        frames.resize_with(frames.len().max(before + 1), Frame::default);
        true
    });
    let after_mpi = frames.iter().rposition(|frame| is_mpi(&frame.function)).map_or(0, |index| index + 1);
    let caller = frames.drain(after_mpi..).find(|frame| !is_library(&frame.function))?;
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
