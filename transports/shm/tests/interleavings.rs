//! The real ring and doorbell under loom, which tries every interleaving that the memory model allows.

#![allow(dead_code)]

#[path = "../src/doorbell.rs"]
mod doorbell;
#[path = "../src/ring.rs"]
mod ring;

mod sync {
    pub use loom::sync::atomic::{AtomicU8, AtomicU64, Ordering};

    /// `membarrier` makes the light side a full fence whenever that matters, so both are modelled as one.
    #[derive(Clone, Copy)]
    pub enum Fences {
        Full,
        Missing,
    }

    impl Fences {
        pub fn light(self) {
            if let Fences::Full = self {
                loom::sync::atomic::fence(Ordering::SeqCst);
            }
        }

        pub fn local(self) -> bool {
            self.heavy()
        }

        pub fn heavy(self) -> bool {
            loom::sync::atomic::fence(Ordering::SeqCst);
            true
        }
    }
}

use loom::cell::UnsafeCell;
use loom::thread;
use ring::{LINE, Lines, Reader, Writer};
use std::rc::Rc;
use sync::{AtomicU8, AtomicU64, Fences, Ordering::*};

const COUNT: usize = 4;

#[derive(Default)]
struct Memory {
    marks: [AtomicU64; COUNT + 1],
    bodies: [UnsafeCell<usize>; COUNT + 1],
    consumed: AtomicU64,
    asleep: AtomicU8,
    rung: AtomicU8,
    raised: AtomicU8,
}

impl Memory {
    fn doorbell(&self, fences: Fences) -> doorbell::Doorbell<'_> {
        doorbell::Doorbell { asleep: &self.asleep, rung: &self.rung, fences }
    }
}

impl Lines for Rc<Memory> {
    fn count(&self) -> usize {
        COUNT
    }
    fn mark(&self, index: usize) -> &AtomicU64 {
        &self.marks[index % COUNT]
    }
    fn consumed(&self) -> &AtomicU64 {
        &self.consumed
    }
}

fn model(test: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(3);
    builder.check(test);
}

fn until<T>(mut ready: impl FnMut() -> Option<T>) -> T {
    loop {
        match ready() {
            Some(value) => return value,
            None => thread::yield_now(),
        }
    }
}

#[test]
fn frames_arrive_whole_and_in_order_though_payload_imitates_a_mark() {
    // The first frame leaves a forged mark in line 1, where a frame of the second lap starts.
    const LENS: [usize; 4] = [LINE, 1, LINE + 1, 2];
    const FORGED: u64 = 1 << 17 | 7;
    model(|| {
        let memory = Rc::new(Memory::default());
        let mut writer = Writer::new(memory.clone());
        let sender = thread::spawn(move || {
            for len in LENS {
                let line = until(|| writer.claim(len));
                // SAFETY: loom checks the access.
                writer.lines.bodies[line].with_mut(|body| unsafe { *body = len });
                if len >= LINE {
                    writer.lines.marks[line + 1].store(FORGED, Relaxed);
                }
                writer.publish(len, 0);
            }
        });
        let mut reader = Reader::new(memory);
        for len in LENS {
            let frame = until(|| reader.peek());
            assert_eq!(frame.len, len);
            // SAFETY: loom checks the access.
            assert_eq!(reader.lines.bodies[frame.line].with(|body| unsafe { *body }), len);
            reader.release(len);
        }
        sender.join().unwrap();
        assert_eq!(reader.peek(), None);
    });
}

/// Sends one frame while `receiver` runs. Returns what that gave, and whether the sender would wake it.
fn race(
    memory: &Rc<Memory>,
    fences: Fences,
    receiver: impl FnOnce(Reader<Rc<Memory>>) -> bool,
) -> (bool, bool) {
    let mut writer = Writer::new(memory.clone());
    let sender = thread::spawn(move || {
        writer.claim(1).unwrap();
        writer.publish(1, 0);
        writer.lines.doorbell(fences).announce(&writer.lines.raised)
    });
    (receiver(Reader::new(memory.clone())), sender.join().unwrap())
}

fn sleeper_is_woken(polled: bool, fences: Fences) {
    model(move || {
        let memory = Rc::new(Memory::default());
        memory.raised.store(polled.into(), Relaxed);
        let doorbell = memory.doorbell(fences);
        let (sleeps, wakes) = race(&memory, fences, |reader| {
            doorbell.prepare_sleep() && !doorbell.is_rung() && !(polled && reader.peek().is_some())
        });
        assert!(!sleeps || wakes, "a wake-up was lost");
    });
}

#[test]
fn no_wake_up_is_lost_on_a_polled_ring() {
    sleeper_is_woken(true, Fences::Full);
}

#[test]
fn no_wake_up_is_lost_on_a_quiet_ring() {
    sleeper_is_woken(false, Fences::Full);
}

#[test]
#[should_panic(expected = "a wake-up was lost")]
fn the_model_sees_a_missing_fence() {
    sleeper_is_woken(true, Fences::Missing);
}

#[test]
fn a_ring_that_is_dropped_as_a_frame_arrives_rings_again() {
    model(|| {
        let memory = Rc::new(Memory::default());
        memory.raised.store(1, Relaxed);
        let doorbell = memory.doorbell(Fences::Full);
        let (dropped, _) = race(&memory, Fences::Full, |reader| {
            doorbell.lower([&memory.raised].into_iter()) && reader.peek().is_none()
        });
        assert!(!dropped || doorbell.is_rung() && memory.raised.load(Acquire) == 1);
    });
}
