//! A section's plots, as SVG.

use std::error::Error;

use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use crate::bench::cases::show_size;
use crate::bench::compare::extremes;
use crate::bench::plain;
use crate::bench::results::{OURS, Results, Row, Section};

const WIDTH: u32 = 560;
const FONT: &str = "sans-serif";
const GRID: RGBColor = RGBColor(225, 225, 225);
/// Tramline's first. They stay apart for readers who confuse red and green.
const COLOURS: [RGBColor; 7] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(230, 159, 0),
    RGBColor(86, 180, 233),
    RGBColor(110, 110, 110),
];

type Drawn = Result<(), Box<dyn Error>>;

/// A drawn plot, and its file's name.
pub struct Plot {
    /// Fit to be a file's name.
    pub name: String,
    pub svg: String,
}

/// An axis of logarithms, with a little room at each end.
struct Axis {
    ends: (f64, f64),
    pixels: (i32, i32),
}

impl Axis {
    fn new(values: &[f64], pixels: (i32, i32)) -> Axis {
        let (least, most) = extremes(values).unwrap_or((1.0, 1.0));
        let room = ((most / least).ln() / 25.0).max(0.1);
        Axis { ends: (least.ln() - room, most.ln() + room), pixels }
    }

    fn at(&self, value: f64) -> i32 {
        let share = (value.ln() - self.ends.0) / (self.ends.1 - self.ends.0);
        self.pixels.0 + (share * f64::from(self.pixels.1 - self.pixels.0)).round() as i32
    }

    /// Round values within it: the coarsest kind that gives a few.
    fn ticks(&self) -> Vec<(f64, i32)> {
        let within = |digits: &[u32]| -> Vec<(f64, i32)> {
            let all = (-12..20).flat_map(|power| digits.iter().map(move |digit| format!("{digit}e{power}")));
            let values = all.filter_map(|text| text.parse::<f64>().ok());
            values
                .filter(|value| (self.ends.0..self.ends.1).contains(&value.ln()))
                .map(|value| (value, self.at(value)))
                .collect()
        };
        let kinds: [&[u32]; 2] = [&[10], &[10, 20, 50]];
        let fine = || within(&[10, 12, 15, 20, 25, 30, 40, 50, 60, 70, 80, 90]);
        kinds.into_iter().map(within).find(|ticks| ticks.len() >= 3).unwrap_or_else(fine)
    }
}

/// An SVG image that is being drawn.
struct Canvas<'a>(DrawingArea<SVGBackend<'a>, Shift>);

impl Canvas<'_> {
    fn text(&self, text: &str, at: (i32, i32), side: HPos, size: u32) -> Drawn {
        let style = TextStyle::from((FONT, size)).pos(Pos::new(side, VPos::Center));
        Ok(self.0.draw_text(&plain(text), &style, at)?)
    }

    fn line(&self, points: &[(i32, i32)], colour: RGBColor, width: u32) -> Drawn {
        Ok(self.0.draw(&PathElement::new(points, colour.stroke_width(width)))?)
    }
}

fn plot(
    section: &Section,
    topic: &str,
    title: &str,
    height: u32,
    draw: &dyn Fn(&Canvas) -> Drawn,
) -> Result<Plot, Box<dyn Error>> {
    let (mut svg, crowded) = (String::new(), if section.crowded { "-crowded" } else { "" });
    let canvas = Canvas(SVGBackend::with_string(&mut svg, (WIDTH, height)).into_drawing_area());
    canvas.0.fill(&WHITE)?;
    canvas.text(
        &format!("{}{}: {title}", section.provider, crowded.replace('-', ", ")),
        (10, 16),
        HPos::Left,
        18,
    )?;
    draw(&canvas)?;
    canvas.0.present()?;
    drop(canvas);
    let name =
        format!("{}{crowded}-{topic}", section.provider).replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    Ok(Plot { name, svg })
}

