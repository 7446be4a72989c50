//! Each workload's usage over time, as the objects of a snapshot.

use std::collections::BTreeMap;

use anyhow::Result;
use reseat_engine::{
    object::{Native, UsageSeries},
    policy::Policy,
    snapshot::Snapshot,
};
use serde_json::{Value, json};

use crate::{Api, series::SeriesReader};

/// Stands for a gap, in half the memory of an `Option`.
const GAP: u32 = u32::MAX;

/// The two days up to `now`, for the workloads of `pods`, from the policy's Prometheus.
pub async fn read(
    api: &Api,
    policy: &Policy,
    pods: &Snapshot,
    now: i64,
) -> Result<impl Iterator<Item = Value>> {
    let last = UsageSeries::step_of(now);
    let oldest = last.saturating_sub(UsageSeries::STEPS - 1);
    let mut all = BTreeMap::<_, [Vec<u32>; 2]>::new();
    if let Some(reader) = SeriesReader::open(api, policy, pods).await? {
        for steps in reader.spans(oldest, now) {
            for span in reader.read(steps).await? {
                for (workload, values) in span.values {
                    let new = || [(); 2].map(|()| vec![GAP; (last - oldest + 1) as usize]);
                    let own =
                        &mut all.entry(workload).or_insert_with(new)[usize::from(!span.is_cpu)];
                    for (place, value) in
                        own[(span.first - oldest) as usize..].iter_mut().zip(values)
                    {
                        *place = value.unwrap_or(GAP);
                    }
                }
            }
        }
    }
    let end = jiff::Timestamp::from_second(i64::from(last) * UsageSeries::STEP)?;
    let names = Native::UsageSeries.names();
    Ok(all.into_iter().map(move |(workload, both)| {
        let [cpu, memory] = both.map(|values| {
            let known = values.into_iter().skip_while(|value| *value == GAP);
            Vec::from_iter(known.map(|value| (value != GAP).then_some(value)))
        });
        let name = format!("{}.{}", workload.kind.to_lowercase(), workload.name);
        json!({
            "apiVersion": names.api_version, "kind": names.kind,
            "metadata": {"namespace": workload.namespace, "name": name},
            "workload": {"kind": workload.kind, "name": workload.name},
            "end": end, "stepSeconds": UsageSeries::STEP, "cpuMillicores": cpu, "memoryMebibytes": memory,
        })
    }))
}
