use tramline::{ErrorKind, Window};

use crate::{LARGE, everywhere, pattern};

#[test]
fn puts_of_every_size_land() {
    everywhere(3, |world| {
        let (mut window, rank) = (Window::<u8>::new(&world, LARGE)?, world.rank());
        for piece in [16, 5000, LARGE] {
            let (epoch, data) = (window.fence()?, pattern(LARGE, rank + piece));
            for (index, items) in data.chunks(piece).enumerate() {
                epoch.put(items, (rank + 1) % 3, index * piece)?;
            }
            drop(data);
            epoch.close()?;
            assert!(*window.local()? == pattern(LARGE, (rank + 2) % 3 + piece));
        }
        Ok(())
    });
}

#[test]
fn a_slice_never_sees_a_remote_write() {
    everywhere(3, |world| {
        let mut window = Window::<u32>::new(&world, 1000)?;
        for _ in 0..30 {
            if world.rank() > 0 {
                window.lock_shared(0)?.add(&[1; 1000], 0, 0)?;
                continue;
            }
            let items = window.local()?;
            let first = items[0];
            world.try_probe(None, None)?;
            std::thread::yield_now();
            assert!(std::hint::black_box(&items).iter().all(|&item| item == first));
        }
        world.barrier()?;
        assert_eq!(window.lock_shared(0)?.load(0, 999)?, 60);
        Ok(())
    });
}

#[test]
fn places_out_of_range_are_refused() {
    everywhere(2, |world| {
        assert!(Window::<u64>::new(&world, if world.rank() == 0 { usize::MAX } else { 1 }).is_err());
        let mut window = Window::<u64>::new(&world, 2)?;
        let epoch = window.fence()?;
        for (rank, index) in
            [(2, 0), (1 << 32, 0), (usize::MAX - 2, 0), (1, 2), (1, 1 << 61), (1, usize::MAX)]
        {
            let errors = [
                epoch.put(&[1], rank, index),
                epoch.add(&[1], rank, index),
                epoch.compare_and_swap(0, 1, rank, index).map(drop),
                epoch.get(rank, index..index.wrapping_add(1)).map(drop),
            ];
            assert_eq!(errors.map(|result| result.unwrap_err().kind()), [ErrorKind::InvalidArgument; 4]);
        }
        epoch.close()?;
        assert_eq!(*window.local()?, [0, 0]);
        Ok(())
    });
}

#[test]
fn borrowed_memory_comes_back_only_when_every_rank_is_done() {
    crate::everywhere(2, |world| {
        let (mut items, sent) = (vec![0u8; crate::LARGE], crate::pattern(crate::LARGE, 1));
        tramline::Window::over(&world, &mut items, |window| {
            if world.rank() == 1 {
                std::thread::sleep(std::time::Duration::from_millis(50));
                let epoch = window.lock(0)?;
                epoch.put(&sent, 0, 0)?;
                epoch.start_flush(0)?.wait()?;
                assert!(epoch.start_flush(1).is_err(), "rank 1 is not locked");
            }
            Ok(())
        })?;
        assert!(items == if world.rank() == 0 { sent } else { vec![0; crate::LARGE] });
        Ok(())
    });
}

#[test]
fn a_panic_over_borrowed_memory_ends_the_rank_and_says_why() {
    let ended = crate::job().launch(2, |world| {
        let over = || {
            tramline::Window::over(&world, &mut [0u8], |_| {
                assert!(world.rank() == 0, "out of cheese");
                world.barrier()
            })
        };
        Ok(std::panic::catch_unwind(std::panic::AssertUnwindSafe(over)).unwrap_or(Ok(()))?)
    });
    let error = ended.unwrap_err();
    assert!(error.peer() == Some(1) && error.to_string().contains("out of cheese"), "{error}");
}
