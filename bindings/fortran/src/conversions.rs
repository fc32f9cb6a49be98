//! Writes the body of one Fortran entry point: it converts the arguments, calls C, and converts back.
//!
//! An argument is `f_NAME` as Fortran passes it, and `c_NAME` once converted. The helpers are in `c/support.h`.

use crate::{Module, arguments, is_buffer, is_wide};
use tramline_mpi_table::model::{
    Condition, Direction, Fortran, FortranResult, Function, Kind, Length, Lifetime, Parameter,
};

/// How an entry point is called.
#[derive(Clone, Copy)]
pub struct Convention {
    pub module: Module,
    /// Whether a buffer comes as gfortran's descriptor of an array, and not as an address.
    pub has_descriptors: bool,
}

/// The statements around the call of the C function.
struct Body<'a> {
    function: &'a Function,
    convention: Convention,
    /// Whether the buffers are known to have no gaps.
    is_plain: bool,
    /// Whether a conversion may leave an error in the scratch.
    may_refuse: bool,
    before: String,
    after: String,
}

/// A handle's type as in the names of C's conversion functions.
fn noun(p: &Parameter) -> &'static str {
    if p.ty == "Datatype" { "Type" } else { p.ty }
}

impl Body<'_> {
    /// Declares the converted argument, and gives its name.
    fn local(&mut self, ty: &str, p: &Parameter, value: &str) -> String {
        self.before += &format!("    {ty} c_{} = {value};\n", p.name);
        format!("c_{}", p.name)
    }

    fn then(&mut self, statement: String) {
        self.after += &format!("    {statement};\n");
    }

    /// A C expression for whether the call wrote this output.
    fn was_written(p: &Parameter) -> String {
        match p.condition {
            Some(Condition::Flag(flag)) => format!("!error && *f_{flag}"),
            _ => "!error".into(),
        }
    }

    /// `value`, or 0 where the argument has no meaning and must not be read.
    fn if_meaningful(p: &Parameter, value: String) -> String {
        match p.condition {
            Some(Condition::Root(root)) => format!("is_root(*f_{root}, c_comm) ? {value} : 0"),
            Some(Condition::NotInPlace) => format!("c_sendbuf != MPI_IN_PLACE ? {value} : 0"),
            _ => value,
        }
    }

    fn length(p: &Parameter) -> String {
        let length = match p.length {
            Some(Length::Value(count)) => format!("*f_{count}"),
            Some(Length::Peers(comm)) => format!("peers(c_{comm})"),
            Some(Length::Indegree(comm)) => format!("neighbours(c_{comm}, false)"),
            Some(Length::Outdegree(comm)) => format!("neighbours(c_{comm}, true)"),
            other => panic!("cannot convert `{}`, whose length is {other:?}", p.name),
        };
        Self::if_meaningful(p, length)
    }

    fn handle(&mut self, p: &Parameter) -> String {
        let (name, noun) = (p.name, noun(p));
        let value =
            if p.direction == Direction::Out { "UNSET".into() } else { format!("TO_C({noun}, *f_{name})") };
        let local = self.local(&format!("MPI_{}", p.ty), p, &value);
        if p.direction != Direction::In {
            self.then(format!("if ({local} != UNSET) *f_{name} = TO_FORTRAN({noun}, {local})"));
        }
        if p.depth() == 0 { local } else { format!("&{local}") }
    }

    fn handles(&mut self, p: &Parameter) -> String {
        let (name, noun, length) = (p.name, noun(p), Self::length(p));
        if p.direction != Direction::In {
            self.then(format!("{noun}_array_out(f_{name}, c_{name}, {length})"));
        }
        let source = if p.direction == Direction::Out { "NULL".into() } else { format!("f_{name}") };
        self.local(&format!("MPI_{} *", p.ty), p, &format!("{noun}_array_in(&scratch, {source}, {length})"))
    }

    fn index(&mut self, p: &Parameter) -> String {
        let name = p.name;
        if let Some(Length::Value(count)) = p.filled {
            self.then(format!(
                "if (!error || error == MPI_ERR_IN_STATUS) count_from_one(f_{name}, *f_{count})"
            ));
            return format!("f_{name}");
        }
        self.then(format!("*f_{name} = c_{name} + (c_{name} != MPI_UNDEFINED)"));
        format!("&{}", self.local("int", p, "MPI_UNDEFINED"))
    }

    fn string_in(&mut self, p: &Parameter) -> String {
        let (name, trim) = (p.name, p.trim);
        let text = format!("&scratch, f_{name}, length_{name}, {trim}");
        match (p.length, p.kind) {
            (None, _) => format!("string_in({text})"),
            (Some(Length::Terminated), _) => Self::if_meaningful(p, format!("argv_in({text})")),
            (Some(_), Kind::String) => format!("strings_in({text}, {})", Self::length(p)),
            (Some(_), _) => format!("argvs_in({text}, {})", Self::length(p)),
        }
    }

    fn string_out(&mut self, p: &Parameter) -> String {
        let (name, mut written) = (p.name, Self::was_written(p));
        let bytes = match p.max_bytes {
            Some(Length::Constant(constant)) => format!("MPI_{constant} + 1"),
            Some(Length::ValuePlusOne(_)) => format!("length_{name} + 1"),
            Some(Length::Value(room)) => {
                // With no room, the call only asks for the length.
                written += &format!(" && *f_{room} > 0");
                format!("length_{name} + 1")
            }
            other => panic!("cannot convert `{name}`, whose bound is {other:?}"),
        };
        self.then(format!("if ({written}) string_out(f_{name}, length_{name}, c_{name})"));
        if let Some(Length::Value(room)) = p.max_bytes {
            self.then(format!("if ({}) *f_{room} = c_{room} - 1", Self::was_written(p)));
        }
        self.local("char *", p, &format!("take(&scratch, {bytes})"))
    }

    fn integer(&mut self, p: &Parameter) -> String {
        let name = p.name;
        let bounds = |bound| arguments(self.function).find(|string| string.max_bytes == Some(bound));
        if let Some(string) = bounds(Length::ValuePlusOne(name)) {
            return format!("at_most(*f_{name}, length_{})", string.name);
        }
        if let Some(string) = bounds(Length::Value(name)) {
            let room = format!("at_most(*f_{name}, length_{}) + (*f_{name} > 0)", string.name);
            return format!("&{}", self.local("int", p, &room));
        }
        let is_narrowed = p.ty == "Aint" && !is_wide(self.function, p);
        match (p.depth(), p.sentinels.first()) {
            (0, _) => self.local("int64_t", p, &format!("*f_{name}")),
            (_, Some(&"ERRCODES_IGNORE")) => format!("errcodes_in(f_{name})"),
            (_, Some(_)) => format!("weights_in(f_{name})"),
            _ if !is_narrowed => format!("(void *)f_{name}"),
            _ if p.length.is_some() => format!("widened(&scratch, f_{name}, {})", Self::length(p)),
            _ => self.integer_out(p),
        }
    }

    /// An output that has 8 bytes in C, and perhaps only 4 in Fortran.
    fn integer_out(&mut self, p: &Parameter) -> String {
        self.then(format!("if ({}) *f_{1} = c_{1}", Self::was_written(p), p.name));
        format!("&{}", self.local("int64_t", p, "0"))
    }

    fn buffer(&mut self, p: &Parameter) -> String {
        let (name, function) = (p.name, self.function);
        let mut following = arguments(function).skip_while(|other| other.name != name).skip(1);
        let count = following.next().filter(|count| count.name.ends_with("count"));
        let datatype = following.find(|other| other.ty == "Datatype");
        let array = format!("&scratch, f_{name}");
        let (is_written, has_request) = (p.direction != Direction::In, p.lifetime == Lifetime::Request);
        let value = match (count, datatype) {
            _ if p.sentinels.contains(&"BUFFER_AUTOMATIC") && !self.convention.has_descriptors => {
                format!("attachment_in(f_{name})")
            }
            _ if !self.convention.has_descriptors => format!("buffer_in(f_{name})"),
            _ if p.kind == Kind::Location || self.is_plain => format!("buffer_in(f_{name}->base)"),
            _ if p.lifetime == Lifetime::Call || function.form.is_some() => {
                format!("staged({array}, {is_written}, {has_request})")
            }
            (Some(count), Some(datatype)) => {
                let (count, datatype) = (count.name, datatype.name);
                format!("described({array}, &c_{count}, &c_{datatype}, {is_written}, {has_request})")
            }
            _ if function.parameter("partitions").is_some() => format!("strided({array}, &c_datatype)"),
            _ if function.parameter("size").is_some() => format!("attachment_in(contiguous({array}))"),
            // It is one element, or the buffer of a split collective that has begun.
            _ => format!("buffer_in(f_{name}->base)"),
        };
        let is_kept =
            p.kind == Kind::Choice && p.lifetime != Lifetime::Call && !function.name.ends_with("_end");
        if !(is_kept && self.convention.has_descriptors) {
            return self.local("void *", p, &value);
        }
        self.may_refuse = true;
        let can_copy = has_request && !is_written && !function.name.ends_with("_init");
        self.local("void *", p, &format!("is_temporary(f_{name}) ? outlive({array}, {can_copy}) : {value}"))
    }

    /// Adds what converts one argument, and gives the C expression for it.
    fn convert(&mut self, p: &Parameter) -> String {
        let name = p.name;
        match p.kind {
            _ if p.c_only => "0".into(),
            Kind::Handle if p.length.is_some() => self.handles(p),
            Kind::Handle => self.handle(p),
            Kind::Integer | Kind::Rank | Kind::Tag | Kind::Logical => self.integer(p),
            Kind::Index => self.index(p),
            Kind::Status => format!("status_in(f_{name})"),
            Kind::String | Kind::StringList if p.direction == Direction::In => self.string_in(p),
            Kind::String | Kind::StringList => self.string_out(p),
            Kind::Choice | Kind::Location => self.buffer(p),
            Kind::Pointer | Kind::FortranLogical => format!("f_{name}"),
            Kind::BufferPointer => {
                if self.convention.module == Module::F08 {
                    self.then(format!("if (!error) *(void **)f_{name} = attachment_out(c_{name})"));
                }
                format!("&{}", self.local("void *", p, "NULL"))
            }
            Kind::Callback if name.ends_with("conversion_fn") => {
                format!("adapt_{}(f_{name}, {})", p.ty, name.starts_with("write"))
            }
            Kind::Callback => format!("adapt_{}(f_{name})", p.ty),
            Kind::State => {
                let callbacks = arguments(self.function).filter(|p| p.kind == Kind::Callback);
                let callbacks: String = callbacks.map(|p| format!("f_{}, ", p.name)).collect();
                self.then(format!("if (error) free(c_{name})"));
                self.local(
                    "void *",
                    p,
                    &format!("{}_state({callbacks}f_{name})", self.function.fortran_name()),
                )
            }
            Kind::Attribute | Kind::ToolHandle | Kind::AnyHandle => panic!("cannot convert `{name}`"),
        }
    }

    /// The call of the C library's own function for Fortran's attributes, if this is such a function.
    fn attribute_call(&mut self) -> Option<String> {
        let function = self.function;
        let names: Vec<_> = arguments(function).map(|p| format!("f_{}", p.name)).collect();
        let owner = function.name.split('_').next().filter(|word| ["Type", "Win"].contains(word));
        let start = format!("\"MPI_{}\", OWNER_{}", function.name, owner.unwrap_or("Comm").to_uppercase());
        Some(match (&function.parameters[..], &names[..]) {
            ([_, _, value], [object, key, f_value]) if value.kind == Kind::Attribute => {
                format!("tramline_fortran_set_attr({start}, *{object}, keyval_in(*{key}), *{f_value})")
            }
            ([_, _, value, _], [object, key, _, flag]) if value.kind == Kind::Attribute => {
                let value = self.integer_out(value);
                format!("tramline_fortran_get_attr({start}, *{object}, keyval_in(*{key}), {value}, {flag})")
            }
            ([_, _, key, _], [copy, delete, f_key, state]) if key.name.ends_with("keyval") => {
                let is_mpi1 = function.fortran == Fortran::Mpi1;
                format!(
                    "tramline_fortran_create_keyval({start}, {copy}, {delete}, {f_key}, *{state}, {is_mpi1})"
                )
            }
            _ => return None,
        })
    }

    fn call(&mut self, prefix: &str) -> String {
        let function = self.function;
        // A buffer's conversion needs its count and datatype, and an array's the communicator and the buffer.
        let mut order: Vec<_> = function.parameters.iter().enumerate().collect();
        order.sort_by_key(|(_, p)| (p.length.is_some(), is_buffer(p)));
        let mut converted: Vec<_> = order.into_iter().map(|(place, p)| (place, self.convert(p))).collect();
        converted.sort();
        let list: Vec<_> = converted.into_iter().map(|(_, expression)| expression).collect();
        let call = format!("{prefix}_{}({})", function.name, list.join(", "));
        if !self.may_refuse {
            return call;
        }
        let owner = arguments(function).find(|p| ["Comm", "Win", "File", "Session"].contains(&p.ty));
        let owner =
            owner.map_or("OWNER_NONE, 0".into(), |p| format!("OWNER_{}, *f_{}", p.ty.to_uppercase(), p.name));
        format!("scratch.error ? refuse(&scratch, \"MPI_{}\", {owner}) : {call}", function.name)
    }
}

