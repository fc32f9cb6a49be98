//! Tests of the parser's refusals, of sample rows, and of rules that hold for the whole table.

use crate::functions::parse;
use crate::model::Direction::{In, InOut, Out};
use crate::model::*;
use crate::{callbacks, chapters, committed};
use std::collections::HashSet;
use std::sync::LazyLock;

static FUNCTIONS: LazyLock<Vec<Function>> =
    LazyLock::new(|| chapters().into_iter().flat_map(|c| c.functions).chain(callbacks()).collect());

fn function(name: &str) -> &'static Function {
    FUNCTIONS.iter().find(|f| f.name == name).unwrap_or_else(|| panic!("no function {name}"))
}

/// The parameter at `Function.parameter`.
fn parameter(path: &str) -> &'static Parameter {
    let (name, parameter) = path.split_once('.').unwrap();
    function(name).parameter(parameter).unwrap_or_else(|| panic!("no parameter {path}"))
}

#[test]
fn committed_files_are_current() {
    for (path, text) in committed() {
        let found = std::fs::read_to_string(format!("{}/../../../{path}", env!("CARGO_MANIFEST_DIR")));
        assert!(found.unwrap() == text, "{path} is out of date: run `cargo run -p tramline-mpi-table`");
    }
}

#[test]
fn a_bad_row_is_refused_and_quoted() {
    for (row, fault) in [
        ("F(int n", "expected `Name(PARAMETERS)`"),
        ("F(int n) fast", "`fast` is not a flag"),
        ("F() ->", "`->` needs a type"),
        ("F() -> float", "`float` is not a type"),
        ("F() mpi1 c_only", "only one of"),
        ("F(int|Count n) mpi1", "no large-count forms"),
        ("[comm] quick", "`quick` is not a flag of a module"),
        ("F(int)", "needs a type and a name"),
        ("F(int|Cuont n)", "`Cuont` is not a type"),
        ("F(Missing_function *f)", "`Missing_function` is not a type"),
        ("F(output int *n)", "cannot read `output`"),
        ("F(int *n size=1)", "cannot read `size=1`"),
        ("F(int n, int a[n)", "cannot read `a[n`"),
        ("F(int n, int n)", "`n` is the name of two parameters"),
        ("F(in out int *n)", "`n` has two directions"),
        ("F(out const void *buf)", "`buf` is const"),
        ("F(inout int n)", "`n` is passed by value"),
        ("F(async int n)", "cannot be `async`"),
        ("F(Status status)", "`status` must be a pointer"),
        ("F(attribute value)", "`value` must be one plain pointer"),
        ("F(int **n)", "too many pointers"),
        ("F(freed void *buf)", "not a handle or a key"),
        ("F(int a[])", "`a` is an array with no length"),
        ("F(const int *weights)", "`weights` is an array with no length"),
        ("F(Status *array_of_statuses)", "is an array with no length"),
        ("F(in char *argv[])", "`argv` is an array with no length"),
        ("F(int n, int m len=n)", "`m` has a length, but is not an array"),
        ("F(int n, int a[n] len=n)", "says already"),
        ("F(int n, int a[count])", "`a` names `count`, which is no other parameter"),
        ("F(const int a[a.sum])", "`a` names `a`, which is no other parameter"),
        ("F(int *n, int a[n])", "`n`, which is not an input integer"),
        ("F(Comm comm, int a[comm])", "`comm`, which is not an input integer"),
        ("F(Comm comm, int a[comm.rank])", "`comm.rank` is not a length"),
        ("F(Group group, int a[group.size])", "which is not a communicator"),
        ("F(int n, int a[n.datatypes])", "which is not a datatype"),
        ("F(int n, int a[n.sum])", "which is not an input array of integers"),
        ("F(int a[MAX_NOTHING])", "no constant of type `int`"),
        ("F(int a[NULL])", "does not hold strings"),
        ("F(int n, int a[n] filled=n)", "which is not an output integer"),
        ("F(int *n, int *m filled=n)", "is not an output array"),
        ("F(char *name)", "`name` is an output string with no `max=`"),
        ("F(char *name max=NULL)", "has NULL for a size"),
        ("F(char *name max=len+1)", "`name` names `len`"),
        ("F(int n, const char *name max=n)", "is not an output string"),
        ("F(trim int n)", "is not an input string"),
        ("F(void *buf or=UNWEIGHTED)", "no constant of type `void*`"),
        ("F(int *flag, int *n if=flag)", "`flag`, which is not a logical output"),
        ("F(logical *flag, int n if=flag)", "`n` has `if=`, but is not an output"),
        ("F(Comm comm, void *buf at=comm)", "which is not a `rank`"),
        ("F(void *buf, Datatype type unless=IN_PLACE)", "needs one buffer with `or=IN_PLACE`"),
    ] {
        let error = parse(format!("Good(int n)\n{row}\nBetter()").leak()).err().expect(row);
        assert!(error.contains(fault) && error.ends_with(row), "{row} gave: {error}");
    }
}

