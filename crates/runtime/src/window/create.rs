//! Making and ending windows.

use std::io;
use std::ptr::null_mut;
use std::sync::atomic::Ordering::Relaxed;

use bytemuck::{Pod, Zeroable, bytes_of};
use tramline_engine::rma::{Address, MAX_OFFSET, Part};
use tramline_shm::{Block, BlockRef, Mapping};

use super::control::{Control, MAX_MEMBERS};
use super::{Flavor, Target, Targets, Window};
use crate::{Class, Comm, Context, Error, Result, Runtime, coll};

/// Controls come first in a block, and the memory starts on the next multiple of this.
const PAGE: usize = 4096;
/// Up to this many members, and on one node, all learn each other's addresses when the window is made.
const MAX_LISTED: usize = 16;
/// No member.
const NOBODY: u64 = u64::MAX;

/// What this rank allocated for a window.
pub enum Memory {
    None,
    Private(Mapping),
    Shared(Block),
}

impl Memory {
    fn new(runtime: &Runtime, len: usize) -> io::Result<Memory> {
        match &runtime.0.node {
            Some(node) => node.allocate(len).map(Memory::Shared),
            None => Mapping::private(len).map(Memory::Private),
        }
    }

    fn start(&self) -> *mut u8 {
        match self {
            Memory::None => null_mut(),
            Memory::Private(mapping) => mapping.start(),
            Memory::Shared(block) => block.start(),
        }
    }
}

/// What all members learn of a new window, from a tree that merges what each says.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Survey {
    /// Only the first member draws one.
    context: u64,
    /// The first member with a bad argument, and its size and unit.
    first_bad: [u64; 3],
    /// The first members with any memory, with memory that others can map, and with memory that they cannot.
    first_filled: u64,
    first_mappable: u64,
    first_private: u64,
}

impl Survey {
    fn of(comm: &Comm, &Shape { size, unit, share, .. }: &Shape) -> Survey {
        let own_if = |holds| if holds { comm.rank() as u64 } else { NOBODY };
        Survey {
            context: if comm.rank() == 0 { comm.runtime().new_context().0 } else { 0 },
            first_bad: [own_if(unit == 0 || size > MAX_OFFSET), size, unit],
            first_filled: own_if(size > 0),
            first_mappable: own_if(share.len > 0),
            first_private: own_if(share.len == 0 && size > 0),
        }
    }

    fn merge(self, other: Survey) -> Survey {
        Survey {
            context: self.context.max(other.context),
            first_bad: self.first_bad.min(other.first_bad),
            first_filled: self.first_filled.min(other.first_filled),
            first_mappable: self.first_mappable.min(other.first_mappable),
            first_private: self.first_private.min(other.first_private),
        }
    }

    fn check(&self) -> Result<()> {
        match self.first_bad {
            [NOBODY, ..] => Ok(()),
            [rank, _, 0] => {
                Err(Error::new(Class::Disp, format!("rank {rank} gave a displacement unit of 0")))
            }
            [rank, size, _] => {
                Err(Error::new(Class::NoMem, format!("rank {rank} gave a size of {size}; the most is 2^48")))
            }
        }
    }
}

/// What a member tells the others on its node about its part of a new window.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Shape {
    size: u64,
    unit: u64,
    /// Where the application's memory is, and the block that holds it if that can be mapped.
    base: u64,
    share: BlockRef,
}

/// Where a member's memory is.
#[derive(Clone, Copy)]
struct Placement {
    /// Which of the node's members allocates the block.
    owner: usize,
    block_len: usize,
    control_at: usize,
    memory_at: usize,
}

fn placements(shapes: &[Shape], flavor: Flavor) -> Vec<Placement> {
    let sizes = || shapes.iter().map(|shape| shape.size as usize);
    let controls = (shapes.len() * size_of::<Control>()).next_multiple_of(PAGE);
    let block_len = sizes().fold(controls, usize::saturating_add);
    let mut next = controls;
    let placement = |(rank, size): (usize, usize)| match flavor {
        Flavor::Shared => {
            let memory_at = next;
            next = next.saturating_add(size);
            Placement { owner: 0, block_len, control_at: rank * size_of::<Control>(), memory_at }
        }
        Flavor::Create => {
            Placement { owner: 0, block_len: controls, control_at: rank * size_of::<Control>(), memory_at: 0 }
        }
        _ => Placement { owner: rank, block_len: PAGE + size, control_at: 0, memory_at: PAGE },
    };
    sizes().enumerate().map(placement).collect()
}

/// The members that are on this rank's node, ascending.
struct Near {
    members: Vec<usize>,
    /// This rank's index among them.
    own: usize,
    /// Whether they are all of the window's.
    are_all: bool,
}

