//! Where a run takes place: its hosts, and the folder in which its programs are built.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use rustix::fs::Mode;
use rustix::process::{getegid, geteuid};
use rustix::thread::{UnshareFlags, unshare_unsafe};
use tempfile::TempDir;
use tramline_launcher::hosts::Host;

use crate::bench::options::Options;
use crate::bench::results::Machine;

const SOURCES: [(&str, &str); 10] = [
    ("common.h", include_str!("programs/common.h")),
    ("apps.c", include_str!("programs/apps.c")),
    ("coll.c", include_str!("programs/coll.c")),
    ("host.c", include_str!("programs/host.c")),
    ("job.c", include_str!("programs/job.c")),
    ("overlap.c", include_str!("programs/overlap.c")),
    ("p2p.c", include_str!("programs/p2p.c")),
    ("raw.c", include_str!("programs/raw.c")),
    ("rma.c", include_str!("programs/rma.c")),
    ("threads.c", include_str!("programs/threads.c")),
];

/// An MPI's own buffers get this share of the free memory, and the cases' get the rest.
const SPARE: u64 = 4;

/// A run's hosts, and its folder of programs.
pub struct Site {
    /// Empty for this host.
    pub hosts: Vec<Host>,
    /// A script that runs `--rsh`'s command: not every launcher takes a command with arguments.
    pub shell: Option<String>,
    work: TempDir,
}

impl Site {
    /// The programs are built under `output`, where other hosts see them too.
    pub fn new(options: &Options, output: &Path) -> Result<Site, String> {
        let work = tempfile::Builder::new().prefix("work-").tempdir_in(output);
        let work = work.map_err(|error| format!("cannot write in {output:?}: {error}"))?;
        let mut site = Site { hosts: options.hosts.clone(), shell: None, work };
        SOURCES.iter().try_for_each(|(name, text)| site.write(name, text))?;
        if let Some(words) = options.shell.as_ref().filter(|_| !site.hosts.is_empty()) {
            let here = std::env::current_dir().map_err(|error| error.to_string())?;
            let script = format!(
                "#!/bin/sh\ncd {} && exec {} \"$@\"\n",
                crate::bench::quoted([here]),
                crate::bench::quoted(words)
            );
            site.write("reach", &script)?;
            let mode = fs::Permissions::from_mode(0o700);
            fs::set_permissions(site.folder().join("reach"), mode).map_err(|error| error.to_string())?;
            site.shell = Some("./reach".into());
        }
        Ok(site)
    }

    pub fn folder(&self) -> &Path {
        self.work.path()
    }

    pub fn write(&self, name: &str, text: &str) -> Result<(), String> {
        let path = self.folder().join(name);
        fs::write(&path, text).map_err(|error| format!("cannot write {path:?}: {error}"))
    }

    /// Makes an empty FIFO, in place of any of that name, and opens it so that no write waits for a reader.
    pub fn fifo(&self, name: &str) -> Result<File, String> {
        let path = self.folder().join(name);
        let _ = fs::remove_file(&path);
        let made =
            rustix::fs::mkfifoat(rustix::fs::CWD, &path, Mode::RUSR | Mode::WUSR).map_err(io::Error::from);
        let opened = made.and_then(|()| File::options().read(true).write(true).open(&path));
        opened.map_err(|error| format!("cannot make the pipe {path:?}: {error}"))
    }

    pub fn placement(&self, ranks: u32) -> Vec<u32> {
        placement(&self.hosts, ranks)
    }

    /// Why buffers of `each` bytes a rank, and `root` more in rank 0, are too much, if they are.
    pub fn lack(&self, machines: &[Machine], ranks: u32, (each, root): (u64, u64)) -> Option<String> {
        machines.iter().zip(self.placement(ranks)).enumerate().find_map(|(index, (machine, count))| {
            let need = each.saturating_mul(count.into()).saturating_add(if index == 0 { root } else { 0 });
            let room = machine.free_bytes - machine.free_bytes / SPARE;
            let (name, free) = (&machine.name, machine.free_bytes >> 20);
            (need > room).then(|| {
                format!(
                    "its buffers take {} MiB, over three quarters of the {free} MiB free on {name}",
                    need >> 20
                )
            })
        })
    }
}

/// How many ranks each host gets. They are dealt one at a time to the hosts that have a free slot, so two
/// ranks are on two hosts.
pub fn placement(hosts: &[Host], ranks: u32) -> Vec<u32> {
    if hosts.is_empty() {
        return vec![ranks];
    }
    let most = hosts.iter().map(|host| host.slots).max().unwrap_or(1);
    let with_slot = |slot| (0..hosts.len()).filter(move |&index| hosts[index].slots > slot);
    let mut counts = vec![0; hosts.len()];
    (0..most).flat_map(with_slot).cycle().take(ranks as usize).for_each(|index| counts[index] += 1);
    counts
}

/// Moves this process, which has one thread, to a network of its own.
pub fn isolate() -> Result<(), String> {
    let enter = || -> io::Result<()> {
        let (user, group) = (geteuid(), getegid());
        let flags =
            UnshareFlags::NEWNET | if user.is_root() { UnshareFlags::empty() } else { UnshareFlags::NEWUSER };
        // SAFETY: what makes `unshare` unsafe is a new table of descriptors, which is not asked for.
        unsafe { unshare_unsafe(flags) }?;
        if !user.is_root() {
            fs::write("/proc/self/setgroups", "deny")?;
            fs::write("/proc/self/uid_map", format!("0 {} 1", user.as_raw()))?;
            fs::write("/proc/self/gid_map", format!("0 {} 1", group.as_raw()))?;
        }
        Ok(())
    };
    enter().map_err(|error| format!("--isolate needs root, or user namespaces: {error}"))?;
    let mut path = std::env::var_os("PATH").unwrap_or_default();
    path.push(":/usr/sbin:/sbin");
    match Command::new("ip").env("PATH", path).args(["link", "set", "lo", "up", "mtu", "1500"]).status() {
        Ok(status) if status.success() => Ok(()),
        Ok(status) => Err(format!("--isolate could not set up the loopback: `ip` ended with {status}")),
        Err(error) => Err(format!("--isolate needs `ip`, from the package iproute2: {error}")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranks_are_dealt_to_free_slots() {
        let hosts = tramline_launcher::hosts::parse_list("a:4,b,c:2").unwrap();
        assert_eq!(placement(&hosts, 2), [1, 1, 0]);
        assert_eq!(placement(&hosts, 7), [4, 1, 2]);
        assert_eq!(placement(&hosts, 9), [5, 2, 2]);
        assert_eq!(placement(&[], 9), [9]);
    }
}
