//! Control variables: one for each setting of a rank, under the name of its environment variable.

use super::{Code, Outcome, Tools, at, give_index, initialised, offer, offer_text};
use crate::prelude::*;
use std::collections::BTreeMap;
use std::ffi::CStr;
use tramline_settings::{Kind, Row, Settings};

/// The bytes of a text's value, with its terminator. A longer one is read cut short, and cannot be written.
const TEXT: usize = 256;
/// An enumeration's handle is its variable's index, plus this.
const FIRST_ENUM: usize = 512;
/// The one setting that can change while the job runs.
const LOG: &str = "TRAMLINE_LOG";

/// The values that the program has written, and its handles.
#[derive(Default)]
pub(super) struct Variables {
    written: BTreeMap<&'static str, String>,
    /// The settings with which the process has joined its job.
    fixed: Option<Settings>,
    /// The index of each handle's variable.
    handles: BTreeMap<usize, c_int>,
}

impl Variables {
    pub fn fix(&mut self) -> std::result::Result<Settings, tramline_settings::Error> {
        let lookup = |name: &str| self.written.get(name).map(Into::into).or_else(|| std::env::var_os(name));
        Ok(self.fixed.insert(Settings::from_lookup(lookup)?).clone())
    }

    /// A wrong value in the environment shows as the default. It is for `MPI_Init` to refuse.
    fn current(&self) -> Settings {
        self.fixed.clone().unwrap_or_else(|| {
            let mut settings = Settings::default();
            for (name, _) in settings.variables() {
                let value = self.written.get(name).cloned().or_else(|| std::env::var(name).ok());
                let _ = settings.set(name, &value.unwrap_or_default());
            }
            settings
        })
    }

    /// The variables, by index.
    pub fn rows(&self) -> Vec<Row> {
        let settings = self.current();
        let of_rank = settings.variables();
        settings
            .describe()
            .into_iter()
            .filter(|row| of_rank.iter().any(|(name, _)| *name == row.name))
            .collect()
    }

    fn row_of(&self, handle: usize) -> Outcome<Row> {
        at(&self.rows(), *self.handles.get(&handle).ok_or(Code(MPI_T_ERR_INVALID_HANDLE))?).cloned()
    }

    fn write(&mut self, name: &'static str, value: String) -> Outcome {
        if scope_of(name) == MPI_T_SCOPE_READONLY || self.fixed.is_some() && name != LOG {
            return Err(Code(MPI_T_ERR_CVAR_SET_NEVER));
        }
        let mut settings = self.current();
        settings.set(name, &value).map_err(|_| Code(MPI_T_ERR_INVALID))?;
        if let Some(fixed) = &mut self.fixed {
            tramline_settings::set_log_level(settings.log);
            *fixed = settings;
        }
        self.written.insert(name, value);
        Ok(())
    }
}

fn scope_of(name: &str) -> c_int {
    match name {
        "TRAMLINE_PROVIDER" | "TRAMLINE_EAGER_LIMIT" => MPI_T_SCOPE_ALL_EQ,
        // The launcher has used it already.
        "TRAMLINE_FAN_OUT" => MPI_T_SCOPE_READONLY,
        _ => MPI_T_SCOPE_LOCAL,
    }
}

