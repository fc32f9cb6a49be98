//! Starting a host's ranks.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::io::{self, IsTerminal};
use std::net::{IpAddr, ToSocketAddrs};

use mio::Interest;
use rustix::process::{PidfdFlags, Resource, getrlimit, pidfd_open};
use tramline_topology::{Level, Topology};

use super::rank::{Rank, RankProcess};
use super::spawn::{self, SpawnOptions, Spawned};
use super::state::{Agent, Event};
use crate::binding::{self, Binding, Claims, Share};
use crate::buffers::WriteQueue;
use crate::failure::Cause;
use crate::launch::{Launch, StdinSource};
use crate::placement::JobHost;
use crate::spec::{Stream, program_of_rank};

/// The address that a hostfile's `ifhn=` names, unless only this host could reach that.
fn address_of(name: &str) -> Result<Option<IpAddr>, String> {
    let found = (name, 0).to_socket_addrs();
    let found = found.map_err(|error| format!("cannot find ifhn={name}: {error}; give its address"))?;
    Ok(found.map(|found| found.ip()).find(|address| !address.is_loopback()))
}

impl Agent {
    pub(super) fn start_ranks(
        &mut self,
        launch: &Launch,
        host_index: u32,
        host: &JobHost,
    ) -> Result<(), Cause> {
        let own: Vec<u32> = launch.mapping.ranks_on(host_index).collect();
        let readers = own.iter().filter(|&&rank| launch.readers.contains(rank as usize)).skip(1).count();
        let needed = (3 * own.len() + readers) as u64 + 16;
        let limit = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
        if needed > limit {
            let message =
                format!("needs {needed} descriptors for {} ranks, but `ulimit -n` is {limit}", own.len());
            return Err(Cause::Launcher { status: 1, message });
        }
        let refusal = |message| Cause::Launcher { status: 2, message };
        let program_of = program_of_rank(&launch.programs);
        let threads: Vec<_> =
            launch.programs.iter().map(|program| program.threads(&launch.environment)).collect();
        let threads: Vec<_> = own.iter().map(|&rank| threads[program_of(rank)]).collect();
        let binding = host.binding.as_deref().unwrap_or(&launch.binding);
        let topology = Topology::allowed();
        let shares = self.claim_shares(binding, &topology, &threads).map_err(refusal)?;
        let report = launch.reports_binding.then(|| binding::report(&topology, &host.name, &own, &shares));
        let interface = host.interface.as_deref().map(address_of).transpose().map_err(refusal)?.flatten();
        for (index, &number) in own.iter().enumerate() {
            let stdin =
                if launch.readers.contains(number as usize) { launch.stdin } else { StdinSource::Null };
            let (rank, size) = (number as usize, launch.mapping.size() as usize);
            let options = SpawnOptions {
                environment: &launch.environment,
                variables: [
                    ("PMI_RANK", rank),
                    ("PMI_SIZE", size),
                    ("PMI_KEEP_GOING", launch.keep_going.into()),
                    ("MPI_LOCALRANKID", index),
                    ("MPI_LOCALNRANKS", host.ranks),
                    ("OMPI_COMM_WORLD_RANK", rank),
                    ("OMPI_COMM_WORLD_SIZE", size),
                    ("OMPI_COMM_WORLD_LOCAL_RANK", index),
                    ("OMPI_COMM_WORLD_LOCAL_SIZE", host.ranks),
                    ("OMPI_COMM_WORLD_NODE_RANK", index),
                ],
                interface,
                stdin,
                terminal: launch.terminal,
                processors: &shares[index].processors,
                memory: launch.memory.as_ref(),
                descriptors: self.subreaper.as_ref().map(|subreaper| subreaper.descriptors),
                // Within the terminal's session, only the foreground group may read from it.
                leads_group: self.subreaper.is_some()
                    || stdin != StdinSource::Inherited
                    || !io::stdin().is_terminal(),
            };
            let appnum = program_of(number);
            let program = &launch.programs[appnum];
            let Spawned { child, pmi, out } = spawn::spawn(program, &options)?;
            let process = RankProcess { child, leads_group: options.leads_group };
            let rank =
                Rank::new(number, program.appnum.unwrap_or(appnum as u32), process, pmi, out, launch.prompts);
            rank.and_then(|rank| self.add_rank(rank)).map_err(|error| spawn::explain(program, &error))?;
            if let Some(lines) = &report {
                self.send_output(index, Stream::Err, format!("tramline: {}\n", lines[index]).into());
            }
            self.flush_head();
        }
        Ok(())
    }

    /// Finds each rank's processors among those that other jobs have left, and keeps later jobs off them.
    fn claim_shares(
        &mut self,
        binding: &Binding,
        host: &Topology,
        threads: &[usize],
    ) -> Result<Vec<Share>, String> {
        // A job that is not bound neither waits for its turn nor looks at others.
        let claims = OnceCell::new();
        let begun = || claims.get_or_init(Claims::begin).as_ref();
        let shares = binding.plan(host, threads, &|core| begun().map_or(0, |claims| claims.load(core)))?;
        let busy = shares.iter().flat_map(|share| &share.busy);
        let cores: BTreeSet<_> = busy.map(|&cpu| host.owner(Level::Core, cpu)).collect();
        if !cores.is_empty() {
            begun().inspect(|claims| claims.claim(cores.into_iter()));
            self.claims = claims.into_inner().flatten();
        }
        Ok(shares)
    }

    fn add_rank(&mut self, mut rank: Rank) -> io::Result<()> {
        let index = self.ranks.len();
        if self.subreaper.is_none() {
            let pidfd = rank.pidfd.insert(pidfd_open(rank.process.pid(), PidfdFlags::empty())?);
            self.poller.watch(pidfd, Interest::READABLE, Event::Exit(index));
        }
        if let Some(pipe) = rank.process.child.stdin.take() {
            rustix::io::ioctl_fionbio(&pipe, true)?;
            self.stdin.push((pipe, WriteQueue::default()));
        }
        self.ranks.push(rank);
        self.running_ranks += 1;
        self.flush_replies(index);
        self.open_outputs(index);
        Ok(())
    }
}
