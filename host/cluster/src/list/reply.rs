//! Cuts the reply to a list into its objects, as the bytes arrive.

use reseat_engine::{
    base::{
        json_list::{MAX_OBJECT_BYTES, Part, Splitter},
        protobuf::{self, Message},
    },
    object::Encoded,
};
use serde::Deserialize;

use crate::Failure;

/// A list's metadata.
#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Position {
    pub resource_version: String,
    /// Empty on the last page.
    pub r#continue: String,
    /// Of the later pages, if the server says.
    pub remaining_item_count: usize,
}

#[derive(Deserialize)]
struct JsonOutline {
    metadata: Position,
}

/// The fields of a list in protobuf.
const METADATA: u32 = 1;
const ITEM: u32 = 2;
/// A field's number and length take no more.
const LONGEST_HEAD: usize = 20;

/// How far a reply in protobuf has been read.
#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Magic,
    Envelope,
    /// With how many bytes of the list are left.
    List(u64),
}

enum Cutter {
    Json(Splitter),
    Protobuf {
        message: Message,
        stage: Stage,
        pending: Vec<u8>,
    },
}

pub(super) struct Reply {
    cutter: Cutter,
    position: Option<Position>,
}

type Each<'a> = &'a dyn Fn(Encoded<'_>);

fn malformed() -> Failure {
    Failure::unanswered(protobuf::Error::Malformed)
}

fn take_json(
    part: Part<'_>,
    position: &mut Option<Position>,
    each: Each<'_>,
) -> Result<(), String> {
    match part {
        Part::Item(json) => each(Encoded::Json(json)),
        Part::Document(json) => {
            *position = Some(
                serde_json::from_str::<JsonOutline>(json)
                    .map_err(|error| error.to_string())?
                    .metadata,
            )
        }
    }
    Ok(())
}

impl Stage {
    /// Takes what is whole from the start of `bytes`, and gives each field of the list to `each`.
    fn advance(
        &mut self,
        bytes: &mut &[u8],
        mut each: impl FnMut(u32, &[u8]) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        if *self == Self::Magic && bytes.len() >= protobuf::MAGIC.len() {
            *bytes = bytes.strip_prefix(protobuf::MAGIC).ok_or_else(malformed)?;
            *self = Self::Envelope;
        }
        while !matches!(self, Self::Magic | Self::List(0)) {
            let mut rest = *bytes;
            let Some((number, length)) = protobuf::field_head(&mut rest) else {
                return if bytes.len() < LONGEST_HEAD {
                    Ok(())
                } else {
                    Err(malformed())
                };
            };
            if *self == Self::Envelope && number == protobuf::CONTENTS {
                *self = Self::List(length);
            } else if length > MAX_OBJECT_BYTES as u64 {
                return Err(malformed());
            } else {
                let Some(contents) = rest.split_off(..length as usize) else {
                    return Ok(());
                };
                if let Self::List(left) = self {
                    *left = left
                        .checked_sub((bytes.len() - rest.len()) as u64)
                        .ok_or_else(malformed)?;
                    each(number, contents)?;
                }
            }
            *bytes = rest;
        }
        Ok(())
    }
}

impl Reply {
    /// `message` is that of the objects, unless they are JSON.
    pub fn new(message: Option<Message>) -> Self {
        let cutter = match message {
            Some(message) => Cutter::Protobuf {
                message,
                stage: Stage::Magic,
                pending: Vec::new(),
            },
            // The server has taken these objects, and one that is too deep to read must not hide the others.
            None => Cutter::Json(Splitter::new(usize::MAX)),
        };
        Self {
            cutter,
            position: None,
        }
    }

    /// For a reply that has arrived whole.
    pub fn read(
        message: Option<Message>,
        bytes: &[u8],
        each: Each<'_>,
    ) -> Result<Position, Failure> {
        let mut reply = Self::new(message);
        for piece in bytes.chunks(64 << 10) {
            reply.push(piece, each)?;
        }
        reply.finish(each)
    }

    pub fn push(&mut self, bytes: &[u8], each: Each<'_>) -> Result<(), Failure> {
        let position = &mut self.position;
        match &mut self.cutter {
            Cutter::Json(splitter) => splitter
                .push(bytes, &mut |part| take_json(part, position, each))
                .map_err(Failure::unanswered),
            Cutter::Protobuf {
                stage: Stage::List(0),
                ..
            } => Ok(()),
            Cutter::Protobuf {
                message,
                stage,
                pending,
            } => {
                pending.extend_from_slice(bytes);
                let mut rest = &pending[..];
                stage.advance(&mut rest, |number, contents| {
                    if number == METADATA {
                        let message = Message::named("meta.ListMeta").ok_or_else(malformed)?;
                        *position = Some(message.decode(contents).map_err(Failure::unanswered)?);
                    } else if number == ITEM {
                        each(Encoded::Protobuf(*message, contents));
                    }
                    Ok(())
                })?;
                pending.drain(..pending.len() - rest.len());
                Ok(())
            }
        }
    }

    /// Fails unless the whole list has come.
    pub fn finish(mut self, each: Each<'_>) -> Result<Position, Failure> {
        let is_whole = match &mut self.cutter {
            Cutter::Json(splitter) => {
                splitter
                    .finish(&mut |part| take_json(part, &mut self.position, each))
                    .map_err(Failure::unanswered)?;
                true
            }
            Cutter::Protobuf { stage, .. } => *stage == Stage::List(0),
        };
        match self.position {
            Some(position) if is_whole => Ok(position),
            _ => Err(Failure::Unanswered("the list was cut short".into())),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use serde_json::Value;

    use super::*;

    #[test]
    fn a_list_is_read_in_pieces_of_any_size_and_never_when_cut_short() {
        let json = br#"{"metadata":{"resourceVersion":"7"},"items":[{"metadata":{"name":"a"}},{"metadata":{"name":"b"}}]}"#;
        let protobuf = b"k8s\0\x0a\x04\x0a\x02v1\x12\x13\x0a\x03\x12\x017\x12\x05\x0a\x03\x0a\x01a\x12\x05\x0a\x03\x0a\x01b";
        for (message, bytes) in [(None, &json[..]), (Message::named("core.Pod"), protobuf)] {
            for size in 1..=bytes.len() {
                let names = RefCell::new(Vec::new());
                let each = |object: Encoded<'_>| {
                    names
                        .borrow_mut()
                        .push(object.parse::<Value>().unwrap()["metadata"]["name"].take())
                };
                let mut reply = Reply::new(message);
                for piece in bytes.chunks(size) {
                    reply.push(piece, &each).unwrap();
                }
                assert_eq!(reply.finish(&each).unwrap().resource_version, "7");
                assert_eq!(names.take(), ["a", "b"]);
                assert!(Reply::read(message, &bytes[..size - 1], &|_| ()).is_err());
            }
        }
    }
}
