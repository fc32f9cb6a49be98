//! Requests. Most handles are simply a request of the runtime's; those that outlive one run, or that call
//! the program back, are objects.

pub mod completion;
pub mod generalised;
pub mod staging;

use crate::comm::CommObject;
use crate::prelude::*;
use generalised::Generalised;
use staging::Staging;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use tramline_runtime::{Partitioned, Request};

/// How many bits a request of the runtime's has.
const BITS: u32 = 29;
const INACTIVE: u32 = u32::MAX;

/// A request that is more than one of the runtime's.
pub struct RequestObject {
    /// The bits of the run that is under way, or `INACTIVE`.
    running: AtomicU32,
    /// Whose handler gets its errors, even once that is freed. A generalised request has none.
    comm: Option<Arc<Object<CommObject>>>,
    pub role: Role,
    staging: OnceLock<Staging>,
}

/// The kinds of [`RequestObject`].
pub enum Role {
    Persistent(Box<dyn Fn() -> Result<Request> + Send + Sync>),
    /// With the cookie for its runs.
    Partitioned(Partitioned, u32),
    Generalised(Generalised),
    /// An ordinary request, which is an object only to hold its staging.
    Staged,
}

impl RequestObject {
    pub fn new(comm: CommHandle, role: Role) -> Result<RequestObject> {
        Ok(RequestObject {
            running: INACTIVE.into(),
            comm: Some(comm.get()?.share()),
            role,
            staging: OnceLock::new(),
        })
    }

    pub fn owner(&self) -> Owner {
        self.comm.as_ref().map_or(Owner::NONE, |comm| comm.handle().owner())
    }

    fn running(&self) -> Option<Request> {
        Some(self.running.load(Relaxed)).filter(|&bits| bits != INACTIVE).map(Request::from_bits)
    }
}

impl RequestHandle {
    #[inline(always)]
    fn plain(self) -> Option<Request> {
        let bits = self.bits() ^ MARK;
        (bits >> BITS == 0).then(|| Request::from_bits(bits))
    }

    /// `None` if the request is null or inactive.
    #[inline(always)]
    pub fn running(self) -> Result<Option<Request>> {
        match self.plain() {
            None if !self.is_null() => Ok(self.get()?.running()),
            plain => Ok(plain),
        }
    }

    fn find_object(self) -> Option<Ref<RequestObject>> {
        if self.plain().is_some() { None } else { self.find() }
    }

    /// The object of a request that must have one. `kind` says what was wanted.
    pub fn object(self, kind: &'static str) -> Result<Ref<RequestObject>> {
        ensure!(self.plain().is_none(), MPI_ERR_REQUEST, "request {:#x} is not {kind}", self.bits());
        self.get()
    }
}

impl Ptr<'_, RequestHandle> {
    /// Stores a handle to `request`, whose cookie is that of the object whose error handler gets its failure.
    #[inline(always)]
    pub fn set_running(self, request: Request) -> Result<()> {
        self.set(Handle::from_bits(MARK | request.to_bits()))
    }

    /// [`Ptr::set_running`] with what `start` starts. Nothing starts if this pointer is null.
    #[inline(always)]
    pub fn start(self, start: impl FnOnce() -> tramline_runtime::Result<Request>) -> Result<()> {
        self.checked()?;
        self.set_running(start()?)
    }

    /// Stores a handle to an inactive request, for which `MPI_Start` calls `start`.
    pub fn set_persistent(
        self,
        comm: CommHandle,
        start: impl Fn() -> Result<Request> + Send + Sync + 'static,
    ) -> Result<()> {
        self.create(RequestObject::new(comm, Role::Persistent(Box::new(start)))?)
    }
}

pub fn start(request: Ptr<RequestHandle>) -> Result<()> {
    let handle = request.get()?;
    let object = handle.object("persistent")?;
    let started = match &object.role {
        Role::Persistent(start) if object.running().is_none() => {
            object.staging.get().inspect(|staging| staging.start());
            start()
        }
        Role::Partitioned(end, cookie) if object.running().is_none() => {
            // SAFETY: the program keeps the buffer for as long as the request.
            unsafe { end.start(*cookie) }.map_err(Error::from)
        }
        _ => Err(error!(MPI_ERR_REQUEST, "request {:#x} is active already", handle.bits())),
    };
    object.running.store(started.map_err(|error| error.on(object.owner()))?.to_bits(), Relaxed);
    Ok(())
}

pub fn startall(len: c_int, requests: ArrayMut<RequestHandle>) -> Result<()> {
    (0..count(len)?).try_for_each(|index| start(requests.at(index)))
}

/// As [`RequestHandle::running`], but the handle may not be null or stale.
fn open(handle: RequestHandle) -> Result<Option<Request>> {
    match handle.plain() {
        Some(request) if runtime()?.cookie(request).is_some() => Ok(Some(request)),
        _ => Ok(handle.get()?.running()),
    }
}

pub fn cancel(request: Input<RequestHandle>) -> Result<()> {
    let handle = request.get()?;
    match (open(handle)?, handle.find_object().as_ref().map(|object| &object.role)) {
        (_, Some(Role::Generalised(generalised))) => return generalised.cancel(),
        (Some(running), _) => runtime()?.cancel(running),
        (None, _) => {}
    }
    Ok(())
}

pub fn request_free(request: Ptr<RequestHandle>) -> Result<()> {
    let handle = request.get()?;
    if let Some(running) = open(handle)? {
        runtime()?.detach(running);
    }
    request.set(MPI_REQUEST_NULL)?;
    match handle.find_object().as_ref().map(|object| &object.role) {
        Some(Role::Generalised(_)) => generalised::give_up(handle),
        Some(_) => handle.release(),
        None => Ok(()),
    }
}
