//! Intel MPI's pinning: the variables `I_MPI_PIN*`, and the options that stand for them.

use tramline_topology::{Level, MAX_PROCESSORS, Ranges};

use super::{Binding, Method, Numbering, Order, Policy, Processors, Width};
use crate::directives::count;

/// Whether a value turns something on, in the words of Intel MPI or Open MPI.
pub fn switch(text: &str) -> Result<bool, String> {
    match text.trim().to_ascii_lowercase().as_str() {
        "1" | "on" | "yes" | "true" | "enable" | "enabled" => Ok(true),
        "0" | "off" | "no" | "false" | "disable" | "disabled" => Ok(false),
        _ => Err("use 1 or 0".into()),
    }
}

/// `[55,aa]`: a hexadecimal mask for each rank.
fn masks(text: &str) -> Result<Method, String> {
    let mask = |text: &str| {
        let digits = text.trim().trim_start_matches("0x").chars().rev().map(|digit| digit.to_digit(16));
        let digits: Vec<_> = digits.collect::<Option<_>>()?;
        let set: Ranges = (0..4 * digits.len()).filter(|bit| digits[bit / 4] >> (bit % 4) & 1 == 1).collect();
        set.iter().last().filter(|&last| last < MAX_PROCESSORS)?;
        Some(Processors::Numbered(set))
    };
    let masks = text.split(',').map(mask).collect::<Option<_>>();
    masks.map(Method::Listed).ok_or("use hexadecimal masks that are not 0, as in [0f,f0]".into())
}

/// Has a policy's domains follow each other in the order that `I_MPI_PIN_ORDER` calls `name`.
fn ordered(mut policy: Policy, name: &str) -> Result<Binding, String> {
    let (map, order) = match name {
        "compact" | "range" => (Level::Host, Order::Mapped),
        "bunch" => (Level::Socket, Order::Filled),
        "spread" => (Level::Numa, Order::Filled),
        "scatter" => (Level::Socket, Order::Cyclic(Level::Socket)),
        _ => return Err(format!("{name:?} is not an order; use bunch, compact, range, scatter or spread")),
    };
    let is_plain = policy.numbering == Numbering::Logical && policy.bind.level > Level::Socket;
    if is_plain {
        policy.map = map.into();
    }
    let order = if is_plain { order } else { Order::Mapped };
    Ok(Binding { method: Method::Policy(policy), order, ..Binding::default() })
}

fn domain(text: &str, order: &str, unit: Level, has_threads: bool) -> Result<Binding, String> {
    if let Some(list) = text.strip_prefix('[').and_then(|text| text.strip_suffix(']')) {
        return Ok(Binding { method: masks(list)?, ..Binding::default() });
    }
    let (size, layout) = text.split_once(':').unwrap_or((text, "compact"));
    let numbering = match layout {
        "compact" => Numbering::Logical,
        "platform" => Numbering::Kernel,
        "scatter" => Numbering::Scattered,
        _ => return Err("after the colon, use compact, platform or scatter".into()),
    };
    let width = match (size, Level::named(size), has_threads) {
        (_, Some(level), _) => {
            let map = if level > Level::Socket { Level::Host } else { level };
            return ordered(Policy { width: Width::Wanted(1), ..Policy::new(map, level) }, order);
        }
        ("omp", _, false) => return Ok(Binding { method: Method::Unbound, ..Binding::default() }),
        ("omp", _, true) => Width::AllThreads,
        ("auto", ..) if numbering == Numbering::Logical => {
            let order = if order == "scatter" { Order::Cyclic(Level::Socket) } else { Order::Mapped };
            return Ok(Binding { order, ..Binding::default() });
        }
        ("auto", ..) => Width::Equal,
        _ => Width::Wanted(count(size).map_err(|_| {
            "use auto, omp, a number of processors, core, cache1, cache2, cache3, numa, socket, node or [MASKS]"
        })?),
    };
    ordered(Policy { width, numbering, ..Policy::new(Level::Host, unit) }, order)
}

