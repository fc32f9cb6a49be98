//! Unreliable datagrams (UD), as the network under the reliable protocol of the `udp` provider.
//!
//! One queue pair on a rail reaches every peer, so what this pins does not grow with the job.

use std::collections::VecDeque;
use std::collections::hash_map::Entry;
use std::io;
use std::net::SocketAddr;
use std::os::fd::BorrowedFd;
use std::sync::Arc;
use std::time::Instant;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tramline_transport::{Error, Rank};
use tramline_udp::{Gather, Loan, Micros, Network, SendError, direct};

use crate::address::End;
use crate::ib::{AddressHandle, Buffers, Completions, Domain, MAX_CHAIN, QueuePair, Receives};
use crate::sizes::DatagramSizes;
use crate::source::Source;
use crate::sys::verbs::*;
use crate::work_id::WorkId;

/// A datagram is received behind room for its routing header.
const ROUTING: usize = 40;

/// A rail's queue pair for datagrams, with its buffers.
pub struct DatagramQueue {
    // Dropped first: the device must be done with the handles and the buffers before they go.
    qp: QueuePair,
    /// One for each port that is sent to, by GID and LID, which all the ranks behind it share.
    handles: FxHashMap<([u8; 16], u16), AddressHandle>,
    /// Those to receive in, then those to send from, which are used in turn.
    buffers: Buffers,
    domain: Arc<Domain>,
    source: Source,
    sizes: DatagramSizes,
    /// The device drops datagrams that lack it, and so those of other jobs.
    qkey: u32,
    /// How many datagrams were posted, and how many of those are known to have left.
    posted: u64,
    left: u32,
    /// Receive slots that wait to be posted together.
    used: Vec<u32>,
}

impl DatagramQueue {
    pub fn open(
        domain: &Arc<Domain>,
        completions: &Arc<Completions>,
        source: Source,
        sizes: DatagramSizes,
        job_key: u64,
    ) -> Result<DatagramQueue, Error> {
        let qp = QueuePair::new(IBV_QPT_UD, completions, sizes.sends, Receives::Own(sizes.receives), None)?;
        // Keys with the top bit set are for privileged users.
        let qkey = (job_key ^ job_key >> 32) as u32 & 0x7fff_ffff;
        let (port_num, pkey_index) = (source.number, source.partition_index);
        let attributes = ibv_qp_attr { port_num, pkey_index, qkey, ..Default::default() };
        qp.enter(IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY, &attributes)?;
        qp.enter(IBV_QPS_RTR, 0, &attributes)?;
        qp.enter(IBV_QPS_RTS, IBV_QP_SQ_PSN, &attributes)?;
        let slot = (ROUTING + sizes.size).next_multiple_of(64);
        let mut queue = DatagramQueue {
            qp,
            handles: FxHashMap::default(),
            buffers: Buffers::new(domain, (sizes.receives + sizes.sends) as usize, slot, 0)?,
            domain: domain.clone(),
            source,
            sizes,
            qkey,
            posted: 0,
            left: 0,
            used: Vec::new(),
        };
        (0..sizes.receives).try_for_each(|slot| queue.post(slot))?;
        Ok(queue)
    }

    pub fn number(&self) -> u32 {
        self.qp.number
    }

    /// Gives a slot, which nothing else uses now, back to the receive queue.
    fn post(&mut self, slot: u32) -> Result<(), Error> {
        self.used.push(slot);
        if self.used.len() < MAX_CHAIN.min(self.sizes.receives as usize / 16) {
            return Ok(());
        }
        let buffers =
            self.used.drain(..).map(|slot| (WorkId::DatagramSlot(slot).pack(), self.buffers.whole(slot)));
        // SAFETY: a receive slot is only read between its completion and this call.
        unsafe { self.qp.receive(buffers) }
    }

    /// Sends what there is room for. The rest is lost, as it might be on the way.
    ///
    /// # Safety
    /// Every part must be readable.
    unsafe fn send(&mut self, far: &End, batch: &[Gather]) -> Result<(), SendError> {
        let refused = |error: Error| SendError::Refused(io::Error::other(error));
        let DatagramSizes { size, receives, sends } = self.sizes;
        if batch[0].iter().map(|part| part.iov_len).sum::<usize>() > size.min(far.datagram_size.into()) {
            return Err(SendError::Refused(io::ErrorKind::InvalidInput.into()));
        }
        let room = (sends - (self.posted as u32).wrapping_sub(self.left)) as usize;
        if room < batch.len().min(sends as usize / 2) {
            return Err(SendError::Full);
        }
        let handle = match self.handles.entry((far.gid, far.lid)) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                entry.insert(AddressHandle::new(&self.domain, self.source.path(far)).map_err(refused)?)
            }
        };
        let mut chain = SmallVec::<[_; 1]>::with_capacity(batch.len());
        for parts in batch.iter().take(room) {
            let slot = receives + (self.posted % u64::from(sends)) as u32;
            let mut len = 0;
            for part in parts {
                let to = &mut self.buffers.slot(slot, len + part.iov_len)[len..];
                // SAFETY: the caller's promise, and `to` is as long as the part.
                unsafe { to.as_mut_ptr().copy_from_nonoverlapping(part.iov_base.cast(), part.iov_len) };
                len += part.iov_len;
            }
            self.posted += 1;
            let mut request = handle.request(far.contact, self.qkey);
            request.wr_id = WorkId::DatagramsSent(self.posted as u32).pack();
            if self.posted.is_multiple_of(u64::from(sends / 4).max(1)) {
                request.send_flags |= IBV_SEND_SIGNALED;
            }
            if len <= self.qp.inline {
                request.send_flags |= IBV_SEND_INLINE;
            }
            chain.push((request, self.buffers.sge(slot, len)));
        }
        // SAFETY: a slot is not used again before it is known to have left, and handles stay.
        unsafe { self.qp.send_all(&mut chain) }.map_err(refused)
    }
}

