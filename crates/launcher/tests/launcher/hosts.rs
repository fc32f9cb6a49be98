//! Lists of hosts.

use tramline_launcher::hosts::{Host, merged, parse_file, parse_list, parse_slurm};

fn shown(hosts: Result<Vec<Host>, String>) -> String {
    merged(&hosts.unwrap())
        .iter()
        .map(|host| format!("{}={}", host.name, host.slots))
        .collect::<Vec<_>>()
        .join(" ")
}

#[test]
fn a_hostfile_reads_the_same_however_it_was_saved() {
    for text in [
        "a:2\nb\nc:3\n",
        "a slots=2\nb\nc slots=3 max_slots=8",
        "\u{feff}a:2\r\nb\r\nc:3\r\n",
        "a:2\rb\rc:3\r",
        "# rack 1\n\n\ta\tslots = 2  # old\n b \n#d\nc : 3\n\n",
        "a\nb\nA\nc\nc:2\nd slots=0\n",
        "a 2\nb:1\nc\u{a0}max-slots=3\n",
    ] {
        assert_eq!(shown(parse_file(text)), "a=2 b=1 c=3", "{text:?}");
    }
}

#[test]
fn a_bad_line_is_named_by_number() {
    for line in
        ["b:x", "b:-1", "b:", "b slots=2 slots=3", "b colour=red", "-oProxyCommand=x", "b;c", "b c", ":2"]
    {
        let why = parse_file(&format!("a\r\n\r\n{line}\r\n")).unwrap_err();
        assert!(why.starts_with("line 3: "), "{line}: {why}");
    }
    assert!(parse_file("# nothing\n").unwrap_err().contains("no host"));
}

#[test]
fn lists_take_addresses_and_users() {
    assert_eq!(
        shown(parse_list("me@a:2, 10.0.0.1,fd00::1,[fd00::2]:3,")),
        "me@a=2 10.0.0.1=1 fd00::1=1 fd00::2=3"
    );
}

#[test]
fn slurm_allocations_are_expanded() {
    assert_eq!(shown(parse_slurm("n[08-10,3],gpu", "2(x3),1,4")), "n08=2 n09=2 n10=2 n3=1 gpu=4");
    assert_eq!(shown(parse_slurm("r[1-2]n[9-10]b", "1(x4)")), "r1n9b=1 r1n10b=1 r2n9b=1 r2n10b=1");
    for (nodes, tasks) in [
        ("n[2-1]", "1"),
        ("n[1", "1"),
        ("n[0-99999999999]", "1"),
        ("a,b", "1"),
        ("a", "1(x4000000000)"),
        ("a", ""),
    ] {
        assert!(parse_slurm(nodes, tasks).is_err(), "{nodes} {tasks}");
    }
}
