//! Requests to the launcher. A process that Tramline's has not started becomes one itself, on threads of its own.

use std::ffi::{CStr, OsStr};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};

use tramline_bootstrap::Request;
use tramline_launcher::family::{Asker, Family, Report};
use tramline_launcher::{Program, Spec, Stream, environment};

use super::Home;
use crate::{Class, Error, Result, Runtime};

/// The `tramline` command of the installation whose library this is, if it is one.
fn installed_command() -> Option<PathBuf> {
    // SAFETY: zeroes are a valid `Dl_info`. On success its name is a string that lives as long as this library.
    let library = unsafe {
        let mut found: libc::Dl_info = std::mem::zeroed();
        (libc::dladdr(installed_command as *const _, &mut found) != 0)
            .then(|| CStr::from_ptr(found.dli_fname))?
    };
    let library = Path::new(OsStr::from_bytes(library.to_bytes())).canonicalize().ok()?;
    library.ancestors().skip(2).take(2).map(|prefix| prefix.join("bin/tramline")).find(|path| path.is_file())
}

fn own_family(Home { job, settings, .. }: &Home) -> Family {
    let mut spec = Spec {
        environment: environment::forwarded(),
        fan_out: settings.fan_out,
        peer_timeout: settings.peer_timeout,
        ..Spec::new(vec![Program { ranks: job.size(), ..Program::default() }])
    };
    installed_command().into_iter().for_each(|command| spec.agent[0] = command.into());
    // The program's own output is no worse off if it cannot be written, so that ends no job.
    let sink = |_, stream, bytes: &[u8]| {
        let _ = match stream {
            Stream::Out => io::stdout().write_all(bytes).and_then(|()| io::stdout().flush()),
            Stream::Err => io::stderr().write_all(bytes),
        };
        Ok(())
    };
    let job = Arc::clone(job);
    Family::new(spec, Box::new(sink), move |report| match report {
        Report::Failed { failure, is_fatal: true } => {
            job.abort(failure.status().into(), &failure.to_string(), false)
        }
        Report::Failed { failure, .. } => drop(writeln!(io::stderr(), "tramline: {failure}")),
        Report::Failing(_) | Report::Ended => {}
    })
}

impl Runtime {
    /// Makes a request, and waits for the reply. A refusal has this class.
    pub(super) fn request(&self, request: Request, class: Class) -> Result<Vec<u8>> {
        let home = self.home()?;
        let reply = home.job.request(&request).unwrap_or_else(|| {
            let asker = Asker { program: Program::default(), host: "localhost".into(), ancestor: 0 };
            let (respond, reply) = mpsc::channel();
            let family = self.0.dynamic.family.get_or_init(|| own_family(home));
            family.serve(asker, request, Box::new(move |answer| drop(respond.send(answer))));
            reply.recv().unwrap_or_else(|_| Err("the launcher's thread has ended".into()))
        });
        reply.map_err(|why| Error::new(class, why))
    }

    /// Waits for the jobs whose launcher this process is, since they would end with it.
    pub(crate) fn wait_for_spawned_jobs(&self) {
        self.0.dynamic.family.get().inspect(|family| family.finish());
    }
}

/// Lets the user's jobs find a port by the name of a service, until this job's launcher ends.
pub fn publish_name(runtime: &Runtime, service: &[u8], port: &[u8]) -> Result<()> {
    runtime.request(Request::Publish { service: service.into(), port: port.into() }, Class::Service).map(drop)
}

/// Undoes [`publish_name`].
pub fn unpublish_name(runtime: &Runtime, service: &[u8], port: &[u8]) -> Result<()> {
    runtime
        .request(Request::Unpublish { service: service.into(), port: port.into() }, Class::Service)
        .map(drop)
}

/// The port of a service. It does not wait for one to be published.
pub fn look_up_name(runtime: &Runtime, service: &[u8]) -> Result<Vec<u8>> {
    runtime.request(Request::Lookup { service: service.into() }, Class::Name)
}
