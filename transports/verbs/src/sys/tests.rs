use std::fmt::Write;
use std::process::Command;

use super::{cm, verbs};

pub type Layout = (&'static str, usize, &'static [(&'static str, usize, usize)]);

/// What the C compiler has against these statements, if anything.
fn objections(statements: &str) -> Option<String> {
    let directory = tempfile::tempdir().unwrap();
    let file = directory.path().join("layout.c");
    let headers = "#include <stddef.h>\n#include <infiniband/verbs.h>\n#include <rdma/rdma_cma.h>\n";
    std::fs::write(&file, format!("{headers}{statements}")).unwrap();
    let flags = ["-Wall", "-Wextra", "-Werror", "-fsyntax-only"];
    let output = Command::new("cc").args(flags).arg(file).output().unwrap();
    (!output.status.success()).then(|| String::from_utf8_lossy(&output.stderr).into_owned())
}

#[test]
fn the_declarations_match_the_headers() {
    if let Some(missing) = objections("") {
        assert!(std::env::var_os("CI").is_none(), "{missing}");
        return eprintln!("skipped: install libibverbs-dev and librdmacm-dev");
    }
    let mut source = String::new();
    let mut claim =
        |what: &str, value: i64| writeln!(source, "_Static_assert({what} == {value}, \"\");").unwrap();
    for &(name, value) in verbs::CONSTANTS.iter().chain(cm::CONSTANTS) {
        claim(name, value);
    }
    for &(name, size, fields) in verbs::LAYOUTS.iter().chain(cm::LAYOUTS) {
        let mut skipped = String::new();
        if fields[0].0 == "_start" {
            skipped = format!(" - (sizeof(struct {name}) - {size})");
        } else if fields.last().unwrap().0 != "_rest" {
            claim(&format!("sizeof(struct {name})"), size as i64);
        }
        for &(field, offset, size) in fields.iter().filter(|field| !field.0.starts_with('_')) {
            claim(&format!("offsetof(struct {name}, {field}){skipped}"), offset as i64);
            claim(&format!("sizeof(((struct {name} *)0)->{field})"), size as i64);
        }
    }
    claim(
        "offsetof(struct ibv_send_wr, wr.atomic.compare_add)",
        std::mem::offset_of!(verbs::ibv_send_wr, rkey) as i64,
    );
    assert!(source.contains("offsetof(struct ibv_send_wr, wr.rdma.rkey) == 48"));
    if let Some(text) = objections(&source) {
        panic!("{text}");
    }
}
