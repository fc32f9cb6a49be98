//! Attributes of communicators, datatypes and windows. No lock is held while a callback runs.

use crate::errors::from_callback;
use crate::ordered::OrderedMap;
use crate::prelude::*;
use std::sync::atomic::{AtomicBool, Ordering};

pub struct Keyval {
    kind: u32,
    copy: Callback,
    delete: Callback,
    state: usize,
    /// Whether the program has freed it. Attributes may still hold its handle.
    is_freed: AtomicBool,
}

/// Keeps its key's handle valid, even if the program frees that.
struct Attribute {
    key: Arc<Object<Keyval>>,
    value: usize,
}

impl Attribute {
    fn new(key: Arc<Object<Keyval>>, value: usize) -> Result<Attribute> {
        key.handle().retain()?;
        Ok(Attribute { key, value })
    }
}

impl Drop for Attribute {
    fn drop(&mut self) {
        // The handle was retained, so this cannot fail.
        let _ = self.key.handle().release();
    }
}

/// By their keys' bits, in the order in which they were set.
#[derive(Default)]
pub struct Attributes(Mutex<OrderedMap<u32, Attribute>>);

impl Attributes {
    pub const fn new() -> Attributes {
        Attributes(Mutex::new(OrderedMap::new()))
    }

    fn get(&self, key: &Object<Keyval>) -> Option<usize> {
        lock(&self.0).get(&key.handle().bits()).map(|found| found.value)
    }

    fn add(&self, attribute: Attribute) {
        lock(&self.0).insert(attribute.key.handle().bits(), attribute);
    }

    fn delete<K: Kind>(&self, owner: Handle<K>, key: &Object<Keyval>) -> Result<()> {
        let Some(value) = self.get(key) else { return Ok(()) };
        let handle = key.handle();
        type Function<K> = unsafe extern "C-unwind" fn(Handle<K>, u32, usize, usize) -> c_int;
        // SAFETY: this is the type of a delete callback, and the key was made for this kind.
        if let Some(delete) = unsafe { key.delete.cast::<Function<K>>() } {
            // SAFETY: the callback gets what the program gave us.
            from_callback(
                unsafe { delete(owner.to_c(), handle.bits(), value, key.state) },
                "attribute's delete",
            )?;
        }
        lock(&self.0).remove(&handle.bits());
        Ok(())
    }
}

/// Frees a duplicate whose attributes could not all be copied.
struct Unfinished<K: Extended>(Handle<K>);

impl<K: Extended> Drop for Unfinished<K> {
    fn drop(&mut self) {
        // The failure of the copy is the one to report.
        let _ = clear(self.0).and(self.0.release());
    }
}

/// Runs the copy callbacks, for a `dup`. If one fails or throws, `new` is freed.
pub fn copy<K: Extended>(old: &Object<K>, new: Handle<K>) -> Result<()> {
    type Function<K> =
        unsafe extern "C-unwind" fn(Handle<K>, u32, usize, usize, *mut usize, *mut c_int) -> c_int;
    let unfinished = Unfinished(new);
    let twin = new.get()?;
    let (source, target) = (&old.extras().attributes, &twin.extras().attributes);
    let list: Result<Vec<_>> =
        lock(&source.0).iter().map(|(_, a)| Attribute::new(a.key.clone(), a.value)).collect();
    for mut attribute in list? {
        let Attribute { key, value } = &mut attribute;
        let mut keep = c_int::from(key.copy.0 == MPI_DUP_FN);
        // SAFETY: apart from the constant, this is a copy callback, and the key was made for this kind.
        if let (0, Some(copy)) = (keep, unsafe { key.copy.cast::<Function<K>>() }) {
            // SAFETY: the callback gets what the program gave us, and places for its results.
            let code = unsafe {
                copy(old.handle().to_c(), key.handle().bits(), key.state, *value, value, &mut keep)
            };
            from_callback(code, "attribute's copy")?;
        }
        if keep != 0 {
            target.add(attribute);
        }
    }
    std::mem::forget(unfinished);
    Ok(())
}

