//! Writing a profile, so that a job that starts meanwhile reads all of the old one or all of the new.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{self, Path};

use tramline_settings::{Profile, Source, machine};

/// Changes the profile at `path`, or makes it. A file that is no profile of this machine is kept beside it.
pub fn update(path: &Path, change: impl Fn(&mut Profile)) -> io::Result<()> {
    // A link stays a link.
    let path = fs::canonicalize(path).or_else(|_| path::absolute(path))?;
    let existing = fs::metadata(&path).ok();
    let is_special = existing.as_ref().is_some_and(|file| !file.is_file());
    let (Some(folder), Some(name), false) = (path.parent(), path.file_name(), is_special) else {
        return Err(io::Error::other("it is not a regular file"));
    };
    fs::create_dir_all(folder)?;
    let mut fresh =
        tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?;
    let mut profile = match Source::File(path.clone()).load() {
        Err(why) if existing.is_some() => {
            let mut aside = tempfile::Builder::new();
            let aside = aside.prefix(name).suffix(".old").tempfile_in(folder)?.into_temp_path();
            fs::rename(&path, &aside)?;
            println!("  {why}; it is now {}", aside.keep()?.display());
            Profile::default()
        }
        loaded => loaded.ok().flatten().unwrap_or_default(),
    };
    change(&mut profile);
    fresh.write_all(profile.text(&machine()).as_bytes())?;
    fresh.as_file().sync_all()?;
    Ok(fresh.persist(&path).map(drop)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_keeps_the_other_values_and_the_link() {
        let folder = tempfile::tempdir().unwrap();
        let (file, link) = (folder.path().join("new/profile"), folder.path().join("link"));
        update(&file, |profile| profile.single_copy_from = Some(5)).unwrap();
        std::os::unix::fs::symlink(&file, &link).unwrap();
        update(&link, |profile| profile.eager_limits[0] = Some(7)).unwrap();
        let profile = Source::File(file.clone()).load().unwrap().unwrap();
        assert_eq!((profile.single_copy_from, profile.eager_limits[0]), (Some(5), Some(7)));
        assert!(link.is_symlink());
        assert_eq!(fs::read_dir(file.parent().unwrap()).unwrap().count(), 1);
    }
}
