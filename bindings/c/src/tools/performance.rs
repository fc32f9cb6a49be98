//! Performance variables: the engine's totals and queues, and each provider's counters once it has been used.
//!
//! A sum starts at zero for each handle, and grows while that is started. The others are read as they stand.

use super::{Code, Outcome, Tools, at, give_index, initialised, offer, offer_text};
use crate::prelude::*;
use std::collections::BTreeMap;

/// The engine's counters, which each provider has too, and what they count.
const SUMS: [(&str, &str); 10] = [
    ("eager_messages", "messages sent without waiting for their receive"),
    ("eager_bytes", "bytes sent without waiting for their receive"),
    ("rendezvous_messages", "messages that were announced before they were sent"),
    ("rendezvous_bytes", "bytes that were announced before they were sent"),
    ("rendezvous_bytes_copied", "announced bytes that were copied through frames"),
    ("direct_transfers", "reads and writes of another rank's memory"),
    ("direct_bytes", "bytes read from or written to another rank's memory"),
    ("one_sided_frames", "frames of one-sided operations"),
    ("one_sided_bytes_copied", "bytes in frames of one-sided operations"),
    ("one_sided_operations_in_frames", "one-sided operations that went in frames"),
];
const LEVELS: [(&str, &str); 2] = [
    ("open_operations", "sends, receives and flushes that have not finished"),
    ("unexpected_messages", "messages that have come, and that no receive has matched"),
];

/// One variable, with its value when it was last looked at.
pub(super) struct Variable {
    name: String,
    description: String,
    class: c_int,
    /// `None` if it is about the whole rank.
    pub provider: Option<&'static str>,
    value: u64,
}

impl Variable {
    fn is_sum(&self) -> bool {
        [MPI_T_PVAR_CLASS_COUNTER, MPI_T_PVAR_CLASS_AGGREGATE].contains(&self.class)
    }

    fn sum(name: &str, description: &str) -> Variable {
        let class =
            if name.contains("bytes") { MPI_T_PVAR_CLASS_AGGREGATE } else { MPI_T_PVAR_CLASS_COUNTER };
        Variable { name: name.into(), description: description.into(), class, provider: None, value: 0 }
    }
}

/// The variables, by index. The list only grows.
pub(super) struct Variables(pub Vec<Variable>);

impl Default for Variables {
    fn default() -> Variables {
        let level = |(name, text)| Variable { class: MPI_T_PVAR_CLASS_LEVEL, ..Variable::sum(name, text) };
        Variables(
            LEVELS.map(level).into_iter().chain(SUMS.map(|(name, text)| Variable::sum(name, text))).collect(),
        )
    }
}

impl Variables {
    /// Takes the present values, if MPI is running, and adds the variables of providers that are new.
    pub fn refresh(&mut self) {
        let Ok(runtime) = runtime() else { return };
        self.0.iter_mut().for_each(|variable| variable.value = 0);
        let (open, unexpected) = runtime.queue_lengths();
        (self.0[0].value, self.0[1].value) = (open as u64, unexpected as u64);
        for counter in runtime.counters() {
            let (provider, name) = (counter.provider, counter.name.replace([' ', '-'], "_"));
            let sum = SUMS.iter().position(|(sum, _)| *sum == name);
            let full = format!("{provider}_{name}");
            let index = self.0.iter().position(|variable| variable.name == full).unwrap_or_else(|| {
                let what = sum.map_or(counter.name, |sum| SUMS[sum].1);
                let mut variable = Variable::sum(&full, &format!("on {provider}: {what}"));
                // A provider's own figure may be a sum or a level.
                variable.class = if sum.is_some() { variable.class } else { MPI_T_PVAR_CLASS_GENERIC };
                self.0.push(Variable { provider: Some(provider), ..variable });
                self.0.len() - 1
            });
            for index in sum.map(|sum| LEVELS.len() + sum).into_iter().chain([index]) {
                self.0[index].value += counter.value;
            }
        }
    }
}

