//! Writes MPI's constants as Fortran: `mpif.h`, and the modules' parameters.

use crate::Module;
use tramline_mpi_table::HANDLES;
use tramline_mpi_table::constants::{self, Constant};

/// A decimal or hexadecimal number of the table.
pub fn number(text: &str) -> i64 {
    let parsed = text.strip_prefix("0x").map_or_else(|| text.parse(), |hex| i64::from_str_radix(hex, 16));
    parsed.unwrap_or_else(|_| panic!("`{text}` is not a number"))
}

/// The constants that are default integers in all three interfaces, with their whole names.
fn integers() -> Vec<(String, i64)> {
    let kinds = [("INTEGER_KIND", 4), ("ADDRESS_KIND", 8), ("OFFSET_KIND", 8), ("COUNT_KIND", 8)];
    let in_fortran = |Constant { name, standard, .. }| match name.strip_prefix("F_") {
        Some("STATUS_SIZE") => ("STATUS_SIZE".into(), number(standard)),
        // Fortran counts a status's fields from 1.
        Some(field) => (field.into(), number(standard) + 1),
        // Fortran's strings have no terminator.
        None if name.starts_with("MAX_") => (name.into(), number(standard) - 1),
        None => (name.into(), number(standard)),
    };
    let table = constants::all().into_iter().filter(|c| c.ty == "int" && !c.name.starts_with("T_"));
    let all: Vec<(String, i64)> =
        kinds.map(|(name, value)| (name.into(), value)).into_iter().chain(table.map(in_fortran)).collect();
    let extensions = all.iter().filter(|(name, _)| constants::EXTENSIONS.contains(&name.as_str()));
    let extensions = extensions.map(|(name, value)| (format!("MPIX_{name}"), *value));
    all.iter().map(|(name, value)| (format!("MPI_{name}"), *value)).chain(extensions).collect()
}

fn of_types(types: &[&str]) -> Vec<Constant> {
    constants::all().into_iter().filter(|c| types.contains(&c.ty)).collect()
}

/// The declarations that both modules have alike.
pub fn shared() -> String {
    let integer = |(name, value)| format!("integer, parameter :: {name} = {value}\n");
    let offset =
        |c: Constant| format!("integer(MPI_OFFSET_KIND), parameter :: MPI_{} = {}\n", c.name, c.standard);
    integers().into_iter().map(integer).chain(of_types(&["Offset"]).into_iter().map(offset)).collect()
}

pub fn handles(module: Module) -> String {
    let line = |Constant { name, ty, standard, .. }| match module {
        Module::Mpi => format!("integer, parameter :: MPI_{name} = {}\n", number(standard)),
        Module::F08 => format!("type(MPI_{ty}), parameter :: MPI_{name} = MPI_{ty}({})\n", number(standard)),
    };
    of_types(&HANDLES).into_iter().map(line).collect()
}

/// The file suits both source forms: statements lie in columns 7 to 72, and none is continued.
pub fn mpif_h() -> String {
    let constant = |ty, name: &str, value| format!("      {ty} {name}\n      PARAMETER ({name}={value})\n");
    let mut text = String::from("! Tramline's mpif.h: MPI 5.0. Generated from bindings/c/table.\n");
    text.extend(integers().iter().map(|(name, value)| constant("INTEGER", name, *value)));
    for (types, ty) in [(&HANDLES[..], "INTEGER"), (&["Offset"], "INTEGER(KIND=MPI_OFFSET_KIND)")] {
        text.extend(
            of_types(types).iter().map(|c| constant(ty, &format!("MPI_{}", c.name), number(c.standard))),
        );
    }
    text + include_str!("../mpif.h.in")
}
