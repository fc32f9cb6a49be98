//! Counts the heap that each rank has taken, whether ranks are threads or the ideal network's coroutines.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::ptr::null;

use tramline_sim::ideal;

/// The bytes that a coroutine holds, and the most that it has held.
#[derive(Default)]
pub struct Account {
    held: Cell<usize>,
    peak: Cell<usize>,
}

impl Account {
    /// The most since the last call of this.
    pub fn take_peak(&self) -> usize {
        self.peak.replace(self.held.get())
    }
}

thread_local! {
    /// The bytes allocated less those freed.
    static TAKEN: Cell<isize> = const { Cell::new(0) };
    static ACCOUNTS: Cell<&'static [Account]> = const { Cell::new(&[]) };
}

/// An allocator that notes before each block which account pays for it.
struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// The layout with the note, and where the caller's bytes start in it.
fn noted(layout: Layout) -> (Layout, usize) {
    Layout::new::<*const Account>().extend(layout).unwrap()
}

unsafe fn charge(layout: Layout, allocate: impl FnOnce(Layout) -> *mut u8) -> *mut u8 {
    let (whole, offset) = noted(layout);
    let start = allocate(whole);
    if start.is_null() {
        return start;
    }
    TAKEN.set(TAKEN.get() + layout.size() as isize);
    let account = ideal::running().and_then(|rank| ACCOUNTS.get().get(rank as usize));
    if let Some(Account { held, peak }) = account {
        held.set(held.get() + layout.size());
        peak.set(peak.get().max(held.get()));
    }
    unsafe {
        start.cast::<*const Account>().write(account.map_or(null(), std::ptr::from_ref));
        start.add(offset)
    }
}

unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        unsafe { charge(layout, |whole| System.alloc(whole)) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        unsafe { charge(layout, |whole| System.alloc_zeroed(whole)) }
    }

    unsafe fn dealloc(&self, bytes: *mut u8, layout: Layout) {
        TAKEN.set(TAKEN.get() - layout.size() as isize);
        let (whole, offset) = noted(layout);
        unsafe {
            let account = bytes.sub(offset).cast::<*const Account>().read();
            // Another thread's accounts are not this one's to touch.
            if ACCOUNTS.get().as_ptr_range().contains(&account) {
                (*account).held.update(|held| held - layout.size());
            }
            System.dealloc(bytes.sub(offset), whole)
        }
    }
}

/// What this thread has allocated and not freed. One thread's may be another's to free, so only sums
/// over threads are exact.
pub fn taken() -> isize {
    TAKEN.get()
}

/// Opens an account for each rank of this thread's next run on the ideal network.
pub fn open_accounts(ranks: usize) -> &'static [Account] {
    ACCOUNTS.set((0..ranks).map(|_| Account::default()).collect::<Vec<_>>().leak());
    ACCOUNTS.get()
}
