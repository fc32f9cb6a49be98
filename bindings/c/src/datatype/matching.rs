//! Finding a predefined type by its properties.

use super::definition::Width;
use super::{Definition, TypeObject};
use crate::prelude::*;
use std::collections::BTreeMap;
use tramline_datatype::{Datatype, Element};

/// Fortran's real kinds, least first: decimal digits, decimal exponent range, real and complex element.
const REALS: &[(c_int, c_int, Element, Element)] = &[
    (6, 37, Element::F32, Element::ComplexF32),
    (15, 307, Element::F64, Element::ComplexF64),
    #[cfg(target_arch = "x86_64")]
    (18, 4931, Element::LongDouble, Element::ComplexLongDouble),
    (33, 4931, Element::F128, Element::ComplexF128),
];

/// The same arguments always give the same handle, which is never freed.
fn parameterised(combiner: c_int, arguments: &[c_int], element: Element) -> Result<DatatypeHandle> {
    static KNOWN: Mutex<BTreeMap<(c_int, Vec<c_int>), DatatypeHandle>> = Mutex::new(BTreeMap::new());
    let (mut known, key) = (lock(&KNOWN), (combiner, arguments.to_vec()));
    if let Some(&handle) = known.get(&key) {
        return Ok(handle);
    }
    let fields = vec![(Width::Int, arguments.iter().map(|&value| value.into()).collect())];
    let definition = Definition::leaf(combiner, fields, Datatype::basic(element));
    let handle = Handle::new(TypeObject::new(definition.clone(), true, Extras::new()))?;
    known.insert(key, handle);
    Ok(*definition.permanent.get_or_init(|| handle))
}

pub fn type_create_f90_integer(r: c_int, out: Ptr<DatatypeHandle>) -> Result<()> {
    let kinds =
        [(2, Element::I8), (4, Element::I16), (9, Element::I32), (18, Element::I64), (38, Element::I128)];
    let Some((_, element)) = kinds.into_iter().find(|kind| r <= kind.0) else {
        fail!(MPI_ERR_ARG, "no integer has a range of {r} digits; the most is 38")
    };
    out.set(parameterised(MPI_COMBINER_F90_INTEGER, &[r], element)?)
}

/// The real and complex elements. `MPI_UNDEFINED` is negative, so it asks for nothing.
fn real_kind(p: c_int, r: c_int) -> Result<(Element, Element)> {
    ensure!(p != MPI_UNDEFINED || r != MPI_UNDEFINED, MPI_ERR_ARG, "p and r cannot both be MPI_UNDEFINED");
    match REALS.iter().find(|kind| p <= kind.0 && r <= kind.1) {
        Some(&(_, _, real, complex)) => Ok((real, complex)),
        None => fail!(MPI_ERR_ARG, "no real has precision {p} and range {r}; the most are 33 and 4931"),
    }
}

pub fn type_create_f90_real(p: c_int, r: c_int, out: Ptr<DatatypeHandle>) -> Result<()> {
    out.set(parameterised(MPI_COMBINER_F90_REAL, &[p, r], real_kind(p, r)?.0)?)
}

pub fn type_create_f90_complex(p: c_int, r: c_int, out: Ptr<DatatypeHandle>) -> Result<()> {
    out.set(parameterised(MPI_COMBINER_F90_COMPLEX, &[p, r], real_kind(p, r)?.1)?)
}

pub fn type_match_size(class: c_int, bytes: c_int, out: Ptr<DatatypeHandle>) -> Result<()> {
    let candidates: &[DatatypeHandle] = match class {
        MPI_TYPECLASS_INTEGER => &[MPI_INTEGER1, MPI_INTEGER2, MPI_INTEGER4, MPI_INTEGER8, MPI_INTEGER16],
        MPI_TYPECLASS_REAL => &[MPI_REAL2, MPI_REAL4, MPI_REAL8, MPI_REAL16],
        MPI_TYPECLASS_COMPLEX => &[MPI_COMPLEX4, MPI_COMPLEX8, MPI_COMPLEX16, MPI_COMPLEX32],
        _ => fail!(MPI_ERR_ARG, "typeclass {class} is none of the MPI_TYPECLASS_ constants"),
    };
    let fits = |handle: &&DatatypeHandle| handle.get().is_ok_and(|ty| ty.layout.size() as c_int == bytes);
    out.set(
        *candidates
            .iter()
            .find(fits)
            .ok_or_else(|| error!(MPI_ERR_ARG, "no type of that class has size {bytes}"))?,
    )
}

/// Only the named pairs exist. For any other the standard's answer is the null handle.
pub fn type_get_value_index(
    value: DatatypeHandle,
    index: DatatypeHandle,
    out: Ptr<DatatypeHandle>,
) -> Result<()> {
    const PAIRS: [[DatatypeHandle; 3]; 7] = [
        [MPI_SHORT, MPI_INT, MPI_SHORT_INT],
        [MPI_INT, MPI_INT, MPI_2INT],
        [MPI_LONG, MPI_INT, MPI_LONG_INT],
        [MPI_FLOAT, MPI_INT, MPI_FLOAT_INT],
        [MPI_DOUBLE, MPI_INT, MPI_DOUBLE_INT],
        [MPI_LONG_DOUBLE, MPI_INT, MPI_LONG_DOUBLE_INT],
        [MPI_INTEGER, MPI_INTEGER, MPI_2INTEGER],
    ];
    value.get().and(index.get())?;
    out.set(PAIRS.iter().find(|row| row[..2] == [value, index]).map_or(MPI_DATATYPE_NULL, |row| row[2]))
}
