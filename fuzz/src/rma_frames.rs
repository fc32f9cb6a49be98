//! Batches of one-sided records, and their answers.
//!
//! Whatever comes, an engine touches only its windows, and the buffers of operations that no flush has
//! covered yet. If nothing was meddled with, no peer is lost and every flush finishes.

use tramline_datatype::{Element, Op};
use tramline_engine::rma::{Direction, LockMode, Part, Update, WindowId};
use tramline_engine::{Fault, Request};

use crate::engines::{BLANK, Buffer, Event, Pair, length};
use crate::guarded::{Guarded, pattern};
use crate::input::Input;

const MAX_BUFFERS: usize = 48;
/// Each rank has a window with memory, and one to which memory is attached.
const SIZES: [usize; 2] = [12_000, 100];

struct Window {
    id: WindowId,
    memory: Guarded,
    is_attached: bool,
    /// The buffers of the operations since the last flush.
    unflushed: Vec<Buffer>,
    lock: Option<Request>,
}

/// An offset in a window, mostly near one of its ends, and often beyond.
fn offset(windows: &[Window; 2], which: usize, len: usize, input: &mut Input) -> u64 {
    let base = if which == 1 { windows[1].memory.start as u64 } else { 0 };
    let end = if input.bool() { SIZES[which].wrapping_sub(len) as u64 } else { 0 };
    base.wrapping_add(end).wrapping_add(input.number()) % (1 << 47)
}

/// A frame for the rank that has `windows`: a batch's head, and then records.
fn forged(windows: &[Window; 2], rank: usize, input: &mut Input) -> Vec<u8> {
    let which = input.usize(..2);
    let head = [input.usize(10..15), which, which, 1 - rank];
    let mut frame = head.map(|field| (field as u32).to_le_bytes()).concat();
    for _ in 0..input.usize(..4) {
        let (kind, len) = (u64::from(input.u8(..8)), input.number() as usize % 8192);
        frame.extend((offset(windows, which, len, input) << 16 | (len as u64) << 3 | kind).to_le_bytes());
        if let 2 | 3 = kind {
            frame.extend([input.u8(..20), input.u8(..64)]);
        }
        frame.extend(pattern(0, len).repeat([1, 0, 1, 1, 2, 0, 0, 0][kind as usize]));
    }
    frame
}

/// Starts a put, a get or an atomic operation on the other rank's window.
fn operate(pair: &mut Pair, all: &mut [[Window; 2]; 2], rank: usize, which: usize, input: &mut Input) {
    let (engine, id, target) = (&mut pair.engines[rank], all[rank][which].id, 1 - rank);
    let kind = input.u8(..5);
    let (op, element) = (*input.choice(Op::ALL).unwrap(), *input.choice(Element::ALL).unwrap());
    let update = Update::new(op, element).or(Update::new(Op::Sum, Element::U8)).unwrap();
    let len = match kind {
        0 | 1 => length(input).max(1),
        2 | 3 if !update.is_single() => length(input).div_ceil(update.unit()).max(1) * update.unit(),
        _ => update.unit(),
    };
    let (mut buffer, offset) = (Buffer::new(len, input), offset(&all[target], which, len, input));
    let (buf, bytes) = (&buffer.buf.clone(), pattern(1, len));
    buffer.fill(bytes);
    // SAFETY: the buffer outlives the engine, and is sealed only once a flush has finished.
    unsafe {
        match (kind, buf.contiguous()) {
            (0, _) => _ = engine.transfer(id, target, Direction::Put, offset, buf, 0, len),
            (1, _) => _ = engine.transfer(id, target, Direction::Get, offset, buf, 0, len),
            (4, Some(old)) => _ = engine.swap(id, target, offset, [&vec![BLANK; len], bytes], old),
            _ => _ = engine.update(id, target, update, offset, (buf, (kind > 2).then_some(buf)), 0, len),
        }
    }
    all[rank][which].unflushed.push(buffer);
}

