//! Parts of arrays with several dimensions: `MPI_Type_create_subarray` and `_darray`.

use crate::{Datatype, Error, Result, times};

/// Which dimension varies fastest in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// The last.
    C,
    /// The first.
    Fortran,
}

/// One dimension of a subarray: `len` of `size` items, from `start`.
#[derive(Clone, Copy, Debug)]
pub struct Slab {
    pub size: usize,
    pub len: usize,
    pub start: usize,
}

/// How a dimension is dealt out, with the items in a block if that is not the default.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Distribution {
    None,
    Block(Option<usize>),
    Cyclic(Option<usize>),
}

/// One dimension of a distributed array.
#[derive(Clone, Copy, Debug)]
pub struct Spread {
    pub size: usize,
    pub distribution: Distribution,
    pub processes: usize,
}

/// Wraps `item` in each dimension, fastest first.
fn nest(
    dimensions: usize,
    order: Order,
    item: &Datatype,
    wrap: impl Fn(usize, &Datatype) -> Result<Datatype>,
) -> Result<Datatype> {
    if dimensions == 0 {
        return Err(Error::Argument("an array needs at least one dimension".into()));
    }
    (0..dimensions).try_fold(item.clone(), |inner, step| {
        wrap(if order == Order::C { dimensions - 1 - step } else { step }, &inner)
    })
}

impl Datatype {
    pub fn subarray(slabs: &[Slab], order: Order, item: &Datatype) -> Result<Datatype> {
        nest(slabs.len(), order, item, |dimension, inner| {
            let Slab { size, len, start } = slabs[dimension];
            if len > size || start > size - len {
                return Err(Error::Argument(format!(
                    "{len} items from {start} do not fit dimension {dimension}, whose size is {size}"
                )));
            }
            Datatype::hindexed([(len, times(start, inner.extent())?)], inner)?
                .resized(0, times(size, inner.extent())?)
        })
    }

    /// The share of process `rank` of `processes`, which form a row-major grid whatever `order` is.
    pub fn darray(
        processes: usize,
        rank: usize,
        spreads: &[Spread],
        order: Order,
        item: &Datatype,
    ) -> Result<Datatype> {
        if rank >= processes {
            return Err(Error::Argument(format!("rank {rank} is not among {processes} processes")));
        }
        let grid = spreads.iter().fold(1, |grid: usize, spread| grid.saturating_mul(spread.processes));
        if grid != processes {
            return Err(Error::Argument(format!("the process grid holds {grid} processes, not {processes}")));
        }
        let (mut coordinates, mut rest) = (vec![0; spreads.len()], rank);
        for (coordinate, spread) in coordinates.iter_mut().zip(spreads).rev() {
            (*coordinate, rest) = (rest % spread.processes, rest / spread.processes);
        }
        nest(spreads.len(), order, item, |dimension, inner| {
            let spread = spreads[dimension];
            spread.share(spread.block(dimension)?, coordinates[dimension], inner)
        })
    }
}

impl Spread {
    /// The block length of the cyclic distribution that equals this one.
    fn block(self, dimension: usize) -> Result<usize> {
        let Spread { size, distribution, processes } = self;
        let fault = match distribution {
            Distribution::Block(Some(0)) | Distribution::Cyclic(Some(0)) => "blocks of no items".into(),
            Distribution::Block(Some(block)) if block.saturating_mul(processes) < size => {
                format!("{processes} blocks of {block} items, which do not cover its {size}")
            }
            Distribution::Block(Some(block)) | Distribution::Cyclic(Some(block)) => return Ok(block),
            Distribution::Block(None) => return Ok(size.div_ceil(processes).max(1)),
            Distribution::Cyclic(None) => return Ok(1),
            Distribution::None => return Ok(size.max(1)),
        };
        Err(Error::Argument(format!("dimension {dimension} is dealt out in {fault}")))
    }

    fn share(self, block: usize, coordinate: usize, item: &Datatype) -> Result<Datatype> {
        let extent = item.extent();
        let first = block.saturating_mul(coordinate).min(self.size);
        let cycle = block.saturating_mul(self.processes);
        let (cycles, rest) = ((self.size - first) / cycle, (self.size - first) % cycle);
        let stride = if cycles == 0 { 0 } else { times(cycle, extent)? };
        let whole = Datatype::hvector(cycles, block.min(self.size), stride, item)?;
        let members =
            [(1, times(first, extent)?, &whole), (rest.min(block), times(self.size - rest, extent)?, item)];
        Datatype::joined(members.into_iter().map(Ok), false)?.resized(0, times(self.size, extent)?)
    }
}
