//! The wait, test and get-status families.

use super::{INACTIVE, Role, generalised};
use crate::prelude::*;
use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Poll;
use tramline_runtime::{Class, FAST_PATHS, Request};

type Slot<'a> = Ptr<'a, RequestHandle>;
type Requests<'a> = ArrayMut<'a, RequestHandle>;
type Statuses<'a> = ArrayMut<'a, CStatus>;

/// In a list of up to this many requests, `MPI_Waitany` and its kin find the first that has finished. In a
/// longer one they go on from their last find, so that draining it does not take quadratic time.
const MAX_SHORT_LIST: c_int = 1024;

thread_local! {
    /// The address of a long list, and the index that was last found in it.
    static LAST_FOUND: Cell<(usize, usize)> = const { Cell::new((0, 0)) };
}

/// A family of completion calls.
#[derive(Clone, Copy, PartialEq)]
enum Family {
    Wait,
    Test,
    /// Tests, but leaves the requests as they are.
    Peek,
}

#[inline(always)]
pub fn wait(slot: Slot, status: Ptr<CStatus>) -> Result<()> {
    let handle = slot.get()?;
    let Some(request) = handle.plain() else { return wait_for_object(slot, handle, status) };
    match runtime()?.take_if_sound(request) {
        Poll::Ready(Some(done)) => {
            status.report(&done);
            slot.set(MPI_REQUEST_NULL)
        }
        _ => wait_for_plain(slot, request, status),
    }
}

/// Waits for a request of the runtime's, which may be the last user of a communicator that was freed.
#[inline(always)]
pub fn conclude(request: Request, status: Ptr<CStatus>) -> Result<()> {
    let runtime = runtime()?;
    let pin = Pin::of_cookie(runtime.cookie(request).unwrap_or(0));
    status.conclude(runtime.wait(request)).map_err(|error| error.holding(pin))
}

#[inline(never)]
fn wait_for_plain(slot: Slot, request: Request, status: Ptr<CStatus>) -> Result<()> {
    let result = conclude(request, status);
    if !result
        .as_ref()
        .is_err_and(|error| [MPI_ERR_REQUEST, MPI_ERR_PROC_FAILED_PENDING].contains(&error.code()))
    {
        slot.set(MPI_REQUEST_NULL)?;
    }
    result
}

#[inline(never)]
fn wait_for_object(slot: Slot, handle: RequestHandle, status: Ptr<CStatus>) -> Result<()> {
    if handle.is_null() {
        return status.conclude_empty();
    }
    let object = handle.get()?;
    let Some(request) = object.running() else { return status.conclude_empty() };
    let result = runtime()?.wait(request);
    if result.as_ref().is_err_and(|error| error.class() == Class::ProcFailedPending) {
        return status.conclude(result);
    }
    object.running.store(INACTIVE, Relaxed);
    object.unstage();
    if matches!(object.role, Role::Staged) {
        slot.free()?;
    }
    let Role::Generalised(generalised) = &object.role else { return status.conclude(result) };
    let queried = generalised.query(status);
    slot.set(MPI_REQUEST_NULL)?;
    queried.and(generalised::give_up(handle))
}

/// Reports on a request that is not under way, and leaves it as it is.
fn peek(handle: RequestHandle, status: Ptr<CStatus>) -> Result<()> {
    let (Some(request), runtime) = (handle.running()?, runtime()) else { return status.conclude_empty() };
    match handle.find_object().inspect(|object| object.unstage()).as_ref().map(|object| &object.role) {
        Some(Role::Generalised(generalised)) => generalised.query(status),
        _ => runtime?.peek(request).map_or(Ok(()), |result| status.conclude(result)),
    }
}

impl Family {
    fn finish(self, slot: Slot, status: Ptr<CStatus>) -> Result<()> {
        if self == Family::Peek { peek(slot.get()?, status) } else { wait(slot, status) }
    }

    /// Makes progress until `look` finds something or fails; but only once, unless this is a wait.
    #[inline]
    fn until<T>(self, mut look: impl FnMut() -> Result<Option<T>>) -> Result<Option<T>> {
        let mut found = look();
        if matches!(found, Ok(None)) {
            let mut again = || {
                found = look();
                !matches!(found, Ok(None))
            };
            if self == Family::Wait {
                runtime()?.wait_until(again);
            } else if runtime()?.progress() {
                again();
            }
        }
        found
    }

    /// Finishes the requests at `indices`, into statuses that follow each other.
    #[inline(always)]
    fn finish_each(
        self,
        requests: Requests,
        indices: impl Iterator<Item = usize>,
        statuses: Statuses,
    ) -> Result<()> {
        let mut indices = indices.enumerate();
        while let Some((place, index)) = indices.next() {
            let (slot, status) = (requests.at(index), statuses.at(place));
            let result = if self == Family::Wait { wait(slot, status) } else { self.finish(slot, status) };
            if let Err(error) = result {
                return Err(self.finish_rest(error, (place, index), requests, &mut indices, statuses));
            }
        }
        Ok(())
    }

