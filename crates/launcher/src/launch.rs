//! What every host is told of the job. Nothing here may grow with the number of hosts or ranks.

use std::ffi::OsString;
use std::io;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tramline_bootstrap::HostMap;
use tramline_topology::Ranges;

use crate::binding::{Binding, MemoryPolicy};
use crate::spec::{Program, Spec};

/// The source of a rank's standard input.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum StdinSource {
    Null,
    /// The agent's own standard input, which is the head's.
    Inherited,
    /// [`ToAgent::Stdin`](crate::messages::ToAgent::Stdin).
    Forwarded,
}

impl StdinSource {
    /// The source for a host's ranks that read the launcher's input. Only one can read it directly.
    pub fn of_readers(spec: &Spec, is_local: bool) -> StdinSource {
        if is_local && spec.stdin.iter().nth(1).is_none() {
            StdinSource::Inherited
        } else {
            StdinSource::Forwarded
        }
    }
}

/// The description of the job from which an agent starts its ranks.
#[derive(Clone, Serialize, Deserialize)]
pub struct Launch {
    pub name: String,
    pub programs: Vec<Program>,
    pub mapping: HostMap,
    pub environment: Vec<(OsString, OsString)>,
    pub binding: Binding,
    pub reports_binding: bool,
    pub memory: Option<MemoryPolicy>,
    /// The ranks that read the launcher's input.
    pub readers: Ranges,
    /// Where those read from.
    pub stdin: StdinSource,
    pub prompts: bool,
    pub terminal: Option<[u16; 2]>,
    pub keep_going: bool,
    /// The silence after which ranks give each other up.
    pub peer_timeout: Duration,
    /// The silence after which the head is lost. There is none within a host.
    pub head_timeout: Option<Duration>,
    pub universe: u32,
    /// The port of the job that spawns this one.
    pub parent: Option<String>,
}

impl Launch {
    /// The description for this host, or for all others.
    pub fn new(spec: &Spec, name: &str, mapping: &HostMap, is_local: bool) -> io::Result<Launch> {
        let mut programs = spec.programs.clone();
        // An agent on another host does not start in this process's directory.
        for program in programs.iter_mut().filter(|_| !is_local) {
            let directory = program.directory.take().unwrap_or(".".into());
            program.directory = Some(std::path::absolute(directory)?.into());
        }
        Ok(Launch {
            name: name.into(),
            programs,
            mapping: mapping.clone(),
            environment: if is_local { Vec::new() } else { spec.environment.clone() },
            binding: spec.binding.clone(),
            reports_binding: spec.reports_binding,
            memory: spec.memory.clone(),
            readers: spec.stdin.clone(),
            stdin: StdinSource::of_readers(spec, is_local),
            prompts: spec.prompts,
            terminal: spec.terminal,
            keep_going: spec.keep_going,
            peer_timeout: spec.peer_timeout,
            head_timeout: (!is_local).then_some(spec.peer_timeout),
            universe: spec.universe(),
            parent: spec.parent.clone(),
        })
    }
}
