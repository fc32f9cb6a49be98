//! What Tramline's launcher tells a running rank unasked. No other launcher does, and ours only after the rank
//! has said that it listens.

use std::io::{BufRead, BufReader};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::sync::mpsc::Sender;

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
            LauncherEvent::Explain => "cmd=tramline_explain\n".into(),
        }
    }

    fn from_line(line: &Line) -> Option<LauncherEvent> {
        match line.get("cmd")? {
            "tramline_lost" => {
                Some(LauncherEvent::Lost { rank: line.get("rank")?.parse().ok()?, cause: line.text("cause") })
            }
            "tramline_stopped" => Some(LauncherEvent::Stopped {
                ranks: line.get("ranks")?.split(',').filter_map(|rank| rank.parse().ok()).collect(),
                is_stopped: line.get("stopped")?.parse().ok()?,
            }),
            "tramline_explain" => Some(LauncherEvent::Explain),
            _ => None,
        }
    }
}

/// Reads all that the launcher sends, so the job's requests get their replies only while somebody calls
/// [`Listener::next`].
pub struct Listener {
    pub(crate) lines: BufReader<UnixStream>,
    pub(crate) replies: Sender<Line>,
}

impl Listener {
    /// Whether a line has come that no longer makes the descriptor readable.
    pub fn has_more(&self) -> bool {
        !self.lines.buffer().is_empty()
    }

    /// Waits for a line. Gives `None` once the launcher is gone, and `Some(None)` for a reply.
    #[allow(clippy::should_implement_trait)]
    pub fn next(&mut self) -> Option<Option<LauncherEvent>> {
        let mut line = Line(String::new());
        self.lines.read_line(&mut line.0).ok().filter(|&len| len > 0)?;
        let news = LauncherEvent::from_line(&line);
        if news.is_none() {
            self.replies.send(line).ok()?;
        }
        Some(news)
    }
}

impl AsFd for Listener {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.lines.get_ref().as_fd()
    }
}
