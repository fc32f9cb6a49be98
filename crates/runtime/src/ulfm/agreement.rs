//! Consensus among a communicator's survivors: the early returning agreement (ERA) of Herault and others, "Practical
//! scalable consensus for pseudo-synchronous distributed systems", SC 2015.
//!
//! The members form a binary tree. Votes combine on their way up, and the root's decision goes down, so with no failure
//! a rank waits for twice the tree's depth. A rank whose parent fails turns to its nearest living ancestor or, if it has
//! none, to the lowest living member, which is the root. It sends that its vote again, or the decision if it has one. So
//! a new root decides only when it knows that no survivor has.
//!
//! A rank returns once it has the decision, but must keep that for those who may yet ask. Unlike in the paper, a second
//! wave then goes up and down in the background, after which all forget the agreement.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};

use super::members::{Members, Positions};
use crate::notices::Notice;
use crate::{Request, Runtime};

/// A communicator's context, and the agreement's number on it.
pub(crate) type Key = (u64, u32);

/// What some members say. Combining the same vote twice changes nothing.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Vote {
    /// For each group, the bits that all have set.
    pub flags: [u32; 2],
    /// The highest of the contexts that they offer for a new communicator.
    pub context: u64,
    /// Whom any of them knows to have failed.
    pub failed: Positions,
    /// Whose failure all of them have acknowledged.
    pub acknowledged: Positions,
}

impl Vote {
    fn combine(&mut self, other: Vote) {
        self.flags = [0, 1].map(|side| self.flags[side] & other.flags[side]);
        self.context = self.context.max(other.context);
        self.failed.extend(other.failed);
        self.acknowledged.retain(|position| other.acknowledged.contains(position));
    }
}

/// One message of an agreement.
#[derive(Serialize, Deserialize)]
pub(crate) enum Step {
    /// To the parent: what the sender's subtree says.
    Vote(Vote),
    /// To a child, or to a new parent.
    Decision(Vote),
    /// To the parent: the sender's whole subtree has the decision.
    Confirmation,
    /// To a child: every survivor has it.
    End,
}

/// The tree of the members that have not failed, as one of them sees it.
struct Tree<'a> {
    count: u32,
    failed: &'a Positions,
}

impl Tree<'_> {
    fn root(&self) -> Option<u32> {
        (0..self.count).find(|position| !self.failed.contains(position))
    }

    fn parent(&self, own: u32) -> Option<u32> {
        let mut ancestors =
            std::iter::successors(Some(own), |position| Some(position.checked_sub(1)? / 2)).skip(1);
        ancestors
            .find(|position| !self.failed.contains(position))
            .or(self.root())
            .filter(|&parent| parent != own)
    }

    fn children(&self, own: u32) -> Positions {
        let mut open = vec![2 * own + 1, 2 * own + 2];
        open.extend((self.root() == Some(own)).then_some(0));
        let mut children = Positions::new();
        while let Some(position) = open.pop() {
            if self.failed.contains(&position) {
                open.extend([2 * position + 1, 2 * position + 2]);
            } else if position < self.count && position != own {
                children.insert(position);
            }
        }
        children
    }
}

/// One agreement that this rank has entered.
struct Agreement {
    members: Members,
    /// The votes so far, or the decision.
    vote: Vote,
    is_decided: bool,
    /// The request that waits for the decision, and where to leave that.
    caller: Option<(Request, Arc<OnceLock<Vote>>)>,
    /// Who has voted here, who has the decision or been sent it, and who has confirmed that.
    voted: Positions,
    informed: Positions,
    confirmed: Positions,
    /// The parents that got this rank's last vote and its last confirmation.
    voted_at: Option<u32>,
    confirmed_at: Option<u32>,
    is_over: bool,
}

impl Agreement {
    fn receive(&mut self, from: u32, step: Step) {
        match step {
            Step::Vote(vote) => {
                self.voted.insert(from);
                if !self.is_decided {
                    self.vote.combine(vote);
                }
            }
            Step::Decision(decision) => {
                self.informed.insert(from);
                if !std::mem::replace(&mut self.is_decided, true) {
                    self.vote = decision;
                }
            }
            Step::Confirmation => _ = self.confirmed.insert(from),
            Step::End => self.is_over = self.is_decided,
        }
    }