/// The datagram queues of all rails, as one [`Network`].
pub struct Datagrams {
    /// By rail. There is none where rdma_cm connects.
    queues: Vec<Option<DatagramQueue>>,
    /// Our rail and the peer's, for each peer.
    routes: FxHashMap<Rank, (usize, End)>,
    /// What has arrived: the rail, the slot and the bytes in it.
    arrivals: VecDeque<(usize, u32, usize)>,
    opened: Instant,
    /// The last reason for which a datagram could not be sent.
    pub refusal: Option<String>,
}

impl Datagrams {
    pub fn new(queues: Vec<Option<DatagramQueue>>) -> Datagrams {
        let (routes, arrivals) = Default::default();
        Datagrams { queues, routes, arrivals, opened: Instant::now(), refusal: None }
    }

    pub fn add_route(&mut self, peer: Rank, rail: usize, far: End) {
        self.routes.insert(peer, (rail, far));
    }

    /// The peers whose datagrams take a rail, each with its end.
    pub fn peers_on(&self, rail: usize) -> impl Iterator<Item = (Rank, End)> {
        self.routes.iter().filter(move |(_, route)| route.0 == rail).map(|(&peer, route)| (peer, route.1))
    }

    fn queue(&mut self, rail: usize) -> &mut DatagramQueue {
        self.queues[rail].as_mut().expect("only a rail with datagrams is asked for them")
    }

    /// Notes that `count` datagrams in all have left over a rail.
    pub fn note_sent(&mut self, rail: usize, count: u32) {
        self.queue(rail).left = count;
    }

    /// Keeps a slot, in which `len` bytes have arrived, for [`Network::receive`]. Returns the rank that it names.
    pub fn note_arrival(&mut self, rail: usize, slot: u32, len: usize) -> Option<Rank> {
        self.arrivals.push_back((rail, slot, len));
        direct::source(self.queue(rail).buffers.slot(slot, len).get(ROUTING..)?)
    }

    pub fn has_arrivals(&self) -> bool {
        !self.arrivals.is_empty()
    }
}

impl Network for Datagrams {
    fn now(&self) -> Micros {
        self.opened.elapsed().as_micros() as Micros
    }

    fn send(&mut self, to: SocketAddr, datagram: &[u8]) -> Result<(), SendError> {
        let part = |iov_len| libc::iovec { iov_base: datagram.as_ptr().cast_mut().cast(), iov_len };
        // SAFETY: a slice is readable.
        unsafe { self.send_gso_batch(to, &[[part(datagram.len()), part(0)]]) }.map(drop)
    }

    unsafe fn send_gso_batch(&mut self, to: SocketAddr, batch: &[Gather]) -> Result<Option<Loan>, SendError> {
        let route = direct::destination(to).and_then(|peer| self.routes.get(&peer));
        let &(rail, far) = route.expect("the endpoint knows only peers that have a route");
        // SAFETY: the caller's parts are readable during this call, in which they are copied.
        let sent = unsafe { self.queue(rail).send(&far, batch) };
        if let Err(SendError::Refused(error)) = &sent
            && error.kind() == io::ErrorKind::Other
        {
            self.refusal = Some(error.to_string());
        }
        sent.map(|()| None)
    }

    fn reclaim(&mut self, _: Loan) {}

    fn receive(&mut self, buffer: &mut [u8]) -> Option<usize> {
        let (rail, slot, len) = self.arrivals.pop_front()?;
        let queue = self.queue(rail);
        let datagram = queue.buffers.slot(slot, len).get(ROUTING..).unwrap_or_default();
        let len = datagram.len();
        buffer[..len].copy_from_slice(datagram);
        if let Err(error) = queue.post(slot) {
            self.refusal = Some(error.0);
        }
        Some(len)
    }

    /// The rails' completion queues have them.
    fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        None
    }
}
