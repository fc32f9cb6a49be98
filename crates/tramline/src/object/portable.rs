//! Slices, vectors, options and results with a C layout, which may pass between copies of this crate.

use std::marker::PhantomData;
use std::ops::Deref;

use tramline_runtime::Class;

use super::Object;
use crate::{Error, Result};

/// A `&[T]`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Slice<'a, T> {
    start: *const T,
    len: usize,
    items: PhantomData<&'a [T]>,
}

impl<'a, T> Slice<'a, T> {
    pub fn new(items: &'a [T]) -> Self {
        Slice { start: items.as_ptr(), len: items.len(), items: PhantomData }
    }
}

impl<T> Deref for Slice<'_, T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: these are the parts of a slice that is still borrowed, or of the vector that a `List` keeps.
        unsafe { std::slice::from_raw_parts(self.start, self.len) }
    }
}

/// A `Vec<T>` that can only be read.
#[repr(C)]
pub struct List<T: 'static> {
    items: Slice<'static, T>,
    _memory: Object<()>,
}

impl<T: Copy> FromIterator<T> for List<T> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        let items = Vec::from_iter(items);
        let slice = Slice { start: items.as_ptr(), len: items.len(), items: PhantomData };
        List { items: slice, _memory: Object::keeping([items]) }
    }
}

impl<T> Deref for List<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.items
    }
}

/// An `Option<T>`.
#[repr(C, u8)]
pub enum Maybe<T> {
    None,
    Some(T),
}

impl<T> Maybe<T> {
    #[inline(always)]
    pub fn new(option: Option<T>) -> Self {
        option.map_or(Maybe::None, Maybe::Some)
    }

    #[inline(always)]
    pub fn get(self) -> Option<T> {
        if let Maybe::Some(value) = self { Some(value) } else { None }
    }
}

/// A result of the runtime.
#[repr(C, u8)]
pub enum Outcome<T> {
    Ok(T),
    Err { class: u8, peer: Maybe<u32>, message: List<u8> },
}

impl<T> From<tramline_runtime::Result<T>> for Outcome<T> {
    fn from(result: tramline_runtime::Result<T>) -> Self {
        match result {
            Ok(value) => Outcome::Ok(value),
            Err(error) => Outcome::Err {
                class: error.class() as u8,
                peer: Maybe::new(error.culprit()),
                message: error.to_string().bytes().collect(),
            },
        }
    }
}

impl<T> From<Outcome<T>> for Result<T> {
    fn from(outcome: Outcome<T>) -> Self {
        match outcome {
            Outcome::Ok(value) => Ok(value),
            Outcome::Err { class, peer, message } => {
                let class = Class::ALL.get(usize::from(class)).copied().unwrap_or(Class::Other);
                Err(Error::of_class(class, String::from_utf8_lossy(&message), peer.get()))
            }
        }
    }
}
