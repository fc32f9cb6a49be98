//! The files that the launcher reads give the same job however they were saved.

use tramline_tests::*;

pub fn cases(group: &Group) {
    for (name, line, text, hosts) in [
        ("hostfile", "mpiexec -f file true", "a slots=2 max_slots=2\nb:1 user=me\n", "a a me@b"),
        ("rank file", "mpiexec -rf file true", "rank 0=b slot=0\nrank 1=a slot=0:0\n", "b a"),
        ("programs", "mpiexec --app file", "-n 1 -host b true\n-n 2 \\\n-host a true\n", "b a a"),
        ("PBS", "PBS_NODEFILE=file mpiexec true", "a\nb\na\n", "a b a"),
        ("Grid Engine", "PE_HOSTFILE=file mpiexec true", "a 2 q UNDEFINED\nb 1 q UNDEFINED\n", "a a b"),
    ] {
        group.case(name, move || {
            for saved in [
                text.into(),
                text.trim_end().into(),
                format!("\u{feff}{}", text.replace('\n', "\r\n")),
                text.replace('\n', "\r"),
                format!("# it's a comment\n\n  {}\n\n", text.replace(' ', " \t").replace('\n', " \n")),
            ] {
                write("file", saved);
                let plan = run(line.replace("mpiexec", "mpiexec --do-not-launch"));
                check(capture(&plan, r"on (\S+)").join(" "), hosts);
            }
        });
    }
}
