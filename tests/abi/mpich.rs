//! MPICH's binary interface.

use crate::*;

/// One of MPICH's compilers. What it builds has an `RPATH`, as conda's programs do.
pub fn compiler(name: &str) -> String {
    let (program, folder) = (quote(theirs(&format!("bin/{name}"))), quote(theirs("lib")));
    format!("{program} -Wl,--disable-new-dtags,-rpath,{folder}")
}

pub fn cases(group: &Group) {
    let light = group.load(Load::Light);
    light.case("constants", || same_numbers(350, &theirs("include/mpi.h"), &column(2)));
    light.case("symbols", || {
        let mut wanted = exported(&theirs("lib/libmpi.so.12"));
        wanted.retain(|name| glob_matches("@(?(P)MPI?(X)_|MPIR_Dup_fn)*", name));
        same(1400, &wanted, &(&wanted & &exported(&(prefix() + "/lib/libmpi.so.12"))));
    });
    let extended = light.program("tests/abi/extensions.c", compiler("mpicc"));
    extended.expect("its extensions", 0, "", cmd("mpiexec -n 2 ./extensions"));
    ulfm(&light, &compiler("mpicc"));
    programs(group, &compiler("mpicc"), PROGRAMS);
    cxx_bindings(
        &group.unpacked("libmpich-dev"),
        "include/ARCH/mpich",
        ["libmpichcxx.so.12", "libmpich.so.12"],
    );
}
