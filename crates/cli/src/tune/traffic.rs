//! Timing messages between two ranks. Both get rank 0's figures, so both come to the same verdict.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use tramline_datatype::Buf;
use tramline_runtime::{Comm, Mode, Result};

/// How long one figure is timed. Short, so that the ways that are compared meet the same machine.
const SLICE: Duration = Duration::from_millis(1);

/// Each size keeps its own memory, as in a program that sends the same arrays again and again.
#[derive(Default)]
pub struct Traffic(HashMap<usize, Vec<u8>>);

impl Traffic {
    /// The seconds that a message of `size` bytes takes: the geometric mean of an echo and a stream.
    pub fn time(&mut self, world: &Comm, size: usize) -> Result<f64> {
        let (pair, window) = (Pair(world), ((1 << 20) / size).clamp(2, 16));
        // A large buffer is moved into huge pages after 32 copies, which must not be timed.
        let warm = if size > 1 << 20 && !self.0.contains_key(&size) { 32 } else { 1 };
        let memory = self.0.entry(size).or_insert_with(|| vec![1; window * size]);
        let echo = pair.time(warm, || pair.echo(&mut memory[..size]))? / 2.0;
        let stream = pair.time(warm, || pair.stream(memory, size))? / window as f64;
        Ok((echo * stream).sqrt())
    }
}

/// Touches the rings and opens the connections of a new runtime.
pub fn warm_up(world: &Comm) -> Result<()> {
    let mut memory = [0; 8 << 10];
    (0..48).try_for_each(|_| Pair(world).echo(&mut memory))
}

/// The communicator of the two ranks that measure.
struct Pair<'a>(&'a Comm);

impl Pair<'_> {
    fn other(&self) -> i32 {
        1 - self.0.rank() as i32
    }

    /// Moves `bytes` from rank `from` to the other.
    fn pass(&self, from: usize, bytes: &mut [u8]) -> Result<()> {
        let buf = Buf::bytes(bytes.as_mut_ptr(), bytes.len());
        // SAFETY: the slice is borrowed until the call returns.
        unsafe {
            match self.0.rank() == from {
                true => self.0.send(&buf, self.other(), 0, Mode::Standard),
                false => self.0.recv(&buf, self.other(), 0).map(drop),
            }
        }
    }

    /// What is sent has just been written, as most data has.
    fn echo(&self, bytes: &mut [u8]) -> Result<()> {
        self.pass(0, bytes)?;
        self.pass(1, bytes)
    }

    fn stream(&self, memory: &mut [u8], size: usize) -> Result<()> {
        let start = |piece: &mut [u8]| {
            let buf = Buf::bytes(piece.as_mut_ptr(), size);
            // SAFETY: the pieces are apart, and every request is waited for below, even after an error.
            unsafe {
                match self.0.rank() {
                    0 => self.0.isend(buf, self.other(), 0, Mode::Standard, 0),
                    _ => self.0.irecv(buf, self.other(), 0, 0),
                }
            }
        };
        let requests: Vec<_> = memory.chunks_exact_mut(size).map(start).collect();
        let waits = requests.into_iter().map(|request| self.0.runtime().wait(request?).map(drop));
        waits.fold(Ok(()), Result::and)?;
        self.pass(1, &mut [])
    }

    /// The seconds of one lap, by rank 0's clock.
    fn time(&self, warm: u32, mut lap: impl FnMut() -> Result<()>) -> Result<f64> {
        let mut run = |laps: u32| -> Result<f64> {
            let began = Instant::now();
            (0..laps).try_for_each(|_| lap())?;
            let mut seconds = (began.elapsed().as_secs_f64() / f64::from(laps)).to_ne_bytes();
            self.echo(&mut seconds)?;
            Ok(f64::from_ne_bytes(seconds))
        };
        let guess = run(warm)?;
        run((SLICE.as_secs_f64() / guess).clamp(2.0, 1000.0) as u32)
    }
}
