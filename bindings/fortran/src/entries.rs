//! Writes the C functions that Fortran calls, under all their names, and the header of the C library below.

use crate::conversions::{Convention, body};
use crate::{Module, arguments, f08_suffix, functions, is_buffer, is_wide};
use tramline_mpi_table::model::{FortranResult, Function, Kind, Parameter};
use tramline_mpi_table::{Face, HANDLES, callbacks, constants};

/// The C interface of a face, as far as the entry points need it. All its handles are integers here.
pub fn header(face: Face) -> String {
    let mut text = String::from(match face {
        Face::Standard => "#define FACE_STANDARD\n",
        Face::Mpich => "#define FACE_MPICH\n",
        Face::OpenMpi => "#define FACE_OPEN_MPI\n",
    });
    for ty in HANDLES {
        let word = if face == Face::Mpich && ty != "File" { "uint32_t" } else { "uintptr_t" };
        text += &format!("typedef {word} MPI_{ty};\n");
    }
    for constant in constants::all() {
        let (name, value) = (constant.name, constant.number(face));
        match constant.ty {
            "int" => text += &format!("#define MPI_{name} ({value})\n"),
            "void*" | "int*" | "Status*" => text += &format!("#define MPI_{name} ((void *){value})\n"),
            _ => {}
        }
    }
    let is_needed = |f: &Function| Module::Mpi.has(f) || Module::F08.has(f);
    for callback in callbacks().into_iter().filter(is_needed) {
        text += &format!("typedef {};\n", callback.declaration(&format!("MPI_{}", callback.name)));
    }
    for function in
        functions().iter().filter(|f| is_needed(f) || f.name.ends_with("f2c") || f.name.ends_with("c2f"))
    {
        text.extend(["MPI", "PMPI"].map(|prefix| {
            function.declaration(&format!("{}_{}", function.prefix(prefix), function.name)) + ";\n"
        }));
    }
    text
}

fn is_text(p: &Parameter) -> bool {
    matches!(p.kind, Kind::String | Kind::StringList)
}

/// The C parameters, in Fortran's order: the arguments, `ierror`, and then the strings' lengths.
fn parameters(function: &Function, buffer_type: &str) -> String {
    let declare = |p: &Parameter| {
        let ty = match p.kind {
            Kind::Choice | Kind::Location => buffer_type,
            Kind::Pointer | Kind::BufferPointer | Kind::FortranLogical => "void",
            Kind::Callback => "Procedure",
            _ if is_text(p) => "char",
            _ if is_wide(function, p) => "int64_t",
            _ => "int",
        };
        format!("{ty} *f_{}", p.name)
    };
    let ierror = (function.fortran_result() == FortranResult::Ierror).then(|| "int *ierror".into());
    let lengths = arguments(function).filter(|p| is_text(p)).map(|p| format!("size_t length_{}", p.name));
    let list: Vec<_> = arguments(function).map(declare).chain(ierror).chain(lengths).collect();
    if list.is_empty() { "void".into() } else { list.join(", ") }
}

/// One C function with each of these names.
fn entry(function: &Function, convention: Convention, prefix: &str, names: &[String]) -> String {
    let result = match function.fortran_result() {
        FortranResult::Value("double") => "double",
        FortranResult::Value(_) => "int64_t",
        _ => "void",
    };
    let parameters = parameters(function, if convention.has_descriptors { "const Array" } else { "void" });
    let (first, body) = (&names[0], body(function, convention, prefix));
    let aliases: String = names[1..].iter().map(|name| format!("ALIAS({name}, {first})\n")).collect();
    format!("EXPORT {result} {first}({parameters}) {{\n{body}}}\n{aliases}")
}

/// The symbols that compilers and their options make of an external procedure's name. Our own `mpif.h` has
/// its sentinels only under the usual names, so a program that uses the last two must not link.
fn manglings(name: &str, face: Face) -> Vec<String> {
    let all = [format!("{name}_"), format!("{name}__"), name.into(), name.to_uppercase()];
    all[..if face == Face::Standard { 2 } else { 4 }].to_vec()
}

/// The symbols of a function's specific procedure in a face's `mpi_f08`.
fn f08_names(function: &Function, face: Face, prefix: &str) -> Vec<String> {
    let (name, suffix) = (function.name.to_lowercase(), f08_suffix(function));
    let prefix = if face == Face::Mpich && prefix == "PMPI" { "pmpir".into() } else { prefix.to_lowercase() };
    let specific = format!("{prefix}_{name}{}_", if face == Face::OpenMpi { "_f08" } else { suffix });
    match name.strip_suffix("_c") {
        // The second is the name in MPICH 4.0.
        Some(plain) if face == Face::Mpich => vec![specific, format!("{prefix}_{plain}{suffix}_large_")],
        _ => vec![specific],
    }
}

fn entries(function: &Function, face: Face, prefix: &str) -> String {
    let name = format!("{prefix}_{}", function.name).to_lowercase();
    let specifics = f08_names(function, face, prefix);
    // Open MPI's `mpi_f08` passes a buffer's address, and has no large-count forms.
    let has_descriptors = arguments(function).any(is_buffer) && face != Face::OpenMpi;
    let in_f08 = Module::F08.has(function) && !(function.large && face == Face::OpenMpi);
    let in_mpi = Module::Mpi.has(function);
    let differs = has_descriptors || arguments(function).any(|p| p.kind == Kind::BufferPointer);

    let mut text = String::new();
    if in_mpi {
        let mut names = manglings(&name, face);
        if arguments(function).any(|p| p.kind == Kind::Pointer) {
            names.extend(manglings(&format!("{name}_cptr"), face));
        }
        if face == Face::OpenMpi && matches!(function.fortran_result(), FortranResult::Value(_)) {
            names.extend(manglings(&format!("{name}_f90"), face));
        }
        names.extend(specifics.iter().filter(|_| in_f08 && !differs).cloned());
        text += &entry(function, Convention { module: Module::Mpi, has_descriptors: false }, prefix, &names);
    }
    if in_f08 && (differs || !in_mpi) {
        text += &entry(function, Convention { module: Module::F08, has_descriptors }, prefix, &specifics);
    }
    text
}

/// The entry points whose names have this prefix, `MPI` or `PMPI`. They call C's function of the same
/// prefix, so a profiler in either language sees each call once.
pub fn all(face: Face, prefix: &str) -> String {
    let entries: String =
        functions().iter().map(|function| entries(function, face, &function.prefix(prefix))).collect();
    format!("#include \"support.h\"\n{entries}")
}
