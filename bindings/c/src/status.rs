//! `MPI_Status`.

use crate::prelude::*;
use tramline_runtime::Status;

impl CStatus {
    pub fn empty() -> CStatus {
        let mut status = CStatus::default();
        (status.source, status.tag) = (MPI_ANY_SOURCE, MPI_ANY_TAG);
        status
    }

    /// How many packed bytes arrived.
    pub fn bytes(&self) -> usize {
        self.low as usize | (self.high_and_cancelled as usize >> 1) << 32
    }

    #[inline(always)]
    pub fn set_bytes(&mut self, bytes: usize) {
        self.low = bytes as u32;
        self.high_and_cancelled = ((bytes >> 32) as u32) << 1 | self.high_and_cancelled & 1;
    }
}

impl Ptr<CStatus> {
    #[inline(always)]
    pub fn is_ignored(self) -> bool {
        self.is_null() || self.addr() == MPI_STATUS_IGNORE
    }

    /// The element of an array of statuses, which may be ignored as a whole.
    #[inline(always)]
    pub fn nth(self, index: usize) -> Self {
        if self.is_ignored() { self } else { self.at(index) }
    }

    /// Edits the status in place, unless it is ignored.
    #[inline(always)]
    pub fn fill(self, edit: impl FnOnce(&mut CStatus)) {
        if !self.is_ignored()
            && let Ok([status]) = self.slice_mut(1)
        {
            edit(status);
        }
    }

    /// Tells how an operation ended. As MPI asks, the error field is left alone.
    #[inline(always)]
    pub fn report(self, status: &Status) {
        self.fill(|out| {
            (out.source, out.tag) = (rank_out(status.source), tag_out(status.tag));
            out.high_and_cancelled = status.cancelled.into();
            out.set_bytes(status.len);
        });
    }

    /// [`Ptr::report`] for an operation that may have failed.
    #[inline(always)]
    pub fn conclude(self, result: tramline_runtime::Result<Status>) -> Result<()> {
        result.map(|status| self.report(&status)).map_err(|error| self.failed(error))
    }

    #[cold]
    #[inline(never)]
    fn failed(self, error: tramline_runtime::Error) -> Error {
        error.status().inspect(|status| self.report(status));
        error.into()
    }

    /// What a null or inactive request reports.
    pub fn conclude_empty(self) -> Result<()> {
        self.fill(|out| *out = CStatus::empty());
        Ok(())
    }

    /// A status that is an input.
    #[inline]
    pub fn given(self) -> Result<CStatus> {
        ensure!(!self.is_ignored(), MPI_ERR_ARG, "the status is null or MPI_STATUS_IGNORE");
        self.get()
    }

    /// Edits a status that may not be ignored.
    pub fn update(self, edit: impl FnOnce(&mut CStatus)) -> Result<()> {
        self.given().map(|_| self.fill(edit))
    }
}

pub fn get_count(status: Ptr<CStatus>, datatype: DatatypeHandle, out: Wide) -> Result<()> {
    let (bytes, size) = (status.given()?.bytes(), datatype.get()?.layout.size());
    let items = bytes.checked_div(size).unwrap_or(0);
    out.set_or_undefined((items * size == bytes).then_some(items as Count))
}

pub fn test_cancelled(status: Ptr<CStatus>, flag: Ptr<c_int>) -> Result<()> {
    flag.set_flag(status.given()?.high_and_cancelled & 1 != 0)
}

pub fn status_set_cancelled(status: Ptr<CStatus>, flag: c_int) -> Result<()> {
    status.update(|status| status.high_and_cancelled = status.high_and_cancelled & !1 | u32::from(flag != 0))
}

pub fn status_get_error(status: Ptr<CStatus>, out: Ptr<c_int>) -> Result<()> {
    out.set(status.given()?.error)
}

pub fn status_get_source(status: Ptr<CStatus>, out: Ptr<c_int>) -> Result<()> {
    out.set(status.given()?.source)
}

pub fn status_get_tag(status: Ptr<CStatus>, out: Ptr<c_int>) -> Result<()> {
    out.set(status.given()?.tag)
}

pub fn status_set_error(status: Ptr<CStatus>, error: c_int) -> Result<()> {
    status.update(|status| status.error = error)
}

pub fn status_set_source(status: Ptr<CStatus>, source: c_int) -> Result<()> {
    status.update(|status| status.source = source)
}

pub fn status_set_tag(status: Ptr<CStatus>, tag: c_int) -> Result<()> {
    status.update(|status| status.tag = tag)
}
