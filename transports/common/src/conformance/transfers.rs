//! Checks of remote memory, which pass at once if there is none, and of a lost peer.

use super::job::{Job, Pace};
use super::memory::{Span, difference};
use super::node::Move;
use super::{Outcome, Suite};
use crate::{Access, MIN_FRAME, Rank, Region, RemoteMemory, Transfer};

/// The kinds of remote transfer.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Write,
    NoticedWrite,
    Read,
}

const KINDS: [Kind; 3] = [Kind::Write, Kind::NoticedWrite, Kind::Read];

/// Memory that a rank has registered.
#[derive(Clone, Copy)]
struct Area {
    rank: Rank,
    span: Span,
    region: Region,
}

impl Area {
    fn part(self, offset: usize, len: usize) -> Area {
        Area { span: self.span.part(offset, len), ..self }
    }
}

/// A job, and what each of its mappings should hold once all transfers are done.
struct Bench {
    job: Job,
    models: Vec<(Span, Vec<u8>)>,
    started: u32,
}

impl Bench {
    fn open(suite: &Suite, size: u32) -> Outcome<Option<Bench>> {
        let mut job = suite.job(size)?;
        Ok(job.nodes[0].provider.remote().is_some().then_some(Bench { job, models: Vec::new(), started: 0 }))
    }

    fn remote(&mut self, rank: Rank) -> Outcome<&mut dyn RemoteMemory> {
        let node = &mut self.job.nodes[rank as usize];
        node.asleep = None;
        Ok(node.provider.remote().ok_or("remote() is not always offered")?)
    }

    fn map(&mut self, len: usize, access: Access) -> Outcome<Span> {
        let span = self.job.map(len, access == Access::ReadWrite)?;
        self.models.push((span, span.bytes().to_vec()));
        Ok(span)
    }

    fn register(&mut self, rank: Rank, span: Span, access: Access) -> Outcome<Area> {
        // SAFETY: the job's memory outlives its providers.
        let region = unsafe { self.remote(rank)?.register(span.start(), span.len, access) };
        let region = region.map_err(|error| format!("cannot register {} bytes: {error}", span.len))?;
        Ok(Area { rank, span, region })
    }

    /// Registers new memory that starts and ends inside a page.
    fn area(&mut self, rank: Rank, len: usize, access: Access) -> Outcome<Area> {
        let span = self.map(len + 200, access)?;
        self.register(rank, span.part(67, len), access)
    }

    fn release(&mut self, area: Area) -> Outcome {
        self.remote(area.rank).map(|remote| remote.release(area.region.id))
    }

    fn start(&mut self, kind: Kind, from: Area, to: Area) -> Outcome {
        let copy = Move { from: from.span, to: to.span };
        for (span, model) in &mut self.models {
            if let Some(at) = to.span.address.checked_sub(span.address).filter(|&at| at < span.len) {
                model[at..][..to.span.len].copy_from_slice(from.span.bytes());
            }
        }
        // Tokens and notices use both ends of their ranges.
        let (count, high) = (self.started / 2, self.started % 2 == 1);
        let token = if high { u64::MAX - u64::from(count) } else { u64::from(count) };
        let notice = (kind == Kind::NoticedWrite).then_some(if high { (1 << 31) - 1 - count } else { count });
        self.started += 1;
        let (here, there) = if kind == Kind::Read { (to, from) } else { (from, to) };
        self.job.nodes[here.rank as usize].expected.transfers.insert(token, (there.rank, copy));
        if let (Some(notice), Some(target)) = (notice, self.job.nodes.get_mut(there.rank as usize)) {
            target.expected.notices.insert((here.rank, notice), copy);
        }
        let transfer = Transfer {
            peer: there.rank,
            region: here.region.id,
            local: here.span.start(),
            key: there.region.key,
            remote: there.span.address as u64,
            len: here.span.len,
            token,
        };
        let remote = self.remote(here.rank)?;
        // SAFETY: an area lies in its region, and no check releases one that is in use.
        unsafe { if kind == Kind::Read { remote.read(transfer) } else { remote.write(transfer, notice) } };
        Ok(())
    }

    /// Waits for all transfers, and compares every mapped byte, inside and outside their ranges.
    fn finish(&mut self) -> Outcome {
        self.job.finish()?;
        for (span, model) in &self.models {
            if let Some(at) = difference(span.bytes(), model) {
                return Err(format!("byte {at} of a mapping of {} bytes was overwritten", span.len));
            }
        }
        Ok(())
    }
}

/// Odd lengths and alignments, one transfer at a time. Each kind is once the first use of a path.
pub fn shapes(suite: &Suite) -> Outcome {
    let lengths =
        [1, 2, 3, 7, 8, 9, 63, 64, 65, 255, 1000, 4095, 4096, 4097, 16_385, 65_535, 65_536, 200_001];
    let room = lengths.iter().map(|len| len + 64).sum();
    for kind in KINDS {
        let Some(mut bench) = Bench::open(suite, 2)? else { return Ok(()) };
        for (from, to) in bench.job.pairs() {
            let (source, target) =
                (bench.area(from, room, Access::ReadWrite)?, bench.area(to, room, Access::ReadWrite)?);
            bench.job.pace = if from == 0 { Pace::Sleep } else { Pace::Spin };
            let mut at = 0;
            for len in lengths {
                let skew = bench.job.rng.usize(..64);
                bench.start(kind, source.part(at + skew, len), target.part(at, len))?;
                bench.job.deliver()?;
                at += len + bench.job.rng.usize(1..64);
            }
            // The last byte of both regions.
            bench.start(kind, source.part(room - 1, 1), target.part(room - 1, 1))?;
            bench.finish()?;
        }
    }
    Ok(())
}

