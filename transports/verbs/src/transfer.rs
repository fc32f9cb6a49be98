//! RDMA reads and writes: registering, striping and splitting.

use tramline_transport::{Access, Error, Key, Rank, Region, RegionId, RemoteMemory, Transfer};

use crate::address::MAX_RAILS;
use crate::ib::MemoryRegion;
use crate::link::{Stage, Work};
use crate::provider::{Report, Verbs};
use crate::sizes::STRIPED;
use crate::sys::verbs::*;

/// Room on a link that transfers leave for frames.
const FOR_FRAMES: u32 = 8;

/// A region on each rail that is in use.
pub type Registration = Vec<MemoryRegion>;

/// A transfer under way.
pub struct Moving {
    peer: Rank,
    token: u64,
    opcode: u32,
    region: RegionId,
    local: u64,
    remote: u64,
    keys: [u32; MAX_RAILS],
    len: usize,
    /// The notice, unless the write carries it.
    notice: Option<u32>,
    immediate: u32,
    /// Pieces that are not complete.
    left: usize,
}

/// What one work request moves.
#[derive(Clone, Copy)]
pub struct Piece {
    transfer: usize,
    offset: usize,
    len: usize,
}

/// Where each stripe of `len` bytes ends, in proportion to `rates`.
fn stripe_ends(len: usize, rates: impl Iterator<Item = u32> + Clone) -> impl Iterator<Item = usize> {
    let all: u128 = rates.clone().map(u128::from).sum();
    rates.scan(0, move |sum, rate| {
        *sum += u128::from(rate);
        Some(((len as u128 * *sum / all) as usize).next_multiple_of(4096).min(len))
    })
}

impl Verbs {
    fn start(&mut self, transfer: Transfer, opcode: u32, notice: Option<u32>) {
        let Transfer { peer, region, local, key, remote, len, token } = transfer;
        self.first_link(peer);
        if let Some(error) = &self.peers[peer].lost {
            return self.reports.push(Report::Done(token, Err(error.clone())));
        }
        let (local, keys) = (local as u64, bytemuck::cast(key));
        let moving =
            Moving { peer, token, opcode, region, local, remote, keys, len, notice, immediate: 0, left: 0 };
        let state = &mut self.peers[peer];
        state.waiting.push_back(self.transfers.insert(moving));
        if len >= STRIPED {
            state.links.clone().for_each(|index| self.call(index));
        }
        self.dispatch(peer);
    }

    /// Cuts the peer's waiting transfers into pieces, if the links that they need are up.
    pub(crate) fn dispatch(&mut self, peer: Rank) {
        let links = self.peers[peer].links.clone();
        while let Some(&transfer) = self.peers[peer].waiting.front() {
            let moving = &mut self.transfers[transfer];
            let wanted = if moving.len >= STRIPED { links.clone() } else { links.start..links.start + 1 };
            if self.links[wanted.clone()].iter().any(|link| link.stage != Stage::Up && !link.given_up) {
                break;
            }
            let mut rates = [0; MAX_RAILS];
            for (rate, link) in rates.iter_mut().zip(&self.links[wanted.clone()]) {
                *rate = if link.stage == Stage::Up {
                    link.far.rate.min(self.rails[link.rail].end.rate)
                } else {
                    0
                };
            }
            let mut offset = 0;
            for (link, end) in self.links[wanted].iter_mut().zip(stripe_ends(moving.len, rates.into_iter())) {
                let rail = &self.rails[link.rail];
                while offset < end {
                    let len = (end - offset).min(link.far.max_message.min(rail.end.max_message) as usize);
                    // Otherwise the notice is sent when every piece is complete.
                    if len == moving.len
                        && link.first
                        && !rail.is_managed()
                        && let Some(notice) = moving.notice.take()
                    {
                        (moving.opcode, moving.immediate) = (IBV_WR_RDMA_WRITE_WITH_IMM, notice.to_be());
                    }
                    link.pieces.push_back(Piece { transfer, offset, len });
                    (offset, moving.left) = (offset + len, moving.left + 1);
                }
            }
            self.peers[peer].waiting.pop_front();
        }
        for index in links {
            if self.post_pieces(index) {
                self.list(index);
            }
        }
    }

