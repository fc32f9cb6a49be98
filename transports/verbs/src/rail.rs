//! One port, and the queues and buffers that its links share.

use std::sync::Arc;

use tramline_transport::Error;

use crate::Config;
use crate::address::{End, Fabric};
use crate::datagrams::DatagramQueue;
use crate::eager::RING_BYTES;
use crate::ib::{Buffers, Completions, Context, Domain, SharedQueue, cm};
use crate::port::{Port, PortAddress};
use crate::sizes::{GRANT_SLOTS, MAX_CONNECTIONS, MIN_CREDITS, Sizes};
use crate::source::Source;
use crate::sys::verbs::*;
use crate::work_id::WorkId;

/// Work requests in flight on a rail, and on one link.
pub const RAIL_DEPTH: i32 = 1024;
const LINK_DEPTH: u32 = 128;

/// The buffers for frames: first those of the shared receive queue, then those to send from.
pub struct Pool {
    pub shared: Option<Arc<SharedQueue>>,
    pub buffers: Buffers,
    pub free: Vec<u32>,
    /// Receive slots that wait to be posted together, and how many make that worth a doorbell.
    used: Vec<u32>,
    repost: usize,
}

impl Pool {
    /// Gives a slot, which nothing else uses now, back to the shared receive queue.
    #[inline]
    pub fn post(&mut self, slot: u32) -> Result<(), Error> {
        self.used.push(slot);
        let Some(shared) = self.shared.as_ref().filter(|_| self.used.len() >= self.repost) else {
            return Ok(());
        };
        let buffers =
            self.used.drain(..).map(|slot| (WorkId::SharedSlot(slot).pack(), self.buffers.whole(slot)));
        // SAFETY: a receive slot is only read between its completion and this call.
        unsafe { shared.receive(buffers) }
    }
}

/// A port that is in use, with its queues and buffers.
pub struct Rail {
    pub name: String,
    pub source: Source,
    pub address: PortAddress,
    pub end: End,
    pub domain: Arc<Domain>,
    pub completions: Arc<Completions>,
    /// Completions that were taken from the queue and not yet handled.
    pub found: [ibv_wc; 16],
    pub found_count: usize,
    /// `None` until the rail carries some peer's frames.
    pub pool: Option<Pool>,
    /// Memory that peers read and write. Probes use the first slot, and each of the others is an eager ring.
    pub exposed: Buffers,
    pub free_rings: Vec<u8>,
    /// How many more work requests may be posted before the completion queue could overflow.
    pub room: i32,
    /// Where rdma_cm connects, the same for links' own receive buffers.
    pub receive_room: u32,
    /// What the device has reported that would explain a failure.
    pub trouble: Option<&'static str>,
    /// Whether the device or its queues have failed for good.
    pub is_broken: bool,
    pub link_depth: u32,
    /// The link of each queue pair.
    pub links: rustc_hash::FxHashMap<u32, usize>,
    /// Bytes of RDMA reads and writes started here.
    pub moved: u64,
    shared_slots: u32,
}

