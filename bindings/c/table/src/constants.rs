//! Reads `constants.txt`, and writes it as Rust.

use crate::{Face, HANDLES, rows};

/// One row of the table, whose opening comment explains the columns.
pub struct Constant {
    pub name: &'static str,
    pub ty: &'static str,
    pub standard: &'static str,
    pub mpich: &'static str,
    pub openmpi: &'static str,
    pub extra: bool,
}

impl Constant {
    /// The value in a face's library. For a handle, it is the number that Fortran uses.
    pub fn number(&self, face: Face) -> &'static str {
        let column = match face {
            Face::Standard => self.standard,
            Face::Mpich => self.mpich,
            Face::OpenMpi => self.openmpi.split_once('=').map_or(self.openmpi, |pair| pair.1),
        };
        if column == "-" { self.standard } else { column.trim_matches(['(', ')']) }
    }

    /// The variable whose address is this handle in Open MPI.
    pub fn openmpi_symbol(&self) -> Option<&'static str> {
        self.openmpi.split_once('=').map(|pair| pair.0)
    }
}

/// The constants that also have a name which starts with `MPIX_`.
pub const EXTENSIONS: [&str; 4] = ["ERR_PROC_FAILED", "ERR_PROC_FAILED_PENDING", "ERR_REVOKED", "FT"];

pub fn all() -> Vec<Constant> {
    let mut ty = "";
    let mut constants = Vec::new();
    for line in rows(include_str!("../constants.txt")) {
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            [section] => ty = section.trim_matches(['[', ']']),
            [name, standard, mpich, openmpi] | [name, standard, mpich, openmpi, "extra"] => constants
                .push(Constant { name, ty, standard, mpich, openmpi, extra: line.ends_with("extra") }),
            _ => panic!("constants.txt: cannot read `{line}`"),
        }
    }
    constants
}

/// Each of Open MPI's variables, with the first of the constants that stand for it.
fn openmpi_variables() -> Vec<(&'static str, &'static str)> {
    let mut pairs: Vec<_> = all().iter().filter_map(|c| Some((c.openmpi_symbol()?, c.name))).collect();
    pairs.dedup_by_key(|pair| pair.0);
    pairs
}

pub(crate) fn rust(face: Face) -> String {
    let flip = if face == Face::OpenMpi { "super::FORTRAN_FLIP ^ " } else { "" };
    let line = |constant: Constant| {
        let (Constant { name, ty, .. }, value) = (&constant, constant.number(face));
        let (ty, value) = match *ty {
            "int" | "T_cb_safety" | "T_source_order" => ("c_int".into(), value.into()),
            "Offset" => ("i64".into(), value.into()),
            _ if HANDLES.contains(ty) => (format!("{ty}Handle"), format!("Handle::from_bits({flip}{value})")),
            _ => ("usize".into(), format!("{value}_isize as usize")),
        };
        format!("pub const MPI_{name}: {ty} = {value};\n")
    };
    let mut text: String = all().into_iter().map(line).collect();
    if face == Face::OpenMpi {
        text += "use std::sync::atomic::AtomicU32;\n";
        text.extend(openmpi_variables().iter().map(|(symbol, name)| {
            format!(
                "#[unsafe(no_mangle)] pub static {symbol}: AtomicU32 = AtomicU32::new(MPI_{name}.constant_bits());\n"
            )
        }));
    }
    text
}

/// A block that adds each of Open MPI's variables to the table `variables`.
pub(crate) fn rust_variables() -> String {
    let add = |(symbol, name)| format!("variables.add(MPI_{name}, &{symbol});\n");
    format!("{{\n{}}}", openmpi_variables().into_iter().map(add).collect::<String>())
}
