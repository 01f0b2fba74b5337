//! Three parts of work in a(), one in b(), through the standard library's generics.
use std::collections::BTreeMap;

#[inline(never)]
fn work(rounds: u64) -> usize {
    let mut sum: usize = 0;
    for round in 0..rounds {
        let map: BTreeMap<String, u64> = (0..2000u64).map(|i| ((i * 7919 + round).to_string(), i)).collect();
        sum += map.keys().filter(|key| key.contains('7')).count();
    }
    sum
}

#[inline(never)]
fn a() -> usize {
    work(900) + 1
}

#[inline(never)]
fn b() -> usize {
    work(300) + 2
}

fn main() {
    println!("{}", a() + b());
}
