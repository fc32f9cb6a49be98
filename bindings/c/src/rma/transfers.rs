//! Puts, gets and atomic updates.

use crate::datatype::stage;
use crate::op::OpObject;
use crate::prelude::*;
use tramline_datatype::{Buf, Datatype, Element, Op};
use tramline_runtime::Place;

type Type = DatatypeHandle;

#[inline(always)]
fn place(rank: i32, displacement: Count, items: Count, layout: &Datatype) -> Result<Place<'_>> {
    Ok(Place { rank, displacement: displacement as isize, count: count(items)?, layout })
}

/// A put or a get. The usual one, with the same predefined items at both ends, comes here if its fast path was not
/// remembered.
#[inline(always)]
pub fn transfer<const GETS: bool>(
    origin: Buffer<GETS, true>,
    rank: i32,
    disp: Count,
    their_items: Count,
    their_ty: Type,
    win: WinHandle,
) -> Result<()> {
    if let Some(object) = win.find()
        && (origin.items(), origin.datatype()) == (their_items, their_ty)
        && let Some(len) = origin.plain_run()
    {
        let (window, at, disp) = (&object.window, origin.address(), disp as isize);
        super::fast_paths::remember(win, window, rank);
        // SAFETY: the program's buffer holds these bytes, and the copy is over when this returns.
        if unsafe {
            if !GETS { window.try_put(at, len, rank, disp) } else { window.try_get(at, len, rank, disp) }
        } {
            return Ok(());
        }
    }
    any_transfer(origin, rank, disp, their_items, their_ty, win)
}

#[inline(never)]
fn any_transfer<const GETS: bool>(
    origin: Buffer<GETS, true>,
    rank: i32,
    disp: Count,
    their_items: Count,
    their_ty: Type,
    win: WinHandle,
) -> Result<()> {
    let (window, origin, layout) = (&win.get()?.window, origin.checked()?, their_ty.committed()?);
    let place = place(rank, disp, their_items, &layout)?;
    // SAFETY: MPI has the program leave the buffers alone until the operation is complete.
    Ok(unsafe { if !GETS { window.put(&origin, place) } else { window.get(&origin, place) } }?)
}

#[inline(always)]
fn predefined(op: OpHandle) -> Result<Op> {
    match **op.get()? {
        OpObject::Predefined(op) => Ok(op),
        _ => fail!(
            MPI_ERR_OP,
            "operation {:#x} is the program's, but this call takes predefined ones",
            op.bits()
        ),
    }
}

/// The origin's buffer, which is not looked at for `MPI_NO_OP`.
#[inline(always)]
fn operand(origin: PendingSend, their_ty: Type, op: Op) -> Result<Buf> {
    if op == Op::NoOp {
        return Ok(Buf::EMPTY);
    }
    let (buf, ty) = (origin.checked()?, origin.datatype());
    if ty != their_ty && op != Op::Replace && !buf.is_empty() {
        let (ours, theirs) = (arithmetic(ty)?, arithmetic(their_ty)?);
        ensure!(
            ours == theirs,
            MPI_ERR_TYPE,
            "the origin's and the target's types must be made of the same element"
        );
    }
    Ok(buf)
}

fn arithmetic(ty: Type) -> Result<Option<Element>> {
    Ok(ty.committed()?.element().map(|element| match element {
        Element::Long => Element::I64,
        Element::ULong => Element::U64,
        _ => element,
    }))
}

pub fn accumulate(
    origin: PendingSend,
    rank: i32,
    disp: Count,
    their_items: Count,
    their_ty: Type,
    op: OpHandle,
    win: WinHandle,
) -> Result<()> {
    let (window, op, layout) = (&win.get()?.window, predefined(op)?, their_ty.committed()?);
    let place = place(rank, disp, their_items, &layout)?;
    super::fast_paths::remember(win, window, rank);
    ensure!(op != Op::NoOp, MPI_ERR_OP, "MPI_NO_OP is only for calls that fetch, such as MPI_Get_accumulate");
    // SAFETY: MPI has the program leave the buffers alone until the operation is complete.
    Ok(unsafe { window.accumulate(&operand(origin, their_ty, op)?, None, place, op) }?)
}

