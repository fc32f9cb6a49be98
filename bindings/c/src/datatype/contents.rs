//! Decoding a datatype: the arguments that built it.

use super::Definition;
use super::definition::Width;
use crate::prelude::*;

/// The arguments that were `int`s, `MPI_Aint`s and `MPI_Count`s.
fn numbers(definition: &Definition) -> [Vec<Count>; 3] {
    let mut arrays = [const { Vec::new() }; 3];
    for (width, values) in &definition.fields {
        let array = match (width, definition.large) {
            (Width::Int, _) | (Width::IntOrCount, false) => 0,
            (Width::AintOrCount, false) => 1,
            (_, true) => 2,
        };
        arrays[array].extend(values);
    }
    arrays
}

/// The plain forms have no array for large counts.
fn refuse_large(datatype: DatatypeHandle) -> Result<()> {
    let (large, bits) = (datatype.get()?.definition.large, datatype.bits());
    ensure!(!large, MPI_ERR_TYPE, "datatype {bits:#x} was built with large counts; use the _c function");
    Ok(())
}

pub fn type_get_envelope(
    datatype: DatatypeHandle,
    integers: Wide,
    addresses: Wide,
    datatypes: Wide,
    combiner: Ptr<c_int>,
) -> Result<()> {
    refuse_large(datatype)?;
    envelope(datatype, &[integers, addresses], datatypes, combiner)
}

pub fn type_get_envelope_c(
    datatype: DatatypeHandle,
    integers: Wide,
    addresses: Wide,
    counts: Wide,
    datatypes: Wide,
    combiner: Ptr<c_int>,
) -> Result<()> {
    envelope(datatype, &[integers, addresses, counts], datatypes, combiner)
}

fn envelope(datatype: DatatypeHandle, lengths: &[Wide], datatypes: Wide, combiner: Ptr<c_int>) -> Result<()> {
    let definition = &datatype.get()?.definition;
    lengths.iter().zip(numbers(definition)).try_for_each(|(out, array)| out.set(array.len() as Count))?;
    datatypes.set(definition.parts.len() as Count)?;
    combiner.set(definition.combiner)
}

pub fn type_get_contents(
    datatype: DatatypeHandle,
    max_integers: Count,
    max_addresses: Count,
    max_datatypes: Count,
    integers: ArrayMut<c_int>,
    addresses: ArrayMut<Count>,
    datatypes: ArrayMut<DatatypeHandle>,
) -> Result<()> {
    refuse_large(datatype)?;
    let no_counts = ArrayMut::over(&mut []);
    type_get_contents_c(
        datatype,
        max_integers,
        max_addresses,
        0,
        max_datatypes,
        integers,
        addresses,
        no_counts,
        datatypes,
    )
}

pub fn type_get_contents_c(
    datatype: DatatypeHandle,
    max_integers: Count,
    max_addresses: Count,
    max_counts: Count,
    max_datatypes: Count,
    integers: ArrayMut<c_int>,
    addresses: ArrayMut<Count>,
    counts: ArrayMut<Count>,
    datatypes: ArrayMut<DatatypeHandle>,
) -> Result<()> {
    let definition = &datatype.get()?.definition;
    let named = definition.combiner == MPI_COMBINER_NAMED;
    ensure!(!named, MPI_ERR_TYPE, "datatype {:#x} is a named one, and has no contents", datatype.bits());
    let [narrow, wide, large] = numbers(definition);
    for (name, room, needed) in [
        ("max_integers", max_integers, narrow.len()),
        ("max_addresses", max_addresses, wide.len()),
        ("max_large_counts", max_counts, large.len()),
        ("max_datatypes", max_datatypes, definition.parts.len()),
    ] {
        ensure!(room >= needed as Count, MPI_ERR_ARG, "{name} is {room}, but the datatype needs {needed}");
    }
    integers.write(narrow.into_iter().map(|value| value as c_int))?;
    addresses.write(wide)?;
    counts.write(large)?;
    datatypes.holds(definition.parts.len())?;
    for (index, part) in definition.parts.iter().enumerate() {
        datatypes.at(index).set(part.to_handle()?)?;
    }
    Ok(())
}
