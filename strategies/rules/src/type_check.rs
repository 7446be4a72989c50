//! Refuses an expression whose types say that it cannot mean what it seems to.
//!
//! The interpreter would not: it finds a string unequal to `true`, and orders `64Mi` after `4Gi`.

use cel::{
    IdedExpr,
    common::ast::{CallExpr, ComprehensionExpr, EntryExpr, Expr, LiteralValue, operators as op},
};

use crate::{
    fault::Fault,
    language::{Spelled, literal},
    overloads,
    shapes::Shape,
    types::Type,
};

type Checked = Result<Type, Fault>;

const AS_QUANTITY: &str = "compare amounts, as in quantity(a).isGreaterThan(quantity('4Gi'))";

/// For an expression whose names all exist.
pub fn check(expression: &IdedExpr) -> Result<(), Fault> {
    let mut scope = Scope(vec![
        ("pod".into(), Type::of(Shape::POD)),
        ("object".into(), Type::of(Shape::POD)),
        ("node".into(), Type::of(Shape::NODE)),
        ("namespaceObject".into(), Type::of(Shape::NAMESPACE)),
        ("now".into(), Type::Timestamp),
    ]);
    expect(
        "the expression must give",
        &scope.type_of(expression)?,
        &Type::Bool,
    )
}

fn advice(a: &Type, b: &Type) -> &'static str {
    let has = |wanted: fn(&Type) -> bool| wanted(a) || wanted(b);
    if has(|found| matches!(found, Type::Optional(_))) {
        "give it a default with .orValue(...)"
    } else if has(|found| *found == Type::QuantityText) {
        AS_QUANTITY
    } else if has(|found| *found == Type::String) {
        "write text in quotes, as in 'true', or convert it with int(), timestamp() or duration()"
    } else {
        "convert one of them"
    }
}

fn expect(what: &str, found: &Type, wanted: &Type) -> Result<(), Fault> {
    match found.join(wanted) {
        Some(_) => Ok(()),
        None => Err(Fault::new(
            format!("{what} a {wanted}, and has a {found}"),
            advice(found, wanted),
        )),
    }
}

fn alike(what: &str, a: &Type, b: &Type) -> Checked {
    (a.join(b)).ok_or_else(|| Fault::new(format!("{what} has a {a} and a {b}"), advice(a, b)))
}

/// As the API server writes a quantity: whole, and in the largest unit that it can.
fn is_canonical(text: &str) -> bool {
    let (number, unit) = text.split_at(
        text.find(|c: char| !c.is_ascii_digit())
            .unwrap_or(text.len()),
    );
    let step = match unit {
        "" | "m" | "k" | "M" | "G" | "T" | "P" => 1000,
        "Ki" | "Mi" | "Gi" | "Ti" | "Pi" => 1024,
        _ => return false,
    };
    text.is_empty() || text == "0" || number.parse::<u64>().is_ok_and(|number| number % step != 0)
}

/// The variables, the innermost last.
struct Scope(Vec<(String, Type)>);

impl Scope {
    fn type_of(&mut self, expression: &IdedExpr) -> Checked {
        Ok(match &expression.expr {
            Expr::Literal(LiteralValue::Boolean(_)) => Type::Bool,
            Expr::Literal(LiteralValue::Bytes(_)) => Type::Bytes,
            Expr::Literal(LiteralValue::Double(_)) => Type::Double,
            Expr::Literal(LiteralValue::Int(_)) => Type::Int,
            Expr::Literal(LiteralValue::UInt(_)) => Type::Uint,
            Expr::Literal(LiteralValue::String(_)) => Type::String,
            Expr::Literal(LiteralValue::Null) | Expr::Struct(_) | Expr::Unspecified => Type::Dyn,
            Expr::Ident(name) => {
                let found = self.0.iter().rfind(|(known, _)| known == name);
                found.map_or(Type::Dyn, |(_, found)| found.clone())
            }
            Expr::Select(select) => {
                let field = field(&self.type_of(&select.operand)?, &select.field)?;
                if select.test { Type::Bool } else { field }
            }
            Expr::List(list) if list.optional_indices.is_empty() => {
                Type::list(self.common(&list.elements)?)
            }
            Expr::List(list) => self.common(&list.elements).map(|_| Type::list(Type::Dyn))?,
            Expr::Map(map) => {
                let entries = map.entries.iter().filter_map(|entry| match &entry.expr {
                    EntryExpr::MapEntry(entry) if !entry.optional => {
                        Some((&entry.key, &entry.value))
                    }
                    _ => None,
                });
                let (keys, values): (Vec<_>, Vec<_>) = entries.unzip();
                Type::Map(self.common(keys)?.into(), self.common(values)?.into())
            }
            Expr::Comprehension(comprehension) => self.comprehension(comprehension)?,
            Expr::Call(call) => self.call(call)?,
        })
    }

