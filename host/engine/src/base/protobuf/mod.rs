//! Kubernetes' protobuf, read as if it were the JSON of the same object.
//!
//! A table gives each field's name in JSON, so whatever is deserialized from JSON can be from
//! protobuf too. A field that is not asked for is stepped over.

mod deserializer;
mod schema;
mod wire;

pub use schema::Message;
pub use wire::{Error, Fields, Payload, field_head};

/// What an object or a list starts with, before its envelope.
pub const MAGIC: &[u8] = b"k8s\0";
/// The field of an envelope that holds the object.
pub const CONTENTS: u32 = 2;

/// The object in an envelope.
pub fn unwrap_envelope(envelope: &[u8]) -> Result<&[u8], Error> {
    let fields = envelope.strip_prefix(MAGIC).ok_or(Error::Malformed)?;
    Fields(fields).bytes_of(CONTENTS)
}
