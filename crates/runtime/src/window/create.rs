//! Making and ending windows.

use std::io;
use std::ptr::{null, null_mut};
use std::sync::atomic::Ordering::Relaxed;

use bytemuck::{Pod, Zeroable};
use tramline_engine::rma::MAX_OFFSET;
use tramline_shm::{Block, BlockRef, Mapping};

use super::control::{Control, MAX_MEMBERS};
use super::{Flavor, Target, Window};
use crate::{Class, Comm, Context, Error, Result, Runtime, coll};

/// Controls come first in a block, and the memory starts on the next multiple of this.
const PAGE: usize = 4096;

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

/// What a member tells the others about its part of a new window.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Shape {
    size: u64,
    unit: u64,
    context: Context,
    /// Where the application's memory is, and the block that holds it if that can be mapped.
    base: u64,
    share: BlockRef,
}

/// Where a member's memory is.
#[derive(Clone, Copy)]
struct Placement {
    /// The member that allocates the block.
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

/// Gives every member's value if all have one. Otherwise all members fail.
async fn share<T: Pod>(comm: &Comm, value: io::Result<T>) -> Result<Vec<T>> {
    let failed = coll::allgather_values(comm.channel(), u8::from(value.is_err())).await?;
    let explain = |cause| Error::new(Class::NoMem, format!("no memory for the window: {cause}"));
    let value = value.map_err(|error| explain(error.to_string()))?;
    match failed.iter().position(|&failed| failed != 0) {
        Some(rank) => Err(explain(format!("rank {rank} could not get its part"))),
        None => coll::allgather_values(comm.channel(), value).await,
    }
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
        let (context, start) = (runtime.new_context(), base.0 as u64);
        let shape = Shape { size: size as u64, unit: unit as u64, context, base: start, share };
        let shapes = coll::allgather_values(comm.channel(), shape).await?;
        for (rank, &Shape { size, unit, .. }) in shapes.iter().enumerate() {
            if unit == 0 {
                return Err(Error::new(Class::Disp, format!("rank {rank} gave a displacement unit of 0")));
            } else if size > MAX_OFFSET {
                return Err(Error::new(
                    Class::NoMem,
                    format!("rank {rank} gave a size of {size}; the most is 2^48"),
                ));
            }
        }
        let comm = Comm::new(runtime, shapes[0].context, comm.group().clone(), None);
        comm.set_name("a window");
        let (me, group) = (comm.rank(), comm.group().clone());
        let is_near = |rank| runtime.node_of(group.world_rank(rank)) == runtime.node_of(runtime.rank());
        let one_node = group.size() <= MAX_MEMBERS && (0..group.size()).all(is_near);
        if flavor == Flavor::Shared && !one_node {
            let message =
                "the ranks of a shared window must share memory; split the communicator by node first";
            return Err(Error::new(Class::RmaShared, message));
        }
        let target = |&Shape { size, unit, .. }| Target {
            direct: null_mut(),
            origin: Default::default(),
            size,
            unit,
            access: 0.into(),
            control: null(),
        };
        let mut window = Window {
            targets: shapes.iter().map(target).collect(),
            open_to_all: false.into(),
            locked_all: false.into(),
            exposed: None,
            comm,
            flavor,
            base: base.0 as *mut u8,
            epochs: Default::default(),
            _memory: Memory::None,
            _peers: Vec::new(),
        };
        let allocating = matches!(flavor, Flavor::Allocate | Flavor::Shared);
        let is_mappable = |shape: &Shape| shape.share.len > 0;
        let lent = one_node
            && shapes.iter().any(is_mappable)
            && shapes.iter().all(|shape| is_mappable(shape) || shape.size == 0);
        if allocating || lent {
            window.map_memory(&placements(&shapes, flavor), is_near, one_node).await?;
        }
        if allocating {
            window.base = window.targets[me].direct;
        } else if lent {
            let mapped = window.map_user_blocks(&shapes);
            self::share(&window.comm, mapped.map(|()| 0u8)).await?;
        }
        window.targets[me].direct = window.base;
        if !(lent || allocating && one_node) {
            let (len, members) = (window.size(), || (0..group.size()).map(|rank| group.world_rank(rank)));
            // SAFETY: the memory lives as long as the window, whose drop withdraws it.
            let (id, address) = unsafe { runtime.engine().expose(window.base, len, members()) };
            window.exposed = Some(id);
            runtime.0.helper.urgency.fetch_add(1, Relaxed);
            let addresses = coll::allgather_values(window.comm.channel(), address).await?;
            runtime.engine().connect(id, members().zip(addresses).collect());
        }
        Ok(window)
    }

    /// Allocates this rank's block, if it has one, and maps those of the members on this node.
    async fn map_memory(
        &mut self,
        placements: &[Placement],
        is_near: impl Fn(usize) -> bool,
        one_node: bool,
    ) -> Result<()> {
        let (runtime, me) = (self.comm.runtime().clone(), self.comm.rank());
        // Pages come at first touch, so only this check refuses a window that the node could never hold.
        let blocks = placements
            .iter()
            .enumerate()
            .filter(|&(rank, placement)| placement.owner == rank && is_near(rank));
        let fits = tramline_shm::check_fits_in_memory(
            blocks.fold(0, |sum, (_, placement)| placement.block_len.saturating_add(sum)),
        );
        let memory = fits.and_then(|()| {
            if placements[me].owner == me {
                Memory::new(&runtime, placements[me].block_len)
            } else {
                Ok(Memory::None)
            }
        });
        let offset = memory.map(|memory| {
            self._memory = memory;
            if let Memory::Shared(block) = &self._memory { block.offset() } else { 0 }
        });
        let offsets = share(&self.comm, offset).await?;
        let mapped = self.map_blocks(placements, &offsets, is_near, one_node);
        share(&self.comm, mapped.map(|()| 0u8)).await.map(drop)
    }

    /// Maps the memory that the other members' applications got from [`Runtime::allocate`].
    fn map_user_blocks(&mut self, shapes: &[Shape]) -> io::Result<()> {
        let node = self.comm.runtime().0.node.as_ref().ok_or(io::ErrorKind::Unsupported)?;
        for (rank, &Shape { base, size, share, .. }) in shapes.iter().enumerate() {
            if let Some(at) = share.locate(base, size as usize).filter(|_| rank != self.comm.rank()) {
                let mapping = node.map(share.offset, share.len as usize)?;
                self.targets[rank].direct = mapping.start().wrapping_add(at);
                self._peers.push(mapping);
            }
        }
        Ok(())
    }

    fn map_blocks(
        &mut self,
        placements: &[Placement],
        offsets: &[u64],
        is_near: impl Fn(usize) -> bool,
        one_node: bool,
    ) -> io::Result<()> {
        let mut block = null_mut();
        for (rank, placement) in placements.iter().enumerate().filter(|&(rank, _)| is_near(rank)) {
            if placement.owner == self.comm.rank() {
                block = self._memory.start();
            } else if placement.owner == rank {
                let node = self.comm.runtime().0.node.as_ref().ok_or(io::ErrorKind::Unsupported)?;
                let mapping = node.map(offsets[rank], placement.block_len)?;
                block = mapping.start();
                self._peers.push(mapping);
            }
            self.targets[rank].direct = block.wrapping_add(placement.memory_at);
            if one_node {
                self.targets[rank].control = block.wrapping_add(placement.control_at).cast();
            }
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
