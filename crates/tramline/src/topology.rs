//! Ranks laid out as a grid or a graph.

use std::fmt;
use std::ops::Deref;

use tramline_runtime::topology::{self, Edge, fill_dims};
use tramline_runtime::{PROC_NULL, note_call};

use crate::comm::{Core, Handle};
use crate::group::narrowed;
use crate::messages::checked_tag;
use crate::object::{List, Slice, call};
use crate::{Buffer, BufferMut, Comm, Error, Result, Status};

/// A communicator with a Cartesian topology. Ranks run through it in row-major order.
///
/// It dereferences to its [`Comm`], whose neighbours are the lower and then the upper one in each dimension.
///
/// ```
/// # tramline::launch(6, |world| {
/// let grid = world.grid(&[0, 0], &[true, false])?;
/// assert_eq!(grid.dims(), [3, 2]);
/// assert_eq!(grid.coordinates(grid.rank())?, [world.rank() / 2, world.rank() % 2]);
/// # Ok(()) }).unwrap();
/// ```
#[derive(Clone)]
pub struct Grid {
    comm: Comm,
    shape: topology::Grid,
}

impl Deref for Grid {
    type Target = Comm;

    fn deref(&self) -> &Comm {
        &self.comm
    }
}

/// A rank of the runtime's, which may stand for none.
fn present(rank: i32) -> Option<usize> {
    (rank != PROC_NULL).then_some(rank as usize)
}

impl Grid {
    fn require_one_each(&self, count: usize, what: &str) -> Result<()> {
        match self.shape.dims().len() {
            dims if dims == count => Ok(()),
            dims => Err(Error::invalid(format!("there are {count} {what} for {dims} dimensions"))),
        }
    }

    /// The ranks `steps` before and after this one.
    fn around(&self, dimension: usize, steps: i32) -> Result<[i32; 2]> {
        self.shape.shift(self.rank(), dimension.try_into().unwrap_or(i32::MAX), steps).map_err(Error::of)
    }

    /// Each dimension's length.
    ///
    /// ```
    /// # tramline::launch(4, |world| {
    /// assert_eq!(world.grid(&[1, 0], &[false; 2])?.dims(), [1, 4]);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn dims(&self) -> Vec<usize> {
        self.shape.dims().map(|(len, _)| len as usize).collect()
    }

    /// Whether each dimension wraps round.
    ///
    /// ```
    /// # tramline::launch(1, |world| {
    /// assert_eq!(world.grid(&[1, 1], &[true, false])?.periodic(), [true, false]);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn periodic(&self) -> Vec<bool> {
        self.shape.dims().map(|(_, periodic)| periodic).collect()
    }

    /// Where `rank` lies.
    ///
    /// ```
    /// # tramline::launch(4, |world| {
    /// assert_eq!(world.grid(&[2, 2], &[false; 2])?.coordinates(2)?, [1, 0]);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn coordinates(&self, rank: usize) -> Result<Vec<usize>> {
        let coordinates = self.shape.coordinates(self.member(rank)?).map_err(Error::of)?;
        Ok(coordinates.map(|coordinate| coordinate as usize).collect())
    }

    /// The rank at these coordinates. They wrap round in a periodic dimension, and must lie within any other.
    ///
    /// ```
    /// # tramline::launch(4, |world| {
    /// assert_eq!(world.grid(&[2, 2], &[true, false])?.rank_at(&[-1, 1])?, 3);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn rank_at(&self, coordinates: &[i32]) -> Result<usize> {
        self.require_one_each(coordinates.len(), "coordinates")?;
        Ok(self.shape.rank_at(coordinates).map_err(Error::of)? as usize)
    }

    /// The rank `steps` from this one along a dimension, unless that is beyond the edge.
    ///
    /// To a receive, `None` means any rank. So leave the receive out at an edge, or use [`Grid::shift`].
    ///
    /// ```
    /// # tramline::launch(3, |world| {
    /// assert_eq!(world.grid(&[3], &[false])?.neighbor(0, -1)?, world.rank().checked_sub(1));
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn neighbor(&self, dimension: usize, steps: i32) -> Result<Option<usize>> {
        Ok(present(self.around(dimension, steps)?[1]))
    }

    /// Sends `out` to the rank `steps` further along a dimension, and receives `into` from the rank as far back. What
    /// would cross an edge is left out. Gives the status of the receive, if there is one.
    ///
    /// ```
    /// # tramline::launch(3, |world| {
    /// let mut halo = [9usize];
    /// world.grid(&[3], &[false])?.shift(0, 1, &[world.rank()], &mut halo, 0)?;
    /// assert_eq!(halo, [[9, 0, 1][world.rank()]]);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn shift(
        &self,
        dimension: usize,
        steps: i32,
        out: &(impl Buffer + ?Sized),
        into: &mut (impl BufferMut + ?Sized),
        tag: u32,
    ) -> Result<Option<Status>> {
        let [from, to] = self.around(dimension, steps)?;
        let status = self.exchange(Some(out), to, into, from, checked_tag(tag)?)?;
        Ok(present(from).map(|_| status))
    }

    /// The grid through this rank along the dimensions that `keep` marks, such as its row. Collective.
    ///
    /// ```
    /// # tramline::launch(4, |world| {
    /// let row = world.grid(&[2, 2], &[false; 2])?.subgrid(&[false, true])?;
    /// assert_eq!(row.all_gather_one(world.rank())?, [[0, 1], [2, 3]][world.rank() / 2]);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn subgrid(&self, keep: &[bool]) -> Result<Grid> {
        self.require_one_each(keep.len(), "flags")?;
        let kept: Vec<_> =
            self.shape.dims().zip(keep).filter(|(_, keep)| **keep).map(|(dim, _)| dim).collect();
        let shape = topology::Grid::new(kept.into_iter()).map_err(Error::of)?;
        let (keep, _turn) = (Slice::new(keep), self.turn()?);
        let part = call!(self.core(), "subgrid", |comm: &Core, keep: Slice<bool>| -> Result<Handle> {
            note_call(&"subgrid");
            comm.collectively(|channel| topology::subgrid(channel, &keep)).map(Handle::new)
        })?;
        Ok(Grid { comm: Comm::new(part), shape })
    }
}

