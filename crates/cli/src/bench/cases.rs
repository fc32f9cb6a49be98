//! The cases, and how a command line selects them.

use serde::{Deserialize, Serialize};
use tramline_settings::ProviderName;

const K: u64 = 1 << 10;
const M: u64 = 1 << 20;
const G: u64 = 1 << 30;

/// What a case measures.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Unit {
    Microseconds,
    Bytes,
}

/// One row of the table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Case {
    pub family: String,
    pub size: Option<u64>,
    /// The C program that holds it.
    pub program: String,
    pub ranks: u32,
    pub unit: Unit,
    /// Whether the word `race` selects it.
    pub race: bool,
    /// For a raw limit, the case that it bounds.
    pub limit_of: Option<String>,
    /// Bytes of buffers in each rank, and in rank 0 besides.
    #[serde(skip)]
    pub needs: (u64, u64),
}

/// What the list of cases depends on.
#[derive(Clone, Copy)]
pub struct Shape {
    pub provider: ProviderName,
    pub ranks: u32,
    /// Whether some host has more ranks than processors.
    pub crowded: bool,
}

/// `4K`, `16M`, `1G`.
pub fn show_size(bytes: u64) -> String {
    let mut units = [(G, "G"), (M, "M"), (K, "K")].into_iter();
    let unit = units.find(|(unit, _)| bytes > 0 && bytes.is_multiple_of(*unit));
    unit.map_or(bytes.to_string(), |(unit, letter)| format!("{}{letter}", bytes / unit))
}

impl Case {
    pub fn name(&self) -> String {
        self.size.map_or(self.family.clone(), |size| format!("{}/{}", self.family, show_size(size)))
    }

    /// The case as its program takes it. The race's rows get longer samples.
    pub fn argument(&self) -> String {
        format!("{}/{}/{}", self.family, self.size.unwrap_or(0), if self.race { 20 } else { 5 })
    }

    /// Whether it takes seconds, whichever MPI runs it.
    pub fn is_huge(&self) -> bool {
        self.family.starts_with("gather-") && self.needs.1 > G
    }

    pub fn answers_to(&self, word: &str) -> bool {
        if let Some(rest) = word.strip_prefix("race:") {
            return self.race && self.answers_to(rest);
        }
        let name = self.name();
        let (kind, rest) = name.split_once(':').unwrap_or((&name, &name));
        // The words that select `latency` or `allreduce` do not also select their kin in other programs.
        let rest = if ["apps", "threads"].contains(&self.program.as_str()) { &name } else { rest };
        let bare = rest.split('/').next().unwrap_or(rest);
        (word == "race" && self.race)
            || [&name, &self.family, &self.program, kind, rest, bare].contains(&word)
    }

    pub fn is_among(&self, words: &[String]) -> bool {
        words.is_empty() || words.iter().any(|word| self.answers_to(word))
    }
}

/// Refuses a word that selects none of these cases.
pub fn check_words<'a>(
    words: &[String],
    cases: impl Iterator<Item = &'a Case> + Clone,
) -> Result<(), String> {
    match words.iter().find(|word| !cases.clone().any(|case| case.answers_to(word))) {
        Some(word) => Err(format!("{word:?} selects no case here; `tramline bench --list` names them")),
        None => Ok(()),
    }
}

/// The list of cases, while it is built.
struct Catalog {
    cases: Vec<Case>,
    program: &'static str,
    ranks: u32,
    /// Whether the cases that come next may be in the race.
    racing: bool,
}

impl Catalog {
    fn one(&mut self, family: &str, size: Option<u64>, race: bool) -> &mut Case {
        self.cases.push(Case {
            family: family.into(),
            size,
            program: self.program.into(),
            ranks: self.ranks,
            unit: Unit::Microseconds,
            race: race && self.racing,
            limit_of: None,
            needs: (0, 0),
        });
        self.cases.last_mut().expect("a case was just added")
    }

    fn sweep(&mut self, family: &str, sizes: &[u64], raced: &[u64], needs: impl Fn(u64) -> u64) {
        for &size in sizes {
            self.one(family, Some(size), raced.contains(&size)).needs.0 = needs(size);
        }
    }

