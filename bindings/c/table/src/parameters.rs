//! Reads one parameter of a row, and fills in what follows from its type.

use crate::model::{Condition, Direction, Kind, Length, Lifetime, Parameter};
use crate::{CALLBACKS, ENUMS, HANDLES, TOOL_HANDLES, rows};

/// The C type and the kind that a table's type stands for.
pub fn resolve(ty: &'static str) -> Result<(&'static str, Kind), String> {
    let is_callback = || rows(CALLBACKS).any(|row| row.split('(').next() == Some(ty));
    Ok(match ty {
        "int" | "Aint" | "Count" | "Offset" | "Fint" => (ty, Kind::Integer),
        "rank" => ("int", Kind::Rank),
        "tag" => ("int", Kind::Tag),
        "logical" => ("int", Kind::Logical),
        "index" => ("int", Kind::Index),
        "char" => (ty, Kind::String),
        "Status" => (ty, Kind::Status),
        "void" => (ty, Kind::Choice),
        "location" => ("void", Kind::Location),
        "attribute" => ("void", Kind::Attribute),
        "state" => ("void", Kind::State),
        "pointer" => ("void", Kind::Pointer),
        "buffer_pointer" => ("void", Kind::BufferPointer),
        "fortran_logical" => ("void", Kind::FortranLogical),
        "any_handle" => ("void", Kind::AnyHandle),
        _ if ENUMS.contains(&ty) => (ty, Kind::Integer),
        _ if HANDLES.contains(&ty) => (ty, Kind::Handle),
        _ if TOOL_HANDLES.contains(&ty) => (ty, Kind::ToolHandle),
        _ if is_callback() => (ty, Kind::Callback),
        _ => return Err(format!("`{ty}` is not a type")),
    })
}

/// Reads `[WORDS] TYPE DECLARATOR [KEY=VALUE...]`. Of a type `A|B`, a `large` form has `B`.
pub fn parse(text: &'static str, large: bool) -> Result<Parameter, String> {
    let words: Vec<_> = text.split_whitespace().collect();
    let (head, pairs) = words.split_at(words.iter().take_while(|word| !word.contains('=')).count());
    let [words @ .., ty, declarator] = head else {
        return Err(format!("`{text}` needs a type and a name"));
    };
    let ty = ty.split_once('|').map_or(*ty, |(narrow, wide)| if large { wide } else { narrow });
    let mut parameter = declared(ty, declarator, words.contains(&"const"))?;
    for &word in words {
        match word {
            "const" => {}
            "in" => parameter.direction = Direction::In,
            "out" => parameter.direction = Direction::Out,
            "inout" => parameter.direction = Direction::InOut,
            "freed" => (parameter.direction, parameter.freed) = (Direction::InOut, true),
            "async" => parameter.lifetime = Lifetime::Async,
            "trim" => parameter.trim = true,
            "c_only" => parameter.c_only = true,
            _ => return Err(format!("cannot read `{word}` in `{text}`")),
        }
    }
    if words.iter().filter(|word| ["in", "out", "inout", "freed"].contains(word)).count() > 1 {
        return Err(format!("`{}` has two directions", parameter.name));
    }
    for &pair in pairs {
        let repeated = match pair.split_once('=') {
            Some(("len", value)) => parameter.length.replace(length(value)?).is_some(),
            Some(("filled", value)) => parameter.filled.replace(length(value)?).is_some(),
            Some(("max", value)) => parameter.max_bytes.replace(length(value)?).is_some(),
            Some(("if", flag)) => parameter.condition.replace(Condition::Flag(flag)).is_some(),
            Some(("at", root)) => parameter.condition.replace(Condition::Root(root)).is_some(),
            Some(("unless", "IN_PLACE")) => parameter.condition.replace(Condition::NotInPlace).is_some(),
            Some(("or", sentinel)) => {
                parameter.sentinels.push(sentinel);
                false
            }
            _ => return Err(format!("cannot read `{pair}` in `{text}`")),
        };
        if repeated {
            return Err(format!("`{pair}` replaces something that `{text}` says already"));
        }
    }
    Ok(parameter)
}

/// A parameter with the defaults that follow from its declaration.
fn declared(ty: &'static str, declarator: &'static str, constant: bool) -> Result<Parameter, String> {
    let (ty, kind) = resolve(ty)?;
    let unreadable = || format!("cannot read `{declarator}`");
    let mut parts = declarator.split('[');
    let starred = parts.next().unwrap_or_default();
    let name = starred.trim_start_matches('*');
    let stars = starred.len() - name.len();
    let dimensions: Vec<_> = parts.map(|part| part.strip_suffix(']')).collect();
    let (rows, columns) = match dimensions[..] {
        [] => (None, None),
        [Some(rows)] => (Some(rows), None),
        [Some(rows), Some(columns)] => (Some(rows), Some(columns.parse().map_err(|_| unreadable())?)),
        _ => return Err(unreadable()),
    };
    if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
        return Err(unreadable());
    }
    let by_value = stars == 0 && rows.is_none();
    let only_read =
        matches!(kind, Kind::Location | Kind::Attribute | Kind::State | Kind::AnyHandle | Kind::Callback);
    Ok(Parameter {
        name,
        constant,
        ty,
        stars,
        brackets: rows.is_some(),
        columns,
        kind: if kind == Kind::String && stars > 1 { Kind::StringList } else { kind },
        direction: if constant || by_value || only_read { Direction::In } else { Direction::Out },
        freed: false,
        length: rows.filter(|text| !text.is_empty()).map(length).transpose()?,
        filled: None,
        max_bytes: None,
        trim: false,
        lifetime: Lifetime::Call,
        sentinels: Vec::new(),
        condition: None,
        c_only: false,
    })
}

fn length(text: &'static str) -> Result<Length, String> {
    Ok(match text.split_once('.') {
        Some((comm, "size")) => Length::Size(comm),
        Some((comm, "peers")) => Length::Peers(comm),
        Some((comm, "indegree")) => Length::Indegree(comm),
        Some((comm, "outdegree")) => Length::Outdegree(comm),
        Some((comm, "ndims")) => Length::Ndims(comm),
        Some((datatype, "datatypes")) => Length::Datatypes(datatype),
        Some((array, "sum")) => Length::Sum(array),
        Some((array, "last")) => Length::Last(array),
        Some(_) => return Err(format!("`{text}` is not a length")),
        None if text == "NULL" => Length::Terminated,
        None if text.starts_with(char::is_uppercase) => Length::Constant(text),
        None => text.strip_suffix("+1").map_or(Length::Value(text), Length::ValuePlusOne),
    })
}

/// The sentinel that every parameter of this kind accepts in one of MPI's functions.
pub fn implied_sentinel(parameter: &Parameter) -> Option<&'static str> {
    match (parameter.kind, parameter.direction) {
        (Kind::Choice | Kind::Location, _) => Some("BOTTOM"),
        (Kind::Status, Direction::Out) if parameter.length.is_some() => Some("STATUSES_IGNORE"),
        (Kind::Status, Direction::Out) => Some("STATUS_IGNORE"),
        _ => None,
    }
}
