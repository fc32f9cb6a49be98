//! A Rust library that works on the communicator of the C program that hosts it, `host.c`.

use tramline::{Comm, RankResult, Sum, Window};

fn work(world: Comm) -> RankResult {
    let (rank, size) = (world.rank(), world.size());
    let (next, previous) = ((rank + 1) % size, (rank + size - 1) % size);

    // The host has sent its rank to the next one, and expects it back doubled.
    let (from_c, _) = world.recv_vec::<i32>(previous, 1)?;
    let answer = world.start_send(vec![2 * from_c[0]], previous, 2)?;

    // Whatever a Rust program can do works here too.
    let (ring, mut sides) = (world.grid(&[0], &[true])?, [0; 2]);
    ring.scope(|scope| scope.neighbor_all_gather(&[7], &mut sides))?;
    assert_eq!((sides, ring.sources()?), ([7; 2], vec![Some(previous), Some(next)]));
    assert_eq!(world.start_all_gather(vec![rank])?.wait()?, Vec::from_iter(0..size));

    let own = world.duplicate()?;
    let mut sums = [1, rank];
    own.all_reduce(&mut sums[..1], Sum)?;
    own.all_reduce(&mut sums[1..], usize::max)?;
    assert_eq!(sums, [size, size - 1]);

    let mut window = Window::<usize>::new(&own, 1)?;
    window.fence()?.put(&[rank], next, 0)?;
    assert_eq!(*window.local()?, [previous]);

    let short = own.start_recv(vec![0u8], previous, 0)?;
    own.send(&[1u8, 2], next, 0)?;
    let error = tokio::runtime::Builder::new_current_thread().build()?.block_on(short).unwrap_err();
    assert_eq!((error.kind(), error.peer()), (tramline::ErrorKind::Truncated, Some(previous)));
    Ok(answer.wait().map(drop)?)
}

/// Returns 0, or else prints the error and returns 1.
#[unsafe(no_mangle)]
extern "C" fn guest_work(comm: usize) -> i32 {
    // SAFETY: the host has one thread, and that is here.
    let outcome = unsafe { Comm::adopt(comm) }.map_err(Into::into).and_then(work);
    outcome.map_err(|error| eprintln!("guest: {error}")).is_err().into()
}