    fn limit(&mut self, family: &str, size: u64, bounded: &str) {
        let case = self.one(family, Some(size), false);
        case.limit_of = Some(format!("{bounded}/{}", show_size(size)));
        case.needs.0 = 8 * size;
    }
}

/// The families of `apps.c`, and their sizes.
const APPLICATIONS: [(&str, &[u64]); 14] = [
    ("halo", &[2 * K, 8 * K, 32 * K, 128 * K, 512 * K]),
    ("persistent-halo", &[512]),
    ("neighbour-halo", &[4 * K]),
    ("probed-echo", &[128]),
    ("allreduce", &[2 * K, 64 * K]),
    ("iallreduce", &[8]),
    ("reduce", &[32, 256 * K]),
    ("scatter", &[256]),
    ("scan", &[8]),
    ("reduce-scatter", &[8 * K]),
    ("alltoallv", &[32 * K]),
    ("pscw-halo", &[4 * K]),
    ("fenced-accumulate", &[16 * K]),
    ("comm-split", &[0]),
];

/// Every case, in the table's order.
pub fn all(Shape { provider, ranks, crowded }: Shape) -> Vec<Case> {
    const LADDER: [u64; 13] = [1, 8, 64, 256, K, 4 * K, 16 * K, 64 * K, 256 * K, M, 4 * M, 16 * M, 64 * M];
    const PIECES: [u64; 6] = [16, 128, K, 8 * K, 64 * K, M];
    const BLOCKS: [u64; 4] = [8, K, 64 * K, M];
    let (is_shm, everyone) = (provider == ProviderName::Shm, u64::from(ranks));

    // Two ranks are not a crowd, so a crowded race leaves their cases out.
    let mut list = Catalog { cases: Vec::new(), program: "p2p", ranks: 2, racing: !crowded || ranks == 2 };
    list.sweep("latency", &LADDER, &[8, 256, 4 * K, 64 * K, M], |size| 2 * size);
    list.sweep("stream", &LADDER, &[8, K, 64 * K, 4 * M], |size| 2 * size.max((64 * size).min(16 * M)));
    list.sweep("send-1M-in", &PIECES, &[16], |_| 2 * M);
    list.one("match-depth", Some(8 * K), true);
    list.one("column", Some(64 * K), true);
    list.one("rate", Some(8), false).ranks = ranks;

    list.program = "rma";
    // Some MPIs keep their own windows in shared memory whatever the transport.
    for kind in ["create", "allocate"].into_iter().take(if is_shm { 2 } else { 1 }) {
        list.sweep(&format!("{kind}:put-1M-in"), &PIECES, &[16, K, M], |_| 8 * M);
        for (operation, size) in
            [("put-scattered", 8), ("put-flush", 8), ("get-flush", 4 * M), ("fetch-add", 8)]
        {
            list.sweep(&format!("{kind}:{operation}"), &[size], &[size], |_| 8 * M);
        }
    }

    (list.program, list.ranks, list.racing) = ("coll", ranks, true);
    let blocks = |size| 2 * size * everyone;
    list.one("barrier", Some(0), true);
    list.sweep("allreduce", &BLOCKS, &[8, M], |size| 2 * size);
    list.sweep("reduce", &BLOCKS, &[], |size| 2 * size);
    list.sweep("scan", &BLOCKS, &[], |size| 2 * size);
    list.sweep("reduce-scatter", &BLOCKS, &[], blocks);
    list.sweep("bcast", &BLOCKS, &[M], blocks);
    list.sweep("scatter", &BLOCKS, &[], blocks);
    list.sweep("gather", &[8, K, 64 * K, 4 * M], &[8, 4 * M], blocks);
    list.sweep("allgather", &BLOCKS, &[64 * K], blocks);
    list.sweep("alltoall", &BLOCKS, &[K], blocks);
    for family in ["gather-cold", "gather-warm"] {
        for total in [64 * M, 256 * M, 2 * G] {
            let share = total / everyone;
            let size = share - share % [M, K].into_iter().find(|unit| share >= 4 * unit).unwrap_or(1);
            let race = family == "gather-cold" && total == 256 * M;
            list.one(family, Some(size), race).needs = (size, size * everyone);
        }
    }

    (list.program, list.ranks, list.racing) = ("apps", 2, !crowded || ranks == 2);
    for (family, sizes) in APPLICATIONS {
        list.sweep(&format!("app:{family}"), sizes, sizes, |size| 4 * size);
    }

    list.program = "threads";
    list.sweep("threads:latency", &[8, 4 * K], &[], |size| 4 * size);
    list.sweep("threads:stream", &[8, 4 * K], &[], |size| 256 * size);

    (list.program, list.racing) = ("overlap", true);
    list.sweep("overlap:send", &[64 * K, M, 16 * M], &[], |size| 2 * size);
    list.sweep("overlap:allreduce", &[64 * K, M, 16 * M], &[], |size| 2 * size);
    list.limit("raw:compute", 16 * M, "overlap:send");

    (list.program, list.ranks) = ("job", ranks);
    list.one("startup", None, is_shm);
    list.one("memory:ring", None, false).unit = Unit::Bytes;
    list.one("memory:everyone", None, false).unit = Unit::Bytes;

    (list.program, list.ranks) = ("raw", 2);
    let (hops, streams): (&[&str], &[&str]) = match provider {
        ProviderName::Shm => (&["raw:cache-line"], &["raw:memcpy", "raw:cross-copy"]),
        ProviderName::Udp => (&["raw:udp-hop", "raw:tcp-hop"], &["raw:udp-stream", "raw:tcp-stream"]),
        ProviderName::Verbs => (&[], &["raw:ib_write_bw"]),
        ProviderName::Ofi => (&["raw:tcp-hop"], &["raw:tcp-stream"]),
    };
    hops.iter().for_each(|family| list.limit(family, 8, "latency"));
    streams.iter().for_each(|family| list.limit(family, 4 * M, "stream"));
    list.cases
}