    /// A literal may mix types.
    fn common<'a>(&mut self, all: impl IntoIterator<Item = &'a IdedExpr>) -> Checked {
        let types: Result<Vec<_>, _> = all.into_iter().map(|one| self.type_of(one)).collect();
        let joined = types?
            .into_iter()
            .reduce(|a, b| a.join(&b).unwrap_or(Type::Dyn));
        Ok(joined.unwrap_or(Type::Dyn))
    }

    fn comprehension(&mut self, comprehension: &ComprehensionExpr) -> Checked {
        let second = comprehension.iter_var2.clone();
        let (first, value) = match self.type_of(&comprehension.iter_range)? {
            Type::List(element) if second.is_some() => (Type::Int, *element),
            Type::List(element) => (*element, Type::Dyn),
            Type::Map(key, value) => (*key, *value),
            Type::Dyn | Type::Object(_) => (Type::Dyn, Type::Dyn),
            other => {
                let cause = format!("it goes through the elements of a {other}");
                return Err(Fault::new(cause, advice(&other, &Type::Dyn)));
            }
        };
        let outer = self.0.len();
        let start = self.type_of(&comprehension.accu_init)?;
        self.0.push((comprehension.accu_var.clone(), start));
        self.0.push((comprehension.iter_var.clone(), first));
        self.0.extend(second.map(|name| (name, value)));
        self.0[outer].1 = self.type_of(&comprehension.loop_step)?;
        let result = self.type_of(&comprehension.result);
        self.0.truncate(outer);
        result
    }

    fn call(&mut self, call: &CallExpr) -> Checked {
        let called = Spelled::of(call);
        let operands = &called.operands;
        let types: Result<Vec<_>, _> = operands
            .iter()
            .map(|operand| self.type_of(operand))
            .collect();
        let (name, types) = (called.name, types?);
        let key = || operands.get(1).and_then(|key| literal(key));
        match (name, &types[..]) {
            (op::OPT_SELECT, [of, _]) => field(of, key().unwrap_or_default()).map(Type::optional),
            (op::INDEX, [of, at]) => index(of, at, key()),
            (op::OPT_INDEX, [of, at]) => index(of, at, key()).map(Type::optional),
            (op::EQUALS | op::NOT_EQUALS | op::IN, [a, b]) => {
                let b = match b {
                    Type::List(element) | Type::Map(element, _) if name == op::IN => element,
                    _ if name == op::IN => &Type::Dyn,
                    _ => b,
                };
                let mut texts = operands.iter().filter_map(|operand| literal(operand));
                if alike("a comparison", a, b)? == Type::QuantityText
                    && let Some(text) = texts.find(|text| !is_canonical(text))
                {
                    let cause =
                        format!("it compares a quantity as text, and none is written {text:?}");
                    return Err(Fault::new(cause, AS_QUANTITY));
                }
                Ok(Type::Bool)
            }
            ("orValue", [Type::Optional(value), default]) => alike(name, value, default),
            ("value", [Type::Optional(value)]) => Ok(Type::clone(value)),
            _ if called.is_named() => overloads::result_of(name, called.is_method, &types),
            _ => operator(name, &types),
        }
    }
}

fn field(of: &Type, name: &str) -> Checked {
    match of {
        Type::Optional(value) => field(value, name).map(Type::optional),
        Type::Object(shape) => Ok(shape.under(name).map_or(Type::Dyn, Type::of)),
        Type::Map(_, value) => Ok(Type::clone(value)),
        Type::Dyn => Ok(Type::Dyn),
        _ => Err(Fault::new(
            format!("a {of} has no field {name}"),
            "remove it",
        )),
    }
}

fn index(of: &Type, at: &Type, key: Option<&str>) -> Checked {
    match of {
        Type::Optional(value) => index(value, at, key).map(Type::optional),
        Type::List(element) => {
            expect("an index must be", at, &Type::Int).map(|()| Type::clone(element))
        }
        Type::Map(keys, value) => expect("a key must be", at, keys).map(|()| Type::clone(value)),
        _ => field(of, key.unwrap_or_default()),
    }
}

