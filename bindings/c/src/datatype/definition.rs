//! How a datatype was built: what `MPI_Type_get_contents` gives back, and the layout that it means.

use super::TypeObject;
use crate::prelude::*;
use std::collections::HashMap;
use std::iter::repeat;
use std::sync::OnceLock;
use tramline_datatype::{Datatype, Distribution, Order, Slab, Spread};

/// The C type of a constructor's argument. The last two are `MPI_Count` in a large-count form.
#[derive(Clone, Copy, PartialEq)]
pub enum Width {
    Int,
    IntOrCount,
    AintOrCount,
}

/// One numeric argument: a single value or an array.
pub type Field = (Width, Vec<Count>);

/// The call that built a datatype, and the resulting layout.
pub struct Definition {
    pub layout: Datatype,
    pub combiner: c_int,
    /// Whether a large-count constructor built it.
    pub large: bool,
    /// In the order of the constructor's parameters.
    pub fields: Vec<Field>,
    pub parts: Vec<Arc<Definition>>,
    /// The handle, if the type is predefined.
    pub permanent: OnceLock<DatatypeHandle>,
}

impl Definition {
    /// A type that is not built from others.
    pub fn leaf(combiner: c_int, fields: Vec<Field>, layout: Datatype) -> Arc<Definition> {
        Arc::new(Definition {
            layout,
            combiner,
            large: false,
            fields,
            parts: Vec::new(),
            permanent: OnceLock::new(),
        })
    }

    pub fn named(handle: DatatypeHandle, layout: Datatype) -> Arc<Definition> {
        let definition = Definition::leaf(MPI_COMBINER_NAMED, Vec::new(), layout);
        definition.permanent.get_or_init(|| handle);
        definition
    }

    pub fn derive(
        combiner: c_int,
        large: bool,
        fields: Vec<Field>,
        parts: &[DatatypeHandle],
    ) -> Result<Definition> {
        let parts =
            parts.iter().map(|part| Ok(part.get()?.definition.clone())).collect::<Result<Vec<_>>>()?;
        let layout = build(combiner, &fields, &parts.iter().map(|part| &part.layout).collect::<Vec<_>>())?;
        Ok(Definition { layout, combiner, large, fields, parts, permanent: OnceLock::new() })
    }

    /// A committed handle for the program: the predefined one, or else a new one for it to free.
    pub fn to_handle(self: &Arc<Self>) -> Result<DatatypeHandle> {
        match self.permanent.get() {
            Some(&handle) => Ok(handle),
            None => Handle::new(TypeObject::new(self.clone(), true, Extras::new())),
        }
    }

    /// The layout that the same constructor calls give, with `leaf`'s answer in place of each
    /// predefined type that holds data. So displacements in items scale, and those in bytes do not.
    pub fn rebuilt(&self, leaf: impl Fn(DatatypeHandle) -> Result<Datatype>) -> Result<Datatype> {
        let mut done = HashMap::<*const Definition, Datatype>::new();
        let mut stack = vec![(self, false)];
        while let Some((next, has_parts)) = stack.pop() {
            let layout = match next.permanent.get() {
                _ if done.contains_key(&(next as _)) => continue,
                Some(_) if next.layout.size() == 0 => next.layout.clone(),
                Some(&handle) => leaf(handle)?,
                None if has_parts => {
                    let parts: Vec<_> = next.parts.iter().map(|part| &done[&Arc::as_ptr(part)]).collect();
                    build(next.combiner, &next.fields, &parts)?
                }
                None => {
                    stack.push((next, true));
                    stack.extend(next.parts.iter().map(|part| (&**part, false)));
                    continue;
                }
            };
            done.insert(next, layout);
        }
        Ok(done[&(self as _)].clone())
    }
}

/// A chain of definitions can be longer than the stack is deep.
impl Drop for Definition {
    fn drop(&mut self) {
        while let Some(part) = self.parts.pop() {
            if let Some(mut last) = Arc::into_inner(part) {
                self.parts.append(&mut last.parts);
            }
        }
    }
}

