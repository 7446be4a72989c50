//! Kubernetes quantities, in integers, rounding up as Kubernetes does.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Deserializer, de};

/// Thousandths of a unit, the finest that the API server stores in a pod.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Quantity(pub i128);

/// Far above any real resource, and low enough that sums over a cluster cannot overflow.
const CEILING: i128 = 1 << 90;

impl Quantity {
    /// Millicores for `cpu`, whole units otherwise.
    pub fn amount(self, resource: &str) -> i64 {
        let amount = if resource == "cpu" {
            self.0
        } else {
            (self.0 + 999) / 1000
        };
        i64::try_from(amount).unwrap_or(i64::MAX)
    }
}

impl FromStr for Quantity {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        parse(text).ok_or_else(|| format!("{text:?} is not a quantity such as 500m, 2 or 64Mi"))
    }
}

fn parse(text: &str) -> Option<Quantity> {
    let text = text.strip_prefix('+').unwrap_or(text);
    let end = text
        .find(|c: char| !c.is_ascii_digit() && c != '.')
        .unwrap_or(text.len());
    let (number, suffix) = text.split_at(end);
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    if whole.is_empty() && fraction.is_empty() {
        return None;
    }
    let mut digits = whole.chars().chain(fraction.chars());
    let value = digits.try_fold(0i128, |sum, c| {
        sum.checked_mul(10)?.checked_add(c.to_digit(10)?.into())
    })?;
    let (twos, tens): (u32, i64) = match suffix {
        "" => (0, 0),
        "n" => (0, -9),
        "u" => (0, -6),
        "m" => (0, -3),
        "k" => (0, 3),
        "M" => (0, 6),
        "G" => (0, 9),
        "T" => (0, 12),
        "P" => (0, 15),
        "E" => (0, 18),
        "Ki" => (10, 0),
        "Mi" => (20, 0),
        "Gi" => (30, 0),
        "Ti" => (40, 0),
        "Pi" => (50, 0),
        "Ei" => (60, 0),
        _ => (
            0,
            suffix.strip_prefix(['e', 'E'])?.parse::<i32>().ok()?.into(),
        ),
    };
    let value = value.saturating_mul(1 << twos);
    let tens = tens + 3 - fraction.len() as i64;
    let scale = 10i128.saturating_pow(tens.unsigned_abs().min(40) as u32);
    let milli = if tens >= 0 {
        value.saturating_mul(scale)
    } else {
        value / scale + i128::from(value % scale != 0)
    };
    Some(Quantity(milli.min(CEILING)))
}

impl<'de> Deserialize<'de> for Quantity {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor;
        impl de::Visitor<'_> for Visitor {
            type Value = Quantity;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a quantity such as 500m, 2 or 64Mi")
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Quantity, E> {
                text.trim().parse().map_err(E::custom)
            }

            fn visit_u64<E: de::Error>(self, number: u64) -> Result<Quantity, E> {
                self.visit_str(&number.to_string())
            }

            // The shortest decimal form of an unquoted `0.1` is what was typed.
            fn visit_f64<E: de::Error>(self, number: f64) -> Result<Quantity, E> {
                self.visit_str(&number.to_string())
            }
        }
        deserializer.deserialize_any(Visitor)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantities_round_up() {
        for (text, resource, amount) in [
            ("0.1", "cpu", 100),
            ("1500001n", "cpu", 2),
            ("1e-99", "cpu", 1),
            ("1.5Gi", "memory", 3 << 29),
            ("100m", "memory", 1),
            ("12e3", "memory", 12_000),
            ("1E", "memory", 1_000_000_000_000_000_000),
            ("9e99", "memory", i64::MAX),
        ] {
            assert_eq!(
                parse(text).map(|q| q.amount(resource)),
                Some(amount),
                "{text}"
            );
        }
    }

    #[test]
    fn other_spellings_are_refused() {
        for text in ["", ".", "Mi", "1GB", "1K", "-1", "1.2.3", "1 Gi"] {
            assert_eq!(parse(text), None, "{text}");
        }
    }
}
