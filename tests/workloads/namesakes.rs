// Two instances of one generic function, and two closures of one function.
use std::hint::black_box;

#[inline(never)]
fn smooth<const TURNS: u32>() {
    for turn in 0..TURNS {
        black_box(turn);
    }
}

fn main() {
    let coarse = || (smooth::<150_000_000>(), black_box(1));
    let fine = || (smooth::<50_000_000>(), black_box(2));
    black_box(&coarse as &dyn Fn() -> ((), i32))();
    black_box(&fine as &dyn Fn() -> ((), i32))();
}
