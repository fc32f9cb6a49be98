use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use tramline::{Comm, ErrorKind, LogLevel, Provider, RankResult};

use crate::job;

/// Rank 1 runs `fail` while the others wait for it.
fn failing(world: Comm, fail: fn() -> RankResult) -> RankResult {
    if world.rank() == 1 { fail() } else { Ok(world.barrier()?) }
}

#[test]
fn a_failure_names_its_rank_and_cause() {
    let expect = |body, words: &[&str]| {
        let error = job().launch(3, body).unwrap_err();
        assert_eq!((error.kind(), error.peer()), (ErrorKind::RankFailed, Some(1)), "{error}");
        assert!(words.iter().all(|word| error.to_string().contains(word)), "{error}");
    };
    expect(|world| failing(world, || Err("no mesh".into())), &["rank 1", "no mesh"]);
    expect(
        |world| failing(world, || panic!("two\nlines {}", 7)),
        &["rank 1", "launching.rs:", "two\nlines 7"],
    );
    expect(|world| failing(world, || std::process::exit(0)), &["rank 1", "before its function returned"]);
    expect(|world| failing(world, || std::process::exit(7)), &["rank 1", "status 7"]);
}

static CONSTRUCTED: AtomicBool = AtomicBool::new(false);
static PARENT: AtomicBool = AtomicBool::new(false);

#[used]
#[unsafe(link_section = ".init_array")]
static CONSTRUCTOR: extern "C" fn() = {
    extern "C" fn construct() {
        assert!(!CONSTRUCTED.swap(true, Relaxed));
    }
    construct
};

#[test]
fn a_rank_runs_constructors_and_its_function_alone() {
    PARENT.store(true, Relaxed);
    let ended = job().launch(2, |_| {
        assert!(CONSTRUCTED.load(Relaxed) && !PARENT.load(Relaxed));
        // A rank's child is an ordinary run of the program.
        let listing = Command::new(std::env::current_exe()?).arg("--list").output()?;
        assert!(String::from_utf8(listing.stdout)?.contains("a_rank_runs_constructors"));
        assert!(tramline::launch(2, |_| Ok(())).unwrap_err().to_string().contains("joined"));
        Ok(())
    });
    ended.unwrap();
}

#[test]
fn settings_reach_the_ranks() {
    let builder = job().providers(&[Provider::Udp, Provider::Shm]).eager_limit(1).eager_limit(2048);
    let ended = builder.single_copy(false).log(LogLevel::Off).launch(2, |_| {
        for (name, value) in
            [("PROVIDER", "udp,shm"), ("EAGER_LIMIT", "2K"), ("SINGLE_COPY", "0"), ("LOG", "off")]
        {
            assert_eq!(std::env::var(format!("TRAMLINE_{name}"))?, value);
        }
        Ok(())
    });
    ended.unwrap();
}

#[test]
fn a_provider_that_cannot_start_says_why() {
    let error = job().providers(&[Provider::Udp]).interface("absent0").launch(2, |_| Ok(())).unwrap_err();
    assert!(error.to_string().contains("absent0"), "{error}");
}

#[test]
fn handles_cross_threads() {
    fn shared<T: Send + Sync>() {}
    fn moved<T: Send>() {}
    shared::<(Comm, tramline::Error, tramline::Transfer<u8>, tramline::Window<u8>, tramline::Local<u8>)>();
    moved::<(tramline::Epoch<u8>, tramline::Get<u8>)>();
    crate::everywhere(2, |world| {
        let exchange = |tag: u32| {
            for round in 0..50u32 {
                let send = world.start_send(vec![tag, round], 1 - world.rank(), tag).unwrap();
                assert_eq!(world.recv_vec::<u32>(None, tag).unwrap().0, send.wait().unwrap().0);
            }
        };
        std::thread::scope(|threads| (0..3).for_each(|tag| drop(threads.spawn(move || exchange(tag)))));
        Ok(())
    });
}

/// Where a rank leaves word that it got to its end, since `launch` tells only of the first failure.
fn witness(launcher: u32, rank: usize) -> std::path::PathBuf {
    format!("{}/survivor-{launcher}-{rank}", env!("CARGO_TARGET_TMPDIR")).into()
}

fn outliving(world: Comm, fail: fn() -> RankResult) -> RankResult {
    if world.rank() == 1 {
        return fail();
    }
    let (other, large) = (2 - world.rank(), crate::pattern(crate::LARGE, 3));
    let errors = [world.recv(&mut [0u8], 1, 0).map(drop), world.send(&large, 1, 0), world.barrier()];
    for error in errors.map(Result::unwrap_err) {
        assert_eq!((error.kind(), error.peer()), (ErrorKind::PeerLost, Some(1)), "{error}");
    }
    assert_eq!(world.recv(&mut [0u8], None, 1).unwrap_err().kind(), ErrorKind::PeerLost);
    assert!(!world.agree(true)? && world.failed_ranks()? == [1]);
    assert!(world.acknowledge_failures()? == [1] && world.agree(true)?);
    match world.rank() {
        0 => world.send(&large, other, 0)?,
        _ => assert!(world.recv_vec::<u8>(None, 0)?.0 == large && world.revoke().is_ok()),
    }
    assert_eq!(world.recv(&mut [0u8], other, 0).unwrap_err().kind(), ErrorKind::Revoked);
    assert_eq!(world.shrink()?.all_gather_one(world.rank())?, [0, 2]);
    Ok(std::fs::write(witness(std::os::unix::process::parent_id(), world.rank()), "")?)
}

#[test]
fn with_keep_going_the_others_outlive_a_failure() {
    let bodies: [fn(Comm) -> RankResult; 3] = [
        |world| outliving(world, || Err("no mesh".into())),
        |world| outliving(world, || panic!("no mesh")),
        |world| outliving(world, || std::process::exit(0)),
    ];
    for (body, provider) in bodies.into_iter().flat_map(|body| [(body, Provider::Shm), (body, Provider::Udp)])
    {
        let error =
            job().providers(&[provider]).interface("lo").keep_going(true).launch(3, body).unwrap_err();
        assert_eq!((error.kind(), error.peer()), (ErrorKind::RankFailed, Some(1)), "{error}");
        for rank in [0, 2] {
            std::fs::remove_file(witness(std::process::id(), rank)).expect("a survivor did not finish");
        }
    }
}

#[test]
fn an_argument_goes_to_the_ranks_and_their_results_come_back() {
    let argument = (crate::pattern(100_000, 0), "r".to_owned());
    let results = job().launch_with(3, argument, |world, (bytes, letter)| {
        Ok((bytes == crate::pattern(100_000, 0), letter.repeat(world.rank())))
    });
    assert_eq!(results.unwrap(), ["", "r", "rr"].map(|text| (true, text.to_owned())));
    let failed = job().launch_with(3, (), |world, ()| failing(world, || Err("no mesh".into())));
    assert!(failed.unwrap_err().to_string().contains("aborted with code 1: no mesh"));
}

#[test]
fn a_deadlock_says_what_each_rank_waits_for() {
    for (seconds, end) in [(3, "ran past its timeout"), (60, "is deadlocked")] {
        let builder = tramline::Builder::new().timeout(std::time::Duration::from_secs(seconds));
        let stuck = builder.launch(2, |world| Ok(world.recv(&mut [0u8], 1 - world.rank(), 7).map(drop)?));
        let error = stuck.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::TimedOut);
        for words in [end, "rank 0 waits in recv", "rank 1 has an open receive from rank 0, tag 7"] {
            assert!(error.to_string().contains(words), "{error}");
        }
    }
}
