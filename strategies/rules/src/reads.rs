//! Finds the fields that an expression reads, and those that do not exist.

use std::collections::BTreeSet;

use cel::{
    IdedExpr,
    common::ast::{CallExpr, ComprehensionExpr, EntryExpr, Expr, operators},
};

use crate::{
    fault::Fault,
    language::{self, MACROS, SIGNATURES, Spelled, literal},
    shapes::Shape,
};

/// JSON Pointers. A last segment `-` needs only the shape of its parent.
#[derive(Debug, Default)]
pub struct Reads {
    pub of_pod: Vec<String>,
    pub of_node: Vec<String>,
    pub of_namespace: Vec<String>,
    /// Each that it names.
    pub variables: BTreeSet<String>,
}

/// A part of the pod, the node or the namespace, as a pointer whose first segment says which.
#[derive(Clone)]
struct Place {
    pointer: String,
    shape: Shape,
}

impl Place {
    fn below(&self, segment: &str, shape: Shape) -> Self {
        let segment = segment.replace('~', "~0").replace('/', "~1");
        Self {
            pointer: format!("{}/{segment}", self.pointer),
            shape,
        }
    }

    fn element(&self) -> Option<Self> {
        Some(self.below("*", self.shape.element()?))
    }

    /// As it would be written, such as `pod.spec.containers[]`.
    fn spelling(&self) -> String {
        self.pointer.replace("/*", "[]").replace('/', ".")
    }
}

/// Follows values through an expression. A value's places are the parts that it may be. Whatever is
/// done to it besides taking a part of it needs all of them whole.
struct Search {
    /// The innermost last.
    variables: Vec<(String, Vec<Place>)>,
    pointers: BTreeSet<String>,
    named: BTreeSet<String>,
}

pub fn find(expression: &IdedExpr) -> Result<Reads, Fault> {
    let root = |name: &str, shape| {
        (
            name.to_owned(),
            vec![Place {
                pointer: name.into(),
                shape,
            }],
        )
    };
    let mut search = Search {
        variables: vec![
            root("pod", Shape::POD),
            ("object".into(), root("pod", Shape::POD).1),
            root("node", Shape::NODE),
            root("namespaceObject", Shape::NAMESPACE),
            ("now".into(), Vec::new()),
        ],
        pointers: BTreeSet::new(),
        named: BTreeSet::new(),
    };
    search.whole(expression)?;
    Ok(Reads {
        of_pod: search.needed("pod", Shape::POD),
        of_node: search.needed("node", Shape::NODE),
        of_namespace: search.needed("namespaceObject", Shape::NAMESPACE),
        variables: search.named,
    })
}

fn nearest<'a>(word: &str, known: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    known.min_by_key(|name| strsim::osa_distance(&word.to_lowercase(), &name.to_lowercase()))
}

/// The condition of a comprehension that came from `filter`, whose result is a part of its range.
fn filter_condition(comprehension: &ComprehensionExpr) -> Option<&IdedExpr> {
    let Expr::Call(step) = &comprehension.loop_step.expr else {
        return None;
    };
    let [condition, kept, _] = &step.args[..] else {
        return None;
    };
    let Expr::Call(append) = &kept.expr else {
        return None;
    };
    let Expr::List(appended) = &append.args.get(1)?.expr else {
        return None;
    };
    let is_the_element = matches!(&appended.elements[..], [only] if only.expr == Expr::Ident(comprehension.iter_var.clone()));
    is_the_element.then_some(condition)
}

fn check_name(call: &CallExpr, name: &str) -> Result<(), Fault> {
    let functions = SIGNATURES.iter().map(|known| known.name);
    if let Some((_, spelling)) = MACROS.iter().find(|(known, _)| *known == name) {
        let cause = format!("{name} takes other arguments");
        return Err(Fault::new(cause, format!("write {spelling}")));
    } else if functions.clone().any(|known| known == name) {
        return Ok(());
    }
    let is_prefix = |prefix: &String| {
        functions
            .clone()
            .any(|known| known.starts_with(&format!("{prefix}.")))
    };
    let name = match call.target.as_ref().map(|target| &target.expr) {
        Some(Expr::Ident(prefix)) if is_prefix(prefix) => format!("{prefix}.{name}"),
        _ => name.into(),
    };
    let meant = nearest(&name, functions.chain(MACROS.map(|(known, _)| known)));
    Err(Fault::new(
        format!("there is no function {name}"),
        format!("did you mean {}?", meant.unwrap_or_default()),
    ))
}

impl Search {
    /// Without those that another makes needless.
    fn needed(&self, root: &str, shape: Shape) -> Vec<String> {
        if self.pointers.contains(root) {
            return shape
                .field_names()
                .map(|field| format!("/{field}"))
                .collect();
        }
        let is_below = |inner: &str, outer: &str| {
            inner
                .strip_prefix(outer)
                .is_some_and(|rest| rest.starts_with('/'))
        };
        let is_needless = |pointer: &String| {
            let parent = pointer.strip_suffix("/-");
            self.pointers
                .iter()
                .filter(|other| *other != pointer)
                .any(|other| {
                    is_below(pointer, other) || parent.is_some_and(|parent| is_below(other, parent))
                })
        };
        let needed = self.pointers.iter().filter(|pointer| !is_needless(pointer));
        needed
            .filter_map(|pointer| pointer.strip_prefix(root))
            .map(String::from)
            .collect()
    }

