//! `mpicc`, `mpicxx` and `mpifort`: the system's compiler, with Tramline's header and library.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use crate::prefix;
use crate::reply::{Refusal, VERSION, answer};

/// The language that a wrapper compiles.
#[derive(Clone, Copy, PartialEq)]
pub enum Language {
    C,
    Cxx,
    Fortran,
}

impl Language {
    /// The language of the wrapper that has this name.
    pub fn of_wrapper(name: &str) -> Option<Language> {
        match name {
            "mpicc" => Some(Language::C),
            "mpicxx" | "mpic++" | "mpiCC" => Some(Language::Cxx),
            "mpifort" | "mpif90" | "mpif77" => Some(Language::Fortran),
            _ => None,
        }
    }

    fn libraries(self) -> &'static [&'static str] {
        if self == Language::Fortran { &["tramline_fortran", "mpi_abi"] } else { &["mpi_abi"] }
    }
}

/// With one of these the compiler does not link.
const NO_LINK: [&str; 6] = ["-c", "-E", "-S", "-M", "-MM", "-fsyntax-only"];

fn joined(flag: &str, path: &Path) -> OsString {
    [OsStr::new(flag), path.as_os_str()].into_iter().collect()
}

/// The flags that link with the libraries in `lib`, and find them again when the program runs.
fn link_flags(language: Language, lib: &Path) -> Vec<OsString> {
    let mut flags = vec![joined("-L", lib)];
    // `-Wl` would cut the path at a comma.
    if lib.as_os_str().as_bytes().contains(&b',') {
        flags.extend(["-Xlinker".into(), "-rpath".into(), "-Xlinker".into(), lib.into()]);
    } else {
        flags.extend(["-Wl,-rpath".into(), joined("-Wl,", lib)]);
    }
    // A RUNPATH gives way to the launcher's library path, so a program outlives a move of the prefix.
    flags.push("-Wl,--enable-new-dtags".into());
    flags.extend(language.libraries().iter().map(|name| format!("-l{name}").into()));
    flags
}

/// With `mpif.h` a program passes buffers of several types to one routine. Since version 10, gfortran
/// refuses that unless it has this flag, which other compilers do not know.
fn mismatch_flag(compiler: &[OsString]) -> Option<OsString> {
    let version = Command::new(&compiler[0]).args(&compiler[1..]).arg("--version").output().ok()?;
    let text = String::from_utf8_lossy(&version.stdout);
    let (_, number) = text.lines().next()?.strip_prefix("GNU Fortran")?.split_once(") ")?;
    (number.split('.').next()?.parse::<u32>().ok()? >= 10).then(|| "-fallow-argument-mismatch".into())
}

/// A word as a shell reads it. CMake wants the quotes after the flag: `-I"/my folder"`.
fn quoted(word: &OsStr) -> Vec<u8> {
    let word = word.as_bytes();
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"-_/.,=+:@%".contains(byte);
    if !word.is_empty() && word.iter().all(is_plain) {
        return word.to_vec();
    }
    let flag = ["-I", "-L", "-Wl,"].into_iter().find(|flag| word.starts_with(flag.as_bytes()));
    let (flag, rest) = word.split_at(flag.map_or(0, str::len));
    let mut text = [flag, b"\""].concat();
    for byte in rest {
        text.extend(b"\"\\$`".contains(byte).then_some(b'\\').iter().chain([byte]));
    }
    text.push(b'"');
    text
}

fn show(words: &[OsString]) -> Result<u8, Refusal> {
    answer(words.iter().map(|word| quoted(word)).collect::<Vec<_>>().join(&b' '))
}

pub fn main(language: Language, arguments: &[OsString]) -> Result<u8, Refusal> {
    let (setting, compiler) = match language {
        Language::C => ("TRAMLINE_CC", tramline_settings::c_compiler()),
        Language::Cxx => ("TRAMLINE_CXX", tramline_settings::cxx_compiler()),
        Language::Fortran => ("TRAMLINE_FC", tramline_settings::fortran_compiler()),
    };
    let words = compiler.as_bytes().split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
    let mut command: Vec<OsString> = words.map(|word| OsStr::from_bytes(word).into()).collect();
    let program = command.first().cloned().unwrap_or_default();
    let is_wrapper = |name: &OsStr| name.to_str().and_then(Language::of_wrapper).is_some();
    if Path::new(&program).file_name().is_none_or(is_wrapper) {
        let example = if language == Language::Fortran { "gfortran" } else { "gcc" };
        return Err(format!("{setting}={compiler:?} is not valid: name a compiler, such as {example}").into());
    }
    let prefix = prefix::find()?;
    let (include, lib) = (prefix.join("include"), prefix.join("lib"));
    if !include.join("mpi.h").exists() {
        return Err(
            format!("there is no mpi.h in {}; install with scripts/install", include.display()).into()
        );
    }
    let (mut compile, link) = (vec![joined("-I", &include)], link_flags(language, &lib));
    if language == Language::Fortran {
        compile.extend(mismatch_flag(&command));
    }

    // `-v` alone asks about the compiler, and a library would make it try to link.
    let mut links = !arguments.is_empty() && arguments != ["-v"];
    let (mut shows, mut passed) = (false, Vec::new());
    for argument in arguments {
        let text = argument.to_string_lossy();
        match text.strip_prefix('-').filter(|rest| rest.starts_with("-showme")).unwrap_or(&text) {
            "-show" | "-showme" | "-link-info" | "-link_info" => shows = true,
            "-compile-info" | "-compile_info" => (shows, links) = (true, false),
            "-showme:compile" | "-show-compile-info" => return show(&compile),
            "-showme:link" | "-show-link-info" => return show(&link),
            "-showme:command" => return answer(compiler.as_bytes()),
            "-showme:incdirs" => return show(&[include.into()]),
            "-showme:libdirs" => return show(&[lib.into()]),
            "-showme:libs" => return answer(language.libraries().join(" ")),
            "-showme:version" => return answer(VERSION),
            other => {
                links &= !NO_LINK.contains(&other);
                passed.push(argument.clone());
            }
        }
    }

    command.extend(compile.into_iter().chain(passed).chain(link.into_iter().filter(|_| links)));
    if shows {
        return show(&command);
    }
    let error = Command::new(&program).args(&command[1..]).exec();
    let message = format!("cannot run {}: {error}; install it or set {setting}", program.display());
    Err(Refusal { status: 127, message })
}
