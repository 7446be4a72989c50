//! The fields of one message, as numbers and bytes.

use prost::encoding::{WireType, decode_key, decode_varint};

/// Why a message cannot be read.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// It is cut short, or a field has another type than its number calls for.
    #[error("malformed protobuf")]
    Malformed,
    /// What it says makes no sense to its reader.
    #[error("{0}")]
    Refused(String),
}

impl serde::de::Error for Error {
    fn custom<T: std::fmt::Display>(cause: T) -> Self {
        Self::Refused(cause.to_string())
    }
}

/// A field's value.
#[derive(Clone, Copy, Debug)]
pub enum Payload<'a> {
    /// A number or a boolean.
    Varint(u64),
    /// Text, a message, or a number of fixed width.
    Bytes(&'a [u8]),
}

impl<'a> Payload<'a> {
    pub(super) fn bytes(self) -> Result<&'a [u8], Error> {
        match self {
            Self::Bytes(bytes) => Ok(bytes),
            Self::Varint(_) => Err(Error::Malformed),
        }
    }

    /// Negative numbers are in two's complement, whatever their width.
    pub(super) fn number(self) -> Result<i64, Error> {
        match self {
            Self::Varint(number) => Ok(number.cast_signed()),
            Self::Bytes(_) => Err(Error::Malformed),
        }
    }

    pub(super) fn is_zero(self) -> bool {
        matches!(self, Self::Varint(0) | Self::Bytes([]))
    }
}

/// What is left of a message.
#[derive(Clone, Copy, Debug)]
pub struct Fields<'a>(pub &'a [u8]);

/// Takes the number and the length of a field of bytes, whose contents need not have arrived.
pub fn field_head(bytes: &mut &[u8]) -> Option<(u32, u64)> {
    match decode_key(bytes).ok()? {
        (number, WireType::LengthDelimited) => Some((number, decode_varint(bytes).ok()?)),
        _ => None,
    }
}

impl<'a> Fields<'a> {
    /// The next field with its number, or `None` at the end.
    #[inline]
    pub fn take(&mut self) -> Result<Option<(u32, Payload<'a>)>, Error> {
        if self.0.is_empty() {
            return Ok(None);
        }
        let (number, wire_type) = decode_key(&mut self.0).map_err(|_| Error::Malformed)?;
        let mut varint = || decode_varint(&mut self.0).map_err(|_| Error::Malformed);
        let length = match wire_type {
            WireType::Varint => return Ok(Some((number, Payload::Varint(varint()?)))),
            WireType::LengthDelimited => usize::try_from(varint()?).unwrap_or(usize::MAX),
            WireType::SixtyFourBit => 8,
            WireType::ThirtyTwoBit => 4,
            WireType::StartGroup | WireType::EndGroup => return Err(Error::Malformed),
        };
        let Some(bytes) = self.0.split_off(..length) else {
            return Err(Error::Malformed);
        };
        Ok(Some((number, Payload::Bytes(bytes))))
    }

    pub(super) fn find(mut self, wanted: u32) -> Result<Option<Payload<'a>>, Error> {
        while let Some((number, payload)) = self.take()? {
            if number == wanted {
                return Ok(Some(payload));
            }
        }
        Ok(None)
    }

    /// Of the first field with this number. Empty if there is none.
    pub fn bytes_of(self, number: u32) -> Result<&'a [u8], Error> {
        self.find(number)?.map_or(Ok(&[]), Payload::bytes)
    }

    pub(super) fn number_of(self, number: u32) -> Result<i64, Error> {
        self.find(number)?.map_or(Ok(0), Payload::number)
    }
}
