//! The ranks' output: on the launcher's own, or in files.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::path::Path;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;
use tramline_bootstrap::HostMap;
use tramline_launcher::directives::keyword;
use tramline_launcher::hosts::without_user;
use tramline_launcher::{JobHost, Sink, Stream};

use super::flag::Flag;

const RANK_TAG: &str = "[%r] ";
const TIME_TAG: &str = "[%t] ";

/// Unlike the standard library's, this waits when another process has made the descriptor non-blocking.
fn write_all(fd: BorrowedFd, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        match rustix::io::write(fd, bytes) {
            Ok(len) => bytes = &bytes[len..],
            Err(Errno::AGAIN | Errno::INTR) => drop(poll(&mut [PollFd::new(&fd, PollFlags::OUT)], None)),
            Err(error) => return Err(error.into()),
        }
    }
    Ok(())
}

pub fn is_stderr_full() -> bool {
    poll(&mut [PollFd::new(&io::stderr(), PollFlags::OUT)], Some(&Default::default())) == Ok(0)
}

/// As in `Wed Dec 30 01:42:33 2026`.
fn local_time() -> String {
    let mut text = [0u8; 64];
    // SAFETY: `time` takes a null pointer, and `ctime_r` writes 26 bytes at most.
    unsafe { libc::ctime_r(&libc::time(std::ptr::null_mut()), text.as_mut_ptr().cast()) };
    String::from_utf8_lossy(&text).trim_end_matches(['\0', '\n']).into()
}

/// What options say about output. Tags and files' names are patterns, as [`Ranks::expand`] reads them.
#[derive(Default)]
pub struct Output {
    /// What starts each line, after the time if that is wanted.
    tag: String,
    has_time: bool,
    /// Whether standard error goes where standard output does.
    is_merged: bool,
    /// Each stream's file.
    files: [Option<String>; 2],
    /// Whether what goes to a file is shown too.
    copies: bool,
}

/// What patterns can say of the job's ranks.
struct Ranks {
    names: Vec<String>,
    map: HostMap,
}

impl Ranks {
    /// Replaces Hydra's `%r` (rank), `%h` (host), `%p` (the host's number), `%g` (the job's), `%t` (time) and `%%`.
    /// `%R` is the rank, with as many digits as the job's size.
    fn expand(&self, pattern: &str, rank: u32) -> String {
        let (host, mut text, mut letters) = (self.map.host_of(rank), String::new(), pattern.chars());
        while let Some(letter) = letters.next() {
            text += &match if letter == '%' { letters.next() } else { None } {
                Some('r') => rank.to_string(),
                Some('R') => format!("{rank:0width$}", width = self.map.size().to_string().len()),
                Some('h') => self.names[host as usize].clone(),
                Some('p') => host.to_string(),
                Some('g') => "0".into(),
                Some('t') => local_time(),
                Some('%') | None => letter.into(),
                Some(other) => format!("%{other}"),
            };
        }
        text
    }
}

/// Starts each line with a tag. `open` is the rank whose line is unfinished.
fn tagged(open: &mut Option<u32>, rank: u32, tag: &str, bytes: &[u8]) -> Vec<u8> {
    let mut text = Vec::new();
    text.extend(open.take_if(|other| *other != rank).map(|_| b'\n'));
    for line in bytes.split_inclusive(|&byte| byte == b'\n') {
        text.extend(if open.is_none() { tag.as_bytes() } else { b"" });
        text.extend(line);
        *open = (!line.ends_with(b"\n")).then_some(rank);
    }
    text
}

fn create(path: &str) -> io::Result<File> {
    Path::new(path).parent().map(fs::create_dir_all).transpose()?;
    File::create(path)
}

impl Output {
    /// Open MPI's files: `NAME.1.RANK.out`, or in a folder, `NAME/1/rank.RANK/stdout`. The 1 is the job's number.
    fn use_files(&mut self, text: &str, is_folder: bool) -> Result<(), String> {
        let (mut name, mut job) = (text, "/1");
        self.copies = true;
        while let Some((start, qualifiers)) = name.rsplit_once([':', ',']) {
            match qualifiers.to_ascii_lowercase().as_str() {
                "nocopy" => self.copies = false,
                "nojobid" => job = "",
                "raw" | "copy" => {}
                _ => break,
            }
            name = start;
        }
        if name.is_empty() {
            return Err("name the file or the folder".into());
        }
        let name = name.replace('%', "%%");
        let file = |end| {
            if is_folder { format!("{name}{job}/rank.%R/std{end}") } else { format!("{name}.1.%R.{end}") }
        };
        self.files = ["out", "err"].map(file).map(Some);
        Ok(())
    }

