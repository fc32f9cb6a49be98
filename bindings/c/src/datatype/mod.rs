//! Datatypes.

mod lookup;
mod predefined;

pub use lookup::{buffer, plain_bytes};
pub use predefined::predefine;

use crate::prelude::*;
use std::sync::atomic::AtomicBool;
use tramline_datatype::Datatype;

pub struct TypeObject {
    pub layout: Datatype,
    pub committed: AtomicBool,
    pub extras: Extras,
}

impl Extended for TypeObject {
    fn extras(&self) -> &Extras {
        &self.extras
    }
}
