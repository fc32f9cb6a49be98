//! A rank's runtime, from start to end.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, Once};

use tramline_bootstrap::HostMap;
use tramline_datatype::Buf;
use tramline_engine::{Config, Counter, Guard, Lock, Wakeup};
use tramline_shm::Node;

use crate::backoff::Contention;
use crate::coll::mismatch::IdlePolls;
use crate::comm::State;
use crate::diagnosis::Diagnosis;
use crate::dynamic::{Dynamic, Home};
use crate::helper::Helper;
use crate::loss::Registry;
use crate::notices::SharedProtocols;
use crate::stall::Stalls;
use crate::task::Tasks;
use crate::{Comm, Context, Engine, Fabric, Group, Result, Waiting};

/// Whatever started the job.
pub trait Launcher: Send + Sync {
    /// Whether a rank can meet no new peer from [`Launcher::barrier`] on.
    fn forgets_addresses(&self) -> bool {
        false
    }
    /// Returns when every rank has called this.
    fn barrier(&self) -> Result<()>;
    /// Says that this rank ends in good order. `counters` are what it did.
    fn finalize(&self, counters: &[Counter]) -> Result<()>;
    /// After [`Launcher::finalize`], says whether other ranks depend on this one again.
    fn set_needed(&self, _is_needed: bool) {}
    /// Ends this rank, and the whole job with it, unless this is `alone` and the job goes on without its dead.
    fn abort(&self, code: i32, message: &str, alone: bool) -> !;
    /// Which of the job's programs this rank runs.
    fn appnum(&self) -> u32;
    /// `None` if the job cannot meet others.
    fn home(&self) -> Option<&Home> {
        None
    }
}

/// What a runtime is made from.
pub struct Setup {
    /// This rank.
    pub rank: u32,
    /// The providers, and the job's size.
    pub fabric: Fabric,
    /// Gives a number that a rank has in common with those that it shares memory with.
    pub node_of: Box<dyn Fn(u32) -> u32 + Send + Sync>,
    /// The same for all the job's ranks at once, if it is at hand. It spares collectives a look at each rank.
    pub hosts: Option<HostMap>,
    /// The user's choices for the engine.
    pub config: Config,
    /// How to wait.
    pub waiting: Waiting,
    /// Whether a thread makes progress while the application computes.
    pub helper: bool,
    /// `None` for ranks in one process, which must see to it themselves that they end together.
    pub launcher: Option<Box<dyn Launcher>>,
}

/// The state that all clones of a [`Runtime`] share.
pub(crate) struct Shared {
    pub engine: Lock<Engine>,
    pub waiting: Waiting,
    pub contention: Contention,
    pub tasks: Tasks,
    pub helper: Helper,
    /// Wakeups that no sleeping thread is using. A rank that has a process of its own makes the first at
    /// the start, while descriptors are free.
    pub wakeups: Mutex<Vec<Wakeup>>,
    pub node: Option<Arc<Node>>,
    pub registry: Registry,
    pub protocols: SharedProtocols,
    pub idle_polls: IdlePolls,
    pub diagnosis: Diagnosis,
    pub stalls: Stalls,
    pub dynamic: Dynamic,
    /// Given when a collective first gets a block that is shorter than its buffer.
    pub short_block_warning: Once,
    /// Whether the job goes on without its dead.
    pub keeps_going: bool,
    rank: u32,
    size: u32,
    node_of: Box<dyn Fn(u32) -> u32 + Send + Sync>,
    contexts: AtomicU64,
    world: Arc<State>,
    own: Arc<State>,
    pub launcher: Option<Box<dyn Launcher>>,
}

/// One rank's part in a job. Clones share it.
#[derive(Clone)]
pub struct Runtime(pub(crate) Arc<Shared>);

