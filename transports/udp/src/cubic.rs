//! The congestion window: CUBIC (RFC 9438), in bytes and in integers.
//!
//! It differs from the RFC in four ways. The first window is large, since a cluster's links are fast and a job is
//! short, and it grows gently. Even a spurious loss ends slow start. An idle sender keeps its window. And after a
//! heavy loss, the window falls at once to what got through.

use crate::network::Micros;

pub const MAX_WINDOW: usize = 2 << 20;
/// The window never falls below this many segments.
const MIN_SEGMENTS: usize = 4;
/// Loopback's datagrams are far longer than any link's, and would make the window's steps coarse.
const MAX_SEGMENT: usize = 9000;
/// Slow start adds a quarter of the window in each round trip, as HyStart++ (RFC 9406) does in its conservative
/// phase. Doubling a window that starts large would overflow a shallow queue by all that it holds.
const SLOW_START_DIVISOR: usize = 4;
/// The RFC's C, 0.4 segments a cubed second, as the cubed milliseconds in which the curve gains one segment.
const CUBED_MILLIS: u64 = 2_500_000_000;

fn beta(bytes: usize) -> usize {
    bytes * 7 / 10
}

fn cube_root(number: u64) -> u64 {
    (0..21)
        .rev()
        .fold(0, |root: u64, bit| if (root | 1 << bit).pow(3) <= number { root | 1 << bit } else { root })
}

/// What a congestion event sets, and what is put back if it proves spurious. The names are the RFC's.
#[derive(Clone, Copy, Default)]
struct State {
    cwnd: usize,
    /// The window before the last reduction, or 0 during slow start.
    cwnd_prior: usize,
    w_max: usize,
    /// The window that Reno would have.
    w_est: usize,
    /// When the curve reaches `w_max`, in milliseconds.
    k: u64,
    /// The time since the reduction, without that in which the window was not in use.
    t: Micros,
}

/// The congestion controller for one peer.
pub struct Cubic {
    state: State,
    saved: State,
    segment: usize,
    last_ack_at: Micros,
}

impl Cubic {
    pub fn new(first_window: usize) -> Cubic {
        let state = State { cwnd: first_window, ..State::default() };
        Cubic { state, saved: state, segment: MAX_SEGMENT, last_ack_at: 0 }
    }

    #[inline]
    pub fn window(&self) -> usize {
        self.state.cwnd
    }

    #[inline]
    fn is_in_slow_start(&self) -> bool {
        self.state.cwnd_prior == 0
    }

    /// The most to send in one piece. A path that has dropped something gets short bursts, which a nearly full
    /// queue can still take.
    pub fn max_burst(&self) -> usize {
        if self.is_in_slow_start() { usize::MAX } else { (self.state.cwnd / 16).max(3 * self.segment) }
    }

    /// `bytes` of the `in_flight` have arrived, and none was sent before the last reduction.
    #[inline]
    pub fn on_ack(&mut self, bytes: usize, in_flight: usize, round_trip: Micros, now: Micros) {
        // A window that is mostly unused says nothing about the path, so it does not grow.
        if in_flight < self.state.cwnd / 2 {
            return;
        }
        if self.is_in_slow_start() {
            self.state.cwnd = (self.state.cwnd + bytes / SLOW_START_DIVISOR).min(MAX_WINDOW);
        } else {
            self.avoid_congestion(bytes.min(self.state.cwnd), round_trip, now);
        }
    }

    /// Sections 4.2 to 4.5.
    fn avoid_congestion(&mut self, bytes: usize, round_trip: Micros, now: Micros) {
        let State { cwnd, w_max, w_est, k, t, .. } = &mut self.state;
        *t += (now - std::mem::replace(&mut self.last_ack_at, now)).min(2 * round_trip);
        let w_cubic = |time: Micros| {
            let offset = ((time / 1000) as i64 - *k as i64).clamp(-60_000, 60_000);
            w_max.saturating_add_signed((offset.pow(3) * self.segment as i64 / CUBED_MILLIS as i64) as isize)
        };
        // Alpha is 3 (1 - beta) / (1 + beta) segments a round trip. As in Linux, it stays so beyond the old window.
        let alpha = self.segment * 9 / 17;
        *w_est = (*w_est + (alpha * bytes).div_ceil(*cwnd)).min(MAX_WINDOW);
        *cwnd = if w_cubic(*t) < *w_est {
            *w_est.max(cwnd)
        } else {
            let target = w_cubic(*t + round_trip).clamp(*cwnd, *cwnd * 3 / 2);
            (*cwnd + (target - *cwnd) * bytes / *cwnd).min(MAX_WINDOW)
        };
    }

