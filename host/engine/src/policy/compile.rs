//! Checks the parts of a policy that all profiles share, and assembles the [`Policy`].

use std::{collections::BTreeMap, time::Duration};

use super::{
    BreakerTimes, Catalog, Draft, Point, Policy, Prometheus, Reliance, UsageSource, conflicts,
    guards,
    profile::{Compiler, unknown_plugin},
    settings::{BreakerSettings, Settings, Share, positive},
    slot::suit_usage,
    strays::{self, POLICY_SCHEMA},
    v1alpha2::{DeschedulerPolicy, MetricsSource},
};
use crate::{
    base::{
        problem::Problems,
        schema::{self, Stray},
        text::nearest,
    },
    object::needs::Needs,
    record::PluginStores,
};

impl Draft {
    /// Checks everything that needs no cluster, and reports all faults together.
    pub fn compile(self, catalog: &dyn Catalog) -> Result<Policy, Problems> {
        let Self {
            mut document,
            as_written: original,
            resource,
            origins,
            mut problems,
        } = self;
        let descriptions = catalog.descriptions();
        let schemas: Vec<_> = descriptions
            .iter()
            .map(|plugin| (plugin.name.as_str(), &plugin.args_schema))
            .collect();
        // Arguments are checked later, each against its plugin's schema and with its empty values intact.
        let as_written = document.clone();
        let profiles = as_written["profiles"]
            .as_array()
            .map_or(&[][..], Vec::as_slice);
        let rule = |stray: &Stray<'_>| {
            let compared = if stray.parent.is_empty() {
                strays::compare(stray, profiles, &schemas)
            } else {
                None
            };
            compared.unwrap_or_else(|| strays::rule(stray, &POLICY_SCHEMA, &schemas))
        };
        schema::check(&mut document, &POLICY_SCHEMA, "", &rule, &mut problems);
        let policy =
            schema::decode::<DeschedulerPolicy>(&document, "", &mut problems).map(|written| {
                let settings = &written.reseat;
                let schedule = settings.windows.read("reseat.windows", None, &mut problems);
                let (measures_usage, prometheus) =
                    metrics_sources(&written, resource.is_some(), &mut problems);
                let mut compiler = Compiler {
                    catalog,
                    written: &written,
                    as_written: &as_written,
                    schedule: &schedule,
                    measures_usage,
                    has_prometheus: prometheus.is_some(),
                    limits: plugin_limits(settings, catalog, &mut problems),
                    slots: Vec::new(),
                    problems: &mut problems,
                };
                let profiles = (0..written.profiles.len())
                    .map(|index| compiler.profile(index))
                    .collect();
                let mut slots = compiler.slots;
                slots.sort_by_key(|slot| (!slot.point.is_filter(), slot.point == Point::Balance));
                let mut needs = Needs::default();
                for need in slots.iter().flat_map(|slot| slot.needs.iter()) {
                    needs.add(need);
                }
                if let Some(resource) = &resource {
                    resource.add_needs(&mut needs);
                }
                check_names(&written, &mut problems);
                guards::warn_of_empty_lists(&as_written, "", &mut problems);
                let moves = settings.moves.read(settings.drains.enabled, &mut problems);
                conflicts::warn(&slots, moves, &mut problems);
                let mut usage =
                    (settings.usage).read(&settings.max_usage, prometheus.is_some(), &mut problems);
                suit_usage(&mut usage, &slots, moves.steer);
                needs.expected_usage |= usage.is_limited
                    || slots
                        .iter()
                        .any(|slot| slot.reliance(moves.steer) == Reliance::Required);
                needs.expected_usage &= usage.source != UsageSource::None;
                // A source that the policy names must be there.
                needs.measured_usage |= needs.expected_usage && measures_usage;
                let prices = (settings.prices.as_ref()).and_then(|prices| {
                    prices.read(prometheus.is_some(), &mut needs, &mut problems)
                });
                Policy {
                    usage,
                    prices,
                    document,
                    as_written: original,
                    resource,
                    profiles,
                    slots,
                    node_selector: problems
                        .take("nodeSelector", written.node_selector.parse())
                        .unwrap_or_default(),
                    total_limit: written.max_no_of_pods_to_evict_total,
                    node_limit: written.max_no_of_pods_to_evict_per_node,
                    namespace_limit: written.max_no_of_pods_to_evict_per_namespace,
                    // As for kubectl, a negative one means each pod's own. The API server would make it one second.
                    grace_period_seconds: written
                        .grace_period_seconds
                        .filter(|seconds| *seconds >= 0),
                    failure_events: written.eviction_failure_event_notification,
                    prometheus,
                    namespaces: settings.namespaces.clone(),
                    max_unavailable: settings
                        .max_unavailable
                        .as_ref()
                        .and_then(|cap| cap.share("reseat.maxUnavailable", &mut problems)),
                    min_available: settings
                        .min_available
                        .as_ref()
                        .and_then(|least| least.share("reseat.minAvailable", &mut problems))
                        .or(moves.surge.then_some(Share::Count(1))),
                    evicts_running_jobs: settings.evict_running_jobs,
                    moves,
                    drains: settings.drains.read(&mut problems),
                    manual: None,
                    per_minute: settings.max_evictions_per_minute,
                    paused: settings.paused,
                    breaker: breaker(&settings.loop_breaker, &mut problems),
                    schedule,
                    needs,
                    problems: Problems::default(),
                }
            });
        if let Some(policy) = &policy {
            check_stores(policy, &mut problems);
        }
        for problem in problems.errors.iter_mut().chain(&mut problems.warnings) {
            if let Some((converted, written)) = origins
                .iter()
                .find(|(converted, _)| problem.path.starts_with(converted))
            {
                problem.path = problem.path.replacen(converted, written, 1);
            }
        }
        match policy {
            Some(policy) if problems.errors.is_empty() => Ok(Policy { problems, ..policy }),
            _ => Err(problems),
        }
    }
}

