//! Reads `constants.txt`, and writes it as Rust.

use crate::{Face, HANDLES, rows};

pub struct Constant {
    pub name: &'static str,
    pub ty: &'static str,
    pub standard: &'static str,
    pub mpich: &'static str,
    pub extra: bool,
}

pub fn all() -> Vec<Constant> {
    let mut ty = "";
    let mut constants = Vec::new();
    for line in rows(include_str!("../constants.txt")) {
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            [section] => ty = section.trim_matches(['[', ']']),
            [name, standard, mpich] | [name, standard, mpich, "extra"] => {
                constants.push(Constant { name, ty, standard, mpich, extra: line.ends_with("extra") })
            }
            _ => panic!("constants.txt: cannot read `{line}`"),
        }
    }
    constants
}

pub fn rust(face: Face) -> String {
    let line = |Constant { name, ty, standard, mpich, .. }| {
        // Where MPICH has a symbol and no number, our symbol holds the standard ABI's value.
        let value = if face == Face::Mpich && mpich != "-" { mpich } else { standard };
        let (ty, value) = match ty {
            "int" | "T_cb_safety" | "T_source_order" => ("c_int".into(), value.into()),
            "Offset" => ("i64".into(), value.into()),
            _ if HANDLES.contains(&ty) => (format!("{ty}Handle"), format!("Handle::from_bits({value})")),
            _ => ("usize".into(), format!("{value}_isize as usize")),
        };
        format!("pub const MPI_{name}: {ty} = {value};\n")
    };
    all().into_iter().map(line).collect()
}
