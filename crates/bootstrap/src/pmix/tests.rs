use std::io::Write;
use std::mem::offset_of;
use std::process::{Command, Stdio};

use super::sys::*;

/// The functions, as [`Library`] declares them.
const FUNCTIONS: &str = "
    int (*init)(pmix_proc_t *, pmix_info_t *, size_t) = PMIx_Init;
    int (*finalize)(const pmix_info_t *, size_t) = PMIx_Finalize;
    int (*abort_job)(int, const char *, pmix_proc_t *, size_t) = PMIx_Abort;
    int (*put)(uint8_t, const char *, pmix_value_t *) = PMIx_Put;
    int (*commit)(void) = PMIx_Commit;
    int (*fence)(const pmix_proc_t *, size_t, const pmix_info_t *, size_t) = PMIx_Fence;
    int (*get)(const pmix_proc_t *, const char *, const pmix_info_t *, size_t, pmix_value_t **) = PMIx_Get;
    const char *(*error_string)(int) = PMIx_Error_string;
";

/// What the C compiler has against these statements, if anything.
fn objections(statements: &str) -> Option<String> {
    let line = "cc -Wall -Wextra -Werror -fsyntax-only $(pkg-config --cflags-only-I pmix | sed 's/-I/-isystem /g') -x c -";
    let mut command = Command::new("sh");
    let mut child = command.args(["-c", line]).stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let _ = write!(child.stdin.take().unwrap(), "#include <stddef.h>\n#include <pmix.h>\n{statements}");
    let output = child.wait_with_output().unwrap();
    (!output.status.success()).then(|| String::from_utf8_lossy(&output.stderr).into_owned())
}

#[test]
fn the_declarations_match_the_header() {
    if let Some(missing) = objections("") {
        assert!(std::env::var_os("CI").is_none(), "{missing}");
        return eprintln!("skipped: install libpmix-dev and pkg-config");
    }
    macro_rules! named {
        ($($name:ident)*) => { [$((stringify!($name), $name.into()),)*] };
    }
    let numbers: [(_, i64); 7] = named!(PMIX_SUCCESS PMIX_RANK_WILDCARD PMIX_GLOBAL PMIX_BOOL PMIX_STRING PMIX_UINT32 PMIX_BYTE_OBJECT);
    let keys: [(_, std::ffi::CString); 6] =
        named!(PMIX_JOB_SIZE PMIX_APPNUM PMIX_NODEID PMIX_ANL_MAP PMIX_COLLECT_DATA PMIX_OPTIONAL);
    let layout = [
        ("sizeof(pmix_proc_t)", size_of::<Proc>()),
        ("offsetof(pmix_proc_t, rank)", offset_of!(Proc, rank)),
        ("sizeof(pmix_data_type_t)", size_of::<u16>()),
        ("sizeof(pmix_value_t)", size_of::<Value>()),
        ("offsetof(pmix_value_t, data)", offset_of!(Value, data)),
        ("offsetof(pmix_value_t, data.bo.size)", offset_of!(Value, data.bo.size)),
        ("sizeof(pmix_info_t)", size_of::<Info>()),
        ("offsetof(pmix_info_t, flags)", offset_of!(Info, flags)),
        ("offsetof(pmix_info_t, value)", offset_of!(Info, value)),
    ];
    let claims = (numbers.map(|(name, value)| format!("({name}) == {value}")).into_iter())
        .chain(layout.map(|(what, value)| format!("{what} == {value}")))
        .chain(keys.map(|(name, key)| format!("!__builtin_strcmp({name}, {key:?})")));
    let claims: String = claims.map(|claim| format!("_Static_assert({claim}, \"\");\n")).collect();
    assert_eq!(objections(&(claims + FUNCTIONS)), None);
    assert!(objections("_Static_assert(PMIX_GLOBAL == 4, \"\");").is_some());
}
