use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};

use tramline_bridge::{Call, Reply};

use crate::buffer::Memory;
use crate::endpoint::Endpoint;
use crate::{Error, Result};

/// What the clones of a communicator share.
struct Inner {
    endpoint: Endpoint,
    rank: usize,
    size: usize,
    /// Whether a thread is in a collective.
    busy: AtomicBool,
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
pub struct Comm(Arc<Inner>);

/// A thread's turn in a collective.
pub(crate) struct Turn<'a>(&'a AtomicBool);

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.0.store(false, Release);
    }
}

impl Comm {
    pub(crate) fn new((endpoint, reply): (Endpoint, Reply)) -> Comm {
        Comm(Arc::new(Inner { endpoint, rank: reply.rank as usize, size: reply.len, busy: false.into() }))
    }

    #[inline(always)]
    pub(crate) fn endpoint(&self) -> &Endpoint {
        &self.0.endpoint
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
        if rank < self.0.size { Ok(rank as i32) } else { Err(self.no_member(rank)) }
    }

    #[cold]
    fn no_member(&self, rank: usize) -> Error {
        Error::invalid(format!("rank {rank} is not from 0 to {}", self.0.size - 1))
    }

    /// The communicator that a C program passed to this library, as an `MPI_Comm` cast to an integer.
    ///
    /// Every call goes through the host's Tramline library, so the process has one runtime, and Rust and C
    /// code can exchange messages. The result stays usable until the host finalizes, even if the host frees
    /// its handle. It is an error if the handle is not an intracommunicator, or the host runs another MPI.
    ///
    /// # Safety
    /// Rust cannot see the host's threads: none may be in a collective on this communicator while Rust is.
    /// The same goes for a second adoption of it. [`Comm::duplicate`] gives one that is Rust's alone.
    ///
    /// ```
    /// #[unsafe(no_mangle)]
    /// extern "C" fn count_ranks(comm: usize) -> isize {
    ///     // SAFETY: this calls no collective.
    ///     unsafe { tramline::Comm::adopt(comm) }.map_or(-1, |comm| comm.size() as isize)
    /// }
    /// assert_eq!(count_ranks(0x101), -1, "no C program hosts this example");
    /// ```
    pub unsafe fn adopt(handle: usize) -> Result<Comm> {
        Endpoint::adopt(handle).map(Comm::new)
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
        Ok(Comm::new(self.endpoint().split(Some(color), key)?.expect("a rank with a color gets a part")))
    }

    /// Ends the whole job, with this exit status and message.
    ///
    /// ```
    /// let ended = tramline::launch(2, |world| world.abort(3, "the mesh is inside out"));
    /// assert!(ended.unwrap_err().to_string().contains("inside out"));
    /// ```
    pub fn abort(&self, status: i32, message: &str) -> ! {
        // SAFETY: the message is readable.
        let _ =
            unsafe { self.endpoint().call(Call::Abort { code: status, message: message.as_bytes().span() }) };
        std::process::exit(status)
    }
}

impl fmt::Debug for Comm {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Comm").field("rank", &self.0.rank).field("size", &self.0.size).finish()
    }
}
