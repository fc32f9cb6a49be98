//! The RDMA connection manager.

use std::ffi::CStr;
use std::net::SocketAddr;
use std::os::fd::BorrowedFd;
use std::ptr::null_mut;
use std::sync::Arc;

use socket2::SockAddr;
use tramline_transport::Error;

use super::{Domain, Owned, check, never_block};
use crate::sys::cm::*;
use crate::sys::verbs::{ibv_context, ibv_qp, ibv_qp_init_attr};

const RESOLVE_MS: i32 = 10_000;

/// What the connection manager reports.
pub enum Event {
    AddressResolved,
    RouteResolved,
    /// A peer asks to connect. The tag is the listener's.
    Request(Id, Vec<u8>),
    Established,
    Rejected,
    /// Any failure, or the end of a connection.
    Other(String),
}

/// Delivers the events of all ids, without blocking.
pub struct Channel {
    channel: Owned<rdma_event_channel, ()>,
    library: &'static Library,
}

impl Channel {
    pub fn new() -> Result<Arc<Channel>, Error> {
        let library = Library::get()?;
        // SAFETY: the call takes nothing.
        let channel = unsafe { (library.rdma_create_event_channel)() };
        let what = "open rdma_cm, which needs the rdma_ucm kernel module";
        let channel =
            Channel { channel: Owned::new(channel, library.rdma_destroy_event_channel, what)?, library };
        never_block(channel.descriptor())?;
        Ok(Arc::new(channel))
    }

    pub fn descriptor(&self) -> BorrowedFd<'_> {
        // SAFETY: it is open as long as the channel is.
        unsafe { BorrowedFd::borrow_raw((*self.channel.raw).fd) }
    }

    /// The next event, and the tag of its id.
    pub fn next(self: &Arc<Self>) -> Option<(usize, Event)> {
        let mut raw = null_mut();
        // SAFETY: an event and all that it points to are valid until it is acknowledged.
        unsafe {
            if (self.library.rdma_get_cm_event)(self.channel.raw, &mut raw) != 0 {
                return None;
            }
            let rdma_cm_event { id, event, status, conn, .. } = *raw;
            let event = match event {
                RDMA_CM_EVENT_ADDR_RESOLVED => Event::AddressResolved,
                RDMA_CM_EVENT_ROUTE_RESOLVED => Event::RouteResolved,
                RDMA_CM_EVENT_CONNECT_REQUEST => {
                    let data =
                        (0..conn.private_data_len).map(|at| *conn.private_data.add(at.into())).collect();
                    Event::Request(self.adopt(id), data)
                }
                RDMA_CM_EVENT_ESTABLISHED => Event::Established,
                RDMA_CM_EVENT_REJECTED => Event::Rejected,
                other => {
                    let name = CStr::from_ptr((self.library.rdma_event_str)(other));
                    Event::Other(format!("{} with status {status}", name.to_string_lossy()))
                }
            };
            let tag = (*id).context;
            (self.library.rdma_ack_cm_event)(raw);
            Some((tag, event))
        }
    }

    fn adopt(self: &Arc<Self>, raw: *mut rdma_cm_id) -> Id {
        Id { id: Owned { raw, destroy: self.library.rdma_destroy_id }, channel: self.clone() }
    }

    fn id(self: &Arc<Self>, tag: usize) -> Result<Id, Error> {
        let mut raw = null_mut();
        // SAFETY: the channel is alive, and the tag is never followed as a pointer.
        let status = unsafe { (self.library.rdma_create_id)(self.channel.raw, &mut raw, tag, RDMA_PS_TCP) };
        check(status, "make an rdma_cm id").map(|()| self.adopt(raw))
    }

    /// Listens at `address` on one of `ports`, and returns the port that it got.
    pub fn listen(
        self: &Arc<Self>,
        tag: usize,
        mut address: SocketAddr,
        ports: tramline_transport::Ports,
        backlog: u32,
    ) -> Result<(Id, u16), Error> {
        let id = self.id(tag)?;
        let bind = |port| {
            address.set_port(port);
            let address = SockAddr::from(address);
            // SAFETY: the id and the address are valid.
            match unsafe { (self.library.rdma_bind_addr)(id.id.raw, address.as_ptr().cast()) } {
                0 => Ok(()),
                _ => Err(std::io::Error::last_os_error()),
            }
        };
        ports.bind(bind).map_err(|cause| super::failure("bind its address", cause))?;
        // SAFETY: the id is valid.
        let port = unsafe {
            check((self.library.rdma_listen)(id.id.raw, backlog as i32), "listen")?;
            (self.library.rdma_get_src_port)(id.id.raw)
        };
        Ok((id, u16::from_be(port)))
    }

    /// Starts on the way to a connection.
    pub fn resolve(self: &Arc<Self>, tag: usize, from: SocketAddr, to: SocketAddr) -> Result<Id, Error> {
        let (id, from, to) = (self.id(tag)?, SockAddr::from(from), SockAddr::from(to));
        let resolve = self.library.rdma_resolve_addr;
        // SAFETY: the id and the addresses are valid.
        let status = unsafe { resolve(id.id.raw, from.as_ptr().cast(), to.as_ptr().cast(), RESOLVE_MS) };
        check(status, "resolve its address").map(|()| id)
    }
}

