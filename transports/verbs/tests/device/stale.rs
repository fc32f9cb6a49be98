//! The device moves the right bytes after a registered buffer's pages have changed, and only because the
//! cache notices: with invalidation switched off, each case must go wrong.

use std::io::{Read, Write};

use tramline_transport::{Access, Key};
use tramline_verbs::Verbs;

use crate::pair::{Pair, config, counter, fill, holds, map};

const LEN: usize = 256 << 10;

fn pair(invalidating: bool) -> Pair {
    let mut pair = Pair::new(|rank| config(rank, Some("rxe0")));
    if !invalidating {
        pair.ranks.iter_mut().for_each(Verbs::switch_off_invalidation);
    }
    // What connecting allocates must not land in a hole that a test has made.
    pair.connect();
    pair
}

/// `change` must put new pages at the address of a buffer from `make`.
fn check(make: fn() -> *mut u8, change: fn(*mut u8)) {
    for (invalidating, sending) in [(true, true), (true, false), (false, true), (false, false)] {
        let (mut pair, steady) = (pair(invalidating), map(LEN, 0));
        let changing = make();
        let (from, to) = if sending { (changing, steady) } else { (steady, changing) };
        let mut arrives = |byte| {
            fill(from, LEN, byte);
            fill(to, LEN, 0);
            pair.copy(from, to, LEN).unwrap();
            holds(to, LEN, byte)
        };
        assert!(arrives(1) && arrives(2));
        change(changing);
        assert_eq!(arrives(3), invalidating, "invalidating: {invalidating}, sending: {sending}");
        assert_eq!(
            counter(&pair.ranks[usize::from(!sending)], "cache_hits"),
            if invalidating { 1 } else { 2 }
        );
    }
}

fn mapped() -> *mut u8 {
    map(LEN, 0)
}

fn map_again(start: *mut u8) {
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_FIXED_NOREPLACE;
    // SAFETY: it replaces nothing.
    let again = unsafe { libc::mmap(start.cast(), LEN, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0) };
    assert_eq!(again, start.cast());
}

#[test]
fn munmap_and_a_new_mapping() {
    check(mapped, |start| {
        // SAFETY: the test owns the mapping.
        assert_eq!(unsafe { libc::munmap(start.cast(), LEN) }, 0);
        map_again(start);
    });
}

#[test]
fn mremap_away_and_over() {
    fn relocate(from: *mut u8, to: *mut u8) {
        // SAFETY: the test owns both mappings.
        let moved =
            unsafe { libc::mremap(from.cast(), LEN, LEN, libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED, to) };
        assert_eq!(moved, to.cast());
    }
    check(mapped, |start| {
        relocate(start, mapped());
        map_again(start);
    });
    check(mapped, |start| relocate(mapped(), start));
}

#[test]
fn madv_dontneed_on_one_page() {
    check(mapped, |start| {
        // SAFETY: the test owns the mapping.
        assert_eq!(unsafe { libc::madvise(start.add(8192).cast(), 4096, libc::MADV_DONTNEED) }, 0)
    });
}

#[test]
fn free_and_malloc() {
    // glibc gives a block this large a mapping of its own, whatever it has seen before.
    const BLOCK: usize = 65 << 20;
    // SAFETY: the block is freed once.
    unsafe {
        check(
            || libc::malloc(BLOCK).cast(),
            |start| {
                libc::free(start.cast());
                assert_eq!(std::hint::black_box(libc::malloc(BLOCK)), start.cast());
            },
        );
    }
}

#[test]
fn the_heap_shrinks_and_grows_again() {
    // SAFETY: tests run on a thread with an arena of its own, so nothing else moves the break meanwhile.
    unsafe {
        check(
            || libc::sbrk(LEN as isize).cast(),
            |start| {
                libc::sbrk(-(LEN as isize));
                assert_eq!(libc::sbrk(LEN as isize), start.cast());
            },
        );
    }
}

/// The child offers its copy of a buffer that the parent has registered, and the parent goes on with its own.
#[test]
fn fork() {
    for invalidating in [true, false] {
        let (mut pair, buffer, seen) = (pair(invalidating), map(LEN, 1), map(LEN, 0));
        pair.copy(seen, buffer, LEN).unwrap();
        let (mut parent_end, mut child_end) = std::os::unix::net::UnixStream::pair().unwrap();
        // SAFETY: the child ends by `_exit`, or by the alarm.
        let child = unsafe { libc::fork() };
        if child == 0 {
            // SAFETY: the alarm only ends this child, should it hang.
            unsafe { libc::alarm(120) };
            fill(buffer, LEN, 2);
            child_end.write_all(&pair.register(1, buffer, LEN, Access::ReadWrite).key.0).unwrap();
            _ = child_end.read(&mut [0]);
            // SAFETY: the child must not run the parent's destructors.
            unsafe { libc::_exit(0) };
        }
        drop(child_end);
        let mut key = Key::default();
        parent_end.read_exact(&mut key.0).unwrap();
        pair.fetch(key, buffer, seen, LEN).unwrap();
        assert_eq!(holds(seen, LEN, 2), invalidating);

        fill(seen, LEN, 3);
        fill(buffer, LEN, 0);
        pair.copy(seen, buffer, LEN).unwrap();
        assert!(holds(buffer, LEN, 3));
        parent_end.write_all(&[0]).unwrap();
        // SAFETY: the child is ours.
        assert_eq!(unsafe { libc::waitpid(child, std::ptr::null_mut(), 0) }, child);
    }
}
