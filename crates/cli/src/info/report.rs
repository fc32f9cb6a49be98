//! The report of a check of hosts: what they have, how each pair fared, and what to change.

use std::collections::{BTreeMap, BTreeSet};

use tramline_settings::Settings;

use super::probe::{Fault, Finding, MAX_ROUNDS, Speed};

/// The most pairs, messages and names in a list that are shown.
const MAX_PAIRS: usize = 64;
const MAX_MESSAGES: usize = 40;
const MAX_NAMED: usize = 4;

/// What a rank said of its host.
struct Host {
    name: String,
    facts: Vec<String>,
    advice: Vec<String>,
}

/// How two ranks fared.
struct Pair {
    names: String,
    is_within_host: bool,
    /// The provider, and its account of the path.
    provider: String,
    path: String,
    result: Result<Speed, Fault>,
}

/// All that a check has found.
pub struct Report {
    /// By the first rank on each.
    hosts: BTreeMap<u32, Host>,
    /// The worst come first.
    pairs: Vec<Pair>,
    /// What the job wrote to standard error, but for the paths.
    messages: Vec<String>,
    has_finished: bool,
}

/// The two ranks, the provider and the path in a line of the log such as "tramline: rank 0: rank 2 by udp: ...".
fn path_in(line: &str) -> Option<([u32; 2], (&str, &str))> {
    let (from, rest) = line.strip_prefix("tramline: rank ")?.split_once(": rank ")?;
    let (to, rest) = rest.split_once(" by ")?;
    Some(([from.parse().ok()?, to.parse().ok()?], rest.split_once(": ")?))
}

fn name_some(names: &[&str]) -> String {
    let more = names.len().saturating_sub(MAX_NAMED);
    names[..names.len() - more].join(", ")
        + &if more > 0 { format!(", and {more} more") } else { String::new() }
}

impl Pair {
    fn bandwidth(&self) -> f64 {
        self.result.as_ref().map_or(0.0, |speed| speed.bandwidth)
    }

    fn line(&self, width: usize) -> String {
        let outcome = match &self.result {
            Ok(speed) => format!("intact {:9.1} us {:8.0} MB/s", speed.latency * 1e6, speed.bandwidth / 1e6),
            Err(Fault::Silence(len)) => format!("FAILED: no answer to {len} bytes"),
            Err(Fault::Damage(len)) => format!("FAILED: {len} bytes came back changed"),
            Err(Fault::Error(len, error)) => format!("FAILED at {len} bytes: {error}"),
        };
        format!("{:width$}  {:5}  {outcome}  {}", self.names, self.provider, self.path).trim_end().into()
    }

    /// `usual` is the median bandwidth of such pairs.
    fn advice(&self, usual: f64, has_rdma: bool, settings: &Settings) -> Option<&'static str> {
        Some(match &self.result {
            Err(Fault::Damage(_)) => {
                "Data was changed on the way. Report this, and name another provider in TRAMLINE_PROVIDER meanwhile."
            }
            Err(Fault::Silence(..=200) | Fault::Error(..=200, _)) => {
                "Nothing gets through. Choose the network with TRAMLINE_INTERFACE, or open a range of ports in the \
                 firewall and name it in TRAMLINE_PORTS."
            }
            Err(_) => {
                "Only small messages get through. Give the hosts and the switches between them the same MTU."
            }
            Ok(speed) if speed.resent > 0.01 => {
                "Over 1% of the data had to be sent again. Look for errors and drops on the links, and raise \
                 net.core.rmem_max."
            }
            Ok(speed) if self.provider == "shm" && settings.single_copy && !speed.is_direct => {
                "Ranks may not read each other's memory, so large messages are copied twice. Set \
                 kernel.yama.ptrace_scope to 1 or 0, and let a container call process_vm_readv."
            }
            Ok(_)
                if self.is_within_host
                    && self.provider != "shm"
                    && settings.provider == Default::default() =>
            {
                "Ranks on one host do not share memory. Run them in one container, or with one network namespace."
            }
            Ok(_) if has_rdma && !self.is_within_host && self.provider == "udp" => {
                "Other pairs have a faster network than UDP. The path of this one says why it has not."
            }
            Ok(speed) if speed.bandwidth < usual / 2.0 => {
                "This is under half the usual bandwidth. Look at the link's speed, and for other load on the hosts."
            }
            Ok(_) => return None,
        })
    }
}

