//! The UDP provider's datagrams: two real endpoints, with the input as the network between them.
//!
//! Whatever comes, even under a good checksum, an endpoint touches only memory that is registered for that
//! use, and ends each transfer once. If datagrams are only lost, repeated, reordered, cut, joined or
//! damaged under their old checksum, every frame arrives once and in order, and every transfer brings the right bytes.

use std::collections::VecDeque;
use std::net::{Ipv4Addr, SocketAddr};
use std::os::fd::BorrowedFd;
use std::time::Duration;

use tramline_transport::{Access, Error, Provider, Rank, Region, RemoteMemory, Sink, Transfer};
use tramline_udp::wire::{Checksummer, HEADER, Header};
use tramline_udp::{
    Address, Config, Endpoint, Gather, Host, InterfaceAddress, Loan, Micros, Network, SendError,
};

use crate::guarded::{self, Guarded};
use crate::input::Input;

const KEY: u64 = 7;
const MAX_TRANSFERS: usize = 12;
const MAX_LEN: usize = 12_000;
/// Like a socket, the network drops what comes while this many datagrams wait.
const ROOM: usize = 128;

/// The bytes of a frame or a transfer. Every other one has equal bytes, among which a shift does not show.
fn pattern(number: usize, len: usize) -> &'static [u8] {
    static EQUAL: [u8; MAX_LEN] = [0x5a; MAX_LEN];
    if number.is_multiple_of(2) { &EQUAL[..len] } else { guarded::pattern(number, len) }
}

#[derive(Default)]
struct Queue {
    now: Micros,
    sent: VecDeque<Vec<u8>>,
    arriving: Option<Vec<u8>>,
    is_full: bool,
}

impl Network for Queue {
    fn now(&self) -> Micros {
        self.now
    }

    fn send(&mut self, _: SocketAddr, datagram: &[u8]) -> Result<(), SendError> {
        if self.is_full {
            return Err(SendError::Full);
        }
        self.sent.extend((self.sent.len() < ROOM).then(|| datagram.to_vec()));
        Ok(())
    }

    unsafe fn send_gso_batch(&mut self, to: SocketAddr, batch: &[Gather]) -> Result<Option<Loan>, SendError> {
        for parts in batch {
            // SAFETY: the caller's promise.
            let parts =
                parts.map(|part| unsafe { std::slice::from_raw_parts(part.iov_base.cast(), part.iov_len) });
            self.send(to, &parts.concat())?;
        }
        Ok(Some(Loan(0)))
    }

    fn reclaim(&mut self, _: Loan) {}

    fn receive(&mut self, buffer: &mut [u8]) -> Option<usize> {
        let datagram = self.arriving.take()?;
        buffer[..datagram.len()].copy_from_slice(&datagram);
        Some(datagram.len())
    }

    fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        None
    }
}

/// A transfer from the first memory to the second. Its token is its index.
struct Move {
    /// Each with its rank, and its registration while that lasts.
    ends: [(Guarded, usize, Option<Region>); 2],
    /// Which end is the peer's.
    far: usize,
    is_done: bool,
}

#[derive(Default)]
struct Ledger {
    is_forged: bool,
    /// The lengths of the frames on their way to each rank, and how many each has got.
    frames: [VecDeque<usize>; 2],
    received: [usize; 2],
    moves: Vec<Move>,
}

impl Sink for Ledger {
    fn frame(&mut self, peer: Rank, bytes: &[u8]) {
        let rank = 1 - peer as usize;
        let expected = self.frames[rank].pop_front().map(|len| pattern(self.received[rank], len));
        assert!(self.is_forged || expected == Some(bytes), "a wrong frame");
        self.received[rank] += 1;
    }

    fn done(&mut self, token: u64, result: Result<(), Error>) {
        let Move { ends, far, is_done } = &mut self.moves[token as usize];
        assert!(!std::mem::replace(is_done, true), "a transfer ended twice");
        if !self.is_forged && ends[*far].2.is_some() {
            assert!(result.is_ok() && pattern(token as usize, ends[0].0.len) == ends[1].0.bytes());
        }
    }

    fn landed(&mut self, _: Rank, notice: u32) {
        if !self.is_forged
            && let (memory, _, Some(_)) = &mut self.moves[notice as usize].ends[1]
        {
            assert!(pattern(notice as usize, memory.len) == memory.bytes(), "a notice came before its bytes");
        }
    }

