//! Files.

use crate::prelude::*;

pub struct FileObject {
    pub extras: Extras,
}

impl Extended for FileObject {
    fn extras(&self) -> &Extras {
        &self.extras
    }
}
