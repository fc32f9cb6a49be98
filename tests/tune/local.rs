//! `tramline tune` and profiles, on one host.

use crate::{ECHO, Home, goes};
use std::fs;
use std::path::Path;
use tramline_tests::*;

const QUICK_TUNE: &str = "env TRAMLINE_PROVIDER=shm tramline tune --seconds 0";
/// By default a rank tries both ways, so it may be listed twice.
const RENDEZVOUS: &str = "shm @(direct|pipelined),shm @(direct|pipelined)*(,shm pipelined)";

/// A home that has a profile, and beside it other profiles, of which only `never` and `always` are good.
fn tuned_home() -> Home {
    let home = Home::new();
    fs::create_dir_all(Path::new(&home.profile).parent().unwrap()).unwrap();
    home.write_profile(&home.profile, "shm.eager_limit = 256K\nudp.eager_limit = 128K");
    home.write_profile("never", "shm.single_copy_from = never");
    home.write_profile("always", "shm.single_copy_from = 0");
    let good = read(&home.profile) + "\n";
    write("short", &good[..30]);
    write("newer", good.replace("version = 1", "version = 2"));
    write("foreign", "version = 1\nmachine = other\n");
    run("mkfifo pipe");
    home
}

fn tuned(group: &Group, name: impl std::fmt::Display, body: impl FnOnce(Home) + 'static) {
    group.case(name, || body(tuned_home()));
}

fn on_one_cpu() -> String {
    format!("taskset -c {}", allowed_cpus().split([',', '-']).next().unwrap())
}

pub fn cases(group: &Group) {
    let group = group.env("TRAMLINE_INTERFACE", "lo");
    tuning(&group);
    using(&group);
    ignoring(&group.named("ignored"));
}

fn tuning(group: &Group) {
    group.case("one round proves nothing", || {
        let home = Home::new();
        let said = format!(
            "shm, on this host*1M*shm.eager_limit: default 64K, best *% slower*udp, within this host*\
            nothing stored: loopback*needs two hosts*The profile is {}/.config/tramline/*",
            scratch()
        );
        cmd("TRAMLINE_PROVIDER=shm,udp tramline tune --seconds 0").expect(0, said);
        cmd("grep -vE '^#|= auto$|^version = 1$|^machine = '").arg(home.profile).expect(1, "");
    });
    tuned(group, "crowded ranks store nothing", |_| {
        cmd(format!("{} {QUICK_TUNE}", on_one_cpu()))
            .expect(0, "*nothing stored: the two ranks did not have*");
    });
    tuned(group, "tune replaces a newer profile, and keeps it", |_| {
        run("cp newer original");
        let said = format!("*has version 2{REST} it is now {}/newer*.old*", scratch());
        cmd(QUICK_TUNE).env("TRAMLINE_PROFILE", "newer").expect(0, said);
        shell("cmp original newer*.old").expect(0, "");
    });
    tuned(group, "tune leaves a pipe alone", |_| {
        let said = "*cannot write the profile pipe: it is not a regular file";
        cmd(QUICK_TUNE).env("TRAMLINE_PROFILE", "pipe").expect(1, said);
    });
    tuned(group, "nowhere to store", |_| {
        cmd(QUICK_TUNE)
            .env("TRAMLINE_PROFILE", "none")
            .expect(2, "tramline: TRAMLINE_PROFILE=none leaves nowhere*");
    });
    tuned(group, "one host", |_| cmd("tramline tune -hosts a").expect(2, "tramline: *name two hosts*"));
    tuned(group, "a wrong time", |_| {
        cmd("tramline tune --seconds nan").expect(2, "tramline: *seconds from 0 to 3600*")
    });
}

fn using(group: &Group) {
    group.case("no profile, no word", || {
        Home::new();
        cmd("mpiexec -n 2 ./job").expect(0, "Tramline: 2 ranks, 2 near, sum 1");
    });
    tuned(group, "info", |home| {
        cmd("tramline info")
            .expect(0, format!("*Profile*{}*shm.eager_limit = 256K*networks = auto*", home.profile));
    });
    tuned(group, "XDG_CONFIG_HOME", |_| {
        let folder = scratch() + "/else";
        cmd("tramline info")
            .env("XDG_CONFIG_HOME", &folder)
            .expect(0, format!("*would write {folder}/tramline/*"));
    });
    for (name, ways, arguments) in [
        ("a job uses the profile", "shm eager,shm eager", "-n 2".into()),
        ("a setting outranks the profile", RENDEZVOUS, "-n 2 -x TRAMLINE_EAGER_LIMIT=64K".into()),
        ("none", RENDEZVOUS, "-n 2 -x TRAMLINE_PROFILE=none".into()),
        ("a rank without the profile", RENDEZVOUS, format!("{ECHO} : -env TRAMLINE_PROFILE none")),
        ("no single copy", "shm pipelined,shm pipelined", "-n 2 -x TRAMLINE_PROFILE=never".into()),
        (
            "no single copy for one rank",
            "shm direct,shm pipelined",
            format!("-env TRAMLINE_PROFILE always {ECHO} : -env TRAMLINE_PROFILE never"),
        ),
    ] {
        tuned(group, name, move |_| {
            if cpu_count() < 2 {
                skip("a profile's values for shm need two processors");
            }
            goes(ways, &format!("{arguments} {ECHO}"));
        });
    }
    tuned(group, "the limit of a network", |_| {
        goes("udp eager,udp eager", &format!("-n 2 -x TRAMLINE_PROVIDER=udp {ECHO}"));
    });
    tuned(group, "crowded ranks keep the defaults", |_| {
        goes(RENDEZVOUS, &format!("-n 2 {} {ECHO}", on_one_cpu()))
    });
}

fn ignoring(group: &Group) {
    for (file, reason) in [
        ("short", format!("is damaged: {REST}")),
        ("newer", format!("has version 2{REST}")),
        ("foreign", format!("is for another machine{REST}")),
        ("job", format!("is damaged: {REST}")),
        ("pipe", "is not a regular file".into()),
        ("missing", format!("cannot be read: No such file{REST}")),
    ] {
        tuned(group, file, move |_| {
            let warning = format!(
                "tramline: rank 0: warning: on {REST}, the profile {file} {reason}; it is ignored{REST}"
            );
            let job = shell("mpiexec -n 3 ./job 2>&1 >out && cat out").env("TRAMLINE_PROFILE", file);
            job.expect(0, format!("{warning}\nTramline: 3 ranks, 3 near, sum 3"));
        });
    }
    tuned(group, "info names it", |_| {
        cmd("TRAMLINE_PROFILE=newer tramline info").expect(0, "*ignored: the profile newer has version 2*");
    });
}
