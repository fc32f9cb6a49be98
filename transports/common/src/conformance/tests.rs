//! The suite passes a sound in-memory provider, and finds each fault that is put into it.

use std::collections::VecDeque;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rustix::event::{EventfdFlags, eventfd};

use super::Suite;
use crate::*;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    None,
    TakesAnyAddress,
    FlipsLastByte,
    Reorders,
    Duplicates,
    NeverFull,
    HoldsLoneFrames,
    SettlesEarly,
    NoWakeForFrames,
    NoWakeForRoom,
    KeepsStaleWakes,
    EmptyPollDisarms,
    WritesPastTheEnd,
    StopsAtEightMebibytes,
    NarrowTokens,
    DropsNotices,
    FailsTwice,
}

enum Event {
    Frame(Rank, Vec<u8>),
    Room(Rank),
    Done(u64),
    Landed(Rank, u32),
    Failed(Rank),
}

struct Mailbox {
    /// The events, and whether the owner is armed.
    state: Mutex<(VecDeque<Event>, bool)>,
    bell: OwnedFd,
}

struct Mock {
    rank: Rank,
    fault: Fault,
    mailboxes: Arc<Vec<Mailbox>>,
    credit: Vec<usize>,
    frame: Vec<u8>,
    held: Vec<(Rank, Vec<u8>)>,
}

impl Mock {
    fn post(&self, to: Rank, event: Event) {
        let mailbox = &self.mailboxes[to as usize];
        let silent = matches!(
            (self.fault, &event),
            (Fault::NoWakeForFrames, Event::Frame(..)) | (Fault::NoWakeForRoom, Event::Room(_))
        );
        let (events, armed) = &mut *mailbox.state.lock().unwrap();
        if self.fault == Fault::Reorders {
            events.push_front(event)
        } else {
            events.push_back(event)
        }
        if *armed && !silent {
            rustix::io::write(&mailbox.bell, &1_u64.to_ne_bytes()).unwrap();
        }
    }

    unsafe fn copy(&self, from: *const u8, to: *mut u8, transfer: Transfer) {
        let len = match self.fault {
            Fault::WritesPastTheEnd => transfer.len + 1,
            Fault::StopsAtEightMebibytes => transfer.len.min(8 << 20),
            _ => transfer.len,
        };
        // SAFETY: both ranges are registered, and the suite maps spare bytes after each.
        unsafe { to.copy_from(from, len) };
        let mask = if self.fault == Fault::NarrowTokens { u32::MAX.into() } else { u64::MAX };
        self.post(self.rank, Event::Done(transfer.token & mask));
    }
}

impl Provider for Mock {
    fn name(&self) -> &'static str {
        "mock"
    }

    fn limits(&self) -> Limits {
        Limits { max_frame: 1 << 16, eager_limit: 1 << 16, remote_threshold: 1, chunk: 1 << 20 }
    }

    fn address(&self) -> Vec<u8> {
        self.rank.to_le_bytes().to_vec()
    }

    fn insert_address(&mut self, peer: Rank, address: &[u8]) -> Result<String, Error> {
        let good = address == peer.to_le_bytes() || self.fault == Fault::TakesAnyAddress;
        if good { Ok("memory".into()) } else { Err(Error("bad address".into())) }
    }

    fn reserve(&mut self, peer: Rank, len: usize) -> Option<&mut [u8]> {
        self.frame.resize(len, 0);
        (self.credit[peer as usize] > 0).then_some(&mut self.frame)
    }

    fn commit(&mut self, peer: Rank, len: usize) {
        let mut frame = std::mem::take(&mut self.frame);
        self.credit[peer as usize] -= usize::from(self.fault != Fault::NeverFull);
        match self.fault {
            Fault::FlipsLastByte if len == 1 << 16 => frame[len - 1] ^= 1,
            Fault::Duplicates => self.post(peer, Event::Frame(self.rank, frame.clone())),
            Fault::HoldsLoneFrames | Fault::SettlesEarly => return self.held.push((peer, frame)),
            Fault::NeverFull => return,
            _ => {}
        }
        self.post(peer, Event::Frame(self.rank, frame));
    }

    fn poll(&mut self, sink: &mut dyn Sink) -> bool {
        for (peer, frame) in std::mem::take(&mut self.held) {
            self.post(peer, Event::Frame(self.rank, frame));
        }
        let events = {
            let (events, armed) = &mut *self.mailboxes[self.rank as usize].state.lock().unwrap();
            *armed &= events.is_empty() && self.fault != Fault::EmptyPollDisarms;
            std::mem::take(events)
        };
        for event in &events {
            match *event {
                Event::Frame(peer, ref bytes) => {
                    sink.frame(peer, bytes);
                    self.post(peer, Event::Room(self.rank));
                }
                Event::Room(peer) => self.credit[peer as usize] += 1,
                Event::Done(token) => sink.done(token, Ok(())),
                Event::Landed(peer, notice) => sink.landed(peer, notice),
                Event::Failed(peer) => {
                    self.credit[peer as usize] = 0;
                    sink.failed(peer, Error("it was dropped".into()));
                }
            }
        }
        !events.is_empty()
    }

    fn arm(&mut self) -> Armed {
        let mailbox = &self.mailboxes[self.rank as usize];
        let (events, armed) = &mut *mailbox.state.lock().unwrap();
        if self.fault != Fault::KeepsStaleWakes {
            let _ = rustix::io::read(&mailbox.bell, &mut [0; 8]);
        }
        *armed = true;
        if events.is_empty() { Armed::Sleep(None) } else { Armed::Ready }
    }

    fn descriptors(&self) -> Vec<BorrowedFd<'_>> {
        vec![self.mailboxes[self.rank as usize].bell.as_fd()]
    }

    fn abandon(&mut self, peer: Rank, _: &Error) {
        self.held.retain(|(to, _)| *to != peer);
    }

    fn is_settled(&self) -> bool {
        self.held.is_empty() || self.fault == Fault::SettlesEarly
    }

    fn remote(&mut self) -> Option<&mut dyn RemoteMemory> {
        Some(self)
    }
}

