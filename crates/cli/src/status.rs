//! `tramline status`: what each rank of a running job is doing.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::time::{Duration, Instant};

use clap::{Arg, value_parser};
use tramline_bootstrap::status::{ANSWER_TIMEOUT, Activity, Source};
use tramline_launcher::MAX_RANKS;
use tramline_topology::Ranges;

use crate::reply::{Refusal, answer};

/// How many kinds of activity are shown, how many ranks of each in detail, and how many runs of a list of ranks.
const MAX_GROUPS: usize = 16;
const MAX_EXAMPLES: usize = 2;
const MAX_RUNS: usize = 8;
/// In a job of up to this many ranks, each is shown in detail.
const SMALL_JOB: usize = 8;
/// How many ranks are asked at a time, since each takes a descriptor.
const BATCH: usize = 256;

fn options() -> clap::Command {
    let ranks = Arg::new("ranks").long("ranks").value_name("LIST");
    clap::Command::new("tramline status")
        .about("Shows what the ranks of your running jobs are doing. Run it on the host of mpiexec.")
        .arg(Arg::new("PID").value_parser(value_parser!(u32)).help("Only the job with this launcher"))
        .arg(
            ranks
                .value_parser(|text: &str| Ranges::parse(text, MAX_RANKS as usize))
                .help("Only these ranks, such as 0-3,8, and each in detail"),
        )
}

/// The answers of one job's sources, by rank. There are none if its launcher is silent.
fn ask(sources: &[Source]) -> Vec<Activity> {
    let mut activities = Vec::new();
    for batch in sources.chunks(BATCH) {
        let questions: Vec<_> =
            batch.iter().filter_map(|source| Some((source.rank, source.ask()?))).collect();
        let deadline = Instant::now() + ANSWER_TIMEOUT + Duration::from_secs(2);
        for (rank, question) in questions {
            activities
                .extend(question.answer(deadline).unwrap_or(Vec::from_iter(rank.map(Activity::silent))));
        }
    }
    activities
}

fn name_ranks(group: &[&Activity]) -> String {
    let list = Ranges::from_iter(group.iter().map(|activity| activity.rank as usize)).to_string();
    let runs: Vec<_> = list.split(',').collect();
    match (group.len(), runs.len()) {
        (1, _) => format!("rank {list}"),
        (count, ..=MAX_RUNS) => format!("{count} ranks ({list})"),
        (count, _) => format!("{count} ranks ({},...)", runs[..MAX_RUNS].join(",")),
    }
}

/// Puts ranks that do the same together. The smallest groups come first, since the others mostly wait for those.
fn summarise(activities: &[Activity], in_full: bool) -> Vec<String> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    activities.iter().for_each(|activity| groups.entry(&activity.summary).or_default().push(activity));
    let mut groups: Vec<_> = groups.into_values().collect();
    groups.sort_by_key(|group| (group.len(), group[0].rank));
    let mut lines = Vec::new();
    // The largest group is always shown.
    let last = groups.len().saturating_sub(1);
    let hidden = if in_full { 0..0 } else { (MAX_GROUPS - 1).min(last)..last };
    let others: Vec<_> = groups.drain(hidden).flatten().collect();
    for group in &groups {
        lines.push(format!("{}: {}", name_ranks(group), group[0].summary));
        for Activity { rank, details, .. } in
            group.iter().take(if in_full { usize::MAX } else { MAX_EXAMPLES })
        {
            lines.extend(details.iter().map(|detail| format!("    rank {rank} {detail}")));
        }
    }
    lines.extend((!others.is_empty()).then(|| format!("{}: elsewhere; see --ranks", name_ranks(&others))));
    lines
}

fn describe(sources: &[Source], wanted: Option<&Ranges>) -> String {
    let (Source { process, size, .. }, mut activities) = (sources[0], ask(sources));
    let command = std::fs::read(format!("/proc/{process}/cmdline")).unwrap_or_default();
    let command: String =
        String::from_utf8_lossy(&command).replace(char::is_control, " ").chars().take(100).collect();
    let mut lines = vec![format!(
        "Job {process}, of {size} rank{}: {}",
        if size == 1 { "" } else { "s" },
        command.trim()
    )];
    if activities.is_empty() {
        lines.push("no answer: the launcher is stopped, or has ended".into());
    } else if activities.len() < size as usize {
        lines.push(
            "Under this launcher, only the ranks on this host answer, from MPI_Init to MPI_Finalize.".into(),
        );
    }
    activities.retain(|activity| wanted.is_none_or(|ranks| ranks.contains(activity.rank as usize)));
    lines.extend(summarise(&activities, wanted.is_some() || activities.len() <= SMALL_JOB));
    lines.join("\n")
}

pub fn main(arguments: &[OsString]) -> Result<u8, Refusal> {
    let given = options().no_binary_name(true).get_matches_from(arguments);
    let process = given.get_one::<u32>("PID");
    let mut sources = Source::all().map_err(|error| format!("cannot list this host's sockets: {error}"))?;
    sources.retain(|source| process.is_none_or(|&process| source.process == process));
    if sources.is_empty() {
        let which = process.map(|process| format!(" with the launcher {process}")).unwrap_or_default();
        let message =
            format!("no job of yours{which} runs on this host; ask as its owner, on the host of mpiexec");
        return Err(Refusal { status: 1, message });
    }
    let jobs = sources.chunk_by(|a, b| (a.process, a.size) == (b.process, b.size) && a.rank.is_some());
    answer(jobs.map(|job| describe(job, given.get_one("ranks"))).collect::<Vec<_>>().join("\n\n"))
}

#[test]
fn thousands_of_ranks_fit_on_a_page_with_the_odd_one_first() {
    let activity = |rank: u32| {
        let summary = match rank {
            77 => "computing".into(),
            1000..1100 => format!("at place {}", rank / 2),
            _ => format!("in call {}", rank % 2),
        };
        Activity { rank, summary, details: vec!["is here".into()] }
    };
    let lines = summarise(&Vec::from_iter((0..10_000).map(activity)), false);
    assert_eq!(
        lines[..3],
        ["rank 77: computing", "    rank 77 is here", "2 ranks (1000-1001): at place 500"]
    );
    assert!(lines.contains(&"4950 ranks (0,2,4,6,8,10,12,14,...): in call 0".to_owned()), "{lines:#?}");
    assert!(lines.len() < 50 && lines[lines.len() - 1].ends_with("elsewhere; see --ranks"));
}
