//! Attributes of communicators, datatypes and windows. No lock is held while a callback runs.

use crate::convert::to_int;
use crate::errors::from_callback;
use crate::ordered::OrderedMap;
use crate::prelude::*;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

/// How a key's callbacks are called.
#[derive(Clone, Copy, PartialEq)]
pub enum Language {
    C,
    Fortran,
    /// Fortran whose values are default integers, for `MPI_KEYVAL_CREATE`.
    FortranMpi1,
}

/// An attribute's value. C sees one that Fortran set through a pointer to it, whose first bytes also serve
/// as an `int`.
#[derive(Clone)]
pub enum Value {
    C(usize),
    Fortran(Arc<Count>),
}

impl Value {
    fn in_c(&self) -> usize {
        match self {
            Value::C(address) => *address,
            Value::Fortran(integer) => Arc::as_ptr(integer).expose_provenance(),
        }
    }

    fn in_fortran(&self) -> Count {
        match self {
            Value::C(address) => *address as Count,
            Value::Fortran(integer) => **integer,
        }
    }
}

/// MPICH's C++ bindings' functions that turn a handle into an object. Each takes the program's callback and then
/// that one's arguments, with the kind of value before the value.
pub type CopyProxy =
    unsafe extern "C-unwind" fn(Callback, u32, u32, usize, c_int, usize, &mut usize, &mut c_int) -> c_int;
pub type DeleteProxy = unsafe extern "C-unwind" fn(Callback, u32, u32, c_int, usize, usize) -> c_int;
/// The kind of value that is a pointer.
const POINTER: c_int = 0;

/// An attribute key: the kind of object that it is for, and its callbacks.
pub struct Keyval {
    kind: u32,
    language: Language,
    copy: Callback,
    delete: Callback,
    state: usize,
    /// What calls the two callbacks, if they are C++'s.
    pub proxies: OnceLock<(CopyProxy, DeleteProxy)>,
    /// Whether the program has freed it. Attributes may still hold its handle.
    is_freed: AtomicBool,
}

/// Calls the delete callback of `key`, and gives its code.
fn call_delete<K: Kind>(key: &Object<Keyval>, owner: Handle<K>, value: &Value) -> c_int {
    type InC<K> = unsafe extern "C-unwind" fn(Handle<K>, u32, usize, usize) -> c_int;
    type InFortran = unsafe extern "C-unwind" fn(&mut c_int, &mut u32, &mut Count, &mut usize, &mut c_int);
    let (mut bits, mut state, mut code) = (key.handle().bits(), key.state, MPI_SUCCESS);
    // SAFETY: these are the types of a delete callback, and the key was made for this kind and language.
    unsafe {
        if let Some((_, proxy)) = key.proxies.get().filter(|_| key.delete.0 != 0) {
            code = proxy(key.delete, owner.bits(), bits, POINTER, value.in_c(), state);
        } else if key.language == Language::C {
            code =
                key.delete.cast().map_or(code, |call: InC<K>| call(owner.to_c(), bits, value.in_c(), state));
        } else if let Some(call) = key.delete.cast::<InFortran>() {
            call(&mut to_int(owner), &mut bits, &mut value.in_fortran(), &mut state, &mut code);
        }
    }
    code
}

/// Calls the copy callback of `key`, and gives the duplicate's value if it is to have one. A value that
/// comes back unchanged stays in the language that set it.
fn call_copy<K: Kind>(key: &Object<Keyval>, owner: Handle<K>, value: &Value) -> Result<Option<Value>> {
    type InC<K> = unsafe extern "C-unwind" fn(Handle<K>, u32, usize, usize, &mut usize, &mut c_int) -> c_int;
    type InFortran = unsafe extern "C-unwind" fn(
        &mut c_int,
        &mut u32,
        &mut usize,
        &mut Count,
        &mut Count,
        &mut c_int,
        &mut c_int,
    );
    if key.copy.0 == MPI_DUP_FN {
        return Ok(Some(value.clone()));
    }
    let (mut bits, mut state, mut keep, mut code) = (key.handle().bits(), key.state, 0, MPI_SUCCESS);
    let changed = if key.language == Language::C {
        let mut new = value.in_c();
        // SAFETY: the key was made with C's copy callback for this kind, which gets what the program gave us.
        code = unsafe {
            key.copy.cast().map_or(code, |call: InC<K>| match key.proxies.get() {
                Some((proxy, _)) => {
                    proxy(key.copy, owner.bits(), bits, state, POINTER, value.in_c(), &mut new, &mut keep)
                }
                None => call(owner.to_c(), bits, state, value.in_c(), &mut new, &mut keep),
            })
        };
        (new != value.in_c()).then_some(Value::C(new))
    } else {
        let (mut old, mut new) = (value.in_fortran(), value.in_fortran());
        // SAFETY: the key was made with Fortran's copy callback. One that takes default integers uses the first
        // bytes of each of the wider ones.
        unsafe {
            if let Some(call) = key.copy.cast::<InFortran>() {
                call(&mut to_int(owner), &mut bits, &mut state, &mut old, &mut new, &mut keep, &mut code)
            }
        }
        let widened = if key.language == Language::FortranMpi1 { (new as c_int).into() } else { new };
        (new != value.in_fortran()).then(|| Value::Fortran(widened.into()))
    };
    from_callback(code, "attribute's copy")?;
    Ok((keep != 0).then(|| changed.unwrap_or_else(|| value.clone())))
}

