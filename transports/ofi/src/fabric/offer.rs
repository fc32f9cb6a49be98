//! Asks libfabric which endpoints it can make.

use std::ffi::{CString, c_int};
use std::net::IpAddr;
use std::ptr::{null, null_mut};

use tramline_transport::Error;

use super::library::{Code, Library, keeping_signal_handlers, library, text};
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
    /// Such as `efa-direct`, or a subnet.
    pub fabric: String,
    /// The interface or device.
    pub domain: String,
    pub ip: Option<IpAddr>,
    pub address_format: u32,
    pub inject_size: usize,
    pub max_message: usize,
    pub max_receives: usize,
    cq_data_size: usize,
    /// Whether registering pins pages or programs a device. Otherwise it only notes the addresses.
    pub pins: bool,
}

impl Facts {
    /// The provider under any layers, such as `tcp` for `tcp;ofi_rxm`.
    pub fn core(&self) -> &str {
        self.provider.split(';').next().unwrap_or_default()
    }

    /// Whether a message of any size goes straight into a TCP socket, and from there into the posted buffer.
    /// That provider is `net` in libfabric 1.16 and 1.17, and `tcp` afterwards.
    pub fn is_stream(&self) -> bool {
        self.provider == "tcp" || self.provider == "net"
    }

    /// How many bits a write can hand to its target's completion queue. libfabric states the size for messages
    /// only: `cxi` refuses such data with a write, and `opx` before 2.1 drops it. So only tested providers count.
    pub fn write_data_bits(&self) -> u32 {
        let is_tested = ["tcp", "net", "udp", "shm", "verbs"].contains(&self.core());
        if is_tested { 8 * self.cq_data_size.min(8) as u32 } else { 0 }
    }

    /// The provider and domain, for the user.
    pub fn place(&self) -> String {
        format!("libfabric's {} on {}", self.provider, self.domain)
    }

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
        wish.mode = FI_CONTEXT | FI_CONTEXT2 | FI_ASYNC_IOV;
        (*wish.ep_attr).r#type = FI_EP_RDM;
        (*wish.tx_attr).op_flags = FI_DELIVERY_COMPLETE;
        let domain = &mut *wish.domain_attr;
        domain.threading = FI_THREAD_DOMAIN;
        // Otherwise some providers start a thread, which competes with the ranks.
        (domain.data_progress, domain.control_progress) = (FI_PROGRESS_MANUAL, FI_PROGRESS_MANUAL);
        domain.resource_mgmt = FI_RM_ENABLED;
        domain.mr_mode = FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_ENDPOINT;
        (*wish.fabric_attr).prov_name = name.map_or(null_mut(), |name| libc::strdup(name.as_ptr()));

        let mut list = Info(null_mut(), library);
        let ask = || (library.getinfo)(library.api, null(), null(), 0, hints.0, &mut list.0);
        match Code::check(keeping_signal_handlers(ask) as isize) {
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
    // SAFETY: `fi_dupinfo` takes null or one of its own entries, which is what the caller gives.
    let copy = unsafe { (library.dupinfo)(entry) };
    if copy.is_null() { Err(Error("libfabric is out of memory".into())) } else { Ok(Info(copy, library)) }
}

fn describe(info: Info) -> Offer {
    // SAFETY: an entry from `fi_getinfo` has every attribute.
    unsafe {
        let entry = &*info.0;
        let domain = &*entry.domain_attr;
        // Only writes wait for delivery, and they ask for it themselves.
        (*entry.tx_attr).op_flags = FI_COMPLETION;
        // Builds of `opx` may answer with the name that these three modes had before libfabric 1.5.
        let basic = FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY;
        let mr_mode = domain.mr_mode | if domain.mr_mode & FI_MR_BASIC != 0 { basic } else { 0 };
        let facts = Facts {
            provider: text((*entry.fabric_attr).prov_name),
            fabric: text((*entry.fabric_attr).name),
            domain: text(domain.name),
            ip: source_ip(entry),
            address_format: entry.addr_format,
            inject_size: (*entry.tx_attr).inject_size,
            max_message: (*entry.ep_attr).max_msg_size,
            max_receives: (*entry.rx_attr).size,
            cq_data_size: domain.cq_data_size,
            pins: mr_mode & (FI_MR_LOCAL | FI_MR_ALLOCATED | FI_MR_ENDPOINT) != 0,
        };
        Offer { mr_mode, key_bytes: domain.mr_key_size, facts, info }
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
