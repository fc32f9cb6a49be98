//! What kind of file system holds a file, and the prefixes by which ROMIO's users name one.

use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

const NFS: u32 = rustix::fs::NFS_SUPER_MAGIC as u32;

/// What it takes for one host to see what another has written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Coherence {
    /// Nothing: the file system is local, or keeps its clients' caches coherent, as Lustre and GPFS do.
    Automatic,
    /// The reader must drop what its host has cached.
    OnRefresh,
    /// As `OnRefresh`. Also, a write with no lock may put stale bytes over its neighbours in the page.
    UnderLocks,
}

impl Coherence {
    pub fn of(file: &File) -> Coherence {
        // From statfs(2), but for BeeGFS and VirtualBox, which define their own.
        const SMB: u32 = 0x517b;
        const SMB2: u32 = 0xfe53_4d42;
        const CIFS: u32 = 0xff53_4d42;
        const FUSE: u32 = 0x6573_5546;
        const V9FS: u32 = 0x0102_1997;
        const AFS: u32 = 0x5346_414f;
        const KAFS: u32 = 0x6b41_4653;
        const BEEGFS: u32 = 0x1983_0326;
        const VBOXSF: u32 = 0x786f_4256;
        match rustix::fs::fstatfs(file).map(|system| system.f_type as u32) {
            Ok(NFS | SMB | SMB2 | CIFS) => Coherence::UnderLocks,
            Ok(FUSE | V9FS | AFS | KAFS | BEEGFS | VBOXSF) => Coherence::OnRefresh,
            _ => Coherence::Automatic,
        }
    }
}

/// Whether a path names, or would name, a regular file on NFS.
pub(crate) fn is_file_on_nfs(path: &Path) -> bool {
    let is_nfs = |path: &Path| rustix::fs::statfs(path).is_ok_and(|system| system.f_type as u32 == NFS);
    match path.metadata() {
        Ok(status) => status.is_file() && is_nfs(path),
        Err(_) => is_nfs(&path.with_file_name(".")),
    }
}

const PREFIXES: &str = "ufs nfs xfs gpfs lustre panfs pvfs pvfs2 beegfs daos ime quobyte testfs";

/// The path in a file name such as `ufs:data`. Other names stay whole, and so does one that only exists whole.
pub(crate) fn without_prefix(name: &Path) -> &Path {
    let mut parts = name.as_os_str().as_bytes().splitn(2, |&byte| byte == b':');
    let (Some(prefix), Some(rest)) = (parts.next(), parts.next()) else { return name };
    let rest = Path::new(OsStr::from_bytes(rest));
    let is_prefix = PREFIXES.split(' ').any(|known| known.as_bytes().eq_ignore_ascii_case(prefix));
    if is_prefix && (rest.exists() || !name.exists()) { rest } else { name }
}
