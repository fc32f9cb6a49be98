//! Where a type's bytes lie, in pack order, reduced to the fewest loops.
//!
//! Callers check sizes and bounds first. Offsets then add up with wrapping arithmetic, since a
//! partial sum may be out of range where the whole is not.

use std::sync::Arc;

use crate::{Datatype, Watcher};

/// A list of at most this many runs is copied into a list that holds it, where runs can merge.
const INLINE_RUNS: usize = 8;

/// The loops that visit a type's bytes in pack order.
#[derive(Clone, Debug)]
pub(crate) struct Plan {
    /// Added to every offset within.
    pub offset: isize,
    /// Packed bytes. Only a whole type's plan may be empty, and then it is a `Run`.
    pub size: usize,
    pub shape: Shape,
}

/// The outermost loop of a plan.
#[derive(Clone, Debug)]
pub(crate) enum Shape {
    Run,
    /// Two or more copies of `item`.
    Repeat {
        stride: isize,
        item: Arc<Plan>,
    },
    Runs(Arc<[Run]>),
    List(Arc<[Part]>),
    /// The bytes of this type, each block of which is shown to the watcher before it is copied.
    Watched(Datatype, Watcher),
}

/// Contiguous bytes in a list of such runs.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Run {
    pub offset: isize,
    pub len: usize,
    /// Packed bytes before this run.
    pub before: usize,
}

/// A plan within a list of plans.
#[derive(Debug)]
pub(crate) struct Part {
    pub plan: Plan,
    /// Packed bytes before this part.
    pub before: usize,
}

/// The tail of `items` that begins with the one that holds packed byte `position`.
#[inline]
pub(crate) fn seek<T>(items: &[T], position: usize, before: impl Fn(&T) -> usize) -> &[T] {
    if position == 0 { items } else { &items[items.partition_point(|item| before(item) <= position) - 1..] }
}

impl Plan {
    pub const EMPTY: Plan = Plan::run(0, 0);

    pub const fn run(offset: isize, size: usize) -> Plan {
        Plan { offset, size, shape: Shape::Run }
    }

    pub fn is_run(&self) -> bool {
        matches!(self.shape, Shape::Run)
    }

    pub fn shifted(self, by: isize) -> Plan {
        Plan { offset: self.offset.wrapping_add(by), ..self }
    }

    pub fn repeated(&self, count: usize, stride: isize) -> Plan {
        let size = self.size * count;
        let shape = match &self.shape {
            _ if size == 0 => return Plan::EMPTY,
            _ if count == 1 => return self.clone(),
            Shape::Run if stride == self.size as isize => Shape::Run,
            Shape::Repeat { stride: inner, item }
                if inner.checked_mul((self.size / item.size) as isize) == Some(stride) =>
            {
                self.shape.clone()
            }
            _ => Shape::Repeat { stride, item: Arc::new(Plan { offset: 0, ..self.clone() }) },
        };
        Plan { offset: self.offset, size, shape }
    }

    /// The offsets of the first run and the last, if no run begins below the one before it.
    pub fn ascending(&self) -> Option<(isize, isize)> {
        let follow = |all: (isize, isize), next: (isize, isize)| (next.0 >= all.1).then_some((all.0, next.1));
        let (first, last) = match &self.shape {
            Shape::Run => (0, 0),
            Shape::Watched(ty, _) => ty.0.plan.ascending()?,
            Shape::Repeat { stride, item } => {
                let (first, last) = item.ascending()?;
                follow((first, last), (first.wrapping_add(*stride), 0))?;
                (first, last.wrapping_add(stride.wrapping_mul((self.size / item.size - 1) as isize)))
            }
            Shape::Runs(runs) => runs
                .is_sorted_by_key(|run| run.offset)
                .then(|| (runs[0].offset, runs[runs.len() - 1].offset))?,
            Shape::List(parts) => parts[1..]
                .iter()
                .try_fold(parts[0].plan.ascending()?, |all, part| follow(all, part.plan.ascending()?))?,
        };
        Some((first.wrapping_add(self.offset), last.wrapping_add(self.offset)))
    }
}

/// A builder that joins plans end to end.
#[derive(Default)]
pub(crate) struct Joiner {
    parts: Vec<Part>,
    size: usize,
}

impl Joiner {
    pub fn push(&mut self, plan: Plan) {
        match (&plan.shape, self.parts.last_mut()) {
            _ if plan.size == 0 => {}
            (Shape::Runs(runs), _) if runs.len() <= INLINE_RUNS => {
                runs.iter().for_each(|run| self.push(Plan::run(run.offset, run.len).shifted(plan.offset)));
            }
            (Shape::Run, Some(Part { plan: last, .. }))
                if last.is_run() && last.offset.wrapping_add_unsigned(last.size) == plan.offset =>
            {
                last.size += plan.size;
                self.size += plan.size;
            }
            _ => {
                let before = self.size;
                self.size += plan.size;
                self.parts.push(Part { plan, before });
            }
        }
    }

    pub fn finish(self) -> Plan {
        let step = |pair: &[Part]| pair[1].plan.offset.wrapping_sub(pair[0].plan.offset);
        let parts = &self.parts[..];
        let shape = match parts {
            [] => return Plan::EMPTY,
            [only] => return only.plan.clone(),
            _ if !parts.iter().all(|part| part.plan.is_run()) => Shape::List(self.parts.into()),
            [first, ..]
                if parts
                    .windows(2)
                    .all(|pair| pair[1].plan.size == first.plan.size && step(pair) == step(parts)) =>
            {
                return first.plan.repeated(parts.len(), step(parts));
            }
            _ => Shape::Runs(
                parts
                    .iter()
                    .map(|Part { plan, before }| Run { offset: plan.offset, len: plan.size, before: *before })
                    .collect(),
            ),
        };
        Plan { offset: 0, size: self.size, shape }
    }
}
