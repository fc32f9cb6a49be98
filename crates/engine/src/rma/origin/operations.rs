//! Starting puts, gets and atomic updates.

use tramline_datatype::Buf;
use tramline_transport::LocalProvider;
use tramline_transport::copy::copy;

use crate::Engine;
use crate::bytes::read;
use crate::rendezvous::{Purpose, Remote};
use crate::rma::record::{self};
use crate::rma::{Update, WindowId};

use super::{Direction, MAX_OPEN, Origin};

impl<L: LocalProvider> Engine<L> {
    /// The origin, with at least `least` of what `room` measures; or `None` if it must pause first.
    #[inline(always)]
    fn with_room(
        &mut self,
        id: WindowId,
        target: usize,
        least: usize,
        room: impl Fn(&Origin) -> usize,
    ) -> Option<&mut Origin> {
        if !std::mem::replace(&mut self.origin(id, target).listed, true) {
            self.core.open_batches.push((id, target));
            self.core.has_progressed = true;
        }
        if room(self.origin(id, target)) < least && !self.grow_batch(id, target) {
            if self.must_pause(id, target) {
                return None;
            }
            self.seal(id, target, false);
        }
        Some(self.origin(id, target))
    }

    /// Starts to move the packed bytes `at..at + len` of `buf` to or from `offset` in the target's window.
    /// Returns how many it took. If that is none, poll and try again.
    ///
    /// # Safety
    /// The range must lie in `buf`, which stays valid until a flush has finished.
    #[allow(clippy::too_many_arguments)]
    pub unsafe fn transfer(
        &mut self,
        id: WindowId,
        target: usize,
        direction: Direction,
        offset: u64,
        buf: &Buf,
        at: usize,
        len: usize,
    ) -> usize {
        let &mut Origin { route, remote, transfers, lost, .. } = self.origin(id, target);
        let limits = self.core.peers.get(route.peer).limits;
        if let (Some((key, base)), Some(start), false) =
            (remote, buf.contiguous(), lost || len < limits.remote_threshold)
        {
            if transfers >= MAX_OPEN {
                return 0;
            }
            // A short tail would be too small to go the same way.
            let len =
                if len < limits.chunk.saturating_add(limits.remote_threshold) { len } else { limits.chunk };
            let to = match direction {
                Direction::Put => Remote::Write(key, base + offset, None),
                Direction::Get => Remote::Read(key, base + offset),
            };
            // SAFETY: the caller's promise; a flush waits for the transfer.
            if unsafe {
                self.start_transfer(
                    route,
                    start.wrapping_add(at),
                    len,
                    to,
                    Purpose::OneSided { window: id.0, target },
                )
            } {
                self.origin(id, target).transfers += 1;
                return len;
            }
        }
        let room = if direction == Direction::Put { Origin::room } else { Origin::answer_room };
        let mut done = 0;
        while done < len
            && let Some(origin) = self.with_room(id, target, 1, room)
        {
            let (offset, part) = (offset + done as u64, room(origin).min(len - done));
            if direction == Direction::Put {
                // SAFETY: the caller's promise, and `append` made room.
                unsafe { read(buf, at + done, origin.append(record::PUT, offset, part, part), part) };
            } else {
                origin.append(record::GET, offset, part, 0);
                origin.expect(buf, at + done, part);
            }
            done += part;
        }
        done
    }

    /// As [`Engine::transfer`], for an update with the bytes of `operand`; the old bytes go to `old`.
    /// The length is whole elements, or one if the update is single.
    ///
    /// # Safety
    /// The range must lie in `old`, which stays valid until a flush has finished, and in `operand` if
    /// the update writes.
    #[allow(clippy::too_many_arguments)]
    pub unsafe fn update(
        &mut self,
        id: WindowId,
        target: usize,
        update: Update,
        offset: u64,
        (operand, old): (&Buf, Option<&Buf>),
        at: usize,
        len: usize,
    ) -> usize {
        let code = update.code();
        let room = |origin: &Origin| {
            let room = origin.room().saturating_sub(code.len());
            if old.is_some() { room.min(origin.answer_room()) } else { room }
        };
        let Some(origin) = self.with_room(id, target, update.unit(), room) else { return 0 };
        let len = if len <= room(origin) { len } else { room(origin) / update.unit() * update.unit() };
        let carried = if update.writes() { len } else { 0 };
        let kind = if old.is_some() { record::FETCH } else { record::UPDATE };
        let to = origin.append(kind, offset, len, code.len() + carried);
        // SAFETY: the caller's promise, and `append` made room.
        unsafe {
            to.cast::<[u8; 2]>().write(code);
            if carried > 0 {
                read(operand, at, to.add(code.len()), carried);
            }
        }
        old.into_iter().for_each(|old| origin.expect(old, at, len));
        len
    }

    /// Starts a compare-and-swap of one element. Returns false if the caller must poll and try again.
    ///
    /// # Safety
    /// `old` must stay writable, for as many bytes as `new` has, until a flush has finished.
    pub unsafe fn swap(
        &mut self,
        id: WindowId,
        target: usize,
        offset: u64,
        [expected, new]: [&[u8]; 2],
        old: *mut u8,
    ) -> bool {
        let len = new.len();
        assert!(expected.len() == len && len <= 64);
        let room = |origin: &Origin| (origin.room() / 2).min(origin.answer_room());
        let Some(origin) = self.with_room(id, target, len, room) else { return false };
        let to = origin.append(record::SWAP, offset, len, 2 * len);
        // SAFETY: `append` made room for both.
        unsafe {
            copy(expected.as_ptr(), to, len);
            copy(new.as_ptr(), to.add(len), len);
        }
        origin.expect(&Buf::bytes(old, len), 0, len);
        true
    }
}
