//! Flushes and locks, and the answers that finish them.

use tramline_transport::{Atomic, Error, LocalProvider, Rank, SmallTransfer};

use crate::bytes::write;
use crate::engine::Core;
use crate::links::Path;
use crate::rendezvous::{InFlight, Purpose};
use crate::requests::{RequestState, Requests};
use crate::rma::record::{self, WORD};
use crate::rma::{LockMode, Update, WindowId};
use crate::wire::{self, Batch, Malformed, split};
use crate::{Engine, Fault, Request};

use super::{HEAD, NO_RUN, Origin};

impl Origin {
    /// Finishes the flushes whose time has come.
    #[inline(always)]
    fn settle(&mut self, requests: &mut Requests) {
        while let Some(&(mark, request)) = self.flushes.front()
            && self.transfers == 0
            && (mark <= self.answered || self.lost)
        {
            self.flushes.pop_front();
            self.report(request, requests);
        }
    }

    #[inline(always)]
    fn report(&mut self, request: Request, requests: &mut Requests) {
        if let Some(slot) = requests.active(request) {
            slot.fault = if self.lost { self.fault.clone() } else { self.fault.take() };
            requests.finish(request);
        }
    }

    /// What a device must do to carry out the open batch's first record, if that is an atomic that it can do.
    fn as_atomic(&self, remote: u64) -> Option<Atomic> {
        let ((kind, _, len), bytes) = (record::parts(self.word), &self.batch[HEAD + WORD..]);
        // It must not overtake an update that the target has yet to answer.
        if len != WORD || !remote.is_multiple_of(WORD as u64) || self.asked != self.answered {
            return None;
        }
        match kind {
            record::UPDATE | record::FETCH => {
                let (code, operand) = bytes.split_first_chunk()?;
                Update::from_code(*code)?.addend(operand).map(Atomic::Add)
            }
            record::SWAP => {
                split(bytes).ok().map(|([expected, new], _): ([u64; 2], _)| Atomic::Swap { expected, new })
            }
            _ => None,
        }
    }

    pub(crate) fn lose(&mut self, fault: &Fault, requests: &mut Requests) {
        (self.fault, self.lost) = (Some(Box::new(fault.clone())), true);
        self.results.clear();
        self.locking.take().into_iter().for_each(|request| self.report(request, requests));
        self.settle(requests);
    }
}

impl<L: LocalProvider> Engine<L> {
    /// The targets that this rank has ever used.
    pub fn targets_used(&self, id: WindowId) -> &[usize] {
        &self.core.windows[id.0].used
    }

    /// A request that finishes when all operations so far are done at the target; `None` if they are.
    /// With `locally`, it is enough that their buffers may be used again.
    pub fn flush(
        &mut self,
        id: WindowId,
        target: usize,
        locally: bool,
    ) -> Result<Option<Request>, Box<Fault>> {
        let Some(origin) = self.core.windows[id.0].origins.get_mut(target as u32) else { return Ok(None) };
        let must_ask = origin.fetching > 0 || !locally && (origin.used > HEAD || origin.unconfirmed);
        if must_ask && !self.hand_to_device(id, target) {
            self.seal(id, target, true);
        }
        let core = &mut self.core;
        let Some(origin) = core.windows[id.0].origins.get_mut(target as u32) else { return Ok(None) };
        if origin.asked == origin.answered && origin.transfers == 0 && origin.fault.is_none() {
            return Ok(None);
        }
        let (request, _) = core.requests.open(RequestState::Other, origin.route.peer, 0)?;
        origin.flushes.push_back((origin.asked, request));
        origin.settle(&mut core.requests);
        Ok(Some(request))
    }

    /// Has the device carry out the open batch, if that is one operation and it can. A flush then need not wait for
    /// the target to poll. Several records cost less as one frame.
    fn hand_to_device(&mut self, id: WindowId, target: usize) -> bool {
        let Engine { links, core, .. } = self;
        let Some(origin) = core.windows[id.0].origins.get_mut(target as u32) else { return false };
        let is_lone = origin.used > HEAD && origin.run_at == HEAD && !origin.unconfirmed && !origin.lost;
        let (route, (kind, offset, len)) = (origin.route, record::parts(origin.word));
        let (true, Path::Network(_), Some((key, base)), 1..) = (is_lone, route.path, origin.remote, len)
        else {
            return false;
        };
        let remote = base + offset as u64;
        let atomic = origin.as_atomic(remote);
        let local = match (kind, origin.results.back()) {
            (record::PUT, _) => Some(origin.batch[HEAD + WORD..].as_mut_ptr()),
            _ if kind != record::GET && atomic.is_none() => None,
            (record::UPDATE, _) => Some(std::ptr::null_mut()),
            (_, Some((buf, 0, size))) if *size == len => buf.contiguous(),
            _ => None,
        };
        let (Some(local), Some(memory)) = (local, links.remote(route)) else { return false };
        let entry = core.in_flight.vacant_entry();
        let token = entry.key() as u64;
        let transfer = SmallTransfer { peer: route.peer, local, key, remote, len, token };
        // SAFETY: a put's bytes are in the batch. A result's buffer stays valid until a flush, which waits for the transfer.
        if !unsafe {
            match atomic {
                Some(atomic) => memory.try_atomic(transfer, atomic),
                None if kind == record::PUT => memory.try_write(transfer),
                None => memory.try_read(transfer),
            }
        } {
            return false;
        }
        entry.insert(InFlight {
            route,
            region: None,
            len,
            purpose: Purpose::OneSided { window: id.0, target },
        });
        if origin.fetching > 0 {
            origin.results.pop_back();
        }
        (origin.used, origin.run, origin.fetching, origin.operations) = (HEAD, NO_RUN, 0, 0);
        origin.transfers += 1;
        true
    }

