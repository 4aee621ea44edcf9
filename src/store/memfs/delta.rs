//! Encodes a git delta between two versions of a file or a folder, which mostly differ in a few places.

use memchr::memmem;

use super::tree::common_prefix;

/// How many bytes must match for a copy to begin.
const ANCHOR: usize = 32;
/// Each search reads the base, so their number is bounded. What is left after the last is inserted.
const MAX_SEARCHES: usize = 128;
/// The most that one instruction can insert, and can copy.
const MAX_INSERT: usize = 0x7f;
const MAX_COPY: usize = 0xff_ffff;

/// Returns the delta that turns `base` into `target`, if it has under half the size of `target`.
pub fn encode(base: &[u8], target: &[u8]) -> Option<Vec<u8>> {
    let mut delta = Vec::new();
    push_varint(&mut delta, base.len());
    push_varint(&mut delta, target.len());
    // How far `target` is encoded and searched, and where the last copy from `base` ended.
    let (mut encoded, mut searched, mut copied) = (0, 0, 0);
    for _ in 0..MAX_SEARCHES {
        let Some(anchor) = target.get(searched..searched + ANCHOR) else { break };
        let finder = memmem::Finder::new(anchor);
        let after = finder.find(&base[copied..]).map(|offset| copied + offset);
        let Some(start) = after.or_else(|| finder.find(&base[..copied])) else {
            searched += ANCHOR;
            continue;
        };
        let before = base[..start].iter().rev().zip(target[encoded..searched].iter().rev());
        let earlier = before.take_while(|(a, b)| a == b).count();
        let length = (earlier + common_prefix(&base[start..], &target[searched..])).min(MAX_COPY);
        insert(&mut delta, &target[encoded..searched - earlier]);
        copy(&mut delta, start - earlier, length);
        encoded = searched - earlier + length;
        (searched, copied) = (encoded, start - earlier + length);
    }
    (delta.len() + target.len() - encoded < target.len() / 2).then(|| {
        insert(&mut delta, &target[encoded..]);
        delta
    })
}

fn insert(delta: &mut Vec<u8>, bytes: &[u8]) {
    for chunk in bytes.chunks(MAX_INSERT) {
        delta.push(chunk.len() as u8);
        delta.extend_from_slice(chunk);
    }
}

/// The first byte says that all four bytes of the offset follow, and all three of the length.
fn copy(delta: &mut Vec<u8>, offset: usize, length: usize) {
    delta.push(0xff);
    delta.extend((offset as u32).to_le_bytes());
    delta.extend(&length.to_le_bytes()[..3]);
}

/// Appends a number in groups of 7 bits, the lowest first.
pub fn push_varint(bytes: &mut Vec<u8>, mut number: usize) {
    while number > 0x7f {
        bytes.push(0x80 | (number & 0x7f) as u8);
        number >>= 7;
    }
    bytes.push(number as u8);
}
