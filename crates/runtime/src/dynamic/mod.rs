//! Jobs that meet while they run: spawning, ports, published names and joining.
//!
//! A process opens itself to other jobs when it first takes part in one of these, and pays nothing before that.

mod connect;
mod directory;
mod launcher;
mod meeting;
mod port;
mod provider;
mod socket;
mod spawn;

use std::collections::HashMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use tramline_bootstrap::Job;
use tramline_engine::{Envelope, Unfinished};
use tramline_launcher::family::Family;
use tramline_settings::Settings;

use crate::comm::{KIND_BITS, State};
use crate::create::leads;
use crate::{Class, Comm, Context, Error, Group, Result, Runtime};
pub use connect::{accept, close_port, connect, join, open_port};
pub(crate) use directory::Hold;
use directory::{Contact, Directory, Name, Stage};
pub use launcher::{look_up_name, publish_name, unpublish_name};
pub(crate) use meeting::Introduction;
use port::Port;
use provider::Foreign;
use socket::{Listener, digest};
pub use spawn::{Spawned, command, spawn};
pub use tramline_bootstrap::Command;

/// What a process needs of its own job in order to meet others.
pub struct Home {
    pub(crate) job: Arc<Job>,
    /// Random, the same on all ranks, and never shown to another job.
    pub(crate) job_key: u64,
    pub(crate) settings: Settings,
}

