//! Handles: 32 bits that name an object by its slot in one table, and by the slot's generation.

mod home;
mod pin;
mod table;

use crate::abi::{MARK, Word};
use crate::prelude::*;
use std::marker::PhantomData;
use std::sync::Once;

pub use home::claim_home;
pub use pin::{Pin, Ref};
pub use table::{Object, Owner, Revival};

/// A type of object that a handle can name.
pub trait Kind: Send + Sync + Sized + 'static {
    /// What C holds the handle in.
    type Word: Bits;
    /// Distinct among kinds, from 1 to 15.
    const ID: u32;
    const NULL: Handle<Self>;
    const NOUN: &'static str;
    /// The error class of an invalid handle.
    const CLASS: c_int;

    /// Creates the predefined objects, once. This runs when a handle is not found.
    fn predefine();
}

macro_rules! kinds {
    ($($id:literal $alias:ident $object:ty, $word:ty, $null:expr, $noun:literal, $class:ident, $predefine:expr;)*) => {$(
        pub type $alias = Handle<$object>;

        impl Kind for $object {
            type Word = $word;
            const ID: u32 = $id;
            const NULL: $alias = $null;
            const NOUN: &'static str = $noun;
            const CLASS: c_int = $class;

            fn predefine() {
                static DONE: Once = Once::new();
                DONE.call_once($predefine);
            }
        }
    )*};
}

kinds! {
    1 CommHandle crate::comm::CommObject, Word, MPI_COMM_NULL, "communicator", MPI_ERR_COMM, || ();
    2 DatatypeHandle crate::datatype::TypeObject, Word, MPI_DATATYPE_NULL, "datatype", MPI_ERR_TYPE,
        crate::datatype::predefine;
    3 ErrhandlerHandle crate::errors::handlers::Errhandler, Word, MPI_ERRHANDLER_NULL, "error handler",
        MPI_ERR_ERRHANDLER, crate::errors::handlers::predefine;
    4 FileHandle crate::io::FileObject, usize, MPI_FILE_NULL, "file", MPI_ERR_FILE, || ();
    5 GroupHandle crate::group::GroupObject, Word, MPI_GROUP_NULL, "group", MPI_ERR_GROUP, crate::group::predefine;
    6 InfoHandle crate::info::InfoObject, Word, MPI_INFO_NULL, "info object", MPI_ERR_INFO, crate::info::predefine;
    7 MessageHandle crate::p2p::probes::MessageObject, Word, MPI_MESSAGE_NULL, "message", MPI_ERR_REQUEST, || ();
    8 OpHandle crate::op::OpObject, Word, MPI_OP_NULL, "operation", MPI_ERR_OP, crate::op::predefine;
    9 RequestHandle crate::request::RequestObject, Word, MPI_REQUEST_NULL, "request", MPI_ERR_REQUEST, || ();
    10 SessionHandle crate::session::Session, Word, MPI_SESSION_NULL, "session", MPI_ERR_SESSION, || ();
    11 WinHandle crate::rma::WinObject, Word, MPI_WIN_NULL, "window", MPI_ERR_WIN, || ();
    12 KeyvalHandle crate::attributes::Keyval, u32, Handle::from_bits(MPI_KEYVAL_INVALID as u32), "attribute key",
        MPI_ERR_KEYVAL, || ();
}

/// An integer type that holds a handle.
pub trait Bits: Copy + Send + Sync {}
impl Bits for u32 {}
impl Bits for usize {}

/// A handle, in the word that C passes. One that goes to the program goes through [`Handle::to_c`].
#[repr(transparent)]
pub struct Handle<K: Kind>(K::Word, PhantomData<fn() -> K>);

impl<K: Kind> Clone for Handle<K> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<K: Kind> Copy for Handle<K> {}

impl<K: Kind> PartialEq for Handle<K> {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        self.bits() == other.bits()
    }
}

