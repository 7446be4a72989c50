//! Turns one object into what is kept of it.

use std::{collections::BTreeSet, sync::Arc};

use serde::Deserialize;
use serde_json::Value;

use super::{
    Budget, Claim, Desired, DeviceClass, DeviceRequests, DeviceTaintRule, Encoded, FieldFault, Key,
    Kind, LimitRange, Namespace, Native, Node, Pod, PodGroup, Quota, ResourceClaim, ResourceSlice,
    Resources, StorageCapacity, StorageClass, Usage, UsageSeries, Volume, annotation,
    budget::WireBudget,
    claim::WireClaim,
    csi_node::WireCsiNode,
    deployment::WireDeployment,
    desired::WireSet,
    device_class::WireDeviceClass,
    device_taint_rule::WireDeviceTaintRule,
    limit_range::WireLimitRange,
    meta::{Meta, Wire},
    namespace::WireNamespace,
    needs::Needs,
    node::WireNode,
    pod_group::WirePodGroup,
    pod_wire::WirePod,
    priority_class::WirePriorityClass,
    quota::WireQuota,
    resource_claim::{WireClaimTemplate, WireResourceClaim},
    resource_slice::WireResourceSlice,
    storage_capacity::{WireCsiDriver, WireStorageCapacity},
    storage_class::WireStorageClass,
    usage::WireUsage,
    usage_series::WireUsageSeries,
    volume::WireVolume,
};
use crate::base::{
    document::drop_nulls,
    pointer::{self, Projection},
    protobuf::Message,
    selector::Labels,
};

/// What is kept of one object of a [`Native`] kind.
#[derive(Clone, Debug, PartialEq)]
pub enum Object {
    /// A pod.
    Pod(Arc<Pod>),
    /// A node.
    Node(Arc<Node>),
    /// A namespace.
    Namespace(Arc<Namespace>),
    /// The value of a PriorityClass.
    PriorityClass(i32),
    /// A PodDisruptionBudget.
    Budget(Arc<Budget>),
    /// A PersistentVolumeClaim.
    Claim(Arc<Claim>),
    /// A PersistentVolume.
    Volume(Arc<Volume>),
    /// What an owner of pods asks for.
    Desired(Arc<Desired>),
    /// A ResourceQuota.
    Quota(Arc<Quota>),
    /// A LimitRange.
    LimitRange(Arc<LimitRange>),
    /// A PodGroup of any scheduler.
    PodGroup(PodGroup),
    /// A node's CSI drivers, and how many volumes each can attach.
    CsiNode(Arc<Resources>),
    /// Whether the scheduler checks a CSIDriver's capacity.
    CsiDriver(bool),
    /// A CSIStorageCapacity.
    StorageCapacity(Arc<StorageCapacity>),
    /// A DeviceTaintRule.
    DeviceTaintRule(Arc<DeviceTaintRule>),
    /// A StorageClass.
    StorageClass(Arc<StorageClass>),
    /// A DeviceClass.
    DeviceClass(Arc<DeviceClass>),
    /// A ResourceSlice.
    ResourceSlice(Arc<ResourceSlice>),
    /// A ResourceClaim.
    ResourceClaim(Arc<ResourceClaim>),
    /// What the claims made from a template ask for.
    ClaimTemplate(Arc<DeviceRequests>),
    /// What a node or a pod is measured to use.
    Usage(Usage),
    /// What a workload has used over time.
    UsageSeries(Arc<UsageSeries>),
}

/// What the host keeps of an object, and what plugins asked to see of it.
#[derive(Clone, Debug, PartialEq)]
pub struct Reduced {
    /// `None` for a kind that only plugins read.
    pub object: Option<Object>,
    /// As JSON. `None` if no plugin asked for the kind.
    pub extract: Option<Arc<str>>,
}

/// Reduces objects of one kind.
#[derive(Clone, Debug)]
pub struct Reducer {
    native: Option<Native>,
    annotations: Vec<String>,
    fields: BTreeSet<String>,
    /// Each with its key.
    views: Vec<(String, Projection)>,
    extract: Option<Projection>,
    /// All that the three above need. `None` if they need nothing.
    for_plugins: Option<Projection>,
}

