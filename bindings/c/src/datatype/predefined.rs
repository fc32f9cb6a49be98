//! The predefined datatypes.

use super::{Definition, TypeObject};
use crate::prelude::*;
use tramline_datatype::Datatype;
use tramline_datatype::Element::{self, *};

const CHAR: Element = if std::ffi::c_char::MIN == 0 { U8 } else { I8 };

macro_rules! elements {
    ($($(#[$face:meta])? $handle:ident $element:ident,)*) => {
        &[$($(#[$face])? ($handle, stringify!($handle), $element)),*]
    };
}

pub const ELEMENTS: &[(DatatypeHandle, &str, Element)] = elements! {
    MPI_AINT I64, MPI_COUNT I64, MPI_OFFSET I64, MPI_PACKED Byte, MPI_BYTE Byte, MPI_CHAR CHAR,
    MPI_SIGNED_CHAR I8, MPI_UNSIGNED_CHAR U8, MPI_WCHAR WChar, MPI_SHORT I16, MPI_INT I32, MPI_LONG Long,
    MPI_LONG_LONG_INT I64, MPI_UNSIGNED_SHORT U16, MPI_UNSIGNED U32, MPI_UNSIGNED_LONG ULong,
    MPI_UNSIGNED_LONG_LONG U64, MPI_INT8_T I8, MPI_INT16_T I16, MPI_INT32_T I32, MPI_INT64_T I64,
    MPI_UINT8_T U8, MPI_UINT16_T U16, MPI_UINT32_T U32, MPI_UINT64_T U64, MPI_FLOAT F32, MPI_DOUBLE F64,
    MPI_LONG_DOUBLE LongDouble, MPI_C_BOOL Bool, MPI_CXX_BOOL Bool, MPI_C_COMPLEX ComplexF32,
    MPI_C_DOUBLE_COMPLEX ComplexF64, MPI_C_LONG_DOUBLE_COMPLEX ComplexLongDouble,
    MPI_CXX_FLOAT_COMPLEX ComplexF32, MPI_CXX_DOUBLE_COMPLEX ComplexF64,
    MPI_CXX_LONG_DOUBLE_COMPLEX ComplexLongDouble, MPI_FLOAT_INT FloatInt, MPI_DOUBLE_INT DoubleInt,
    MPI_LONG_INT LongInt, MPI_2INT TwoInt, MPI_SHORT_INT ShortInt, MPI_LONG_DOUBLE_INT LongDoubleInt,
    MPI_CHARACTER U8, MPI_LOGICAL Bool32, MPI_INTEGER I32, MPI_REAL F32, MPI_DOUBLE_PRECISION F64,
    MPI_COMPLEX ComplexF32, MPI_DOUBLE_COMPLEX ComplexF64, MPI_2INTEGER TwoInt, MPI_2REAL TwoFloat,
    MPI_2DOUBLE_PRECISION TwoDouble, MPI_LOGICAL1 Bool, MPI_LOGICAL2 Bool16, MPI_LOGICAL4 Bool32,
    MPI_LOGICAL8 Bool64, MPI_LOGICAL16 Bool128, MPI_INTEGER1 I8, MPI_INTEGER2 I16, MPI_INTEGER4 I32,
    MPI_INTEGER8 I64, MPI_INTEGER16 I128, MPI_REAL2 F16, MPI_REAL4 F32, MPI_REAL8 F64, MPI_REAL16 F128,
    MPI_COMPLEX4 ComplexF16, MPI_COMPLEX8 ComplexF32, MPI_COMPLEX16 ComplexF64, MPI_COMPLEX32 ComplexF128,
    #[cfg(mpich)] MPIX_C_FLOAT16 F16,
    #[cfg(mpich)] MPIX_BFLOAT16 BF16,
    #[cfg(mpich)] MPIX_C_BF16 BF16,
    #[cfg(openmpi)] MPIX_SHORT_FLOAT F16,
    #[cfg(openmpi)] MPIX_C_SHORT_FLOAT_COMPLEX ComplexF16,
    #[cfg(openmpi)] MPIX_CXX_SHORT_FLOAT_COMPLEX ComplexF16,
};

pub fn predefine() {
    let basic = ELEMENTS.iter().map(|&(handle, name, element)| (handle, name, Datatype::basic(element)));
    let markers =
        [(MPI_LB, "MPI_LB", Datatype::lower_marker()), (MPI_UB, "MPI_UB", Datatype::upper_marker())];
    for (handle, name, layout) in basic.chain(markers) {
        handle.install(TypeObject::new(Definition::named(handle, layout), true, Extras::named(name)));
    }
}
