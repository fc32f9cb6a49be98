//! The names of processes, and the numbers by which this process knows those of other jobs.
//!
//! A process is named by its job and its rank there. Groups and the engine hold numbers instead: a process of this job
//! has its rank, and another job gets a run of higher numbers when this process first hears of it. Those mean nothing
//! to any other process, so only names cross the wire. No number is given twice.

use std::collections::{BTreeMap, VecDeque};
use std::io;
use std::ops::Range;
use std::os::fd::OwnedFd;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytemuck::{Pod, Zeroable};
use rustc_hash::FxHashMap;
use rustix::event::{EventfdFlags, eventfd};
use tramline_engine::FIRST_FOREIGN;
use tramline_launcher::MAX_RANKS;
use tramline_transport::Rank;

use super::socket::Address;

/// So many jobs that are of no more use keep their numbers, so that old groups still compare rightly with new ones.
const MAX_DORMANT: usize = 64;

/// The name of a process, which is the same wherever it is used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Pod, Zeroable)]
#[repr(C)]
pub struct Name {
    pub job: u64,
    pub rank: u32,
    /// How many ranks the job has.
    pub size: u32,
}

impl std::fmt::Display for Name {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "rank {} of job {:08x}", self.rank, self.job >> 32)
    }
}

/// All that it takes to reach a process.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Contact {
    pub name: Name,
    /// The same for a whole job. Its processes admit only those who know it.
    pub secret: u64,
    /// The lowest rank of its job that it shares memory with.
    pub node: u32,
    /// Nonzero if its settings allow shared memory.
    pub allows_shm: u32,
    pub address: Address,
}

/// What this process knows of another job.
struct Job {
    id: u64,
    size: u32,
    /// How many [`Hold`]s and connections it has.
    holds: usize,
    connections: usize,
    /// Whether all its ranks are in `MPI_Finalize`.
    is_leaving: bool,
    /// By rank: each process that this one has been introduced to, and whether it has ended or is lost.
    members: BTreeMap<u32, (Contact, bool)>,
}

/// How far this process is in leaving the other jobs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    Running,
    /// It waits for them to let it go.
    Leaving,
    Left,
}

/// What a [`Directory`] holds.
pub struct Table {
    /// By the number of their first process.
    jobs: BTreeMap<Rank, Job>,
    firsts: FxHashMap<u64, Rank>,
    next: Rank,
    /// The jobs without a hold or a connection, oldest first.
    dormant: VecDeque<Rank>,
    pub stage: Stage,
}

impl Table {
    /// The job that a number lies in, and the rank there.
    fn find(&mut self, process: Rank) -> Option<(&mut Job, u32)> {
        let (first, job) = self.jobs.range_mut(..=process).next_back()?;
        let rank = process - first;
        (rank < job.size).then_some((job, rank))
    }

    /// The number of a process of another job. `None` if the name is damaged, or the numbers are used up.
    pub fn number(&mut self, name: Name) -> Option<Rank> {
        if !self.firsts.contains_key(&name.job) {
            let end =
                self.next.checked_add(name.size).filter(|&end| end < Rank::MAX && name.size <= MAX_RANKS)?;
            let Name { job: id, size, .. } = name;
            let job = Job { id, size, holds: 0, connections: 0, is_leaving: false, members: BTreeMap::new() };
            self.jobs.insert(self.next, job);
            self.firsts.insert(id, std::mem::replace(&mut self.next, end));
        }
        let first = self.firsts[&name.job];
        (name.rank < self.jobs.get(&first)?.size).then(|| first + name.rank)
    }

    /// As [`Table::number`], and keeps the contact.
    pub fn learn(&mut self, contact: &Contact) -> Option<Rank> {
        let process = self.number(contact.name)?;
        let (job, rank) = self.find(process)?;
        job.members.entry(rank).or_insert((*contact, false));
        Some(process)
    }

    pub fn name(&mut self, process: Rank) -> Option<Name> {
        self.find(process).map(|(job, rank)| Name { job: job.id, rank, size: job.size })
    }

