#[path = "../measure.rs"]
mod measure;

use measure::{WINDOW, WORDS, measure};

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
        Ok(())
    })
}
