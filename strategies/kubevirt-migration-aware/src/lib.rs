//! KubevirtMigrationAware: spares the pod of a virtual machine that is migrating or has just migrated.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use reseat_sdk::{
    Cluster, Filter, Objections, Pods, Result, Setup, Stage, Trait, log, parse_duration, span,
};
use schemars::JsonSchema;
use serde::Deserialize;

const API: &str = "kubevirt.io/v1";
const INSTANCE: &str = "VirtualMachineInstance";
const MIGRATION: &str = "VirtualMachineInstanceMigration";
const DOMAIN: &str = "kubevirt.io/domain";
const START: &str = "/status/migrationState/startTimestamp";
const END: &str = "/status/migrationState/endTimestamp";

/// Durations such as `15m`. Zero means the default.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct MigrationAware {
    /// The wait after one migration. It doubles with each further one in the window. Default: 15m.
    migration_cooldown: Option<String>,
    /// Default: 6h.
    max_migration_cooldown: Option<String>,
    /// How long a migration counts. Default: 48h.
    migration_history_window: Option<String>,
}

/// The parts that are read of both kinds.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Object {
    metadata: Metadata,
    spec: Spec,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    namespace: String,
    name: String,
    creation_timestamp: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    vmi_name: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    phase: String,
    migration_state: Option<State>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct State {
    start_timestamp: Option<String>,
    end_timestamp: Option<String>,
}

fn time(text: &Option<String>) -> Option<i64> {
    Some(text.as_ref()?.parse::<Timestamp>().ok()?.as_second())
}

/// `Ok(None)` if it is unset or zero.
fn seconds(text: &Option<String>) -> std::result::Result<Option<i64>, String> {
    let Some(text) = text else {
        return Ok(None);
    };
    let seconds = parse_duration(text)?.as_secs() as i64;
    Ok((seconds > 0).then_some(seconds))
}

/// When each machine's successful migrations ended, by namespace and name.
fn migration_ends(cluster: &Cluster) -> BTreeMap<(String, String), BTreeSet<i64>> {
    let migrations = cluster
        .objects::<Object>(API, MIGRATION)
        .unwrap_or_else(|why| {
            log::warn(format!(
                "counting only each machine's last migration: {why}"
            ));
            Vec::new()
        });
    let mut ends = BTreeMap::<_, BTreeSet<_>>::new();
    for Object {
        metadata,
        spec,
        status,
    } in migrations
        .into_iter()
        .filter(|migration| migration.status.phase == "Succeeded")
    {
        ends.entry((metadata.namespace, spec.vmi_name))
            .or_default()
            .extend(
                status
                    .migration_state
                    .and_then(|state| time(&state.end_timestamp)),
            );
    }
    ends
}

impl Filter for MigrationAware {
    const NAME: &str = "KubevirtMigrationAware";
    const SUMMARY: &str =
        "Spares the pod of a virtual machine that is migrating or has just migrated";
    const TRAITS: &[Trait] = &[Trait::HoldsMigrations];
    const SCOPE: &[&str] = &[];

    fn configure(&self, setup: &mut Setup) {
        let written = [
            ("migrationCooldown", &self.migration_cooldown),
            ("maxMigrationCooldown", &self.max_migration_cooldown),
            ("migrationHistoryWindow", &self.migration_history_window),
        ];
        let read =
            written.map(|(key, text)| seconds(text).map_err(|cause| setup.refuse(key, cause, "")));
        if matches!(read, [Ok(Some(base)), Ok(Some(most)), _] if most < base) {
            setup.refuse(
                "maxMigrationCooldown",
                "is below migrationCooldown",
                "raise it",
            );
        }
        setup.need_pod_annotation(DOMAIN);
        setup.need_objects(API, INSTANCE, &["/metadata/creationTimestamp", START, END]);
        setup.need_objects(API, MIGRATION, &["/spec/vmiName", "/status/phase", END]);
    }

    fn screen(
        &self,
        cluster: &Cluster,
        stage: Stage,
        pods: &Pods,
        objections: &mut Objections,
    ) -> Result {
        let launchers = pods.annotated(DOMAIN);
        if launchers.is_empty() {
            return Ok(());
        }
        let machines = cluster.objects::<Object>(API, INSTANCE)?;
        let machines = BTreeMap::from_iter(machines.iter().map(|machine| {
            (
                (
                    machine.metadata.namespace.clone(),
                    machine.metadata.name.clone(),
                ),
                machine,
            )
        }));
        let history = if stage == Stage::PreEviction {
            migration_ends(cluster)
        } else {
            BTreeMap::new()
        };
        let base = seconds(&self.migration_cooldown)?.unwrap_or(15 * 60);
        let most = seconds(&self.max_migration_cooldown)?.unwrap_or(6 * 3600);
        let window_start =
            cluster.now() - seconds(&self.migration_history_window)?.unwrap_or(48 * 3600);
        for (pod, name) in launchers {
            let key = (pod.namespace().name(), name);
            let Some((machine, state)) = machines
                .get(&key)
                .and_then(|machine| Some((machine, machine.status.migration_state.as_ref()?)))
            else {
                continue;
            };
            let is_set =
                |stamp: &Option<String>| stamp.as_ref().is_some_and(|stamp| !stamp.is_empty());
            if stage == Stage::Filter
                && is_set(&state.start_timestamp)
                && !is_set(&state.end_timestamp)
            {
                objections.keep_as(
                    pod,
                    "migration_in_progress",
                    None,
                    format!("virtual machine {} is migrating", key.1),
                );
            }
            let (Stage::PreEviction, Some(end)) = (stage, time(&state.end_timestamp)) else {
                continue;
            };
            // Migrations from before its creation belong to an earlier machine of the same name.
            let created = time(&machine.metadata.creation_timestamp).unwrap_or(i64::MIN);
            let earlier = history
                .get(&key)
                .into_iter()
                .flatten()
                .filter(|at| **at != end && **at >= created);
            let recent = earlier
                .chain([&end])
                .filter(|at| **at > window_start)
                .count();
            let took = time(&state.start_timestamp).map_or(0, |start| end - start);
            let cooldown = base
                .max(took)
                .saturating_mul(1 << recent.saturating_sub(1).min(40))
                .min(most);
            if cluster.now() - end < cooldown {
                let reason = format!(
                    "virtual machine {} migrated {} ago, cooldown {}",
                    key.1,
                    span(cluster.now() - end),
                    span(cooldown)
                );
                objections.keep_as(pod, "cooldown", u32::try_from(cooldown).ok(), reason);
            }
        }
        Ok(())
    }
}

reseat_sdk::filter!(MigrationAware);
