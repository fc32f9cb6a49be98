//! Heat spreads over a grid that is cut into strips of columns. Neighbours exchange their edges at each step.

use tramline::{Comm, Max, RankResult, Strided};

const ROWS: usize = 64;
/// Columns for each rank.
const STRIP: usize = 16;
const STEPS: usize = 100;

/// Columns with a border of one cell all round, row by row.
struct Grid {
    width: usize,
    cells: Vec<f64>,
}

impl Grid {
    fn new(first: usize, columns: usize) -> Grid {
        let mut grid = Grid { width: columns + 2, cells: vec![0.0; (ROWS + 2) * (columns + 2)] };
        for row in 1..=ROWS {
            for column in 1..=columns {
                grid.cells[row * grid.width + column] = ((first + column) * row % 17) as f64;
            }
        }
        grid
    }

    fn step(&mut self) {
        let (old, width) = (self.cells.clone(), self.width);
        for at in (1..=ROWS).flat_map(|row| row * width + 1..(row + 1) * width - 1) {
            self.cells[at] = (old[at - 1] + old[at + 1] + old[at - width] + old[at + width]) / 4.0;
        }
    }

    /// Sends the outer columns to the neighbours, and puts theirs in the border.
    fn exchange(&mut self, world: &Comm) -> tramline::Result<()> {
        let left = world.rank().checked_sub(1).map(|rank| (rank, 1, 0));
        let right = (world.rank() + 1 < world.size()).then(|| (world.rank() + 1, STRIP, STRIP + 1));
        for (rank, edge, border) in [left, right].into_iter().flatten() {
            let edge = Strided::new(&self.cells[edge..], ROWS + 2, 1, self.width)?;
            let mut halo = [0.0; ROWS + 2];
            world.scope(|scope| {
                scope.recv(&mut halo, rank, 0)?;
                scope.send(&edge, rank, 0)
            })?;
            self.cells[border..]
                .iter_mut()
                .step_by(self.width)
                .zip(halo)
                .for_each(|(cell, value)| *cell = value);
        }
        Ok(())
    }
}

fn rank(world: Comm) -> RankResult {
    let first = world.rank() * STRIP;
    let (mut strip, mut whole) = (Grid::new(first, STRIP), Grid::new(0, world.size() * STRIP));
    for _ in 0..STEPS {
        strip.exchange(&world)?;
        strip.step();
        whole.step();
    }
    for (mine, all) in strip.cells.chunks(strip.width).zip(whole.cells.chunks(whole.width)) {
        assert_eq!(mine[1..=STRIP], all[first + 1..=first + STRIP]);
    }
    let mut hottest =
        [strip.cells.chunks(strip.width).flat_map(|row| &row[1..=STRIP]).fold(0.0, |a: f64, &b| a.max(b))];
    world.reduce(&mut hottest, Max, 0)?;
    if world.rank() == 0 {
        println!("after {STEPS} steps the hottest cell has {:.3}; checked against one process", hottest[0]);
    }
    Ok(())
}

fn main() -> tramline::Result<()> {
    tramline::launch(4, rank)
}
