//! The cache on the real kernel, with numbers for registrations. The verbs provider's tests check the
//! bytes that a device moves.

use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, MutexGuard};

use crate::Access::{self, Read, ReadWrite};
use crate::RegionId;

use crate::regcache::Cache;

/// A registration is a clone of this, so its count tells how many are alive.
type Token = Arc<()>;

fn pages(count: usize) -> usize {
    count * rustix::param::page_size()
}

fn map(at: *mut u8, len: usize, flags: i32) -> *mut u8 {
    let (protection, flags) = (libc::PROT_READ | libc::PROT_WRITE, flags | libc::MAP_ANONYMOUS);
    // SAFETY: the tests pass only addresses that they own.
    let start = unsafe { libc::mmap(at.cast(), len, protection, flags, -1, 0) };
    assert_ne!(start, libc::MAP_FAILED);
    start.cast()
}

fn private(count: usize) -> *mut u8 {
    map(null_mut(), pages(count), libc::MAP_PRIVATE)
}

fn replace(at: *mut u8) {
    map(at, pages(1), libc::MAP_PRIVATE | libc::MAP_FIXED);
}

fn hold(cache: &mut Cache<Token>, start: *mut u8, len: usize, access: Access) -> RegionId {
    cache.acquire(start, len, access, |_, _| Ok::<_, ()>(Token::default())).unwrap()
}

fn is_hit(cache: &mut Cache<Token>, start: *mut u8, len: usize, access: Access) -> bool {
    let before = cache.stats().hits;
    let id = hold(cache, start, len, access);
    cache.release(id);
    cache.stats().hits > before
}

/// One test at a time, since a fork or a flood of changes empties every cache in the process.
fn turn() -> Option<MutexGuard<'static, ()>> {
    static TURN: Mutex<()> = Mutex::new(());
    let turn = TURN.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
    let mut cache = Cache::new(usize::MAX);
    hold(&mut cache, private(1), 1, Read);
    if cache.stats().unwatched > 0 {
        assert!(std::env::var_os("CI").is_none(), "userfaultfd cannot watch memory here");
        eprintln!("skipped: userfaultfd cannot watch memory here");
        return None;
    }
    Some(turn)
}

#[test]
fn a_registration_serves_what_it_covers_and_allows() {
    let Some(_turn) = turn() else { return };
    let (mut cache, memory) = (Cache::new(usize::MAX), private(8));
    assert!(!is_hit(&mut cache, memory.wrapping_add(5), pages(2), Read));
    assert!(is_hit(&mut cache, memory, pages(3), Read));
    assert!(!is_hit(&mut cache, memory, pages(3) + 1, Read));
    assert!(!is_hit(&mut cache, memory, pages(4), ReadWrite));
    assert!(is_hit(&mut cache, memory.wrapping_add(pages(1)), 1, Read));
    assert_eq!(cache.stats().pinned, pages(4) as u64, "the larger replaces the smaller");
}

#[test]
fn each_kind_of_change_reaches_every_cache() {
    let Some(_turn) = turn() else { return };
    // SAFETY: each changes one page that the test owns.
    let changes: [fn(*mut u8); 4] = unsafe {
        [
            replace,
            |page| assert_eq!(libc::madvise(page.cast(), pages(1), libc::MADV_DONTNEED), 0),
            |page| assert_eq!(libc::madvise(page.cast(), pages(1), libc::MADV_FREE), 0),
            |page| {
                let flags = libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED | libc::MREMAP_DONTUNMAP;
                assert_ne!(
                    libc::mremap(page.cast(), pages(1), pages(1), flags, private(1)),
                    libc::MAP_FAILED
                );
            },
        ]
    };
    for change in changes {
        let (mut caches, memory) = ([Cache::new(usize::MAX), Cache::new(usize::MAX)], private(8));
        let other = memory.wrapping_add(pages(4));
        // The second lap shows that the new pages are watched too.
        for _ in 0..3 {
            for cache in &mut caches {
                assert!(!is_hit(cache, memory, pages(3), ReadWrite));
                assert!(is_hit(cache, memory, pages(3), ReadWrite));
                is_hit(cache, other, 1, Read);
            }
            change(memory.wrapping_add(pages(1)));
            assert!(caches.iter_mut().all(|cache| is_hit(cache, other, 1, Read)));
        }
    }
}

#[test]
fn a_new_mapping_is_noticed_even_if_the_kernel_overlooks_it() {
    let Some(_turn) = turn() else { return };
    for is_touched in [false, true] {
        let (mut cache, memory) = (Cache::new(usize::MAX), private(8));
        cache.overlook_changes();
        if is_touched {
            // SAFETY: the test owns these pages.
            unsafe { memory.write_bytes(7, pages(8)) };
        }
        assert!(!is_hit(&mut cache, memory, pages(3), ReadWrite));
        assert!(is_hit(&mut cache, memory, pages(3), ReadWrite));
        replace(memory.wrapping_add(pages(1)));
        cache.overlook_changes();
        assert!(!is_hit(&mut cache, memory, pages(3), ReadWrite));
        // SAFETY: the first page is still mapped.
        assert_eq!(unsafe { memory.read() }, if is_touched { 7 } else { 0 });
    }
}