#[test]
fn kinds_and_directions() {
    for (path, kind, direction) in [
        ("Send.buf", Kind::Choice, In),
        ("Recv.buf", Kind::Choice, Out),
        ("Bcast.buffer", Kind::Choice, InOut),
        ("Waitany.index", Kind::Index, Out),
        ("Graph_get.index", Kind::Integer, Out),
        ("Waitall.array_of_requests", Kind::Handle, InOut),
        ("Cancel.request", Kind::Handle, In),
        ("Cart_create.periods", Kind::Logical, In),
        ("Status_set_tag.status", Kind::Status, InOut),
        ("Comm_set_attr.attribute_val", Kind::Attribute, In),
        ("Comm_get_attr.attribute_val", Kind::Attribute, Out),
        ("Comm_copy_attr_function.flag", Kind::Logical, Out),
        ("Op_create.user_fn", Kind::Callback, In),
        ("Alloc_mem.baseptr", Kind::Pointer, Out),
        ("Comm_spawn.argv", Kind::String, In),
        ("Comm_spawn_multiple.array_of_argv", Kind::StringList, In),
    ] {
        assert_eq!((parameter(path).kind, parameter(path).direction), (kind, direction), "{path}");
    }
}

#[test]
fn lengths() {
    for (path, length) in [
        ("Waitall.array_of_statuses", Length::Value("count")),
        ("Ialltoallw_c.recvtypes", Length::Peers("comm")),
        ("Reduce_scatter.recvcounts", Length::Size("comm")),
        ("Neighbor_alltoallw.sendtypes", Length::Outdegree("comm")),
        ("Neighbor_alltoallw.recvtypes", Length::Indegree("comm")),
        ("Cart_sub.remain_dims", Length::Ndims("comm")),
        ("Dist_graph_create.weights", Length::Sum("degrees")),
        ("Graph_create.edges", Length::Last("index")),
        ("Status_c2f.f_status", Length::Constant("F_STATUS_SIZE")),
        ("Comm_spawn.argv", Length::Terminated),
    ] {
        assert_eq!(parameter(path).length, Some(length), "{path}");
    }
    assert_eq!(parameter("Group_range_incl.ranges").columns, Some(3));
    assert_eq!(parameter("Waitsome.array_of_indices").filled, Some(Length::Value("outcount")));
    assert_eq!(parameter("Type_get_contents.array_of_datatypes").filled, Some(Length::Datatypes("datatype")));
    assert_eq!(parameter("Error_string.string").max_bytes, Some(Length::Constant("MAX_ERROR_STRING")));
    assert_eq!(parameter("Info_get.value").max_bytes, Some(Length::ValuePlusOne("valuelen")));
}

