//! MPI's datatypes, compiled to copy plans, and its reduction operations.
//!
//! A [`Datatype`] is three independent descriptions of one type map: where the bytes lie (`plan`),
//! what they hold (`signature`), and how far the type reaches (`bounds`). Each is as large as the
//! arguments that built it, however many elements those describe. A [`Buf`] shows memory of any
//! layout as a plain sequence of packed bytes, which is all that the layers above need to know.

mod array;
mod blocks;
mod bounds;
mod buf;
mod copy;
mod datatype;
mod element;
mod external;
mod plan;
mod reduce;
mod signature;

pub use array::{Distribution, Order, Slab, Spread};
pub use blocks::Blocks;
pub use buf::{Buf, Watcher};
pub use datatype::Datatype;
pub use element::Element;
pub use reduce::{Kernel, Op};

/// How deeply structures may nest. Copying recurses this far, so it must fit a small stack.
pub const MAX_DEPTH: usize = 1024;

/// Why a datatype cannot be built.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("the datatype's size or bounds do not fit in 63 bits")]
    Overflow,
    #[error("structures are nested more than {MAX_DEPTH} deep; list the members in one structure")]
    TooDeep,
    #[error("{0}")]
    Argument(String),
}

pub type Result<T> = std::result::Result<T, Error>;

/// `count` steps of `stride` bytes.
fn times(count: usize, stride: isize) -> Result<isize> {
    isize::try_from(count as i128 * stride as i128).map_err(|_| Error::Overflow)
}
