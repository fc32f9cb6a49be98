//! Ranks die at seeded points, in the middle of agreements too, and the survivors must all see the same.

use std::cell::{Cell, RefCell};
use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use tramline_datatype::Buf;
use tramline_runtime::coll::Collective;
use tramline_runtime::{Class, Comm, Runtime, create};
use tramline_sim::{Plan, Process, seeds};

use crate::{job, meet};

const ROUNDS: u32 = 4;
/// The bit of a flag which says that the round went well. The lower ones are each cleared by one rank.
const WENT_WELL: u32 = 1 << 31;

/// What the launcher knows: who has died and when, and how many ranks are dead or done.
#[derive(Default)]
struct Ledger {
    deaths: Vec<(u32, u64)>,
    ended: u32,
}

/// One rank, which may die whenever it is about to make progress.
struct Mortal<'a> {
    process: &'a Process,
    runtime: &'a Runtime,
    ledger: &'a Mutex<Ledger>,
    /// How many more calls or fruitful polls it lives for.
    steps: Cell<u32>,
    /// How long the launcher takes to tell it of each rank's death, until it has.
    delays: RefCell<Vec<Option<u64>>>,
}

impl Mortal<'_> {
    /// Waits for the future, unless the rank dies first.
    fn finish<T>(&self, future: impl Future<Output = T>) -> Option<T> {
        // A dead rank must not withdraw its requests.
        let (mut future, mut has_moved) = (std::mem::ManuallyDrop::new(Box::pin(future)), true);
        loop {
            self.steps.set(self.steps.get().checked_sub(has_moved.into())?);
            if let Poll::Ready(output) = pin!(&mut *future).poll(&mut Context::from_waker(Waker::noop())) {
                drop(std::mem::ManuallyDrop::into_inner(future));
                return Some(output);
            }
            has_moved = self.progress();
        }
    }

    fn progress(&self) -> bool {
        let deaths = self.ledger.lock().unwrap().deaths.clone();
        for (rank, time) in deaths {
            let is_due = |delay: &mut u64| time + *delay <= self.process.now();
            if self.delays.borrow_mut()[rank as usize].take_if(is_due).is_some() {
                self.runtime.lose(rank, "it was killed".into());
            }
        }
        self.runtime.progress()
    }
}

/// What a survivor saw in one round.
#[derive(Debug, PartialEq)]
struct Round {
    flags: [u32; 2],
    are_sound: [bool; 2],
    /// The members after it, in ascending order.
    members: Vec<u32>,
}

fn members_of(comm: &Comm) -> Vec<u32> {
    let remote = comm.remote_group().into_iter().flat_map(|group| group.members());
    let mut members: Vec<_> = comm.group().members().chain(remote).collect();
    members.sort();
    members
}

/// Rounds of a barrier and two agreements at once, with a shrink after any failure.
fn work(rank: &Mortal, mut comm: Comm) -> Option<Vec<Round>> {
    let (runtime, mut rounds) = (rank.runtime, Vec::new());
    for round in 0..ROUNDS {
        let barrier = unsafe { comm.start(Collective::Barrier, comm.nonblocking_sequence(), 0) }.unwrap();
        let went_well = rank.finish(runtime.pending(barrier))?.is_ok();
        if !went_well {
            comm.revoke();
        }
        if (rank.process.seed + u64::from(round)).is_multiple_of(2) {
            comm.acknowledge(usize::MAX);
        }
        let flag = !(1 << runtime.rank()) & if went_well { !0 } else { !WENT_WELL };
        let (first, second) = (comm.agree(flag).unwrap(), comm.agree(flag).unwrap());
        let (second, first) = rank.finish(async { (second.await.unwrap(), first.await.unwrap()) })?;
        for error in
            [&first.outcome, &second.outcome].into_iter().filter_map(|outcome| outcome.as_ref().err())
        {
            assert!(comm.failed().contains(error.peer().unwrap()), "{error}");
        }
        let (flags, are_sound) = ([first.flag, second.flag], [first.outcome.is_ok(), second.outcome.is_ok()]);
        // The two groups of an intercommunicator get different flags, so they always shrink.
        if flags[0] & WENT_WELL == 0 || are_sound != [true; 2] || comm.remote_group().is_some() {
            let known = comm.failed();
            let Some(shrunk) = rank.finish(comm.shrink().unwrap())?.unwrap() else { break };
            assert!(members_of(&shrunk).iter().all(|&member| !known.contains(member)));
            comm = shrunk;
        }
        rounds.push(Round { flags, are_sound, members: members_of(&comm) });
    }
    Some(rounds)
}

