//! Starting one rank.

use std::ffi::{OsStr, OsString, c_int};
use std::io::{self, ErrorKind};
use std::net::IpAddr;
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use rustix::io::{FdFlags, fcntl_setfd};
use rustix::process::{
    Resource, Rlimit, Signal, getpid, getppid, set_parent_process_death_signal, setrlimit,
};
use rustix::thread::{CpuSet, sched_setaffinity};
use tramline_topology::MAX_PROCESSORS;

use super::terminal;
use crate::binding::MemoryPolicy;
use crate::failure::Cause;
use crate::launch::StdinSource;
use crate::signals;
use crate::spec::Program;

/// A bit for each NUMA node.
type NodeMask = [u64; MAX_PROCESSORS / 64];

/// The settings of one rank's process, beyond its program's.
pub struct SpawnOptions<'a> {
    /// The launcher's environment, if this is another host.
    pub environment: &'a [(OsString, OsString)],
    pub variables: [(&'static str, usize); 10],
    /// This host's address on the network that the rank should use.
    pub interface: Option<IpAddr>,
    pub stdin: StdinSource,
    /// The size of the pseudo-terminal that its standard output should be.
    pub terminal: Option<[u16; 2]>,
    /// With none, it is not bound.
    pub processors: &'a [usize],
    pub memory: Option<&'a MemoryPolicy>,
    /// The limit on descriptors, if the agent has raised its own.
    pub descriptors: Option<Rlimit>,
    /// Whether it gets a process group, through which signals reach what it starts.
    pub leads_group: bool,
}

/// A rank's process, with the agent's ends of its `PMI_FD` and its standard output.
pub struct Spawned {
    pub child: Child,
    pub pmi: UnixStream,
    pub out: OwnedFd,
}

fn set_environment(command: &mut Command, program: &Program, options: &SpawnOptions) {
    if !program.ignores_environment {
        command.envs(options.environment.iter().cloned());
    }
    for name in &program.unset {
        command.env_remove(name);
    }
    command.envs(program.variables.iter().cloned());
    command.envs(options.interface.map(|address| ("TRAMLINE_INTERFACE", address.to_string())));
    for (name, _) in &program.prepended {
        let fronts = program.prepended.iter().filter(|pair| pair.0 == *name).map(|pair| pair.1.clone());
        let rest = program.variable(name, options.environment).filter(|rest| !rest.is_empty());
        command.env(name, fronts.chain(rest).collect::<Vec<_>>().join(OsStr::new(":")));
    }
    command.envs(options.variables.map(|(name, value)| (name, value.to_string())));
}

/// The arguments of `set_mempolicy`.
fn memory_mode(policy: &MemoryPolicy) -> (c_int, NodeMask) {
    let (mode, nodes) = match policy {
        MemoryPolicy::Bind(nodes) => (libc::MPOL_BIND, nodes),
        MemoryPolicy::Interleave(nodes) => (libc::MPOL_INTERLEAVE, nodes),
    };
    let mut mask = NodeMask::default();
    nodes.iter().for_each(|node| mask[node / 64] |= 1 << (node % 64));
    (mode, mask)
}

fn set_memory_policy((mode, mask): &(c_int, NodeMask)) -> io::Result<()> {
    // SAFETY: the kernel reads one bit fewer than it is told of, and the mask has so many.
    match unsafe { libc::syscall(libc::SYS_set_mempolicy, *mode, mask.as_ptr(), MAX_PROCESSORS + 1) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

fn start(file: &Path, program: &Program, options: &SpawnOptions) -> io::Result<Spawned> {
    let (ours, theirs) = UnixStream::pair()?;
    // Tells which process joins the job, should the command be a wrapper.
    rustix::net::sockopt::set_socket_passcred(&ours, true)?;
    let mut command = Command::new(file);
    set_environment(command.args(&program.arguments), program, options);
    let (out, stdout) = match options.terminal.map(terminal::open_pair) {
        Some(Ok(pair)) => pair,
        _ => {
            // Python would hold back lines that go to a pipe, and lose them if the job fails. Tramline's
            // library sees to C's.
            if program.variable("PYTHONUNBUFFERED", options.environment).is_none() {
                command.env("PYTHONUNBUFFERED", "1");
            }
            io::pipe().map(|(reader, writer)| (reader.into(), writer.into()))?
        }
    };
    let pmi = theirs.as_raw_fd();
    command.env("PMI_FD", pmi.to_string());
    if let Some(directory) = &program.directory {
        command.current_dir(directory);
    }
    if options.leads_group {
        command.process_group(0);
    }
    command.stdout(stdout).stderr(Stdio::piped()).stdin(match options.stdin {
        StdinSource::Null => Stdio::null(),
        StdinSource::Inherited => Stdio::inherit(),
        StdinSource::Forwarded => Stdio::piped(),
    });
    let mut processors = CpuSet::new();
    options.processors.iter().for_each(|&cpu| processors.set(cpu));
    let processors = Some(processors).filter(|_| !options.processors.is_empty());
    let (agent, memory, descriptors) = (getpid(), options.memory.map(memory_mode), options.descriptors);
    let prepare = move || {
        set_parent_process_death_signal(Some(Signal::KILL))?;
        if getppid() != Some(agent) {
            return Err(ErrorKind::BrokenPipe.into());
        }
        signals::block_only(&[]);
        // Binding is only for speed, so a refusal is no reason to stop.
        let _ = processors.map(|set| sched_setaffinity(None, &set));
        memory.as_ref().map(set_memory_policy).transpose()?;
        descriptors.map(|limit| setrlimit(Resource::Nofile, limit)).transpose()?;
        // SAFETY: `theirs` is open until `spawn` has returned.
        Ok(fcntl_setfd(unsafe { BorrowedFd::borrow_raw(pmi) }, FdFlags::empty())?)
    };
    // SAFETY: `prepare` only makes system calls, and allocates nothing.
    Ok(Spawned { child: unsafe { command.pre_exec(prepare) }.spawn()?, pmi: ours, out })
}

/// A bare name is looked for on the `PATH`, and then in the working directory.
pub fn spawn(program: &Program, options: &SpawnOptions) -> Result<Spawned, Cause> {
    let file = Path::new(&program.command);
    let started = start(file, program, options).or_else(|error| match error.kind() {
        ErrorKind::NotFound | ErrorKind::PermissionDenied if file.file_name() == Some(file.as_os_str()) => {
            let nearby = start(&Path::new(".").join(file), program, options);
            nearby.map_err(|second| if second.kind() == ErrorKind::NotFound { error } else { second })
        }
        _ => Err(error),
    });
    started.map_err(|error| match (error.raw_os_error(), options.memory) {
        (Some(libc::EINVAL | libc::EPERM | libc::ENOSYS), Some(_)) => Cause::Launcher {
            status: 2,
            message: format!("cannot follow -membind: {error}; name NUMA nodes that the job may use"),
        },
        _ => explain(program, &error),
    })
}

pub fn explain(program: &Program, error: &io::Error) -> Cause {
    let directory = Path::new(program.directory.as_deref().unwrap_or(".".as_ref()));
    if let Err(error) = std::fs::metadata(directory.join(".")) {
        let message = format!("cannot work in {directory:?}: {error}; choose a directory with -wdir");
        return Cause::Launcher { status: 2, message };
    }
    let (status, cure) = match error.raw_os_error() {
        Some(libc::ENOENT) if directory.join(&program.command).is_file() => {
            (127, "; its interpreter is missing")
        }
        Some(libc::ENOENT) => (127, "; check its path"),
        Some(libc::EACCES) => (126, "; it must be an executable file"),
        Some(libc::EMFILE) => (1, "; raise `ulimit -n`, or use fewer ranks"),
        Some(libc::EAGAIN) => (1, "; raise `ulimit -u`, or use fewer ranks"),
        _ => (126, ""),
    };
    Cause::Launcher { status, message: format!("cannot run {:?}: {error}{cure}", program.command) }
}
