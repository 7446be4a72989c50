//! What the KubeDescheduler resources are told.

use reseat_cluster::{
    Clock, Writer,
    resource::{Status, StatusUnwritten},
};
use reseat_engine::base::{
    problem::{ProblemKind, Problems},
    text::one_line,
};
use serde_json::json;

use crate::{follower::PolicyVersion, summary::Summary};

const MAX_MESSAGE_BYTES: usize = 4000;

pub fn refused(problems: &Problems) -> Status {
    let is_conflict = problems
        .errors
        .iter()
        .any(|problem| problem.kind == ProblemKind::SchedulerConflict);
    let reason = if is_conflict {
        "SchedulerConflict"
    } else {
        "InvalidConfiguration"
    };
    let message = Vec::from_iter(problems.errors.iter().map(ToString::to_string)).join(". ");
    Status {
        refusal: Some((reason, one_line(&message, MAX_MESSAGE_BYTES))),
        last_cycle: None,
    }
}

pub fn after_cycle(summary: &Summary, was_predictive: bool, clock: Clock) -> Status {
    let last_cycle = json!({
        "time": clock.whole_second(),
        "predictive": was_predictive,
        "evicted": summary.evicted,
        "inBackground": summary.in_background,
        "errors": summary.errors,
        "refused": summary.refused,
    });
    let failures = &summary.plugin_failures;
    let refusal = (!failures.is_empty()).then(|| {
        (
            "PluginFailed",
            one_line(&failures.join(". "), MAX_MESSAGE_BYTES),
        )
    });
    Status {
        refusal,
        last_cycle: Some(last_cycle),
    }
}

/// Writes the active resource's status, unless the resource has changed since it was loaded.
pub async fn tell_active(
    writer: &Writer,
    clock: Clock,
    version: &PolicyVersion,
    status: &Status,
) -> Result<(), StatusUnwritten> {
    if let Some(resources) = version.resources()
        && version.check().is_ok()
        && let Some(active) = resources.list().first()
    {
        resources.report(writer, clock, active, status).await?;
    }
    Ok(())
}

/// Tells each resource but the active one that it is not.
pub async fn tell_others(
    writer: &Writer,
    clock: Clock,
    version: &PolicyVersion,
) -> Result<(), StatusUnwritten> {
    let Some(resources) = version.resources() else {
        return Ok(());
    };
    if version.is_resource()
        && let Some((active, others)) = resources.list().split_first()
    {
        let name = active["metadata"]["name"].as_str().unwrap_or_default();
        let message = format!("{name} is older, and so is the active resource; delete one of them");
        let status = Status {
            refusal: Some(("NotActive", message)),
            last_cycle: None,
        };
        for other in others {
            resources.report(writer, clock, other, &status).await?;
        }
    }
    Ok(())
}
