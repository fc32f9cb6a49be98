//! Checks of frames, room and sleep.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use super::job::{Job, Pace};
use super::node::{Node, rouse};
use super::{Outcome, Suite};
use crate::{MIN_FRAME, Rank};

/// A provider that takes this much for a peer that does not poll has no bound.
const MAX_BUFFERED: usize = 128 << 20;

/// Limits are sane and fixed, a bad address is refused, and a job that sent nothing is settled.
pub fn description(suite: &Suite) -> Outcome {
    let mut job = suite.job(2)?;
    let limits = job.nodes[0].provider.limits();
    ensure!(!job.nodes[0].provider.name().is_empty(), "the provider has no name");
    ensure!(limits.max_frame >= MIN_FRAME && limits.chunk > 0, "bad limits: {limits:?}");
    ensure!(job.nodes.iter().all(|node| node.provider.is_settled()), "unsettled though nothing was sent");
    let offered = job.nodes[0].provider.remote().is_some();
    ensure!(suite.has_remote.is_none_or(|wanted| wanted == offered), "remote().is_some() is {offered}");
    job.connect()?;
    ensure!(job.nodes[0].provider.limits() == limits, "the limits changed");
    drop(job);
    let mut job = suite.strangers(2)?;
    ensure!(
        job.nodes[0].provider.insert_address(1, &[0xfe]).is_err(),
        "an address of one stray byte was accepted"
    );
    Ok(())
}

/// Small lengths, those around each power of two and the largest: one at a time, then in a burst.
pub fn sizes(suite: &Suite) -> Outcome {
    let mut job = suite.job(2)?;
    let most = job.max_frame();
    let around =
        |middle: usize| (middle.saturating_sub(40)..=middle + 8).step_by(suite.shrink).chain([middle]);
    let mut lengths: Vec<_> = (1..=suite.scaled(300)).collect();
    lengths.extend((6..=most.ilog2().min(16)).flat_map(|bits| around(1 << bits)).filter(|&len| len <= most));
    lengths.extend([most - 1, most]);
    for (index, &len) in (0..).zip(&lengths) {
        job.send(index % 2, 1 - index % 2, len);
        job.deliver()?;
    }
    for (index, &len) in (0..).zip(&lengths) {
        job.send(1 - index % 2, index % 2, len);
    }
    job.finish()
}

fn plan_mixed(job: &mut Job, from: Rank, to: Rank, bytes: usize) {
    let mut planned = 0;
    while planned < bytes {
        let len = job.any_length(job.max_frame());
        job.send(from, to, len);
        planned += len;
    }
}

/// Enough frames for many laps of any ring, and to wrap a 16-bit counter, both ways at once.
pub fn stream(suite: &Suite) -> Outcome {
    let mut job = suite.job(2)?;
    for (from, to) in job.pairs() {
        plan_mixed(&mut job, from, to, suite.scaled(8 << 20));
        for _ in 0..suite.scaled(70_000) {
            let len = job.any_length(64);
            job.send(from, to, len);
        }
    }
    job.finish()
}

/// Every rank sends to every other before any has polled.
pub fn all_to_all(suite: &Suite) -> Outcome {
    for pace in [Pace::Spin, Pace::Sleep] {
        let mut job = suite.job(suite.ranks)?;
        job.pace = pace;
        for (from, to) in job.pairs() {
            plan_mixed(&mut job, from, to, suite.scaled(512 << 10));
        }
        job.nodes.iter_mut().try_for_each(Node::push)?;
        job.finish()?;
    }
    Ok(())
}

/// A fast rank sends before its peer has its address.
pub fn early_sender(suite: &Suite) -> Outcome {
    for early in [0, 1] {
        let mut job = suite.strangers(2)?;
        job.insert_addresses(early)?;
        (1..20).for_each(|len| job.send(early, 1 - early, len * 100));
        for _ in 0..20 {
            job.nodes[early as usize].step()?;
            std::thread::sleep(Duration::from_micros(200));
        }
        job.insert_addresses(1 - early)?;
        job.pace = Pace::Sleep;
        job.finish()?;
    }
    Ok(())
}

/// Sends from rank 0 to rank 1, which does not poll, until polling the sender makes no more room.
fn fill_up(job: &mut Job, len: usize) -> Outcome {
    let (mut taken, mut refusals) = (0, 0);
    while refusals < 50 {
        job.in_time("a refusal")?;
        if job.nodes[0].unsent() == 0 {
            ensure!(taken < MAX_BUFFERED, "{taken} bytes were taken for a peer that does not poll");
            job.send(0, 1, len);
            (taken, refusals) = (taken + len, 0);
        } else {
            job.nodes[0].poll()?;
            refusals += 1;
        }
        job.nodes[0].push()?;
    }
    Ok(())
}

/// A full path refuses, does not hold up another, and wakes its sleeping sender when it has room again.
pub fn full(suite: &Suite) -> Outcome {
    let mut job = suite.job(3)?;
    // The first round meets a path that is not up yet.
    for len in [job.max_frame(), job.max_frame(), 1000] {
        fill_up(&mut job, len)?;
        job.send(0, 2, len);
        job.send(2, 0, len);
        while job.nodes[0].awaited() + job.nodes[2].awaited() > 0 {
            job.in_time("frames beside a full path")?;
            job.nodes[0].step()?;
            job.nodes[2].step()?;
        }
        (0..10).for_each(|_| job.send(0, 1, len));
        job.pace = Pace::Sleep;
        job.finish()?;
    }
    Ok(())
}