impl Reducer {
    /// `None` if nobody reads this kind.
    pub fn new(kind: &Kind, needs: &Needs) -> Option<Self> {
        let native = Native::of(kind);
        let extract = needs.pointers(kind).map(Projection::new);
        let annotations: BTreeSet<_> = annotation::ALL
            .into_iter()
            .chain(needs.pod_annotations.iter().map(String::as_str))
            .collect();
        let (fields, views) = match native {
            Some(Native::Pod) => (needs.pod_fields.clone(), needs.pod_views.clone()),
            Some(Native::Node) => (needs.node_fields.clone(), needs.node_views.clone()),
            _ => Default::default(),
        };
        let mut wanted = needs.pointers(kind).unwrap_or_default();
        wanted.extend(
            fields
                .iter()
                .chain(views.iter().flat_map(|view| &view.0))
                .cloned(),
        );
        let for_plugins =
            (!wanted.is_empty() || !views.is_empty()).then(|| Projection::new(wanted));
        let views = Vec::from_iter(
            views
                .iter()
                .map(|view| (view.key(), Projection::new(&view.0))),
        );
        let annotations = annotations.into_iter().map(String::from).collect();
        (native.is_some() || extract.is_some()).then_some(Self {
            native,
            annotations,
            fields,
            views,
            extract,
            for_plugins,
        })
    }

    /// The kind's message, if its objects may come as protobuf. Plugins may ask for fields that are newer
    /// than the table of messages, so what they read comes as JSON.
    pub fn message(&self) -> Option<Message> {
        if self.for_plugins.is_some() {
            return None;
        }
        let names = self.native?.names();
        let group = if names.api_version == "v1" {
            "core"
        } else {
            names.api_version.split(['.', '/']).next()?
        };
        Message::named(&format!("{group}.{}", names.kind))
    }

    /// Takes one whole object. A key with a null value counts as absent.
    pub fn reduce(&self, object: Encoded<'_>) -> Result<(Key, Reduced), FieldFault> {
        let plain = self.decode(Input::Plain(object));
        let (Err(_), Encoded::Json(json)) = (&plain, object) else {
            return plain;
        };
        // The API server omits empty values, so only typed files pay for the second attempt.
        let mut value: Value = Input::Tracked(json).parse()?;
        drop_nulls(&mut value);
        self.decode(Input::Tracked(&value.to_string()))
    }

    fn decode(&self, input: Input<'_>) -> Result<(Key, Reduced), FieldFault> {
        let whole = match (&self.for_plugins, input) {
            (None, _) => Value::Null,
            (Some(projection), Input::Plain(Encoded::Json(json)) | Input::Tracked(json)) => {
                projection.read(json).map_err(FieldFault::anywhere)?
            }
            (Some(_), Input::Plain(Encoded::Protobuf(..))) => {
                return Err(FieldFault::anywhere("plugins read only JSON"));
            }
        };
        let (key, object) = match self.native {
            Some(native) => {
                let (mut key, object) = self.decode_native(native, input, &whole)?;
                if native.names().namespaced && key.namespace.is_empty() {
                    key.namespace = "default".into();
                }
                (key, Some(object))
            }
            None => (input.parse::<Named>()?.metadata.key(), None),
        };
        if key.name.is_empty() {
            return Err(FieldFault {
                path: "metadata.name".into(),
                cause: "missing".into(),
            });
        }
        let extract = self
            .extract
            .as_ref()
            .map(|projection| projection.apply(&whole).to_string().into());
        Ok((key, Reduced { object, extract }))
    }

