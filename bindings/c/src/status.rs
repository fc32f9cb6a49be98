//! `MPI_Status`.

use crate::datatype::FIRST_PAGE;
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

const _: () = assert!(MPI_STATUS_IGNORE < FIRST_PAGE, "a `Ptr` must take it for null");

impl<const WRITABLE: bool> Ptr<'_, CStatus, WRITABLE> {
    /// A status that is an input.
    #[inline]
    pub fn given(self) -> Result<CStatus> {
        ensure!(!self.is_null(), MPI_ERR_ARG, "the status is null or MPI_STATUS_IGNORE");
        self.get()
    }
}

impl Ptr<'_, CStatus> {
    /// Edits the status, unless it is ignored.
    #[inline(always)]
    pub fn fill(self, edit: impl FnOnce(&mut CStatus)) {
        if !self.is_null()
            && let Ok(mut status) = self.get()
        {
            edit(&mut status);
            let _ = self.set(status);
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

    /// Edits a status that may not be ignored.
    pub fn update(self, edit: impl FnOnce(&mut CStatus)) -> Result<()> {
        self.given().map(|_| self.fill(edit))
    }
}

pub fn get_count(status: Input<CStatus>, datatype: DatatypeHandle, out: Wide) -> Result<()> {
    let (bytes, size) = (status.given()?.bytes(), datatype.get()?.layout.size());
    let items = bytes.checked_div(size).unwrap_or(0);
    out.set_or_undefined((items * size == bytes).then_some(items as Count))
}

pub fn test_cancelled(status: Input<CStatus>, flag: Ptr<c_int>) -> Result<()> {
    flag.set_flag(status.given()?.high_and_cancelled & 1 != 0)
}

pub fn status_set_cancelled(status: Ptr<CStatus>, flag: c_int) -> Result<()> {
    status.update(|status| status.high_and_cancelled = status.high_and_cancelled & !1 | u32::from(flag != 0))
}

pub fn status_get_error(status: Input<CStatus>, out: Ptr<c_int>) -> Result<()> {
    out.set(status.given()?.error)
}

pub fn status_get_source(status: Input<CStatus>, out: Ptr<c_int>) -> Result<()> {
    out.set(status.given()?.source)
}

pub fn status_get_tag(status: Input<CStatus>, out: Ptr<c_int>) -> Result<()> {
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
