//! Error classes, codes and strings.
//!
//! Each of our codes is its own class, since many programs compare the two. The detail of a failure is kept
//! beside it: `MPI_Error_string` adds the calling thread's latest message for that code.

use crate::prelude::*;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicI32, Ordering};
use tramline_runtime::Class;

macro_rules! classes {
    ($($code:ident $text:literal $($class:ident)*;)*) => {
        const CLASSES: &[(c_int, &str, &str)] = &[$(($code, stringify!($code), $text)),*];

        pub fn of_class(class: Class) -> c_int {
            match class { $($(Class::$class => $code,)*)* }
        }
    };
}

classes! {
    MPI_SUCCESS "no error";
    MPI_ERR_ABI "the Fortran ABI cannot be set" Abi;
    MPI_ERR_ACCESS "permission denied" Access;
    MPI_ERR_AMODE "invalid file access mode" Amode;
    MPI_ERR_ARG "invalid argument" Arg;
    MPI_ERR_ASSERT "invalid assertion" Assert;
    MPI_ERR_BAD_FILE "invalid file name" BadFile;
    MPI_ERR_BASE "invalid base address" Base;
    MPI_ERR_BUFFER "invalid buffer" Buffer;
    MPI_ERR_COMM "invalid communicator" Comm;
    MPI_ERR_CONVERSION "data conversion failed" Conversion;
    MPI_ERR_COUNT "invalid count" Count;
    MPI_ERR_DIMS "invalid dimensions" Dims;
    MPI_ERR_DISP "invalid displacement" Disp;
    MPI_ERR_DUP_DATAREP "the data representation exists already" DupDatarep;
    MPI_ERR_ERRHANDLER "invalid error handler" Errhandler;
    MPI_ERR_FILE "invalid file" File;
    MPI_ERR_FILE_EXISTS "the file exists" FileExists;
    MPI_ERR_FILE_IN_USE "the file is in use" FileInUse;
    MPI_ERR_GROUP "invalid group" Group;
    MPI_ERR_INFO "invalid info object" Info;
    MPI_ERR_INFO_KEY "invalid info key" InfoKey;
    MPI_ERR_INFO_NOKEY "no such info key" InfoNokey;
    MPI_ERR_INFO_VALUE "invalid info value" InfoValue;
    MPI_ERR_INTERN "internal error" Intern;
    MPI_ERR_IN_STATUS "the statuses hold the errors" InStatus;
    MPI_ERR_IO "input or output failed" Io;
    MPI_ERR_KEYVAL "invalid attribute key" Keyval;
    MPI_ERR_LASTCODE "the last predefined error code";
    MPI_ERR_LOCKTYPE "invalid lock type" Locktype;
    MPI_ERR_NAME "no such service name" Name;
    MPI_ERR_NOT_SAME "the ranks' arguments differ" NotSame;
    MPI_ERR_NO_MEM "out of memory" NoMem;
    MPI_ERR_NO_SPACE "no space left on the device" NoSpace;
    MPI_ERR_NO_SUCH_FILE "no such file" NoSuchFile;
    MPI_ERR_OP "invalid operation" Op;
    MPI_ERR_OTHER "the call failed" Other;
    MPI_ERR_PENDING "the request is pending" Pending;
    MPI_ERR_PORT "invalid port name" Port;
    MPI_ERR_PROC_ABORTED "a peer has failed" ProcAborted;
    MPI_ERR_PROC_FAILED "a peer has failed" ProcFailed;
    MPI_ERR_PROC_FAILED_PENDING "a possible sender has failed" ProcFailedPending;
    MPI_ERR_QUOTA "quota exceeded" Quota;
    MPI_ERR_RANK "invalid rank" Rank;
    MPI_ERR_READ_ONLY "the file is read-only" ReadOnly;
    MPI_ERR_REQUEST "invalid request" Request;
    MPI_ERR_REVOKED "the communicator is revoked" Revoked;
    MPI_ERR_RMA_ATTACH "the memory cannot be attached" RmaAttach;
    MPI_ERR_RMA_CONFLICT "conflicting accesses to a window" RmaConflict;
    MPI_ERR_RMA_FLAVOR "wrong flavour of window" RmaFlavor;
    MPI_ERR_RMA_RANGE "access outside the window" RmaRange;
    MPI_ERR_RMA_SHARED "the memory cannot be shared" RmaShared;
    MPI_ERR_RMA_SYNC "wrong synchronisation of a window" RmaSync;
    MPI_ERR_ROOT "invalid root" Root;
    MPI_ERR_SERVICE "invalid service name" Service;
    MPI_ERR_SESSION "invalid session" Session;
    MPI_ERR_SIZE "invalid size" Size;
    MPI_ERR_SPAWN "processes could not be started" Spawn;
    MPI_ERR_TAG "invalid tag" Tag;
    MPI_ERR_TOPOLOGY "invalid topology" Topology;
    MPI_ERR_TRUNCATE "message truncated" Truncate;
    MPI_ERR_TYPE "invalid datatype" Type;
    MPI_ERR_UNKNOWN "unknown error" Unknown;
    MPI_ERR_UNSUPPORTED_DATAREP "unsupported data representation" UnsupportedDatarep;
    MPI_ERR_UNSUPPORTED_OPERATION "unsupported operation" UnsupportedOperation;
    MPI_ERR_VALUE_TOO_LARGE "the value is too large" ValueTooLarge;
    MPI_ERR_WIN "invalid window" Win;
    MPI_T_ERR_CANNOT_INIT "the tool interface cannot be initialised";
    MPI_T_ERR_CVAR_SET_NEVER "the control variable can never be set";
    MPI_T_ERR_CVAR_SET_NOT_NOW "the control variable cannot be set now";
    MPI_T_ERR_INVALID "invalid use of the tool interface";
    MPI_T_ERR_INVALID_HANDLE "invalid tool handle";
    MPI_T_ERR_INVALID_INDEX "invalid index";
    MPI_T_ERR_INVALID_ITEM "invalid item";
    MPI_T_ERR_INVALID_NAME "no variable, category or event has that name";
    MPI_T_ERR_INVALID_SESSION "invalid tool session";
    MPI_T_ERR_MEMORY "the tool interface is out of memory";
    MPI_T_ERR_NOT_ACCESSIBLE "the item is not accessible";
    MPI_T_ERR_NOT_INITIALIZED "the tool interface is not initialised";
    MPI_T_ERR_NOT_SUPPORTED "the tool interface does not support this";
    MPI_T_ERR_OUT_OF_HANDLES "no more tool handles";
    MPI_T_ERR_OUT_OF_SESSIONS "no more tool sessions";
    MPI_T_ERR_PVAR_NO_ATOMIC "the performance variable cannot be read and reset at once";
    MPI_T_ERR_PVAR_NO_STARTSTOP "the performance variable cannot be started or stopped";
    MPI_T_ERR_PVAR_NO_WRITE "the performance variable cannot be written";
}

