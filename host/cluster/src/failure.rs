//! How a request fails, and which failures ask for another attempt.

use std::time::Duration;

use backon::{ConstantBuilder, Retryable};
use http::{HeaderMap, header::RETRY_AFTER};
use reseat_engine::base::{
    protobuf::{self, Message},
    text::one_line,
};
use serde_json::Value;

/// How often a throttled request is sent again, as by client-go.
pub const MAX_RETRIES: usize = 10;
/// A longer `Retry-After` is cut to this, so that one answer cannot stall the controller.
const LONGEST_WAIT: Duration = Duration::from_secs(60);

/// A request that did not succeed. Only one with [`Self::retry_after`] is sent again as it is.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Failure {
    /// The server answered with an error.
    #[error("{message} ({code})")]
    Status {
        /// The HTTP status.
        code: u16,
        /// On one line.
        message: String,
        /// The reasons under `details.causes`, such as `DisruptionBudget`.
        causes: Vec<String>,
        /// The `Retry-After` header.
        wait: Option<Duration>,
    },
    /// No answer came in time, so the request may or may not have taken effect.
    #[error("no answer from the API server: timed out after {0:?}")]
    TimedOut(Duration),
    /// The connection failed or the answer made no sense, with the same doubt.
    #[error("no answer from the API server: {0}")]
    Unanswered(String),
}

impl Failure {
    /// The HTTP status, if the server answered.
    pub fn code(&self) -> Option<u16> {
        match self {
            Self::Status { code, .. } => Some(*code),
            Self::TimedOut(_) | Self::Unanswered(_) => None,
        }
    }

    /// How long a busy server asks to be left alone. A disruption budget's 429 can have the header
    /// too, but it is an answer about one pod.
    pub fn retry_after(&self) -> Option<Duration> {
        match self {
            Self::Status {
                code: 429 | 500..,
                wait,
                ..
            } if !self.has_cause("DisruptionBudget") => *wait,
            _ => None,
        }
    }

    /// Whether the server gave this reason under `details.causes`.
    pub fn has_cause(&self, reason: &str) -> bool {
        matches!(self, Self::Status { causes, .. } if causes.iter().any(|cause| cause == reason))
    }

    /// Whether the same request may well succeed later.
    pub fn is_passing(&self) -> bool {
        self.code()
            .is_none_or(|code| code == 408 || code == 429 || code >= 500)
    }

    pub(crate) fn unanswered(error: impl Into<anyhow::Error>) -> Self {
        Self::Unanswered(one_line(&error.into().root_cause().to_string(), 300))
    }

    /// From the Status object of an error reply or a watch, in JSON or protobuf.
    pub(crate) fn from_status(code: u16, headers: &HeaderMap, body: &[u8]) -> Self {
        let status: Option<Value> = match protobuf::unwrap_envelope(body) {
            Ok(status) => {
                Message::named("meta.Status").and_then(|message| message.decode(status).ok())
            }
            Err(_) => serde_json::from_slice(body).ok(),
        };
        let status = status.unwrap_or_default();
        let message = status["message"]
            .as_str()
            .map_or_else(|| String::from_utf8_lossy(body), Into::into);
        let causes = status["details"]["causes"].as_array().into_iter().flatten();
        let seconds = headers
            .get(RETRY_AFTER)
            .and_then(|value| value.to_str().ok()?.parse().ok());
        Self::Status {
            code: status["code"]
                .as_u64()
                .and_then(|code| code.try_into().ok())
                .unwrap_or(code),
            message: one_line(message.trim(), 500),
            causes: causes
                .filter_map(|cause| Some(cause["reason"].as_str()?.to_owned()))
                .collect(),
            wait: seconds.map(|seconds| Duration::from_secs(seconds).min(LONGEST_WAIT)),
        }
    }
}

/// Makes the attempt again, after the wait that `retry_after` reads from its error, while there is one.
pub(crate) async fn retry_while_throttled<T, E, F: Future<Output = Result<T, E>>>(
    attempt: impl FnMut() -> F,
    retry_after: fn(&E) -> Option<Duration>,
) -> Result<T, E> {
    let attempts = ConstantBuilder::new().with_max_times(MAX_RETRIES);
    attempt
        .retry(attempts)
        .adjust(|error, allowed| allowed.and(retry_after(error)))
        .await
}

/// Gives up on `work` after `limit`.
pub(crate) async fn within<T>(
    limit: Duration,
    work: impl Future<Output = T>,
) -> Result<T, Failure> {
    tokio::time::timeout(limit, work)
        .await
        .map_err(|_| Failure::TimedOut(limit))
}
