//! What the library's functions have in common.

use std::sync::Arc;

use cel::{Value, objects::Opaque};

/// A function's result, or why it has none.
pub type Outcome = Result<Value, String>;

/// For operands that a function has no overload for.
pub fn mismatch(operands: &[Value]) -> Outcome {
    let types = Vec::from_iter(operands.iter().map(|value| value.type_of().to_string()));
    Err(format!("it takes no ({})", types.join(", ")))
}

/// A value of one of Kubernetes' own types.
#[derive(Debug, PartialEq, Eq)]
struct Own<T>(T);

impl<T: std::fmt::Debug + Eq + Send + Sync + 'static> Opaque for Own<T> {
    fn runtime_type_name(&self) -> &str {
        std::any::type_name::<T>()
    }
}

pub fn wrap<T: std::fmt::Debug + Eq + Send + Sync + 'static>(value: T) -> Value {
    Value::Opaque(Arc::new(Own(value)))
}

pub fn unwrap<T: 'static>(value: &Value) -> Option<&T> {
    match value {
        Value::Opaque(opaque) => opaque.downcast_ref().map(|Own(value)| value),
        _ => None,
    }
}

/// What `compareTo`, `isGreaterThan` or `isLessThan` makes of an order.
pub fn compared(function: &str, order: std::cmp::Ordering) -> Value {
    match function {
        "isGreaterThan" => order.is_gt().into(),
        "isLessThan" => order.is_lt().into(),
        _ => Value::Int(order as i64),
    }
}