impl<K: Kind> Handle<K> {
    #[inline(always)]
    pub const fn from_bits(bits: u32) -> Self {
        const { assert!(cfg!(target_endian = "little") && size_of::<usize>() == 8) };
        let word = bits as u64;
        #[cfg(openmpi)]
        let word = word | TAG;
        // SAFETY: the word holds the bits itself.
        unsafe { Self::from_word(word as usize) }
    }

    /// # Safety
    /// `word` holds a handle's bits, or is what the program passed as a handle.
    #[inline(always)]
    pub const unsafe fn from_word(word: usize) -> Self {
        // SAFETY: a word is an integer of 4 or 8 bytes, and the low ones come first.
        Handle(unsafe { std::mem::transmute_copy(&word) }, PhantomData)
    }

    /// The bits of a handle that [`Handle::from_bits`] made, as it does each constant.
    #[inline(always)]
    pub const fn constant_bits(self) -> u32 {
        // SAFETY: a word has 4 or 8 bytes, of which the low four come first.
        unsafe { std::mem::transmute_copy(&self.0) }
    }

    #[inline(always)]
    pub fn bits(self) -> u32 {
        #[cfg(openmpi)]
        if size_of::<K::Word>() == size_of::<usize>() {
            // SAFETY: the word has that size, and MPI requires a handle that a call reads to be one.
            return unsafe { bits_in(std::mem::transmute_copy(&self.0)) };
        }
        self.constant_bits()
    }

    /// The same handle, in a form whose bits cost nothing to get.
    #[inline(always)]
    pub fn resolved(self) -> Self {
        if cfg!(openmpi) { Self::from_bits(self.bits()) } else { self }
    }

    /// The same handle, in the form that the program compares with its constants.
    #[inline(always)]
    pub fn to_c(self) -> Self {
        #[cfg(openmpi)]
        if let Some(address) = address_of::<K>(self.bits()) {
            // SAFETY: the variable there holds the bits.
            return unsafe { Self::from_word(address) };
        }
        self.resolved()
    }

    #[inline(always)]
    pub fn is_null(self) -> bool {
        self == K::NULL
    }

    #[inline(always)]
    pub fn is_predefined(self) -> bool {
        self.bits() & 0xc000_0000 != MARK
    }

    /// The object, which stays for as long as the result does.
    #[inline(always)]
    pub fn get(self) -> Result<Ref<K>> {
        match self.find() {
            Some(object) => Ok(object),
            None => self.missing(),
        }
    }

    #[cold]
    #[inline(never)]
    fn missing(self) -> Result<Ref<K>> {
        K::predefine();
        self.find().or_else(|| self.find_revived()).ok_or_else(|| self.invalid())
    }

    /// The error for a handle that names nothing.
    pub fn invalid(self) -> Error {
        invalid(K::CLASS, K::NOUN, self.bits(), self.is_null(), self.is_predefined())
    }
}

fn invalid(class: c_int, noun: &str, bits: u32, null: bool, predefined: bool) -> Error {
    match crate::environment::runtime() {
        _ if null => error!(class, "the {noun} is the null handle"),
        Err(not_running) if predefined && class == MPI_ERR_COMM => not_running,
        _ => error!(class, "{bits:#x} is not a valid {noun}: it was freed, or never created"),
    }
}

impl<K: Kind> Ptr<'_, Handle<K>> {
    /// Gives `value` a handle, and stores that here.
    pub fn create(self, value: K) -> Result<()> {
        self.checked()?;
        self.set(Handle::new(value)?)
    }

    /// The object that this handle names, if the program may free it.
    pub fn freeable(self) -> Result<Ref<K>> {
        let (handle, noun) = (self.get()?, K::NOUN);
        let (object, bits) = (handle.get()?, handle.bits());
        ensure!(!handle.is_predefined(), K::CLASS, "the predefined {noun} {bits:#x} cannot be freed");
        Ok(object)
    }

    /// Releases the handle, unless it is predefined, and stores the null one here.
    pub fn free(self) -> Result<()> {
        self.get()?.release()?;
        self.set(K::NULL)
    }
}
