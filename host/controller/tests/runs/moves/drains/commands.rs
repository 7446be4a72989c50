//! `reseat drain` and `reseat move`, with and without an instance.

use std::{path::Path, sync::Arc};

use reseat_cluster::{Api, Connection};
use reseat_controller::manual::{self, Errand};
use reseat_engine::{
    object::Key,
    plan::Evacuation,
    policy::{Manual, Moves},
};
use tokio_util::sync::CancellationToken;

use super::*;

#[path = "../../../../../cli/src/commands/drain_policy.rs"]
mod drain_policy;

impl World {
    /// For the node n1, without an instance.
    async fn errand(&self, manual: Manual) -> Errand {
        let api = Api::with_client(self.server.client(), &Connection::default());
        let moves = Moves {
            surge: true,
            steer: manual.destination.is_some(),
            ..Moves::default()
        };
        let draft = drain_policy::evacuating(&["n1".into()], moves).unwrap();
        let mut loaded = LOADER.load(draft, Path::new(""), &[]).await.unwrap();
        Arc::make_mut(&mut loaded.policy).manual = Some(manual);
        Errand {
            cache: manual::watch(&api, &loaded.policy).await.unwrap(),
            api,
            loaded,
            nodes: vec!["n1".into()],
            may_force: false,
            timeout: Duration::from_secs(120),
            history: Key::new("kube-system", "history"),
            has_instance: false,
            user: "admin".into(),
            clock: self.clock,
            stop: CancellationToken::new(),
        }
    }

    async fn without_an_instance(workloads: &[Value]) -> Self {
        let world = Self::on_one_node(&draining(json!({})), workloads).await;
        world.add_node("n2", 8);
        world.add_node("n3", 640);
        world
    }

    /// As `at_rest`, for the command's own journal too.
    #[track_caller]
    fn nodes_of(&self, app: &str) -> Vec<String> {
        let journal = self
            .server
            .objects()
            .get("configmaps", "kube-system/reseat-drain-moves")
            .cloned();
        assert_eq!(journal, None);
        self.at_rest(app)
    }
}

async fn carry_out(errand: &Errand) -> Evacuation {
    let evacuation = manual::carry_out(errand, &mut |_| {}).await.unwrap();
    pass(3).await;
    evacuation
}

/// As `workload: Cause`.
fn blockers(evacuation: &Evacuation) -> Vec<String> {
    Vec::from_iter(evacuation.blockers.iter().map(|blocker| {
        format!(
            "{}: {}",
            blocker.subject.workload.as_deref().unwrap(),
            blocker.cause
        )
    }))
}

#[tokio::test(start_paused = true, flavor = "local")]
async fn a_drain_surges_what_it_can_takes_turns_for_a_budget_and_causes_no_outage() {
    for has_instance in [false, true] {
        let workloads = [
            deployment("web", 2),
            workload("StatefulSet", "db", 3, 1),
            workload("StatefulSet", "lone", 1, 1),
        ];
        let world = World::without_an_instance(&workloads).await;
        world.put(budget("db", json!({"minAvailable": 2})));
        let pause = json!({"metadata": {"annotations": {"reseat.dev/paused": "true"}}});
        world.patch("namespaces", "shop", pause);
        let _instance = match has_instance {
            true => Some(world.serve(daemon()).await),
            false => None,
        };
        let errand = Errand {
            has_instance,
            ..world.errand(Manual::default()).await
        };
        let evacuation = carry_out(&errand).await;
        assert_eq!(blockers(&evacuation), ["StatefulSet/lone: MinAvailable"]);
        assert_eq!(evacuation.evictions.last().unwrap().turn, 3);
        assert_eq!(
            ["web", "db", "lone"].map(|app| world.least_ready(app)),
            [2, 2, 1]
        );
        assert_eq!(world.pods_on("n1"), ["shop/lone-0"]);
        // Only an instance steers.
        assert_eq!(world.nodes_of("web").contains(&"n3".into()), has_instance);
        let endings = world.endings().await;
        assert!(
            endings.len() == 5 && endings.iter().all(|one| one.starts_with("reseat drain/")),
            "{endings:?}"
        );
    }
}

#[tokio::test(start_paused = true, flavor = "local")]
async fn force_comes_last_and_does_not_pass_a_budget() {
    let workloads = [
        deployment("web", 1),
        workload("StatefulSet", "lone", 1, 1),
        workload("StatefulSet", "kept", 1, 1),
    ];
    let world = World::without_an_instance(&workloads).await;
    world.put(budget("kept", json!({"minAvailable": 1})));
    pass(3).await;
    let errand = Errand {
        may_force: true,
        ..world.errand(Manual::default()).await
    };
    let evacuation = carry_out(&errand).await;
    assert_eq!(
        blockers(&evacuation),
        ["StatefulSet/kept: DisruptionBudget"]
    );
    let forced = Vec::from_iter(evacuation.evictions.iter().map(|one| one.is_forced));
    assert_eq!((forced, world.least_ready("web")), (vec![false, true], 1));
    assert_eq!(world.nodes_of("lone"), ["n2"]);
}