/// On a path that is up and idle, a frame arrives though its sender does not poll.
pub fn lone_frame(suite: &Suite) -> Outcome {
    let mut job = suite.job(2)?;
    job.connect()?;
    for len in [1, 64, 1000, MIN_FRAME] {
        for (from, to) in job.pairs() {
            job.send(from, to, len);
            job.nodes[from as usize].push()?;
            ensure!(job.nodes[from as usize].unsent() == 0, "an idle path has no room for {len} bytes");
            while job.nodes[to as usize].awaited() > 0 {
                job.in_time("a lone frame")?;
                job.nodes[to as usize].poll()?;
            }
            job.finish()?;
        }
    }
    Ok(())
}

/// Frames wake a sleeper: the first on a path, later ones, and one that came just before `arm`.
pub fn wake(suite: &Suite) -> Outcome {
    let mut job = suite.job(3)?;
    job.pace = Pace::Sleep;
    let pairs = job.pairs();
    for round in 0..suite.scaled(200).max(12) {
        let (from, to) = pairs[round % pairs.len()];
        job.until("sleep", |nodes| nodes[to as usize].asleep.is_some())?;
        let len = job.any_length(job.max_frame());
        job.send(from, to, len);
        if round >= pairs.len() && round % 5 == 0 {
            job.nodes[from as usize].push()?;
            let receiver = &mut job.nodes[to as usize];
            receiver.asleep = match receiver.provider.arm() {
                crate::Armed::Ready => None,
                crate::Armed::Sleep(time) => Some(time.map(|time| Instant::now() + time)),
            };
        }
        job.deliver()?;
    }
    job.finish()
}

/// After traffic, idle ranks get to sleep and no stale wake-up disturbs them.
pub fn rest(suite: &Suite) -> Outcome {
    let mut job = suite.job(2)?;
    job.pace = Pace::Sleep;
    for (from, to) in job.pairs().repeat(3) {
        job.until("sleep", |nodes| nodes[to as usize].asleep.is_some())?;
        job.send(from, to, 100);
        job.deliver()?;
    }
    let mut calm = 0;
    while calm < 3 {
        job.until("idle ranks to stay asleep", |nodes| nodes.iter().all(|node| node.asleep.is_some()))?;
        job.in_time("stale wake-ups to stop")?;
        let woken = rouse(&mut job.nodes, Instant::now() + Duration::from_millis(2))?;
        calm = if woken == 0 { calm + 1 } else { 0 };
    }
    Ok(())
}

/// Two threads play ping-pong, each arming while the other sends. Then the first thread goes on.
pub fn threads(suite: &Suite) -> Outcome {
    let mut job = suite.job(2)?;
    let (deadline, playing) = (job.deadline, AtomicUsize::new(2));
    let turns = suite.scaled(2000).max(20);
    // The last turn in which each thread went to sleep.
    let slept_in = [AtomicUsize::new(0), AtomicUsize::new(0)];
    let play = |node: &mut Node| -> Outcome {
        let peer = 1 - node.rank();
        for turn in 0..turns {
            let len = 1 + turn * 37 % 500;
            if turn % 2 == node.rank() as usize {
                // On a busy machine every answer could come before its receiver sleeps, so one waits for that.
                while turn == turns / 2 && slept_in[peer as usize].load(Ordering::Relaxed) != turn {
                    ensure!(Instant::now() < deadline, "timed out waiting for the other thread to sleep");
                    node.step()?;
                    std::thread::yield_now();
                }
                // The receiver may have been woken for the room that this thread made, and must be asleep again.
                if turn == turns / 2 {
                    std::thread::sleep(Duration::from_millis(50));
                }
                // It leaves in the next turn, once its answer is expected.
                node.queue(peer, len);
                continue;
            }
            node.expect(peer, len);
            while !node.is_finished() {
                ensure!(Instant::now() < deadline, "timed out in turn {turn}: {}", node.describe());
                rouse(std::slice::from_mut(node), deadline)?;
                node.step_or_doze()?;
                if node.asleep.is_some() {
                    slept_in[node.rank() as usize].store(turn, Ordering::Relaxed);
                }
            }
        }
        Ok(())
    };
    let play_and_stay = |node: &mut Node| -> Outcome {
        let outcome = play(node);
        playing.fetch_sub(1, Ordering::Relaxed);
        outcome?;
        while playing.load(Ordering::Relaxed) > 0 {
            node.step()?;
            std::thread::yield_now();
        }
        Ok(())
    };
    std::thread::scope(|scope| {
        let players: Vec<_> = job.nodes.iter_mut().map(|node| scope.spawn(|| play_and_stay(node))).collect();
        players.into_iter().try_for_each(|player| player.join().map_err(|_| "a provider panicked")?)
    })?;
    job.connect()
}

/// What a settled rank sent arrives though its provider is dropped at once.
pub fn settled(suite: &Suite) -> Outcome {
    for bytes in [1, suite.scaled(2 << 20)] {
        let mut job = suite.job(2)?;
        if bytes > 1 {
            job.connect()?;
        }
        plan_mixed(&mut job, 1, 0, bytes);
        // The receiver polls as seldom as the sender allows.
        for turn in 1_u64.. {
            job.nodes[1].push()?;
            if job.nodes[1].unsent() == 0 && job.nodes[1].provider.is_settled() {
                break;
            }
            job.in_time("is_settled")?;
            job.nodes[usize::from(turn % 8 != 0)].poll()?;
        }
        job.end_last();
        job.deliver()?;
    }
    Ok(())
}
