//! Datatypes.

pub mod constructors;
pub mod contents;
mod definition;
mod lookup;
pub mod matching;
pub mod measures;
pub mod packing;
mod predefined;

pub use definition::Definition;
pub use lookup::{FIRST_PAGE, buffer, forget_plain_types, plain_bytes, plain_element, plain_run, stage};
pub use predefined::predefine;

use crate::attributes;
use crate::prelude::*;
use std::sync::atomic::{AtomicBool, Ordering};
use tramline_datatype::Datatype;

/// A datatype as the program holds it.
pub struct TypeObject {
    /// The definition's, one load nearer.
    pub layout: Datatype,
    pub committed: AtomicBool,
    pub extras: Extras,
    pub definition: Arc<Definition>,
}

impl TypeObject {
    fn new(definition: Arc<Definition>, committed: bool, extras: Extras) -> TypeObject {
        TypeObject { layout: definition.layout.clone(), committed: committed.into(), extras, definition }
    }
}

impl Extended for TypeObject {
    fn extras(&self) -> &Extras {
        &self.extras
    }
}

pub fn type_dup(old: DatatypeHandle, out: Ptr<DatatypeHandle>) -> Result<()> {
    out.checked()?;
    let original = old.get()?;
    let committed = original.committed.load(Ordering::Relaxed);
    let definition = Definition::derive(MPI_COMBINER_DUP, false, Vec::new(), &[old])?;
    let new = Handle::new(TypeObject::new(Arc::new(definition), committed, Extras::new()))?;
    attributes::copy(&original, new)?;
    out.set(new)
}

/// A type is compiled as it is built, so this only allows its use.
pub fn type_commit(datatype: Ptr<DatatypeHandle>) -> Result<()> {
    datatype.get()?.get()?.committed.store(true, Ordering::Relaxed);
    Ok(())
}

pub fn type_free(datatype: Ptr<DatatypeHandle>) -> Result<()> {
    let object = datatype.freeable()?;
    let (handle, derived) = (object.handle(), object.definition.permanent.get().is_none());
    ensure!(derived, MPI_ERR_TYPE, "the predefined datatype {:#x} cannot be freed", handle.bits());
    attributes::clear(handle)?;
    datatype.free()
}
