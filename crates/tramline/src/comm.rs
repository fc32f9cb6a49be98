//! Communicators, and the simplest ways to make more.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};

use tramline_runtime::{create, note_call};

use crate::object::{Maybe, Object, Slice, call};
use crate::{Error, Result};

/// The runtime's communicator.
pub(crate) type Core = tramline_runtime::Comm;

/// How many neighbours a rank has in a topology.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(crate) struct Degrees {
    pub sources: usize,
    pub destinations: usize,
}

/// What the clones of a communicator share.
#[repr(C)]
pub(crate) struct Handle {
    core: Object<Core>,
    rank: usize,
    size: usize,
    /// How many ranks a message can go to.
    peers: usize,
    is_inter: bool,
    has_topology: bool,
    degrees: Degrees,
    /// Whether a thread is in a collective.
    busy: AtomicBool,
}

impl Handle {
    pub fn new(core: Core) -> Handle {
        let degrees = core.topology().map(|topology| Degrees {
            sources: topology.sources().len(),
            destinations: topology.destinations().len(),
        });
        Handle {
            rank: core.rank(),
            size: core.size(),
            peers: core.peers().size(),
            is_inter: core.remote_group().is_some(),
            has_topology: degrees.is_some(),
            degrees: degrees.unwrap_or_default(),
            busy: false.into(),
            core: Object::new(core),
        }
    }
}

/// A group of ranks, and a channel between them that no other communicator's messages enter.
///
/// A clone is another handle on the same communicator. Any number of threads may send and receive at once.
/// All ranks must call the collectives in the same order, so a second thread that calls one meanwhile gets
/// an error; give each thread a [`duplicate`](Comm::duplicate).
///
/// ```
/// # tramline::launch(2, |world| {
/// let other = 1 - world.rank();
/// std::thread::scope(|threads| {
///     threads.spawn(|| world.send(&[42u8], other, 0).unwrap());
///     assert_eq!(world.recv_vec::<u8>(other, 0).unwrap().0, [42]);
/// });
/// # Ok(()) }).unwrap();
/// ```
#[derive(Clone)]
pub struct Comm(Arc<Handle>);

/// A thread's turn in a collective.
pub(crate) struct Turn<'a>(&'a AtomicBool);

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.0.store(false, Release);
    }
}

impl Comm {
    pub(crate) fn new(handle: Handle) -> Comm {
        Comm(Arc::new(handle))
    }

    #[inline(always)]
    pub(crate) fn core(&self) -> &Object<Core> {
        &self.0.core
    }

    /// How many ranks a message can go to.
    #[inline(always)]
    pub(crate) fn peers(&self) -> usize {
        self.0.peers
    }

    pub(crate) fn degrees(&self) -> Result<Degrees> {
        let lack = || Error::invalid("the communicator has no topology; make one with `grid` or `graph`");
        self.0.has_topology.then_some(self.0.degrees).ok_or_else(lack)
    }

    #[inline]
    pub(crate) fn require_intra(&self) -> Result<()> {
        if self.0.is_inter {
            return Err(Error::invalid(
                "this call does not work on an intercommunicator; `merge` its groups first",
            ));
        }
        Ok(())
    }

