//! Other launchers' options, parameters and variables that are not simply another name for one of ours.

use std::ffi::OsStr;

use tramline_launcher::binding::intel::switch;
use tramline_launcher::directives::keyword;

use super::flag::{self, Flag, split_at_equals};
use super::login::Launcher;
use super::options::Options;

/// Options that ask for what is always so here.
const IMPLIED: &str = "allow-run-as-root preload ordered-output get-stack-traces report-state-on-timeout \
    hetero-nodes hetero-apps hybrid-hosts noprefix no-app-prefix enable-orterun-prefix-by-default disable-recovery \
    leave-session-attached fwd-environment";

/// Options that tune another MPI's insides, or only add to what it prints, by the number of values that they take.
const IGNORED: [&str; 2] = [
    "tune d debug-devel debug-daemons debug-daemons-file display-topo display-comm display-comm-finalize \
     show-progress no-aggregate-help report-child-jobs-separately novm no-daemonize output-proctable \
     print-all-exitcodes disable-hostname-propagation pmi-port profile silent-abort prot trace t check_mpi \
     check-mpi trace-pt2pt trace-collectives trace-imbalance aps mps ilp64 \
     rdma RDMA dapl DAPL ib IB tmi TMI mx MX psm PSM psm2 PSM2 ofi OFI opa OPA tcp TCP",
    "am tmpdir stream-buffering max-vm-size personality spawn-timeout pmix-prefix app-pmix-prefix gpu-support \
     memory-alloc-kinds demux topolib localhost branch-count ompi-server nameserver",
];

/// Options that would change what the job does, and what to do without them.
const REFUSED: [(&str, &str); 13] = [
    ("xterm", "start each rank under a terminal, as in `mpiexec -n 2 xterm -e ./program`"),
    (
        "debug debugger gdb gdba gdb-args tv tva stop-on-exec stop-in-init stop-in-app",
        "run ranks under a debugger, as in `mpiexec -n 2 gdb -batch -ex run -ex bt ./program`",
    ),
    (
        "gtool gtoolfile exec-agent",
        "put the tool before the program, as in `mpiexec -n 1 TOOL ./program : -n 3 ./program`",
    ),
    ("xml xml-file", "use --tag-output or --output-filename"),
    ("s preload-binary preload-files preload-files-dest-dir", "put the files where every host sees them"),
    (
        "dvm hnp report-uri soft",
        "no server is needed for jobs to meet, and a job starts with as many ranks as -n says",
    ),
    ("launch-agent", "use --rsh, or --prefix"),
    ("max-restarts continuous", "use --keep-going, and restart the job from a script"),
    ("gpus-per-proc", "set CUDA_VISIBLE_DEVICES from MPI_LOCALRANKID in a wrapper script"),
    ("umask gumask set-cwd-to-session-dir", "use -wdir, or a wrapper script"),
    ("order-nodes arch", "list the hosts in the order wanted, with -hosts or -hostfile"),
    ("report-pid", "take $! from the shell"),
    ("forward-signals", "SIGUSR1 and SIGUSR2 always go on to the ranks"),
];

/// The variables of Hydra and Intel MPI, and the parameter that each stands for.
const VARIABLES: [(&str, &str); 10] = [
    ("MPIEXEC_UNIVERSE_SIZE", "usize"),
    ("MPIEXEC_TIMEOUT I_MPI_JOB_TIMEOUT I_MPI_MPIEXEC_TIMEOUT", "timeout"),
    ("HYDRA_HOST_FILE I_MPI_HYDRA_HOST_FILE", "hostfile"),
    ("HYDRA_IFACE I_MPI_HYDRA_IFACE", "iface"),
    ("HYDRA_LAUNCHER HYDRA_BOOTSTRAP I_MPI_HYDRA_BOOTSTRAP", "launcher"),
    ("HYDRA_LAUNCHER_EXEC HYDRA_BOOTSTRAP_EXEC I_MPI_HYDRA_BOOTSTRAP_EXEC", "launcher_exec"),
    ("HYDRA_LAUNCHER_EXTRA_ARGS I_MPI_HYDRA_BOOTSTRAP_EXEC_EXTRA_ARGS", "plm_rsh_args"),
    ("HYDRA_BINDING", "hwloc_base_binding_policy"),
    ("HYDRA_MAPPING", "rmaps_base_mapping_policy"),
    ("I_MPI_PERHOST", "perhost"),
];