impl Report {
    /// `findings` and `log` are the job's two outputs.
    pub fn read(findings: &str, log: &str, has_finished: bool) -> Report {
        let paths: BTreeMap<_, _> = log.lines().filter_map(path_in).collect();
        let (mut hosts, mut results) = (BTreeMap::new(), Vec::new());
        for finding in findings.lines().filter_map(|line| serde_json::from_str(line).ok()) {
            match finding {
                Finding::Host { rank, name, facts, advice } => {
                    _ = hosts.insert(rank, Host { name, facts, advice })
                }
                Finding::Pair { from, to, result } => results.push((from, to, result)),
            }
        }
        results.sort_by_key(|&(from, to, _)| (from, to));
        let name = |rank| hosts.get(&rank).map_or("?", |host| &host.name);
        let pair = |(from, to, result)| {
            let (provider, path) = paths.get(&[from, to]).copied().unwrap_or(("none", ""));
            let is_within_host = to == from ^ 1 && name(from) == name(to);
            let names = if is_within_host {
                format!("within {}", name(from))
            } else {
                format!("{} - {}", name(from), name(to))
            };
            Pair { names, is_within_host, provider: provider.into(), path: path.into(), result }
        };
        let mut pairs: Vec<_> = results.into_iter().map(pair).collect();
        pairs.sort_by(|a, b| a.bandwidth().total_cmp(&b.bandwidth()));
        hosts.retain(|rank, _| rank % 2 == 0);
        let messages = log.lines().filter(|line| path_in(line).is_none()).map(String::from).collect();
        Report { hosts, pairs, messages, has_finished }
    }

    pub fn is_empty(&self) -> bool {
        self.hosts.is_empty()
    }

    pub fn is_sound(&self) -> bool {
        self.has_finished && self.pairs.iter().all(|pair| pair.result.is_ok())
    }

    /// What all hosts have in common, and then what is particular to each.
    fn describe_hosts(&self) -> Vec<(String, Vec<String>)> {
        let mut counts = BTreeMap::<_, usize>::new();
        for fact in self.hosts.values().flat_map(|host| BTreeSet::from_iter(&host.facts)) {
            *counts.entry(fact).or_default() += 1;
        }
        let facts = |host: &Host, common: bool| {
            host.facts.iter().filter(|fact| (counts[fact] == self.hosts.len()) == common).cloned().collect()
        };
        let common = self.hosts.values().take(1).map(|host| ("On every host".into(), facts(host, true)));
        common
            .chain(self.hosts.values().map(|host| (format!("On {}", host.name), facts(host, false))))
            .collect()
    }

    fn describe_pairs(&self) -> Vec<String> {
        let width = self.pairs.iter().map(|pair| pair.names.len()).max().unwrap_or(0);
        let mut lines: Vec<_> = self.pairs.iter().take(MAX_PAIRS).map(|pair| pair.line(width)).collect();
        let mut rest = BTreeMap::<_, Vec<_>>::new();
        for pair in self.pairs.iter().skip(MAX_PAIRS) {
            rest.entry((&pair.provider, pair.result.is_ok())).or_default().push(pair.bandwidth() / 1e6);
        }
        lines.extend(rest.into_iter().map(|((provider, is_intact), rates)| {
            let intact = format!("intact, at {:.0} to {:.0} MB/s", rates[0], rates[rates.len() - 1]);
            format!("{} more by {provider}: {}", rates.len(), if is_intact { &intact } else { "FAILED" })
        }));
        let is_sample = self.hosts.len() > MAX_ROUNDS as usize + 1;
        lines.extend(is_sample.then(|| format!("Each host was tried with up to {MAX_ROUNDS} others.")));
        lines
    }

