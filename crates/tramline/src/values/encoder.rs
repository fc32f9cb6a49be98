//! Writing a serde value.

use serde::ser::{self, Serialize};

use super::format::*;

/// The bytes of a value.
pub fn encode(value: &(impl Serialize + ?Sized)) -> Result<Vec<u8>> {
    let mut encoder = Encoder { bytes: Vec::new(), depth: 0 };
    value.serialize(&mut encoder).map(|()| encoder.bytes)
}

/// A serializer.
struct Encoder {
    bytes: Vec<u8>,
    depth: usize,
}

/// A sequence or a map that has begun, perhaps inside the map that names its variant.
struct Compound<'a> {
    encoder: &'a mut Encoder,
    levels: usize,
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

    fn counted(&mut self, kind: u8, bytes: &[u8]) -> Result<()> {
        self.write(kind, &[])?;
        self.integer(UNSIGNED, bytes.len() as u128)?;
        self.bytes.extend_from_slice(bytes);
        Ok(())
    }

    fn begin(&mut self, kind: u8) -> Result<Compound<'_>> {
        descend(&mut self.depth)?;
        self.write(kind, &[])?;
        Ok(Compound { encoder: self, levels: 1 })
    }

    fn begin_variant(&mut self, name: &str, kind: u8) -> Result<Compound<'_>> {
        self.begin(MAP)?.item(name)?;
        Ok(Compound { levels: 2, ..self.begin(kind)? })
    }
}

impl Compound<'_> {
    fn item(&mut self, value: &(impl Serialize + ?Sized)) -> Result<()> {
        value.serialize(&mut *self.encoder)
    }

    fn finish(self) -> Result<()> {
        self.encoder.depth -= self.levels;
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

    widening!(serialize_u128: serialize_u8(u8), serialize_u16(u16), serialize_u32(u32), serialize_u64(u64));
    widening!(serialize_i128: serialize_i8(i8), serialize_i16(i16), serialize_i32(i32), serialize_i64(i64));

    fn serialize_u128(self, value: u128) -> Result<()> {
        self.integer(UNSIGNED, value)
    }

    fn serialize_i128(self, value: i128) -> Result<()> {
        if value < 0 { self.integer(NEGATIVE, !value as u128) } else { self.integer(UNSIGNED, value as u128) }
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

    fn serialize_struct(self, _: &str, _: usize) -> Result<Compound<'a>> {
        self.begin(MAP)
    }

    fn serialize_struct_variant(self, _: &str, _: u32, name: &str, _: usize) -> Result<Compound<'a>> {
        self.begin_variant(name, MAP)
    }
}

/// Implements serde's traits for compounds, whose methods each write a value, after its name if it has one.
macro_rules! compounds {
    ($($trait:ident: $($method:ident($($name:ident)?)),*;)*) => {$(
        impl ser::$trait for Compound<'_> {
            type Ok = ();
            type Error = Error;

            $(fn $method<T: Serialize + ?Sized>(&mut self, $($name: &'static str,)? value: &T) -> Result<()> {
                $(self.item($name)?;)?
                self.item(value)
            })*

            fn end(self) -> Result<()> {
                self.finish()
            }
        }
    )*};
}

compounds! {
    SerializeSeq: serialize_element();
    SerializeTuple: serialize_element();
    SerializeTupleStruct: serialize_field();
    SerializeTupleVariant: serialize_field();
    SerializeMap: serialize_key(), serialize_value();
    SerializeStruct: serialize_field(name);
    SerializeStructVariant: serialize_field(name);
}
