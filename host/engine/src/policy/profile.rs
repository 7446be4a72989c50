//! Checks one profile: each plugin's arguments and needs, and where it is enabled.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{
    Catalog, Description, Observed, Point, Profile, Scope, Slot, Traits,
    evictor::{self, EvictorArgs},
    guards,
    settings::{Limits, PluginSettings},
    strays::EVICTOR_SCHEMA,
    v1alpha2::{DeschedulerPolicy, PluginSet},
    window::Schedule,
};
use crate::{
    base::{
        problem::{Problems, join},
        schema::{self, Ruling, Stray},
        selector::{LabelSelector, Selector},
        text::near_miss,
    },
    object::needs::{Need, Needs, SECRET_METADATA},
};

/// The arguments that the host reads for every plugin whose schema admits them.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct ScopeArgs {
    /// Which namespaces the plugin looks at.
    namespaces: Namespaces,
    /// Which pods the plugin looks at.
    label_selector: LabelSelector,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct Namespaces {
    include: Vec<String>,
    exclude: Vec<String>,
}

/// A plugin's own schema, with the host's part filled in.
pub(super) fn full_schema(plugin: &Description) -> Value {
    static SCOPE: std::sync::LazyLock<Value> = std::sync::LazyLock::new(schema::of::<ScopeArgs>);
    let mut full = if plugin.args_schema.is_object() {
        plugin.args_schema.clone()
    } else {
        json!({})
    };
    let is_open = full["additionalProperties"] != false;
    if let Some(Value::Object(properties)) = full
        .as_object_mut()
        .map(|full| full.entry("properties").or_insert(json!({})))
    {
        for (key, part) in SCOPE["properties"].as_object().into_iter().flatten() {
            if is_open || properties.contains_key(key) {
                properties.insert(key.clone(), part.clone());
            }
        }
    }
    full
}

pub(super) fn unknown_plugin(
    path: &str,
    name: &str,
    known: &[&Description],
    problems: &mut Problems,
) {
    let fix = match near_miss(
        name,
        known
            .iter()
            .map(|plugin| plugin.name.as_str())
            .chain([evictor::NAME]),
    ) {
        Some(meant) => format!("did you mean {meant}?"),
        None => {
            "`reseat plugin list` shows the built-ins; give another's source under reseat.plugins"
                .into()
        }
    };
    problems.error(path, format!("there is no plugin {name:?}"), fix);
}

/// A plugin's checked arguments.
struct Arguments {
    json: String,
    scope: Scope,
    needs: Needs,
    traits: Traits,
}

pub(super) struct Compiler<'a> {
    pub catalog: &'a dyn Catalog,
    pub written: &'a DeschedulerPolicy,
    pub as_written: &'a Value,
    pub schedule: &'a Schedule,
    pub measures_usage: bool,
    pub has_prometheus: bool,
    pub limits: BTreeMap<String, Limits>,
    pub slots: Vec<Slot>,
    pub problems: &'a mut Problems,
}

impl<'a> Compiler<'a> {
    pub fn profile(&mut self, index: usize) -> Profile {
        let written = &self.written.profiles[index];
        let at = format!("profiles[{index}]");
        let mut evictor_args = EvictorArgs::default();
        let mut evictor_path = String::new();
        let mut configured = BTreeMap::new();
        for (position, config) in written.plugin_config.iter().enumerate() {
            let at = format!("{at}.pluginConfig[{position}]");
            if written.plugin_config[..position]
                .iter()
                .any(|earlier| earlier.name == config.name)
            {
                self.problems.error(
                    &at,
                    format!("{} is configured twice in this profile", config.name),
                    "merge the entries, or use two profiles",
                );
                continue;
            }
            let mut args = self.as_written["profiles"][index]["pluginConfig"][position]["args"]
                .as_object()
                .cloned()
                .unwrap_or_default();
            args.retain(|key, _| key != "apiVersion" && key != "kind");
            if config.name == evictor::NAME {
                let mut args = Value::Object(args);
                evictor_path = format!("{at}.args");
                schema::check_strictly(&mut args, &EVICTOR_SCHEMA, &evictor_path, self.problems);
                evictor_args =
                    schema::decode(&args, &evictor_path, self.problems).unwrap_or_default();
            } else if let Some(plugin) = self.plugin(&format!("{at}.name"), &config.name) {
                configured.insert(
                    config.name.as_str(),
                    (
                        position,
                        self.arguments(plugin, args, &format!("{at}.args")),
                    ),
                );
            }
        }
        self.enable(index, &configured);
        for (name, (position, _)) in &configured {
            if !self
                .slots
                .iter()
                .any(|slot| slot.profile == index && slot.plugin == *name)
            {
                self.problems.warn(
                    &format!("{at}.pluginConfig[{position}]"),
                    format!("{name} is configured but not enabled"),
                    "list it under plugins",
                );
            }
        }
        let mut evictor = evictor_args.read(&evictor_path, self.problems);
        evictor.node_fit |= self.written.reseat.node_fit;
        let own_windows = self
            .written
            .reseat
            .profiles
            .get(&written.name)
            .map(|own| &own.windows);
        let schedule = own_windows.map(|windows| {
            windows.read(
                &format!("reseat.profiles.{}.windows", written.name),
                Some(self.schedule),
                self.problems,
            )
        });
        Profile {
            name: written.name.as_str().into(),
            evictor,
            schedule,
            evictor_path,
        }
    }

