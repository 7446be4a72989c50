//! One call into a plugin: a fresh instance, which is thrown away afterwards.

use std::{sync::mpsc, time::Instant};

use reseat_engine::{
    base::{
        problem::Problem,
        text::{Text, one_line},
    },
    decision::Objection,
    gate::GateView,
    plan::Run,
    policy::{Configured, settings::Limits},
    snapshot::PodId,
};
use wasmtime::{
    Result, Store, Trap, UpdateDeadline, WasmBacktrace, component::InstancePre, format_err,
};

use crate::{
    bindings::{StrategyPluginPre, any, filter::FilterPre},
    imports::wasi::Exited,
    output::MAX_LINE_BYTES,
    state::{Phase, State, write_ids},
};

/// Runs `call` under the state's limits. An error is the cause, in words for the plugin's user.
fn guarded<T>(
    linked: &InstancePre<State>,
    state: State,
    call: impl FnOnce(&mut Store<State>) -> Result<T>,
) -> (State, Result<T, String>) {
    let engine = linked.engine();
    let limits = state.limits;
    let mut store = Store::new(engine, state);
    store.limiter(|state| state);
    store.set_hostcall_fuel(limits.memory);
    store.set_epoch_deadline(1);
    // Another call's timer may have moved the epoch, so the clock decides.
    store.epoch_deadline_callback(|store| {
        store
            .data()
            .check_time()
            .map(|()| UpdateDeadline::Continue(1))
    });
    let result = std::thread::scope(|scope| {
        let (running, ended) = mpsc::channel::<()>();
        scope.spawn(move || {
            while ended.recv_timeout(limits.time) == Err(mpsc::RecvTimeoutError::Timeout) {
                engine.increment_epoch();
            }
        });
        let result = call(&mut store);
        drop(running);
        result
    });
    let mut state = store.into_data();
    let output = &mut state.output;
    output.flush();
    let result = result.map_err(|error| {
        if let Some(backtrace) = error.downcast_ref::<WasmBacktrace>() {
            output.add_backtrace(backtrace);
        }
        match (error.downcast_ref::<Trap>(), &output.cause) {
            (Some(Trap::StackOverflow), _) => "it overflowed its stack".into(),
            (Some(_), Some(cause)) => format!("it trapped: {cause}"),
            (Some(trap), None) => format!("it trapped: {trap}"),
            (None, Some(cause)) if error.is::<Exited>() => format!("it exited: {cause}"),
            (None, _) => one_line(&error.root_cause().to_string(), MAX_LINE_BYTES),
        }
    });
    state.run.log = std::mem::take(&mut output.lines);
    (state, result)
}

pub fn describe(
    linked: &InstancePre<State>,
    limits: Limits,
) -> Result<any::exports::reseat::plugin::plugin::Description, String> {
    let state = State::new("a component", Phase::Describing, limits);
    guarded(linked, state, |store| {
        any::AnyPre::new(linked.clone())?
            .instantiate(&mut *store)?
            .reseat_plugin_plugin()
            .call_describe(store)
    })
    .1
}

pub fn configure(
    name: &str,
    linked: &InstancePre<State>,
    args: &str,
    limits: Limits,
) -> Result<Configured, String> {
    const MAX_PROBLEMS: usize = 100;
    let state = State::new(name, Phase::Configuring(Default::default()), limits);
    let (state, problems) = guarded(linked, state, |store| {
        any::AnyPre::new(linked.clone())?
            .instantiate(&mut *store)?
            .reseat_plugin_plugin()
            .call_configure(store, &args.to_owned())
    });
    let problems = problems?
        .into_iter()
        .take(MAX_PROBLEMS)
        .map(|said| Problem {
            path: said.path,
            cause: said.cause,
            fix: said.mend,
            ..Problem::default()
        });
    let Phase::Configuring(configured) = state.phase else {
        unreachable!("no import changes the phase")
    };
    Ok(Configured {
        problems: problems.collect(),
        ..configured
    })
}

pub fn run(linked: &InstancePre<State>, gate: GateView) -> (GateView, Run) {
    let started = Instant::now();
    let written = gate.slot().clone();
    let _span =
        tracing::info_span!("plugin", otel.name = %written.plugin, profile = %gate.profile().name)
            .entered();
    let state = State::new(&written.plugin, Phase::Planning(gate), written.limits);
    let (State { phase, mut run, .. }, result) = guarded(linked, state, |store| {
        if !written.point.is_filter() {
            let instance = StrategyPluginPre::new(linked.clone())?.instantiate(&mut *store)?;
            return instance
                .reseat_plugin_strategy()
                .call_run(store, &written.args)?
                .map_err(|cause| format_err!("{cause}"));
        }
        let pods = write_ids(store.data().gate()?.pods_in_scope());
        let instance = FilterPre::new(linked.clone())?.instantiate(&mut *store)?;
        let said = instance.reseat_plugin_filter().call_screen(
            &mut *store,
            &written.args,
            written.point.name(),
            &pods,
        )?;
        let mut said = said.map_err(|cause| format_err!("{cause}"))?;
        said.sort_by_key(|objection| objection.pod);
        said.dedup_by_key(|objection| objection.pod);
        store
            .data()
            .pod_ids(said.iter().map(|objection| objection.pod).collect())?;
        store.data_mut().run.objections =
            Vec::from_iter(said.into_iter().map(|objection| Objection {
                pod: PodId(objection.pod),
                plugin: written.plugin.clone(),
                reason: Text::from(one_line(&objection.reason, MAX_LINE_BYTES)),
                code: Text::from(one_line(&objection.code, 63)),
                hold_seconds: objection.hold_seconds,
            }));
        Ok(())
    });
    run.failure = result.err();
    run.time = started.elapsed();
    let Phase::Planning(gate) = phase else {
        unreachable!("no import changes the phase")
    };
    (gate, run)
}
