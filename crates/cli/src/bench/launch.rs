//! How each make of MPI compiles, and how it is started on a provider: as a careful user would run it.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use tramline_settings::ProviderName::{self, Ofi, Shm, Udp, Verbs};

use crate::bench::mpi::{Make, Mpi};
use crate::bench::site::Site;

pub const COMPILE_LIMIT: Duration = Duration::from_secs(120);

/// A provider, and the first thing that Tramline found for it: an RDMA device, or a libfabric provider.
pub struct Route {
    pub provider: ProviderName,
    pub device: String,
}

/// `mpiexec`'s options, and the variables of its ranks.
pub struct Launch {
    flags: Vec<OsString>,
    variables: Vec<(String, OsString)>,
}

fn in_front(variable: &str, folder: PathBuf) -> OsString {
    let old = env::var_os(variable).filter(|old| !old.is_empty());
    old.map_or(folder.clone().into(), |old| [folder.into(), old].join(":".as_ref()))
}

fn command(mpi: &Mpi, program: &Path, folder: &Path) -> Command {
    let mut command = Command::new(program);
    command.current_dir(folder).env("PATH", in_front("PATH", mpi.prefix.join("bin")));
    if mpi.make == Make::Intel {
        command.env("I_MPI_ROOT", &mpi.prefix);
    }
    command
}

/// Every MPI uses the compiler that Tramline does.
pub fn compile(mpi: &Mpi, folder: &Path, program: &str, binary: &str) -> Command {
    let mut command = command(mpi, &mpi.mpicc, folder);
    command.envs(["OMPI_CC", "MPICH_CC", "I_MPI_CC"].map(|name| (name, tramline_settings::c_compiler())));
    command.args(["-O2", "-pthread", &format!("{program}.c"), "-o", binary]);
    command
}

/// What puts an MPI on the provider's kind of path, or why nothing does. Within one host that takes turning
/// shared memory off; between hosts, neighbours keep it.
fn path_settings(make: Make, route: &Route, is_alone: bool) -> Result<String, &'static str> {
    let if_alone = |settings| if is_alone { settings } else { "" };
    let (name, near) = (route.provider.as_str(), |path| if is_alone { "" } else { path });
    // The peers' libfabric may know `net` by its later name, and Open MPI runs on TCP only under `ofi_rxm`.
    let device = if ["net", "tcp"].contains(&&*route.device) { "tcp;ofi_rxm" } else { &route.device };
    let fabric = match route.provider {
        Udp => format!("FI_PROVIDER=tcp {}", if_alone("FI_TCP_IFACE=lo")),
        Verbs => "FI_PROVIDER=verbs".into(),
        _ => {
            format!("FI_PROVIDER={} {}", device.split(';').next().unwrap_or(""), if_alone("FI_TCP_IFACE=lo"))
        }
    };
    let hydra = if_alone("MPIR_CVAR_NOLOCAL=1");
    Ok(match (make, route.provider) {
        (Make::Tramline, Shm) => "TRAMLINE_PROVIDER=shm".into(),
        (Make::Tramline, Udp) if is_alone => "TRAMLINE_PROVIDER=udp TRAMLINE_INTERFACE=lo".into(),
        (Make::Tramline, Ofi) if is_alone => {
            format!("TRAMLINE_PROVIDER=ofi FI_PROVIDER={} FI_TCP_IFACE=lo FI_NET_IFACE=lo", route.device)
        }
        (Make::Tramline, _) => format!("TRAMLINE_PROVIDER={}{name}", near("shm,")),
        (Make::Intel, Shm) => "I_MPI_FABRICS=shm".into(),
        (_, Shm) => String::new(),
        (Make::OpenMpi, Udp) if is_alone => {
            "OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,tcp OMPI_MCA_btl_tcp_if_include=lo OMPI_MCA_osc=^ucx,sm"
                .into()
        }
        (Make::OpenMpi, Udp) => "OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader,tcp OMPI_MCA_osc=^ucx".into(),
        (Make::OpenMpi, Verbs) => format!("OMPI_MCA_pml=ucx OMPI_MCA_osc=ucx UCX_TLS={}ib,self", near("sm,")),
        (Make::OpenMpi, Ofi) => format!(
            "OMPI_MCA_pml=cm OMPI_MCA_mtl=ofi OMPI_MCA_osc=^ucx,sm {} \
             OMPI_MCA_opal_common_ofi_provider_include={device} {fabric}",
            if_alone("OMPI_MCA_btl=^vader,uct OMPI_MCA_btl_tcp_if_include=lo")
        ),
        (Make::Intel, _) if is_alone => format!("I_MPI_FABRICS=ofi I_MPI_COLL_INTRANODE=pt2pt {fabric}"),
        (Make::Intel, _) => format!("I_MPI_FABRICS=shm:ofi {fabric}"),
        (Make::Mvapich | Make::Other, _) if is_alone => {
            return Err("no known setting keeps it off shared memory within one host; use -hosts");
        }
        (Make::Other, _) => String::new(),
        (Make::Mpich | Make::Mvapich, Udp) => {
            format!("{hydra} UCX_TLS=tcp,self {} {fabric}", if_alone("UCX_NET_DEVICES=lo"))
        }
        (Make::Mpich | Make::Mvapich, Verbs) => format!("{hydra} UCX_TLS=ib,self {fabric}"),
        (Make::Mpich | Make::Mvapich, Ofi) => format!("{hydra} MPIR_CVAR_CH4_NETMOD=ofi {fabric}"),
    })
}

