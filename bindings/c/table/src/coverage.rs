//! Writes the page that lists each function's state.

use crate::functions::{chapters, extensions};
use crate::model::Chapter;

const OPENING: &str = "# MPI functions

<!-- Generated from bindings/c/table by `cargo run -p tramline-mpi-table`. -->

Each library has every `MPI_` function below, and the extensions of the MPIs that it stands in for, with their
profiling names. `(_c)` marks one that also has a large-count form.
An unsupported function raises `MPI_ERR_UNSUPPORTED_OPERATION`. [The C interface](c-interface.md) has the limits.
";

fn section(chapter: &Chapter, heading: &str, prefix: &str) -> String {
    let mut text = format!("\n## {heading}\n\n| Function | State |\n|---|---|\n");
    for function in chapter.functions.iter().filter(|f| !f.large) {
        let name = &function.name;
        let large = chapter.functions.iter().any(|f| f.name == format!("{name}_c"));
        let state = match function.implementation {
            Err(reason) => format!("unsupported: {reason}"),
            Ok(_) if name.starts_with("T_event") || name.starts_with("T_source") => {
                "works; Tramline raises no events".into()
            }
            Ok(_) if function.extra => "works; outside the standard ABI".into(),
            Ok(_) => "works".into(),
        };
        let prefix = function.prefix(prefix);
        text += &format!("| `{prefix}_{name}`{} | {state} |\n", if large { " (`_c`)" } else { "" });
    }
    text
}

pub fn coverage() -> String {
    let mut text = String::from(OPENING);
    text.extend(chapters().map(|chapter| section(&chapter, chapter.title, "MPI")));
    text.extend(
        extensions().map(|(_, table)| section(&table, &format!("Extensions: {}", table.title), "MPIX")),
    );
    text
}
