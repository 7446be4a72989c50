//! Lists and sets, and what comprehensions with two variables need.

use std::{cmp::Ordering, sync::Arc};

use cel::{
    DeclarationError, Env, ExecutionError, Value,
    common::{
        types::{DYN_TYPE, LIST_TYPE},
        value::CowVal,
    },
    objects::{Map, OptionalValue},
};

use super::outcome::{Outcome, mismatch};

pub const NAMES: &str = "entries first isSorted last max merge min optional.unwrap sets.contains sets.equivalent \
    sets.intersects sum unwrapOpt";

fn order(a: &Value, b: &Value) -> Result<Ordering, String> {
    match (a, b) {
        (Value::Bytes(a), Value::Bytes(b)) => Ok(a.cmp(b)),
        _ => a
            .partial_cmp(b)
            .ok_or_else(|| format!("a {} and a {} have no order", a.type_of(), b.type_of())),
    }
}

fn extreme(list: &[Value], wanted: Ordering) -> Outcome {
    let first = list.first().ok_or("the list is empty")?;
    let best = list.iter().try_fold(first, |best, next| {
        order(next, best).map(|found| if found == wanted { next } else { best })
    });
    best.cloned()
}

fn sum(list: &[Value]) -> Outcome {
    let is_amount = |value: &Value| {
        matches!(
            value,
            Value::Int(_) | Value::UInt(_) | Value::Float(_) | Value::Duration(_)
        )
    };
    let mut all = list.iter().cloned();
    let first = all.next().unwrap_or(Value::Int(0));
    if !is_amount(&first) {
        return mismatch(&[first]);
    }
    all.try_fold(first, |sum, next| {
        (sum + next).map_err(|error| error.to_string())
    })
}

fn optional(value: Option<&Value>) -> Value {
    Value::Opaque(Arc::new(
        value
            .cloned()
            .map_or(OptionalValue::none(), OptionalValue::of),
    ))
}

fn present(list: &[Value]) -> Outcome {
    let optionals: Result<Vec<_>, _> = list.iter().map(<&OptionalValue>::try_from).collect();
    let optionals = optionals.map_err(|error| error.to_string())?;
    Ok(Vec::from_iter(optionals.into_iter().filter_map(|one| one.value().cloned())).into())
}

fn merge(a: &Map, b: &Map) -> Outcome {
    let mut merged = (*a.map).clone();
    for (key, value) in b.map.iter() {
        if merged.insert(key.clone(), value.clone()).is_some() {
            return Err(format!("the key {key} is made twice"));
        }
    }
    Ok(Value::Map(Map { map: merged.into() }))
}

pub fn call(name: &str, operands: &[Value]) -> Outcome {
    use Value::List;
    let has_all = |a: &[Value], b: &[Value]| b.iter().all(|value| a.contains(value));
    let pair = |key: Value, value: &Value| Value::from(vec![key, value.clone()]);
    Ok(match (name, operands) {
        ("entries", [List(list)]) => Vec::from_iter(
            (0..)
                .zip(list.iter())
                .map(|(at, value)| pair(Value::Int(at), value)),
        )
        .into(),
        ("entries", [Value::Map(map)]) => {
            let mut entries = Vec::from_iter(map.map.iter());
            entries.sort_by_key(|(key, _)| *key);
            Vec::from_iter(
                entries
                    .into_iter()
                    .map(|(key, value)| pair(key.into(), value)),
            )
            .into()
        }
        ("merge", [Value::Map(a), Value::Map(b)]) => merge(a, b)?,
        ("first", [List(list)]) => optional(list.first()),
        ("last", [List(list)]) => optional(list.last()),
        ("optional.unwrap" | "unwrapOpt", [List(list)]) => present(list)?,
        ("isSorted", [List(list)]) => {
            let orders: Result<Vec<_>, _> =
                list.array_windows().map(|[a, b]| order(a, b)).collect();
            orders?.into_iter().all(Ordering::is_le).into()
        }
        ("min", [List(list)]) => extreme(list, Ordering::Less)?,
        ("max", [List(list)]) => extreme(list, Ordering::Greater)?,
        ("sum", [List(list)]) => sum(list)?,
        ("sets.contains", [List(a), List(b)]) => has_all(a, b).into(),
        ("sets.equivalent", [List(a), List(b)]) => (has_all(a, b) && has_all(b, a)).into(),
        ("sets.intersects", [List(a), List(b)]) => b.iter().any(|value| a.contains(value)).into(),
        _ => return mismatch(operands),
    })
}

fn index_of<'b, 'v, const IS_LAST: bool>(
    operands: Vec<CowVal<'b, 'v>>,
) -> Result<CowVal<'b, 'v>, ExecutionError> {
    let values: Result<Vec<_>, _> = operands
        .iter()
        .map(|value| Value::try_from(value.as_ref()))
        .collect();
    let found = match &values?[..] {
        [Value::List(list), wanted] if IS_LAST => list.iter().rposition(|value| value == wanted),
        [Value::List(list), wanted] => list.iter().position(|value| value == wanted),
        _ => {
            return Err(ExecutionError::function_error(
                "indexOf",
                "it takes a list and an element",
            ));
        }
    };
    Ok(CowVal::Owned(
        Value::Int(found.map_or(-1, |at| at as i64)).try_into()?,
    ))
}

/// Those whose names the interpreter has for strings.
pub fn add_overloads(environment: &mut Env) -> Result<(), DeclarationError> {
    environment.add_member_overload(
        "indexOf",
        "list_index_of",
        LIST_TYPE,
        vec![DYN_TYPE],
        index_of::<false>,
    )?;
    environment.add_member_overload(
        "lastIndexOf",
        "list_last_index_of",
        LIST_TYPE,
        vec![DYN_TYPE],
        index_of::<true>,
    )
}
