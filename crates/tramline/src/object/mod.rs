//! Calling the runtime, whichever copy of this crate it belongs to.
//!
//! Tramline's C libraries link this crate too. So a Rust library in a C program is one of two copies, which
//! other compilers and allocators may have built, and only the host's copy has a runtime.
//!
//! An [`Object`] is a value that only the copy that made it may look at. [`call!`] runs a closure on it: in
//! place if this copy made it, and otherwise by finding the same closure in the other copy. What goes into or
//! comes out of such a closure must have a C layout.
//!
//! A closure is known by its name, its signature and the sizes of the types in that. If its meaning or a layout
//! changes while those stay, rename it. A copy of another release then lacks the closure, which is an error. A change
//! to the types in this folder needs a new name for the symbol in `adopt.rs`.

mod portable;

use std::ffi::c_void;
use std::marker::PhantomData;

pub use portable::{List, Maybe, Outcome, Slice};

use crate::{Error, Result};

/// One closure of [`call!`], as other copies of this crate call it.
pub struct Export {
    pub key: u64,
    pub address: fn() -> *const c_void,
}

inventory::collect!(Export);

/// A copy of this crate.
#[repr(C)]
struct Owner {
    /// Gives the address of the export with this key, or null.
    find: extern "C" fn(key: u64) -> *const c_void,
}

static THIS_COPY: Owner = Owner { find };

extern "C" fn find(key: u64) -> *const c_void {
    let export = inventory::iter::<Export>().find(|export| export.key == key);
    export.map_or(std::ptr::null(), |export| (export.address)())
}

/// The FNV-1a hash of a signature, without the white space, which compilers print differently, and of
/// the sizes of its types.
pub const fn signature_key(signature: &str, mut sizes: &[usize]) -> u64 {
    const PRIME: u64 = 0x100_0000_01b3;
    let (mut hash, mut rest) = (0xcbf2_9ce4_8422_2325, signature.as_bytes());
    while let [byte, later @ ..] = rest {
        if !byte.is_ascii_whitespace() {
            hash = (hash ^ *byte as u64).wrapping_mul(PRIME);
        }
        rest = later;
    }
    while let [size, later @ ..] = sizes {
        (hash, sizes) = ((hash ^ *size as u64).wrapping_mul(PRIME), later);
    }
    hash
}

/// A box that only the copy of this crate that made it can open. Any copy may hold it and drop it.
#[repr(C)]
pub struct Object<T> {
    address: *mut c_void,
    owner: &'static Owner,
    free: unsafe extern "C" fn(*mut c_void),
    value: PhantomData<T>,
}

// SAFETY: it owns its value, as a `Box` does.
unsafe impl<T: Send> Send for Object<T> {}
// SAFETY: a shared one lends only `&T`.
unsafe impl<T: Sync> Sync for Object<T> {}

/// # Safety
/// `address` must come from `Box::<T>::into_raw` in this copy, and not be used again.
unsafe extern "C" fn free<T>(address: *mut c_void) {
    // A destructor in a child of `fork` would change what its parent shares with other ranks.
    if !tramline_runtime::is_fork_child() {
        // SAFETY: the address is a box's, and this is its last use.
        drop(unsafe { Box::from_raw(address.cast::<T>()) });
    }
}

impl<T> Object<T> {
    pub fn new(value: T) -> Self {
        let address = Box::into_raw(Box::new(value)).cast();
        Object { address, owner: &THIS_COPY, free: free::<T>, value: PhantomData }
    }

    /// The value, if this copy made it.
    #[inline(always)]
    pub fn here(&self) -> Option<&T> {
        // SAFETY: this copy's `new` boxed a `T` there, which lives until `self` is dropped.
        std::ptr::eq(self.owner, &THIS_COPY).then(|| unsafe { &*self.address.cast() })
    }

    /// The value, for a closure that runs in the object's own copy.
    #[inline(always)]
    pub fn open(&self) -> tramline_runtime::Result<&T> {
        use tramline_runtime::{Class, Error, fork_refusal, is_fork_child};
        if is_fork_child() {
            return Err(fork_refusal());
        }
        self.here().ok_or_else(|| Error::new(Class::Comm, "the handle belongs to another MPI library"))
    }

