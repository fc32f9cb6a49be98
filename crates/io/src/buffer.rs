//! The user's buffer, as a stream of bytes in the file's representation.

use std::slice;

use tramline_datatype::{Buf, Datatype};
use tramline_runtime::Result;

/// No element is larger.
const MAX_ELEMENT: usize = 32;

/// A cursor in the user's buffer, for one transfer in one direction. Its caller asks for no more bytes than the buffer has.
pub(crate) struct UserBuffer {
    buf: Buf,
    /// The buffer's type, if the file is in external32.
    external: Option<Datatype>,
    /// Packed bytes of `buf` that have been used.
    pub done: usize,
    /// File bytes on their way. A conversion leaves some here between calls.
    staging: Vec<u8>,
    /// How much of `staging` the last call of `take` lent.
    lent: usize,
}

impl UserBuffer {
    /// # Safety
    /// `buf` stays valid for the transfer's direction, and nothing else uses it, while this lives.
    pub unsafe fn new(buf: Buf, external: Option<Datatype>) -> UserBuffer {
        UserBuffer { buf, external, done: 0, staging: Vec::new(), lent: 0 }
    }

    /// Whether `take` and `fill` use the buffer in place, so that any length is cheap.
    pub fn is_direct(&self) -> bool {
        self.external.is_none() && self.buf.contiguous().is_some()
    }

    /// Claims the next `len` packed bytes, and gives their offset.
    fn advance(&mut self, len: usize) -> usize {
        assert!(len <= self.buf.len() - self.done, "a transfer overran its buffer");
        self.done += len;
        self.done - len
    }

    /// The next `len` bytes to write; not none.
    pub fn take(&mut self, len: usize) -> &[u8] {
        let Some(ty) = &self.external else {
            let offset = self.advance(len);
            if let Some(start) = self.buf.contiguous() {
                // SAFETY: the range lies within the buffer, which `new` was promised.
                return unsafe { slice::from_raw_parts(start.add(offset), len) };
            }
            self.staging.resize(len, 0);
            // SAFETY: `advance` checked the range, and `new` was promised a buffer that can be read.
            unsafe { self.buf.read(offset, &mut self.staging) };
            return &self.staging;
        };
        self.staging.drain(..std::mem::replace(&mut self.lent, len));
        let mut native = Vec::new();
        while self.staging.len() < len && self.done < self.buf.len() {
            native.resize((len - self.staging.len() + MAX_ELEMENT).min(self.buf.len() - self.done), 0);
            // SAFETY: the length was just cut to what remains of the buffer.
            unsafe { self.buf.read(self.done, &mut native) };
            self.done += ty.to_external(self.done, &native, &mut self.staging);
        }
        &self.staging[..len]
    }

    /// Lends `read` room for the next `len` bytes, not none, and keeps as many as it says it gave.
    pub fn fill(&mut self, len: usize, read: impl FnOnce(&mut [u8]) -> Result<usize>) -> Result<usize> {
        if let (Some(start), None) = (self.buf.contiguous(), &self.external) {
            let offset = self.advance(len);
            // SAFETY: the range lies within the buffer, which `new` was promised.
            let got = read(unsafe { slice::from_raw_parts_mut(start.add(offset), len) })?;
            self.done = offset + got;
            return Ok(got);
        }
        let (mut staging, mut native) = (std::mem::take(&mut self.staging), Vec::new());
        let kept = staging.len();
        staging.resize(kept + len, 0);
        let got = read(&mut staging[kept..])?;
        staging.truncate(kept + got);
        let (used, packed) = match &self.external {
            Some(ty) => (ty.from_external(self.done, &staging, &mut native), &native),
            None => (got, &staging),
        };
        let offset = self.advance(packed.len());
        // SAFETY: `advance` checked the range, and `new` was promised a buffer that can be written.
        unsafe { self.buf.write(offset, packed) };
        staging.drain(..used);
        self.staging = staging;
        Ok(got)
    }
}
