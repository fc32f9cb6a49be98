//! Writes `mpi.h`, in C89 that is also C++.

use crate::constants::{self, Constant};
use crate::functions::{callbacks, chapters};
use crate::{ENUMS, HANDLES, TOOL_HANDLES, c_type};

const OPENING: &str = r#"/* Tramline's C interface: MPI 5.0, on the standard ABI.
 * Generated from bindings/c/table by `cargo run -p tramline-mpi-table`. */
#ifndef TRAMLINE_MPI_H
#define TRAMLINE_MPI_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef intptr_t MPI_Aint;
typedef int64_t MPI_Offset;
typedef int64_t MPI_Count;

typedef struct {
    int MPI_SOURCE;
    int MPI_TAG;
    int MPI_ERROR;
    int MPI_internal[5];
} MPI_Status;

"#;

fn define(Constant { name, ty, standard, .. }: &Constant) -> String {
    match *ty {
        "int" if standard.starts_with('-') => format!("#define MPI_{name} ({standard})\n"),
        "int" => format!("#define MPI_{name} {standard}\n"),
        _ => format!("#define MPI_{name} (({}){standard})\n", c_type(ty)),
    }
}

/// The constants, callbacks and functions that are within the standard ABI, or those outside it.
fn declarations(extra: bool) -> String {
    let mut text = String::new();
    let constants = constants::all();
    text.extend(constants.iter().filter(|c| c.extra == extra && !ENUMS.contains(&c.ty)).map(define));
    text += "\n";
    for callback in callbacks().iter().filter(|f| f.extra == extra) {
        text += &format!("typedef {};\n", callback.declaration(&format!("(MPI_{})", callback.name)));
    }
    for chapter in chapters().iter().filter(|c| c.functions.iter().any(|f| f.extra == extra)) {
        text += &format!("\n/* {} */\n", chapter.title);
        for prefix in ["MPI", "PMPI"] {
            for function in chapter.functions.iter().filter(|f| f.extra == extra) {
                let name = format!("{}_{}", function.prefix(prefix), function.name);
                text += &format!("{};\n", function.declaration(&name));
            }
        }
    }
    text
}

/// ULFM's constants under their other names, and what tells mpi4py of ULFM.
fn extensions() -> String {
    let constants = constants::all().into_iter().filter(|c| constants::EXTENSIONS.contains(&c.name));
    let mut text: String = constants.map(|c| define(&c).replacen("MPI_", "MPIX_", 1)).collect();
    text += "\n/* mpi4py looks for ULFM in Open MPI alone. Without these its Shrink would be a Dup. */\n#ifdef Py_PYTHON_H\n";
    let functions = chapters().into_iter().flat_map(|chapter| chapter.functions).filter(|f| f.extension);
    let names = functions.map(|f| f.name).chain(constants::EXTENSIONS.map(String::from));
    text.extend(names.map(|name| format!("#define PyMPI_HAVE_MPIX_{name} 1\n")));
    text + "#endif\n"
}

pub fn header() -> String {
    let mut text = String::from(OPENING);
    text.extend(HANDLES.map(|name| format!("typedef struct MPI_ABI_{name} *MPI_{name};\n")));
    text.extend(TOOL_HANDLES.map(|name| format!("typedef struct MPI_{name}_t *MPI_{name};\n")));
    for ty in ENUMS {
        let members = constants::all().into_iter().filter(|c| c.ty == ty);
        let members: Vec<_> = members.map(|c| format!("    MPI_{} = {}", c.name, c.standard)).collect();
        text += &format!("\ntypedef enum MPI_{ty} {{\n{}\n}} MPI_{ty};\n", members.join(",\n"));
    }
    text += &format!("\n{}\n", declarations(false));
    for owner in ["Comm", "File", "Session", "Win"] {
        text += &format!("typedef MPI_{owner}_errhandler_function MPI_{owner}_errhandler_fn;\n");
    }
    text += "\n/* The rest is outside the standard ABI. It is here for older programs, and for ULFM. */\n";
    text += "typedef int MPI_Fint;\ntypedef MPI_Status MPI_F08_status;\n";
    text += "extern MPI_Fint *MPI_F_STATUS_IGNORE;\nextern MPI_Fint *MPI_F_STATUSES_IGNORE;\n";
    text +=
        "extern MPI_F08_status *MPI_F08_STATUS_IGNORE;\nextern MPI_F08_status *MPI_F08_STATUSES_IGNORE;\n";
    text + &declarations(true) + "\n" + &extensions() + "\n#ifdef __cplusplus\n}\n#endif\n\n#endif\n"
}
