//! Two real engines, with the input as a meddler between them. Their own traffic takes them into deep
//! states, where a forged or damaged frame then meets them.

mod wire;

use std::sync::{Arc, Mutex, MutexGuard};

use tramline_datatype::{Buf, Datatype, Element};
use tramline_engine::{Config, Engine, Fabric};

use crate::guarded::Guarded;
use crate::input::Input;
use wire::Wire;
pub use wire::{End, Event};

/// What a buffer holds before anything is written to it.
pub const BLANK: u8 = 0xb1;

pub struct Pair {
    pub engines: [Engine<End>; 2],
    wire: Arc<Mutex<Wire>>,
    /// Whether every frame so far arrived as it was sent.
    pub is_honest: bool,
}

impl Pair {
    pub fn new(input: &mut Input) -> Pair {
        let (wire, kind) = (Arc::<Mutex<Wire>>::default(), input.byte());
        let (has_remote, is_local) = (kind & 1 != 0, kind & 2 != 0);
        let engines = [0, 1].map(|rank| {
            let end = End { rank, wire: wire.clone(), has_remote, open: Vec::new() };
            let fabric = match is_local {
                true => Fabric { size: 2, local: Some(end), ..Fabric::default() },
                false => Fabric { size: 2, networks: vec![Box::new(end)], ..Fabric::default() },
            };
            Engine::new(rank as u32, fabric, Config { single_copy_from: Some(12_000), ..Config::default() })
        });
        Pair { engines, wire, is_honest: true }
    }

    pub fn wire(&self) -> MutexGuard<'_, Wire> {
        self.wire.lock().unwrap()
    }

    pub fn deliver(&mut self, rank: usize, events: usize) -> bool {
        self.wire().due = events;
        self.engines[rank].poll()
    }

    /// Delivers everything, until nothing more happens.
    pub fn drain(&mut self) {
        for _ in 0..100_000 {
            let moved = self.wire().move_bytes();
            if !(moved | self.deliver(0, usize::MAX) | self.deliver(1, usize::MAX)) {
                return;
            }
        }
        panic!("the engines never come to rest");
    }

    /// Makes `event` the next that `rank` gets.
    pub fn forge(&mut self, rank: usize, event: Event) {
        self.is_honest = false;
        self.wire().inboxes[rank].push_front(event);
    }

    /// Damages, repeats, moves up or drops a frame that waits for `rank`.
    pub fn meddle(&mut self, rank: usize, input: &mut Input) {
        let inbox = &mut self.wire.lock().unwrap().inboxes[rank];
        let place = input.usize(..inbox.len().max(1));
        let Some(Event::Frame(frame)) = inbox.get_mut(place) else { return };
        self.is_honest = false;
        match input.u8(..6) {
            0 => drop(inbox.remove(place)),
            1 => inbox.swap(0, place),
            2 => {
                let copy = frame.clone();
                inbox.push_back(Event::Frame(copy));
            }
            _ => input.damage(frame, 96),
        }
    }

    /// Takes back memory that the engines are done with.
    pub fn retire(&self, memory: &mut Guarded) {
        assert!(
            !self.wire().is_registered(memory.start, memory.len),
            "a finished buffer is still registered"
        );
        memory.seal();
    }
}

/// A user's buffer: one run, or eight bytes in every sixteen.
pub struct Buffer {
    pub memory: Guarded,
    pub buf: Buf,
}

impl Buffer {
    pub fn new(len: usize, input: &mut Input) -> Buffer {
        let (has_gaps, page_follows) = (input.bool() && len > 8 && len.is_multiple_of(8), input.bool());
        let memory = Guarded::new(if has_gaps { 2 * len - 8 } else { len }, BLANK, page_follows);
        let buf = if has_gaps {
            let ty = Datatype::vector(len / 8, 8, 16, &Datatype::basic(Element::U8)).unwrap();
            Buf::typed(memory.start, 1, &ty)
        } else {
            Buf::bytes(memory.start, len)
        };
        Buffer { memory, buf }
    }

    pub fn fill(&mut self, bytes: &[u8]) {
        // SAFETY: the memory is ours, and the slice is cut to fit.
        unsafe { self.buf.write(0, &bytes[..self.buf.len()]) };
    }

    /// The packed bytes. This leaves the buffer blank, and checks that its gaps always were.
    pub fn take(&mut self) -> Vec<u8> {
        let (mut packed, blank) = (vec![0; self.buf.len()], vec![BLANK; self.memory.len]);
        // SAFETY: the memory is ours, and the lengths are equal.
        unsafe { self.buf.read(0, &mut packed) };
        self.fill(&blank);
        assert!(*self.memory.bytes() == blank, "a gap was written");
        packed
    }
}

/// A length on either side of the provider's limits.
pub fn length(input: &mut Input) -> usize {
    match input.byte() {
        small @ ..128 => small.into(),
        large => usize::from(large - 127) * 200,
    }
}