    /// Open MPI's `--output`.
    fn take_list(&mut self, list: &str) -> Result<(), String> {
        let known =
            "tag tag-detailed tag-fullname rank timestamp merge-stderr-to-stdout directory file nocopy raw";
        for word in list.split(',') {
            let (name, value) = word.split_once('=').unwrap_or((word, ""));
            match keyword(name.split(':').next().unwrap_or(name), &known.split(' ').collect::<Vec<_>>()) {
                Some("tag-detailed") => self.tag = "[%r on %h] ".into(),
                Some("tag" | "tag-fullname" | "rank") => self.tag = RANK_TAG.into(),
                Some("timestamp") => self.has_time = true,
                Some("merge-stderr-to-stdout") => self.is_merged = true,
                Some(kind @ ("directory" | "file")) => self.use_files(value, kind == "directory")?,
                Some("nocopy") => self.copies = false,
                Some(_) => {}
                None => return Err("use tag, timestamp, merge, dir=FOLDER or file=NAME".into()),
            }
        }
        Ok(())
    }

    /// Reads an option about output, and says whether it was one.
    pub fn take(&mut self, name: &str, flag: &mut Flag) -> Result<bool, String> {
        match name {
            "l" | "tag-output" | "prepend-rank" => self.tag = RANK_TAG.into(),
            "prepend-pattern" => self.tag = flag.text()?,
            "timestamp-output" | "prepend-timestamp" => self.has_time = true,
            "merge-stderr-to-stdout" => self.is_merged = true,
            "outfile-pattern" | "outfile" => self.files[0] = Some(flag.text()?),
            "errfile-pattern" | "errfile" => self.files[1] = Some(flag.text()?),
            "output-filename" | "output-directory" => flag.parsed(|text| self.use_files(text, true))?,
            "output" => flag.parsed(|list| self.take_list(list))?,
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// Whether the ranks' standard output ends up on the launcher's alone.
    pub fn is_shown(&self) -> bool {
        self.files[0].is_none()
    }

    /// Makes the files, empty, and gives the path of each rank's for each stream.
    fn create_files(&self, ranks: &Ranks) -> Result<[Vec<String>; 2], String> {
        let patterns = [self.files[0].as_ref(), self.files[1].as_ref().filter(|_| !self.is_merged)];
        let paths = patterns.map(|pattern| {
            let of_ranks =
                |pattern: &String| (0..ranks.map.size()).map(|rank| ranks.expand(pattern, rank)).collect();
            pattern.map_or(Vec::new(), of_ranks)
        });
        let mut made = HashSet::new();
        for path in paths.iter().flatten().filter(|path| made.insert(*path)) {
            create(path).map_err(|error| {
                format!("cannot write {path:?}: {error}; choose another place for output")
            })?;
        }
        Ok(paths)
    }

    pub fn sink(self, hosts: &[JobHost], map: HostMap) -> Result<Sink, String> {
        let ranks = Ranks { names: hosts.iter().map(|host| without_user(&host.name).into()).collect(), map };
        let paths = self.create_files(&ranks)?;
        let tag = format!("{}{}", if self.has_time { TIME_TAG } else { "" }, self.tag);
        let (out, err, mut open, mut open_in_files) = (io::stdout(), io::stderr(), [None; 2], HashMap::new());
        Ok(Box::new(move |rank, stream, bytes| {
            let stream = if self.is_merged { Stream::Out } else { stream };
            let write = |fd: BorrowedFd, open: &mut Option<u32>| match tag.as_str() {
                "" => write_all(fd, bytes),
                tag => write_all(fd, &tagged(open, rank, &ranks.expand(tag, rank), bytes)),
            };
            if let Some(path) = paths[stream as usize].get(rank as usize) {
                // No file stays open, since the ranks may outnumber the descriptors.
                let file = File::options().append(true).create(true).open(path)?;
                write(file.as_fd(), open_in_files.entry(path.clone()).or_default())?;
                if !self.copies {
                    return Ok(());
                }
            }
            write(if stream == Stream::Out { out.as_fd() } else { err.as_fd() }, &mut open[stream as usize])
        }))
    }
}

#[test]
fn every_line_has_one_tag() {
    let mut open = None;
    let pieces = [(0, "a\n\nb"), (0, "c"), (1, "d\n"), (0, "e\n")];
    let text =
        pieces.map(|(rank, text)| tagged(&mut open, rank, &format!("[{rank}] "), text.as_bytes())).concat();
    assert_eq!(text, b"[0] a\n[0] \n[0] bc\n[1] d\n[0] e\n");
}
