//! The command that starts an agent on another host.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use crate::hosts::without_user;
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
            let port = host.port.iter().flat_map(|port| ["-p".into(), port.to_string().into()]);
            shell
                .iter()
                .cloned()
                .chain(port)
                .chain([host.name.clone().into(), OsString::from_vec(line)])
                .collect()
        }
        Remote::Fork => agent.into(),
        Remote::Slurm => slurm::srun(without_user(&host.name), agent),
    }
}
