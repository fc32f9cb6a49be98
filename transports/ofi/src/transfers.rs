//! Remote reads and writes, cut into pieces.

use slab::Slab;
use tramline_transport::regcache::explain_refusal;
use tramline_transport::{Access, Error, Key, Rank, Region, RegionId, RemoteMemory, Transfer};

use crate::fabric::{Code, Context, Direction, Piece};
use crate::loss::Evidence;
use crate::pool::Operation;
use crate::provider::Ofi;
use crate::wire::NOTICE;

/// The most pieces under way.
const PIECES: usize = 128;
/// Pieces are kept short and few, so that a slow link still shows signs of life.
const PIECE_BYTES: usize = 4 << 20;
const PEER_BYTES: usize = 16 << 20;
/// While the engine holds this many regions, a send is registered only once its receive has matched.
const MAX_OFFERS: usize = 64;

/// A remote read or write, and how many of its bytes have started and ended.
struct Task {
    transfer: Transfer,
    direction: Direction,
    /// Taken by a piece that carries it; otherwise it follows in a message.
    notice: Option<u32>,
    started: usize,
    ended: usize,
}

// SAFETY: the caller of `read` or `write` keeps the memory valid, whichever thread polls.
unsafe impl Send for Task {}

/// A piece that libfabric is moving.
struct Flight {
    /// `None` once the peer is lost. The slot stays taken until libfabric gives it back.
    task: Option<usize>,
    len: usize,
}

/// All of a rank's remote reads and writes.
#[derive(Default)]
pub struct Transfers {
    tasks: Slab<Task>,
    flights: Slab<Flight>,
    /// One for each slot of `flights`; boxed, since libfabric points at them.
    #[allow(clippy::vec_box)]
    contexts: Vec<Box<Context<Operation>>>,
    /// The flights that belong to a task.
    under_way: usize,
    /// How many regions the engine holds. Peers may have their keys.
    pub regions: usize,
    /// What `poll` has yet to report.
    pub ended: Vec<(u64, Result<(), Error>)>,
}

impl Ofi {
    fn add_task(&mut self, transfer: Transfer, direction: Direction, notice: Option<u32>) {
        let rank = transfer.peer;
        if !self.reaches(rank) {
            return self.transfers.ended.push((transfer.token, Err(Error(format!("rank {rank} is lost")))));
        }
        let task = self.transfers.tasks.insert(Task { transfer, direction, notice, started: 0, ended: 0 });
        self.peers[rank].waiting.push_back(task);
        self.list(rank);
        // Frames that were sent before go first, since they are small and somebody may wait for them.
        self.send_drafts(rank);
        self.start_pieces(rank);
    }

    pub(crate) fn start_pieces(&mut self, rank: Rank) {
        let Transfers { tasks, flights, contexts, under_way, .. } = &mut self.transfers;
        let peer = &mut self.peers[rank];
        // A peer with nothing under way may always start a piece, so slow peers do not starve it.
        while let (Some(&id), Some(address)) = (peer.waiting.front(), peer.address)
            && (peer.moving == 0 || peer.moving < PEER_BYTES && *under_way < PIECES)
        {
            let Task { transfer, direction, notice, started, .. } = &mut tasks[id];
            let len = (transfer.len - *started).min(PIECE_BYTES).min(self.endpoint.facts().max_message);
            let [key, origin, ..]: [u64; 4] = bytemuck::cast(transfer.key.0);
            let data = notice
                .filter(|_| len == transfer.len)
                .and_then(|notice| self.notice_code.pack(self.rank, notice));
            let piece = Piece {
                direction: *direction,
                local: transfer.local.wrapping_add(*started),
                len,
                registration: self.cache.get(transfer.region),
                remote: (transfer.remote + *started as u64).wrapping_sub(origin),
                key,
                data,
            };
            let slot = flights.vacant_key();
            if slot == contexts.len() {
                contexts.push(Box::new(Context::new(Operation::Piece(slot))));
            }
            // SAFETY: the engine keeps the region until the transfer is done, and the slot keeps the context.
            if let Err(code) = unsafe { self.endpoint.transfer(address, piece, &contexts[slot]) } {
                return self.refused_by_libfabric(rank, "a remote read or write", code);
            }
            flights.insert(Flight { task: Some(id), len });
            *under_way += 1;
            peer.moving += len;
            *started += len;
            notice.take_if(|_| data.is_some());
            if *started == transfer.len {
                peer.waiting.pop_front();
            }
            self.counts.pieces += 1;
            self.counts.remote_bytes += len as u64;
        }
    }