/// Runs the delete callbacks, newest first, before an object is freed.
pub fn clear<K: Extended>(owner: Handle<K>) -> Result<()> {
    let object = owner.get()?;
    let attributes = &object.extras().attributes;
    loop {
        let Some(key) = lock(&attributes.0).iter().next_back().map(|(_, last)| last.key.clone()) else {
            return Ok(());
        };
        attributes.delete(owner, &key)?;
    }
}

fn key_for<K: Extended>(object: &K, key: c_int) -> Result<Ref<Keyval>> {
    let predefined = object.predefined_attribute(key).is_some();
    ensure!(!predefined, MPI_ERR_KEYVAL, "the predefined attribute {key} cannot be changed");
    key_of_kind::<K>(key)
}

fn key_of_kind<K: Kind>(key: c_int) -> Result<Ref<Keyval>> {
    let keyval = KeyvalHandle::from_bits(key as u32).get()?;
    ensure!(keyval.kind == K::ID, MPI_ERR_KEYVAL, "attribute key {key:#x} was not created for a {}", K::NOUN);
    Ok(keyval)
}

pub fn set_attr<K: Extended>(handle: Handle<K>, key: c_int, value: Address) -> Result<()> {
    let object = &**handle.get()?;
    let attribute = Attribute::new(key_for(object, key)?.share(), value as usize)?;
    object.extras().attributes.delete(handle, &attribute.key)?;
    object.extras().attributes.add(attribute);
    Ok(())
}

pub fn get_attr<K: Extended>(
    handle: Handle<K>,
    key: c_int,
    out: Ptr<Address>,
    flag: Ptr<c_int>,
) -> Result<()> {
    let object = &**handle.get()?;
    let value = match object.predefined_attribute(key) {
        None => object.extras().attributes.get(&*key_for(object, key)?).map(|value| value as Address),
        predefined => predefined,
    };
    flag.set_flag(value.is_some())?;
    value.map_or(Ok(()), |value| out.set(value))
}

pub fn delete_attr<K: Extended>(handle: Handle<K>, key: c_int) -> Result<()> {
    let object = &**handle.get()?;
    object.extras().attributes.delete(handle, &*key_for(object, key)?)
}

fn create<K: Kind>(copy: Callback, delete: Callback, out: Ptr<c_int>, state: Address) -> Result<()> {
    out.checked()?;
    out.set(
        Handle::new(Keyval { kind: K::ID, copy, delete, state: state as usize, is_freed: false.into() })?
            .bits() as c_int,
    )
}

pub fn comm_create_keyval(copy: Callback, delete: Callback, out: Ptr<c_int>, state: Address) -> Result<()> {
    create::<crate::comm::CommObject>(copy, delete, out, state)
}

pub fn type_create_keyval(copy: Callback, delete: Callback, out: Ptr<c_int>, state: Address) -> Result<()> {
    create::<crate::datatype::TypeObject>(copy, delete, out, state)
}

pub fn win_create_keyval(copy: Callback, delete: Callback, out: Ptr<c_int>, state: Address) -> Result<()> {
    create::<crate::rma::WinObject>(copy, delete, out, state)
}

fn free<K: Kind>(key: Ptr<c_int>) -> Result<()> {
    let keyval = key_of_kind::<K>(key.get()?)?;
    // As in MPICH, a copy of a key that is still in use may be freed again.
    if !keyval.is_freed.swap(true, Ordering::Relaxed) {
        keyval.handle().release()?;
    }
    key.set(MPI_KEYVAL_INVALID)
}

pub fn comm_free_keyval(key: Ptr<c_int>) -> Result<()> {
    free::<crate::comm::CommObject>(key)
}

pub fn type_free_keyval(key: Ptr<c_int>) -> Result<()> {
    free::<crate::datatype::TypeObject>(key)
}

pub fn win_free_keyval(key: Ptr<c_int>) -> Result<()> {
    free::<crate::rma::WinObject>(key)
}