#[cfg(test)]
mod tests {
    use super::*;

    fn selected(provider: ProviderName, ranks: u32, word: &str) -> Vec<String> {
        let cases = all(Shape { provider, ranks, crowded: ranks > 2 });
        cases.iter().filter(|case| case.answers_to(word)).map(Case::name).collect()
    }

    #[test]
    fn the_race_has_its_rows() {
        assert_eq!(selected(ProviderName::Shm, 2, "race").len(), 56);
        assert_eq!(selected(ProviderName::Udp, 2, "race").len(), 48);
        let crowded = "barrier/0 allreduce/8 allreduce/1M bcast/1M gather/8 gather/4M allgather/64K \
                       alltoall/1K gather-cold/32M startup";
        assert_eq!(selected(ProviderName::Shm, 8, "race").join(" "), crowded);
    }

    #[test]
    fn a_word_is_a_whole_part_of_a_name() {
        let names = |word| selected(ProviderName::Shm, 2, word).join(" ");
        assert_eq!(names("latency/1"), "latency/1");
        assert_eq!(names("fetch-add"), "create:fetch-add/8 allocate:fetch-add/8");
        assert_eq!(names("put-1M-in/16"), "create:put-1M-in/16 allocate:put-1M-in/16");
        assert_eq!(names("memory"), "memory:ring memory:everyone");
        assert_eq!(names("race:gather"), "gather/8 gather/4M");
        assert_eq!(names("gather-warm"), "gather-warm/32M gather-warm/128M gather-warm/1G");
        assert_eq!(names("threads:latency"), "threads:latency/8 threads:latency/4K");
        assert_eq!(names("latency/8"), "latency/8");
        assert_eq!(names("laten"), "");
    }

    #[test]
    fn names_are_unique_and_limits_bound_a_case() {
        for (provider, ranks) in ProviderName::ALL.into_iter().zip([2, 3, 100, 1 << 20]) {
            let cases = all(Shape { provider, ranks, crowded: false });
            let names: std::collections::HashSet<_> = cases.iter().map(Case::name).collect();
            assert_eq!(names.len(), cases.len());
            assert!(cases.iter().flat_map(|case| &case.limit_of).all(|name| names.contains(name)));
        }
    }
}