#[inline(always)]
pub fn get_accumulate(
    origin: PendingSend,
    old: PendingRecv,
    rank: i32,
    disp: Count,
    their_items: Count,
    their_ty: Type,
    op: OpHandle,
    win: WinHandle,
) -> Result<()> {
    let (window, op, layout) = (&win.get()?.window, predefined(op)?, their_ty.committed()?);
    let place = place(rank, disp, their_items, &layout)?;
    super::fast_paths::remember(win, window, rank);
    let (mut operand, old) = (operand(origin, their_ty, op)?, old.checked()?);
    // SAFETY: MPI has the program leave the buffers alone until the operation is complete. A copy of the operand is kept until the update is over.
    unsafe {
        let copy = stage(&mut operand, &old)?;
        window.accumulate(&operand, Some(&old), place, op)?;
        if copy.is_some() {
            window.comm().runtime().wait(window.request(rank, 0)?)?;
        }
    }
    Ok(())
}

/// # Safety
/// The program keeps an item at each address until the operation is complete.
pub unsafe fn fetch_and_op(
    at: Address,
    old_at: Address,
    ty: Type,
    rank: i32,
    disp: Count,
    op: OpHandle,
    win: WinHandle,
) -> Result<()> {
    // SAFETY: each has one item, and outlives the operation.
    let (origin, old) = unsafe { (Buffer::new(&at, 1, ty), Buffer::new(&old_at, 1, ty)) };
    get_accumulate(origin, old, rank, disp, 1, ty, op, win)
}

/// Whether MPI allows compare-and-swap on the element. Equal reals may differ in their bits.
#[inline(always)]
pub fn is_comparable(element: Element) -> bool {
    use Element::*;
    !matches!(
        element,
        F16 | BF16
            | F32
            | F64
            | F128
            | LongDouble
            | ComplexF16
            | ComplexF32
            | ComplexF64
            | ComplexF128
            | ComplexLongDouble
    )
}

/// # Safety
/// The program keeps an item at each address until the operation is complete.
pub unsafe fn compare_and_swap(
    new: Address,
    expected: Address,
    old: Address,
    ty: Type,
    rank: i32,
    disp: Count,
    win: WinHandle,
) -> Result<()> {
    let (window, layout) = (&win.get()?.window, ty.committed()?);
    let place = place(rank, disp, 1, &layout)?;
    ensure!(
        layout.element().is_none_or(is_comparable),
        MPI_ERR_TYPE,
        "compare-and-swap takes no real or complex type; use an integer type of the same size"
    );
    [new, expected, old].into_iter().try_for_each(|at| buffer(at, 1, ty).map(drop))?;
    super::fast_paths::remember(win, window, rank);
    // SAFETY: MPI has the program leave the buffers alone until the operation is complete.
    Ok(unsafe { window.compare_and_swap(new, expected, old, place) }?)
}

/// Starts an operation, and gives a request for it.
fn requested(
    win: WinHandle,
    rank: i32,
    out: Ptr<RequestHandle>,
    start: impl FnOnce() -> Result<()>,
) -> Result<()> {
    out.checked()?;
    start()?;
    out.set_running(win.get()?.window.request(rank, win.cookie())?)
}

pub fn rtransfer<const GETS: bool>(
    origin: Buffer<GETS, true>,
    rank: i32,
    disp: Count,
    their_items: Count,
    their_ty: Type,
    win: WinHandle,
    out: Ptr<RequestHandle>,
) -> Result<()> {
    requested(win, rank, out, || transfer(origin, rank, disp, their_items, their_ty, win))
}

pub fn raccumulate(
    origin: PendingSend,
    rank: i32,
    disp: Count,
    their_items: Count,
    their_ty: Type,
    op: OpHandle,
    win: WinHandle,
    out: Ptr<RequestHandle>,
) -> Result<()> {
    requested(win, rank, out, || accumulate(origin, rank, disp, their_items, their_ty, op, win))
}

pub fn rget_accumulate(
    origin: PendingSend,
    old: PendingRecv,
    rank: i32,
    disp: Count,
    their_items: Count,
    their_ty: Type,
    op: OpHandle,
    win: WinHandle,
    out: Ptr<RequestHandle>,
) -> Result<()> {
    requested(win, rank, out, || get_accumulate(origin, old, rank, disp, their_items, their_ty, op, win))
}
