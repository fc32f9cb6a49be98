//! Agreement among a file's ranks. A collective call that fails on one rank fails on all, so that
//! none is left waiting.

use std::hash::{DefaultHasher, Hash, Hasher};

use bytemuck::Pod;
use tramline_runtime::{Channel, Class, Comm, Error, Result, coll};

/// Every rank's value; or, if any rank failed, its own error there and the lowest rank's elsewhere.
pub(crate) async fn allgather<T: Pod + Send + Sync>(channel: Channel<'_>, mine: Result<T>) -> Result<Vec<T>> {
    const { assert!(size_of::<T>() <= 40) };
    let mut record = [0u64; 6];
    match &mine {
        Ok(value) => bytemuck::cast_slice_mut(&mut record[1..])[..size_of::<T>()]
            .copy_from_slice(bytemuck::bytes_of(value)),
        Err(error) => record[0] = 1 + error.class() as u64,
    }
    let records = coll::allgather_values(channel, record).await?;
    let Some(failed) = records.iter().position(|record| record[0] != 0) else {
        let value = |record: &[u64; 6]| {
            bytemuck::pod_read_unaligned(&bytemuck::cast_slice(&record[1..])[..size_of::<T>()])
        };
        return Ok(records.iter().map(value).collect());
    };
    let mut text = [0u8; 512];
    let message = mine.as_ref().err().map(Error::to_string).unwrap_or_default();
    text.iter_mut().zip(message.bytes()).for_each(|(to, from)| *to = from);
    let texts = coll::allgather_values(channel, text).await?;
    mine?;
    let message = String::from_utf8_lossy(&texts[failed]);
    Err(Error::new(
        Class::ALL[records[failed][0] as usize - 1],
        format!("on rank {failed}: {}", message.trim_end_matches('\0')),
    ))
}

/// A communicator, as the means of blocking agreement.
#[derive(Clone, Copy)]
pub(crate) struct Agreement<'c>(pub &'c Comm);

impl Agreement<'_> {
    pub fn allgather<T: Pod + Send + Sync>(self, mine: Result<T>) -> Result<Vec<T>> {
        self.0.runtime().block_on(allgather(self.0.channel(), mine))
    }

    /// Waits for every rank, and gives `mine` if all of them succeeded.
    pub fn agree<T>(self, mine: Result<T>) -> Result<T> {
        self.agree_on("", mine.map(|value| (value, ())))
    }

    /// [`Agreement::agree`], where all must also have been given the same `what`.
    pub fn agree_on<T>(self, what: &str, mine: Result<(T, impl Hash)>) -> Result<T> {
        let mut value = None;
        let hashes = self.allgather(mine.map(|(mine, argument)| {
            let mut hasher = DefaultHasher::new();
            argument.hash(&mut hasher);
            value = Some(mine);
            hasher.finish()
        }))?;
        match hashes.iter().position(|&hash| hash != hashes[0]) {
            Some(rank) => Err(Error::new(Class::NotSame, format!("ranks 0 and {rank} differ in {what}"))),
            None => Ok(value.expect("the allgather succeeds only if this rank did")),
        }
    }

    /// Rank 0 does `work`, and every rank gets its result.
    pub fn on_root<T: Pod + Send + Sync>(self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        Ok(self.allgather(if self.0.rank() == 0 { work() } else { Ok(T::zeroed()) })?[0])
    }
}