/// Transfers past the largest message of some devices, which is 8 MiB.
pub fn large(suite: &Suite) -> Outcome {
    let Some(mut bench) = Bench::open(suite, 2)? else { return Ok(()) };
    let len = (8 << 20) + suite.scaled(9 << 20) + 13;
    let source = bench.area(0, len, Access::ReadWrite)?;
    for kind in [Kind::NoticedWrite, Kind::Read] {
        let target = bench.area(1, len, Access::ReadWrite)?;
        bench.start(kind, source, target)?;
        bench.job.deliver()?;
        bench.release(target)?;
    }
    bench.finish()
}

/// More transfers than a device's queues hold, between all pairs and among frames, started at once.
pub fn many(suite: &Suite) -> Outcome {
    const SLOT: usize = 2048;
    let Some(mut bench) = Bench::open(suite, 3)? else { return Ok(()) };
    bench.job.pace = Pace::Sleep;
    for (from, to) in bench.job.pairs() {
        let count = if (from, to) == (0, 1) { suite.scaled(5000).max(600) } else { suite.scaled(300) };
        let source = bench.area(from, 2 * SLOT, Access::ReadWrite)?;
        let target = bench.area(to, count * SLOT, Access::ReadWrite)?;
        for slot in 0..count {
            let (len, skew) = (bench.job.any_length(SLOT), bench.job.rng.usize(..SLOT));
            bench.start(KINDS[slot % 3], source.part(skew, len), target.part(slot * SLOT, len))?;
            if slot % 4 == 0 {
                bench.job.send(from, to, len);
            }
        }
    }
    bench.finish()
}

/// Memory that is mapped read-only is the source of writes and of reads.
pub fn read_only(suite: &Suite) -> Outcome {
    let Some(mut bench) = Bench::open(suite, 2)? else { return Ok(()) };
    for len in [5, 100_000] {
        let source = match bench.area(0, len, Access::Read) {
            Err(_) if suite.may_refuse_read_only => continue,
            source => source?,
        };
        for kind in KINDS {
            let target = bench.area(1, len, Access::ReadWrite)?;
            bench.start(kind, source, target)?;
        }
    }
    bench.finish()
}

/// A region outlives the release of one that overlaps it, and memory can be registered again, for more.
pub fn overlap(suite: &Suite) -> Outcome {
    const LEN: usize = 40_000;
    let Some(mut bench) = Bench::open(suite, 2)? else { return Ok(()) };
    let span = bench.map(4 * LEN, Access::ReadWrite)?;
    let shapes = [(LEN, LEN, Access::Read), (LEN, LEN, Access::ReadWrite), (LEN / 2, LEN, Access::ReadWrite)];
    for (offset, len, access) in shapes.into_iter().chain([(0, 4 * LEN, Access::ReadWrite)]) {
        for kind in KINDS {
            let first = bench.register(1, span.part(offset, len), access)?;
            let second = bench.register(1, span.part(LEN + 1, LEN - 1), Access::ReadWrite)?;
            bench.release(first)?;
            let source = bench.area(0, LEN - 1, Access::ReadWrite)?;
            bench.start(kind, source, second)?;
            bench.job.deliver()?;
            bench.release(second)?;
            bench.release(source)?;
        }
    }
    bench.finish()
}

/// A lost peer is reported once and has no room, its transfers end, and the other ranks go on.
pub fn lost_peer(suite: &Suite) -> Outcome {
    const LEN: usize = 100_000;
    let mut bench = Bench { job: suite.job(3)?, models: Vec::new(), started: 0 };
    bench.job.connect()?;
    let mut planned = Vec::new();
    if bench.remote(0).is_ok() {
        for kind in KINDS.repeat(2) {
            let (here, there) =
                (bench.area(0, LEN, Access::ReadWrite)?, bench.area(2, LEN, Access::ReadWrite)?);
            planned.push(if kind == Kind::Read { (kind, there, here) } else { (kind, here, there) });
        }
    }
    let (before, after) = planned.split_at(planned.len() / 2);
    bench.job.end_last();
    bench.job.pace = Pace::Sleep;
    before.iter().try_for_each(|&(kind, from, to)| bench.start(kind, from, to))?;
    (0..200).for_each(|_| bench.job.nodes[0].queue(2, MIN_FRAME));
    bench.job.until("the loss to be reported", |nodes| !nodes[0].expected.failed.is_empty())?;
    bench.job.nodes[0].outbox[2].lengths.clear();
    ensure!(bench.job.nodes[0].provider.reserve(2, 1).is_none(), "a lost peer has room");
    after.iter().try_for_each(|&(kind, from, to)| bench.start(kind, from, to))?;
    bench.job.connect()
}