/// The statements of an entry point that calls the C function with this prefix, `MPI` or `PMPI`.
pub fn body(function: &Function, convention: Convention, prefix: &str) -> String {
    let general = statements(function, convention, prefix, false);
    // Setting up the scratch adds several percent to a small message, so the usual arrays skip it.
    let buffers: Vec<_> = arguments(function).filter(|p| is_buffer(p)).collect();
    let has_one_buffer = matches!(buffers[..], [p] if p.name == "buf" && p.lifetime == Lifetime::Call);
    if !(convention.has_descriptors && has_one_buffer) {
        return general;
    }
    let plain = statements(function, convention, prefix, true);
    format!("    if (is_plain(f_buf)) {{\n{plain}    return;\n    }}\n{general}")
}

fn statements(function: &Function, convention: Convention, prefix: &str, is_plain: bool) -> String {
    let (before, after) = Default::default();
    let mut body = Body { function, convention, is_plain, may_refuse: false, before, after };
    let call = body.attribute_call().unwrap_or_else(|| body.call(prefix));
    let Body { mut before, mut after, .. } = body;
    if convention.has_descriptors && function.parameter("request").is_some() {
        let hand_over = format!("hand_over(&scratch, \"MPI_{}\", f_request)", function.name);
        after += &format!("    if (scratch.copies && !error) error = {hand_over};\n");
    }
    if before.contains("&scratch") || call.contains("&scratch") {
        before.insert_str(0, "    Scratch scratch;\n    begin(&scratch);\n");
        after += "    end(&scratch);\n";
    }
    match function.fortran_result() {
        FortranResult::Ierror => {
            format!("{before}    int error = {call};\n{after}    if (ierror) *ierror = error;\n")
        }
        FortranResult::Value(_) => format!("{before}    return {call};\n"),
        FortranResult::None => format!("{before}    {call};\n"),
    }
}
