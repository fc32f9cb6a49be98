//! What a running rank may ask of Tramline's launcher: to start another job, and to keep the names of ports.

use std::ffi::OsString;

use serde::{Deserialize, Serialize};

/// One program of a job that is to be spawned.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Command {
    pub program: OsString,
    pub arguments: Vec<OsString>,
    pub ranks: u32,
    /// The working directory, as an absolute path.
    pub directory: OsString,
    /// Folders to look in for the program, before those of `PATH`.
    pub path: Vec<OsString>,
    /// Added to the variables that the spawning rank was started with.
    pub variables: Vec<(OsString, OsString)>,
    /// As for `mpiexec -hosts`.
    pub hosts: Option<String>,
    /// As for `mpiexec -hostfile`, as an absolute path.
    pub hostfile: Option<OsString>,
    /// Takes the place of the program's index as its `MPI_APPNUM`.
    pub appnum: Option<u32>,
}

/// A rank's request.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Request {
    /// Start a job, which connects to `port`. The reply comes when it has started up, or has ended without.
    Spawn {
        commands: Vec<Command>,
        port: String,
    },
    Publish {
        service: Vec<u8>,
        port: Vec<u8>,
    },
    Unpublish {
        service: Vec<u8>,
        port: Vec<u8>,
    },
    /// The reply is the service's port.
    Lookup {
        service: Vec<u8>,
    },
}

/// What a [`Request`] asked for, which may be nothing, or why it failed.
pub type Reply = Result<Vec<u8>, String>;

/// The most bytes in a line from a rank to the launcher.
pub const MAX_REQUEST: usize = 8 << 20;

/// The `cmd` of a line that holds a [`Reply`].
pub(crate) const REPLY: &str = "tramline_reply";

/// The line that answers a rank's request with this number.
pub fn reply_line(number: u32, reply: &Reply) -> String {
    match reply {
        Ok(value) => format!("cmd={REPLY} number={number} value={}\n", hex::encode(value)),
        Err(why) => format!("cmd={REPLY} number={number} error={}\n", hex::encode(why)),
    }
}
