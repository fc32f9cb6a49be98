use std::future::poll_fn;
use std::pin::Pin;
use std::time::Duration;

use tokio::runtime::Runtime;

use crate::{LARGE, everywhere, pattern};

#[test]
fn many_tasks_exchange_on_tokio() {
    everywhere(2, |world| {
        let tokio = Runtime::new()?;
        let exchange = |tag: usize| {
            let (world, len) = (world.clone(), 1 << tag);
            tokio.spawn(async move {
                let incoming = world.start_recv(vec![0u8; len + 1], None, tag as u32)?;
                world.start_send(pattern(len, tag), 1 - world.rank(), tag as u32)?.await?;
                incoming.await.map(|(items, _)| items == pattern(len, tag))
            })
        };
        for task in (0..21).map(exchange).collect::<Vec<_>>() {
            assert!(tokio.block_on(task)??);
        }
        Ok(())
    });
}

#[test]
fn a_pending_future_is_polled_only_when_it_has_finished() {
    everywhere(2, |world| {
        if world.rank() == 1 {
            world.recv(&mut [0u8], 0, 0)?;
            std::thread::sleep(Duration::from_millis(100));
            return Ok(world.send(&pattern(LARGE, 1), 0, 0)?);
        }
        let (mut receive, mut polls) = (world.start_recv(vec![0u8; LARGE], 1, 0)?, 0);
        let counted = poll_fn(|context| {
            let polled = Pin::new(&mut receive).poll(context);
            polls += 1;
            if polls == 1 {
                world.send(&[1u8], 1, 0).unwrap();
            }
            polled
        });
        assert!(Runtime::new()?.block_on(counted)?.0 == pattern(LARGE, 1));
        assert_eq!(polls, 2);
        Ok(())
    });
}

#[test]
fn a_receive_that_tokio_times_out_takes_no_later_message() {
    everywhere(2, |world| {
        let receive = world.start_recv(vec![0u8], None, None)?;
        let late = Runtime::new()?
            .block_on(async { tokio::time::timeout(Duration::from_millis(10), receive).await });
        assert!(late.is_err());
        world.barrier()?;
        world.send(&[7u8], 1 - world.rank(), 0)?;
        assert_eq!(world.recv_vec::<u8>(None, None)?.0, [7]);
        Ok(())
    });
}

#[test]
fn dropped_receives_leave_their_messages_in_order() {
    everywhere(2, |world| {
        let (other, lens) = (1 - world.rank(), [0, 8, 5000, LARGE, 100, LARGE]);
        let post = |tag| world.start_recv(vec![0u8; LARGE], other, tag);
        // Some are matched as they arrive, and some from the queue.
        let early = [post(1)?, post(3)?];
        world.barrier()?;
        let send = |(tag, &len)| world.start_send(pattern(len, tag), other, tag as u32);
        let sends = lens.iter().enumerate().map(send).collect::<tramline::Result<Vec<_>>>()?;
        world.probe(other, 5)?;
        drop((post(2)?, early, post(5)?, post(0)?));
        for (tag, len) in lens.into_iter().enumerate() {
            let (items, status) = world.recv_vec::<u8>(None, None)?;
            assert!(status.tag == tag as u32 && items == pattern(len, tag));
        }
        sends.into_iter().try_for_each(|send| send.wait().map(drop))?;
        world.barrier()?;

        // A receive that was posted later gets the message.
        let (first, second) = (post(7)?, post(7)?);
        world.send(&[9u8], other, 7)?;
        world.barrier()?;
        drop(first);
        assert_eq!(second.wait()?.0, [9]);
        Ok(())
    });
}

#[test]
fn collectives_overlap_as_futures_and_in_a_scope() {
    everywhere(3, |world| {
        let (own, each) = (pattern(LARGE, world.rank()), [0, 1, 2].map(|rank| pattern(LARGE, rank)));
        let gather = world.start_all_gather(own.clone())?;
        let sum = world.start_all_reduce(vec![world.rank(); 50_000], tramline::Sum)?;
        let (mut shared, mut least) = (own.clone(), [world.rank() + 1]);
        world.scope(|scope| {
            scope.broadcast(&mut shared, 2)?;
            scope.all_reduce(&mut least, tramline::Min)?;
            world.barrier()
        })?;
        assert!(shared == each[2] && least == [1]);
        let tokio = Runtime::new()?;
        let (sum, gather) = (tokio.spawn(sum), tokio.spawn(gather));
        assert!(tokio.block_on(sum)?? == vec![3; 50_000] && tokio.block_on(gather)?? == each.concat());
        Ok(())
    });
}

#[test]
fn a_persistent_request_is_awaited_again_and_again() {
    everywhere(2, |world| {
        let (tokio, other) = (Runtime::new()?, 1 - world.rank());
        let mut send = world.persistent_send(vec![0u8; LARGE], other, 0)?;
        let mut receive = world.persistent_recv(vec![0u8; LARGE], None, None)?;
        for round in 0..3 {
            send.items()?.copy_from_slice(&pattern(LARGE, round));
            send.start().and(receive.start())?;
            assert_eq!(tokio.block_on(&mut receive)?.source, other);
            tokio.block_on(&mut send)?;
            assert!(*receive.items()? == pattern(LARGE, round));
        }
        Ok(())
    });
}
