//! File views and file pointers.

use super::datarep::Datarep;
use super::{collectively, hints};
use crate::datatype::Definition;
use crate::prelude::*;
use tramline_io::{View, Whence};

/// A view's arguments, as the program gave them.
#[derive(Clone)]
pub struct Given {
    etype: Arc<Definition>,
    filetype: Arc<Definition>,
    pub datarep: Datarep,
}

impl Given {
    /// The view of a file that was just opened.
    pub fn bytes() -> Result<Given> {
        let byte = &MPI_BYTE.get()?.definition;
        Ok(Given { etype: byte.clone(), filetype: byte.clone(), datarep: Datarep::Native })
    }
}

pub fn file_set_view(
    fh: FileHandle,
    displacement: Count,
    etype: DatatypeHandle,
    filetype: DatatypeHandle,
    datarep: Text,
    info: InfoHandle,
) -> Result<()> {
    let object = fh.get()?;
    let current =
        (object.amode & MPI_MODE_SEQUENTIAL != 0).then(|| object.file.shared_displacement()).transpose()?;
    let check = || {
        let displacement = match (current, displacement == MPI_DISPLACEMENT_CURRENT) {
            (Some(current), true) => current,
            (None, false) => displacement,
            _ => fail!(
                MPI_ERR_ARG,
                "disp must be MPI_DISPLACEMENT_CURRENT with MPI_MODE_SEQUENTIAL, and only then"
            ),
        };
        let definition = |ty: DatatypeHandle| ty.committed().and(ty.get()).map(|ty| ty.definition.clone());
        let (etype, filetype, datarep) =
            (definition(etype)?, definition(filetype)?, Datarep::named(datarep.text()?)?);
        let view =
            View::new(displacement, &datarep.layout(&etype)?, &datarep.layout(&filetype)?, datarep.stored())?;
        Ok((Given { etype, filetype, datarep }, (view, hints(info)?)))
    };
    let mut accepted = None;
    let arguments = check().map(|(given, arguments)| {
        accepted = Some(given);
        arguments
    });
    collectively(arguments, |arguments| object.file.set_view(arguments))?;
    if let Some(given) = accepted {
        *lock(&object.view) = given;
    }
    Ok(())
}

pub fn file_get_view(
    fh: FileHandle,
    displacement: Ptr<Count>,
    etype: Ptr<DatatypeHandle>,
    filetype: Ptr<DatatypeHandle>,
    datarep: TextMut,
) -> Result<()> {
    let object = fh.get()?;
    let given = lock(&object.view).clone();
    displacement.set(object.file.view().displacement())?;
    datarep.set_text(given.datarep.name())?;
    etype.checked().and(filetype.checked())?;
    etype.set(given.etype.to_handle()?)?;
    filetype.set(given.filetype.to_handle()?)
}

pub fn file_get_type_extent(fh: FileHandle, datatype: DatatypeHandle, out: Ptr<Count>) -> Result<()> {
    let datarep = lock(&fh.get()?.view).datarep;
    out.set(datarep.layout(&datatype.get()?.definition)?.extent() as Count)
}

pub fn file_get_byte_offset(fh: FileHandle, offset: Count, out: Ptr<Count>) -> Result<()> {
    out.set(fh.get()?.file.view().byte_offset(offset)?)
}

pub fn file_get_position(fh: FileHandle, out: Ptr<Count>) -> Result<()> {
    out.set(fh.get()?.file.position()?)
}

pub fn file_get_position_shared(fh: FileHandle, out: Ptr<Count>) -> Result<()> {
    out.set(fh.get()?.file.shared_position()?)
}

fn origin(whence: c_int) -> Result<Whence> {
    match whence {
        MPI_SEEK_SET => Ok(Whence::Start),
        MPI_SEEK_CUR => Ok(Whence::Current),
        MPI_SEEK_END => Ok(Whence::End),
        _ => fail!(MPI_ERR_ARG, "whence {whence} is not MPI_SEEK_SET, MPI_SEEK_CUR or MPI_SEEK_END"),
    }
}

pub fn file_seek(fh: FileHandle, offset: Count, whence: c_int) -> Result<()> {
    Ok(fh.get()?.file.seek(offset, origin(whence)?)?)
}

pub fn file_seek_shared(fh: FileHandle, offset: Count, whence: c_int) -> Result<()> {
    let file = &fh.get()?.file;
    collectively(origin(whence), |whence| file.seek_shared(offset, whence))
}