impl RemoteMemory for Mock {
    unsafe fn register(&mut self, _: *mut u8, _: usize, _: Access) -> Result<Region, Error> {
        Ok(Region { id: RegionId(0), key: Key::default() })
    }

    fn release(&mut self, _: RegionId) {}

    unsafe fn write(&mut self, transfer: Transfer, notice: Option<u32>) {
        // SAFETY: the caller's promise.
        unsafe { self.copy(transfer.local, transfer.remote as *mut u8, transfer) };
        if let Some(notice) = notice.filter(|_| self.fault != Fault::DropsNotices) {
            self.post(transfer.peer, Event::Landed(self.rank, notice));
        }
    }

    unsafe fn read(&mut self, transfer: Transfer) {
        // SAFETY: the caller's promise.
        unsafe { self.copy(transfer.remote as *const u8, transfer.local, transfer) };
    }
}

impl Drop for Mock {
    fn drop(&mut self) {
        let times = if self.fault == Fault::FailsTwice { 2 } else { 1 };
        for peer in (0..self.credit.len() as Rank).cycle().take(times * self.credit.len()) {
            self.post(peer, Event::Failed(self.rank));
        }
    }
}

fn suite(fault: Fault) -> Suite<'static> {
    let open = move |size, _| {
        let mailbox =
            |_| Mailbox { state: Mutex::default(), bell: eventfd(0, EventfdFlags::NONBLOCK).unwrap() };
        let mailboxes: Arc<Vec<_>> = Arc::new((0..size).map(mailbox).collect());
        let mock = |rank| Mock {
            rank,
            fault,
            mailboxes: mailboxes.clone(),
            credit: vec![16; size as usize],
            frame: Vec::new(),
            held: Vec::new(),
        };
        Ok((0..size).map(mock).collect())
    };
    Suite::new(open).shrink(8).detects_loss().has_remote(true)
}

#[test]
fn a_sound_provider_passes() {
    suite(Fault::None).run();
}

#[test]
fn wrong_answers_are_found() {
    for (fault, check, words) in [
        (Fault::TakesAnyAddress, "description", "was accepted"),
        (Fault::FlipsLastByte, "sizes", "wrong at byte 65535"),
        (Fault::Reorders, "stream", "frame 0 from"),
        (Fault::Duplicates, "sizes", "sent nothing"),
        (Fault::NeverFull, "full", "does not poll"),
        (Fault::WritesPastTheEnd, "remote-shapes", "overwritten"),
        (Fault::StopsAtEightMebibytes, "remote-large", "not in place"),
        (Fault::NarrowTokens, "remote-many", "unknown token"),
        (Fault::FailsTwice, "lost-peer", "twice"),
    ] {
        let finding = suite(fault).check(check).expect_err(&format!("{fault:?} passed"));
        assert!(finding.contains(words), "{fault:?}: {finding}");
    }
}

#[test]
fn stalls_are_found() {
    for (fault, check) in [
        (Fault::HoldsLoneFrames, "lone-frame"),
        (Fault::SettlesEarly, "settled"),
        (Fault::NoWakeForFrames, "wake"),
        (Fault::NoWakeForFrames, "threads"),
        (Fault::NoWakeForRoom, "full"),
        (Fault::KeepsStaleWakes, "rest"),
        (Fault::EmptyPollDisarms, "wake"),
        (Fault::DropsNotices, "remote-read-only"),
    ] {
        let outcome = suite(fault).patience(Duration::from_millis(300)).check(check);
        let finding = outcome.expect_err(&format!("{fault:?} passed"));
        assert!(finding.contains("timed out"), "{fault:?}: {finding}");
    }
}