impl fmt::Debug for Grid {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Grid").field("rank", &self.rank()).field("dims", &self.dims()).finish()
    }
}

impl Comm {
    /// Lays all ranks out as a grid, in which they keep their numbers. Collective.
    ///
    /// `dims` has each dimension's length, and `periodic` says whether it wraps round. Lengths of 0 are chosen, as
    /// nearly equal as can be.
    ///
    /// ```
    /// # tramline::launch(4, |world| {
    /// assert_eq!(world.grid(&[0, 0], &[true; 2])?.dims(), [2, 2]);
    /// assert!(world.grid(&[3], &[true]).is_err());
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn grid(&self, dims: &[usize], periodic: &[bool]) -> Result<Grid> {
        let mut dims = narrowed(dims);
        fill_dims(self.size() as i32, &mut dims).map_err(Error::of)?;
        let shape =
            topology::Grid::new(dims.iter().copied().zip(periodic.iter().copied())).map_err(Error::of)?;
        if dims.len() != periodic.len() {
            return Err(Error::invalid(format!(
                "there are {} flags for {} dimensions",
                periodic.len(),
                dims.len()
            )));
        }
        let (dims, periodic, _turn) = (Slice::new(&dims), Slice::new(periodic), self.turn()?);
        let made = call!(self.core(), "grid", |comm: &Core,
                                               dims: Slice<i32>,
                                               periodic: Slice<bool>|
         -> Result<Handle> {
            note_call(&"grid");
            let shape = topology::Grid::new(dims.iter().copied().zip(periodic.iter().copied()))?;
            let made = comm.collectively(|channel| topology::grid(channel, shape))?;
            Ok(Handle::new(made.expect("the grid has a place for every rank")))
        })?;
        Ok(Grid { comm: Comm::new(made), shape })
    }

    /// A communicator of the same ranks, in which this one receives from `sources` and sends to `destinations` in
    /// neighbour collectives. Both ends must name an edge. Collective.
    ///
    /// ```
    /// # tramline::launch(3, |world| {
    /// let star = if world.rank() == 0 { world.graph(&[1, 2], &[])? } else { world.graph(&[], &[0])? };
    /// let got = star.neighbor_all_gather_varied(&[world.rank()])?.concat();
    /// assert_eq!(got, if world.rank() == 0 { vec![1, 2] } else { vec![] });
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn graph(&self, sources: &[usize], destinations: &[usize]) -> Result<Comm> {
        let (sources, destinations, _turn) = (narrowed(sources), narrowed(destinations), self.turn()?);
        let (from, to) = (Slice::new(&sources), Slice::new(&destinations));
        let made =
            call!(self.core(), "graph", |comm: &Core, from: Slice<i32>, to: Slice<i32>| -> Result<Handle> {
                note_call(&"graph");
                let own = Edge { source: comm.rank() as i32, destination: comm.rank() as i32, weight: 1 };
                let incoming: Vec<_> = from.iter().map(|&source| Edge { source, ..own }).collect();
                let outgoing: Vec<_> = to.iter().map(|&destination| Edge { destination, ..own }).collect();
                comm.collectively(|channel| topology::adjacent(channel, &incoming, &outgoing, false))
                    .map(Handle::new)
            });
        made.map(Comm::new)
    }

    fn neighbors(&self, incoming: bool) -> Result<Vec<Option<usize>>> {
        let ranks = call!(self.core(), "neighbors", |comm: &Core, incoming: bool| -> Result<List<i32>> {
            let topology = comm.require_topology()?;
            Ok(if incoming { topology.sources() } else { topology.destinations() }.iter().copied().collect())
        })?;
        Ok(ranks.iter().copied().map(present).collect())
    }

    /// The ranks that this one receives from in a neighbour collective. `None` is beyond a grid's edge.
    ///
    /// ```
    /// # tramline::launch(2, |world| {
    /// assert_eq!(world.grid(&[2], &[false])?.sources()?, [[None, Some(1)], [Some(0), None]][world.rank()]);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn sources(&self) -> Result<Vec<Option<usize>>> {
        self.neighbors(true)
    }

    /// The ranks that this one sends to in a neighbour collective.
    ///
    /// ```
    /// # tramline::launch(1, |world| {
    /// assert_eq!(world.graph(&[0], &[0])?.destinations()?, [Some(0)]);
    /// assert!(world.destinations().is_err());
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn destinations(&self) -> Result<Vec<Option<usize>>> {
        self.neighbors(false)
    }
}
