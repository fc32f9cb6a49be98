//! Refuses a function whose row contradicts itself, or leaves out what a generator needs.

use crate::constants;
use crate::model::{Condition, Direction, Function, Kind, Length, Lifetime, Parameter};

pub fn function(function: &Function) -> Result<(), String> {
    function.parameters.iter().try_for_each(|parameter| {
        let checked = shape(parameter).and_then(|()| references(function, parameter));
        checked.map_err(|fault| format!("`{}` {fault}", parameter.name))
    })
}

fn require(holds: bool, fault: &str) -> Result<(), String> {
    if holds { Ok(()) } else { Err(fault.into()) }
}

fn refuse(is_faulty: bool, fault: &str) -> Result<(), String> {
    require(!is_faulty, fault)
}

/// Checks that a parameter's words suit its declaration.
fn shape(p: &Parameter) -> Result<(), String> {
    let (written, by_value, is_array) = (p.direction != Direction::In, p.depth() == 0, p.length.is_some());
    let is_text = p.ty == "char";
    refuse(written && p.constant, "is const, so it cannot be an output")?;
    refuse(written && by_value, "is passed by value, so it cannot be an output")?;
    refuse(by_value && (is_text || p.kind == Kind::Status), "must be a pointer")?;
    refuse(p.ty == "void" && (p.stars != 1 || p.brackets || is_array), "must be one plain pointer")?;
    refuse(!is_text && p.depth() > 1, "has too many pointers")?;

    // C has no reason to pass one integer or handle through a const pointer.
    let is_const_items = p.constant && !by_value && !["char", "void", "Status"].contains(&p.ty);
    let is_one_string = is_text && p.depth() == 1;
    let needs_length = (p.brackets && !is_one_string) || is_const_items || p.name.starts_with("array_of_");
    refuse(needs_length && !is_array, "is an array with no length: write `[LENGTH]` or `len=LENGTH`")?;
    refuse(is_array && (by_value || is_one_string), "has a length, but is not an array")?;
    refuse(p.length == Some(Length::Terminated) && !is_text, "ends with NULL, but does not hold strings")?;
    refuse(p.filled.is_some() && !(is_array && written), "has `filled=`, but is not an output array")?;

    let is_output_string = p.kind == Kind::String && written;
    refuse(is_output_string && p.max_bytes.is_none(), "is an output string with no `max=`")?;
    refuse(!is_output_string && p.max_bytes.is_some(), "has `max=`, but is not an output string")?;
    refuse(p.trim && (!is_text || written), "has `trim`, but is not an input string")?;

    refuse(p.lifetime != Lifetime::Call && by_value, "is passed by value, so it cannot be `async`")?;
    let names_object = matches!(p.kind, Kind::Handle | Kind::ToolHandle | Kind::Integer) && !is_array;
    refuse(p.freed && !names_object, "is `freed`, but is not a handle or a key")
}

/// Checks the other parameters and the constants that a parameter names.
fn references(function: &Function, p: &Parameter) -> Result<(), String> {
    let namesakes = function.parameters.iter().filter(|other| other.name == p.name);
    require(namesakes.count() == 1, "is the name of two parameters")?;
    for before_call in [p.length, p.max_bytes].into_iter().flatten() {
        length(function, p, before_call, Direction::Out)?;
    }
    if let Some(after_call) = p.filled {
        length(function, p, after_call, Direction::In)?;
    }
    for sentinel in &p.sentinels {
        constant(sentinel, &format!("{}{}", p.ty, "*".repeat(p.depth())))?;
    }
    match p.condition {
        Some(Condition::Flag(name)) => {
            let flag = other(function, p, name)?;
            let is_flag = flag.kind == Kind::Logical && flag.direction == Direction::Out;
            require(is_flag, &format!("depends on `{name}`, which is not a logical output"))?;
            refuse(p.direction == Direction::In, "has `if=`, but is not an output")
        }
        Some(Condition::Root(name)) => {
            let is_rank = other(function, p, name)?.kind == Kind::Rank;
            require(is_rank, &format!("depends on `{name}`, which is not a `rank`"))
        }
        Some(Condition::NotInPlace) => {
            let buffers = function.parameters.iter().filter(|other| other.sentinels.contains(&"IN_PLACE"));
            require(buffers.count() == 1, "has `unless=IN_PLACE`, which needs one buffer with `or=IN_PLACE`")
        }
        None => Ok(()),
    }
}

/// Checks what a length is taken from. An integer of the direction `unknown` has no value in time.
fn length(function: &Function, p: &Parameter, length: Length, unknown: Direction) -> Result<(), String> {
    let source = |name, what: &str, suits: &dyn Fn(&Parameter) -> bool| {
        require(
            suits(other(function, p, name)?),
            &format!("takes a length from `{name}`, which is not {what}"),
        )
    };
    let is_handle = |source: &Parameter, ty| source.ty == ty && source.depth() == 0;
    match length {
        Length::Value(name) | Length::ValuePlusOne(name) => {
            let what = if unknown == Direction::Out { "an input integer" } else { "an output integer" };
            source(name, what, &|s| s.kind == Kind::Integer && s.length.is_none() && s.direction != unknown)
        }
        Length::Size(name)
        | Length::Peers(name)
        | Length::Indegree(name)
        | Length::Outdegree(name)
        | Length::Ndims(name) => source(name, "a communicator", &|s| is_handle(s, "Comm")),
        Length::Datatypes(name) => source(name, "a datatype", &|s| is_handle(s, "Datatype")),
        Length::Sum(name) | Length::Last(name) => source(name, "an input array of integers", &|s| {
            s.kind == Kind::Integer && s.length.is_some() && s.direction == Direction::In
        }),
        Length::Constant(name) => constant(name, "int"),
        Length::Terminated => require(p.length == Some(length), "has NULL for a size"),
    }
}

fn other<'a>(function: &'a Function, p: &Parameter, name: &str) -> Result<&'a Parameter, String> {
    let found = function.parameter(name).filter(|_| name != p.name);
    found.ok_or_else(|| format!("names `{name}`, which is no other parameter"))
}

fn constant(name: &str, ty: &str) -> Result<(), String> {
    let exists = constants::all().iter().any(|c| c.name == name && c.ty == ty);
    require(exists, &format!("names `{name}`, which is no constant of type `{ty}`"))
}
