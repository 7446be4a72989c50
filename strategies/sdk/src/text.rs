//! Figures for reasons, and other text.

/// A length of time in its two largest units: `3d4h`, `25m`, `59s`.
pub fn span(seconds: i64) -> String {
    let parts = [
        (seconds / 86_400, "d"),
        (seconds / 3600 % 24, "h"),
        (seconds / 60 % 60, "m"),
        (seconds % 60, "s"),
    ];
    let largest = parts
        .iter()
        .skip_while(|(n, _)| *n == 0)
        .take(2)
        .filter(|(n, _)| *n != 0);
    let mut text = String::with_capacity(8);
    for (n, unit) in largest {
        text.push_str(&n.to_string());
        text.push_str(unit);
    }
    if text.is_empty() { "0s".into() } else { text }
}

/// An amount of a resource as people write it: `250m`, `512Mi`, `2`.
pub fn amount(resource: &str, amount: i64) -> String {
    match resource {
        "cpu" => format!("{amount}m"),
        "memory" | "ephemeral-storage" => format!("{}Mi", amount >> 20),
        _ => amount.to_string(),
    }
}

pub(crate) fn owned(texts: &[impl AsRef<str>]) -> Vec<String> {
    texts.iter().map(|text| text.as_ref().to_owned()).collect()
}

pub(crate) fn decode<T: serde::de::DeserializeOwned>(
    values: Vec<Option<String>>,
) -> crate::Result<Vec<Option<T>>> {
    Ok(values
        .iter()
        .map(|json| json.as_deref().map(serde_json::from_str).transpose())
        .collect::<Result<_, _>>()?)
}

/// Reads a quantity such as `250m` or `1Gi` into whole units. It works in `configure` too.
pub fn parse_quantity(text: &str) -> Result<f64, String> {
    crate::host::views::parse_quantity(text)
}

/// Reads a duration as Go does, such as `90s` or `1.5h30m`. It works in `configure` too.
pub fn parse_duration(text: &str) -> Result<std::time::Duration, String> {
    crate::host::survey::parse_duration(text).map(std::time::Duration::from_nanos)
}