impl Near {
    fn of(comm: &Comm) -> Near {
        let members =
            if comm.runtime().0.node.is_some() { comm.nodes().near(comm.rank()) } else { vec![comm.rank()] };
        let own = members.partition_point(|&member| member < comm.rank());
        Near { are_all: members.len() == comm.size() && comm.size() <= MAX_MEMBERS, members, own }
    }

    /// Gives the value of each. Collective.
    async fn share<T: Pod>(&self, comm: &Comm, value: T) -> Result<Vec<T>> {
        let channel = comm.channel();
        if self.members.len() == 1 { Ok(vec![value]) } else { coll::allgather_in_node(channel, value).await }
    }
}

/// Fails on all members if any has failed. Collective.
async fn require_everywhere(comm: &Comm, outcome: io::Result<()>) -> Result<()> {
    let own = if outcome.is_err() { comm.rank() as u64 } else { NOBODY };
    let cause = match (outcome, coll::combine_values(comm.channel(), own, u64::min).await?) {
        (Err(error), _) => error.to_string(),
        (_, NOBODY) => return Ok(()),
        (_, rank) => format!("rank {rank} could not get its part"),
    };
    Err(Error::new(Class::NoMem, format!("no memory for the window: {cause}")))
}

/// Lets a pointer cross an `await` in a future that is `Send`.
#[derive(Clone, Copy)]
struct Base(usize);

impl Window {
    /// A window on `size` bytes of this rank's memory, in which displacements count `unit` bytes.
    /// Collective, like the other constructors.
    ///
    /// # Safety
    /// The memory must stay valid, and writable, for as long as the window.
    pub unsafe fn create(
        comm: &Comm,
        base: *mut u8,
        size: usize,
        unit: usize,
    ) -> impl Future<Output = Result<Window>> {
        Window::new(comm, Flavor::Create, Base(base as usize), size, unit)
    }

    /// A window on `size` new, zeroed bytes, which ranks of the same node reach directly.
    pub async fn allocate(comm: &Comm, size: usize, unit: usize) -> Result<Window> {
        Window::new(comm, Flavor::Allocate, Base(0), size, unit).await
    }

    /// As [`Window::allocate`], with the members' memory in one run. They must all be on one node.
    pub async fn allocate_shared(comm: &Comm, size: usize, unit: usize) -> Result<Window> {
        Window::new(comm, Flavor::Shared, Base(0), size, unit).await
    }

    /// A window with no memory yet.
    pub async fn dynamic(comm: &Comm) -> Result<Window> {
        Window::new(comm, Flavor::Dynamic, Base(0), MAX_OFFSET as usize, 1).await
    }

    async fn new(comm: &Comm, flavor: Flavor, base: Base, size: usize, unit: usize) -> Result<Window> {
        if comm.remote_group().is_some() {
            return Err(Error::new(
                Class::Comm,
                "a window needs an intracommunicator; merge the two groups first",
            ));
        }
        let runtime = comm.runtime();
        let share =
            runtime.0.node.as_ref().map(|node| node.block_of(base.0 as *const u8, size)).unwrap_or_default();
        let shape = Shape { size: size as u64, unit: unit as u64, base: base.0 as u64, share };
        let survey = coll::combine_values(comm.channel(), Survey::of(comm, &shape), Survey::merge).await?;
        survey.check()?;
        let near = Near::of(comm);
        if flavor == Flavor::Shared && !near.are_all {
            let message =
                "the ranks of a shared window must share memory; split the communicator by node first";
            return Err(Error::new(Class::RmaShared, message));
        }
        let mut window = Window {
            targets: Targets::default(),
            open_to_all: false.into(),
            locked_all: 0.into(),
            engine_locks: 0.into(),
            is_queried: false.into(),
            exposed: None,
            comm: Comm::new(runtime, Context(survey.context), comm.group().clone(), None),
            flavor,
            base: base.0 as *mut u8,
            size: if flavor == Flavor::Dynamic { 0 } else { size },
            unit,
            first_filled: if survey.first_filled == NOBODY { 0 } else { survey.first_filled as usize },
            epochs: Default::default(),
            _memory: Memory::None,
            _peers: Vec::new(),
        };
        window.comm.set_name("a window");
        window.comm.copy_nodes(comm);
        let allocating = matches!(flavor, Flavor::Allocate | Flavor::Shared);
        let lent = near.are_all && survey.first_mappable != NOBODY && survey.first_private == NOBODY;
        if allocating || lent {
            window.map_memory(&near, shape).await?;
        } else {
            window.targets.mapped = vec![(comm.rank(), window.base)];
        }
        if window.targets.listed.is_empty() {
            let part = Part { name: survey.context, size: shape.size, unit: shape.unit };
            window.expose(part, near.are_all).await?;
        }
        Ok(window)
    }

