//! Rewrites the generated files that are committed.

fn main() -> std::io::Result<()> {
    let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../../..");
    tramline_mpi_table::committed().iter().try_for_each(|(path, text)| std::fs::write(root.join(path), text))
}
