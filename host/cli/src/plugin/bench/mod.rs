//! `reseat plugin bench`: one plugin on generated clusters of rising size.

mod growth;
mod subject;

use std::{io::Write, sync::Arc};

use anyhow::Result;
use growth::Growth;
use reseat_engine::{
    gate::Context,
    object::needs::Need,
    plan::{self, Plan, Timing},
    simulate::{self, Conclusion, Scheduler, SimulationSettings},
    snapshot::{self, QueryAnswer, Snapshot, Store},
};
use reseat_generator::Recipe;
use serde::Serialize;
use subject::Subject;

use crate::{
    commands::exit_for,
    exit::Exit,
    input::progress,
    output::{self, table::table},
    plugin_flags::BenchArgs,
    report::timings,
    shared_flags::TextFormat,
};

/// The most that Kubernetes supports.
const MOST_NODES: u64 = 5000;
/// A loop shows in a small cluster as well as in a large one.
const NODES_SIMULATED: usize = 60;

#[derive(Serialize)]
struct Size {
    nodes: usize,
    pods: usize,
    /// The pods that it has proposed.
    proposed: usize,
    #[serde(flatten)]
    timing: Timing,
    failure: Option<String>,
}

#[derive(Serialize)]
struct Outcome {
    sizes: Vec<Size>,
    /// `None` if it failed, as are the next two.
    time: Option<Growth>,
    memory: Option<Growth>,
    verdict: Option<Conclusion>,
    /// Why it is not fit for every cluster.
    faults: Vec<String>,
    notes: Vec<String>,
}

fn context() -> Context {
    Context {
        now: Recipe::NOW,
        ..Context::default()
    }
}

impl Subject {
    fn cluster(&self, nodes: usize) -> Result<(Store, Arc<Snapshot>)> {
        let needs = &self.policy.needs;
        let recipe = Recipe {
            now: Recipe::NOW,
            lean: true,
            usage: needs.expected_usage,
            ..Recipe::new(nodes)
        };
        let objects = recipe.objects().map(|mut object| {
            let app = object["metadata"]["labels"]["app"].as_str();
            if app.is_some_and(|app| app.ends_with(['0', '2', '4', '6', '8']))
                && let Some(labels) = object["metadata"]["labels"].as_object_mut()
            {
                labels.extend(self.labels.clone());
            }
            object
        });
        let (input, pipe) = std::io::pipe()?;
        let (store, mut header) = std::thread::scope(|scope| {
            scope.spawn(|| recipe.write_objects(objects, pipe));
            snapshot::read("the generated cluster", input, needs)
        })?;
        header.captured = Some(needs.clone());
        let nothing = |query: &String| (query.clone(), QueryAnswer::Samples(Vec::new()));
        header.queries = needs.queries.iter().map(nothing).collect();
        let snapshot = Arc::new(Snapshot::new(&store, header));
        Ok((store, snapshot))
    }

    /// Of its slowest slot, or of the one that failed.
    fn size(&self, plan: &Plan) -> Option<Size> {
        let is_own = |slot: usize| self.policy.slots[slot].plugin == self.name.as_str();
        let own = plan.runs.iter().filter(|run| is_own(run.slot));
        let run = own.max_by_key(|run| (run.failure.is_some(), run.time))?;
        Some(Size {
            nodes: plan.snapshot.nodes.len(),
            pods: plan.snapshot.pods.len(),
            proposed: plan.proposals().filter(|(slot, _)| is_own(*slot)).count(),
            timing: plan.timing(run),
            failure: run.failure.clone(),
        })
    }

    /// The best of three, unless one is slow enough to be clear.
    fn measure(&self, nodes: usize) -> Result<Size> {
        let _bar = progress(&format!("planning {nodes} nodes"));
        let (_, snapshot) = self.cluster(nodes)?;
        let once = || {
            let plan = plan::plan(&snapshot, &self.policy, &context(), &self.sandbox);
            let why = plan.failures().first().map(ToString::to_string);
            (self.size(&plan)).ok_or_else(|| {
                anyhow::anyhow!("{} did not run: {}", self.name, why.unwrap_or_default())
            })
        };
        let mut best = once()?;
        for _ in 0..2 {
            if best.failure.is_none() && best.timing.seconds < 1.0 {
                best = std::cmp::min_by(best, once()?, |a, b| {
                    a.timing.seconds.total_cmp(&b.timing.seconds)
                });
            }
        }
        Ok(best)
    }

    fn verdict(&self, nodes: usize) -> Result<Conclusion> {
        let (store, snapshot) = self.cluster(nodes.min(NODES_SIMULATED))?;
        let settings = SimulationSettings::usual(Scheduler::suiting(&self.policy), 20);
        let played = simulate::simulate(
            store,
            &snapshot,
            &self.policy,
            context(),
            &settings,
            &self.sandbox,
        );
        Ok(played.map_err(anyhow::Error::msg)?.verdict)
    }