/// Keeps its key's handle valid, even if the program frees that.
struct Attribute {
    key: Arc<Object<Keyval>>,
    value: Value,
}

impl Attribute {
    fn new(key: Arc<Object<Keyval>>, value: Value) -> Result<Attribute> {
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

    fn get(&self, key: &Object<Keyval>) -> Option<Value> {
        lock(&self.0).get(&key.handle().bits()).map(|found| found.value.clone())
    }

    fn add(&self, attribute: Attribute) {
        lock(&self.0).insert(attribute.key.handle().bits(), attribute);
    }

    fn delete<K: Kind>(&self, owner: Handle<K>, key: &Object<Keyval>) -> Result<()> {
        let Some(value) = self.get(key) else { return Ok(()) };
        from_callback(call_delete(key, owner, &value), "attribute's delete")?;
        lock(&self.0).remove(&key.handle().bits());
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
    let unfinished = Unfinished(new);
    let twin = new.get()?;
    let (source, target) = (&old.extras().attributes, &twin.extras().attributes);
    let list: Result<Vec<_>> =
        lock(&source.0).iter().map(|(_, a)| Attribute::new(a.key.clone(), a.value.clone())).collect();
    for mut attribute in list? {
        if let Some(value) = call_copy(&attribute.key, old.handle(), &attribute.value)? {
            attribute.value = value;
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
    set(handle, key, Value::C(value as usize))
}

pub fn set<K: Extended>(handle: Handle<K>, key: c_int, value: Value) -> Result<()> {
    let object = &**handle.get()?;
    let attribute = Attribute::new(key_for(object, key)?.share(), value)?;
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
        None => object.extras().attributes.get(&*key_for(object, key)?).map(|value| value.in_c() as Address),
        predefined => predefined.map(Predefined::in_c),
    };
    flag.set_flag(value.is_some())?;
    value.map_or(Ok(()), |value| out.set(value))
}

/// An attribute as Fortran sees it.
pub fn get_in_fortran<K: Extended>(handle: Handle<K>, key: c_int) -> Result<Option<Count>> {
    let object = &**handle.get()?;
    Ok(match object.predefined_attribute(key) {
        None => object.extras().attributes.get(&*key_for(object, key)?).map(|value| value.in_fortran()),
        predefined => predefined.map(Predefined::in_fortran),
    })
}

pub fn delete_attr<K: Extended>(handle: Handle<K>, key: c_int) -> Result<()> {
    let object = &**handle.get()?;
    object.extras().attributes.delete(handle, &*key_for(object, key)?)
}

/// Gives a new key.
///
/// # Safety
/// The callbacks are MPI's for this kind and language, or its constants for them, and take this state.
pub unsafe fn new_key<K: Kind>(
    language: Language,
    copy: Callback,
    delete: Callback,
    state: usize,
) -> Result<c_int> {
    Ok(Handle::new(Keyval {
        kind: K::ID,
        language,
        copy,
        delete,
        state,
        proxies: OnceLock::new(),
        is_freed: false.into(),
    })?
    .bits() as c_int)
}

/// # Safety
/// The callbacks are C's for this kind, or MPI's constants for them, and take this state.
pub unsafe fn create_keyval<K: Kind>(
    copy: Callback,
    delete: Callback,
    out: Ptr<c_int>,
    state: Address,
) -> Result<()> {
    out.checked()?;
    // SAFETY: the callbacks are C's for this kind.
    out.set(unsafe { new_key::<K>(Language::C, copy, delete, state as usize) }?)
}

pub fn free_keyval<K: Kind>(key: Ptr<c_int>) -> Result<()> {
    let keyval = key_of_kind::<K>(key.get()?)?;
    // As in MPICH, a copy of a key that is still in use may be freed again.
    if !keyval.is_freed.swap(true, Ordering::Relaxed) {
        keyval.handle().release()?;
    }
    key.set(MPI_KEYVAL_INVALID)
}
