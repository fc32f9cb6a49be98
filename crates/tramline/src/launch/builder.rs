//! A job's settings.

use std::time::Duration;

use tramline_bootstrap::Job;
use tramline_settings::Settings;

use crate::{Comm, Error, RankResult, Result};

/// A way to carry messages.
///
/// ```
/// use tramline::{Builder, Provider};
/// Builder::new().providers(&[Provider::Shm, Provider::Udp]).launch(2, |world| Ok(world.barrier()?)).unwrap();
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Provider {
    /// Shared memory, within a host.
    Shm,
    /// UDP, on any IP network.
    Udp,
    /// InfiniBand, RoCE or iWARP, through libibverbs.
    Verbs,
    /// Whatever libfabric drives.
    Ofi,
}

/// How much each rank writes to standard error.
///
/// ```
/// tramline::Builder::new().log(tramline::LogLevel::Off).launch(2, |world| Ok(world.barrier()?)).unwrap();
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum LogLevel {
    /// Nothing.
    Off,
    /// What is probably a mistake. The default.
    Warn,
    /// Also which provider reaches each peer, and why.
    Info,
    /// Everything.
    Debug,
}

/// What happens when every rank has been blocked for some seconds, and nothing is in flight.
///
/// ```
/// let builder = tramline::Builder::new().deadlock(tramline::OnDeadlock::Report);
/// builder.launch(2, |world| Ok(world.barrier()?)).unwrap();
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum OnDeadlock {
    /// The job fails with an error that says who waits for whom. The default. If a rank has a thread that is not
    /// blocked, this is as `Report`.
    End,
    /// That is printed once, and the job keeps waiting.
    Report,
    /// Nothing.
    Ignore,
}

