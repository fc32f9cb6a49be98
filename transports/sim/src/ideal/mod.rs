//! Very many ranks on one thread, over a network that loses nothing and has no limit to its speed.
//!
//! Each rank is a coroutine, which runs until it polls in vain. A frame takes one round, so the time that a call takes
//! is its longest chain of frames, each waiting for the one before.

mod stacks;

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, VecDeque};
use std::mem::ManuallyDrop;
use std::os::fd::BorrowedFd;
use std::rc::Rc;

use corosensei::{Coroutine, Yielder};
use tramline_transport::{Armed, Error, Limits, Provider, Rank, Sink};

use stacks::Stacks;

/// After this many fruitless polls in a row, a rank is taken to be waiting.
const IDLE_POLLS: u32 = 8;
/// The time of a frame between hosts. One within a host takes 1, so a time shows how many there were of each.
const CROSSING: u64 = 1 << 24;

/// What a stretch of a run took.
#[derive(Clone, Copy, Debug, Default)]
pub struct Cost {
    /// The frames between hosts on the longest chain.
    pub network_rounds: u64,
    /// The frames within hosts on that chain.
    pub local_rounds: u64,
    /// The most bytes that left or entered any one host.
    pub link_bytes: u64,
}

/// What the simulator keeps for one rank.
#[derive(Default)]
struct Seat {
    host: usize,
    inbox: VecDeque<(Rank, Vec<u8>)>,
    is_waiting: bool,
    idle_polls: u32,
    /// Valid while the rank's body runs.
    yielder: Option<*const Yielder<(), ()>>,
}

/// The clock, the frames on their way, and the ranks.
#[derive(Default)]
struct World {
    now: u64,
    /// By time of arrival: each frame's receiver, sender and bytes.
    frames: BTreeMap<u64, Vec<(Rank, Rank, Vec<u8>)>>,
    seats: Vec<Seat>,
    ready: VecDeque<Rank>,
    /// The bytes out of and into each host since the last meeting.
    links: Vec<[u64; 2]>,
    /// How many ranks have come to the next meeting, and how many meetings are over.
    present: usize,
    meetings: u64,
    /// When the last was, and the cost of what came before it.
    met_at: u64,
    cost: Cost,
}

thread_local! {
    static WORLD: RefCell<World> = RefCell::default();
    static RUNNING: Cell<Option<Rank>> = const { Cell::new(None) };
}

/// The rank whose code this thread is running, if any. An allocator may call this, to count each rank's memory.
pub fn running() -> Option<Rank> {
    RUNNING.get()
}

/// Calls `work`, during which no rank counts as [running].
pub fn aside<T>(work: impl FnOnce() -> T) -> T {
    let rank = RUNNING.take();
    let result = work();
    RUNNING.set(rank);
    result
}

fn with_world<T>(work: impl FnOnce(&mut World) -> T) -> T {
    aside(|| WORLD.with_borrow_mut(work))
}

impl World {
    fn rouse(&mut self, rank: Rank) {
        if std::mem::take(&mut self.seats[rank as usize].is_waiting) {
            self.ready.push_back(rank);
        }
    }

    /// Lets time pass until a rank can run.
    fn next_ready(&mut self) -> Option<Rank> {
        while self.ready.is_empty() {
            let frames;
            (self.now, frames) = self.frames.pop_first()?;
            for (to, from, bytes) in frames {
                self.seats[to as usize].inbox.push_back((from, bytes));
                self.rouse(to);
            }
        }
        self.ready.pop_front()
    }

    fn send(&mut self, from: Rank, to: Rank, bytes: Vec<u8>) {
        let [here, there] = [from, to].map(|rank| self.seats[rank as usize].host);
        if here != there {
            self.links[here][0] += bytes.len() as u64;
            self.links[there][1] += bytes.len() as u64;
        }
        self.seats[from as usize].idle_polls = 0;
        self.frames
            .entry(self.now + if here == there { 1 } else { CROSSING })
            .or_default()
            .push((to, from, bytes));
    }

    /// Counts a rank in, and gives the meeting's number.
    fn join_meeting(&mut self) -> u64 {
        let meeting = self.meetings;
        self.present += 1;
        if self.present == self.seats.len() {
            let took = self.now - std::mem::replace(&mut self.met_at, self.now);
            let link_bytes = self.links.iter_mut().flat_map(std::mem::take).max().unwrap_or(0);
            self.cost = Cost { network_rounds: took / CROSSING, local_rounds: took % CROSSING, link_bytes };
            (self.present, self.meetings) = (0, meeting + 1);
            for rank in 0..self.seats.len() {
                self.seats[rank].idle_polls = 0;
                self.rouse(rank as Rank);
            }
        }
        meeting
    }
}