    pub(crate) fn end_piece(&mut self, slot: usize, result: Result<usize, Code>) {
        let Flight { task: Some(id), len } = self.transfers.flights.remove(slot) else { return };
        self.transfers.under_way -= 1;
        let task = &mut self.transfers.tasks[id];
        let (rank, what) =
            (task.transfer.peer, if task.direction == Direction::Read { "read" } else { "write" });
        let peer = &mut self.peers[rank];
        peer.moving -= len;
        if let Err(code) = result {
            let cause = format!("a remote {what} of {len} bytes failed: {code}");
            return self.condemn(rank, Evidence::Disconnected, cause);
        }
        peer.answered = true;
        task.ended += len;
        if task.ended == task.transfer.len {
            let task = self.transfers.tasks.remove(id);
            self.transfers.ended.push((task.transfer.token, Ok(())));
            if let Some(notice) = task.notice {
                peer.words.push_back(NOTICE | notice);
                self.list(rank);
            }
        }
    }

    /// Ends every transfer with a lost peer that can touch no memory any more.
    pub(crate) fn abandon_transfers(&mut self, rank: Rank, cause: &Error) {
        let Transfers { tasks, flights, under_way, ended, .. } = &mut self.transfers;
        for (_, flight) in flights.iter_mut() {
            *under_way -= usize::from(flight.task.take_if(|id| tasks[*id].transfer.peer == rank).is_some());
        }
        tasks.retain(|_, task| {
            ended.extend((task.transfer.peer == rank).then(|| (task.transfer.token, Err(cause.clone()))));
            task.transfer.peer != rank
        });
    }
}

impl RemoteMemory for Ofi {
    unsafe fn register(&mut self, start: *mut u8, len: usize, access: Access) -> Result<Region, Error> {
        // SAFETY: operations use only the caller's bytes of these pages, and only while it holds the region.
        let register = |start, len| unsafe { self.endpoint.register(start, len, access, true) };
        let id = self.cache.acquire(start, len, access, register).map_err(|code| {
            let what = format!("libfabric cannot register {len} bytes");
            Error(if code == Code::NO_MEMORY {
                explain_refusal(&what, &code)
            } else {
                format!("{what}: {code}")
            })
        })?;
        self.transfers.regions += 1;
        let registration = self.cache.get(id);
        Ok(Region { id, key: Key(bytemuck::cast([registration.key, registration.origin, 0, 0])) })
    }

    fn release(&mut self, region: RegionId) {
        self.transfers.regions -= 1;
        self.cache.release(region);
        if self.has_lost {
            self.cache.evict_unused();
        }
    }

    unsafe fn write(&mut self, transfer: Transfer, notice: Option<u32>) {
        self.add_task(transfer, Direction::Write, notice);
    }

    unsafe fn read(&mut self, transfer: Transfer) {
        self.add_task(transfer, Direction::Read, None);
    }

    unsafe fn offer(&mut self, _: Rank, start: *mut u8, len: usize) -> Option<Region> {
        // Through a socket, a read takes as many hops as a write.
        let gains = !self.endpoint.facts().is_stream() && self.transfers.regions < MAX_OFFERS;
        // SAFETY: the caller keeps the memory readable until it releases the region.
        gains.then(|| unsafe { self.register(start, len, Access::Read) }.ok())?
    }
}
