//! `reseat drain` and `reseat move`.

use std::{path::Path, sync::Arc, time::Duration};

use anyhow::{Result, anyhow};
use reseat_cluster::Clock;
use reseat_controller::manual::{self, Errand};
use reseat_engine::{
    base::{
        problem::Problems,
        selector::Selector,
        text::{Text, nearest},
    },
    gate::Context,
    object::{Key, is_kind},
    policy::{Manual, Moves},
    simulate,
    snapshot::Snapshot,
};
use reseat_plugins::LoadedPolicy;

use super::{drain_policy::evacuating, presenting::print, run::stop_on_signal};
use crate::{
    drain_flags::{DrainArgs, EvacuationFlags, MoveArgs},
    exit::Exit,
    input::{Source, progress},
    input_flags::Whereabouts,
    output,
    report::{self, Fact},
    shared_flags::{Display, PluginFlags},
};

/// After a stop signal, for taking the requests back and undoing the moves.
const WINDING_UP: Duration = Duration::from_secs(30);

/// The nodes that pods leave, and what else was asked for.
type Target = (Vec<Text>, Manual);

fn bad_input(cause: String, fix: impl ToString) -> Problems {
    Problems::one("", "", cause, fix.to_string())
}

/// By its name, or as `node/NAME`.
fn find_node(snapshot: &Snapshot, name: &str) -> Result<Text, Problems> {
    let named = name
        .split_once('/')
        .filter(|(kind, _)| is_kind(kind, "Node"));
    let name = Text::from(named.map_or(name, |(_, name)| name));
    if snapshot.find_node(&name).is_some() {
        return Ok(name);
    }
    let meant = nearest(&name, snapshot.nodes.iter().map(|node| node.name.as_str()));
    let fix = meant.map_or("check the name".into(), |(meant, _)| {
        format!("did you mean {meant}?")
    });
    Err(bad_input(
        format!("there is no node {:?}", name.as_str()),
        fix,
    ))
}

fn nodes_to_drain(args: &DrainArgs, snapshot: &Snapshot) -> Result<Vec<Text>, Problems> {
    let Some(text) = &args.selector else {
        let mut nodes: Vec<_> = (args.nodes.iter())
            .map(|name| find_node(snapshot, name))
            .collect::<Result<_, _>>()?;
        nodes.sort();
        nodes.dedup();
        return Ok(nodes);
    };
    let bad_selector =
        |cause: String| Problems::one("", "--selector", cause, "write one such as pool=old");
    let selector: Selector = text.parse().map_err(bad_selector)?;
    // As from a variable that is not set.
    if selector.0.is_empty() {
        return Err(bad_selector("is empty, and would take every node".into()));
    }
    let matching = snapshot
        .nodes
        .iter()
        .filter(|node| selector.matches(&node.labels));
    let nodes = Vec::from_iter(matching.map(|node| node.name.clone()));
    if nodes.is_empty() {
        return Err(bad_selector(format!("no node matches {text:?}")));
    }
    Ok(nodes)
}

fn pod_to_move(args: &MoveArgs, namespace: &str, snapshot: &Snapshot) -> Result<Target, Problems> {
    let key = match args.pod.split('/').collect::<Vec<_>>()[..] {
        [kind, name] if args.namespace.is_some() && is_kind(kind, "Pod") => {
            Key::new(namespace, name)
        }
        [namespace, kind, name] if is_kind(kind, "Pod") => Key::new(namespace, name),
        [namespace, name] => Key::new(namespace, name),
        _ => Key::new(namespace, &args.pod),
    };
    let Some(pod) = snapshot.find_pod(&key.namespace, &key.name) else {
        return Err(bad_input(
            format!("there is no pod {key}"),
            "write NAMESPACE/POD",
        ));
    };
    let pod = snapshot.pod(pod);
    let destination = (args.to.as_deref().map(|name| find_node(snapshot, name))).transpose()?;
    let why_not = if !pod.is_live() || snapshot.find_node(&pod.node).is_none() {
        Some("is not running on a node".into())
    } else if pod.goes_with_its_node() {
        Some("is a DaemonSet's or a static one, and can run on no other node".into())
    } else {
        (destination.as_ref() == Some(&pod.node)).then(|| format!("is on {} already", pod.node))
    };
    if let Some(why) = why_not {
        return Err(bad_input(format!("pod {key} {why}"), ""));
    }
    let manual = Manual {
        pod: Some((key, pod.uid.clone())),
        destination,
        is_forced: false,
    };
    Ok((vec![pod.node.clone()], manual))
}

/// The policy that moves pods off these nodes.
pub(super) async fn load((nodes, manual): &Target, moves: Moves) -> Result<LoadedPolicy> {
    let loader = PluginFlags::default().loader(None)?;
    let mut loaded = loader
        .load(evacuating(nodes, moves)?, Path::new(""), &[])
        .await?;
    Arc::make_mut(&mut loaded.policy).manual = Some(manual.clone());
    Ok(loaded)
}

