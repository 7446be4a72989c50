//! Which kinds a policy needs from the cluster, and what is lost if one may not be read.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIResource, APIResourceList};
use kube::core::params::{ListParams, VersionMatch, WatchParams};
use reseat_engine::{
    object::{Kind, Native, needs::Needs},
    policy::{
        Policy, Trait,
        operator::{ROUTE, SCHEDULER},
    },
};

use crate::{
    Api, Failure,
    request::{Endpoint, Request, rule},
};

const CUSTOM_GANGS: [Native; 2] = [Native::VolcanoPodGroup, Native::CoschedulingPodGroup];

/// The objects of one kind, or of one namespace or name within it.
#[derive(Clone, Debug, PartialEq)]
pub struct Collection {
    /// What is listed.
    pub kind: Kind,
    /// `None` for all.
    pub namespace: Option<String>,
    /// `None` for all.
    pub name: Option<String>,
    /// What stops working without it. `None` if nothing works without it.
    pub without_it: Option<&'static str>,
    /// Whether the objects' metadata is all that is read.
    pub only_metadata: bool,
    /// Whether it is used only if it is there and may be read, so that a refusal is no fault.
    pub is_optional: bool,
    /// Whether only plugins read it, so that a broken watch stops only those.
    pub is_for_plugins: bool,
    /// The resource version to list it at. `None` for the present one.
    pub at_version: Option<String>,
}

impl Collection {
    /// Every object of a native kind.
    pub fn native(native: Native, without_it: Option<&'static str>) -> Self {
        Self::whole(native.kind(), without_it)
    }

    fn whole(kind: Kind, without_it: Option<&'static str>) -> Self {
        Self {
            kind,
            namespace: None,
            name: None,
            without_it,
            only_metadata: false,
            is_optional: false,
            is_for_plugins: false,
            at_version: None,
        }
    }

    /// Where to list and watch it. `None` if the cluster does not serve the kind.
    pub(crate) async fn locate(&self, api: &Api) -> Result<Option<Located>, Failure> {
        let Some((api_version, resource, namespaced)) = self.discover(api).await? else {
            return Ok(None);
        };
        let group = self.kind.group();
        let is_measured = group == "metrics.k8s.io";
        let verbs = if is_measured { "list" } else { "list, watch" };
        let one_namespace = self
            .namespace
            .as_deref()
            .or(namespaced.then_some("default"));
        Ok(Some(Located {
            endpoint: Endpoint::new(api_version, &resource, self.namespace.as_deref()),
            in_one_namespace: Endpoint::new(api_version, &resource, one_namespace),
            name: self.name.clone(),
            at_version: self.at_version.clone(),
            only_metadata: self.only_metadata,
            is_measured,
            rule: rule(group, &resource, verbs),
        }))
    }

    /// The version that the cluster serves the kind in, its resource, and whether that is namespaced.
    async fn discover(&self, api: &Api) -> Result<Option<(&str, String, bool)>, Failure> {
        let wanted = self.kind.api_version.as_str();
        let native = Native::of(&self.kind);
        let older = native.map_or(&[][..], Native::older_versions);
        // A list is refused before it is found missing, which would warn of a kind that the cluster lacks.
        let is_built_in = |native: &Native| older.is_empty() && !CUSTOM_GANGS.contains(native);
        if let Some(names) = native.filter(is_built_in).map(Native::names) {
            return Ok(Some((wanted, names.resource.into(), names.namespaced)));
        }
        for api_version in [&[wanted], older].concat() {
            let served: APIResourceList = match api.read(Endpoint::discover(api_version)?).await {
                Err(failure) if failure.code() == Some(404) => continue,
                reply => reply?,
            };
            let is_it =
                |found: &APIResource| found.kind == self.kind.kind && !found.name.contains('/');
            if let Some(found) = served.resources.into_iter().find(is_it) {
                return Ok(Some((api_version, found.name, found.namespaced)));
            }
        }
        Ok(None)
    }

    /// Whether a sound cluster may lack the kind, and reseat can do without it.
    pub(crate) fn may_be_missing(&self) -> bool {
        self.without_it.is_some() && Native::of(&self.kind).is_none_or(Native::may_be_missing)
    }

    /// The warning for a kind that may not be read without `rule`, if reseat can go on without it.
    pub(crate) fn warning_without(&self, rule: &str) -> Option<String> {
        Some(format!(
            "may not read {} objects, so {}; {rule}",
            self.kind.kind, self.without_it?
        ))
    }
}

