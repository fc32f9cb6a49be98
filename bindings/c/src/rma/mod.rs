//! Windows.

use crate::prelude::*;

pub struct WinObject {
    pub extras: Extras,
}

impl Extended for WinObject {
    fn extras(&self) -> &Extras {
        &self.extras
    }
}
