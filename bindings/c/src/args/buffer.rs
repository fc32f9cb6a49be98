//! Buffers, each with its count and its datatype.

use crate::datatype::plain_run;
use crate::prelude::*;
use std::marker::PhantomData;
use tramline_datatype::Buf;

/// A buffer of the program's. If it is `PENDING`, an operation that starts during the call may use it until that
/// operation is complete.
#[derive(Clone, Copy)]
pub struct Buffer<'a, const WRITABLE: bool, const PENDING: bool> {
    address: Address,
    items: Count,
    datatype: DatatypeHandle,
    call: PhantomData<&'a ()>,
}

/// A buffer that is read during the call.
pub type SendBuf<'a> = Buffer<'a, false, false>;
/// A buffer that is written during the call.
pub type RecvBuf<'a> = Buffer<'a, true, false>;
/// A buffer that is read until its operation is complete.
pub type PendingSend<'a> = Buffer<'a, false, true>;
/// A buffer that is written until its operation is complete.
pub type PendingRecv<'a> = Buffer<'a, true, true>;

impl<'a, const WRITABLE: bool, const PENDING: bool> Buffer<'a, WRITABLE, PENDING> {
    /// # Safety
    /// If [`Buffer::checked`] accepts the three, they describe memory that the program leaves alone for as long
    /// as the type says, and that we may write if it is `WRITABLE`.
    #[inline(always)]
    pub unsafe fn new(address: &'a Address, items: Count, datatype: DatatypeHandle) -> Self {
        Buffer { address: *address, items, datatype, call: PhantomData }
    }

    #[inline(always)]
    pub fn address(self) -> Address {
        self.address
    }

    #[inline(always)]
    pub fn items(self) -> Count {
        self.items
    }

    #[inline(always)]
    pub fn datatype(self) -> DatatypeHandle {
        self.datatype
    }

    /// The number of bytes, if they are an ordinary run of predefined items.
    #[inline(always)]
    pub fn plain_run(self) -> Option<usize> {
        plain_run(self.address, self.items, self.datatype)
    }

    /// The memory, unless an argument is wrong.
    #[inline(always)]
    pub fn checked(self) -> Result<Buf> {
        buffer(self.address, self.items, self.datatype)
    }
}
