//! Semantic versions.

use cel::Value;
use semver::{BuildMetadata, Version};

use super::outcome::{Outcome, compared, mismatch, unwrap, wrap};

pub const NAMES: &str = "isSemver major minor patch semver";

/// Without a `v` or leading zeros, and with all three numbers: `v1.02` is `1.2.0`.
fn normalized(text: &str) -> String {
    let text = text.strip_prefix('v').unwrap_or(text);
    let (numbers, rest) = text.split_at(text.find(['-', '+']).unwrap_or(text.len()));
    let plain = |part: &str| {
        part.parse::<u64>()
            .map_or(part.into(), |number| number.to_string())
    };
    let mut parts = Vec::from_iter(numbers.split('.').map(plain));
    if rest.is_empty() && parts.len() < 3 {
        parts.resize(3, "0".into());
    }
    parts.join(".") + rest
}

fn parse(text: &str, normalizes: bool) -> Result<Version, String> {
    let version = Version::parse(&if normalizes {
        normalized(text)
    } else {
        text.into()
    });
    let version = version.map_err(|error| format!("{text:?} is no semantic version: {error}"))?;
    // Versions that differ only there are equal.
    Ok(Version {
        build: BuildMetadata::EMPTY,
        ..version
    })
}

pub fn call(name: &str, operands: &[Value]) -> Outcome {
    let versions: Option<Vec<&Version>> = operands.iter().map(unwrap).collect();
    let number = |number: u64| Value::Int(number as i64);
    Ok(match (name, operands, versions.as_deref()) {
        ("semver" | "isSemver", [Value::String(text), more @ ..], _) => {
            let parsed = parse(text, more == [Value::Bool(true)]);
            if name == "semver" {
                wrap(parsed?)
            } else {
                parsed.is_ok().into()
            }
        }
        ("major", _, Some([version])) => number(version.major),
        ("minor", _, Some([version])) => number(version.minor),
        ("patch", _, Some([version])) => number(version.patch),
        (_, _, Some([a, b])) => compared(name, a.cmp(b)),
        _ => return mismatch(operands),
    })
}
