//! Quantities, which are plain numbers here.

use cel::Value;
use reseat_sdk::parse_quantity;

use super::outcome::{Outcome, compared, mismatch};

pub const NAMES: &str = "add asApproximateFloat asInteger isInteger isQuantity quantity sign sub";

/// Without the error of binary fractions, so that 100m and 200m are 300m.
fn sum(a: f64, b: f64) -> f64 {
    let whole_digits = a.abs().max(b.abs()).max(1.0).log10() as usize + 1;
    let places = 15_usize.saturating_sub(whole_digits).min(9);
    format!("{:.places$}", a + b).parse().unwrap_or(a + b)
}

/// No field of a pod is negative, and a constant may be.
fn parse(text: &str) -> Result<f64, String> {
    match text.strip_prefix('-').filter(|rest| !rest.starts_with('+')) {
        Some(rest) => parse_quantity(rest).map(|amount| -amount),
        None => parse_quantity(text),
    }
}

fn is_integer(amount: f64) -> bool {
    amount.fract() == 0.0 && amount.abs() < i64::MAX as f64
}

pub fn call(name: &str, operands: &[Value]) -> Outcome {
    let amounts = operands.iter().map(|value| match *value {
        Value::Float(amount) => Some(amount),
        Value::Int(amount) => Some(amount as f64),
        Value::UInt(amount) => Some(amount as f64),
        _ => None,
    });
    let amounts: Option<Vec<_>> = amounts.collect();
    // Adding zero turns -0 into 0.
    let order = |a: f64, b: f64| (a + 0.0).total_cmp(&(b + 0.0));
    Ok(match (name, operands, amounts.as_deref()) {
        ("quantity", [Value::String(text)], _) => parse(text)?.into(),
        ("isQuantity", [Value::String(text)], _) => parse(text).is_ok().into(),
        ("add", _, Some(&[a, b])) => sum(a, b).into(),
        ("sub", _, Some(&[a, b])) => sum(a, -b).into(),
        ("sign", _, Some(&[a])) => compared(name, order(a, 0.0)),
        ("asApproximateFloat", _, Some(&[a])) => a.into(),
        ("isInteger", _, Some(&[a])) => is_integer(a).into(),
        ("asInteger", _, Some(&[a])) if is_integer(a) => Value::Int(a as i64),
        ("asInteger", _, Some(_)) => return Err("not a whole number of 64 bits".into()),
        (_, _, Some(&[a, b])) => compared(name, order(a, b)),
        _ => return mismatch(operands),
    })
}
