//! Checks a document against a JSON Schema, and words each fault with its path and its fix.

use jsonschema::{ValidationError, error::ValidationErrorKind as Kind};
use schemars::{JsonSchema, generate::SchemaSettings, transform::RecursiveTransform};
use serde_json::Value;

use crate::base::{
    document::drop_nulls,
    problem::{Problems, join},
    text::{near_miss, nearest, one_line},
};

/// The schema of a type: in one piece, and closed to unknown keys.
pub fn of<T: JsonSchema>() -> Value {
    let close = RecursiveTransform(|schema: &mut schemars::Schema| {
        if schema.get("properties").is_some() {
            schema.insert("additionalProperties".into(), false.into());
        }
    });
    let settings = SchemaSettings::draft2020_12()
        .with(|settings| settings.inline_subschemas = true)
        .with_transform(close);
    settings
        .into_generator()
        .into_root_schema_for::<T>()
        .to_value()
}

/// A key that the schema does not have.
pub struct Stray<'a> {
    /// Of the object that holds it.
    pub parent: &'a str,
    /// As it is written.
    pub key: &'a str,
    /// As it is written.
    pub value: &'a Value,
}

/// What to make of a stray key that is no near miss.
pub enum Ruling {
    /// An error.
    Refuse,
    /// A known key, with where it belongs.
    Misplaced(String),
    /// A known key that says the same as the one in the right place.
    Redundant,
    /// A warning.
    Warn,
}

/// Reports every fault under `at`, and removes the faulty keys so that later checks can go on.
/// Returns false if a value was wrong, which makes checks between fields unreliable.
pub fn check(
    value: &mut Value,
    schema: &Value,
    at: &str,
    rule: &dyn Fn(&Stray<'_>) -> Ruling,
    problems: &mut Problems,
) -> bool {
    let validator = match jsonschema::validator_for(schema) {
        Ok(validator) => validator,
        Err(error) => {
            problems.error(
                at,
                format!("the schema for this is not valid JSON Schema: {error}"),
                "report it to the plugin's author",
            );
            return false;
        }
    };
    let mut faulty = Vec::new();
    for error in validator.iter_errors(value) {
        visit(&error, &mut |error| {
            let Kind::AdditionalProperties { unexpected } = error.kind() else {
                return;
            };
            let pointer = error.instance_path().as_str();
            let known = sibling(schema, error, "properties");
            let known: Vec<_> = known
                .and_then(Value::as_object)
                .into_iter()
                .flat_map(|map| map.keys())
                .map(String::as_str)
                .collect();
            let parent = dotted(value, at, pointer);
            for key in unexpected {
                let stray = Stray {
                    parent: &parent,
                    key,
                    value: &error.instance()[key],
                };
                report_stray(&stray, rule(&stray), &known, problems);
                faulty.push((pointer.to_owned(), key.clone()));
            }
        });
    }
    remove(value, &mut faulty);
    drop_nulls(value);
    let mut sound = true;
    for error in validator.iter_errors(value) {
        visit(&error, &mut |error| {
            let pointer = error.instance_path().as_str();
            let (cause, fix) = word(error, schema);
            problems.error(&dotted(value, at, pointer), cause, fix);
            faulty.extend(
                pointer
                    .rsplit_once('/')
                    .map(|(parent, key)| (parent.to_owned(), key.to_owned())),
            );
            sound = false;
        });
    }
    remove(value, &mut faulty);
    sound
}

/// As [`check`], refusing every unknown key.
pub fn check_strictly(
    value: &mut Value,
    schema: &Value,
    at: &str,
    problems: &mut Problems,
) -> bool {
    check(value, schema, at, &|_| Ruling::Refuse, problems)
}

fn report_stray(stray: &Stray<'_>, ruling: Ruling, known: &[&str], problems: &mut Problems) {
    let path = join(stray.parent, stray.key);
    match (ruling, near_miss(stray.key, known.iter().copied())) {
        (Ruling::Misplaced(home), _) => {
            problems.error(&path, "has no effect here", format!("move it {home}"))
        }
        (Ruling::Redundant, _) => problems.warn(
            &path,
            "has no effect here, and agrees with the setting that does",
            "remove it",
        ),
        (_, Some(meant)) => problems.error(&path, "unknown key", format!("did you mean {meant}?")),
        (Ruling::Refuse, None) if known.is_empty() => {
            problems.error(&path, "unknown key", "remove it")
        }
        (Ruling::Refuse, None) => problems.error(
            &path,
            "unknown key",
            format!("remove it; the keys here are {}", known.join(", ")),
        ),
        (Ruling::Warn, None) => problems.warn(&path, "unknown key, ignored", "remove it"),
    }
}

fn remove(value: &mut Value, keys: &mut Vec<(String, String)>) {
    for (parent, key) in keys.drain(..) {
        if let Some(Value::Object(map)) = value.pointer_mut(&parent) {
            map.remove(&key);
        }
    }
}

/// Looks through "this or null" to the faults within.
fn visit(error: &ValidationError<'_>, each: &mut dyn FnMut(&ValidationError<'_>)) {
    if let Kind::AnyOf { context } = error.kind()
        && let [wanted, other] = &context[..]
        && other
            .iter()
            .all(|error| error.to_string().ends_with("is not of type \"null\""))
    {
        for error in wanted {
            visit(error, each);
        }
        return;
    }
    each(error);
}

fn sibling<'a>(schema: &'a Value, error: &ValidationError<'_>, keyword: &str) -> Option<&'a Value> {
    schema
        .pointer(error.schema_path().as_str().rsplit_once('/')?.0)?
        .get(keyword)
}

