//! One test case: its format, and running it through the real sandbox and gate.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use reseat_engine::{
    base::{
        problem::Problems,
        schema::{self, GoDuration},
        text::printable,
    },
    gate::{Context, Past},
    object::needs::Needs,
    plan::{self, Timing},
    policy::{self, Draft, Observed},
    record::History,
    simulate::{self, Scheduler, SimulationSettings},
    snapshot::{self, Header, Snapshot, Store},
};
use reseat_plugins::{LoadedPolicy, Loader};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{
    cycles::{self, Stores},
    expect::Expect,
    queries::Answer,
    shorthand,
};
use crate::{files, plugin::project};

const API_VERSION: &str = "reseat.dev/v1";
/// The clock of a case that sets none and has no snapshot that does: 2026-01-01T00:00:00Z.
const DEFAULT_NOW: jiff::Timestamp = jiff::Timestamp::constant(1_767_225_600, 0);

#[derive(Deserialize, JsonSchema)]
pub struct Case {
    pub name: String,
    #[schemars(with = "Option<String>")]
    now: Option<jiff::Timestamp>,
    /// How many to simulate. Default: as many as `expect.evictionsByCycle` has, or 10 for a verdict.
    #[schemars(range(min = 1, max = 1000))]
    cycles: Option<u32>,
    /// Between cycles. Default: 5m.
    interval: Option<GoDuration>,
    /// Components to add, as with `--plugin`.
    #[serde(default)]
    plugins: Vec<String>,
    /// A file's path, or the policy itself.
    #[schemars(extend("type" = ["string", "object"]))]
    policy: Value,
    cluster: Cluster,
    expect: Expect,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct Cluster {
    snapshot: Option<PathBuf>,
    nodes: Vec<shorthand::Node>,
    pods: Vec<shorthand::Pod>,
    /// Whole objects of any kind.
    objects: Vec<Map<String, Value>>,
    /// By Prometheus query.
    queries: BTreeMap<String, Answer>,
    stores: Stores,
    #[schemars(with = "Option<Map<String, Value>>")]
    history: Option<History>,
}

/// How a case has run.
pub struct Outcome {
    /// What went wrong, with the context to understand it. Empty if the case passes.
    pub faults: Vec<String>,
    /// Of the first cycle.
    pub timings: Vec<Timing>,
}

impl Case {
    pub fn read(file: &str, mut document: Value) -> Result<Self, Problems> {
        static SCHEMA: std::sync::LazyLock<Value> = std::sync::LazyLock::new(schema::of::<Case>);
        let mut problems = Problems::new(file);
        let mut take = |key| {
            document
                .as_object_mut()
                .and_then(|top| top.remove(key))
                .unwrap_or_default()
        };
        let version = take("apiVersion");
        let kind = take("kind");
        if version != API_VERSION || kind != "TestCase" {
            problems.error(
                "apiVersion",
                format!("found {version} {kind}"),
                format!("expected `apiVersion: {API_VERSION}` and `kind: TestCase`"),
            );
            return Err(problems);
        }
        schema::check_strictly(&mut document, &SCHEMA, "", &mut problems);
        let case = schema::decode(&document, "", &mut problems);
        if case
            .as_ref()
            .is_some_and(|case: &Self| !case.expect.bounds_the_plan())
        {
            problems.error(
                "expect",
                "says nothing of which pods go",
                "add evicted, atMost, noneIn, destinations, verdict or evictionsByCycle",
            );
        }
        problems.check()?;
        case.ok_or(problems)
    }

    async fn load(
        &self,
        file: &str,
        folder: &Path,
        loader: &Loader,
    ) -> Result<LoadedPolicy, Problems> {
        let (draft, policy_folder) = match self.policy.clone() {
            Value::String(name) => {
                let path = folder.join(name);
                let (name, input) = files::open(&path)?;
                (
                    Draft::read(&name, input)?,
                    path.parent().unwrap_or(folder).to_owned(),
                )
            }
            mut inline => {
                if inline.get("kind").is_none() {
                    inline["apiVersion"] = policy::API_VERSION.into();
                    inline["kind"] = "DeschedulerPolicy".into();
                }
                (
                    Draft::among(&format!("{file}: policy"), vec![inline])?,
                    folder.to_owned(),
                )
            }
        };
        let is_remote = |source: &String| source.starts_with(reseat_plugins::oci::SCHEME);
        let plugins = Vec::from_iter(self.plugins.iter().map(|source| {
            if is_remote(source) {
                source.clone()
            } else {
                folder.join(source).display().to_string()
            }
        }));
        for component in loader.component_files(&draft, &policy_folder, &plugins) {
            if project::is_stale(&component) {
                tracing::warn!(
                    "{} is older than its source; run `reseat plugin build`",
                    printable(&component.display().to_string())
                );
            }
        }
        loader.load(draft, &policy_folder, &plugins).await
    }

