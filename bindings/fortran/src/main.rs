//! Writes the generated sources of the Fortran bindings into a folder, where `bindings/fortran/build`
//! compiles them.
//!
//! What a Fortran program calls is C code over the public functions of one of our C libraries. So each
//! binary interface gets its own Fortran library, and none of them needs a Fortran compiler.

mod constants;
mod conversions;
mod entries;
mod foreign;
mod interfaces;

use std::path::PathBuf;
use std::{env, fs, io};
use tramline_mpi_table::Face;
use tramline_mpi_table::model::{Fortran, Function, Kind, Parameter};

/// One of the two modules. `mpif.h` calls the same procedures as `Mpi`.
#[derive(Clone, Copy, PartialEq)]
enum Module {
    Mpi,
    F08,
}

impl Module {
    fn has(self, function: &Function) -> bool {
        match function.fortran {
            Fortran::All => true,
            Fortran::F08 => self == Module::F08,
            Fortran::Mpi1 => self == Module::Mpi,
            Fortran::None => false,
        }
    }
}

fn functions() -> Vec<Function> {
    tramline_mpi_table::chapters().into_iter().flat_map(|chapter| chapter.functions).collect()
}

/// The parameters that Fortran passes, but for `ierror`.
fn arguments(function: &Function) -> impl Iterator<Item = &Parameter> {
    function.parameters.iter().filter(|p| !p.c_only)
}

fn is_buffer(parameter: &Parameter) -> bool {
    matches!(parameter.kind, Kind::Choice | Kind::Location)
}

/// Whether an integer has 8 bytes in Fortran.
fn is_wide(function: &Function, parameter: &Parameter) -> bool {
    let is_address = parameter.ty == "Aint" || matches!(parameter.kind, Kind::Attribute | Kind::State);
    ["Count", "Offset"].contains(&parameter.ty) || (is_address && function.fortran != Fortran::Mpi1)
}

/// What the standard adds to a function's name for its specific procedure in `mpi_f08`.
fn f08_suffix(function: &Function) -> &'static str {
    if arguments(function).any(is_buffer) { "_f08ts" } else { "_f08" }
}

fn main() -> io::Result<()> {
    let folder = PathBuf::from(env::args_os().nth(1).expect("usage: tramline-mpi-fortran FOLDER"));
    let write = |name: &str, text: String| fs::write(folder.join(name), text);
    write("mpif.h", constants::mpif_h())?;
    write("shared.inc", constants::shared() + &interfaces::handle_types())?;
    write("statuses.inc", interfaces::status_conversions())?;
    write("comparisons.inc", interfaces::comparisons())?;
    for (name, module) in [("mpi", Module::Mpi), ("mpi_f08", Module::F08)] {
        write(&format!("{name}.inc"), constants::handles(module) + &interfaces::module(module))?;
    }
    for (name, face) in [("standard", Face::Standard), ("mpich", Face::Mpich), ("openmpi", Face::OpenMpi)] {
        fs::create_dir_all(folder.join(name))?;
        write(&format!("{name}/face.h"), entries::header(face))?;
        write(&format!("{name}/foreign.h"), foreign::symbols(face))?;
        write(&format!("{name}/mpi.c"), entries::all(face, "MPI"))?;
        write(&format!("{name}/pmpi.c"), entries::all(face, "PMPI"))?;
    }
    Ok(())
}
