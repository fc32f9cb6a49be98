//! Typed values that ranks publish through the launcher.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use serde::Serialize;
use serde::de::DeserializeOwned;
use tramline_bootstrap::{Bootstrap, ProcessName, Round, decode, encode};

use crate::Result;
use crate::startup::failure;

/// The values of one round that this rank has needed so far. Each is looked up once.
pub struct Exchange<T> {
    round: Round,
    values: HashMap<u32, T>,
}

impl<T: Serialize + DeserializeOwned> Exchange<T> {
    /// Publishes this rank's value, if it has one, and returns when every rank has called this.
    pub fn new(job: &dyn Bootstrap, value: Option<T>) -> Result<Exchange<T>> {
        let bytes = value.as_ref().map(encode).transpose().map_err(failure)?;
        let round = job.publish(bytes.as_deref()).map_err(failure)?;
        Ok(Exchange { round, values: value.map(|value| (job.name().rank, value)).into_iter().collect() })
    }

    /// Whether the rank's value has been looked up.
    pub fn has(&self, rank: u32) -> bool {
        self.values.contains_key(&rank)
    }

    /// The value of a rank that has published one.
    pub fn get(&mut self, job: &dyn Bootstrap, rank: u32) -> Result<&T> {
        self.get_with(job, rank, |bytes| {
            decode(bytes).map_err(|error| failure(format!("from rank {rank}: {error}")))
        })
    }

    /// As [`Exchange::get`], with another way to decode the value.
    pub fn get_with(
        &mut self,
        job: &dyn Bootstrap,
        rank: u32,
        read: impl FnOnce(&[u8]) -> Result<T>,
    ) -> Result<&T> {
        Ok(match self.values.entry(rank) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(unknown) => {
                let bytes = job.look_up(self.round, &ProcessName { rank, ..job.name().clone() });
                unknown.insert(read(&bytes.map_err(failure)?)?)
            }
        })
    }
}
