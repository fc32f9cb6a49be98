//! `tramline bench`: on one host and on several, against MPICH and against MPIs that misbehave. These tests
//! check what is reported, never how fast anything is.

mod hosts;
mod local;

use tramline_tests::{Load, cmd};

fn main() -> std::process::ExitCode {
    tramline_tests::main("bench", |group| {
        let group = group.packages("jq libxml2-utils").python_package(tramline_tests::MPICH);
        hosts::cases(&group.named("hosts").hosts(2).load(Load::Light));
        local::cases(&group.named("local"));
    })
}

/// What a jq filter makes of the results in a folder.
fn query(folder: &str, filter: &str) -> String {
    cmd("jq -r").arg(filter).arg(format!("{folder}/results.json")).run()
}
