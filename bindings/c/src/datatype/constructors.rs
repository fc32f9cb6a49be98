//! The constructors. Each only records its arguments: `definition` checks them and gives them meaning.

use super::definition::Field;
use super::definition::Width::{self, AintOrCount, Int, IntOrCount};
use super::{Definition, TypeObject};
use crate::prelude::*;

type Out<'a> = Ptr<'a, DatatypeHandle>;

fn create(
    combiner: c_int,
    large: bool,
    fields: Vec<Field>,
    parts: &[DatatypeHandle],
    out: Out,
) -> Result<()> {
    let definition = Definition::derive(combiner, large, fields, parts)?;
    out.create(TypeObject::new(Arc::new(definition), false, Extras::new()))
}

fn one(width: Width, value: Count) -> Field {
    (width, vec![value])
}

fn array(width: Width, values: Wides, len: Count) -> Result<Field> {
    Ok((width, values.to_vec(count(len)?)?))
}

pub fn type_contiguous<const LARGE: bool>(count: Count, old: DatatypeHandle, out: Out) -> Result<()> {
    let fields = vec![one(IntOrCount, count)];
    create(MPI_COMBINER_CONTIGUOUS, LARGE, fields, &[old], out)
}

pub fn type_vector<const LARGE: bool>(
    count: Count,
    length: Count,
    stride: Count,
    old: DatatypeHandle,
    out: Out,
) -> Result<()> {
    let fields = vec![one(IntOrCount, count), one(IntOrCount, length), one(IntOrCount, stride)];
    create(MPI_COMBINER_VECTOR, LARGE, fields, &[old], out)
}

pub fn type_create_hvector<const LARGE: bool>(
    count: Count,
    length: Count,
    stride: Count,
    old: DatatypeHandle,
    out: Out,
) -> Result<()> {
    let fields = vec![one(IntOrCount, count), one(IntOrCount, length), one(AintOrCount, stride)];
    create(MPI_COMBINER_HVECTOR, LARGE, fields, &[old], out)
}

pub fn type_indexed<const LARGE: bool>(
    count: Count,
    lengths: Wides,
    offsets: Wides,
    old: DatatypeHandle,
    out: Out,
) -> Result<()> {
    let fields =
        vec![one(IntOrCount, count), array(IntOrCount, lengths, count)?, array(IntOrCount, offsets, count)?];
    create(MPI_COMBINER_INDEXED, LARGE, fields, &[old], out)
}

pub fn type_create_hindexed<const LARGE: bool>(
    count: Count,
    lengths: Wides,
    offsets: Wides,
    old: DatatypeHandle,
    out: Out,
) -> Result<()> {
    let fields =
        vec![one(IntOrCount, count), array(IntOrCount, lengths, count)?, array(AintOrCount, offsets, count)?];
    create(MPI_COMBINER_HINDEXED, LARGE, fields, &[old], out)
}

pub fn type_create_indexed_block<const LARGE: bool>(
    count: Count,
    length: Count,
    offsets: Wides,
    old: DatatypeHandle,
    out: Out,
) -> Result<()> {
    let fields = vec![one(IntOrCount, count), one(IntOrCount, length), array(IntOrCount, offsets, count)?];
    create(MPI_COMBINER_INDEXED_BLOCK, LARGE, fields, &[old], out)
}

pub fn type_create_hindexed_block<const LARGE: bool>(
    count: Count,
    length: Count,
    offsets: Wides,
    old: DatatypeHandle,
    out: Out,
) -> Result<()> {
    let fields = vec![one(IntOrCount, count), one(IntOrCount, length), array(AintOrCount, offsets, count)?];
    create(MPI_COMBINER_HINDEXED_BLOCK, LARGE, fields, &[old], out)
}

pub fn type_create_struct<const LARGE: bool>(
    len: Count,
    lengths: Wides,
    offsets: Wides,
    members: Array<DatatypeHandle>,
    out: Out,
) -> Result<()> {
    let fields =
        vec![one(IntOrCount, len), array(IntOrCount, lengths, len)?, array(AintOrCount, offsets, len)?];
    create(MPI_COMBINER_STRUCT, LARGE, fields, &members.to_vec(count(len)?)?, out)
}

pub fn type_create_subarray<const LARGE: bool>(
    dimensions: Count,
    sizes: Wides,
    subsizes: Wides,
    starts: Wides,
    order: Count,
    old: DatatypeHandle,
    out: Out,
) -> Result<()> {
    let fields = vec![
        one(Int, dimensions),
        array(IntOrCount, sizes, dimensions)?,
        array(IntOrCount, subsizes, dimensions)?,
        array(IntOrCount, starts, dimensions)?,
        one(Int, order),
    ];
    create(MPI_COMBINER_SUBARRAY, LARGE, fields, &[old], out)
}

pub fn type_create_darray<const LARGE: bool>(
    size: Count,
    rank: Count,
    dimensions: Count,
    sizes: Wides,
    distributions: Wides,
    blocks: Wides,
    grid: Wides,
    order: Count,
    old: DatatypeHandle,
    out: Out,
) -> Result<()> {
    let fields = vec![
        one(Int, size),
        one(Int, rank),
        one(Int, dimensions),
        array(IntOrCount, sizes, dimensions)?,
        array(Int, distributions, dimensions)?,
        array(Int, blocks, dimensions)?,
        array(Int, grid, dimensions)?,
        one(Int, order),
    ];
    create(MPI_COMBINER_DARRAY, LARGE, fields, &[old], out)
}

pub fn type_create_resized<const LARGE: bool>(
    old: DatatypeHandle,
    lb: Count,
    extent: Count,
    out: Out,
) -> Result<()> {
    let fields = vec![one(AintOrCount, lb), one(AintOrCount, extent)];
    create(MPI_COMBINER_RESIZED, LARGE, fields, &[old], out)
}
