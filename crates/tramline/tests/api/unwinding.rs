//! Operations that are dropped, forgotten or interrupted by a panic. scripts/stages/40-rust runs these under Valgrind.

use std::mem::forget;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use tramline::Window;

use crate::{LARGE, everywhere, pattern};

/// Unwinds without a report.
fn fail() -> ! {
    resume_unwind(Box::new("on purpose"))
}

#[test]
fn dropped_and_forgotten_transfers_keep_their_buffers() {
    everywhere(2, |world| {
        let other = 1 - world.rank();
        drop(world.start_send(pattern(LARGE, 0), other, 0)?);
        forget(world.start_send(pattern(LARGE, 1), other, 1)?);
        let reused = vec![0xeeu8; LARGE];
        world.barrier()?;
        assert!(world.recv_vec::<u8>(other, 0)?.0 == pattern(LARGE, 0));
        assert!(world.recv_vec::<u8>(other, 1)?.0 == pattern(LARGE, 1));

        // The probe makes sure that the receive is matched before it is dropped.
        let sends = [world.start_send(reused.clone(), other, 2)?, world.start_send(reused, other, 3)?];
        world.probe(other, 3)?;
        drop(world.start_recv(vec![0u8; LARGE], other, 2)?);
        let bystander = vec![0u8; LARGE];
        forget(world.start_recv(vec![0u8; LARGE], other, 3)?);
        sends.into_iter().try_for_each(|send| send.wait().map(drop))?;
        world.barrier()?;
        assert!(world.recv_vec::<u8>(other, None)?.0 == vec![0xee; LARGE]);
        assert!(bystander == vec![0; LARGE] && world.try_probe(None, None)?.is_none());
        Ok(())
    });
}

#[test]
fn a_dropped_send_outlives_its_ranks_function() {
    everywhere(2, |world| {
        if world.rank() == 0 {
            return Ok(world.start_send(pattern(LARGE, 0), 1, 0).map(drop)?);
        }
        std::thread::sleep(std::time::Duration::from_millis(50));
        assert!(world.recv_vec::<u8>(0, 0)?.0 == pattern(LARGE, 0));
        Ok(())
    });
}

#[test]
fn a_panic_ends_a_scopes_transfers() {
    everywhere(2, |world| {
        let other = 1 - world.rank();
        let send = world.start_send(pattern(LARGE, 0), other, 0)?;
        world.probe(other, 0)?;
        let (mut matched, mut unmatched, unwanted) = (vec![0u8; LARGE], vec![0u8], vec![1u8; LARGE]);
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            world.scope::<()>(|scope| {
                scope.recv(&mut matched, other, 0)?;
                scope.recv(&mut unmatched, other, 1)?;
                scope.send(&unwanted, other, 2)?;
                fail()
            })
        }));
        assert!(outcome.is_err() && matched == pattern(LARGE, 0));
        drop((matched, unmatched, unwanted, send.wait()?));
        world.barrier()?;
        world.send(&[5u8], other, 1)?;
        assert_eq!(world.recv_vec::<u8>(other, None)?.0, [5]);
        Ok(())
    });
}

#[test]
fn a_reductions_panic_comes_after_the_collective() {
    everywhere(2, |world| {
        let outcome =
            catch_unwind(AssertUnwindSafe(|| world.all_reduce(&mut vec![0u8; LARGE], |_, _| fail())));
        let mut panics = [u8::from(outcome.is_err())];
        world.all_reduce(&mut panics, tramline::Sum)?;
        assert!(panics[0] > 0);
        Ok(())
    });
}

#[test]
fn a_window_outlives_its_owners_handle_and_a_forgotten_epoch() {
    everywhere(2, |world| {
        let mut window = Window::<u8>::new(&world, LARGE)?;
        window.local()?.copy_from_slice(&pattern(LARGE, world.rank()));
        if world.rank() == 1 {
            drop(window);
            return Ok((0..2).try_for_each(|_| world.barrier())?);
        }
        world.barrier()?;
        let epoch = window.lock(1)?;
        drop(epoch.get(1, 0..LARGE)?);
        forget(epoch.get(1, 0..LARGE)?);
        let get = epoch.get(1, 0..LARGE)?;
        forget(epoch);
        assert!(window.local().is_err());
        drop(window);
        assert!(get.wait()? == pattern(LARGE, 1));
        Ok(world.barrier()?)
    });
}

#[test]
fn a_dropped_collective_keeps_its_buffers_and_does_its_part() {
    everywhere(2, |world| {
        if world.rank() == 0 {
            drop(world.start_all_gather(pattern(LARGE, 0))?);
            return Ok(world.send(&vec![0xeeu8; LARGE], 1, 0)?);
        }
        world.recv_vec::<u8>(0, 0)?;
        assert!(
            world.start_all_gather(pattern(LARGE, 1))?.wait()?
                == [pattern(LARGE, 0), pattern(LARGE, 1)].concat()
        );
        Ok(())
    });
}
