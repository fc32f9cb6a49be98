//! Writes the modules' interface blocks and handle types.

use crate::{Module, arguments, f08_suffix, functions, is_buffer, is_wide};
use tramline_mpi_table::model::{Condition, Direction, FortranResult, Function, Kind, Length, Parameter};
use tramline_mpi_table::{HANDLES, callbacks};

const OPERATORS: [(&str, &str); 2] = [("==", "eq"), ("/=", "ne")];

/// Each handle's derived type, and its operators.
pub fn handle_types() -> String {
    let mut text = String::new();
    for ty in HANDLES {
        text += &format!("type, bind(C) :: MPI_{ty}\ninteger :: MPI_VAL\nend type\n");
        for (operator, word) in OPERATORS {
            let name = format!("tramline_{ty}_{word}");
            text += &format!("interface operator({operator})\nmodule procedure {name}\nend interface\n");
            text += &format!("private :: {name}\n");
        }
    }
    text
}

/// The procedures behind those operators.
pub fn comparisons() -> String {
    let function = |ty, (operator, word)| {
        format!(
            "elemental logical function tramline_{ty}_{word}(a, b) result(holds)\n\
             type(MPI_{ty}), intent(in) :: a, b\n\
             holds = a%MPI_VAL {operator} b%MPI_VAL\n\
             end function\n"
        )
    };
    HANDLES.iter().flat_map(|ty| OPERATORS.map(|operator| function(ty, operator))).collect()
}

/// The interfaces that convert between the two forms of a status, which no row of the table can declare together.
pub fn status_conversions() -> String {
    let integers = ("f_status", "integer, dimension(MPI_STATUS_SIZE)");
    let derived = ("f08_status", "type(MPI_Status)");
    let mut text = String::new();
    for (way, (from, from_type), (to, to_type)) in
        [("f2f08", integers, derived), ("f082f", derived, integers)]
    {
        for name in ["MPI", "PMPI"].map(|prefix| format!("{prefix}_Status_{way}")) {
            let body = format!(
                "subroutine {name}_f08({from}, {to}, ierror)\nimport\n\
                 {from_type}, intent(in) :: {from}\n\
                 {to_type}, intent(out) :: {to}\n\
                 integer, optional, intent(out) :: ierror\n\
                 end subroutine\n"
            );
            text += &block(&name, &body);
        }
    }
    text
}

/// The sorts of interface body, which declare the same parameter differently.
#[derive(Clone, Copy, PartialEq)]
enum Style {
    Mpi,
    /// The `_cptr` forms of the module `mpi`.
    MpiWithCPtr,
    F08,
    Callback,
}

impl Style {
    fn has_types(self) -> bool {
        !matches!(self, Style::Mpi | Style::MpiWithCPtr)
    }
}

fn type_of(function: &Function, p: &Parameter, style: Style) -> String {
    match (p.kind, p.ty) {
        (Kind::Handle | Kind::Status, ty) if style.has_types() => return format!("type(MPI_{ty})"),
        (Kind::Callback, ty) if style.has_types() => return format!("procedure(MPI_{ty})"),
        (Kind::Callback, _) => "external",
        (Kind::Logical | Kind::FortranLogical, _) => "logical",
        (Kind::String | Kind::StringList, _) => "character(len=*)",
        (Kind::Choice, _) if style == Style::Callback => "type(c_ptr), value",
        (Kind::Pointer, _) if style == Style::Mpi => "integer(MPI_ADDRESS_KIND)",
        (Kind::Pointer, _) => "type(c_ptr)",
        (Kind::BufferPointer, _) if style.has_types() => "type(c_ptr)",
        (Kind::Choice | Kind::Location | Kind::BufferPointer, _) => "type(*)",
        (_, "Count") => "integer(MPI_COUNT_KIND)",
        (_, "Offset") => "integer(MPI_OFFSET_KIND)",
        _ if is_wide(function, p) => "integer(MPI_ADDRESS_KIND)",
        _ => "integer",
    }
    .into()
}

/// Only `mpi_f08` has intents, and not where the compiler could then discard a value that MPI leaves alone.
fn intent(p: &Parameter, style: Style) -> &'static str {
    match p.direction {
        _ if style != Style::F08 || p.kind == Kind::Callback => "",
        _ if p.kind == Kind::Location && p.name == "location" => "",
        Direction::In => ", intent(in)",
        _ if is_buffer(p) => "",
        Direction::InOut => ", intent(inout)",
        Direction::Out if p.kind == Kind::BufferPointer => ", intent(out)",
        Direction::Out if p.kind == Kind::Status || !p.sentinels.is_empty() || p.condition.is_some() => "",
        Direction::Out => ", intent(out)",
    }
}

