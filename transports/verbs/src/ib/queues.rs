//! Completion queues, shared receive queues and queue pairs.

use std::ffi::CStr;
use std::os::fd::BorrowedFd;
use std::ptr::null_mut;
use std::sync::Arc;

use tramline_transport::Error;

use super::posting::{self, DRIVER};
use super::{Domain, Owned, check, cm, never_block};
use crate::sys::verbs::*;

/// The most work requests that one call posts.
pub const MAX_CHAIN: usize = 16;

/// Links receive requests for up to [`MAX_CHAIN`] buffers, each with its identifier, and has `post` post the first.
#[inline]
fn chain_receives(
    buffers: impl Iterator<Item = (u64, ibv_sge)>,
    post: impl FnOnce(*mut ibv_recv_wr) -> i32,
) -> Result<(), Error> {
    let mut chain = [(ibv_recv_wr::default(), ibv_sge::default()); MAX_CHAIN];
    let (mut places, mut next) = (chain.iter_mut(), null_mut());
    for (wr_id, buffer) in buffers {
        let (request, sge) = places.next().expect("a chain is at most so long");
        *sge = buffer;
        *request = ibv_recv_wr { wr_id, next, sg_list: sge, num_sge: 1 };
        next = request;
    }
    if next.is_null() { Ok(()) } else { check(post(next), "post a receive") }
}

/// libibverbs' words for a completion's status.
pub fn describe_status(status: u32) -> String {
    // SAFETY: the function returns a static string for any number.
    let text = Library::get().map(|library| unsafe { CStr::from_ptr((library.ibv_wc_status_str)(status)) });
    text.unwrap_or_default().to_string_lossy().into_owned()
}

/// A completion queue, and the channel that wakes its sleeper.
pub struct Completions {
    cq: Owned<ibv_cq>,
    channel: Owned<ibv_comp_channel>,
    domain: Arc<Domain>,
}

impl Completions {
    pub fn new(domain: &Arc<Domain>, capacity: u32) -> Result<Arc<Completions>, Error> {
        let (library, context) = (domain.library(), domain.context.raw());
        // SAFETY: the device is open, and the channel outlives the queue.
        let completions = unsafe {
            let channel = (library.ibv_create_comp_channel)(context);
            let channel = Owned::new(channel, library.ibv_destroy_comp_channel, "make a completion channel")?;
            let cq = (library.ibv_create_cq)(context, capacity as i32, null_mut(), channel.raw, 0);
            let cq = Owned::new(cq, library.ibv_destroy_cq, "make a completion queue")?;
            Completions { cq, channel, domain: domain.clone() }
        };
        never_block(completions.descriptor())?;
        Ok(Arc::new(completions))
    }

    pub fn descriptor(&self) -> BorrowedFd<'_> {
        // SAFETY: it is open as long as the channel is.
        unsafe { BorrowedFd::borrow_raw((*self.channel.raw).fd) }
    }

    /// Fills the start of `found`, and returns how much.
    #[inline]
    pub fn poll(&self, found: &mut [ibv_wc]) -> Result<usize, Error> {
        let poll = self.domain.context.operations().poll_cq.expect(DRIVER);
        // SAFETY: there is room for that many.
        let count = unsafe { poll(self.cq.raw, found.len() as i32, found.as_mut_ptr()) };
        usize::try_from(count).map_err(|_| Error("the completion queue is broken".into()))
    }

    /// Clears the descriptor, and has the next completion make it readable.
    pub fn arm(&self) -> Result<(), Error> {
        let library = self.domain.library();
        let notify = self.domain.context.operations().req_notify_cq.expect(DRIVER);
        // SAFETY: the channel serves this queue alone, and does not block.
        unsafe {
            while (library.ibv_get_cq_event)(self.channel.raw, &mut null_mut(), &mut null_mut()) == 0 {
                (library.ibv_ack_cq_events)(self.cq.raw, 1);
            }
            check(notify(self.cq.raw, 0), "ask for completion events")
        }
    }
}

/// Receive buffers that many queue pairs draw on.
pub struct SharedQueue {
    srq: Owned<ibv_srq>,
    domain: Arc<Domain>,
}

impl SharedQueue {
    pub fn new(domain: &Arc<Domain>, depth: u32) -> Result<Arc<SharedQueue>, Error> {
        let library = domain.library();
        let mut attributes = ibv_srq_init_attr { max_wr: depth, max_sge: 1, ..Default::default() };
        // SAFETY: the domain is alive.
        let srq = unsafe { (library.ibv_create_srq)(domain.for_queues(), &mut attributes) };
        let srq = Owned::new(srq, library.ibv_destroy_srq, "make a shared receive queue")?;
        Ok(Arc::new(SharedQueue { srq, domain: domain.clone() }))
    }

    /// Posts up to [`MAX_CHAIN`] buffers, each with its identifier, with one doorbell.
    ///
    /// # Safety
    /// Nothing else may use a buffer until its completion.
    #[inline]
    pub unsafe fn receive(&self, buffers: impl Iterator<Item = (u64, ibv_sge)>) -> Result<(), Error> {
        let post = self.domain.context.operations().post_srq_recv.expect(DRIVER);
        // SAFETY: the requests are copied before the call returns.
        chain_receives(buffers, |first| unsafe { post(self.srq.raw, first, &mut null_mut()) })
    }
}

