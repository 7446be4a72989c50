//! A plugin's log: the lines that it writes or prints, within its limit, and the cause of a crash.

use reseat_engine::base::text::one_line;
use wasmtime::WasmBacktrace;

use crate::bindings::reseat::plugin::log::Level;

/// Of a log line, a note or a reason.
pub const MAX_LINE_BYTES: usize = 500;
/// How the runtimes of Go and Rust begin to tell of a crash on stderr.
const CRASH_WORDS: [&str; 3] = ["panic: ", "fatal error: ", " panicked at "];

pub struct Output {
    plugin: String,
    limit: usize,
    bytes: usize,
    /// Of stdout and of stderr: the line that has not ended yet.
    unfinished: [Vec<u8>; 2],
    /// Its last line at the level `error`, or how its runtime told of a crash.
    pub cause: Option<String>,
    /// Whether the next line of stderr belongs to that.
    cause_goes_on: bool,
    pub lines: Vec<String>,
}

impl Output {
    pub fn new(plugin: &str, limit: usize) -> Self {
        Self {
            plugin: plugin.into(),
            limit,
            bytes: 0,
            unfinished: Default::default(),
            cause: None,
            cause_goes_on: false,
            lines: Vec::new(),
        }
    }

    /// The line made safe, or `None` once the limit is used up.
    pub fn admit(&mut self, text: &str) -> Option<String> {
        const LINE_COST: usize = 64;
        if self.bytes > self.limit {
            return None;
        }
        let line = one_line(text, MAX_LINE_BYTES);
        self.bytes += line.len() + LINE_COST;
        if self.bytes <= self.limit {
            return Some(line);
        }
        let notice = format!(
            "its log passed the limit of {} bytes (limits.log), and the rest is dropped",
            self.limit
        );
        self.add(Level::Warn, notice);
        None
    }

    /// Each line of a message is one of the log, so that none can pass for the host's.
    pub fn log(&mut self, level: Level, message: &str) {
        if level == Level::Error {
            let head = &message[..message.floor_char_boundary(2 * MAX_LINE_BYTES)];
            let joined = Vec::from_iter(head.lines().map(str::trim)).join(" ");
            self.cause = Some(one_line(&joined, MAX_LINE_BYTES));
        }
        for line in message.lines() {
            let Some(line) = self.admit(line) else {
                return;
            };
            self.add(level, line);
        }
    }

    /// Takes what it writes to stdout or stderr.
    pub fn print(&mut self, is_stderr: bool, bytes: impl Iterator<Item = u8>) {
        for byte in bytes {
            let unfinished = &mut self.unfinished[usize::from(is_stderr)];
            if byte == b'\n' {
                self.end_line(is_stderr);
            } else if unfinished.len() < 2 * MAX_LINE_BYTES {
                unfinished.push(byte);
            }
        }
    }

    fn end_line(&mut self, is_stderr: bool) {
        let bytes = std::mem::take(&mut self.unfinished[usize::from(is_stderr)]);
        let line = String::from_utf8_lossy(&bytes);
        if is_stderr {
            if std::mem::take(&mut self.cause_goes_on) {
                let first = self.cause.take().unwrap_or_default();
                self.cause = Some(one_line(&format!("{first} {line}"), MAX_LINE_BYTES));
            } else if CRASH_WORDS.iter().any(|words| line.contains(words)) {
                self.cause = Some(one_line(&line, MAX_LINE_BYTES));
                self.cause_goes_on = line.ends_with(':');
            }
        }
        self.log(Level::Info, &line);
    }

    /// Ends the lines that the plugin has left open.
    pub fn flush(&mut self) {
        self.end_line(false);
        self.end_line(true);
    }

    /// Says where it was stopped, past the limit if need be. The engine bounds the frames.
    pub fn add_backtrace(&mut self, backtrace: &WasmBacktrace) {
        let names = backtrace
            .frames()
            .iter()
            .filter_map(|frame| frame.func_name());
        let mut names =
            Vec::from_iter(names.map(|name| format!("{:#}", rustc_demangle::demangle(name))));
        names.dedup();
        if names.is_empty() {
            names.push("a function without a name; build it without stripping them".into());
        }
        for name in names {
            self.add(Level::Warn, format!("  at {}", one_line(&name, 200)));
        }
    }

    fn add(&mut self, level: Level, line: String) {
        match level {
            Level::Debug => tracing::debug!(plugin = %self.plugin, "{line}"),
            Level::Info => tracing::info!(plugin = %self.plugin, "{line}"),
            Level::Warn | Level::Error => tracing::warn!(plugin = %self.plugin, "{line}"),
        }
        self.lines.push(line);
    }
}
