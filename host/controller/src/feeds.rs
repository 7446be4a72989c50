//! What is watched and sampled for the loaded policy.

use std::sync::Arc;

use reseat_cluster::{cache::Cache, collections, sampler::Sampler, smoothing::Smoother};
use reseat_engine::policy::Policy;

use crate::Dependencies;

#[derive(Default)]
pub struct Feeds {
    pub cache: Option<Arc<Cache>>,
    /// While the policy needs measured usage.
    pub smoother: Option<Smoother>,
    /// While it needs expected usage.
    pub sampler: Option<Sampler>,
}

impl Feeds {
    /// Keeps what serves the new policy too.
    pub fn provide_for(&mut self, policy: &Policy, dependencies: &Dependencies, repeats: bool) {
        let api = &dependencies.api;
        let earlier = self.smoother.take();
        self.smoother = policy
            .needs
            .measured_usage
            .then(|| earlier.unwrap_or_else(|| Smoother::start(api)));
        let collections = collections::watched_to_act(policy);
        if !self
            .cache
            .as_ref()
            .is_some_and(|cache| cache.serves(&collections, &policy.needs))
        {
            let (needs, earlier) = (policy.needs.clone(), self.cache.as_deref());
            // Any other acts sooner or later, if only to taint a node.
            let may_be_idle = !repeats && earlier.is_none() && policy.resource.is_none();
            self.cache = Some(Arc::new(match may_be_idle {
                true => Cache::start_unproven(api, collections, needs),
                false => Cache::start(api, collections, needs, earlier),
            }));
        }
        let earlier = self.sampler.take();
        let cache = self.cache.as_ref().filter(|_| policy.needs.expected_usage);
        self.sampler =
            cache.map(|cache| Sampler::start(api, policy, cache, dependencies.clock, earlier));
    }
}
