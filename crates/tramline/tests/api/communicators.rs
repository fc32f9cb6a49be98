use tramline::{ErrorKind, Strided, Sum};

use crate::{LARGE, everywhere, pattern};

#[test]
fn unequal_groups_talk_over_an_intercommunicator() {
    everywhere(5, |world| {
        let (all, is_low) = (world.group()?, world.rank() < 2);
        let (low, high) = (all.include(&[1, 0])?, all.exclude(&[0, 1])?);
        let (own, other) = if is_low { (low, high) } else { (high, low) };
        let side = world.subset(&own)?.ok_or("no side")?;
        let across =
            side.intercomm(0, &world, other.translate(0, &all).ok_or("no leader")?, 7)?.duplicate()?;
        assert_eq!((across.remote_size(), across.remote_group()?), (Some(other.size()), Some(other.clone())));

        let others = if is_low { vec![2, 3, 4] } else { vec![1, 0] };
        assert_eq!(across.all_gather_one(world.rank())?, others);
        let names: Vec<_> = others.iter().map(|to| format!("{} to {to}", world.rank())).collect();
        let expected: Vec<_> = others.iter().map(|from| format!("{from} to {}", world.rank())).collect();
        assert_eq!(across.all_to_all_values(&names)?, expected);
        match world.rank() {
            1 => across.send(&pattern(LARGE, 1), 2, 0)?,
            4 => assert!(across.recv_vec::<u8>(0, 0)?.0 == pattern(LARGE, 1)),
            _ => assert!(across.send(&[0u8], other.size(), 0).is_err()),
        }
        assert!(across.all_reduce_one(1, Sum).unwrap_err().to_string().contains("merge"));
        assert_eq!(across.merge(is_low)?.all_gather_one(world.rank())?, [2, 3, 4, 1, 0]);
        assert_eq!(world.split_by_host()?.group()?, all);
        Ok(())
    });
}

#[test]
fn halos_move_within_one_grid() {
    const SIDE: usize = 300;
    everywhere(6, |world| {
        let grid = world.grid(&[0, 0], &[true, false])?;
        let cell = |rank: usize, row: usize, column: usize| (rank * SIDE + row) * SIDE + column;
        let mut cells: Vec<_> = (0..SIDE * SIDE).map(|at| cell(world.rank(), at / SIDE, at % SIDE)).collect();
        let (mut expected, inner) = (cells.clone(), 1..SIDE - 1);
        let edges = [(SIDE - 2..SIDE - 1, inner.clone()), (inner.clone(), SIDE - 2..SIDE - 1)];
        let borders = [(0..1, inner.clone()), (inner.clone(), 0..1)];
        let (edges, mut borders) = Strided::rectangles(&mut cells, SIDE, edges, borders)?;
        for dimension in 0..2 {
            let status = grid.shift(dimension, 1, &edges[dimension], &mut borders[dimension], 0)?;
            assert_eq!(status.map(|status| status.source), grid.neighbor(dimension, -1)?);
        }
        for at in inner {
            expected[at] = cell((world.rank() + 4) % 6, SIDE - 2, at);
            if world.rank() % 2 == 1 {
                expected[at * SIDE] = cell(world.rank() - 1, at, SIDE - 2);
            }
        }
        assert!(cells == expected);

        let from = |source: Option<usize>| source.map_or(Vec::new(), |rank| pattern(rank * 20_000, rank));
        let sides = grid.duplicate()?.neighbor_all_gather_varied(&from(Some(world.rank())))?;
        assert!(sides == grid.sources()?.into_iter().map(from).collect::<Vec<_>>());
        Ok(())
    });
}

#[test]
fn views_that_would_race_are_refused() {
    let mut grid = [0u8; 12];
    assert!(Strided::columns(&mut grid, 4, [3, 0]).is_ok());
    assert!(Strided::columns(&mut grid, 4, [1, 1]).unwrap_err().to_string().contains("overlaps"));
    for width in [0, 3, 5] {
        assert!(Strided::columns(&mut grid, width, [3]).is_err());
    }
    assert!(Strided::columns(&mut grid, 4, [usize::MAX]).is_err());
    let (row, column) = ((1..2, 0..4), (0..3, 1..2));
    assert!(Strided::rectangles(&mut grid, 4, [row.clone(), column.clone()], []).is_ok());
    assert!(Strided::rectangles(&mut grid, 4, [row], [column]).is_err());
}

#[test]
fn a_wrong_topology_or_group_is_an_error() {
    everywhere(2, |world| {
        let line = world.grid(&[2], &[false])?;
        let errors = [
            world.grid(&[3], &[true]).map(drop),
            world.grid(&[2, 1], &[true]).map(drop),
            world.graph(&[2], &[]).map(drop),
            world.neighbor_all_gather(&[0u8], &mut []),
            line.neighbor_all_gather(&[0u8], &mut [0; 3]),
            line.rank_at(&[2]).map(drop),
            line.rank_at(&[]).map(drop),
            line.neighbor(1, 1).map(drop),
            line.subgrid(&[]).map(drop),
            world.group()?.include(&[usize::MAX]).map(drop),
            world.split(world.rank() as u32, 0)?.subset(&world.group()?).map(drop),
            world.merge(true).map(drop),
        ];
        for error in errors.map(Result::unwrap_err) {
            assert_eq!(error.kind(), ErrorKind::InvalidArgument, "{error}");
        }
        Ok(world.barrier()?)
    });
}