fn is_among(names: &str, name: &str) -> bool {
    names.split_whitespace().any(|listed| listed == name)
}

/// Fills a gap, and leaves what an option has said.
fn fill<T>(place: &mut Option<T>, value: impl FnOnce() -> Result<T, String>) -> Result<(), String> {
    if place.is_none() {
        *place = Some(value()?);
    }
    Ok(())
}

/// Applies an MCA parameter, or one from [`VARIABLES`], if it is one that bears on launching. Says whether it is.
fn set_parameter(options: &mut Options, key: &str, value: &str) -> Result<bool, String> {
    let Options { layout, login, .. } = options;
    let mut direct = |option| if layout.was_given(option) { Ok(()) } else { layout.direct(option, value) };
    match key.strip_prefix("orte_").or(key.strip_prefix("prte_")).unwrap_or(key) {
        "rmaps_base_mapping_policy" | "rmaps_default_mapping_policy" => direct("map-by")?,
        "rmaps_base_ranking_policy" | "rmaps_default_ranking_policy" => direct("rank-by")?,
        "hwloc_base_binding_policy" | "hwloc_default_binding_policy" => direct("bind-to")?,
        "hwloc_base_cpu_list" | "hwloc_base_cpu_set" | "hwloc_default_cpu_list" => direct("cpu-set")?,
        "hwloc_base_use_hwthreads_as_cpus" => layout.directives.counts_threads |= switch(value)?,
        "hwloc_base_report_bindings" => layout.directives.reports_binding |= switch(value)?,
        "rmaps_base_oversubscribe" => layout.directives.overloads |= switch(value)?,
        "rmaps_base_no_schedule_local" => layout.directives.distribution.avoids_this_host |= switch(value)?,
        "rmaps" if value == "seq" => layout.directives.map_by("seq")?,
        "rankfile" | "rmaps_rank_file_path" => layout.directives.use_rank_file(value),
        "rmaps_rank_file_physical" if switch(value)? => {
            return Err("a rank file holds logical numbers; give the kernel's with --bind-to user:0,1".into());
        }
        "hostfile" => (layout.default_file, layout.ignores_allocation) = (Some(value.into()), true),
        "default_hostfile" => fill(&mut layout.default_file, || Ok(value.into()))?,
        "perhost" if value.starts_with("all") => layout.directives.map_by("slot")?,
        "perhost" => fill(&mut layout.per_host, || flag::ranks(value))?,
        // Open MPI's `rsh` is whichever remote shell there is, and a launcher that we lack leaves the choice to us.
        "plm" if matches!(value, "rsh" | "ssh") => login.launcher = login.launcher.or(Some(Launcher::Ssh)),
        "plm" | "launcher" => login.launcher = login.launcher.or(Launcher::named(value).ok()),
        "launcher_exec" => fill(&mut login.executable, || Ok(vec![value.into()]))?,
        "plm_rsh_agent" | "plm_ssh_agent" | "rsh_agent" => {
            fill(&mut login.ssh, || flag::command(value.split(" : ").next().unwrap_or(value)))?
        }
        "plm_rsh_args" | "plm_ssh_args" => fill(&mut login.arguments, || flag::words(value))?,
        "mca_base_env_list" => {
            for (name, value) in value.split_terminator(';').map(OsStr::new).map(split_at_equals) {
                options.environment.export((name.into(), value.map(Into::into)));
            }
        }
        "iface" if options.variable_of(0, "TRAMLINE_INTERFACE").is_none() => {
            options.environment.set("TRAMLINE_INTERFACE", value)
        }
        "timeout" if value.parse().is_ok_and(|seconds: i64| seconds <= 0) => {}
        "timeout" => fill(&mut options.timeout, || flag::seconds(value))?,
        "usize" if value.starts_with(char::is_alphabetic) => {}
        "usize" => fill(&mut options.universe, || flag::ranks(value))?,
        "abort_on_non_zero_status" => options.keep_going |= !switch(value)?,
        "mpi_ft_enable" | "enable_recovery" => options.keep_going |= switch(value)?,
        "fork_agent" | "launch_agent" => {
            return Err("put the command before the program, or use --rsh".into());
        }
        _ => return Ok(false),
    }
    Ok(true)
}

