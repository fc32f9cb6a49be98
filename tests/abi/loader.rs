//! How `mpiexec` gets a program onto Tramline, and what it says when it cannot.

use crate::*;
use std::fs;

const TWO: &str = "Tramline: 2 ranks, 2 near, sum 1";

/// Loads the library that its argument names, and runs that one's `main`.
const HOST: &str = r#"#include <dlfcn.h>
#include <stdio.h>
int main(int argc, char **argv) {
    void *library = dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL);
    if (!library) return puts(dlerror()), 1;
    if (argc > 2) return puts(dlsym(library, "tramline_face")), 0;
    return ((int (*)(int, char **))dlsym(library, "main"))(1, argv);
}"#;

const PROFILER: &str = r#"#include <mpi.h>
#include <stdio.h>
int MPI_Init(int *argc, char ***argv) { return puts("profiled"), PMPI_Init(argc, argv); }"#;

/// Each MPI's folder in [`tools`], its library, and our name for its interface.
const FAMILIES: [(&str, &str, &str); 2] =
    [("mpich", "libmpi.so.12", "MPICH ABI"), ("openmpi", "libmpi.so.40", "Open MPI ABI")];

fn job() -> String {
    read(&format!("{}/tests/launch/job.c", root()))
}

/// The flags that link with another MPI by an `RPATH`, which outranks the library path.
fn against(family: &str) -> String {
    let home = quote(format!("{}/{family}", tools()));
    format!("-I{home}/include -L{home}/lib -lmpi -Wl,--disable-new-dtags,-rpath,{home}/lib")
}

fn build(source: impl AsRef<str>, command: impl AsRef<str>) {
    let (compiler, flags) = command.as_ref().split_once(' ').unwrap();
    cmd(format!("{compiler} -x c - -x none {flags}")).input(source.as_ref()).run();
}

pub fn cases(group: &Group) {
    for (family, library, face) in FAMILIES {
        redirection(&group.named(family), family, library, face);
    }
    group.case("the name that MVAPICH has", || {
        build("int MPI_Init;", "cc -shared -o libmpi.so.0 -Wl,-soname,libmpi.so.0");
        build(HOST, "cc -o host -Wl,--disable-new-dtags,-rpath,.");
        cmd("mpiexec ./host libmpi.so.0 face").expect(0, "MPICH ABI");
    });
    group.case("a program is left on its own MPI", || {
        build(job(), format!("cc -o job {}", against("mpich")));
        cmd("UCX_TLS=self,sm FI_PROVIDER=shm mpiexec --own-mpi -n 2 ./job")
            .expect(0, "MPICH: 2 ranks, 2 near, sum 1");
    });
    group.case("a profiler with our own compiler", || {
        build(job(), "mpicc -o job");
        build(PROFILER, "mpicc -shared -fPIC -o profiler.so");
        cmd("LD_PRELOAD=./profiler.so mpiexec --preload ./job").expect(0, "profiled\nTramline: 1 ranks*");
    });
    group.packages("valgrind").case("Valgrind finds a program's fault, and no other", || {
        build("#include <stdlib.h>\nint main(void) { char *freed = malloc(1); free(freed); return *(volatile char *)freed; }", "cc -w -o job");
        cmd("mpiexec valgrind -q --error-exitcode=9 true").expect(0, "");
        cmd("mpiexec valgrind -q --error-exitcode=9 ./job").expect(9, "*Invalid read of size 1*");
    });
    group.case("a prefix too long for LD_AUDIT", || {
        let long = "p".repeat(250);
        cmd("cp -a").arg(prefix()).arg(&long).run();
        build(job(), format!("cc -o job {}", against("mpich")));
        cmd(format!("{long}/bin/mpiexec -n 2 ./job")).expect(0, TWO);
    });
    warnings(group);
    static_tls(group);
    for when in ["before", "after"] {
        group.program("tests/abi/gpu.c", "mpicc").case(
            format!("a GPU library loaded {when} MPI starts"),
            move || {
                build("int driver;", "cc -shared -o libcuda.so.1");
                cmd(format!("mpiexec -n 2 ./gpu ./libcuda.so.1 {when}")).expect(0, "");
            },
        );
    }
}

