//! Start-up: joins the job, and opens only the providers that it needs.
//!
//! A rank reads what a few others have published, however large the job. The first rank of a host reads that
//! host's ranks. Network addresses are looked up later, on first contact.

mod control_thread;
mod crash;
mod directory;
mod exchange;
mod networks;
mod processors;
mod rank_info;
mod ring;
mod ring_detector;
mod stdout;
mod step_watch;
mod summary;
#[cfg(test)]
mod tests;
mod traps;
mod trial;
mod tuning;
mod watchdog;

use std::fmt::Display;
use std::sync::{Arc, Mutex, PoisonError};

use crate::dynamic::Home;
use crate::{Class, Counter, Error, Fabric, Launcher, Result, Runtime, Setup};
use tramline_bootstrap::{Bootstrap, HostMap, Job};
use tramline_settings::{Choice, ProviderName, Settings, debug, info, warn};
use tramline_shm::{SegmentExchange, Shm};

use control_thread::ControlThread;
use directory::Directory;
pub(crate) use directory::check_addresses;
pub(crate) use networks::{Terms, open_all as open_networks};
use rank_info::{RankInfo, RankInfos};
use ring::{Neighbour, Port};
use step_watch::StepWatch;
use summary::NodeMap;
pub use tramline_bootstrap::tell_launcher;
pub use trial::Trial;
use tuning::Proposal;

fn failure(cause: impl Display) -> Error {
    Error::new(Class::Other, cause.to_string())
}

pub(crate) fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}

/// Joins the job that started this process, or makes a job of one rank.
pub fn start(settings: &Settings) -> Result<Runtime> {
    start_in(Arc::new(Job::join().map_err(failure)?), settings)
}

/// As [`start`], for a caller that has joined, and keeps the job so that it can abort it if this fails.
pub fn start_in(job: Arc<Job>, settings: &Settings) -> Result<Runtime> {
    tramline_settings::set_log(settings.log, job.rank());
    if job.rank() == 0 {
        tramline_settings::warnings().iter().for_each(|warning| warn!("{warning}"));
    }
    log_circumstances(&job, settings);
    let port = (job.size() > 1 && !job.has_own_launcher()).then(|| Port::open(settings.ports)).transpose();
    let port = port.inspect_err(|error| warn!("cannot open a TCP port: {error}; {}", ring::CURE));
    let step_watch = StepWatch::start(&job);
    let Prepared { setup, neighbours, directory, job_key } = prepare(&job, settings, port.ok().flatten())?;
    drop(step_watch);
    let control_thread = Arc::<Mutex<_>>::default();
    let member = Member {
        job: job.clone(),
        home: Home { job: job.clone(), job_key, settings: settings.clone() },
        directory,
        control_thread: control_thread.clone(),
    };
    let runtime = Runtime::new(Setup { launcher: Some(Box::new(member)), ..setup })?;
    let started = ControlThread::start(job, runtime.clone(), neighbours, settings.deadlock);
    let started = started.map_err(|error| failure(format!("cannot start the control thread: {error}")))?;
    *control_thread.lock().unwrap_or_else(PoisonError::into_inner) = Some(started);
    runtime.connect_to_parent()?;
    debug!("started");
    Ok(runtime)
}

/// What a report of a fault needs to say about this rank.
fn log_circumstances(job: &Job, settings: &Settings) {
    let system = rustix::system::uname();
    let [host, kernel, machine] =
        [system.nodename(), system.release(), system.machine()].map(|text| text.to_string_lossy());
    let (version, pid) = (env!("CARGO_PKG_VERSION"), std::process::id());
    debug!("Tramline {version} in process {pid} on {host}, Linux {kernel} {machine}");
    let launcher = job.describe_launcher();
    debug!("job {} has {} ranks, under {launcher}", job.name().job, job.size());
    let variables = || settings.variables().into_iter().map(|(name, value)| format!("{name}={value}"));
    debug!("settings: {}", variables().collect::<Vec<_>>().join(" "));
}

/// A rank that is ready to communicate.
struct Prepared {
    /// All that this lacks is a launcher.
    setup: Setup,
    neighbours: Vec<Neighbour>,
    /// Only if the job has networks.
    directory: Option<Arc<Directory>>,
    job_key: u64,
}

