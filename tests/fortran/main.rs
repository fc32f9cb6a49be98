//! The three Fortran interfaces, `mpifort` and build systems, and Fortran programs built for other MPIs.

use std::collections::BTreeSet;
use std::fs;
use tramline_tests::*;

/// Each interface's name, and the flags that select it. `mpif.h` has no interfaces, so gfortran warns of
/// each routine that gets buffers of two types.
const MPIF_H: (&str, &str) = ("mpif.h", "-DMPIF_H -w");
const MPI: (&str, &str) = ("mpi", "-DUSE_MPI");
const F08: (&str, &str) = ("mpi_f08", "-DUSE_F08");
const LARGE: (&str, &str) = ("mpi_f08 with large counts", "-DUSE_F08 -DLARGE");

/// Functions of `mpi.h` that Fortran lacks, and those that only some of its interfaces have.
const C_ONLY: &str = "@(t_*|*_c2f|*_f2c|*_toint|*_fromint|status_c2f08|status_f082c)";
const MODULES_ONLY: &str = "status_@(f2f08|f082f)";
const BEFORE_F08: &str =
    "@(address|attr_*|keyval_*|errhandler_@(create|get|set)|type_@(hvector|hindexed|struct|extent|lb|ub))";
/// Large-count forms whose arguments have the kinds of the plain form's.
const NO_OVERLOAD: &str =
    "@(type_get_extent|type_get_true_extent|type_create_resized|file_get_type_extent)_c";

