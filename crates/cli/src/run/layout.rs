//! The options that say where ranks run: on which hosts, and on which of their processors.

use std::collections::{HashMap, VecDeque};
use std::ffi::OsStr;

use tramline_launcher::binding::{Binding, MemoryPolicy, Method, Processors, intel};
use tramline_launcher::directives::{self, Directives, Listing, Target};
use tramline_launcher::hosts::{self, Host, merged, text};
use tramline_launcher::{MAX_RANKS, Ranking, Spec};
use tramline_topology::{Level, Topology};

use super::flag::{self, Flag};

/// What one program's options say about its hosts.
#[derive(Default)]
pub struct ProgramLayout {
    hosts: Vec<Host>,
    per_host: Option<u32>,
}

/// What the job's options say about where ranks run.
#[derive(Default)]
pub struct Layout {
    pub hosts: Vec<Host>,
    /// Hosts besides the allocation's.
    added: Vec<Host>,
    /// A hostfile for a job that names no hosts, and has no allocation.
    pub default_file: Option<String>,
    pub ignores_allocation: bool,
    pub per_host: Option<u32>,
    /// The index among the hosts of each rank's host.
    rank_map: Option<Vec<Host>>,
    pub directives: Directives,
    /// The value that each option for mapping and binding was given.
    given: HashMap<&'static str, String>,
    /// What Intel MPI's `-binding` stands for.
    pinning: Vec<(&'static str, String)>,
    memory: Option<MemoryPolicy>,
    pub reports_hosts: bool,
    pub is_dry_run: bool,
    /// A recorded machine, to stand for every host.
    topology: Option<Topology>,
}

fn hostfile(path: &OsStr) -> Result<Vec<Host>, String> {
    let hosts = text::read(path).and_then(|text| hosts::parse_file(&text));
    hosts.map_err(|why| format!("hostfile {}: {why}", path.display()))
}

/// Hydra's `-rankmap 0,1,0`.
fn rank_map(text: &str) -> Result<Vec<Host>, String> {
    let host = |number: &str| Host::new(&format!("+n{}", number.trim()), 1);
    text.split(',')
        .map(host)
        .collect::<Result<_, _>>()
        .map_err(|_| "use a host's number for each rank, as in 0,1,0".into())
}

/// Gives entries the name, if theirs is relative, and the settings of the same host among `known`.
fn complete(entries: &mut [Host], known: &[Host]) {
    let by_name: HashMap<_, _> = known.iter().map(|host| (host.key().0, host)).collect();
    for entry in entries {
        let same = entry.relative().map_or_else(|| by_name.get(&entry.key().0).copied(), |at| known.get(at));
        if let Some(same) = same.filter(|_| entry.port.is_none() && !entry.name.contains('@')) {
            *entry = Host { slots: entry.slots, processors: entry.processors.take(), ..same.clone() };
        }
    }
}

impl Layout {
    /// Applies a value of `--map-by`, `--rank-by`, `--bind-to`, `--cpu-set` or `PE`.
    pub fn direct(&mut self, option: &str, text: &str) -> Result<(), String> {
        match option {
            "map-by" => self.directives.map_by(text),
            "rank-by" => self.directives.rank_by(text),
            "PE" => self.directives.map_by(&format!(":PE={text}")),
            "cpu-set" => self.directives.cpu_set(text),
            _ => self.directives.bind_to(text),
        }
    }

    pub fn was_given(&self, option: &str) -> bool {
        self.given.contains_key(option)
    }

    fn take_directive(&mut self, option: &'static str, text: &str, is_first: bool) -> Result<(), String> {
        match self.given.insert(option, text.into()) {
            Some(earlier) if !is_first && !earlier.eq_ignore_ascii_case(text) => {
                Err(format!("all programs share one, which is {earlier}; place each rank with a rank file"))
            }
            _ => self.direct(option, text),
        }
    }

