use reseat_cluster::{Writer, state::StateStore};
use reseat_engine::{
    record::{Backoff, History, Outcome},
    workload::Workload,
};
use reseat_rig::scripted::{Action, ScriptedApi};
use serde_json::json;
use tokio_util::sync::CancellationToken;

use crate::connect;

const NOW: i64 = 1000;

async fn open(server: &ScriptedApi) -> (StateStore, Writer) {
    let api = connect(server);
    let mut store = StateStore::new(&api, "ops", "history");
    store.load().await.unwrap();
    (
        store,
        Writer::for_this_term(&api, None, &CancellationToken::new()).unwrap(),
    )
}

fn backoff(name: &str) -> Backoff {
    let workload = Workload {
        namespace: "shop".into(),
        kind: "Deployment".into(),
        name: name.into(),
    };
    Backoff {
        workload,
        strategy: "Any".into(),
        outcome: Outcome::Pending,
        failures: 1,
        until: NOW,
    }
}

async fn stored(server: &ScriptedApi) -> History {
    open(server).await.0.state.lock().history.clone()
}

#[tokio::test(start_paused = true)]
async fn a_conflict_keeps_what_the_other_writer_stored() {
    let server = ScriptedApi::new([]);
    let mut writers = [open(&server).await, open(&server).await];
    for (at, name) in [(0, "a"), (1, "b"), (0, "c")] {
        let (store, writer) = &mut writers[at];
        store.state.lock().history.backoffs.push(backoff(name));
        store.state.lock().history.count_evictions(NOW, 1);
        store.store_history(writer, NOW).await.unwrap();
    }
    let history = stored(&server).await;
    assert_eq!(
        (history.evictions_in_last_minute(NOW), history.backoffs),
        (3, ["a", "b", "c"].map(backoff).into())
    );
}

#[tokio::test(start_paused = true)]
async fn backoffs_gathered_while_it_was_unreadable_are_stored_once_it_is_not() {
    let server = ScriptedApi::new([]);
    let (mut other, writer) = open(&server).await;
    other.state.lock().history.backoffs.push(backoff("a"));
    other.store_history(&writer, NOW).await.unwrap();
    server.script(|_, _| Action::Fail(403));
    let (mut store, _) = open(&server).await;
    store.state.lock().history.backoffs.push(backoff("b"));
    store.store_history(&writer, NOW).await.unwrap();
    assert!(store.unusable().is_some());
    server.script(|_, _| Action::Serve);
    store.load().await.unwrap();
    store.store_history(&writer, NOW).await.unwrap();
    assert!(store.unusable().is_none());
    assert_eq!(stored(&server).await.backoffs, ["a", "b"].map(backoff));
}

#[tokio::test(start_paused = true)]
async fn an_intent_is_stored_and_then_taken_back() {
    let server = ScriptedApi::new([]);
    let (mut store, writer) = open(&server).await;
    store.state.lock().history.count_evictions(NOW, 1);
    store.store_history(&writer, NOW).await.unwrap();
    assert_eq!(stored(&server).await.recent, [(NOW, 1)]);
    server.objects().patch(
        "configmaps",
        "ops/history",
        json!({"metadata": {"labels": {"touched": "yes"}}}),
    );
    store.state.lock().history.count_evictions(NOW, -1);
    store.store_history(&writer, NOW).await.unwrap();
    assert_eq!(stored(&server).await, History::default());
}
