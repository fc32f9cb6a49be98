//! Finds programs that have Open MPI linked in statically.
//!
//! They cannot be given Tramline's library, and they never contact a launcher other than their own. So nothing
//! else would show that each rank runs as a job of one.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSection, ObjectSymbol, ReadCache, ReadCacheOps};
use tramline_launcher::Program;

/// A file of which `object` reads only the parts that it needs.
struct Source(File);

impl ReadCacheOps for Source {
    fn len(&mut self) -> Result<u64, ()> {
        self.0.seek(SeekFrom::End(0)).map_err(drop)
    }

    fn seek(&mut self, position: u64) -> Result<u64, ()> {
        self.0.seek(SeekFrom::Start(position)).map_err(drop)
    }

    fn read(&mut self, bytes: &mut [u8]) -> Result<usize, ()> {
        self.0.read(bytes).map_err(drop)
    }

    fn read_exact(&mut self, bytes: &mut [u8]) -> Result<(), ()> {
        self.0.read_exact(bytes).map_err(drop)
    }
}

/// Whether the file is a program that holds Open MPI's start-up code.
fn holds_open_mpi(path: &Path) -> Option<bool> {
    let file = ReadCache::new(Source(File::open(path).ok()?));
    let program = ElfFile64::<Endianness, _>::parse(&file).ok()?;
    let is_init = |name: &[u8]| name.to_ascii_lowercase().starts_with(b"mpi_init");
    if program.dynamic_symbols().any(|symbol| symbol.is_undefined() && symbol.name_bytes().is_ok_and(is_init))
    {
        return Some(false);
    }
    // The name of that code's messages survives `strip`. It is put together here, or this program would hold it too.
    let mark = ["help", "mpi", "runtime.txt"].join(std::hint::black_box("-"));
    Some(memchr::memmem::find(program.section_by_name(".rodata")?.data().ok()?, mark.as_bytes()).is_some())
}

/// The executable file that a word of the program's command line names on this host.
fn executable(program: &Program, word: &OsStr) -> Option<PathBuf> {
    let directory = Path::new(program.directory.as_deref().unwrap_or_default());
    let search = program.variable("PATH", &[]).filter(|_| !word.as_encoded_bytes().contains(&b'/'));
    let folders = search.iter().flat_map(std::env::split_paths).chain([PathBuf::new()]);
    let is_executable = |found: std::fs::Metadata| found.is_file() && found.permissions().mode() & 0o111 != 0;
    folders
        .map(|folder| directory.join(folder).join(word))
        .find(|path| path.metadata().is_ok_and(is_executable))
}

/// Why one of these words of the program's command line cannot run as several ranks.
pub fn fault<'a>(program: &Program, words: impl IntoIterator<Item = &'a OsStr>) -> Option<String> {
    let is_static =
        |word: &&OsStr| executable(program, word).and_then(|path| holds_open_mpi(&path)) == Some(true);
    Some(format!(
        "{} has Open MPI linked in statically, so each rank would run as a job of its own; link it dynamically, \
         rebuild it with Tramline's mpicc, or start it with Open MPI's mpirun",
        words.into_iter().find(is_static)?.display()
    ))
}
