//! Memory that shows when it is overrun, or used after its time, without a sanitizer.

use std::cell::RefCell;
use std::ptr::null_mut;

/// Whole pages on every supported machine.
const ROOM: usize = 64 << 10;
const GUARD: u8 = 0xee;
/// How many guard bytes lie on the side that has no guard page.
const MARGIN: usize = 256;

thread_local! {
    /// Mappings that are free again. Making one costs more than most inputs do.
    static SPARE: RefCell<Vec<*mut u8>> = const { RefCell::new(Vec::new()) };
}

/// Bytes with an inaccessible page at one end, and guard bytes at the other.
pub struct Guarded {
    room: *mut u8,
    pub start: *mut u8,
    pub len: usize,
    margin: *mut [u8; MARGIN],
    is_sealed: bool,
}

fn protect(room: *mut u8, access: i32) {
    // SAFETY: the room is ours, and no reference into it outlives a method's borrow.
    assert_eq!(unsafe { libc::mprotect(room.cast(), ROOM, access) }, 0);
}

fn map() -> *mut u8 {
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
    // SAFETY: a new mapping, at an address that the kernel picks.
    let all = unsafe { libc::mmap(null_mut(), 3 * ROOM, libc::PROT_NONE, flags, -1, 0) };
    assert_ne!(all, libc::MAP_FAILED);
    let room = all.cast::<u8>().wrapping_add(ROOM);
    protect(room, libc::PROT_READ | libc::PROT_WRITE);
    room
}

impl Guarded {
    pub fn new(len: usize, fill: u8, page_follows: bool) -> Guarded {
        assert!(len + MARGIN <= ROOM);
        let room = SPARE.with_borrow_mut(Vec::pop).unwrap_or_else(map);
        let (start, margin) = if page_follows { (ROOM - len, ROOM - len - MARGIN) } else { (0, len) };
        let (start, margin) = (room.wrapping_add(start), room.wrapping_add(margin).cast::<[u8; MARGIN]>());
        // SAFETY: both lie in the room.
        unsafe {
            start.write_bytes(fill, len);
            margin.write([GUARD; MARGIN]);
        }
        Guarded { room, start, len, margin, is_sealed: false }
    }

    pub fn bytes(&mut self) -> &mut [u8] {
        assert!(!self.is_sealed);
        // SAFETY: the bytes are accessible, and the code under test does not run during the borrow.
        unsafe { std::slice::from_raw_parts_mut(self.start, self.len) }
    }

    fn check(&self) {
        // SAFETY: callers know that the room is not sealed.
        assert!(unsafe { *self.margin == [GUARD; MARGIN] }, "a byte outside the buffer was written");
    }

    /// From now on, any access is a segmentation fault.
    pub fn seal(&mut self) {
        if !std::mem::replace(&mut self.is_sealed, true) {
            self.check();
            protect(self.room, libc::PROT_NONE);
        }
    }
}

impl Drop for Guarded {
    fn drop(&mut self) {
        if self.is_sealed {
            protect(self.room, libc::PROT_READ | libc::PROT_WRITE);
        } else if !std::thread::panicking() {
            self.check();
        }
        SPARE.with_borrow_mut(|spare| spare.push(self.room));
    }
}

/// Bytes that differ by place and by `seed`.
pub fn pattern(seed: usize, len: usize) -> &'static [u8] {
    static ALL: [u8; ROOM + 256] = {
        let (mut all, mut at) = ([0; ROOM + 256], 0);
        while at < all.len() {
            all[at] = ((at as u64 * at as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 56) as u8;
            at += 1;
        }
        all
    };
    &ALL[seed % 256..][..len]
}