    /// Sends the open batch, so that the target carries it out before it gets any later message from this rank.
    pub fn send_batch(&mut self, id: WindowId, target: usize) {
        if self.core.windows[id.0].origins.get(target as u32).is_some_and(|origin| origin.used > HEAD) {
            self.seal(id, target, false);
        }
    }

    /// Whether an operation that a flush has sent off may still use its buffers.
    pub fn uses_buffers(&mut self, id: WindowId, target: usize) -> bool {
        let origin = self.origin(id, target);
        origin.transfers > 0 || origin.answered < origin.asked && !origin.lost
    }

    /// Whether remote reads or writes are open. An unlock could overtake them.
    pub fn has_transfers(&mut self, id: WindowId, target: usize) -> bool {
        self.origin(id, target).transfers > 0
    }

    fn append_last(&mut self, id: WindowId, target: usize, kind: u64, offset: u64, asking: bool) {
        if self.origin(id, target).room() == 0 {
            self.seal(id, target, false);
        }
        self.origin(id, target).append(kind, offset, 0, 0);
        self.seal(id, target, asking);
    }

    /// A request that finishes when this rank holds the target's lock. One may be open for a target.
    pub fn lock(&mut self, id: WindowId, target: usize, mode: LockMode) -> Result<Request, Box<Fault>> {
        let origin = self.origin(id, target);
        let peer = origin.route.peer;
        origin.fault.clone().filter(|_| origin.lost).map_or(Ok(()), Err)?;
        let (request, _) = self.core.requests.open(RequestState::Other, peer, 0)?;
        self.origin(id, target).locking = Some(request);
        self.append_last(id, target, record::LOCK, mode as u64, false);
        Ok(request)
    }

    /// Releases the target's lock after the batches so far. A flush tells when that is done.
    pub fn unlock(&mut self, id: WindowId, target: usize) {
        self.append_last(id, target, record::UNLOCK, 0, true);
    }
}

impl Core {
    pub(crate) fn on_answer(&mut self, peer: Rank, frame: &[u8]) -> Result<(), Malformed> {
        let (head, mut bytes) = split::<Batch>(frame)?;
        let window = self.windows.get_mut(head.window as usize).ok_or(Malformed)?;
        let origin = window.origins.get_mut(head.target);
        let origin = origin.filter(|origin| origin.route.peer == peer).ok_or(Malformed)?;
        match head.kind {
            wire::REFUSED => origin.fault = Some(Box::new(Fault::Refused(head.target))),
            wire::LOCKED => {
                let request = origin.locking.take().ok_or(Malformed)?;
                origin.report(request, &mut self.requests);
            }
            _ if origin.awaited.pop_front() != Some(bytes.len()) => return Err(Malformed),
            _ => {
                while !bytes.is_empty() {
                    let (buf, at, len) = origin.results.pop_front().ok_or(Malformed)?;
                    // SAFETY: the buffer stays valid until a flush, which waits for this answer.
                    unsafe { write(&buf, at, bytes.split_off(..len).ok_or(Malformed)?.as_ptr(), len) };
                }
                origin.answered += 1;
                self.should_stop_polling = origin.answered == origin.asked;
                origin.settle(&mut self.requests);
            }
        }
        Ok(())
    }

    pub(crate) fn on_one_sided_done(&mut self, window: usize, target: usize, result: Result<(), Error>) {
        let origin = self.windows.get_mut(window).and_then(|window| window.origins.get_mut(target as u32));
        let Some(origin) = origin else { return };
        origin.transfers -= 1;
        if let Err(cause) = result {
            origin.fault.get_or_insert(Box::new(Fault::Transfer(cause.0)));
        }
        origin.settle(&mut self.requests);
    }
}
