//! One port, and the queues and buffers that its links share.

use std::sync::Arc;

use tramline_transport::Error;

use crate::Config;
use crate::address::{End, Fabric};
use crate::connect::Door;
use crate::ib::{Buffers, Completions, Context, Domain, SharedQueue, cm};
use crate::port::{Port, PortAddress};
use crate::sizes::Sizes;
use crate::sys::verbs::*;

/// Work requests in flight on a rail, and on one link.
pub const RAIL_DEPTH: u32 = 1024;
const LINK_DEPTH: u32 = 128;

/// Receive buffers of a link beyond its credits, for the messages that return credit.
pub const GRANT_SLOTS: u32 = 2;

/// What a completion belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WorkId {
    /// A link's work request with this serial number, and all before it.
    Sent {
        link: usize,
        serial: u32,
    },
    SharedSlot(u32),
    OwnSlot {
        link: usize,
        slot: u32,
    },
    DoorSlot(u32),
}

impl WorkId {
    #[inline]
    pub fn pack(self) -> u64 {
        let (kind, link, low) = match self {
            WorkId::Sent { link, serial } => (0, link, serial),
            WorkId::SharedSlot(slot) => (1, 0, slot),
            WorkId::OwnSlot { link, slot } => (2, link, slot),
            WorkId::DoorSlot(slot) => (3, 0, slot),
        };
        (link as u64) << 34 | kind << 32 | u64::from(low)
    }

    #[inline]
    pub fn unpack(bits: u64) -> WorkId {
        let (link, low) = ((bits >> 34) as usize, bits as u32);
        match bits >> 32 & 3 {
            0 => WorkId::Sent { link, serial: low },
            1 => WorkId::SharedSlot(low),
            2 => WorkId::OwnSlot { link, slot: low },
            _ => WorkId::DoorSlot(low),
        }
    }
}

/// The buffers for frames: first those of the shared receive queue, then those to send from.
pub struct Pool {
    pub shared: Option<Arc<SharedQueue>>,
    pub buffers: Buffers,
    pub free: Vec<u32>,
}

impl Pool {
    /// Gives a slot, which nothing else uses now, to the shared receive queue.
    #[inline]
    pub fn post(&self, slot: u32) -> Result<(), Error> {
        let Some(shared) = &self.shared else { return Ok(()) };
        // SAFETY: a receive slot is only read between its completion and this call.
        unsafe { shared.receive(WorkId::SharedSlot(slot).pack(), self.buffers.whole(slot)) }
    }
}

/// A port that is in use, with its queues and buffers.
pub struct Rail {
    pub name: String,
    pub number: u8,
    pub address: PortAddress,
    pub end: End,
    pub domain: Arc<Domain>,
    pub completions: Arc<Completions>,
    /// Completions that were taken from the queue and not yet handled.
    pub found: [ibv_wc; 16],
    pub found_count: usize,
    /// `None` where rdma_cm makes the connections.
    pub door: Option<Door>,
    /// `None` until the rail carries some peer's frames.
    pub pool: Option<Pool>,
    /// Slot 0 is read by peers' probes, and ours read into slot 1.
    pub probes: Buffers,
    /// How many more work requests may be posted before the completion queue could overflow.
    pub room: u32,
    pub link_depth: u32,
    /// The link of each queue pair.
    pub links: rustc_hash::FxHashMap<u32, usize>,
    /// Bytes of RDMA reads and writes started here.
    pub moved: u64,
    shared_slots: u32,
}

