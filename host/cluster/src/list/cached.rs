//! Lists from the API server's watch cache, which spares it reading and decoding every object.

use std::time::Duration;

use futures::StreamExt;
use http_body_util::BodyExt;

use super::{reply::Reply, sink::Sink};
use crate::{
    Api, Failure,
    api::REQUEST_TIMEOUT,
    collections::Located,
    failure::within,
    request::Request,
    watch::{self, Change, Metadata},
};

/// A cache that can ask etcd for its progress does so every 100 ms. Any other catches up only when an
/// object of its kind changes, and the server would wait 3 s for that.
const CATCH_UP: Duration = Duration::from_millis(350);
const ANY_VERSION: &str = "0";
const STREAM_SECONDS: u32 = 600;

/// The version of a list, from which to watch.
pub(crate) struct Version {
    pub reached: String,
    /// That of the moment of asking, if the list may be older.
    pub awaited: Option<String>,
}

impl From<String> for Version {
    fn from(reached: String) -> Self {
        let awaited = None;
        Self { reached, awaited }
    }
}

/// Why the cache has not given a whole list. The sink may have had some of it.
pub(super) enum Unserved {
    /// Nothing older than the version was asked for.
    Current(Failure),
    Lagging(Failure),
}

/// Hands `sink` every object as of `version` or later, or if it `may_lag` as the cache has them.
pub(super) async fn list(
    api: &Api,
    located: &Located,
    sink: &Sink,
    version: &str,
    may_lag: bool,
) -> Result<Version, Unserved> {
    api.wait_for_rate_limit().await;
    let probe = located.least_list(Some(version));
    match api
        .exchange(probe.map_err(Unserved::Current)?, CATCH_UP)
        .await
    {
        Ok(_) => (current(api, located, sink, version).await)
            .map(Version::from)
            .map_err(Unserved::Current),
        Err(Failure::TimedOut(_)) if may_lag => {
            let request = located.cached_list(ANY_VERSION);
            let listed = as_one_reply(api, located, sink, request.map_err(Unserved::Current)?);
            Ok(Version {
                reached: listed.await.map_err(Unserved::Lagging)?,
                awaited: Some(version.into()),
            })
        }
        Err(failure) => Err(Unserved::Current(failure)),
    }
}

async fn current(
    api: &Api,
    located: &Located,
    sink: &Sink,
    version: &str,
) -> Result<String, Failure> {
    match as_events(api, located, sink, version).await {
        // It has no streaming lists, or its etcd is too old for them, or the account may only list.
        Err(failure) if matches!(failure.code(), Some(400 | 403 | 422 | 500)) => {
            as_one_reply(api, located, sink, located.cached_list(version)?).await
        }
        listed => listed,
    }
}

async fn as_events(
    api: &Api,
    located: &Located,
    sink: &Sink,
    version: &str,
) -> Result<String, Failure> {
    let mut frames = watch::open(
        api,
        located.streaming_list(version, STREAM_SECONDS)?,
        sink.format(located),
    )
    .await?;
    while let Some(frame) = within(REQUEST_TIMEOUT, frames.next()).await? {
        match frame?.event()? {
            (Change::Stored, object) => (sink.take)(object),
            (Change::Bookmark, object) => {
                let metadata = Metadata::of(object)?;
                if metadata.ends_the_list() {
                    return Ok(metadata.resource_version);
                }
                // This is an ordinary watch, from a server that ignores what it does not know.
                break;
            }
            (Change::Deleted, _) => break,
        }
    }
    Err(Failure::Unanswered("the list was cut short".into()))
}

/// Decodes the reply as it arrives.
pub(super) async fn as_one_reply(
    api: &Api,
    located: &Located,
    sink: &Sink,
    request: Request,
) -> Result<String, Failure> {
    let format = sink.format(located);
    api.wait_for_rate_limit().await;
    let opening = api.open(format.ask_list(request));
    let (head, mut body) = within(REQUEST_TIMEOUT, opening).await??.into_parts();
    let mut reply = Reply::new(format.of_reply(&head.headers));
    while let Some(frame) = within(REQUEST_TIMEOUT, body.frame()).await? {
        if let Some(bytes) = frame.map_err(Failure::unanswered)?.data_ref() {
            reply.push(bytes, &*sink.take)?;
        }
    }
    Ok(reply.finish(&*sink.take)?.resource_version)
}
