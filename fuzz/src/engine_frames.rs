//! The frames of two-sided messages.
//!
//! Whatever comes, an engine touches only the buffers of its open requests, and not their gaps. If nothing
//! was meddled with, no peer is lost and every byte is right.

use tramline_engine::{ANY_SOURCE, ANY_TAG, Envelope, Fault, Request, Status};

use crate::engines::{BLANK, Buffer, Event, Pair, length};
use crate::guarded::pattern;
use crate::input::Input;

const MAX_BUFFERS: usize = 48;

struct Open {
    rank: usize,
    request: Request,
    buffer: Buffer,
    is_receive: bool,
}

fn wanted(rank: usize, input: &mut Input) -> Envelope {
    let source = if input.bool() { ANY_SOURCE } else { 1 - rank as i32 };
    Envelope { context: 0, source, tag: *input.choice(&[ANY_TAG, 0, 1, 2]).unwrap() }
}

fn forged(input: &mut Input) -> Vec<u8> {
    let mut frame = [u32::from(input.u8(..16)), input.number() as u32].map(u32::to_le_bytes).concat();
    for _ in 0..input.usize(..10) {
        frame.extend(input.number().to_le_bytes());
    }
    frame.resize(frame.len() + length(input).min(4000), 0x33);
    frame
}

/// Checks the bytes of a receive's buffer.
fn check(pair: &Pair, bytes: &[u8], status: Status) {
    let (message, rest) = bytes.split_at(status.len);
    assert!(*rest == vec![BLANK; rest.len()], "bytes past the message's end were written");
    assert!(
        !pair.is_honest || message.is_empty() || message == pattern(status.tag as usize, status.len),
        "wrong bytes"
    );
}

/// Checks a request that has finished. Returns `None` if it has not, or else whether bytes came.
fn finish(pair: &mut Pair, open: &mut Open) -> Option<bool> {
    let outcome = pair.engines[open.rank].take(open.request)?;
    let bytes = open.buffer.take();
    pair.retire(&mut open.buffer.memory);
    let status = match outcome.map_err(|fault| *fault) {
        Ok(status) | Err(Fault::Truncated { status, .. }) => status,
        Err(fault) => {
            assert!(!pair.is_honest, "{fault}");
            return Some(false);
        }
    };
    if open.is_receive {
        check(pair, &bytes, status);
    }
    Some(status.len > 0)
}

pub fn run(bytes: &[u8]) -> bool {
    let input = &mut Input(bytes);
    let (mut open, mut retired) = (Vec::<Open>::new(), Vec::new());
    let mut pair = Pair::new(input);
    let mut claimed: [Vec<Request>; 2] = Default::default();
    let mut has_received = false;
    let mut is_last = false;
    while !is_last {
        is_last = input.is_empty();
        let choice = input.byte();
        let (rank, has_room) = (usize::from(choice & 1), open.len() + retired.len() < MAX_BUFFERS);
        let (engine, peer) = (&mut pair.engines[rank], 1 - rank as u32);
        match choice / 2 % 16 {
            0 => pair.drain(),
            1..=3 => _ = pair.deliver(rank, input.usize(1..4)),
            4 => _ = pair.wire().move_bytes(),
            5 | 6 if has_room => {
                let (mut buffer, tag) = (Buffer::new(length(input), input), input.usize(..3));
                buffer.fill(pattern(tag, buffer.buf.len()));
                let envelope = Envelope { context: 0, source: rank as i32, tag: tag as i32 };
                // SAFETY: the buffer outlives the engine, and is sealed only once the request has finished.
                let request = unsafe { engine.send(peer, envelope, buffer.buf.clone(), input.bool(), 0) };
                open.push(Open { rank, request: request.unwrap(), buffer, is_receive: false });
            }
            7 | 8 if has_room => {
                let (buffer, envelope) = (Buffer::new(length(input), input), wanted(rank, input));
                let from = (envelope.source != ANY_SOURCE).then_some(peer);
                // SAFETY: as for a send.
                let request = unsafe {
                    match claimed[rank].pop_if(|_| input.bool()) {
                        Some(message) => {
                            engine.receive_claimed(message, buffer.buf.clone()).map(|()| message)
                        }
                        None => engine.receive(from, envelope, buffer.buf.clone(), 0),
                    }
                };
                open.push(Open { rank, request: request.unwrap(), buffer, is_receive: true });
            }
            9 => claimed[rank].extend(engine.claim(wanted(rank, input)).unwrap().map(|(message, _)| message)),
            10 => {
                input.choice(&open).into_iter().for_each(|open| pair.engines[open.rank].cancel(open.request))
            }
            11 => pair.forge(rank, Event::Frame(forged(input))),
            12 => pair.forge(rank, Event::Landed(input.number() as u32)),
            // A request's name comes round again after 32 uses, so one that was kept too long is mistaken.
            13 => (0..input.usize(..33)).for_each(|_| {
                let request = engine.open(0).unwrap();
                engine.complete(request, Err(Box::new(Fault::Closed)));
                engine.take(request);
            }),
            14 if has_room => {
                let (mut buffer, envelope) = (Buffer::new(length(input), input), wanted(rank, input));
                let Some(start) = buffer.buf.contiguous() else { continue };
                // SAFETY: the buffer is writable.
                let status = unsafe { engine.try_receive(peer, envelope, start, buffer.buf.len(), 1) };
                check(&pair, &buffer.take(), status.unwrap_or(Status::EMPTY));
            }
            _ => pair.meddle(rank, input),
        }
        let has_finished =
            |open: &mut Open| finish(&mut pair, open).inspect(|got| has_received |= got).is_some();
        retired.extend(open.extract_if(.., has_finished));
    }
    if pair.is_honest {
        for receive in open.iter().filter(|open| open.is_receive) {
            pair.engines[receive.rank].cancel(receive.request);
            assert!(!pair.engines[receive.rank].is_active(receive.request), "a matched receive is stuck");
        }
    }
    has_received && !pair.is_honest
}
