//! A mutation fuzzer for the tests of parsers. It repeats itself: the same seed gives the same inputs.
//!
//! `SYNCFORM_FUZZ_SECONDS` makes each test run for that long, and `SYNCFORM_FUZZ_SEED` gives other inputs.

use std::collections::BTreeMap;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use fastrand::Rng;

const MAX_INPUT_BYTES: usize = 4096;
const MAX_KEPT_INPUTS: usize = 200;

#[rustfmt::skip]
const AWKWARD: [&[u8]; 38] = [
    b"\"", b"'", b"`", b"\\", b"\r", b"\n", b"\r\n", b"\t", b" ", b"\0", b",", b";", b".", b"-", b"%", b"${", b"{", b"}", b"[", b"]",
    b"(", b")", b"0", b"255", b"2147483648", b"9223372036854775807", b"18446744073709551616", b"1e999", b"null", b"\"\"",
    b"\xff", b"\xff\xff\xff\xff", b"\x7f\xff\xff\xff", b"\x80\0\0\0", b"\xef\xbb\xbf", "é".as_bytes(), "İ".as_bytes(), "🙂".as_bytes(),
];

/// Gives `check` the seeds, which it must accept, and then `cases` damaged copies. It returns whether the parser
/// accepted the input, and panics at a fault. Accepted inputs are damaged further.
pub fn bytes(seeds: &[impl AsRef<[u8]>], cases: usize, check: impl Fn(&[u8]) -> bool) {
    let setting = |name| std::env::var(name).ok().map(|text| text.parse::<u64>().expect("it is a whole number"));
    let deadline = setting("SYNCFORM_FUZZ_SECONDS").map(|seconds| Instant::now() + Duration::from_secs(seconds));
    let mut random = Rng::with_seed(setting("SYNCFORM_FUZZ_SEED").unwrap_or(1));
    let mut kept: Vec<_> = seeds.iter().map(|seed| seed.as_ref().to_vec()).collect();
    kept.iter().for_each(|seed| assert!(check(seed), "the seed is refused: {}", seed.escape_ascii()));

    let (mut tried, mut accepted, mut faults) = (0, 0, BTreeMap::new());
    while deadline.map_or(tried < cases, |deadline| Instant::now() < deadline) {
        let among = if random.bool() { seeds.len() } else { kept.len() };
        let mut input = kept[random.usize(..among)].clone();
        for _ in 0..[1, 1, 2, 4][random.usize(..4)] {
            damage(&mut input, seeds[random.usize(..seeds.len())].as_ref(), &mut random);
        }
        tried += 1;
        match outcome(&check, &input) {
            Ok(false) => {}
            Ok(true) => {
                accepted += 1;
                if kept.len() == MAX_KEPT_INPUTS {
                    kept.swap_remove(random.usize(seeds.len()..MAX_KEPT_INPUTS));
                }
                kept.push(input);
            }
            Err(kind) => drop(faults.entry(kind).or_insert(input)),
        }
    }
    let shrunk = |(kind, input): (String, _)| format!("{kind}…: {}\n", shrink(&check, &kind, input).escape_ascii());
    assert!(
        faults.is_empty(),
        "faults, and the least input for each:\n{}",
        faults.into_iter().map(shrunk).collect::<String>()
    );
    assert!(0 < accepted && accepted < tried, "{accepted} of {tried} were accepted, so one path was never tried");
}

/// The same for a parser that takes text.
pub fn text(seeds: &[impl AsRef<[u8]>], cases: usize, check: impl Fn(&str) -> bool) {
    bytes(seeds, cases, |input| check(&String::from_utf8_lossy(input)));
}

/// A fault is known by the words that its message starts with.
fn outcome(check: &impl Fn(&[u8]) -> bool, input: &[u8]) -> Result<bool, String> {
    catch_unwind(AssertUnwindSafe(|| check(input))).map_err(|panic| {
        let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        message.unwrap_or_default().chars().take_while(|c| *c != '\n').filter(|c| !c.is_numeric()).take(48).collect()
    })
}

fn damage(input: &mut Vec<u8>, donor: &[u8], random: &mut Rng) {
    let at = random.usize(..=input.len());
    let place = [at..at, at..input.len().min(at + 1), stretch(input, random), word(input, random)];
    let place = place[random.usize(..place.len())].clone();
    let replacement = match random.usize(..8) {
        0 => Vec::new(),
        1 => vec![random.u8(..)],
        2 => vec![random.u8(b'0'..=b'9')],
        3 => input[place.clone()].repeat([2, 3, 80][random.usize(..3)]),
        4 => donor[stretch(donor, random)].to_vec(),
        5 => donor[word(donor, random)].to_vec(),
        _ => AWKWARD[random.usize(..AWKWARD.len())].to_vec(),
    };
    input.splice(place, replacement);
    input.truncate(MAX_INPUT_BYTES);
}

fn stretch(bytes: &[u8], random: &mut Rng) -> Range<usize> {
    let start = random.usize(..=bytes.len());
    start..bytes.len().min(start + random.usize(..24))
}

/// Changing a whole word mostly keeps the syntax, and so reaches the code behind the parser.
fn word(bytes: &[u8], random: &mut Rng) -> Range<usize> {
    let (at, is_in_word) = (random.usize(..=bytes.len()), |byte: &&u8| byte.is_ascii_alphanumeric() || **byte == b'_');
    at - bytes[..at].iter().rev().take_while(is_in_word).count()..at + bytes[at..].iter().take_while(is_in_word).count()
}

fn shrink(check: &impl Fn(&[u8]) -> bool, kind: &str, mut input: Vec<u8>) -> Vec<u8> {
    for length in [256, 64, 16, 4, 1] {
        let mut start = 0;
        while start + length <= input.len() {
            let shorter = [&input[..start], &input[start + length..]].concat();
            match outcome(check, &shorter) {
                Err(found) if found == kind => input = shorter,
                _ => start += length,
            }
        }
    }
    input
}
