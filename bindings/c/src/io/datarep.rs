//! Data representations: the standard's three, and those that the program registers.

use crate::datatype::Definition;
use crate::prelude::*;
use tramline_datatype::{Datatype, Element};
use tramline_io::{Direction, Representation};

/// A file's data representation.
#[derive(Clone, Copy)]
pub enum Datarep {
    Native,
    /// Stored as `Native` is.
    Internal,
    External32,
    Registered(&'static Registered),
}

/// The callbacks of a representation from `MPI_Register_datarep`.
pub struct Registered {
    name: Vec<u8>,
    read: Callback,
    write: Callback,
    extent: Callback,
    state: usize,
    /// Whether the conversion functions take an `MPI_Count`.
    large: bool,
}

/// MPI has no way to take one back.
static REGISTERED: Mutex<Vec<&'static Registered>> = Mutex::new(Vec::new());

const STANDARD: [Datarep; 3] = [Datarep::Native, Datarep::Internal, Datarep::External32];

fn find(name: &[u8], registered: &[&'static Registered]) -> Option<Datarep> {
    let registered = registered.iter().copied().map(Datarep::Registered);
    STANDARD.into_iter().chain(registered).find(|known| known.name() == name)
}

fn bytes(len: usize) -> Result<Datatype> {
    Ok(Datatype::contiguous(len, &Datatype::basic(Element::Byte))?)
}

impl Datarep {
    pub fn named(name: &[u8]) -> Result<Datarep> {
        // Other MPIs take "NATIVE" too, and programs use it.
        let in_any_case = || STANDARD.into_iter().find(|known| known.name().eq_ignore_ascii_case(name));
        find(name, &lock(&REGISTERED)).or_else(in_any_case).ok_or_else(|| {
            let name = String::from_utf8_lossy(name);
            error!(
                MPI_ERR_UNSUPPORTED_DATAREP,
                "datarep {name:?} is not native, internal, external32 or registered"
            )
        })
    }

    pub fn name(self) -> &'static [u8] {
        match self {
            Datarep::Native => b"native",
            Datarep::Internal => b"internal",
            Datarep::External32 => b"external32",
            Datarep::Registered(registered) => &registered.name,
        }
    }

    /// What the file does to the bytes that it is given.
    pub fn stored(self) -> Representation {
        if matches!(self, Datarep::External32) { Representation::External32 } else { Representation::Native }
    }

    /// Where a type's bytes lie in the file.
    pub fn layout(self, definition: &Definition) -> Result<Datatype> {
        match self {
            Datarep::Native | Datarep::Internal => Ok(definition.layout.clone()),
            Datarep::External32 => definition.rebuilt(|basic| bytes(basic.get()?.layout.external_size())),
            Datarep::Registered(registered) => definition.rebuilt(|basic| bytes(registered.extent(basic)?)),
        }
    }
}

impl Registered {
    fn extent(&self, basic: DatatypeHandle) -> Result<usize> {
        type Function = unsafe extern "C-unwind" fn(DatatypeHandle, *mut Count, usize) -> c_int;
        let mut extent = 0;
        // SAFETY: this is the type of an extent function, and it gets a place for its result.
        let code = unsafe {
            self.extent.cast::<Function>().map_or(0, |call| call(basic.to_c(), &mut extent, self.state))
        };
        ensure!(
            code == MPI_SUCCESS && extent > 0,
            MPI_ERR_CONVERSION,
            "the extent callback gave {extent}, code {code}"
        );
        Ok(extent as usize)
    }

    fn callback(&self, direction: Direction) -> Callback {
        if direction == Direction::Read { self.read } else { self.write }
    }

    /// False for `MPI_CONVERSION_FN_NULL`: the data then moves as it is.
    pub fn converts(&self, direction: Direction) -> bool {
        self.callback(direction).0 != 0
    }

    /// Converts between `items` of `datatype` at `user`, and their form in the file.
    ///
    /// # Safety
    /// Both buffers hold that many items.
    pub unsafe fn convert(
        &self,
        direction: Direction,
        user: Address,
        items: usize,
        datatype: DatatypeHandle,
        stored: &mut [u8],
    ) -> Result<()> {
        type Function<C> =
            unsafe extern "C-unwind" fn(Address, DatatypeHandle, C, Address, Count, usize) -> c_int;
        let values = items * datatype.get()?.definition.rebuilt(|_| bytes(1))?.size();
        let (callback, stored) = (self.callback(direction), stored.as_mut_ptr());
        // SAFETY: these are the two types of a conversion function; the caller vouches for the buffers.
        let code = unsafe {
            match (self.large, c_int::try_from(values)) {
                (_, Ok(0)) => None,
                (true, _) => callback.cast().map(|call: Function<Count>| {
                    call(user, datatype.to_c(), values as Count, stored, 0, self.state)
                }),
                (false, Ok(values)) => callback
                    .cast()
                    .map(|call: Function<c_int>| call(user, datatype.to_c(), values, stored, 0, self.state)),
                (false, Err(_)) => {
                    fail!(MPI_ERR_VALUE_TOO_LARGE, "{values} values need MPI_Register_datarep_c")
                }
            }
        };
        let code = code.unwrap_or(MPI_SUCCESS);
        ensure!(code == MPI_SUCCESS, MPI_ERR_CONVERSION, "the conversion callback returned {code}");
        Ok(())
    }
}

/// # Safety
/// The callbacks have the types that MPI gives them in this form, and take this state.
pub unsafe fn register_datarep<const LARGE: bool>(
    name: Text,
    read: Callback,
    write: Callback,
    extent: Callback,
    state: Address,
) -> Result<()> {
    let register = || {
        let (name, mut registered) = (name.text()?, lock(&REGISTERED));
        let (text, most) = (String::from_utf8_lossy(name), MPI_MAX_DATAREP_STRING as usize - 1);
        ensure!(
            (1..=most).contains(&name.len()),
            MPI_ERR_ARG,
            "datarep {text:?} must have 1 to {most} characters"
        );
        ensure!(find(name, &registered).is_none(), MPI_ERR_DUP_DATAREP, "datarep {text:?} exists already");
        ensure!(extent.0 != 0, MPI_ERR_ARG, "the extent function is a null pointer");
        let (name, state) = (name.to_vec(), state.expose_provenance());
        registered.push(Box::leak(Box::new(Registered { name, read, write, extent, state, large: LARGE })));
        Ok(())
    };
    register().map_err(|error| error.on(MPI_FILE_NULL.owner()))
}
