//! Puts, gets and atomic updates.

use std::sync::atomic::Ordering::{Relaxed, Release};

use tramline_datatype::{Buf, Datatype, Op};
use tramline_engine::rma::{Direction, Elements, Update, WindowId};
use tramline_transport::copy::copy;

use super::{Target, Window};
use crate::{Class, Engine, Error, Result};

/// Beside a put or get of this many bytes, a poll costs nothing.
const WORTH_A_POLL: usize = 16 << 10;

/// A part of a member's memory.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    /// The member.
    pub rank: i32,
    /// Where it starts, in that member's units.
    pub displacement: isize,
    /// How many items it has.
    pub count: usize,
    /// The layout of an item.
    pub layout: &'a Datatype,
}

/// A place that has been checked.
struct Located<'a> {
    index: usize,
    target: &'a Target,
    /// Bytes from the member's base to the first item. With the layout's offsets, this is in range.
    start: i64,
    place: Place<'a>,
}

impl Located<'_> {
    /// Calls `visit` with the offset in the window, the packed position and the length of each run of the
    /// first `len` packed bytes.
    #[inline]
    fn each_run(&self, len: usize, mut visit: impl FnMut(u64, usize, usize)) {
        let in_window = |offset: isize| (self.start + offset as i64) as u64;
        if let Some(offset) = self.place.layout.run(self.place.count) {
            return visit(in_window(offset), 0, len);
        }
        self.place.layout.blocks_at(0, len).fold(0, |at, (offset, len)| {
            visit(in_window(offset), at, len);
            at + len
        });
    }
}

#[cold]
fn too_long(from: usize, to: usize) -> Error {
    Error::new(Class::Truncate, format!("the source has {from} bytes, but the destination has room for {to}"))
}

impl Window {
    /// `None` if there is nothing to do.
    #[inline]
    fn locate<'a>(&'a self, place: Place<'a>) -> Result<Option<Located<'a>>> {
        let Some(index) = self.index(place.rank)? else { return Ok(None) };
        let target = self.opened(index)?;
        let start = place.displacement as i128 * i128::from(target.unit);
        match place.layout.span(place.count) {
            Ok((_, 0)) => Ok(None),
            Ok((low, len))
                if start + low as i128 >= 0
                    && start + low as i128 + len as i128 <= i128::from(target.size) =>
            {
                Ok(Some(Located { index, target, start: start as i64, place }))
            }
            _ => Err(Self::refusal(index, target, place)),
        }
    }

    #[cold]
    fn refusal(index: usize, target: &Target, Place { displacement, count, layout, .. }: Place<'_>) -> Error {
        let message = format!(
            "{} bytes at displacement {displacement} (in units of {}) are outside the {} bytes of rank {index}'s window",
            layout.size().saturating_mul(count),
            target.unit,
            target.size,
        );
        Error::new(Class::RmaRange, message)
    }

    /// Offers `len` bytes to the engine until it has taken them all. `step` gets how many it has.
    fn feed(&self, len: usize, mut step: impl FnMut(&mut Engine, WindowId, usize) -> usize) {
        let (runtime, mut done) = (self.comm.runtime(), 0);
        let id = self.exposed.expect("memory that is not mapped is reached through the engine");
        runtime.wait_until(|| {
            let mut engine = runtime.engine();
            while done < len {
                match step(&mut engine, id, done) {
                    0 => return false,
                    taken => done += taken,
                }
            }
            true
        });
    }

    /// Starts to copy `origin` to `place`.
    ///
    /// # Safety
    /// `origin` must stay readable until the operation is complete.
    #[inline(never)]
    pub unsafe fn put(&self, origin: &Buf, place: Place<'_>) -> Result<()> {
        // SAFETY: `origin` stays readable until the put is complete.
        unsafe { self.transfer(Direction::Put, origin, place) }
    }