fn check_stores(policy: &Policy, problems: &mut Problems) {
    let mut profiles = BTreeMap::new();
    for slot in policy.slots.iter().filter(|slot| slot.needs.store) {
        let earlier = profiles.insert(policy.store_name(slot), slot.profile);
        if earlier.is_some_and(|profile| profile != slot.profile) {
            problems.error(
                &format!("profiles[{}].name", slot.profile),
                format!(
                    "another profile of this name enables {} too, so the two would share a store",
                    slot.plugin
                ),
                "give each profile a name of its own",
            );
        }
    }
    let count = profiles.len();
    if count > PluginStores::MOST_STORES {
        problems.error(
            "profiles",
            format!(
                "their plugins need {count} stores, and reseat keeps {}",
                PluginStores::MOST_STORES
            ),
            "enable fewer such plugins, or each in fewer profiles",
        );
    }
}

fn check_names(written: &DeschedulerPolicy, problems: &mut Problems) {
    let names = || written.profiles.iter().map(|profile| profile.name.as_str());
    for name in written
        .reseat
        .profiles
        .keys()
        .filter(|name| !names().any(|known| known == *name))
    {
        let fix = nearest(name, names()).map_or("remove it".into(), |(meant, _)| {
            format!("did you mean {meant}?")
        });
        problems.error(
            &format!("reseat.profiles.{name}"),
            "no profile has this name",
            fix,
        );
    }
    let gate = &written.reseat.namespaces;
    guards::check_excluded(
        gate.exclude.iter().map(String::as_str),
        "reseat.namespaces.exclude",
        problems,
    );
    guards::check_prefixes(
        &gate.exclude_prefixes,
        "reseat.namespaces.excludePrefixes",
        problems,
    );
    guards::check_included(&gate.include, "reseat.namespaces.include", problems);
    if written.profiles.is_empty() && !written.reseat.drains.enabled {
        problems.warn(
            "profiles",
            "there are none, so nothing is evicted",
            "add one",
        );
    }
}

