//! Writes the expressions that turn an entry point's parameters into the types of the library's module `args`.

use crate::HANDLES;
use crate::model::{Condition, Direction, Function, Kind, Length, Lifetime, Parameter};

/// The Rust type of one value of a C type.
pub fn scalar(ty: &str) -> String {
    match ty {
        "int" | "Fint" | "T_cb_safety" | "T_source_order" => "c_int",
        "Aint" | "Count" | "Offset" => "i64",
        "double" => "f64",
        "char" | "void" => "u8",
        "Status" => "CStatus",
        _ if HANDLES.contains(&ty) => return format!("{ty}Handle"),
        _ if ty.starts_with("T_") => "usize",
        _ => panic!("unknown type `{ty}`"),
    }
    .into()
}

/// Whether a `void *` is where to store an address.
fn gives_address(p: &Parameter) -> bool {
    matches!(p.kind, Kind::Pointer | Kind::BufferPointer | Kind::Attribute) && p.direction == Direction::Out
}

/// The type with which an entry point declares a parameter.
pub fn rust_type(p: &Parameter) -> String {
    match (p.kind, p.columns) {
        (Kind::Callback, _) => "Callback".into(),
        (Kind::String, _) if p.direction == Direction::In && p.depth() == 1 => "*mut Terminated".into(),
        (_, Some(columns)) => format!("*mut [{}; {columns}]", scalar(p.ty)),
        _ => "*mut ".repeat(p.depth() + usize::from(gives_address(p))) + &scalar(p.ty),
    }
}

/// The arguments of a function's implementation. A buffer takes in the count and the datatype that follow it,
/// except in a collective, where those two do not say how large it is.
pub fn list(function: &Function) -> Vec<String> {
    let (mut arguments, mut rest) = (Vec::new(), &function.parameters[..]);
    loop {
        rest = match rest {
            [p, items, datatype, rest @ ..]
                if (p.kind, items.kind, datatype.ty) == (Kind::Choice, Kind::Integer, "Datatype")
                    && function.form.is_none() =>
            {
                let (writable, pending) = (p.direction != Direction::In, p.lifetime != Lifetime::Call);
                let fields = format!("&r#{}, r#{}.into(), r#{}", p.name, items.name, datatype.name);
                arguments.push(format!("Buffer::<{writable}, {pending}>::new({fields})"));
                rest
            }
            [p, rest @ ..] => {
                arguments.push(argument(function, p));
                rest
            }
            [] => return arguments,
        };
    }
}

pub fn argument(function: &Function, p: &Parameter) -> String {
    let name = p.name;
    match p.kind {
        Kind::Rank => format!("rank_in(r#{name})"),
        Kind::Tag => format!("tag_in(r#{name})"),
        // The implementation chooses between the two widths, and between an address and a callback.
        Kind::Integer | Kind::State => format!("{}.into()", typed(function, p)),
        _ => typed(function, p),
    }
}

/// A parameter in the type that says what its pointer leads to, if the table knows that.
fn typed(function: &Function, p: &Parameter) -> String {
    let (name, writable) = (p.name, p.direction != Direction::In);
    let is_bare = p.ty == "void" && !gives_address(p) || p.ty == "char" && p.depth() > 1;
    match p.length.or(p.max_bytes) {
        _ if is_bare || p.depth() == 0 || p.kind == Kind::Callback => format!("r#{name}"),
        Some(given) => {
            format!("Array::<_, {writable}>::new(&r#{name}, {}, &\"{name}\")", length(function, p, given))
        }
        None => format!("Ptr::<_, {writable}>::new(&r#{name}, &\"{name}\")"),
    }
}

/// An array's length as a `Count`. It is zero where the array may be garbage.
fn length(function: &Function, p: &Parameter, length: Length) -> String {
    let named = |name| function.parameter(name).expect("the row was checked");
    // A collective's arguments are made once its communicator has been found.
    let asking = |comm: &str, expression: String| match function.form {
        Some(_) => expression,
        None => {
            format!("r#{comm}.find().map(|it| {{ let comm = &it.comm; {expression} }}).unwrap_or_default()")
        }
    };
    let value = |name| match named(name) {
        source if source.depth() == 0 => format!("Count::from(r#{name})"),
        source => format!("{}.get().map_or(0, Count::from)", typed(function, source)),
    };
    let length = match length {
        Length::Value(name) => value(name),
        Length::ValuePlusOne(name) => value(name) + " + 1",
        // MPICH's constant leaves out the terminator.
        Length::Constant("MAX_INFO_KEY") => "crate::info::MAX_KEY as Count + 1".into(),
        Length::Constant(name) => format!("MPI_{name}.into()"),
        Length::Size(comm) => asking(comm, "comm.size() as Count".into()),
        Length::Peers(comm) => asking(comm, "lengths::peers(comm) as Count".into()),
        Length::Indegree(comm) => asking(comm, "lengths::indegree(comm) as Count".into()),
        Length::Outdegree(comm) => asking(comm, "lengths::outdegree(comm) as Count".into()),
        Length::Ndims(comm) => asking(comm, "lengths::ndims(comm) as Count".into()),
        Length::Sum(array) => format!("lengths::sum({})", typed(function, named(array))),
        Length::Last(array) => format!("lengths::last({})", typed(function, named(array))),
        Length::Datatypes(_) | Length::Terminated => panic!("`{}` has no length before the call", p.name),
    };
    let is_meaningful = match p.condition {
        Some(Condition::Root(root)) => asking("comm", format!("lengths::is_root(comm, rank_in(r#{root}))")),
        Some(Condition::NotInPlace) => {
            let buffer = function.parameters.iter().find(|other| other.sentinels.contains(&"IN_PLACE"));
            format!("!crate::coll::in_place(comm, r#{})", buffer.expect("the row was checked").name)
        }
        Some(Condition::Flag(_)) | None => return length,
    };
    format!("if {is_meaningful} {{ {length} }} else {{ 0 }}")
}
