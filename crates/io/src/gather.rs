//! Collective writes in two phases: ranks send their small pieces to aggregators, which join them
//! and write large ones.
//!
//! A round covers one buffer of the file for each aggregator, from the lowest byte that any rank
//! has left, so holes cost nothing. An aggregator writes only the bytes that it was sent.

use bytemuck::{Pod, Zeroable, bytes_of, bytes_of_mut, cast_slice, cast_slice_mut};
use tramline_datatype::Buf;
use tramline_runtime::{Channel, Result};

use crate::data::Data;
use crate::hints::Hints;
use crate::team::share;
use crate::view::Part;

/// Blocks of this many bytes, on average, are better written by their own rank.
const LARGE_BLOCK: u64 = 32 << 10;

/// What a rank tells the others about its write.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Summary {
    start: u64,
    end: u64,
    bytes: u64,
    blocks: u64,
    /// 1 if the blocks go backwards or overlap.
    tangled: u64,
}

impl Summary {
    pub fn of(part: &Part) -> Summary {
        let outline = part.outline();
        let (start, end, blocks) = (outline.range.start, outline.range.end, outline.blocks);
        Summary { start, end, bytes: part.len as u64, blocks, tangled: (!outline.ordered).into() }
    }
}

/// Whether the ranks write small blocks between each other's.
pub(crate) fn pays(mut all: Vec<Summary>) -> bool {
    all.retain(|one| one.bytes != 0);
    all.sort_unstable_by_key(|one| one.start);
    let total = |field: fn(&Summary) -> u64| all.iter().map(field).fold(0, u64::saturating_add);
    all.windows(2).any(|pair| pair[1].start < pair[0].end)
        && total(|one| one.tangled) == 0
        && total(|one| one.bytes) / total(|one| one.blocks) < LARGE_BLOCK
}

/// One rank's pieces for one aggregator in one round.
#[derive(Default)]
struct Parcel {
    /// The lengths of the two vectors.
    header: [usize; 2],
    /// The start and end of each piece in the aggregator's buffer.
    pieces: Vec<[u32; 2]>,
    bytes: Vec<u8>,
}

/// Writes `part`. As an aggregator, this rank calls `store` with a file offset, its buffer, and the
/// ranges of that to write. When this returns, every rank's data is in the file.
pub(crate) async fn write(
    channel: Channel<'_>,
    hints: Hints,
    part: &Part,
    data: &mut Data,
    store: impl Fn(u64, &[u8], &[[u32; 2]]) -> Result<()>,
) -> Result<()> {
    let (count, size) = (hints.aggregators as usize, u64::from(hints.buffer_size));
    let aggregators: Vec<_> = (0..count).map(|index| index * channel.size() / count).collect();
    let mut parcels: Vec<_> = aggregators.iter().map(|_| Parcel::default()).collect();
    let mut blocks = part.blocks(0..part.len).map(|(offset, len)| offset..offset + len as u64).peekable();
    let (mut joined, mut stored) = (Joined::default(), Ok(()));
    loop {
        let next = stored.map(|()| blocks.peek().map_or(u64::MAX, |block| block.start));
        let Some(lowest) = share(channel, next).await?.into_iter().min().filter(|&at| at != u64::MAX) else {
            return Ok(());
        };
        let start = |index: usize| lowest - lowest % size + index as u64 * size;
        for (index, parcel) in parcels.iter_mut().enumerate() {
            let (start, end, mut len) = (start(index), start(index + 1), 0);
            parcel.pieces.clear();
            while let Some(block) = blocks.peek_mut().filter(|block| block.start < end) {
                let stop = block.end.min(end);
                parcel.pieces.push([(block.start - start) as u32, (stop - start) as u32]);
                len += (stop - block.start) as usize;
                block.start = stop;
                blocks.next_if(|block| block.is_empty());
            }
            parcel.bytes.clear();
            if len != 0 {
                parcel.bytes.extend_from_slice(data.take(len));
            }
            parcel.header = [parcel.pieces.len(), len];
        }
        let mut sends = Vec::new();
        for (parcel, &rank) in parcels.iter().zip(&aggregators) {
            for bytes in [bytes_of(&parcel.header), cast_slice(&parcel.pieces), &parcel.bytes] {
                if !bytes.is_empty() {
                    // SAFETY: a send only reads; `sends` ends before the parcels change or go.
                    sends.push(unsafe {
                        channel.send(Buf::bytes(bytes.as_ptr().cast_mut(), bytes.len()), rank)
                    });
                }
            }
        }
        let mine = aggregators.iter().position(|&rank| rank == channel.rank());
        if mine.is_some() {
            joined.collect(channel).await?;
        }
        for send in sends {
            send.await?;
        }
        stored = mine.map_or(Ok(()), |index| store(start(index), &joined.buffer, &joined.ranges));
    }
}

/// An aggregator's buffer.
#[derive(Default)]
struct Joined {
    buffer: Vec<u8>,
    /// The parts that were filled in this round, in order and apart.
    ranges: Vec<[u32; 2]>,
    arrival: Parcel,
}

impl Joined {
    async fn collect(&mut self, channel: Channel<'_>) -> Result<()> {
        let Joined { buffer, ranges, arrival } = self;
        ranges.clear();
        for rank in 0..channel.size() {
            receive(channel, bytes_of_mut(&mut arrival.header), rank).await?;
            arrival.pieces.resize(arrival.header[0], [0; 2]);
            arrival.bytes.resize(arrival.header[1], 0);
            let Some(last) = arrival.header[0].checked_sub(1) else { continue };
            receive(channel, cast_slice_mut(&mut arrival.pieces), rank).await?;
            receive(channel, &mut arrival.bytes, rank).await?;
            buffer.resize(buffer.len().max(arrival.pieces[last][1] as usize), 0);
            let mut rest = &arrival.bytes[..];
            for &[start, end] in &arrival.pieces {
                let piece;
                (piece, rest) = rest.split_at((end - start) as usize);
                buffer[start as usize..end as usize].copy_from_slice(piece);
            }
            ranges.extend_from_slice(&arrival.pieces);
        }
        // The stable sort merges the ranks' lists, each of which is in order.
        ranges.sort_by_key(|range| range[0]);
        ranges.dedup_by(|next, last| {
            let touches = next[0] <= last[1];
            if touches {
                last[1] = last[1].max(next[1]);
            }
            touches
        });
        Ok(())
    }
}

async fn receive(channel: Channel<'_>, into: &mut [u8], rank: usize) -> Result<()> {
    // SAFETY: `into` is borrowed until the receive has ended or been dropped.
    unsafe { channel.recv(Buf::bytes(into.as_mut_ptr(), into.len()), rank) }.await.map(drop)
}
