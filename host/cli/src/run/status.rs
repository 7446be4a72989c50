//! What the KubeDescheduler resources are told.

use reseat_cluster::resource::Status;
use reseat_engine::{policy::operator::SCHEDULER_CONFLICT, problem::Problems, text::one_line};
use serde_json::json;

use super::{Daemon, cycle::Summary, source::Revision};

pub fn refused(problems: &Problems) -> Status {
    let is_conflict = problems.errors.iter().any(|problem| problem.cause.starts_with(SCHEDULER_CONFLICT));
    let message = Vec::from_iter(problems.errors.iter().map(ToString::to_string)).join(". ");
    Status {
        refusal: Some((
            if is_conflict { "SchedulerConflict" } else { "InvalidConfiguration" },
            one_line(&message, 4000),
        )),
        last_cycle: None,
    }
}

pub fn after_cycle(summary: &Summary, was_predictive: bool) -> Status {
    let last_cycle = json!({
        "time": crate::input::whole_second(),
        "predictive": was_predictive,
        "evicted": summary.evicted,
        "inBackground": summary.in_background,
        "errors": summary.errors,
        "refused": summary.refused,
    });
    let refusal =
        (!summary.failures.is_empty()).then(|| ("PluginFailed", one_line(&summary.failures.join(". "), 4000)));
    Status { refusal, last_cycle: Some(last_cycle) }
}

impl Daemon {
    /// Writes the active resource's status, unless the resource has changed since it was loaded.
    pub(super) async fn tell_active(&mut self, status: &Status) {
        let Some(resources) = self
            .source
            .resources()
            .filter(|_| !self.flags.dry_run && self.leads() && self.revision == Some(self.source.revision(&self.own)))
        else {
            return;
        };
        if let Some(active) = resources.list().first()
            && let Err(why) = resources.report(active, status).await
        {
            self.warn_once(why);
        }
    }

    pub(super) async fn tell_others(&mut self) {
        let Some(resources) = self
            .source
            .resources()
            .filter(|_| !self.flags.dry_run && matches!(self.revision, Some(Revision::Resource(_))))
        else {
            return;
        };
        let all = resources.list();
        let Some((active, others)) = all.split_first() else { return };
        let message = format!(
            "{} is older, and so is the active resource; delete one of them",
            active["metadata"]["name"].as_str().unwrap_or_default()
        );
        let status = Status { refusal: Some(("NotActive", message)), last_cycle: None };
        for other in others {
            if let Err(why) = resources.report(other, &status).await {
                return self.warn_once(why);
            }
        }
    }
}