    fn keep_whole(&mut self, places: Vec<Place>) {
        self.pointers
            .extend(places.into_iter().map(|place| place.pointer));
    }

    /// Keeps enough to tell that it exists, and a list's length.
    fn keep_shape(&mut self, place: Place) -> Place {
        let suffix = if place.shape.is_composite() { "/-" } else { "" };
        self.pointers.insert(format!("{}{suffix}", place.pointer));
        place
    }

    fn whole(&mut self, expression: &IdedExpr) -> Result<(), Fault> {
        let places = self.places(expression)?;
        self.keep_whole(places);
        Ok(())
    }

    fn places(&mut self, expression: &IdedExpr) -> Result<Vec<Place>, Fault> {
        match &expression.expr {
            Expr::Ident(name) => return self.variable(name),
            Expr::Select(select) => {
                let places = self.field(&select.operand, &select.field)?;
                return Ok(if select.test { Vec::new() } else { places });
            }
            Expr::Call(call) => return self.call(call),
            Expr::Comprehension(comprehension) => return self.comprehension(comprehension),
            Expr::List(list) => {
                for element in &list.elements {
                    self.whole(element)?;
                }
            }
            Expr::Map(map) => {
                for entry in &map.entries {
                    if let EntryExpr::MapEntry(entry) = &entry.expr {
                        self.whole(&entry.key)?;
                        self.whole(&entry.value)?;
                    }
                }
            }
            Expr::Struct(made) => {
                return Err(Fault {
                    cause: format!("there is no type {}", made.type_name),
                    fix: "write a map".into(),
                });
            }
            Expr::Literal(_) | Expr::Unspecified => {}
        }
        Ok(Vec::new())
    }

    fn variable(&mut self, name: &str) -> Result<Vec<Place>, Fault> {
        self.named.insert(name.into());
        match self.variables.iter().rfind(|(known, _)| known == name) {
            Some((_, places)) => Ok(places.clone()),
            None if language::TYPES.contains(&name) => Ok(Vec::new()),
            None => Err(Fault {
                cause: format!("there is no variable {name}"),
                fix: "an expression sees pod (or object), node, namespaceObject and now".into(),
            }),
        }
    }

    fn field(&mut self, operand: &IdedExpr, name: &str) -> Result<Vec<Place>, Fault> {
        let mut found = Vec::new();
        for place in self.places(operand)? {
            let fix = match (
                place.shape.under(name),
                nearest(name, place.shape.field_names()),
            ) {
                (Some(shape), _) => {
                    found.push(self.keep_shape(place.below(name, shape)));
                    continue;
                }
                (None, Some(meant)) => format!("did you mean {meant}?"),
                (None, None) if place.shape.element().is_some() => {
                    format!("it is a list; write .exists(item, item.{name} ...)")
                }
                // It is kept whole, and may be newer than the table.
                (None, None) => continue,
            };
            return Err(Fault {
                cause: format!("{} has no field {name}", place.spelling()),
                fix,
            });
        }
        Ok(found)
    }

    /// A key in brackets is not checked, so that it can name a field that is newer than the table.
    fn index(&mut self, operand: &IdedExpr, key: &IdedExpr) -> Result<Vec<Place>, Fault> {
        self.whole(key)?;
        let mut found = Vec::new();
        for place in self.places(operand)? {
            match (place.element(), literal(key)) {
                (Some(element), _) => found.push(self.keep_shape(element)),
                (None, Some(key)) => {
                    found.push(self.keep_shape(
                        place.below(key, place.shape.under(key).unwrap_or(Shape::PLAIN)),
                    ))
                }
                (None, None) => self.keep_whole(vec![place]),
            }
        }
        Ok(found)
    }

    /// The places of those operands that are lists. The others are kept whole.
    fn lists(&mut self, operands: &[&IdedExpr]) -> Result<Vec<Place>, Fault> {
        let (lists, others) = self
            .either(operands)?
            .into_iter()
            .partition(|place| place.shape.element().is_some());
        self.keep_whole(others);
        Ok(lists)
    }

    fn either(&mut self, operands: &[&IdedExpr]) -> Result<Vec<Place>, Fault> {
        let mut places = Vec::new();
        for operand in operands {
            places.extend(self.places(operand)?);
        }
        Ok(places)
    }

