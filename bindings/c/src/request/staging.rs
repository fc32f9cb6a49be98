//! Requests that work on contiguous copies of Fortran's array sections. The Fortran library makes the
//! copies, and is told here when to renew them, copy them back and free them, whichever language waits.

use super::{RequestObject, Role};
use crate::prelude::*;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// What the Fortran library is to do with the copies.
#[repr(C)]
pub enum Stage {
    Start,
    Finish,
    Release,
}

/// The Fortran library's function, which takes its own state.
pub type Step = extern "C" fn(usize, Stage);

/// One request's copies.
pub struct Staging {
    step: Step,
    state: usize,
    is_in_use: AtomicBool,
}

impl Staging {
    pub fn start(&self) {
        (self.step)(self.state, Stage::Start);
        self.is_in_use.store(true, Relaxed);
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        // An operation whose request is freed goes on, and nothing tells us when it is done with the copies.
        if !*self.is_in_use.get_mut() {
            (self.step)(self.state, Stage::Release);
        }
    }
}

impl RequestObject {
    /// Copies back, once for each run. The run must be over.
    pub fn unstage(&self) {
        if let Some(staging) = self.staging.get().filter(|staging| staging.is_in_use.swap(false, Relaxed)) {
            (staging.step)(staging.state, Stage::Finish);
        }
    }
}

/// Gives copies to a request that was just made, and gives the handle that then stands for it.
pub fn attach(handle: RequestHandle, step: Step, state: usize) -> Result<RequestHandle> {
    let staging = Staging { step, state, is_in_use: handle.running()?.is_some().into() };
    let Some(request) = handle.plain() else {
        handle.get()?.staging.get_or_init(|| staging);
        return Ok(handle);
    };
    let staging = OnceLock::from(staging);
    Handle::new(RequestObject { running: request.to_bits().into(), comm: None, role: Role::Staged, staging })
}
