//! Creating, describing and freeing windows.

use super::WinObject;
use crate::prelude::*;
use tramline_runtime::{Comm, Flavor, Window};

pub fn bytes(size: Count) -> Result<usize> {
    ensure!(size >= 0, MPI_ERR_SIZE, "size {size} is negative");
    Ok(size as usize)
}

/// Gives the window's base.
fn open(
    flavor: Flavor,
    base: Address,
    size: Count,
    unit: Count,
    info: InfoHandle,
    comm: CommHandle,
    out: Ptr<WinHandle>,
) -> Result<Address> {
    let (comm, hints, size): (&Comm, _, _) = (&comm.get()?.comm, info.contents()?, bytes(size)?);
    ensure!(unit > 0, MPI_ERR_DISP, "disp_unit {unit} is not positive");
    ensure!(
        flavor != Flavor::Create || size == 0 || !base.is_null(),
        MPI_ERR_BASE,
        "base is null, but size is {size}"
    );
    out.checked()?;
    let (runtime, unit) = (comm.runtime(), unit as usize);
    let (window, flavor) = match flavor {
        Flavor::Create => {
            crate::gpu::check_window(base, size)?;
            // SAFETY: the program keeps the memory until it frees the window.
            let creation = unsafe { Window::create(comm, base, size, unit) };
            (runtime.block_on(creation)?, MPI_WIN_FLAVOR_CREATE)
        }
        Flavor::Allocate => (runtime.block_on(Window::allocate(comm, size, unit))?, MPI_WIN_FLAVOR_ALLOCATE),
        Flavor::Shared => {
            (runtime.block_on(Window::allocate_shared(comm, size, unit))?, MPI_WIN_FLAVOR_SHARED)
        }
        Flavor::Dynamic => (runtime.block_on(Window::dynamic(comm))?, MPI_WIN_FLAVOR_DYNAMIC),
    };
    let (extras, base, unit) = (Extras::new(), window.base(), unit.try_into().unwrap_or(MPI_UNDEFINED));
    extras.add_hints::<WinObject>(&hints);
    out.create(WinObject { window, extras, size: size as Count, unit, flavor }).map(|()| base)
}

pub fn win_create(
    base: Address,
    size: Count,
    unit: Count,
    info: InfoHandle,
    comm: CommHandle,
    out: Ptr<WinHandle>,
) -> Result<()> {
    open(Flavor::Create, base, size, unit, info, comm, out).map(drop)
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
    base.set(open(Flavor::Allocate, Address::default(), size, unit, info, comm, out)?)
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
    base.set(open(Flavor::Shared, Address::default(), size, unit, info, comm, out)?)
}

pub fn win_create_dynamic(info: InfoHandle, comm: CommHandle, out: Ptr<WinHandle>) -> Result<()> {
    open(Flavor::Dynamic, Address::default(), 0, 1, info, comm, out).map(drop)
}

pub fn win_free(win: Ptr<WinHandle>) -> Result<()> {
    let object = win.freeable()?;
    super::fast_paths::forget();
    runtime()?.block_on(object.window.free())?;
    crate::attributes::clear(object.handle())?;
    win.free()
}

pub fn win_attach(win: WinHandle, base: Address, size: Count) -> Result<()> {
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
