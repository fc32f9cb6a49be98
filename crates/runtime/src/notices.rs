//! What runtimes tell each other apart from the application's calls, and the place where all of it is acted on.
//!
//! A rank must answer these whatever its application is doing, so whichever thread makes progress serves them.

use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::task::Wake;

use serde::{Deserialize, Serialize};
use tramline_bootstrap::{decode, encode};
use tramline_settings::warn;

use crate::coll::mismatch::{Audit, Stamp};
use crate::runtime::Shared;
use crate::ulfm::agreement::{Agreements, Step};
use crate::ulfm::revocation::{Cause, Floods, Topic};
use crate::{Runtime, Status};

/// One notice about a communicator.
#[derive(Serialize, Deserialize)]
pub(crate) enum Notice {
    /// A step of the agreement with this number.
    Agreement(u32, Step),
    /// News that all members must hear.
    Interrupt(Cause),
    /// The answer to that, which says whether the sender has the communicator, and so tells others.
    Interrupted { topic: Topic, passes_on: bool },
    /// The sender has long been waiting for the receiver in this collective.
    Waiting(Stamp),
}

/// The state of all that notices are about. Its lock is taken before the engine's, and no waker runs under it.
#[derive(Default)]
pub(crate) struct Protocols {
    /// How many of the engine's unreachable ranks, and of the registry's lost ones, have been acted on.
    unreachable: usize,
    lost: usize,
    pub agreements: Agreements,
    pub floods: Floods,
    pub audit: Audit,
}

/// [`Protocols`] behind its lock.
pub(crate) type SharedProtocols = Mutex<Protocols>;

/// The waker that the engine calls when it has a notice, or has heard of an unreachable rank.
struct NoticeWaker(Weak<Shared>);

impl Wake for NoticeWaker {
    fn wake(self: Arc<Self>) {
        self.0.upgrade().map(Runtime).iter().for_each(Runtime::serve_notices);
    }
}

impl Runtime {
    pub(crate) fn watch_notices(&self) {
        self.engine().watch_news(Arc::new(NoticeWaker(Arc::downgrade(&self.0))).into());
    }

    pub(crate) fn notify(&self, peer: u32, context: u64, notice: Notice) {
        self.engine().notify(peer, &encode(&(context, notice)).expect("no job has so many ranks"));
    }

    /// Acts on the losses and the notices that have come.
    pub(crate) fn serve_notices(&self) {
        self.with_protocols(|_| ());
    }

    /// Runs `action`, and serves the notices before and after it.
    pub(crate) fn with_protocols<T>(&self, action: impl FnOnce(&mut Protocols) -> T) -> T {
        let mut protocols = self.0.protocols.lock().unwrap_or_else(PoisonError::into_inner);
        protocols.serve(self);
        let result = action(&mut protocols);
        protocols.serve_losses(self);
        let decided = protocols.agreements.take_finished();
        drop(protocols);
        decided.into_iter().for_each(|request| self.complete(request, Ok(Status::EMPTY)));
        self.call_wakers();
        result
    }
}

impl Protocols {
    fn serve(&mut self, runtime: &Runtime) {
        let (unreachable, notices) = {
            let mut engine = runtime.engine();
            (engine.unreachable().get(self.unreachable..).unwrap_or_default().to_vec(), engine.take_notices())
        };
        self.unreachable += unreachable.len();
        unreachable.into_iter().for_each(|(rank, cause)| runtime.note_lost(rank, cause));
        self.serve_losses(runtime);
        for (peer, bytes) in notices {
            match decode(&bytes) {
                Ok((context, notice)) => self.on_notice(runtime, peer, context, notice),
                Err(error) => warn!("rank {peer} sent a notice that this version does not know: {error}"),
            }
        }
        self.serve_losses(runtime);
    }

    fn on_notice(&mut self, runtime: &Runtime, peer: u32, context: u64, notice: Notice) {
        match notice {
            Notice::Agreement(number, step) => {
                self.agreements.on_step(runtime, (context, number), peer, step)
            }
            Notice::Interrupt(cause) => self.floods.on_interrupt(runtime, context, peer, cause),
            Notice::Interrupted { topic, passes_on } => {
                self.floods.on_answer(runtime, (context, topic), peer, passes_on)
            }
            Notice::Waiting(stamp) => self.on_waiting(runtime, context, stamp),
        }
    }

    /// An agreement may tell of further losses, so this goes on until none is new.
    fn serve_losses(&mut self, runtime: &Runtime) {
        while runtime.0.registry.has_losses()
            && let new = runtime.0.registry.lost(self.lost)
            && !new.is_empty()
        {
            self.lost += new.len();
            runtime.fail_hopeless();
            self.floods.advance_all(runtime);
            self.floods.spread_losses(runtime, &new);
            self.agreements.advance_all(runtime);
        }
    }
}
