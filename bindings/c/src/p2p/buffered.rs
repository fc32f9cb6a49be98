use crate::prelude::*;
pub struct Attached;
impl Attached {
    pub const fn new() -> Attached {
        Attached
    }
    pub fn flush(&self) -> Result<()> {
        Ok(())
    }
}
pub fn flush_all() -> Result<()> {
    Ok(())
}
