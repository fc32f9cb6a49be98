//! The user's buffer, as a stream of bytes in the file's representation.

use std::slice;

use tramline_datatype::{Buf, Datatype};
use tramline_runtime::Result;

/// No element is larger.
const MAX_ELEMENT: usize = 32;

/// Serves one transfer, in one direction. Its caller asks for no more bytes than the buffer has.
pub(crate) struct Data {
    buf: Buf,
    /// The buffer's type, if the file is in external32.
    external: Option<Datatype>,
    /// Packed bytes of `buf` that have been used.
    pub done: usize,
    /// File bytes on their way. A conversion leaves some here between calls.
    stage: Vec<u8>,
    /// How much of `stage` the last call of `take` lent.
    lent: usize,
}

impl Data {
    /// # Safety
    /// `buf` stays valid for the transfer's direction, and nothing else uses it, while this lives.
    pub unsafe fn new(buf: Buf, external: Option<Datatype>) -> Data {
        Data { buf, external, done: 0, stage: Vec::new(), lent: 0 }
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
            self.stage.resize(len, 0);
            // SAFETY: as above.
            unsafe { self.buf.read(offset, &mut self.stage) };
            return &self.stage;
        };
        self.stage.drain(..std::mem::replace(&mut self.lent, len));
        let mut native = Vec::new();
        while self.stage.len() < len && self.done < self.buf.len() {
            native.resize((len - self.stage.len() + MAX_ELEMENT).min(self.buf.len() - self.done), 0);
            // SAFETY: the length was just cut to what remains of the buffer.
            unsafe { self.buf.read(self.done, &mut native) };
            self.done += ty.to_external(self.done, &native, &mut self.stage);
        }
        &self.stage[..len]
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
        let (mut stage, mut native) = (std::mem::take(&mut self.stage), Vec::new());
        let kept = stage.len();
        stage.resize(kept + len, 0);
        let got = read(&mut stage[kept..])?;
        stage.truncate(kept + got);
        let (used, packed) = match &self.external {
            Some(ty) => (ty.from_external(self.done, &stage, &mut native), &native),
            None => (got, &stage),
        };
        let offset = self.advance(packed.len());
        // SAFETY: as above.
        unsafe { self.buf.write(offset, packed) };
        stage.drain(..used);
        self.stage = stage;
        Ok(got)
    }
}
