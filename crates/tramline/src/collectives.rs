//! Operations that every rank of a communicator calls.

use bytemuck::{Pod, Zeroable};
use tramline_bridge::{Call, Collective, Combine, Kind, Parts, Span};

use crate::buffer::{Memory, MemoryMut};
use crate::{BufferMut, Comm, Error, Reduce, Result};

const NOTHING: Parts = Parts::Even(Span { start: std::ptr::dangling_mut(), len: 0, blocks: 1, stride: 0 });

fn listed(spans: &[Span]) -> Parts {
    Parts::Listed(spans.as_ptr(), spans.len())
}

/// Zeroed vectors of these lengths, and their memory.
fn room_for<T: Pod>(lens: &[usize]) -> (Vec<Vec<T>>, Vec<Span>) {
    let mut parts: Vec<Vec<T>> = lens.iter().map(|&len| vec![Zeroable::zeroed(); len]).collect();
    let spans = parts.iter_mut().map(MemoryMut::span_mut).collect();
    (parts, spans)
}

/// Collectives. Every rank must call the same ones in the same order, with the same `root`. Where the name
/// has no `varied`, all ranks' parts must be equally long.
impl Comm {
    /// # Safety
    /// The parts must describe as much memory as `kind` uses, which the caller has borrowed, mutably if it is received
    /// into. A custom `combine` must be callable during the call.
    unsafe fn collective(
        &self,
        kind: Kind,
        root: usize,
        send: Parts,
        recv: Parts,
        combine: Combine,
    ) -> Result<()> {
        let (root, _turn) = (self.member(root)?, self.turn()?);
        // SAFETY: the collective is over when this returns, so it ends before the borrows do.
        unsafe { self.endpoint().call(Call::Collective(Collective { kind, root, send, recv, combine })) }
            .map(drop)
    }

    /// # Safety
    /// As for [`Comm::collective`].
    unsafe fn exchange(&self, kind: Kind, root: usize, send: Parts, recv: Parts) -> Result<()> {
        // SAFETY: the parts are as `collective` asks, and there is no function to call.
        unsafe { self.collective(kind, root, send, recv, Combine::Nothing) }
    }

    fn reduction<T: Pod>(&self, kind: Kind, root: usize, data: &mut [T], op: impl Reduce<T>) -> Result<()> {
        assert!(matches!(kind, Kind::Reduce | Kind::AllReduce | Kind::Scan | Kind::ExclusiveScan));
        // SAFETY: these kinds use one part, which is borrowed mutably, and `op` lends its function for the call.
        op.lend(|combine| unsafe {
            self.collective(kind, root, NOTHING, Parts::Even(data.span_mut()), combine)
        })
    }

    /// `whole` as a part of `part` bytes for each rank.
    fn divided(&self, whole: Span, part: usize) -> Result<Parts> {
        if part.checked_mul(self.size()) != Some(whole.len) {
            let (ranks, len) = (self.size(), whole.len);
            return Err(Error::invalid(format!(
                "{ranks} parts of {part} bytes do not make up a buffer of {len} bytes"
            )));
        }
        Ok(Parts::Even(Span::run(whole.start, part)))
    }

    /// The lengths and the memory of one part for each rank.
    fn one_each<T: Pod>(&self, parts: &[impl AsRef<[T]>]) -> Result<(Vec<usize>, Vec<Span>)> {
        if parts.len() != self.size() {
            return Err(Error::invalid(format!("there are {} parts for {} ranks", parts.len(), self.size())));
        }
        Ok(parts.iter().map(AsRef::as_ref).map(|part| (part.len(), part.span())).unzip())
    }

    /// Returns when every rank has called it.
    ///
    /// ```
    /// # tramline::launch(3, |world| {
    /// world.barrier()?;
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn barrier(&self) -> Result<()> {
        // SAFETY: a barrier uses no memory.
        unsafe { self.exchange(Kind::Barrier, 0, NOTHING, NOTHING) }
    }

