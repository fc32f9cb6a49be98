//! How a command answers or refuses.

use std::io::Write;

pub const VERSION: &str = concat!("Tramline ", env!("CARGO_PKG_VERSION"));

/// Why a command stops, and its exit status.
pub struct Refusal {
    pub status: u8,
    pub message: String,
}

impl<T: ToString> From<T> for Refusal {
    fn from(cause: T) -> Refusal {
        Refusal { status: 2, message: cause.to_string() }
    }
}

/// Prints a command's answer.
pub fn answer(text: impl AsRef<[u8]>) -> Result<u8, Refusal> {
    match std::io::stdout().write_all(&[text.as_ref(), b"\n"].concat()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(0),
    }
}
