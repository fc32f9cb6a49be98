//! Safe calls of libpmix, all of which may be made from any thread.

use std::ffi::{CStr, OsStr, c_int};
use std::path::Path;
use std::ptr::{null, null_mut};

use super::sys::{self, ByteObject, Data, Info, Library, Proc, Value};
use crate::{Error, ProcessName, without_signals};

/// The name of every version of the library.
const SONAME: &str = "libpmix.so.2";

/// A value that the library has given.
pub enum Datum {
    Number(u32),
    /// Those of a byte object, or of a string.
    Bytes(Vec<u8>),
    Other,
}

/// A connection to the PMIx server on this host.
pub struct Session(Library);

fn padded<const LEN: usize>(text: &[u8]) -> [u8; LEN] {
    std::array::from_fn(|at| text.get(at).copied().filter(|_| at < LEN - 1).unwrap_or(0))
}

fn flag(key: &CStr) -> Info {
    Info {
        key: padded(key.to_bytes()),
        flags: 0,
        value: Value { kind: sys::PMIX_BOOL, data: Data { flag: true } },
    }
}

impl Session {
    /// Connects, and learns this process's name. The launcher's own copy of the library is preferred, since it fits
    /// the server, and is often not on the library path.
    pub fn open(launchers_copy: Option<&Path>) -> Result<(Session, ProcessName), Error> {
        let is_libpmix = |path: &&Path| {
            path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"libpmix"))
        };
        // SAFETY: the file has the library's name.
        let load = |file: &OsStr| unsafe { Library::load(file) };
        let library = launchers_copy.filter(is_libpmix).and_then(|path| load(path.as_os_str()).ok());
        let session = Session(library.map_or_else(|| load(SONAME.as_ref()), Ok).map_err(|error| {
            Error(format!(
                "a PMIx launcher started this process, but {error}; put that library's folder on LD_LIBRARY_PATH, \
                 or use `srun --mpi=pmi2` or Tramline's mpiexec"
            ))
        })?);
        let mut own = Proc { nspace: [0; _], rank: 0 };
        // SAFETY: `own` is writable, and there are no options.
        let status = without_signals(|| unsafe { (session.0.init)(&mut own, null_mut(), 0) });
        session.check(status, "reach the launcher that PMIX_NAMESPACE names").map_err(|Error(cause)| {
            Error(format!(
                "{cause}; use Tramline's mpiexec, or unset PMIX_NAMESPACE and PMIX_RANK to run alone"
            ))
        })?;
        let job = CStr::from_bytes_until_nul(&own.nspace).unwrap_or_default().to_string_lossy().into();
        Ok((session, ProcessName { job, rank: own.rank }))
    }

    fn check(&self, status: c_int, what: &str) -> Result<(), Error> {
        if status == sys::PMIX_SUCCESS {
            return Ok(());
        }
        // SAFETY: the library has a constant string for any number.
        let cause = unsafe { CStr::from_ptr((self.0.error_string)(status)) };
        Err(Error(format!("PMIx cannot {what}: {}", cause.to_string_lossy())))
    }

    /// Stores a value for all ranks, and hands it to the server.
    pub fn put(&self, key: &CStr, bytes: &[u8]) -> Result<(), Error> {
        let bo = ByteObject { bytes: bytes.as_ptr().cast_mut(), size: bytes.len() };
        let mut value = Value { kind: sys::PMIX_BYTE_OBJECT, data: Data { bo } };
        // SAFETY: the library copies the key and the bytes.
        self.check(unsafe { (self.0.put)(sys::PMIX_GLOBAL, key.as_ptr(), &mut value) }, "store a value")?;
        // SAFETY: it has no arguments.
        self.check(unsafe { (self.0.commit)() }, "publish a value")
    }

    /// Waits for all ranks of the job, and brings their values to this host.
    pub fn fence(&self) -> Result<(), Error> {
        // SAFETY: there is one option, and no list of processes, which means the whole job.
        let status = unsafe { (self.0.fence)(null(), 0, &flag(sys::PMIX_COLLECT_DATA), 1) };
        self.check(status, "wait for the other ranks, one of which may have failed")
    }

    /// The value of a key of one rank, or with [`sys::PMIX_RANK_WILDCARD`], of the job. The server is asked only for
    /// one that `must_exist`, since it would wait for it.
    pub fn get(&self, job: &str, rank: u32, key: &CStr, must_exist: bool) -> Result<Datum, Error> {
        let (process, optional) = (Proc { nspace: padded(job.as_bytes()), rank }, flag(sys::PMIX_OPTIONAL));
        let (options, count) = if must_exist { (null(), 0) } else { (&raw const optional, 1) };
        let mut value = null_mut();
        // SAFETY: the arguments outlive the call.
        let status = unsafe { (self.0.get)(&process, key.as_ptr(), options, count, &mut value) };
        self.check(status, &format!("look up {key:?}"))?;
        // SAFETY: the value and what it points to are ours now, from `malloc`, and its kind names the union's member.
        unsafe {
            let (datum, block) = match value.as_ref().map(|value| (value.kind, &value.data)) {
                Some((sys::PMIX_UINT32, data)) => (Datum::Number(data.uint32), null_mut()),
                Some((sys::PMIX_STRING, data)) if !data.string.is_null() => {
                    (Datum::Bytes(CStr::from_ptr(data.string).to_bytes().into()), data.string.cast())
                }
                Some((sys::PMIX_BYTE_OBJECT, data)) if !data.bo.bytes.is_null() => (
                    Datum::Bytes(std::slice::from_raw_parts(data.bo.bytes, data.bo.size).into()),
                    data.bo.bytes.cast(),
                ),
                _ => (Datum::Other, null_mut()),
            };
            libc::free(block);
            libc::free(value.cast());
            Ok(datum)
        }
    }

    /// Later calls fail.
    pub fn finalize(&self) -> Result<(), Error> {
        // SAFETY: there are no options.
        self.check(unsafe { (self.0.finalize)(null(), 0) }, "finalize")
    }

    pub fn abort(&self, code: i32) {
        // SAFETY: the message is a C string, and no list of processes means the whole job.
        unsafe { (self.0.abort)(code, c"a rank has aborted".as_ptr(), null_mut(), 0) };
    }
}
