//! Sends long GSO batches from pages that are used again and again.
//!
//! `sendmsg` has the kernel allocate pages, often clear them, and copy into them in 88 pieces. Here
//! the one copy goes into a slot of our own, and `splice` lends its pages to the kernel.
//!
//! Nothing says when the kernel lets go of them, so a slot is kept until the peer has all its bytes.
//! A late copy of the GSO batch may show some of the slot's next contents, and then fails its checksums.
//! The kernel never holds a page of the program's.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::ptr::NonNull;

use rustix::mm::{Advice, MapFlags, ProtFlags};
use tramline_transport::info;

use super::copy::{overwrite, stream};
use super::outlet::Outlet;
use super::splice::Pipe;
use crate::network::{Gather, Loan};
use tramline_transport::Stores;

const SLOT: usize = 64 << 10;
const SLOTS: usize = 32;
/// The slots fill one huge page.
const SIZE: usize = SLOT * SLOTS;
/// For shorter GSO batches the second system call costs more than it saves.
const SHORTEST: usize = 12 << 10;
/// After this many failures in a row, the system is taken not to allow it.
const TRIES: u32 = 3;

/// Twice `SIZE`, so that an aligned part lies within.
struct Pages(NonNull<u8>);

// SAFETY: the mapping belongs to no thread.
unsafe impl Send for Pages {}

impl Pages {
    fn map() -> Option<Pages> {
        let access = ProtFlags::READ | ProtFlags::WRITE;
        // SAFETY: a new mapping, and advice about a part of it.
        unsafe {
            let start = rustix::mm::mmap_anonymous(std::ptr::null_mut(), 2 * SIZE, access, MapFlags::PRIVATE);
            let pages = Pages(NonNull::new(start.ok()?.cast())?);
            let _ = rustix::mm::madvise(pages.slot(0).cast(), SIZE, Advice::LinuxHugepage);
            Some(pages)
        }
    }

    fn slot(&self, index: usize) -> *mut u8 {
        self.0.as_ptr().map_addr(|start| start.next_multiple_of(SIZE) + index * SLOT)
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        // SAFETY: the mapping is ours. Pages that the kernel still has stay as they are.
        let _ = unsafe { rustix::mm::munmap(self.0.as_ptr().cast(), 2 * SIZE) };
    }
}

/// The buffers that GSO batches are spliced from.
pub struct SpliceBuffers {
    pages: Option<Pages>,
    /// A bit for each slot that is lent.
    lent: u32,
    pipe: Option<Pipe>,
    /// Whether a splice keeps a GSO batch whole on its way to an IPv4 address, and to an IPv6 address.
    works: [bool; 2],
    failures: u32,
    /// The kernel may copy the bytes on this core, so streaming must halve the time.
    stores: Stores<100>,
}

impl SpliceBuffers {
    /// Finds out whether splicing works on sockets for both IP versions, or else on those for IPv4.
    pub fn new(has_ipv6: bool) -> SpliceBuffers {
        let trial = |ip| super::splice::works(has_ipv6, ip);
        let works = [trial(Ipv4Addr::LOCALHOST.into()), has_ipv6 && trial(Ipv6Addr::LOCALHOST.into())];
        let pipe = works.contains(&true).then(Pipe::open).flatten();
        SpliceBuffers { pages: None, lent: 0, pipe, works, failures: 0, stores: Stores::default() }
    }

    pub fn is_usable(&self) -> bool {
        self.pipe.is_some()
    }

    /// Sends the GSO batch, or returns `None` if it should go another way. A failure counts as a loss.
    ///
    /// # Safety
    /// Every part must be readable.
    pub unsafe fn send(&mut self, outlet: &mut Outlet, to: SocketAddr, batch: &[Gather]) -> Option<Loan> {
        let pipe = self.pipe.as_ref().filter(|_| self.works[usize::from(to.is_ipv6())])?;
        let step = batch[0][0].iov_len + batch[0][1].iov_len;
        let [header, payload] = batch.last()?;
        let len = (batch.len() - 1) * step + header.iov_len + payload.iov_len;
        let index = self.lent.trailing_ones() as usize;
        if !(SHORTEST..=SLOT).contains(&len) || index == SLOTS {
            return None;
        }
        outlet.prepare(batch).ok()?;
        let socket = outlet.connection()?;
        self.pages = self.pages.take().or_else(Pages::map);
        let slot = self.pages.as_ref()?.slot(index);
        let place = |part: &libc::iovec, offset: usize| {
            assert!(offset + part.iov_len <= len, "a batch's datagrams have one length");
            (slot.wrapping_add(offset), part.iov_base.cast::<u8>().cast_const(), part.iov_len)
        };
        self.stores.write(len, |streaming| {
            let payloads = || {
                batch.iter().zip(0..).map(|([header, payload], i)| place(payload, i * step + header.iov_len))
            };
            // SAFETY: each part is readable, and fits the slot, which is not lent.
            unsafe { if streaming { stream(payloads) } else { payloads().for_each(|part| overwrite(part)) } };
            // SAFETY: the headers too are readable, and fit the slot.
            batch.iter().zip(0..).for_each(|([header, _], i)| unsafe { overwrite(place(header, i * step)) });
        });
        // SAFETY: the slot holds `len` bytes.
        let sent = pipe.send(unsafe { std::slice::from_raw_parts(slot, len) }, socket);
        if sent == Ok(len) {
            self.failures = 0;
        } else {
            // The old pipe may hold a part of the GSO batch. It goes first, to free its descriptors.
            self.pipe = None;
            self.failures += u32::from(sent != Err(rustix::io::Errno::AGAIN));
            if self.failures == TRIES {
                info!("udp: sending without splice, which gave {sent:?} for {len} bytes");
            } else {
                self.pipe = Pipe::open();
            }
        }
        self.lent |= 1 << index;
        Some(Loan(index as u32))
    }

    pub fn reclaim(&mut self, Loan(index): Loan) {
        self.lent &= !(1 << index);
    }
}
