//! Shared strings, and text that is safe to show.

use std::{borrow::Cow, cell::RefCell, fmt, hash::BuildHasher, ops::Deref};

use compact_str::CompactString;
use foldhash::fast::FixedState;
use internment::ArcIntern;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// A value stored once however many objects hold it, and compared by address.
pub type Shared<T> = ArcIntern<T>;

/// A shared string. The empty one costs nothing, and most optional fields are empty.
#[derive(Clone, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Text(Option<Shared<CompactString>>);

impl Text {
    /// The text itself.
    pub fn as_str(&self) -> &str {
        self.0.as_ref().map_or("", |text| text.as_str())
    }
}

/// Most words of an object are those of the one before, and the table of all strings takes a lock.
fn share(text: &str) -> Shared<CompactString> {
    const RECENT_WORDS: usize = 1024;
    const LONGEST_WORD: usize = 100;
    thread_local! {
        static RECENT: RefCell<Vec<Option<Shared<CompactString>>>> = RefCell::new(vec![None; RECENT_WORDS]);
    }
    if text.len() > LONGEST_WORD {
        return Shared::from_ref(text);
    }
    RECENT.with_borrow_mut(|recent| {
        match &mut recent[FixedState::default().hash_one(text) as usize % RECENT_WORDS] {
            Some(word) if word.as_str() == text => word.clone(),
            place => place.insert(Shared::from_ref(text)).clone(),
        }
    })
}

impl From<&str> for Text {
    fn from(text: &str) -> Self {
        Self((!text.is_empty()).then(|| share(text)))
    }
}

impl From<String> for Text {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

impl Deref for Text {
    type Target = str;

    fn deref(&self) -> &str {
        self.as_str()
    }
}

impl PartialEq<&str> for Text {
    fn eq(&self, other: &&str) -> bool {
        self.as_str() == *other
    }
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_str().fmt(f)
    }
}

impl fmt::Debug for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_str().fmt(f)
    }
}

impl Serialize for Text {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self)
    }
}

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor;
        impl de::Visitor<'_> for Visitor {
            type Value = Text;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a string (put it in quotes)")
            }

            fn visit_str<E>(self, text: &str) -> Result<Text, E> {
                Ok(text.into())
            }

            fn visit_unit<E>(self) -> Result<Text, E> {
                Ok(Text::default())
            }
        }
        deserializer.deserialize_any(Visitor)
    }
}

/// Whether the character could end a line, move a cursor or reorder text on a screen.
pub fn steers(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Escapes every character that [`steers`].
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(steers) {
        return text.into();
    }
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        if steers(c) {
            escaped.extend(c.escape_default())
        } else {
            escaped.push(c)
        }
    }
    escaped.into()
}

/// A plugin's or a server's text as one printable line of at most about `limit` bytes.
pub fn one_line(text: &str, limit: usize) -> String {
    let head = printable(&text[..text.floor_char_boundary(limit)]);
    let cut = if head.len().max(text.len()) > limit {
        "…"
    } else {
        ""
    };
    format!("{}{cut}", &head[..head.floor_char_boundary(limit)])
}

/// The candidate most like `word`, and how many edits away it is. Case is free.
pub fn nearest<'a>(
    word: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> Option<(&'a str, usize)> {
    let word = word[..word.floor_char_boundary(400)].to_lowercase();
    let distance = |candidate: &'a str| {
        (
            strsim::osa_distance(&word, &candidate.to_lowercase()),
            candidate,
        )
    };
    candidates
        .into_iter()
        .map(distance)
        .min()
        .map(|(edits, candidate)| (candidate, edits))
}

/// The candidate that `word` is probably a slip for.
pub fn near_miss<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let (candidate, edits) = nearest(word, candidates)?;
    (edits <= (candidate.len() / 4).clamp(1, 5)).then_some(candidate)
}

/// "1 pod", "2 pods".
pub fn count(n: usize, noun: &str) -> String {
    format!("{n} {noun}{}", if n == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn terminal_escapes_and_line_breaks_become_visible() {
        assert_eq!(
            printable("a\x1b[2J\nb\u{202e}é"),
            "a\\u{1b}[2J\\nb\\u{202e}é"
        );
    }

    #[test]
    fn long_text_is_cut_between_characters() {
        assert_eq!(one_line("ééé", 3), "é…");
        assert_eq!(one_line("abc", 3), "abc");
    }

    #[test]
    fn a_slip_is_recognised_and_another_word_is_not() {
        assert_eq!(near_miss("nodefitt", ["nodeFit", "name"]), Some("nodeFit"));
        assert_eq!(near_miss("comment", ["nodeFit", "name"]), None);
    }
}
