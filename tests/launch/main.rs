//! The installed commands: on one host, on several, under Slurm, and with build systems and other MPIs.

mod builds;
mod hosts;
mod local;
mod mpirun;
mod options;
mod slurm;
mod ssh;
mod tree;

fn main() -> std::process::ExitCode {
    tramline_tests::main("commands", |group| {
        let group = group.program("tests/launch/job.c", "mpicc");
        slurm::cases(&group.named("slurm"));
        mpirun::cases(&group.named("mpirun"));
        hosts::cases(&group.named("hosts"));
        ssh::cases(&group.named("ssh"));
        tree::cases(&group.named("tree"));
        local::cases(&group.named("local"));
        options::cases(&group.named("options"));
        builds::cases(&group.named("builds"));
    })
}
