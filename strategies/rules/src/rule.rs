//! Compiles an expression, with every check that needs no cluster.

use std::sync::Arc;

use cel::{Context, Env, IdedExpr, extensions};
use reseat_sdk::{Result, Setup};

use crate::{
    fault::Fault,
    library, macros,
    prepare::prepare,
    reads::{self, Reads},
    type_check,
};

const MAX_BYTES: usize = 16 << 10;
const MAX_DEPTH: u16 = 48;

/// A checked expression.
pub struct Rule {
    pub(crate) expression: IdedExpr,
    pub(crate) reads: Reads,
}

pub(crate) fn environment() -> Result<Env> {
    let mut environment = Env::stdlib();
    environment.add_extension(extensions::strings)?;
    environment.add_extension(extensions::lists)?;
    library::add_overloads(&mut environment)?;
    macros::add_to(&mut environment)?;
    Ok(environment)
}

/// With Kubernetes' libraries.
pub(crate) fn functions() -> Result<Context<'static, 'static>> {
    let mut context = Context::with_env(Arc::new(environment()?));
    library::add_functions(&mut context)?;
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
        prepare(&mut expression, &functions)?;
        Ok(Self { expression, reads })
    }

    /// For an expression that [`Self::configure`] has passed.
    pub fn new(source: &str) -> Result<Self> {
        Ok(Self::check(source).map_err(|fault| fault.cause)?)
    }

    /// Refuses the argument `key` if its expression is faulty, and else asks for the fields that it reads.
    pub fn configure(key: &str, source: &str, setup: &mut Setup) {
        let Reads {
            of_pod,
            of_node,
            of_namespace,
            ..
        } = match Self::check(source) {
            Ok(rule) => rule.reads,
            Err(fault) => return setup.refuse(key, fault.cause, fault.fix),
        };
        if !of_pod.is_empty() {
            setup.need_pod_view(&of_pod);
        }
        if !of_node.is_empty() {
            setup.need_node_view(&of_node);
        }
        if !of_namespace.is_empty() {
            let pointers = Vec::from_iter(of_namespace.iter().map(String::as_str));
            setup.need_objects("v1", "Namespace", &pointers);
        }
    }

    /// Whether it looks at `node`.
    pub fn reads_node(&self) -> bool {
        !self.reads.of_node.is_empty()
    }
}
