//! The compiler wrappers, build systems, a moved prefix, and other MPIs' launchers and programs.

use std::{env, fs};
use tramline_tests::*;

const ONE: &str = "Tramline: 1 ranks, 1 near, sum 0";
const TWO: &str = "Tramline: 2 ranks, 2 near, sum 1";

const CMAKE_PROJECT: &str = "cmake_minimum_required(VERSION 3.10)
project(job C CXX)
find_package(MPI 5.0 REQUIRED)
add_executable(c job.c)
add_executable(cpp job.cpp)
target_link_libraries(c MPI::MPI_C)
target_link_libraries(cpp MPI::MPI_CXX)
add_custom_target(run ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} 2 ./c COMMAND ./cpp DEPENDS c cpp VERBATIM)
";

const MESON_PROJECT: &str = "project('job', 'c', 'cpp')
foreach language : ['c', 'cpp']
    executable(language, 'job.' + language, dependencies: dependency('mpi', language: language, method: 'config-tool'))
endforeach
";

fn copy_sources() {
    for name in ["job.c", "job.cpp"] {
        fs::copy(format!("{}/tests/launch/job.c", root()), name).unwrap();
    }
}

/// Copies the prefix, runs `before`, and moves the copy to a path with a space. Later commands use that one.
fn move_prefix(before: fn()) {
    copy_sources();
    cmd("cp -a").arg(prefix()).arg("first").run();
    before();
    fs::rename("first", "new place").unwrap();
    let path = env::var("PATH").unwrap();
    export("PATH", format!("{}/new place/bin:{}", scratch(), path.split_once(':').unwrap().1));
}

pub fn cases(group: &Group) {
    let group = group.hosts(0).load(Load::Light).packages("cmake g++ make meson pkgconf");
    wrappers(&group);
    let group = group.named("moved prefix");
    group.case("a program from before the move", || {
        move_prefix(|| _ = run("first/bin/mpicc job.c -o early"));
        cmd("mpiexec -n 2 ./early").expect(0, TWO);
    });
    build_systems(&group);
    other_mpis(&group.python_package(MPICH));
}

fn moved(group: &Group, name: &str, body: fn()) {
    group.case(name, move || {
        move_prefix(|| ());
        body();
    });
}

fn wrappers(group: &Group) {
    group.case("show", || {
        cmd("mpicc -show").expect(0, format!("cc -I{0}/include -L{0}/lib *-lmpi_abi", prefix()))
    });
    group.case("no linking with -c", || {
        let said = format!(r#"ccache g++ -I{}/include -c "a b.cpp""#, prefix());
        cmd("TRAMLINE_CXX='ccache g++' mpicxx -show -c 'a b.cpp'").expect(0, said);
    });
    group.expect("version", 0, "*version*", cmd("mpicc -v"));
    group.case("a missing compiler", || {
        copy_sources();
        cmd("TRAMLINE_CC=nope mpicc job.c")
            .expect(127, format!("tramline: cannot run nope{REST}TRAMLINE_CC"));
    });
    group.case("itself as the compiler", || {
        copy_sources();
        cmd("TRAMLINE_CC=mpicc mpicc job.c").expect(2, format!("tramline: TRAMLINE_CC={REST}"));
    });
    group.case("mpicxx, in two steps", || {
        copy_sources();
        shell(format!("mpicxx {WARNINGS} -c job.cpp && mpicxx job.o -o two-steps && ./two-steps"))
            .expect(0, ONE);
    });
}

fn build_systems(group: &Group) {
    moved(group, "the line from -show", || {
        shell(r#"eval "$(mpicc -show job.c -o shown)" && ./shown"#).expect(0, ONE)
    });
    moved(group, "pkg-config", || {
        export("PKG_CONFIG_PATH", scratch() + "/new place/lib/pkgconfig");
        shell(r#"eval "cc job.c -o configured $(pkg-config --cflags --libs tramline)" && ./configured"#)
            .expect(0, ONE);
    });
    moved(group, "CMake", || {
        write("CMakeLists.txt", CMAKE_PROJECT);
        let said = format!("*new place/lib/libmpi_abi.so*{TWO}*{ONE}*");
        shell("cmake -B by-cmake && cmake --build by-cmake -t run").expect(0, said);
    });
    moved(group, "Meson", || {
        write("meson.build", MESON_PROJECT);
        let build =
            shell("meson setup by-meson && ninja -C by-meson && mpiexec -n 2 by-meson/c && by-meson/cpp");
        build.env("MPICC", "mpicc").env("MPICXX", "mpicxx").expect(0, format!("*{TWO}*{ONE}"));
    });
}

fn other_mpis(group: &Group) {
    moved(group, "under the launcher of MPICH", || {
        let mpiexec = quote(tools() + "/mpich/bin/mpiexec");
        cmd(format!("{mpiexec} -launcher fork -hosts 127.0.0.1 -localhost 127.0.0.1 -n 2 ./job"))
            .expect(0, TWO);
    });
    moved(group, "an MPICH program with an RPATH", || {
        let mpich = quote(tools() + "/mpich");
        run(format!(
            "cc job.c -o mpich -I{mpich}/include {mpich}/lib/libmpi.so.12 -Wl,-rpath,{mpich}/lib,--disable-new-dtags"
        ));
        cmd("mpiexec -n 2 ./mpich").expect(0, TWO);
    });
}
