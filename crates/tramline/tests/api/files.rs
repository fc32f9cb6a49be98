use tramline::{Block, File};

use crate::{LARGE, everywhere, pattern};

#[test]
fn ranks_share_a_file() {
    everywhere(4, |world| {
        let name = world.broadcast_one(std::process::id(), 0)?;
        let (path, rank) = (format!("{}/shared-{name}", env!("CARGO_TARGET_TMPDIR")), world.rank());
        let mut file = File::create(&world, &path)?;
        file.write_at_all(&pattern(LARGE, rank), (rank * LARGE) as u64)?;
        file.sync()?;
        let (mut part, next) = (vec![0u8; LARGE + 1], (rank + 1) % 4);
        assert_eq!(file.read_at(&mut part, (next * LARGE) as u64)?, LARGE + usize::from(next < 3));
        assert!(part[..LARGE] == pattern(LARGE, next) && file.size()? == 4 * LARGE as u64);
        file.close()?;

        // Three ranks have a strip of columns each, and the last has none.
        let mut file = File::create(&world, &path)?;
        let width = if rank < 3 { 10 } else { 0 };
        let block = Block { offset: 8, shape: &[100, 30], start: &[0, 10 * rank], len: &[100, width] };
        let strip: Vec<_> = (0..100 * width).map(|at| at / 10 * 30 + 10 * rank + at % 10).collect();
        assert!(file.write_block(&strip[usize::from(rank == 1)..], block).is_err(), "rank 1 lacks an item");
        file.write_block(&strip, block)?;
        if rank == 3 {
            file.write_at(&[usize::MAX], 0)?;
        }
        file.close()?;

        let (mut file, mut whole, mut again) =
            (File::open(&world, &path)?, vec![0usize; 3001], vec![0; strip.len()]);
        file.read_block(&mut again, block)?;
        file.read_at_all(&mut whole, 0)?;
        assert!(again == strip && whole.into_iter().eq([usize::MAX].into_iter().chain(0..3000)));
        assert!(file.write_at(&[0u8], 0).unwrap_err().to_string().contains("reading only"));
        drop(file);
        world.barrier()?;
        Ok(if rank == 0 { std::fs::remove_file(&path) } else { Ok(()) }?)
    });
}