pub async fn drain(args: DrainArgs) -> Result<Exit> {
    let target =
        |_: &str, snapshot: &Snapshot| Ok((nodes_to_drain(&args, snapshot)?, Manual::default()));
    evacuate("Drain", &args.flags, None, false, target).await
}

pub async fn move_pod(args: MoveArgs) -> Result<Exit> {
    let target = |namespace: &str, snapshot: &Snapshot| pod_to_move(&args, namespace, snapshot);
    evacuate(
        "Move",
        &args.flags,
        args.namespace.clone(),
        args.to.is_some(),
        target,
    )
    .await
}

fn facts_of((nodes, manual): &Target) -> Vec<Fact> {
    let Some((pod, _)) = &manual.pod else {
        let names = Vec::from_iter(nodes.iter().map(Text::as_str));
        return vec![("Nodes", report::listing(&names, 20))];
    };
    let destination = manual
        .destination
        .iter()
        .map(|node| ("To", node.to_string()));
    [("Pod", pod.to_string())]
        .into_iter()
        .chain(destination)
        .collect()
}

async fn evacuate(
    title: &'static str,
    flags: &EvacuationFlags,
    namespace: Option<String>,
    needs_steering: bool,
    target: impl FnOnce(&str, &Snapshot) -> Result<Target, Problems>,
) -> Result<Exit> {
    let whereabouts = Whereabouts::new(flags.snapshot.clone(), namespace, flags.cluster.clone());
    let mut source = Source::new(&whereabouts);
    let instance = match flags.snapshot {
        Some(_) => None,
        None => source.attachment().await?.moves_on_request().await,
    };
    // An instance declines what its policy does not allow.
    let instance = instance.filter(|moves| moves.surge_replica_sets || !flags.surge_replica_sets);
    let moves = Moves {
        surge: true,
        steer: instance.is_some_and(|moves| moves.steer)
            || (needs_steering && flags.snapshot.is_some()),
        surge_replica_sets: instance
            .map_or(flags.surge_replica_sets, |moves| moves.surge_replica_sets),
        ..Moves::default()
    };
    if needs_steering && !moves.steer {
        let cause = "only a running instance with reseat.moves.steer can choose the node";
        return Err(Problems::one("", "--to", cause, "leave it out").into());
    }
    // What is read of the cluster does not depend on the nodes.
    let reading = load(&(vec!["any".into()], Manual::default()), moves)
        .await?
        .policy;
    let is_dry_run = flags.dry_run || flags.snapshot.is_some();
    let (asked, time);
    let evacuation = if is_dry_run {
        let mut cluster = source.cluster(&[&reading]).await?;
        let target = target(source.default_namespace(), &cluster.snapshot)?;
        (asked, time) = (facts_of(&target), cluster.time(None));
        let LoadedPolicy { policy, sandbox } = load(&target, moves).await?;
        if target.1.pod.is_none() {
            simulate::cordon(&mut cluster.store, &target.0);
        }
        let context = Context {
            now: time,
            in_background: true,
            ..Context::default()
        };
        let header = &cluster.snapshot.header;
        simulate::drain(
            &mut cluster.store,
            header,
            &policy,
            flags.force,
            &context,
            &sandbox,
        )
        .map_err(|failure| anyhow!(failure))?
    } else {
        let namespace = source.default_namespace().to_owned();
        let attachment = source.attachment().await?;
        let bar = progress("reading the cluster");
        let cache = manual::watch(&attachment.api, &reading).await?;
        drop(bar);
        let target = target(&namespace, &cache.read(Snapshot::new)?)?;
        (asked, time) = (facts_of(&target), Clock::System.whole_second());
        output::note(match instance {
            Some(_) => "the running instance makes the moves",
            None => {
                "no running instance takes requests, so this command makes the moves, without steering"
            }
        });
        let errand = Errand {
            api: attachment.api.clone(),
            cache,
            loaded: load(&target, moves).await?,
            nodes: target.0,
            may_force: flags.force,
            timeout: flags.timeout,
            history: attachment.instance.history.clone(),
            has_instance: instance.is_some(),
            user: std::env::var("USER").unwrap_or_default(),
            clock: Clock::System,
            stop: stop_on_signal(WINDING_UP)?,
        };
        manual::carry_out(&errand, &mut output::progress::tell).await?
    };
    let mut facts = [source.facts(), asked].concat();
    facts.extend(flags.force.then(|| ("With", "--force".into())));
    facts.push((
        if is_dry_run { "As of" } else { "Begun at" },
        time.to_string(),
    ));
    let display = Display {
        output: flags.output,
        all_rows: true,
    };
    print(&display, facts, &evacuation, || {
        report::drain(title, &evacuation, is_dry_run)
    })?;
    Ok(Exit::failed_if(!evacuation.blockers.is_empty()))
}