fn expose(pair: &mut Pair, input: &mut Input) -> [[Window; 2]; 2] {
    let mut addresses = [Vec::new(), Vec::new()];
    let all = [0, 1].map(|rank: u32| {
        [0, 1].map(|which| {
            let memory = Guarded::new(SIZES[which], BLANK, input.bool());
            let (start, len) =
                if which == 0 { (memory.start, memory.len) } else { (std::ptr::null_mut(), 0) };
            let part = Part { name: which as u64, size: len as u64, unit: 1 };
            // SAFETY: the memory stays until the engine has been polled for the last time.
            let (id, address) = unsafe { pair.engines[rank as usize].expose(start, part, true) };
            addresses[which].push((rank, address));
            Window { id, memory, is_attached: false, unflushed: Vec::new(), lock: None }
        })
    });
    for (engine, windows) in pair.engines.iter_mut().zip(&all) {
        for (window, all) in windows.iter().zip(&addresses) {
            all.iter().for_each(|&(rank, address)| engine.connect(window.id, rank as usize, rank, address));
        }
    }
    all
}

pub fn run(bytes: &[u8]) -> bool {
    let input = &mut Input(bytes);
    let mut pair = Pair::new(input);
    let mut all = expose(&mut pair, input);
    let mut flushes: Vec<(usize, Option<Request>, Vec<Buffer>)> = Vec::new();
    let (mut retired, mut started, mut is_last) = (Vec::new(), 0, false);
    while !is_last {
        is_last = input.is_empty();
        let choice = usize::from(input.byte());
        let (rank, which) = (choice & 1, choice >> 1 & 1);
        let (engine, window) = (&mut pair.engines[rank], &mut all[rank][which]);
        match choice / 4 % 16 {
            0 => pair.drain(),
            1 | 2 => _ = pair.deliver(rank, input.usize(1..4)),
            3 => _ = pair.wire().move_bytes(),
            4..=6 if started < MAX_BUFFERS => {
                started += 1;
                operate(&mut pair, &mut all, rank, which, input);
            }
            7 | 8 => {
                let request = engine.flush(window.id, 1 - rank, input.bool()).unwrap();
                flushes.push((rank, request, std::mem::take(&mut window.unflushed)));
            }
            9 => match window.lock.take() {
                None => {
                    window.lock = engine
                        .lock(
                            window.id,
                            1 - rank,
                            if input.bool() { LockMode::Exclusive } else { LockMode::Shared },
                        )
                        .ok()
                }
                Some(request) if engine.take(request).is_none() => window.lock = Some(request),
                Some(_) => engine.unlock(window.id, 1 - rank),
            },
            10 if which == 1 && window.is_attached => {
                // Memory that was detached stays sealed, and new memory takes its place.
                assert!(engine.detach_memory(window.id, window.memory.start));
                window.memory.seal();
                retired.push(std::mem::replace(&mut window.memory, Guarded::new(SIZES[1], BLANK, true)));
                window.is_attached = false;
            }
            // SAFETY: the memory is sealed only once it is detached.
            10 if which == 1 => unsafe {
                window.is_attached = engine.attach(window.id, window.memory.start, window.memory.len);
            },
            11..=13 => pair.forge(rank, Event::Frame(forged(&all[rank], rank, input))),
            _ => pair.meddle(rank, input),
        }
        flushes.retain_mut(|(rank, request, buffers)| {
            match request.map(|request| pair.engines[*rank].take(request)) {
                Some(None) => return true,
                Some(Some(Err(fault))) if pair.is_honest => {
                    assert!(matches!(*fault, Fault::Refused(_) | Fault::Transfer(_)), "{fault}");
                }
                _ => {}
            }
            for mut buffer in buffers.drain(..) {
                buffer.take();
                pair.retire(&mut buffer.memory);
                retired.push(buffer.memory);
            }
            false
        });
    }
    assert!(!pair.is_honest || flushes.is_empty(), "a flush is stuck");
    let is_written = |window: &mut Window| vec![BLANK; window.memory.len] != window.memory.bytes();
    !pair.is_honest && all.iter_mut().flatten().any(is_written)
}
