//! Turns the JSON of one object into what is kept of it.

use std::{collections::BTreeSet, sync::Arc};

use serde::Deserialize;
use serde_json::Value;

use super::{Key, Kind, Meta, Native, Object, annotation, node::WireNode, pod_wire::WirePod, small::WireSmall};
use crate::{
    document::drop_nulls,
    needs::Needs,
    pointer::{self, Projection},
    selector::Labels,
};

/// What the host keeps of an object, and what plugins asked to see of it.
#[derive(Clone, Debug, PartialEq)]
pub struct Reduced {
    pub object: Option<Object>,
    pub extract: Option<Arc<str>>,
}

/// Reduces objects of one kind.
#[derive(Clone, Debug)]
pub struct Reducer {
    native: Option<Native>,
    annotations: Vec<String>,
    fields: BTreeSet<String>,
    extract: Option<Projection>,
}

/// The path of the field at fault, and the cause.
pub type Fault = (String, String);

impl Reducer {
    /// `None` if nobody reads this kind.
    pub fn new(kind: &Kind, needs: &Needs) -> Option<Self> {
        let (native, extract) = (Native::of(kind), needs.pointers(kind).map(Projection::new));
        let annotations: BTreeSet<_> =
            annotation::ALL.into_iter().chain(needs.pod_annotations.iter().map(String::as_str)).collect();
        let fields = match native {
            Some(Native::Pod) => needs.pod_fields.clone(),
            Some(Native::Node) => needs.node_fields.clone(),
            _ => BTreeSet::new(),
        };
        let annotations = annotations.into_iter().map(String::from).collect();
        (native.is_some() || extract.is_some()).then_some(Self { native, annotations, fields, extract })
    }

    pub fn reduce(&self, json: &str) -> Result<(Key, Reduced), Fault> {
        // The API server omits empty values, so only typed files pay for the second attempt.
        self.decode(json, false).or_else(|_| {
            let mut value: Value = serde_json::from_str(json).map_err(|error| (String::new(), error.to_string()))?;
            drop_nulls(&mut value);
            self.decode(&value.to_string(), true)
        })
    }

    fn decode(&self, json: &str, with_path: bool) -> Result<(Key, Reduced), Fault> {
        let whole: Value =
            if self.fields.is_empty() && self.extract.is_none() { Value::Null } else { parse(json, with_path)? };
        let field = |at: &String| Some((at.as_str().into(), pointer::get(&whole, at)?.to_string().into()));
        let fields: Labels = self.fields.iter().filter_map(field).collect();
        let (key, object) = match self.native {
            Some(Native::Pod) => {
                let pod = parse::<WirePod>(json, with_path)?.reduce(&self.annotations, fields);
                (pod.key(), Some(Object::Pod(Arc::new(pod))))
            }
            Some(Native::Node) => {
                let (key, node) = parse::<WireNode>(json, with_path)?.reduce(fields);
                (key, Some(Object::Node(Arc::new(node))))
            }
            Some(native) => parse::<WireSmall>(json, with_path)?.reduce(native),
            None => (parse::<Named>(json, with_path)?.metadata.key(), None),
        };
        if key.name.is_empty() {
            return Err(("metadata.name".into(), "missing".into()));
        }
        let extract = self.extract.as_ref().map(|projection| projection.apply(&whole).to_string().into());
        Ok((key, Reduced { object, extract }))
    }
}

#[derive(Deserialize)]
struct Named<'a> {
    #[serde(borrow, default)]
    metadata: Meta<'a>,
}

fn parse<'a, T: Deserialize<'a>>(json: &'a str, with_path: bool) -> Result<T, Fault> {
    if !with_path {
        return serde_json::from_str(json).map_err(|_| Fault::default());
    }
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(json)).map_err(|error| {
        // The position is within the one object, and would mislead.
        let cause = error.inner().to_string();
        (error.path().to_string(), cause.rsplit_once(" at line ").map_or(&*cause, |(cause, _)| cause).to_owned())
    })
}