/// `profiles[0].name` for `/profiles/0/name`.
fn dotted(mut value: &Value, at: &str, pointer: &str) -> String {
    pointer
        .split('/')
        .skip(1)
        .fold(at.to_owned(), |path, segment| {
            let key = segment.replace("~1", "/").replace("~0", "~");
            let index = if value.is_array() {
                key.parse::<usize>().ok()
            } else {
                None
            };
            value = index.map_or(&value[&key], |index| &value[index]);
            index.map_or_else(|| join(&path, &key), |index| format!("{path}[{index}]"))
        })
}

fn word(error: &ValidationError<'_>, schema: &Value) -> (String, String) {
    let instance = error.instance();
    let found = if instance.is_null() {
        "an empty value".into()
    } else {
        one_line(&instance.to_string(), 80)
    };
    let choice = |options: Vec<&str>| {
        let closest = instance
            .as_str()
            .and_then(|word| nearest(word, options.iter().copied()));
        let hint = closest
            .map(|(option, _)| format!("did you mean {option}? "))
            .unwrap_or_default();
        (
            format!("{found} is not allowed"),
            format!("{hint}use one of {}", options.join(", ")),
        )
    };
    let branches = sibling(schema, error, "oneOf")
        .and_then(Value::as_array)
        .into_iter()
        .flatten();
    let constants = branches.flat_map(|branch| {
        branch["enum"]
            .as_array()
            .into_iter()
            .flatten()
            .chain([&branch["const"]])
    });
    let constants: Vec<_> = constants.filter_map(Value::as_str).collect();
    match error.kind() {
        Kind::Enum { options } => choice(
            options
                .as_array()
                .into_iter()
                .flatten()
                .filter_map(Value::as_str)
                .collect(),
        ),
        Kind::OneOfNotValid { .. } if !constants.is_empty() => choice(constants),
        Kind::Required { property } => (format!("{property} is missing"), "add it".into()),
        Kind::Minimum { limit } => (
            format!("{found} is too low"),
            format!("use {limit} or more"),
        ),
        Kind::Maximum { limit } => (
            format!("{found} is too high"),
            format!("use {limit} or less"),
        ),
        Kind::MinItems { limit } | Kind::MinProperties { limit } => {
            ("too few entries".into(), format!("give at least {limit}"))
        }
        Kind::MinLength { .. } => (format!("{found} is too short"), "fill it in".into()),
        Kind::UniqueItems => ("an entry is repeated".into(), "list each once".into()),
        Kind::Type { .. } if let Some(fix) = instance.as_str().and_then(leading_zero_fix) => {
            (format!("found {found}"), fix)
        }
        Kind::Type { .. } => {
            let types = sibling(schema, error, "type").map(|types| {
                types
                    .as_array()
                    .map_or(vec![types], |all| all.iter().collect())
            });
            let names = types
                .into_iter()
                .flatten()
                .filter_map(Value::as_str)
                .filter_map(|name| match name {
                    "string"
                        if sibling(schema, error, "format")
                            .is_some_and(|format| format == "go-duration")
                            && instance.is_number() =>
                    {
                        Some(format!("a duration with a unit, such as {found}s"))
                    }
                    "string" => Some("text, in quotes if need be".into()),
                    "integer" => Some("a whole number without quotes".into()),
                    "number" => Some("a number without quotes or unit".into()),
                    "boolean" => Some("true or false without quotes".into()),
                    "array" => Some("a list".into()),
                    "object" => Some("a map of keys".into()),
                    _ => None,
                });
            (
                format!("found {found}"),
                format!("write {}", names.collect::<Vec<_>>().join(" or ")),
            )
        }
        _ => (
            one_line(&error.to_string(), 300),
            "correct the value".into(),
        ),
    }
}

/// The fix for a whole number that is written as `010`.
pub(crate) fn leading_zero_fix(text: &str) -> Option<String> {
    let number: u64 = text.strip_prefix('0')?.parse().ok()?;
    Some(format!(
        "some readers take a number with a leading zero as octal, so write {number} if that is meant"
    ))
}

/// Where a schema has `key`, as a path with `[]` for lists.
pub fn home_of(schema: &Value, key: &str) -> Option<String> {
    let properties = schema.get("properties").and_then(Value::as_object);
    if properties.is_some_and(|properties| {
        properties
            .keys()
            .any(|known| known.eq_ignore_ascii_case(key))
    }) {
        return Some(String::new());
    }
    properties?
        .iter()
        .find_map(|(name, child)| match child.get("items") {
            Some(items) => home_of(items, key).map(|rest| join(&format!("{name}[]"), &rest)),
            None => home_of(child, key).map(|rest| join(name, &rest)),
        })
}

/// A Go duration such as `90s` or `1h30m`.
#[derive(Clone, Debug, PartialEq, serde::Deserialize)]
pub struct GoDuration(String);

impl GoDuration {
    /// The duration, or `None` after recording why it is none.
    pub fn read(&self, path: &str, problems: &mut Problems) -> Option<std::time::Duration> {
        problems.take(path, crate::base::duration::parse(&self.0))
    }
}

impl JsonSchema for GoDuration {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Duration".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({"type": "string", "format": "go-duration"})
    }
}

/// Decodes a value that has passed its schema; what still fails is a number out of range.
pub fn decode<T: serde::de::DeserializeOwned>(
    value: &Value,
    at: &str,
    problems: &mut Problems,
) -> Option<T> {
    let decoded = serde_path_to_error::deserialize(value);
    decoded
        .map_err(|error| {
            let path = join(at, error.path().to_string().trim_start_matches('.'));
            let covers = |known: &str| known.starts_with(&path) || path.starts_with(known);
            if !problems.errors.iter().any(|known| covers(&known.path)) {
                problems.error(&path, error.inner(), "correct the value");
            }
        })
        .ok()
}
