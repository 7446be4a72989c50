//! Values that several interfaces pass, between the contract's form and the engine's.

use reseat_engine::{
    base::{
        selector::{Labels, Operator, Requirement, Selector},
        text::{Text, one_line},
    },
    object,
};
use wasmtime::{Result, bail, ensure};

use crate::bindings::reseat::plugin::types;

/// Of the values in a selector, the words in a list, and a plugin's needs and gauges.
pub(super) const MAX_TERMS: usize = 1000;

pub(super) fn pairs(labels: &Labels) -> Vec<(String, String)> {
    labels
        .iter()
        .map(|(key, value)| (key.to_string(), value.to_string()))
        .collect()
}

pub(super) fn words(words: Vec<String>) -> Result<Vec<Text>> {
    ensure!(
        words.len() <= MAX_TERMS,
        "it passed a list of more than {MAX_TERMS} words"
    );
    Ok(words.into_iter().map(Text::from).collect())
}

pub(super) fn read_selector(selector: types::Selector) -> Result<Selector> {
    ensure!(
        selector
            .iter()
            .map(|rule| rule.values.len() + 1)
            .sum::<usize>()
            <= MAX_TERMS,
        "it passed a selector of more than {MAX_TERMS} terms"
    );
    let requirements = selector.into_iter().map(|rule| {
        let operator = match rule.operator.as_str() {
            "In" => Operator::In,
            "NotIn" => Operator::NotIn,
            "Exists" => Operator::Exists,
            "DoesNotExist" => Operator::DoesNotExist,
            other => bail!(
                "it passed a selector with the operator {:?}",
                one_line(other, 40)
            ),
        };
        Ok(Requirement::new(
            rule.key.into(),
            operator,
            words(rule.values)?,
        ))
    });
    Ok(Selector(requirements.collect::<Result<_>>()?))
}

pub(super) fn write_selector(selector: &Selector) -> types::Selector {
    Vec::from_iter(selector.0.iter().map(|rule| types::Requirement {
        key: rule.key.to_string(),
        operator: format!("{:?}", rule.operator()),
        values: rule.values().iter().map(Text::to_string).collect(),
    }))
}

pub(super) fn write_conditions(conditions: &object::Conditions) -> Vec<types::Condition> {
    Vec::from_iter(conditions.iter().map(|condition| types::Condition {
        kind: condition.kind.into(),
        status: condition.status.into(),
        reason: condition.reason.into(),
        last_transition: condition.since,
    }))
}
