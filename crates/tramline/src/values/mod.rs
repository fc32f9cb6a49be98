//! Messages of serde values.

mod decoder;
mod encoder;
mod format;

use std::any::type_name;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Comm, Error, ErrorKind, Result, Status};

/// The bytes of a value.
pub(crate) fn encode<T: Serialize + ?Sized>(value: &T) -> Result<Vec<u8>> {
    encoder::encode(value)
        .map_err(|error| Error::invalid(format!("cannot send a {}: {error}", type_name::<T>())))
}

/// The value in the bytes that came from `source`.
pub(crate) fn decode<T: DeserializeOwned>(bytes: &[u8], source: usize) -> Result<T> {
    decoder::decode(bytes).map_err(|error| {
        let message = format!("what rank {source} sent is no {}: {error}", type_name::<T>());
        Error::new(ErrorKind::InvalidData, message, Some(source))
    })
}

impl Comm {
    /// Sends any serde value, whatever attributes its type has. One that cannot be serialized, or nests more
    /// than 2048 deep, is an error here, and nothing is sent.
    ///
    /// In no format can serde read a `u128` or an `i128` under `tag`, `untagged` or `flatten`. The first is an error
    /// here too. The other two leave no trace in what serde writes, so only the receiver can fail.
    ///
    /// ```
    /// # tramline::launch(1, |world| {
    /// world.send_value(&("grid", [4, 4]), 0, 0)?;
    /// assert_eq!(world.recv_value::<(String, [i32; 2])>(0, 0)?.0, ("grid".into(), [4, 4]));
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn send_value<T: Serialize + ?Sized>(&self, value: &T, to: usize, tag: u32) -> Result<()> {
        self.send(&encode(value)?, to, tag)
    }

    /// Receives what [`Comm::send_value`] sent.
    ///
    /// ```
    /// # tramline::launch(1, |world| {
    /// world.send(&[0xffu8], 0, 0)?;
    /// assert_eq!(world.recv_value::<String>(0, 0).unwrap_err().kind(), tramline::ErrorKind::InvalidData);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn recv_value<T: DeserializeOwned>(
        &self,
        from: impl Into<Option<usize>>,
        tag: impl Into<Option<u32>>,
    ) -> Result<(T, Status)> {
        let (bytes, status) = self.recv_vec::<u8>(from, tag)?;
        Ok((decode(&bytes, status.source)?, status))
    }
}
