//! What a rank tells Tramline's launcher when it has been blocked for long, so that a deadlock can be found.

use serde::{Deserialize, Serialize};

use crate::status::Activity;

/// A rank's statement about its own progress.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stall {
    /// It has been blocked for some seconds, and nothing has come.
    Begun,
    /// That is no longer so.
    Ended,
    /// Answers the [`LauncherEvent::Confirm`](crate::LauncherEvent::Confirm) with this number: nothing has come
    /// since `Begun`, and all that it sent has arrived.
    Confirmed(u32, Blocked),
    /// Answers [`LauncherEvent::Describe`](crate::LauncherEvent::Describe), whether it is blocked or not.
    Described(Activity),
}

/// A blocked rank's account of itself.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Blocked {
    /// Sentences that lack their subject, such as "waits in MPI_Recv".
    pub lines: Vec<String>,
    /// The ranks of the job that it is known to wait for.
    pub awaited: Vec<u32>,
    /// Whether it waits in `MPI_Finalize`, and so for every rank that does not.
    pub is_leaving: bool,
    /// Why the job must not be ended for its sake, if there is a reason.
    pub objection: Option<String>,
}
