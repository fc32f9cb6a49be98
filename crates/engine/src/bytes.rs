//! Copies to and from a user's buffer that call no function for a few contiguous bytes.

use tramline_datatype::Buf;
use tramline_transport::copy::copy;

/// # Safety
/// As for [`Buf::read_raw`], unless there are no bytes.
#[inline(always)]
pub unsafe fn read(buf: &Buf, at: usize, to: *mut u8, len: usize) {
    // SAFETY: the range lies in `buf`, and `to` has room, by the caller's promise.
    unsafe {
        match buf.contiguous() {
            Some(start) => copy(start.wrapping_add(at), to, len),
            None if len == 0 => {}
            None => buf.read_raw(at, to, len),
        }
    }
}

/// # Safety
/// As for [`Buf::write_raw`], unless there are no bytes.
#[inline(always)]
pub unsafe fn write(buf: &Buf, at: usize, from: *const u8, len: usize) {
    // SAFETY: the range lies in `buf`, and `from` holds it, by the caller's promise.
    unsafe {
        match buf.contiguous() {
            Some(start) => copy(from, start.wrapping_add(at), len),
            None if len == 0 => {}
            None => buf.write_raw(at, from, len),
        }
    }
}

/// Says that all of `buf` is about to be written, so that fresh pages can come in bulk.
#[inline]
pub fn prepare_to_receive(buf: &Buf) {
    if let Some(start) = buf.contiguous() {
        tramline_transport::pages::prepare_to_fill(start as usize, buf.len());
    }
}
