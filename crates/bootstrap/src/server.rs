//! The server's side of PMI-1 for the ranks of one host, free of any input and output.

use std::collections::HashMap;

use crate::pmi1::OURS;
use crate::{HostMap, Line, Request, Round, Stall, decode, parts};

const KEY_LIMIT: usize = 64;
const VALUE_LIMIT: usize = 1024;

/// What a rank's request asks of the launcher.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    Reply(String),
    /// Reply, and expect the rank to finalize before it ends.
    Join(String),
    /// Reply, and let the rank end.
    Finalize(String),
    /// Reply with [`Server::BARRIER_OUT`] once every rank of the job has asked.
    Barrier,
    Abort {
        code: i32,
        message: String,
        /// Whether the other ranks may go on.
        alone: bool,
    },
    /// The rank has started up, and takes [`LauncherEvent`](crate::LauncherEvent) from now on.
    Listen,
    /// The rank has said what it waits for.
    Explained,
    Stall(Stall),
    /// Answer with [`reply_line`](crate::reply_line) and this number.
    Request(u32, Request),
    /// The rank of a spawned job is connected to another job, or no longer.
    Connected(bool),
    /// The request makes no sense, for this reason.
    Refuse(String),
}

/// The keys and values of one host's ranks, and those that it has learnt from others.
pub struct Server {
    name: String,
    size: u32,
    universe: u32,
    parent: Option<String>,
    values: HashMap<String, String>,
    fresh: Vec<(String, String)>,
}

impl Server {
    pub const BARRIER_OUT: &str = "cmd=barrier_out\n";

    pub fn new(name: String, hosts: &HostMap) -> Server {
        let mapping = Some(hosts.to_string()).filter(|mapping| mapping.len() < VALUE_LIMIT);
        let values = mapping.map(|mapping| ("PMI_process_mapping".into(), mapping)).into_iter().collect();
        Server { name, size: hosts.size(), universe: hosts.size(), parent: None, values, fresh: Vec::new() }
    }

    /// The same, for ranks with this `MPI_UNIVERSE_SIZE`. If they were spawned, `parent` is the port to connect to.
    pub fn within(self, universe: u32, parent: Option<String>) -> Server {
        Server { universe, parent, ..self }
    }

    /// What was put since the last call. A barrier may carry it to the other hosts.
    pub fn take_fresh(&mut self) -> Vec<(String, String)> {
        std::mem::take(&mut self.fresh)
    }

    /// Adds what other hosts put.
    pub fn learn(&mut self, pairs: Vec<(String, String)>) {
        self.values.extend(pairs);
    }

    /// The round and the rank that a key belongs to, unless it is another MPI's.
    pub fn publisher(key: &str) -> Option<(Round, u32)> {
        parts::parse_key(key)
    }

    /// The round and the rank whose value a request asks for, if this host does not have it.
    pub fn missing(&self, request: &Line) -> Option<(Round, u32)> {
        let key = request.get("key").filter(|_| request.get("cmd") == Some("get"))?;
        parts::parse_key(key).filter(|&(_, rank)| rank < self.size && !self.values.contains_key(key))
    }

    /// What these ranks have put in one round.
    pub fn published(&self, round: Round, ranks: impl Iterator<Item = u32>) -> Vec<(String, String)> {
        let of_rank =
            |rank| (0..).map_while(move |part| self.values.get_key_value(&parts::key(round, rank, part)));
        ranks.flat_map(of_rank).map(|(key, value)| (key.clone(), value.clone())).collect()
    }

