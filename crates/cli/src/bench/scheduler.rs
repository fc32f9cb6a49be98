//! Lets several MPIs' jobs be alive at once, with one running at a time.
//!
//! A machine's speed drifts within seconds. So each job takes one sample and then sleeps while the others take the same
//! sample, and times are compared within such a turn.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

/// How far a job has come: its row, and its turns in that row. The job that is furthest behind runs next.
pub type Position = (usize, usize);

/// What one MPI is doing.
#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    /// It runs, or has yet to ask for its first turn.
    Busy,
    Waiting(Position),
    Done,
}

/// Hands out turns to the threads that watch the MPIs' jobs.
pub struct Scheduler {
    states: Mutex<Vec<State>>,
    changed: Condvar,
    /// Changes the order within a turn.
    round: usize,
}

impl Scheduler {
    pub fn new(mpis: usize, round: usize) -> Scheduler {
        Scheduler { states: vec![State::Busy; mpis].into(), changed: Condvar::new(), round }
    }

    fn set(&self, mpi: usize, state: State) -> MutexGuard<'_, Vec<State>> {
        let mut states = self.states.lock().unwrap_or_else(PoisonError::into_inner);
        states[mpi] = state;
        self.changed.notify_all();
        states
    }

    /// Each turn starts with the next MPI, so that none always follows the same one.
    fn next(&self, states: &[State]) -> Option<usize> {
        let place = |(mpi, state): (usize, &State)| match *state {
            State::Waiting((row, turn)) => Some((row, turn, (mpi + self.round + turn) % states.len(), mpi)),
            _ => None,
        };
        let first = states.iter().enumerate().filter_map(place).min()?;
        (!states.contains(&State::Busy)).then_some(first.3)
    }

    /// Ends the MPI's turn, and returns when its next begins.
    pub fn wait(&self, mpi: usize, position: Position) {
        let states = self.set(mpi, State::Waiting(position));
        let states = self.changed.wait_while(states, |states| self.next(states) != Some(mpi));
        states.unwrap_or_else(PoisonError::into_inner)[mpi] = State::Busy;
    }

    /// Ends the MPI's last turn.
    pub fn leave(&self, mpi: usize) {
        drop(self.set(mpi, State::Done));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn jobs_take_each_sample_together_though_one_skips_a_row() {
        let (scheduler, log) = (Scheduler::new(3, 0), Mutex::new(Vec::new()));
        std::thread::scope(|scope| {
            for (mpi, rows) in [vec![0, 1], vec![1], vec![0, 1]].into_iter().enumerate() {
                let (scheduler, log) = (&scheduler, &log);
                scope.spawn(move || {
                    for position in rows.into_iter().flat_map(|row| [(row, 0), (row, 1)]) {
                        scheduler.wait(mpi, position);
                        log.lock().unwrap().push(mpi);
                    }
                    scheduler.leave(mpi);
                });
            }
        });
        assert_eq!(*log.lock().unwrap(), [0, 2, 2, 0, 0, 1, 2, 2, 0, 1]);
    }
}
