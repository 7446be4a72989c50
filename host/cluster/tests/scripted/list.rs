use reseat_cluster::{cache::Cache, collections::Collection};
use reseat_engine::object::{Native, needs::Needs};
use reseat_rig::{
    generate::objects::pod,
    scripted::{Action, Call, ScriptedApi},
};

use crate::{connect, pass};

/// More than a page.
const PODS: usize = 1100;

fn way_of(call: &Call) -> &'static str {
    match call.verb {
        "watch" if call.is_streaming_list() && call.asks_the_cache() => "stream",
        "watch" => "watch",
        _ if call.is_whole_list() => "page",
        _ if !call.asks_the_cache() => "unsafe",
        _ if call.is_narrowed() => "probe",
        _ => "cached",
    }
}

/// The requests that were made, and how many pods the cache has if it is current.
async fn list_with(faults: Vec<(&'static str, Action)>) -> (String, Option<usize>) {
    let server =
        ScriptedApi::new((0..PODS).map(|index| pod("shop", "web", &format!("web-{index}"), "n1")));
    server.script(move |call, _| {
        let fault = faults.iter().find(|(way, _)| *way == way_of(call));
        fault.map_or(Action::Serve, |(_, action)| action.clone())
    });
    let cache = Cache::start(
        &connect(&server),
        vec![Collection::native(Native::Pod, None)],
        Needs::default(),
        None,
    );
    pass(1.0).await;
    let ways = Vec::from_iter(server.calls().iter().map(way_of));
    (
        ways.join(" "),
        cache.read(|store, _| store.pods().count()).ok(),
    )
}

#[tokio::test(start_paused = true)]
async fn a_large_kind_comes_from_the_servers_cache_if_that_is_current_and_whole() {
    let no_streams = || ("stream", Action::Fail(422));
    for (faults, ways) in [
        (vec![], "page probe stream watch"),
        (vec![no_streams()], "page probe stream cached watch"),
        (
            vec![("probe", Action::ServeAndHang)],
            "page probe page watch",
        ),
        (
            vec![("stream", Action::Fail(504))],
            "page probe stream page watch",
        ),
        (
            vec![("stream", Action::CutShort)],
            "page probe stream page watch",
        ),
        (
            vec![no_streams(), ("cached", Action::CutShort)],
            "page probe stream cached page watch",
        ),
        (
            vec![no_streams(), ("cached", Action::Throttle(504, 1))],
            "page probe stream cached page watch",
        ),
    ] {
        assert_eq!(list_with(faults).await, (ways.into(), Some(PODS)));
    }
}

#[tokio::test(start_paused = true)]
async fn a_list_that_may_lag_is_proven_by_its_watch_or_else_from_etcd() {
    for changes in [true, false] {
        let pods = (0..PODS).map(|index| pod("shop", "web", &format!("web-{index}"), "n1"));
        let server = ScriptedApi::new(pods);
        server.objects().stall_cache();
        server.objects().remove("pods", "shop/web-7");
        server.script(move |call, objects| match way_of(call) {
            "probe" => Action::ServeAndHang,
            "watch" if changes => {
                objects.resume_cache();
                Action::Serve
            }
            _ => Action::Serve,
        });
        let pods = vec![Collection::native(Native::Pod, None)];
        let cache = Cache::start_unproven(&connect(&server), pods, Needs::default());
        let count = || cache.read(|store, _| store.pods().count()).ok();
        pass(1.0).await;
        assert_eq!(count(), changes.then_some(PODS - 1));
        cache.prove();
        pass(1.0).await;
        assert_eq!(count(), Some(PODS - 1));
        assert_eq!(server.calls().iter().any(Call::is_later_page), !changes);
    }
}

#[tokio::test(start_paused = true)]
async fn a_page_that_is_cut_short_is_never_planned_on() {
    assert_eq!(list_with(vec![("page", Action::CutShort)]).await.1, None);
}
