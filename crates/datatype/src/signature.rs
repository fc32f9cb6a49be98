//! What a type's packed bytes hold: its sequence of elements.

use std::sync::Arc;

use crate::Element;
use crate::plan::seek;

/// A length along a signature, in each of the ways to measure it.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Length {
    pub bytes: usize,
    /// Basic elements: a pair is two.
    pub elements: usize,
    pub external: usize,
}

impl Length {
    fn of(element: Element) -> Length {
        let elements = if element.pair().is_some() { 2 } else { 1 };
        Length { bytes: element.size(), elements, external: element.external_size() }
    }

    /// `self + other * count`. No measure exceeds `bytes`, so only that one is checked.
    fn plus(self, other: Length, count: usize) -> Option<Length> {
        let bytes = other.bytes.checked_mul(count)?.checked_add(self.bytes)?;
        isize::try_from(bytes).ok()?;
        Some(Length {
            bytes,
            elements: self.elements + other.elements * count,
            external: self.external + other.external * count,
        })
    }
}

/// Some number of copies of `unit`.
#[derive(Clone, Debug, Default)]
pub(crate) struct Signature {
    pub length: Length,
    unit: Unit,
}

/// The sequence of elements that a signature repeats.
#[derive(Clone, Debug, Default)]
enum Unit {
    #[default]
    Nothing,
    One(Element),
    /// The length of the sequence, and its parts, each with the length before it.
    Mixed(Length, Arc<[(Length, Signature)]>),
}

/// A place in a signature that is repeated without end.
pub(crate) struct Place {
    /// The whole elements before it.
    pub before: Length,
    /// The element that it lies in; never a pair.
    pub element: Element,
    /// At least this many of that kind follow `before`.
    pub count: usize,
}

impl Signature {
    pub fn of(element: Element) -> Signature {
        Signature { length: Length::of(element), unit: Unit::One(element) }
    }

    pub fn element(&self) -> Option<Element> {
        match self.unit {
            Unit::One(element) => Some(element),
            _ => None,
        }
    }

    pub fn repeated(&self, count: usize) -> Option<Signature> {
        Some(Signature { length: Length::default().plus(self.length, count)?, unit: self.unit.clone() })
    }

    /// The place at `position`, as `measure` counts. `None` if there is no data, or it is too far.
    pub fn place(&self, position: usize, measure: fn(Length) -> usize) -> Option<Place> {
        let (mut node, mut before, mut end) = (self, Length::default(), usize::MAX);
        if self.length.bytes == 0 {
            return None;
        }
        loop {
            let unit = match node.unit {
                Unit::Nothing => return None,
                Unit::One(element) => Length::of(element),
                Unit::Mixed(length, _) => length,
            };
            before = before.plus(unit, (position - measure(before)) / measure(unit))?;
            let within = position - measure(before);
            match node.unit {
                Unit::Nothing => return None,
                Unit::Mixed(_, ref parts) => {
                    let (start, part) = &seek(parts, within, |part| measure(part.0))[0];
                    before = before.plus(*start, 1)?;
                    (node, end) = (part, before.bytes + part.length.bytes);
                }
                Unit::One(element) => {
                    return Some(match element.pair() {
                        None => Place { before, element, count: (end - before.bytes) / element.size() },
                        Some((value, _)) if within < measure(Length::of(value)) => {
                            Place { before, element: value, count: 1 }
                        }
                        Some((value, index)) => {
                            Place { before: before.plus(Length::of(value), 1)?, element: index, count: 1 }
                        }
                    });
                }
            }
        }
    }
}

/// A builder that joins signatures end to end.
#[derive(Default)]
pub(crate) struct Joiner {
    parts: Vec<(Length, Signature)>,
    length: Length,
    /// An empty type keeps its element, so that a reduction of nothing is still well typed.
    empty: Signature,
}

impl Joiner {
    /// Appends `count` copies of `next`. `None` on overflow.
    pub fn push(&mut self, next: &Signature, count: usize) -> Option<()> {
        let before = self.length;
        self.length = before.plus(next.length, count)?;
        let same = |a: &Unit, b: &Unit| match (a, b) {
            (Unit::One(a), Unit::One(b)) => a == b,
            (Unit::Mixed(_, a), Unit::Mixed(_, b)) => Arc::ptr_eq(a, b),
            _ => false,
        };
        match self.parts.last_mut() {
            None if self.length.bytes == 0 => self.empty = next.repeated(0)?,
            _ if self.length.bytes == before.bytes => {}
            Some((_, last)) if same(&last.unit, &next.unit) => {
                last.length = last.length.plus(next.length, count)?;
            }
            _ => self.parts.push((before, next.repeated(count)?)),
        }
        Some(())
    }

    pub fn finish(mut self) -> Signature {
        match self.parts.len() {
            0 => self.empty,
            1 => self.parts.remove(0).1,
            _ => Signature { length: self.length, unit: Unit::Mixed(self.length, self.parts.into()) },
        }
    }
}