    /// `None` if the first plan is all that it is about.
    fn cycles(&self) -> Option<u32> {
        let listed = self.expect.evictions_by_cycle.as_ref();
        (self.cycles)
            .or(listed.map(|counts| counts.len().clamp(1, 1000) as u32))
            .or(self.expect.verdict.map(|_| 10))
    }

    pub async fn run(&self, path: &Path, loader: &Loader) -> Result<Outcome, Problems> {
        let file = format!("{} ({})", path.display(), self.name);
        let folder = path.parent().unwrap_or(Path::new(""));
        let LoadedPolicy { policy, sandbox } = self.load(&file, folder, loader).await?;
        let mut policy = Arc::unwrap_or_clone(policy);
        policy.arm(|observed| observed == Observed::Uncapped);
        let (store, mut header) = self.snapshot(&file, folder, &policy.needs)?;
        header.history = self.cluster.history.clone().or(header.history);
        let (history, log) = header.records();
        let mut problems = Problems::new(&file);
        let mut stores = header.plugin_stores.clone().unwrap_or_default();
        self.cluster
            .stores
            .fill(&mut stores, &policy, &mut problems);
        let interval =
            (self.interval.as_ref()).and_then(|span| span.read("interval", &mut problems));
        problems.check()?;
        let context = Context {
            now: self.now.or(header.taken_at).unwrap_or(DEFAULT_NOW),
            past: Past::new(&policy.needs, stores, &history, &log),
            history,
            in_background: policy
                .resource
                .as_ref()
                .is_some_and(|resource| resource.evicts_in_background()),
            ..Context::default()
        };
        let (snapshot, policy) = (Arc::new(Snapshot::new(&store, header)), Arc::new(policy));
        policy.check(&snapshot)?;
        let plan = plan::plan(&snapshot, &policy, &context, &sandbox);
        let expect = &self.expect;
        let mut faults = expect.compare(&plan, &context.past.stores);
        if let Some(cycles) = self.cycles() {
            let mut settings = SimulationSettings::usual(Scheduler::of_cluster(&snapshot), cycles);
            settings.interval = interval.unwrap_or(settings.interval);
            let played =
                simulate::simulate(store, &snapshot, &policy, context, &settings, &sandbox)
                    .map_err(|cause| Problems::one(&file, "cycles", cause, ""))?;
            let by_cycle = expect.evictions_by_cycle.as_deref();
            faults.extend(cycles::faults(
                &played,
                expect.verdict,
                by_cycle,
                expect.failure.as_deref(),
            ));
        }
        Ok(Outcome {
            faults,
            timings: plan.timings().collect(),
        })
    }

    fn snapshot(
        &self,
        file: &str,
        folder: &Path,
        needs: &Needs,
    ) -> Result<(Store, Header), Problems> {
        let Cluster {
            snapshot,
            nodes,
            pods,
            objects,
            queries,
            ..
        } = &self.cluster;
        let mut problems = Problems::new(file);
        let (store, mut header) = if let Some(path) = snapshot {
            if !(nodes.is_empty() && pods.is_empty() && objects.is_empty()) {
                return Err(Problems::one(
                    file,
                    "cluster",
                    "has a snapshot and objects of its own",
                    "keep one",
                ));
            }
            let (name, input) = files::open(&folder.join(path))?;
            snapshot::read(&name, input, needs)?
        } else {
            let mut items = Vec::from_iter(objects.iter().cloned().map(Value::Object));
            items.extend(nodes.iter().enumerate().flat_map(|(index, node)| {
                node.objects(&format!("cluster.nodes[{index}]"), &mut problems)
            }));
            for (index, pod) in pods.iter().enumerate() {
                let at = format!("cluster.pods[{index}]");
                let is_listed = |name: &&str| {
                    nodes.iter().any(|node| node.name() == *name)
                        || objects.iter().any(|object| {
                            object
                                .get("metadata")
                                .is_some_and(|meta| meta["name"] == *name)
                        })
                };
                if let Some(name) = pod.node().filter(|name| !is_listed(name)) {
                    problems.error(
                        &format!("{at}.node"),
                        format!("there is no node {name:?}"),
                        "add it under nodes",
                    );
                }
                items.extend(pod.objects(self.now.unwrap_or(DEFAULT_NOW), &at, &mut problems));
            }
            problems.check()?;
            let list = json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string();
            // What the case does not list does not exist.
            (
                snapshot::read(&format!("{file}: cluster"), list.as_bytes(), needs)?.0,
                Header {
                    captured: Some(needs.clone()),
                    ..Header::default()
                },
            )
        };
        for (query, answer) in queries {
            let answer = answer.read(&format!("cluster.queries[{query:?}]"), &mut problems);
            header.queries.insert(query.clone(), answer);
        }
        problems.check()?;
        Ok((store, header))
    }
}