fn sizes(values: &[Count], name: &'static str) -> Result<Vec<usize>> {
    values.iter().map(|&value| size(value, name)).collect()
}

fn order(value: Count) -> Result<Order> {
    match value as c_int {
        MPI_ORDER_C => Ok(Order::C),
        MPI_ORDER_FORTRAN => Ok(Order::Fortran),
        _ => fail!(MPI_ERR_ARG, "order {value} is neither MPI_ORDER_C nor MPI_ORDER_FORTRAN"),
    }
}

fn distribution(kind: Count, argument: Count) -> Result<Distribution> {
    let given = argument != MPI_DISTRIBUTE_DFLT_DARG.into();
    let block = || given.then(|| size(argument, "distribution argument")).transpose();
    match kind as c_int {
        MPI_DISTRIBUTE_NONE => Ok(Distribution::None),
        MPI_DISTRIBUTE_BLOCK => block().map(Distribution::Block),
        MPI_DISTRIBUTE_CYCLIC => block().map(Distribution::Cyclic),
        _ => fail!(MPI_ERR_ARG, "distribution {kind} is none of the MPI_DISTRIBUTE_ constants"),
    }
}

/// Checks a constructor's arguments, and compiles its layout.
fn build(combiner: c_int, fields: &[Field], parts: &[&Datatype]) -> Result<Datatype> {
    let one = |field: usize| fields[field].1[0];
    let offset = |field| one(field) as isize;
    let all = |field: usize, name| sizes(&fields[field].1, name);
    let length = || size(one(1), "block length");
    let offsets = || fields[2].1.iter().map(|&offset| offset as isize);
    let blocks = || all(1, "block length").map(|lengths| lengths.into_iter().zip(offsets()));
    let layout = match combiner {
        MPI_COMBINER_DUP => Ok(parts[0].clone()),
        MPI_COMBINER_CONTIGUOUS => Datatype::contiguous(count(one(0))?, parts[0]),
        MPI_COMBINER_VECTOR => Datatype::vector(count(one(0))?, length()?, offset(2), parts[0]),
        MPI_COMBINER_HVECTOR => Datatype::hvector(count(one(0))?, length()?, offset(2), parts[0]),
        MPI_COMBINER_INDEXED => Datatype::indexed(blocks()?, parts[0]),
        MPI_COMBINER_HINDEXED => Datatype::hindexed(blocks()?, parts[0]),
        MPI_COMBINER_INDEXED_BLOCK => Datatype::indexed(repeat(length()?).zip(offsets()), parts[0]),
        MPI_COMBINER_HINDEXED_BLOCK => Datatype::hindexed(repeat(length()?).zip(offsets()), parts[0]),
        MPI_COMBINER_STRUCT => {
            Datatype::structure(blocks()?.zip(parts).map(|((len, at), &part)| (len, at, part)))
        }
        MPI_COMBINER_RESIZED => parts[0].resized(offset(0), offset(1)),
        MPI_COMBINER_SUBARRAY => {
            let (sizes, lens, starts) = (all(1, "size")?, all(2, "subsize")?, all(3, "start")?);
            let slab = |d: usize| Slab { size: sizes[d], len: lens[d], start: starts[d] };
            Datatype::subarray(&(0..sizes.len()).map(slab).collect::<Vec<_>>(), order(one(4))?, parts[0])
        }
        MPI_COMBINER_DARRAY => {
            let (sizes, grid) = (all(3, "global size")?, all(6, "process grid size")?);
            let spread = |d: usize| {
                let distribution = distribution(fields[4].1[d], fields[5].1[d])?;
                Ok(Spread { size: sizes[d], distribution, processes: grid[d] })
            };
            let spreads = (0..sizes.len()).map(spread).collect::<Result<Vec<_>>>()?;
            Datatype::darray(size(one(0), "size")?, size(one(1), "rank")?, &spreads, order(one(7))?, parts[0])
        }
        _ => unreachable!("combiner {combiner} belongs to a predefined type"),
    };
    Ok(layout?)
}
