//! A reliable, unconnected endpoint with its completion queue and address vector.

use std::cell::UnsafeCell;
use std::ffi::c_int;
use std::mem::MaybeUninit;
use std::os::fd::BorrowedFd;
use std::ptr::{NonNull, null_mut};
use std::sync::Arc;

use tramline_transport::regcache::explain_refusal;
use tramline_transport::{Access, Error};

use super::library::Code;
use super::object::Object;
use super::offer::{Facts, Offer};
use super::registration::{Registrar, Registration, descriptor};
use super::sys::*;

/// The most completions that one call reads.
const BATCH: usize = 16;
const CLOSED: Code = Code(libc::ENOTCONN);

/// Names an operation in its completion, and is libfabric's scratch space until then.
#[repr(C)]
pub struct Context<T> {
    scratch: UnsafeCell<fi_context2>,
    lists: UnsafeCell<MaybeUninit<Lists>>,
    name: T,
}

/// The lists of a remote read or write, which libfabric may read until it completes (`FI_ASYNC_IOV`).
struct Lists {
    local: libc::iovec,
    remote: fi_rma_iov,
    descriptor: Ptr,
}

// SAFETY: only libfabric follows these pointers.
unsafe impl Send for Lists {}

impl<T> Context<T> {
    pub fn new(name: T) -> Self {
        Context {
            scratch: UnsafeCell::new(fi_context2 { internal: [0; 8] }),
            lists: MaybeUninit::uninit().into(),
            name,
        }
    }

    fn raw(&self) -> Ptr {
        std::ptr::from_ref(self).cast_mut().cast()
    }
}

/// What a completion queue reports.
pub enum Completion<T> {
    /// One of our operations ended; a receive has this length.
    Ended(T, Result<usize, Code>),
    /// A peer's write that carried this data is in place.
    Written(u64),
    /// Something failed that was not given a context, such as an injected message.
    Unnamed,
}

/// Whether a completion is of a peer's operation, so that its context is not one of ours. Some providers
/// mark that by the data alone, which we send with nothing but writes.
fn is_remote(flags: u64) -> bool {
    flags & (FI_REMOTE_READ | FI_REMOTE_WRITE) != 0
        || flags & (FI_REMOTE_CQ_DATA | FI_WRITE) == FI_REMOTE_CQ_DATA
}

/// Whether a transfer reads or writes the peer's memory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Read,
    Write,
}

/// A remote read or write that fits one message.
pub struct Piece<'a> {
    pub direction: Direction,
    pub local: *mut u8,
    pub len: usize,
    pub registration: &'a Registration,
    pub remote: u64,
    pub key: u64,
    /// For [`Completion::Written`].
    pub data: Option<u64>,
}

/// An endpoint whose operations are named by a `T`.
pub struct Endpoint<T> {
    /// `None` once it is closed.
    endpoint: Option<Arc<Object<fid_ep>>>,
    queue: Arc<Object<fid_cq>>,
    addresses: Arc<Object<fid_av>>,
    registrar: Registrar,
    fabric: Arc<Object<fid_fabric>>,
    offer: Arc<Offer>,
    /// The queue to sleep on, and its descriptor.
    waitable: Option<(Arc<Object<fid_cq>>, c_int)>,
    names: std::marker::PhantomData<T>,
}

