//! Launcher events: telling the ranks of deaths and stops, and asking them what they wait for.

use tramline_bootstrap::LauncherEvent;

use super::state::Agent;
use crate::messages::ToHead;

impl Agent {
    /// A rank takes events from now on, and gets those that it has missed.
    pub(super) fn add_listener(&mut self, index: usize) {
        let rank = &mut self.ranks[index];
        rank.listens = true;
        rank.replies.push(self.losses.as_bytes());
        if !self.stopped.is_empty() {
            let event =
                LauncherEvent::Stopped { ranks: self.stopped.iter().copied().collect(), is_stopped: true };
            rank.replies.push(event.line().as_bytes());
        }
        if self.keep_going && self.ranks.iter().all(|rank| rank.listens || rank.is_lost) {
            self.head.send(&ToHead::Listening);
        }
    }

    pub(super) fn notify(&mut self, event: &LauncherEvent) {
        let line = event.line();
        for index in 0..self.ranks.len() {
            if self.ranks[index].takes_events() {
                self.ranks[index].replies.push(line.as_bytes());
                self.flush_replies(index);
            }
        }
    }

    pub(super) fn notify_of_loss(&mut self, rank: u32, cause: String) {
        let event = LauncherEvent::Lost { rank, cause };
        self.losses += &event.line();
        self.notify(&event);
    }

    pub(super) fn notify_of_stops(&mut self, ranks: Vec<u32>, is_stopped: bool) {
        for rank in &ranks {
            if is_stopped {
                self.stopped.insert(*rank)
            } else {
                self.stopped.remove(rank)
            };
        }
        self.notify(&LauncherEvent::Stopped { ranks, is_stopped });
    }

    pub(super) fn ask_to_explain(&mut self) {
        self.explaining = Some((0..self.ranks.len()).collect());
        self.ranks.iter_mut().for_each(|rank| rank.owes_explanation = rank.takes_events());
        self.notify(&LauncherEvent::Explain);
    }

    /// Tells the head once every rank that can has said what it waits for.
    pub(super) fn report_explained(&mut self) {
        let Some(pending) = &mut self.explaining else { return };
        let is_done =
            |index: &mut usize| !(self.ranks[*index].owes_explanation && self.ranks[*index].takes_events());
        while pending.pop_if(is_done).is_some() {}
        if pending.is_empty() {
            self.explaining = None;
            self.head.send(&ToHead::Explained);
        }
    }
}