/// [`launch`](crate::launch) with settings. What is not set here comes from the `TRAMLINE_*` variable of the same
/// name. A value out of range is an error of [`Builder::launch`].
///
/// ```
/// let builder = tramline::Builder::new().eager_limit(1024).timeout(std::time::Duration::from_secs(60));
/// for ranks in 1..4 {
///     builder.launch(ranks, |world| Ok(world.barrier()?)).unwrap();
/// }
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Builder {
    variables: Vec<(&'static str, String)>,
    pub(super) timeout: Option<Duration>,
    pub(super) keep_going: bool,
}

impl Builder {
    /// The settings of the environment, and no time limit.
    ///
    /// ```
    /// tramline::Builder::new().launch(2, |world| Ok(world.barrier()?)).unwrap();
    /// ```
    pub fn new() -> Builder {
        Builder::default()
    }

    fn with(mut self, name: &'static str, value: impl ToString) -> Builder {
        self.variables.push((name, value.to_string()));
        self
    }

    /// Uses these providers or fails. An empty list picks the best one for each peer.
    ///
    /// ```
    /// tramline::Builder::new().providers(&[tramline::Provider::Udp]).launch(2, |world| Ok(world.barrier()?)).unwrap();
    /// ```
    pub fn providers(self, providers: &[Provider]) -> Builder {
        self.with(
            "TRAMLINE_PROVIDER",
            providers.iter().map(|name| format!("{name:?}")).collect::<Vec<_>>().join(","),
        )
    }

    /// The network interface, RDMA device or subnet to use, such as `eth0` or `10.1.0.0/16`.
    ///
    /// ```
    /// let refused = tramline::Builder::new().interface("10.1.0.0/99").launch(2, |_| Ok(()));
    /// assert_eq!(refused.unwrap_err().kind(), tramline::ErrorKind::InvalidArgument);
    /// ```
    pub fn interface(self, name: &str) -> Builder {
        self.with("TRAMLINE_INTERFACE", name)
    }

    /// The largest message that is sent before its receive is posted.
    ///
    /// ```
    /// tramline::Builder::new().eager_limit(0).launch(2, |world| Ok(world.barrier()?)).unwrap();
    /// ```
    pub fn eager_limit(self, bytes: usize) -> Builder {
        self.with("TRAMLINE_EAGER_LIMIT", bytes)
    }

    /// The silence, from 0.1 s to 10,000,000 s, after which a peer counts as lost.
    ///
    /// ```
    /// let hasty = tramline::Builder::new().peer_timeout(std::time::Duration::ZERO);
    /// assert!(hasty.launch(2, |_| Ok(())).is_err());
    /// ```
    pub fn peer_timeout(self, silence: Duration) -> Builder {
        self.with("TRAMLINE_PEER_TIMEOUT", silence.as_secs_f64())
    }

    /// Whether ranks on one host may copy straight between their memories.
    ///
    /// ```
    /// tramline::Builder::new().single_copy(false).launch(2, |world| Ok(world.barrier()?)).unwrap();
    /// ```
    pub fn single_copy(self, allowed: bool) -> Builder {
        self.with("TRAMLINE_SINGLE_COPY", allowed)
    }

    /// What a deadlock leads to.
    ///
    /// ```
    /// let builder = tramline::Builder::new().deadlock(tramline::OnDeadlock::Ignore);
    /// builder.launch(2, |world| Ok(world.barrier()?)).unwrap();
    /// ```
    pub fn deadlock(self, action: OnDeadlock) -> Builder {
        self.with("TRAMLINE_DEADLOCK", format!("{action:?}"))
    }

    /// How much each rank writes to standard error.
    ///
    /// ```
    /// tramline::Builder::new().log(tramline::LogLevel::Info).launch(2, |world| Ok(world.barrier()?)).unwrap();
    /// ```
    pub fn log(self, level: LogLevel) -> Builder {
        self.with("TRAMLINE_LOG", format!("{level:?}"))
    }

    /// Whether each rank prints its counters when it ends.
    ///
    /// ```
    /// tramline::Builder::new().stats(true).launch(2, |world| Ok(world.barrier()?)).unwrap();
    /// ```
    pub fn stats(self, print: bool) -> Builder {
        self.with("TRAMLINE_STATS", print)
    }

    /// Ends the job after this time. Under `mpiexec` it has no effect: give that `--timeout`.
    ///
    /// ```
    /// let builder = tramline::Builder::new().timeout(std::time::Duration::from_millis(100));
    /// let stuck = builder.launch(2, |world| Ok(world.probe(None, None).map(drop)?));
    /// assert_eq!(stuck.unwrap_err().kind(), tramline::ErrorKind::TimedOut);
    /// ```
    pub fn timeout(self, limit: Duration) -> Builder {
        Builder { timeout: Some(limit), ..self }
    }

    /// Lets the other ranks go on when one fails or dies. Their calls that need it then fail with
    /// [`PeerLost`](crate::ErrorKind::PeerLost), and `launch` gives the first failure once all have ended.
    /// Under `mpiexec`, its `--keep-going` decides instead.
    ///
    /// ```
    /// let ended = tramline::Builder::new().keep_going(true).launch(3, |world| {
    ///     if world.rank() == 2 {
    ///         std::process::exit(3);
    ///     }
    ///     assert_eq!(world.barrier().unwrap_err().peer(), Some(2));
    ///     Ok(())
    /// });
    /// assert_eq!(ended.unwrap_err().peer(), Some(2));
    /// ```
    pub fn keep_going(self, go_on: bool) -> Builder {
        Builder { keep_going: go_on, ..self }
    }

    /// As [`launch`](crate::launch), with these settings.
    ///
    /// ```
    /// assert!(tramline::Builder::new().launch(0, |_| Ok(())).is_err());
    /// ```
    pub fn launch(&self, ranks: usize, body: fn(Comm) -> RankResult) -> Result<()> {
        if Job::is_launched() {
            super::rank::take_part(&self.settings()?, body)
        } else {
            super::start(self, ranks, body, Vec::new())
        }
    }

    pub(super) fn settings(&self) -> Result<Settings> {
        let chosen = |name: &str| {
            self.variables.iter().rfind(|variable| variable.0 == name).map(|variable| &variable.1)
        };
        Settings::from_lookup(|name| chosen(name).map(Into::into).or_else(|| std::env::var_os(name)))
            .map_err(Error::invalid)
    }
}