    fn failed(&mut self, _: Rank, cause: Error) {
        assert!(self.is_forged, "{cause}");
    }
}

struct Pair {
    ends: [Endpoint<Queue>; 2],
    ledger: Ledger,
}

impl Pair {
    /// Ranks on one host talk at once. On two, they first search for a path.
    fn new(hosts: u8) -> Pair {
        let mut ends = [0, 1].map(|rank| {
            let host = rank % hosts;
            let address = InterfaceAddress {
                ip: Ipv4Addr::new(192, 0, 2, host).into(),
                prefix: 24,
                mtu: 1500,
                speed: 0,
            };
            let (loopback, addresses) = (Some(address.clone()), vec![address]);
            let host = Host { name: String::new(), identity: host.into(), loopback, addresses };
            let peer_timeout = Duration::from_secs(600);
            let config = Config {
                rank: rank.into(),
                size: 2,
                job_key: KEY,
                interface: None,
                ports: Default::default(),
                peer_timeout,
            };
            Endpoint::new(&config, Address { port: 1, receive_buffer: 64 << 10, host }, Queue::default())
        });
        for rank in 0..2 {
            let address = ends[1 - rank].address();
            ends[rank].insert_address(1 - rank as Rank, &address).unwrap();
        }
        Pair { ends, ledger: Ledger::default() }
    }

    fn waiting_for(&mut self, rank: usize) -> &mut VecDeque<Vec<u8>> {
        &mut self.ends[1 - rank].network().sent
    }

    fn deliver(&mut self, rank: usize, datagram: Option<Vec<u8>>) {
        self.ends[rank].network().arriving = datagram;
        self.ends[rank].poll(&mut self.ledger);
    }

    /// Delivers what waits, and then lets time pass.
    fn round(&mut self, time: Micros) {
        for rank in 0..2 {
            std::mem::take(self.waiting_for(rank))
                .into_iter()
                .for_each(|bytes| self.deliver(rank, Some(bytes)));
        }
        self.wait(time);
    }

    fn wait(&mut self, time: Micros) {
        self.ends.iter_mut().for_each(|end| end.network().now += time);
        (0..2).for_each(|rank| self.deliver(rank, None));
    }

    fn send(&mut self, rank: usize, len: usize) {
        let (to, Ledger { frames, received, .. }) = (1 - rank, &mut self.ledger);
        if let Some(frame) = self.ends[rank].reserve(to as Rank, len) {
            frame.copy_from_slice(pattern(received[to] + frames[to].len(), len));
            frames[to].push_back(len);
            self.ends[rank].commit(to as Rank, len);
        }
    }

    fn transfer(&mut self, rank: usize, input: &mut Input) {
        let (len, far, token) = (input.usize(1..MAX_LEN), input.usize(..2), self.ledger.moves.len());
        let mut ends = [(0, Access::Read), (1, Access::ReadWrite)].map(|(side, access)| {
            let (memory, owner) =
                (Guarded::new(len, 0, input.bool()), if side == far { 1 - rank } else { rank });
            // SAFETY: the memory is sealed only once it is released.
            let region = unsafe { self.ends[owner].register(memory.start, len, access) };
            (memory, owner, region.ok())
        });
        ends[0].0.bytes().copy_from_slice(pattern(token, len));
        let (near, distant) = (&ends[1 - far], &ends[far]);
        let transfer = Transfer {
            peer: distant.1 as Rank,
            region: near.2.unwrap().id,
            local: near.0.start,
            key: distant.2.unwrap().key,
            remote: distant.0.start as u64,
            len,
            token: token as u64,
        };
        self.ledger.moves.push(Move { ends, far, is_done: false });
        // SAFETY: the local region is released only when the transfer is done.
        unsafe {
            match far {
                0 => self.ends[rank].read(transfer),
                _ => self.ends[rank].write(transfer, input.bool().then_some(token as u32)),
            }
        }
    }

    /// Releases the far end of a transfer, which may happen at any time, and the near end if it is done.
    fn release(&mut self, index: usize) {
        let Some(Move { ends, far, is_done }) = self.ledger.moves.get_mut(index) else { return };
        for (side, (memory, owner, region)) in ends.iter_mut().enumerate() {
            if let Some(region) = region.take_if(|_| side == *far || *is_done) {
                assert!(
                    side == 1 || pattern(index, memory.len) == memory.bytes(),
                    "read-only memory changed"
                );
                self.ends[*owner].release(region.id);
                memory.seal();
            }
        }
    }