/// A session's handles.
pub(super) type Session = BTreeMap<usize, Reading>;

/// What one handle has counted of its variable.
pub(super) struct Reading {
    index: usize,
    /// The count up to the last start, and the variable's value then if the handle is started.
    counted: u64,
    started_at: Option<u64>,
}

impl Reading {
    fn value(&self, variable: &Variable) -> u64 {
        match variable.is_sum() {
            true => self
                .counted
                .wrapping_add(self.started_at.map_or(0, |start| variable.value.wrapping_sub(start))),
            false => variable.value,
        }
    }

    fn set(&mut self, variable: &Variable, counted: u64, is_started: bool) {
        (self.counted, self.started_at) = (counted, is_started.then_some(variable.value));
    }

    fn write(&mut self, variable: &Variable, counted: u64) -> Outcome {
        let is_started = self.started_at.is_some();
        variable
            .is_sum()
            .then(|| self.set(variable, counted, is_started))
            .ok_or(Code(MPI_T_ERR_PVAR_NO_WRITE))
    }

    fn run(&mut self, variable: &Variable, is_started: bool) -> Outcome {
        let counted = self.value(variable);
        variable
            .is_sum()
            .then(|| self.set(variable, counted, is_started))
            .ok_or(Code(MPI_T_ERR_PVAR_NO_STARTSTOP))
    }
}

fn session_of(sessions: &mut BTreeMap<usize, Session>, session: usize) -> Outcome<&mut Session> {
    sessions.get_mut(&session).ok_or(Code(MPI_T_ERR_INVALID_SESSION))
}

fn with_one(session: usize, handle: usize, call: impl FnOnce(&mut Reading, &Variable) -> Outcome) -> c_int {
    initialised(|Tools { sessions, performance, .. }| {
        let reading =
            session_of(sessions, session)?.get_mut(&handle).ok_or(Code(MPI_T_ERR_INVALID_HANDLE))?;
        performance.refresh();
        call(reading, &performance.0[reading.index])
    })
}

/// As [`with_one`]. With `MPI_T_PVAR_ALL_HANDLES`, variables that refuse are passed over.
fn with_each(session: usize, handle: usize, call: impl Fn(&mut Reading, &Variable) -> Outcome) -> c_int {
    if handle != MPI_T_PVAR_ALL_HANDLES {
        return with_one(session, handle, call);
    }
    initialised(|Tools { sessions, performance, .. }| {
        performance.refresh();
        session_of(sessions, session)?.values_mut().for_each(|one| _ = call(one, &performance.0[one.index]));
        Ok(())
    })
}

pub fn t_pvar_get_num(number: Ptr<c_int>) -> c_int {
    initialised(|tools| {
        tools.performance.refresh();
        Ok(number.set(tools.performance.0.len() as c_int)?)
    })
}

pub fn t_pvar_get_index(name: Text, class: c_int, index: Ptr<c_int>) -> c_int {
    initialised(|tools| {
        tools.performance.refresh();
        let wanted = (name.text()?, class);
        give_index(
            tools.performance.0.iter().position(|one| (one.name.as_bytes(), one.class) == wanted),
            index,
        )
    })
}

pub fn t_pvar_get_info(
    index: c_int,
    name: TextMut,
    name_len: Ptr<c_int>,
    verbosity: Ptr<c_int>,
    class: Ptr<c_int>,
    datatype: Ptr<DatatypeHandle>,
    enumtype: Ptr<usize>,
    description: TextMut,
    description_len: Ptr<c_int>,
    bind: Ptr<c_int>,
    is_read_only: Ptr<c_int>,
    is_continuous: Ptr<c_int>,
    is_atomic: Ptr<c_int>,
) -> c_int {
    initialised(|tools| {
        let variable = at(&tools.performance.0, index)?;
        let is_detail = variable.provider.is_some();
        offer_text(name, name_len, &variable.name)?;
        offer_text(description, description_len, &variable.description)?;
        offer(verbosity, if is_detail { MPI_T_VERBOSITY_TUNER_DETAIL } else { MPI_T_VERBOSITY_USER_BASIC })?;
        offer(class, variable.class)?;
        offer(datatype, MPI_UNSIGNED_LONG_LONG)?;
        offer(enumtype, MPI_T_ENUM_NULL)?;
        offer(bind, MPI_T_BIND_NO_OBJECT)?;
        offer(is_read_only, (!variable.is_sum()).into())?;
        offer(is_continuous, (!variable.is_sum()).into())?;
        Ok(offer(is_atomic, variable.is_sum().into())?)
    })
}