    pub(crate) fn turn(&self) -> Result<Turn<'_>> {
        if self.0.busy.swap(true, Acquire) {
            return Err(Error::invalid(
                "a collective is under way on this communicator; use a duplicate for each thread",
            ));
        }
        Ok(Turn(&self.0.busy))
    }

    /// A rank as the runtime takes it.
    #[inline(always)]
    pub(crate) fn member(&self, rank: usize) -> Result<i32> {
        if rank < self.0.peers { Ok(rank as i32) } else { Err(self.no_member(rank)) }
    }

    #[cold]
    fn no_member(&self, rank: usize) -> Error {
        Error::invalid(format!("rank {rank} is not from 0 to {}", self.0.peers - 1))
    }

    /// This process's place, from zero.
    ///
    /// ```
    /// # tramline::launch(3, |world| {
    /// assert!(world.rank() < 3);
    /// # Ok(()) }).unwrap();
    /// ```
    #[inline]
    pub fn rank(&self) -> usize {
        self.0.rank
    }

    /// How many ranks there are.
    ///
    /// ```
    /// # tramline::launch(3, |world| {
    /// assert_eq!(world.size(), 3);
    /// # Ok(()) }).unwrap();
    /// ```
    #[inline]
    pub fn size(&self) -> usize {
        self.0.size
    }

    /// How many ranks the other group of an [intercommunicator](Comm::intercomm) has.
    ///
    /// ```
    /// # tramline::launch(1, |world| {
    /// assert_eq!(world.remote_size(), None);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn remote_size(&self) -> Option<usize> {
        self.0.is_inter.then_some(self.0.peers)
    }

    /// A communicator of the same ranks and topology, with a channel of its own. Collective.
    ///
    /// ```
    /// # tramline::launch(1, |world| {
    /// let private = world.duplicate()?;
    /// private.send(&[1u8], 0, 0)?;
    /// assert_eq!(world.try_probe(None, None)?, None);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn duplicate(&self) -> Result<Comm> {
        let _turn = self.turn()?;
        let twin = call!(self.core(), "duplicate", |comm: &Core| -> Result<Handle> {
            note_call(&"duplicate");
            comm.collectively(create::dup).map(Handle::new)
        });
        twin.map(Comm::new)
    }

    /// A communicator of the ranks that give the same `color`, ordered by `key` and then as here. Collective.
    ///
    /// ```
    /// # tramline::launch(4, |world| {
    /// let half = world.split(world.rank() as u32 % 2, 0)?;
    /// assert_eq!((half.rank(), half.size()), (world.rank() / 2, 2));
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn split(&self, color: u32, key: i32) -> Result<Comm> {
        let _turn = self.turn()?;
        let part =
            call!(self.core(), "split", |comm: &Core, color: u32, key: i32| -> Result<Maybe<Handle>> {
                note_call(&"split");
                let part = comm.collectively(|channel| create::split(channel, Some(color), key))?;
                Ok(Maybe::new(part.map(Handle::new)))
            })?;
        part.get()
            .map(Comm::new)
            .ok_or_else(|| Error::invalid(format!("no rank of the other group gave the color {color}")))
    }

    /// A communicator of the ranks whose host has the name of this one's, in their order here. Collective.
    ///
    /// ```
    /// # tramline::launch(3, |world| {
    /// assert_eq!(world.split_by_host()?.size(), 3);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn split_by_host(&self) -> Result<Comm> {
        self.require_intra()?;
        let names = self.all_gather_varied(rustix::system::uname().nodename().to_bytes())?;
        let first = names.iter().take_while(|name| **name != names[self.rank()]).count();
        self.split(first as u32, 0)
    }

    /// Ends the whole job, with this exit status and message.
    ///
    /// ```
    /// let ended = tramline::launch(2, |world| world.abort(3, "the mesh is inside out"));
    /// assert!(ended.unwrap_err().to_string().contains("inside out"));
    /// ```
    pub fn abort(&self, status: i32, message: &str) -> ! {
        self.end(status, message, false)
    }

    /// Ends this rank. With `alone`, a job that goes on without its dead loses only this one.
    pub(crate) fn end(&self, status: i32, message: &str, alone: bool) -> ! {
        fn end(comm: &Core, status: i32, message: &str, alone: bool) -> ! {
            if alone {
                comm.runtime().abort_alone(status, message)
            } else {
                comm.runtime().abort(status, message)
            }
        }
        // Unlike other calls, this one serves a child of `fork` too.
        if let Some(comm) = self.core().here() {
            end(comm, status, message, alone);
        }
        let text = Slice::new(message.as_bytes());
        let _ = call!(self.core(), "abort", |comm: &Core,
                                             status: i32,
                                             text: Slice<u8>,
                                             alone: bool|
         -> Result<()> {
            end(comm, status, &String::from_utf8_lossy(&text), alone)
        });
        eprintln!("tramline: {message}");
        std::process::exit(status)
    }
}

impl fmt::Debug for Comm {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Comm").field("rank", &self.0.rank).field("size", &self.0.size).finish()
    }
}
