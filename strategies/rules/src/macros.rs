//! `cel.bind` and the comprehensions with two variables, which the interpreter lacks.

use cel::{
    DeclarationError, Env, IdedExpr, ParseError,
    common::ast::{
        CallExpr, ComprehensionExpr, EntryExpr, Expr, IdedEntryExpr, ListExpr, LiteralValue,
        MapEntryExpr, MapExpr, operators as op,
    },
    parser::{Macro, MacroExprHelper},
};

use crate::language::UNUSED;

const RESULT: &str = "@result";
const ENTRY: &str = "@entry";
/// Gives a list's or a map's pairs of key and value.
pub const ENTRIES: &str = "@entries";
/// Joins two maps, which must have no key in common.
pub const MERGE: &str = "@merge";

pub fn node(expr: Expr) -> IdedExpr {
    IdedExpr { id: 0, expr }
}

pub fn call(name: &str, args: impl Into<Vec<IdedExpr>>) -> IdedExpr {
    node(Expr::Call(CallExpr {
        func_name: name.into(),
        target: None,
        args: args.into(),
    }))
}

fn variable(name: &str) -> IdedExpr {
    node(Expr::Ident(name.into()))
}

fn truth(value: bool) -> IdedExpr {
    node(Expr::Literal(LiteralValue::Boolean(value.into())))
}

fn int(value: i64) -> IdedExpr {
    node(Expr::Literal(LiteralValue::Int(value.into())))
}

fn list(elements: Vec<IdedExpr>) -> IdedExpr {
    node(Expr::List(ListExpr::new(elements)))
}

fn bind(name: &str, value: IdedExpr, result: IdedExpr) -> IdedExpr {
    node(Expr::Comprehension(Box::new(ComprehensionExpr {
        iter_range: list(Vec::new()),
        iter_var: UNUSED.into(),
        iter_var2: None,
        accu_var: name.into(),
        accu_init: value,
        loop_cond: truth(false),
        loop_step: variable(name),
        result,
    })))
}

fn name_of(helper: &MacroExprHelper<'_>, argument: &IdedExpr) -> Result<String, ParseError> {
    match &argument.expr {
        Expr::Ident(name) => Ok(name.clone()),
        _ => Err(helper.new_error(argument.id, "a variable must be a simple name")),
    }
}

/// `rest` is the condition or the result, or a condition and the result.
fn with_two_variables(
    function: &str,
    range: IdedExpr,
    [key, value]: [String; 2],
    mut rest: Vec<IdedExpr>,
) -> IdedExpr {
    let (last, mut filter) = (rest.pop().unwrap_or_default(), rest.pop());
    let so_far = || variable(RESULT);
    let map = |entries| node(Expr::Map(MapExpr { entries }));
    let (mut loop_cond, mut result) = (truth(true), so_far());
    let (accu_init, step) = match function {
        "all" => {
            loop_cond = call(op::NOT_STRICTLY_FALSE, [so_far()]);
            (truth(true), call(op::LOGICAL_AND, [so_far(), last]))
        }
        "exists" => {
            loop_cond = call(op::NOT_STRICTLY_FALSE, [call(op::LOGICAL_NOT, [so_far()])]);
            (truth(false), call(op::LOGICAL_OR, [so_far(), last]))
        }
        "transformList" => (
            list(Vec::new()),
            call(op::ADD, [so_far(), list(vec![last])]),
        ),
        "transformMap" => {
            let entry = EntryExpr::MapEntry(MapEntryExpr {
                key: variable(&key),
                value: last,
                optional: false,
            });
            let one = map(vec![IdedEntryExpr { id: 0, expr: entry }]);
            (map(Vec::new()), call(MERGE, [so_far(), one]))
        }
        "transformMapEntry" => (map(Vec::new()), call(MERGE, [so_far(), last])),
        _ => {
            (filter, result) = (Some(last), call(op::EQUALS, [so_far(), int(1)]));
            (int(0), call(op::ADD, [so_far(), int(1)]))
        }
    };
    node(Expr::Comprehension(Box::new(ComprehensionExpr {
        iter_range: range,
        iter_var: key,
        iter_var2: Some(value),
        accu_var: RESULT.into(),
        accu_init,
        loop_cond,
        loop_step: match filter {
            Some(condition) => call(op::CONDITIONAL, [condition, step, so_far()]),
            None => step,
        },
        result,
    })))
}

pub fn add_to(environment: &mut Env) -> Result<(), DeclarationError> {
    environment.add_macro(Macro::receiver("bind", 3, |helper, target, args| {
        if target
            .as_ref()
            .is_none_or(|target| target.expr != variable("cel").expr)
        {
            return Ok(None);
        }
        let name = name_of(helper, &args[0])?;
        Ok(Some(bind(&name, args.remove(1), args.remove(1))))
    }))?;
    let tests = ["all", "exists", "existsOne", "exists_one"].map(|function| (function, 3));
    let transforms = ["transformList", "transformMap", "transformMapEntry"].into_iter();
    for (function, arity) in transforms
        .flat_map(|name| [(name, 3), (name, 4)])
        .chain(tests)
    {
        environment.add_macro(Macro::receiver(
            function,
            arity,
            move |helper, target, args| {
                let names = [name_of(helper, &args[0])?, name_of(helper, &args[1])?];
                if names[0] == names[1] {
                    return Err(helper.new_error(args[1].id, "the two variables must differ"));
                }
                let range = target.take().unwrap_or_default();
                Ok(Some(with_two_variables(
                    function,
                    range,
                    names,
                    args.split_off(2),
                )))
            },
        ))?;
    }
    Ok(())
}

/// Rewrites one with two variables, once it has been checked, as one over pairs.
pub fn to_one_variable(comprehension: &mut ComprehensionExpr) {
    let Some(value) = comprehension.iter_var2.take() else {
        return;
    };
    let key = std::mem::replace(&mut comprehension.iter_var, ENTRY.into());
    comprehension.iter_range = call(ENTRIES, [std::mem::take(&mut comprehension.iter_range)]);
    // The interpreter knows `all` and `exists` by their operator, and lets a later element outweigh an error.
    let is_logical =
        |step: &CallExpr| [op::LOGICAL_AND, op::LOGICAL_OR].contains(&&*step.func_name);
    let wrap = |body: &mut IdedExpr| {
        let part = |at| call(op::INDEX, [variable(ENTRY), int(at)]);
        *body = bind(&key, part(0), bind(&value, part(1), std::mem::take(body)));
    };
    match &mut comprehension.loop_step.expr {
        Expr::Call(step) if is_logical(step) => wrap(&mut step.args[1]),
        _ => wrap(&mut comprehension.loop_step),
    }
}
