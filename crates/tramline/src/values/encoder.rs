//! Writing a serde value.

use std::any::type_name;

use serde::ser::{self, Error as _, Serialize};

use super::format::*;

/// The bytes of a value.
pub fn encode<T: Serialize + ?Sized>(value: &T) -> Result<Vec<u8>> {
    let mut encoder = Encoder { bytes: Vec::new(), depth: 0, current: type_name::<T>(), is_tagged: false };
    value.serialize(&mut encoder).map(|()| encoder.bytes)
}

/// A serializer.
struct Encoder {
    bytes: Vec<u8>,
    depth: usize,
    /// The type of the value that began last.
    current: &'static str,
    /// Whether this is inside a variant of an enum with `#[serde(tag)]`.
    is_tagged: bool,
}

/// A sequence or a map that has begun, perhaps inside the map that names its variant.
struct Compound<'a> {
    encoder: &'a mut Encoder,
    levels: usize,
    rust_type: &'static str,
    /// What serde calls it, if it is a struct.
    name: Option<&'static str>,
    has_fields: bool,
    was_tagged: bool,
}

impl Encoder {
    fn write(&mut self, kind: u8, bytes: &[u8]) -> Result<()> {
        self.bytes.push(kind);
        self.bytes.extend_from_slice(bytes);
        Ok(())
    }

    fn integer(&mut self, kind: u8, value: u128) -> Result<()> {
        let len = 16 - value.leading_zeros() as u8 / 8;
        self.write(kind + len, &value.to_le_bytes()[..len.into()])
    }

    fn unsigned(&mut self, value: u128) -> Result<()> {
        self.integer(UNSIGNED, value)
    }

    fn signed(&mut self, value: i128) -> Result<()> {
        if value < 0 { self.integer(NEGATIVE, !value as u128) } else { self.unsigned(value as u128) }
    }

    /// Serde reads a tagged variant ahead into a form of its own, which has no such integers in any format.
    fn allow_128_bits(&self) -> Result<()> {
        let why = "serde cannot read a 128-bit integer inside an enum with #[serde(tag)]; add `content`, or drop `tag`";
        if self.is_tagged { Err(Error::custom(why)) } else { Ok(()) }
    }

    fn counted(&mut self, kind: u8, bytes: &[u8]) -> Result<()> {
        self.write(kind, &[])?;
        self.integer(UNSIGNED, bytes.len() as u128)?;
        self.bytes.extend_from_slice(bytes);
        Ok(())
    }

    fn begin(&mut self, kind: u8) -> Result<Compound<'_>> {
        descend(&mut self.depth)?;
        self.write(kind, &[])?;
        let (rust_type, was_tagged) = (self.current, self.is_tagged);
        Ok(Compound { encoder: self, levels: 1, rust_type, name: None, has_fields: false, was_tagged })
    }

    fn begin_variant(&mut self, name: &str, kind: u8) -> Result<Compound<'_>> {
        self.begin(MAP)?.item(name)?;
        Ok(Compound { levels: 2, ..self.begin(kind)? })
    }
}

impl Compound<'_> {
    fn item<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
        self.encoder.current = type_name::<T>();
        value.serialize(&mut *self.encoder)
    }

    /// Writes the value of a field or an entry, and notes whether it is an enum's tag.
    ///
    /// Serde writes a tag as a first field of the type `str`, which no real field has. A struct's tag is its own
    /// name, and does not make serde read ahead.
    fn field<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
        let is_first = !std::mem::replace(&mut self.has_fields, true);
        self.item(value)?;
        if is_first && type_name::<T>() == "str" {
            let mut words = self.rust_type.split(|c: char| !c.is_alphanumeric() && c != '_');
            let is_own =
                |name: &str| self.encoder.bytes.ends_with(name.as_bytes()) && words.any(|word| word == name);
            self.encoder.is_tagged |= !self.name.is_some_and(is_own);
        }
        Ok(())
    }

    fn finish(self) -> Result<()> {
        self.encoder.depth -= self.levels;
        self.encoder.is_tagged = self.was_tagged;
        (0..self.levels).try_for_each(|_| self.encoder.write(END, &[]))
    }
}

/// Methods that widen their integer and pass it on.
macro_rules! widening {
    ($wide:ident: $($method:ident($type:ty)),*) => {$(
        fn $method(self, value: $type) -> Result<()> {
            self.$wide(value.into())
        }
    )*};
}

