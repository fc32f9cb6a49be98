//! Creating, describing and freeing windows.

use super::WinObject;
use crate::prelude::*;
use tramline_runtime::{Comm, Window};

pub fn bytes(size: Count) -> Result<usize> {
    ensure!(size >= 0, MPI_ERR_SIZE, "size {size} is negative");
    Ok(size as usize)
}

/// Checks the arguments, and has `make` make a window of that size and unit. Gives the window's base.
fn open(
    flavor: c_int,
    (size, unit): (Count, Count),
    info: InfoHandle,
    comm: CommHandle,
    out: Ptr<WinHandle>,
    make: impl AsyncFnOnce(&Comm, usize, usize) -> tramline_runtime::Result<Window>,
) -> Result<Address> {
    let (comm, hints, size): (&Comm, _, _) = (&comm.get()?.comm, info.contents()?, bytes(size)?);
    ensure!(unit > 0, MPI_ERR_DISP, "disp_unit {unit} is not positive");
    out.checked()?;
    let window = comm.runtime().block_on(make(comm, size, unit as usize))?;
    let (extras, base, unit) = (Extras::new(), window.base(), unit.try_into().unwrap_or(MPI_UNDEFINED));
    extras.add_hints::<WinObject>(&hints);
    out.create(WinObject { window, extras, size: size as Count, unit, flavor }).map(|()| base)
}

/// # Safety
/// The program keeps `size` bytes at `base` until it frees the window.
pub unsafe fn win_create(
    base: Address,
    size: Count,
    unit: Count,
    info: InfoHandle,
    comm: CommHandle,
    out: Ptr<WinHandle>,
) -> Result<()> {
    ensure!(size <= 0 || !base.is_null(), MPI_ERR_BASE, "base is null, but size is {size}");
    crate::gpu::check_window(base, bytes(size)?)?;
    // SAFETY: the memory outlives the window.
    let make = async |comm: &Comm, size, unit| unsafe { Window::create(comm, base, size, unit) }.await;
    open(MPI_WIN_FLAVOR_CREATE, (size, unit), info, comm, out, make).map(drop)
}

pub fn win_allocate(
    size: Count,
    unit: Count,
    info: InfoHandle,
    comm: CommHandle,
    base: Ptr<Address>,
    out: Ptr<WinHandle>,
) -> Result<()> {
    base.checked()?;
    base.set(open(MPI_WIN_FLAVOR_ALLOCATE, (size, unit), info, comm, out, Window::allocate)?)
}

pub fn win_allocate_shared(
    size: Count,
    unit: Count,
    info: InfoHandle,
    comm: CommHandle,
    base: Ptr<Address>,
    out: Ptr<WinHandle>,
) -> Result<()> {
    base.checked()?;
    base.set(open(MPI_WIN_FLAVOR_SHARED, (size, unit), info, comm, out, Window::allocate_shared)?)
}

pub fn win_create_dynamic(info: InfoHandle, comm: CommHandle, out: Ptr<WinHandle>) -> Result<()> {
    let make = async |comm: &Comm, _, _| Window::dynamic(comm).await;
    open(MPI_WIN_FLAVOR_DYNAMIC, (0, 1), info, comm, out, make).map(drop)
}

pub fn win_free(win: Ptr<WinHandle>) -> Result<()> {
    let object = win.freeable()?;
    super::fast_paths::forget();
    runtime()?.block_on(object.window.free())?;
    crate::attributes::clear(object.handle())?;
    win.free()
}

/// # Safety
/// The program keeps `size` bytes at `base` until it detaches them.
pub unsafe fn win_attach(win: WinHandle, base: Address, size: Count) -> Result<()> {
    crate::gpu::check_window(base, bytes(size)?)?;
    // SAFETY: the program keeps the memory until it detaches it.
    Ok(unsafe { win.get()?.window.attach(base, bytes(size)?) }?)
}

pub fn win_detach(win: WinHandle, base: Address) -> Result<()> {
    Ok(win.get()?.window.detach(base)?)
}

pub fn win_get_group(win: WinHandle, out: Ptr<GroupHandle>) -> Result<()> {
    out.set_group(win.get()?.window.comm().group().clone())
}

pub fn win_shared_query(
    win: WinHandle,
    rank: i32,
    size: Ptr<Count>,
    unit: Wide,
    base: Ptr<Address>,
) -> Result<()> {
    let found = win.get()?.window.shared_query(rank)?;
    base.set(found.0).and(size.set(found.1 as Count)).and(unit.set(found.2 as Count))
}