    fn advise(&self, settings: &Settings) -> Vec<String> {
        let kind = |pair: &Pair| (pair.provider.clone(), pair.is_within_host);
        let mut rates = BTreeMap::<_, Vec<_>>::new();
        self.pairs.iter().for_each(|pair| rates.entry(kind(pair)).or_default().push(pair.bandwidth()));
        let has_rdma = self.pairs.iter().any(|pair| ["verbs", "ofi"].contains(&&*pair.provider));
        let of_pairs = self.pairs.iter().filter_map(|pair| {
            let rates = &rates[&kind(pair)];
            Some((pair.advice(rates[rates.len() / 2], has_rdma, settings)?, &*pair.names))
        });
        let of_hosts =
            self.hosts.values().flat_map(|host| host.advice.iter().map(|text| (&**text, &*host.name)));
        let mut advice = BTreeMap::<_, Vec<_>>::new();
        of_pairs.chain(of_hosts).for_each(|(text, name)| advice.entry(text).or_default().push(name));
        let mut lines: Vec<_> =
            advice.iter().map(|(text, names)| format!("{}: {text}", name_some(names))).collect();
        lines.extend((!self.has_finished).then(|| "The check did not finish: see the messages.".into()));
        let has_warned = self.messages.iter().any(|line| line.contains("warning: "));
        lines.extend(has_warned.then(|| "See the warnings among the messages.".into()));
        if lines.is_empty() { vec!["Nothing.".into()] } else { lines }
    }

    pub fn write(&self, settings: &Settings) -> String {
        let changed = settings.describe().into_iter().filter(|row| row.value != row.default);
        let of_libfabric =
            std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"FI_"));
        let of_libfabric =
            of_libfabric.map(|(name, value)| format!("{}={}", name.display(), value.display()));
        let changed = changed.map(|row| format!("{}={}", row.name, row.value)).chain(of_libfabric).collect();
        // The last message says why a job ended.
        let messages = self.messages[self.messages.len().saturating_sub(MAX_MESSAGES)..].to_vec();
        let sections = [
            ("Settings other than the defaults", changed),
            (
                "Pairs, the slowest first: latency at 8 bytes, bandwidth at 4 MiB, and path",
                self.describe_pairs(),
            ),
            ("Messages", messages),
            ("What to change", self.advise(settings)),
        ];
        let all =
            self.describe_hosts().into_iter().chain(sections.map(|(title, lines)| (title.into(), lines)));
        let shown = all.filter(|(_, lines)| !lines.is_empty());
        shown
            .map(|(title, lines)| format!("{title}\n  {}", lines.join("\n  ")))
            .collect::<Vec<_>>()
            .join("\n\n")
    }
}

#[test]
fn among_many_pairs_the_damaged_and_the_slow_stand_out() {
    let host = |rank| Finding::Host { rank, name: format!("h{rank}"), facts: vec![], advice: vec![] };
    let pair = |index: u32| {
        let bandwidth = if index == 70 { 1e8 } else { 1e9 };
        let speed = Speed { latency: 1e-5, bandwidth, resent: 0.0, is_direct: true };
        Finding::Pair {
            from: 0,
            to: 2 * index,
            result: if index == 80 { Err(Fault::Damage(9)) } else { Ok(speed) },
        }
    };
    let findings = (0..200).map(host).chain((1..100).map(pair));
    let findings: Vec<_> = findings.map(|finding| serde_json::to_string(&finding).unwrap()).collect();
    let report = Report::read(&findings.join("\n"), "", true);
    let text = report.write(&Settings::default());
    for words in ["h0 - h160: Data was changed", "h0 - h140: This is under half", "35 more by none: intact"] {
        assert!(text.contains(words) && !report.is_sound(), "{text}");
    }
}
