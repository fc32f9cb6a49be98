//! Asks libfabric which endpoints it can make.

use std::ffi::{CString, c_int};
use std::net::IpAddr;
use std::ptr::{null, null_mut};

use tramline_transport::Error;

use super::library::{Code, Library, library, text};
use super::sys::*;

/// An owned list of `fi_info`.
pub(super) struct Info(pub *mut fi_info, pub &'static Library);

// SAFETY: it is plain heap memory.
unsafe impl Send for Info {}
// SAFETY: it is not changed once it is shared.
unsafe impl Sync for Info {}

impl Drop for Info {
    fn drop(&mut self) {
        // SAFETY: the list came from libfabric, and is ours.
        unsafe { (self.1.freeinfo)(self.0) }
    }
}

/// One kind of endpoint on one interface.
pub struct Offer {
    pub(super) info: Info,
    pub(super) mr_mode: c_int,
    pub(super) key_bytes: usize,
    pub facts: Facts,
}

/// What an endpoint is like.
#[derive(Clone, Debug)]
pub struct Facts {
    /// Such as `tcp;ofi_rxm`.
    pub provider: String,
    /// The interface or device.
    pub domain: String,
    pub ip: Option<IpAddr>,
    pub address_format: u32,
    pub inject_size: usize,
    pub max_message: usize,
    pub max_receives: usize,
    /// How many bits a write can hand to its target's completion queue.
    pub data_bits: u32,
    /// Whether message buffers must be registered.
    pub registers_buffers: bool,
    /// Whether registering pins pages.
    pub pins: bool,
}

impl Facts {
    pub fn is_shared_memory(&self) -> bool {
        self.provider == "shm" || self.provider == "sm2"
    }

    /// Whether only this host can be reached.
    pub fn is_local(&self) -> bool {
        self.is_shared_memory() || self.ip.is_some_and(|ip| ip.is_loopback())
    }

    /// Whether an address is a C string, and not of a fixed length.
    pub fn has_text_addresses(&self) -> bool {
        self.address_format == FI_ADDR_STR
    }
}

/// The reliable endpoints with messages and RMA whose demands we can meet, best first.
/// libfabric itself narrows them by `FI_PROVIDER`.
pub fn offers(provider: Option<&str>) -> Result<Vec<Offer>, Error> {
    let library = library()?;
    let name = provider.map(CString::new).transpose().map_err(|error| Error(error.to_string()))?;
    // SAFETY: `fi_dupinfo` allocates every attribute, and `fi_freeinfo` frees the name.
    unsafe {
        let hints = copy(library, null())?;
        let wish = &mut *hints.0;
        wish.caps = FI_MSG | FI_RMA;
        wish.mode = FI_CONTEXT | FI_CONTEXT2;
        (*wish.ep_attr).r#type = FI_EP_RDM;
        (*wish.tx_attr).op_flags = FI_DELIVERY_COMPLETE;
        let domain = &mut *wish.domain_attr;
        domain.threading = FI_THREAD_DOMAIN;
        domain.resource_mgmt = FI_RM_ENABLED;
        domain.mr_mode = FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_ENDPOINT;
        (*wish.fabric_attr).prov_name = name.map_or(null_mut(), |name| libc::strdup(name.as_ptr()));

        let mut list = Info(null_mut(), library);
        match Code::check((library.getinfo)(library.api, null(), null(), 0, hints.0, &mut list.0) as isize) {
            Ok(_) | Err(Code(FI_ENODATA)) => {}
            Err(code) => return Err(Error(format!("libfabric's fi_getinfo failed: {code}"))),
        }
        let entries = std::iter::successors(list.0.as_ref(), |entry| entry.next.as_ref());
        entries.map(|entry| Ok(describe(copy(library, entry)?))).collect()
    }
}

/// # Safety
/// `entry` is null, for a blank one, or came from libfabric.
unsafe fn copy(library: &'static Library, entry: *const fi_info) -> Result<Info, Error> {
    // SAFETY: the caller's promise.
    let copy = unsafe { (library.dupinfo)(entry) };
    if copy.is_null() { Err(Error("libfabric is out of memory".into())) } else { Ok(Info(copy, library)) }
}

fn describe(info: Info) -> Offer {
    // SAFETY: an entry from `fi_getinfo` has every attribute.
    unsafe {
        let entry = &*info.0;
        let domain = &*entry.domain_attr;
        // Only writes wait for delivery, and they ask for it themselves.
        (*entry.tx_attr).op_flags = 0;
        let facts = Facts {
            provider: text((*entry.fabric_attr).prov_name),
            domain: text(domain.name),
            ip: source_ip(entry),
            address_format: entry.addr_format,
            inject_size: (*entry.tx_attr).inject_size,
            max_message: (*entry.ep_attr).max_msg_size,
            max_receives: (*entry.rx_attr).size,
            data_bits: 8 * domain.cq_data_size.min(8) as u32,
            registers_buffers: domain.mr_mode & FI_MR_LOCAL != 0,
            pins: domain.mr_mode & (FI_MR_LOCAL | FI_MR_ALLOCATED) != 0,
        };
        Offer { mr_mode: domain.mr_mode, key_bytes: domain.mr_key_size, facts, info }
    }
}

/// # Safety
/// `entry` came from libfabric.
unsafe fn source_ip(entry: &fi_info) -> Option<IpAddr> {
    let address = entry.src_addr;
    if address.is_null() || !(FI_SOCKADDR..=FI_SOCKADDR_IN6).contains(&entry.addr_format) {
        return None;
    }
    // SAFETY: in these formats it is a socket address of the family that it names.
    unsafe {
        match c_int::from(*address.cast::<libc::sa_family_t>()) {
            libc::AF_INET => {
                Some((*address.cast::<libc::sockaddr_in>()).sin_addr.s_addr.to_ne_bytes().into())
            }
            libc::AF_INET6 => Some((*address.cast::<libc::sockaddr_in6>()).sin6_addr.s6_addr.into()),
            _ => None,
        }
    }
}
