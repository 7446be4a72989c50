//! Small YAML and JSON files (policies, test cases) as people save them.

use std::io::Read;

use encoding_rs_io::DecodeReaderBytesBuilder;
use serde_json::Value;

use crate::base::problem::Problems;

/// A ConfigMap holds 1 MiB, so no policy that runs in a cluster is larger.
pub const MAX_BYTES: u64 = 4 << 20;
/// Levels of nesting, in any file. The deepest real objects have about 20.
pub const MAX_DEPTH: usize = 64;

/// UTF-8, whatever byte order mark the input starts with.
pub fn decoded(input: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(input)
}

/// Every document of a file that is not empty.
pub fn read(file: &str, input: impl Read) -> Result<Vec<Value>, Problems> {
    let mut text = String::new();
    let read = decoded(input).take(MAX_BYTES + 1).read_to_string(&mut text);
    if read.as_ref().is_ok_and(|bytes| *bytes as u64 > MAX_BYTES) {
        let cause = format!("larger than the limit of {} MiB", MAX_BYTES >> 20);
        return Err(Problems::one(
            file,
            "",
            cause,
            "check that this is the right file",
        ));
    }
    read.map_err(|error| {
        Problems::one(
            file,
            "",
            io_cause(&error),
            "give a readable file of YAML or JSON",
        )
    })?;
    let documents = serde_saphyr::from_multiple_with_options(&text, yaml_options());
    documents
        .map_err(|error| Problems::one(file, "", yaml_cause(&error), "fix the YAML or JSON there"))
}

pub(crate) fn io_cause(error: &std::io::Error) -> String {
    if error.kind() == std::io::ErrorKind::InvalidData {
        "it is not UTF-8 text; if it is an archive, unpack it first".into()
    } else {
        error.to_string()
    }
}

pub(crate) fn yaml_options() -> serde_saphyr::Options {
    let mut budget = serde_saphyr::Budget::default();
    budget.max_depth = MAX_DEPTH;
    // One anchor for all namespaces' lists is common; the cap on replayed events stops a bomb.
    budget.enforce_alias_anchor_ratio = false;
    let mut options = serde_saphyr::Options::default();
    options.budget = Some(budget);
    // YAML 1.1 reads `010` as 8 and YAML 1.2 as 10. As text it gets a message where a number is wanted.
    options.leading_zero_numbers_as_strings = true;
    options.with_snippet = false;
    options
}

pub(crate) fn yaml_cause(error: &serde_saphyr::Error) -> String {
    let cause = error.render_with_formatter(&serde_saphyr::UserMessageFormatter);
    match error {
        serde_saphyr::Error::Budget { .. } => {
            format!("past a limit of size or nesting ({MAX_DEPTH} levels): {cause}")
        }
        _ => cause,
    }
}

/// Drops keys with no value, which mean the same as absent ones. In maps whose keys are the
/// user's own, dropping one would change the meaning, so those are left for validation.
pub fn drop_nulls(value: &mut Value) {
    const USER_MAPS: [&str; 6] = [
        "labels",
        "annotations",
        "matchLabels",
        "nodeSelector",
        "thresholds",
        "targetThresholds",
    ];
    match value {
        Value::Object(map) => {
            map.retain(|_, item| !item.is_null());
            for (key, item) in map {
                if !USER_MAPS.contains(&key.as_str()) {
                    drop_nulls(item);
                }
            }
        }
        Value::Array(items) => {
            for item in items {
                drop_nulls(item);
            }
        }
        _ => {}
    }
}
