//! Lists a kind, with nothing older than the moment of asking unless the caller will prove that later.

mod cached;
mod pages;
mod reply;
mod sink;

use cached::Unserved;
pub(crate) use cached::Version;
use pages::Page;
use reply::Reply;
use reseat_engine::{
    object::{Encoded, FieldFault, Key, Kind, Reducer},
    snapshot::{Header, Store},
};
pub use sink::Sink;

use crate::{
    Api, Failure,
    api::REQUEST_TIMEOUT,
    collections::{Collection, Located},
    watch::Metadata,
};

/// Hands every object to `sink`. If it `may_lag`, they may be older than the moment of asking.
pub(crate) async fn all(
    api: &Api,
    located: &Located,
    sink: &Sink,
    may_lag: bool,
) -> Result<Version, Failure> {
    if let Some(request) = located.unpaged_list()? {
        match cached::as_one_reply(api, located, sink, request).await {
            // A page is asked for again.
            Err(failure) if failure.code().is_some() && failure.is_passing() => {}
            listed => return listed.map(Version::from),
        }
    }
    // It has the current version, and for most kinds it is all there is.
    let first = Page::first(api, located, sink).await?;
    (sink.expect)(first.position.remaining_item_count);
    let version = &first.position.resource_version;
    if sink.takes_repeats && !first.position.r#continue.is_empty() && !version.is_empty() {
        match cached::list(api, located, sink, version, may_lag).await {
            Ok(version) => return Ok(version),
            // What the sink has had may be older than the pages, and only a list that starts over drops it.
            Err(Unserved::Lagging(failure)) => return Err(failure),
            // What the sink has had is newer than the pages, and a watch from their version repeats it.
            Err(Unserved::Current(failure)) => tracing::debug!(
                "listing in pages, since the server's cache did not serve: {failure}"
            ),
        }
    }
    Ok(first.and_the_rest(api, located, sink).await?.into())
}

/// The version that the server's store has reached. Asked once, as the cache must go stale on a failure.
pub(crate) async fn current_version(api: &Api, located: &Located) -> Result<String, Failure> {
    api.wait_for_rate_limit().await;
    let reply = api
        .exchange(located.least_list(None)?, REQUEST_TIMEOUT)
        .await?;
    Ok(Reply::read(None, &reply, &|_| ())?.resource_version)
}

/// How listing a collection ended.
#[derive(Debug)]
pub enum Listed {
    /// The sink has had every object.
    Whole,
    /// The cluster has no such kind.
    NotServed,
    /// reseat goes on without it, for this reason.
    Unreadable(String),
    /// Only plugins read it, and they fail for this reason.
    Failed(String),
}

impl Listed {
    /// Says so in the header of a snapshot.
    pub fn note(self, collection: &Collection, header: &mut Header) {
        let kind = collection.kind.to_string();
        match self {
            Self::Whole => {
                header.kinds.insert(kind);
            }
            Self::NotServed => {}
            Self::Unreadable(why) => {
                header.unreadable.insert(kind, why);
            }
            Self::Failed(why) => {
                header.stale.insert(kind, why);
            }
        }
    }
}

/// Lists a collection once. A refusal is an error only if reseat cannot do without the kind.
pub async fn once(api: &Api, collection: &Collection, sink: &Sink) -> anyhow::Result<Listed> {
    let unlisted = |failure: Failure| {
        anyhow::anyhow!("cannot list {} objects: {failure}", collection.kind.kind)
    };
    let failed = |failure: Failure| match collection.is_for_plugins {
        true => Ok(Listed::Failed(unlisted(failure).to_string())),
        false => Err(unlisted(failure)),
    };
    let located = match collection.locate(api).await {
        Ok(Some(located)) => located,
        Ok(None) => return Ok(Listed::NotServed),
        Err(failure) => return failed(failure),
    };
    let Err(failure) = all(api, &located, sink, false).await else {
        return Ok(Listed::Whole);
    };
    match (failure.code(), collection.warning_without(&located.rule)) {
        (Some(403 | 404), _) if collection.is_optional => Ok(Listed::NotServed),
        (Some(404), _) if collection.may_be_missing() => Ok(Listed::NotServed),
        (Some(403), Some(warning)) => Ok(Listed::Unreadable(warning)),
        _ => failed(failure),
    }
}

/// Reduces one object and stores it. One that cannot be read is logged and left out.
pub fn upsert(
    store: &mut Store,
    kind: &Kind,
    reducer: &Reducer,
    object: Encoded<'_>,
) -> Option<Key> {
    match reducer.reduce(object) {
        Ok((key, reduced)) => {
            // Keeping what is equal keeps its memory shared with any snapshot in use.
            if let Some(known) = store.key_of_equal(kind, &key, &reduced) {
                return Some(known.clone());
            }
            store.insert(kind, key.clone(), reduced);
            Some(key)
        }
        Err(FieldFault { path, cause }) => {
            let key = Metadata::of(object).unwrap_or_default().key();
            tracing::warn!("leaving out {} {key}: {path}: {cause}", kind.kind);
            store.remove(kind, &key);
            None
        }
    }
}
