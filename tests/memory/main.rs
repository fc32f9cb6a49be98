//! At 128 ranks on one host, no rank that talks to two neighbours uses 4 MiB for Tramline.
//!
//! That is its anonymous memory and page tables beyond those of the same program without MPI, plus its share
//! of all mapped files and shared memory. The launcher and the kernel's own objects are not counted.

use tramline_tests::*;

const RANKS: usize = 128;

fn main() -> std::process::ExitCode {
    tramline_tests::main("memory", |group| {
        let group = group.program("tests/memory/ring.c", "mpicc -O1").env("TRAMLINE_INTERFACE", "lo");
        for provider in ["shm", "udp"] {
            group.provider(provider).case(provider, ring);
        }
    })
}

/// A line from the program: KiB of anonymous memory, page tables, files and shared memory.
fn parts(line: &str) -> [i64; 4] {
    let numbers: Vec<_> = line.split_whitespace().map(|number| number.parse().unwrap()).collect();
    numbers.try_into().unwrap()
}

fn ring() {
    cmd(format!("cc -O1 {WARNINGS} -DBARE -o bare")).arg(format!("{}/tests/memory/ring.c", root())).run();
    let bare = parts(&run("./bare"));
    let said = cmd(format!("mpiexec --timeout 120 -n {RANKS} ./ring")).timeout(150).run();
    let beyond_bare =
        |[anonymous, tables, files, shared]: [i64; 4]| [anonymous - bare[0], tables - bare[1], files, shared];
    let ranks: Vec<_> = said.lines().map(parts).map(beyond_bare).collect();
    assert_eq!(ranks.len(), RANKS);

    let total = |parts: &[i64; 4]| parts.iter().sum::<i64>();
    let mean = ranks.iter().map(total).sum::<i64>() / RANKS as i64;
    let largest @ [anonymous, tables, files, shared] = ranks.into_iter().max_by_key(total).unwrap();
    let max = total(&largest);
    println!("{RANKS} ranks: {mean} KiB on average, at most {max}");
    println!("that is {anonymous} anonymous, {tables} page tables, {files} files, {shared} shared");
    assert!(max > 0 && max < 4096);
}