    /// How to reach a process, unless it is gone.
    pub fn contact(&mut self, process: Rank) -> Option<Contact> {
        let (job, rank) = self.find(process)?;
        job.members.get(&rank).filter(|member| !member.1).map(|member| member.0)
    }

    /// The number of the first process that this one shares memory with.
    pub fn node(&mut self, process: Rank) -> Rank {
        let node =
            self.find(process).and_then(|(job, rank)| Some((rank, job.members.get(&rank)?.0.node.min(rank))));
        node.map_or(process, |(rank, node)| process - rank + node)
    }

    pub fn note_connected(&mut self, process: Rank) {
        self.find(process).into_iter().for_each(|(job, _)| job.connections += 1);
    }

    /// Undoes [`Table::note_connected`], for good.
    pub fn note_gone(&mut self, process: Rank) {
        if let Some((job, rank)) = self.find(process) {
            job.connections -= 1;
            job.members.entry(rank).and_modify(|member| member.1 = true);
        }
    }

    pub fn note_leaving(&mut self, process: Rank) {
        self.find(process).into_iter().for_each(|(job, _)| job.is_leaving = true);
    }

    pub fn is_leaving(&mut self, process: Rank) -> bool {
        self.find(process).is_some_and(|(job, _)| job.is_leaving)
    }

    /// Whether a communicator has a member in the job of this process.
    pub fn is_held(&mut self, process: Rank) -> bool {
        self.find(process).is_some_and(|(job, _)| job.holds > 0)
    }

    /// The next process of the same job, round and round, that is not known to be gone.
    pub fn next_member(&mut self, process: Rank) -> Option<Rank> {
        let (job, rank) = self.find(process)?;
        let mut others = job.members.range(rank + 1..).chain(job.members.range(..rank));
        others.find(|(_, member)| !member.1).map(|(other, _)| process - rank + other)
    }

    /// Whether any communicator has a member in another job.
    pub fn has_holds(&self) -> bool {
        self.jobs.values().any(|job| job.holds > 0)
    }

    /// Whether another job may yet end a wait of this process.
    pub fn expects_others(&self) -> bool {
        let may_act = |job: &Job| {
            job.holds + job.connections > 0 && !job.is_leaving && job.members.values().any(|member| !member.1)
        };
        self.stage == Stage::Leaving || self.stage == Stage::Running && self.jobs.values().any(may_act)
    }

    /// Forgets the processes of the jobs that have neither a hold nor a connection, and gives their numbers.
    pub fn sweep(&mut self) -> Vec<Range<Rank>> {
        let is_unused = |job: &Job| job.holds == 0 && job.connections == 0;
        self.dormant.retain(|first| self.jobs.get(first).is_some_and(is_unused));
        let mut swept = Vec::new();
        for (&first, job) in self.jobs.iter_mut().filter(|(_, job)| is_unused(job)) {
            if !std::mem::take(&mut job.members).is_empty() {
                swept.push(first..first + job.size);
            }
            if !self.dormant.contains(&first) {
                self.dormant.push_back(first);
            }
        }
        while let Some(first) = (self.dormant.len() > MAX_DORMANT).then(|| self.dormant.pop_front()).flatten()
        {
            self.jobs.remove(&first).map(|job| self.firsts.remove(&job.id));
        }
        swept
    }
}

/// The other jobs that this process knows. The runtime and the provider that reaches them share it.
pub struct Directory {
    pub own: Contact,
    table: Mutex<Table>,
    /// An eventfd that tells the provider that a job has lost its last hold, or that the stage has changed.
    pub changed: OwnedFd,
}

impl Directory {
    pub fn new(own: Contact) -> io::Result<Directory> {
        let (jobs, firsts, dormant) = Default::default();
        let table = Table { jobs, firsts, next: FIRST_FOREIGN, dormant, stage: Stage::Running };
        let changed = eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?;
        Ok(Directory { own, table: table.into(), changed })
    }

    /// No other lock is taken while this is held.
    pub fn table(&self) -> MutexGuard<'_, Table> {
        self.table.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn signal(&self) {
        let _ = rustix::io::write(&self.changed, &1u64.to_ne_bytes());
    }

    pub fn begin_leaving(&self) {
        self.table().stage = Stage::Leaving;
        self.signal();
    }

