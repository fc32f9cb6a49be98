//! What the engine asks of the provider within a node, beyond what it asks of any.

use bytemuck::Pod;

use crate::{Key, Provider, Rank, Sink};

/// The provider between the ranks of one node.
///
/// The engine is generic over it, so these calls are not dispatched dynamically. They name a peer by its *place*:
/// its index in [`members`](LocalProvider::members).
pub trait LocalProvider: Provider + 'static {
    /// The ranks of the node, ascending.
    fn members(&self) -> Vec<Rank>;

    /// Sends a frame made of `head` and `len` bytes at `body`. Returns false if there is no room.
    ///
    /// # Safety
    /// `body` must be readable for `len` bytes.
    unsafe fn send<H: Pod>(&mut self, place: usize, head: H, body: *const u8, len: usize) -> bool;

    /// As [`send`](LocalProvider::send), with a body that `pack` writes. That is called only if there is room, and is
    /// given `len` writable bytes.
    fn send_packed<H: Pod>(&mut self, place: usize, head: H, len: usize, pack: impl FnOnce(*mut u8)) -> bool;

    /// Looks up to `tries` times for the next frame from `place`, and offers it to `take`. The frame is consumed
    /// only if that returns something.
    fn take_next<T>(&mut self, place: usize, tries: u32, take: impl FnOnce(&[u8]) -> Option<T>) -> Option<T>;

    /// As [`Provider::poll`], but may leave a peer's other frames for later when `enough` says so.
    fn poll_until<S: Sink>(&mut self, sink: &mut S, enough: impl FnMut(&mut S) -> bool) -> bool;

    /// Whether [remote memory](Provider::remote) works with the peer at `place`.
    fn can_copy(&mut self, place: usize) -> bool;

    /// Whether the memory that a peer's key names is shared, so that reading it is a plain copy.
    fn is_shared(&self, key: Key) -> bool;

    /// Whether several peers are copying for this rank, or have just been asked to.
    fn has_helpers(&self) -> bool;
}
