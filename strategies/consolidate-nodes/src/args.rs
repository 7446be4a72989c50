//! The arguments of ConsolidateNodes.

use reseat_sdk::{Nodes, Result, Setup};
use schemars::JsonSchema;
use serde::Deserialize;

/// In the public GPU trace that the project measures with, a cluster has about this many cores for each GPU.
const CORES_FOR_A_GPU: f64 = 20.0;

fn annotation_pointer(key: &str) -> String {
    format!(
        "/metadata/annotations/{}",
        key.replace('~', "~0").replace('/', "~1")
    )
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
pub enum Measure {
    /// Every node is worth the same.
    Count,
    /// Its cores, and 20 for each GPU.
    Size,
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum Cost {
    Measure(Measure),
    /// A price in this label of each node.
    Label {
        label: String,
    },
    /// A price in this annotation of each node.
    Annotation {
        annotation: String,
    },
}

/// An annotation's value, which a typed snapshot may have without quotes.
#[derive(Deserialize)]
#[serde(untagged)]
enum Price {
    Text(String),
    Number(f64),
    Other(serde::de::IgnoredAny),
}

impl Price {
    fn text(self) -> String {
        match self {
            Self::Text(text) => text,
            Self::Number(number) => number.to_string(),
            Self::Other(_) => String::new(),
        }
    }
}

impl Cost {
    pub fn configure(&self, setup: &mut Setup) {
        if let Self::Annotation { annotation } = self {
            setup.need_node_field(&annotation_pointer(annotation));
        }
    }

    pub fn is_price(&self) -> bool {
        !matches!(self, Self::Measure(_))
    }

    /// What freeing each node saves. `None` for a node without a price that can be read.
    pub fn of(&self, nodes: &Nodes) -> Result<Vec<Option<f64>>> {
        let price = |text: Option<String>| {
            text?
                .trim()
                .parse()
                .ok()
                .filter(|price: &f64| price.is_finite() && *price >= 0.0)
        };
        Ok(match self {
            Self::Measure(Measure::Count) => vec![Some(1.0); nodes.len()],
            Self::Measure(Measure::Size) => {
                let both = nodes.gpus().into_iter().zip(nodes.allocatable("cpu"));
                Vec::from_iter(both.map(|(gpus, millicores)| {
                    Some(CORES_FOR_A_GPU * gpus.all as f64 + 0.001 * millicores.unwrap_or(0) as f64)
                }))
            }
            Self::Label { label } => nodes.label(label).into_iter().map(price).collect(),
            Self::Annotation { annotation } => {
                let values = nodes.field::<Price>(&annotation_pointer(annotation))?;
                values
                    .into_iter()
                    .map(|value| price(value.map(Price::text)))
                    .collect()
            }
        })
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum Share {
    Count(u32),
    Percent(#[schemars(regex(pattern = r"^(100|[1-9]?[0-9])%$|^[0-9]{1,6}$"))] String),
}

impl Share {
    /// A percentage rounds up.
    pub fn of(&self, nodes: usize) -> usize {
        match self {
            Self::Count(count) => *count as usize,
            Self::Percent(text) => match text.strip_suffix('%') {
                Some(percent) => (nodes * percent.parse().unwrap_or(0)).div_ceil(100),
                None => text.parse().unwrap_or(0),
            },
        }
    }
}