    /// The name of a process of any job.
    pub fn name(&self, process: Rank) -> Option<Name> {
        let own = self.own.name;
        if process < own.size { Some(Name { rank: process, ..own }) } else { self.table().name(process) }
    }

    /// The number of a process of any job.
    pub fn number(&self, name: Name) -> Option<Rank> {
        let own = self.own.name;
        if name.job == own.job {
            (name.rank < own.size).then_some(name.rank)
        } else {
            self.table().number(name)
        }
    }

    /// Keeps these contacts, and gives their numbers. They stay known for as long as the hold.
    pub fn learn(self: &Arc<Self>, contacts: &[Contact]) -> Option<(Vec<Rank>, Option<Hold>)> {
        let mut table = self.table();
        let number = |contact: &Contact| match contact.name.job == self.own.name.job {
            true => self.number(contact.name),
            false => table.learn(contact),
        };
        let processes: Vec<_> = contacts.iter().map(number).collect::<Option<_>>()?;
        let hold = self.hold_in(&mut table, processes.iter().copied());
        Some((processes, hold))
    }

    /// A hold on the other jobs that these processes are in, if there are any.
    pub fn hold(self: &Arc<Self>, processes: impl Iterator<Item = Rank>) -> Option<Hold> {
        self.hold_in(&mut self.table(), processes)
    }

    fn hold_in(self: &Arc<Self>, table: &mut Table, processes: impl Iterator<Item = Rank>) -> Option<Hold> {
        let foreign = processes.filter(|&process| process >= self.own.name.size);
        let mut firsts: Vec<_> =
            foreign.filter_map(|process| Some(process - table.find(process)?.1)).collect();
        firsts.sort_unstable();
        firsts.dedup();
        firsts.shrink_to_fit();
        firsts.iter().for_each(|&first| table.find(first).into_iter().for_each(|(job, _)| job.holds += 1));
        (!firsts.is_empty()).then(|| Hold { directory: self.clone(), firsts })
    }
}

/// A communicator's claim on other jobs. While it lasts they stay known, and wait in `MPI_Finalize` for this process.
pub struct Hold {
    directory: Arc<Directory>,
    firsts: Vec<Rank>,
}

impl Drop for Hold {
    fn drop(&mut self) {
        let mut table = self.directory.table();
        for &first in &self.firsts {
            if let Some((job, _)) = table.find(first) {
                job.holds -= 1;
                if job.holds == 0 {
                    self.directory.signal();
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn contact(job: u64, rank: u32, size: u32) -> Contact {
        Contact { name: Name { job, rank, size }, ..Zeroable::zeroed() }
    }

    #[test]
    fn each_job_gets_its_own_numbers_and_damaged_names_get_none() {
        let directory = Arc::new(Directory::new(contact(1, 0, 4)).unwrap());
        let met = [contact(7, 2, 3), contact(1, 3, 4), contact(5, 0, 2), contact(7, 0, 3)];
        let (processes, _hold) = directory.learn(&met).unwrap();
        assert_eq!(processes, [FIRST_FOREIGN + 2, 3, FIRST_FOREIGN + 3, FIRST_FOREIGN]);
        assert!(
            processes.iter().map(|&process| directory.name(process).unwrap()).eq(met.map(|one| one.name))
        );
        assert_eq!(directory.name(FIRST_FOREIGN + 5), None);
        for damaged in [contact(1, 4, 4), contact(7, 3, 9), contact(8, 0, u32::MAX)] {
            assert!(directory.learn(&[damaged]).is_none());
        }
    }

    #[test]
    fn only_a_few_unused_jobs_are_remembered() {
        let directory = Arc::new(Directory::new(contact(1, 0, 1)).unwrap());
        let kept = directory.learn(&[contact(2, 0, 1)]).unwrap();
        for job in 3..1000 {
            let first = directory.learn(&[contact(job, 0, 2)]).unwrap().0[0];
            assert!(directory.table().sweep().into_iter().flatten().eq([first, first + 1]));
        }
        assert_eq!(directory.table().jobs.len(), MAX_DORMANT + 1);
        assert!(directory.table().contact(kept.0[0]).is_some());
    }
}
