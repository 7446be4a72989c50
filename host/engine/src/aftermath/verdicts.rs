//! Whether a move has helped, which only its strategy can tell.

use foldhash::HashSet;

use super::landings::replacement;
use crate::{
    plan::Plan,
    record::{Chronicle, Outcome},
};

/// Ends the episodes whose replacement the plan's strategies have seen Ready.
pub fn judge(chronicle: &mut Chronicle, plan: &Plan) {
    let mut landed = chronicle
        .episodes
        .iter_mut()
        .filter(|episode| episode.outcome == Outcome::Landed)
        .peekable();
    if landed.peek().is_none() {
        return;
    }
    // A group's aim is not the place of its pods, so it has no opinion of one.
    let wishes = plan
        .proposals()
        .filter(|(slot, _)| !plan.proposes_groups(*slot));
    let wanted_gone: HashSet<_> = wishes
        .filter_map(|(slot, pod)| {
            let pod = plan.snapshot.pod(pod);
            let controller = &pod.template.controller()?.name;
            Some((
                &plan.policy.slots[slot].plugin,
                &pod.template.namespace,
                controller,
                &pod.node,
            ))
        })
        .collect();
    let have_seen_all = plan.strategies_that_saw_all();
    for episode in landed {
        if replacement(episode, &plan.snapshot).is_none() {
            continue;
        }
        let wish = (
            &episode.strategy,
            &episode.workload.namespace,
            &episode.controller,
            &episode.landed_on,
        );
        if wanted_gone.contains(&wish) {
            episode.outcome = Outcome::NoBetter;
        } else if have_seen_all.contains(&episode.strategy) {
            episode.outcome = Outcome::Helped;
        }
    }
}