    /// Copies the root's `data` to every rank's.
    ///
    /// ```
    /// # tramline::launch(3, |world| {
    /// let mut data = [world.rank(); 2];
    /// world.broadcast(&mut data, 2)?;
    /// assert_eq!(data, [2, 2]);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn broadcast(&self, data: &mut (impl BufferMut + ?Sized), root: usize) -> Result<()> {
        // SAFETY: each part is borrowed for the call, and a divided or listed buffer has one for every rank.
        unsafe { self.exchange(Kind::Broadcast, root, NOTHING, Parts::Even(data.span_mut())) }
    }

    /// Puts every rank's `part` in the root's `all`, in rank order. Other ranks' `all` is not looked at.
    ///
    /// ```
    /// # tramline::launch(3, |world| {
    /// let mut all = vec![9usize; 3];
    /// world.gather(&[world.rank()], &mut all, 0)?;
    /// assert_eq!(all, if world.rank() == 0 { [0, 1, 2] } else { [9; 3] });
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn gather<T: Pod>(&self, part: &[T], all: &mut [T], root: usize) -> Result<()> {
        let recv =
            if root == self.rank() { self.divided(all.span_mut(), size_of_val(part))? } else { NOTHING };
        // SAFETY: each part is borrowed for the call, and a divided or listed buffer has one for every rank.
        unsafe { self.exchange(Kind::Gather, root, Parts::Even(part.span()), recv) }
    }

    /// Gives the root every rank's part, and the others nothing.
    ///
    /// ```
    /// # tramline::launch(3, |world| {
    /// let parts = world.gather_varied(&vec![7u8; world.rank()], 1)?;
    /// assert_eq!(parts, if world.rank() == 1 { vec![vec![], vec![7], vec![7, 7]] } else { vec![] });
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn gather_varied<T: Pod>(&self, part: &[T], root: usize) -> Result<Vec<Vec<T>>> {
        let mut lens = vec![0; if root == self.rank() { self.size() } else { 0 }];
        self.gather(&[part.len()], &mut lens, root)?;
        let (parts, spans) = room_for(&lens);
        // SAFETY: each part is borrowed for the call, and a divided or listed buffer has one for every rank.
        unsafe { self.exchange(Kind::Gather, root, Parts::Even(part.span()), listed(&spans)) }.map(|()| parts)
    }

    /// Deals the root's `all` out to every rank's `part`, in rank order. Other ranks' `all` is not looked at.
    ///
    /// ```
    /// # tramline::launch(3, |world| {
    /// let mut part = [0];
    /// world.scatter(&[10, 11, 12], &mut part, 0)?;
    /// assert_eq!(part, [10 + world.rank()]);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn scatter<T: Pod>(&self, all: &[T], part: &mut [T], root: usize) -> Result<()> {
        let send = if root == self.rank() { self.divided(all.span(), size_of_val(part))? } else { NOTHING };
        // SAFETY: each part is borrowed for the call, and a divided or listed buffer has one for every rank.
        unsafe { self.exchange(Kind::Scatter, root, send, Parts::Even(part.span_mut())) }
    }

    /// Gives each rank its part of the root's `parts`. Other ranks' `parts` are not looked at.
    ///
    /// ```
    /// # tramline::launch(2, |world| {
    /// let part = world.scatter_varied(&["one", "three"], 0)?;
    /// assert_eq!(part, ["one", "three"][world.rank()].as_bytes());
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn scatter_varied<T: Pod>(&self, parts: &[impl AsRef<[T]>], root: usize) -> Result<Vec<T>> {
        let (lens, spans) = if root == self.rank() { self.one_each(parts)? } else { Default::default() };
        let mut len = [0];
        self.scatter(&lens, &mut len, root)?;
        let mut part = vec![Zeroable::zeroed(); len[0]];
        // SAFETY: each part is borrowed for the call, and a divided or listed buffer has one for every rank.
        unsafe { self.exchange(Kind::Scatter, root, listed(&spans), Parts::Even(part.span_mut())) }
            .map(|()| part)
    }

    /// Puts every rank's `part` in every rank's `all`, in rank order.
    ///
    /// ```
    /// # tramline::launch(3, |world| {
    /// let mut all = [0; 3];
    /// world.all_gather(&[world.rank()], &mut all)?;
    /// assert_eq!(all, [0, 1, 2]);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn all_gather<T: Pod>(&self, part: &[T], all: &mut [T]) -> Result<()> {
        // SAFETY: each part is borrowed for the call, and a divided or listed buffer has one for every rank.
        unsafe {
            self.exchange(
                Kind::AllGather,
                0,
                Parts::Even(part.span()),
                self.divided(all.span_mut(), size_of_val(part))?,
            )
        }
    }

    /// Gives every rank's part.
    ///
    /// ```
    /// # tramline::launch(3, |world| {
    /// assert_eq!(world.all_gather_varied(&vec![7u8; world.rank()])?, [vec![], vec![7], vec![7, 7]]);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn all_gather_varied<T: Pod>(&self, part: &[T]) -> Result<Vec<Vec<T>>> {
        let mut lens = vec![0; self.size()];
        self.all_gather(&[part.len()], &mut lens)?;
        let (parts, spans) = room_for(&lens);
        // SAFETY: each part is borrowed for the call, and a divided or listed buffer has one for every rank.
        unsafe { self.exchange(Kind::AllGather, 0, Parts::Even(part.span()), listed(&spans)) }.map(|()| parts)
    }

    /// Sends the `r`th part of `send` to rank `r`, and puts what comes from it in the `r`th part of `recv`.
    ///
    /// ```
    /// # tramline::launch(2, |world| {
    /// let mut column = [0; 2];
    /// world.all_to_all(&[[1, 2], [3, 4]][world.rank()], &mut column)?;
    /// assert_eq!(column, [[1, 3], [2, 4]][world.rank()]);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn all_to_all<T: Pod>(&self, send: &[T], recv: &mut [T]) -> Result<()> {
        let part = send.len() / self.size() * size_of::<T>();
        // SAFETY: each part is borrowed for the call, and a divided or listed buffer has one for every rank.
        unsafe {
            self.exchange(
                Kind::AllToAll,
                0,
                self.divided(send.span(), part)?,
                self.divided(recv.span_mut(), part)?,
            )
        }
    }

    /// Sends `parts[r]` to rank `r`, and gives what came from each.
    ///
    /// ```
    /// # tramline::launch(2, |world| {
    /// let got = world.all_to_all_varied(&[vec![], vec![world.rank(); 2]])?;
    /// assert_eq!(got.concat(), if world.rank() == 1 { vec![0, 0, 1, 1] } else { vec![] });
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn all_to_all_varied<T: Pod>(&self, parts: &[impl AsRef<[T]>]) -> Result<Vec<Vec<T>>> {
        let ((offered, send), mut lens) = (self.one_each(parts)?, vec![0; self.size()]);
        self.all_to_all(&offered, &mut lens)?;
        let (parts, recv) = room_for(&lens);
        // SAFETY: each part is borrowed for the call, and a divided or listed buffer has one for every rank.
        unsafe { self.exchange(Kind::AllToAll, 0, listed(&send), listed(&recv)) }.map(|()| parts)
    }

    /// Combines all ranks' `data`, item by item, into the root's. The others' stays as it is.
    ///
    /// ```
    /// # tramline::launch(3, |world| {
    /// let mut data = [1, world.rank()];
    /// world.reduce(&mut data, tramline::Sum, 0)?;
    /// assert_eq!(data, if world.rank() == 0 { [3, 3] } else { [1, world.rank()] });
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn reduce<T: Pod>(&self, data: &mut [T], op: impl Reduce<T>, root: usize) -> Result<()> {
        self.reduction(Kind::Reduce, root, data, op)
    }

    /// Combines all ranks' `data`, item by item, into every rank's.
    ///
    /// ```
    /// # tramline::launch(3, |world| {
    /// let mut flags = [1u8 << world.rank()];
    /// world.all_reduce(&mut flags, |a: u8, b: u8| a | b)?;
    /// assert_eq!(flags, [0b111]);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn all_reduce<T: Pod>(&self, data: &mut [T], op: impl Reduce<T>) -> Result<()> {
        self.reduction(Kind::AllReduce, 0, data, op)
    }

    /// Combines all ranks' `all`, item by item, and deals the result out to their `part`s.
    ///
    /// ```
    /// # tramline::launch(2, |world| {
    /// let mut part = [0];
    /// world.reduce_scatter(&[1, 10], &mut part, tramline::Sum)?;
    /// assert_eq!(part, [[2, 20][world.rank()]]);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn reduce_scatter<T: Pod>(&self, all: &[T], part: &mut [T], op: impl Reduce<T>) -> Result<()> {
        self.divided(all.span(), size_of_val(part))?;
        op.lend(|combine| {
            // SAFETY: `all` has a part for every rank, and both buffers are borrowed for the call.
            unsafe {
                self.collective(
                    Kind::ReduceScatter,
                    0,
                    Parts::Even(all.span()),
                    Parts::Even(part.span_mut()),
                    combine,
                )
            }
        })
    }

    /// Replaces `data` by the combination of this rank's and all lower ranks'.
    ///
    /// ```
    /// # tramline::launch(3, |world| {
    /// let mut count = [1];
    /// world.scan(&mut count, tramline::Sum)?;
    /// assert_eq!(count, [world.rank() + 1]);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn scan<T: Pod>(&self, data: &mut [T], op: impl Reduce<T>) -> Result<()> {
        self.reduction(Kind::Scan, 0, data, op)
    }

    /// Replaces `data` by the combination of all lower ranks'. Rank 0's stays as it is.
    ///
    /// ```
    /// # tramline::launch(3, |world| {
    /// let mut offset = [10];
    /// world.exclusive_scan(&mut offset, tramline::Sum)?;
    /// assert_eq!(offset, [[10, 10, 20][world.rank()]]);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn exclusive_scan<T: Pod>(&self, data: &mut [T], op: impl Reduce<T>) -> Result<()> {
        self.reduction(Kind::ExclusiveScan, 0, data, op)
    }
}