/// Applies what other MPIs' launchers read from the environment.
pub fn take_variables(options: &mut Options) -> Result<(), String> {
    let own = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    let parameter = |name: String| {
        let key = name.strip_prefix("OMPI_MCA_").or(name.strip_prefix("PRTE_MCA_"))?.to_owned();
        Some((name, key))
    };
    let listed =
        VARIABLES.iter().flat_map(|(names, key)| names.split(' ').map(|name| (name.into(), key.to_string())));
    let by_option = std::mem::take(&mut options.parameters);
    for (flag, key, value) in &by_option {
        if !set_parameter(options, key, value).map_err(|why| format!("{flag} {key} {value}: {why}"))? {
            options.ignored.push(format!("{flag} {key}"));
        }
    }
    for (name, key) in listed.chain(own.filter_map(parameter)) {
        if let Some(value) =
            options.variable_of(0, &name).filter(|_| by_option.iter().all(|given| given.1 != key))
        {
            set_parameter(options, &key, value.trim()).map_err(|why| format!("{name}={value}: {why}"))?;
        }
    }
    Ok(())
}

/// Open MPI's `--display`.
fn display(options: &mut Options, list: &str) -> Result<(), String> {
    for word in list.split(':').next().unwrap_or_default().split(',') {
        let known = ["allocation", "bindings", "map", "map-devel", "topo", "cpus"];
        match keyword(word.split('=').next().unwrap_or_default(), &known) {
            Some("allocation") => options.layout.reports_hosts = true,
            Some("topo" | "cpus") => options.ignored.push(format!("--display {word}")),
            Some(_) => options.layout.directives.reports_binding = true,
            None => return Err("use bindings, map or allocation".into()),
        }
    }
    Ok(())
}

/// Open MPI's `--runtime-options`.
fn runtime_options(options: &mut Options, list: &str) -> Result<(), String> {
    let known = "timeout donotlaunch recoverable error-nonzero-status abort-nonzero-status fwd-environment \
        report-state-on-timeout get-stack-traces show-progress notifyerrors spawn-timeout aggregate-help-messages";
    for word in list.split(',') {
        let (name, value) = word.split_once('=').unwrap_or((word, "1"));
        match keyword(name, &known.split(' ').collect::<Vec<_>>()) {
            Some("timeout") => options.timeout = Some(flag::seconds(value)?),
            Some("donotlaunch") => options.layout.is_dry_run = true,
            Some("recoverable") => options.keep_going |= switch(value)?,
            Some("error-nonzero-status" | "abort-nonzero-status") => options.keep_going |= !switch(value)?,
            Some(_) => options.ignored.push(format!("--runtime-options {name}")),
            None => {
                return Err(format!(
                    "{name} is not supported; use timeout=SECONDS, recoverable or donotlaunch"
                ));
            }
        }
    }
    Ok(())
}

/// Reads an option that no topic knows.
pub fn take(options: &mut Options, name: &str, flag: &mut Flag) -> Result<(), String> {
    match name {
        "mca" | "gmca" | "omca" | "gomca" | "prtemca" | "pmixmca" | "gpmixmca" => {
            options.parameters.push((flag.name.clone(), flag.text()?, flag.text()?))
        }
        "display" => flag.parsed(|list| display(options, list))?,
        "runtime-options" | "rtos" => flag.parsed(|list| runtime_options(options, list))?,
        "with-ft" => options.keep_going |= switch(&flag.text()?) != Ok(false),
        "initial-errhandler" => {
            flag.parsed(|handler| match handler.to_ascii_lowercase().ends_with("return") {
                true => {
                    Err("errors are fatal until the program calls MPI_Comm_set_errhandler; leave it out"
                        .into())
                }
                false => Ok(()),
            })?
        }
        _ if is_among(IMPLIED, name) => {}
        _ => {
            let Some(values) = IGNORED.iter().position(|names| is_among(names, name)) else {
                return Err(match REFUSED.iter().find(|(names, _)| is_among(names, name)) {
                    Some((_, cure)) => format!("{} is not supported; {cure}", flag.name),
                    None => format!("there is no option {}; see `mpiexec --help`", flag.name),
                });
            };
            (0..values).try_for_each(|_| flag.value().map(drop))?;
            flag.attached = None;
            options.ignored.push(flag.name.clone());
        }
    }
    Ok(())
}
