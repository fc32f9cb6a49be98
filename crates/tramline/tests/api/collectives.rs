use tramline::{Comm, ErrorKind, RankResult, Sum};

use crate::{everywhere, pattern};

/// Composes maps `x -> a * x + b`, which is associative and does not commute.
fn compose([a, b]: [u8; 2], [c, d]: [u8; 2]) -> [u8; 2] {
    [a.wrapping_mul(c), b.wrapping_mul(c).wrapping_add(d)]
}

fn reductions(world: &Comm, len: usize) -> RankResult {
    let (rank, size) = (world.rank(), world.size());
    let of =
        |rank| pattern(2 * len * size, rank).chunks(2).map(|map| [map[0] | 1, map[1]]).collect::<Vec<_>>();
    let both =
        |left: Vec<_>, right: Vec<_>| left.into_iter().zip(right).map(|(a, b)| compose(a, b)).collect();
    let first = |ranks| (0..ranks).map(of).reduce(both).unwrap_or(of(0));
    let mut data = [(); 4].map(|()| of(rank));
    world.all_reduce(&mut data[0], compose)?;
    world.reduce(&mut data[1], compose, size / 2)?;
    world.scan(&mut data[2], compose)?;
    world.exclusive_scan(&mut data[3], compose)?;
    assert!(
        data == [
            first(size),
            if rank == size / 2 { first(size) } else { of(rank) },
            first(rank + 1),
            first(rank)
        ]
    );
    let mut part = vec![[0; 2]; len];
    world.reduce_scatter(&of(rank), &mut part, compose)?;
    assert!(part == first(size)[rank * len..][..len]);
    Ok(())
}

fn movements(world: &Comm, len: usize) -> RankResult {
    let (rank, size, root) = (world.rank(), world.size(), world.size() - 1);
    let each = |part: &dyn Fn(usize) -> Vec<u8>| (0..size).map(part).collect::<Vec<_>>();
    let (even, varied) = (each(&|rank| pattern(len, rank)), each(&|rank| pattern(len * rank, rank)));
    let (mut part, mut all) = (even[rank].clone(), [(); 3].map(|()| vec![0; len * size]));
    world.gather(&part, &mut all[0], root)?;
    world.all_gather(&part, &mut all[1])?;
    world.all_to_all(&each(&|to| pattern(len, 10 * rank + to)).concat(), &mut all[2])?;
    assert!((rank != root || all[0] == even.concat()) && all[1] == even.concat());
    assert!(all[2] == each(&|from| pattern(len, 10 * from + rank)).concat());
    world.broadcast(&mut part, root)?;
    assert!(part == even[root]);
    world.scatter(&all[0], &mut part, root)?;
    assert!(part == even[rank]);

    let gathered = world.gather_varied(&varied[rank], root)?;
    assert!(world.scatter_varied(&gathered, root)? == varied[rank]);
    assert!(world.all_gather_varied(&varied[rank])? == varied);
    let got = world.all_to_all_varied(&each(&|to| pattern(len * to + rank, rank)))?;
    assert!(got == each(&|from| pattern(len * rank + from, from)));
    Ok(())
}

#[test]
fn collectives_match_a_reference() {
    for ranks in [1, 2, 5] {
        everywhere(ranks, |world| {
            [0, 3, 20_000]
                .into_iter()
                .try_for_each(|len| reductions(&world, len).and_then(|()| movements(&world, len)))
        });
    }
}

#[test]
fn misuse_is_an_error_and_the_communicator_goes_on() {
    everywhere(2, |world| {
        let errors = [
            world.all_gather(&[1u8], &mut [0; 3]),
            world.all_to_all(&[1u8; 3], &mut [0; 3]),
            world.all_to_all_varied(&[[1u8]]).map(drop),
            world.broadcast(&mut [0u8], 2),
        ];
        assert_eq!(errors.map(|result| result.unwrap_err().kind()), [ErrorKind::InvalidArgument; 4]);
        let mut refusals = [0u8];
        world.all_reduce(&mut refusals, |_, _| u8::from(world.barrier().is_err()))?;
        world.all_reduce(&mut refusals, Sum)?;
        assert_eq!(refusals, [2]);
        Ok(())
    });
}