    /// Starts to copy `place` to `origin`.
    ///
    /// # Safety
    /// `origin` must stay writable, and otherwise unused, until the operation is complete.
    #[inline(never)]
    pub unsafe fn get(&self, origin: &Buf, place: Place<'_>) -> Result<()> {
        // SAFETY: `origin` stays writable until the get is complete.
        unsafe { self.transfer(Direction::Get, origin, place) }
    }

    unsafe fn transfer(&self, direction: Direction, origin: &Buf, place: Place<'_>) -> Result<()> {
        let Some(located) = self.locate(place)? else { return Ok(()) };
        let (index, there) = (located.index, place.layout.size().saturating_mul(place.count));
        let (len, room) =
            if direction == Direction::Put { (origin.len(), there) } else { (there, origin.len()) };
        if len > room {
            return Err(too_long(len, room));
        }
        let direct = located.target.direct;
        if !direct.is_null() {
            let mapped =
                Buf::typed(direct.wrapping_offset(located.start as isize), place.count, place.layout);
            let (from, to) = if direction == Direction::Put { (origin, &mapped) } else { (&mapped, origin) };
            // SAFETY: the caller's promise, and the place lies in the member's memory.
            unsafe { to.copy_from(from) };
            return Ok(());
        }
        let origin_of = &located.target.origin;
        if let Some(id) = self.exposed.filter(|_| origin_of.load(Relaxed).is_null()) {
            origin_of.store(self.comm.runtime().engine().origin(id, index), Release);
        }
        located.each_run(len, |offset, at, len| {
            self.feed(len, |engine, id, done| {
                // SAFETY: the caller's promise, and the runs lie within `origin`'s length.
                unsafe {
                    engine.transfer(id, index, direction, offset + done as u64, origin, at + done, len - done)
                }
            });
        });
        if len >= WORTH_A_POLL {
            // Otherwise a run of these looks like computing, and the helper thread keeps taking the engine.
            self.comm.runtime().stay_active(0);
        }
        Ok(())
    }

    /// Starts to combine `operand` into `place`, each element atomically. The elements' old values go to
    /// `old`, if given. With [`Op::NoOp`], `operand` is not looked at.
    ///
    /// # Safety
    /// Until the operation is complete, `operand` must stay readable, and `old` writable and otherwise unused.
    pub unsafe fn accumulate(
        &self,
        operand: &Buf,
        old: Option<&Buf>,
        place: Place<'_>,
        op: Op,
    ) -> Result<()> {
        let Some(located) = self.locate(place)? else { return Ok(()) };
        let mixed = || Error::new(Class::Type, "an atomic update needs a type made of one kind of element");
        let element = place.layout.element().ok_or_else(mixed)?;
        let undefined = || Error::new(Class::Op, format!("{op:?} is not defined on {element:?}"));
        let update = Update::new(op, element).ok_or_else(undefined)?;
        let there = place.layout.size().saturating_mul(place.count);
        let len = if update.writes() { operand.len() } else { there };
        if let Some(room) = [there].into_iter().chain(old.map(Buf::len)).find(|&room| room < len) {
            return Err(too_long(len, room));
        } else if len != there && !len.is_multiple_of(update.unit()) {
            return Err(Error::new(
                Class::Type,
                format!("{len} bytes are not whole elements of {element:?}"),
            ));
        }
        // SAFETY: the caller's promise, and each run is whole elements within the buffers and the place.
        let run =
            |offset, at, len| unsafe { self.update_run(&located, update, offset, (operand, old), at, len) };
        if !update.is_single() {
            located.each_run(len, run);
            return Ok(());
        }
        for at in (0..len).step_by(update.unit()) {
            let first =
                place.layout.blocks_at(at, 1).map(|(offset, _)| (located.start + offset as i64) as u64);
            first.for_each(|offset| run(offset, at, update.unit()));
        }
        Ok(())
    }

