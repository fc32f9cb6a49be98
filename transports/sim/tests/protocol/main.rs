//! The UDP protocol alone, on virtual time.

mod delivery;
mod flow;
mod node;
mod paths;
