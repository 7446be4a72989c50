//! Asks the API server whether a node is being drained. kubectl evicts within milliseconds of its cordon, and a watch can lag.

use std::{sync::Arc, time::Duration};

use foldhash::HashMap;
use parking_lot::Mutex;
use reseat_cluster::{Api, Failure, nodes};
use reseat_engine::base::text::Text;
use tokio::time::Instant;

/// Two reads in a row are within the time that the API server waits for the webhook.
const READ_LIMIT: Duration = Duration::from_secs(1);
/// To take a node for drained a moment too long costs a caller one more try.
const STAYS_DRAINED: Duration = Duration::from_secs(1);

/// An answer, and when its read began.
type Read = Option<(Result<bool, Failure>, Instant)>;

pub struct DrainedNodes {
    api: Api,
    reads: Mutex<HashMap<Text, Arc<tokio::sync::Mutex<Read>>>>,
}

impl DrainedNodes {
    pub fn new(api: &Api) -> Self {
        Self {
            api: api.clone(),
            reads: Mutex::default(),
        }
    }

    /// A no comes from a read that began after the call. Calls that wait together share one.
    pub async fn is_being_drained(&self, node: &Text) -> Result<bool, Failure> {
        let asked = Instant::now();
        let read = self.read_of(node);
        let mut read = read.lock().await;
        match &*read {
            Some((Ok(true), began)) if began.elapsed() < STAYS_DRAINED => Ok(true),
            Some((answer, began)) if *began > asked => answer.clone(),
            _ => {
                let began = Instant::now();
                let answer = nodes::is_being_drained(&self.api, node, READ_LIMIT).await;
                read.insert((answer, began)).0.clone()
            }
        }
    }

    fn read_of(&self, node: &Text) -> Arc<tokio::sync::Mutex<Read>> {
        let is_recent = |read: &Read| read.iter().any(|(_, at)| at.elapsed() < STAYS_DRAINED);
        let mut reads = self.reads.lock();
        reads.retain(|_, read| {
            Arc::strong_count(read) > 1 || read.try_lock().is_ok_and(|read| is_recent(&read))
        });
        reads.entry(node.clone()).or_default().clone()
    }
}