#[tokio::test(start_paused = true, flavor = "local")]
async fn a_replacement_that_fails_is_undone_once_and_its_pod_is_a_blocker() {
    let world = World::without_an_instance(&[deployment("web", 1)]).await;
    world.hold_back("web");
    let errand = world.errand(Manual::default()).await;
    let crashing = async {
        pass(5).await;
        let waiting = json!({"name": "main", "state": {"waiting": {"reason": "CrashLoopBackOff"}}});
        world.patch(
            "pods",
            &world.replacement("web"),
            json!({"status": {"containerStatuses": [waiting]}}),
        );
    };
    let (evacuation, ()) = futures::join!(carry_out(&errand), crashing);
    assert_eq!(blockers(&evacuation), ["Deployment/web: Unsettled"]);
    assert!(
        evacuation.blockers[0]
            .detail
            .contains("the replacement failed to start")
    );
    assert_eq!(
        (world.nodes_of("web"), world.least_ready("web")),
        (vec!["n1".into()], 1)
    );
    assert_eq!(world.endings().await, ["reseat drain/FailedToStart"]);
}

#[tokio::test(start_paused = true, flavor = "local")]
async fn a_timeout_or_an_interrupt_takes_back_what_has_not_finished() {
    for (has_instance, is_interrupted) in
        [(false, false), (false, true), (true, false), (true, true)]
    {
        let world = World::without_an_instance(&[deployment("web", 2)]).await;
        world.hold_back("web");
        let _instance = match has_instance {
            true => Some(world.serve(daemon()).await),
            false => None,
        };
        let errand = Errand {
            has_instance,
            ..world.errand(Manual::default()).await
        };
        let interrupting = async {
            pass(20).await;
            assert_eq!(world.pods("web").len(), 3);
            is_interrupted.then(|| errand.stop.cancel());
        };
        let (evacuation, ()) = futures::join!(carry_out(&errand), interrupting);
        assert_eq!(blockers(&evacuation), ["Deployment/web: Unsettled"; 2]);
        assert_eq!(
            (world.nodes_of("web"), world.least_ready("web")),
            (vec!["n1".into(); 2], 2)
        );
    }
}

#[tokio::test(start_paused = true, flavor = "local")]
async fn the_command_makes_the_moves_itself_if_the_instance_does_not_answer() {
    let world =
        World::without_an_instance(&[deployment("web", 1), workload("StatefulSet", "db", 2, 1)])
            .await;
    let errand = Errand {
        has_instance: true,
        ..world.errand(Manual::default()).await
    };
    assert_eq!(blockers(&carry_out(&errand).await), [""; 0]);
    assert_eq!(
        (
            world.nodes_of("web"),
            world.least_ready("web"),
            world.least_ready("db")
        ),
        (vec!["n2".into()], 1, 1)
    );
}

#[tokio::test(start_paused = true, flavor = "local")]
async fn after_a_kill_at_any_write_the_same_command_finishes_the_drain() {
    for fatal in 0..12 {
        let world = World::without_an_instance(&[
            deployment("web", 1),
            workload("StatefulSet", "db", 2, 1),
        ])
        .await;
        let mut writes = 0..;
        world.server.script(
            move |call, _| match call.is_write() && writes.next() == Some(fatal) {
                true => Action::ServeAndHang,
                false => Action::Serve,
            },
        );
        let errand = world.errand(Manual::default()).await;
        drop(tokio::time::timeout(Duration::from_millis(1500), carry_out(&errand)).await);
        world.server.script(|_, _| Action::Serve);
        pass(5).await;
        let evacuation = carry_out(&world.errand(Manual::default()).await).await;
        assert_eq!(blockers(&evacuation), [""; 0], "write {fatal}");
        assert_eq!(
            (
                world.at_rest("web"),
                world.least_ready("web"),
                world.least_ready("db")
            ),
            (vec!["n2".into()], 1, 1),
            "write {fatal}"
        );
    }
}

#[tokio::test(start_paused = true, flavor = "local")]
async fn a_refused_cordon_or_annotation_ends_the_command_and_a_refused_eviction_is_a_blocker() {
    for resource in ["nodes", "pods", "pods/eviction"] {
        let world = World::without_an_instance(&[workload("StatefulSet", "db", 2, 1)]).await;
        world.server.script(
            move |call, _| match call.is_write() && call.resource == resource {
                true => Action::Fail(403),
                false => Action::Serve,
            },
        );
        match manual::carry_out(&world.errand(Manual::default()).await, &mut |_| {}).await {
            Ok(evacuation) if resource == "pods/eviction" => {
                assert_eq!(blockers(&evacuation), ["StatefulSet/db: ApiRefused"; 2]);
            }
            ended => assert!(format!("{:#}", ended.unwrap_err()).contains("403")),
        }
        assert_eq!(world.nodes_of("db"), ["n1"; 2]);
    }
}

#[tokio::test(start_paused = true, flavor = "local")]
async fn a_move_takes_one_pod_to_the_node_that_was_asked_for_and_cordons_nothing() {
    for (kind, least) in [("Deployment", 2), ("StatefulSet", 1)] {
        let world = World::without_an_instance(&[workload(kind, "app", 2, 1)]).await;
        let _instance = world.serve(daemon()).await;
        let pod = &world.pods("app")[1]["metadata"];
        let manual = Manual {
            pod: Some((
                Key::new("shop", text(&pod["name"])),
                text(&pod["uid"]).into(),
            )),
            destination: Some("n2".into()),
            is_forced: false,
        };
        let errand = Errand {
            has_instance: true,
            ..world.errand(manual).await
        };
        assert_eq!(blockers(&carry_out(&errand).await), [""; 0]);
        assert_eq!(
            (world.nodes_of("app"), world.least_ready("app")),
            (vec!["n1".into(), "n2".into()], least)
        );
        assert!(
            !(world.server.calls().iter()).any(|call| call.is_write() && call.resource == "nodes")
        );
    }
}