/// A class or code that the program added.
struct Added {
    class: c_int,
    /// How many codes a class has.
    codes: usize,
    text: Option<Vec<u8>>,
}

static ADDED: Mutex<BTreeMap<c_int, Added>> = Mutex::new(BTreeMap::new());
/// The attribute `MPI_LASTUSEDCODE`: the largest class.
pub static LAST_USED: AtomicI32 = AtomicI32::new(MPI_ERR_LASTCODE);

thread_local! {
    static LATEST: RefCell<BTreeMap<c_int, String>> = const { RefCell::new(BTreeMap::new()) };
}

pub fn remember(code: c_int, message: String) {
    // The thread's storage is gone when a call comes from an exit handler.
    let _ = LATEST.try_with(|latest| latest.borrow_mut().insert(code, message));
}

fn predefined(code: c_int) -> Option<&'static (c_int, &'static str, &'static str)> {
    CLASSES.iter().find(|row| row.0 == code)
}

pub fn name(code: c_int) -> String {
    predefined(code).map_or_else(|| format!("error code {code}"), |row| row.1.into())
}

pub fn class_of(code: c_int) -> Option<c_int> {
    predefined(code).map(|row| row.0).or_else(|| lock(&ADDED).get(&code).map(|added| added.class))
}

fn unknown(code: c_int) -> Error {
    error!(MPI_ERR_ARG, "{code} is not an error code")
}

