//! Finds guards that guard nothing: a namespace that cannot exist, and a list that is empty.

use serde_json::Value;

use crate::base::{
    problem::{Problems, join},
    selector::{Operator, Selector},
};

const MAX_NAME_LENGTH: usize = 63;

fn is_name_character(c: char) -> bool {
    c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-'
}

fn is_prefix(text: &str) -> bool {
    text.len() <= MAX_NAME_LENGTH && text.chars().all(is_name_character) && !text.starts_with('-')
}

fn is_name(text: &str) -> bool {
    is_prefix(text) && !text.is_empty() && !text.ends_with('-')
}

/// What the writer of a name that no namespace can have probably meant.
fn fix_for(text: &str) -> String {
    let tidy = text.trim().to_lowercase();
    let parts: Vec<_> = tidy
        .split([',', ';', ' '])
        .filter(|part| !part.is_empty())
        .collect();
    match tidy
        .trim_start_matches('^')
        .strip_suffix('*')
        .map(|prefix| prefix.trim_end_matches('.'))
    {
        Some(prefix) if is_prefix(prefix) && !prefix.is_empty() => {
            format!(
                "patterns are not matched; list each name, or set reseat.namespaces.excludePrefixes: [{prefix}]"
            )
        }
        _ if is_name(&tidy) => format!("write {tidy:?}"),
        _ if parts.len() > 1 && parts.iter().all(|part| is_name(part)) => {
            format!("make each an entry of its own: [{}]", parts.join(", "))
        }
        _ if tidy.is_empty() => "remove the entry".into(),
        _ => "write the whole name, in up to 63 lower-case letters, digits and '-'".into(),
    }
}

/// Refuses each name that no namespace can have, since it would protect none.
pub(super) fn check_excluded<'a>(
    names: impl IntoIterator<Item = &'a str>,
    at: &str,
    problems: &mut Problems,
) {
    for (index, name) in names.into_iter().enumerate() {
        if !is_name(name) {
            let cause = format!("no namespace can be named {name:?}, so this protects nothing");
            problems.error(&format!("{at}[{index}]"), cause, fix_for(name));
        }
    }
}

/// As [`check_excluded`], for the starts of names.
pub(super) fn check_prefixes(prefixes: &[String], at: &str, problems: &mut Problems) {
    for (index, prefix) in prefixes.iter().enumerate() {
        if !is_prefix(prefix) {
            let tidy = prefix.trim().trim_end_matches(['*', '.']).to_lowercase();
            let fix = if is_prefix(&tidy) {
                format!("write {tidy:?}")
            } else {
                fix_for(prefix)
            };
            let cause = format!("no namespace can start with {prefix:?}, so this protects nothing");
            problems.error(&format!("{at}[{index}]"), cause, fix);
        }
    }
}

/// As [`check_excluded`], for a selector that excludes namespaces by the label with their name.
pub(super) fn check_selector(selector: &Selector, at: &str, problems: &mut Problems) {
    for rule in &selector.0 {
        if rule.key == "kubernetes.io/metadata.name" && rule.operator() == Operator::NotIn {
            check_excluded(
                rule.values().iter().map(|value| value.as_str()),
                &format!("{at}.values"),
                problems,
            );
        }
    }
}

/// Such a name only narrows what is evicted, so it gets a warning.
pub(super) fn check_included(names: &[String], at: &str, problems: &mut Problems) {
    for (index, name) in names.iter().enumerate() {
        if !is_name(name) {
            let cause = format!("no namespace can be named {name:?}, so this selects nothing");
            problems.warn(
                &format!("{at}[{index}]"),
                cause,
                "write a namespace's whole name",
            );
        }
    }
}

/// Warns of each list under `value` that reads as "none" and means "all".
pub(super) fn warn_of_empty_lists(value: &Value, at: &str, problems: &mut Problems) {
    for (index, item) in value.as_array().into_iter().flatten().enumerate() {
        warn_of_empty_lists(item, &format!("{at}[{index}]"), problems);
    }
    for (key, item) in value.as_object().into_iter().flatten() {
        let path = join(at, key);
        // Go prints the unused one of `include` and `exclude` as null.
        let is_unused_half = item.is_null()
            && ["exclude", "excluded"]
                .iter()
                .any(|other| value.get(other).is_some());
        if !(item.is_null() || item.as_array().is_some_and(Vec::is_empty)) || is_unused_half {
            warn_of_empty_lists(item, &path, problems);
            continue;
        }
        let meaning = match key.as_str() {
            "allow" if at.ends_with(".windows") => "evictions are always allowed",
            "days" if at.contains(".windows.") => "the window is there on every day",
            "include" | "included" if at.ends_with(".namespaces") => "every namespace is included",
            _ => continue,
        };
        problems.warn(
            &path,
            format!("is empty, so {meaning}"),
            "fill it in or remove it; to evict nothing, set reseat.paused",
        );
    }
}
