//! Matching messages with receives in MPI's order, in constant time at any depth.
//!
//! Both queues index lazily: an entry is hashed only once a search has had to pass over it. Traffic that
//! arrives in the order of its receives is never hashed.

mod posted;
mod table;
#[cfg(test)]
mod tests;
mod unexpected;

use bytemuck::{Pod, Zeroable};

pub use posted::{Indexed, Posted};
pub use unexpected::Unexpected;

/// Stands for every source in a receive.
pub const ANY_SOURCE: i32 = -1;
/// Stands for every tag in a receive.
pub const ANY_TAG: i32 = -2;

/// The end of a linked list.
const END: u32 = u32::MAX;
/// The ways to use the two wildcards.
const SHAPES: usize = 4;

/// What a message is matched by. In a receive, the source and the tag may be wildcards.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Envelope {
    /// Keeps communicators apart.
    pub context: u64,
    /// The sender's rank in the communicator.
    pub source: i32,
    /// The user's tag.
    pub tag: i32,
}

impl Envelope {
    /// Whether a receive for `self` takes `message`.
    #[inline(always)]
    pub fn accepts(self, message: Envelope) -> bool {
        self.context == message.context
            && (self.source == message.source || self.source == ANY_SOURCE)
            && (self.tag == message.tag || self.tag == ANY_TAG)
    }

    fn shape(self) -> usize {
        usize::from(self.source == ANY_SOURCE) | usize::from(self.tag == ANY_TAG) << 1
    }

    /// The one receive of this shape that takes the message `self`.
    fn widened(self, shape: usize) -> Envelope {
        let source = if shape & 1 == 0 { self.source } else { ANY_SOURCE };
        Envelope { source, tag: if shape & 2 == 0 { self.tag } else { ANY_TAG }, ..self }
    }
}
