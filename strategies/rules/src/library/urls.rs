//! URLs, whose parts stay as they are written. A browser's parser would drop a default port.

use std::{collections::HashMap, sync::LazyLock};

use cel::Value;
use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, percent_encode};
use regex::Regex;

use super::outcome::{Outcome, mismatch, unwrap, wrap};

pub const NAMES: &str = "getEscapedPath getHost getHostname getPort getQuery getScheme isURL url";
const IN_A_PATH: &AsciiSet = &CONTROLS
    .add(b' ')
    .add(b'"')
    .add(b'<')
    .add(b'>')
    .add(b'\\')
    .add(b'^')
    .add(b'`')
    .add(b'{')
    .add(b'|')
    .add(b'}');

#[derive(Debug, PartialEq, Eq)]
struct Url {
    scheme: String,
    /// With the brackets of an IPv6 address, and the port.
    host: String,
    port: String,
    path: String,
    query: String,
}

fn parse(text: &str) -> Option<Url> {
    static PARTS: LazyLock<Result<Regex, regex::Error>> = LazyLock::new(|| {
        Regex::new(concat!(
            r"^(?:(?<scheme>[A-Za-z][A-Za-z0-9+.-]*):",
            r"(?://(?:[^/?# ]*@)?(?<host>(?:\[[^/?# \]]*\]|[^/?#@:\[ \\^`{|}]*)(?::(?<port>[0-9]*))?)|(?<opaque>[^/?#][^?#]*))?)?",
            r"(?<path>/(?:[^?#%]|%[0-9A-Fa-f]{2})*)?(?:\?(?<query>[^#]*))?(?:#.*)?$",
        ))
    });
    let found = PARTS.as_ref().ok()?.captures(text)?;
    let part = |name| found.name(name).map_or("", |part| part.as_str());
    let has_bad_host = found.name("host").is_none()
        && !part("scheme").is_empty()
        && part("path").starts_with("//");
    let is_absolute = !part("scheme").is_empty() || !part("path").is_empty();
    (is_absolute && !has_bad_host && !text.contains(|c: char| c.is_ascii_control())).then(|| Url {
        scheme: part("scheme").to_ascii_lowercase(),
        host: part("host").into(),
        port: part("port").into(),
        path: percent_encode(part("path").as_bytes(), IN_A_PATH).to_string(),
        query: part("query").into(),
    })
}

fn query(url: &Url) -> Value {
    let decoded = |text: &str| {
        percent_decode_str(&text.replace('+', " "))
            .decode_utf8_lossy()
            .into_owned()
    };
    let mut values = HashMap::<_, Vec<_>>::new();
    for pair in url
        .query
        .split('&')
        .filter(|pair| !pair.is_empty() && !pair.contains(';'))
    {
        let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
        values.entry(decoded(key)).or_default().push(decoded(value));
    }
    values.into()
}

pub fn call(name: &str, operands: &[Value]) -> Outcome {
    Ok(
        match (name, operands, operands.first().and_then(unwrap::<Url>)) {
            ("url", [Value::String(text)], _) => {
                wrap(parse(text).ok_or_else(|| format!("{text:?} is no absolute URL or path"))?)
            }
            ("isURL", [Value::String(text)], _) => parse(text).is_some().into(),
            ("getScheme", _, Some(url)) => url.scheme.as_str().into(),
            ("getHost", _, Some(url)) => url.host.as_str().into(),
            ("getHostname", _, Some(url)) => {
                let name = url.host.strip_suffix(&format!(":{}", url.port));
                name.unwrap_or(&url.host).trim_matches(['[', ']']).into()
            }
            ("getPort", _, Some(url)) => url.port.as_str().into(),
            ("getEscapedPath", _, Some(url)) => url.path.as_str().into(),
            ("getQuery", _, Some(url)) => query(url),
            _ => return mismatch(operands),
        },
    )
}
