//! A hash table of counts that is spread over all ranks. Any rank updates any slot by atomics, and the slot's
//! owner takes no part.

use tramline::{Comm, Epoch, RankResult, Window};

/// Slots on each rank. A slot is two items: a key, or zero if it is free, and a count.
const SLOTS: usize = 1024;
const KEYS: u64 = 500;

struct Table<'w> {
    epoch: Epoch<'w, u64>,
    ranks: usize,
}

impl Table<'_> {
    /// The rank and the index of each slot that `key` may be in, in the order to try them.
    fn places(&self, key: u64) -> impl Iterator<Item = (usize, usize)> {
        let (slots, hash) = (self.ranks * SLOTS, (key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as usize);
        (hash..hash + slots).map(move |slot| (slot % slots / SLOTS, 2 * (slot % SLOTS)))
    }

    fn add(&self, key: u64, count: u64) -> RankResult {
        for (rank, index) in self.places(key) {
            if [0, key].contains(&self.epoch.compare_and_swap(0, key, rank, index)?) {
                return Ok(self.epoch.add(&[count], rank, index + 1)?);
            }
        }
        Err("the table is full".into())
    }

    fn count(&self, key: u64) -> tramline::Result<Option<u64>> {
        for (rank, index) in self.places(key) {
            match self.epoch.get(rank, index..index + 2)?.wait()?[..] {
                [0, _] => break,
                [found, count] if found == key => return Ok(Some(count)),
                _ => {}
            }
        }
        Ok(None)
    }
}

fn rank(world: Comm) -> RankResult {
    let (mut window, ranks) = (Window::new(&world, 2 * SLOTS)?, world.size());
    // All ranks race to insert the same keys.
    let table = Table { epoch: window.lock_all()?, ranks };
    (1..=KEYS).try_for_each(|key| table.add(key * key, key))?;
    (0..ranks).try_for_each(|rank| table.epoch.flush(rank))?;
    world.barrier()?;

    for key in 1..=KEYS {
        assert_eq!(table.count(key * key)?, Some(key * ranks as u64));
    }
    assert_eq!(table.count(2)?, None);
    if world.rank() == 0 {
        println!("{ranks} ranks counted {KEYS} keys at once; every count was checked");
    }
    Ok(table.epoch.close()?)
}

fn main() -> tramline::Result<()> {
    tramline::launch(4, rank)
}
