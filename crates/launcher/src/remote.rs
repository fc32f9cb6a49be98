//! The command that starts an agent on another host.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use crate::placement::JobHost;
use crate::slurm;
use crate::spec::Remote;

/// A word that a shell takes as it is.
fn quoted(word: &OsString) -> Vec<u8> {
    let parts: Vec<_> = word.as_bytes().split(|&byte| byte == b'\'').collect();
    [b"'", &parts.join(&b"'\\''"[..])[..], b"'"].concat()
}

/// The words that run the command `agent` on a host.
pub fn remote_command(remote: &Remote, agent: &[OsString], host: &JobHost) -> Vec<OsString> {
    match remote {
        Remote::Shell(shell) => {
            let line = agent.iter().map(quoted).collect::<Vec<_>>().join(&b' ');
            [&shell[..], &[host.name.clone().into(), OsString::from_vec(line)]].concat()
        }
        Remote::Slurm => slurm::srun(&host.name, agent),
    }
}
