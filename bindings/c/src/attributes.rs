//! Attributes of communicators, datatypes and windows. No lock is held while a callback runs.

use crate::errors::from_callback;
use crate::prelude::*;

pub struct Keyval {
    kind: u32,
    copy: Callback,
    delete: Callback,
    state: usize,
}

/// Keeps its key's handle valid, even if the program frees that.
struct Attribute {
    key: Arc<Object<Keyval>>,
    value: usize,
}

impl Attribute {
    fn new(key: &Object<Keyval>, value: usize) -> Result<Attribute> {
        key.handle().retain()?;
        Ok(Attribute { key: key.share(), value })
    }
}

impl Drop for Attribute {
    fn drop(&mut self) {
        // This fails only if the program freed the key too often.
        let _ = self.key.handle().release();
    }
}

/// In the order in which they were set.
#[derive(Default)]
pub struct Attributes(Mutex<Vec<Attribute>>);

impl Attributes {
    pub const fn new() -> Attributes {
        Attributes(Mutex::new(Vec::new()))
    }

    fn get(&self, key: &Object<Keyval>) -> Option<usize> {
        lock(&self.0).iter().find(|attribute| attribute.key.handle() == key.handle()).map(|found| found.value)
    }

    fn delete<K: Kind>(&self, owner: Handle<K>, key: &Object<Keyval>) -> Result<()> {
        let Some(value) = self.get(key) else { return Ok(()) };
        let handle = key.handle();
        type Function<K> = unsafe extern "C" fn(Handle<K>, u32, usize, usize) -> c_int;
        // SAFETY: this is the type of a delete callback, and the key was made for this kind.
        if let Some(delete) = unsafe { key.delete.cast::<Function<K>>() } {
            // SAFETY: the callback gets what the program gave us.
            from_callback(unsafe { delete(owner, handle.bits(), value, key.state) }, "attribute's delete")?;
        }
        lock(&self.0).retain(|attribute| attribute.key.handle() != handle);
        Ok(())
    }
}

/// Runs the copy callbacks, for a `dup`. If one fails, `new` is left with no attributes and is released.
pub fn copy<K: Extended>(old: Handle<K>, new: Handle<K>) -> Result<()> {
    type Function<K> = unsafe extern "C" fn(Handle<K>, u32, usize, usize, *mut usize, *mut c_int) -> c_int;
    let (source, target) = (&old.get()?.extras().attributes, &new.get()?.extras().attributes);
    let list: Result<Vec<_>> = lock(&source.0).iter().map(|a| Attribute::new(&a.key, a.value)).collect();
    for mut attribute in list? {
        let Attribute { key, value } = &mut attribute;
        let mut keep = c_int::from(key.copy.0 == MPI_DUP_FN);
        // SAFETY: apart from the constant, this is a copy callback, and the key was made for this kind.
        if let (0, Some(copy)) = (keep, unsafe { key.copy.cast::<Function<K>>() }) {
            // SAFETY: the callback gets what the program gave us, and places for its results.
            let code = unsafe { copy(old, key.handle().bits(), key.state, *value, value, &mut keep) };
            if let Err(error) = from_callback(code, "attribute's copy") {
                return clear(new).and(new.release()).and(Err(error));
            }
        }
        if keep != 0 {
            lock(&target.0).push(attribute);
        }
    }
    Ok(())
}

/// Runs the delete callbacks, newest first, before an object is freed.
pub fn clear<K: Extended>(owner: Handle<K>) -> Result<()> {
    let attributes = &owner.get()?.extras().attributes;
    loop {
        let Some(key) = lock(&attributes.0).last().map(|last| last.key.clone()) else { return Ok(()) };
        attributes.delete(owner, &key)?;
    }
}

fn key_for<K: Extended>(object: &K, key: c_int) -> Result<&'static Object<Keyval>> {
    let predefined = object.predefined_attribute(key).is_some();
    ensure!(!predefined, MPI_ERR_KEYVAL, "the predefined attribute {key} cannot be changed");
    let keyval = KeyvalHandle::from_bits(key as u32).get()?;
    ensure!(keyval.kind == K::ID, MPI_ERR_KEYVAL, "attribute key {key:#x} was not created for a {}", K::NOUN);
    Ok(keyval)
}

pub fn set_attr<K: Extended>(handle: Handle<K>, key: c_int, value: Address) -> Result<()> {
    let object = &**handle.get()?;
    let attribute = Attribute::new(key_for(object, key)?, value as usize)?;
    object.extras().attributes.delete(handle, &attribute.key)?;
    lock(&object.extras().attributes.0).push(attribute);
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
        None => object.extras().attributes.get(key_for(object, key)?).map(|value| value as Address),
        predefined => predefined,
    };
    flag.set_flag(value.is_some())?;
    value.map_or(Ok(()), |value| out.set(value))
}

pub fn delete_attr<K: Extended>(handle: Handle<K>, key: c_int) -> Result<()> {
    let object = &**handle.get()?;
    object.extras().attributes.delete(handle, &key_for(object, key)?.share())
}

fn create<K: Kind>(copy: Callback, delete: Callback, out: Ptr<c_int>, state: Address) -> Result<()> {
    out.checked()?;
    out.set(Handle::new(Keyval { kind: K::ID, copy, delete, state: state as usize })?.bits() as c_int)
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

pub fn free_keyval(key: Ptr<c_int>) -> Result<()> {
    KeyvalHandle::from_bits(key.get()? as u32).release()?;
    key.set(MPI_KEYVAL_INVALID)
}
