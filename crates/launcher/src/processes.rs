//! What `/proc` says of other processes.

use std::fs;

/// A process, as its `/proc/PID/stat` describes it.
pub struct Process {
    pub pid: i32,
    pub parent: i32,
    pub session: i32,
    /// Whether it has begun to exit, or has finished.
    pub is_exiting: bool,
    /// Whether a signal or a debugger has stopped it.
    is_stopped: bool,
}

impl Process {
    pub fn find(pid: i32) -> Option<Process> {
        const PF_EXITING: u32 = 4;
        let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
        let stat = String::from_utf8_lossy(&stat);
        // The name, in brackets, may hold anything.
        let fields: Vec<_> = stat.rsplit_once(')')?.1.split_whitespace().collect();
        let [state, parent, _group, session, _terminal, _foreground, flags, ..] = fields[..] else {
            return None;
        };
        let is_exiting = flags.parse::<u32>().ok()? & PF_EXITING != 0;
        let (parent, session) = (parent.parse().ok()?, session.parse().ok()?);
        Some(Process { pid, parent, session, is_exiting, is_stopped: matches!(state, "T" | "t") })
    }
}

/// Whether a signal, a debugger or a control group's freezer keeps a process from running.
pub(crate) fn is_stopped(pid: i32) -> bool {
    // A frozen process seems to sleep, in one of these functions of the kernel.
    let is_freezer =
        |place: String| ["do_freezer_trap", "get_signal", "__refrigerator"].contains(&place.as_str());
    Process::find(pid).is_some_and(|process| process.is_stopped)
        || fs::read_to_string(format!("/proc/{pid}/wchan")).is_ok_and(is_freezer)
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
