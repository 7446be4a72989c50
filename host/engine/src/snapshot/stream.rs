//! Splits a file of any size into its objects, holding only a few at a time.

use std::{
    cell::{Cell, RefCell},
    fmt,
    io::{BufRead, BufReader, Read},
    sync::atomic::{AtomicBool, Ordering},
};

use flate2::bufread::MultiGzDecoder;
use serde::{
    Deserialize, Deserializer,
    de::{self, MapAccess, SeqAccess},
};
use serde_json::{Map, Value};

use super::{workers::Dealer, yaml_value::LimitedValue};
use crate::{
    base::{
        document::{self, MAX_DEPTH},
        json_list::{Fault, MAX_OBJECT_BYTES, Part, Splitter},
    },
    object::needs::Needs,
};

/// Five thousand nodes take 1 GB as compact JSON, and four times that as kubectl indents it.
const MAX_BYTES: u64 = 16 << 30;
/// How many times its own size a YAML file may grow through aliases.
const MAX_EXPANSION: usize = 100;
/// A third of a pod's bytes.
const MANAGED_FIELDS: &str = "managedFields";
const GZIP_MAGIC: &[u8] = b"\x1f\x8b";

pub(super) enum Piece<Item> {
    /// An element of `items`.
    Item(Item),
    /// A document, without its `items`.
    Document {
        rest: Map<String, Value>,
        is_list: bool,
        is_json: bool,
    },
}

type Sink = Dealer<Piece<String>>;

thread_local! {
    /// The YAML parser's multi-document reader takes no seed, so the visitors find the sink here.
    static SINK: RefCell<Option<Sink>> = const { RefCell::new(None) };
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

fn emit(piece: Piece<String>) {
    let weight = match &piece {
        Piece::Item(json) => json.len().max(256),
        Piece::Document { .. } => 8 << 10,
    };
    SINCE_LAST_PIECE.set(0);
    SINK.with_borrow_mut(|sink| sink.as_mut().map(|sink| sink.add(piece, weight)));
}

fn fault(cause: impl ToString) -> Fault {
    Fault {
        item: None,
        cause: cause.to_string(),
    }
}

/// Hands each piece to `sink`, an item as JSON. It needs a thread of its own, and ends once `is_refused`.
pub(super) fn split(
    input: impl Read,
    needs: &Needs,
    sink: Sink,
    is_refused: &AtomicBool,
) -> Result<(), Fault> {
    SINK.set(Some(sink));
    let mut splitter = Splitter::new(MAX_DEPTH);
    if !needs.reach_into(MANAGED_FIELDS) {
        splitter = splitter.without(MANAGED_FIELDS);
    }
    let mut input = BufReader::new(input);
    let result = match input.fill_buf() {
        Ok(start) if start.starts_with(GZIP_MAGIC) => {
            split_text(&mut MultiGzDecoder::new(input), splitter, is_refused)
        }
        Ok(_) => split_text(&mut input, splitter, is_refused),
        Err(error) => Err(fault(error)),
    };
    SINK.set(None);
    result
}

fn split_text(
    input: &mut dyn Read,
    splitter: Splitter,
    is_refused: &AtomicBool,
) -> Result<(), Fault> {
    let mut input = BufReader::with_capacity(
        1 << 16,
        Bounded {
            inner: document::decoded(input),
            total: 0,
            is_refused,
        },
    );
    // JSON is YAML, but is read a hundred times as fast as what it is.
    let start = input.fill_buf().map_err(fault)?;
    let mut signs = start.iter().filter(|byte| !byte.is_ascii_whitespace());
    if signs.next() == Some(&b'{') && signs.next().is_none_or(|byte| *byte == b'"') {
        split_json(input, splitter)
    } else {
        split_yaml(input).map_err(fault)
    }
}

fn split_json(mut input: impl BufRead, mut splitter: Splitter) -> Result<(), Fault> {
    let mut each = |part: Part<'_>| {
        emit(match part {
            Part::Item(json) => Piece::Item(json.into()),
            Part::Document(json) => json_document(json)?,
        });
        Ok(())
    };
    loop {
        let bytes = input.fill_buf().map_err(fault)?;
        let length = bytes.len();
        if length == 0 {
            return splitter.finish(&mut each);
        }
        splitter.push(bytes, &mut each)?;
        input.consume(length);
    }
}

fn json_document(json: &str) -> Result<Piece<String>, String> {
    let mut rest: Map<String, Value> =
        serde_json::from_str(json).map_err(|error| format!("{error}, not counting any items"))?;
    let items = rest.remove("items");
    match &items {
        None | Some(Value::Null) => {}
        Some(Value::Array(left)) if left.is_empty() => {}
        Some(_) => return Err("expected a list of objects under `items`".into()),
    }
    Ok(Piece::Document {
        rest,
        is_list: items.is_some(),
        is_json: true,
    })
}

fn split_yaml(mut input: impl BufRead) -> Result<(), String> {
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
    let mut documents = serde_saphyr::read_with_options::<_, Document>(&mut input, options);
    documents
        .try_for_each(|document| document.map(drop))
        .map_err(|error| match error {
            serde_saphyr::Error::IOError { cause } => document::io_cause(&cause),
            error => document::yaml_cause(&error),
        })
}

struct Bounded<'a, R> {
    is_refused: &'a AtomicBool,
    inner: R,
    total: u64,
}

impl<R: Read> Read for Bounded<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        if self.is_refused.load(Ordering::Relaxed) {
            return Err(std::io::Error::other("it has been refused"));
        }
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

/// Of YAML. It emits itself as it is parsed.
struct Document;

impl<'de> Deserialize<'de> for Document {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self)
    }
}

impl<'de> de::Visitor<'de> for Document {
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
                map.next_value::<Option<Items>>()?;
            } else {
                rest.insert(key, with_allowance(|value| map.next_value_seed(value))?);
            }
        }
        emit(Piece::Document {
            rest,
            is_list,
            is_json: false,
        });
        Ok(self)
    }
}

struct Items;

impl<'de> Deserialize<'de> for Items {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(Self)
    }
}

impl<'de> de::Visitor<'de> for Items {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list of objects under `items`")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self, A::Error> {
        while let Some(item) = with_allowance(|value| items.next_element_seed(value))? {
            emit(Piece::Item(item.to_string()));
        }
        Ok(self)
    }
}