    /// The address of `span` bytes of a member's memory, if this rank updates them itself. It does so on its own
    /// memory in any window, so that an update there is never overtaken by one that it has caused.
    #[inline(always)]
    fn at_hand(
        &self,
        located: &Located,
        offset: u64,
        span: impl FnOnce() -> Option<usize>,
    ) -> Option<Elements> {
        match self.exposed {
            None => Some(Elements {
                start: located.target.direct.wrapping_add(offset as usize),
                has_atomics: false,
            }),
            Some(_) if located.index != self.comm.rank() => None,
            Some(id) => self.comm.runtime().engine().own_memory(id, offset, span()?),
        }
    }

    /// Runs `update` while no other runs on that memory, which is [at hand](Window::at_hand).
    #[inline(always)]
    fn atomically(&self, target: &Target, update: impl FnOnce()) {
        let control = target.control();
        let _engine = control.is_none().then(|| self.comm.runtime().engine());
        let _guard = control.map(|control| control.lock_atomics(&self.comm));
        update();
    }

    #[inline(always)]
    unsafe fn update_run(
        &self,
        located: &Located,
        update: Update,
        offset: u64,
        buffers: (&Buf, Option<&Buf>),
        at: usize,
        len: usize,
    ) {
        let (operand, old) = buffers;
        let Some(elements) = self.at_hand(located, offset, || update.span(len)) else {
            return self.feed(len, |engine, id, done| {
                // SAFETY: the buffers stay valid until the operation is complete, and the rest of the run lies in them.
                unsafe {
                    engine.update(
                        id,
                        located.index,
                        update,
                        offset + done as u64,
                        buffers,
                        at + done,
                        len - done,
                    )
                }
            });
        };
        // Buffers with gaps pass through packed copies.
        let (mut packed_operand, mut packed_old) = (Vec::new(), Vec::new());
        let flat = |buf: &Buf, packed: &mut Vec<u8>| {
            buf.contiguous().map(|start| start.wrapping_add(at)).unwrap_or_else(|| {
                packed.resize(len, 0);
                packed.as_mut_ptr()
            })
        };
        let from = if update.writes() { flat(operand, &mut packed_operand) } else { std::ptr::null_mut() };
        let to = old.map(|old| flat(old, &mut packed_old));
        // SAFETY: the caller's promise, and the run lies in the member's memory, which is mapped.
        unsafe {
            if !packed_operand.is_empty() {
                operand.read_raw(at, from, len);
            }
            self.atomically(located.target, || update.apply_at(elements, from, to, len));
            if let Some(old) = old.filter(|_| !packed_old.is_empty()) {
                old.write(at, &packed_old);
            }
        }
    }

    /// Starts to replace one element by `new` if its bytes are `expected`, atomically. Its old value goes
    /// to `old`.
    ///
    /// # Safety
    /// `expected` and `new` must be readable for one element. `old` must stay writable, and otherwise unused,
    /// until the operation is complete.
    pub unsafe fn compare_and_swap(
        &self,
        new: *const u8,
        expected: *const u8,
        old: *mut u8,
        place: Place<'_>,
    ) -> Result<()> {
        let Some(located @ Located { index, start, .. }) = self.locate(place)? else { return Ok(()) };
        let len = place.layout.size();
        if place.count != 1
            || place.layout.run(1) != Some(0)
            || place.layout.element().is_none_or(|one| one.size() != len)
        {
            return Err(Error::new(Class::Type, "compare-and-swap takes one element of a predefined type"));
        }
        // `old` may be the same memory as either.
        let mut copies = [[0u8; 32]; 2];
        // SAFETY: the caller's promise; an element fits a copy, and the place lies in the member's memory.
        unsafe {
            copy(expected, copies[0].as_mut_ptr(), len);
            copy(new, copies[1].as_mut_ptr(), len);
            let [expected, new] = [&copies[0][..len], &copies[1][..len]];
            let Some(element) = self.at_hand(&located, start as u64, || Some(len)) else {
                self.feed(1, |engine, id, _| {
                    engine.swap(id, index, start as u64, [expected, new], old).into()
                });
                return Ok(());
            };
            self.atomically(located.target, || element.compare_and_swap([expected, new], old));
        }
        Ok(())
    }
}
