//! Synchronising windows.

use super::WinObject;
use crate::prelude::*;
use tramline_runtime::LockKind;

/// The window of a call that may end an epoch.
fn changing(win: WinHandle) -> Result<Ref<WinObject>> {
    super::fast_paths::forget();
    win.get()
}

/// The window of a call that takes an assertion. One that does not apply to the call is harmless.
fn asserting(win: WinHandle, assertion: c_int) -> Result<Ref<WinObject>> {
    let known =
        MPI_MODE_NOCHECK | MPI_MODE_NOSTORE | MPI_MODE_NOPUT | MPI_MODE_NOPRECEDE | MPI_MODE_NOSUCCEED;
    ensure!(
        assertion & !known == 0,
        MPI_ERR_ASSERT,
        "assertion {assertion} is not made of MPI_MODE_NO constants"
    );
    changing(win)
}

pub fn win_fence(assertion: c_int, win: WinHandle) -> Result<()> {
    Ok(asserting(win, assertion)?.window.fence_now(assertion & MPI_MODE_NOSUCCEED == 0)?)
}

pub fn win_post(group: GroupHandle, assertion: c_int, win: WinHandle) -> Result<()> {
    Ok(asserting(win, assertion)?.window.post(&*group.get()?)?)
}

pub fn win_start(group: GroupHandle, assertion: c_int, win: WinHandle) -> Result<()> {
    Ok(asserting(win, assertion)?.window.start(&*group.get()?)?)
}

pub fn win_complete(win: WinHandle) -> Result<()> {
    Ok(changing(win)?.window.complete()?)
}

pub fn win_wait(win: WinHandle) -> Result<()> {
    Ok(win.get()?.window.wait(true).map(drop)?)
}

pub fn win_test(win: WinHandle, flag: Ptr<c_int>) -> Result<()> {
    flag.checked()?;
    flag.set_flag(win.get()?.window.wait(false)?)
}

pub fn win_lock(kind: c_int, rank: i32, assertion: c_int, win: WinHandle) -> Result<()> {
    let kind = match kind {
        MPI_LOCK_SHARED => LockKind::Shared,
        MPI_LOCK_EXCLUSIVE => LockKind::Exclusive,
        _ => fail!(MPI_ERR_LOCKTYPE, "lock type {kind} is neither MPI_LOCK_SHARED nor MPI_LOCK_EXCLUSIVE"),
    };
    Ok(asserting(win, assertion)?.window.lock(kind, rank, assertion & MPI_MODE_NOCHECK != 0)?)
}

pub fn win_unlock(rank: i32, win: WinHandle) -> Result<()> {
    Ok(changing(win)?.window.unlock(rank)?)
}

pub fn win_lock_all(assertion: c_int, win: WinHandle) -> Result<()> {
    Ok(asserting(win, assertion)?.window.lock_all(assertion & MPI_MODE_NOCHECK != 0)?)
}

pub fn win_unlock_all(win: WinHandle) -> Result<()> {
    Ok(changing(win)?.window.unlock_all()?)
}

#[inline(always)]
pub fn win_flush(rank: i32, win: WinHandle) -> Result<()> {
    Ok(win.get()?.window.flush(rank, false)?)
}

#[inline(always)]
pub fn win_flush_local(rank: i32, win: WinHandle) -> Result<()> {
    Ok(win.get()?.window.flush(rank, true)?)
}

pub fn win_flush_all(win: WinHandle) -> Result<()> {
    Ok(win.get()?.window.flush_all(false)?)
}

pub fn win_flush_local_all(win: WinHandle) -> Result<()> {
    Ok(win.get()?.window.flush_all(true)?)
}

pub fn win_sync(win: WinHandle) -> Result<()> {
    win.get().map(|object| object.window.sync())
}
