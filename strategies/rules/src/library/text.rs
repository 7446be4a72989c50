//! Patterns and durations. The interpreter compiles a pattern for each call, and reads `1month` as a minute.

use std::{cell::RefCell, collections::BTreeMap};

use cel::Value;
use chrono::TimeDelta;
use regex::Regex;
use reseat_sdk::parse_duration;

use super::outcome::{Outcome, mismatch};

pub const NAMES: &str = "duration find findAll matches";
/// Patterns may come from the pods.
const MOST_PATTERNS: usize = 32;

fn with_pattern(pattern: &str, work: impl FnOnce(&Regex) -> Value) -> Outcome {
    thread_local! {
        static COMPILED: RefCell<BTreeMap<String, Regex>> = RefCell::default();
    }
    COMPILED.with_borrow_mut(|compiled| {
        if let Some(regex) = compiled.get(pattern) {
            return Ok(work(regex));
        }
        if compiled.len() == MOST_PATTERNS {
            compiled.pop_last();
        }
        let regex = Regex::new(pattern).map_err(|error| error.to_string())?;
        Ok(work(compiled.entry(pattern.into()).or_insert(regex)))
    })
}

fn find_all(text: &str, pattern: &str, most: i64) -> Outcome {
    with_pattern(pattern, |regex| {
        let found = regex
            .find_iter(text)
            .map(|found| Value::from(found.as_str()));
        Vec::from_iter(found.take(usize::try_from(most).unwrap_or(usize::MAX))).into()
    })
}

pub fn call(name: &str, operands: &[Value]) -> Outcome {
    use Value::{Duration, Int, String};
    match (name, operands) {
        ("duration", [Duration(span)]) => Ok(Duration(*span)),
        ("duration", [String(text)]) => {
            let (sign, length) = text
                .strip_prefix('-')
                .map_or((1, &***text), |length| (-1, length));
            let length = TimeDelta::from_std(parse_duration(length)?);
            Ok(Duration(length.map_err(|error| error.to_string())? * sign))
        }
        ("matches", [String(text), String(pattern)]) => {
            with_pattern(pattern, |regex| regex.is_match(text).into())
        }
        ("find", [String(text), String(pattern)]) => with_pattern(pattern, |regex| {
            regex.find(text).map_or("", |found| found.as_str()).into()
        }),
        ("findAll", [String(text), String(pattern)]) => find_all(text, pattern, -1),
        ("findAll", [String(text), String(pattern), Int(most)]) => find_all(text, pattern, *most),
        _ => mismatch(operands),
    }
}
