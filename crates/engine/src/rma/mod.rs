//! One-sided operations on windows that are not in shared memory.
//!
//! The origin packs small operations into a batch for each target, and the target's engine carries them
//! out in order. Large puts and gets use the provider's remote memory, and so does a lone small operation at a
//! flush.

mod members;
mod origin;
mod record;
mod target;
mod update;

use std::collections::BTreeMap;

use bytemuck::{Pod, Zeroable};
use rustc_hash::FxHashMap;
use tramline_transport::{Access, Key, LocalProvider, PeerTable, Rank, RegionId};

pub use origin::{Direction, Origin};
pub use record::MAX_OFFSET;
pub use target::LockMode;
pub use update::{Elements, Update};

use crate::engine::Core;
use crate::links::Path;
use crate::{Engine, Fault};

/// This rank's name for a window.
#[derive(Clone, Copy, Debug)]
pub struct WindowId(usize);

/// This rank's part of a new window.
#[derive(Clone, Copy, Debug)]
pub struct Part {
    /// The same on all members, and different from their other windows'.
    pub name: u64,
    /// The bytes that origins may address. If the window has no memory yet, these may be attached later.
    pub size: u64,
    /// The bytes in one step of a displacement.
    pub unit: u64,
}

/// What an origin must know of a target.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Address {
    /// As in the target's [`Part`].
    pub size: u64,
    /// Likewise.
    pub unit: u64,
    /// The window's first byte in the target's process.
    base: u64,
    exposed: u64,
    /// The providers that have registered the memory, by [`label`], since ranks may have opened different ones.
    providers: [u64; MAX_KEYS],
    keys: [Key; MAX_KEYS],
}

/// A rank with more providers than this is reached in batches over the rest.
const MAX_KEYS: usize = 4;

/// The start of a provider's name, as a word.
fn label(provider: &str) -> u64 {
    provider.bytes().take(8).fold(0, |word, byte| word << 8 | u64::from(byte))
}

impl Address {
    fn key_for(&self, provider: &str) -> Option<Key> {
        self.providers.iter().position(|&known| known == label(provider)).map(|index| self.keys[index])
    }
}

/// The engine's part of a window, both as a target and as an origin.
pub(crate) struct Window {
    /// Offsets count from here.
    base: usize,
    /// How much memory peers may reach there.
    len: usize,
    /// The same, and what has been attached: where each range starts, and its length.
    ranges: BTreeMap<usize, usize>,
    regions: Vec<(Path, RegionId)>,
    /// Whether a network adapter carries out peers' atomics on the memory.
    has_atomics: bool,
    lock: target::Lock,
    name: u64,
    address: Address,
    /// The targets whose address is known, by rank in the window.
    members: FxHashMap<usize, (Rank, Address)>,
    origins: PeerTable<Origin>,
    /// The targets that have been used.
    used: Vec<usize>,
}

impl<L: LocalProvider> Engine<L> {
    /// Lets peers reach the memory at `start`. If that is null, the window has none, and can have some attached.
    /// `is_networked` says that some members are on other nodes.
    ///
    /// # Safety
    /// The memory must stay valid, and writable, until [`Engine::withdraw`].
    pub unsafe fn expose(&mut self, start: *mut u8, part: Part, is_networked: bool) -> (WindowId, Address) {
        let Part { name, size, unit } = part;
        let (len, exposed) =
            (if start.is_null() { 0 } else { size as usize }, self.core.windows.vacant_key());
        let mut address =
            Address { size, unit, base: start as u64, exposed: exposed as u64, ..Zeroable::zeroed() };
        let local = self.links.local.as_ref().map(|_| Path::Local);
        let networks = (0..self.links.networks.len() as u8).filter(|_| is_networked || local.is_none());
        let paths = local.into_iter().chain(networks.map(Path::Network));
        let mut has_atomics = false;
        let regions = paths.filter(|_| len > 0).take(MAX_KEYS).enumerate().filter_map(|(index, path)| {
            let provider = self.links.provider(path);
            // SAFETY: the caller's promise. Without a registration, all goes in batches.
            let region = unsafe { provider.remote()?.register(start, len, Access::ReadWrite) }.ok()?;
            has_atomics |= provider.remote()?.has_atomics();
            tramline_transport::memcheck::expect_write(start, len);
            (address.providers[index], address.keys[index]) = (label(provider.name()), region.key);
            Some((path, region.id))
        });
        let regions = regions.collect();
        self.core.windows.insert(Window {
            base: start as usize,
            len,
            ranges: (len > 0).then_some((start as usize, len)).into_iter().collect(),
            regions,
            has_atomics,
            lock: target::Lock::default(),
            name,
            address,
            members: FxHashMap::default(),
            origins: PeerTable::default(),
            used: Vec::new(),
        });
        (WindowId(exposed), address)
    }

    /// Adds memory to a window, unless it overlaps what is there.
    ///
    /// # Safety
    /// The memory must stay valid, and writable, until it is detached or the window withdrawn.
    pub unsafe fn attach(&mut self, window: WindowId, start: *mut u8, len: usize) -> bool {
        let (ranges, start) = (&mut self.core.windows[window.0].ranges, start as usize);
        let before = ranges.range(..start.saturating_add(len.max(1))).next_back();
        let free = before.is_none_or(|(&other, &size)| other != start && other + size <= start);
        free && ranges.insert(start, len).is_none()
    }

    /// Removes the memory that was attached at `start`, if any was.
    pub fn detach_memory(&mut self, window: WindowId, start: *mut u8) -> bool {
        self.core.windows[window.0].ranges.remove(&(start as usize)).is_some()
    }

    /// Where `len` bytes at `offset` of this rank's part of a window are, if they lie in its memory.
    /// Whoever holds the engine can update them atomically with peers' updates.
    pub fn own_memory(&self, window: WindowId, offset: u64, len: usize) -> Option<Elements> {
        target::RangeLookup::new(&self.core.windows[window.0]).elements(offset as usize, len)
    }

    /// Ends a window. Its operations must have been flushed, on every rank.
    pub fn withdraw(&mut self, window: WindowId) {
        self.core.open_batches.retain(|(id, _)| id.0 != window.0);
        for (path, region) in self.core.windows.remove(window.0).regions {
            self.links.provider(path).remote().into_iter().for_each(|memory| memory.release(region));
        }
    }
}

impl Core {
    pub(crate) fn lose_in_windows(&mut self, peer: Rank, fault: &Fault) {
        for (_, window) in &mut self.windows {
            let origins = window.origins.values_mut().filter(|origin| origin.route.peer == peer);
            origins.for_each(|origin| origin.lose(fault, &mut self.requests));
            window.lock.forget(peer);
            window.lock.admit(&mut self.peers);
        }
    }
}
