//! Starting a host's ranks.

use std::io::{self, IsTerminal};

use mio::Interest;
use rustix::process::{PidfdFlags, Resource, getrlimit, pidfd_open};

use super::binding;
use super::rank::{Rank, RankProcess};
use super::spawn::{self, SpawnOptions, Spawned};
use super::state::{Agent, Event};
use crate::failure::Cause;
use crate::launch::{Launch, StdinSource};
use crate::placement::JobHost;

impl Agent {
    pub(super) fn start_ranks(
        &mut self,
        launch: &Launch,
        host_index: u32,
        host: &JobHost,
    ) -> Result<(), Cause> {
        let ends = launch.programs.iter().scan(0, |end, program| {
            *end += program.ranks;
            Some(*end)
        });
        let ends: Vec<u32> = ends.collect();
        let with_appnum = |rank| (rank as usize, ends.partition_point(|&end| end <= rank) as u32);
        let own: Vec<_> = launch.mapping.ranks_on(host_index).map(with_appnum).collect();
        let (needed, limit) =
            (3 * own.len() as u64 + 16, getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX));
        if needed > limit {
            let message =
                format!("needs {needed} descriptors for {} ranks, but `ulimit -n` is {limit}", own.len());
            return Err(Cause::Launcher { status: 1, message });
        }
        let cpu_sets = if launch.bind { binding::cpu_sets(own.len()) } else { Vec::new() };
        for (index, &(number, appnum)) in own.iter().enumerate() {
            let stdin = if number == 0 { launch.stdin } else { StdinSource::Null };
            let options = SpawnOptions {
                variables: [
                    ("PMI_RANK", number),
                    ("PMI_SIZE", launch.mapping.size() as usize),
                    ("MPI_LOCALRANKID", index),
                    ("MPI_LOCALNRANKS", host.ranks),
                ],
                stdin,
                terminal: launch.terminal,
                processors: cpu_sets.get(index).copied(),
                descriptors: self.subreaper.as_ref().map(|subreaper| subreaper.descriptors),
                // Within the terminal's session, only the foreground group may read from it.
                leads_group: self.subreaper.is_some()
                    || stdin != StdinSource::Inherited
                    || !io::stdin().is_terminal(),
            };
            let program = &launch.programs[appnum as usize];
            let Spawned { child, pmi, out } = spawn::spawn(program, &options)?;
            let process = RankProcess { child, leads_group: options.leads_group };
            let rank = Rank::new(number as u32, appnum, process, pmi, out, launch.prompts);
            rank.and_then(|rank| self.add_rank(rank)).map_err(|error| spawn::explain(program, &error))?;
            self.flush_head();
        }
        Ok(())
    }

    fn add_rank(&mut self, mut rank: Rank) -> io::Result<()> {
        let index = self.ranks.len();
        if self.subreaper.is_none() {
            let pidfd = rank.pidfd.insert(pidfd_open(rank.process.pid(), PidfdFlags::empty())?);
            self.poller.watch(pidfd, Interest::READABLE, Event::Exit(index));
        }
        if let Some(pipe) = rank.process.child.stdin.take() {
            rustix::io::ioctl_fionbio(&pipe, true)?;
            self.stdin = Some((pipe, None));
        }
        self.ranks.push(rank);
        self.running_ranks += 1;
        self.flush_replies(index);
        self.open_outputs(index);
        Ok(())
    }
}