/// Where a queue pair gets its receive buffers.
#[derive(Clone)]
pub enum Receives {
    Shared(Arc<SharedQueue>),
    /// From a queue of its own, this deep.
    Own(u32),
}

/// A queue pair: one end of a reliable connection, or a port's end of all its datagrams.
pub struct QueuePair {
    qp: Owned<ibv_qp>,
    /// Whether it takes work requests through the `ibv_wr_*` functions.
    is_extended: bool,
    completions: Arc<Completions>,
    _receives: Receives,
    pub number: u32,
    /// The most bytes that a send can carry in its work request.
    pub inline: usize,
}

impl QueuePair {
    /// If `id` is given, rdma_cm moves the queue pair through its states.
    pub fn new(
        kind: u32,
        completions: &Arc<Completions>,
        depth: u32,
        receives: Receives,
        id: Option<&cm::Id>,
    ) -> Result<QueuePair, Error> {
        let domain = &completions.domain;
        let (srq, max_recv_wr) = match &receives {
            Receives::Shared(shared) => (shared.srq.raw, 0),
            Receives::Own(depth) => (null_mut(), *depth),
        };
        let create = |max_inline_data| {
            let mut attributes = ibv_qp_init_attr {
                send_cq: completions.cq.raw,
                recv_cq: completions.cq.raw,
                srq,
                max_send_wr: depth,
                max_recv_wr,
                max_send_sge: 1,
                max_recv_sge: 1,
                max_inline_data,
                qp_type: kind,
                ..Default::default()
            };
            let is_link = kind == IBV_QPT_RC && id.is_none();
            let extended = is_link.then(|| posting::create_qp(domain, &mut attributes)).flatten();
            let qp = extended.unwrap_or_else(|| match id {
                Some(id) => id.create_qp(domain, &mut attributes),
                // SAFETY: all that the attributes point to is alive.
                None => unsafe { (domain.library().ibv_create_qp)(domain.for_queues(), &mut attributes) },
            });
            let qp = Owned::new(qp, domain.library().ibv_destroy_qp, "make a queue pair")?;
            Ok((qp, extended.is_some(), attributes.max_inline_data as usize))
        };
        // No attribute tells how much a device takes inline.
        let made: Result<_, Error> =
            [96, 48, 0].into_iter().fold(create(220), |made, less| made.or_else(|_| create(less)));
        let (qp, is_extended, inline) = made?;
        // SAFETY: the queue pair is valid.
        let number = unsafe { (*qp.raw).qp_num };
        Ok(QueuePair {
            qp,
            is_extended,
            completions: completions.clone(),
            _receives: receives,
            number,
            inline,
        })
    }

    /// Moves to `state`, and sets the other attributes that `mask` names.
    pub fn enter(&self, state: u32, mask: u32, attributes: &ibv_qp_attr) -> Result<(), Error> {
        let mut attributes = ibv_qp_attr { qp_state: state, ..*attributes };
        let modify = self.completions.domain.library().ibv_modify_qp;
        // SAFETY: the attributes hold no pointer.
        check(unsafe { modify(self.qp.raw, &mut attributes, IBV_QP_STATE | mask) }, "set up a queue pair")
    }

    /// # Safety
    /// As for [`SharedQueue::receive`].
    pub unsafe fn receive(&self, buffers: impl Iterator<Item = (u64, ibv_sge)>) -> Result<(), Error> {
        let post = self.completions.domain.context.operations().post_recv.expect(DRIVER);
        // SAFETY: the requests are copied before the call returns.
        chain_receives(buffers, |first| unsafe { post(self.qp.raw, first, &mut null_mut()) })
    }

    /// Posts requests in order, with one doorbell.
    ///
    /// # Safety
    /// As for [`send`](QueuePair::send), for each.
    pub unsafe fn send_all(&self, chain: &mut [(ibv_send_wr, ibv_sge)]) -> Result<(), Error> {
        let post = self.completions.domain.context.operations().post_send.expect(DRIVER);
        let mut next: *mut ibv_send_wr = null_mut();
        for (request, buffer) in chain.iter_mut().rev() {
            (request.next, request.sg_list, request.num_sge) = (next, buffer, 1);
            next = request;
        }
        // SAFETY: the requests are copied before the call returns.
        check(unsafe { post(self.qp.raw, next, &mut null_mut()) }, "post a work request")
    }

    /// # Safety
    /// The buffer must be valid for the operation until it is complete or, if inline, for this call.
    #[inline]
    pub unsafe fn send(&self, request: ibv_send_wr, buffer: ibv_sge) -> Result<(), Error> {
        if self.is_extended {
            // SAFETY: an extended queue pair starts with the plain one, and the caller vouches for the buffer.
            return check(
                unsafe { posting::post(self.qp.raw.cast(), &request, buffer) },
                "post a work request",
            );
        }
        let post = self.completions.domain.context.operations().post_send.expect(DRIVER);
        let mut request = ibv_send_wr { sg_list: &buffer, num_sge: 1, ..request };
        // SAFETY: the request is copied before the call returns.
        check(unsafe { post(self.qp.raw, &mut request, &mut null_mut()) }, "post a work request")
    }
}
