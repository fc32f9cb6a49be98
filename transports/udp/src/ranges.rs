//! Sets of sequence numbers.

use std::ops::Range;

/// Some consecutive sequence numbers.
pub type Span = Range<u64>;

/// Spans in order, none empty and no two touching.
#[derive(Debug, Default)]
pub struct Ranges(Vec<Span>);

impl Ranges {
    pub fn spans(&self) -> &[Span] {
        &self.0
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn insert(&mut self, span: Span) {
        let from = self.0.partition_point(|s| s.end < span.start);
        let to = self.0.partition_point(|s| s.start <= span.end);
        if from == to {
            self.0.insert(from, span);
        } else {
            self.0[from] = span.start.min(self.0[from].start)..span.end.max(self.0[to - 1].end);
            self.0.drain(from + 1..to);
        }
    }

    pub fn remove(&mut self, span: Span) {
        let from = self.0.partition_point(|s| s.end <= span.start);
        let to = self.0.partition_point(|s| s.start < span.end);
        if from < to && !span.is_empty() {
            let rest = [self.0[from].start..span.start, span.end..self.0[to - 1].end];
            self.0.splice(from..to, rest.into_iter().filter(|s| !s.is_empty()));
        }
    }
}

/// The first part of `span` that none of the sorted `spans` covers.
pub fn first_gap(spans: &[Span], mut span: Span) -> Option<Span> {
    for covered in &spans[spans.partition_point(|s| s.end <= span.start)..] {
        if covered.start > span.start {
            span.end = span.end.min(covered.start);
            break;
        }
        span.start = covered.end;
    }
    (!span.is_empty()).then_some(span)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_agree_with_a_bitmap() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut ranges, mut bits) = (Ranges::default(), [false; 80]);
        for _ in 0..20_000 {
            let start = random.u64(0..70);
            let span = start..start + random.u64(1..10);
            let gap = span.clone().skip_while(|&i| bits[i as usize]).take_while(|&i| !bits[i as usize]);
            assert!(first_gap(ranges.spans(), span.clone()).unwrap_or(0..0).eq(gap));
            let is_added = random.bool();
            bits[span.start as usize..span.end as usize].fill(is_added);
            if is_added {
                ranges.insert(span)
            } else {
                ranges.remove(span)
            }
            assert!(ranges.spans().iter().cloned().flatten().eq((0..80).filter(|&i| bits[i as usize])));
            assert!(ranges.spans().is_sorted_by(|a, b| a.end < b.start));
        }
    }
}
