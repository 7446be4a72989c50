use reseat_cluster::{Writer, journal::Journal};
use reseat_engine::{
    object::Workload,
    record::{History, Hold, Miss},
};
use reseat_rig::scripted::{Action, ScriptedApi};
use serde_json::json;
use tokio_util::sync::CancellationToken;

use crate::connect;

const NOW: i64 = 1000;

async fn open(server: &ScriptedApi) -> (Journal, Writer) {
    let api = connect(server);
    let mut journal = Journal::new(&api, "ops", "history");
    journal.load().await.unwrap();
    (
        journal,
        Writer::for_this_term(&api, None, &CancellationToken::new()).unwrap(),
    )
}

fn hold(name: &str) -> Hold {
    let workload = Workload {
        namespace: "shop".into(),
        kind: "Deployment".into(),
        name: name.into(),
    };
    Hold {
        workload,
        strategy: "Any".into(),
        miss: Miss::Pending,
        strikes: 1,
        until: NOW,
    }
}

async fn stored(server: &ScriptedApi) -> History {
    open(server).await.0.records.history
}

#[tokio::test(start_paused = true)]
async fn a_conflict_keeps_what_the_other_writer_stored() {
    let server = ScriptedApi::new([]);
    let mut writers = [open(&server).await, open(&server).await];
    for (at, name) in [(0, "a"), (1, "b"), (0, "c")] {
        let (journal, writer) = &mut writers[at];
        journal.records.history.holds.push(hold(name));
        journal.records.history.count_eviction(NOW);
        journal.store(writer, NOW, |_| {}).await.unwrap();
    }
    let history = stored(&server).await;
    assert_eq!(
        (history.evictions_in_last_minute(NOW), history.holds),
        (3, ["a", "b", "c"].map(hold).into())
    );
}

#[tokio::test(start_paused = true)]
async fn holds_gathered_while_it_was_unreadable_are_stored_once_it_is_not() {
    let server = ScriptedApi::new([]);
    let (mut other, writer) = open(&server).await;
    other.records.history.holds.push(hold("a"));
    other.store(&writer, NOW, |_| {}).await.unwrap();
    server.script(|_, _| Action::Fail(403));
    let (mut journal, _) = open(&server).await;
    journal.records.history.holds.push(hold("b"));
    journal.store(&writer, NOW, |_| {}).await.unwrap();
    assert!(!journal.is_stored());
    server.script(|_, _| Action::Serve);
    journal.load().await.unwrap();
    journal.store(&writer, NOW, |_| {}).await.unwrap();
    assert!(journal.is_stored());
    assert_eq!(stored(&server).await.holds, ["a", "b"].map(hold));
}

#[tokio::test(start_paused = true)]
async fn an_intent_is_stored_and_then_taken_back() {
    let server = ScriptedApi::new([]);
    let (mut journal, writer) = open(&server).await;
    journal
        .store(&writer, NOW, |records| records.history.count_eviction(NOW))
        .await
        .unwrap();
    assert_eq!(stored(&server).await.recent, [(NOW, 1)]);
    server.objects().patch(
        "configmaps",
        "ops/history",
        json!({"metadata": {"labels": {"touched": "yes"}}}),
    );
    journal.store(&writer, NOW, |_| {}).await.unwrap();
    assert_eq!(stored(&server).await, History::default());
}