    /// Lets the members reach this rank's memory through the engine.
    async fn expose(&mut self, part: Part, is_one_node: bool) -> Result<()> {
        let comm = self.comm.clone();
        let runtime = comm.runtime();
        // SAFETY: the memory lives as long as the window, whose drop withdraws it.
        let (id, own) = unsafe { runtime.engine().expose(self.base, part, !is_one_node) };
        self.exposed = Some(id);
        runtime.0.helper.urgency.fetch_add(1, Relaxed);
        if is_one_node || comm.size() <= MAX_LISTED {
            let addresses = coll::allgather_values(comm.channel(), own).await?;
            let target = |(index, address): (usize, Address)| {
                runtime.engine().connect(id, index, comm.group().world_rank(index), address);
                self.targets.describe(index, &address)
            };
            self.targets.listed = addresses.into_iter().enumerate().map(target).collect();
            return Ok(());
        }
        // No member's unit is zero.
        let merge =
            |one: Address, other| if bytes_of(&one) == bytes_of(&other) { one } else { Address::zeroed() };
        let common = coll::combine_values(comm.channel(), own, merge).await?;
        self.targets.alike = (common.unit != 0).then_some(common);
        self.add_target(id, comm.rank(), own);
        Ok(())
    }

    /// Allocates this rank's block, if it has one, and maps the memory of the members on this node. If those are all,
    /// it lists them.
    async fn map_memory(&mut self, near: &Near, shape: Shape) -> Result<()> {
        let shapes = near.share(&self.comm, shape).await?;
        let placements = placements(&shapes, self.flavor);
        let allocated = self.allocate_block(&placements, near.own);
        let offsets = near.share(&self.comm, *allocated.as_ref().unwrap_or(&NOBODY)).await?;
        let mapped = allocated.and_then(|_| match offsets.contains(&NOBODY) {
            // That member reports its failure.
            true => Ok(()),
            false => self.map_blocks(near, &shapes, &placements, &offsets),
        });
        require_everywhere(&self.comm, mapped).await
    }

    /// Gives the block's offset in the node's shared memory.
    fn allocate_block(&mut self, placements: &[Placement], own: usize) -> io::Result<u64> {
        // Pages come at first touch, so only this check refuses a window that the node could never hold.
        let blocks = placements.iter().enumerate().filter(|&(index, placement)| placement.owner == index);
        tramline_shm::check_fits_in_memory(
            blocks.fold(0, |sum, (_, placement)| placement.block_len.saturating_add(sum)),
        )?;
        if placements[own].owner == own {
            self._memory = Memory::new(self.comm.runtime(), placements[own].block_len)?;
        }
        Ok(if let Memory::Shared(block) = &self._memory { block.offset() } else { 0 })
    }

    /// Maps part of the node's shared memory for as long as the window lives.
    fn map(&mut self, offset: u64, len: usize) -> io::Result<*mut u8> {
        let mapping =
            self.comm.runtime().0.node.as_ref().ok_or(io::ErrorKind::Unsupported)?.map(offset, len)?;
        let start = mapping.start();
        self._peers.push(mapping);
        Ok(start)
    }

    fn map_blocks(
        &mut self,
        near: &Near,
        shapes: &[Shape],
        placements: &[Placement],
        offsets: &[u64],
    ) -> io::Result<()> {
        let (mut block, mut targets) = (null_mut(), Vec::new());
        for (index, (placement, &Shape { size, unit, base, share })) in
            placements.iter().zip(shapes).enumerate()
        {
            if placement.owner == near.own {
                block = self._memory.start();
            } else if placement.owner == index {
                block = self.map(offsets[index], placement.block_len)?;
            }
            // The application's own memory came from `Runtime::allocate`.
            let direct = match (self.flavor, share.locate(base, size as usize)) {
                (Flavor::Create, _) if index == near.own => self.base,
                (Flavor::Create, Some(at)) => self.map(share.offset, share.len as usize)?.wrapping_add(at),
                (Flavor::Create, None) => null_mut(),
                _ => block.wrapping_add(placement.memory_at),
            };
            let control = block.wrapping_add(placement.control_at).cast();
            targets.push(Target { control, ..Target::new(size, unit, direct) });
        }
        self.base = targets[near.own].direct;
        if near.are_all {
            self.targets.listed = targets.into();
        } else {
            self.targets.mapped =
                near.members.iter().zip(targets).map(|(&rank, one)| (rank, one.direct)).collect();
        }
        Ok(())
    }

    /// Returns when every member has finished with the window, which can then be dropped. Collective.
    pub async fn free(&self) -> Result<()> {
        self.require_no_epoch()?;
        self.fence(false).await
    }
}

impl Drop for Window {
    fn drop(&mut self) {
        if let Some(id) = self.exposed {
            let runtime = self.comm.runtime();
            let _ = runtime.block_on(self.settle_all(true));
            runtime.engine().withdraw(id);
            runtime.0.helper.urgency.fetch_sub(1, Relaxed);
        }
    }
}
