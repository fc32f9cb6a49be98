//! Sizes, bounds, element counts and addresses.

use crate::prelude::*;

pub fn type_size(datatype: DatatypeHandle, out: Wide) -> Result<()> {
    out.set_or_undefined(Some(datatype.get()?.layout.size() as Count))
}

pub fn type_get_extent(datatype: DatatypeHandle, lb: Ptr<Count>, extent: Ptr<Count>) -> Result<()> {
    type_lb(datatype, lb)?;
    type_extent(datatype, extent)
}

pub fn type_get_true_extent(datatype: DatatypeHandle, lb: Ptr<Count>, extent: Ptr<Count>) -> Result<()> {
    let layout = &datatype.get()?.layout;
    lb.set(layout.true_lb() as Count)?;
    extent.set(layout.true_extent() as Count)
}

pub fn type_extent(datatype: DatatypeHandle, out: Ptr<Count>) -> Result<()> {
    out.set(datatype.get()?.layout.extent() as Count)
}

pub fn type_lb(datatype: DatatypeHandle, out: Ptr<Count>) -> Result<()> {
    out.set(datatype.get()?.layout.lb() as Count)
}

pub fn type_ub(datatype: DatatypeHandle, out: Ptr<Count>) -> Result<()> {
    out.set(datatype.get()?.layout.ub() as Count)
}

pub fn get_elements(status: Input<CStatus>, datatype: DatatypeHandle, out: Wide) -> Result<()> {
    let elements = datatype.get()?.layout.elements_in(status.given()?.bytes());
    out.set_or_undefined(elements.map(|elements| elements as Count))
}

pub fn status_set_elements(status: Ptr<CStatus>, datatype: DatatypeHandle, elements: Count) -> Result<()> {
    let Some(bytes) = datatype.get()?.layout.bytes_of(count(elements)?) else {
        fail!(MPI_ERR_COUNT, "no message of this datatype holds {elements} elements")
    };
    status.update(|status| status.set_bytes(bytes))
}

pub fn get_address(location: Address, out: Ptr<Count>) -> Result<()> {
    out.set(location.expose_provenance() as Count)
}

pub fn aint_add(base: Count, displacement: Count) -> Count {
    base.wrapping_add(displacement)
}

pub fn aint_diff(first: Count, second: Count) -> Count {
    first.wrapping_sub(second)
}