    fn settings(&self, name: &str) -> Option<&'a PluginSettings> {
        self.written
            .reseat
            .plugins
            .iter()
            .find(|plugin| plugin.name == name)
    }

    fn plugin(&mut self, path: &str, name: &str) -> Option<&'a Description> {
        let known = self.catalog.descriptions();
        let found = known.iter().find(|plugin| plugin.name == name).copied();
        // A source that would not load has been reported already.
        if found.is_none()
            && self
                .settings(name)
                .is_none_or(|settings| settings.source.is_none())
        {
            unknown_plugin(path, name, &known, self.problems);
        }
        found
    }

    fn arguments(&mut self, plugin: &Description, args: Map<String, Value>, at: &str) -> Arguments {
        let mut args = Value::Object(args);
        let rule = |stray: &Stray<'_>| match EVICTOR_SCHEMA["properties"].get(stray.key) {
            Some(_) if stray.parent == at => {
                Ruling::Misplaced(format!("under the args of {}", evictor::NAME))
            }
            _ => Ruling::Refuse,
        };
        let sound = schema::check(&mut args, &full_schema(plugin), at, &rule, self.problems);
        let ScopeArgs {
            namespaces: Namespaces { include, exclude },
            label_selector,
        } = ScopeArgs::deserialize(&args).unwrap_or_default();
        if !include.is_empty() && !exclude.is_empty() {
            self.problems.error(
                &format!("{at}.namespaces"),
                "has both include and exclude",
                "keep one",
            );
        }
        for key in ["namespaces", "evictableNamespaces"] {
            let excluded = args[key]["exclude"]
                .as_array()
                .into_iter()
                .flatten()
                .filter_map(Value::as_str);
            guards::check_excluded(excluded, &format!("{at}.{key}.exclude"), self.problems);
        }
        guards::check_included(&include, &format!("{at}.namespaces.include"), self.problems);
        let scope = Scope {
            include,
            exclude,
            selector: Selector::from(label_selector),
        };
        self.problems
            .take(&format!("{at}.labelSelector"), scope.selector.validate());
        let mut checked = Arguments {
            json: args.to_string(),
            scope,
            needs: Needs::default(),
            traits: Traits::default(),
        };
        if sound {
            match self.catalog.configure(
                &plugin.name,
                &checked.json,
                self.limits.get(&plugin.name).copied().unwrap_or_default(),
            ) {
                Ok(answer) => {
                    for problem in &answer.problems {
                        self.problems
                            .error(&join(at, &problem.path), &problem.cause, &problem.fix);
                    }
                    (checked.needs, checked.traits) = (answer.needs, answer.traits);
                }
                Err(cause) => self.problems.error(
                    at,
                    format!("{} failed on these arguments: {cause}", plugin.name),
                    "report it to the plugin's author",
                ),
            }
        }
        checked
    }

    fn enable(&mut self, index: usize, configured: &BTreeMap<&str, (usize, Arguments)>) {
        let points = &self.written.profiles[index].plugins;
        let sets: [(&str, Option<Point>, &PluginSet); 7] = [
            ("deschedule", Some(Point::Deschedule), &points.deschedule),
            ("balance", Some(Point::Balance), &points.balance),
            ("filter", Some(Point::Filter), &points.filter),
            (
                "preEvictionFilter",
                Some(Point::PreEvictionFilter),
                &points.pre_eviction_filter,
            ),
            (
                "preevictionfilter",
                Some(Point::PreEvictionFilter),
                &points.preevictionfilter,
            ),
            ("presort", None, &points.presort),
            ("sort", None, &points.sort),
        ];
        for (key, point, set) in sets {
            let at = format!("profiles[{index}].plugins.{key}");
            if let Some(both) = set.disabled.iter().find(|name| set.enabled.contains(name)) {
                self.problems.error(
                    &at,
                    format!("{both} is both enabled and disabled"),
                    "remove it from one list",
                );
            } else if !set.disabled.is_empty() {
                self.problems.warn(
                    &format!("{at}.disabled"),
                    "has no effect: only enabled plugins run, and DefaultEvictor always does",
                    "remove it",
                );
            }
            for (position, name) in set.enabled.iter().enumerate() {
                let at = format!("{at}.enabled[{position}]");
                match point {
                    None => self
                        .problems
                        .warn(&at, "no plugin runs at this point", "remove it"),
                    Some(point) if name == evictor::NAME && point.is_filter() => {}
                    Some(_) if name == evictor::NAME => self.problems.error(
                        &at,
                        format!("{name} is a filter"),
                        "remove it; it always runs",
                    ),
                    Some(point) => self.slot(
                        index,
                        point,
                        name,
                        configured
                            .get(name.as_str())
                            .map(|(_, arguments)| arguments),
                        &at,
                    ),
                }
            }
        }
    }

    fn slot(
        &mut self,
        profile: usize,
        point: Point,
        name: &str,
        arguments: Option<&Arguments>,
        at: &str,
    ) {
        let Some(plugin) = self.plugin(at, name) else {
            return;
        };
        if !plugin.points.contains(&point) {
            let points: Vec<_> = plugin.points.iter().map(|point| point.name()).collect();
            return self.problems.error(
                at,
                format!("{name} does not run at {}", point.name()),
                format!("enable it under {}", points.join(" or ")),
            );
        }
        if self
            .slots
            .iter()
            .any(|slot| (slot.profile, slot.point) == (profile, point) && slot.plugin == name)
        {
            return self.problems.warn(
                at,
                format!("{name} is listed twice, and runs once"),
                "remove one",
            );
        }
        let unconfigured;
        let arguments = match arguments {
            Some(arguments) => arguments,
            // Upstream refuses this, so running it would start evictions that the user has never seen.
            None if plugin.built_in => {
                self.problems.error(
                    at,
                    format!("{name} has no entry in pluginConfig"),
                    format!("add `- name: {name}` there, or do not enable it"),
                );
                // So that the arguments which that entry must have are named at once.
                self.arguments(plugin, Map::new(), &format!("{at}.args"));
                return;
            }
            None => {
                unconfigured = self.arguments(plugin, Map::new(), at);
                &unconfigured
            }
        };
        for need in arguments.needs.iter() {
            self.allow(plugin, need, at);
        }
        let cap = self
            .settings(name)
            .and_then(|settings| settings.max_evictions);
        let observed = self.observed(plugin, point, at);
        self.slots.push(Slot {
            profile,
            plugin: name.into(),
            point,
            args: arguments.json.clone(),
            scope: arguments.scope.clone(),
            needs: arguments.needs.clone(),
            traits: arguments.traits.clone(),
            limits: self.limits.get(name).copied().unwrap_or_default(),
            cap,
            observed,
        });
    }

    /// Why a strategy may not evict, if it may not.
    fn observed(&mut self, plugin: &Description, point: Point, at: &str) -> Option<Observed> {
        let name = &plugin.name;
        let settings = self.settings(name);
        if settings.is_some_and(|settings| settings.observe) {
            return Some(Observed::ByChoice);
        }
        if plugin.built_in
            || point.is_filter()
            || settings.is_some_and(|settings| settings.max_evictions.is_some())
        {
            return None;
        }
        match self.written.max_no_of_pods_to_evict_total {
            Some(total) if self.written.reseat.require_plugin_caps == Some(false) => {
                self.problems.warn(
                    at,
                    format!("{name} has no cap of its own, and maxNoOfPodsToEvictTotal lets it evict {total} a cycle"),
                    "set its maxEvictions under reseat.plugins, or remove reseat.requirePluginCaps to have it only observed",
                );
                None
            }
            _ => Some(Observed::Uncapped),
        }
    }

    /// The one place that decides what a plugin may read.
    fn allow(&mut self, plugin: &Description, need: Need<'_>, at: &str) {
        let name = &plugin.name;
        let fix = match need {
            Need::Objects(objects) if objects.reaches_into_secrets() => {
                format!(
                    "the contents of Secrets are never granted; a plugin may ask for {}",
                    SECRET_METADATA.join(", ")
                )
            }
            Need::Objects(objects)
                if objects.kind.api_version == "v1"
                    && ["Pod", "Node"].contains(&objects.kind.kind.as_str()) =>
            {
                "a plugin reads these through pod and node fields".into()
            }
            Need::MeasuredUsage if !self.measures_usage => {
                "add `- source: KubernetesMetrics` under metricsProviders".into()
            }
            Need::Query(_) if !self.has_prometheus => {
                "add a Prometheus source under metricsProviders".into()
            }
            _ if plugin.built_in => return,
            _ => match self
                .settings(name)
                .map(|settings| settings.grants.clone())
                .unwrap_or_default()
                .missing(need)
            {
                Some(grant) => {
                    format!("to allow that, give {name} `grants: {{{grant}}}` under reseat.plugins")
                }
                None => return,
            },
        };
        self.problems.error(at, format!("{name} needs {need}"), fix);
    }
}
