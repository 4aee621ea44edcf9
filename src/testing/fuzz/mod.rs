//! Feeds a parser mutated copies of valid inputs. Each fuzz test calls `run`.
//!
//! `make test` tries a few deterministic copies.
//! In `make fuzz`, libFuzzer continues from them, guided by coverage.
//!
//! Each other file here is a target. One that needs a module's private items is declared in that module, with
//! `#[path]`.

mod service;

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};

/// Values and text fragments that often break parsers.
const ODD: [&str; 36] = [
    "null",
    "true",
    "0",
    "-1",
    "127",
    "9999",
    "0.5",
    "1e308",
    "4294967296",
    "9223372036854775807",
    "18446744073709551615",
    "\"\"",
    "\"\\u0000\"",
    "\"é\"",
    "\"../..\"",
    "\"9999-12-30T22:00:00Z\"",
    "[]",
    "{}",
    "[null]",
    "[[[[[[[[",
    "{\"a\":{\"a\":1}}",
    "&a [*a]",
    "---\n",
    "\n",
    "\r",
    "\0",
    "\t",
    "\u{feff}",
    "\u{a0}",
    "\u{1b}[2J",
    "İ",
    "ß",
    "東",
    "🎉",
    "$",
    ": ",
];

/// Runs `target` on the seeds and `count` mutated copies. `target` should panic if an invariant is broken.
pub fn run(count: usize, seeds: &[impl AsRef<[u8]>], mut target: impl FnMut(&[u8])) {
    let seeds: Vec<_> = seeds.iter().map(AsRef::as_ref).collect();
    let mut damage = Damage(TestRng::deterministic_rng(RngAlgorithm::ChaCha));
    let copies: Vec<_> = (0..count).map(|_| damage.copy(&seeds)).collect();
    let inputs = || seeds.iter().copied().chain(copies.iter().map(Vec::as_slice));
    for input in inputs() {
        let tried = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| target(input)));
        assert!(tried.is_ok(), "the input was {:?}", String::from_utf8_lossy(input));
    }
    #[cfg(feature = "fuzz")]
    guided::run(inputs(), &mut target);
}

pub fn run_on_text(count: usize, seeds: &[&str], mut target: impl FnMut(&str)) {
    run(count, seeds, |bytes| target(&String::from_utf8_lossy(bytes)));
}

struct Damage(TestRng);

impl Damage {
    fn below(&mut self, count: usize) -> usize {
        self.0.next_u32() as usize % count.max(1)
    }

    fn copy(&mut self, seeds: &[&[u8]]) -> Vec<u8> {
        let mut input = seeds[self.below(seeds.len())].to_vec();
        for _ in 0..=self.below(3) {
            let at = self.below(input.len());
            let other = seeds[self.below(seeds.len())];
            let odd = ODD[self.below(ODD.len())].as_bytes();
            let (place, new) = match self.below(8) {
                0 => (at..at, odd),
                1 => (at..input.len().min(at + 1), &[self.below(256) as u8][..]),
                2 => (at..at + self.below(input.len() - at + 1), &[][..]),
                3 | 4 => (word_at(&input, at), &other[word_at(other, self.below(other.len()))]),
                _ => (word_at(&input, at), odd),
            };
            input.splice(place, new.iter().copied());
        }
        input
    }
}

/// Returns the range of the word at `at`, including its quotes, so that replacing it often leaves valid JSON.
fn word_at(text: &[u8], at: usize) -> std::ops::Range<usize> {
    let is_border = |byte: &u8| b" \n,:=[]{}".contains(byte);
    let start = text[..at].iter().rposition(is_border).map_or(0, |border| border + 1);
    start..text[at..].iter().position(is_border).map_or(text.len(), |length| at + length)
}

#[cfg(feature = "fuzz")]
#[expect(unsafe_code)]
mod guided {
    use std::cell::Cell;
    use std::ffi::{CString, c_char, c_int};

    use libfuzzer_sys as _;

    type Target<'a> = &'a mut dyn FnMut(&[u8]);

    unsafe extern "C" {
        fn LLVMFuzzerRunDriver(
            count: &mut c_int,
            arguments: &mut *const *const c_char,
            try_input: unsafe extern "C" fn(*const u8, usize) -> c_int,
        ) -> c_int;
    }

    thread_local!(static TARGET: Cell<*mut ()> = const { Cell::new(std::ptr::null_mut()) });

    unsafe extern "C" fn try_input(start: *const u8, length: usize) -> c_int {
        // SAFETY: libFuzzer passes a buffer of that length, on the thread of `run`, whose target is alive.
        unsafe { (*TARGET.get().cast::<Target<'_>>())(std::slice::from_raw_parts(start, length)) };
        0
    }

    /// Runs libFuzzer, which ends the process. The variable `LIBFUZZER` holds its options.
    pub fn run<'a>(inputs: impl Iterator<Item = &'a [u8]>, mut target: Target<'_>) {
        let corpus = tempfile::tempdir().unwrap();
        for (number, input) in inputs.enumerate() {
            std::fs::write(corpus.path().join(number.to_string()), input).unwrap();
        }
        let line = format!("fuzz {} {}", corpus.path().display(), std::env::var("LIBFUZZER").unwrap());
        let words: Vec<_> = line.split_whitespace().map(|word| CString::new(word).unwrap()).collect();
        let pointers: Vec<_> = words.iter().map(|word| word.as_ptr()).chain([std::ptr::null()]).collect();
        TARGET.set((&raw mut target).cast());
        // SAFETY: these are arguments as `main` gets them, and they outlive the call.
        unsafe {
            LLVMFuzzerRunDriver(&mut words.len().try_into().unwrap(), &mut pointers.as_ptr(), try_input)
        };
    }
}
