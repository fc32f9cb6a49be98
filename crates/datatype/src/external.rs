//! external32: MPI's portable form of packed data. Big-endian, with IEEE numbers of fixed sizes.

use rustc_apfloat::ieee::{Quad, X87DoubleExtended};
use rustc_apfloat::{Float, FloatConvert};

use crate::{Datatype, Element};

const _: () = assert!(cfg!(target_endian = "little"), "Tramline needs a little-endian machine");

/// Converts whole elements of one kind, and appends them.
type Convert = fn(Element, &[u8], &mut Vec<u8>);

impl Datatype {
    /// Bytes of one item in external32.
    pub fn external_size(&self) -> usize {
        self.0.signature.length.external
    }

    /// Appends the external32 form of the whole elements in `native`, and returns how many of its
    /// bytes those were. `native` begins with an element, at packed byte `position` of some items.
    /// A `long` or a wide character that is too large keeps its low bytes, as the standard says.
    pub fn to_external(&self, position: usize, native: &[u8], out: &mut Vec<u8>) -> usize {
        self.convert(position, native, Element::size, encode, out)
    }

    /// The inverse of [`Datatype::to_external`]. `position` still counts native bytes.
    pub fn from_external(&self, position: usize, external: &[u8], out: &mut Vec<u8>) -> usize {
        self.convert(position, external, Element::external_size, decode, out)
    }

    fn convert(
        &self,
        mut position: usize,
        input: &[u8],
        width: fn(Element) -> usize,
        convert: Convert,
        out: &mut Vec<u8>,
    ) -> usize {
        let mut used = 0;
        while let Some(place) = self.0.signature.place(position, |length| length.bytes) {
            let element = place.element;
            let count = place.count.min((input.len() - used) / width(element));
            if count == 0 {
                break;
            }
            convert(element.complex_part().unwrap_or(element), &input[used..][..count * width(element)], out);
            used += count * width(element);
            position += count * element.size();
        }
        used
    }
}

fn each<const N: usize, const M: usize>(input: &[u8], out: &mut Vec<u8>, map: impl Fn([u8; N]) -> [u8; M]) {
    let (values, start) = (input.as_chunks().0, out.len());
    out.resize(start + values.len() * M, 0);
    out[start..].as_chunks_mut().0.iter_mut().zip(values).for_each(|(to, from)| *to = map(*from));
}

fn swap(size: usize, input: &[u8], out: &mut Vec<u8>) {
    match size {
        2 => each(input, out, |value| u16::from_le_bytes(value).to_be_bytes()),
        4 => each(input, out, |value| u32::from_le_bytes(value).to_be_bytes()),
        8 => each(input, out, |value| u64::from_le_bytes(value).to_be_bytes()),
        16 => each(input, out, |value| u128::from_le_bytes(value).to_be_bytes()),
        _ => out.extend_from_slice(input),
    }
}

fn encode(element: Element, input: &[u8], out: &mut Vec<u8>) {
    match element {
        Element::Long | Element::ULong => {
            each(input, out, |value| (u64::from_le_bytes(value) as u32).to_be_bytes())
        }
        Element::WChar => each(input, out, |value| (u32::from_le_bytes(value) as u16).to_be_bytes()),
        Element::LongDouble if cfg!(target_arch = "x86_64") => each(input, out, |value| {
            let extended = X87DoubleExtended::from_bits(u128::from_le_bytes(value) & ((1 << 80) - 1));
            let quad: Quad = extended.convert(&mut false).value;
            quad.to_bits().to_be_bytes()
        }),
        _ => swap(element.size(), input, out),
    }
}

fn decode(element: Element, input: &[u8], out: &mut Vec<u8>) {
    match element {
        Element::Long => each(input, out, |value| i64::from(i32::from_be_bytes(value)).to_le_bytes()),
        Element::ULong => each(input, out, |value| u64::from(u32::from_be_bytes(value)).to_le_bytes()),
        Element::WChar => each(input, out, |value| u32::from(u16::from_be_bytes(value)).to_le_bytes()),
        Element::LongDouble if cfg!(target_arch = "x86_64") => each(input, out, |value| {
            let extended: X87DoubleExtended =
                Quad::from_bits(u128::from_be_bytes(value)).convert(&mut false).value;
            extended.to_bits().to_le_bytes()
        }),
        _ => swap(element.size(), input, out),
    }
}
