//! The page, which needs no other file, and the plots as files of their own.

use std::path::Path;

use crate::bench::results::Results;
use crate::bench::table::{self, Grid};
use crate::bench::{plain, plots};

const HEAD: &str = r#"<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<title>Tramline against other MPIs</title>
<style>
body { font: 15px/1.4 sans-serif; color: #111; background: #fff; max-width: 1160px; margin: 2em auto; padding: 0 1em }
svg { max-width: 100%; height: auto; vertical-align: top }
.plots { columns: 560px }
table { border-collapse: collapse; margin: 1em 0; font-variant-numeric: tabular-nums }
th, td { text-align: right; padding: 1px 0.7em }
th:first-child, td:first-child { text-align: left }
tr:nth-child(even) { background: #f3f3f3 }
</style>
<h1>Tramline against other MPIs</h1>
<p>Each figure is the median of its rounds. The lead is the fastest peer's figure divided by Tramline's, turn by turn, so above
1x Tramline is ahead. Its spread runs from the least to the greatest such ratio within one round. A thin line in a
plot spans the rounds. A figure marked ! is from the rounds before a failure.</p>
"#;

/// Text in an element. All that comes from the results goes through here.
fn element(tag: &str, text: &str) -> String {
    format!("<{tag}>{}</{tag}>", html_escape::encode_text(&plain(text)))
}

fn list(lines: impl IntoIterator<Item = String>) -> String {
    format!("<ul>\n{}</ul>\n", lines.into_iter().map(|line| element("li", &line) + "\n").collect::<String>())
}

fn grid(grid: Grid) -> String {
    let line = |(index, cells): (usize, &Vec<String>)| {
        let cells = cells.iter().map(|cell| element(if index == 0 { "th" } else { "td" }, cell));
        format!("<tr>{}</tr>\n", cells.collect::<String>())
    };
    format!("<table>\n{}</table>\n", grid.iter().enumerate().map(line).collect::<String>())
}

/// Writes `index.html`, and an SVG file for each plot.
pub fn write(results: &Results, folder: &Path) -> Result<(), String> {
    let save = |name: &str, text: &str| {
        let path = folder.join(name);
        std::fs::write(&path, text).map_err(|error| format!("cannot write {path:?}: {error}"))
    };
    let mut page = HEAD.to_owned() + &list(table::preamble(results));
    for section in &results.sections {
        page += &element("h2", &table::title(section));
        page.extend(section.summary().into_iter().chain(section.noise()).map(|line| element("p", &line)));
        page += &list(table::notes(results, section));
        page += "<div class=\"plots\">\n";
        for plot in plots::of(results, section)? {
            save(&format!("{}.svg", plot.name), &plot.svg)?;
            page += &plot.svg;
        }
        page += "</div>\n";
        page.extend(table::grids(results, section).into_iter().map(grid));
        page += &element("h3", "How each was started");
        page += &list(section.launches.iter().map(|(name, launch)| format!("{name}: {launch}")));
    }
    save("index.html", &(page + "</html>\n"))
}
