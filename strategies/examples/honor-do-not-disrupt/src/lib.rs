//! A filter that honours the annotations that keep autoscalers away from a pod.

use reseat_sdk::{Cluster, Filter, Objections, Pods, Result, Setup, Stage};
use schemars::JsonSchema;
use serde::Deserialize;

/// Each annotation, with the value that asks for the pod to stay.
const REQUESTS: [(&str, &str); 2] = [
    ("karpenter.sh/do-not-disrupt", "true"),
    ("cluster-autoscaler.kubernetes.io/safe-to-evict", "false"),
];

#[derive(Deserialize, JsonSchema)]
struct HonorDoNotDisrupt {}

impl Filter for HonorDoNotDisrupt {
    const NAME: &str = "HonorDoNotDisrupt";
    const SUMMARY: &str = "Spares pods that Karpenter or the cluster autoscaler must not disrupt";

    fn configure(&self, setup: &mut Setup) {
        for (key, _) in REQUESTS.iter() {
            setup.need_pod_annotation(key);
        }
    }

    fn screen(&self, _: &Cluster, _: Stage, pods: &Pods, objections: &mut Objections) -> Result {
        for (key, wanted) in REQUESTS {
            for (pod, _) in pods
                .annotated(key)
                .into_iter()
                .filter(|(_, value)| value == wanted)
            {
                objections.keep(pod, format!("it has the annotation {key}={wanted}"));
            }
        }
        Ok(())
    }
}

reseat_sdk::filter!(HonorDoNotDisrupt);