    /// Reads an option about mapping or binding, and says whether it was one.
    fn take_binding(&mut self, name: &str, flag: &mut Flag, is_first: bool) -> Result<bool, String> {
        let directives = &mut self.directives;
        match name {
            "map-by" | "mapby" => flag.parsed(|text| self.take_directive("map-by", text, is_first))?,
            "rank-by" | "rankby" => flag.parsed(|text| self.take_directive("rank-by", text, is_first))?,
            "binding" if flag.peek().contains('=') => self.pinning.extend(flag.parsed(intel::variables)?),
            "bind-to" | "bindto" | "binding" => {
                flag.parsed(|text| self.take_directive("bind-to", text, is_first))?
            }
            "bind-to-none" | "bind-to-core" | "bind-to-socket" => {
                self.take_directive("bind-to", &name["bind-to-".len()..], is_first)?
            }
            "byslot" | "bynode" | "bycore" | "bysocket" => {
                self.take_directive("map-by", &name[2..], is_first)?
            }
            "loadbalance" => directives.map_by(":span")?,
            "npersocket" => {
                flag.parsed(|count| self.take_directive("map-by", &format!("ppr:{count}:socket"), is_first))?
            }
            "ppr" => flag.parsed(|text| self.take_directive("map-by", &format!("ppr:{text}"), is_first))?,
            "cpus-per-proc" | "cpus-per-rank" => {
                flag.parsed(|count| self.take_directive("PE", count, is_first))?
            }
            "cpu-set" | "cpu-list" | "slot-list" => {
                flag.parsed(|text| self.take_directive("cpu-set", text, is_first))?
            }
            "cpu-bind" => directives.target = Some(Target::Method(flag.parsed(intel::cpu_bind)?)),
            "use-hwthread-cpus" => directives.counts_threads = true,
            "oversubscribe" => directives.overloads = true,
            "nooversubscribe" => directives.distribution.keeps_to_slots = true,
            "nolocal" | "skip-launch-node" => directives.distribution.avoids_this_host = true,
            "rankfile" | "rf" => directives.use_rank_file(&flag.text()?),
            "membind" => self.memory = flag.parsed(directives::memory_policy)?,
            "report-bindings" | "display-map" | "display-devel-map" | "print-rank-map" => {
                directives.reports_binding = true
            }
            "display-allocation" | "display-devel-allocation" => self.reports_hosts = true,
            "do-not-launch" | "dry-run" => self.is_dry_run = true,
            "topology" => self.topology = Some(flag.parsed(|path| Topology::from_lscpu(&text::read(path)?))?),
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// Reads an option about where ranks run, and says whether it was one. Where a later program repeats an
    /// option that gives the job its hosts or slots, that one is its own.
    pub fn take(
        &mut self,
        name: &str,
        flag: &mut Flag,
        own: &mut ProgramLayout,
        is_first: bool,
    ) -> Result<bool, String> {
        let per_host =
            if is_first || self.per_host.is_none() { &mut self.per_host } else { &mut own.per_host };
        match name {
            "host" | "H" => own.hosts.extend(flag.parsed(hosts::parse_entries)?),
            "hosts" => self.hosts.extend(flag.parsed(hosts::parse_entries)?),
            "hosts-group" => self.hosts.extend(flag.parsed(hosts::parse_ranges)?),
            "f" | "hostfile" | "machinefile" | "machine" => {
                let list = if is_first || self.hosts.is_empty() { &mut self.hosts } else { &mut own.hosts };
                list.extend(hostfile(flag.value()?)?)
            }
            "add-host" => self.added.extend(flag.parsed(hosts::parse_entries)?),
            "add-hostfile" => self.added.extend(hostfile(flag.value()?)?),
            "default-hostfile" => self.default_file = Some(flag.text()?),
            "rmk" => self.ignores_allocation = flag.value()? == "user",
            "ppn" | "perhost" | "grr" | "N" | "npernode" => *per_host = Some(flag.parsed(flag::ranks)?),
            "pernode" | "rr" => *per_host = Some(1),
            "rankmap" => self.rank_map = Some(flag.parsed(rank_map)?),
            _ => return self.take_binding(name, flag, is_first),
        }
        Ok(true)
    }

    /// The machine that every host is taken to be like, until its own agent looks.
    pub fn topology(&self) -> Result<Topology, String> {
        match &self.topology {
            Some(_) if !self.is_dry_run => Err("--topology only shows a plan; add --do-not-launch".into()),
            Some(recorded) => Ok(recorded.clone()),
            None => Ok(Topology::allowed()),
        }
    }

    /// The job's binding. The options count if they say anything of it, and else Intel MPI's variables, which `lookup`
    /// finds for each program. If those list different processors for the programs, each one's list comes too.
    pub fn binding(
        &self,
        programs: usize,
        lookup: impl Fn(usize, &str) -> Option<String>,
    ) -> Result<(Binding, VecDeque<Vec<Processors>>), String> {
        if self.directives.binds() {
            return Ok((self.directives.binding(), VecDeque::new()));
        }
        let has_threads = (0..programs).any(|program| lookup(program, "OMP_NUM_THREADS").is_some());
        let given = |name: &str| self.pinning.iter().rfind(|pair| pair.0 == name).map(|pair| pair.1.clone());
        let of_program = |program| {
            intel::from_variables(|name| given(name).or_else(|| lookup(program, name)), has_threads)
        };
        let mut all = (0..programs).map(of_program).collect::<Result<Vec<_>, _>>()?;
        if all.iter().all(|binding| *binding == all[0]) {
            return Ok((all.swap_remove(0), VecDeque::new()));
        }
        let list = |binding: Binding| match binding.method {
            Method::Listed(list) => Ok(list),
            _ => Err(
                "the programs' I_MPI_PIN variables differ; make them alike, or give each I_MPI_PIN_PROCESSOR_LIST",
            ),
        };
        Ok((Binding::default(), all.into_iter().map(list).collect::<Result<_, _>>()?))
    }

    /// An entry for each rank, if an option gives one.
    fn listed(&self, known: &[Host]) -> Result<Option<Vec<Host>>, String> {
        let Directives { listing, file, .. } = &self.directives;
        let mut entries = match (listing, file) {
            (Some(Listing::RankFile), None) => {
                return Err("name the rank file: --map-by rankfile:file=FILE".into());
            }
            (Some(Listing::RankFile), Some(path)) => {
                let ranks =
                    text::read(path).and_then(|text| hosts::parse_rank_file(&text, self.directives.unit()));
                ranks.map_err(|why| format!("rank file {path}: {why}"))?
            }
            (Some(Listing::Hostfile), Some(path)) => hostfile(path.as_ref())?,
            (Some(Listing::Hostfile), None) => known.into(),
            (None, _) => self.rank_map.clone().unwrap_or_default(),
        };
        entries.iter_mut().for_each(|entry| entry.slots = 1);
        let here = [Host::new("localhost", 1)?];
        complete(&mut entries, &merged(if known.is_empty() { &here } else { known }));
        Ok(Some(entries).filter(|entries| !entries.is_empty()))
    }

    /// Gives a list of hosts the slots that the options ask for. An empty list is this host, and stays empty unless
    /// they say how many ranks that takes.
    fn set_slots(
        &self,
        hosts: &mut Vec<Host>,
        per_host: Option<u32>,
        usable: &Topology,
    ) -> Result<(), String> {
        let Directives { map, ranks_each, width, distribution, .. } = self.directives;
        let count = |level| usable.objects(level).len() as u32;
        let by_pattern = map.zip(ranks_each).map(|(map, each)| each as u32 * count(map.level));
        let room = || (count(self.directives.unit()) / width.unwrap_or(1) as u32).max(1);
        let fills_host =
            map.is_some() || width.is_some() || distribution.keeps_to_slots || self.directives.counts_threads;
        match per_host.or(by_pattern) {
            slots if hosts.is_empty() => hosts.extend(
                slots
                    .or_else(|| fills_host.then(room))
                    .map(|slots| Host::new("localhost", slots))
                    .transpose()?,
            ),
            Some(slots) => *hosts = merged(hosts).into_iter().map(|host| Host { slots, ..host }).collect(),
            // A scheduler may have given a slot for each core, of which each rank takes several.
            None if width.is_some() && !self.directives.overloads => {
                let room = room();
                let all = merged(hosts);
                if all.iter().any(|host| host.slots > room) {
                    *hosts =
                        all.into_iter().map(|host| Host { slots: host.slots.min(room), ..host }).collect();
                }
            }
            None => {}
        }
        Ok(())
    }

    /// The job's hosts, before their slots are changed. `allocation` reads the scheduler's.
    pub fn all_hosts(
        &self,
        allocation: impl FnOnce() -> Result<Vec<Host>, String>,
    ) -> Result<Vec<Host>, String> {
        let mut hosts = self.hosts.clone();
        if hosts.iter().any(|host| host.relative().is_some()) {
            complete(&mut hosts, &merged(&allocation()?));
        } else if hosts.is_empty() && !self.ignores_allocation {
            hosts = allocation()?;
        }
        if let Some(path) = self.default_file.as_ref().filter(|_| hosts.is_empty()) {
            hosts = hostfile(path.as_ref())?;
        }
        Ok([hosts, self.added.clone()].concat())
    }

    /// Completes a job that has its programs, hosts and binding: each list gets its slots, and each program its
    /// number of ranks.
    pub fn apply(
        &self,
        spec: &mut Spec,
        mut programs: Vec<ProgramLayout>,
        topology: &Topology,
    ) -> Result<(), String> {
        let usable = spec.binding.usable(topology).unwrap_or_else(|_| topology.clone());
        (spec.memory, spec.reports_binding) = (self.memory.clone(), self.directives.reports_binding);
        spec.distribution = self.directives.distribution;
        if let Some(map) = self.directives.map.filter(|_| self.directives.ranks_span) {
            spec.distribution.ranking = Some(Ranking::Cyclic(usable.objects(map.level).len()));
        }
        if let (Method::Policy(policy), None) = (&mut spec.binding.method, self.per_host)
            && policy.ranks_each.is_some()
            && policy.map.level != Level::Host
            && spec.programs.iter().any(|program| program.ranks == 0)
        {
            policy.expected = Some(usable.objects(policy.map.level).len());
        }
        // The first program's hosts are the job's, if that has no others.
        if spec.hosts.is_empty() {
            spec.hosts = std::mem::take(&mut programs[0].hosts);
        }
        if let Some(entries) = self.listed(&spec.hosts)? {
            let (given, listed) =
                (spec.programs.iter().map(|program| program.ranks as usize).sum::<usize>(), entries.len());
            if given > listed && self.directives.listing == Some(Listing::RankFile) {
                return Err(format!(
                    "the rank file places {listed} ranks of {given}; add lines, or use fewer ranks"
                ));
            }
            let rest = listed.saturating_sub(given).clamp(1, MAX_RANKS as usize + 1) as u32;
            spec.programs
                .iter_mut()
                .filter(|program| program.ranks == 0)
                .for_each(|program| program.ranks = rest);
            spec.hosts = entries;
            return Ok(());
        }
        let known = merged(&spec.hosts);
        for (program, mut own) in spec.programs.iter_mut().zip(programs) {
            complete(&mut own.hosts, &known);
            program.hosts =
                if own.hosts.is_empty() && own.per_host.is_some() { known.clone() } else { own.hosts };
            if !program.hosts.is_empty() || own.per_host.is_some() {
                self.set_slots(&mut program.hosts, own.per_host.or(self.per_host), &usable)?;
            }
        }
        self.set_slots(&mut spec.hosts, self.per_host, &usable)?;
        for program in spec.programs.iter_mut().filter(|program| program.ranks == 0) {
            let hosts = if program.hosts.is_empty() { &spec.hosts } else { &program.hosts };
            program.ranks = spec.distribution.slots(hosts).max(1);
        }
        Ok(())
    }
}