#[test]
fn lifetimes() {
    for (path, lifetime) in [
        ("Alltoallw.sendtypes", Lifetime::Call),
        ("Ialltoallw.sendtypes", Lifetime::Request),
        ("Alltoallw_init_c.recvbuf", Lifetime::Request),
        ("Isend.count", Lifetime::Call),
        ("Waitall.array_of_requests", Lifetime::Call),
        ("Comm_idup.newcomm", Lifetime::Request),
        ("Put.origin_addr", Lifetime::Async),
        ("Win_create.base", Lifetime::Async),
        ("File_read_all_begin.buf", Lifetime::Async),
    ] {
        assert_eq!(parameter(path).lifetime, lifetime, "{path}");
        assert_eq!(parameter(path).is_asynchronous(), lifetime != Lifetime::Call, "{path}");
    }
    assert!(parameter("Get_address.location").is_asynchronous());
}

#[test]
fn sentinels_and_conditions() {
    assert_eq!(parameter("Scatter.recvbuf").sentinels, ["IN_PLACE", "BOTTOM"]);
    assert_eq!(parameter("Neighbor_alltoall.sendbuf").sentinels, ["BOTTOM"]);
    assert_eq!(parameter("Recv.status").sentinels, ["STATUS_IGNORE"]);
    assert_eq!(parameter("Testall.array_of_statuses").sentinels, ["STATUSES_IGNORE"]);
    assert!(parameter("Get_count.status").sentinels.is_empty());
    assert!(parameter("Status_f2c.c_status").sentinels.is_empty());
    assert_eq!(parameter("Improbe.message").condition, Some(Condition::Flag("flag")));
    assert_eq!(parameter("Gatherv.recvcounts").condition, Some(Condition::Root("root")));
    assert_eq!(parameter("Alltoallw.sendtypes").condition, Some(Condition::NotInPlace));
}

#[test]
fn fortran_forms() {
    for (name, fortran, fortran_name, result) in [
        ("Send", Fortran::All, "Send", FortranResult::Ierror),
        ("Send_c", Fortran::F08, "Send", FortranResult::Ierror),
        ("Op_create_c", Fortran::F08, "Op_create_c", FortranResult::Ierror),
        ("Attr_get", Fortran::Mpi1, "Attr_get", FortranResult::Ierror),
        ("Wtime", Fortran::All, "Wtime", FortranResult::Value("double")),
        ("Pcontrol", Fortran::All, "Pcontrol", FortranResult::None),
        ("User_function", Fortran::All, "User_function", FortranResult::None),
    ] {
        let f = function(name);
        assert_eq!((f.fortran, f.fortran_name(), f.fortran_result()), (fortran, fortran_name, result));
    }
    assert!(function("Init").parameters.iter().all(|p| p.c_only));
}

/// MPI's names are regular, so they reveal a mark that a row forgot.
#[test]
fn marks_agree_with_names() {
    let mut seen = HashSet::new();
    for f in FUNCTIONS.iter() {
        let name = f.name.as_str();
        assert!(seen.insert(name), "{name} has two rows");
        let ends = |endings: &[&str]| endings.iter().any(|end| name.ends_with(end));
        // Fortran has two of the conversions of an `mpi_f08` status, which are written by hand.
        let c_only =
            name.starts_with("T_") || name.contains("f08") || ends(&["_c2f", "_f2c", "_toint", "_fromint"]);
        assert_eq!(f.fortran == Fortran::None, c_only, "{name}");
        let frees = ends(&["_free", "_free_keyval", "File_close", "Session_finalize", "_disconnect"]);
        // An event's registration is passed by value.
        assert_eq!(f.freed().is_some(), frees && name != "T_event_handle_free", "{name}");
        for p in &f.parameters {
            let path = format!("{name}.{}", p.name);
            // An agreement's flag is a set of bits.
            assert!(p.name != "flag" || (p.kind == Kind::Logical) != name.ends_with("agree"), "{path}");
            assert!(p.name != "extra_state" || p.kind == Kind::State, "{path}");
            assert_eq!(p.name.starts_with("attribute_val"), p.kind == Kind::Attribute, "{path}");
            let in_epoch = p.kind == Kind::Choice && f.parameter("win").is_some();
            let is_split = p.kind == Kind::Choice && ends(&["_begin", "_begin_c", "_end"]);
            assert!(!(in_epoch || is_split) || p.is_asynchronous(), "{path}");
        }
    }
}
