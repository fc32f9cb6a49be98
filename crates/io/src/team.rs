//! Agreement among a file's ranks. A collective call that fails on one rank fails on all, so that
//! none is left waiting.

use std::hash::{DefaultHasher, Hash, Hasher};

use bytemuck::Pod;
use tramline_runtime::{Channel, Class, Comm, Error, Result, coll};

/// Every rank's value; or, if any rank failed, its own error there and the lowest rank's elsewhere.
pub(crate) async fn share<T: Pod + Send + Sync>(channel: Channel<'_>, mine: Result<T>) -> Result<Vec<T>> {
    const { assert!(size_of::<T>() <= 40) };
    let mut card = [0u64; 6];
    match &mine {
        Ok(value) => bytemuck::cast_slice_mut(&mut card[1..])[..size_of::<T>()]
            .copy_from_slice(bytemuck::bytes_of(value)),
        Err(error) => card[0] = 1 + error.class() as u64,
    }
    let cards = coll::allgather_values(channel, card).await?;
    let Some(failed) = cards.iter().position(|card| card[0] != 0) else {
        let value = |card: &[u64; 6]| {
            bytemuck::pod_read_unaligned(&bytemuck::cast_slice(&card[1..])[..size_of::<T>()])
        };
        return Ok(cards.iter().map(value).collect());
    };
    let mut text = [0u8; 512];
    let words = mine.as_ref().err().map(Error::to_string).unwrap_or_default();
    text.iter_mut().zip(words.bytes()).for_each(|(to, from)| *to = from);
    let texts = coll::allgather_values(channel, text).await?;
    mine?;
    let words = String::from_utf8_lossy(&texts[failed]);
    Err(Error::new(
        Class::ALL[cards[failed][0] as usize - 1],
        format!("on rank {failed}: {}", words.trim_end_matches('\0')),
    ))
}

/// Blocking agreement on a communicator.
#[derive(Clone, Copy)]
pub(crate) struct Team<'c>(pub &'c Comm);

impl Team<'_> {
    pub fn share<T: Pod + Send + Sync>(self, mine: Result<T>) -> Result<Vec<T>> {
        self.0.runtime().block_on(share(self.0.channel(), mine))
    }

    /// Waits for every rank, and gives `mine` if all of them succeeded.
    pub fn agree<T>(self, mine: Result<T>) -> Result<T> {
        self.same("", mine.map(|value| (value, ())))
    }

    /// [`Team::agree`], where all must also have been given the same `what`.
    pub fn same<T>(self, what: &str, mine: Result<(T, impl Hash)>) -> Result<T> {
        let mut value = None;
        let hashes = self.share(mine.map(|(mine, argument)| {
            let mut hasher = DefaultHasher::new();
            argument.hash(&mut hasher);
            value = Some(mine);
            hasher.finish()
        }))?;
        match hashes.iter().position(|&hash| hash != hashes[0]) {
            Some(rank) => Err(Error::new(Class::NotSame, format!("ranks 0 and {rank} differ in {what}"))),
            None => Ok(value.expect("sharing succeeds only if this rank did")),
        }
    }

    /// Rank 0 does `work`, and every rank gets its result.
    pub fn by_first<T: Pod + Send + Sync>(self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        Ok(self.share(if self.0.rank() == 0 { work() } else { Ok(T::zeroed()) })?[0])
    }
}
