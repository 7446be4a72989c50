//! Splits a file of any size into its objects, holding only a few at a time.

use std::{
    cell::{Cell, RefCell},
    fmt,
    io::{BufRead, BufReader, Read},
    sync::mpsc::{SyncSender, sync_channel},
};

use serde::{
    Deserialize, Deserializer,
    de::{self, MapAccess, SeqAccess},
};
use serde_json::{Map, Value, value::RawValue};

use super::yaml_value::LimitedValue;
use crate::base::document::{self, MAX_DEPTH};

/// Five thousand nodes take 1 GB as compact JSON, and four times that as kubectl indents it.
pub const MAX_BYTES: u64 = 16 << 30;
/// etcd stores no object above 1.5 MiB; indenting can make one several times larger.
pub const MAX_OBJECT_BYTES: usize = 16 << 20;

/// How many times its own size a YAML file may grow through aliases.
const MAX_EXPANSION: usize = 100;

pub(super) enum Piece {
    /// An element of `items`.
    Item(Box<RawValue>),
    /// A document, without its `items`.
    Document {
        rest: Map<String, Value>,
        is_list: bool,
        is_json: bool,
    },
}

thread_local! {
    /// The YAML parser's multi-document reader takes no seed, so the visitors find the sink here.
    static SINK: RefCell<Option<SyncSender<Piece>>> = const { RefCell::new(None) };
    static SINCE_LAST_PIECE: Cell<usize> = const { Cell::new(0) };
    /// The bytes of text that YAML may still yield. Reading adds to it.
    static YAML_ALLOWANCE: Cell<usize> = const { Cell::new(MAX_OBJECT_BYTES) };
}

/// Gives `read` the allowance of one object, and takes what it used from the file's.
fn with_allowance<T>(read: impl FnOnce(LimitedValue<'_>) -> T) -> T {
    let granted = YAML_ALLOWANCE.get().min(MAX_OBJECT_BYTES);
    let allowance = Cell::new(granted);
    let value = read(LimitedValue {
        allowance: &allowance,
    });
    YAML_ALLOWANCE.set(YAML_ALLOWANCE.get() - (granted - allowance.get()));
    value
}

fn emit<E: de::Error>(piece: Piece) -> Result<(), E> {
    SINCE_LAST_PIECE.set(0);
    let sent = SINK.with_borrow(|sink| sink.as_ref().is_some_and(|sink| sink.send(piece).is_ok()));
    if sent {
        Ok(())
    } else {
        Err(E::custom("reading was stopped"))
    }
}

/// Parses on a second thread and hands each piece to `each`.
pub(super) fn split(input: impl Read + Send, mut each: impl FnMut(Piece)) -> Result<(), String> {
    let (sender, pieces) = sync_channel(64);
    std::thread::scope(|scope| {
        let parser = scope.spawn(move || {
            SINK.set(Some(sender));
            let result = parse(input);
            SINK.set(None);
            result
        });
        for piece in pieces {
            each(piece);
        }
        parser
            .join()
            .unwrap_or_else(|_| Err("the parser failed".into()))
    })
}

fn parse(input: impl Read) -> Result<(), String> {
    let mut input = BufReader::with_capacity(
        1 << 16,
        Bounded {
            inner: document::decoded(input),
            total: 0,
        },
    );
    // JSON is YAML, but its own parser is ten times as fast.
    let start = input.fill_buf().map_err(|error| error.to_string())?;
    let mut signs = start.iter().filter(|byte| !byte.is_ascii_whitespace());
    if signs.next() == Some(&b'{') && signs.next().is_none_or(|byte| *byte == b'"') {
        let mut documents =
            serde_json::Deserializer::from_reader(input).into_iter::<Document<true>>();
        return documents
            .try_for_each(|document| document.map(drop))
            .map_err(|error| error.to_string());
    }
    let mut options = document::yaml_options();
    options.strict_booleans = true;
    if let Some(budget) = &mut options.budget {
        // `Bounded` limits the size, for the file and for each object.
        budget.max_reader_input_bytes = None;
        for count in [
            &mut budget.max_events,
            &mut budget.max_nodes,
            &mut budget.max_documents,
            &mut budget.max_total_scalar_bytes,
        ] {
            *count = usize::MAX;
        }
    }
    let mut documents = serde_saphyr::read_with_options::<_, Document<false>>(&mut input, options);
    documents
        .try_for_each(|document| document.map(drop))
        .map_err(|error| match error {
            serde_saphyr::Error::IOError { cause } => document::io_cause(&cause),
            error => document::yaml_cause(&error),
        })
}

struct Bounded<R> {
    inner: R,
    total: u64,
}

impl<R: Read> Read for Bounded<R> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        let read = self.inner.read(buffer)?;
        self.total += read as u64;
        SINCE_LAST_PIECE.set(SINCE_LAST_PIECE.get() + read);
        YAML_ALLOWANCE.set(YAML_ALLOWANCE.get().saturating_add(read * MAX_EXPANSION));
        if self.total > MAX_BYTES {
            return Err(std::io::Error::other(format!(
                "larger than the limit of {} GiB",
                MAX_BYTES >> 30
            )));
        }
        if SINCE_LAST_PIECE.get() > MAX_OBJECT_BYTES {
            return Err(std::io::Error::other(format!(
                "an object is larger than the limit of {} MiB",
                MAX_OBJECT_BYTES >> 20
            )));
        }
        Ok(read)
    }
}

/// Emits itself as it is parsed.
struct Document<const JSON: bool>;

impl<'de, const JSON: bool> Deserialize<'de> for Document<JSON> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self)
    }
}

impl<'de, const JSON: bool> de::Visitor<'de> for Document<JSON> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a Kubernetes object or List")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self, A::Error> {
        let mut rest = Map::new();
        let mut is_list = false;
        while let Some(key) = map.next_key::<String>()? {
            if key == "items" {
                is_list = true;
                map.next_value::<Option<Items<JSON>>>()?;
            } else {
                rest.insert(key, with_allowance(|value| map.next_value_seed(value))?);
            }
        }
        emit(Piece::Document {
            rest,
            is_list,
            is_json: JSON,
        })
        .map(|()| self)
    }
}

struct Items<const JSON: bool>;

impl<'de, const JSON: bool> Deserialize<'de> for Items<JSON> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(Self)
    }
}

impl<'de, const JSON: bool> de::Visitor<'de> for Items<JSON> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list of objects under `items`")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self, A::Error> {
        loop {
            let item = if JSON {
                items.next_element::<Box<RawValue>>()?
            } else {
                let value = with_allowance(|value| items.next_element_seed(value))?;
                value
                    .map(|value| serde_json::value::to_raw_value(&value))
                    .transpose()
                    .map_err(de::Error::custom)?
            };
            let Some(item) = item else { return Ok(self) };
            emit(Piece::Item(item))?;
        }
    }
}

/// serde_json skips unread fields without counting their depth.
pub(super) fn too_deep(json: &str) -> bool {
    let mut depth = 0;
    let mut in_string = false;
    let mut bytes = json.bytes();
    while let Some(byte) = bytes.next() {
        match (byte, in_string) {
            (b'"', _) => in_string = !in_string,
            (b'\\', true) => {
                bytes.next();
            }
            (b'{' | b'[', false) if depth == MAX_DEPTH => return true,
            (b'{' | b'[', false) => depth += 1,
            (b'}' | b']', false) => depth -= 1,
            _ => {}
        }
    }
    false
}
