//! The parts of libibverbs and librdmacm that we use, loaded at run time.
//!
//! Declaring them here keeps headers and libclang out of the build. A test compiles every size, offset
//! and constant against the real headers.

#![allow(non_camel_case_types)]

/// Declares C structs. `field = "a.b"` gives a field's name in C. A field whose name starts with an
/// underscore stands for ones that we skip. `_rest: ()` marks a struct of which only the start is declared, and
/// `_start: ()` one of which only the end is.
macro_rules! structs {
    ($(struct $name:ident { $($field:ident $(= $c:literal)?: $type:ty,)* })*) => {
        $(
            #[repr(C)]
            #[derive(Clone, Copy)]
            pub struct $name { $(pub $field: $type,)* }

            impl Default for $name {
                fn default() -> Self {
                    // SAFETY: it holds integers, raw pointers and optional functions.
                    unsafe { std::mem::zeroed() }
                }
            }
        )*

        /// Each struct's name and size, and its fields' names, offsets and sizes.
        #[cfg(test)]
        pub const LAYOUTS: &[super::tests::Layout] = &[$((stringify!($name), size_of::<$name>(), &[$(
            (*[stringify!($field) $(, $c)?].last().unwrap(), std::mem::offset_of!($name, $field), size_of::<$type>()),
        )*]),)*];
    };
}

macro_rules! constants {
    ($($type:ty { $($name:ident = $value:expr,)* })*) => {
        $($(pub const $name: $type = $value;)*)*

        #[cfg(test)]
        pub const CONSTANTS: &[(&str, i64)] = &[$($((stringify!($name), $name as i64),)*)*];
    };
}

/// Declares a library's functions, and `Library::get`, which loads it once and for good.
macro_rules! library {
    ($file:literal from $package:literal; $(fn $name:ident($($argument:ty),*) $(-> $result:ty)?;)*) => {
        pub struct Library {
            $(pub $name: unsafe extern "C" fn($($argument),*) $(-> $result)?,)*
            _loaded: libloading::Library,
        }

        impl Library {
            pub fn get() -> Result<&'static Library, tramline_transport::Error> {
                static LIBRARY: std::sync::OnceLock<Result<Library, String>> = std::sync::OnceLock::new();
                // SAFETY: the soname fixes these signatures, and the library is never unloaded.
                let load = || unsafe {
                    let library = libloading::Library::new($file)?;
                    Ok(Library { $($name: *library.get(stringify!($name).as_bytes())?,)* _loaded: library })
                };
                let loaded = LIBRARY.get_or_init(|| load().map_err(|error: libloading::Error| error.to_string()));
                loaded.as_ref().map_err(|error| {
                    tramline_transport::Error(format!("{error}; install rdma-core 32 or later ({})", $package))
                })
            }
        }
    };
}

pub mod cm;
#[cfg(test)]
mod tests;
pub mod verbs;
