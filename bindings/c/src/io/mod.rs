//! Files: opening and closing them, their sizes and their hints.

pub mod datarep;
pub mod transfers;
pub mod views;

use crate::errors::handlers::FILE_DEFAULTS;
use crate::prelude::*;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use tramline_io::{File, Mode, Pairs};
use tramline_runtime as rt;

/// An open file as the program holds it.
pub struct FileObject {
    pub extras: Extras,
    file: File,
    name: Vec<u8>,
    amode: c_int,
    view: Mutex<views::Given>,
    split: Mutex<Option<transfers::Split>>,
}

impl Extended for FileObject {
    fn extras(&self) -> &Extras {
        &self.extras
    }
}

/// Joins a collective call even if this rank's arguments are bad, so that the others fail too
/// instead of waiting.
fn collectively<T, R>(mine: Result<T>, call: impl FnOnce(rt::Result<T>) -> rt::Result<R>) -> Result<R> {
    match mine {
        Ok(arguments) => Ok(call(Ok(arguments))?),
        Err(error) => {
            let _ = call(Err(rt::Error::new(rt::Class::Arg, error.to_string())));
            Err(error)
        }
    }
}

fn path<'a>(name: Text<'a>) -> Result<&'a Path> {
    let name = name.text()?;
    ensure!(!name.is_empty(), MPI_ERR_BAD_FILE, "the file name is empty");
    Ok(Path::new(OsStr::from_bytes(name)))
}

fn mode(amode: c_int) -> Result<Mode> {
    const ACCESS: c_int = MPI_MODE_RDONLY | MPI_MODE_WRONLY | MPI_MODE_RDWR;
    const OPTIONS: c_int = MPI_MODE_CREATE
        | MPI_MODE_EXCL
        | MPI_MODE_DELETE_ON_CLOSE
        | MPI_MODE_UNIQUE_OPEN
        | MPI_MODE_SEQUENTIAL
        | MPI_MODE_APPEND;
    ensure!(
        amode & !(ACCESS | OPTIONS) == 0,
        MPI_ERR_AMODE,
        "amode {amode:#x} has bits that are no file mode"
    );
    let (has, access) = (|flag| amode & flag != 0, amode & ACCESS);
    Ok(Mode {
        read: access == MPI_MODE_RDONLY || access == MPI_MODE_RDWR,
        write: access == MPI_MODE_WRONLY || access == MPI_MODE_RDWR,
        create: has(MPI_MODE_CREATE),
        exclusive: has(MPI_MODE_EXCL),
        delete_on_close: has(MPI_MODE_DELETE_ON_CLOSE),
        sequential: has(MPI_MODE_SEQUENTIAL),
        append: has(MPI_MODE_APPEND),
    })
}

fn hints(info: InfoHandle) -> Result<Pairs> {
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    Ok(info.contents()?.pairs().map(|(key, value)| (text(key), text(value))).collect())
}

pub fn file_open(
    comm: CommHandle,
    name: Text,
    amode: c_int,
    info: InfoHandle,
    out: Ptr<FileHandle>,
) -> Result<()> {
    let comm = &comm.get()?.comm;
    let arguments = out.set(MPI_FILE_NULL).and_then(|()| Ok((path(name)?, mode(amode)?, hints(info)?)));
    out.create(FileObject {
        file: collectively(arguments, |arguments| File::open(comm, arguments))?,
        extras: FILE_DEFAULTS.inherit(),
        name: name.text()?.into(),
        amode,
        view: views::Given::bytes()?.into(),
        split: None.into(),
    })
}

pub fn file_close(fh: Ptr<FileHandle>) -> Result<()> {
    let closed = fh.freeable()?.file.close();
    fh.free()?;
    Ok(closed?)
}

pub fn file_delete(name: Text, info: InfoHandle) -> Result<()> {
    info.contents()?;
    Ok(tramline_io::delete(path(name)?)?)
}

pub fn file_sync(fh: FileHandle) -> Result<()> {
    Ok(fh.get()?.file.sync()?)
}

pub fn file_get_size(fh: FileHandle, out: Ptr<Count>) -> Result<()> {
    out.set(fh.get()?.file.size()?)
}

pub fn file_set_size(fh: FileHandle, size: Count) -> Result<()> {
    Ok(fh.get()?.file.set_size(size)?)
}

pub fn file_preallocate(fh: FileHandle, size: Count) -> Result<()> {
    Ok(fh.get()?.file.preallocate(size)?)
}

pub fn file_get_amode(fh: FileHandle, out: Ptr<c_int>) -> Result<()> {
    out.set(fh.get()?.amode)
}

pub fn file_get_group(fh: FileHandle, out: Ptr<GroupHandle>) -> Result<()> {
    out.set_group(fh.get()?.file.comm().group().clone())
}

pub fn file_get_atomicity(fh: FileHandle, out: Ptr<c_int>) -> Result<()> {
    out.set_flag(fh.get()?.file.is_atomic())
}

pub fn file_set_atomicity(fh: FileHandle, flag: c_int) -> Result<()> {
    Ok(fh.get()?.file.set_atomic(flag != 0)?)
}

pub fn file_get_info(fh: FileHandle, out: Ptr<InfoHandle>) -> Result<()> {
    let object = fh.get()?;
    let mut info = object.extras.hints::<FileObject>();
    object.file.hints().for_each(|(key, value)| info.set(key, value));
    if object.name.len() < MPI_MAX_INFO_VAL as usize {
        info.set("filename", &object.name);
    }
    out.create(info.into())
}

pub fn file_set_info(fh: FileHandle, info: InfoHandle) -> Result<()> {
    let file = &fh.get()?.file;
    collectively(hints(info), |pairs| file.set_hints(pairs))
}
