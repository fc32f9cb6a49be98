//! Reading a serde value. Any bytes are safe to read, and take memory only in proportion to their length.

use serde::de::value::{MapAccessDeserializer, StrDeserializer};
use serde::de::{self, DeserializeOwned, DeserializeSeed, Error as _, Visitor};

use super::format::*;

/// The value that is all of `bytes`.
pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    let mut decoder = Decoder { rest: bytes, depth: 0 };
    let value = T::deserialize(&mut decoder)?;
    if decoder.rest.is_empty() { Ok(value) } else { Err(damaged()) }
}

/// A deserializer.
struct Decoder<'de> {
    rest: &'de [u8],
    depth: usize,
}

fn damaged() -> Error {
    Error::custom("the bytes are not a serde value")
}

impl<'de> Decoder<'de> {
    fn take(&mut self, len: usize) -> Result<&'de [u8]> {
        self.rest.split_off(..len).ok_or_else(damaged)
    }

    fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        self.take(N)?.try_into().map_err(|_| damaged())
    }

    /// Passes over the next byte if it is `kind`, and says whether it is.
    fn skip(&mut self, kind: u8) -> bool {
        self.rest.strip_prefix(&[kind]).map(|rest| self.rest = rest).is_some()
    }

    fn integer(&mut self, len: u8) -> Result<u128> {
        let mut bytes = [0; 16];
        bytes.get_mut(..len.into()).ok_or_else(damaged)?.copy_from_slice(self.take(len.into())?);
        Ok(u128::from_le_bytes(bytes))
    }

    fn counted(&mut self) -> Result<&'de [u8]> {
        let [kind] = self.array()?;
        let len = self.integer(kind.wrapping_sub(UNSIGNED))?;
        self.take(len.try_into().map_err(|_| damaged())?)
    }

    fn text(&mut self) -> Result<&'de str> {
        str::from_utf8(self.counted()?).map_err(Error::custom)
    }

    /// Runs `read` one level down.
    fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        descend(&mut self.depth)?;
        let value = read(self)?;
        self.depth -= 1;
        Ok(value)
    }

    /// Runs `read` on the items of a sequence or a map, which it must use up.
    fn compound<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let value = self.nested(read)?;
        if self.skip(END) { Ok(value) } else { Err(Error::custom("it has more items than the type")) }
    }

    fn next<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        (self.rest.first() != Some(&END)).then(|| seed.deserialize(self)).transpose()
    }
}

impl<'de> de::Deserializer<'de> for &mut Decoder<'de> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.array::<1>()?[0] {
            UNIT => visitor.visit_unit(),
            NONE => visitor.visit_none(),
            SOME => self.nested(|decoder| visitor.visit_some(decoder)),
            FALSE => visitor.visit_bool(false),
            TRUE => visitor.visit_bool(true),
            F32 => visitor.visit_f32(f32::from_le_bytes(self.array()?)),
            F64 => visitor.visit_f64(f64::from_le_bytes(self.array()?)),
            TEXT => visitor.visit_borrowed_str(self.text()?),
            BYTES => visitor.visit_borrowed_bytes(self.counted()?),
            SEQUENCE => self.compound(|decoder| visitor.visit_seq(decoder)),
            MAP => self.compound(|decoder| visitor.visit_map(decoder)),
            kind @ UNSIGNED..NEGATIVE => match self.integer(kind - UNSIGNED)? {
                value if value <= u64::MAX.into() => visitor.visit_u64(value as u64),
                value => visitor.visit_u128(value),
            },
            kind @ NEGATIVE.. => match !self.integer(kind - NEGATIVE)? as i128 {
                value if i64::try_from(value).is_ok() => visitor.visit_i64(value as i64),
                value => visitor.visit_i128(value),
            },
            _ => Err(damaged()),
        }
    }

    /// A field that is skipped when it is `None` is often written without its `Some`.
    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        if self.skip(NONE) || self.skip(UNIT) {
            return visitor.visit_none();
        }
        self.skip(SOME);
        self.nested(|decoder| visitor.visit_some(decoder))
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value> {
        if self.skip(TEXT) {
            visitor.visit_enum(StrDeserializer::new(self.text()?))
        } else if self.skip(MAP) {
            self.compound(|decoder| visitor.visit_enum(MapAccessDeserializer::new(decoder)))
        } else {
            self.deserialize_any(visitor)
        }
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf unit unit_struct seq
        tuple tuple_struct map struct identifier ignored_any
    }
}

impl<'de> de::SeqAccess<'de> for Decoder<'de> {
    type Error = Error;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        self.next(seed)
    }
}

impl<'de> de::MapAccess<'de> for Decoder<'de> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        self.next(seed)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value> {
        seed.deserialize(self)
    }
}
