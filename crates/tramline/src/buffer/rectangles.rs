//! Views of several parts of one grid at once.

use std::ops::Range;

use bytemuck::Pod;

use super::Strided;
use crate::{Error, Result};

/// A range of rows and a range of columns.
type Rectangle = (Range<usize>, Range<usize>);
/// Views to send, and views to receive into.
type Views<'a, T, const S: usize, const R: usize> = ([Strided<&'a [T]>; S], [Strided<&'a mut [T]>; R]);

fn overlap((rows, columns): &Rectangle, (other_rows, other_columns): &Rectangle) -> bool {
    let meet = |a: &Range<usize>, b: &Range<usize>| a.start.max(b.start) < a.end.min(b.end);
    meet(rows, other_rows) && meet(columns, other_columns)
}

impl<'a, T: Pod> Strided<&'a mut [T]> {
    /// Views of different columns of a grid, which is stored row by row and has `width` items in each. So one can be
    /// sent while another is received.
    ///
    /// ```
    /// # tramline::launch(1, |world| {
    /// let mut grid = [1, 2, 3, 4, 5, 6];
    /// let [edge, mut halo] = tramline::Strided::columns(&mut grid, 3, [1, 0])?;
    /// world.send_recv(&edge, 0, &mut halo, 0, 0)?;
    /// assert_eq!(grid, [2, 2, 3, 5, 5, 6]);
    /// # Ok(()) }).unwrap();
    /// ```
    ///
    /// The grid is out of reach for as long as a view is in use:
    ///
    /// ```compile_fail,E0506
    /// fn race(world: &tramline::Comm, mut grid: [u8; 4]) -> tramline::Result<()> {
    ///     let [edge] = tramline::Strided::columns(&mut grid, 2, [0])?;
    ///     grid[0] = 1;
    ///     world.send(&edge, 0, 0)
    /// }
    /// ```
    pub fn columns<const N: usize>(
        grid: &'a mut [T],
        width: usize,
        columns: [usize; N],
    ) -> Result<[Self; N]> {
        let rows = 0..grid.len() / width.max(1);
        let rectangles = columns.map(|column| (rows.clone(), column..column.saturating_add(1)));
        Ok(Strided::rectangles(grid, width, [], rectangles)?.1)
    }

    /// As [`Strided::columns`], for rectangles that are each a range of rows and a range of columns. Those to send
    /// may overlap each other. One to receive into must overlap no other.
    ///
    /// ```
    /// # tramline::launch(1, |world| {
    /// let mut grid = [0, 0, 0, 0, 1, 2, 0, 3, 4];
    /// let (edges, borders) = ([(1..2, 1..3), (1..3, 1..2)], [(0..1, 1..3), (1..3, 0..1)]);
    /// let (edges, mut borders) = tramline::Strided::rectangles(&mut grid, 3, edges, borders)?;
    /// world.scope(|scope| {
    ///     borders.iter_mut().try_for_each(|border| scope.recv(border, 0, 0).map(drop))?;
    ///     edges.iter().try_for_each(|edge| scope.send(edge, 0, 0))
    /// })?;
    /// assert_eq!(grid, [0, 1, 2, 1, 1, 2, 3, 3, 4]);
    /// # Ok(()) }).unwrap();
    /// ```
    ///
    /// A view to send cannot be received into:
    ///
    /// ```compile_fail,E0277
    /// fn race(world: &tramline::Comm, grid: &mut [u8]) -> tramline::Result<tramline::Status> {
    ///     let ([mut edge], []) = tramline::Strided::rectangles(grid, 2, [(0..1, 0..1)], [])?;
    ///     world.recv(&mut edge, 0, 0)
    /// }
    /// ```
    pub fn rectangles<const S: usize, const R: usize>(
        grid: &'a mut [T],
        width: usize,
        to_send: [Rectangle; S],
        to_receive: [Rectangle; R],
    ) -> Result<Views<'a, T, S, R>> {
        let height = grid.len() / width.max(1);
        if height * width != grid.len() {
            return Err(Error::invalid(format!("{} items are not whole rows of {width}", grid.len())));
        }
        let fits = |range: &Range<usize>, len| range.start <= range.end && range.end <= len;
        let all = || to_receive.iter().chain(&to_send);
        for (index, one) in all().enumerate() {
            if !fits(&one.0, height) || !fits(&one.1, width) {
                return Err(Error::invalid(format!("{one:?} is not within {height} rows of {width} items")));
            } else if let Some(other) = to_receive.iter().take(index).find(|other| overlap(one, other)) {
                return Err(Error::invalid(format!(
                    "{one:?} overlaps {other:?}, which is to be received into"
                )));
            }
        }
        let start = grid.as_mut_ptr();
        let place = |(rows, columns): Rectangle| {
            (start.wrapping_add(rows.start * width + columns.start), rows.len(), columns.len(), width)
        };
        // SAFETY: the rectangles lie in the grid, which is borrowed mutably for `'a`, and one that can be written
        // overlaps no other.
        unsafe {
            let sent = to_send.map(place).map(|place| Strided::unchecked(place));
            Ok((sent, to_receive.map(place).map(|place| Strided::unchecked(place))))
        }
    }
}
