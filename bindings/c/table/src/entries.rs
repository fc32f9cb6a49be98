//! Writes the exported `MPI_` and `PMPI_` functions.
//!
//! Both names get the whole body, so neither calls the other; the optimiser folds the two into one address.

use crate::arguments::{self, argument, rust_type, scalar};
use crate::functions::{chapters, extensions};
use crate::model::{Form, Function, Kind, Parameter};
use crate::{Face, HANDLES};

pub fn rust(face: Face) -> String {
    let standard: Vec<_> = chapters().into_iter().flat_map(|chapter| chapter.functions).collect();
    let tables = extensions().into_iter().filter(|(faces, _)| faces.contains(&face));
    let mut extended: Vec<_> = tables.flat_map(|(_, chapter)| chapter.functions).collect();
    if face == Face::OpenMpi {
        // Open MPI 4 has the persistent collectives as extensions.
        extended.extend(standard.iter().filter(|f| f.form == Some(Form::Persistent) && !f.large).cloned());
    }
    let standard = standard.iter().map(|function| entry(function, &function.prefix("MPI")));
    standard.chain(extended.iter().map(|function| entry(function, "MPIX"))).collect()
}

/// An expression for the object whose error handler gets the function's errors.
fn owner(function: &Function) -> String {
    let owners: &[&str] = if function.name.starts_with("File_") {
        &["File"]
    } else {
        &["Comm", "Win", "Session", "Errhandler"]
    };
    let frees = function.freed().is_some();
    let candidate = |ty| function.parameters.iter().find(|p| p.ty == ty && p.depth() == usize::from(frees));
    match owners.iter().find_map(|&ty| candidate(ty)) {
        Some(p) if !frees => format!("r#{}.owner()", p.name),
        Some(p) if p.ty != "Errhandler" => format!("Owner::behind(r#{})", p.name),
        _ if owners == ["File"] => "MPI_FILE_NULL.owner()".into(),
        _ => "Owner::NONE".into(),
    }
}

fn call(function: &Function, path: &str) -> String {
    if path.ends_with("()") {
        return path.into();
    }
    let path = path.replace("LARGE", &function.large.to_string());
    let mut arguments = arguments::list(function);
    let (variant, added) = match function.form {
        None => return format!("{path}({})", arguments.join(", ")),
        Some(Form::Blocking) => ("Blocking", 0),
        Some(Form::Immediate) => ("Immediate", 1),
        Some(Form::Persistent) => ("Persistent", 2),
    };
    let fields = arguments.split_off(arguments.len() - added).join(", ");
    let form = if added == 0 { variant.into() } else { format!("{variant}({fields})") };
    let describe = format!("#[inline(always)] |comm| {path}({})", arguments.join(", "));
    format!("crate::coll::submit(r#comm, crate::coll::Form::{form}, {describe})")
}

/// [`call`] behind the gate, unless the function is local.
fn gated(function: &Function, path: &str) -> String {
    let call = call(function, path);
    if function.local {
        return call;
    }
    // Destructors free communicators after `MPI_Finalize`, which needs no other rank.
    let is_comm_free = function.freed().is_some_and(|p| p.ty == "Comm");
    let admit = format!("gate::admit({})", if is_comm_free { "Owner::NONE".into() } else { owner(function) });
    let checked = format!("if !gate::is_open() && let Err(e) = {admit} {{ Err(e) }} else {{ {call} }}");
    let Some(handle) = function.freed().map(|p| argument(function, p)) else { return checked };
    format!("if tramline_runtime::is_fork_child() {{ gate::disown({handle}) }} else {checked}")
}

/// An expression that ends the process if `expression` panics.
fn guarded(expression: &str) -> String {
    format!("{{ let guard = AbortOnPanic; let value = {{ {expression} }}; std::mem::forget(guard); value }}")
}

/// Statements that read each handle once, for a quick call. In a call with a root, some may be garbage.
fn resolve_handles(function: &Function) -> String {
    let has_root = function.parameter("root").is_some();
    let is_read =
        |p: &&Parameter| p.kind == Kind::Handle && p.depth() == 0 && p.condition.is_none() && !has_root;
    function
        .parameters
        .iter()
        .filter(is_read)
        .map(|p| format!("let r#{0} = r#{0}.resolved(); ", p.name))
        .collect()
}

fn entry(function: &Function, prefix: &str) -> String {
    let (name, profiling) = (&function.name, format!("P{prefix}"));
    let raise = |error: &str| format!("raise({error}, \"{prefix}_{name}\", {})", owner(function));
    let body = match (&function.implementation, function.returns) {
        (Ok(path), Some(ty)) if HANDLES.contains(&ty) => call(function, path) + ".to_c()",
        (Ok(path), Some(_)) => call(function, path),
        (Ok(path), None) => {
            let outcome =
                format!("match {} {{ Ok(()) => 0, Err(e) => {} }}", gated(function, path), raise("e"));
            // If another thread frees the communicator meanwhile, an error must still find its handler.
            let comm =
                function.parameters.iter().find(|p| p.ty == "Comm" && p.depth() == 0 && !function.local);
            let pin = comm.map(|p| format!("let _pin = Pin::of_cookie(r#{}.cookie());", p.name));
            format!(
                "tramline_runtime::note_call(&\"{prefix}_{name}\"); {} {outcome}",
                pin.unwrap_or_default()
            )
        }
        (Err(reason), None) => raise(&format!("crate::errors::unsupported({reason:?})")),
        (Err(_), Some(_)) => "unsafe { std::mem::zeroed() }".into(),
    };
    let list: Vec<_> =
        function.parameters.iter().map(|p| format!("r#{}: {}", p.name, rust_type(p))).collect();
    let (list, returns) = (list.join(", "), scalar(function.returns.unwrap_or("int")));
    let signature = |prefix| format!("unsafe extern \"C-unwind\" fn {prefix}_{name}({list}) -> {returns}");
    // The rest has the same signature, so that the entry point can jump to it.
    let names: Vec<_> = function.parameters.iter().map(|p| format!("r#{}", p.name)).collect();
    let (mut rest, mut body) = (String::new(), guarded(&body));
    if let Some(quick) = &function.quick {
        let quick =
            guarded(&(resolve_handles(function) + &call(function, &format!("crate::quick::{quick}"))));
        rest = format!("#[inline(never)] {} {{ unsafe {{ {body} }} }}\n", signature("REST"));
        body = format!("let done = {quick}; if done {{ 0 }} else {{ REST_{name}({}) }}", names.join(", "));
    }
    let export = |prefix| format!("#[unsafe(no_mangle)] {} {{ unsafe {{ {body} }} }}\n", signature(prefix));
    rest + &export(prefix) + &export(&profiling)
}