const CMAKE_PROJECT: &str = "cmake_minimum_required(VERSION 3.10)
project(job Fortran)
find_package(MPI 5.0 REQUIRED)
message(\"has: ${MPI_Fortran_HAVE_F77_HEADER} ${MPI_Fortran_HAVE_F90_MODULE} ${MPI_Fortran_HAVE_F08_MODULE}\")
add_executable(legacy legacy.f)
target_link_libraries(legacy MPI::MPI_Fortran)
";

const MESON_PROJECT: &str = "project('job', 'fortran')
executable('legacy', 'legacy.f', dependencies: dependency('mpi', language: 'fortran', method: 'config-tool'))
";

const LEGACY_SAYS: &str = " 2 1 0.50 T";

fn main() -> std::process::ExitCode {
    tramline_tests::main("fortran", |group| {
        let group = group.packages("gfortran binutils").load(Load::Light).env("TRAMLINE_INTERFACE", "lo");
        every_function(&group.named("every function"));
        corners(&group);
        builds(&group.named("builds").packages("cmake make meson"));
        other_mpis(&group.named("built for"));
    })
}

/// A file of this folder, as a word for a command.
fn source(name: &str) -> String {
    quote(format!("{}/tests/fortran/{name}", root()))
}

fn build(compiler: &str, arguments: &str) {
    cmd(format!("{compiler} {WARNINGS} -ffree-line-length-none {arguments} -o program")).timeout(180).run();
}

fn passes() {
    for provider in ["shm", "udp"] {
        cmd("mpiexec -n 2 ./program").env("TRAMLINE_PROVIDER", provider).expect(0, "all passed");
    }
}

/// The program calls each function that `mpi.h` declares and the interface has, under this prefix.
fn calls_all(interface: (&str, &str), prefix: &str) {
    let is_had = |name: &String| match interface {
        _ if glob_matches(C_ONLY, name) => false,
        LARGE => name.ends_with("_c") && !glob_matches(NO_OVERLOAD, name),
        _ if name.ends_with("_c") => false,
        F08 => !glob_matches(BEFORE_F08, name),
        _ => interface == MPI || !glob_matches(MODULES_ONLY, name),
    };
    let header = read(&(tramline_tests::prefix() + "/include/mpi.h")).to_lowercase();
    let wanted: BTreeSet<_> = capture(&header, r"^\w+ mpi_(\w+)\(").into_iter().filter(is_had).collect();
    let symbol = format!(r" U (?:tramline_)?{prefix}_(\w+?)(?:_f08|_f08ts)?_?$");
    let missing = &wanted - &capture(&run("nm program"), &symbol).into_iter().collect();
    assert!(
        wanted.len() > 140 && missing.is_empty(),
        "of {}, these are not called: {missing:?}",
        wanted.len()
    );
}

fn every_function(group: &Group) {
    for interface @ (name, flags) in [MPIF_H, MPI, F08, LARGE] {
        group.case(name, move || {
            build("mpifort", &format!("{flags} {}", source("every.F90")));
            calls_all(interface, "mpi");
            passes();
            cmd("mpiexec -n 2 ./program abort").expect(7, "*");
        });
    }
    for interface @ (name, flags) in [MPI, F08, LARGE] {
        group.named("as PMPI").case(name, move || {
            let text = run(format!("mpifort -E -P {flags} {}", source("every.F90")));
            let called = regex_lite::Regex::new(r"(call +|= )(MPI_[A-Z0-9a-z_]+\()").unwrap();
            write("every.f90", &*called.replace_all(&text, "${1}P$2"));
            build("mpifort", "every.f90");
            calls_all(interface, "pmpi");
            passes();
        });
    }
}

fn corners(group: &Group) {
    group.case("array sections", || {
        build("mpifort", &format!("-O1 -DUSE_F08 {}", source("sections.F90")));
        passes();
    });
    for (name, flags) in [MPIF_H, ("mpi", "-DUSE_MPI -w"), F08] {
        group.named("a program replaces routines").case(name, move || {
            build("mpifort", &format!("-O2 {flags} {}", source("profiled.F90")));
            passes();
        });
    }
    for (name, flags) in [MPIF_H, MPI, F08] {
        group.named("ULFM").case(name, move || {
            build("mpifort", &format!("{flags} {}", source("ulfm.F90")));
            passes();
        });
    }
    group.case("with C", || {
        run(format!("mpicc {WARNINGS} -c {}", source("mixed.c")));
        build("mpifort", &format!("-DUSE_MPI {} mixed.o", source("mixed.F90")));
        passes();
    });
}

fn builds(group: &Group) {
    for flags in ["", "-fdefault-real-8", "-fsecond-underscore -no-pie"] {
        group.named("fixed form").case(format!("with flags {flags}"), move || {
            run(format!("mpif77 {flags} {} -o legacy", source("legacy.f")));
            cmd("mpiexec -n 2 ./legacy").expect(0, LEGACY_SAYS);
        });
    }
    group.case("mpif.h is standard in both source forms", || {
        for name in ["fixed.f", "free.f90"] {
            write(name, "      PROGRAM P\n      IMPLICIT NONE\n      INCLUDE 'mpif.h'\n      END\n");
            cmd("mpif90 -std=f95 -pedantic -Wall -Werror -fsyntax-only").arg(name).expect(0, "");
        }
    });
    group.case("another compiler", || {
        let said = format!("flang -O1 -I{0}/include -L{0}/lib *-ltramline_fortran -lmpi_abi", prefix());
        cmd("TRAMLINE_FC='flang -O1' mpifort -show").expect(0, said);
        cmd("TRAMLINE_FC=mpif90 mpifort a.f").expect(2, format!("tramline: TRAMLINE_FC={REST}gfortran"));
    });
    group.case("the other names for C and C++", || {
        fs::copy(format!("{}/tests/launch/job.c", root()), "job.c").unwrap();
        let folder = quote(prefix());
        for compiler in ["mpic++", "mpiCC"] {
            cmd(format!("{compiler} -show")).expect(0, "c++ *-lmpi_abi");
        }
        run(format!("cc job.c -I{folder}/include -L{folder}/lib -lmpi -o job"));
        cmd("mpiexec -n 2 ./job").expect(0, "Tramline: 2 ranks*");
    });
    let project = |name, text| {
        write(name, text);
        run(format!("cp {} .", source("legacy.f")));
    };
    group.case("CMake", move || {
        project("CMakeLists.txt", CMAKE_PROJECT);
        let build = shell("cmake -B out && cmake --build out && mpiexec -n 2 out/legacy").timeout(180);
        build.expect(0, format!("*has: TRUE TRUE TRUE*{LEGACY_SAYS}"));
    });
    group.case("Meson", move || {
        project("meson.build", MESON_PROJECT);
        let build = shell("meson setup out && ninja -C out && mpiexec -n 2 out/legacy").timeout(180);
        build.expect(0, format!("*{LEGACY_SAYS}"));
    });
}

/// The same test, with Debian's modules and libraries of another MPI, as far as that has the functions.
fn other_mpis(group: &Group) {
    let lib = format!("{}/debian/usr/lib/{}-linux-gnu", tools(), std::env::consts::ARCH);
    let include = format!("{}/debian/usr/include/{}-linux-gnu/mpich", tools(), std::env::consts::ARCH);
    let mpich = format!("-DSTANDARD=40 -I{include} -L{lib} -l:libmpichfort.so.12 -l:libmpich.so.12");
    let libraries =
        ["_usempif08", "_usempi_ignore_tkr", "_mpifh", ""].map(|name| format!("-l:libmpi{name}.so.40"));
    let openmpi =
        format!("-DSTANDARD=31 -I{lib}/fortran/gfortran-mod-15/openmpi -L{lib} {}", libraries.join(" "));
    for (mpi, package, theirs, interfaces) in [
        ("MPICH", "libmpich-dev", mpich, &[MPI, F08, LARGE][..]),
        ("Open MPI", "libopenmpi-dev", openmpi, &[MPI, F08]),
    ] {
        for &(name, flags) in interfaces {
            // Binding at once shows every symbol that our library lacks.
            let link = format!("{theirs} -Wl,--allow-shlib-undefined,-z,now");
            group.named(mpi).unpacked(package).case(name, move || {
                build(
                    "gfortran",
                    &format!("-w -fallow-argument-mismatch {flags} {} {link}", source("every.F90")),
                );
                passes();
            });
        }
    }
}
