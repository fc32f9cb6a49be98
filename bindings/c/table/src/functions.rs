//! Reads the tables of functions, and expands each row into the C functions that it stands for.

use crate::model::{Chapter, Direction, Form, Fortran, Function, Kind, Lifetime};
use crate::{CALLBACKS, Face, check, parameters, rows};

macro_rules! chapters {
    ($($name:literal)*) => { [$(($name, include_str!(concat!("../functions/", $name, ".txt")))),*] };
}

/// Each chapter's file name and text.
const CHAPTERS: [(&str, &str); 15] = chapters!(
    "environment" "point-to-point" "datatypes" "collectives" "communicators" "attributes" "topologies"
    "errors" "info" "one-sided" "io" "processes" "tools" "handles" "failures"
);

/// What a `[module]` line says about the rows below it.
struct Section {
    /// The Rust module, or why there is none.
    module: Result<&'static str, &'static str>,
    flags: Vec<&'static str>,
}

impl Section {
    /// Reads what follows the `[`.
    fn parse(text: &'static str) -> Result<Section, String> {
        let (module, tail) = text.split_once(']').ok_or("a `]` is missing")?;
        if module == "-" {
            return Ok(Section { module: Err(tail.trim()), flags: Vec::new() });
        }
        let flags: Vec<_> = tail.split_whitespace().collect();
        match flags.iter().find(|flag| !["local", "c_only", "extension"].contains(flag)) {
            Some(flag) => Err(format!("`{flag}` is not a flag of a module")),
            None => Ok(Section { module: Ok(module), flags }),
        }
    }
}

/// A row's function without its parameters, and the text of each parameter.
fn outline(row: &'static str, section: &Section) -> Result<(Function, Vec<&'static str>), String> {
    let parts = row.split_once('(').and_then(|(name, rest)| Some((name, rest.split_once(')')?)));
    let (name, (list, tail)) = parts.ok_or("expected `Name(PARAMETERS)`")?;
    let path = |rust_name: &str| section.module.map(|module| format!("crate::{module}::{rust_name}"));
    let mut function = Function {
        name: name.into(),
        parameters: Vec::new(),
        variadic: list.ends_with("..."),
        returns: None,
        form: None,
        large: name.ends_with("_c"),
        fortran: Fortran::All,
        extra: false,
        extension: false,
        local: false,
        quick: None,
        implementation: path(&name.to_lowercase()),
    };
    let mut words = section.flags.iter().copied().chain(tail.split_whitespace());
    while let Some(word) = words.next() {
        match word {
            "->" => function.returns = Some(return_type(words.next().ok_or("`->` needs a type")?)?),
            "=" => function.implementation = path(words.next().ok_or("`=` needs a name")?),
            "forms" => function.form = Some(Form::Blocking),
            "quick" => function.quick = Some(name.to_lowercase()),
            "local" => function.local = true,
            "extra" => function.extra = true,
            "extension" => (function.extra, function.extension) = (true, true),
            "mpi1" | "c_only" if function.fortran != Fortran::All => {
                return Err("only one of `mpi1` and `c_only` can apply".into());
            }
            "mpi1" => function.fortran = Fortran::Mpi1,
            "c_only" => function.fortran = Fortran::None,
            _ => return Err(format!("`{word}` is not a flag")),
        }
    }
    Ok((function, list.split(',').map(str::trim).filter(|text| !["", "..."].contains(text)).collect()))
}

fn return_type(ty: &'static str) -> Result<&'static str, String> {
    if ty == "double" { Ok(ty) } else { Ok(parameters::resolve(ty)?.0) }
}

/// The functions that a row stands for: each of its forms, in each width.
fn expand(row: &'static str, section: &Section) -> Result<Vec<Function>, String> {
    let (function, list) = outline(row, section)?;
    let mut forms = vec![(function.clone(), list.clone())];
    if function.form.is_some() {
        let mut add = |name, form, more: &[&'static str]| {
            forms.push((Function { name, form: Some(form), ..function.clone() }, [&list, more].concat()));
        };
        add(format!("I{}", function.name.to_lowercase()), Form::Immediate, &["Request *request"]);
        add(format!("{}_init", function.name), Form::Persistent, &["Info info", "Request *request"]);
    }
    let mut functions = Vec::new();
    for (form, list) in forms {
        functions.push(complete(form.clone(), &list)?);
        if list.iter().any(|text| text.contains('|')) {
            functions
                .push(complete(Function { name: format!("{}_c", form.name), large: true, ..form }, &list)?);
        }
    }
    Ok(functions)
}

/// Gives a function its parameters and the defaults that depend on all of them, and checks it.
fn complete(mut function: Function, list: &[&'static str]) -> Result<Function, String> {
    function.parameters =
        list.iter().map(|text| parameters::parse(text, function.large)).collect::<Result<_, _>>()?;
    match function.fortran {
        Fortran::All if function.large => function.fortran = Fortran::F08,
        Fortran::Mpi1 if function.large => return Err("`mpi1` has no large-count forms".into()),
        _ => {}
    }
    check::function(&function)?;
    let gives_request =
        function.parameters.iter().any(|p| p.ty == "Request" && p.direction == Direction::Out);
    // Callbacks, `MPI_T` and the conversions of statuses take real addresses only.
    let takes_sentinels = function.returns.is_none() && function.fortran != Fortran::None;
    for parameter in &mut function.parameters {
        let is_memory = parameter.kind == Kind::Choice || parameter.length.is_some();
        if gives_request && (is_memory || parameter.lifetime == Lifetime::Async) {
            parameter.lifetime = Lifetime::Request;
        }
        if takes_sentinels {
            parameter.sentinels.extend(parameters::implied_sentinel(parameter));
        }
    }
    Ok(function)
}

/// Reads one table. An error quotes the row, and says what is wrong with it.
pub fn parse(table: &'static str) -> Result<Chapter, String> {
    let mut chapter = Chapter { title: "", functions: Vec::new() };
    let mut section = Section { module: Err(""), flags: Vec::new() };
    for row in rows(table) {
        let quote = |fault| format!("{fault}, in the row\n    {row}");
        if let Some(title) = row.strip_prefix("title ") {
            chapter.title = title;
        } else if let Some(text) = row.strip_prefix('[') {
            section = Section::parse(text).map_err(quote)?;
        } else {
            chapter.functions.extend(expand(row, &section).map_err(quote)?);
        }
    }
    Ok(chapter)
}

/// Every function, by chapter. A bad row panics, which stops the build.
pub fn chapters() -> [Chapter; 15] {
    CHAPTERS.map(|(name, table)| parse(table).unwrap_or_else(|e| panic!("functions/{name}.txt: {e}")))
}

/// Every type of callback. A bad row panics, which stops the build.
pub fn callbacks() -> Vec<Function> {
    parse(CALLBACKS).unwrap_or_else(|e| panic!("callbacks.txt: {e}")).functions
}

/// The tables of the functions whose names start with `MPIX_`, each with the faces that have them.
pub fn extensions() -> [(&'static [Face], Chapter); 3] {
    let tables: [(&[Face], _); 3] = [
        (&[Face::Mpich, Face::OpenMpi], include_str!("../extensions/common.txt")),
        (&[Face::Mpich], include_str!("../extensions/mpich.txt")),
        (&[Face::OpenMpi], include_str!("../extensions/openmpi.txt")),
    ];
    tables.map(|(faces, table)| (faces, parse(table).unwrap_or_else(|e| panic!("extensions: {e}"))))
}
