//! The ranks of a check of hosts. Each host has two, which first try each other. Then the hosts' first ranks meet
//! in pairs, round by round.

use std::sync::Arc;
use std::time::{Duration, Instant};

use rustix::process::{Resource, getrlimit};
use serde::{Deserialize, Serialize};
use tramline_bootstrap::Job;
use tramline_datatype::Buf;
use tramline_runtime::{Comm, Mode, Request, startup};
use tramline_settings::{Level, Settings};

use crate::prefix;
use crate::reply::{Refusal, VERSION};

/// With more hosts than this and one, each host meets only this many others.
pub const MAX_ROUNDS: u32 = 31;
/// How long one message may take, and the whole check.
const TIMEOUT: Duration = Duration::from_secs(10);
pub const TIME_LIMIT: Duration = Duration::from_secs(900);
/// These take each protocol, and end within a frame or a chunk.
const SIZES: [usize; 7] = [1, 200, 1300, 8999, 70_001, 1_000_003, LARGE];
const LARGE: usize = 4 << 20;
/// How long each figure is timed.
const SLICE: Duration = Duration::from_millis(50);

/// What a rank prints, as a line of JSON.
#[derive(Serialize, Deserialize)]
pub enum Finding {
    Host { rank: u32, name: String, facts: Vec<String>, advice: Vec<String> },
    Pair { from: u32, to: u32, result: Result<Speed, Fault> },
}

/// The figures of a pair whose data arrived intact.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Speed {
    /// Half the quickest round trip of 8 bytes, in seconds.
    pub latency: f64,
    /// Bytes a second, in the quickest round trip of 4 MiB.
    pub bandwidth: f64,
    /// The share of its bytes that the first rank sent again, where the provider counts that.
    pub resent: f64,
    /// Whether any bytes went straight from one rank's memory to the other's.
    pub is_direct: bool,
}

/// Why a pair failed, at a message of this many bytes.
#[derive(Clone, Serialize, Deserialize)]
pub enum Fault {
    Silence(usize),
    Damage(usize),
    Error(usize, String),
}

fn tell(finding: &Finding) -> Result<(), Refusal> {
    crate::reply::answer(serde_json::to_string(finding)?).map(drop)
}

fn describe_host(rank: u32, settings: &Settings) -> Result<Finding, Refusal> {
    let system = rustix::system::uname();
    let [name, kernel, machine] =
        [system.nodename(), system.release(), system.machine()].map(|text| text.to_string_lossy());
    let locked = getrlimit(Resource::Memlock).current;
    let mut facts = vec![
        format!("{VERSION}, in {}", prefix::find()?.display()),
        format!("Linux {kernel} {machine}, processors {}", tramline_settings::machine()),
        format!(
            "locked memory: {}",
            locked.map_or("unlimited".into(), |bytes| format!("{} KiB", bytes >> 10))
        ),
    ];
    let mut advice = Vec::new();
    for (provider, found) in startup::survey(settings) {
        if provider == tramline_settings::ProviderName::Verbs && found.is_ok() && locked.is_some() {
            advice.push("RDMA pins memory, which is limited here: set `ulimit -l unlimited`.".into());
        }
        let lines = found.unwrap_or_else(|why| vec![format!("unusable: {why}")]);
        facts.extend(lines.iter().map(|line| format!("{provider}: {line}")));
    }
    facts.extend(super::profile(&settings.profile).iter().map(|line| format!("profile: {line}")));
    Ok(Finding::Host { rank, name: name.into(), facts, advice })
}

/// The host that `host` meets in a round, by the circle method. One host is left out if their number is odd.
fn partner(host: u32, hosts: u32, round: u32) -> Option<u32> {
    let circle = (hosts - 1) | 1;
    let other = match (2 * round + circle - host % circle) % circle {
        _ if host == circle => round,
        other if other == host => circle,
        other => other,
    };
    (other < hosts).then_some(other)
}

/// One rank's side of a pair. The first rank sends, and the second echoes until it gets an empty message.
struct Link<'a> {
    world: &'a Comm,
    peer: i32,
    timeout: Duration,
    /// These are never freed, since an operation that has timed out may still use them.
    outgoing: &'static mut [u8],
    incoming: &'static mut [u8],
}

