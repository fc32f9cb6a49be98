//! Info objects. They work before `MPI_Init` and after `MPI_Finalize`.

use crate::ordered::OrderedMap;
use crate::prelude::*;
use std::os::unix::ffi::OsStringExt;

/// The longest key. MPICH's constant leaves out the terminator, and the others count it.
pub const MAX_KEY: usize = MPI_MAX_INFO_KEY as usize - if cfg!(mpich) { 0 } else { 1 };

/// Keys and values, in the order in which the keys were first set.
#[derive(Clone, Default)]
pub struct Info(OrderedMap<Vec<u8>, Vec<u8>>);

impl Info {
    pub const fn new() -> Info {
        Info(OrderedMap::new())
    }

    pub fn get(&self, key: impl AsRef<[u8]>) -> Option<&[u8]> {
        self.0.get(key.as_ref()).map(|value| &value[..])
    }

    pub fn pairs(&self) -> impl Iterator<Item = (&[u8], &[u8])> {
        self.0.iter().map(|(key, value)| (&key[..], &value[..]))
    }

    pub fn set(&mut self, key: impl AsRef<[u8]>, value: impl AsRef<[u8]>) {
        self.0.insert(key.as_ref().into(), value.as_ref().into());
    }
}

pub type InfoObject = Mutex<Info>;

impl InfoHandle {
    /// A copy of the hints in an argument that may be `MPI_INFO_NULL`.
    pub fn contents(self) -> Result<Info> {
        Ok(if self.is_null() { Info::new() } else { lock(&*self.get()?).clone() })
    }
}

/// How this process was started.
fn environment() -> Info {
    let mut info = Info::new();
    let mut words = std::env::args_os().map(OsStringExt::into_vec);
    // The answer is the same before `MPI_Init` and after `MPI_Finalize`.
    let size = runtime().map(|runtime| runtime.size().to_string()).ok().or(std::env::var("PMI_SIZE").ok());
    let pairs = [
        ("command", words.next()),
        ("argv", Some(words.collect::<Vec<_>>().join(&b' '))),
        ("maxprocs", size.map(Into::into)),
        ("host", Some(host_name())),
        ("wdir", std::env::current_dir().ok().map(|path| path.into_os_string().into_vec())),
    ];
    for (key, value) in pairs {
        if let Some(value) = value.filter(|value| (1..MPI_MAX_INFO_VAL as usize).contains(&value.len())) {
            info.set(key, value);
        }
    }
    info
}

pub fn host_name() -> Vec<u8> {
    rustix::system::uname().nodename().to_bytes().into()
}

pub fn predefine() {
    MPI_INFO_ENV.install(environment().into());
}

/// Brings `MPI_INFO_ENV` up to date once the job is joined.
pub fn joined() {
    if let Some(info) = MPI_INFO_ENV.find() {
        *lock(&info) = environment();
    }
}

fn key(key: Text<'_>) -> Result<&[u8]> {
    let (key, len) = key.text().map(|key| (key, key.len()))?;
    ensure!(
        (1..=MAX_KEY).contains(&len),
        MPI_ERR_INFO_KEY,
        "the key has {len} bytes; it must have 1 to {MAX_KEY}"
    );
    Ok(key)
}

/// Sets `flag`, and calls `found` if the key has a value.
fn look_up(
    info: InfoHandle,
    name: Text,
    flag: Ptr<c_int>,
    found: &dyn Fn(&[u8]) -> Result<()>,
) -> Result<()> {
    let object = info.get()?;
    let info = lock(&object);
    let value = info.get(key(name)?);
    flag.set_flag(value.is_some())?;
    value.map_or(Ok(()), found)
}

pub fn info_create(out: Ptr<InfoHandle>) -> Result<()> {
    out.create(Info::new().into())
}

pub fn info_create_env(_argc: c_int, _argv: *mut *mut u8, out: Ptr<InfoHandle>) -> Result<()> {
    out.create(environment().into())
}

pub fn info_dup(info: InfoHandle, out: Ptr<InfoHandle>) -> Result<()> {
    let copy = lock(&*info.get()?).clone();
    out.create(copy.into())
}

pub fn info_free(info: Ptr<InfoHandle>) -> Result<()> {
    info.freeable()?;
    info.free()
}

pub fn info_set(info: InfoHandle, name: Text, value: Text) -> Result<()> {
    set(info, name, value.text()?)
}

pub fn set(info: InfoHandle, name: Text, value: &[u8]) -> Result<()> {
    let (info, len) = (info.get()?, value.len());
    ensure!(
        len <= MPI_MAX_INFO_VAL as usize,
        MPI_ERR_INFO_VALUE,
        "the value has {len} bytes; the limit is {MPI_MAX_INFO_VAL}"
    );
    lock(&info).set(key(name)?, value);
    Ok(())
}

pub fn info_delete(info: InfoHandle, name: Text) -> Result<()> {
    let (info, name) = (info.get()?, key(name)?);
    let value = lock(&info).0.remove(name);
    ensure!(value.is_some(), MPI_ERR_INFO_NOKEY, "there is no key \"{}\"", name.escape_ascii());
    Ok(())
}

pub fn info_get(info: InfoHandle, name: Text, len: c_int, out: TextMut, flag: Ptr<c_int>) -> Result<()> {
    size(len, "valuelen")?;
    look_up(info, name, flag, &|value| out.set_text(value).map(drop))
}

pub fn info_get_string(
    info: InfoHandle,
    name: Text,
    room: Ptr<c_int>,
    out: TextMut,
    flag: Ptr<c_int>,
) -> Result<()> {
    look_up(info, name, flag, &|value| out.offer_text(value, room))
}

pub fn info_get_valuelen(info: InfoHandle, name: Text, len: Ptr<c_int>, flag: Ptr<c_int>) -> Result<()> {
    look_up(info, name, flag, &|value| len.set(value.len() as c_int))
}

pub fn info_get_nkeys(info: InfoHandle, keys: Ptr<c_int>) -> Result<()> {
    keys.set(lock(&*info.get()?).0.len() as c_int)
}

pub fn info_get_nthkey(info: InfoHandle, n: c_int, out: TextMut) -> Result<()> {
    let object = info.get()?;
    let mut info = lock(&object);
    let keys = info.0.len();
    let Some(key) = info.0.nth_key(size(n, "n")?) else {
        fail!(MPI_ERR_ARG, "there is no key {n}: the info object has {keys}")
    };
    out.set_text(key).map(drop)
}
