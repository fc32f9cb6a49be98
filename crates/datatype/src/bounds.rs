//! How far a type map reaches: its `lb`, `ub` and extent.

use crate::{Error, Result, times};

/// The extremes of a type map, from which its bounds and extents follow.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Bounds {
    /// The first byte of data, and the one after the last.
    pub data: Option<(isize, isize)>,
    /// Where the last structure's padding ends.
    pub padding: Option<isize>,
    /// The least lower marker. Markers stick: they bound every type that is built from this one.
    pub lower: Option<isize>,
    /// The greatest upper marker.
    pub upper: Option<isize>,
    /// The strictest alignment among the elements.
    pub align: usize,
}

fn either<T>(a: Option<T>, b: Option<T>, both: impl Fn(T, T) -> T) -> Option<T> {
    a.into_iter().chain(b).reduce(both)
}

fn add(a: isize, b: isize) -> Result<isize> {
    a.checked_add(b).ok_or(Error::Overflow)
}

fn distance(low: isize, high: isize) -> Result<isize> {
    high.checked_sub(low).ok_or(Error::Overflow)
}

impl Bounds {
    pub const EMPTY: Bounds = Bounds { data: None, padding: None, lower: None, upper: None, align: 1 };

    /// The bounds of `count` copies, `stride` apart, the first of which is at `offset`.
    pub fn placed(self, offset: isize, count: usize, stride: isize) -> Result<Bounds> {
        let Some(steps) = count.checked_sub(1) else { return Ok(Bounds::EMPTY) };
        let last = add(offset, times(steps, stride)?)?;
        let (down, up) = (offset.min(last), offset.max(last));
        Ok(Bounds {
            data: self.data.map(|(low, high)| Ok((add(low, down)?, add(high, up)?))).transpose()?,
            padding: self.padding.map(|at| add(at, up)).transpose()?,
            lower: self.lower.map(|at| add(at, down)).transpose()?,
            upper: self.upper.map(|at| add(at, up)).transpose()?,
            align: self.align,
        })
    }

    pub fn union(self, other: Bounds) -> Bounds {
        Bounds {
            data: either(self.data, other.data, |a, b| (a.0.min(b.0), a.1.max(b.1))),
            padding: either(self.padding, other.padding, isize::max),
            lower: either(self.lower, other.lower, isize::min),
            upper: either(self.upper, other.upper, isize::max),
            align: self.align.max(other.align),
        }
    }

    /// Rounds the extent up to the alignment, unless a marker fixes it. The standard's formula does
    /// this to every type, but programs rely on MPICH's way, which is to pad structures alone.
    pub fn padded(self) -> Result<Bounds> {
        if self.upper.is_some() || self.data.is_none() {
            return Ok(self);
        }
        let (lb, extent) = self.resolve()?;
        let end = add(lb + extent, extent.wrapping_neg().rem_euclid(self.align as isize))?;
        Ok(Bounds { padding: Some(end), ..self })
    }

    /// The lower bound and the extent. Also checks that the upper bound and the true extent fit.
    pub fn resolve(self) -> Result<(isize, isize)> {
        let (low, high) = self.data.unzip();
        distance(low.unwrap_or(0), high.unwrap_or(0))?;
        let lb = self.lower.or(either(low, self.upper, isize::min)).unwrap_or(0);
        let ub = self.upper.unwrap_or(high.max(self.padding).map_or(lb, |end| end.max(lb)));
        Ok((lb, distance(lb, ub)?))
    }
}
