//! The events of one watch, in JSON or protobuf.

use std::{collections::BTreeMap, io};

use futures::{StreamExt, TryStreamExt, stream::BoxStream};
use http::HeaderMap;
use http_body_util::BodyExt;
use reseat_engine::{
    base::{
        json_list::MAX_OBJECT_BYTES,
        protobuf::{self, Fields, Message},
    },
    object::{Encoded, Key},
};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::value::RawValue;
use tokio_util::{
    bytes::{Bytes, BytesMut},
    codec::{AnyDelimiterCodec, FramedRead, LengthDelimitedCodec},
    io::StreamReader,
};

use crate::{
    Api, Failure, api::REQUEST_TIMEOUT, failure::within, format::Format, request::Request,
};

/// What every object says of itself.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Metadata {
    namespace: String,
    name: String,
    pub resource_version: String,
    annotations: BTreeMap<String, IgnoredAny>,
}

impl Metadata {
    pub fn of(object: Encoded<'_>) -> Result<Self, Failure> {
        #[derive(Deserialize)]
        struct Object {
            #[serde(default)]
            metadata: Metadata,
        }
        Ok(object
            .parse::<Object>()
            .map_err(Failure::unanswered)?
            .metadata)
    }

    pub fn key(&self) -> Key {
        Key::new(&self.namespace, &self.name)
    }

    /// Whether this is the bookmark after the objects of a streaming list.
    pub fn ends_the_list(&self) -> bool {
        self.annotations.contains_key("k8s.io/initial-events-end")
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Change {
    /// It has been added or modified.
    Stored,
    Deleted,
    /// Only the version has moved on.
    Bookmark,
}

/// One event that has yet to be parsed.
pub(crate) struct Frame {
    bytes: Bytes,
    message: Option<Message>,
}

#[derive(Deserialize)]
struct JsonEvent<'a> {
    r#type: &'a str,
    #[serde(borrow)]
    object: &'a RawValue,
}

/// Its type, and its object in an envelope.
fn protobuf_event(bytes: &[u8]) -> Result<(&[u8], &[u8]), protobuf::Error> {
    let extension = Fields(bytes).bytes_of(2)?;
    Ok((Fields(bytes).bytes_of(1)?, Fields(extension).bytes_of(1)?))
}

impl Frame {
    /// An event of the type `ERROR` is the failure that it holds.
    pub fn event(&self) -> Result<(Change, Encoded<'_>), Failure> {
        let (kind, whole, object) = match self.message {
            Some(message) => {
                let (kind, envelope) = protobuf_event(&self.bytes).map_err(Failure::unanswered)?;
                let object = protobuf::unwrap_envelope(envelope).map_err(Failure::unanswered)?;
                (kind, envelope, Encoded::Protobuf(message, object))
            }
            None => {
                let event: JsonEvent<'_> =
                    serde_json::from_slice(&self.bytes).map_err(Failure::unanswered)?;
                let json = event.object.get();
                (
                    event.r#type.as_bytes(),
                    json.as_bytes(),
                    Encoded::Json(json),
                )
            }
        };
        match kind {
            b"ADDED" | b"MODIFIED" => Ok((Change::Stored, object)),
            b"DELETED" => Ok((Change::Deleted, object)),
            b"BOOKMARK" => Ok((Change::Bookmark, object)),
            _ => Err(Failure::from_status(500, &HeaderMap::new(), whole)),
        }
    }
}

/// Begins a watch, under the rate limit. Its frames end when the server ends it.
pub(crate) async fn open(
    api: &Api,
    request: Request,
    format: Format,
) -> Result<BoxStream<'static, Result<Frame, Failure>>, Failure> {
    api.wait_for_rate_limit().await;
    let opening = api.open(format.ask_watch(request));
    let (head, body) = within(REQUEST_TIMEOUT, opening).await??.into_parts();
    let message = format.of_reply(&head.headers);
    let reader = StreamReader::new(body.into_data_stream().map_err(io::Error::other));
    let frames = if message.is_some() {
        let codec = LengthDelimitedCodec::builder()
            .max_frame_length(MAX_OBJECT_BYTES)
            .new_codec();
        FramedRead::new(reader, codec)
            .map_ok(BytesMut::freeze)
            .map_err(Failure::unanswered)
            .boxed()
    } else {
        let codec =
            AnyDelimiterCodec::new_with_max_length(b"\n".into(), Vec::new(), MAX_OBJECT_BYTES);
        FramedRead::new(reader, codec)
            .map_err(Failure::unanswered)
            .boxed()
    };
    Ok(frames.map_ok(move |bytes| Frame { bytes, message }).boxed())
}