pub fn t_pvar_session_create(out: Ptr<usize>) -> c_int {
    initialised(|tools| {
        let session = tools.new_handle();
        out.set(session)?;
        tools.sessions.insert(session, Session::new());
        Ok(())
    })
}

pub fn t_pvar_session_free(session: Ptr<usize>) -> c_int {
    initialised(|tools| {
        tools.sessions.remove(&session.get()?).ok_or(Code(MPI_T_ERR_INVALID_SESSION))?;
        Ok(session.set(MPI_T_PVAR_SESSION_NULL)?)
    })
}

pub fn t_pvar_handle_alloc(
    session: usize,
    index: c_int,
    _object: Address,
    out: Ptr<usize>,
    count: Ptr<c_int>,
) -> c_int {
    initialised(|tools| {
        let handle = tools.new_handle();
        let session = session_of(&mut tools.sessions, session)?;
        at(&tools.performance.0, index)?;
        count.set(1)?;
        out.set(handle)?;
        session.insert(handle, Reading { index: index as usize, counted: 0, started_at: None });
        Ok(())
    })
}

pub fn t_pvar_handle_free(session: usize, handle: Ptr<usize>) -> c_int {
    initialised(|tools| {
        session_of(&mut tools.sessions, session)?
            .remove(&handle.get()?)
            .ok_or(Code(MPI_T_ERR_INVALID_HANDLE))?;
        Ok(handle.set(MPI_T_PVAR_HANDLE_NULL)?)
    })
}

pub fn t_pvar_start(session: usize, handle: usize) -> c_int {
    with_each(session, handle, |reading, variable| reading.run(variable, true))
}

pub fn t_pvar_stop(session: usize, handle: usize) -> c_int {
    with_each(session, handle, |reading, variable| reading.run(variable, false))
}

pub fn t_pvar_reset(session: usize, handle: usize) -> c_int {
    with_each(session, handle, |reading, variable| reading.write(variable, 0))
}

/// # Safety
/// `buffer` is null, or leads to an `unsigned long long`.
pub unsafe fn t_pvar_read(session: usize, handle: usize, buffer: Address) -> c_int {
    let buffer = buffer.cast::<i64>();
    // SAFETY: the two types have one size.
    let out: Ptr<_> = unsafe { Ptr::new(&buffer, &"buf") };
    with_one(session, handle, |reading, variable| Ok(out.set(reading.value(variable) as i64)?))
}

/// # Safety
/// `buffer` is null, or leads to an `unsigned long long`.
pub unsafe fn t_pvar_readreset(session: usize, handle: usize, buffer: Address) -> c_int {
    let buffer = buffer.cast::<i64>();
    // SAFETY: the two types have one size.
    let out: Ptr<_> = unsafe { Ptr::new(&buffer, &"buf") };
    with_one(session, handle, |reading, variable| {
        out.set(reading.value(variable) as i64)?;
        reading.write(variable, 0)
    })
}

/// # Safety
/// `buffer` is null, or leads to an `unsigned long long`.
pub unsafe fn t_pvar_write(session: usize, handle: usize, buffer: Address) -> c_int {
    let buffer = buffer.cast::<u64>();
    // SAFETY: that is the buffer's type.
    let input = unsafe { Input::new(&buffer, &"buf") };
    with_one(session, handle, |reading, variable| reading.write(variable, input.get()?))
}
