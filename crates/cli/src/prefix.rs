//! Where Tramline is installed. It is found from the program's own path, so it can be moved.

use std::io;
use std::path::PathBuf;

/// The folder that holds `bin`, `include` and `lib`.
pub fn find() -> io::Result<PathBuf> {
    let mut path = std::env::current_exe()?;
    path.pop();
    path.pop();
    Ok(path)
}