fn dimensions(p: &Parameter, style: Style) -> Vec<String> {
    let is_full = p.sentinels.is_empty() && p.condition.is_none() && p.kind != Kind::Index;
    match p.length {
        Some(Length::Value(count)) if p.kind == Kind::StringList => vec![count.into(), "*".into()],
        _ => {
            let status = (p.kind == Kind::Status && !style.has_types()).then(|| "MPI_STATUS_SIZE".into());
            let length = p.length.map(|length| match length {
                Length::Value(count) if is_full && style.has_types() => count.into(),
                _ => "*".into(),
            });
            status.into_iter().chain(p.columns.map(|n| n.to_string())).chain(length).collect()
        }
    }
}

fn declaration(function: &Function, p: &Parameter, style: Style) -> String {
    let (name, ty, intent) = (p.name, type_of(function, p, style), intent(p, style));
    // The library is done with any other argument when the call returns.
    let is_kept = is_buffer(p) && p.is_asynchronous() && style != Style::Callback;
    // Programs pass a scalar for an array that a call in place ignores.
    let is_ignorable = p.length.is_some() && p.condition == Some(Condition::NotInPlace);
    if (ty == "type(*)" || is_ignorable) && !style.has_types() {
        // Unless a dummy is a target, gfortran takes it that no later call reads or writes the variable.
        let target = if is_kept { ", target" } else { "" };
        return format!("!GCC$ attributes no_arg_check :: {name}\n{ty}, dimension(*){target} :: {name}\n");
    }
    let dimensions = if ty == "type(*)" { vec!["..".into()] } else { dimensions(p, style) };
    let shape = if dimensions.is_empty() { String::new() } else { format!("({})", dimensions.join(", ")) };
    let asynchronous = if is_kept { ", asynchronous" } else { "" };
    format!("{ty}{intent}{asynchronous} :: {name}{shape}\n")
}

fn body(function: &Function, name: &str, style: Style) -> String {
    let mut names: Vec<_> = arguments(function).map(|p| p.name).collect();
    // An array's length is declared before the array.
    let (arrays, scalars): (Vec<_>, Vec<_>) = arguments(function).partition(|p| p.length.is_some());
    let mut lines: String = scalars.iter().chain(&arrays).map(|p| declaration(function, p, style)).collect();
    let mut word = "subroutine";
    match function.fortran_result() {
        FortranResult::None => {}
        FortranResult::Ierror => {
            names.push("ierror");
            let is_optional = style == Style::F08;
            lines +=
                &format!("integer{} :: ierror\n", if is_optional { ", optional, intent(out)" } else { "" });
        }
        FortranResult::Value(ty) => {
            word = "function";
            let ty = if ty == "double" { "double precision" } else { "integer(MPI_ADDRESS_KIND)" };
            lines += &format!("{ty} :: {name}\n");
        }
    }
    let uses = if lines.contains("c_ptr") { "use, intrinsic :: iso_c_binding, only: c_ptr\n" } else { "" };
    format!("{word} {name}({})\n{uses}import\n{lines}end {word}\n", names.join(", "))
}

fn block(generic: &str, bodies: &str) -> String {
    format!("interface {generic}\n{bodies}end interface\n")
}

fn in_mpi(function: &Function, prefix: &str) -> String {
    let name = format!("{prefix}_{}", function.name);
    let plain = body(function, &name, Style::Mpi);
    if arguments(function).all(|p| p.kind != Kind::Pointer) {
        return block("", &plain);
    }
    block(&name, &(plain + &body(function, &format!("{name}_cptr"), Style::MpiWithCPtr)))
}

/// The procedures are not `BIND(C)`. That would spare sections such as `a%x` their copy, but gfortran 12 then
/// gives wrong strides for an array that was allocated by assigning it `RESHAPE` or `PACK`.
fn in_f08(function: &Function, prefix: &str) -> String {
    let specific = format!("{prefix}_{}{}", function.name, f08_suffix(function));
    block(&format!("{prefix}_{}", function.fortran_name()), &body(function, &specific, Style::F08))
}

/// Whether Fortran cannot tell a large-count form from the plain one.
fn is_ambiguous(function: &Function, all: &[Function]) -> bool {
    let widths = |f| arguments(f).map(|p| is_wide(f, p)).collect::<Vec<_>>();
    let is_twin = |plain| widths(plain) == widths(function);
    function.fortran_name() != function.name
        && all.iter().filter(|f| f.name == function.fortran_name()).any(is_twin)
}

/// The interfaces of all of a module's functions and callbacks.
pub fn module(module: Module) -> String {
    let (all, mut text) = (functions(), String::new());
    if module == Module::F08 {
        for callback in callbacks().iter().filter(|callback| module.has(callback)) {
            let body = body(callback, &format!("MPI_{}", callback.name), Style::Callback);
            text += &format!("abstract {}", block("", &body));
        }
    }
    for function in all.iter().filter(|f| module.has(f) && !is_ambiguous(f, &all)) {
        let interface = if module == Module::Mpi { in_mpi } else { in_f08 };
        text.extend(["MPI", "PMPI"].map(|prefix| interface(function, &function.prefix(prefix))));
    }
    text
}