/// What both ends of a connection ask for.
pub struct Terms {
    /// RDMA reads in flight.
    pub reads: u8,
    pub retries: u8,
    pub ack_timeout: u8,
}

/// A listener, or one end of a connection.
pub struct Id {
    id: Owned<rdma_cm_id>,
    channel: Arc<Channel>,
}

impl Id {
    pub(super) fn device(&self) -> *mut ibv_context {
        // SAFETY: the id is valid.
        unsafe { (*self.id.raw).verbs }
    }

    /// Null, with `errno` set, on failure.
    pub(super) fn create_qp(&self, domain: &Domain, attributes: &mut ibv_qp_init_attr) -> *mut ibv_qp {
        // SAFETY: the id and the domain are valid; the library checks that they share a device.
        unsafe {
            (self.channel.library.rdma_create_qp)(self.id.raw, domain.pd.raw, attributes);
            (*self.id.raw).qp
        }
    }

    pub fn set_tag(&mut self, tag: usize) {
        // SAFETY: the id is valid, and the field is the application's.
        unsafe { (*self.id.raw).context = tag };
    }

    pub fn resolve_route(&self) -> Result<(), Error> {
        // SAFETY: the id is valid.
        check(unsafe { (self.channel.library.rdma_resolve_route)(self.id.raw, RESOLVE_MS) }, "find a route")
    }

    pub fn connect(&self, terms: Terms, greeting: &[u8]) -> Result<(), Error> {
        let mut parameters = self.prepare(terms);
        (parameters.private_data, parameters.private_data_len) = (greeting.as_ptr(), greeting.len() as u8);
        // SAFETY: the greeting is copied before the call returns.
        check(unsafe { (self.channel.library.rdma_connect)(self.id.raw, &mut parameters) }, "connect")
    }

    pub fn accept(&self, terms: Terms) -> Result<(), Error> {
        // SAFETY: the id is valid.
        check(unsafe { (self.channel.library.rdma_accept)(self.id.raw, &mut self.prepare(terms)) }, "accept")
    }

    pub fn reject(self) {
        // SAFETY: the id is valid.
        unsafe { (self.channel.library.rdma_reject)(self.id.raw, null_mut(), 0) };
    }

    fn prepare(&self, terms: Terms) -> rdma_conn_param {
        let (set, timeout) = (self.channel.library.rdma_set_option, &raw const terms.ack_timeout);
        // SAFETY: the option is one byte. It means nothing to iWARP, so failure does not matter.
        unsafe { set(self.id.raw, RDMA_OPTION_ID, RDMA_OPTION_ID_ACK_TIMEOUT, timeout.cast(), 1) };
        rdma_conn_param {
            responder_resources: terms.reads,
            initiator_depth: terms.reads,
            retry_count: terms.retries,
            // As on iWARP, a send that finds no buffer is fatal. Credits rule that out.
            rnr_retry_count: 0,
            ..Default::default()
        }
    }
}