impl Runtime {
    /// Starts the runtime. It lives until [`Runtime::finalize`].
    pub fn new(setup: Setup) -> Result<Runtime> {
        let Setup { rank, fabric, node_of, hosts, mut config, waiting, helper, launcher } = setup;
        crate::fork::watch();
        if waiting != Waiting::Spin {
            // Frames need both ranks to run at once, and take twice the processor time of a single copy.
            config.single_copy_from.get_or_insert(0);
        }
        let (size, networks) = (fabric.size, fabric.networks.len());
        let runtime = Runtime(Arc::new(Shared {
            node: fabric.local.as_ref().map(|shm| shm.node().clone()),
            engine: Lock::new(Engine::new(rank, fabric, config)),
            waiting,
            contention: Contention::default(),
            keeps_going: launcher.is_some()
                && std::env::var_os("PMI_KEEP_GOING").is_some_and(|value| value == "1"),
            tasks: Tasks::default(),
            helper: Helper::default(),
            wakeups: Mutex::new(launcher.iter().flat_map(|_| Wakeup::new()).collect()),
            registry: Registry::default(),
            protocols: SharedProtocols::default(),
            idle_polls: IdlePolls::default(),
            diagnosis: Diagnosis::default(),
            stalls: Stalls::default(),
            dynamic: Dynamic::default(),
            short_block_warning: Once::new(),
            rank,
            size,
            node_of,
            contexts: AtomicU64::new(2),
            world: State::new(rank, Context::new(0, 0), Group::range(0, size), None),
            own: State::new(rank, Context::new(0, 1), Group::range(rank, 1), None),
            launcher,
        }));
        for (comm, name) in [(runtime.world(), "MPI_COMM_WORLD"), (runtime.own(), "MPI_COMM_SELF")] {
            comm.set_name(name);
            runtime.0.registry.add(&comm);
        }
        hosts.into_iter().for_each(|hosts| runtime.world().place_on(&hosts));
        runtime.watch_notices();
        runtime.0.helper.urgency.store(networks, Relaxed);
        if helper {
            runtime.start_helper()?;
        }
        Ok(runtime)
    }

