//! A quantity as a case writes it.

use reseat_engine::policy::settings::NumberOrText;

/// An API server gives every quantity as text.
pub fn quantity(amount: &NumberOrText) -> String {
    match amount {
        NumberOrText::Number(number) => number.to_string(),
        NumberOrText::Text(text) => text.clone(),
    }
}
