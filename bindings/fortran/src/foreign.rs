//! Names the symbols that gfortran made for the modules of MPICH and Open MPI, which their programs refer to.
//! `c/symbols.c` defines what the names stand for.

use tramline_mpi_table::{Face, HANDLES, constants};

fn alias(name: String, target: &str) -> String {
    format!("ALIAS({name}, {target})\n")
}

/// The operators `==` and `/=` of one type of handle.
fn comparisons(face: Face, ty: &str) -> String {
    let names = |word: &str| match face {
        Face::Mpich => {
            let typed = [word.into(), format!("f08_{word}_f"), format!("f_{word}_f08")];
            let typed = typed.map(|form| format!("__mpi_f08_types_MOD_mpi_{ty}_{form}"));
            [&typed[..], &[format!("__mpi_constants_MOD_{ty}{word}")]].concat()
        }
        _ => type_modules(face).map(|module| format!("__{module}_MOD_ompi_{ty}_op_{}", &word[..2])).into(),
    };
    let operators = [("eq", "are_equal"), ("neq", "differ")].into_iter();
    operators.flat_map(|(word, target)| names(word).into_iter().map(|name| alias(name, target))).collect()
}

/// The modules that define the derived types, in one version or another.
fn type_modules(face: Face) -> [&'static str; 2] {
    ["mpi_f08_types", if face == Face::Mpich { "mpi_constants" } else { "mpi_types" }]
}

fn type_table(module: &str, ty: &str) -> String {
    let name = format!("{module}_Mpi_{ty}");
    // gfortran tells types apart by the sdbm hash of their names.
    let hash = name.bytes().fold(0u32, |hash, byte| hash.wrapping_mul(65599).wrapping_add(byte.into()));
    let (bytes, copy) =
        if ty == "status" { ("STATUS_BYTES", "assign_status") } else { ("4", "assign_handle") };
    let fields = format!("{}, {bytes}, NULL, zeros, {copy}, NULL, NULL", hash % 100_000_000);
    format!("EXPORT const TypeTable __{module}_MOD___vtab_{name} = {{{fields}}};\n")
        + &alias(format!("__{module}_MOD___def_init_{name}"), "zeros")
        + &alias(format!("__{module}_MOD___copy_{name}"), copy)
}

/// The predefined handles of `mpi_f08`.
fn handles(face: Face) -> String {
    let mut text = String::new();
    for constant in constants::all().into_iter().filter(|c| HANDLES.contains(&c.ty)) {
        let name = constant.name.to_lowercase();
        let names = match face {
            Face::Mpich => vec![format!("__mpi_f08_compile_constants_MOD_mpi_{name}")],
            _ => vec![
                format!("__mpi_f08_types_MOD_mpi_{name}"),
                format!("ompi_f08_mpi_{}", name.strip_suffix("_t").unwrap_or(&name)),
            ],
        };
        text.extend(
            names.iter().map(|name| format!("EXPORT int {name} = (int){};\n", constant.number(face))),
        );
    }
    text
}

/// The specific procedures of `MPI_Sizeof`.
fn sizeofs(face: Face) -> String {
    let numbers = [("int", 8), ("int", 16), ("int", 32), ("int", 64)].into_iter();
    let numbers =
        numbers.chain(["real", "complex"].into_iter().flat_map(|ty| [32, 64, 128].map(|bits| (ty, bits))));
    let mark = if face == Face::Mpich { "x" } else { "" };
    let sized = |(ty, bits)| (format!("{mark}{ty}{bits}"), bits / if ty == "complex" { 4 } else { 8 });
    let types = numbers.map(sized).chain([("character".into(), 1), ("logical".into(), 4)]);

    let mut names = Vec::new();
    if face == Face::Mpich {
        names.extend(types.map(|(ty, bytes)| (format!("__mpi_f08_types_MOD_mpi_sizeof_{ty}"), bytes)));
        let by_bytes = [
            (1, &["ch", "ch1", "i1"][..]),
            (2, &["i2"]),
            (4, &["i", "i4", "l", "l4", "r", "r4"]),
            (8, &["i8", "d", "r8", "cx", "cx8"]),
            (16, &["cx16"]),
        ];
        for (bytes, ty) in by_bytes.iter().flat_map(|(bytes, types)| types.iter().map(|ty| (*bytes, ty))) {
            names.extend(["", "v"].map(|rank| (format!("__mpi_sizeofs_MOD_mpi_sizeof_{ty}{rank}"), bytes)));
        }
    } else {
        for (ty, bytes) in types {
            for rank in (1..=15).map(|rank| format!("r{rank}")).chain(["scalar".into()]) {
                names.extend(["mpi", "pmpi"].map(|prefix| (format!("{prefix}_sizeof_{ty}_{rank}_"), bytes)));
            }
        }
    }
    names.into_iter().map(|(name, bytes)| alias(name, &format!("size_is_{bytes}"))).collect()
}

pub fn symbols(face: Face) -> String {
    if face == Face::Standard {
        return String::new();
    }
    let mut text = handles(face) + &sizeofs(face);
    let types = HANDLES.map(str::to_lowercase);
    text.extend(types.iter().map(|ty| comparisons(face, ty)));
    for module in type_modules(face) {
        text.extend(types.iter().map(String::as_str).chain(["status"]).map(|ty| type_table(module, ty)));
    }
    if face == Face::Mpich {
        for name in ["mpi_status_f082f", "mpi_status_f2f08", "pmpi_status_f082f", "pmpi_status_f2f08"] {
            text += &alias(format!("__mpi_f08_types_MOD_{name}"), "copy_status");
        }
    }
    text
}
