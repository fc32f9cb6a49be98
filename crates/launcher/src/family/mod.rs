//! A *family*: the job that a user started, and all that its ranks and theirs have spawned.
//!
//! Each spawned job has a head of its own, on a thread of the process that leads the first job. So it is placed,
//! started, watched and ended by the same code, and cannot outlive that process.

mod layout;
mod mailbox;
mod names;

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

use tramline_bootstrap::{Command, Reply, Request, without_signals};

use crate::failure::Failure;
use crate::head;
use crate::spec::{Program, Sink, Spec};
pub(crate) use mailbox::{Address, Mailbox, Order};
use names::Names;

/// What the leader of a family hears of its spawned jobs.
pub enum Report {
    /// A job has begun to fail. This comes at once, so that it is not taken for the result of what it causes in others.
    Failing(Failure),
    /// A job has failed. That is fatal to the others if it was still connected to one, and they do not keep going.
    Failed { failure: Failure, is_fatal: bool },
    /// A job has ended, in whatever way.
    Ended,
}

/// Takes the reply to a request.
pub type Respond = Box<dyn FnOnce(Reply) + Send>;

/// The rank that makes a request.
pub struct Asker {
    /// The program that it runs. What it spawns gets the same variables.
    pub program: Program,
    /// The name of its host.
    pub host: String,
    /// The rank of the first job whose output that of a spawned job counts as.
    pub ancestor: u32,
}

/// The spawned jobs that have not ended.
#[derive(Default)]
struct Jobs {
    /// By number: how many ranks each has, and its head.
    running: HashMap<u64, (u32, Address)>,
    count: u64,
    is_ending: bool,
}

/// What all clones of a [`Family`] share.
struct Shared {
    /// The first job's.
    spec: Spec,
    sink: Mutex<Sink>,
    report: Box<dyn Fn(Report) + Send + Sync>,
    jobs: Mutex<Jobs>,
    job_ended: Condvar,
    names: Mutex<Names>,
}

/// The jobs of one family, and the names that they have published.
#[derive(Clone)]
pub struct Family(Arc<Shared>);

/// What ties the head of a spawned job to its family.
pub(crate) struct Child {
    pub number: u64,
    pub ancestor: u32,
    /// Is taken when the job has started up.
    pub respond: Option<Respond>,
    /// Whether the job was ended for a failure of a rank that was connected to another job.
    pub failed_connected: bool,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The failure of a spawned job, as the family tells it.
fn in_job(number: u64, spec: &Spec, failure: &Failure) -> Failure {
    let message = format!("in spawned job {number} ({}), {failure}", spec.programs[0].command.display());
    Failure::launcher(failure.status(), message)
}

impl Family {
    /// Tells of the first failure of a spawned job that has started up.
    pub(crate) fn note_failing(&self, child: &Child, spec: &Spec, failure: &Failure) {
        if child.respond.is_none() {
            (self.0.report)(Report::Failing(in_job(child.number, spec, failure)));
        }
    }

    /// A family whose first job has this description. The output of all its jobs goes to `sink`.
    pub fn new(spec: Spec, sink: Sink, report: impl Fn(Report) + Send + Sync + 'static) -> Family {
        let (jobs, job_ended, names) = Default::default();
        Family(Arc::new(Shared { spec, sink: sink.into(), report: Box::new(report), jobs, job_ended, names }))
    }

    /// The family's sink, for one job. With an `ancestor`, all output counts as that rank's.
    pub(crate) fn sink(&self, ancestor: Option<u32>) -> Sink {
        let family = self.clone();
        Box::new(move |rank, stream, bytes| lock(&family.0.sink)(ancestor.unwrap_or(rank), stream, bytes))
    }

    /// Carries out a request. `respond` is called once, perhaps later and on another thread.
    pub fn serve(&self, asker: Asker, request: Request, respond: Respond) {
        let names = || lock(&self.0.names);
        match request {
            Request::Spawn { commands, port } => self.spawn(&asker, commands, port, respond),
            Request::Publish { service, port } => {
                respond(names().publish(service, port).map(|()| Vec::new()))
            }
            Request::Unpublish { service, port } => {
                respond(names().unpublish(&service, &port).map(|()| Vec::new()))
            }
            Request::Lookup { service } => respond(names().look_up(&service)),
        }
    }

    fn spawn(&self, asker: &Asker, commands: Vec<Command>, port: String, respond: Respond) {
        let mut jobs = lock(&self.0.jobs);
        let taken = jobs.running.values().map(|job| job.0).fold(self.0.spec.size(), u32::saturating_add);
        let spec = match layout::specify(&self.0.spec, taken, asker, commands) {
            _ if jobs.is_ending => return respond(Err("the job is being ended".into())),
            Ok(spec) => Spec { parent: Some(port), ..spec },
            Err(why) => return respond(Err(why)),
        };
        jobs.count += 1;
        let (family, number, size) = (self.clone(), jobs.count, spec.size());
        // The thread is given the child only once it exists, so that a failure to start it can be told.
        let (give, take) = std::sync::mpsc::channel();
        let started = Mailbox::new().and_then(|mailbox| {
            let address = mailbox.address();
            let lead = move || take.recv().map(|child| family.lead(number, &spec, mailbox, child));
            without_signals(|| std::thread::Builder::new().name("tramline-head".into()).spawn(lead))?;
            io::Result::Ok(address)
        });
        match started {
            Ok(address) => {
                jobs.running.insert(number, (size, address));
                let _ = give.send(Child {
                    number,
                    ancestor: asker.ancestor,
                    respond: Some(respond),
                    failed_connected: false,
                });
            }
            Err(error) => respond(Err(format!("the launcher cannot lead another job: {error}"))),
        }
    }

    /// Runs a spawned job to its end.
    fn lead(&self, number: u64, spec: &Spec, mailbox: Mailbox, mut child: Child) {
        let ended = head::run_spawned(spec, self, mailbox, &mut child);
        let (command, is_ending) = (&spec.programs[0].command, lock(&self.0.jobs).is_ending);
        match (child.respond, ended) {
            (Some(respond), Ok(())) => respond(Err(format!("{command:?} ended without calling MPI_Init"))),
            (Some(respond), Err(failure)) => respond(Err(failure.to_string())),
            (None, Err(failure)) if !is_ending => {
                let is_fatal = child.failed_connected && !spec.keep_going;
                (self.0.report)(Report::Failed { failure: in_job(number, spec, &failure), is_fatal });
            }
            (None, _) => {}
        }
        lock(&self.0.jobs).running.remove(&number);
        self.0.job_ended.notify_all();
        (self.0.report)(Report::Ended);
    }

    /// Gives the head of every spawned job an order. After one to end, no job can be spawned.
    pub(crate) fn tell_all(&self, order: &Order) {
        let mut jobs = lock(&self.0.jobs);
        jobs.is_ending |= matches!(order, Order::End(_));
        jobs.running.values().for_each(|(_, head)| head.send(order.clone()));
    }

    pub(crate) fn has_jobs(&self) -> bool {
        !lock(&self.0.jobs).running.is_empty()
    }

    /// Ends the spawned jobs with this signal, and those that outlast it by force.
    pub fn end(&self, signal: i32) {
        self.tell_all(&Order::End(signal));
    }

    /// Returns when every spawned job has ended, and withdraws the published names.
    pub fn finish(&self) {
        drop(self.0.job_ended.wait_while(lock(&self.0.jobs), |jobs| !jobs.running.is_empty()));
        *lock(&self.0.names) = Names::default();
    }
}