    /// After a failure, every status gets an error code.
    #[cold]
    fn finish_rest(
        self,
        error: Error,
        (place, index): (usize, usize),
        requests: Requests,
        rest: &mut dyn Iterator<Item = (usize, usize)>,
        statuses: Statuses,
    ) -> Error {
        if error.code() == MPI_ERR_REQUEST {
            return error;
        }
        let set = |place, code| statuses.at(place).fill(|status| status.error = code);
        (0..place).for_each(|earlier| set(earlier, MPI_SUCCESS));
        set(place, error.code());
        for (place, index) in rest {
            let slot = requests.at(index);
            if error.is_about_a_failure() && matches!(slot.get().and_then(is_over), Ok(false)) {
                set(place, MPI_ERR_PENDING);
            } else {
                set(
                    place,
                    self.finish(slot, statuses.at(place)).map_or_else(|error| error.code(), |()| MPI_SUCCESS),
                );
            }
        }
        error.in_status(index)
    }

    /// Gives the flag.
    fn all(self, len: c_int, requests: Requests, statuses: Statuses) -> Result<bool> {
        let len = requests.holds(count(len)?)?;
        // A wait for each in turn needs no look ahead.
        let mut over = if self == Family::Wait { len } else { 0 };
        let look = || {
            while over < len && is_over(requests.at(over).get()?)? {
                over += 1;
            }
            Ok((over == len).then_some(()))
        };
        let found = self.until(look)?;
        found.map_or(Ok(false), |()| self.finish_each(requests, 0..len, statuses).map(|()| true))
    }

    /// The indices of at most `most` finished requests, from `first` round to the one before it. None are
    /// found if none are active.
    fn find(self, len: c_int, requests: Requests, first: usize, most: usize) -> Result<Option<Vec<usize>>> {
        let len = requests.holds(count(len)?)?;
        self.until(|| {
            let (mut active, mut finished) = (false, Vec::new());
            for index in (first..len).chain(0..first) {
                let Some(request) = requests.at(index).get()?.running()? else { continue };
                active = true;
                if is_done(request)? {
                    finished.push(index);
                    if finished.len() == most {
                        break;
                    }
                }
            }
            Ok((!active || !finished.is_empty()).then_some(finished))
        })
    }

    fn any(
        self,
        len: c_int,
        requests: Requests,
        index: Ptr<c_int>,
        flag: Option<Ptr<c_int>>,
        status: Ptr<CStatus>,
    ) -> Result<()> {
        index.set(MPI_UNDEFINED)?;
        let is_long = len > MAX_SHORT_LIST;
        let last = is_long
            .then(|| LAST_FOUND.get())
            .filter(|&(list, at)| list == requests.addr() && at < len as usize);
        let found = self.find(len, requests, last.map_or(0, |(_, at)| at), 1)?;
        if is_long && let Some(&[at]) = found.as_deref() {
            LAST_FOUND.set((requests.addr(), at));
        }
        flag.map_or(Ok(()), |flag| flag.set_flag(found.is_some()))?;
        match found.as_deref() {
            None => Ok(()),
            Some([]) => status.conclude_empty(),
            Some(&[first, ..]) => index.set(first as c_int).and(self.finish(requests.at(first), status)),
        }
    }

    fn some(
        self,
        len: c_int,
        requests: Requests,
        done: Ptr<c_int>,
        indices: ArrayMut<c_int>,
        statuses: Statuses,
    ) -> Result<()> {
        // Without this, a sender whose message is always there first could starve the others.
        if len > 1
            && let Ok(runtime) = runtime()
        {
            runtime.progress();
        }
        let Some(found) = self.find(len, requests, 0, usize::MAX)? else { return done.set(0) };
        done.set(if found.is_empty() { MPI_UNDEFINED } else { found.len() as c_int })?;
        indices.write(found.iter().map(|&index| index as c_int))?;
        self.finish_each(requests, found.into_iter(), statuses)
    }
}

#[inline(always)]
fn is_done(request: Request) -> Result<bool> {
    Ok(runtime()?.is_done(request))
}

/// Whether a wait would return at once.
#[inline(always)]
fn is_over(handle: RequestHandle) -> Result<bool> {
    handle.running()?.map_or(Ok(true), is_done)
}

/// Sets `flag` to [`is_over`], after making progress if need be.
#[inline]
pub fn poll(handle: RequestHandle, flag: Ptr<c_int>) -> Result<bool> {
    let over = Family::Test.until(|| Ok(is_over(handle)?.then_some(())))?.is_some();
    flag.set_flag(over).map(|()| over)
}

pub fn test(slot: Slot, flag: Ptr<c_int>, status: Ptr<CStatus>) -> Result<()> {
    if poll(slot.get()?, flag)? { lower_if_pending(wait(slot, status), flag) } else { Ok(()) }
}