#[test]
fn a_cache_with_no_budget_keeps_and_watches_nothing() {
    let (mut cache, memory) = (Cache::new(0), private(1));
    assert!(!is_hit(&mut cache, memory, 1, Read) && !is_hit(&mut cache, memory, 1, Read));
    assert_eq!((cache.stats().unwatched, cache.stats().pinned), (2, 0));
}

#[test]
fn a_held_registration_outlives_its_memory_but_serves_nobody_else() {
    let Some(_turn) = turn() else { return };
    let (mut cache, memory) = (Cache::new(usize::MAX), private(1));
    let id = hold(&mut cache, memory, 1, Read);
    let token = cache.get(id).clone();
    replace(memory);
    assert!(!is_hit(&mut cache, memory, 1, Read));
    assert_eq!(Arc::strong_count(&token), 2);
    cache.release(id);
    assert_eq!(Arc::strong_count(&token), 1);
}

#[test]
fn watching_leaves_a_mapping_whole() {
    let Some(_turn) = turn() else { return };
    let (mut cache, memory) = (Cache::new(usize::MAX), private(8));
    is_hit(&mut cache, memory.wrapping_add(pages(2)), 1, Read);
    // SAFETY: the test owns the mapping.
    let grown = unsafe { libc::mremap(memory.cast(), pages(8), pages(64), libc::MREMAP_MAYMOVE) };
    assert_ne!(grown, libc::MAP_FAILED);
}

#[test]
fn shared_memory_is_not_kept() {
    let Some(_turn) = turn() else { return };
    let (mut cache, memory) = (Cache::new(usize::MAX), map(null_mut(), pages(1), libc::MAP_SHARED));
    assert!((0..200).all(|_| !is_hit(&mut cache, memory, 1, Read)));
    assert_eq!((cache.stats().unwatched, cache.stats().pinned), (200, 0));
}

#[test]
fn the_least_recently_used_goes_first_and_all_go_before_a_refusal() {
    let Some(_turn) = turn() else { return };
    let (mut cache, memory) = (Cache::new(pages(2)), private(4));
    let page = |index| memory.wrapping_add(pages(index));
    let hits = [0, 1, 0, 2, 0, 1].map(|index| is_hit(&mut cache, page(index), 1, Read));
    assert_eq!(hits, [false, false, true, false, true, false]);
    assert_eq!(cache.stats().peak_pinned, pages(2) as u64);
    let mut answers = vec![Ok(Token::default()), Err(())];
    cache.acquire(page(3), 1, Read, |_, _| answers.pop().unwrap()).unwrap();
    assert_eq!(cache.stats().pinned, pages(1) as u64);
    assert_eq!(cache.acquire(page(0), 1, Read, |_, _| Err("full")), Err("full"));
}

#[test]
fn a_change_is_not_lost_in_a_flood() {
    let Some(_turn) = turn() else { return };
    let (mut cache, memory) = (Cache::new(usize::MAX), private(2));
    is_hit(&mut cache, memory, 1, Read);
    replace(memory);
    for _ in 0..crate::regcache::watcher::LOG {
        // SAFETY: the test owns the page.
        unsafe { libc::madvise(memory.add(pages(1)).cast(), pages(1), libc::MADV_DONTNEED) };
    }
    assert!(!is_hit(&mut cache, memory, 1, Read));
}

#[test]
fn a_change_counts_before_its_thread_has_returned() {
    let Some(_turn) = turn() else { return };
    let (mut cache, memory) = (Cache::new(usize::MAX), private(1));
    let (asked, stop, address) = (AtomicUsize::new(0), AtomicBool::new(false), memory as usize);
    let stale = std::thread::scope(|scope| {
        scope.spawn(|| {
            while !stop.load(SeqCst) {
                match asked.swap(0, SeqCst) {
                    0 => std::thread::yield_now(),
                    _ => replace(address as *mut u8),
                }
            }
        });
        let stale = (0..200).any(|_| {
            // SAFETY: the page is always mapped; it reads as zero once it has been replaced.
            unsafe {
                memory.write_volatile(1);
                is_hit(&mut cache, memory, 1, Read);
                asked.store(1, SeqCst);
                while memory.read_volatile() == 1 {
                    std::thread::yield_now();
                }
            }
            is_hit(&mut cache, memory, 1, Read)
        });
        stop.store(true, SeqCst);
        stale
    });
    assert!(!stale);
}

#[test]
fn a_fork_empties_the_cache_and_the_child_leaves_the_parents_registrations_alone() {
    let Some(_turn) = turn() else { return };
    let (mut cache, memory) = (Cache::new(usize::MAX), private(1));
    let id = hold(&mut cache, memory, 1, Read);
    let token = cache.get(id).clone();
    cache.release(id);
    // SAFETY: the child ends by `_exit`, or by the alarm.
    let status = unsafe {
        let child = libc::fork();
        if child == 0 {
            libc::alarm(60);
            let first = [(); 2].map(|()| is_hit(&mut cache, memory, 1, Read));
            replace(memory);
            let right = first == [false, true] && !is_hit(&mut cache, memory, 1, Read);
            drop(cache);
            libc::_exit(i32::from(!right || Arc::strong_count(&token) != 2));
        }
        let mut status = -1;
        libc::waitpid(child, &mut status, 0);
        status
    };
    assert_eq!(status, 0);
    assert!(!is_hit(&mut cache, memory, 1, Read));
    assert_eq!(Arc::strong_count(&token), 1);
}