/// An enumeration's name and items.
fn enumeration(tools: &Tools, handle: usize) -> Outcome<(&'static str, &'static [&'static str])> {
    match tools.control.rows().get(handle.wrapping_sub(FIRST_ENUM)) {
        Some(&Row { name, kind: Kind::OneOf(items), .. }) => Ok((name, items)),
        _ => Err(Code(MPI_T_ERR_INVALID_HANDLE)),
    }
}

pub fn t_enum_get_info(handle: usize, number: Ptr<c_int>, name: TextMut, name_len: Ptr<c_int>) -> c_int {
    initialised(|tools| {
        let (title, items) = enumeration(tools, handle)?;
        offer(number, items.len() as c_int)?;
        Ok(offer_text(name, name_len, title)?)
    })
}

pub fn t_enum_get_item(
    handle: usize,
    index: c_int,
    value: Ptr<c_int>,
    name: TextMut,
    name_len: Ptr<c_int>,
) -> c_int {
    initialised(|tools| {
        offer_text(name, name_len, at(enumeration(tools, handle)?.1, index)?)?;
        Ok(offer(value, index)?)
    })
}

pub fn t_cvar_get_num(number: Ptr<c_int>) -> c_int {
    initialised(|tools| Ok(number.set(tools.control.rows().len() as c_int)?))
}

pub fn t_cvar_get_index(name: Text, index: Ptr<c_int>) -> c_int {
    initialised(|tools| {
        let name = name.text()?;
        give_index(tools.control.rows().iter().position(|row| row.name.as_bytes() == name), index)
    })
}

pub fn t_cvar_get_info(
    index: c_int,
    name: TextMut,
    name_len: Ptr<c_int>,
    verbosity: Ptr<c_int>,
    datatype: Ptr<DatatypeHandle>,
    enumtype: Ptr<usize>,
    description: TextMut,
    description_len: Ptr<c_int>,
    bind: Ptr<c_int>,
    scope: Ptr<c_int>,
) -> c_int {
    initialised(|tools| {
        let row = at(&tools.control.rows(), index)?.clone();
        let (ty, items) = match row.kind {
            Kind::Text => (MPI_CHAR, MPI_T_ENUM_NULL),
            Kind::Integer => (MPI_INT, MPI_T_ENUM_NULL),
            Kind::Seconds => (MPI_DOUBLE, MPI_T_ENUM_NULL),
            Kind::OneOf(_) => (MPI_INT, FIRST_ENUM + index as usize),
        };
        offer_text(name, name_len, row.name)?;
        offer_text(description, description_len, &format!("{}: {}", row.meaning, row.valid))?;
        offer(verbosity, MPI_T_VERBOSITY_USER_BASIC)?;
        offer(datatype, ty)?;
        offer(enumtype, items)?;
        offer(bind, MPI_T_BIND_NO_OBJECT)?;
        Ok(offer(scope, scope_of(row.name))?)
    })
}

pub fn t_cvar_handle_alloc(index: c_int, _object: Address, out: Ptr<usize>, count: Ptr<c_int>) -> c_int {
    initialised(|tools| {
        let is_text = at(&tools.control.rows(), index)?.kind == Kind::Text;
        count.set(if is_text { TEXT as c_int } else { 1 })?;
        let handle = tools.new_handle();
        out.set(handle)?;
        tools.control.handles.insert(handle, index);
        Ok(())
    })
}

pub fn t_cvar_handle_free(handle: Ptr<usize>) -> c_int {
    initialised(|tools| {
        tools.control.handles.remove(&handle.get()?).ok_or(Code(MPI_T_ERR_INVALID_HANDLE))?;
        Ok(handle.set(MPI_T_CVAR_HANDLE_NULL)?)
    })
}

/// # Safety
/// `buffer` is null, or has room for the variable.
pub unsafe fn t_cvar_read(handle: usize, buffer: Address) -> c_int {
    initialised(|tools| {
        let Row { value, kind, .. } = tools.control.row_of(handle)?;
        let integer = |number: Option<c_int>| number.unwrap_or(c_int::MAX).to_ne_bytes().to_vec();
        let bytes = match kind {
            Kind::Text => value.bytes().take(TEXT - 1).chain([0]).collect(),
            Kind::Integer => integer(value.parse().ok()),
            Kind::Seconds => value.parse::<f64>().unwrap_or_default().to_ne_bytes().to_vec(),
            Kind::OneOf(items) => integer(items.iter().position(|item| *item == value).map(|at| at as c_int)),
        };
        // SAFETY: these are no more bytes than the variable has.
        Ok(unsafe { ArrayMut::new(&buffer, bytes.len() as Count, &"buf") }.write(bytes)?)
    })
}

/// # Safety
/// `buffer` is null, or holds a value of the variable's type.
pub unsafe fn t_cvar_write(handle: usize, buffer: Address) -> c_int {
    initialised(|tools| {
        let Row { name, kind, .. } = tools.control.row_of(handle)?;
        // SAFETY: the buffer is not null, and is read as the variable's type.
        let value = unsafe {
            match kind {
                _ if buffer.is_null() => None,
                Kind::Text => CStr::from_ptr(buffer.cast()).to_str().ok().map(String::from),
                Kind::Integer => Some(buffer.cast::<c_int>().read_unaligned().to_string()),
                Kind::Seconds => Some(buffer.cast::<f64>().read_unaligned().to_string()),
                Kind::OneOf(items) => {
                    at(items, buffer.cast::<c_int>().read_unaligned()).ok().map(|&item| item.into())
                }
            }
        };
        tools.control.write(name, value.filter(|value| value.len() < TEXT).ok_or(Code(MPI_T_ERR_INVALID))?)
    })
}