impl<'a> ser::Serializer for &'a mut Encoder {
    type Ok = ();
    type Error = Error;
    type SerializeSeq = Compound<'a>;
    type SerializeTuple = Compound<'a>;
    type SerializeTupleStruct = Compound<'a>;
    type SerializeTupleVariant = Compound<'a>;
    type SerializeMap = Compound<'a>;
    type SerializeStruct = Compound<'a>;
    type SerializeStructVariant = Compound<'a>;

    widening!(unsigned: serialize_u8(u8), serialize_u16(u16), serialize_u32(u32), serialize_u64(u64));
    widening!(signed: serialize_i8(i8), serialize_i16(i16), serialize_i32(i32), serialize_i64(i64));

    fn serialize_u128(self, value: u128) -> Result<()> {
        self.allow_128_bits()?;
        self.unsigned(value)
    }

    fn serialize_i128(self, value: i128) -> Result<()> {
        self.allow_128_bits()?;
        self.signed(value)
    }

    fn serialize_bool(self, value: bool) -> Result<()> {
        self.write(if value { TRUE } else { FALSE }, &[])
    }

    fn serialize_f32(self, value: f32) -> Result<()> {
        self.write(F32, &value.to_le_bytes())
    }

    fn serialize_f64(self, value: f64) -> Result<()> {
        self.write(F64, &value.to_le_bytes())
    }

    fn serialize_char(self, value: char) -> Result<()> {
        self.serialize_str(value.encode_utf8(&mut [0; 4]))
    }

    fn serialize_str(self, value: &str) -> Result<()> {
        self.counted(TEXT, value.as_bytes())
    }

    fn serialize_bytes(self, value: &[u8]) -> Result<()> {
        self.counted(BYTES, value)
    }

    fn serialize_none(self) -> Result<()> {
        self.write(NONE, &[])
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<()> {
        self.begin(SOME)?.item(value)?;
        self.depth -= 1;
        Ok(())
    }

    fn serialize_unit(self) -> Result<()> {
        self.write(UNIT, &[])
    }

    fn serialize_unit_struct(self, _: &str) -> Result<()> {
        self.serialize_unit()
    }

    fn serialize_unit_variant(self, _: &str, _: u32, name: &str) -> Result<()> {
        self.serialize_str(name)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: &str, value: &T) -> Result<()> {
        value.serialize(self)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &str,
        _: u32,
        name: &str,
        value: &T,
    ) -> Result<()> {
        let mut map = self.begin(MAP)?;
        map.item(name)?;
        map.item(value)?;
        map.finish()
    }

    fn serialize_seq(self, _: Option<usize>) -> Result<Compound<'a>> {
        self.begin(SEQUENCE)
    }

    fn serialize_tuple(self, _: usize) -> Result<Compound<'a>> {
        self.begin(SEQUENCE)
    }

    fn serialize_tuple_struct(self, _: &str, _: usize) -> Result<Compound<'a>> {
        self.begin(SEQUENCE)
    }

    fn serialize_tuple_variant(self, _: &str, _: u32, name: &str, _: usize) -> Result<Compound<'a>> {
        self.begin_variant(name, SEQUENCE)
    }

    fn serialize_map(self, _: Option<usize>) -> Result<Compound<'a>> {
        self.begin(MAP)
    }

    fn serialize_struct(self, name: &'static str, _: usize) -> Result<Compound<'a>> {
        Ok(Compound { name: Some(name), ..self.begin(MAP)? })
    }

    fn serialize_struct_variant(self, _: &str, _: u32, name: &str, _: usize) -> Result<Compound<'a>> {
        self.begin_variant(name, MAP)
    }
}

/// Implements serde's traits for compounds, whose methods each write a value, after its name if it has one.
macro_rules! compounds {
    ($($trait:ident: $($method:ident($($name:ident)?) => $write:ident),*;)*) => {$(
        impl ser::$trait for Compound<'_> {
            type Ok = ();
            type Error = Error;

            $(fn $method<T: Serialize + ?Sized>(&mut self, $($name: &'static str,)? value: &T) -> Result<()> {
                $(self.item($name)?;)?
                self.$write(value)
            })*

            fn end(self) -> Result<()> {
                self.finish()
            }
        }
    )*};
}

compounds! {
    SerializeSeq: serialize_element() => item;
    SerializeTuple: serialize_element() => item;
    SerializeTupleStruct: serialize_field() => item;
    SerializeTupleVariant: serialize_field() => item;
    SerializeMap: serialize_key() => item, serialize_value() => field;
    SerializeStruct: serialize_field(name) => field;
    SerializeStructVariant: serialize_field(name) => field;
}