    /// Delivers `bytes` with a good length and checksum.
    fn forge(&mut self, rank: usize, bytes: &[u8]) {
        let Some((header, payload)) = bytes.split_at_checked(HEADER) else { return };
        let mut header = Header { len: payload.len() as u16, ..bytemuck::pod_read_unaligned(header) };
        let checksummer = Checksummer::new(KEY);
        header.checksum = checksummer.checksum(&header, rank as Rank, checksummer.digest(payload));
        self.ledger.is_forged = true;
        self.deliver(rank, Some([bytemuck::bytes_of(&header), payload].concat()));
    }

    fn is_finished(&self) -> bool {
        let Ledger { frames, moves, .. } = &self.ledger;
        frames.iter().all(VecDeque::is_empty) && moves.iter().all(|transfer| transfer.is_done)
    }
}

fn invented(from: usize, input: &mut Input) -> Vec<u8> {
    let (kind, flags) = (input.u8(..9), input.byte());
    let [seq, serial, credit, first, second] = [(); 5].map(|()| input.number());
    let stamp = serial << 16 | credit & 0xffff;
    let header = Header { checksum: 0, from: from as Rank, len: 0, kind, flags, seq, stamp, first, second };
    let words: Vec<_> = (0..input.usize(..14)).map(|_| input.number() as u32).collect();
    [bytemuck::bytes_of(&header), bytemuck::cast_slice(&words)].concat()
}

pub fn run(bytes: &[u8]) -> bool {
    let input = &mut Input(bytes);
    let mut pair = Pair::new(input.u8(1..=2));
    // A search for a first path gives up after eight seconds.
    let mut time_left = 6_000_000;
    while !input.is_empty() {
        let choice = input.byte();
        let (rank, choice) = (usize::from(choice & 1), choice / 2 % 16);
        let waiting = &mut pair.ends[1 - rank].network().sent;
        let place = if choice >= 8 { input.usize(..waiting.len().max(1)) } else { 0 };
        match choice {
            0 => pair.round(0),
            1 => {
                let time = time_left.min(1 << input.u8(..21));
                time_left -= time;
                pair.wait(time);
            }
            2 => pair.send(rank, input.usize(1..64)),
            3 => pair.send(rank, input.usize(1..9000)),
            4 if pair.ledger.moves.len() < MAX_TRANSFERS => pair.transfer(rank, input),
            4 | 5 => pair.release(input.usize(..MAX_TRANSFERS)),
            6 => pair.ends[rank].network().is_full ^= true,
            7 => pair.forge(rank, &invented(1 - rank, input)),
            8 => drop(waiting.remove(place)),
            9 => waiting.truncate(place),
            10..=12 => {
                let datagram = if choice == 10 { waiting.get(place).cloned() } else { waiting.remove(place) };
                pair.deliver(rank, datagram);
            }
            15 => {
                // Some datagrams arrive end to end, without a piece from their middle.
                let end = waiting.len().min(place + input.usize(1..5));
                let mut joined: Vec<u8> = waiting.drain(place..end).flatten().collect();
                let from = input.usize(..=joined.len());
                joined.drain(from..from + input.usize(..=joined.len() - from));
                pair.deliver(rank, Some(joined));
            }
            _ => {
                let Some(mut datagram) = waiting.get(place).cloned() else { continue };
                let within = if choice == 13 { datagram.len() } else { 2 * HEADER };
                input.damage(&mut datagram, within);
                if choice == 13 { pair.deliver(rank, Some(datagram)) } else { pair.forge(rank, &datagram) }
            }
        }
    }
    pair.ends.iter_mut().for_each(|end| end.network().is_full = false);
    for _ in 0..if pair.ledger.is_forged { 8 } else { 5000 } {
        if !pair.is_finished() {
            pair.round(20_000);
        }
    }
    assert!(pair.ledger.is_forged || pair.is_finished(), "traffic is stuck");
    (0..MAX_TRANSFERS).for_each(|index| pair.release(index));
    pair.ledger.is_forged && pair.ledger.moves.iter().any(|transfer| transfer.is_done)
}
