//! One whole object, as a file or an API server has it.

use serde::Deserialize;

use crate::base::protobuf::Message;

/// An object that has yet to be parsed.
#[derive(Clone, Copy, Debug)]
pub enum Encoded<'a> {
    /// From a file, of a custom resource, or from a server that answers so.
    Json(&'a str),
    /// Without its envelope.
    Protobuf(Message, &'a [u8]),
}

/// Why an object could not be read.
#[derive(Debug, Default, thiserror::Error)]
#[error("{cause}")]
pub struct FieldFault {
    /// Of the field, within the object. Empty if that is not known.
    pub path: String,
    /// What is wrong with it.
    pub cause: String,
}

impl FieldFault {
    pub(crate) fn anywhere(cause: impl ToString) -> Self {
        Self {
            path: String::new(),
            cause: cause.to_string(),
        }
    }
}

impl<'a> Encoded<'a> {
    /// Reads the fields that `T` has, by their names in JSON.
    pub fn parse<T: Deserialize<'a>>(self) -> Result<T, FieldFault> {
        match self {
            Self::Json(text) => serde_json::from_str(text).map_err(FieldFault::anywhere),
            Self::Protobuf(message, bytes) => message.decode(bytes).map_err(FieldFault::anywhere),
        }
    }
}
