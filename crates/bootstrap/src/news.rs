//! What Tramline's launcher tells a running rank unasked. No other launcher does, and ours only after the rank
//! has said that it listens.

use crate::Line;

/// One piece of news.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LauncherEvent {
    /// A rank has died, and the job goes on.
    Lost { rank: u32, cause: String },
    /// These ranks are stopped, as at a breakpoint, or run again.
    Stopped { ranks: Vec<u32>, is_stopped: bool },
    /// The job is about to be ended. Print what this rank waits for, and call
    /// [`Job::explained`](crate::Job::explained).
    Explain,
    /// Every rank has said that it is stalled. Answer the question with this number by
    /// [`Job::tell_stall`](crate::Job::tell_stall).
    Confirm(u32),
    /// The user has asked what the rank is doing. Answer by [`Job::tell_stall`](crate::Job::tell_stall).
    Describe,
}

impl LauncherEvent {
    /// As the launcher sends it.
    pub fn line(&self) -> String {
        match self {
            LauncherEvent::Lost { rank, cause } => {
                format!("cmd=tramline_lost rank={rank} cause={}\n", hex::encode(cause))
            }
            LauncherEvent::Stopped { ranks, is_stopped } => {
                let ranks: Vec<_> = ranks.iter().map(u32::to_string).collect();
                format!("cmd=tramline_stopped ranks={} stopped={is_stopped}\n", ranks.join(","))
            }
            LauncherEvent::Describe => "cmd=tramline_describe\n".into(),
            LauncherEvent::Explain => "cmd=tramline_explain\n".into(),
            LauncherEvent::Confirm(number) => format!("cmd=tramline_confirm number={number}\n"),
        }
    }

    pub(crate) fn from_line(line: &Line) -> Option<LauncherEvent> {
        match line.get("cmd")? {
            "tramline_lost" => {
                Some(LauncherEvent::Lost { rank: line.get("rank")?.parse().ok()?, cause: line.text("cause") })
            }
            "tramline_stopped" => Some(LauncherEvent::Stopped {
                ranks: line.get("ranks")?.split(',').filter_map(|rank| rank.parse().ok()).collect(),
                is_stopped: line.get("stopped")?.parse().ok()?,
            }),
            "tramline_describe" => Some(LauncherEvent::Describe),
            "tramline_explain" => Some(LauncherEvent::Explain),
            "tramline_confirm" => Some(LauncherEvent::Confirm(line.get("number")?.parse().ok()?)),
            _ => None,
        }
    }
}
