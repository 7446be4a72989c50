//! Readies a checked expression for the interpreter, and tries its constants at once.

use cel::{
    Context, ExecutionError, IdedExpr,
    common::ast::{CallExpr, EntryExpr, Expr, LiteralValue},
};

use crate::{
    fault::Fault,
    language::{Spelled, literal},
    library,
    macros::{self, call, node},
};

/// Has the expression call the library's functions, and refuses it if one cannot read a constant.
pub fn prepare(expression: &mut IdedExpr, functions: &Context<'_, '_>) -> Result<(), Fault> {
    let parts = match &mut expression.expr {
        Expr::Call(called) => {
            try_constant(&Spelled::of(called), functions)?;
            redirect(called);
            Vec::from_iter(
                called
                    .target
                    .as_deref_mut()
                    .into_iter()
                    .chain(&mut called.args),
            )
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
        Expr::Comprehension(each) => {
            macros::to_one_variable(each);
            vec![
                &mut each.iter_range,
                &mut each.accu_init,
                &mut each.loop_step,
                &mut each.result,
            ]
        }
        Expr::Ident(_) | Expr::Literal(_) | Expr::Struct(_) | Expr::Unspecified => Vec::new(),
    };
    parts
        .into_iter()
        .try_for_each(|part| prepare(part, functions))
}

fn redirect(called: &mut CallExpr) {
    let Spelled {
        name, is_method, ..
    } = Spelled::of(called);
    if name == "string" {
        called.args = vec![call("@printable", std::mem::take(&mut called.args))];
    } else if library::has(name) {
        called.func_name = format!("@{name}");
        let receiver = called.target.take().filter(|_| is_method);
        called.args.splice(..0, receiver.map(|receiver| *receiver));
    }
}

/// Makes the call with its constant, and a stand-in for whatever else it is given.
fn try_constant(called: &Spelled<'_>, functions: &Context<'_, '_>) -> Result<(), Fault> {
    const FIX: &str = "fix the constant";
    let text = |text: &str| node(Expr::Literal(LiteralValue::String(text.to_owned().into())));
    let constant = |at: usize| {
        called
            .operands
            .get(at)
            .and_then(|operand| literal(operand))
            .map(text)
    };
    let (trial, fix) = match (called.name, constant(0), constant(1)) {
        ("matches" | "find" | "findAll", _, Some(pattern)) => {
            (call("@matches", [text(""), pattern]), "fix the pattern")
        }
        ("containsIP", _, Some(ip)) => (call("@ip", [ip]), FIX),
        ("containsCIDR", _, Some(cidr)) => (call("@cidr", [cidr]), FIX),
        ("semver", Some(version), _) => {
            let mode = called
                .operands
                .get(1)
                .map(|_| node(Expr::Literal(LiteralValue::Boolean(true.into()))));
            (
                call("@semver", Vec::from_iter([version].into_iter().chain(mode))),
                FIX,
            )
        }
        (name @ ("duration" | "quantity" | "url" | "ip" | "cidr"), Some(text), _) => {
            (call(&format!("@{name}"), [text]), FIX)
        }
        (name @ ("timestamp" | "int" | "uint" | "double" | "bool"), Some(text), _) => {
            (call(name, [text]), FIX)
        }
        (name, _, Some(zone)) if name.starts_with("get") => {
            let trial = CallExpr {
                func_name: name.into(),
                target: Some(call("timestamp", [text("2000-01-01T00:00:00Z")]).into()),
                args: vec![zone],
            };
            (
                node(Expr::Call(trial)),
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