/// A runtime's dealings with other jobs.
#[derive(Default)]
pub(crate) struct Dynamic {
    /// Is set when the process opens itself to other jobs.
    directory: OnceLock<Arc<Directory>>,
    opening: Mutex<()>,
    /// By their secret.
    ports: Mutex<HashMap<u128, Arc<Mutex<Port>>>>,
    /// The intercommunicator to the job that has spawned this one.
    parent: Mutex<Option<Arc<State>>>,
    /// Serves this process's requests if Tramline's launcher has not started it.
    family: OnceLock<Family>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Runtime {
    fn home(&self) -> Result<&Home> {
        let home = self.0.launcher.as_ref().and_then(|launcher| launcher.home());
        home.ok_or_else(|| Error::new(Class::UnsupportedOperation, "this job cannot meet others"))
    }

    fn directory(&self) -> Option<&Arc<Directory>> {
        self.0.dynamic.directory.get()
    }

    /// The number that names this process's job. It is never zero.
    pub(crate) fn job_id(&self) -> u64 {
        self.home().map_or(1, |home| digest(("name", home.job_key)).max(1))
    }

    /// Lets other jobs reach this process, and forgets those that it has finished with.
    fn open_to_others(&self) -> Result<&Arc<Directory>> {
        let _opening = lock(&self.0.dynamic.opening);
        if let Some(directory) = self.directory() {
            if directory.table().stage != Stage::Running {
                return Err(Error::new(
                    Class::Other,
                    "a process that has left other jobs in MPI_Finalize can meet no more",
                ));
            }
            let unused = directory.table().sweep();
            unused.into_iter().flatten().for_each(|process| self.engine().forget(process));
            return Ok(directory);
        }
        let Home { job_key, settings, .. } = self.home()?;
        let explain = |error| Error::new(Class::Other, format!("cannot listen for other jobs: {error}"));
        let listener = Listener::open(settings).map_err(explain)?;
        let own = Contact {
            name: Name { job: self.job_id(), rank: self.rank(), size: self.size() },
            secret: digest(("secret", job_key)),
            node: self.node_of(self.rank()),
            allows_shm: crate::startup::allows_shm(&settings.provider).into(),
            address: listener.address,
        };
        let directory = Arc::new(Directory::new(own).map_err(explain)?);
        let provider = Foreign::new(directory.clone(), listener, settings.clone()).map_err(explain)?;
        self.start_helper()?;
        self.0.helper.urgency.fetch_add(1, Relaxed);
        self.engine().add_foreign(Box::new(provider));
        Ok(self.0.dynamic.directory.get_or_init(|| directory))
    }

    /// The context with this serial number, if this process has opened itself to other jobs. Their ranks tell nothing
    /// apart, so it lies in a run that starts at random.
    pub(crate) fn context_for_any_job(&self, serial: u64) -> Option<Context> {
        self.directory()
            .map(|directory| Context::of_no_rank(digest(directory.own.address.socket).wrapping_add(serial)))
    }

    /// As [`Runtime::node_of`], for a process of another job.
    pub(crate) fn foreign_node(&self, process: u32) -> u32 {
        self.directory().map_or(process, |directory| directory.table().node(process))
    }

    /// A process's job and its rank there, which all processes agree on.
    pub(crate) fn name_of(&self, process: u32) -> (u64, u32) {
        let name = self.directory().and_then(|directory| directory.name(process));
        name.map_or_else(|| (self.job_id(), process), |name| (name.job, name.rank))
    }

    /// Whether the job has one rank, which has never opened itself to other jobs.
    pub fn is_alone(&self) -> bool {
        self.size() == 1 && self.directory().is_none()
    }

    /// Whether a group has a process of another job.
    pub(crate) fn spans_jobs(&self, group: &Group) -> bool {
        self.directory().is_some() && group.members().any(|member| member >= self.size())
    }

    /// A hold on the other jobs of a new communicator's members.
    pub(crate) fn hold(&self, group: &Group, remote: Option<&Group>) -> Option<Hold> {
        self.directory()?.hold(group.members().chain(remote.into_iter().flat_map(Group::members)))
    }

    /// Whether another job may yet end a wait of this process, which therefore is not blocked.
    pub(crate) fn expects_other_jobs(&self) -> bool {
        self.directory().is_some_and(|directory| directory.table().expects_others())
    }

    /// Tells the launcher of a spawned job whether this rank's failure concerns other jobs.
    fn note_connected(&self) {
        if let (Ok(home), Some(directory)) = (self.home(), self.directory()) {
            let has_holds = directory.table().has_holds();
            home.job.set_connected(has_holds);
        }
    }

    /// Waits until each process of another job that this one has talked to is in `MPI_Finalize`, or has no communicator
    /// with this job. All ranks of this job must be in `MPI_Finalize`.
    pub(crate) fn leave_other_jobs(&self) {
        lock(&self.0.dynamic.ports).clear();
        if let Some(directory) = self.directory() {
            self.wait_until(|| self.engine().is_settled());
            directory.begin_leaving();
            self.wait_until(|| directory.table().stage == Stage::Left);
        }
    }

    /// The intercommunicator to the job that has spawned this one, until it is freed or disconnected.
    pub fn parent(&self) -> Option<Comm> {
        lock(&self.0.dynamic.parent).clone().map(|state| Comm { runtime: self.clone(), state })
    }

    /// `MPI_UNIVERSE_SIZE`: how many ranks there is room for, this job's among them.
    pub fn universe_size(&self) -> u32 {
        match self.home() {
            Ok(Home { job, .. }) if !job.has_launcher() => {
                tramline_launcher::Spec::new(Vec::new()).universe()
            }
            home => home.ok().and_then(|home| home.job.universe()).unwrap_or(self.size()),
        }
    }
}

impl Comm {
    /// If it has members in several jobs: those of both its groups, in an order that all agree on.
    pub fn members_across_jobs(&self) -> Option<Group> {
        let (runtime, local, peers) = (&self.runtime, self.group(), self.peers());
        let in_order = || if leads(runtime, local, peers) { local.union(peers) } else { peers.union(local) };
        (runtime.spans_jobs(local) || runtime.spans_jobs(peers)).then(in_order)
    }

    /// Says that the program will not use this communicator again, though requests may. Other jobs then need not wait
    /// for this process on its account.
    pub fn release(&self) {
        if self.runtime.directory().is_some() {
            lock(&self.runtime.0.dynamic.parent).take_if(|parent| Arc::ptr_eq(parent, &self.state));
            lock(&self.state.hold).take();
        }
    }

    /// As [`Comm::release`], once this process's messages on a communicator that spans jobs have been sent and received.
    /// If it was the last such, this process's failure no longer ends the jobs that it was connected to.
    pub fn disconnect(&self) {
        let runtime = &self.runtime;
        if lock(&self.state.hold).is_none() {
            return;
        }
        let is_own = |envelope: Envelope| envelope.context >> KIND_BITS == self.context().0 >> KIND_BITS;
        let is_open = |open| matches!(open, Unfinished::Send { envelope, .. } | Unfinished::Receive(envelope) if is_own(envelope));
        runtime.wait_until(|| {
            let mut engine = runtime.engine();
            !engine.unfinished().any(is_open) && engine.is_settled()
        });
        self.release();
        runtime.note_connected();
    }
}
