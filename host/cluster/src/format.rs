//! The two forms in which an API server sends objects.

use http::{HeaderMap, HeaderValue, header};
use reseat_engine::base::protobuf::Message;

use crate::request::Request;

const PROTOBUF: &str = "application/vnd.kubernetes.protobuf";
const JSON: &str = "application/json";

/// What a list or a watch asks for. A server that cannot give it sends whole objects, or JSON.
#[derive(Clone, Copy)]
pub(crate) struct Format {
    /// `None` for JSON.
    pub message: Option<Message>,
    pub only_metadata: bool,
}

impl Format {
    pub fn ask_list(self, request: Request) -> Request {
        self.ask(request, "PartialObjectMetadataList")
    }

    pub fn ask_watch(self, request: Request) -> Request {
        self.ask(request, "PartialObjectMetadata")
    }

    fn ask(self, mut request: Request, partial_kind: &str) -> Request {
        let best = if self.message.is_some() {
            PROTOBUF
        } else {
            JSON
        };
        let mut accepted = vec![best.to_owned(), JSON.into()];
        accepted.dedup();
        if self.only_metadata {
            accepted.insert(0, format!("{best};as={partial_kind};g=meta.k8s.io;v=v1"));
        }
        if let Ok(accepted) = HeaderValue::try_from(accepted.join(",")) {
            request.headers_mut().insert(header::ACCEPT, accepted);
        }
        request
    }

    /// The message of a reply's objects, or `None` if they are JSON. Metadata alone is read as the
    /// kind's message too, since it has the same field number in both.
    pub fn of_reply(self, headers: &HeaderMap) -> Option<Message> {
        let kind = headers.get(header::CONTENT_TYPE)?;
        if kind.as_bytes().starts_with(PROTOBUF.as_bytes()) {
            self.message
        } else {
            None
        }
    }
}