fn redirection(group: &Group, family: &'static str, library: &'static str, face: &'static str) {
    group.case("despite an RPATH, a wrapper and a profiler", move || {
        build(job(), format!("cc -o job {}", against(family)));
        cmd("mpiexec -n 2 ./job").expect(0, TWO);
        cmd("mpiexec -n 2 sh -c 'LD_LIBRARY_PATH=/none ./job'").expect(0, TWO);
        build(PROFILER, format!("cc -shared -fPIC -o profiler.so {}", against(family)));
        cmd("mpiexec --preload -x LD_PRELOAD=./profiler.so ./job").expect(0, "profiled\nTramline: 1 ranks*");
    });
    group.case("loaded late, by any of its names", move || {
        build(HOST, "cc -o host -Wl,--disable-new-dtags,-rpath,.");
        build(job(), format!("cc -shared -fPIC -o job.so {}", against(family)));
        cmd("mpiexec -n 2 ./host ./job.so").expect(0, TWO);
        let (full, in_wheel) = (format!("{library}.3.4"), library.replace(".so", "-1a2b3c4d.so") + ".3");
        for name in [&full, &in_wheel] {
            build("int MPI_Init;", format!("cc -shared -o {name}"));
        }
        std::os::unix::fs::symlink(&full, "libmpi.so").unwrap();
        for name in
            ["libmpi.so", "./libmpi.so", &full, &in_wheel, &format!("{}/{family}/lib/{library}", tools())]
        {
            cmd("mpiexec ./host").arg(name).arg("face").expect(0, face);
        }
    });
}

fn warnings(group: &Group) {
    group.case("a rank on an unknown MPI is named", || {
        build("int PMPI_Init(void) { return 0; }", "cc -shared -o libother.so");
        build("int PMPI_Init(void); int main(void) { return PMPI_Init(); }", "cc -o job ./libother.so");
        let said =
            "tramline: warning: rank 1 is NOT running on Tramline: ./libother.so is another MPI*--own-mpi";
        cmd("mpiexec true : ./job").expect(0, said);
        cmd("mpiexec --own-mpi ./job").expect(0, "");
    });
    group.case("a static Open MPI is refused", || {
        build(
            r#"const char *text = "help-mpi-runtime.txt"; int main(void) { return 0; }"#,
            "cc -static -s -o job",
        );
        let said = "./job has Open MPI linked in statically*link it dynamically*";
        cmd("mpiexec -n 2 ./job").expect(2, format!("tramline: {said}"));
        cmd("mpiexec -n 2 nice -n 1 ./job").expect(0, format!("tramline: warning: {said}"));
        cmd("mpiexec -n 1 ./job").expect(0, "");
        cmd("mpiexec -n 2 tramline --version").expect(0, "Tramline *");
        // The real code has the mark too.
        cmd(format!("install {}/openmpi/lib/libmpi.so.40 job", tools())).run();
        cmd("mpiexec -n 2 ./job").expect(2, format!("tramline: {said}"));
    });
    group.case("a rank on the wrong interface is named", || {
        build(job(), "mpicc -o job");
        build(PROFILER, format!("cc -shared -fPIC -o profiler.so {}", against("mpich")));
        let said = "*tramline: warning: rank 0 mixes two MPIs: ./profiler.so was built for the MPICH ABI, \
                    but the standard ABI is loaded already, for ./job.*";
        cmd("mpiexec -x LD_PRELOAD=./profiler.so ./job").expect("*", said);
    });
}

/// glibc leaves only a kilobyte for these when there is an auditor.
fn static_tls(group: &Group) {
    let user = "#include <stdio.h>\nextern __thread char big[];\n\
                int main(int argc, char **argv) { return puts(argv[argc - 1]), big[99999]; }";
    for model in ["initial-exec", "global-dynamic"] {
        group.case(format!("large thread-local variables, {model}"), move || {
            let library = "__thread char big[100000]; char *first(void) { return big; }";
            build(library, format!("cc -shared -fPIC -ftls-model={model} -o libbig.so"));
            build(user, "cc -o user ./libbig.so");
            fs::rename("user", "a user").unwrap();
            cmd("mpiexec './a user' 'an argument'").expect(0, "an argument");
        });
    }
}