/// A bar for each row, from 1x to its lead, and a line for its spread.
fn leads(section: &Section) -> Result<Option<Plot>, Box<dyn Error>> {
    let rows: Vec<_> = section.raced().filter_map(|row| Some((row.case.name(), row.lead()?))).collect();
    let ends = rows
        .iter()
        .flat_map(|(_, lead)| lead.spread.into_iter().flat_map(<[f64; 2]>::from).chain([lead.ratio]));
    let axis = Axis::new(&ends.chain([0.5, 2.0]).collect::<Vec<_>>(), (180, WIDTH as i32 - 65));
    let bottom = 54 + 15 * rows.len() as i32;
    let draw = |canvas: &Canvas| {
        for (value, x) in axis.ticks() {
            canvas.line(&[(x, 48), (x, bottom)], if value == 1.0 { BLACK } else { GRID }, 1)?;
            canvas.text(&format!("{value}x"), (x, 40), HPos::Center, 14)?;
        }
        for ((name, lead), y) in rows.iter().zip((58..).step_by(15)) {
            canvas.text(name, (172, y), HPos::Right, 14)?;
            canvas.line(
                &[(axis.at(1.0), y), (axis.at(lead.ratio), y)],
                COLOURS[usize::from(lead.ratio < 1.0)],
                9,
            )?;
            if let Some((least, most)) = lead.spread {
                canvas.line(&[(axis.at(least), y), (axis.at(most), y)], BLACK, 1)?;
            }
            canvas.text(&format!("{:.2}x", lead.ratio), (WIDTH as i32 - 8, y), HPos::Right, 14)?;
        }
        Ok(())
    };
    let title = "lead over each row's fastest peer";
    (!rows.is_empty()).then(|| plot(section, "lead", title, bottom as u32 + 8, &draw)).transpose()
}

/// A line for each MPI through a family's sizes, with the range of its rounds at each.
fn family(results: &Results, section: &Section, rows: &[&Row]) -> Result<Option<Plot>, Box<dyn Error>> {
    let name = &rows[0].case.family;
    let is_rate = name == "stream";
    let point = |row: &Row, mpi: &str| {
        let (size, outcome) = (row.case.size.filter(|&size| size > 0)?, row.results.get(mpi)?);
        let (least, most) = extremes(&outcome.rounds)?;
        let shown = |micros: f64| if is_rate { size as f64 / micros / 1e3 } else { micros };
        Some((size, [outcome.median()?, least, most].map(shown)))
    };
    let points = |mpi: &str| rows.iter().filter_map(|row| point(row, mpi)).collect::<Vec<_>>();
    let mut lines: Vec<_> = results
        .mpis
        .iter()
        .zip(COLOURS.iter().cycle())
        .map(|(mpi, colour)| (&mpi.name, *colour, points(&mpi.name)))
        .collect();
    lines.retain(|line| !line.2.is_empty());
    let all = || lines.iter().flat_map(|line| &line.2);
    let sizes: std::collections::BTreeSet<_> = all().map(|point| point.0).collect();
    let (left, right, top, bottom) = (60, WIDTH as i32 - 110, 36, 280);
    let across = Axis::new(&sizes.iter().map(|&size| size as f64).collect::<Vec<_>>(), (left, right));
    let up = Axis::new(&all().flat_map(|point| point.1).collect::<Vec<_>>(), (bottom, top));
    let draw = |canvas: &Canvas| {
        for (value, y) in up.ticks() {
            canvas.line(&[(left, y), (right, y)], GRID, 1)?;
            canvas.text(&value.to_string(), (left - 5, y), HPos::Right, 14)?;
        }
        for &size in &sizes {
            let x = across.at(size as f64);
            canvas.line(&[(x, top), (x, bottom)], GRID, 1)?;
            canvas.text(&show_size(size), (x, bottom + 10), HPos::Center, 12)?;
        }
        canvas.text("bytes", ((left + right) / 2, bottom + 27), HPos::Center, 14)?;
        for (index, (name, colour, points)) in lines.iter().enumerate().rev() {
            let (width, y) = (if *name == OURS { 3 } else { 2 }, top + 10 + 18 * index as i32);
            let place = |size: u64, value| (across.at(size as f64), up.at(value));
            canvas.line(
                &points.iter().map(|(size, values)| place(*size, values[0])).collect::<Vec<_>>(),
                *colour,
                width,
            )?;
            for &(size, [median, least, most]) in points {
                canvas.line(&[place(size, least), place(size, most)], *colour, 1)?;
                canvas.0.draw(&Circle::new(place(size, median), 3, colour.filled()))?;
            }
            canvas.line(&[(right + 8, y), (right + 24, y)], *colour, width)?;
            canvas.text(name, (right + 28, y), HPos::Left, 14)?;
        }
        Ok(())
    };
    let title =
        format!("{name}, {}", if is_rate { "GB/s (higher is better)" } else { "µs (lower is better)" });
    (sizes.len() > 1).then(|| plot(section, name, &title, 320, &draw)).transpose()
}

/// The leads first, if there are any, and then each family that has several sizes.
pub fn of(results: &Results, section: &Section) -> Result<Vec<Plot>, String> {
    let rows: Vec<_> = section.raced().collect();
    let families =
        rows.chunk_by(|a, b| a.case.family == b.case.family).map(|rows| family(results, section, rows));
    let plots = std::iter::once(leads(section)).chain(families).filter_map(Result::transpose);
    plots.collect::<Result<_, _>>().map_err(|error| format!("cannot draw a plot: {error}"))
}