impl Launch {
    /// Ranks are pinned, or told to yield if they are `crowded`.
    pub fn new(mpi: &Mpi, route: &Route, site: &Site, crowded: bool) -> Result<Launch, &'static str> {
        let mut settings = path_settings(mpi.make, route, site.hosts.len() < 2)?;
        let (flags, more) = match (mpi.make, crowded) {
            (Make::OpenMpi, false) => ("--allow-run-as-root --use-hwthread-cpus", ""),
            (Make::OpenMpi, true) => {
                ("--allow-run-as-root --oversubscribe --bind-to none", "OMPI_MCA_mpi_yield_when_idle=1")
            }
            (Make::Mpich | Make::Mvapich, false) => ("-bind-to hwthread", ""),
            (Make::Mpich | Make::Mvapich, true) => ("", "MPIR_CVAR_ENABLE_HEAVY_YIELD=1"),
            (Make::Intel, true) => ("", "I_MPI_THREAD_YIELD=2 I_MPI_SPIN_COUNT=1"),
            _ => ("", ""),
        };
        settings = format!("{settings} {more}");
        let pairs = settings.split_whitespace().filter_map(|pair| pair.split_once('='));
        let mut launch = Launch {
            flags: flags.split_whitespace().map(OsString::from).collect(),
            variables: pairs.map(|(name, value)| (name.into(), value.into())).collect(),
        };
        // These share a library's name, and not every `mpicc` records where its own is.
        if matches!(mpi.make, Make::Mpich | Make::Mvapich | Make::Intel) {
            launch.give("LD_LIBRARY_PATH", in_front("LD_LIBRARY_PATH", mpi.prefix.join("lib")));
        }
        launch.flags.extend(Launch::plain(mpi, site)?.flags);
        Ok(launch)
    }

    /// With only what it takes to reach the hosts.
    pub fn plain(mpi: &Mpi, site: &Site) -> Result<Launch, &'static str> {
        let mut launch = Launch { flags: Vec::new(), variables: Vec::new() };
        if site.hosts.is_empty() && matches!(mpi.make, Make::Mpich | Make::Mvapich | Make::Intel) {
            launch.flags.extend(["-localhost", "127.0.0.1"].map(OsString::from));
        }
        if let Some(shell) = &site.shell {
            let flags: &[&str] = match mpi.make {
                Make::Tramline => &["--rsh"],
                Make::OpenMpi => &["--mca", "plm_rsh_no_tree_spawn", "1", "--mca", "plm_rsh_agent"],
                Make::Mpich | Make::Mvapich => &["-launcher", "rsh", "-launcher-exec"],
                Make::Intel => &["-bootstrap", "rsh", "-bootstrap-exec"],
                Make::Other => return Err("there is no known way to give it --rsh"),
            };
            launch.flags.extend(flags.iter().map(OsString::from).chain([shell.into()]));
        }
        Ok(launch)
    }

    /// Sets a variable for the ranks and not for their launcher, which is Tramline's or Hydra.
    pub fn give(&mut self, name: &str, value: impl Into<OsString>) {
        self.flags.extend(["-genv".into(), name.into(), value.into()]);
    }

    /// The command up to the program's name. A file of hosts is written for it, if it needs one.
    pub fn command(&self, mpi: &Mpi, site: &Site, ranks: u32) -> Result<Command, String> {
        let mut command = command(mpi, &mpi.mpiexec, site.folder());
        command.args(&self.flags).envs(self.variables.iter().cloned());
        if !site.hosts.is_empty() {
            let hosts = site.hosts.iter().zip(site.placement(ranks)).filter(|(_, count)| *count > 0);
            let entries: Vec<_> = hosts.map(|(host, count)| format!("{}:{count}", host.name)).collect();
            if mpi.make == Make::OpenMpi {
                command.args(["--host", &entries.join(",")]);
                command.args(self.variables.iter().flat_map(|(name, _)| ["-x", name]));
            } else {
                let file = format!("hosts-{ranks}");
                site.write(&file, &(entries.join("\n") + "\n"))?;
                command.args(["-machinefile", &file]);
            }
        }
        command.args(["-n", &ranks.to_string()]);
        Ok(command)
    }

    /// As a shell would read it.
    pub fn describe(&self) -> String {
        let settings =
            self.variables.iter().map(|(name, value)| format!("{name}={} ", crate::bench::quoted([value])));
        format!("{}mpiexec {}", settings.collect::<String>(), crate::bench::quoted(&self.flags))
            .trim_end()
            .into()
    }
}
