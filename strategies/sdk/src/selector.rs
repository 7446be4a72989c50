//! Label selectors.

use std::{ops::Deref, str::FromStr};

use crate::{Requirement, text::owned};

/// How a requirement holds a label against its values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names are Kubernetes' own")]
#[non_exhaustive]
pub enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
}

impl Requirement {
    /// `Exists` and `DoesNotExist` take no values.
    pub fn of(key: &str, operator: Operator, values: &[&str]) -> Self {
        Self {
            key: key.into(),
            operator: format!("{operator:?}"),
            values: owned(values),
        }
    }

    /// `None` for one that this SDK does not know.
    pub fn operator(&self) -> Option<Operator> {
        [
            Operator::In,
            Operator::NotIn,
            Operator::Exists,
            Operator::DoesNotExist,
        ]
        .into_iter()
        .find(|known| format!("{known:?}") == self.operator)
    }
}

/// Requirements that must all hold. It goes wherever a slice of them does, and is parsed from
/// what kubectl takes: `"pool=blue,zone in (a,b)".parse::<Selector>()`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Selector(Vec<Requirement>);

impl Selector {
    /// With one more requirement.
    #[must_use]
    pub fn and(mut self, key: &str, operator: Operator, values: &[&str]) -> Self {
        self.0.push(Requirement::of(key, operator, values));
        self
    }
}

impl FromStr for Selector {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        crate::host::survey::parse_selector(text).map(Self)
    }
}

impl Deref for Selector {
    type Target = [Requirement];

    fn deref(&self) -> &[Requirement] {
        &self.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_operator_is_spelt_as_the_contract_has_it() {
        let selector = Selector::default()
            .and("zone", Operator::NotIn, &["a"])
            .and("spot", Operator::DoesNotExist, &[]);
        let spelt = Vec::from_iter(
            selector
                .iter()
                .map(|rule| (rule.operator.as_str(), rule.operator())),
        );
        assert_eq!(
            spelt,
            [
                ("NotIn", Some(Operator::NotIn)),
                ("DoesNotExist", Some(Operator::DoesNotExist))
            ]
        );
    }
}
