//! Collectives, as C-compatible values.

use std::ffi::c_void;
use std::sync::Arc;

use tramline_datatype::{Buf, Datatype, Element, Kernel, Op};
use tramline_runtime::coll::{self, Blocks, Operands, Reduction, Shares};
use tramline_runtime::{Class, Comm, Error, Result};

use crate::{Callback, Span};

/// Which collective. Reductions other than `ReduceScatter` work in place, on `recv`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Kind {
    Barrier,
    Broadcast,
    Gather,
    Scatter,
    AllGather,
    AllToAll,
    Reduce,
    AllReduce,
    ReduceScatter,
    Scan,
    ExclusiveScan,
}

/// A buffer of a collective.
#[derive(Clone, Copy)]
#[repr(C, u32)]
pub enum Parts {
    /// One part; or the first of several that follow each other.
    Even(Span),
    /// A pointer to so many parts.
    Listed(*const Span, usize),
}

/// How to reduce.
#[derive(Clone, Copy)]
#[repr(C, u32)]
pub enum Combine {
    Nothing,
    Builtin {
        op: u8,
        element: u8,
    },
    /// Given left and right items of `size` bytes, at any alignment, and their count; leaves the result in
    /// the right ones.
    Custom {
        size: usize,
        with: Callback<unsafe extern "C" fn(*mut c_void, *const u8, *mut u8, usize)>,
    },
}

/// A collective with its arguments.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Collective {
    pub kind: Kind,
    pub root: i32,
    pub send: Parts,
    pub recv: Parts,
    pub combine: Combine,
}

pub(crate) fn unknown() -> Error {
    Error::new(
        Class::UnsupportedOperation,
        "the host's Tramline library is too old for this operation; upgrade it",
    )
}

impl Parts {
    fn buf(self) -> Result<Buf> {
        if let Parts::Even(span) = self { span.buf() } else { Err(unknown()) }
    }

    /// # Safety
    /// A list must be readable.
    unsafe fn blocks(self) -> Result<Blocks> {
        match self {
            Parts::Even(span) => Ok(Blocks::bytes(span.start, span.len)),
            Parts::Listed(first, count) => {
                // SAFETY: `first` leads to `count` spans, which outlive the collective.
                let spans = unsafe { std::slice::from_raw_parts(first, count) };
                Ok(Blocks::listed(spans.iter().map(|span| span.buf()).collect::<Result<Vec<_>>>()?))
            }
        }
    }
}

impl Combine {
    /// # Safety
    /// A custom function must be sound to call on this thread for as long as the result lives.
    unsafe fn reduction(self) -> Result<Reduction> {
        match self {
            Combine::Nothing => Err(unknown()),
            Combine::Builtin { op, element } => {
                let (op, element) = Op::from_code(op).zip(Element::from_code(element)).ok_or_else(unknown)?;
                Ok(Reduction::kernel(Kernel::find(op, element).ok_or_else(unknown)?, element))
            }
            Combine::Custom { size, with: Callback { function, data } } => {
                let item =
                    Datatype::contiguous(size, &Datatype::basic(Element::Byte)).map_err(|_| unknown())?;
                let data = data.expose_provenance();
                // SAFETY: the caller's promise; a blocking collective calls this on the calling thread only.
                let call =
                    move |left, right, count| unsafe { function(data as *mut c_void, left, right, count) };
                Ok(Reduction::user(Arc::new(call), &item))
            }
        }
    }
}

impl Collective {
    /// # Safety
    /// The memory and the function must be valid, as the collective uses them, until this returns.
    pub(crate) unsafe fn run(self, comm: &Comm) -> Result<()> {
        use coll::Collective as Call;
        let Collective { kind, root, send, recv, combine } = self;
        let uniform = matches!((send, recv), (Parts::Even(_), Parts::Even(_)));
        // SAFETY: the spans describe memory that stays valid until this returns, and the collective is over by then.
        unsafe {
            let operands =
                |send| Ok::<_, Error>(Operands { send, recv: recv.buf()?, op: combine.reduction()? });
            comm.perform(match kind {
                Kind::Barrier => Call::Barrier,
                Kind::Broadcast => Call::Bcast { buf: recv.buf()?, root },
                Kind::Gather => Call::Gather { send: Some(send.buf()?), recv: recv.blocks()?, root, uniform },
                Kind::Scatter => Call::Scatter { send: send.blocks()?, recv: Some(recv.buf()?), root },
                Kind::AllGather => Call::Allgather { send: Some(send.buf()?), recv: recv.blocks()?, uniform },
                Kind::AllToAll => {
                    Call::Alltoall { send: Some(send.blocks()?), recv: recv.blocks()?, uniform }
                }
                Kind::Reduce if root == comm.rank() as i32 => {
                    Call::Reduce { operands: operands(None)?, root }
                }
                Kind::Reduce => Call::Reduce {
                    operands: Operands { recv: Buf::EMPTY, ..operands(Some(recv.buf()?))? },
                    root,
                },
                Kind::AllReduce => Call::Allreduce { operands: operands(None)? },
                Kind::ReduceScatter => Call::ReduceScatter {
                    shares: Shares::Even(recv.buf()?.len()),
                    operands: operands(Some(send.buf()?))?,
                },
                Kind::Scan | Kind::ExclusiveScan => {
                    Call::Scan { operands: operands(None)?, inclusive: kind == Kind::Scan }
                }
            })
        }
    }
}
