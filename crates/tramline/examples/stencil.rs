//! Heat spreads over a grid that is cut into strips of columns. Neighbours exchange their edges at each step.

use tramline::{Comm, Grid, RankResult, Strided};

const ROWS: usize = 64;
/// Columns for each rank.
const STRIP: usize = 16;

/// Columns with a border of one cell all round, row by row.
struct Plate {
    width: usize,
    cells: Vec<f64>,
}

impl Plate {
    fn new(first: usize, columns: usize) -> Plate {
        let mut plate = Plate { width: columns + 2, cells: vec![0.0; (ROWS + 2) * (columns + 2)] };
        for row in 1..=ROWS {
            for column in 1..=columns {
                plate.cells[row * plate.width + column] = ((first + column) * row % 17) as f64;
            }
        }
        plate
    }

    fn step(&mut self) {
        let (old, width) = (self.cells.clone(), self.width);
        for at in (1..=ROWS).flat_map(|row| row * width + 1..(row + 1) * width - 1) {
            self.cells[at] = (old[at - 1] + old[at + 1] + old[at - width] + old[at + width]) / 4.0;
        }
    }

    /// Sends the outer columns to the neighbours, and puts theirs in the border.
    fn exchange(&mut self, line: &Grid) -> tramline::Result<()> {
        let [mut left_border, left, right, mut right_border] =
            Strided::columns(&mut self.cells, self.width, [0, 1, STRIP, STRIP + 1])?;
        line.shift(0, 1, &right, &mut left_border, 0)?;
        line.shift(0, -1, &left, &mut right_border, 0).map(drop)
    }
}

/// Gives the hottest cell of this rank's strip.
fn rank(world: Comm, steps: usize) -> RankResult<f64> {
    let (line, first) = (world.grid(&[0], &[false])?, world.rank() * STRIP);
    let (mut strip, mut whole) = (Plate::new(first, STRIP), Plate::new(0, world.size() * STRIP));
    for _ in 0..steps {
        strip.exchange(&line)?;
        strip.step();
        whole.step();
    }
    for (mine, all) in strip.cells.chunks(strip.width).zip(whole.cells.chunks(whole.width)) {
        assert_eq!(mine[1..=STRIP], all[first + 1..=first + STRIP]);
    }
    Ok(strip.cells.chunks(strip.width).flat_map(|row| &row[1..=STRIP]).fold(0.0, |a, &b| b.max(a)))
}

fn main() -> tramline::Result<()> {
    let steps = 100;
    let hottest = tramline::launch_with(4, steps, rank)?.into_iter().fold(0.0, f64::max);
    println!("after {steps} steps the hottest cell has {hottest:.3}; checked against one process");
    Ok(())
}
