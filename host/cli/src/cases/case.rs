//! One test case: its format, and running it through the real sandbox and gate.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use reseat_engine::{
    base::{problem::Problems, schema, text::printable},
    gate::Context,
    object::needs::Needs,
    plan,
    policy::{self, Draft, Observed},
    record::History,
    snapshot::{self, Header, QueryAnswer, Sample, Snapshot},
};
use reseat_plugins::{LoadedPolicy, Loader};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{expect::Expect, shorthand};
use crate::{files, plugin::project};

const API_VERSION: &str = "reseat.dev/v1";
/// The clock of a case that sets none and has no snapshot that does: 2026-01-01T00:00:00Z.
const DEFAULT_NOW: jiff::Timestamp = jiff::Timestamp::constant(1_767_225_600, 0);

#[derive(Deserialize, JsonSchema)]
pub struct Case {
    pub name: String,
    #[schemars(with = "Option<String>")]
    now: Option<jiff::Timestamp>,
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
    /// For each Prometheus query, each node's value.
    queries: BTreeMap<String, BTreeMap<String, f64>>,
    #[schemars(with = "Option<Map<String, Value>>")]
    history: Option<History>,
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
                "add evicted, atMost, noneIn or destinations",
            );
        }
        problems.check()?;
        case.ok_or(problems)
    }

    /// What went wrong, with the context to understand it. Empty if the case passes.
    pub async fn run(&self, path: &Path, loader: &Loader) -> Result<Vec<String>, Problems> {
        let file = format!("{} ({})", path.display(), self.name);
        let folder = path.parent().unwrap_or(Path::new(""));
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
        let LoadedPolicy { policy, sandbox } = loader.load(draft, &policy_folder, &plugins).await?;
        let mut policy = Arc::unwrap_or_clone(policy);
        for slot in &mut policy.slots {
            slot.observed
                .take_if(|observed| *observed == Observed::Uncapped);
        }
        let snapshot = Arc::new(self.snapshot(&file, folder, &policy.needs)?);
        policy.check(&snapshot)?;
        let context = Context {
            now: self.now.or(snapshot.header.taken_at).unwrap_or(DEFAULT_NOW),
            history: self
                .cluster
                .history
                .clone()
                .or(snapshot.header.history.clone())
                .unwrap_or_default(),
            in_background: policy
                .resource
                .as_ref()
                .is_some_and(|resource| resource.evicts_in_background()),
            ..Context::default()
        };
        Ok(self.expect.compare(&plan::plan(
            &snapshot,
            &Arc::new(policy),
            &context,
            &sandbox,
        )))
    }

    fn snapshot(&self, file: &str, folder: &Path, needs: &Needs) -> Result<Snapshot, Problems> {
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
        for (query, values) in queries {
            let samples = values.iter().map(|(node, value)| Sample {
                labels: [("instance".into(), node.clone())].into(),
                value: value.to_string(),
            });
            header
                .queries
                .insert(query.clone(), QueryAnswer::Samples(samples.collect()));
        }
        Ok(Snapshot::new(&store, header))
    }
}
