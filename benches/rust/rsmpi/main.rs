#[path = "../measure.rs"]
mod measure;

use measure::{WINDOW, WORDS, measure};
use mpi::traits::*;
use mpi::{ffi, request::multiple_scope};

fn main() {
    let universe = mpi::initialize().unwrap();
    let world = universe.world();
    let (rank, other) = (world.rank() as usize, world.process_at_rank(1 - world.rank()));
    measure(rank, "latency", 2000, |number| {
        let mut item = 0u64;
        for _ in 0..1000 {
            if rank == 0 {
                other.send(&number);
            }
            other.receive_into_with_tag(&mut item, 0);
            if rank == 1 {
                other.send(&item);
            }
        }
        assert_eq!(item, number);
    });

    measure(rank, "stream", 100 * WINDOW, |number| {
        let mut items = [if rank == 0 { number } else { 0 }; WINDOW];
        for _ in 0..100 {
            multiple_scope(WINDOW, |scope, requests| {
                for item in &mut items {
                    requests.add(match rank {
                        0 => other.immediate_send(scope, &*item),
                        _ => other.immediate_receive_into_with_tag(scope, item, 0),
                    });
                }
                requests.wait_all(&mut Vec::with_capacity(WINDOW));
            });
            if rank == 0 {
                other.receive_into_with_tag(&mut [0u8; 0][..], 1);
            } else {
                other.send_with_tag(&[0u8; 0][..], 1);
            }
        }
        assert_eq!(items, [number; WINDOW]);
    });

    let words: Vec<u64> = (1..=WORDS as u64).collect();
    // SAFETY: the window has `WORDS` words, and is read only after the last fence.
    unsafe {
        let (mut memory, mut window, word) =
            (std::ptr::null_mut::<u64>(), std::mem::zeroed(), ffi::RSMPI_UINT64_T);
        let base = (&raw mut memory).cast();
        ffi::MPI_Win_allocate(
            8 * WORDS as ffi::MPI_Aint,
            8,
            ffi::RSMPI_INFO_NULL,
            world.as_raw(),
            base,
            &mut window,
        );
        measure(rank, "put", WORDS / 2, |_| {
            ffi::MPI_Win_fence(0, window);
            if rank == 0 {
                for (at, pair) in words.chunks_exact(2).enumerate() {
                    ffi::MPI_Put(pair.as_ptr().cast(), 2, word, 1, 2 * at as ffi::MPI_Aint, 2, word, window);
                }
            }
            ffi::MPI_Win_fence(0, window);
        });
        assert!(rank == 0 || std::slice::from_raw_parts(memory, WORDS) == words);
        ffi::MPI_Win_free(&mut window);
    }
}
