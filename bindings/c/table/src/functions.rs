//! Reads the tables of functions, and expands each row into the C functions that it stands for.

use crate::{c_type, rows};

macro_rules! chapters {
    ($($name:literal)*) => { [$(include_str!(concat!("../functions/", $name, ".txt"))),*] };
}

const CHAPTERS: [&str; 14] = chapters!(
    "environment" "point-to-point" "datatypes" "collectives" "communicators" "attributes" "topologies"
    "errors" "info" "one-sided" "io" "processes" "tools" "handles"
);

#[derive(Clone, Copy)]
pub struct Parameter {
    pub constant: bool,
    pub ty: &'static str,
    /// The name with its stars and brackets, as in `*argv[]`.
    pub declarator: &'static str,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    Blocking,
    Immediate,
    Persistent,
}

#[derive(Clone)]
pub struct Function {
    pub name: String,
    pub parameters: Vec<Parameter>,
    pub variadic: bool,
    /// `None` for an error code that goes through an error handler.
    pub returns: Option<&'static str>,
    pub form: Option<Form>,
    pub extra: bool,
    /// Whether it needs neither another rank nor the engine.
    pub local: bool,
    /// The functions in `quick` that are tried first, in order.
    pub quick: Vec<String>,
    /// The path of the Rust function, or why there is none.
    pub implementation: Result<String, &'static str>,
}

pub struct Chapter {
    pub title: &'static str,
    pub functions: Vec<Function>,
}

impl Parameter {
    fn parse(text: &'static str) -> Parameter {
        let bare = text.strip_prefix("const ");
        let (ty, declarator) = bare.unwrap_or(text).split_once(' ').expect("a type and a name");
        Parameter { constant: bare.is_some(), ty, declarator }
    }

    pub fn name(&self) -> &'static str {
        self.declarator.trim_start_matches('*').split('[').next().unwrap_or_default()
    }

    /// How many pointers lead to the value.
    pub fn depth(&self) -> usize {
        self.declarator.matches('*').count() + usize::from(self.declarator.contains('['))
    }
}

impl Function {
    fn parse(line: &'static str, module: Result<&str, &'static str>) -> Function {
        let parts = line.split_once('(').and_then(|(name, rest)| Some((name, rest.split_once(')')?)));
        let (name, (list, tail)) = parts.unwrap_or_else(|| panic!("cannot read `{line}`"));
        let list = list.split(',').map(str::trim).filter(|text| !["", "..."].contains(text));
        let (mut returns, mut form, mut extra, mut rust_name) = (None, None, false, None);
        let (mut quick, mut local) = (Vec::new(), false);
        let mut words = tail.split_whitespace();
        while let Some(word) = words.next() {
            match word {
                "->" => returns = words.next(),
                "=" => rust_name = words.next().map(String::from),
                "forms" => form = Some(Form::Blocking),
                "quick" => quick.push(name.to_lowercase()),
                "again" => quick.push(name.to_lowercase() + "_again"),
                "local" => local = true,
                "extra" => extra = true,
                _ => panic!("cannot read `{word}` in `{line}`"),
            }
        }
        let rust_name = rust_name.unwrap_or(name.to_lowercase());
        Function {
            name: name.into(),
            parameters: list.map(Parameter::parse).collect(),
            variadic: line.contains("..."),
            returns,
            form,
            extra,
            local,
            quick,
            implementation: module.map(|module| format!("crate::{module}::{rust_name}")),
        }
    }

    fn forms(self) -> Vec<Function> {
        if self.form.is_none() {
            return vec![self];
        }
        let variant = |name, form, more: &[&'static str]| {
            let mut function = Function { name, form: Some(form), ..self.clone() };
            function.parameters.extend(more.iter().copied().map(Parameter::parse));
            function
        };
        vec![
            self.clone(),
            variant(format!("I{}", self.name.to_lowercase()), Form::Immediate, &["Request *request"]),
            variant(format!("{}_init", self.name), Form::Persistent, &["Info info", "Request *request"]),
        ]
    }

    fn widths(mut self) -> Vec<Function> {
        let mut large = Function { name: format!("{}_c", self.name), ..self.clone() };
        let mut differ = false;
        for (narrow, wide) in self.parameters.iter_mut().zip(&mut large.parameters) {
            if let Some(pair) = narrow.ty.split_once('|') {
                (narrow.ty, wide.ty) = pair;
                differ = true;
            }
        }
        if differ { vec![self, large] } else { vec![self] }
    }

    /// The C declaration of this function under `name`, with no semicolon.
    pub fn declaration(&self, name: &str) -> String {
        let text = |p: &Parameter| {
            format!("{}{} {}", if p.constant { "const " } else { "" }, c_type(p.ty), p.declarator)
        };
        let list: Vec<_> =
            self.parameters.iter().map(text).chain(self.variadic.then(|| "...".into())).collect();
        let list = if list.is_empty() { "void".into() } else { list.join(", ") };
        format!("{} {name}({list})", c_type(self.returns.unwrap_or("int")))
    }
}

fn chapter(table: &'static str) -> Chapter {
    let mut chapter = Chapter { title: "", functions: Vec::new() };
    let (mut module, mut local) = (Err(""), false);
    for line in rows(table) {
        if let Some(title) = line.strip_prefix("title ") {
            chapter.title = title;
        } else if let Some(reason) = line.strip_prefix("[-] ") {
            module = Err(reason);
        } else if line.starts_with('[') {
            local = line.ends_with("] local");
            module = Ok(line.trim_end_matches(" local").trim_matches(['[', ']']));
        } else {
            let mut function = Function::parse(line, module);
            function.local |= local;
            let forms = function.forms();
            chapter.functions.extend(forms.into_iter().flat_map(Function::widths));
        }
    }
    chapter
}

pub fn chapters() -> [Chapter; 14] {
    CHAPTERS.map(chapter)
}

pub fn callbacks() -> Vec<Function> {
    chapter(include_str!("../callbacks.txt")).functions
}
