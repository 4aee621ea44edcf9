//! Reads a JSON array of any size, with only one item in memory at a time.

use std::borrow::Cow;
use std::cell::Cell;
use std::fmt;
use std::io::{self, BufReader, Read};
use std::sync::LazyLock;

use encoding_rs_io::DecodeReaderBytesBuilder;
use regex::{Captures, Regex};
use serde::de::{self, Deserializer, SeqAccess, Visitor};
use serde_json::value::RawValue;

const MAX_ITEM_BYTES: usize = 64 << 20;

/// Calls `visit` with the JSON text of each item.
pub fn for_each_item(file: impl Read, visit: impl FnMut(&str) -> io::Result<()>) -> io::Result<()> {
    let item_bytes = Cell::new(0);
    let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(file);
    let mut json =
        serde_json::Deserializer::from_reader(BufReader::new(Limited { text, item_bytes: &item_bytes }));
    Ok(json.deserialize_seq(Items { visit, item_bytes: &item_bytes }).and_then(|()| json.end())?)
}

/// Fails once the current item has grown too large.
struct Limited<'a, R> {
    text: R,
    item_bytes: &'a Cell<usize>,
}

impl<R: Read> Read for Limited<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.item_bytes.get() > MAX_ITEM_BYTES {
            return Err(io::Error::other("one conversation is over 64 MiB"));
        }
        self.text.read(buffer).inspect(|count| self.item_bytes.update(|bytes| bytes + count))
    }
}

struct Items<'a, F> {
    visit: F,
    item_bytes: &'a Cell<usize>,
}

impl<'de, F: FnMut(&str) -> io::Result<()>> Visitor<'de> for Items<'_, F> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a list of conversations")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<(), A::Error> {
        while let Some(item) = items.next_element::<Box<RawValue>>()? {
            self.item_bytes.set(0);
            (self.visit)(item.get()).map_err(de::Error::custom)?;
        }
        Ok(())
    }
}

/// Replaces each half of a surrogate pair that stands alone. JavaScript writes those where it cut an emoji in two.
pub fn without_lone_surrogates(json: &str) -> Cow<'_, str> {
    static ESCAPES: LazyLock<Option<Regex>> = LazyLock::new(|| {
        Regex::new(r"(?i-u)\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(\\ud[89a-f][0-9a-f]{2})").ok()
    });
    let repaired = |found: &Captures<'_>| found.get(1).map_or(&found[0], |_| "\u{fffd}").to_owned();
    match &*ESCAPES {
        Some(escapes) if escapes.captures_iter(json).any(|found| found.get(1).is_some()) => {
            escapes.replace_all(json, repaired)
        }
        _ => json.into(),
    }
}