/// Calls `poll` until every rank has come here, and gives the cost of all that they did since they last met. The
/// meeting itself takes no time and sends nothing.
pub fn meet(mut poll: impl FnMut()) -> Cost {
    let meeting = with_world(World::join_meeting);
    while with_world(|world| world.meetings == meeting) {
        poll();
    }
    with_world(|world| world.cost)
}

/// Runs `body` as every rank. `hosts` has each rank's host.
///
/// # Panics
/// If a rank does, or if the ranks that are left all wait.
pub fn run(hosts: &[u32], body: impl Fn(Rank, Ideal) + 'static) {
    let seats = hosts.iter().map(|&host| Seat { host: host as usize, ..Seat::default() }).collect();
    let links = vec![[0; 2]; hosts.iter().max().map_or(0, |&last| last as usize + 1)];
    assert!(with_world(|world| world.seats.iter().all(|seat| seat.yielder.is_none())), "a run is under way");
    WORLD.set(World { seats, links, ready: (0..hosts.len() as Rank).collect(), ..World::default() });
    // After a panic these are leaked, since a rank that is unwound may wait for others.
    let (stacks, body) = (ManuallyDrop::new(Stacks::new(hosts.len())), Rc::new(body));
    let start = |index: usize| {
        let body = body.clone();
        // SAFETY: the coroutine is resumed only below, within `guarded`, and the stacks outlive it.
        Coroutine::with_stack(unsafe { stacks.slot(index) }, move |yielder: &Yielder<(), ()>, ()| {
            with_world(|world| world.seats[index].yielder = Some(yielder));
            body(index as Rank, Ideal { rank: index as Rank, frame: Vec::new() });
            with_world(|world| world.seats[index].yielder = None);
        })
    };
    let mut ranks = ManuallyDrop::new((0..hosts.len()).map(start).collect::<Vec<_>>());
    while let Some(rank) = with_world(World::next_ready) {
        RUNNING.set(Some(rank));
        stacks.guarded(rank as usize, || ranks[rank as usize].resume(()));
        RUNNING.set(None);
    }
    let stuck: Vec<_> = (0..ranks.len()).filter(|&rank| !ranks[rank].done()).take(16).collect();
    assert!(stuck.is_empty(), "ranks {stuck:?} wait for ever");
    drop((ManuallyDrop::into_inner(ranks), ManuallyDrop::into_inner(stacks), WORLD.take()));
}

/// A rank's provider for all its peers. It keeps nothing for any of them, and has no remote memory.
pub struct Ideal {
    rank: Rank,
    /// The frame that is reserved.
    frame: Vec<u8>,
}

impl Provider for Ideal {
    fn name(&self) -> &'static str {
        "ideal"
    }

    fn limits(&self) -> Limits {
        Limits {
            max_frame: (64 << 10) + 256,
            eager_limit: 64 << 10,
            remote_threshold: usize::MAX,
            chunk: 1 << 28,
        }
    }

    fn address(&self) -> Vec<u8> {
        Vec::new()
    }

    fn insert_address(&mut self, _: Rank, _: &[u8]) -> Result<String, Error> {
        Ok("the ideal network".into())
    }

    fn reserve(&mut self, _: Rank, len: usize) -> Option<&mut [u8]> {
        self.frame = aside(|| vec![0; len]);
        Some(&mut self.frame)
    }

    fn commit(&mut self, peer: Rank, _: usize) {
        with_world(|world| world.send(self.rank, peer, std::mem::take(&mut self.frame)));
    }

    fn poll(&mut self, sink: &mut dyn Sink) -> bool {
        assert_eq!(running(), Some(self.rank), "only its own rank polls a provider");
        let waits = with_world(|world| {
            let seat = &mut world.seats[self.rank as usize];
            seat.idle_polls += 1;
            seat.is_waiting = seat.inbox.is_empty() && seat.idle_polls > IDLE_POLLS;
            seat.yielder.filter(|_| seat.is_waiting)
        });
        // SAFETY: this rank's coroutine is the one that runs, and its body has not returned.
        waits.into_iter().for_each(|yielder| unsafe { &*yielder }.suspend(()));
        let arrival = with_world(|world| {
            let seat = &mut world.seats[self.rank as usize];
            seat.inbox.pop_front().inspect(|_| seat.idle_polls = 0)
        });
        arrival.map(|(from, bytes)| sink.frame(from, &bytes)).is_some()
    }

    fn arm(&mut self) -> Armed {
        Armed::Ready
    }

    fn descriptors(&self) -> Vec<BorrowedFd<'_>> {
        Vec::new()
    }

    fn is_settled(&self) -> bool {
        true
    }

    fn abandon(&mut self, _: Rank, _: &Error) {}
}