/// Where the API serves a collection.
pub(crate) struct Located {
    endpoint: Endpoint,
    in_one_namespace: Endpoint,
    name: Option<String>,
    at_version: Option<String>,
    pub only_metadata: bool,
    is_measured: bool,
    /// What grants reading it.
    pub rule: String,
}

fn named(name: &str) -> String {
    format!("metadata.name={name}")
}

impl Located {
    fn list_params(&self) -> ListParams {
        ListParams {
            field_selector: self.name.as_deref().map(named),
            ..ListParams::default()
        }
    }

    fn watch_params(&self, seconds: u32) -> WatchParams {
        WatchParams {
            field_selector: self.name.as_deref().map(named),
            ..WatchParams::default()
        }
        .timeout(seconds)
    }

    pub fn page(&self, size: u32, after: &str) -> Result<Request, Failure> {
        let params = self.list_params().limit(size);
        self.endpoint.list(&match &self.at_version {
            Some(version) if after.is_empty() => params.at(version).matching(VersionMatch::Exact),
            _ => params.continue_token(after),
        })
    }

    /// Every object, if the server has no pages. metrics-server sends all pods at once, in tens of megabytes.
    pub fn unpaged_list(&self) -> Result<Option<Request>, Failure> {
        let whole = || self.endpoint.list(&self.list_params());
        self.is_measured.then(whole).transpose()
    }

    /// Every object, from the server's watch cache once that has reached the version.
    pub fn cached_list(&self, version: &str) -> Result<Request, Failure> {
        self.endpoint.list(
            &self
                .list_params()
                .at(version)
                .matching(VersionMatch::NotOlderThan),
        )
    }

    /// The same, as the first events of a watch.
    pub fn streaming_list(&self, version: &str, seconds: u32) -> Result<Request, Failure> {
        self.endpoint
            .watch(&self.watch_params(seconds).initial_events(), version)
    }

    /// A list that the server answers from a single key: for the sake of its version, or to learn
    /// whether its watch cache has `reached` one.
    pub fn least_list(&self, reached: Option<&str>) -> Result<Request, Failure> {
        let name = self.name.as_deref().unwrap_or("reseat-version-probe");
        let params = ListParams::default().fields(&named(name));
        self.in_one_namespace.list(&match reached {
            Some(version) => params.at(version).matching(VersionMatch::NotOlderThan),
            None => params,
        })
    }

    pub fn watch(&self, version: &str, seconds: u32) -> Result<Request, Failure> {
        self.endpoint.watch(&self.watch_params(seconds), version)
    }
}

/// What to watch for a policy, or for any policy without plugins' needs if there is none.
pub fn watched(policy: Option<&Policy>) -> Vec<Collection> {
    let mut collections = vec![
        Collection::native(Native::Pod, None),
        Collection::native(Native::Node, None),
        Collection::native(Native::Namespace, None),
        Collection::native(
            Native::PriorityClass,
            Some("a priority threshold by name is refused"),
        ),
        Collection::native(
            Native::Budget,
            Some("only the API server applies budgets, and PodsWithoutPDB protects every pod"),
        ),
        Collection::native(
            Native::Claim,
            Some("fit ignores volumes, and every storage class counts as protected"),
        ),
        Collection::native(
            Native::Volume,
            Some("fit ignores the node affinity of volumes"),
        ),
    ];
    collections.extend(for_replacements());
    if policy.is_none_or(Policy::counts_replicas) {
        let without_it =
            "replica counts are inferred from pods, and fit takes a pod for its own template";
        collections.push(Collection::native(Native::ReplicaSet, Some(without_it)));
    }
    if policy.is_none_or(Policy::checks_fit) {
        collections = union([collections, for_fit().into()]);
    }
    if policy.is_none_or(|policy| policy.slots.iter().any(|slot| slot.has(Trait::MakesRoom))) {
        collections.extend(CUSTOM_GANGS.map(|native| {
            Collection::native(
                native,
                Some("each of their gangs is taken to need all of its pods"),
            )
        }));
    }
    let Some(policy) = policy else {
        return collections;
    };
    let is_read_by_the_host =
        |kind: &Kind| Native::of(kind).is_some() || [SCHEDULER.kind(), ROUTE.kind()].contains(kind);
    for need in &policy.needs.objects {
        let for_plugin = policy
            .slots
            .iter()
            .any(|slot| slot.needs.pointers(&need.kind).is_some());
        let single = [
            (SCHEDULER, "conflicts with it go unnoticed"),
            (ROUTE, "the Prometheus URL must be set"),
        ];
        let collection = match single
            .into_iter()
            .find(|(single, _)| single.kind() == need.kind && !for_plugin)
        {
            Some((single, without_it)) => Collection {
                namespace: single.namespace.map(Into::into),
                name: Some(single.name.into()),
                ..Collection::whole(need.kind.clone(), Some(without_it))
            },
            None => Collection {
                only_metadata: Native::of(&need.kind).is_none()
                    && policy.needs.is_only_metadata(&need.kind),
                is_for_plugins: for_plugin && !is_read_by_the_host(&need.kind),
                ..Collection::whole(need.kind.clone(), Some("plugins that read them fail"))
            },
        };
        if !collections
            .iter()
            .any(|known| known.kind == collection.kind)
        {
            collections.push(collection);
        }
    }
    collections
}

