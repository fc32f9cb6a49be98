//! What `/proc` says of other processes.

use std::fs;

pub struct Process {
    pub pid: i32,
    pub parent: i32,
    pub session: i32,
    /// Whether it has begun to exit, or has finished.
    pub is_exiting: bool,
}

impl Process {
    pub fn find(pid: i32) -> Option<Process> {
        const PF_EXITING: u32 = 4;
        let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
        let stat = String::from_utf8_lossy(&stat);
        // The name, in brackets, may hold anything.
        let fields: Vec<_> = stat.rsplit_once(')')?.1.split_whitespace().collect();
        let [_state, parent, _group, session, _terminal, _foreground, flags, ..] = fields[..] else {
            return None;
        };
        let is_exiting = flags.parse::<u32>().ok()? & PF_EXITING != 0;
        Some(Process { pid, parent: parent.parse().ok()?, session: session.parse().ok()?, is_exiting })
    }
}

/// Kills the processes that are `chosen`, and says how many those were.
pub fn kill_all(chosen: impl Fn(&Process) -> bool) -> usize {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    let all = entries.filter_map(|entry| Process::find(entry.file_name().to_str()?.parse().ok()?));
    let kill = |process: &Process| {
        rustix::process::Pid::from_raw(process.pid)
            .is_some_and(|pid| rustix::process::kill_process(pid, rustix::process::Signal::KILL).is_ok())
    };
    all.filter(chosen).filter(kill).count()
}
