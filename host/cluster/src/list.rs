//! Lists a kind in pages, decoding each page while the next is on its way.

use std::{sync::Arc, time::Duration};

use http::Method;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::sync::oneshot;

use crate::{Api, Failure, api::segment, sources::Source};

/// About 7 MB of pods. Two pages are in memory at a time.
const PAGE_SIZE: usize = 1000;
/// Above glibc's highest mmap threshold, so that the buffers go back to the system after a list and
/// do not stay in some thread's heap. The part that is never written costs nothing.
const PAGE_ROOM: usize = 33 << 20;
const PAGE_TIMEOUT: Duration = Duration::from_secs(120);
const ATTEMPTS: u32 = 6;

/// Takes the JSON of one page's objects.
pub type Sink = Arc<dyn Fn(&[&str]) + Send + Sync>;

#[derive(Deserialize)]
struct Page<'a> {
    #[serde(default)]
    metadata: Position,
    #[serde(borrow)]
    items: Option<Vec<&'a RawValue>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Position {
    resource_version: String,
    r#continue: String,
}

/// Hands every object to `sink`, in order, and returns the resource version to watch from.
pub(crate) async fn pages(api: &Api, path: &str, sink: &Sink) -> Result<String, Failure> {
    let (mut position, mut decoding, mut spare) = (Position::default(), None, None);
    loop {
        let mut bytes = spare.take().unwrap_or_else(|| Vec::with_capacity(PAGE_ROOM));
        let path = format!("{path}limit={PAGE_SIZE}&continue={}", segment(&position.r#continue));
        let fetched = fetch(api, &path, &mut bytes).await;
        if let Some(earlier) = decoding.take() {
            spare = Some(finish(earlier).await?);
        }
        fetched?;
        let (sink, (send, receive)) = (sink.clone(), oneshot::channel());
        let task = tokio::task::spawn_blocking(move || {
            let page: Page<'_> = serde_json::from_slice(&bytes).map_err(Failure::unanswered)?;
            // The receiver is gone only if the whole list has been dropped.
            let _ = send.send(page.metadata);
            sink(&Vec::from_iter(page.items.iter().flatten().map(|item| item.get())));
            Ok(bytes)
        });
        position = receive.await.unwrap_or_default();
        if position.r#continue.is_empty() {
            return finish(task).await.map(|_| position.resource_version);
        }
        decoding = Some(task);
    }
}

/// Returns the page's buffer, to be used again.
async fn finish(task: tokio::task::JoinHandle<Result<Vec<u8>, Failure>>) -> Result<Vec<u8>, Failure> {
    task.await.map_err(Failure::unanswered)?
}

/// Retries one page, so that a busy moment does not cost the pages before it.
async fn fetch(api: &Api, path: &str, page: &mut Vec<u8>) -> Result<(), Failure> {
    let mut attempt = 0;
    loop {
        attempt += 1;
        api.turn().await;
        match api.exchange_into(page, Method::GET, path, Vec::new(), PAGE_TIMEOUT).await {
            Err(failure) if failure.is_passing() && failure.code().is_some() && attempt < ATTEMPTS => {
                tokio::time::sleep(Duration::from_millis(100 << attempt)).await;
            }
            reply => return reply,
        }
    }
}

/// Lists a source once. `Ok(Some(warning))` if it may not be read and reseat can do without it.
pub async fn once(api: &Api, source: &Source, sink: &Sink) -> anyhow::Result<Option<String>> {
    let listed = match source.locate(api).await {
        Ok(Some(located)) => match pages(api, &located.path, sink).await {
            Ok(_) => Ok(None),
            Err(failure) => source.forbidden(&located, &failure).map(Some).ok_or(failure),
        },
        other => other.map(|_| None),
    };
    listed.map_err(|failure| anyhow::anyhow!("cannot list {} objects: {failure}", source.kind.kind))
}