    /// A congestion event (sections 4.6 and 4.7), on a path whose datagrams are `size` bytes long.
    pub fn on_congestion(&mut self, size: usize) {
        let State { cwnd, w_max, .. } = self.state;
        self.segment = size.min(MAX_SEGMENT);
        self.state.cwnd_prior = cwnd;
        // Fast convergence: a window that peaks lower than last time makes room for a new flow.
        self.reduce(beta(cwnd), if cwnd < w_max { (cwnd + beta(cwnd)) / 2 } else { cwnd });
    }

    /// The last congestion event has cost `bytes` so far. When many senders start at once, a reduction by beta
    /// alone would overflow the queue for several more round trips.
    pub fn on_loss(&mut self, bytes: usize) {
        let delivered = self.state.cwnd_prior.saturating_sub(bytes);
        if delivered < self.state.w_est.min(beta(self.state.cwnd_prior)) {
            self.reduce(delivered, delivered);
        }
    }

    fn reduce(&mut self, cwnd: usize, w_max: usize) {
        let cwnd = cwnd.max(MIN_SEGMENTS * self.segment);
        let k = cube_root(w_max.saturating_sub(cwnd) as u64 * CUBED_MILLIS / self.segment as u64);
        self.state = State { cwnd, w_max: w_max.max(cwnd), w_est: cwnd, k, t: 0, ..self.state };
    }

    /// Remembers the present state for [`undo`](Cubic::undo).
    pub fn save(&mut self) {
        self.saved = self.state;
    }

    /// Nothing was lost since the state was saved, after all (section 4.9).
    pub fn undo(&mut self) {
        if self.state.cwnd < self.saved.cwnd {
            self.state = self.saved;
            // Packets pass each other in a queue, and more slow start would overflow that queue by far.
            if self.is_in_slow_start() {
                self.state.cwnd_prior = self.state.cwnd;
                self.reduce(self.state.cwnd, self.state.cwnd);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SEGMENT: usize = 1000;

    /// The window in segments, `time` after a loss at 100 segments.
    fn window_after(time: Micros, round_trip: Micros) -> usize {
        let mut cubic = Cubic::new(100 * SEGMENT);
        cubic.on_congestion(SEGMENT);
        for now in (1..=time / (round_trip / 10)).map(|ack| ack * round_trip / 10) {
            cubic.on_ack(cubic.window() / 10, cubic.window(), round_trip, now);
        }
        (cubic.window() + SEGMENT / 2) / SEGMENT
    }

    #[test]
    fn on_a_long_path_the_window_follows_the_cubic_curve() {
        // K is the cube root of 30 / 0.4, which is 4.217 s.
        assert_eq!([0, 2_100_000, 4_217_000].map(|time| window_after(time, 200_000)), [70, 96, 100]);
        assert!((128..=131).contains(&window_after(2 * 4_217_000, 200_000)));
    }

    #[test]
    fn on_a_short_path_the_window_grows_as_renos_would() {
        assert_eq!(window_after(34 * 100, 100), 70 + 18);
    }

    #[test]
    fn a_heavy_loss_leaves_what_got_through_and_a_spurious_one_is_undone() {
        let mut cubic = Cubic::new(100 * SEGMENT);
        cubic.on_congestion(SEGMENT);
        for (lost, left) in [(1, 70), (30, 70), (80, 20), (200, MIN_SEGMENTS)] {
            cubic.on_loss(lost * SEGMENT);
            assert_eq!(cubic.window(), left * SEGMENT);
        }
        cubic.undo();
        assert_eq!((cubic.window(), cubic.max_burst()), (100 * SEGMENT, 100 * SEGMENT / 16));
    }
}
