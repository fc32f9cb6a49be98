//! The folders that tests know, and whole-file reading and writing. Paths are text, since they go into
//! command lines and patterns.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::{env, fs, io};

/// The checkout.
pub fn root() -> &'static str {
    env!("CARGO_MANIFEST_DIR").strip_suffix("/tests").unwrap()
}

/// The installed Tramline.
pub fn prefix() -> String {
    let path = Path::new(root()).join(env::var("TEST_PREFIX").unwrap_or("target/prefix".into()));
    path.canonicalize().unwrap_or(path).display().to_string()
}

/// The folder in which scripts/lib.sh installs outside programs.
pub fn tools() -> String {
    let cache = env::var("XDG_CACHE_HOME").ok().filter(|folder| !folder.is_empty());
    cache.unwrap_or_else(|| env::var("HOME").unwrap_or_default() + "/.cache") + "/tramline"
}

/// The running case's own folder, which is its working directory.
pub fn scratch() -> String {
    env::current_dir().unwrap().display().to_string()
}

pub fn exists(path: &str) -> bool {
    Path::new(path).exists()
}

/// A file's text, without the newlines at its end.
#[track_caller]
pub fn read(path: &str) -> String {
    text(&fs::read(path).unwrap_or_else(|error| panic!("cannot read {path}: {error}")))
}

#[track_caller]
pub fn write(path: &str, contents: impl AsRef<[u8]>) {
    fs::write(path, contents).unwrap_or_else(|error| panic!("cannot write {path}: {error}"));
}

/// Writes an executable script for `sh`.
#[track_caller]
pub fn write_script(path: &str, lines: impl AsRef<str>) {
    write(path, format!("#!/bin/sh\n{}\n", lines.as_ref()));
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
}

pub(crate) fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).trim_end_matches('\n').into()
}

pub fn write_random(path: &str, bytes: u64) {
    let mut source = io::Read::take(fs::File::open("/dev/urandom").unwrap(), bytes);
    io::copy(&mut source, &mut fs::File::create(path).unwrap()).unwrap();
}