    /// Sends what this rank owes to its present parent and children. Gives those that it waits for.
    fn advance(&mut self, failed: &Positions, mut send: impl FnMut(u32, Step)) -> Positions {
        let (own, tree) = (self.members.own, Tree { count: self.members.count(), failed });
        if failed.contains(&own) {
            // The others no longer listen to this rank.
            self.vote.failed.insert(own);
            (self.is_decided, self.is_over) = (true, true);
            return Positions::new();
        }
        let (parent, children) = (tree.parent(own), tree.children(own));
        if !self.is_decided && children.is_subset(&self.voted) {
            self.vote.failed.extend(failed);
            self.is_decided = parent.is_none();
            if let Some(parent) = parent.filter(|&parent| self.voted_at.replace(parent) != Some(parent)) {
                send(parent, Step::Vote(self.vote.clone()));
            }
        }
        if !self.is_decided {
            return &children - &self.voted;
        }
        for &other in children.iter().chain(&self.voted).chain(&parent) {
            if self.informed.insert(other) {
                send(other, Step::Decision(self.vote.clone()));
            }
        }
        if children.is_subset(&self.confirmed) {
            self.is_over |= parent.is_none();
            if let Some(parent) = parent.filter(|&parent| self.confirmed_at.replace(parent) != Some(parent)) {
                send(parent, Step::Confirmation);
            }
        }
        if self.is_over {
            (&children | &self.confirmed).into_iter().for_each(|child| send(child, Step::End));
        }
        Positions::new()
    }
}

/// The agreements that this rank has not forgotten.
#[derive(Default)]
pub(crate) struct Agreements {
    entered: BTreeMap<Key, Agreement>,
    /// What has come for those that it has yet to enter, each with its sender's rank in the job.
    early: BTreeMap<Key, Vec<(u32, Step)>>,
    /// The requests whose decisions have come.
    finished: Vec<Request>,
}

impl Agreements {
    /// Gives the place in which the decision is once `request` has finished.
    pub fn enter(
        &mut self,
        runtime: &Runtime,
        key: Key,
        members: Members,
        vote: Vote,
        request: Request,
    ) -> Arc<OnceLock<Vote>> {
        let (decision, [voted, informed, confirmed]) = (Arc::new(OnceLock::new()), Default::default());
        let agreement = Agreement {
            members,
            vote,
            is_decided: false,
            caller: Some((request, decision.clone())),
            voted,
            informed,
            confirmed,
            voted_at: None,
            confirmed_at: None,
            is_over: false,
        };
        self.entered.insert(key, agreement);
        let early = self.early.remove(&key).unwrap_or_default();
        self.advance(runtime, key, early);
        decision
    }

    pub fn on_step(&mut self, runtime: &Runtime, key: Key, peer: u32, step: Step) {
        if self.entered.contains_key(&key) {
            self.advance(runtime, key, vec![(peer, step)]);
        } else if let Step::Vote(_) = step {
            // Anything else needs this rank's vote first, and so is about an agreement that it has forgotten.
            self.early.entry(key).or_default().push((peer, step));
        } else if let Step::Confirmation = step {
            runtime.notify(peer, key.0, Notice::Agreement(key.1, Step::End));
        }
    }

    /// Acts on a new loss.
    pub fn advance_all(&mut self, runtime: &Runtime) {
        for key in self.entered.keys().copied().collect::<Vec<_>>() {
            self.advance(runtime, key, Vec::new());
        }
    }

    pub fn take_finished(&mut self) -> Vec<Request> {
        std::mem::take(&mut self.finished)
    }

    fn advance(&mut self, runtime: &Runtime, key: Key, steps: Vec<(u32, Step)>) {
        let Some(agreement) = self.entered.get_mut(&key) else { return };
        let (failed, mut outgoing) = (agreement.members.failed(runtime), Vec::new());
        for (peer, step) in steps {
            // A new root counts on this: no decision of a rank that is known to have failed is taken any more.
            if let Some(from) = agreement.members.position_of(peer).filter(|from| !failed.contains(from)) {
                agreement.receive(from, step);
            }
        }
        let awaited = agreement.advance(&failed, |to, step| outgoing.push((to, step)));
        let Agreement { members, vote, is_decided, caller, is_over, .. } = agreement;
        for (to, step) in outgoing {
            runtime.notify(members.at(to), key.0, Notice::Agreement(key.1, step));
        }
        // Asking makes the provider watch a stranger.
        awaited.into_iter().for_each(|child| drop(runtime.engine().loss(members.at(child))));
        if let Some((request, decision)) = caller.take_if(|_| *is_decided) {
            for &position in vote.failed.range(..members.count()) {
                runtime.note_lost(members.at(position), "another rank knows it to have failed".into());
            }
            decision.get_or_init(|| vote.clone());
            self.finished.push(request);
        }
        if *is_over {
            self.entered.remove(&key);
        }
    }
}

#[test]
fn the_survivors_always_form_one_tree() {
    for (count, mask) in (1..=10).flat_map(|count| (0..1u32 << count).map(move |mask| (count, mask))) {
        let (failed, living): (Positions, Positions) =
            (0..count).partition(|position| mask >> position & 1 != 0);
        let tree = Tree { count, failed: &failed };
        for &own in &living {
            let expected = living.iter().copied().filter(|&other| tree.parent(other) == Some(own));
            assert_eq!(tree.children(own), expected.collect());
            assert_eq!(tree.parent(own).is_some_and(|parent| parent < own), Some(&own) != living.first());
        }
    }
}
