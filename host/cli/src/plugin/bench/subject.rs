//! The plugin that is measured, and the policy that it runs under.

use std::{path::Path, sync::Arc};

use anyhow::Result;
use reseat_engine::{
    base::{document, problem::Problems},
    policy::{API_VERSION, Draft, Observed, Policy, settings::PluginSettings},
};
use reseat_plugins::LoadedPolicy;
use reseat_sandbox::Sandbox;
use serde_json::{Map, Value, json};

use crate::{cases, files, output, plugin_flags::BenchArgs, shared_flags::PluginFlags};

pub struct Subject {
    pub name: String,
    pub policy: Arc<Policy>,
    pub sandbox: Sandbox,
    /// For some of the generated pods, so that arguments which name a label select any.
    pub labels: Map<String, Value>,
}

/// The plugin's arguments in the first test case beside it that has any, and the labels of that case's pods.
fn from_a_case(component: &Path, name: &str) -> Option<(Value, Map<String, Value>)> {
    let mut paths = Vec::new();
    cases::find(&Path::new(".").join(component.parent()?), &mut paths).ok()?;
    let items = |list: &Value| list.as_array().cloned().unwrap_or_default();
    paths.iter().find_map(|path| {
        let (file, input) = files::open(path).ok()?;
        document::read(&file, input).ok()?.iter().find_map(|case| {
            let profiles = items(&case["policy"]["profiles"]).into_iter();
            let mut configs = profiles.flat_map(|profile| items(&profile["pluginConfig"]));
            let args = configs.find(|config| config["name"] == name)?["args"].take();
            output::note(format!("using the arguments and labels of {file}"));
            let pods = items(&case["cluster"]["pods"]).into_iter();
            let labels = pods.filter_map(|pod| pod["labels"].as_object().cloned());
            Some((args, labels.flatten().collect()))
        })
    })
}

impl Subject {
    pub async fn load(flags: &BenchArgs) -> Result<Self> {
        let source = flags.file.display().to_string();
        let plugins = PluginFlags {
            cache_dir: flags.cache_dir.clone(),
            ..PluginFlags::default()
        };
        let mut loader = plugins.loader(None)?;
        let entry = PluginSettings::default();
        let plugin = loader.component(&source, Path::new(""), &entry, &[]).await;
        let mut plugin =
            plugin.map_err(|error| Problems::one(&source, "", format!("{error:#}"), ""))?;
        let (name, point) = (
            plugin.description.name.clone(),
            plugin.description.points[0],
        );
        // A generated cluster has no secret, so without a policy it needs no grant.
        plugin.description.built_in = flags.policy.is_none();
        loader.sandbox.add(plugin)?;
        let mut labels = Map::new();
        let loaded = match &flags.policy {
            Some(path) => files::load_policy(&loader, path).await?,
            None => {
                let mut args = Value::Null;
                match &flags.args {
                    Some(yaml) => args = document::read("--args", yaml.as_bytes())?.pop().into(),
                    None => {
                        (args, labels) = from_a_case(&flags.file, &name).unwrap_or((args, labels))
                    }
                }
                let policy = json!({
                    "apiVersion": API_VERSION, "kind": "DeschedulerPolicy",
                    // It is never asked.
                    "metricsProviders": [{"source": "KubernetesMetrics"}, {"source": "Prometheus", "prometheus": {"url": "https://prometheus.invalid"}}],
                    "profiles": [{"name": "bench", "pluginConfig": [{"name": name, "args": args}], "plugins": {point.name(): {"enabled": [name]}}}],
                });
                let draft = Draft::among("the arguments (--args)", vec![policy])?;
                loader.load(draft, Path::new(""), &[]).await?
            }
        };
        let LoadedPolicy { policy, sandbox } = loaded;
        if policy.slots.iter().all(|slot| slot.plugin != name.as_str()) {
            let cause = format!("the policy does not enable {name}");
            return Err(
                Problems::one("", "--policy", cause, "list it under a profile's plugins").into(),
            );
        }
        let mut policy = Arc::unwrap_or_clone(policy);
        policy.arm(|_: Observed| true);
        labels.extend(
            flags
                .labels
                .iter()
                .map(|(key, value)| (key.clone(), json!(value))),
        );
        Ok(Self {
            name,
            policy: Arc::new(policy),
            sandbox,
            labels,
        })
    }
}
