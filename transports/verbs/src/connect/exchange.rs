//! Connects InfiniBand and RoCE links by datagrams that carry each end's queue pair.
//!
//! The two ends have no roles, so it does not matter if both start at once. Each says how far it is until
//! it is up, and answers whatever comes from an end that is not. An end is ready once it knows the
//! other's queue pair, and up once it knows that the other is ready.

use std::sync::Arc;
use std::time::Duration;

use tramline_transport::Error;

use super::Hello;
use crate::ib::{AddressHandle, Buffers, Completions, Domain, QueuePair, Receives};
use crate::link::Stage;
use crate::provider::Verbs;
use crate::rail::WorkId;
use crate::sizes::{RETRIES, ack_timeout};
use crate::sys::verbs::*;

/// A datagram is received behind room for its routing header.
const ROUTING: usize = 40;
const QKEY: u32 = 0x5472_616d;
/// The code for 0.12 ms: how long a sender waits after it found no receive buffer.
const NOT_READY_TIMER: u8 = 7;
/// The count of tries at a peer with no buffer that means for ever.
const FOR_EVER: u8 = 7;

/// A rail's datagram queue pair.
pub struct Door {
    qp: QueuePair,
    /// As many to receive in as `depth`, then as many to send from.
    buffers: Buffers,
    depth: u32,
    free: Vec<u32>,
}

impl Door {
    pub fn open(
        domain: &Arc<Domain>,
        completions: &Arc<Completions>,
        port: u8,
        depth: u32,
    ) -> Result<Door, Error> {
        let qp = QueuePair::new(IBV_QPT_UD, completions, depth, Receives::Own(depth), None)?;
        let attributes = ibv_qp_attr { port_num: port, qkey: QKEY, ..Default::default() };
        qp.enter(IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY, &attributes)?;
        qp.enter(IBV_QPS_RTR, 0, &attributes)?;
        qp.enter(IBV_QPS_RTS, IBV_QP_SQ_PSN, &attributes)?;
        let buffers = Buffers::new(domain, 2 * depth as usize, ROUTING + size_of::<Hello>(), 0)?;
        let door = Door { qp, buffers, depth, free: (depth..2 * depth).collect() };
        (0..depth).try_for_each(|slot| door.post(slot))?;
        Ok(door)
    }

    pub fn number(&self) -> u32 {
        self.qp.number
    }

    fn post(&self, slot: u32) -> Result<(), Error> {
        // SAFETY: a receive slot is only read between its completion and this call.
        unsafe { self.qp.receive(WorkId::DoorSlot(slot).pack(), self.buffers.whole(slot)) }
    }

    /// With no free slot the datagram is lost, as it might be on the way.
    fn send(&mut self, to: &AddressHandle, door: u32, hello: Hello) -> Result<(), Error> {
        let Some(slot) = self.free.pop() else { return Ok(()) };
        self.buffers.slot(slot, size_of::<Hello>()).copy_from_slice(bytemuck::bytes_of(&hello));
        let wr_id = WorkId::DoorSlot(slot).pack();
        let request = ibv_send_wr { wr_id, send_flags: IBV_SEND_SIGNALED, ..to.request(door, QKEY) };
        // SAFETY: the slot is not used again before its completion, and a link keeps its handle.
        unsafe { self.qp.send(request, self.buffers.sge(slot, size_of::<Hello>())) }
    }
}

impl Verbs {
    /// Tells the peer how far this end is.
    pub(super) fn knock(&mut self, index: usize) -> Result<(), Error> {
        self.prepare(index)?;
        let hello = self.hello(index);
        let link = &mut self.links[index];
        link.ask_again =
            link.waited + link.waited.clamp(Duration::from_millis(20), Duration::from_millis(500));
        match (&mut self.rails[link.rail].door, &link.handle) {
            (Some(door), Some(handle)) => door.send(handle, link.far.door, hello),
            _ => unreachable!("the link is prepared, on a rail with a door"),
        }
    }

    fn prepare(&mut self, index: usize) -> Result<(), Error> {
        let link = &self.links[index];
        if link.handle.is_some() {
            return Ok(());
        }
        let rail = &self.rails[link.rail];
        let handle = AddressHandle::new(&rail.domain, rail.path(&link.far))?;
        let qp_access_flags = IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE;
        let attributes = ibv_qp_attr { port_num: rail.number, qp_access_flags, ..Default::default() };
        let shared = rail.pool.as_ref().and_then(|pool| pool.shared.clone());
        self.make_qp(index, shared.map_or(Receives::Own(1), Receives::Shared))?;
        let link = &mut self.links[index];
        link.qp().enter(IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS, &attributes)?;
        link.handle = Some(handle);
        Ok(())
    }

    /// Handles a completion of a rail's door.
    #[cold]
    pub(crate) fn answer_door(&mut self, rail: usize, slot: u32, wc: &ibv_wc) {
        let door = self.rails[rail].door.as_mut().expect("only a door has such slots");
        if slot >= door.depth {
            return door.free.push(slot);
        }
        if wc.status != IBV_WC_SUCCESS {
            // The door is broken, so calls will time out. Posting again would only fail again.
            return;
        }
        let greeting =
            door.buffers.slot(slot, wc.byte_len as usize).get(ROUTING..).unwrap_or_default().to_vec();
        if let Err(error) = door.post(slot) {
            return self.lose_rail(rail, &error);
        }
        if let Some((index, hello)) = self.link_for(rail, &greeting) {
            let outcome = self.hear(index, hello);
            self.note(index, outcome);
        }
    }

    fn hear(&mut self, index: usize, hello: Hello) -> Result<(), Error> {
        if self.links[index].stage < Stage::Ready {
            self.prepare(index)?;
            self.aim(index, hello.qp)?;
            self.advance(index, Stage::Ready);
        }
        if self.links[index].stage == Stage::Ready && hello.stage >= Stage::Ready as u64 {
            self.come_up(index);
        }
        if hello.stage < Stage::Up as u64 && self.links[index].stage != Stage::Dead {
            self.knock(index)?;
        }
        Ok(())
    }

    /// Points a link's queue pair at the peer's.
    fn aim(&self, index: usize, dest_qp_num: u32) -> Result<(), Error> {
        let link = &self.links[index];
        let rail = &self.rails[link.rail];
        // Late packets of an earlier job, to a queue pair of the same number, will be out of sequence.
        let psn = self.config.job_key as u32 & 0xff_ffff;
        let reads = rail.end.reads.min(link.far.reads);
        let attributes = ibv_qp_attr {
            ah_attr: rail.path(&link.far),
            path_mtu: rail.end.mtu.min(link.far.mtu).into(),
            dest_qp_num,
            rq_psn: psn,
            sq_psn: psn,
            max_rd_atomic: reads,
            max_dest_rd_atomic: reads,
            min_rnr_timer: NOT_READY_TIMER,
            timeout: ack_timeout(self.config.peer_timeout),
            retry_cnt: RETRIES,
            rnr_retry: FOR_EVER,
            ..Default::default()
        };
        let path = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN;
        let receiving = IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
        let retries = IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY;
        link.qp().enter(IBV_QPS_RTR, path | receiving, &attributes)?;
        link.qp().enter(IBV_QPS_RTS, retries | IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC, &attributes)
    }
}