fn processor_list(text: &str) -> Result<Binding, String> {
    if text.starts_with(|c: char| c.is_ascii_digit()) {
        let method = Method::Listed(Processors::numbered(text)?.one_by_one());
        return Ok(Binding { method, ..Binding::default() });
    }
    let (set, map) = text.split_once("map=").unwrap_or((text, "bunch"));
    let level = match set.trim_end_matches(':') {
        "all" => Level::Thread,
        "allcores" | "" => Level::Core,
        "allsocks" => Level::Socket,
        _ => {
            return Err(
                "use a list such as 0-3,8, or all, allcores or allsocks, with :map=ORDER at most".into()
            );
        }
    };
    ordered(Policy { width: Width::Wanted(1), ..Policy::new(level.min(Level::Socket), level) }, map)
}

/// The binding that the variables ask for. `has_threads` says whether `OMP_NUM_THREADS` is set.
pub fn from_variables(lookup: impl Fn(&str) -> Option<String>, has_threads: bool) -> Result<Binding, String> {
    let get = |name: &str| {
        let value = lookup(&format!("I_MPI_PIN{name}"))?.trim().to_ascii_lowercase();
        (!value.is_empty()).then_some(value)
    };
    let named =
        |name: &'static str| move |why| format!("I_MPI_PIN{name}={}: {why}", get(name).unwrap_or_default());
    if !get("").map_or(Ok(true), |text| switch(&text)).map_err(named(""))? {
        return Ok(Binding { method: Method::Unbound, ..Binding::default() });
    }
    let unit = match get("_CELL").as_deref() {
        Some("core") => Level::Core,
        Some("unit") | None => Level::Thread,
        Some(_) => return Err(named("_CELL")("use core or unit".into())),
    };
    let order = get("_ORDER").unwrap_or("bunch".into());
    ordered(Policy::new(Level::Host, unit), &order).map_err(named("_ORDER"))?;
    let mut binding = match (get("_DOMAIN"), get("_PROCESSOR_LIST")) {
        (None, Some(list)) => processor_list(&list).map_err(named("_PROCESSOR_LIST")),
        (text, _) => {
            domain(text.as_deref().unwrap_or("auto"), &order, unit, has_threads).map_err(named("_DOMAIN"))
        }
    }?;
    if let Some(list) = get("_PROCESSOR_EXCLUDE_LIST") {
        binding.excluded = Ranges::parse(&list, MAX_PROCESSORS).map_err(named("_PROCESSOR_EXCLUDE_LIST"))?;
    }
    Ok(binding)
}

/// The variables that a value of `-binding`, such as `domain=omp;order=compact`, stands for.
pub fn variables(text: &str) -> Result<Vec<(&'static str, String)>, String> {
    let variable = |part: &str| {
        let (key, value) = part.split_once('=').unwrap_or((part, ""));
        let value = value.trim().to_ascii_lowercase();
        Ok(match key.trim().to_ascii_lowercase().as_str() {
            "pin" => ("I_MPI_PIN", value),
            "cell" => ("I_MPI_PIN_CELL", value),
            "domain" => ("I_MPI_PIN_DOMAIN", value),
            "order" => ("I_MPI_PIN_ORDER", value),
            "map" if value.starts_with(char::is_alphabetic) => {
                ("I_MPI_PIN_PROCESSOR_LIST", format!("map={value}"))
            }
            "map" => ("I_MPI_PIN_PROCESSOR_LIST", value),
            _ => return Err(format!("{key:?} is not known; use pin, cell, domain, order or map")),
        })
    };
    text.trim_matches('"').split_terminator(';').map(variable).collect()
}

/// A value of `-cpu-bind`: a number of processors for each rank, or `list:0-3:4-7`.
pub fn cpu_bind(text: &str) -> Result<Method, String> {
    match text.strip_prefix("list:") {
        Some(lists) => {
            lists.split(':').map(Processors::numbered).collect::<Result<_, _>>().map(Method::Listed)
        }
        None => {
            let width =
                Width::Wanted(count(text).map_err(|_| "use a number of processors, or list:0-3:4-7")?);
            Ok(Method::Policy(Policy { width, ..Policy::new(Level::Host, Level::Thread) }))
        }
    }
}
