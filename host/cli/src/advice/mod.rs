//! What is worth knowing about a cluster before it has any policy, and a policy to start from.

mod finding;
mod placing;
mod risks;
mod starting_point;
mod trial;

use std::sync::Arc;

pub use finding::{Finding, FindingKind};
use serde::Serialize;
use serde_json::Value;
use starting_point::Part;
pub use starting_point::{Sources, StartingPoint};
use trial::Trial;

use reseat_engine::{
    base::{problem::Problems, text::count},
    consequences::Savings,
    gate::Context,
    plan::{self, Plan, Plugins},
    policy::{Catalog, Observed, Policy},
    snapshot::{Snapshot, Store},
};

/// The answer of `reseat advise`.
#[derive(Debug, Serialize)]
pub struct Advice {
    /// Of the JSON.
    pub version: u32,
    /// By kind.
    pub findings: Vec<Finding>,
    /// What the policy reaches in a simulation.
    pub savings: Savings,
    /// As its file would be read.
    pub policy: Value,
    /// What the advice had to do without.
    pub notes: Vec<String>,
    /// The policy, for printing.
    #[serde(skip)]
    pub starting_point: StartingPoint,
}

/// A cluster to advise on.
pub struct Adviser<'a, P> {
    /// What the snapshot was made from.
    pub store: &'a Store,
    /// With all that [`StartingPoint::widest`] and the policy of a drain need.
    pub snapshot: &'a Arc<Snapshot>,
    /// The time, and any history.
    pub context: &'a Context,
    /// The built-ins.
    pub plugins: &'a P,
    /// Where prices and usage come from.
    pub sources: Sources,
}

impl<P: Plugins + Catalog> Adviser<'_, P> {
    fn starting_point(&self, parts: &[Part]) -> StartingPoint {
        let mut parts = Vec::from(parts);
        parts.sort();
        StartingPoint {
            parts,
            sources: self.sources.clone(),
        }
    }

    /// What the part alone would do. One that is `observed` skips the look ahead, and keeps no groups.
    fn try_alone(&self, part: Part, observed: Option<Observed>) -> Result<Plan, Problems> {
        let mut policy = self.starting_point(&[part]).compile(self.plugins)?;
        for slot in &mut policy.slots {
            slot.observed = observed;
        }
        Ok(plan::plan(
            self.snapshot,
            &Arc::new(policy),
            self.context,
            self.plugins,
        ))
    }

    fn try_out(&self, parts: &[Part]) -> Result<Trial, Problems> {
        let policy = self.starting_point(parts).compile(self.plugins)?;
        Trial::run(
            self.store,
            self.snapshot,
            policy,
            self.context,
            self.plugins,
        )
        .map_err(|cause| Problems::one("", "", cause, ""))
    }

    /// The parts that this cluster calls for, emptying nodes aside, with the findings that show it.
    fn called_for(&self, findings: &mut Vec<Finding>) -> Result<Vec<Part>, Problems> {
        use Part::*;
        let mut parts = Vec::from_iter(self.snapshot.has_usage().then_some(Relieve));
        let is_gathered = |finding: &Finding| finding.kind == FindingKind::AllOnOneNode;
        parts.extend(findings.iter().any(is_gathered).then_some(Duplicates));
        for part in [
            Taints,
            RequiredAffinity,
            PreferredAffinity,
            AntiAffinity,
            Spread,
            MakeRoom,
        ] {
            let found = match part {
                MakeRoom => placing::fragmented(&self.try_alone(part, None)?),
                _ => placing::misplaced(&self.try_alone(part, Some(Observed::ByChoice))?, part),
            };
            parts.extend(found.is_some().then_some(part));
            findings.extend(found);
        }
        Ok(parts)
    }

    /// Packs if that saves something and settles, and otherwise spreads. `packing` is the first try.
    fn choose(&self, wanted: &[Part], packing: &Trial) -> Result<(Vec<Part>, Savings), Problems> {
        let saves = |run: &Trial| {
            let savings = run
                .consequences
                .savings
                .clone()
                .filter(|_| run.may_settle)?;
            let in_money = savings.rate.as_ref().map(|rate| rate.per_hour > 0.0);
            in_money.unwrap_or(savings.nodes > 0).then_some(savings)
        };
        if let Some(savings) = saves(packing) {
            return Ok((packing_parts(wanted), savings));
        }
        let mut nothing = packing.consequences.savings.clone().unwrap_or_default();
        nothing.clear();
        let firm = Vec::from_iter(
            wanted
                .iter()
                .copied()
                .filter(|part| *part != Part::PreferredAffinity),
        );
        if Trial::is_short_for(self.snapshot) {
            return Ok((firm, nothing));
        }
        if firm != wanted
            && let Some(savings) = saves(&self.try_out(&packing_parts(&firm))?)
        {
            return Ok((packing_parts(&firm), savings));
        }
        let unspread = Vec::from_iter(firm.iter().copied().filter(|part| *part < Part::Duplicates));
        for parts in [wanted.into(), firm, unspread] {
            if self.try_out(&parts)?.may_settle {
                return Ok((parts, nothing));
            }
        }
        Ok((Vec::new(), nothing))
    }

    /// `drain` is the policy of `reseat drain`. With a `namespace`, only its workloads are named.
    pub fn advise(&self, drain: &Arc<Policy>, namespace: Option<&str>) -> Result<Advice, Problems> {
        let snapshot = self.snapshot;
        let obstacles = plan::obstacles_to_drains(snapshot, drain, self.context);
        let mut findings = risks::lone_or_gathered(snapshot);
        findings.extend(risks::blockers(snapshot, &obstacles));
        let wanted = self.called_for(&mut findings)?;
        let packing = self.try_out(&packing_parts(&wanted))?;
        let first = &packing.first;
        findings.extend(placing::hot_nodes(
            snapshot,
            first.policy.usage.most,
            first.now.as_second(),
        ));
        findings.extend(placing::pins(first, &packing.consequences, &obstacles));
        findings.retain_mut(|finding| namespace.is_none_or(|name| finding.keep_namespace(name)));
        findings.sort_by_key(|finding| finding.kind);
        let (parts, savings) = self.choose(&wanted, &packing)?;
        let mut notes = packing.failures.clone();
        notes.extend(first.skipped.map(String::from));
        notes.extend(
            first
                .gaps_in_usage()
                .into_iter()
                .chain(first.gap_in_prices()),
        );
        notes.extend(snapshot.blind_spots());
        if let Some(cycles) = (packing.cut_after).filter(|_| parts.contains(&Part::Consolidate)) {
            notes.push(format!(
                "the saving is that of {}, as the cluster is large; `reseat simulate` shows what more would save",
                count(cycles, "cycle")
            ));
        }
        let starting_point = self.starting_point(&parts);
        Ok(Advice {
            version: 1,
            findings,
            savings,
            policy: starting_point.compile(self.plugins)?.as_written,
            notes,
            starting_point,
        })
    }
}

fn packing_parts(wanted: &[Part]) -> Vec<Part> {
    let unspread = wanted
        .iter()
        .copied()
        .filter(|part| *part < Part::Duplicates);
    unspread.chain([Part::Consolidate]).collect()
}
