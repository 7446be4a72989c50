//! Presents a message to serde in the form of its JSON.

use std::borrow::Cow;

use serde::{
    Deserialize, Deserializer,
    de::{
        self, DeserializeSeed, IntoDeserializer, MapAccess, SeqAccess, Visitor,
        value::BorrowedStrDeserializer,
    },
    forward_to_deserialize_any,
};

use super::{
    schema::{Arity, Field, Message, Shape},
    wire::{Error, Fields, Payload},
};

impl Message {
    /// Reads what could be read from the JSON of the same message.
    pub fn decode<'a, T: Deserialize<'a>>(self, bytes: &'a [u8]) -> Result<T, Error> {
        T::deserialize(Single {
            shape: Shape::Message(self),
            payload: Payload::Bytes(bytes),
        })
    }
}

/// One value that is no list or map.
struct Single<'a> {
    shape: Shape,
    payload: Payload<'a>,
}

/// As Go writes text to JSON.
fn text(bytes: &[u8]) -> Cow<'_, str> {
    str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::Borrowed)
}

fn visit_text<'a, V: Visitor<'a>>(bytes: &'a [u8], visitor: V) -> Result<V::Value, Error> {
    match text(bytes) {
        Cow::Borrowed(text) => visitor.visit_borrowed_str(text),
        Cow::Owned(text) => visitor.visit_string(text),
    }
}

fn time(payload: Payload<'_>) -> Result<jiff::Timestamp, Error> {
    jiff::Timestamp::from_second(Fields(payload.bytes()?).number_of(1)?).map_err(de::Error::custom)
}

/// serde_json gives a number without a sign as unsigned.
fn visit_number<'a, V: Visitor<'a>>(number: i64, visitor: V) -> Result<V::Value, Error> {
    match u64::try_from(number) {
        Ok(unsigned) => visitor.visit_u64(unsigned),
        Err(_) => visitor.visit_i64(number),
    }
}

/// What is there is `Some`, and what is ignored is not looked at.
macro_rules! wrappers {
    () => {
        fn deserialize_option<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
            visitor.visit_some(self)
        }

        fn deserialize_newtype_struct<V: Visitor<'a>>(
            self,
            _: &str,
            visitor: V,
        ) -> Result<V::Value, Error> {
            visitor.visit_newtype_struct(self)
        }

        fn deserialize_ignored_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
            visitor.visit_unit()
        }

        forward_to_deserialize_any! {
            <V: Visitor<'a>>
            bool i8 i16 i32 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf
            unit unit_struct seq tuple tuple_struct map struct identifier
        }
    };
}

impl<'a> Deserializer<'a> for Single<'a> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        let parts = || self.payload.bytes().map(Fields);
        match self.shape {
            Shape::Text => visit_text(self.payload.bytes()?, visitor),
            Shape::Int => visit_number(self.payload.number()?, visitor),
            Shape::Bool => visitor.visit_bool(self.payload.number()? != 0),
            Shape::Time => visitor.visit_string(time(self.payload)?.to_string()),
            Shape::Quantity => visit_text(parts()?.bytes_of(1)?, visitor),
            Shape::IntOrText if parts()?.number_of(1)? == 0 => {
                visit_number(parts()?.number_of(2)?, visitor)
            }
            Shape::IntOrText => visit_text(parts()?.bytes_of(3)?, visitor),
            Shape::Message(message) => visitor.visit_map(Members {
                within: (message.fields(), parts()?),
                outer: Vec::new(),
                current: None,
            }),
        }
    }

    fn deserialize_enum<V: Visitor<'a>>(
        self,
        _: &str,
        _: &[&str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_enum(text(self.payload.bytes()?).into_deserializer())
    }

    /// A time can be had as its seconds, which spares writing and parsing it.
    fn deserialize_i64<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.shape {
            Shape::Time => visitor.visit_i64(time(self.payload)?.as_second()),
            _ => self.deserialize_any(visitor),
        }
    }

    fn is_human_readable(&self) -> bool {
        self.shape != Shape::Time
    }

    wrappers!();
}

/// A message's table, and what is left of its bytes.
type Position<'a> = (&'static [Option<Field>], Fields<'a>);

/// The members of an object.
struct Members<'a> {
    within: Position<'a>,
    /// Where to go on after a message that is inline.
    outer: Vec<Position<'a>>,
    /// The member whose name has been given out, with its first value and all its bytes.
    current: Option<(Field, Payload<'a>, Fields<'a>)>,
}

