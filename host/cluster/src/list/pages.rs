//! Lists from etcd in pages, decoding each while the next is on its way.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use reseat_engine::base::protobuf::Message;
use tokio::task::{JoinHandle, spawn_blocking};

use super::{
    reply::{Position, Reply},
    sink::Sink,
};
use crate::{Api, Failure, MAX_RETRIES, collections::Located};

/// About 7 MB of pods. Two pages are in memory at a time.
const PAGE_SIZE: u32 = 1000;
/// So that a page is not copied as it grows. The part that is never written costs nothing.
const PAGE_ROOM: usize = 32 << 20;
const PAGE_TIMEOUT: Duration = Duration::from_secs(120);
/// For a page that failed without saying how long to wait.
const BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(100))
    .with_max_times(5)
    .with_jitter();

/// One whole reply.
pub(super) struct Page {
    pub position: Position,
    bytes: Vec<u8>,
    message: Option<Message>,
}

impl Page {
    pub async fn first(api: &Api, located: &Located, sink: &Sink) -> Result<Self, Failure> {
        Self::fetch(api, located, sink, "", None).await
    }

    /// Retries one page, so that a busy moment does not cost the pages before it.
    async fn fetch(
        api: &Api,
        located: &Located,
        sink: &Sink,
        after: &str,
        buffer: Option<Vec<u8>>,
    ) -> Result<Self, Failure> {
        let format = sink.format(located);
        let request = format.ask_list(located.page(PAGE_SIZE, after)?);
        let mut bytes = buffer.unwrap_or_else(|| Vec::with_capacity(PAGE_ROOM));
        let mut delays = BACKOFF.build();
        let mut retries = 0..MAX_RETRIES;
        loop {
            api.wait_for_rate_limit().await;
            let failure = match api
                .exchange_into(&mut bytes, request.clone(), PAGE_TIMEOUT)
                .await
            {
                Ok(headers) => {
                    let message = format.of_reply(&headers);
                    return Ok(Self {
                        position: Reply::read(message, &bytes, &|_| ())?,
                        bytes,
                        message,
                    });
                }
                Err(failure) => failure,
            };
            let delay = match failure.retry_after() {
                Some(wait) => retries.next().and(Some(wait)),
                None if failure.code().is_some() && failure.is_passing() => delays.next(),
                None => None,
            };
            tokio::time::sleep(delay.ok_or(failure)?).await;
        }
    }

    /// The task returns the page's buffer, to be used again.
    fn decode(self, sink: Sink) -> JoinHandle<Result<Vec<u8>, Failure>> {
        spawn_blocking(move || {
            Reply::read(self.message, &self.bytes, &*sink.take).map(|_| self.bytes)
        })
    }

    /// Hands `sink` the objects of this page and of all after it, and returns their version.
    pub async fn and_the_rest(
        mut self,
        api: &Api,
        located: &Located,
        sink: &Sink,
    ) -> Result<String, Failure> {
        let mut spare = None;
        loop {
            let position = std::mem::take(&mut self.position);
            let decoding = self.decode(sink.clone());
            let next = match position.r#continue.as_str() {
                "" => None,
                after => Some(Self::fetch(api, located, sink, after, spare).await),
            };
            spare = Some(decoding.await.map_err(Failure::unanswered)??);
            match next {
                Some(next) => self = next?,
                None => return Ok(position.resource_version),
            }
        }
    }
}
