use reseat_cluster::{
    cache::{Cache, Staleness},
    collections::{self, Collection},
};
use reseat_engine::{
    object::{
        Kind, Native,
        needs::{Needs, ObjectNeed},
    },
    snapshot::Snapshot,
};
use reseat_rig::{
    generate::objects::{node, object, pod, with},
    scripted::{Action, ScriptedApi},
};
use serde_json::{Value, json};

use crate::{connect, pass};

fn machines() -> Kind {
    Kind::new("kubevirt.io/v1", "Machine")
}

fn cluster() -> Vec<Value> {
    vec![
        node("n1", "a", 4),
        pod("shop", "web", "web-0", "n1"),
        object("v1", "PersistentVolume", "", "local"),
        with(
            object("v1", "CustomResourceDefinition", "", "machines"),
            json!({"spec": machines()}),
        ),
        object("kubevirt.io/v1", "Machine", "shop", "vm"),
    ]
}

fn start(server: &ScriptedApi, replaces: Option<&Cache>) -> Cache {
    let mut watched = collections::watched(None);
    watched.push(Collection {
        kind: machines(),
        ..Collection::native(Native::Pod, Some("plugins fail"))
    });
    let needs = Needs {
        objects: [ObjectNeed {
            kind: machines(),
            pointers: [].into(),
        }]
        .into(),
        ..Needs::default()
    };
    Cache::start(&connect(server), watched, needs, replaces)
}

async fn current() -> (ScriptedApi, Cache) {
    let server = ScriptedApi::new(cluster());
    let cache = start(&server, None);
    assert!(matches!(cache.check(), Err(Staleness::Listing(_))));
    pass(1.0).await;
    assert_eq!(cache.check(), Ok(()));
    (server, cache)
}

fn pods(cache: &Cache) -> Vec<String> {
    cache
        .read(Snapshot::new)
        .unwrap()
        .pods
        .iter()
        .map(|pod| pod.name.to_string())
        .collect()
}

#[tokio::test(start_paused = true)]
async fn a_change_is_signalled_and_a_quiet_cluster_is_not_listed_again() {
    let (server, cache) = current().await;
    let changes = cache.subscribe();
    let lists = || {
        server
            .calls()
            .iter()
            .filter(|call| call.is_whole_list())
            .count()
    };
    let at_start = lists();
    pass(300.0).await;
    assert_eq!(
        (cache.check(), lists(), changes.has_changed().unwrap()),
        (Ok(()), at_start, false)
    );
    server.objects().remove("pods", "shop/web-0");
    pass(0.1).await;
    assert!(changes.has_changed().unwrap() && pods(&cache).is_empty());
}

#[tokio::test(start_paused = true)]
async fn an_optional_kind_that_was_current_goes_stale_and_is_not_emptied() {
    for (resource, code) in [
        ("persistentvolumes", 403),
        ("persistentvolumes", 404),
        ("machines", 403),
        ("machines", 404),
    ] {
        let (server, cache) = current().await;
        server.script(move |call, _| {
            if call.resource == resource {
                Action::Fail(code)
            } else {
                Action::Serve
            }
        });
        server.objects().end_watches();
        let successor = start(&server, Some(&cache));
        for _ in 0..100 {
            pass(1.0).await;
            assert!(
                matches!(cache.check(), Err(Staleness::Broken(..))),
                "{resource} {code}"
            );
            assert!(
                successor.check().is_err(),
                "a new policy's cache needs it too"
            );
        }
        server.script(|call, _| {
            if call.is_whole_list() {
                Action::Delay(std::time::Duration::from_secs(20))
            } else {
                Action::Serve
            }
        });
        pass(15.0).await;
        assert!(cache.check().is_err(), "it is stale while it lists again");
        pass(15.0).await;
        let snapshot = cache.read(Snapshot::new).unwrap();
        assert_eq!(
            (
                snapshot.inventory.volumes.len(),
                snapshot.objects(&machines()).unwrap().len()
            ),
            (1, 1)
        );
    }
}

#[tokio::test(start_paused = true)]
async fn an_optional_kind_is_done_without_only_if_it_is_refused_from_the_start() {
    for (refusals, is_missed) in [(1, false), (2, true)] {
        let server = ScriptedApi::new(cluster());
        let mut left = 0..refusals;
        server.script(move |call, _| {
            if call.resource == "persistentvolumes" && left.next().is_some() {
                Action::Fail(403)
            } else {
                Action::Serve
            }
        });
        let cache = start(&server, None);
        pass(5.0).await;
        assert_eq!(
            cache
                .read(Snapshot::new)
                .unwrap()
                .readable(&Native::Volume.kind())
                .is_err(),
            is_missed
        );
        pass(60.0).await;
        assert_eq!(
            cache.read(Snapshot::new).unwrap().inventory.volumes.len(),
            1,
            "a right that is granted later is used"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn after_a_restore_of_etcd_the_cache_is_listed_again() {
    let (server, cache) = current().await;
    for index in 1..20 {
        server
            .objects()
            .put(pod("shop", "web", &format!("web-{index}"), "n1"));
    }
    pass(1.0).await;
    assert_eq!(pods(&cache).len(), 20);
    server.objects().restore(cluster());
    pass(0.01).await;
    assert!(
        cache
            .check()
            .is_err_and(|staleness| staleness.to_string().contains("restore"))
    );
    pass(5.0).await;
    assert_eq!(pods(&cache), ["web-0"]);
}

#[tokio::test(start_paused = true)]
async fn a_server_that_hangs_makes_the_cache_stale() {
    let (server, cache) = current().await;
    server.script(|_, _| Action::ServeAndHang);
    pass(41.0).await;
    assert!(matches!(cache.check(), Err(Staleness::Silent(_))));
}

#[tokio::test(start_paused = true)]
async fn lists_and_watches_wait_as_long_as_a_throttling_server_asks() {
    let server = ScriptedApi::new(cluster());
    let mut is_throttled = [true, true, false, true].into_iter();
    server.script(move |call, _| {
        if call.resource == "nodes" && is_throttled.next() == Some(true) {
            Action::Throttle(429, 7)
        } else {
            Action::Serve
        }
    });
    let cache = start(&server, None);
    pass(25.0).await;
    assert_eq!(cache.check(), Ok(()));
    let calls = Vec::from_iter(
        server
            .calls()
            .into_iter()
            .filter(|call| call.resource == "nodes"),
    );
    assert_eq!(
        Vec::from_iter(calls.iter().map(|call| (call.at - calls[0].at).as_secs())),
        [0, 7, 14, 14, 21, 21]
    );
}