impl<'a> Members<'a> {
    fn advance(&mut self) -> Result<Option<&'static str>, Error> {
        loop {
            let (table, fields) = &mut self.within;
            let start = fields.0;
            let Some((number, payload)) = fields.take()? else {
                match self.outer.pop() {
                    Some(outer) => self.within = outer,
                    None => return Ok(None),
                }
                continue;
            };
            let Some(&Some(field)) = table.get(number as usize) else {
                continue;
            };
            match (field.arity, field.shape) {
                (Arity::OneUnlessZero, _) | (Arity::One, Shape::Time) if payload.is_zero() => {
                    continue;
                }
                (_, Shape::Message(inline)) if field.name.is_empty() => {
                    let inner = (inline.fields(), Fields(payload.bytes()?));
                    self.outer.push(std::mem::replace(&mut self.within, inner));
                    continue;
                }
                // Kubernetes writes the elements one after another.
                (Arity::List | Arity::Map, _) => {
                    let mut ahead = *fields;
                    while ahead.take()?.is_some_and(|(next, _)| next == number) {
                        *fields = ahead;
                    }
                }
                (Arity::One | Arity::OneUnlessZero, _) => {}
            }
            self.current = Some((
                field,
                payload,
                Fields(&start[..start.len() - fields.0.len()]),
            ));
            return Ok(Some(field.name));
        }
    }
}

impl<'a> MapAccess<'a> for Members<'a> {
    type Error = Error;

    fn next_key_seed<K: DeserializeSeed<'a>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, Error> {
        let name = self.advance()?;
        name.map(|name| seed.deserialize(BorrowedStrDeserializer::new(name)))
            .transpose()
    }

    fn next_value_seed<V: DeserializeSeed<'a>>(&mut self, seed: V) -> Result<V::Value, Error> {
        let (field, payload, elements) = self.current.take().ok_or(Error::Malformed)?;
        match field.arity {
            Arity::One | Arity::OneUnlessZero => seed.deserialize(Single {
                shape: field.shape,
                payload,
            }),
            Arity::List | Arity::Map => seed.deserialize(Repeated {
                field,
                elements,
                entry: Fields(&[]),
            }),
        }
    }
}

/// A list, or a map as a list of entries.
struct Repeated<'a> {
    field: Field,
    elements: Fields<'a>,
    /// The one whose key has been given out.
    entry: Fields<'a>,
}

impl<'a> Deserializer<'a> for Repeated<'a> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.field.arity == Arity::Map {
            visitor.visit_map(self)
        } else {
            visitor.visit_seq(self)
        }
    }

    fn deserialize_enum<V: Visitor<'a>>(
        self,
        _: &str,
        _: &[&str],
        _: V,
    ) -> Result<V::Value, Error> {
        Err(Error::Malformed)
    }

    fn deserialize_i64<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_any(visitor)
    }

    wrappers!();
}

impl<'a> SeqAccess<'a> for Repeated<'a> {
    type Error = Error;

    fn next_element_seed<T: DeserializeSeed<'a>>(
        &mut self,
        seed: T,
    ) -> Result<Option<T::Value>, Error> {
        let shape = self.field.shape;
        let element = self.elements.take()?;
        element
            .map(|(_, payload)| seed.deserialize(Single { shape, payload }))
            .transpose()
    }
}

impl<'a> MapAccess<'a> for Repeated<'a> {
    type Error = Error;

    fn next_key_seed<K: DeserializeSeed<'a>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, Error> {
        let Some((_, entry)) = self.elements.take()? else {
            return Ok(None);
        };
        self.entry = Fields(entry.bytes()?);
        let payload = Payload::Bytes(self.entry.bytes_of(1)?);
        seed.deserialize(Single {
            shape: Shape::Text,
            payload,
        })
        .map(Some)
    }

    fn next_value_seed<V: DeserializeSeed<'a>>(&mut self, seed: V) -> Result<V::Value, Error> {
        let payload = self.entry.find(2)?.unwrap_or(Payload::Bytes(&[]));
        seed.deserialize(Single {
            shape: self.field.shape,
            payload,
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    /// A name, an empty namespace, a field of a later Kubernetes, and two labels.
    const METADATA: &[u8] =
        b"\x0a\x01a\x1a\x00\xf8\x07\x01\x5a\x06\x0a\x01k\x12\x01v\x5a\x03\x0a\x01l";

    #[test]
    fn an_unknown_field_is_skipped_and_damage_never_panics() {
        let message = Message::named("meta.ObjectMeta").unwrap();
        assert_eq!(
            message.decode::<Value>(METADATA).unwrap(),
            json!({"name": "a", "labels": {"k": "v", "l": ""}})
        );
        assert!(
            message
                .decode::<Value>(&METADATA[..METADATA.len() - 1])
                .is_err()
        );
        let mut rng = fastrand::Rng::with_seed(1);
        let refused = (0..5000).filter(|_| {
            let mut damaged = METADATA.to_vec();
            damaged[rng.usize(..METADATA.len())] = rng.u8(..);
            message.decode::<Value>(&damaged).is_err()
        });
        assert!(refused.count() > 1000);
    }
}
