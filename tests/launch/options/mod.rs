//! The effect of each row of the table of options in docs/launching.md.

mod binding;
mod files;
mod hardware;
mod placement;
mod refusals;
mod streams;
mod variables;

use tramline_tests::hosts::RSH;
use tramline_tests::*;

/// Makes `ssh` on the PATH the cluster's remote shell. It logs its arguments, but for the last, in `ssh.log`.
fn install_remote_shell(name: &str) {
    let log = format!("{}/{name}.log", scratch());
    run("mkdir -p bin");
    let script = format!(
        r#"words=; while [ $# -gt 2 ]; do words="$words$1 "; shift; done
        echo "$words$1" >>{log}; exec {RSH} "${{1#*@}}" "$2""#
    );
    write_script(&format!("bin/{name}"), script);
    export("PATH", format!("{}/bin:{}", scratch(), std::env::var("PATH").unwrap()));
}

/// Runs a line of bash, in which `$SHOW` is a program that prints `text`. Checks what the ranks print, in their
/// order and with spaces between.
fn shows(text: &str, line: &str, expected: &str) {
    write_script("show", format!(r#"echo "$PMI_RANK" {text}"#));
    let job = shell(format!("{{ {line}; }} 2>&1 | sort -n | cut -d' ' -f2- | xargs"));
    job.env("SHOW", scratch() + "/show").expect(0, expected);
}

pub fn cases(group: &Group) {
    let cluster = group.hosts(3).load(Load::Light);
    placement::cases(&cluster.named("placement"));
    variables::cases(&cluster.named("variables"));
    streams::cases(&cluster.named("streams"));
    hardware::cases(&cluster.named("hardware"));
    binding::cases(&group.named("binding"));
    files::cases(&group.named("files").load(Load::Light));
    refusals::cases(&group.named("refusals").load(Load::Light));
}