    fn call(&mut self, call: &CallExpr) -> Result<Vec<Place>, Fault> {
        let called = Spelled::of(call);
        if called.is_named() {
            check_name(call, called.name)?;
        }
        let Spelled { name, operands, .. } = called;
        match (name, &operands[..]) {
            (operators::OPT_SELECT, [operand, name]) => {
                return self.field(operand, literal(name).unwrap_or_default());
            }
            (operators::INDEX | operators::OPT_INDEX, [operand, key]) => {
                return self.index(operand, key);
            }
            (operators::CONDITIONAL, [condition, branches @ ..]) => {
                self.whole(condition)?;
                return self.either(branches);
            }
            (operators::ADD, _) => return self.lists(&operands),
            ("dyn" | "or" | "orValue" | "value", _) => return self.either(&operands),
            (operators::IN, [key, container]) if literal(key).is_some() => {
                self.index(container, key)?;
            }
            ("size", _) => {
                self.lists(&operands)?;
            }
            ("hasValue", _) => {
                self.either(&operands)?;
            }
            _ => {
                for operand in operands {
                    self.whole(operand)?;
                }
            }
        }
        Ok(Vec::new())
    }

    fn comprehension(&mut self, comprehension: &ComprehensionExpr) -> Result<Vec<Place>, Fault> {
        if language::is_binding(comprehension) {
            let bound = self.places(&comprehension.accu_init)?;
            self.variables.push((comprehension.accu_var.clone(), bound));
            let result = self.places(&comprehension.result);
            self.variables.pop();
            return result;
        }
        let range = self.lists(&[&comprehension.iter_range])?;
        let elements = Vec::from_iter(
            range
                .iter()
                .filter_map(Place::element)
                .map(|element| self.keep_shape(element)),
        );
        self.whole(&comprehension.accu_init)?;
        let outer = self.variables.len();
        self.variables
            .push((comprehension.accu_var.clone(), Vec::new()));
        let (first, second) = (&comprehension.iter_var, comprehension.iter_var2.as_ref());
        (self.variables).extend(second.map(|_| (first.clone(), Vec::new())));
        (self.variables).push((second.unwrap_or(first).clone(), elements));
        let condition = filter_condition(comprehension).filter(|_| second.is_none());
        for part in [
            &comprehension.loop_cond,
            condition.unwrap_or(&comprehension.loop_step),
            &comprehension.result,
        ] {
            self.whole(part)?;
        }
        self.variables.truncate(outer);
        Ok(if condition.is_some() {
            range
        } else {
            Vec::new()
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reads(expression: &str) -> Result<Reads, Fault> {
        find(
            &crate::rule::environment()
                .expect("it has no clash")
                .parser()
                .parse(expression)
                .expect("valid CEL"),
        )
    }

    #[test]
    fn only_what_is_read_is_kept() {
        for (expression, kept) in [
            (
                "pod.spec.containers.exists(c, c.image.endsWith(':latest'))",
                "/spec/containers/*/image",
            ),
            ("pod.spec.containers.size() > 2", "/spec/containers/-"),
            (
                "pod.spec.containers.filter(c, c.name != 'a')[0].image == ''",
                "/spec/containers/*/image /spec/containers/*/name",
            ),
            (
                "(pod.spec.containers + pod.spec.?initContainers.orValue([])).all(c, has(c.livenessProbe))",
                "/spec/containers/*/livenessProbe/- /spec/initContainers/*/livenessProbe/-",
            ),
            (
                "pod.spec.containers.map(c, c.name) == []",
                "/spec/containers/*/name",
            ),
            (
                "pod.spec.containers.exists(pod, 'x' in pod.args)",
                "/spec/containers/*/args/*",
            ),
            (
                "'a/b' in pod.metadata.annotations",
                "/metadata/annotations/a~1b",
            ),
            (
                "pod.metadata.?labels[?'a'].hasValue()",
                "/metadata/labels/a",
            ),
            (
                "pod.metadata.labels[pod.spec.hostname] == ''",
                "/metadata/labels /spec/hostname",
            ),
            (
                "pod.metadata.labels.exists(key, key == '') && pod.metadata.labels.a == ''",
                "/metadata/labels",
            ),
            (
                "cel.bind(all, object.spec.containers, all.exists(i, c, i > 0 && c.name == ''))",
                "/spec/containers/*/name",
            ),
            (
                "pod.spec.?affinity.optMap(a, has(a.nodeAffinity)).orValue(false)",
                "/spec/affinity/nodeAffinity/-",
            ),
            ("pod.spec.affinity == {}", "/spec/affinity"),
            ("pod.spec['newer'].part", "/spec/newer"),
            ("now > timestamp('2020-01-01T00:00:00Z')", ""),
        ] {
            assert_eq!(
                reads(expression).expect(expression).of_pod.join(" "),
                kept,
                "{expression}"
            );
        }
    }

    #[test]
    fn a_misspelt_name_gets_the_nearest() {
        for (expression, fix) in [
            ("pod.spec.containers.exists(c, c.imgae == '')", "image?"),
            ("has(node.spec.taint)", "taints?"),
            ("pod.spec.?hostnetwork.orValue(false)", "hostNetwork?"),
            ("pod.spec.containers.image == ''", "it is a list"),
            ("pod.metadata.name.endswith('a')", "endsWith?"),
            ("request.name", "namespaceObject and now"),
            (
                "pod.spec.containers.exists(true)",
                "write list.exists(x, condition)",
            ),
            ("sets.contain([1], [1])", "sets.contains?"),
        ] {
            let fault = reads(expression).expect_err(expression);
            assert!(fault.fix.contains(fix), "{fault:?}");
        }
    }
}