    fn notes(&self, sizes: &[Size]) -> Vec<String> {
        let own = || {
            self.policy
                .slots
                .iter()
                .filter(|slot| slot.plugin == self.name.as_str())
        };
        let lacking = own().flat_map(|slot| slot.needs.iter()).filter(|need| {
            matches!(
                need,
                Need::Objects(_) | Need::Query(_) | Need::MeasuredUsage | Need::PodAnnotation(_)
            )
        });
        let mut notes = Vec::from_iter(
            lacking.map(|need| format!("It reads {need}, which a generated cluster lacks.")),
        );
        if own().any(|slot| !slot.point.is_filter())
            && sizes
                .iter()
                .all(|size| size.proposed == 0 && size.failure.is_none())
        {
            notes.push("It proposed no pod, so most of its work may not have been measured; try other --args or a --label.".into());
        }
        notes
    }

    fn bench(&self, most: usize) -> Result<Outcome> {
        let mut sizes = Vec::<Size>::new();
        for nodes in [8, 4, 2, 1].map(|part| most / part) {
            if sizes.iter().all(|size| size.failure.is_none()) {
                sizes.push(self.measure(nodes.max(2))?);
            }
        }
        let failed = sizes.iter().filter_map(|size| {
            Some(format!(
                "{} fails at {} nodes: {}",
                self.name,
                size.nodes,
                size.failure.as_ref()?
            ))
        });
        let mut faults = Vec::from_iter(failed);
        let (mut time, mut memory, mut verdict) = (None, None, None);
        if let ([_, quarter, half, all], []) = (&sizes[..], &faults[..]) {
            let costs =
                |cost: fn(&Timing) -> f64| [quarter, half, all].map(|size| cost(&size.timing));
            let limits = all.timing.limits;
            time = Some(Growth::of(
                costs(|of| of.seconds),
                most,
                limits.time.as_secs_f64(),
                0.002,
            ));
            // An allocator takes memory in steps of some mebibytes, which would pass for steep growth.
            let step = f64::from(2 << 20);
            memory = Some(Growth::of(
                costs(|of| of.memory_bytes as f64),
                most,
                limits.memory as f64,
                step,
            ));
            verdict = Some(self.verdict(most)?);
        }
        for (cost, growth) in [("time", &time), ("memory", &memory)] {
            let nodes = growth.as_ref().and_then(|growth| growth.passes_limit_at);
            faults.extend(nodes.filter(|nodes| *nodes <= MOST_NODES).map(|nodes| {
                format!(
                    "{} would pass its {cost} limit (limits.{cost}) at about {nodes} nodes",
                    self.name
                )
            }));
        }
        if let Some(verdict @ Conclusion::Loops { .. }) = &verdict {
            faults.push(format!("{} {verdict}", self.name));
        }
        Ok(Outcome {
            notes: self.notes(&sizes),
            sizes,
            time,
            memory,
            verdict,
            faults,
        })
    }
}

fn show(out: &mut dyn Write, outcome: &Outcome) -> std::io::Result<()> {
    let rows = outcome.sizes.iter().map(|size| {
        let [time, memory] = timings::costs(&size.timing);
        let proposed = size
            .failure
            .as_ref()
            .map_or(size.proposed.to_string(), |_| "failed".into());
        [
            size.nodes.to_string(),
            size.pods.to_string(),
            proposed,
            time,
            memory,
        ]
    });
    table(out, &["Nodes", "Pods", "Proposed", "Time", "Memory"], rows)?;
    for (cost, growth) in [("Time", &outcome.time), ("Memory", &outcome.memory)] {
        let Some(Growth {
            exponent,
            passes_limit_at,
        }) = growth
        else {
            continue;
        };
        let rate = format!("grows as the nodes to the power of {exponent:.1}");
        match passes_limit_at {
            None => writeln!(out, "{cost} does not grow with the nodes.")?,
            Some(nodes) if *nodes > 10 * MOST_NODES => {
                writeln!(out, "{cost} {rate}, and stays far within its limit.")?
            }
            Some(nodes) => writeln!(
                out,
                "{cost} {rate}, and would pass its limit at about {nodes} nodes."
            )?,
        }
    }
    let verdict = (outcome.verdict.iter()).map(|verdict| format!("In a simulation it {verdict}."));
    verdict
        .chain(outcome.notes.clone())
        .try_for_each(|line| output::line(out, line))
}

pub async fn bench(flags: &BenchArgs) -> Result<Exit> {
    let outcome = Subject::load(flags).await?.bench(flags.nodes as usize)?;
    output::print(|out| match flags.output {
        TextFormat::Json => output::json(out, &outcome),
        TextFormat::Table => show(out, &outcome),
    })?;
    Ok(exit_for(&outcome.faults))
}