    /// Returns whether some must wait for room.
    pub(crate) fn post_pieces(&mut self, index: usize) -> bool {
        while let Some(&Piece { transfer, offset, len }) = self.links[index].pieces.front() {
            let (link, moving) = (&mut self.links[index], &self.transfers[transfer]);
            let rail = &mut self.rails[link.rail];
            if !link.has_room(rail, 2 + FOR_FRAMES.min(rail.link_depth / 4)) {
                return true;
            }
            link.pieces.pop_front();
            rail.moved += len as u64;
            let region = &self.cache.get(moving.region)[link.rail];
            let buffer =
                ibv_sge { addr: moving.local + offset as u64, length: len as u32, lkey: region.lkey };
            let request = ibv_send_wr {
                opcode: moving.opcode,
                imm_data: moving.immediate,
                remote_addr: moving.remote + offset as u64,
                rkey: moving.keys[usize::from(link.far.rail)],
                ..Default::default()
            };
            // A write is complete when iWARP has buffered it, or when the peer's device has it. On the
            // link that carries the frames, what we say next cannot overtake it. Elsewhere we ask.
            let ask = moving.opcode != IBV_WR_RDMA_READ && (rail.is_managed() || !link.first);
            // SAFETY: the caller of `write` or `read` keeps the memory registered until it is done.
            unsafe {
                self.post(index, request, buffer, if ask { Work::Nothing } else { Work::Piece(transfer) })
            };
            if ask && self.links[index].stage == Stage::Up {
                self.probe(index, Work::Piece(transfer));
            }
        }
        false
    }

    pub(crate) fn piece_done(&mut self, transfer: usize) {
        self.transfers[transfer].left -= 1;
        if self.transfers[transfer].left == 0 {
            let Moving { peer, token, notice, .. } = self.transfers.remove(transfer);
            self.reports.push(Report::Done(token, Ok(())));
            if let Some(notice) = notice {
                let index = self.peers[peer].links.start;
                self.links[index].notices.push_back(notice);
                self.list(index);
            }
        }
    }

    pub(crate) fn fail_transfers(&mut self, peer: Rank, error: &Error) {
        self.peers[peer].waiting.clear();
        self.transfers.retain(|_, moving| {
            if moving.peer == peer {
                self.reports.push(Report::Done(moving.token, Err(error.clone())));
            }
            moving.peer != peer
        });
    }
}

impl RemoteMemory for Verbs {
    unsafe fn register(&mut self, start: *mut u8, len: usize, access: Access) -> Result<Region, Error> {
        let flags = match access {
            Access::Read => IBV_ACCESS_REMOTE_READ,
            Access::ReadWrite => IBV_ACCESS_REMOTE_READ | IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE,
        };
        let acquired = self.cache.acquire(start, len, access, |start, len| {
            // SAFETY: peers get the keys only for memory that the caller has lent.
            let on = |rail: &crate::rail::Rail| unsafe { MemoryRegion::new(&rail.domain, start, len, flags) };
            self.rails.iter().map(on).collect()
        });
        let id = acquired.inspect_err(|error: &Error| {
            if self.counts.refused_registrations == 0 {
                tramline_transport::warn!("verbs: some data will be copied, which is slower: {error}");
            }
            self.counts.refused_registrations += 1;
        })?;
        let mut keys = [0_u32; MAX_RAILS];
        for (key, region) in keys.iter_mut().zip(self.cache.get(id)) {
            *key = region.rkey;
        }
        Ok(Region { id, key: Key(bytemuck::cast(keys)) })
    }

    fn release(&mut self, region: RegionId) {
        self.cache.release(region);
    }

    unsafe fn write(&mut self, transfer: Transfer, notice: Option<u32>) {
        self.start(transfer, IBV_WR_RDMA_WRITE, notice);
    }

    unsafe fn read(&mut self, transfer: Transfer) {
        self.start(transfer, IBV_WR_RDMA_READ, None);
    }
}

#[test]
fn stripes_follow_the_rates_and_cover_everything() {
    let ends = |len, rates: &[u32]| stripe_ends(len, rates.iter().copied()).collect::<Vec<_>>();
    assert_eq!(ends(1 << 20, &[100, 0, 300, 0]), [1 << 18, 1 << 18, 1 << 20, 1 << 20]);
    assert_eq!(ends((1 << 40) + 1, &[u32::MAX; 2]), [1 << 39, (1 << 40) + 1]);
    assert_eq!(ends(5, &[1, 0]), [5, 5]);
}