pub fn error_class(code: c_int, class: Ptr<c_int>) -> Result<()> {
    class.set(class_of(code).ok_or_else(|| unknown(code))?)
}

pub fn error_string(code: c_int, string: TextMut, len: Ptr<c_int>) -> Result<()> {
    let text = match (predefined(code), LATEST.try_with(|latest| latest.borrow().get(&code).cloned())) {
        (Some((_, name, text)), Ok(Some(latest))) => format!("{name}: {text}; most recently {latest}").into(),
        (Some((_, name, text)), _) => format!("{name}: {text}").into(),
        (None, _) => lock(&ADDED).get(&code).ok_or_else(|| unknown(code))?.text.clone().unwrap_or_default(),
    };
    len.set(string.set_text(&text)?)
}

fn add(class: Option<c_int>, out: Ptr<c_int>) -> Result<()> {
    let mut added = lock(&ADDED);
    let code = added.last_key_value().map_or(MPI_ERR_LASTCODE, |(code, _)| *code) + 1;
    out.set(code)?;
    added.insert(code, Added { class: class.unwrap_or(code), codes: 0, text: None });
    match class {
        Some(class) => added.get_mut(&class).into_iter().for_each(|class| class.codes += 1),
        None => LAST_USED.store(code, Ordering::Relaxed),
    }
    Ok(())
}

fn entry(added: &mut BTreeMap<c_int, Added>, code: c_int) -> Result<&mut Added> {
    added.get_mut(&code).ok_or_else(|| error!(MPI_ERR_ARG, "{code} is not a code that the program added"))
}

pub fn add_error_class(class: Ptr<c_int>) -> Result<()> {
    add(None, class)
}

pub fn add_error_code(class: c_int, code: Ptr<c_int>) -> Result<()> {
    ensure!(class_of(class) == Some(class), MPI_ERR_ARG, "{class} is not an error class");
    add(Some(class), code)
}

pub fn add_error_string(code: c_int, string: Text) -> Result<()> {
    entry(&mut lock(&ADDED), code)?.text = Some(string.text()?.into());
    Ok(())
}

pub fn remove_error_string(code: c_int) -> Result<()> {
    let text = entry(&mut lock(&ADDED), code)?.text.take();
    ensure!(text.is_some(), MPI_ERR_ARG, "error code {code} has no string");
    Ok(())
}

fn remove(code: c_int, is_class: bool) -> Result<()> {
    let mut added = lock(&ADDED);
    let &mut Added { class, codes, ref text } = entry(&mut added, code)?;
    let noun = if is_class { "class" } else { "code" };
    ensure!((class == code) == is_class, MPI_ERR_ARG, "{code} was not added as an error {noun}");
    ensure!(text.is_none(), MPI_ERR_ARG, "error {noun} {code} has a string; remove that first");
    ensure!(codes == 0, MPI_ERR_ARG, "error class {code} has codes; remove those first");
    added.remove(&code);
    added.get_mut(&class).into_iter().for_each(|class| class.codes -= 1);
    if LAST_USED.load(Ordering::Relaxed) == code {
        let last = added.range(..code).rev().find(|(code, entry)| entry.class == **code);
        LAST_USED.store(last.map_or(MPI_ERR_LASTCODE, |(code, _)| *code), Ordering::Relaxed);
    }
    Ok(())
}

pub fn remove_error_class(class: c_int) -> Result<()> {
    remove(class, true)
}

pub fn remove_error_code(code: c_int) -> Result<()> {
    remove(code, false)
}