impl<T: Copy> Endpoint<T> {
    /// Opens an endpoint whose address vector and completion queue have libfabric's own sizes, and grow.
    /// Keys that we choose start at `first_key`.
    pub fn open(offer: Offer, first_key: u64) -> Result<Self, Error> {
        let offer = Arc::new(offer);
        let place = &offer.facts.place();
        let failed = |step: &'static str| {
            move |code: Code| {
                let what = format!("{place} cannot {step}");
                let cause = if code == Code::NO_MEMORY {
                    explain_refusal(&what, &code)
                } else {
                    format!("{what}: {code}")
                };
                Error(format!("{cause}; FI_LOG_LEVEL=warn shows libfabric's own account"))
            }
        };
        let (info, library) = (offer.info.0, offer.info.1);
        // SAFETY: these are libfabric's calls for opening an endpoint, each on open objects and with
        // attributes for which zero means the default.
        unsafe {
            let open = |out| (library.fabric)((*info).fabric_attr, out, null_mut());
            let fabric =
                Arc::new(Object::open(vec![offer.clone()], open).map_err(failed("open its fabric"))?);
            let open = |out| ((*(*fabric.raw).ops).domain)(fabric.raw, info, out, null_mut());
            let domain =
                Arc::new(Object::open(vec![fabric.clone()], open).map_err(failed("open its domain"))?);
            let calls = &*(*domain.raw).ops;

            let mut wish = Padded::<fi_av_attr>::zeroed();
            wish.0.r#type = (*(*info).domain_attr).av_type;
            let open = |out| (calls.av_open)(domain.raw, wish.as_mut_ptr(), out, null_mut());
            let addresses =
                Object::open(vec![domain.clone()], open).map_err(failed("open an address vector"))?;

            let open_queue = |wait| {
                let mut wish = Padded::<fi_cq_attr>::zeroed();
                (wish.0.format, wish.0.wait_obj) = (FI_CQ_FORMAT_DATA, wait);
                Object::open(vec![domain.clone()], |out| {
                    (calls.cq_open)(domain.raw, wish.as_mut_ptr(), out, null_mut())
                })
            };
            let waitable = open_queue(FI_WAIT_FD).ok().and_then(|queue| {
                let mut fd: c_int = -1;
                let code = ((*(*queue.fid()).ops).control)(queue.fid(), FI_GETWAIT, (&raw mut fd).cast());
                (code == 0 && fd >= 0).then(|| (Arc::new(queue), fd))
            });
            // libfabric 1.17's `net` never clears the descriptor of a queue that has had a completion. But that of
            // an unused queue tells of the domain's sockets just as well, and spares a system call for each sleep.
            let queue = match &waitable {
                Some((queue, _)) if !offer.facts.is_stream() => queue.clone(),
                _ => Arc::new(open_queue(FI_WAIT_NONE).map_err(failed("open a completion queue"))?),
            };

            let addresses = Arc::new(addresses);
            let open = |out| (calls.endpoint)(domain.raw, info, out, null_mut());
            let endpoint = Object::open(vec![queue.clone(), addresses.clone()], open);
            let endpoint = Arc::new(endpoint.map_err(failed("open an endpoint"))?);
            endpoint.bind(&addresses, 0).map_err(failed("bind its addresses"))?;
            endpoint.bind(&queue, FI_SEND | FI_RECV).map_err(failed("bind its completion queue"))?;
            endpoint.enable().map_err(failed("enable its endpoint"))?;
            let names = std::marker::PhantomData;
            Ok(Endpoint {
                endpoint: Some(endpoint),
                queue,
                addresses,
                registrar: Registrar::new(domain, offer.clone(), first_key),
                fabric,
                offer,
                waitable,
                names,
            })
        }
    }

    #[inline]
    pub fn facts(&self) -> &Facts {
        &self.offer.facts
    }

    #[inline]
    fn object(&self) -> Result<&Arc<Object<fid_ep>>, Code> {
        self.endpoint.as_ref().ok_or(CLOSED)
    }

    pub fn is_closed(&self) -> bool {
        self.endpoint.is_none()
    }

    /// Ends every operation, ours and the peers'. Later ones fail.
    pub fn close(&mut self) {
        self.registrar.revoke_bound();
        self.endpoint = None;
    }

    /// The endpoint's address.
    pub fn name(&self) -> Result<Vec<u8>, Code> {
        let mut name = vec![0_u8; 1024];
        let (mut len, endpoint) = (name.len(), self.object()?);
        // SAFETY: it writes at most `len` bytes.
        let code =
            unsafe { ((*(*endpoint.raw).cm).getname)(endpoint.fid(), name.as_mut_ptr().cast(), &mut len) };
        name.truncate(len);
        Code::check(code as isize).map(|_| name)
    }

    /// Learns the name of another endpoint of the same kind, and returns the number to send to.
    pub fn insert(&mut self, name: &[u8]) -> Result<u64, Code> {
        // The zeroes end a text, and keep libfabric inside our memory if the name is too short.
        let name = [name, &[0; 1024]].concat();
        let (table, mut address) = (self.addresses.raw, FI_ADDR_UNSPEC);
        // SAFETY: it reads one name and writes one number.
        let count =
            unsafe { ((*(*table).ops).insert)(table, name.as_ptr().cast(), 1, &mut address, 0, null_mut()) };
        if Code::check(count as isize)? == 1 { Ok(address) } else { Err(Code(libc::EADDRNOTAVAIL)) }
    }

    /// Forgets a peer. A connection to it may stay open.
    pub fn remove(&mut self, mut address: u64) {
        let table = self.addresses.raw;
        // SAFETY: it reads one number.
        unsafe { ((*(*table).ops).remove)(table, &mut address, 1, 0) };
    }

    /// Registers memory for local use and, if `for_peers`, for theirs.
    ///
    /// # Safety
    /// The memory must be valid for `access` whenever an operation uses the registration.
    pub unsafe fn register(
        &mut self,
        start: *mut u8,
        len: usize,
        access: Access,
        for_peers: bool,
    ) -> Result<Registration, Code> {
        let endpoint = self.endpoint.as_ref().ok_or(CLOSED)?;
        // SAFETY: the caller keeps the memory valid while operations use the registration.
        unsafe { self.registrar.register(endpoint, start, len, access, for_peers) }
    }

    /// Sends at most `inject_size` bytes, with no completion.
    #[inline]
    pub fn inject(&mut self, to: u64, bytes: &[u8]) -> Result<usize, Code> {
        let endpoint = self.object()?.raw;
        // SAFETY: the bytes are read during the call only.
        Code::check(unsafe { ((*(*endpoint).msg).inject)(endpoint, bytes.as_ptr().cast(), bytes.len(), to) })
    }

    /// Sends `bytes` to a peer, or with `None` receives into them from any.
    ///
    /// # Safety
    /// The bytes, registration and context must stay in place, and otherwise unused, until the operation
    /// completes or the endpoint is closed.
    #[inline]
    pub unsafe fn message(
        &mut self,
        to: Option<u64>,
        bytes: NonNull<[u8]>,
        registration: Option<&Registration>,
        context: &Context<T>,
    ) -> Result<usize, Code> {
        let (endpoint, peer) = (self.object()?.raw, to.unwrap_or(FI_ADDR_UNSPEC));
        // SAFETY: the endpoint is open, and the caller keeps all three in place until the operation ends.
        Code::check(unsafe {
            let calls = &*(*endpoint).msg;
            let call = if to.is_some() { calls.send } else { calls.recv };
            call(endpoint, bytes.as_ptr().cast(), bytes.len(), descriptor(registration), peer, context.raw())
        })
    }

    /// Starts a read or write, which completes when its bytes are in place.
    ///
    /// # Safety
    /// As for [`message`](Endpoint::message).
    pub unsafe fn transfer(&mut self, peer: u64, piece: Piece, context: &Context<T>) -> Result<usize, Code> {
        // SAFETY: the context is not in use, by the caller's promise.
        let lists = unsafe { &mut *context.lists.get() }.write(Lists {
            local: libc::iovec { iov_base: piece.local.cast(), iov_len: piece.len },
            remote: fi_rma_iov { addr: piece.remote, len: piece.len, key: piece.key },
            descriptor: descriptor(Some(piece.registration)),
        });
        let message = fi_msg_rma {
            msg_iov: &lists.local,
            desc: &mut lists.descriptor,
            iov_count: 1,
            addr: peer,
            rma_iov: &lists.remote,
            rma_iov_count: 1,
            context: context.raw(),
            data: piece.data.unwrap_or(0),
        };
        let endpoint = self.object()?.raw;
        let with_data = if piece.data.is_some() { FI_REMOTE_CQ_DATA } else { 0 };
        // SAFETY: the endpoint is open, and the caller keeps the memory and the context, which holds the lists.
        Code::check(unsafe {
            let calls = &*(*endpoint).rma;
            match piece.direction {
                Direction::Read => (calls.readmsg)(endpoint, &message, FI_COMPLETION),
                Direction::Write => {
                    (calls.writemsg)(endpoint, &message, FI_COMPLETION | FI_DELIVERY_COMPLETE | with_data)
                }
            }
        })
    }

    /// Lets libfabric work, and adds a batch of completions to `found`.
    #[inline]
    pub fn progress(&mut self, found: &mut Vec<Completion<T>>) -> Result<(), Code> {
        self.object()?;
        let queue = self.queue.raw;
        // SAFETY: libfabric fills as many entries as it counts, and a context that it hands back is one
        // that we gave it and have kept in place.
        unsafe {
            let ended = |context: Ptr, result| match context.cast::<Context<T>>().as_ref() {
                Some(context) => Completion::Ended(context.name, result),
                None => Completion::Unnamed,
            };
            let mut entries = [MaybeUninit::<fi_cq_data_entry>::uninit(); BATCH];
            match Code::check(((*(*queue).ops).read)(queue, entries.as_mut_ptr().cast(), BATCH)) {
                Ok(count) => found.extend(entries[..count].iter().map(|entry| {
                    let entry = entry.assume_init_ref();
                    match is_remote(entry.flags) {
                        false => ended(entry.op_context, Ok(entry.len)),
                        true if entry.flags & FI_REMOTE_CQ_DATA != 0 => Completion::Written(entry.data),
                        true => Completion::Unnamed,
                    }
                })),
                Err(Code::AGAIN) => {}
                Err(Code(FI_EAVAIL)) => {
                    let mut entry = Padded::<fi_cq_err_entry>::zeroed();
                    if ((*(*queue).ops).readerr)(queue, entry.as_mut_ptr(), 0) > 0 {
                        let context = if is_remote(entry.0.flags) { null_mut() } else { entry.0.op_context };
                        found.push(ended(context, Err(Code(entry.0.err.abs()))));
                    }
                }
                Err(code) => return Err(code),
            }
        }
        Ok(())
    }

    /// The descriptor to sleep on, if this libfabric provider has one.
    pub fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        // SAFETY: it is open as long as the queue.
        self.waitable.as_ref().map(|&(_, fd)| unsafe { BorrowedFd::borrow_raw(fd) })
    }

    /// Arms the descriptor. [`Code::AGAIN`] means that there is work already.
    pub fn arm(&mut self) -> Result<usize, Code> {
        // The queue of `tcp;ofi_rxm` still points into an endpoint that is closed.
        self.object()?;
        if self.facts().is_stream() {
            let queue = self.queue.raw;
            // SAFETY: it is open, and a read of no entries only tells whether there are any.
            let has_none =
                Code::check(unsafe { ((*(*queue).ops).read)(queue, null_mut(), 0) }) == Err(Code::AGAIN);
            return if has_none { Ok(0) } else { Err(Code::AGAIN) };
        }
        let (fabric, mut queue) = (self.fabric.raw, self.queue.fid());
        // SAFETY: both are open.
        Code::check(unsafe { ((*(*fabric).ops).trywait)(fabric, &mut queue, 1) } as isize)
    }
}
