//! Cuts JSON documents into the elements of their `items` and the rest, as the bytes arrive.
//!
//! It only finds the brackets that are outside strings, 64 bytes at a time. Whoever parses a part
//! finds any other fault in it.

use wide::u8x16;

/// etcd stores no object above 1.5 MiB; indenting can make one several times larger.
pub const MAX_OBJECT_BYTES: usize = 16 << 20;
const BLOCK: usize = 64;
/// The document and its array are around each item.
const ITEM_DEPTH: usize = 2;
/// Of the fields of an item's `metadata`, `spec` or `status`.
const FIELD_DEPTH: usize = ITEM_DEPTH + 2;

/// A whole piece of JSON.
#[derive(Debug, PartialEq)]
pub enum Part<'a> {
    /// An element of `items`.
    Item(&'a str),
    /// A document that has ended, with its `items` emptied.
    Document(&'a str),
}

/// Takes each part, or says why not.
pub type Taker<'a> = &'a mut dyn FnMut(Part<'_>) -> Result<(), String>;

/// Why the input cannot be cut up.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("{cause}")]
pub struct Fault {
    /// The position in `items`, if it is there.
    pub item: Option<usize>,
    /// In a few words.
    pub cause: String,
}

/// Knows whether a block starts within a string.
#[derive(Default)]
struct Lexer {
    /// All ones or all zeros.
    in_string: u64,
    starts_escaped: bool,
}

impl Lexer {
    /// A bit for each opening and for each closing bracket that is outside strings.
    fn brackets(&mut self, block: &[u8; BLOCK]) -> (u64, u64) {
        let [mut quotes, mut backslashes, mut opening, mut closing] = [0; 4];
        for (index, lane) in block.as_chunks::<16>().0.iter().enumerate() {
            let lane = u8x16::from_array(*lane);
            let mask = |lane: u8x16, byte| {
                u64::from(lane.simd_eq(u8x16::splat(byte)).to_bitmask()) << (16 * index)
            };
            // Square brackets and braces differ in this bit alone.
            let folded = lane | u8x16::splat(0x20);
            quotes |= mask(lane, b'"');
            backslashes |= mask(lane, b'\\');
            opening |= mask(folded, b'{');
            closing |= mask(folded, b'}');
        }
        // Each bit becomes the parity of the quotes up to it.
        let mut in_string = quotes & !self.escaped(backslashes);
        for shift in [1, 2, 4, 8, 16, 32] {
            in_string ^= in_string << shift;
        }
        in_string ^= self.in_string;
        self.in_string = (in_string.cast_signed() >> 63).cast_unsigned();
        (opening & !in_string, closing & !in_string)
    }

    fn escaped(&mut self, backslashes: u64) -> u64 {
        let mut escaped = u64::from(std::mem::take(&mut self.starts_escaped));
        let mut left = backslashes & !escaped;
        while left != 0 {
            let backslash = 1 << left.trailing_zeros();
            self.starts_escaped = backslash == 1 << 63;
            escaped |= backslash << 1;
            left &= !(backslash | backslash << 1);
        }
        escaped
    }
}

/// Is given the input in pieces of any size.
#[derive(Default)]
pub struct Splitter {
    max_depth: usize,
    lexer: Lexer,
    pending: Vec<u8>,
    /// How much of `pending` has been dealt with, and how much has been scanned.
    taken: usize,
    scanned: usize,
    depth: usize,
    /// How many items have ended. `None` outside `items`.
    items: Option<usize>,
    /// The document so far, without its items.
    outline: Vec<u8>,
    /// The key of the arrays to empty, and how far into its item the one that is open begins.
    unwanted: Option<&'static str>,
    unwanted_from: Option<usize>,
}

fn ends_with_key(text: &[u8], name: &str) -> bool {
    let key = text
        .trim_ascii_end()
        .strip_suffix(b":")
        .map(<[u8]>::trim_ascii_end);
    let before = key.and_then(|key| {
        key.strip_suffix(b"\"")?
            .strip_suffix(name.as_bytes())?
            .strip_suffix(b"\"")
    });
    before.is_some_and(|before| !before.ends_with(b"\\"))
}

impl Splitter {
    /// An item may be nested this deep.
    pub fn new(max_depth: usize) -> Self {
        Self {
            max_depth,
            ..Self::default()
        }
    }

    /// Empties each array under this key that is a field of a field of an item, so that nobody parses it.
    #[must_use]
    pub fn without(self, key: &'static str) -> Self {
        Self {
            unwanted: Some(key),
            ..self
        }
    }

    fn fault(&self, cause: impl ToString) -> Fault {
        Fault {
            item: self.items,
            cause: cause.to_string(),
        }
    }

    /// Hands `each` the parts that are now whole. The last few bytes may wait for the next call.
    pub fn push(&mut self, bytes: &[u8], each: Taker<'_>) -> Result<(), Fault> {
        self.pending.extend_from_slice(bytes);
        while let Some(block) = self.pending[self.scanned..].first_chunk() {
            let (opening, closing) = self.lexer.brackets(block);
            let mut brackets = opening | closing;
            while brackets != 0 {
                let offset = brackets.trailing_zeros();
                brackets &= brackets - 1;
                let opens = (opening >> offset & 1) as usize;
                // Nearly every bracket is deep within an item, and needs no branch on its kind.
                if self.depth > FIELD_DEPTH + 1 && self.depth < self.max_depth {
                    self.depth = self.depth + 2 * opens - 1;
                } else if opens == 1 {
                    self.open(self.scanned + offset as usize)?;
                } else {
                    self.close(self.scanned + offset as usize, each)?;
                }
            }
            self.scanned += BLOCK;
        }
        self.pending.drain(..self.taken);
        self.scanned -= std::mem::take(&mut self.taken);
        if self.pending.len().max(self.outline.len()) > MAX_OBJECT_BYTES {
            return Err(self.fault(format!(
                "an object is larger than the limit of {} MiB",
                MAX_OBJECT_BYTES >> 20
            )));
        }
        Ok(())
    }

    /// Fails unless the input has ended between documents.
    pub fn finish(&mut self, each: Taker<'_>) -> Result<(), Fault> {
        self.push(&[b' '; BLOCK], each)?;
        if self.depth > 0 {
            return Err(self.fault(
                "the JSON ends before its last bracket (EOF), so it is cut short or lacks a quote",
            ));
        }
        self.skip_to(self.pending.len(), b"")
    }

    /// Passes over what is between two parts.
    fn skip_to(&mut self, at: usize, separator: &[u8]) -> Result<(), Fault> {
        let between = self.pending[self.taken..at].trim_ascii();
        if between != separator {
            let found = String::from_utf8_lossy(&between[..between.len().min(40)]);
            return Err(self.fault(format!(
                "found {found:?} between objects, expected {:?}",
                String::from_utf8_lossy(separator)
            )));
        }
        self.taken = at;
        Ok(())
    }

    fn add_to_outline(&mut self, last: usize) {
        self.outline
            .extend_from_slice(&self.pending[self.taken..=last]);
        self.taken = last + 1;
    }

    fn open(&mut self, at: usize) -> Result<(), Fault> {
        match (self.depth, self.items) {
            (0, _) | (ITEM_DEPTH, Some(0)) => self.skip_to(at, b"")?,
            (ITEM_DEPTH, Some(_)) => self.skip_to(at, b",")?,
            (1, _)
                if self.pending[at] == b'['
                    && ends_with_key(&self.pending[self.taken..at], "items") =>
            {
                self.add_to_outline(at);
                self.items = Some(0);
            }
            (FIELD_DEPTH, Some(_))
                if self.pending[at] == b'['
                    && self
                        .unwanted
                        .is_some_and(|key| ends_with_key(&self.pending[self.taken..at], key)) =>
            {
                self.unwanted_from = Some(at + 1 - self.taken);
            }
            _ => {}
        }
        self.depth += 1;
        if self
            .depth
            .saturating_sub(self.items.map_or(0, |_| ITEM_DEPTH))
            > self.max_depth
        {
            return Err(self.fault(format!(
                "nested deeper than the limit of {} levels",
                self.max_depth
            )));
        }
        Ok(())
    }

    fn close(&mut self, at: usize, each: Taker<'_>) -> Result<(), Fault> {
        const NOT_TEXT: &str = "it is not UTF-8 text";
        self.depth = self
            .depth
            .checked_sub(1)
            .ok_or_else(|| self.fault("a bracket closes nothing"))?;
        match (self.depth, self.items) {
            (ITEM_DEPTH, Some(items)) => {
                each(Part::Item(
                    str::from_utf8(&self.pending[self.taken..=at])
                        .map_err(|_| self.fault(NOT_TEXT))?,
                ))
                .map_err(|cause| self.fault(cause))?;
                self.taken = at + 1;
                self.items = Some(items + 1);
            }
            (FIELD_DEPTH, Some(_)) => {
                if let Some(kept) = self.unwanted_from.take() {
                    self.pending
                        .copy_within(self.taken..self.taken + kept, at - kept);
                    self.taken = at - kept;
                }
            }
            (1, Some(_)) => {
                self.skip_to(at, b"")?;
                self.items = None;
            }
            (0, _) => {
                self.add_to_outline(at);
                each(Part::Document(
                    str::from_utf8(&self.outline).map_err(|_| self.fault(NOT_TEXT))?,
                ))
                .map_err(|cause| self.fault(cause))?;
                self.outline.clear();
            }
            _ => {}
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;
    use serde_json::{Value, json};

    use super::*;

    fn split(json: &str, piece: usize) -> Result<Vec<Value>, Fault> {
        let mut parts = Vec::new();
        let mut each = |part: Part<'_>| {
            let (Part::Item(json) | Part::Document(json)) = part;
            parts.push(serde_json::from_str(json).unwrap());
            Ok(())
        };
        let mut splitter = Splitter::new(8).without("unread");
        for bytes in json.as_bytes().chunks(piece) {
            splitter.push(bytes, &mut each)?;
        }
        splitter.finish(&mut each).map(|()| parts)
    }

    fn awkward(rng: &mut Rng, depth: usize) -> Value {
        let words = [
            "\\",
            "\"",
            "{",
            "}",
            "[",
            "]",
            ",",
            "é",
            "\n",
            "\"items\":[",
        ];
        let text = String::from_iter((0..rng.usize(..20)).map(|_| words[rng.usize(..words.len())]));
        match depth {
            0 => text.into(),
            _ => json!({text: awkward(rng, depth - 1), "items": [awkward(rng, depth - 1)]}),
        }
    }

    #[test]
    fn the_parts_are_what_a_parser_finds_and_a_cut_is_never_whole() {
        for seed in 0..300 {
            let rng = &mut Rng::with_seed(seed);
            let mut parts = Vec::from_iter((0..rng.usize(..5)).map(|_| awkward(rng, 3)));
            let mut list =
                json!({"a\"items": [awkward(rng, 1)], "items": parts, "z": awkward(rng, 2)});
            let json = if rng.bool() {
                format!("{list}")
            } else {
                format!("{list:#}")
            };
            list["items"] = json!([]);
            parts.push(list);
            assert_eq!(
                split(&json.repeat(2), rng.usize(1..200)),
                Ok([&parts[..], &parts].concat()),
                "{seed}"
            );
            assert!(
                split(
                    &json[..json.floor_char_boundary(rng.usize(1..json.len()))],
                    100
                )
                .is_err(),
                "{seed}"
            );
        }
    }

    #[test]
    fn an_unwanted_array_is_emptied_at_its_own_depth_alone() {
        let item = |unread: Value| json!({"a": {"first": [1], "unread": unread, "z": {"unread": [2]}}, "b": {"x\"unread": [3]}, "unread": [4]});
        let full = item(json!([awkward(&mut Rng::with_seed(1), 2)]));
        for piece in 1..200 {
            let parts = split(&json!({"items": [full, full]}).to_string(), piece).unwrap();
            assert_eq!(parts[..2], [item(json!([])), item(json!([]))]);
        }
    }

    #[test]
    fn a_fault_names_its_item() {
        for (items, item, cause) in [
            ("{} {}", 1, "between objects"),
            ("{},", 1, "between objects"),
            ("null", 0, "between objects"),
            ("{},[[[[[[[[[]]]]]]]]]", 1, "nested deeper"),
            ("{},{\"a}", 1, "cut short"),
        ] {
            let fault = split(&format!("{{\"items\":[{items}]}}"), 7).unwrap_err();
            assert!(
                fault.item == Some(item) && fault.cause.contains(cause),
                "{items}: {fault:?}"
            );
        }
    }
}
