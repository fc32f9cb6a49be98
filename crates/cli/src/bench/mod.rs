//! `tramline bench`: builds the programs in `programs/` with each MPI, runs them in turns, and compares the results.

mod cases;
mod compare;
mod job;
mod launch;
mod mpi;
mod options;
mod page;
mod plan;
mod plots;
mod results;
mod scheduler;
mod site;
mod table;
mod turns;

use std::ffi::{OsStr, OsString};
use std::fs;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use job::Jobs;
use mpi::Mpi;
use options::{Options, Request};
use results::{Entrant, Results, Section};
use site::Site;

const RESULTS: &str = "results.json";

/// Text from elsewhere, with nothing that a terminal would obey or XML refuse.
fn plain(text: &str) -> String {
    text.replace(|c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}'), " ")
}

/// Words as a shell reads them.
fn quoted<W: AsRef<OsStr>>(words: impl IntoIterator<Item = W>) -> String {
    let words: Vec<_> = words.into_iter().map(|word| word.as_ref().to_string_lossy().into_owned()).collect();
    // Only a NUL is refused, and no argument or path holds one.
    shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default()
}

fn print(text: &str) -> Result<(), String> {
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(format!("cannot print: {error}")),
        _ => Ok(()),
    }
}

fn remark(line: &str) {
    let _ = writeln!(io::stderr(), "{}", plain(line));
}

fn make(folder: &Path) -> Result<(), String> {
    fs::create_dir_all(folder).map_err(|error| format!("cannot make the folder {folder:?}: {error}"))
}

/// A folder that holds no earlier results.
fn fresh_folder(options: &Options) -> Result<PathBuf, String> {
    let mut numbered = (1..).map(|number| PathBuf::from(format!("bench-{number}")));
    let folder =
        options.output.clone().or_else(|| numbered.find(|folder| !folder.exists())).unwrap_or_default();
    if folder.join(RESULTS).exists() {
        return Err(format!(
            "{folder:?} holds the results of another run; remove them, or name another --output"
        ));
    }
    make(&folder).map(|()| folder)
}

fn show(results: &Results, folder: &Path) -> Result<(), String> {
    let printed = print(&table::text(results));
    page::write(results, folder)?;
    remark(&format!("The page is {}", folder.join("index.html").display()));
    printed
}

fn show_again(options: &Options, file: &Path) -> Result<(), String> {
    let mut results = Results::load(file)?;
    if let Some(absent) = options
        .providers
        .iter()
        .find(|name| results.sections.iter().all(|section| section.provider != name.as_str()))
    {
        return Err(format!("{file:?} has no results on {}", absent.as_str()));
    }
    let is_named = |section: &Section| options.providers.iter().any(|name| name.as_str() == section.provider);
    results.sections.retain(|section| options.providers.is_empty() || is_named(section));
    plan::select(&mut results.sections, &options.words)?;
    let folder = options.output.as_deref().or(file.parent()).unwrap_or(Path::new(""));
    make(folder)?;
    show(&results, folder)
}

fn list(mpis: &[Mpi], sections: &[Section]) -> String {
    let mpis = mpis.iter().map(|mpi| format!("{}: {} ({})", mpi.name, mpi.version, mpi.mpiexec.display()));
    let cases = sections.iter().flat_map(|section| {
        let families = section.rows.chunk_by(|a, b| a.case.family == b.case.family);
        let lines = families
            .map(|rows| rows.iter().fold(" ".into(), |line: String, row| line + " " + &row.case.name()));
        [String::new(), table::title(section)].into_iter().chain(lines)
    });
    mpis.chain(cases).map(|line| plain(&line) + "\n").collect()
}

fn run(prefix: &Path, arguments: &[OsString], options: &Options, jobs: &Jobs) -> Result<u8, String> {
    let (routes, mpis) = (plan::routes(options)?, mpi::find(prefix, &options.prefixes, jobs)?);
    // A wrong name is refused before anything is made. Other hosts have not been asked yet, so none is crowded.
    let here = rustix::thread::sched_getaffinity(None).map_err(|error| error.to_string())?.count();
    let sketch = plan::sections(options, &routes, &[if options.hosts.is_empty() { here } else { u32::MAX }])?;
    if options.list {
        return print(&list(&mpis, &sketch)).map(|()| 0);
    }
    if mpis.len() == 1 {
        remark("No other MPI was found, so Tramline runs alone. Name one with --mpi PREFIX.");
    }
    let folder = fresh_folder(options)?;
    let prepared = Site::new(options, &folder).and_then(|site| {
        let hosts = plan::survey(&mpis[0], &site, jobs)?;
        let processors: Vec<_> = hosts.iter().map(|host| host.processors).collect();
        Ok((plan::sections(options, &routes, &processors)?, site, hosts))
    });
    let (sections, site, hosts) = prepared.inspect_err(|_| {
        if options.output.is_none() {
            let _ = fs::remove_dir(&folder);
        }
    })?;
    let entrant = |Mpi { name, version, mpiexec, .. }: &Mpi| Entrant {
        name: name.clone(),
        version: version.clone(),
        mpiexec: mpiexec.display().to_string(),
    };
    let command = format!("tramline bench {}", quoted(arguments)).trim_end().into();
    let mut results = Results::new(command, hosts, mpis.iter().map(entrant).collect(), sections);
    let file = folder.join(RESULTS);
    results.save(&file)?;
    let ran = turns::Turns::new(options, &mpis, &site, jobs, &file).run(&routes, &mut results);
    // The table is printed even if the disk has filled up.
    ran.and(results.save(&file)).and(show(&results, &folder))?;
    Ok(u8::from(!results.is_sound()))
}

/// The whole command, for the Tramline at `prefix`. It returns the exit status, or why it refused.
/// The process must have one thread.
pub fn main(prefix: &Path, arguments: &[OsString]) -> Result<u8, String> {
    let options = match options::parse(arguments)? {
        Request::Run(options) => options,
        Request::Help(text) => return print(&text).map(|()| 0),
    };
    if let Some(file) = &options.from {
        return show_again(&options, file).map(|()| 0);
    }
    if options.isolate {
        site::isolate()?;
    }
    let jobs = Jobs::new().map_err(|error| format!("cannot watch over jobs: {error}"))?;
    let status = run(prefix, arguments, &options, &jobs);
    jobs.interruption().map_or(status, |signal| Ok(128 + signal))
}
