//! What a run found, and its stored form.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::bench::cases::Case;

const FORMAT: &str = "tramline-bench";
/// Version 1 is the same, without turns and without [`TWIN`].
const VERSION: u64 = 2;

/// The name of the MPI that the others are compared with.
pub const OURS: &str = "tramline";
/// The name of its second run of the same cases, which shows the noise. No folder has this name.
pub const TWIN: &str = "tramline/again";

/// The whole of `results.json`.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Results {
    pub format: String,
    pub version: u64,
    pub command: String,
    /// Seconds since 1970.
    pub started: u64,
    /// False while the run goes on, and if it was interrupted.
    pub complete: bool,
    pub hosts: Vec<Machine>,
    pub mpis: Vec<Entrant>,
    pub sections: Vec<Section>,
}

/// A host of the run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Machine {
    pub name: String,
    pub processor: String,
    pub processors: u32,
    pub free_bytes: u64,
}

/// An MPI of the run.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Entrant {
    pub name: String,
    pub version: String,
    pub mpiexec: String,
}

/// The cases on one provider.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Section {
    pub provider: String,
    pub ranks: u32,
    pub crowded: bool,
    /// How each MPI was started.
    pub launches: BTreeMap<String, String>,
    /// What went wrong for an MPI outside any case.
    pub problems: BTreeMap<String, Problem>,
    pub rows: Vec<Row>,
}

/// One case, and each MPI's results in it.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Row {
    pub case: Case,
    pub results: BTreeMap<String, Outcome>,
}

/// One MPI's results in one case. A problem ends its rounds.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    pub rounds: Vec<f64>,
    /// Every sample of those rounds, if the MPIs took turns for each.
    #[serde(default)]
    pub turns: Vec<f64>,
    pub problem: Option<Problem>,
}

/// Why an MPI has no figure.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Problem {
    pub kind: Trouble,
    pub why: String,
}

/// The kinds of [`Problem`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Trouble {
    Skipped,
    Failed,
    TimedOut,
    WrongData,
}

impl Trouble {
    pub fn because(self, why: impl Into<String>) -> Problem {
        Problem { kind: self, why: why.into() }
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Trouble::Skipped => "skipped",
            Trouble::Failed => "failed",
            Trouble::TimedOut => "timed out",
            Trouble::WrongData => "wrong data",
        }
    }
}

/// Whether a number can be a time or a size. Ratios of two such numbers are finite.
pub fn is_measurement(value: f64) -> bool {
    (1e-9..1e18).contains(&value)
}

impl Results {
    pub fn new(command: String, hosts: Vec<Machine>, mpis: Vec<Entrant>, sections: Vec<Section>) -> Results {
        let started = std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        let format = FORMAT.into();
        Results { format, version: VERSION, command, started, complete: false, hosts, mpis, sections }
    }

    pub fn rows(&self) -> impl Iterator<Item = &Row> + Clone {
        self.sections.iter().flat_map(|section| &section.rows)
    }

    /// Whether Tramline's own cases all went well. A raw limit is the machine's, not Tramline's.
    pub fn is_sound(&self) -> bool {
        let raced = self.rows().filter(|row| row.case.limit_of.is_none());
        let in_cases = raced.filter_map(|row| row.results.get(OURS)?.problem.as_ref());
        let outside = self.sections.iter().filter_map(|section| section.problems.get(OURS));
        in_cases.chain(outside).all(|problem| problem.kind == Trouble::Skipped)
    }

    pub fn parse(text: &[u8]) -> Result<Results, String> {
        #[derive(Deserialize)]
        struct Heading {
            format: Option<String>,
            version: Option<u64>,
        }
        let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
        let damaged = |why| format!("it is damaged ({why}); use another copy, or run the benchmarks again");
        let heading: Heading = serde_json::from_slice(text).map_err(|error| damaged(error.to_string()))?;
        if heading.format.as_deref() != Some(FORMAT) {
            return Err("it is not a results.json from `tramline bench`".into());
        }
        match heading.version {
            Some(1..=VERSION) => {}
            Some(newer) if newer > VERSION => {
                return Err(format!(
                    "it has version {newer} of the format, and this Tramline reads up to version {VERSION}; use a newer Tramline"
                ));
            }
            _ => return Err(damaged("it has no valid version".into())),
        }
        let results: Results = serde_json::from_slice(text).map_err(|error| damaged(error.to_string()))?;
        for row in results.rows() {
            let mut values =
                row.results.values().flat_map(|outcome| outcome.rounds.iter().chain(&outcome.turns));
            if let Some(value) = values.find(|value| !is_measurement(**value)) {
                return Err(damaged(format!("{value} in {:?} is not a measurement", row.case.name())));
            }
        }
        Ok(results)
    }

    pub fn load(path: &Path) -> Result<Results, String> {
        let text = std::fs::read(path).map_err(|error| error.to_string());
        text.and_then(|text| Results::parse(&text)).map_err(|why| format!("cannot read {path:?}: {why}"))
    }

    /// Replaces the file in one step, so that it is whole whenever the run ends.
    pub fn save(&self, path: &Path) -> Result<(), String> {
        let draft = path.with_extension("json.part");
        let write = || {
            std::fs::write(&draft, serde_json::to_vec_pretty(self)?)?;
            std::fs::rename(&draft, path)
        };
        write().map_err(|error| format!("cannot write {path:?}: {error}"))
    }
}
