//! Compares our two binary interfaces with MPICH 5's headers: every constant, layout, prototype and symbol.
//! Then runs programs that were built with MPICH's compilers on our libraries.

use std::collections::BTreeSet;
use tramline_tests::*;

fn main() -> std::process::ExitCode {
    tramline_tests::main("abi", |group| {
        let group = group.packages("g++ binutils").python_package(MPICH);
        standard(&group.named("standard").load(Load::Light));
        mpich(&group.named("mpich").load(Load::Light));
        programs(&group);
    })
}

/// A file of MPICH's.
fn theirs(path: &str) -> String {
    format!("{}/mpich/{path}", tools())
}

fn their_header() -> String {
    theirs("include/mpi_abi.h")
}

fn our_header() -> String {
    prefix() + "/include/mpi.h"
}

fn standard_part() -> String {
    read(&our_header()).split("outside the standard ABI").next().unwrap().into()
}

type Lines = BTreeSet<String>;

fn constants(header: &str) -> Lines {
    capture(header, r"^\s*(?:#define )?(MPI_[A-Z0-9_]+)\s+[^ ;]").into_iter().collect()
}

fn functions(header: &str) -> Lines {
    capture(header, r"^\w+ (P?MPI_\w+)\(").into_iter().collect()
}

fn exported(library: &str) -> Lines {
    capture(&cmd("nm -D --defined-only").arg(library).run(), r"^\S+ \S+ (\S+)").into_iter().collect()
}

/// A line for each constant, with its name, value and type as a C++ compiler sees them.
fn values(header: &str, names: &Lines) -> Lines {
    // Unary plus makes an enumerator an int.
    let print = |name| format!("printf(\"{name} %ld %s\\n\", (long)({name}), typeid(+({name})).name());\n");
    let body: String = names.iter().map(print).collect();
    let source =
        format!("#include <cstdio>\n#include <typeinfo>\n#include \"{header}\"\nint main() {{\n{body}}}");
    cmd("g++ -w -DMPICH_SKIP_MPICXX -x c++ - -o values -I").arg(theirs("include")).input(source).run();
    run("./values").lines().map(String::from).collect()
}

fn layout(header: &str) -> Lines {
    cmd("gcc -o layout")
        .arg(format!("-DHEADER=\"{header}\""))
        .arg(format!("{}/tests/abi/layout.c", root()))
        .run();
    run("./layout").lines().enumerate().map(|(number, line)| format!("{number}: {line}")).collect()
}

/// The two lists are equal, and not suspiciously short.
#[track_caller]
fn same(min_lines: usize, wanted: &Lines, got: &Lines) {
    let (missing, extra) = (wanted - got, got - wanted);
    assert!(wanted == got, "missing: {missing:#?}\nnot expected: {extra:#?}");
    assert!(wanted.len() >= min_lines, "only {} were compared", wanted.len());
    eprintln!("ok: {} were compared", wanted.len());
}

fn standard(group: &Group) {
    group.case("names of constants", || {
        same(350, &constants(&read(&their_header())), &constants(&standard_part()))
    });
    group.case("values and types of constants", || {
        let names = constants(&read(&their_header()));
        same(350, &values(&their_header(), &names), &values(&our_header(), &names));
    });
    group.case("layouts", || same(20, &layout(&their_header()), &layout(&our_header())));
    group.case("names of functions", || {
        same(1300, &functions(&read(&their_header())), &functions(&standard_part()))
    });
    group.case("prototypes", || {
        // C refuses a second declaration that differs from the first.
        let ours = capture(&standard_part(), r"^((?:\w+ P?MPI_\w+|typedef \w+ \(MPI_\w+\))\(.*)");
        assert!(!ours.is_empty());
        cmd("gcc -std=c11 -Werror -fsyntax-only -x c - -include")
            .arg(their_header())
            .input(ours.join("\n"))
            .run();
    });
    for (name, compiler) in [("C89", "gcc -std=c89 -x c"), ("CXX98", "g++ -std=c++98 -x c++")] {
        group.case(format!("the header is {name}"), move || {
            cmd(format!("{compiler} -pedantic -Wshadow {WARNINGS} -fsyntax-only")).arg(our_header()).run();
        });
    }
    group.case("symbols", || {
        let mut wanted = functions(&read(&our_header()));
        wanted.extend(capture(&read(&our_header()), r"^extern \w+ \*(\w+);"));
        let mut found = exported(&(prefix() + "/lib/libmpi_abi.so.1"));
        found.retain(|name| !name.starts_with("tramline_"));
        same(1300, &wanted, &found);
    });
}

/// A decimal or hexadecimal number's low 32 bits.
fn in_32_bits(number: &str) -> u32 {
    number.strip_prefix("0x").map_or_else(|| number.parse(), |hex| i64::from_str_radix(hex, 16)).unwrap()
        as u32
}

fn mpich(group: &Group) {
    // The MPICH face has no header of ours, so its column of the table is what we compare.
    group.case("constants", || {
        let table = read(&format!("{}/bindings/c/table/constants.txt", root()));
        let (mut names, mut ours) = (Lines::new(), Lines::new());
        for row in capture(&table, "^([A-Z0-9].*)") {
            let fields: Vec<_> = row.split_whitespace().collect();
            if fields[2] != "-" {
                names.insert(format!("MPI_{}", fields[0]));
                ours.insert(format!("MPI_{} {}", fields[0], in_32_bits(fields[2])));
            }
        }
        let name_and_value = |line: &String| {
            let fields: Vec<_> = line.split(' ').collect();
            format!("{} {}", fields[0], in_32_bits(fields[1]))
        };
        same(350, &values(&theirs("include/mpi.h"), &names).iter().map(name_and_value).collect(), &ours);
    });
    group.case("symbols", || {
        let mut wanted = exported(&theirs("lib/libmpi.so.12"));
        wanted.retain(|name| {
            glob_matches("@(?(P)MPI_|MPIR_Dup_fn)*", name) && !glob_matches("*Status_*f08*", name)
        });
        same(1300, &wanted, &(&wanted & &exported(&(prefix() + "/lib/libmpi.so.12"))));
    });
}

/// These fail on MPICH itself, as they check our messages. So they also show which library was loaded.
fn programs(group: &Group) {
    let compiler = |name| format!("{} -Wl,--enable-new-dtags", quote(theirs(&format!("bin/{name}"))));
    for name in ["mpicc_abi", "mpicc"] {
        let suite = Suite {
            programs: "p2p matching requests rma callbacks bad_input sessions info",
            setups: &[("shm", "TRAMLINE_PROVIDER=shm")],
            ranks: &[1, 2],
            scale: Some(16),
            compiler: &compiler(name),
            ..Suite::default()
        };
        suite.add_to(&group.named(format!("built with {name}")));
    }
    let group = group.named("mpich").program("tests/abi/extensions.c", compiler("mpicc"));
    group.case("its own datatypes", || _ = run("mpiexec -n 2 ./extensions"));
}
