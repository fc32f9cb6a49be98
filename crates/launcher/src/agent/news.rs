//! Telling the ranks that listen of a death, and asking them what they wait for.

use tramline_bootstrap::LauncherEvent;

use super::Agent;
use super::rank::{Rank, Stage};
use crate::messages::Report;

impl Rank {
    fn takes_news(&self) -> bool {
        self.listens && self.is_running && !self.is_lost && self.stage == Stage::Joined
    }
}

impl Agent {
    pub(super) fn spread(&mut self, news: &LauncherEvent) {
        let line = news.line();
        for rank in self.ranks.iter_mut().filter(|rank| rank.takes_news()) {
            rank.replies.push(line.as_bytes());
            rank.flush_replies();
        }
    }

    pub(super) fn tell_of_loss(&mut self, rank: u32, cause: String) {
        let news = LauncherEvent::Lost { rank, cause };
        self.losses += &news.line();
        self.spread(&news);
    }

    pub(super) fn ask_to_explain(&mut self) {
        self.is_explaining = true;
        self.ranks.iter_mut().for_each(|rank| rank.owes_explanation = rank.takes_news());
        self.spread(&LauncherEvent::Explain);
    }

    pub(super) fn report_explained(&mut self) {
        if self.is_explaining && !self.ranks.iter().any(|rank| rank.owes_explanation && rank.takes_news()) {
            self.is_explaining = false;
            self.head.send(&Report::Explained);
        }
    }
}
