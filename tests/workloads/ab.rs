//! Three parts of CPU time in a(), one in b(), through the standard library's generics.
use std::collections::BTreeMap;

extern "C" {
    /// The CPU time so far, in microseconds.
    fn clock() -> i64;
}

#[inline(never)]
fn work(microseconds: i64) -> usize {
    let mut sum: usize = 0;
    let end = unsafe { clock() } + microseconds;
    for round in (0..).take_while(|_| unsafe { clock() } < end) {
        let map: BTreeMap<String, u64> = (0..2000u64).map(|i| ((i * 7919 + round).to_string(), i)).collect();
        sum += map.keys().filter(|key| key.contains('7')).count();
    }
    sum
}

#[inline(never)]
fn a() -> usize {
    work(450_000) + 1
}

#[inline(never)]
fn b() -> usize {
    work(150_000) + 2
}

fn main() {
    println!("{}", a() + b());
}
