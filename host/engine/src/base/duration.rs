//! Durations in Go's notation, with errors that give a spelling that works.

use std::time::Duration;

use jiff::SignedDuration;

const UNITS: [(&str, u128); 8] = [
    ("ns", 1),
    ("us", 1_000),
    ("µs", 1_000),
    ("μs", 1_000),
    ("ms", 1_000_000),
    ("s", 1_000_000_000),
    ("m", 60_000_000_000),
    ("h", 3_600_000_000_000),
];

/// Go counts nanoseconds in 63 bits.
const LONGEST_HOURS: i64 = i64::MAX / 3_600_000_000_000;

/// Reads `90s`, `1.5h` or `1h30m`. Nothing here takes a negative duration.
pub fn parse(text: &str) -> Result<Duration, String> {
    if text.starts_with('-') {
        return Err(format!(
            "{text:?} is negative; write a duration such as 30m"
        ));
    }
    let nanos = nanoseconds(text)
        .ok_or_else(|| format!("{text:?} is not a duration; write {}", respelling(text)))?;
    match i64::try_from(nanos) {
        Ok(nanos) => Ok(Duration::from_nanos(nanos.unsigned_abs())),
        Err(_) => Err(format!(
            "{text:?} is too long; write {LONGEST_HOURS}h (292 years) or less"
        )),
    }
}

fn nanoseconds(text: &str) -> Option<u128> {
    let mut rest = text.strip_prefix('+').unwrap_or(text);
    if rest == "0" {
        return Some(0);
    }
    let numeric = |c: char| c.is_ascii_digit() || c == '.';
    let mut nanos = 0u128;
    loop {
        let (number, tail) = rest.split_at(rest.find(|c| !numeric(c))?);
        let (unit, tail) = tail.split_at(tail.find(numeric).unwrap_or(tail.len()));
        let (_, scale) = UNITS.iter().find(|(name, _)| *name == unit)?;
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let digits: u128 = format!("{whole}{fraction}").parse().ok()?;
        nanos = nanos.checked_add(
            digits.checked_mul(*scale)? / 10u128.checked_pow(fraction.len() as u32)?,
        )?;
        rest = tail;
        if rest.is_empty() {
            return Some(nanos);
        }
    }
}

/// What the writer of `20`, `1d` or `2 weeks` probably meant.
fn respelling(text: &str) -> String {
    if text.parse::<u32>().is_ok() {
        return format!("{text}s, or another unit (s, m, h)");
    }
    let days_as_hours = jiff::SpanRelativeTo::days_are_24_hours();
    let meant = text
        .parse::<jiff::Span>()
        .and_then(|span| span.to_duration(days_as_hours));
    match meant.ok().filter(SignedDuration::is_positive) {
        Some(meant) => short(meant.as_secs().min(LONGEST_HOURS * 3600)),
        None => "a number with the unit s, m or h, such as 1h30m".into(),
    }
}

/// `24h`, `1h30m` or `45s`.
pub fn short(seconds: i64) -> String {
    let parts = [
        (seconds / 3600, "h"),
        (seconds / 60 % 60, "m"),
        (seconds % 60, "s"),
    ];
    let text: String = parts
        .iter()
        .filter(|(n, _)| *n != 0)
        .map(|(n, unit)| format!("{n}{unit}"))
        .collect();
    if text.is_empty() { "0s".into() } else { text }
}

/// As Go prints it: `10m0s`, `2h0m0s`.
pub fn go_spelling(duration: Duration) -> String {
    let whole = duration.as_secs();
    let seconds = Duration::new(whole % 60, duration.subsec_nanos());
    match (whole / 3600, whole / 60 % 60) {
        _ if duration.is_zero() => "0s".into(),
        (0, 0) => format!("{seconds:?}"),
        (0, minutes) => format!("{minutes}m{}s", seconds.as_secs_f64()),
        (hours, minutes) => format!("{hours}h{minutes}m{}s", seconds.as_secs_f64()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn go_notation_is_read_and_written() {
        for (text, spelling) in [
            ("600s", "10m0s"),
            ("1.5h", "1h30m0s"),
            ("1m0.5s", "1m0.5s"),
            ("500ms", "500ms"),
        ] {
            assert_eq!(parse(text).map(go_spelling).as_deref(), Ok(spelling));
        }
    }

    #[test]
    fn a_refusal_gives_a_spelling_that_works() {
        for (text, fix) in [
            ("20", "write 20s"),
            ("1d", "write 24h"),
            ("2 weeks", "write 336h"),
            ("", "1h30m"),
            ("99999999h", "too long; write 2562047h"),
            ("999999d", "write 2562047h"),
        ] {
            assert!(
                parse(text).is_err_and(|error| error.contains(fix)),
                "{text}"
            );
        }
    }
}