/// Opens the providers, with all other ranks. If every rank has a port, they also form a ring to watch each other.
fn prepare(job: &Arc<Job>, settings: &Settings, port: Option<Port>) -> Result<Prepared> {
    let (rank, size, wants_shm) = (job.rank(), job.size(), allows_shm(&settings.provider));
    let exchange = open_exchange(settings, size)?;
    // This comes before any address is published, so no peer tries a copy too early.
    if let Some(launcher) = job.launcher_process().filter(|_| exchange.is_some() && settings.single_copy) {
        tramline_shm::admit_job(launcher);
    }
    let loaded = settings.profile.load();
    let ring_address = port.as_ref().map(|port| port.address.clone());
    let own = RankInfo::new(settings, Proposal::of(&loaded), exchange.as_ref(), ring_address)?;
    let mut infos = RankInfos::new(&**job, own.clone())?;
    // Without the launcher's word, rank 0 reads every rank and finds the nodes itself.
    let hosts = job.hosts().map_err(failure)?.unwrap_or_else(|| HostMap::single(size));
    let (of_host, of_job) = summary::gather(&mut infos, &hosts, wants_shm)?;
    debug!("agrees with the other ranks");
    let neighbours = match port.filter(|_| of_job.all_have_ring) {
        Some(port) => port.join(job, &mut infos, settings.peer_timeout)?,
        None => Vec::new(),
    };
    if rank == 0 {
        of_job.proposal.warn_of_ignored();
    }

    // Hosts may be containers on one machine. If all of them are, their ranks count together.
    let mut machines =
        of_job.machines.iter().filter(|machine| machine.ranks == size).chain(&of_host.machines);
    let mut machine = machines.find(|one| one.is(&own.machine)).unwrap_or(&own.machine).clone();
    // A spawned job mostly shares a host with a rank of its parent.
    machine.ranks += u32::from(job.parent().is_some());
    let (crowded, waiting) = processors::judge(&machine);
    let of_node = if of_job.is_one_node() { &of_job } else { &of_host };
    let profile = tuning::agree(loaded.ok().flatten(), &of_node.proposal, &of_job.proposal, crowded);

    let nodes = Arc::new(NodeMap::new(hosts, size, &of_job, wants_shm));
    let members = nodes.members(rank);
    let shm = exchange.filter(|_| members.len() > 1).map(|shm| join_node(shm, &mut infos, &members, crowded));
    let mut fabric = Fabric { size, local: shm.transpose()?, ..Fabric::default() };
    let terms = Terms {
        rank,
        size,
        job_key: infos.get(0)?.random,
        verbs_buffer: of_job.verbs_buffer,
        preferred: &profile.networks,
    };
    let directory = (members.len() < size as usize || !wants_shm)
        .then(|| networks::connect(&(job.clone() as _), settings, &terms, &nodes, &mut fabric))
        .transpose()?;
    let config = tuning::config(settings, &profile);
    debug!(
        "this node has {} ranks, {} processors",
        members.len(),
        if crowded { "more than its" } else { "and enough" }
    );
    let hosts = nodes.as_hosts(size);
    let node_of = Box::new(move |rank| nodes.node_of(rank));
    let setup = Setup { rank, fabric, node_of, hosts, config, waiting, helper: size > 1, launcher: None };
    Ok(Prepared { setup, neighbours, directory, job_key: terms.job_key })
}

/// Maps the segment of the node whose ranks are `members`. Only the first of them looks up the others.
fn join_node(
    exchange: SegmentExchange,
    infos: &mut RankInfos,
    members: &[u32],
    crowded: bool,
) -> Result<Shm> {
    let rank = infos.job.name().rank;
    let needed = if members[0] == rank { members } else { &members[..1] };
    let addresses = needed.iter().map(|&member| Ok(infos.get(member)?.shm)).collect::<Result<Vec<_>>>()?;
    let listed: Vec<_> = needed.iter().copied().zip(addresses.iter().map(Vec::as_slice)).collect();
    let shm = exchange.meet(rank, &listed, crowded).map_err(failure)?;
    members
        .iter()
        .filter(|&&peer| peer != rank)
        .for_each(|peer| info!("rank {peer} by shm: it is on this node"));
    Ok(shm)
}

pub(crate) fn allows_shm(choice: &Choice) -> bool {
    !matches!(choice, Choice::Only(names) if !names.contains(&ProviderName::Shm))
}

fn open_exchange(settings: &Settings, size: u32) -> Result<Option<SegmentExchange>> {
    // Valgrind would not see what a peer copies into this process.
    let single_copy = settings.single_copy && !tramline_transport::memcheck::is_running();
    match (size > 1 && allows_shm(&settings.provider)).then(|| SegmentExchange::open(single_copy)).transpose()
    {
        Err(error) if settings.provider == Choice::Auto => {
            warn!("{error}; using the network within this node");
            Ok(None)
        }
        opened => opened.map_err(failure),
    }
}

/// For each provider, a line for each thing that it can use here, or why it is unusable.
pub fn survey(settings: &Settings) -> Vec<(ProviderName, std::result::Result<Vec<String>, String>)> {
    let interface = settings.interface.as_deref();
    let look = |name| match name {
        ProviderName::Shm => SegmentExchange::open(false).map(|_| vec!["ranks on this node".to_owned()]),
        ProviderName::Udp => tramline_udp::survey(interface),
        ProviderName::Verbs => tramline_verbs::survey(interface),
        ProviderName::Ofi => tramline_ofi::survey(interface),
    };
    ProviderName::ALL.into_iter().map(|name| (name, look(name).map_err(|error| error.0))).collect()
}

/// This rank, as the launcher knows it.
struct Member {
    job: Arc<Job>,
    directory: Option<Arc<Directory>>,
    home: Home,
    control_thread: Arc<Mutex<Option<ControlThread>>>,
}

impl Launcher for Member {
    fn forgets_addresses(&self) -> bool {
        self.directory.is_some() && !self.job.always_answers() && self.job.size() > directory::MAX_KEPT
    }

    fn barrier(&self) -> Result<()> {
        // A peer may first be heard from during this barrier, or be needed by a session after it.
        if let Some(directory) = self.directory.as_ref().filter(|_| !self.job.always_answers()) {
            directory.close()?;
        }
        self.job.barrier().map_err(failure)
    }

    fn finalize(&self, counters: &[Counter]) -> Result<()> {
        if self.home.settings.stats {
            let rank = self.job.rank();
            let line = |Counter { provider, name, value }: &Counter| {
                format!("tramline: rank {rank}: {provider}: {name}: {value}\n")
            };
            eprint!("{}", counters.iter().map(line).collect::<String>());
        }
        debug!("finalizing");
        let left = self.job.finalize().map_err(failure);
        *self.control_thread.lock().unwrap_or_else(PoisonError::into_inner) = None;
        left
    }

    fn set_needed(&self, is_needed: bool) {
        self.job.set_needed(is_needed);
    }

    fn abort(&self, code: i32, message: &str, alone: bool) -> ! {
        self.job.abort(code, message, alone)
    }

    fn appnum(&self) -> u32 {
        self.job.appnum()
    }

    fn home(&self) -> Option<&Home> {
        Some(&self.home)
    }
}
