//! What Tramline's launcher tells a running rank unasked. No other launcher does, and ours only after the rank
//! has said that it listens.

use std::io::{BufRead, BufReader};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::sync::mpsc::Sender;

use crate::Line;

/// One piece of news.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum News {
    /// A rank has died, and the job goes on.
    Lost { rank: u32, cause: String },
    /// These ranks are stopped, as at a breakpoint, or run again.
    Stopped { ranks: Vec<u32>, is_stopped: bool },
    /// The job is about to be ended. Print what this rank waits for, and call
    /// [`Job::explained`](crate::Job::explained).
    Explain,
}

impl News {
    /// As the launcher sends it.
    pub fn line(&self) -> String {
        match self {
            News::Lost { rank, cause } => {
                format!("cmd=tramline_lost rank={rank} cause={}\n", hex::encode(cause))
            }
            News::Stopped { ranks, is_stopped } => {
                let ranks: Vec<_> = ranks.iter().map(u32::to_string).collect();
                format!("cmd=tramline_stopped ranks={} stopped={is_stopped}\n", ranks.join(","))
            }
            News::Explain => "cmd=tramline_explain\n".into(),
        }
    }

    fn from_line(line: &Line) -> Option<News> {
        match line.get("cmd")? {
            "tramline_lost" => {
                Some(News::Lost { rank: line.get("rank")?.parse().ok()?, cause: line.text("cause") })
            }
            "tramline_stopped" => Some(News::Stopped {
                ranks: line.get("ranks")?.split(',').filter_map(|rank| rank.parse().ok()).collect(),
                is_stopped: line.get("stopped")?.parse().ok()?,
            }),
            "tramline_explain" => Some(News::Explain),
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
    pub fn next(&mut self) -> Option<Option<News>> {
        let mut line = Line(String::new());
        self.lines.read_line(&mut line.0).ok().filter(|&len| len > 0)?;
        let news = News::from_line(&line);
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
