//! Collectives on serde values.
//!
//! A rank whose value cannot be serialized still takes part, with no bytes. So it gets its error, those that wait for
//! the value get another, and nobody hangs.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::values::{decode, encode};
use crate::{Comm, Error, Result};

/// The value from each rank.
fn decode_each<T: DeserializeOwned>(parts: Vec<Vec<u8>>) -> Result<Vec<T>> {
    parts.into_iter().enumerate().map(|(source, bytes)| decode(&bytes, source)).collect()
}

/// Runs `collective` on the bytes of a value.
fn with_bytes<R>(bytes: Result<Vec<u8>>, collective: impl FnOnce(&[u8]) -> Result<R>) -> Result<R> {
    let result = collective(bytes.as_deref().unwrap_or_default());
    bytes.and(result)
}

/// Runs `collective` on the bytes of `values`, of which there must be `count`.
fn with_parts<T: Serialize, R>(
    values: &[T],
    count: usize,
    collective: impl FnOnce(&[Vec<u8>]) -> Result<R>,
) -> Result<R> {
    let parts: Result<Vec<_>> = match values.len() {
        len if len == count => values.iter().map(encode).collect(),
        len => Err(Error::invalid(format!("there are {len} values for {count} ranks"))),
    };
    let result = collective(parts.as_ref().unwrap_or(&vec![Vec::new(); count]));
    parts.and(result)
}

/// Collectives on serde values, such as strings, maps and enums.
impl Comm {
    /// Gives every rank the root's `value`. Other ranks' `value` is not looked at.
    ///
    /// ```
    /// # tramline::launch(3, |world| {
    /// let name = (world.rank() == 0).then(|| "mesh".to_owned());
    /// assert_eq!(world.broadcast_value(name.as_ref(), 0)?, "mesh");
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn broadcast_value<T: Serialize + DeserializeOwned>(
        &self,
        value: Option<&T>,
        root: usize,
    ) -> Result<T> {
        let bytes = match value {
            _ if root != self.rank() => Ok(Vec::new()),
            Some(value) => encode(value),
            None => Err(Error::invalid("the root of a broadcast needs a value")),
        };
        decode(&with_bytes(bytes, |bytes| self.broadcast_varied(bytes, root))?, root)
    }

    /// Gives the root every rank's `value`, and the others nothing.
    ///
    /// ```
    /// # tramline::launch(2, |world| {
    /// let names = world.gather_values(&format!("r{}", world.rank()), 0)?;
    /// assert_eq!(names, if world.rank() == 0 { vec!["r0", "r1"] } else { vec![] });
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn gather_values<T: Serialize + DeserializeOwned>(&self, value: &T, root: usize) -> Result<Vec<T>> {
        decode_each(with_bytes(encode(value), |bytes| self.gather_varied(bytes, root))?)
    }

    /// Gives each rank its one of the root's `values`. Other ranks' `values` are not looked at.
    ///
    /// ```
    /// # tramline::launch(2, |world| {
    /// assert_eq!(world.scatter_values(&[Some(true), None], 0)?, [Some(true), None][world.rank()]);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn scatter_values<T: Serialize + DeserializeOwned>(&self, values: &[T], root: usize) -> Result<T> {
        let (values, count) = if root == self.rank() { (values, self.size()) } else { (&[][..], 0) };
        decode(&with_parts(values, count, |parts| self.scatter_varied(parts, root))?, root)
    }

    /// Gives every rank's `value`.
    ///
    /// ```
    /// # tramline::launch(2, |world| {
    /// assert_eq!(world.all_gather_values(&(world.rank() == 1))?, [false, true]);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn all_gather_values<T: Serialize + DeserializeOwned>(&self, value: &T) -> Result<Vec<T>> {
        decode_each(with_bytes(encode(value), |bytes| self.all_gather_varied(bytes))?)
    }

    /// Sends `values[r]` to rank `r`, and gives what came from each.
    ///
    /// ```
    /// # tramline::launch(2, |world| {
    /// let got = world.all_to_all_values(&[['a', 'b'], ['c', 'd']][world.rank()])?;
    /// assert_eq!(got, [['a', 'c'], ['b', 'd']][world.rank()]);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn all_to_all_values<T: Serialize + DeserializeOwned>(&self, values: &[T]) -> Result<Vec<T>> {
        decode_each(with_parts(values, self.peers(), |parts| self.all_to_all_varied(parts))?)
    }

    /// Gives the root the combination of all ranks' values, in rank order. The root gathers and combines them all.
    ///
    /// ```
    /// # tramline::launch(3, |world| {
    /// let digits = world.reduce_value(&world.rank().to_string(), |a, b| a + &b, 0)?;
    /// assert_eq!(digits.as_deref(), (world.rank() == 0).then_some("012"));
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn reduce_value<T>(&self, value: &T, op: impl FnMut(T, T) -> T, root: usize) -> Result<Option<T>>
    where
        T: Serialize + DeserializeOwned,
    {
        Ok(self.gather_values(value, root)?.into_iter().reduce(op))
    }

    /// As [`Comm::reduce_value`] to rank 0, which then gives every rank the result.
    ///
    /// ```
    /// # tramline::launch(3, |world| {
    /// assert_eq!(world.all_reduce_value(&world.rank().to_string(), |a, b| a + &b)?, "012");
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn all_reduce_value<T>(&self, value: &T, op: impl FnMut(T, T) -> T) -> Result<T>
    where
        T: Serialize + DeserializeOwned,
    {
        let reduced = self.reduce_value(value, op, 0);
        let shared = self.broadcast_value(reduced.as_ref().ok().and_then(Option::as_ref), 0);
        reduced.and(shared)
    }
}
