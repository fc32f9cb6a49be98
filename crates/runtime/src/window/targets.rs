//! What a rank knows of the members of a window.

use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicPtr, AtomicU8};
use std::sync::{Mutex, OnceLock};

use tramline_engine::rma::{Address, Origin, WindowId};

use super::Window;
use super::control::Control;
use crate::Result;

/// How many ways the tree of members forks.
const BRANCHES: usize = 8;

/// What this rank knows of one member's part of a window.
pub struct Target {
    /// The target's memory, if it is mapped here; else null.
    pub direct: *mut u8,
    /// The engine's batch for the target, once a put or a get has needed one.
    pub origin: AtomicPtr<Origin>,
    pub size: u64,
    pub unit: u64,
    /// The [`Access`](super::epochs::Access) that this rank has to this target alone.
    pub access: AtomicU8,
    /// Set if the window is wholly in shared memory.
    pub control: *const Control,
    /// Held by the thread that takes the lock which `lock_all` has put off.
    pub locking: Mutex<()>,
}

impl Target {
    pub fn new(size: u64, unit: u64, direct: *mut u8) -> Target {
        let (origin, access, locking) = Default::default();
        Target { direct, origin, size, unit, access, control: null(), locking }
    }
}

/// A tree that only grows, so threads search it without a lock. The digits of a member's rank pick its way down.
#[derive(Default)]
struct Tree([OnceLock<Box<Entry>>; BRANCHES]);

/// One member in a [`Tree`].
struct Entry {
    index: usize,
    target: Target,
    below: Tree,
}

impl Tree {
    fn find(&self, index: usize, digits: usize) -> Option<&Target> {
        let entry = self.0[digits % BRANCHES].get()?;
        if entry.index == index { Some(&entry.target) } else { entry.below.find(index, digits / BRANCHES) }
    }

    fn find_or_add(&self, index: usize, digits: usize, make: &dyn Fn() -> Target) -> &Target {
        let entry = self.0[digits % BRANCHES]
            .get_or_init(|| Box::new(Entry { index, target: make(), below: Tree::default() }));
        if entry.index == index {
            &entry.target
        } else {
            entry.below.find_or_add(index, digits / BRANCHES, make)
        }
    }

    fn any(&self, test: &mut dyn FnMut(usize, &Target) -> bool) -> bool {
        let mut entries = self.0.iter().filter_map(OnceLock::get);
        entries.any(|entry| test(entry.index, &entry.target) || entry.below.any(test))
    }
}

/// The members of a window that this rank knows.
#[derive(Default)]
pub struct Targets {
    /// All of them, if they are few or on one node.
    pub listed: Box<[Target]>,
    /// Otherwise those that this rank has used.
    used: Tree,
    /// The address of every member, if all have the same.
    pub alike: Option<Address>,
    /// The members whose memory is mapped here, ascending, with that memory.
    pub mapped: Vec<(usize, *mut u8)>,
}

impl Targets {
    #[inline(always)]
    pub fn get(&self, index: usize) -> Option<&Target> {
        self.listed.get(index).or_else(|| self.find(index))
    }

    #[cold]
    fn find(&self, index: usize) -> Option<&Target> {
        self.used.find(index, index)
    }

    /// Whether `test` holds for any known member.
    #[inline]
    pub fn any(&self, mut test: impl FnMut(usize, &Target) -> bool) -> bool {
        match self.listed.is_empty() {
            true => self.used.any(&mut test),
            false => self.listed.iter().enumerate().any(|(index, target)| test(index, target)),
        }
    }

    #[inline]
    pub fn for_each(&self, mut visit: impl FnMut(usize, &Target)) {
        self.any(|index, target| {
            visit(index, target);
            false
        });
    }

    /// The entry for a member with this address.
    pub fn describe(&self, index: usize, address: &Address) -> Target {
        let mapped = self.mapped.binary_search_by_key(&index, |mapped| mapped.0);
        Target::new(address.size, address.unit, mapped.map_or(null_mut(), |at| self.mapped[at].1))
    }
}

impl Window {
    /// A member's part. The first use of a member that is not listed may wait for its answer.
    #[inline(always)]
    pub(super) fn target(&self, index: usize) -> Result<&Target> {
        self.targets.get(index).map_or_else(|| self.meet(index), Ok)
    }

    #[cold]
    fn meet(&self, index: usize) -> Result<&Target> {
        let id = self.exposed.expect("the members of a window in shared memory are listed");
        let address = self.targets.alike.map_or_else(|| self.ask(id, index), Ok)?;
        Ok(self.add_target(id, index, address))
    }

    /// Tells the engine, and this side, of a member that is not listed.
    pub(super) fn add_target(&self, id: WindowId, index: usize, address: Address) -> &Target {
        self.comm.runtime().engine().connect(id, index, self.comm.group().world_rank(index), address);
        self.targets.used.find_or_add(index, index, &|| self.targets.describe(index, &address))
    }

    fn ask(&self, id: WindowId, index: usize) -> Result<Address> {
        let (runtime, peer, mut answer) = (self.comm.runtime(), self.comm.group().world_rank(index), None);
        runtime.engine().ask_address(id, index, peer);
        let about = || (format!("rank {index} to describe its part of {}", self.comm.title()), Some(peer));
        runtime.wait_about(&about, || {
            let mut engine = runtime.engine();
            answer = engine.address_of(id, index).map(Ok).or_else(|| engine.loss(peer).map(Err));
            answer.is_some()
        });
        Ok(answer.expect("the wait ends only with an answer")?)
    }
}
