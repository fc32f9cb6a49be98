//! Registering memory.

use std::ptr::null_mut;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use tramline_transport::Access;

use super::library::Code;
use super::object::{Object, Parent};
use super::offer::Offer;
use super::sys::*;

/// A memory region, or `None` once it has been revoked.
type Region = Mutex<Option<Object<fid_mr>>>;

/// Registered memory.
pub struct Registration {
    _region: Arc<Region>,
    descriptor: usize,
    pub key: u64,
    /// What peers subtract from an address in it.
    pub origin: u64,
}

pub fn descriptor(registration: Option<&Registration>) -> Ptr {
    registration.map_or(null_mut(), |registration| registration.descriptor as Ptr)
}

/// What makes the registrations of one endpoint.
pub struct Registrar {
    domain: Arc<Object<fid_domain>>,
    offer: Arc<Offer>,
    next_key: u64,
    /// The regions that are bound to the endpoint, which cannot close before they have.
    bound: Vec<Weak<Region>>,
}

impl Registrar {
    /// Keys that we choose start at `first_key`.
    pub fn new(domain: Arc<Object<fid_domain>>, offer: Arc<Offer>, first_key: u64) -> Registrar {
        Registrar { domain, offer, next_key: first_key, bound: Vec::new() }
    }

    /// # Safety
    /// The memory must be valid for `access` whenever an operation uses the registration.
    pub unsafe fn register(
        &mut self,
        endpoint: &Arc<Object<fid_ep>>,
        start: *mut u8,
        len: usize,
        access: Access,
        for_peers: bool,
    ) -> Result<Registration, Code> {
        let rights = match (for_peers, access) {
            (false, _) => FI_SEND | FI_RECV,
            (true, Access::Read) => FI_WRITE | FI_REMOTE_READ,
            (true, Access::ReadWrite) => FI_WRITE | FI_REMOTE_READ | FI_READ | FI_REMOTE_WRITE,
        };
        let mode = self.offer.mr_mode;
        self.next_key = self.next_key.wrapping_add(1);
        // Ignored under `FI_MR_PROV_KEY`. The top bit stays clear, since all ones means "no key".
        let key = self.next_key & u64::MAX >> (65 - 8 * self.offer.key_bytes.clamp(1, 8));
        let binds = mode & FI_MR_ENDPOINT != 0;
        let parent: Parent = if binds { endpoint.clone() } else { self.domain.clone() };
        // SAFETY: the domain is open; the caller answers for the memory.
        let object = unsafe {
            let register = (*(*self.domain.raw).mr).reg;
            let open =
                |out| register(self.domain.fid(), start.cast(), len, rights, 0, key, 0, out, null_mut());
            Object::open(vec![parent], open)?
        };
        if binds {
            object.bind(endpoint, 0)?;
            object.enable()?;
        }
        // SAFETY: it is open. A bound region has its key only now.
        let fid_mr { mem_desc, key, .. } = unsafe { *object.raw };
        let region = Arc::new(Mutex::new(Some(object)));
        if binds {
            if self.bound.len() == self.bound.capacity() {
                self.bound.retain(|region| region.strong_count() > 0);
                self.bound.reserve(self.bound.len());
            }
            self.bound.push(Arc::downgrade(&region));
        }
        let origin = if mode & FI_MR_VIRT_ADDR != 0 { 0 } else { start as u64 };
        Ok(Registration { _region: region, descriptor: mem_desc as usize, key, origin })
    }

    /// Closes the regions that would keep the endpoint open. No operation may use them afterwards.
    pub fn revoke_bound(&mut self) {
        for region in self.bound.drain(..).filter_map(|region| region.upgrade()) {
            *region.lock().unwrap_or_else(PoisonError::into_inner) = None;
        }
    }
}