    /// Whether one copy made both.
    pub fn shares_owner<U>(&self, other: &Object<U>) -> bool {
        std::ptr::eq(self.owner, other.owner)
    }

    /// The address of an export of the copy that made this.
    pub fn export(&self, key: u64, name: &str) -> Result<*const c_void> {
        let address = (self.owner.find)(key);
        if address.is_null() {
            let cure = "build the Rust library against the release of Tramline that the host runs on";
            return Err(Error::other(format!("the host's MPI library lacks this form of `{name}`; {cure}")));
        }
        Ok(address)
    }
}

impl Object<()> {
    /// An object that only keeps the items' memory from being freed. That is all that its drop does, so any
    /// thread may drop it.
    pub fn keeping<T: Copy + 'static, const N: usize>(items: [Vec<T>; N]) -> Self {
        let address = Box::into_raw(Box::new(items)).cast();
        Object { address, owner: &THIS_COPY, free: free::<[Vec<T>; N]>, value: PhantomData }
    }
}

impl<T> Drop for Object<T> {
    fn drop(&mut self) {
        // SAFETY: the function was chosen for this address, by the copy that made both.
        unsafe { (self.free)(self.address) }
    }
}

/// Runs a closure on an object's value, in the copy of this crate that made it.
///
/// The closure captures nothing: each further parameter is the caller's variable of that name. Its `Result` is the
/// runtime's, and comes out as this crate's. In a child of `fork` it does not run, and that is an error.
macro_rules! call {
    (
        $object:expr,
        $name:literal,
        |$value:ident: &$type:ty $(, $argument:ident: $argument_type:ty)* $(,)?| -> Result<$output:ty> $body:block
    ) => {{
        use $crate::object::{Export, Object, Outcome, signature_key};
        const KEY: u64 = signature_key(
            concat!($name, stringify!($type, $($argument: $argument_type,)* $output)),
            &[$(size_of::<$argument_type>(),)* size_of::<$output>()],
        );

        #[inline(always)]
        fn run(object: &Object<$type>, $($argument: $argument_type),*) -> tramline_runtime::Result<$output> {
            let $value = object.open()?;
            $body
        }

        #[deny(improper_ctypes_definitions)]
        extern "C" fn export(object: &Object<$type>, $($argument: $argument_type),*) -> Outcome<$output> {
            run(object, $($argument),*).into()
        }

        inventory::submit!(Export { key: KEY, address: || export as _ });

        #[cold]
        fn run_elsewhere(object: &Object<$type>, $($argument: $argument_type),*) -> $crate::Result<$output> {
            type Signature = extern "C" fn(&Object<$type>, $($argument_type),*) -> Outcome<$output>;
            let address = object.export(KEY, $name)?;
            // SAFETY: the key holds the signature, and the copy that made a living object is still loaded.
            let export = unsafe { std::mem::transmute::<*const std::ffi::c_void, Signature>(address) };
            export(object, $($argument),*).into()
        }

        let object: &Object<$type> = $object;
        match object.here() {
            Some(_) => run(object, $($argument),*).map_err($crate::Error::of),
            None => run_elsewhere(object, $($argument),*),
        }
    }};
}

pub(crate) use call;

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn no_two_closures_have_one_key() {
        let keys: HashSet<u64> = inventory::iter::<Export>().map(|export| export.key).collect();
        assert!(keys.len() > 20);
        assert_eq!(keys.len(), inventory::iter::<Export>().count());
    }

    #[test]
    fn a_closure_that_the_other_copy_lacks_is_an_error() {
        extern "C" fn find_nothing(_: u64) -> *const c_void {
            std::ptr::null()
        }
        static OTHER_RELEASE: Owner = Owner { find: find_nothing };
        let mut object = Object::new(7u8);
        object.owner = &OTHER_RELEASE;
        let read = call!(&object, "read", |value: &u8| -> Result<u8> { Ok(*value) });
        assert!(read.unwrap_err().to_string().contains("lacks this form of `read`"));
    }
}
