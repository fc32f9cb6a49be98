use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};

use tramline_runtime::{create, note_call};

use crate::object::{Object, Slice, call};
use crate::{Error, Result};

/// The runtime's communicator.
pub(crate) type Core = tramline_runtime::Comm;

/// What the clones of a communicator share.
#[repr(C)]
pub(crate) struct Handle {
    core: Object<Core>,
    rank: usize,
    size: usize,
    /// How many ranks a message can go to.
    peers: usize,
    /// Whether a thread is in a collective.
    busy: AtomicBool,
}

impl Handle {
    pub fn new(core: Core) -> Handle {
        let (rank, size, peers) = (core.rank(), core.size(), core.peers().size());
        Handle { core: Object::new(core), rank, size, peers, busy: false.into() }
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

    /// A communicator of the same ranks, with a channel of its own. Collective.
    ///
    /// ```
    /// # tramline::launch(1, |world| {
    /// let private = world.duplicate()?;
    /// private.send(&[1u8], 0, 0)?;
    /// assert_eq!(world.try_probe(None, None)?, None);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn duplicate(&self) -> Result<Comm> {
        self.split(0, 0)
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
        let part = call!(self.core(), "split", |comm: &Core, color: u32, key: i32| -> Result<Handle> {
            note_call(&"split");
            let part = comm.collectively(|channel| create::split(channel, Some(color), key))?;
            Ok(Handle::new(part.expect("a rank with a color gets a part")))
        });
        part.map(Comm::new)
    }

    /// Ends the whole job, with this exit status and message.
    ///
    /// ```
    /// let ended = tramline::launch(2, |world| world.abort(3, "the mesh is inside out"));
    /// assert!(ended.unwrap_err().to_string().contains("inside out"));
    /// ```
    pub fn abort(&self, status: i32, message: &str) -> ! {
        // Unlike other calls, this one serves a child of `fork` too.
        if let Some(comm) = self.core().here() {
            comm.runtime().abort(status, message);
        }
        let text = Slice::new(message.as_bytes());
        let _ = call!(self.core(), "abort", |comm: &Core, status: i32, text: Slice<u8>| -> Result<()> {
            comm.runtime().abort(status, &String::from_utf8_lossy(&text))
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