fn operator(name: &str, types: &[Type]) -> Checked {
    use Type::*;
    let sign = name.trim_matches('_');
    match (name, types) {
        (op::LOGICAL_AND | op::LOGICAL_OR | op::LOGICAL_NOT, _) => {
            let mut all = types.iter();
            all.try_for_each(|found| expect("a condition must be", found, &Bool))
                .map(|()| Bool)
        }
        (op::CONDITIONAL, [condition, a, b]) => {
            expect("a condition must be", condition, &Bool)?;
            Ok(a.join(b).unwrap_or(Dyn))
        }
        (op::LESS | op::LESS_EQUALS | op::GREATER | op::GREATER_EQUALS, [a, b]) => {
            if types.contains(&QuantityText) {
                return Err(Fault::new(
                    format!("{sign} orders a quantity as text"),
                    AS_QUANTITY,
                ));
            }
            match alike("a comparison", a, b)? {
                own @ Opaque(_) => Err(Fault::new(
                    format!("{sign} cannot order a {own}"),
                    "write a.isLessThan(b)",
                )),
                _ => Ok(Bool),
            }
        }
        (op::SUBSTRACT, [Timestamp, Timestamp]) => Ok(Duration),
        (op::ADD | op::SUBSTRACT, [Timestamp, Duration]) | (op::ADD, [Duration, Timestamp]) => {
            Ok(Timestamp)
        }
        (op::ADD, [List(_), List(_)]) => Ok(types[0].join(&types[1]).unwrap_or(Type::list(Dyn))),
        (op::ADD | op::SUBSTRACT | op::MULTIPLY | op::DIVIDE | op::MODULO, [a, b]) => {
            alike(sign, a, b)
        }
        (op::NEGATE, [a]) => Ok(a.clone()),
        _ => Ok(Dyn),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fault(expression: &str) -> Option<String> {
        let parsed = crate::rule::environment()
            .expect("it has no clash")
            .parser()
            .parse(expression);
        check(&parsed.expect("valid CEL"))
            .err()
            .map(|fault| fault.cause)
    }

    #[test]
    fn what_cannot_mean_what_it_says_is_refused() {
        for (expression, cause) in [
            (
                "pod.metadata.annotations['keep'] == true",
                "a string and a bool",
            ),
            (
                "pod.metadata.?labels.?keep.orValue(false)",
                "a string and a bool",
            ),
            (
                "pod.metadata.?labels.?keep == 'yes'",
                "optional(string) and a string",
            ),
            (
                "pod.metadata.?labels.orValue({}).rank != 1",
                "a string and a int",
            ),
            ("pod.metadata.labels.rank in [1, 2]", "a string and a int"),
            ("pod.spec.priority == '0'", "a int and a string"),
            (
                "pod.status.conditions.exists(c, c.status == true)",
                "a string and a bool",
            ),
            (
                "pod.spec.containers.map(c, c.name).exists(n, n == 1)",
                "a string and a int",
            ),
            (
                "pod.spec.containers.filter(c, true)[0].stdin == 'true'",
                "a bool and a string",
            ),
            ("pod.spec.containers.exists(c, c.name)", "must be a bool"),
            (
                "node.status.allocatable.memory > '4Gi'",
                "orders a quantity as text",
            ),
            (
                "node.status.?allocatable.?cpu.orValue('0') <= '8'",
                "orders a quantity as text",
            ),
            ("node.status.allocatable.cpu == '0.5'", "none is written"),
            (
                "node.status.allocatable.memory == '1024Mi'",
                "none is written",
            ),
            (
                "node.status.allocatable.pods == 110",
                "(a quantity) and a int",
            ),
            (
                "quantity(node.status.allocatable.cpu).isLessThan('4')",
                "isLessThan takes",
            ),
            (
                "pod.metadata.creationTimestamp < '2026-01-01'",
                "a timestamp and a string",
            ),
            ("now - pod.status.startTime > 3600", "a duration and a int"),
            ("pod.metadata.name", "must give a bool"),
            ("pod.spec.containers.indexOf('a') > 0", "indexOf takes"),
            ("pod.metadata.name.size(1) > 0", "size takes"),
            ("startsWith(pod.metadata.name, 'a')", "startsWith takes"),
            (
                "pod.spec.containers.map(c, c.resources.requests.cpu).max() == '1'",
                "max takes",
            ),
            (
                "sets.intersects(pod.spec.containers.map(c, c.name), [1])",
                "intersects takes",
            ),
            (
                "pod.metadata.labels.all(key, value, value > 1)",
                "a string and a int",
            ),
            ("semver('1.0.0') < semver('2.0.0')", "cannot order a semver"),
        ] {
            let found = fault(expression).expect(expression);
            assert!(found.contains(cause), "{expression}: {found}");
        }
    }

    #[test]
    fn what_can_hold_is_accepted() {
        for expression in [
            "pod.spec['newer'].part == true",
            "pod.spec.containers.exists(c, c.livenessProbe.httpGet.port == 80)",
            "pod.spec.containers.exists(c, c.resources.?limits[?'a/gpu'].orValue('0') != '0')",
            "(pod.spec.containers + pod.spec.ephemeralContainers).exists_one(c, c.name == '')",
            "pod.spec.?affinity.orValue({}) == {} && pod.spec.priority > 0.5",
            "pod.metadata.labels.exists(key, key.startsWith('a') && pod.metadata.labels[key] == '')",
            "(now - pod.status.?startTime.orValue(now)).getHours() > now.getHours('UTC')",
            "quantity(node.status.allocatable.cpu) * 2.0 > 4",
        ] {
            assert_eq!(fault(expression), None, "{expression}");
        }
    }
}
