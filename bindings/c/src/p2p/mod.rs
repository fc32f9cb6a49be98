//! Point-to-point communication.

pub mod buffered;
pub mod messages;
pub mod partitioned;
pub mod probes;
