//! Devices and protection domains.

use std::ffi::CStr;
use std::os::fd::BorrowedFd;
use std::path::PathBuf;
use std::sync::Arc;

use tramline_transport::Error;

use super::{Owned, check, cm, never_block};
use crate::sys::verbs::*;

type Opened = Result<Arc<Context>, Error>;

/// Before Linux 5.12, a parent that writes to registered memory after a fork gets new pages, while the device
/// keeps the old ones. This has libibverbs keep registered pages out of children there, and only there, since a
/// child then lacks them. It fails if the process has registered memory already.
pub fn prepare_for_forks() -> Result<(), Error> {
    let system = rustix::system::uname();
    let release = system.release().to_string_lossy();
    let mut numbers = release.split(|c: char| !c.is_ascii_digit()).map(|part| part.parse().unwrap_or(0_u32));
    if [numbers.next(), numbers.next()] >= [Some(5), Some(12)] {
        return Ok(());
    }
    // SAFETY: the call takes nothing.
    check(unsafe { (Library::get()?.ibv_fork_init)() }, "prepare for forks")
}

/// What keeps a device open: this provider, or the connection manager.
enum Holder {
    Opened(Owned<ibv_context>),
    /// librdmacm opens devices itself, and keeps one open while an id is bound to it.
    Bound(Arc<cm::Id>),
}

/// An open device.
pub struct Context {
    pub(super) library: &'static Library,
    holder: Holder,
}

impl Context {
    /// Every device by name, opened.
    pub fn open_all() -> Result<Vec<(String, Opened)>, Error> {
        let library = Library::get()?;
        let mut count = 0;
        // SAFETY: the list has `count` valid devices until it is freed; those opened outlive it.
        unsafe {
            let list = (library.ibv_get_device_list)(&mut count);
            if list.is_null() {
                // The kernel has no RDMA at all.
                return Ok(Vec::new());
            }
            let open = |&device: &*mut ibv_device| {
                let name = CStr::from_ptr((*device).name.as_ptr()).to_string_lossy().into_owned();
                let opened =
                    Owned::new((library.ibv_open_device)(device), library.ibv_close_device, "open it");
                (name, opened.map(|opened| Arc::new(Context { library, holder: Holder::Opened(opened) })))
            };
            let devices = std::slice::from_raw_parts(list, count as usize).iter().map(open).collect();
            (library.ibv_free_device_list)(list);
            Ok(devices)
        }
    }

    /// The device that `listener` is bound to.
    pub fn of(listener: Arc<cm::Id>) -> Result<Arc<Context>, Error> {
        if listener.device().is_null() {
            return Err(Error("rdma_cm knows no device for its address".into()));
        }
        Ok(Arc::new(Context { library: Library::get()?, holder: Holder::Bound(listener) }))
    }

    pub(super) fn raw(&self) -> *mut ibv_context {
        match &self.holder {
            Holder::Opened(opened) => opened.raw,
            Holder::Bound(id) => id.device(),
        }
    }

    /// The driver's functions for the data path.
    pub(super) fn operations(&self) -> &ibv_context {
        // SAFETY: the part that we declare never changes while the device is open.
        unsafe { &*self.raw() }
    }

    /// The driver's newer functions, which stand before the context in memory.
    pub(super) fn extension(&self) -> Option<&verbs_context> {
        let before = std::mem::offset_of!(verbs_context, context);
        let extension = self.raw().wrapping_byte_sub(before).cast::<verbs_context>();
        // SAFETY: the mark says that there is an extension, and its size, which comes last, how far back it reaches.
        unsafe {
            (self.operations().abi_compat == usize::MAX && (*extension).sz >= size_of::<verbs_context>())
                .then(|| &*extension)
        }
    }

    /// Whether the device adds to and swaps 8-byte words atomically with the processor. Most are atomic only
    /// with themselves.
    pub fn has_global_atomics(&self, attributes: &ibv_device_attr) -> bool {
        let mut more = ibv_device_attr_ex::default();
        if let Some(query) = self.extension().and_then(|extension| extension.query_device_ex) {
            // SAFETY: the device is open, and the driver fills no more than the given size.
            unsafe { query(self.raw(), &0, &mut more, size_of_val(&more)) };
        }
        attributes.atomic_cap == IBV_ATOMIC_GLOB
            || more.fetch_add & more.compare_swap & IBV_PCI_ATOMIC_OPERATION_8_BYTE_SIZE_SUP != 0
    }

    pub fn transport(&self) -> i32 {
        // SAFETY: an open device keeps its description.
        unsafe { (*self.operations().device).transport_type }
    }

    /// The device's folder in sysfs.
    pub fn folder(&self) -> PathBuf {
        // SAFETY: an open device keeps its description, in which the path ends with a zero.
        let path = unsafe { CStr::from_ptr((*self.operations().device).ibdev_path.as_ptr()) };
        path.to_string_lossy().into_owned().into()
    }

    /// Whether the two share their events.
    pub fn is(&self, other: &Context) -> bool {
        self.raw() == other.raw()
    }

