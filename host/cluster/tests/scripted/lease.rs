use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use reseat_cluster::{
    Clock, Halt, Writer,
    lease::{Election, Settings},
};
use reseat_rig::scripted::{Action, ScriptedApi};
use tokio_util::sync::CancellationToken;

use crate::{connect, pass};

fn bid(
    server: &ScriptedApi,
    holder: &str,
    is_able: impl Fn() -> bool + Send + 'static,
) -> Election {
    let [duration, renew_deadline, retry_period] = [15, 10, 2].map(Duration::from_secs);
    let settings = Settings {
        namespace: "ops".into(),
        name: "lock".into(),
        holder: holder.into(),
        duration,
        renew_deadline,
        retry_period,
    };
    Election::start(
        &connect(server),
        settings,
        Clock::starting_at(jiff::Timestamp::UNIX_EPOCH),
        is_able,
    )
}

fn leads(election: &Election) -> bool {
    election.leadership.term().is_some()
}

async fn rivals(
    server: &ScriptedApi,
    is_able: impl Fn() -> bool + Send + 'static,
) -> (Election, Election) {
    let first = bid(server, "first", is_able);
    pass(1.0).await;
    let second = bid(server, "second", || true);
    pass(60.0).await;
    assert!(leads(&first) && !leads(&second));
    (first, second)
}

#[tokio::test(start_paused = true)]
async fn a_leader_that_cannot_renew_stops_before_its_rival_starts_and_its_term_is_over() {
    let server = ScriptedApi::new([]);
    let (first, second) = rivals(&server, || true).await;
    let writer = Writer::for_this_term(
        &connect(&server),
        Some(&first.leadership),
        &CancellationToken::new(),
    )
    .unwrap();
    server.script(|call, _| {
        if call.body["spec"]["holderIdentity"] == "first" {
            Action::Disconnect
        } else {
            Action::Serve
        }
    });
    for _ in 0..200 {
        pass(0.1).await;
        assert!(!(leads(&first) && leads(&second)));
    }
    assert!(leads(&second));
    server.script(|_, _| Action::Serve);
    second.resign().await;
    pass(2.1).await;
    assert!(leads(&first), "a lease that is released is taken at once");
    assert_eq!(writer.permit().await.err(), Some(Halt::LeaseLost));
}

#[tokio::test(start_paused = true)]
async fn a_leader_that_is_stuck_gives_the_lease_up() {
    let server = ScriptedApi::new([]);
    let is_able = Arc::new(AtomicBool::new(true));
    let seen = is_able.clone();
    let (first, second) = rivals(&server, move || seen.load(Ordering::Relaxed)).await;
    is_able.store(false, Ordering::Relaxed);
    pass(4.1).await;
    assert!(!leads(&first) && leads(&second));
}
