//! Published names of ports.
//!
//! A family sees its own names first, so two runs of one program do not mix. The user's other families find a name in a
//! file that only that user can read. The publisher keeps the file locked, which tells it from one that a crash has left.

use std::collections::HashMap;
use std::fs::{self, DirBuilder, File};
use std::hash::{BuildHasher, DefaultHasher, Hasher, RandomState};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::PathBuf;

use rustix::fs::{FlockOperation, flock};
use rustix::io::Errno;
use tramline_settings::warn;

/// A locked file that holds a port's name. It is removed when this is dropped.
struct Advertisement {
    path: PathBuf,
    _locked: File,
}

impl Drop for Advertisement {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

fn folder() -> io::Result<PathBuf> {
    let chosen = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let cache = chosen.or_else(|| Some(std::env::home_dir()?.join(".cache")));
    Ok(cache.ok_or_else(|| io::Error::other("there is no home directory"))?.join("tramline/names"))
}

/// The start of the names of a service's files.
fn stem(service: &[u8]) -> String {
    let mut hasher = DefaultHasher::new();
    hasher.write(service);
    format!("{:016x}-", hasher.finish())
}

fn advertise(service: &[u8], port: &[u8]) -> io::Result<Advertisement> {
    let (folder, own) = (folder()?, RandomState::new().hash_one(()));
    DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
    // The file gets its name only when it is whole and locked.
    let (draft, path) =
        (folder.join(format!("new-{own:016x}")), folder.join(format!("{}{own:016x}", stem(service))));
    let mut file = File::options().write(true).create_new(true).mode(0o600).open(&draft)?;
    let made = flock(&file, FlockOperation::NonBlockingLockExclusive).map_err(io::Error::from);
    let made = made.and_then(|()| file.write_all(port)).and_then(|()| fs::rename(&draft, &path));
    made.inspect_err(|_| drop(fs::remove_file(&draft))).map(|()| Advertisement { path, _locked: file })
}

/// The port that another family has published last. Files whose publisher is gone are removed.
fn advertised(service: &[u8]) -> Option<Vec<u8>> {
    let (stem, entries) = (stem(service), fs::read_dir(folder().ok()?).ok()?.flatten());
    let living = entries.filter(|entry| entry.file_name().as_encoded_bytes().starts_with(stem.as_bytes()));
    let living = living.filter_map(|entry| {
        let (mut file, mut port) = (File::open(entry.path()).ok()?, Vec::new());
        if flock(&file, FlockOperation::NonBlockingLockShared) != Err(Errno::WOULDBLOCK) {
            let _ = fs::remove_file(entry.path());
            return None;
        }
        file.read_to_end(&mut port).ok()?;
        Some((file.metadata().ok()?.modified().ok()?, port))
    });
    living.max().map(|(_, port)| port)
}

fn shown(name: &[u8]) -> String {
    format!("{:?}", String::from_utf8_lossy(name))
}

/// A family's services, each with its port.
#[derive(Default)]
pub struct Names(HashMap<Vec<u8>, (Vec<u8>, Option<Advertisement>)>);

impl Names {
    pub fn publish(&mut self, service: Vec<u8>, port: Vec<u8>) -> Result<(), String> {
        if self.0.get(&service).is_some_and(|known| known.0 != port) {
            return Err(format!("{} is published with another port; unpublish that first", shown(&service)));
        }
        let advertised = advertise(&service, &port).inspect_err(|error| {
            let name = shown(&service);
            warn!("jobs that were started separately will not find {name}: {error}; set XDG_CACHE_HOME to a folder that they share");
        });
        self.0.insert(service, (port, advertised.ok()));
        Ok(())
    }

    pub fn unpublish(&mut self, service: &[u8], port: &[u8]) -> Result<(), String> {
        if self.0.get(service).is_none_or(|known| known.0 != port) {
            return Err(format!("this job has not published {} with that port", shown(service)));
        }
        self.0.remove(service);
        Ok(())
    }

    pub fn look_up(&self, service: &[u8]) -> Result<Vec<u8>, String> {
        let port = self.0.get(service).map(|known| known.0.clone()).or_else(|| advertised(service));
        port.ok_or_else(|| format!("no running job of this user has published {}", shown(service)))
    }
}
