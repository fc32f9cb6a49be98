//! Cartesian topologies, in row-major order.

use super::{Kind, Topology, arrange, place_in};
use crate::{Channel, Class, Comm, Error, PROC_NULL, Result};

/// A Cartesian topology.
#[derive(Clone)]
pub struct Grid {
    axes: Vec<Axis>,
    size: usize,
}

/// One dimension of a grid.
#[derive(Clone, Copy)]
struct Axis {
    len: usize,
    periodic: bool,
    /// The difference in rank between neighbours.
    stride: usize,
}

impl Axis {
    fn coordinate(self, rank: usize) -> usize {
        rank / self.stride % self.len
    }

    fn wrap(self, coordinate: i64) -> Option<usize> {
        let wrapped = coordinate.rem_euclid(self.len as i64);
        (self.periodic || wrapped == coordinate).then_some(wrapped as usize)
    }

    fn step(self, rank: usize, steps: i64) -> i32 {
        let from = self.coordinate(rank);
        let moved = self.wrap(from as i64 + steps).map(|to| rank - from * self.stride + to * self.stride);
        moved.map_or(PROC_NULL, |rank| rank as i32)
    }
}

impl Grid {
    /// From each dimension's length, and whether it wraps round.
    pub fn new(dims: impl DoubleEndedIterator<Item = (i32, bool)>) -> Result<Grid> {
        let (mut axes, mut size) = (Vec::new(), 1usize);
        for (len, periodic) in dims.rev() {
            if len <= 0 {
                return Err(Error::new(Class::Dims, format!("a dimension of {len} is not positive")));
            }
            axes.push(Axis { len: len as usize, periodic, stride: size });
            size = size.saturating_mul(len as usize);
        }
        axes.reverse();
        Ok(Grid { axes, size })
    }

    /// The number of ranks.
    pub fn size(&self) -> usize {
        self.size
    }

    /// Each dimension's length, and whether it wraps round.
    pub fn dims(&self) -> impl ExactSizeIterator<Item = (i32, bool)> + '_ {
        self.axes.iter().map(|axis| (axis.len as i32, axis.periodic))
    }

    pub fn coordinates(&self, rank: i32) -> Result<impl ExactSizeIterator<Item = i32> + '_> {
        if rank as usize >= self.size {
            return Err(Error::new(
                Class::Rank,
                format!("there is no rank {rank} in a grid of {}", self.size),
            ));
        }
        Ok(self.axes.iter().map(move |axis| axis.coordinate(rank as usize) as i32))
    }

    /// `coordinates` has one for each dimension.
    pub fn rank_at(&self, coordinates: &[i32]) -> Result<i32> {
        let offsets = self.axes.iter().zip(coordinates).map(|(axis, &coordinate)| {
            axis.wrap(coordinate.into()).map(|wrapped| (wrapped * axis.stride) as i32).ok_or_else(|| {
                let message = format!(
                    "coordinate {coordinate} is outside a dimension of {} that is not periodic",
                    axis.len
                );
                Error::new(Class::Arg, message)
            })
        });
        offsets.sum()
    }

    /// The ranks `steps` before and after `rank` along a dimension, or `PROC_NULL`.
    pub fn shift(&self, rank: usize, dimension: i32, steps: i32) -> Result<[i32; 2]> {
        let axis = self.axes.get(dimension as usize).ok_or_else(|| {
            Error::new(
                Class::Arg,
                format!("there is no dimension {dimension} in a grid of {}", self.axes.len()),
            )
        })?;
        Ok([-i64::from(steps), steps.into()].map(|steps| axis.step(rank, steps)))
    }

    fn view(self, rank: usize) -> Topology {
        let neighbors =
            self.axes.iter().flat_map(|axis| [-1, 1].map(|steps| axis.step(rank, steps))).collect();
        Topology::symmetric(Kind::Grid(self), neighbors)
    }
}

/// Lays the grid over the channel's first ranks.
pub async fn grid(channel: Channel<'_>, grid: Grid) -> Result<Option<Comm>> {
    place_in(channel.comm(), grid.size)?;
    arrange(channel, (0..grid.size).collect(), |rank| grid.view(rank)).await
}

/// The grid through this rank along the dimensions that `keep` names. It has a flag for each dimension.
pub async fn subgrid(channel: Channel<'_>, keep: &[bool]) -> Result<Comm> {
    let whole = channel.comm().require_grid()?;
    let kept = || whole.axes.iter().zip(keep).filter(|(_, keep)| **keep).map(|(axis, _)| axis);
    let part = Grid::new(kept().map(|axis| (axis.len as i32, axis.periodic)))?;
    let origin =
        channel.rank() - kept().map(|axis| axis.coordinate(channel.rank()) * axis.stride).sum::<usize>();
    let offset =
        |rank| kept().zip(&part.axes).map(|(old, new)| new.coordinate(rank) * old.stride).sum::<usize>();
    let ranks = (0..part.size).map(|rank| origin + offset(rank)).collect();
    Ok(arrange(channel, ranks, |rank| part.view(rank)).await?.expect("a rank is in its own subgrid"))
}