impl Rail {
    /// `manager` is opened if this port needs it.
    pub fn open(
        port: Port,
        index: usize,
        config: &Config,
        sizes: &Sizes,
        manager: &mut Option<Arc<cm::Channel>>,
    ) -> Result<Rail, Error> {
        let Port { name, mut context, number, device, attributes, address, rate } = port;
        let mut listening = None;
        if address.fabric == Fabric::MANAGED {
            let channel = manager.clone().map_or_else(cm::Channel::new, Ok)?;
            let (listener, port) =
                channel.listen(index, address.socket(address.gid, 0), config.ports, config.size)?;
            (context, listening, *manager) = (Context::of(Arc::new(listener))?, Some(port), Some(channel));
        }
        let domain = Domain::new(context)?;

        let door_slots = (2 * config.size).clamp(16, 256).min(device.max_qp_wr);
        let shared_slots = if listening.is_some() { 0 } else { sizes.shared_slots.min(device.max_srq_wr) };
        let receives = match listening {
            Some(_) => config.size.saturating_mul(sizes.credits + GRANT_SLOTS),
            None => shared_slots + 2 * door_slots,
        };
        // Twice the depth, since a lost link's room is handed on before its completions have been seen.
        let capacity = receives.saturating_add(2 * RAIL_DEPTH);
        if capacity > device.max_cqe {
            let (size, most) = (config.size, device.max_cqe);
            return Err(Error(format!("{size} ranks need {capacity} completions, but a queue holds {most}")));
        }
        let completions = Completions::new(&domain, capacity)?;
        let door =
            listening.is_none().then(|| Door::open(&domain, &completions, number, door_slots)).transpose()?;
        // iWARP writes the answer to a read as if the peer did.
        let probes = Buffers::new(&domain, 2, 64, IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE)?;
        let end = End {
            gid: address.gid.octets(),
            probe: probes.whole(0).addr,
            probe_key: probes.region.rkey,
            door: door.as_ref().map(Door::number).or(listening.map(u32::from)).unwrap_or_default(),
            // Some iWARP drivers leave it zero.
            max_message: Some(attributes.max_msg_sz.min(1 << 30)).filter(|&most| most > 0).unwrap_or(1 << 30),
            rate,
            lid: attributes.lid,
            fabric: address.fabric,
            prefix: address.prefix,
            mtu: attributes.active_mtu as u8,
            reads: device.max_qp_rd_atom.min(device.max_qp_init_rd_atom).min(16) as u8,
            needs_grh: attributes.flags & IBV_QPF_GRH_REQUIRED,
            rail: index as u8,
        };
        Ok(Rail {
            name,
            number,
            address,
            end,
            domain,
            completions,
            found: Default::default(),
            found_count: 0,
            door,
            pool: None,
            probes,
            room: RAIL_DEPTH,
            link_depth: LINK_DEPTH.min(device.max_qp_wr),
            links: Default::default(),
            moved: 0,
            shared_slots,
        })
    }

    /// Makes the pool, unless it is there.
    pub fn carry_frames(&mut self, sizes: &Sizes) -> Result<(), Error> {
        if self.pool.is_none() {
            let all = self.shared_slots + sizes.send_slots;
            let pool = Pool {
                shared: self
                    .door
                    .as_ref()
                    .map(|_| SharedQueue::new(&self.domain, self.shared_slots))
                    .transpose()?,
                buffers: Buffers::new(&self.domain, all as usize, sizes.slot, 0)?,
                free: (self.shared_slots..all).collect(),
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

    pub fn is_managed(&self) -> bool {
        self.door.is_none()
    }

    /// Takes completions from the queue, unless some wait already. Returns how many wait.
    #[inline]
    pub fn look(&mut self) -> Result<usize, Error> {
        if self.found_count == 0 {
            self.found_count = self.completions.poll(&mut self.found)?;
        }
        Ok(self.found_count)
    }

    /// The way to `far`.
    pub fn path(&self, far: &End) -> ibv_ah_attr {
        ibv_ah_attr {
            dgid: bytemuck::cast(far.gid),
            sgid_index: self.address.index,
            hop_limit: 64,
            dlid: far.lid,
            is_global: (far.fabric != Fabric::INFINIBAND || far.needs_grh | self.end.needs_grh != 0).into(),
            port_num: self.number,
            ..Default::default()
        }
    }
}
