//! The functions that read text: they take only what Kubernetes' would, and constants are tried at once.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, PoisonError},
};

use cel::{
    Context, ExecutionError, IdedExpr, Value,
    common::ast::{CallExpr, EntryExpr, Expr, LiteralValue},
};
use chrono::TimeDelta;
use regex::Regex;
use reseat_sdk::parse_duration;

use crate::{fault::Fault, language::literal};

/// The library's own cannot be replaced. One reads `1month` as a minute, and the other compiles its
/// pattern for each call.
const DURATION: &str = "@duration";
const MATCHES: &str = "@matches";
/// Patterns may come from the pods.
const MOST_PATTERNS: usize = 32;

fn duration(value: Value) -> Result<Value, ExecutionError> {
    let failure = |cause: String| ExecutionError::function_error("duration", cause);
    let text = match value {
        Value::Duration(_) => return Ok(value),
        Value::String(text) => text,
        other => return Err(failure(format!("it takes no {}", other.type_of()))),
    };
    let (sign, length) = text
        .strip_prefix('-')
        .map_or((1, &**text), |length| (-1, length));
    let length = TimeDelta::from_std(parse_duration(length).map_err(failure)?);
    Ok(Value::Duration(
        length.map_err(|error| failure(error.to_string()))? * sign,
    ))
}

pub fn add_functions(context: &mut Context<'_, '_>) -> reseat_sdk::Result {
    context.add_function(DURATION, duration)?;
    let compiled = Mutex::new(BTreeMap::<Arc<String>, Regex>::new());
    context.add_function(MATCHES, move |text: Arc<String>, pattern: Arc<String>| {
        let mut compiled = compiled.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(regex) = compiled.get(&pattern) {
            return Ok(regex.is_match(&text));
        }
        if compiled.len() == MOST_PATTERNS {
            compiled.pop_last();
        }
        let regex = Regex::new(&pattern)
            .map_err(|error| ExecutionError::function_error("matches", error))?;
        Ok(compiled.entry(pattern).or_insert(regex).is_match(&text))
    })?;
    Ok(())
}

/// Has the expression call those functions, and refuses it if one cannot read a constant.
pub fn prepare(expression: &mut IdedExpr, functions: &Context<'_, '_>) -> Result<(), Fault> {
    let parts = match &mut expression.expr {
        Expr::Call(call) => {
            match call.func_name.as_str() {
                "duration" => call.func_name = DURATION.into(),
                "matches" => {
                    call.func_name = MATCHES.into();
                    call.args.splice(..0, call.target.take().map(|text| *text));
                }
                _ => {}
            }
            try_constant(call, functions)?;
            Vec::from_iter(call.target.as_deref_mut().into_iter().chain(&mut call.args))
        }
        Expr::Select(select) => vec![&mut *select.operand],
        Expr::List(list) => list.elements.iter_mut().collect(),
        Expr::Map(map) => {
            Vec::from_iter(
                map.entries
                    .iter_mut()
                    .flat_map(|entry| match &mut entry.expr {
                        EntryExpr::MapEntry(entry) => vec![&mut entry.key, &mut entry.value],
                        EntryExpr::StructField(field) => vec![&mut field.value],
                    }),
            )
        }
        Expr::Comprehension(each) => vec![&mut each.iter_range, &mut each.loop_step],
        Expr::Ident(_) | Expr::Literal(_) | Expr::Struct(_) | Expr::Unspecified => Vec::new(),
    };
    parts
        .into_iter()
        .try_for_each(|part| prepare(part, functions))
}

/// Makes the call with its constant last argument, and a stand-in for whatever else it is given.
fn try_constant(call: &CallExpr, functions: &Context<'_, '_>) -> Result<(), Fault> {
    let Some(constant) = call.args.last().filter(|last| literal(last).is_some()) else {
        return Ok(());
    };
    let node = |expr| IdedExpr { id: 0, expr };
    let calling = |name: &str, target: Option<IdedExpr>, args| {
        let (func_name, target) = (name.into(), target.map(Box::new));
        node(Expr::Call(CallExpr {
            func_name,
            target,
            args,
        }))
    };
    let text = |text: &str| node(Expr::Literal(LiteralValue::String(text.to_owned().into())));
    let (name, constant) = (call.func_name.as_str(), constant.clone());
    let (trial, fix) = match name {
        MATCHES => (
            calling(name, None, vec![text(""), constant]),
            "fix the pattern",
        ),
        DURATION | "quantity" | "timestamp" | "int" | "uint" | "double" | "bool" => {
            (calling(name, None, vec![constant]), "fix the constant")
        }
        _ if name.starts_with("get") => {
            let time = calling("timestamp", None, vec![text("2000-01-01T00:00:00Z")]);
            (
                calling(name, Some(time), vec![constant]),
                "write a zone such as Europe/Berlin",
            )
        }
        _ => return Ok(()),
    };
    match functions.resolve(&trial) {
        Ok(_) => Ok(()),
        Err(ExecutionError::FunctionError { message, .. }) => Err(Fault::new(message, fix)),
        Err(error) => Err(Fault::new(error, fix)),
    }
}