fn plugin_limits(
    settings: &Settings,
    catalog: &dyn Catalog,
    problems: &mut Problems,
) -> BTreeMap<String, super::settings::Limits> {
    let mut limits = BTreeMap::new();
    let known = catalog.descriptions();
    for (index, plugin) in settings.plugins.iter().enumerate() {
        let at = format!("reseat.plugins[{index}]");
        if limits
            .insert(
                plugin.name.clone(),
                plugin.limits.read(&format!("{at}.limits"), problems),
            )
            .is_some()
        {
            problems.error(
                &format!("{at}.name"),
                format!("{} is listed twice", plugin.name),
                "merge the entries",
            );
        }
        match known.iter().find(|known| known.name == plugin.name) {
            None if plugin.source.is_none() => {
                unknown_plugin(&format!("{at}.name"), &plugin.name, &known, problems)
            }
            Some(known)
                if known.points.iter().all(|point| point.is_filter())
                    && (plugin.observe || plugin.max_evictions.is_some()) =>
            {
                problems.error(
                    &at,
                    format!("{} is a filter, which evicts nothing", plugin.name),
                    "remove observe and maxEvictions",
                );
            }
            _ => {}
        }
        if plugin
            .grants
            .objects
            .iter()
            .any(|kind| kind.kind.eq_ignore_ascii_case("Secret"))
        {
            problems.error(
                &format!("{at}.grants.objects"),
                "Secrets are never granted",
                "remove the entry; `secretMetadata: true` grants their names, versions and labels",
            );
        }
    }
    limits
}

fn breaker(written: &BreakerSettings, problems: &mut Problems) -> BreakerTimes {
    let mut seconds = |key, value| {
        positive(value, &format!("reseat.loopBreaker.{key}"), problems)
            .map(|time| time.as_secs().max(1) as i64)
    };
    let backoff = seconds("backoff", &written.backoff).unwrap_or(30 * 60);
    BreakerTimes {
        enabled: written.enabled.unwrap_or(true),
        backoff,
        max_backoff: seconds("maxBackoff", &written.max_backoff).unwrap_or(backoff.max(24 * 3600)),
        pending_after: seconds("pendingAfter", &written.pending_after)
            .unwrap_or(BreakerTimes::USUAL_PENDING_AFTER),
    }
}

/// Whether metrics.k8s.io is on, and the Prometheus to ask.
fn metrics_sources(
    written: &DeschedulerPolicy,
    has_route: bool,
    problems: &mut Problems,
) -> (bool, Option<Prometheus>) {
    let mut measures_usage = written.metrics_collector.enabled;
    let mut prometheus = None;
    let settings = &written.reseat.prometheus;
    if !has_route && (settings.url.is_some() || settings.secret_reference.is_some()) {
        problems.error(
            "reseat.prometheus",
            "url and secretReference are for a KubeDescheduler",
            "set them under metricsProviders",
        );
    }
    for (index, provider) in written.metrics_providers.iter().enumerate() {
        let at = format!("metricsProviders[{index}]");
        let repeated = match provider.source {
            MetricsSource::KubernetesMetrics => std::mem::replace(&mut measures_usage, true),
            MetricsSource::Prometheus => {
                let server = provider.prometheus.as_ref();
                let url = server.map_or("", |server| &server.url);
                let parsed = url::Url::parse(url)
                    .ok()
                    .filter(|url| ["http", "https"].contains(&url.scheme()));
                if parsed.is_none() && !(has_route && url.is_empty()) {
                    problems.error(
                        &format!("{at}.prometheus.url"),
                        format!("{url:?} is not a URL"),
                        "write one such as https://prometheus.monitoring.svc:9090",
                    );
                }
                let max_reply = settings
                    .max_reply_size
                    .as_ref()
                    .and_then(|size| size.bytes("reseat.prometheus.maxReplySize", problems));
                let source = Prometheus {
                    url: parsed,
                    token: server.and_then(|server| {
                        Some(server.auth_token.as_ref()?.secret_reference.clone())
                    }),
                    ca_file: settings.ca_file.clone(),
                    timeout: positive(&settings.timeout, "reseat.prometheus.timeout", problems)
                        .unwrap_or(Duration::from_secs(30)),
                    max_reply_bytes: max_reply.unwrap_or(16 << 20),
                };
                prometheus.replace(source).is_some()
            }
        };
        if repeated {
            problems.error(
                &at,
                format!(
                    "{:?} is already on, here or through metricsCollector",
                    provider.source
                ),
                "keep one",
            );
        }
    }
    (measures_usage, prometheus)
}
