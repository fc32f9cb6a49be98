use tramline::{Comm, ErrorKind, Program, RankResult, Sum};

use crate::{LARGE, everywhere, job, pattern};

fn parent_of(world: &Comm) -> RankResult<Comm> {
    Ok(world.parent()?.ok_or("no parent")?)
}

#[test]
fn a_spawned_job_exchanges_large_messages_and_merges_with_its_parent() {
    everywhere(2, |world| {
        let children = world.spawn(3, |world| {
            let parent = parent_of(&world)?;
            let (bytes, _) = parent.recv_vec::<u8>(world.rank() % 2, 0)?;
            assert!(bytes == pattern(LARGE, world.rank()));
            assert_eq!(parent.merge(true)?.all_reduce_one(1, Sum)?, 5);
            parent.disconnect()?;
            assert!(world.parent()?.is_none());
            Ok(())
        })?;
        for child in (world.rank()..3).step_by(2) {
            children.send(&pattern(LARGE, child), child, 0)?;
        }
        let all = children.merge(false)?;
        assert_eq!((all.rank(), all.all_reduce_one(1, Sum)?), (world.rank(), 5));
        Ok(())
    });
}

#[test]
fn two_spawned_jobs_meet_at_a_port() {
    let ended = job().launch(1, |world| {
        let server = world.spawn(1, |world| {
            let port = world.open_port()?;
            parent_of(&world)?.send_value(port.name(), 0, 0)?;
            assert_eq!(world.accept(port.name())?.all_gather_one(0)?, [10, 11]);
            Ok(())
        })?;
        let name = server.recv_value::<String>(0, 0)?.0;
        let client = Program::function(2, |world| {
            assert_eq!(
                world.connect(&std::env::var("PORT")?)?.all_gather_one(10 + world.rank() as i32)?,
                [0]
            );
            Ok(())
        })?;
        Ok(world.spawn_programs(&[client.env("PORT", name)])?.disconnect()?)
    });
    ended.unwrap();
}

#[test]
fn a_closed_port_refuses_at_once() {
    let ended = job().launch(1, |world| {
        let name = world.open_port()?.name().to_owned();
        assert!(world.connect(&name).unwrap_err().to_string().contains("it is closed"));
        Ok(())
    });
    ended.unwrap();
}

fn outlive_a_child(world: Comm) -> RankResult {
    let child = world.spawn(1, |_| panic!("out of cheese"))?;
    assert_eq!(child.recv_vec::<u8>(0, 0).unwrap_err().kind(), ErrorKind::PeerLost);
    Ok(())
}

#[test]
fn the_panic_of_a_spawned_rank_is_the_launch_s_error() {
    for builder in [job(), job().keep_going(true)] {
        let error = builder.launch(1, outlive_a_child).unwrap_err().to_string();
        assert!(error.contains("in spawned job 1") && error.contains("out of cheese"), "{error}");
    }
}
