//! Compiles an expression, with every check that needs no cluster.

use std::sync::Arc;

use cel::{Context, Env, ExecutionError, IdedExpr, extensions, extractors::This};
use reseat_sdk::{Result, Setup, parse_quantity};

use crate::{
    fault::Fault,
    reads::{self, Reads},
    strict, type_check,
};

const MAX_BYTES: usize = 16 << 10;
const MAX_DEPTH: u16 = 48;

/// A checked expression.
pub struct Rule {
    pub(crate) expression: IdedExpr,
    pub(crate) reads: Reads,
}

fn environment() -> Result<Env> {
    let mut environment = Env::stdlib();
    environment.add_extension(extensions::strings)?;
    environment.add_extension(extensions::lists)?;
    Ok(environment)
}

/// With Kubernetes' functions for quantities, which are plain numbers here.
pub(crate) fn functions() -> Result<Context<'static, 'static>> {
    let mut context = Context::with_env(Arc::new(environment()?));
    context.add_function("quantity", |text: Arc<String>| {
        parse_quantity(&text).map_err(|cause| ExecutionError::function_error("quantity", cause))
    })?;
    context.add_function("isQuantity", |text: Arc<String>| {
        parse_quantity(&text).is_ok()
    })?;
    context.add_function("compareTo", |This(a): This<f64>, b: f64| {
        a.total_cmp(&b) as i64
    })?;
    context.add_function("isGreaterThan", |This(a): This<f64>, b: f64| a > b)?;
    context.add_function("isLessThan", |This(a): This<f64>, b: f64| a < b)?;
    context.add_function("isInteger", |This(a): This<f64>| a.fract() == 0.0)?;
    context.add_function("asInteger", |This(a): This<f64>| {
        if a.fract() == 0.0 {
            Ok(a as i64)
        } else {
            Err(ExecutionError::function_error(
                "asInteger",
                "not a whole number",
            ))
        }
    })?;
    context.add_function("asApproximateFloat", |This(a): This<f64>| a)?;
    strict::add_functions(&mut context)?;
    Ok(context)
}

fn syntax_fault(source: &str, errors: &cel::ParseErrors) -> Fault {
    let Some(error) = errors.errors.first() else {
        return Fault {
            cause: errors.to_string(),
            fix: String::new(),
        };
    };
    let (line, column) = error.pos;
    let text = source
        .lines()
        .nth(usize::try_from(line - 1).unwrap_or(0))
        .unwrap_or_default();
    let rest: String = text
        .chars()
        .skip(usize::try_from(column - 1).unwrap_or(0))
        .take(24)
        .collect();
    Fault {
        cause: format!("line {line}, column {column}: {}", error.msg),
        fix: if rest.is_empty() {
            "complete the expression".into()
        } else {
            format!("look at `{rest}`")
        },
    }
}

impl Rule {
    fn check(source: &str) -> std::result::Result<Self, Fault> {
        if source.len() > MAX_BYTES {
            return Err(Fault::new(
                format!("has more than {MAX_BYTES} bytes"),
                "split it over several profiles",
            ));
        }
        let parser = environment()
            .map_err(|error| Fault::new(error, ""))?
            .parser();
        let parsed = parser.max_recursion_depth(MAX_DEPTH).parse(source);
        let mut expression = parsed.map_err(|errors| syntax_fault(source, &errors))?;
        let reads = reads::find(&expression)?;
        type_check::check(&expression)?;
        let functions = functions().map_err(|error| Fault::new(error, ""))?;
        strict::prepare(&mut expression, &functions)?;
        Ok(Self { expression, reads })
    }

    /// For an expression that [`Self::configure`] has passed.
    pub fn new(source: &str) -> Result<Self> {
        Ok(Self::check(source).map_err(|fault| fault.cause)?)
    }

    /// Refuses the argument `key` if its expression is faulty, and else asks for the fields that it reads.
    pub fn configure(key: &str, source: &str, setup: &mut Setup) {
        let Reads { of_pod, of_node } = match Self::check(source) {
            Ok(rule) => rule.reads,
            Err(fault) => return setup.refuse(key, fault.cause, fault.fix),
        };
        if !of_pod.is_empty() {
            setup.need_pod_view(&of_pod);
        }
        if !of_node.is_empty() {
            setup.need_node_view(&of_node);
        }
    }

    /// Whether it looks at `node`.
    pub fn reads_node(&self) -> bool {
        !self.reads.of_node.is_empty()
    }
}