    /// Handles one request from a rank of the job's program number `appnum`.
    pub fn handle(&mut self, appnum: u32, request: &Line) -> Action {
        let reply = |text: &str| Action::Reply(format!("cmd={text}\n"));
        match request.get("cmd").unwrap_or_default() {
            "init" if request.get("pmi_version") == Some("1") => {
                let parent = self.parent.as_ref().map(|port| format!(" parent={port}")).unwrap_or_default();
                let ours = format!("{OURS}=1 universe={}{parent}", self.universe);
                Action::Join(format!("cmd=response_to_init pmi_version=1 pmi_subversion=1 rc=0 {ours}\n"))
            }
            "init" => reply("response_to_init pmi_version=1 pmi_subversion=1 rc=-1"),
            "get_maxes" => {
                reply(&format!("maxes kvsname_max=256 keylen_max={KEY_LIMIT} vallen_max={VALUE_LIMIT}"))
            }
            "get_appnum" => reply(&format!("appnum appnum={appnum}")),
            "get_my_kvsname" => reply(&format!("my_kvsname kvsname={}", self.name)),
            "get_universe_size" => reply(&format!("universe_size size={}", self.universe)),
            "put" => match request.get("key").zip(request.get("value")) {
                Some((key, value)) if key.len() <= KEY_LIMIT && value.len() <= VALUE_LIMIT => {
                    self.values.insert(key.into(), value.into());
                    self.fresh.push((key.into(), value.into()));
                    reply("put_result rc=0 msg=success")
                }
                _ => reply("put_result rc=-1 msg=missing_or_too_long"),
            },
            "get" => match request.get("key").and_then(|key| self.values.get(key)) {
                Some(value) => reply(&format!("get_result rc=0 msg=success value={value}")),
                None => reply("get_result rc=-1 msg=key_not_found value=unknown"),
            },
            "barrier_in" => Action::Barrier,
            "finalize" => Action::Finalize("cmd=finalize_ack\n".into()),
            "abort" => {
                let code = request.get("exitcode").and_then(|code| code.parse().ok()).unwrap_or(1);
                Action::Abort {
                    code,
                    message: request.text(OURS),
                    alone: request.get("alone") == Some("true"),
                }
            }
            "tramline_listen" => Action::Listen,
            "tramline_explained" => Action::Explained,
            "tramline_stall" => {
                let stall = request.bytes("value").and_then(|bytes| decode(&bytes).ok());
                stall.map_or_else(|| Action::Refuse("a damaged report of a stall".into()), Action::Stall)
            }
            "tramline_request" => {
                let number = request.get("number").and_then(|number| number.parse().ok());
                match number.zip(request.bytes("value").and_then(|bytes| decode(&bytes).ok())) {
                    Some((number, request)) => Action::Request(number, request),
                    None => Action::Refuse("a damaged request".into()),
                }
            }
            "tramline_connected" => Action::Connected(request.get("value") == Some("true")),
            name @ ("publish_name" | "unpublish_name" | "lookup_name") => {
                reply(&name.replace("name", "result rc=1 msg=not_supported"))
            }
            _ => Action::Refuse(format!("{:?}", request.0.trim().chars().take(80).collect::<String>())),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ask(server: &mut Server, request: &str) -> Action {
        server.handle(0, &Line(request.into()))
    }

    #[test]
    fn a_value_reaches_another_host_with_a_barrier() {
        let [mut here, mut there] =
            [(); 2].map(|()| Server::new("job".into(), &HostMap::from_hosts(&[0, 1]).unwrap()));
        ask(&mut here, "cmd=put kvsname=job key=k value=a=b\n");
        let get = "cmd=get kvsname=job key=k\n";
        assert!(matches!(ask(&mut there, get), Action::Reply(reply) if reply.contains("rc=-1")));
        there.learn(here.take_fresh());
        assert!(matches!(ask(&mut there, get), Action::Reply(reply) if reply.ends_with(" value=a=b\n")));
        assert_eq!(here.take_fresh(), []);
    }

    #[test]
    fn bad_requests_are_refused() {
        let mut server = Server::new("job".into(), &HostMap::from_hosts(&[0]).unwrap());
        for request in ["", "mcmd=spawn", "cmd=dance"] {
            assert_eq!(ask(&mut server, request), Action::Refuse(format!("{request:?}")));
        }
        let long = format!("cmd=put key=k value={}", "x".repeat(VALUE_LIMIT + 1));
        for request in ["cmd=put key=k", &long, "cmd=init pmi_version=2"] {
            assert!(matches!(ask(&mut server, request), Action::Reply(reply) if reply.contains("rc=-1")));
        }
    }
}