impl Link<'_> {
    fn finish(&self, request: tramline_runtime::Result<Request>, len: usize) -> Result<usize, Fault> {
        let ended =
            request.and_then(|request| self.world.runtime().wait_for(request, self.timeout).transpose());
        let status = ended.map_err(|error| Fault::Error(len, error.to_string()))?;
        Ok(status.ok_or(Fault::Silence(len))?.len)
    }

    fn send(&mut self, len: usize) -> Result<(), Fault> {
        let buf = Buf::bytes(self.outgoing[..len].as_mut_ptr(), len);
        // SAFETY: the memory lasts for ever, and is not touched again if the send does not end.
        self.finish(unsafe { self.world.isend(buf, self.peer, 0, Mode::Standard, 0) }, len).map(drop)
    }

    fn receive(&mut self, len: usize) -> Result<usize, Fault> {
        let buf = Buf::bytes(self.incoming[..len].as_mut_ptr(), len);
        // SAFETY: the memory lasts for ever, and is not touched again if the receive does not end.
        self.finish(unsafe { self.world.irecv(buf, self.peer, 0, 0) }, len)
    }

    fn echo(&mut self) -> Result<(), Fault> {
        while let len @ 1.. = self.receive(LARGE)? {
            std::mem::swap(&mut self.incoming, &mut self.outgoing);
            self.send(len)?;
        }
        Ok(())
    }

    /// The seconds of half the quickest round trip.
    fn time(&mut self, len: usize) -> Result<f64, Fault> {
        let (began, mut best) = (Instant::now(), Duration::MAX);
        while best == Duration::MAX || began.elapsed() < SLICE {
            let lap = Instant::now();
            self.send(len).and_then(|()| self.receive(len))?;
            best = best.min(lap.elapsed());
        }
        Ok(best.as_secs_f64() / 2.0)
    }

    fn count(&self) -> [f64; 3] {
        let counters = self.world.runtime().counters();
        let sum = |name| counters.iter().filter(|one| one.name == name).map(|one| one.value as f64).sum();
        ["bytes sent", "bytes resent", "direct bytes"].map(sum)
    }

    fn measure(&mut self, pattern: &[u8]) -> Result<Speed, Fault> {
        let before = self.count();
        for (shift, len) in SIZES.into_iter().enumerate() {
            self.outgoing[..len].copy_from_slice(&pattern[shift..][..len]);
            self.send(len)?;
            if self.receive(len)? != len || self.incoming[..len] != self.outgoing[..len] {
                return self.send(0).and(Err(Fault::Damage(len)));
            }
        }
        let (latency, bandwidth) = (self.time(8)?, LARGE as f64 / self.time(LARGE)?);
        self.send(0)?;
        let after = self.count();
        let [sent, resent, direct] = [0, 1, 2].map(|index| after[index] - before[index]);
        Ok(Speed { latency, bandwidth, resent: resent / sent.max(1.0), is_direct: direct > 0.0 })
    }
}

pub fn take_part() -> Result<(), Refusal> {
    // At this level each rank says which path a peer gets, and why.
    let settings = Settings { log: Level::Info, ..Settings::from_env()? };
    let job = Arc::new(Job::join()?);
    let (rank, hosts) = (job.rank(), job.size().div_ceil(2));
    tell(&describe_host(rank, &settings)?)?;
    job.barrier()?;
    let runtime =
        startup::start_in(job.clone(), &settings).unwrap_or_else(|why| job.abort(1, &why.to_string(), false));
    // Half of the time after which a provider gives a peer up, so that the loss does not spread.
    let (world, timeout) = (runtime.world(), TIMEOUT.min(settings.peer_timeout / 2));
    let words = (1..=LARGE as u64 / 8 + 1).map(|word| word.wrapping_mul(0x9e37_79b9_7f4a_7c15) | 1);
    let pattern: Vec<u8> = words.flat_map(u64::to_le_bytes).collect();
    let (mut spare, fresh) = (None, || vec![0; LARGE].leak());
    let within = (rank ^ 1 < job.size()).then_some(rank ^ 1);
    let between = |round| partner(rank / 2, hosts, round).filter(|_| rank % 2 == 0).map(|host| 2 * host);
    for peer in [within].into_iter().chain((0..MAX_ROUNDS.min((hosts - 1) | 1)).map(between)) {
        if let Some(peer) = peer {
            let (outgoing, incoming) = spare.take().unwrap_or_else(|| (fresh(), fresh()));
            let mut link = Link { world: &world, peer: peer as i32, timeout, outgoing, incoming };
            let is_sound = if rank < peer {
                let result = link.measure(&pattern);
                tell(&Finding::Pair { from: rank, to: peer, result: result.clone() })?;
                result.is_ok()
            } else {
                link.echo().is_ok()
            };
            spare = is_sound.then_some((link.outgoing, link.incoming));
        }
        job.barrier()?;
    }
    // The runtime's own end would wait for messages that may never arrive.
    Ok(job.finalize()?)
}

#[test]
fn every_two_hosts_meet_once() {
    for hosts in 1..12 {
        for host in 0..hosts {
            let meetings =
                (0..(hosts - 1) | 1).filter_map(|round| Some((partner(host, hosts, round)?, round)));
            let mut met: Vec<_> = meetings.collect();
            assert!(met.iter().all(|&(other, round)| partner(other, hosts, round) == Some(host)));
            met.sort();
            assert!(met.iter().map(|(other, _)| *other).eq((0..hosts).filter(|&other| other != host)));
        }
    }
}
