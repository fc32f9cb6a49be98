//! Start-up: joins the job, opens only the providers that it needs, and picks a path to each peer.

mod cards;
mod control_thread;
mod networks;
mod processors;
mod quit;
mod ring;
mod stdout;
mod trial;
mod tuning;

use std::collections::HashMap;
use std::fmt::Display;
use std::sync::{Arc, Mutex, PoisonError};

use crate::{Class, Counter, Error, Fabric, Launcher, Path, Result, Runtime, Setup};
use tramline_bootstrap::Job;
use tramline_settings::{Choice, ProviderName, Settings, debug, info, warn};
use tramline_shm::{Host, SegmentExchange};

use cards::{Card, Proposal};
use control_thread::ControlThread;
use ring::{Neighbour, Port};
pub use tramline_bootstrap::tell_launcher;
pub use trial::Trial;

fn failure(cause: impl Display) -> Error {
    Error::new(Class::Other, cause.to_string())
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
    let port = (job.size() > 1 && !job.has_own_launcher()).then(Port::open).transpose();
    let port = port.inspect_err(|error| warn!("cannot open a TCP port: {error}; {}", ring::CURE));
    let (setup, neighbours) = prepare_with_ring(&job, settings, port.ok().flatten())?;
    let control_thread = Arc::<Mutex<_>>::default();
    let member = Member { job: job.clone(), stats: settings.stats, control_thread: control_thread.clone() };
    let runtime = Runtime::new(Setup { launcher: Some(Box::new(member)), ..setup })?;
    if job.has_launcher() {
        let started = ControlThread::start(job, runtime.clone(), neighbours);
        let started = started.map_err(|error| failure(format!("cannot listen to the launcher: {error}")))?;
        *control_thread.lock().unwrap_or_else(PoisonError::into_inner) = Some(started);
    }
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
    let launcher = match (job.has_launcher(), job.has_own_launcher()) {
        (false, _) => "no launcher",
        (true, false) => "another launcher",
        (true, true) => "Tramline's launcher",
    };
    debug!("job {} has {} ranks, under {launcher}", job.name(), job.size());
    let variables = || settings.variables().into_iter().map(|(name, value)| format!("{name}={value}"));
    debug!("settings: {}", variables().collect::<Vec<_>>().join(" "));
}

/// Meets the other ranks. All that the result lacks is a launcher.
fn prepare(job: &Job, settings: &Settings) -> Result<Setup> {
    prepare_with_ring(job, settings, None).map(|(setup, _)| setup)
}

/// As [`prepare`]. If every rank has a port, they also form a ring to watch each other.
fn prepare_with_ring(job: &Job, settings: &Settings, port: Option<Port>) -> Result<(Setup, Vec<Neighbour>)> {
    let (rank, size) = (job.rank(), job.size());
    let exchange = open_exchange(settings, size)?;
    // This comes before the exchange, so no peer tries a copy too early.
    if let Some(launcher) = job.launcher_socket().filter(|_| exchange.is_some() && settings.single_copy) {
        tramline_shm::admit_job(launcher);
    }
    let loaded = settings.profile.load();
    let mut card = Card::new(settings, Proposal::of(&loaded), exchange.as_ref())?;
    card.ring = port.as_ref().map(|port| port.address.clone());
    let cards = cards::exchange(job, &card)?;
    debug!("has every rank's address");
    let ring = match port.filter(|_| cards.iter().all(|card| card.ring.is_some())) {
        Some(port) => port.join(job, &cards, settings.peer_timeout)?,
        None => Vec::new(),
    };
    if rank == 0 {
        tuning::warn_of_ignored(&cards);
    }
    let mine = &cards[rank as usize];

    // A node is named after its lowest rank.
    let mut leaders = HashMap::new();
    let node = |(peer, card): (u32, &Card)| {
        Host::of(&card.shm).map_or(peer, |host| *leaders.entry(host).or_insert(peer))
    };
    let nodes: Vec<u32> = (0..).zip(&cards).map(node).collect();
    let is_near = |peer: u32| nodes[peer as usize] == nodes[rank as usize];
    let neighbours =
        cards.iter().map(|card| &card.processors).filter(|other| other.is_beside(&mine.processors));
    let (crowded, waiting) = processors::judge(neighbours);

    let profile = tuning::agree(loaded.ok().flatten(), &cards, is_near, crowded);

    let members: Vec<_> =
        (0..size).filter(|&peer| is_near(peer)).map(|peer| (peer, &cards[peer as usize].shm[..])).collect();
    let shm = exchange
        .filter(|_| members.len() > 1)
        .map(|exchange| exchange.meet(rank, &members, crowded))
        .transpose();
    let paths = (0..size).map(|peer| if peer == rank { Path::Own } else { Path::Shm }).collect();
    let mut fabric = Fabric { shm: shm.map_err(failure)?, networks: Vec::new(), paths };
    members
        .iter()
        .filter(|member| member.0 != rank)
        .for_each(|(peer, _)| info!("rank {peer} by shm: it is on this node"));
    if members.len() < size as usize || !allows_shm(&settings.provider) {
        networks::connect(job, settings, &profile.networks, &cards, is_near, &mut fabric)?;
    }
    let config = tuning::config(settings, &profile);
    debug!(
        "this node has {} ranks, {} processors",
        members.len(),
        if crowded { "more than its" } else { "and enough" }
    );
    Ok((Setup { rank, fabric, nodes, config, waiting, helper: size > 1, launcher: None }, ring))
}

fn allows_shm(choice: &Choice) -> bool {
    !matches!(choice, Choice::Only(names) if !names.contains(&ProviderName::Shm))
}

fn open_exchange(settings: &Settings, size: u32) -> Result<Option<SegmentExchange>> {
    match (size > 1 && allows_shm(&settings.provider))
        .then(|| SegmentExchange::open(settings.single_copy))
        .transpose()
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
    stats: bool,
    control_thread: Arc<Mutex<Option<ControlThread>>>,
}

impl Launcher for Member {
    fn barrier(&self) -> Result<()> {
        self.job.barrier().map_err(failure)
    }

    fn finalize(&self, counters: &[Counter]) -> Result<()> {
        if self.stats {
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
}
