//! Valgrind and AddressSanitizer report the program's faults, and only those.

use tramline_tests::*;

const SOURCE: &str = "tests/faults/checked.c";

pub fn cases(group: &Group) {
    let valgrind = group.named("valgrind").packages("valgrind").program(SOURCE, "mpicc -O1 -g");
    // The other rank runs at full speed, with single copies allowed.
    let job = |way| cmd(format!("mpiexec valgrind --error-exitcode=9 ./checked {way} : ./checked {way}"));
    valgrind.case("received data is defined", move || {
        let text = job("defined").output().with_status(0);
        assert!(!text.to_lowercase().contains("warning"), "{text}");
    });
    let said = "*depends on uninitialised value*checked.c*1 errors from 1 contexts*";
    valgrind.expect("the rest of a buffer is not", 9, said, job("unfilled"));

    let sanitizer = group.named("sanitizer").program(SOURCE, "mpicc -O1 -g -fsanitize=address");
    let job = |way| cmd(format!("mpiexec -n 2 ./checked {way}"));
    for way in ["small", "large", "strided", "gathered", "sent"] {
        let access = if way == "sent" { "READ" } else { "WRITE" };
        let said = format!("*AddressSanitizer: heap-buffer-overflow*{access} of size *overrun*checked.c*");
        sanitizer.expect(way, 1, said, job(way));
    }
    sanitizer.expect("more room than the message needs", 0, "", job("roomy"));
    sanitizer.expect("a sound program", 0, "", job("defined"));
}
