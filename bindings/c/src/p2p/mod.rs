//! Point-to-point communication.

pub mod buffered;
pub mod probes;