/// Gives how many ranks died. Without `has_launcher`, only silence tells of a death.
fn lose_some(plan: Plan, has_launcher: bool) -> usize {
    let (seed, size, ledger) = (plan.seed, plan.ranks, Arc::new(Mutex::new(Ledger::default())));
    let first_group = if seed % 3 == 2 { size / 2 } else { 0 };
    let outcome = job(plan, move |process, runtime| {
        let mut comm = runtime.world();
        if first_group > 0 {
            let (world, is_first) = (runtime.world(), process.rank < first_group);
            let half = world.collectively(|channel| create::split(channel, Some(is_first.into()), 0));
            let (half, leader) = (half.unwrap().unwrap(), if is_first { first_group as i32 } else { 0 });
            comm =
                half.collectively(|channel| create::intercomm(channel, 0, Some(&world), leader, 0)).unwrap();
            meet(process, runtime);
        }
        let mut random = fastrand::Rng::with_seed(seed << 8 | u64::from(process.rank));
        // The first ranks are the tree's roots, so they die most.
        let dies = random.u32(..2 + process.rank.min(3)) == 0;
        let steps = Cell::new(if dies { random.u32(..50) } else { u32::MAX });
        let delays = (0..size).map(|_| has_launcher.then(|| random.u64(..1 << 20) >> random.u32(..20)));
        let rank =
            Mortal { process, runtime, ledger: &ledger, steps, delays: RefCell::new(delays.collect()) };
        let rounds = work(&rank, comm);
        let mut entries = ledger.lock().unwrap();
        entries.deaths.extend(rounds.is_none().then(|| (process.rank, process.now())));
        entries.ended += 1;
        drop(entries);
        while ledger.lock().unwrap().ended < size {
            match rounds {
                Some(_) => _ = rank.progress(),
                None => process.stop_for(Duration::from_millis(100)),
            }
        }
        rounds
    });
    let survivors: Vec<_> =
        (0..).zip(outcome.results).filter_map(|(rank, seen)| Some((rank, seen?))).collect();
    for (rank, seen) in &survivors {
        for (other, theirs) in &survivors {
            let is_same_side = (*rank < first_group) == (*other < first_group);
            assert_eq!(seen.len(), theirs.len(), "replay with SIM_SEED={seed}");
            for (ours, theirs) in seen.iter().zip(theirs) {
                let has_voted = ours.flags.iter().all(|flag| flag >> other & 1 == 0);
                let is_right = (ours.are_sound, &ours.members) == (theirs.are_sound, &theirs.members)
                    && (ours == theirs || !is_same_side)
                    && ours.members.contains(other)
                    && has_voted == (first_group == 0 || !is_same_side);
                assert!(
                    is_right,
                    "{rank} saw {ours:x?}, and {other} {theirs:x?}; replay with SIM_SEED={seed}"
                );
            }
        }
    }
    size as usize - survivors.len()
}

#[test]
fn survivors_agree_when_the_launcher_tells_of_deaths() {
    let plan = |seed| Plan {
        per_host: 1 + u32::from(seed % 16 == 0),
        ..Plan::stormy(seed, 2 + (seed / 3 % 8) as u32)
    };
    let deaths: usize = seeds(200).map(|seed| lose_some(plan(seed), true)).sum();
    assert!(deaths >= seeds(200).count() / 2, "only {deaths} ranks died");
}

#[test]
fn survivors_agree_when_only_silence_tells_of_deaths() {
    let plan =
        |seed| Plan { peer_timeout: Duration::from_secs(2), ..Plan::calm(seed, 2 + (seed / 3 % 15) as u32) };
    let deaths: usize = seeds(45).map(|seed| lose_some(plan(seed), false)).sum();
    assert!(deaths >= seeds(45).count() / 2, "only {deaths} ranks died");
}

#[test]
fn an_agreement_takes_twice_the_depth_of_a_binary_tree() {
    const DELAY: u64 = 1000;
    for depth in [3, 7] {
        let outcome = job(Plan { delay: DELAY, ..Plan::calm(0, (2 << depth) - 1) }, |process, runtime| {
            let agree = || runtime.block_on(runtime.world().agree(5).unwrap()).unwrap().flag;
            // The first one makes the connections.
            agree();
            meet(process, runtime);
            let began = process.now();
            assert_eq!(agree(), 5);
            process.now() - began
        });
        assert_eq!(outcome.results.into_iter().max().unwrap() / DELAY, 2 * depth);
    }
}

#[test]
fn a_revocation_passes_over_ranks_that_have_freed_the_communicator() {
    job(Plan::calm(0, 12), |process, runtime| {
        let comm = runtime.world().collectively(create::dup).unwrap();
        let comm = [0, 11].contains(&process.rank).then_some(comm);
        meet(process, runtime);
        match (process.rank, comm) {
            (0, Some(comm)) => comm.revoke(),
            (_, Some(comm)) => {
                assert_eq!(unsafe { comm.recv(&Buf::EMPTY, 0, 0) }.unwrap_err().class(), Class::Revoked)
            }
            _ => {}
        }
    });
}
