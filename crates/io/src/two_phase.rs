//! Two-phase I/O, or collective buffering, for writes: ranks send their small blocks to aggregators, which join
//! them and write large ones. See Thakur and Choudhary, "An Extended Two-Phase Method for Accessing Sections of
//! Out-of-Core Arrays" (Scientific Programming 5(4), 1996), which ROMIO also follows.
//!
//! A round covers one buffer of the file for each aggregator, from the lowest byte that any rank
//! has left, so holes cost nothing. An aggregator writes only the bytes that it was sent.

use bytemuck::{Pod, Zeroable, bytes_of, bytes_of_mut, cast_slice, cast_slice_mut};
use tramline_datatype::Buf;
use tramline_runtime::{Channel, Result};

use crate::agreement::allgather;
use crate::buffer::UserBuffer;
use crate::hints::Hints;
use crate::view::Region;

/// Blocks of this many bytes, on average, are better written by their own rank.
const LARGE_BLOCK: u64 = 32 << 10;

/// The size and place of one rank's write, from which all ranks decide whether to aggregate.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Summary {
    start: u64,
    end: u64,
    bytes: u64,
    blocks: u64,
    /// 1 if the blocks go backwards or overlap.
    is_unordered: u64,
}

impl Summary {
    pub fn of(region: &Region) -> Summary {
        let bounds = region.bounds();
        let (start, end, blocks) = (bounds.range.start, bounds.range.end, bounds.blocks);
        Summary { start, end, bytes: region.len as u64, blocks, is_unordered: (!bounds.ordered).into() }
    }
}

/// Whether the ranks write small blocks between each other's.
pub(crate) fn is_worthwhile(mut all: Vec<Summary>) -> bool {
    all.retain(|one| one.bytes != 0);
    all.sort_unstable_by_key(|one| one.start);
    let total = |field: fn(&Summary) -> u64| all.iter().map(field).fold(0, u64::saturating_add);
    all.windows(2).any(|pair| pair[1].start < pair[0].end)
        && total(|one| one.is_unordered) == 0
        && total(|one| one.bytes) / total(|one| one.blocks) < LARGE_BLOCK
}

/// One rank's blocks for one aggregator in one round.
#[derive(Default)]
struct AggregatorRequest {
    /// The lengths of the two vectors.
    header: [usize; 2],
    /// The start and end of each block in the aggregator's buffer.
    ranges: Vec<[u32; 2]>,
    bytes: Vec<u8>,
}

/// Writes `region`. As an aggregator, this rank calls `store` with a file offset, its buffer, and the
/// ranges of that to write. When this returns, every rank's data is in the file.
pub(crate) async fn write(
    channel: Channel<'_>,
    hints: Hints,
    region: &Region,
    data: &mut UserBuffer,
    store: impl Fn(u64, &[u8], &[[u32; 2]]) -> Result<()>,
) -> Result<()> {
    let (count, size) = (hints.aggregators as usize, u64::from(hints.buffer_size));
    let aggregators: Vec<_> = (0..count).map(|index| index * channel.size() / count).collect();
    let mut requests: Vec<_> = aggregators.iter().map(|_| AggregatorRequest::default()).collect();
    let mut blocks = region.blocks(0..region.len).map(|(offset, len)| offset..offset + len as u64).peekable();
    let (mut collective_buffer, mut stored) = (CollectiveBuffer::default(), Ok(()));
    loop {
        let next = stored.map(|()| blocks.peek().map_or(u64::MAX, |block| block.start));
        let Some(lowest) = allgather(channel, next).await?.into_iter().min().filter(|&at| at != u64::MAX)
        else {
            return Ok(());
        };
        let start = |index: usize| lowest - lowest % size + index as u64 * size;
        for (index, request) in requests.iter_mut().enumerate() {
            let (start, end, mut len) = (start(index), start(index + 1), 0);
            request.ranges.clear();
            while let Some(block) = blocks.peek_mut().filter(|block| block.start < end) {
                let stop = block.end.min(end);
                request.ranges.push([(block.start - start) as u32, (stop - start) as u32]);
                len += (stop - block.start) as usize;
                block.start = stop;
                blocks.next_if(|block| block.is_empty());
            }
            request.bytes.clear();
            if len != 0 {
                request.bytes.extend_from_slice(data.take(len));
            }
            request.header = [request.ranges.len(), len];
        }
        let mut sends = Vec::new();
        for (request, &rank) in requests.iter().zip(&aggregators) {
            for bytes in [bytes_of(&request.header), cast_slice(&request.ranges), &request.bytes] {
                if !bytes.is_empty() {
                    // SAFETY: a send only reads; `sends` ends before the requests change or go.
                    sends.push(unsafe {
                        channel.send(Buf::bytes(bytes.as_ptr().cast_mut(), bytes.len()), rank)
                    });
                }
            }
        }
        let mine = aggregators.iter().position(|&rank| rank == channel.rank());
        if mine.is_some() {
            collective_buffer.collect(channel).await?;
        }
        for send in sends {
            send.await?;
        }
        stored = mine.map_or(Ok(()), |index| {
            store(start(index), &collective_buffer.buffer, &collective_buffer.ranges)
        });
    }
}

/// An aggregator's buffer, in which it joins the ranks' blocks.
#[derive(Default)]
struct CollectiveBuffer {
    buffer: Vec<u8>,
    /// The parts that were filled in this round, in order and apart.
    ranges: Vec<[u32; 2]>,
    incoming: AggregatorRequest,
}

impl CollectiveBuffer {
    async fn collect(&mut self, channel: Channel<'_>) -> Result<()> {
        let CollectiveBuffer { buffer, ranges, incoming } = self;
        ranges.clear();
        for rank in 0..channel.size() {
            receive(channel, bytes_of_mut(&mut incoming.header), rank).await?;
            incoming.ranges.resize(incoming.header[0], [0; 2]);
            incoming.bytes.resize(incoming.header[1], 0);
            let Some(last) = incoming.header[0].checked_sub(1) else { continue };
            receive(channel, cast_slice_mut(&mut incoming.ranges), rank).await?;
            receive(channel, &mut incoming.bytes, rank).await?;
            buffer.resize(buffer.len().max(incoming.ranges[last][1] as usize), 0);
            let mut rest = &incoming.bytes[..];
            for &[start, end] in &incoming.ranges {
                let block;
                (block, rest) = rest.split_at((end - start) as usize);
                buffer[start as usize..end as usize].copy_from_slice(block);
            }
            ranges.extend_from_slice(&incoming.ranges);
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
