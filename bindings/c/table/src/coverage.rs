//! Writes the page that lists each function's state.

use crate::functions::chapters;

const OPENING: &str = "# MPI functions

<!-- Generated from bindings/c/table by `cargo run -p tramline-mpi-table`. -->

Every function below is in both libraries, with its `PMPI_` name. `(_c)` marks one that also has a large-count form.
An unsupported function raises `MPI_ERR_UNSUPPORTED_OPERATION`. [The C interface](c-interface.md) has the limits.
";

pub fn coverage() -> String {
    let mut text = String::from(OPENING);
    for chapter in chapters() {
        text += &format!("\n## {}\n\n| Function | State |\n|---|---|\n", chapter.title);
        for function in chapter.functions.iter().filter(|f| !f.large) {
            let name = &function.name;
            let large = chapter.functions.iter().any(|f| f.name == format!("{name}_c"));
            let state = match function.implementation {
                Err(reason) => format!("unsupported: {reason}"),
                Ok(_) if name.starts_with("T_") => "empty: there are no variables or events".into(),
                Ok(_) if function.extra => "works; outside the standard ABI".into(),
                Ok(_) => "works".into(),
            };
            text += &format!("| `MPI_{name}`{} | {state} |\n", if large { " (`_c`)" } else { "" });
        }
    }
    text
}
