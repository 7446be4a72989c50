//! Results on stdout. Text from policies, clusters and plugins is escaped for where it goes.

pub mod explanation;
pub mod html;
pub mod markdown;
pub mod progress;
pub mod status;
pub mod table;

use std::io::{self, BufWriter, Write};

use reseat_engine::base::text::{printable, steers};
use serde::Serialize;

use crate::shared_flags::Syntax;

/// A reader that has gone is no error: the command goes on to its own result.
pub fn print(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> anyhow::Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

/// JSON escapes only ASCII's control characters by itself.
fn is_raw_in_json(c: char) -> bool {
    c > ' ' && steers(c)
}

/// Takes JSON in pieces of whole characters, and escapes what could steer a terminal. Its value stays the same.
pub struct EscapedJson<W>(pub W);

impl<W: Write> Write for EscapedJson<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut rest = str::from_utf8(bytes).map_err(io::Error::other)?;
        while let Some((at, c)) = rest.char_indices().find(|(_, c)| is_raw_in_json(*c)) {
            write!(self.0, "{}\\u{:04x}", &rest[..at], u32::from(c))?;
            rest = &rest[at + c.len_utf8()..];
        }
        self.0.write_all(rest.as_bytes())?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

pub fn colour_is_welcome() -> bool {
    std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}

pub fn json(out: &mut dyn Write, value: &impl Serialize) -> io::Result<()> {
    serde_json::to_writer_pretty(EscapedJson(&mut *out), value)?;
    writeln!(out)
}

pub fn document(out: &mut dyn Write, value: &impl Serialize, syntax: Syntax) -> io::Result<()> {
    if syntax == Syntax::Yaml {
        let yaml = serde_saphyr::to_string(value).map_err(io::Error::other)?;
        // The YAML writer escapes too little. JSON is YAML too.
        if !yaml.contains(|c| c != '\n' && steers(c)) {
            return out.write_all(yaml.as_bytes());
        }
    }
    json(out, value)
}

pub fn line(out: &mut dyn Write, text: impl ToString) -> io::Result<()> {
    writeln!(out, "{}", printable(&text.to_string()))
}

/// Tells of a choice that was made for the user. With stderr closed there is nobody to tell.
pub fn note(text: impl ToString) {
    let _ = line(&mut io::stderr(), format!("note: {}", text.to_string()));
}