    fn decode_native(
        &self,
        native: Native,
        input: Input<'_>,
        whole: &Value,
    ) -> Result<(Key, Object), FieldFault> {
        let field = |at: &String| {
            Some((
                at.as_str().into(),
                pointer::get(whole, at)?.to_string().into(),
            ))
        };
        let views = self.views.iter().map(|(key, projection)| {
            (
                key.as_str().into(),
                projection.apply(whole).to_string().into(),
            )
        });
        let fields: Labels = self.fields.iter().filter_map(field).chain(views).collect();
        match native {
            Native::Pod => {
                let pod = input.parse::<WirePod>()?.reduce(&self.annotations, fields);
                Ok((pod.key(), Object::Pod(Arc::new(pod))))
            }
            Native::Node => {
                let (key, node) = input.parse::<WireNode>()?.reduce(fields);
                Ok((key, Object::Node(Arc::new(node))))
            }
            Native::Namespace => input.reduce::<WireNamespace, _>(Object::Namespace),
            Native::PriorityClass => input.reduce::<WirePriorityClass, _>(Object::PriorityClass),
            Native::Budget => input.reduce::<WireBudget, _>(Object::Budget),
            Native::Claim => input.reduce::<WireClaim, _>(Object::Claim),
            Native::Volume => input.reduce::<WireVolume, _>(Object::Volume),
            Native::Quota => input.reduce::<WireQuota, _>(Object::Quota),
            Native::Deployment => input.reduce::<WireDeployment, _>(Object::Desired),
            Native::StatefulSet | Native::ReplicaSet => {
                let (key, desired) = input.parse::<WireSet>()?.reduce(native);
                Ok((key, Object::Desired(Arc::new(desired))))
            }
            Native::LimitRange => input.reduce::<WireLimitRange, _>(Object::LimitRange),
            Native::PodGroup | Native::VolcanoPodGroup | Native::CoschedulingPodGroup => {
                input.reduce::<WirePodGroup, _>(Object::PodGroup)
            }
            Native::CsiDriver => input.reduce::<WireCsiDriver, _>(Object::CsiDriver),
            Native::StorageCapacity => {
                input.reduce::<WireStorageCapacity, _>(Object::StorageCapacity)
            }
            Native::DeviceTaintRule => {
                input.reduce::<WireDeviceTaintRule, _>(Object::DeviceTaintRule)
            }
            Native::CsiNode => input.reduce::<WireCsiNode, _>(Object::CsiNode),
            Native::StorageClass => input.reduce::<WireStorageClass, _>(Object::StorageClass),
            Native::DeviceClass => input.reduce::<WireDeviceClass, _>(Object::DeviceClass),
            Native::ResourceSlice => input.reduce::<WireResourceSlice, _>(Object::ResourceSlice),
            Native::ResourceClaim => input.reduce::<WireResourceClaim, _>(Object::ResourceClaim),
            Native::ResourceClaimTemplate => {
                input.reduce::<WireClaimTemplate, _>(Object::ClaimTemplate)
            }
            Native::NodeMetrics | Native::PodMetrics => input.reduce::<WireUsage, _>(Object::Usage),
            Native::UsageSeries => input.reduce::<WireUsageSeries, _>(Object::UsageSeries),
        }
    }
}

#[derive(Deserialize)]
struct Named<'a> {
    #[serde(borrow, default)]
    metadata: Meta<'a>,
}

#[derive(Clone, Copy)]
enum Input<'a> {
    Plain(Encoded<'a>),
    /// JSON in which a fault says where it is, which makes parsing slower.
    Tracked(&'a str),
}

impl<'a> Input<'a> {
    fn parse<T: Deserialize<'a>>(self) -> Result<T, FieldFault> {
        let json = match self {
            Self::Plain(object) => return object.parse(),
            Self::Tracked(json) => json,
        };
        serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(json)).map_err(
            |error| {
                // The position is within the one object, and would mislead.
                let cause = error.inner().to_string();
                let cause = cause
                    .rsplit_once(" at line ")
                    .map_or(&*cause, |(cause, _)| cause);
                FieldFault {
                    path: error.path().to_string(),
                    cause: cause.to_owned(),
                }
            },
        )
    }

    fn reduce<W, T>(self, wrap: fn(T) -> Object) -> Result<(Key, Object), FieldFault>
    where
        W: Wire + Deserialize<'a>,
        T: From<W::Reduced>,
    {
        let wire: W = self.parse()?;
        Ok((wire.metadata().key(), wrap(wire.reduce().into())))
    }
}
