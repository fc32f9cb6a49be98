//! The tables of MPI's functions and constants, and what is generated from them: `mpi.h`, the entry
//! points and constants of both libraries, and the coverage page.
//!
//! A file in `functions/` is one chapter. Its lines are:
//!
//! | Line | Meaning |
//! |---|---|
//! | `title TEXT` | The chapter's heading |
//! | `[p2p::probes]` | The Rust module that implements the functions below |
//! | `[-] REASON` | The functions below return `MPI_ERR_UNSUPPORTED_OPERATION` |
//! | `Name(PARAMETERS) [-> TYPE] [FLAGS] [= rust_name]` | A function, in C but without `MPI_` |
//!
//! A type `A|B` is `A` in the plain form and `B` in the large-count one. The types `rank` and `tag` are
//! `int`s whose special values reach the implementation as the runtime spells them. The implementation
//! has the function's name in lower case, unless `= rust_name` says otherwise; `= rust_name()` takes no
//! arguments. It returns `Result<()>`, or with `-> TYPE` a plain value.
//!
//! The flag `forms` adds the non-blocking and persistent forms, and passes a last argument of type `Form`.
//! In `= rust_name::<LARGE>`, the constant says whether the large-count form was called.
//! The flag `quick` first tries the function of the same name in the module `quick`, and `again` then
//! the one whose name ends with `_again`.
//! The flag `local`, on a function or after its module, marks one that never communicates: it skips the
//! module `gate`, and so works in a child of `fork`.
//! The flag `extra` marks a name that is outside the standard ABI.

mod constants;
mod coverage;
mod entries;
mod functions;
mod header;

pub use coverage::coverage;
pub use header::header;

/// A binary interface of MPI.
#[derive(Clone, Copy, PartialEq)]
pub enum Face {
    Standard,
    Mpich,
}

/// The whole build script of a face's library.
pub fn build(face: Face) -> std::io::Result<()> {
    let out = std::path::PathBuf::from(std::env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR"));
    std::fs::write(out.join("constants.rs"), constants::rust(face))?;
    std::fs::write(out.join("entries.rs"), entries::rust())?;
    let soname = match face {
        Face::Standard => "libmpi_abi.so.1",
        Face::Mpich => {
            println!("cargo::rustc-cfg=mpich");
            "libmpi.so.12"
        }
    };
    println!("cargo::rustc-check-cfg=cfg(mpich)");
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,{soname}");
    // The helper thread runs this library's code, so `dlclose` must leave it mapped.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    println!("cargo::rerun-if-changed=build.rs");
    Ok(())
}

/// The generated files that are committed: each one's path from the repository's root, and its text.
pub fn committed() -> [(&'static str, String); 2] {
    [("bindings/c/include/mpi.h", header()), ("docs/c-coverage.md", coverage())]
}

/// The types of MPI's handles, after `MPI_`.
const HANDLES: [&str; 11] =
    ["Comm", "Datatype", "Errhandler", "File", "Group", "Info", "Message", "Op", "Request", "Session", "Win"];

/// A table's lines, without comments and blank ones.
fn rows(table: &str) -> impl Iterator<Item = &str> {
    table.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'))
}

/// A table's type as C spells it.
fn c_type(name: &str) -> String {
    match name {
        "rank" | "tag" => "int".into(),
        _ if name.starts_with(char::is_uppercase) => format!("MPI_{name}"),
        _ => name.into(),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn committed_files_are_current() {
        for (path, text) in super::committed() {
            let found = std::fs::read_to_string(format!("{}/../../../{path}", env!("CARGO_MANIFEST_DIR")));
            assert!(found.unwrap() == text, "{path} is out of date: run `cargo run -p tramline-mpi-table`");
        }
    }
}
