use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use tramline::{ErrorKind, Strided};

use crate::{LARGE, everywhere, pattern};

#[test]
fn every_length_arrives_whole_and_in_order() {
    everywhere(2, |world| {
        for len in [0, 1, 47, 4096, 70_001, LARGE] {
            if world.rank() == 0 {
                world.send(&pattern(len, len), 1, 3)?;
                world.send(&Strided::new(&pattern(3 * len, len), len, 2, 3)?, 1, 4)?;
            } else {
                assert!(world.recv_vec::<u8>(None, None)?.0 == pattern(len, len));
                let (mut got, mut expected) = (vec![0u8; 3 * len], pattern(3 * len, len));
                assert_eq!(world.recv(&mut Strided::new_mut(&mut got, len, 2, 3)?, 0, None)?.tag, 4);
                expected.chunks_mut(3).for_each(|block| block[2] = 0);
                assert!(got == expected);
            }
        }
        Ok(())
    });
}

#[test]
fn a_wrong_receive_names_the_sender_and_writes_nothing_outside() {
    everywhere(2, |world| {
        let value = BTreeMap::from([("key".to_owned(), vec![1.5, 2.5])]);
        if world.rank() == 1 {
            world.send(&[1u8; 5], 0, 0)?;
            world.send(&vec![2u8; LARGE], 0, 0)?;
            return Ok(world.send_value(&value, 0, 0)?);
        }
        let error = world.recv_vec::<u32>(None, None).unwrap_err();
        assert_eq!((error.kind(), error.peer()), (ErrorKind::InvalidData, Some(1)));
        assert_eq!(world.recv_vec::<u8>(None, None)?.0, [1; 5]);
        let mut room = [0u8; 4];
        let error = world.recv(&mut room[..2], None, None).unwrap_err();
        assert_eq!((error.kind(), error.peer(), room), (ErrorKind::Truncated, Some(1), [2, 2, 0, 0]));
        assert_eq!(world.recv_value::<BTreeMap<String, Vec<f64>>>(1, 0)?.0, value);
        Ok(())
    });
}

#[test]
fn a_timeout_wakes_a_sleeper_and_loses_nothing() {
    everywhere(2, |world| {
        let (mut item, pause, start) = ([0u32], Duration::from_millis(50), Instant::now());
        assert_eq!(world.recv_timeout(&mut item, None, None, pause).unwrap_err().kind(), ErrorKind::TimedOut);
        assert!(start.elapsed() >= pause);
        world.barrier()?;
        for round in 0..200 {
            world.send(&[round], 1 - world.rank(), 0)?;
            while let Err(error) = world.recv_timeout(&mut item, None, None, Duration::ZERO) {
                assert_eq!(error.kind(), ErrorKind::TimedOut);
            }
            assert_eq!(item, [round]);
        }
        Ok(())
    });
}

#[test]
fn ndarray_views_go_in_logical_order() {
    use ndarray::{Array3, s};
    everywhere(2, |world| {
        let cube = Array3::from_shape_fn((40, 50, 60), |(x, y, z)| (x * 50 + y) * 60 + z);
        let views = [cube.view(), cube.t(), cube.slice(s![..;-3, 1..2, 5..]), cube.slice(s![0..0, ..;2, ..])];
        for view in views {
            let (other, mut flat) = (1 - world.rank(), vec![0usize; view.len()]);
            world.send_recv(&view, other, &mut flat, other, 0)?;
            assert!(flat.iter().eq(&view));
            let (x, y, z) = view.dim();
            let mut wide = Array3::<usize>::zeros((x, y, 2 * z));
            world.send_recv(&view, other, &mut wide.slice_mut(s![.., ..;-1, ..;2]), other, 0)?;
            assert!(wide.slice(s![.., ..;-1, ..;2]) == view && wide.sum() == view.sum());
        }
        Ok(())
    });
}
