//! Whole jobs in one process, under a PMI server that counts each rank's look-ups.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::sync::mpsc::channel;
use std::thread;
use std::time::Duration;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tramline_bootstrap::{Action, Line, Server};
use tramline_datatype::Buf;
use tramline_settings::Source;

use super::*;
use crate::Mode;

const TIMEOUT: Duration = Duration::from_secs(300);

/// A launcher with a thread for each rank.
struct Mock {
    server: Server,
    /// Whether it says that it is Tramline's. If not, it answers nothing during a barrier.
    is_ours: bool,
    look_ups: Vec<usize>,
    in_barrier: Vec<(usize, Arc<UnixStream>)>,
}

fn serve(mock: &Mutex<Mock>, rank: usize, socket: Arc<UnixStream>) {
    for request in BufReader::new(&*socket).lines().map_while(|line| line.ok().map(Line)) {
        let mut mock = mock.lock().unwrap();
        assert!(mock.is_ours || mock.in_barrier.iter().all(|waiting| waiting.0 != rank), "{request:?}");
        mock.look_ups[rank] += usize::from(request.get("cmd") == Some("get"));
        match mock.server.handle(0, &request) {
            Action::Reply(reply) | Action::Join(reply) | Action::Finalize(reply) => {
                let reply = if mock.is_ours { reply } else { reply.replace(" tramline=1", "") };
                (&*socket).write_all(reply.as_bytes()).unwrap();
            }
            Action::Barrier => mock.in_barrier.push((rank, socket.clone())),
            other => panic!("rank {rank} asks for {other:?}"),
        }
        if mock.in_barrier.len() == mock.look_ups.len() {
            for (_, socket) in mock.in_barrier.drain(..) {
                (&*socket).write_all(Server::BARRIER_OUT.as_bytes()).unwrap();
            }
        }
    }
}

/// Runs `body` on every rank between start-up and finalizing, and gives each rank's count of look-ups.
fn run(hosts: &[u32], provider: Choice, is_ours: bool, body: fn(&Runtime, &Mutex<Mock>)) -> Vec<usize> {
    let maximum = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }).unwrap();
    let (server, size) = (Server::new("job".into(), &HostMap::from_hosts(hosts).unwrap()), hosts.len());
    let mock =
        Arc::new(Mutex::new(Mock { server, is_ours, look_ups: vec![0; size], in_barrier: Vec::new() }));
    let settings = Settings { provider, profile: Source::None, peer_timeout: TIMEOUT, ..Settings::default() };
    let (finished, ends) = channel();
    for rank in 0..size {
        let (near, far) = UnixStream::pair().unwrap();
        let (launcher, mock, settings, finished) =
            (mock.clone(), mock.clone(), settings.clone(), finished.clone());
        thread::spawn(move || serve(&launcher, rank, Arc::new(far)));
        thread::spawn(move || {
            let job = Arc::new(Job::over(near, rank as u32, size as u32).unwrap());
            let Prepared { setup, directory, job_key, .. } = prepare(&job, &settings, None).unwrap();
            let home = Home { job: job.clone(), job_key, settings };
            let member = Member { job, home, directory, control_thread: Arc::default() };
            let setup = Setup { launcher: Some(Box::new(member)), waiting: crate::Waiting::Sleep, ..setup };
            let runtime = Runtime::new(setup).unwrap();
            body(&runtime, &mock);
            finished.send(runtime.finalize()).unwrap();
        });
    }
    (0..size).for_each(|_| ends.recv_timeout(TIMEOUT).expect("the job hangs").unwrap());
    mock.lock().unwrap().look_ups.clone()
}

fn udp() -> Choice {
    Choice::Only(vec![ProviderName::Udp])
}

fn send_rank(runtime: &Runtime, to: u32) {
    let mut rank = runtime.rank();
    // SAFETY: the number outlives the call.
    unsafe { runtime.world().send(&Buf::bytes((&raw mut rank).cast(), 4), to as i32, 0, Mode::Standard) }
        .unwrap();
}

/// The receive is from any source, so each rank hears from one whose address it does not have.
fn ring(runtime: &Runtime, _: &Mutex<Mock>) {
    send_rank(runtime, (runtime.rank() + 1) % runtime.size());
    let mut previous = u32::MAX;
    // SAFETY: the number outlives the call.
    unsafe { runtime.world().recv(&Buf::bytes((&raw mut previous).cast(), 4), crate::ANY_SOURCE, 0) }
        .unwrap();
    assert_eq!((previous + 1) % runtime.size(), runtime.rank());
}

#[test]
fn a_ring_of_256_ranks_makes_a_handful_of_look_ups_for_each() {
    let hosts: Vec<u32> = (0..256).map(|rank| rank / 4).collect();
    for (rank, count) in run(&hosts, udp(), true, ring).into_iter().enumerate() {
        // The mapping, rank 0, two summaries and two neighbours. A host's first rank reads the host's other ranks,
        // and that of every sixteenth host is a parent in the tree of summaries.
        let most = 6 + if rank % 4 == 0 { 3 } else { 0 } + if rank % 64 == 0 { 15 + 3 } else { 0 };
        assert!((3..=most).contains(&count), "rank {rank} made {count} look-ups");
    }
}

#[test]
fn only_the_first_rank_of_a_node_looks_up_the_others() {
    let counts = run(&[0; 64], Choice::Auto, true, ring);
    assert_eq!(counts[0], 64);
    assert_eq!(counts[1..], [3; 63]);
}

#[test]
fn a_rank_that_is_finalizing_answers_a_stranger() {
    for is_ours in [true, false] {
        run(&[0, 1, 2, 3], udp(), is_ours, |runtime, mock| {
            if runtime.rank() == 2 {
                while mock.lock().unwrap().in_barrier.iter().all(|waiting| waiting.0 != 0) {
                    thread::sleep(Duration::from_millis(1));
                }
                send_rank(runtime, 0);
                runtime.wait_until(|| runtime.engine().is_settled());
                assert!(runtime.engine().unreachable().is_empty());
            }
        });
    }
}

#[test]
fn a_large_job_under_another_launcher_ends_without_looking_up_every_rank() {
    let hosts: Vec<u32> = (0..32).collect();
    let counts = run(&hosts, udp(), false, |runtime, _| {
        if runtime.rank() == 13 {
            thread::sleep(Duration::from_millis(100));
            send_rank(runtime, 2);
        }
    });
    // The ranks that are no parents in the tree of summaries: four at the start, and their peers in the barrier.
    assert!(
        counts.iter().enumerate().all(|(rank, &count)| rank % 16 == 0 || count <= 4 + 9 + 1),
        "{counts:?}"
    );
}