    #[inline(always)]
    pub(crate) fn engine(&self) -> Guard<'_, Engine> {
        self.0.engine.enter()
    }

    /// This rank.
    #[inline]
    pub fn rank(&self) -> u32 {
        self.0.rank
    }

    /// How many ranks the job has.
    #[inline]
    pub fn size(&self) -> u32 {
        self.0.size
    }

    /// Ranks with the same node share memory. Those of two jobs never have the same.
    pub fn node_of(&self, world_rank: u32) -> u32 {
        if world_rank < self.0.size { (self.0.node_of)(world_rank) } else { self.foreign_node(world_rank) }
    }

    pub(crate) fn has_launcher(&self) -> bool {
        self.0.launcher.is_some()
    }

    /// Which of the job's programs this rank runs.
    pub fn appnum(&self) -> u32 {
        self.0.launcher.as_ref().map_or(0, |launcher| launcher.appnum())
    }

    /// The communicator of all ranks.
    pub fn world(&self) -> Comm {
        Comm { runtime: self.clone(), state: self.0.world.clone() }
    }

    /// The communicator of this rank alone.
    pub fn own(&self) -> Comm {
        Comm { runtime: self.clone(), state: self.0.own.clone() }
    }

    /// A context that no other process has made or will make.
    pub fn new_context(&self) -> Context {
        let serial = self.0.contexts.fetch_add(1, Relaxed);
        self.context_for_any_job(serial).unwrap_or(Context::new(self.0.rank, serial))
    }

    /// Says that all of `buf` is about to be received into, so that fresh pages can come in bulk.
    #[inline]
    pub fn prepare_to_receive(&self, buf: &Buf) {
        tramline_engine::bytes::prepare_to_receive(buf);
    }

    /// What each provider has carried so far.
    pub fn counters(&self) -> Vec<Counter> {
        self.engine().counters()
    }

    /// How many operations are open, and how many messages no receive has matched.
    pub fn queue_lengths(&self) -> (usize, usize) {
        let engine = self.engine();
        (engine.unfinished().count(), engine.unmatched().count())
    }

    /// Delivers what was sent, waits for the other ranks, and closes the providers. Afterwards every
    /// operation with a peer fails. No other thread may be waiting in the runtime.
    pub fn finalize(&self) -> Result<()> {
        if crate::is_fork_child() {
            return Ok(());
        }
        let ended = self.suspend();
        self.close();
        ended
    }

    /// As [`Runtime::finalize`], but the providers stay open, and idle, for [`Runtime::resume`].
    pub fn suspend(&self) -> Result<()> {
        if self.0.launcher.as_ref().is_some_and(|launcher| launcher.forgets_addresses()) {
            // After this, every rank has heard from all that ever sent to it. A lost rank is the launcher's affair.
            self.wait_until(|| self.engine().is_settled());
            let _ = self.world().collectively(crate::coll::barrier);
        }
        self.wait_until(|| self.engine().is_settled());
        let counters = self.counters();
        let ended = self.0.launcher.as_ref().map_or(Ok(()), |launcher| {
            // Slower peers may still need acknowledgements, or the bytes of a detached send.
            let async_progress = (self.size() > 1).then(|| self.progress_in_background()).transpose()?;
            self.0.diagnosis.is_leaving.store(true, Relaxed);
            launcher.barrier()?;
            drop(async_progress);
            self.leave_other_jobs();
            let audited = self.audit_at_end();
            launcher.finalize(&counters).and(audited)
        });
        self.stop_helper();
        ended
    }

    /// Lets a suspended rank communicate again, with any others that resume. [`Runtime::settle`] ends that.
    pub fn resume(&self) -> Result<()> {
        self.0.diagnosis.is_leaving.store(false, Relaxed);
        self.0.launcher.iter().for_each(|launcher| launcher.set_needed(true));
        if self.size() > 1 { self.restart_helper() } else { Ok(()) }
    }

    /// Delivers what a resumed rank has sent, after which it may exit. It waits for no other rank, since
    /// not all need have resumed; the helper thread stays to answer slower ones.
    pub fn settle(&self) {
        let is_send = |open| matches!(open, tramline_engine::Unfinished::Send { .. });
        self.wait_until(|| !self.engine().unfinished().any(is_send));
        self.wait_until(|| self.engine().is_settled());
        self.0.launcher.iter().for_each(|launcher| launcher.set_needed(false));
    }

    /// Closes the providers of a rank that is suspended or has settled.
    pub fn close(&self) {
        self.stop_helper();
        self.engine().close();
        self.progress();
        self.wait_for_spawned_jobs();
    }

    /// Ends the whole job with this status and message.
    pub fn abort(&self, code: i32, message: &str) -> ! {
        self.end(code, message, false)
    }

    /// Ends this rank with this status and message. The job ends too, unless it goes on without its dead.
    pub fn abort_alone(&self, code: i32, message: &str) -> ! {
        self.end(code, message, true)
    }

    fn end(&self, code: i32, message: &str, alone: bool) -> ! {
        if crate::is_fork_child() {
            let line = format!("tramline: a child of rank {}: {message}\n", self.rank());
            // SAFETY: the line is readable. The exit handlers and the buffered output are the parent's.
            unsafe {
                libc::write(libc::STDERR_FILENO, line.as_ptr().cast(), line.len());
                libc::_exit(code)
            }
        }
        if let Some(launcher) = &self.0.launcher {
            // If the peer died, that is the news, and the launcher ends this rank when it hears.
            if crate::error::HAS_LOST_PEER.load(Relaxed) {
                std::thread::sleep(std::time::Duration::from_millis(500));
            }
            launcher.abort(code, message, alone);
        }
        eprintln!("tramline: rank {}: {message}", self.rank());
        std::process::exit(code)
    }
}