/// Clears a test's flag if its request has reported a failure and is still open.
#[inline(always)]
fn lower_if_pending(result: Result<()>, flag: Ptr<c_int>) -> Result<()> {
    result.inspect_err(|error| {
        if error.code() == MPI_ERR_PROC_FAILED_PENDING {
            _ = flag.set_flag(false);
        }
    })
}

pub fn request_get_status(handle: RequestHandle, flag: Ptr<c_int>, status: Ptr<CStatus>) -> Result<()> {
    if poll(handle, flag)? { lower_if_pending(peek(handle, status), flag) } else { Ok(()) }
}

pub fn waitall(len: c_int, requests: Requests, statuses: Statuses) -> Result<()> {
    let len = requests.holds(count(len)?)?;
    Family::Wait.finish_each(requests, 0..len, statuses)?;
    // MPI promises the error fields only after a failure, but other MPIs always set them here.
    if !statuses.at(0).is_null() {
        (0..len).for_each(|index| statuses.at(index).fill(|status| status.error = MPI_SUCCESS));
    }
    Ok(())
}

fn test_all(
    family: Family,
    len: c_int,
    requests: Requests,
    flag: Ptr<c_int>,
    statuses: Statuses,
) -> Result<()> {
    // An error in a status comes with the flag set, unless a receive from any source has stayed open.
    flag.set_flag(true)?;
    let is_open =
        |index| requests.at(index).get().and_then(RequestHandle::running).is_ok_and(|open| open.is_some());
    let result = family.all(len, requests, statuses).inspect_err(|error| {
        if error.code() == MPI_ERR_IN_STATUS && family == Family::Test {
            _ = flag.set_flag(!(0..len as usize).any(is_open));
        }
    });
    flag.set_flag(result?)
}

pub fn testall(len: c_int, requests: Requests, flag: Ptr<c_int>, statuses: Statuses) -> Result<()> {
    test_all(Family::Test, len, requests, flag, statuses)
}

pub fn request_get_status_all(
    len: c_int,
    requests: Array<RequestHandle>,
    flag: Ptr<c_int>,
    statuses: Statuses,
) -> Result<()> {
    let mut copy = requests.to_vec(count(len)?)?;
    test_all(Family::Peek, len, ArrayMut::over(&mut copy), flag, statuses)
}

pub fn waitany(len: c_int, requests: Requests, index: Ptr<c_int>, status: Ptr<CStatus>) -> Result<()> {
    Family::Wait.any(len, requests, index, None, status)
}

/// `Some` if a short list holds plain requests, none of which has finished, and a poll then brings no news.
/// Programs make such tests between steps of their work, by the million.
#[inline(always)]
fn tests_in_vain(len: c_int, requests: Requests) -> Option<()> {
    let runtime = runtime().ok().filter(|_| FAST_PATHS && (1..=MAX_SHORT_LIST).contains(&len))?;
    let mut is_active = false;
    for index in 0..requests.holds(len as usize).ok()? {
        let handle = requests.at(index).get().ok()?;
        if !handle.is_null() {
            handle.plain().filter(|&request| !runtime.is_done(request))?;
            is_active = true;
        }
    }
    (is_active && !runtime.progress()).then_some(())
}

pub fn testany(
    len: c_int,
    requests: Requests,
    index: Ptr<c_int>,
    flag: Ptr<c_int>,
    status: Ptr<CStatus>,
) -> Result<()> {
    if tests_in_vain(len, requests).is_some() {
        index.set(MPI_UNDEFINED)?;
        return flag.set_flag(false);
    }
    lower_if_pending(Family::Test.any(len, requests, index, Some(flag), status), flag)
}

pub fn request_get_status_any(
    len: c_int,
    requests: Array<RequestHandle>,
    index: Ptr<c_int>,
    flag: Ptr<c_int>,
    status: Ptr<CStatus>,
) -> Result<()> {
    let mut copy = requests.to_vec(count(len)?)?;
    lower_if_pending(Family::Peek.any(len, ArrayMut::over(&mut copy), index, Some(flag), status), flag)
}

pub fn waitsome(
    len: c_int,
    requests: Requests,
    done: Ptr<c_int>,
    indices: ArrayMut<c_int>,
    statuses: Statuses,
) -> Result<()> {
    Family::Wait.some(len, requests, done, indices, statuses)
}

pub fn testsome(
    len: c_int,
    requests: Requests,
    done: Ptr<c_int>,
    indices: ArrayMut<c_int>,
    statuses: Statuses,
) -> Result<()> {
    Family::Test.some(len, requests, done, indices, statuses)
}

pub fn request_get_status_some(
    len: c_int,
    requests: Array<RequestHandle>,
    done: Ptr<c_int>,
    indices: ArrayMut<c_int>,
    statuses: Statuses,
) -> Result<()> {
    let mut copy = requests.to_vec(count(len)?)?;
    Family::Peek.some(len, ArrayMut::over(&mut copy), done, indices, statuses)
}
