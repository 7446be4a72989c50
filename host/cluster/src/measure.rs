//! Measured load, which cannot be watched and is read for each cycle.

use std::{collections::BTreeMap, sync::Arc};

use anyhow::Result;
use parking_lot::Mutex;
use reseat_engine::{
    base::text::one_line,
    object::{Reducer, needs::Needs},
    policy::Policy,
    snapshot::{Header, QueryAnswer, Snapshot, Store},
};

use crate::{
    Api,
    collections::Collection,
    list::{self, Listed},
    prometheus::Connection,
};

/// Lists collections once. The header says which were read, and why any could not be.
/// If `tolerant`, every failure is such a reason.
pub async fn load(
    api: &Api,
    collections: &[Collection],
    needs: &Needs,
    tolerant: bool,
    progress: Arc<dyn Fn(usize) + Send + Sync>,
) -> Result<(Store, Header)> {
    let store = Arc::new(Mutex::new(Store::default()));
    let lists = collections
        .iter()
        .filter_map(|collection| Some((collection, Reducer::new(&collection.kind, needs)?)))
        .map(|(collection, reducer)| {
            let store = store.clone();
            let kind = collection.kind.clone();
            let progress = progress.clone();
            store.lock().add_kind(&kind);
            let sink = list::Sink::storing(&reducer.clone(), move |object| {
                list::upsert(&mut store.lock(), &kind, &reducer, object);
                progress(1);
            });
            async move {
                match list::once(api, collection, &sink).await {
                    Err(error) if tolerant => {
                        Ok((collection, Listed::Unreadable(error.to_string())))
                    }
                    listed => listed.map(|listed| (collection, listed)),
                }
            }
        });
    let mut header = Header::default();
    for (collection, listed) in futures::future::try_join_all(lists).await? {
        listed.note(collection, &mut header);
    }
    let store = std::mem::take(&mut *store.lock());
    Ok((store, header))
}

/// Reads metrics.k8s.io if it is needed. A failure stops only the strategies that need it.
pub async fn usage(api: &Api, needs: &Needs) -> Result<(Store, Header)> {
    let polled = crate::collections::polled(needs);
    load(api, &polled, needs, true, Arc::new(drop)).await
}

/// Asks every query of the policy. A failure is an answer, and stops only the strategies that need it.
pub async fn queries(
    api: &Api,
    policy: &Policy,
    snapshot: &Snapshot,
) -> BTreeMap<String, QueryAnswer> {
    let mut answers = BTreeMap::new();
    for (query, server) in policy
        .needs
        .queries
        .iter()
        .filter_map(|query| Some((query, policy.prometheus.as_ref()?)))
    {
        let asked = async {
            Connection::open(api, server, snapshot)
                .await?
                .instant(query)
                .await
        };
        let answer = match asked.await {
            Ok(samples) => QueryAnswer::Samples(samples),
            Err(error) => QueryAnswer::Error(one_line(
                &format!("the Prometheus query failed: {error:#}"),
                450,
            )),
        };
        answers.insert(query.clone(), answer);
    }
    answers
}
