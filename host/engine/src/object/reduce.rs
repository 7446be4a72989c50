//! Turns the JSON of one object into what is kept of it.

use std::{collections::BTreeSet, sync::Arc};

use serde::Deserialize;
use serde_json::Value;

use super::{
    Budget, Claim, Desired, DeviceRequests, DeviceSelectors, Key, Kind, Namespace, Native, Node,
    Pod, Quota, ResourceClaim, ResourceSlice, Resources, StorageClass, Volume, annotation,
    budget::WireBudget,
    claim::WireClaim,
    csi_node::WireCsiNode,
    deployment::WireDeployment,
    device_class::WireDeviceClass,
    meta::{Meta, Wire},
    namespace::WireNamespace,
    needs::Needs,
    node::WireNode,
    pod_wire::WirePod,
    priority_class::WirePriorityClass,
    quota::WireQuota,
    resource_claim::{WireClaimTemplate, WireResourceClaim},
    resource_slice::WireResourceSlice,
    storage_class::WireStorageClass,
    usage::WireUsage,
    volume::WireVolume,
    workload::WireWorkload,
};
use crate::base::{
    document::drop_nulls,
    pointer::{self, Projection},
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
    Desired(Desired),
    /// A ResourceQuota.
    Quota(Arc<Quota>),
    /// How many volumes each driver can attach to a node.
    AttachLimits(Arc<Resources>),
    /// A StorageClass.
    StorageClass(Arc<StorageClass>),
    /// The selectors of a DeviceClass.
    DeviceClass(Arc<DeviceSelectors>),
    /// A ResourceSlice.
    ResourceSlice(Arc<ResourceSlice>),
    /// A ResourceClaim.
    ResourceClaim(Arc<ResourceClaim>),
    /// What the claims made from a template ask for.
    ClaimTemplate(Arc<DeviceRequests>),
    /// What a node or a pod is measured to use.
    Usage(Arc<Resources>),
}

/// What the host keeps of an object, and what plugins asked to see of it.
#[derive(Clone, Debug, PartialEq)]
pub struct Reduced {
    /// `None` for a kind that only plugins read.
    pub object: Option<Object>,
    /// As JSON. `None` if no plugin asked for the kind.
    pub extract: Option<Arc<str>>,
}

/// Why an object could not be read.
#[derive(Debug, Default)]
pub struct FieldFault {
    /// Of the field, within the object.
    pub path: String,
    /// What is wrong with it.
    pub cause: String,
}

/// Reduces objects of one kind.
#[derive(Clone, Debug)]
pub struct Reducer {
    native: Option<Native>,
    annotations: Vec<String>,
    fields: BTreeSet<String>,
    extract: Option<Projection>,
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
        let fields = match native {
            Some(Native::Pod) => needs.pod_fields.clone(),
            Some(Native::Node) => needs.node_fields.clone(),
            _ => BTreeSet::new(),
        };
        let annotations = annotations.into_iter().map(String::from).collect();
        (native.is_some() || extract.is_some()).then_some(Self {
            native,
            annotations,
            fields,
            extract,
        })
    }

    /// Takes one whole object. A key with a null value counts as absent.
    pub fn reduce(&self, json: &str) -> Result<(Key, Reduced), FieldFault> {
        // The API server omits empty values, so only typed files pay for the second attempt.
        self.decode(Json {
            text: json,
            tracks_path: false,
        })
        .or_else(|_| {
            let mut value: Value = Json {
                text: json,
                tracks_path: true,
            }
            .parse()?;
            drop_nulls(&mut value);
            self.decode(Json {
                text: &value.to_string(),
                tracks_path: true,
            })
        })
    }

    fn decode(&self, json: Json<'_>) -> Result<(Key, Reduced), FieldFault> {
        let whole: Value = if self.fields.is_empty() && self.extract.is_none() {
            Value::Null
        } else {
            json.parse()?
        };
        let (key, object) = match self.native {
            Some(native) => {
                let (mut key, object) = self.decode_native(native, json, &whole)?;
                if native.names().namespaced && key.namespace.is_empty() {
                    key.namespace = "default".into();
                }
                (key, Some(object))
            }
            None => (json.parse::<Named>()?.metadata.key(), None),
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
        json: Json<'_>,
        whole: &Value,
    ) -> Result<(Key, Object), FieldFault> {
        let field = |at: &String| {
            Some((
                at.as_str().into(),
                pointer::get(whole, at)?.to_string().into(),
            ))
        };
        let fields: Labels = self.fields.iter().filter_map(field).collect();
        match native {
            Native::Pod => {
                let pod = json.parse::<WirePod>()?.reduce(&self.annotations, fields);
                Ok((pod.key(), Object::Pod(Arc::new(pod))))
            }
            Native::Node => {
                let (key, node) = json.parse::<WireNode>()?.reduce(fields);
                Ok((key, Object::Node(Arc::new(node))))
            }
            Native::Namespace => json.reduce::<WireNamespace, _>(Object::Namespace),
            Native::PriorityClass => json.reduce::<WirePriorityClass, _>(Object::PriorityClass),
            Native::Budget => json.reduce::<WireBudget, _>(Object::Budget),
            Native::Claim => json.reduce::<WireClaim, _>(Object::Claim),
            Native::Volume => json.reduce::<WireVolume, _>(Object::Volume),
            Native::Quota => json.reduce::<WireQuota, _>(Object::Quota),
            Native::Deployment => json.reduce::<WireDeployment, _>(Object::Desired),
            Native::StatefulSet | Native::ReplicaSet => {
                json.reduce::<WireWorkload, _>(Object::Desired)
            }
            Native::CsiNode => json.reduce::<WireCsiNode, _>(Object::AttachLimits),
            Native::StorageClass => json.reduce::<WireStorageClass, _>(Object::StorageClass),
            Native::DeviceClass => json.reduce::<WireDeviceClass, _>(Object::DeviceClass),
            Native::ResourceSlice => json.reduce::<WireResourceSlice, _>(Object::ResourceSlice),
            Native::ResourceClaim => json.reduce::<WireResourceClaim, _>(Object::ResourceClaim),
            Native::ResourceClaimTemplate => {
                json.reduce::<WireClaimTemplate, _>(Object::ClaimTemplate)
            }
            Native::NodeMetrics | Native::PodMetrics => json.reduce::<WireUsage, _>(Object::Usage),
        }
    }
}

#[derive(Deserialize)]
struct Named<'a> {
    #[serde(borrow, default)]
    metadata: Meta<'a>,
}

#[derive(Clone, Copy)]
struct Json<'a> {
    text: &'a str,
    /// Whether a fault says where it is, which makes parsing slower.
    tracks_path: bool,
}

impl<'a> Json<'a> {
    fn parse<T: Deserialize<'a>>(self) -> Result<T, FieldFault> {
        if !self.tracks_path {
            return serde_json::from_str(self.text).map_err(|_| FieldFault::default());
        }
        serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(self.text))
            .map_err(|error| {
                // The position is within the one object, and would mislead.
                let cause = error.inner().to_string();
                let cause = cause
                    .rsplit_once(" at line ")
                    .map_or(&*cause, |(cause, _)| cause);
                FieldFault {
                    path: error.path().to_string(),
                    cause: cause.to_owned(),
                }
            })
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
