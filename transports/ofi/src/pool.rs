//! Message buffers, which grow in blocks as they are needed.

use std::ptr::NonNull;

use tramline_transport::{Access, Rank};

use crate::fabric::{Code, Context, Endpoint, Registration};

const BLOCK: usize = 16;

/// What an operation that libfabric has is for.
#[derive(Clone, Copy)]
pub enum Operation {
    /// A send from this buffer, or a receive into it.
    Message(Buffer),
    /// The piece of a transfer in this slot.
    Piece(usize),
}

/// The index of a buffer in its pool.
#[derive(Clone, Copy)]
pub struct Buffer(u32);

/// Who has a buffer: this rank, or libfabric for a send or a receive.
#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Ours,
    Sending(Rank),
    Receiving,
}

/// Memory that libfabric may use behind our back, so no reference covers it all.
struct Block {
    bytes: NonNull<[u8]>,
    contexts: Vec<Context<Operation>>,
}

// SAFETY: a block owns its bytes.
unsafe impl Send for Block {}

impl Drop for Block {
    fn drop(&mut self) {
        // SAFETY: the mapping is ours, and the endpoint is closed before a pool's blocks are dropped.
        unsafe { libc::munmap(self.bytes.as_ptr().cast(), self.bytes.len()) };
    }
}

/// Pages that take no memory until they are used, and that share no mapping with the application's heap.
fn map(len: usize) -> Result<NonNull<[u8]>, Code> {
    let (protection, flags) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
    // SAFETY: a new mapping at no fixed address changes no memory.
    let start = unsafe { libc::mmap(std::ptr::null_mut(), len, protection, flags, -1, 0) };
    let start = NonNull::new(start).filter(|_| start != libc::MAP_FAILED).ok_or(Code::NO_MEMORY)?;
    Ok(NonNull::slice_from_raw_parts(start.cast(), len))
}

/// Must be dropped after the endpoint that it is used with.
pub struct Pool {
    registrations: Vec<Registration>,
    blocks: Vec<Block>,
    states: Vec<State>,
    free: Vec<Buffer>,
    size: usize,
    most: usize,
}

impl Pool {
    /// Up to `most` buffers of `size` bytes.
    pub fn new(size: usize, most: usize) -> Pool {
        Pool {
            registrations: Vec::new(),
            blocks: Vec::new(),
            states: Vec::new(),
            free: Vec::new(),
            size,
            most,
        }
    }

    #[inline]
    pub fn buffer_size(&self) -> usize {
        self.size
    }

    pub fn total_bytes(&self) -> usize {
        self.states.len() * self.size
    }

    #[cold]
    fn grow(&mut self, endpoint: &mut Endpoint<Operation>) -> Result<Buffer, Code> {
        let first = self.states.len();
        if first >= self.most {
            return Err(Code::AGAIN);
        }
        let buffers = (first..first + BLOCK).map(|index| Buffer(index as u32));
        let block = Block {
            bytes: map(BLOCK * self.size)?,
            contexts: buffers.clone().map(|buffer| Context::new(Operation::Message(buffer))).collect(),
        };
        if endpoint.facts().pins {
            // SAFETY: the block outlives its registration.
            let made = unsafe {
                endpoint.register(block.bytes.as_ptr().cast(), block.bytes.len(), Access::ReadWrite, false)
            };
            self.registrations.push(made?);
        }
        self.blocks.push(block);
        self.states.resize(first + BLOCK, State::Ours);
        self.free.extend(buffers.skip(1).rev());
        Ok(Buffer(first as u32))
    }

    #[inline]
    pub fn take(&mut self, endpoint: &mut Endpoint<Operation>) -> Result<Buffer, Code> {
        self.free.pop().map_or_else(|| self.grow(endpoint), Ok)
    }

    #[inline]
    pub fn give_back(&mut self, buffer: Buffer) {
        self.free.push(buffer);
    }

    #[inline]
    fn locate(&self, buffer: Buffer, len: usize) -> NonNull<[u8]> {
        let index = buffer.0 as usize;
        assert!(self.states[index] == State::Ours && len <= self.size);
        // SAFETY: a block holds `BLOCK` buffers.
        let start = unsafe { self.blocks[index / BLOCK].bytes.cast::<u8>().add(index % BLOCK * self.size) };
        NonNull::slice_from_raw_parts(start, len)
    }

    /// The first `len` bytes of a buffer that libfabric does not have.
    #[inline]
    pub fn bytes(&mut self, buffer: Buffer, len: usize) -> &mut [u8] {
        // SAFETY: `locate` checks that the buffer is ours, and the pool is borrowed.
        unsafe { self.locate(buffer, len).as_mut() }
    }

    /// Hands a buffer to libfabric until [`Pool::reclaim`]: to send `len` bytes to a rank at an address,
    /// or with `None` to receive.
    #[inline]
    pub fn post(
        &mut self,
        endpoint: &mut Endpoint<Operation>,
        buffer: Buffer,
        len: usize,
        to: Option<(Rank, u64)>,
    ) -> Result<(), Code> {
        let index = buffer.0 as usize;
        let context = &self.blocks[index / BLOCK].contexts[index % BLOCK];
        let (bytes, registration) = (self.locate(buffer, len), self.registrations.get(index / BLOCK));
        // SAFETY: nothing here moves, and the state keeps us from the buffer until it is reclaimed.
        unsafe { endpoint.message(to.map(|to| to.1), bytes, registration, context) }?;
        self.states[index] = to.map_or(State::Receiving, |to| State::Sending(to.0));
        Ok(())
    }

    /// Takes note that a buffer's operation has completed. Returns the rank that it was sent to, if any.
    #[inline]
    pub fn reclaim(&mut self, buffer: Buffer) -> Option<Rank> {
        match std::mem::replace(&mut self.states[buffer.0 as usize], State::Ours) {
            State::Sending(rank) => Some(rank),
            _ => None,
        }
    }
}