    /// What is readable while [`next_event`](Context::next_event) has something.
    pub fn descriptor(&self) -> BorrowedFd<'_> {
        // SAFETY: it is open as long as the device is.
        unsafe { BorrowedFd::borrow_raw(self.operations().async_fd) }
    }

    /// The kind of the next asynchronous event and, if it is about a port, that port's number.
    /// It never blocks once the device has a [`Domain`].
    pub fn next_event(&self) -> Option<(u32, u8)> {
        let mut event = ibv_async_event::default();
        // SAFETY: the device is open, and the event is acknowledged once.
        unsafe {
            ((self.library.ibv_get_async_event)(self.raw(), &mut event) == 0).then(|| {
                (self.library.ibv_ack_async_event)(&mut event);
                (event.event_type, event.element as u8)
            })
        }
    }

    /// An entry of a port's table of partition keys.
    pub fn partition_key(&self, port: u8, index: u16) -> Option<u16> {
        let mut key = 0;
        // SAFETY: the device is open.
        let status = unsafe { (self.library.ibv_query_pkey)(self.raw(), port, index.into(), &mut key) };
        (status == 0).then_some(u16::from_be(key))
    }

    pub fn attributes(&self) -> Result<ibv_device_attr, Error> {
        let mut attributes = ibv_device_attr::default();
        // SAFETY: the device is open.
        check(unsafe { (self.library.ibv_query_device)(self.raw(), &mut attributes) }, "query it")?;
        Ok(attributes)
    }

    pub fn port(&self, number: u8) -> Result<ibv_port_attr, Error> {
        let mut attributes = ibv_port_attr::default();
        // SAFETY: the device is open.
        check(unsafe { (self.library.ibv_query_port)(self.raw(), number, &mut attributes) }, "query a port")?;
        Ok(attributes)
    }

    /// The addresses of all ports, whose tables hold `capacity` in all.
    pub fn gids(&self, capacity: usize) -> Result<Vec<ibv_gid_entry>, Error> {
        let mut entries = vec![ibv_gid_entry::default(); capacity];
        let size = size_of::<ibv_gid_entry>();
        // SAFETY: there is room for `capacity` entries.
        let count = unsafe {
            (self.library._ibv_query_gid_table)(self.raw(), entries.as_mut_ptr(), capacity, 0, size)
        };
        check(-count.min(0) as i32, "read its addresses")?;
        entries.truncate(count as usize);
        Ok(entries)
    }
}

/// A protection domain.
pub struct Domain {
    /// A parent domain and its thread domain, where the driver has them. Queues that are made in it take no locks.
    unlocked: Option<(Owned<ibv_pd>, Owned<ibv_td>)>,
    pub(super) pd: Owned<ibv_pd>,
    pub context: Arc<Context>,
    /// Whether its memory and its links allow atomics.
    pub has_atomics: bool,
}

impl Domain {
    pub fn new(context: Arc<Context>, has_atomics: bool) -> Result<Arc<Domain>, Error> {
        let library = context.library;
        never_block(context.descriptor())?;
        // SAFETY: the device is open.
        let pd = unsafe { (library.ibv_alloc_pd)(context.raw()) };
        let pd = Owned::new(pd, library.ibv_dealloc_pd, "make a protection domain")?;
        Ok(Arc::new(Domain { unlocked: Domain::without_locks(&context, pd.raw), pd, context, has_atomics }))
    }

    fn without_locks(context: &Context, pd: *mut ibv_pd) -> Option<(Owned<ibv_pd>, Owned<ibv_td>)> {
        let extension = context.extension()?;
        let (make_thread, end_thread) = (extension.alloc_td?, extension.dealloc_td?);
        // SAFETY: the device is open, and both domains outlive the parent domain.
        unsafe {
            let td = Owned::new(make_thread(context.raw(), &mut 0), end_thread, "").ok()?;
            let mut attributes = ibv_parent_domain_init_attr { pd, td: td.raw, ..Default::default() };
            let parent = extension.alloc_parent_domain?(context.raw(), &mut attributes);
            Some((Owned::new(parent, context.library.ibv_dealloc_pd, "").ok()?, td))
        }
    }

    /// `access`, and atomics too if it lets peers write and the domain has them.
    pub fn with_atomics(&self, access: u32) -> u32 {
        let is_wanted = self.has_atomics && access & IBV_ACCESS_REMOTE_WRITE != 0;
        access | if is_wanted { IBV_ACCESS_REMOTE_ATOMIC } else { 0 }
    }

    /// The domain to make queues in. Only one thread at a time may use them, or poll their completion queue.
    pub(super) fn for_queues(&self) -> *mut ibv_pd {
        self.unlocked.as_ref().map_or(self.pd.raw, |(parent, _)| parent.raw)
    }

    pub(super) fn library(&self) -> &'static Library {
        self.context.library
    }
}

/// Where datagrams go.
pub struct AddressHandle {
    ah: Owned<ibv_ah>,
    _domain: Arc<Domain>,
}

impl AddressHandle {
    pub fn new(domain: &Arc<Domain>, mut path: ibv_ah_attr) -> Result<AddressHandle, Error> {
        let library = domain.library();
        // SAFETY: the domain is alive.
        let ah = unsafe { (library.ibv_create_ah)(domain.pd.raw, &mut path) };
        Ok(AddressHandle {
            ah: Owned::new(ah, library.ibv_destroy_ah, "find a route")?,
            _domain: domain.clone(),
        })
    }

    /// A request to send a datagram to the queue pair `number` there.
    pub fn request(&self, number: u32, qkey: u32) -> ibv_send_wr {
        let remote_addr = self.ah.raw as u64;
        ibv_send_wr {
            opcode: IBV_WR_SEND,
            remote_addr,
            rkey: number,
            remote_qkey: qkey,
            ..Default::default()
        }
    }
}
