//! The types of an expression's values, as far as they are known before it runs.

use std::fmt;

use crate::shapes::Shape;

#[derive(Clone, Debug, PartialEq)]
pub enum Type {
    /// Known only when it runs.
    Dyn,
    Bool,
    Int,
    Uint,
    /// Also what `quantity` gives.
    Double,
    String,
    /// A field such as `requests.memory`, which is text until `quantity` reads it.
    QuantityText,
    Bytes,
    Timestamp,
    Duration,
    List(Box<Type>),
    /// With the type of its keys and that of its values.
    Map(Box<Type>, Box<Type>),
    Object(Shape),
    Optional(Box<Type>),
    /// One of Kubernetes' own, such as `semver`.
    Opaque(&'static str),
}

impl Type {
    pub fn of(shape: Shape) -> Self {
        match (shape.name(), shape.element(), shape.value()) {
            (_, Some(element), _) => Self::list(Self::of(element)),
            (_, _, Some(value)) => Self::Map(Self::String.into(), Self::of(value).into()),
            ("string", ..) => Self::String,
            ("integer", ..) => Self::Int,
            ("boolean", ..) => Self::Bool,
            ("Quantity", ..) => Self::QuantityText,
            ("Time", ..) => Self::Timestamp,
            _ if shape.is_composite() => Self::Object(shape),
            _ => Self::Dyn,
        }
    }

    pub fn list(element: Self) -> Self {
        Self::List(element.into())
    }

    pub fn optional(value: Self) -> Self {
        match value {
            Self::Optional(_) => value,
            _ => Self::Optional(value.into()),
        }
    }

    pub fn is_number(&self) -> bool {
        matches!(self, Self::Int | Self::Uint | Self::Double)
    }

    /// The type of a value that is of one of the two. `None` if no two such values can be equal.
    pub fn join(&self, other: &Self) -> Option<Self> {
        use Type::*;
        Some(match (self, other) {
            _ if self == other => self.clone(),
            (Dyn, _) | (_, Dyn) | (Object(_), Object(_)) => Dyn,
            _ if self.is_number() && other.is_number() => Dyn,
            (String, QuantityText) | (QuantityText, String) => QuantityText,
            (Object(shape), Map(..)) | (Map(..), Object(shape)) => Object(*shape),
            // An empty list or map, as a default often is, takes after the other.
            (List(a), List(b)) => List(a.known_of(b)?.into()),
            (Map(key, a), Map(other_key, b)) => {
                Map(key.known_of(other_key)?.into(), a.known_of(b)?.into())
            }
            (Optional(a), Optional(b)) => Optional(a.known_of(b)?.into()),
            _ => return None,
        })
    }

    fn known_of(&self, other: &Self) -> Option<Self> {
        match (self, other) {
            (Self::Dyn, known) | (known, Self::Dyn) => Some(known.clone()),
            _ => self.join(other),
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::QuantityText => f.write_str("string (a quantity)"),
            Self::List(element) => write!(f, "list({element})"),
            Self::Map(key, value) => write!(f, "map({key}, {value})"),
            Self::Object(shape) => f.write_str(shape.name()),
            Self::Optional(value) => write!(f, "optional({value})"),
            Self::Opaque(name) => f.write_str(name),
            plain => f.write_str(&format!("{plain:?}").to_lowercase()),
        }
    }
}
