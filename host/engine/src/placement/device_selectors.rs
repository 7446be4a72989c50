//! Evaluates the CEL expressions by which claims and classes choose devices.

use std::{collections::HashMap, sync::Arc};

use cel::{Context, ExecutionError, IdedExpr, Value, extractors::This, parser::Parser};

use crate::{
    base::{quantity::Quantity, text::Text},
    object::{Attribute, DeviceTraits},
};

/// Real selectors are a line or two. These bound the parser's work and its stack.
const MAX_LENGTH: usize = 1024;
const MAX_DEPTH: u16 = 12;

/// The operators and functions that mean here what they mean to Kubernetes, and take little time.
/// Every loop needs one that is not listed.
const KNOWN: [&str; 22] = [
    "_==_",
    "_!=_",
    "_<_",
    "_<=_",
    "_>_",
    "_>=_",
    "_&&_",
    "_||_",
    "!_",
    "-_",
    "_?_:_",
    "_[_]",
    "@in",
    "size",
    "contains",
    "startsWith",
    "endsWith",
    "matches",
    "quantity",
    "compareTo",
    "isGreaterThan",
    "isLessThan",
];

/// Expressions, all of which a device must meet.
pub struct Selection {
    programs: Vec<IdedExpr>,
    functions: Context<'static, 'static>,
}

impl Selection {
    /// `None` if one of them cannot be judged.
    pub fn new<'a>(expressions: impl Iterator<Item = &'a Text>) -> Option<Self> {
        let programs = expressions
            .map(|expression| compile(expression))
            .collect::<Option<_>>()?;
        let mut functions = Context::default();
        functions.add_function("quantity", quantity).ok()?;
        functions
            .add_function("compareTo", |This(a): This<f64>, b: f64| {
                a.total_cmp(&b) as i64
            })
            .ok()?;
        functions
            .add_function("isGreaterThan", |This(a): This<f64>, b: f64| a > b)
            .ok()?;
        functions
            .add_function("isLessThan", |This(a): This<f64>, b: f64| a < b)
            .ok()?;
        Some(Self {
            programs,
            functions,
        })
    }

    /// `None` if an expression fails on this device.
    pub fn matches(&self, driver: &str, traits: &DeviceTraits) -> Option<bool> {
        let attributes = traits
            .attributes
            .iter()
            .map(|(name, value)| (name, attribute(value)));
        let capacity = traits
            .capacity
            .iter()
            .map(|(name, amount)| (name, number(*amount)));
        let device = HashMap::from([
            ("driver", Value::from(driver)),
            ("attributes", by_domain(driver, attributes)),
            ("capacity", by_domain(driver, capacity)),
        ]);
        let mut scope = self.functions.new_inner_scope();
        scope.add_variable_from_value("device", device);
        for program in &self.programs {
            match scope.resolve(program) {
                Ok(Value::Bool(true)) => {}
                Ok(Value::Bool(false)) => return Some(false),
                Ok(_) | Err(_) => return None,
            }
        }
        Some(true)
    }
}

fn compile(expression: &str) -> Option<IdedExpr> {
    if expression.len() > MAX_LENGTH {
        return None;
    }
    let program = Parser::new()
        .max_recursion_depth(MAX_DEPTH)
        .parse(expression)
        .ok()?;
    let is_known = program
        .references()
        .functions()
        .iter()
        .all(|function| KNOWN.contains(function));
    is_known.then_some(program)
}

fn number(quantity: Quantity) -> Value {
    Value::Float(quantity.0 as f64)
}

fn quantity(text: Arc<String>) -> Result<Value, ExecutionError> {
    text.parse()
        .map(number)
        .map_err(|cause| ExecutionError::function_error("quantity", cause))
}

fn attribute(value: &Attribute) -> Value {
    let text = value.string.as_ref().or(value.version.as_ref());
    (value.int.map(Value::Int))
        .or(value.bool.map(Value::Bool))
        .or(text.map(|text| text.as_str().into()))
        .unwrap_or(Value::Null)
}

/// A name without a domain is in the driver's.
fn by_domain<'a>(driver: &'a str, values: impl Iterator<Item = (&'a Text, Value)>) -> Value {
    let mut domains = HashMap::from([(driver, HashMap::new())]);
    for (name, value) in values {
        let (domain, name) = name.split_once('/').unwrap_or((driver, name));
        domains.entry(domain).or_default().insert(name, value);
    }
    domains.into()
}