/// As [`watched`], without what only a simulation or an explanation would read.
pub fn watched_to_act(policy: &Policy) -> Vec<Collection> {
    let mut evictors = policy.profiles.iter().map(|profile| &profile.evictor);
    let names_a_priority = evictors
        .clone()
        .any(|evictor| !evictor.priority.name.is_empty());
    let names_a_storage_class = evictors.any(|evictor| !evictor.storage_classes.is_empty());
    let mut collections = watched(Some(policy));
    collections.retain_mut(|collection| match Native::of(&collection.kind) {
        _ if policy.needs.pointers(&collection.kind).is_some() => true,
        Some(Native::PriorityClass) => names_a_priority,
        Some(Native::Volume) => policy.may_ask_about_fit(),
        Some(Native::Claim) => {
            // That says whether it is being deleted.
            collection.only_metadata = !policy.may_ask_about_fit() && !names_a_storage_class;
            true
        }
        _ => true,
    });
    collections
}

/// Each kind of several lists once, and whole if any of them has it so.
pub fn union(lists: impl IntoIterator<Item = Vec<Collection>>) -> Vec<Collection> {
    let mut union = Vec::<Collection>::new();
    for collection in lists.into_iter().flatten() {
        match union.iter_mut().find(|known| known.kind == collection.kind) {
            Some(known) if known.name.is_some() => *known = collection,
            Some(known) => known.only_metadata &= collection.only_metadata,
            None => union.push(collection),
        }
    }
    union
}

/// What says whether a pod comes back.
fn for_replacements() -> [Collection; 5] {
    let unforeseen = "a replacement that one refuses is not foreseen";
    [
        (
            Native::Deployment,
            "replica counts are inferred from pods, and no pod is surged",
        ),
        (
            Native::StatefulSet,
            "each counts as OrderedReady, and its pods stand for its template",
        ),
        (Native::Quota, unforeseen),
        (Native::LimitRange, unforeseen),
        (Native::PodGroup, "no pod of a PodGroup is evicted"),
    ]
    .map(|(native, without_it)| Collection::native(native, Some(without_it)))
}

/// What `nodeFit` reads beyond the basics.
fn for_fit() -> [Collection; 10] {
    let templates = "fit takes a pod's own requests and rules for those of its replacement";
    let capacity = "fit cannot judge the room for new volumes";
    let devices = "fit cannot judge resource claims";
    [
        (Native::ReplicaSet, templates),
        (Native::CsiDriver, capacity),
        (Native::StorageCapacity, capacity),
        (
            Native::DeviceTaintRule,
            "fit sees only the taints in ResourceSlices",
        ),
        (
            Native::CsiNode,
            "fit ignores which CSI drivers a node has, and their limits",
        ),
        (Native::StorageClass, "fit cannot judge ephemeral volumes"),
        (Native::DeviceClass, devices),
        (Native::ResourceSlice, devices),
        (Native::ResourceClaim, devices),
        (Native::ResourceClaimTemplate, devices),
    ]
    .map(|(native, without_it)| Collection::native(native, Some(without_it)))
}

/// What cannot be watched, and is listed for each cycle.
pub fn polled(needs: &Needs) -> Vec<Collection> {
    if needs.measured_usage || needs.expected_usage {
        [Native::NodeMetrics, Native::PodMetrics]
            .map(|native| measured(native, !needs.measured_usage))
            .into()
    } else {
        Vec::new()
    }
}

pub(crate) fn measured(native: Native, is_optional: bool) -> Collection {
    Collection {
        is_optional,
        ..Collection::native(native, Some("strategies that use measured usage fail"))
    }
}
