//! Ranks that never talked to a peer that is cut off must not wait for ever.

use std::time::Duration;

use tramline_datatype::Buf;
use tramline_runtime::{Class, Group, Mode, create};
use tramline_sim::{Passage, Plan, seeds};

use crate::{job, meet};

fn plan(seed: u64, ranks: u32, carries: fn(Passage) -> bool) -> Plan {
    Plan { carries, peer_timeout: Duration::from_secs(2), ..Plan::calm(seed, ranks) }
}

#[test]
fn a_collective_with_ranks_that_are_cut_off_fails_on_every_rank() {
    let cuts: [fn(Passage) -> bool; 3] = [
        |p| p.from != 3 && p.to != 3,
        |p| ![p.from, p.to].iter().any(|host| (1..4).contains(host)),
        // Only one link is broken, so both of its ends can still be heard by the rest.
        |p| p.from + p.to != 1,
    ];
    for seed in seeds(12) {
        job(plan(seed, [4, 5, 9, 23][seed as usize % 4], cuts[seed as usize % 3]), |_, runtime| {
            let error = runtime.world().collectively(create::dup).err().expect("no rank can finish");
            assert_eq!(error.class(), Class::ProcFailed, "{error}");
        });
    }
}

#[test]
fn the_others_go_on_among_themselves() {
    job(plan(0, 8, |p| p.from != 7 && p.to != 7), |process, runtime| {
        let world = runtime.world();
        assert_eq!(world.barrier().unwrap_err().class(), Class::ProcFailed);
        let living = Group::new((0..7).collect());
        if process.rank < 7 {
            runtime.block_on(create::among(&world, &living, 0)).unwrap().unwrap().barrier().unwrap();
        }
    });
}

#[test]
fn a_receive_or_a_probe_from_a_stranger_that_is_cut_off_fails() {
    for is_probe in [false, true] {
        job(plan(0, 2, |_| false), move |process, runtime| {
            let world = runtime.world();
            if process.rank == 0 {
                let result =
                    if is_probe { world.probe(1, 0) } else { unsafe { world.recv(&Buf::EMPTY, 1, 0) } };
                assert_eq!(result.unwrap_err().class(), Class::ProcFailed);
            }
        });
    }
}

#[test]
fn a_rank_that_is_reported_but_can_be_reached_still_gets_messages() {
    job(plan(0, 3, |p| p.from + p.to != 1), |process, runtime| {
        let world = runtime.world();
        assert_eq!(world.collectively(create::dup).err().unwrap().class(), Class::ProcFailed);
        meet(process, runtime);
        match process.rank {
            2 => (0..2).for_each(|to| unsafe { world.send(&Buf::EMPTY, to, 0, Mode::Synchronous) }.unwrap()),
            _ => _ = unsafe { world.recv(&Buf::EMPTY, 2, 0) }.unwrap(),
        }
    });
}
