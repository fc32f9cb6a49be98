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
    pub(super) pd: Owned<ibv_pd>,
    pub context: Arc<Context>,
}

impl Domain {
    pub fn new(context: Arc<Context>) -> Result<Arc<Domain>, Error> {
        let library = context.library;
        never_block(context.descriptor())?;
        // SAFETY: the device is open.
        let pd = unsafe { (library.ibv_alloc_pd)(context.raw()) };
        Ok(Arc::new(Domain {
            pd: Owned::new(pd, library.ibv_dealloc_pd, "make a protection domain")?,
            context,
        }))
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