impl Rail {
    /// Also returns the queue for datagrams, unless the port needs `manager`, which is then opened.
    pub fn open(
        port: Port,
        index: usize,
        config: &Config,
        sizes: &Sizes,
        manager: &mut Option<Arc<cm::Channel>>,
    ) -> Result<(Rail, Option<DatagramQueue>), Error> {
        let Port { name, mut context, number, device, attributes, address, rate, partition, .. } = port;
        let needs_grh = attributes.flags & IBV_QPF_GRH_REQUIRED != 0;
        let source = Source { number, partition_index: partition.0, gid_index: address.index, needs_grh };
        let mut listening = None;
        if address.fabric == Fabric::MANAGED {
            let channel = manager.clone().map_or_else(cm::Channel::new, Ok)?;
            let (listener, port) =
                channel.listen(index, address.socket(address.gid, 0), config.ports, config.size)?;
            (context, listening, *manager) = (Context::of(Arc::new(listener))?, Some(port), Some(channel));
        }
        let has_atomics = listening.is_none() && context.has_global_atomics(&device);
        let domain = Domain::new(context, has_atomics)?;

        let datagrams = sizes.datagrams(128 << attributes.active_mtu, device.max_qp_wr);
        let shared_slots = if listening.is_some() { 0 } else { sizes.shared_slots.min(device.max_srq_wr) };
        // Twice the depth, since a lost link's room is handed on before its completions have been seen.
        let sends = 2 * RAIL_DEPTH as u32;
        let receives = match listening {
            Some(_) => (config.size.saturating_mul(MIN_CREDITS + GRANT_SLOTS))
                .saturating_add(MAX_CONNECTIONS as u32 * sizes.credits)
                .min(device.max_cqe.saturating_sub(sends)),
            None => shared_slots + datagrams.receives + datagrams.sends,
        };
        let completions = Completions::new(&domain, receives + sends)?;
        let open_queue = || DatagramQueue::open(&domain, &completions, source, datagrams, config.job_key);
        let queue = listening.is_none().then(open_queue).transpose()?;
        let rings = if listening.is_some() { 0 } else { sizes.rings };
        let access = IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE;
        let exposed = Buffers::new(&domain, 1 + rings, if rings > 0 { RING_BYTES } else { 8 }, access)?;
        let end = End {
            gid: address.gid.octets(),
            exposed: exposed.whole(0).addr,
            exposed_key: exposed.region.rkey,
            contact: queue
                .as_ref()
                .map(DatagramQueue::number)
                .or(listening.map(u32::from))
                .unwrap_or_default(),
            // Some iWARP drivers leave it zero.
            max_message: Some(attributes.max_msg_sz.min(1 << 30)).filter(|&most| most > 0).unwrap_or(1 << 30),
            rate,
            datagram_slots: datagrams.receives,
            datagram_size: datagrams.size as u16,
            partition: partition.1,
            lid: attributes.lid,
            fabric: address.fabric,
            prefix: address.prefix,
            mtu: attributes.active_mtu as u8,
            reads: device.max_qp_rd_atom.min(device.max_qp_init_rd_atom).min(16) as u8,
            flags: u8::from(needs_grh) * End::NEEDS_GRH + u8::from(has_atomics) * End::HAS_ATOMICS,
            rail: index as u8,
        };
        let rail = Rail {
            name,
            source,
            address,
            end,
            domain,
            completions,
            found: Default::default(),
            found_count: 0,
            pool: None,
            exposed,
            free_rings: (1..=rings as u8).collect(),
            room: RAIL_DEPTH,
            receive_room: receives,
            trouble: None,
            is_broken: false,
            link_depth: LINK_DEPTH.min(device.max_qp_wr),
            links: Default::default(),
            moved: 0,
            shared_slots,
        };
        Ok((rail, queue))
    }

    /// Makes the pool, unless it is there.
    pub fn carry_frames(&mut self, sizes: &Sizes) -> Result<(), Error> {
        if self.pool.is_none() {
            let all = self.shared_slots + sizes.send_slots;
            let share = || SharedQueue::new(&self.domain, self.shared_slots);
            // Small reads land here, and iWARP writes the answer to a read as if the peer did.
            let access = if self.is_managed() { IBV_ACCESS_REMOTE_WRITE } else { 0 };
            let mut pool = Pool {
                shared: (!self.is_managed()).then(share).transpose()?,
                buffers: Buffers::new(&self.domain, all as usize, sizes.slot, access)?,
                free: (self.shared_slots..all).collect(),
                used: Vec::new(),
                repost: sizes.repost(),
            };
            (0..self.shared_slots).try_for_each(|slot| pool.post(slot))?;
            self.pool = Some(pool);
        }
        Ok(())
    }

    #[inline]
    pub fn pool(&mut self) -> &mut Pool {
        self.pool.as_mut().expect("a peer's first rail has a pool")
    }

    #[inline]
    pub fn is_managed(&self) -> bool {
        self.end.fabric == Fabric::MANAGED
    }

    /// Takes completions from the queue, unless some wait already. Returns how many wait.
    #[inline]
    pub fn look(&mut self) -> Result<usize, Error> {
        if self.found_count == 0 {
            self.found_count = self.completions.poll(&mut self.found)?;
        }
        Ok(self.found_count)
    }
}
