//! Copies to and from a user's buffer that call no function for a few contiguous bytes.

use tramline_datatype::Buf;
use tramline_shm::copy;

/// # Safety
/// As for [`Buf::read_raw`].
#[inline(always)]
pub unsafe fn read(buf: &Buf, at: usize, to: *mut u8, len: usize) {
    // SAFETY: the caller's promise.
    unsafe {
        match buf.contiguous() {
            Some(start) => copy(start.wrapping_add(at), to, len),
            None => buf.read_raw(at, to, len),
        }
    }
}

/// # Safety
/// As for [`Buf::write`], unless there are no bytes.
#[inline(always)]
pub unsafe fn write(buf: &Buf, at: usize, bytes: &[u8]) {
    // SAFETY: the caller's promise.
    unsafe {
        match buf.contiguous() {
            Some(start) => copy(bytes.as_ptr(), start.wrapping_add(at), bytes.len()),
            None if bytes.is_empty() => {}
            None => buf.write(at, bytes),
        }
    }
}

/// Says that all of `buf` is about to be written, so that fresh pages can come in bulk.
#[inline]
pub fn prepare_to_receive(buf: &Buf) {
    if let Some(start) = buf.contiguous() {
        tramline_shm::prepare_to_fill(start as usize, buf.len());
    }
}
