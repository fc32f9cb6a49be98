#[path = "../measure.rs"]
mod measure;

use measure::{WINDOW, WORDS, measure};
use tramline::Sum;

const CALLS: usize = 1000;

fn main() -> tramline::Result<()> {
    tramline::launch(2, |world| {
        let rank = world.rank();
        measure(rank, "latency", 2000, |number| {
            let mut item = [0u64];
            for _ in 0..1000 {
                if rank == 0 {
                    world.send(&[number], 1, 0).unwrap();
                }
                world.recv(&mut item, 1 - rank, 0).unwrap();
                if rank == 1 {
                    world.send(&item, 0, 0).unwrap();
                }
            }
            assert_eq!(item, [number]);
        });

        measure(rank, "stream", 100 * WINDOW, |number| {
            let mut items = [[if rank == 0 { number } else { 0 }]; WINDOW];
            for _ in 0..100 {
                if rank == 0 {
                    world.scope(|scope| items.iter().try_for_each(|item| scope.send(item, 1, 0))).unwrap();
                    world.recv(&mut [0u8; 0], 1, 1).unwrap();
                } else {
                    let all = items.iter_mut();
                    world
                        .scope(|scope| { all }.try_for_each(|item| scope.recv(item, 0, 0).map(drop)))
                        .unwrap();
                    world.send(&[0u8; 0], 0, 1).unwrap();
                }
            }
            assert_eq!(items, [[number]; WINDOW]);
        });

        let (words, mut window) =
            ((1..=WORDS as u64).collect::<Vec<_>>(), tramline::Window::new(&world, WORDS)?);
        measure(rank, "put", WORDS / 2, |_| {
            let epoch = window.fence().unwrap();
            if rank == 0 {
                words.chunks_exact(2).enumerate().for_each(|(at, pair)| epoch.put(pair, 1, 2 * at).unwrap());
            }
            epoch.close().unwrap();
        });
        assert!(rank == 0 || *window.local()? == *words);

        measure(rank, "sendrecv", CALLS, |number| {
            let mut item = [0u64];
            for _ in 0..CALLS {
                world.send_recv(&[number], 1 - rank, &mut item, 1 - rank, 0).unwrap();
            }
            assert_eq!(item, [number]);
        });
        measure(rank, "allreduce", CALLS, |number| {
            (0..CALLS).for_each(|_| assert_eq!(world.all_reduce_one(number, Sum).unwrap(), 2 * number));
        });
        measure(rank, "iallreduce", CALLS, |number| {
            for _ in 0..CALLS {
                let mut item = [number];
                world.scope(|scope| scope.all_reduce(&mut item, Sum)).unwrap();
                assert_eq!(item, [2 * number]);
            }
        });
        measure(rank, "fetch_add", CALLS, |number| {
            let epoch = window.lock_shared(1 - rank).unwrap();
            let old = (0..CALLS).fold(0, |_, _| epoch.fetch_add(1, 1 - rank, 0).unwrap());
            assert!(old + 1 >= number * CALLS as u64);
        });
        Ok(())
    })
}
