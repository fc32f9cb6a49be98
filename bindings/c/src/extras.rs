//! What a program can attach to an object: a name, hints, attributes and an error handler.

use crate::attributes::Attributes;
use crate::errors::handlers::Errhandler;
use crate::info::{Info, MAX_KEY};
use crate::prelude::*;
use std::sync::atomic::{AtomicI32, Ordering::Relaxed};

/// The value of an attribute that MPI defines. C gets a pointer to an integer, and Fortran the integer.
pub enum Predefined<'a> {
    Int(&'a c_int),
    Changing(&'a AtomicI32),
    Aint(&'a Count),
    Address(Address),
}

impl Predefined<'_> {
    pub fn in_c(self) -> Address {
        match self {
            Predefined::Int(value) => std::ptr::from_ref(value).cast_mut().cast(),
            Predefined::Changing(value) => value.as_ptr().cast(),
            Predefined::Aint(value) => std::ptr::from_ref(value).cast_mut().cast(),
            Predefined::Address(address) => address,
        }
    }

    pub fn in_fortran(self) -> Count {
        match self {
            Predefined::Int(&value) => value.into(),
            Predefined::Changing(value) => value.load(Relaxed).into(),
            Predefined::Aint(&value) => value,
            Predefined::Address(address) => address as Count,
        }
    }
}

/// A kind of object that has [`Extras`].
pub trait Extended: Kind {
    /// The hints that this kind keeps, with their defaults. Others are ignored.
    const HINTS: &[(&str, &str)] = &[];

    fn extras(&self) -> &Extras;

    /// The object has been given a name.
    fn renamed(&self, _name: &str) {}

    /// The value, if `key` is one of the attributes that MPI defines for this kind.
    fn predefined_attribute(&self, _key: c_int) -> Option<Predefined<'_>> {
        None
    }
}

/// An object's name, hints, attributes and error handler.
#[derive(Default)]
pub struct Extras {
    pub attributes: Attributes,
    name: Mutex<Vec<u8>>,
    hints: Mutex<Info>,
    /// Its handle is retained. `None` until one is set or inherited.
    errhandler: Mutex<Option<Arc<Object<Errhandler>>>>,
}

impl Extras {
    pub const fn new() -> Extras {
        Extras {
            attributes: Attributes::new(),
            name: Mutex::new(Vec::new()),
            hints: Mutex::new(Info::new()),
            errhandler: Mutex::new(None),
        }
    }

    pub fn named(name: &str) -> Extras {
        let extras = Extras::new();
        *lock(&extras.name) = name.into();
        extras
    }

    /// For an object that is made from this one: it inherits the error handler alone.
    pub fn inherit(&self) -> Extras {
        let extras = Extras::new();
        *lock(&extras.errhandler) =
            lock(&self.errhandler).clone().inspect(|handler| _ = handler.handle().retain());
        extras
    }

    pub fn errhandler(&self) -> Option<Arc<Object<Errhandler>>> {
        lock(&self.errhandler).clone()
    }

    pub fn set_errhandler(&self, handler: ErrhandlerHandle) -> Result<()> {
        let old = lock(&self.errhandler).replace(handler.retain()?.get()?.share());
        old.map_or(Ok(()), |old| old.handle().release())
    }

    /// Takes from `given` the hints that kind `K` keeps.
    pub fn add_hints<K: Extended>(&self, given: &Info) {
        for (key, _) in K::HINTS {
            if let Some(value) = given.get(key) {
                lock(&self.hints).set(key, value);
            }
        }
    }

    pub fn hints<K: Extended>(&self) -> Info {
        let given = lock(&self.hints);
        let mut hints = Info::new();
        for (key, default) in K::HINTS.iter().filter(|(key, _)| key.len() <= MAX_KEY) {
            hints.set(key, given.get(key).unwrap_or(default.as_bytes()));
        }
        hints.set("mpi_memory_alloc_kinds", "mpi,system");
        hints
    }
}

impl Drop for Extras {
    fn drop(&mut self) {
        // This fails only if the program freed the handler too often.
        let _ = self.errhandler().map(|handler| handler.handle().release());
    }
}

pub fn set_name<K: Extended>(handle: Handle<K>, name: Text) -> Result<()> {
    let (object, name) = (handle.get()?, name.text()?.trim_ascii_end());
    object.renamed(&String::from_utf8_lossy(name));
    *lock(&object.extras().name) = name.into();
    Ok(())
}

pub fn get_name<K: Extended>(handle: Handle<K>, name: TextMut, len: Ptr<c_int>) -> Result<()> {
    let text = match K::CLASS {
        _ if !handle.is_null() => lock(&handle.get()?.extras().name).clone(),
        MPI_ERR_COMM => "MPI_COMM_NULL".into(),
        MPI_ERR_TYPE => "MPI_DATATYPE_NULL".into(),
        _ => "MPI_WIN_NULL".into(),
    };
    len.set(name.set_text(&text)?)
}

pub fn set_hints<K: Extended>(handle: Handle<K>, info: InfoHandle) -> Result<()> {
    handle.get()?.extras().add_hints::<K>(&info.contents()?);
    Ok(())
}

pub fn get_hints<K: Extended>(handle: Handle<K>, out: Ptr<InfoHandle>) -> Result<()> {
    out.create(handle.get()?.extras().hints::<K>().into())
}
