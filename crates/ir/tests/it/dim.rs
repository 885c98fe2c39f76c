//! Formulas print as people would write them, and simplifying never changes a value.

use opscope_ir::{Dim, identifier};
use proptest::{prelude::*, test_runner::RngSeed};

fn simplified(text: &str) -> String {
    Dim::parse(text).map_or("no formula".to_owned(), |dim| dim.to_string())
}

#[test]
fn formulas_are_simplified() {
    for (text, want) in [
        ("sequence + 1 + past - 1", "past + sequence"),
        ("(a + b)*(a - b)", "a*a - b*b"),
        ("-s + 512", "512 - s"),
        ("(((h - 1)//2 + 1) - 1)//2 + 1", "(h + 3) // 4"),
        ("(768*b*s) // (64*b)", "12*s"),
        ("(a*c + b*c) // (a + b)", "c"),
        ("(6*a*b) // (4*a*c)", "(3*b) // (2*c)"),
        ("-(h // 2)", "-(h // 2)"),
        ("Min(512, s, 1024)", "min(s, 512)"),
        ("max(s, min(s, 512))", "s"),
        ("min(h, (h + 1)//2)", "(h + 1) // 2"),
        ("max(s, max(min(p + s, 1024) - p, 0))", "s"),
        ("floor(h/2 - 1/2) + 1", "(h + 1) // 2"),
        ("Mod(4*s + 1, 2)", "1"),
        ("s**2", "s*s"),
    ] {
        assert_eq!(simplified(text), want, "{text}");
    }
}

#[test]
fn names_are_not_mistaken_for_formulas() {
    for text in ["batch-size", "batch size", "", "?", "h/2", "f(x)", "2d", "x.1", &"(".repeat(100_000)] {
        assert_eq!(simplified(text), "no formula");
    }
    assert_eq!(
        ["batch size", "2d", "min", "?", "größe"].map(identifier),
        ["batch_size", "_2d", "min_", "dim", "größe"]
    );
}

#[test]
fn overflow_and_growth_give_unknown() {
    assert!(!(Dim::from(i64::MAX) + 1).is_known());
    assert!(!Dim::from(i64::MIN).floor_div(-1).is_known());
    assert!(!Dim::named("s").floor_div(0).is_known());
    assert!(!(0..100).fold(Dim::named("s"), |dim, _| (&dim + 1) * &dim).is_known());
}

#[test]
fn a_count_may_be_zero_but_a_dimension_may_not() {
    assert_eq!(Dim::named("n").min(1), Dim::ONE);
    assert_eq!(Dim::count("n").min(1).to_string(), "min(n, 1)");
}

/// A formula, with its value computed directly at `sizes`; `None` after a division by zero.
fn formula(sizes: [i64; 3]) -> impl Strategy<Value = (Dim, Option<i64>)> {
    let symbol = (0..3usize).prop_map(move |i| (Dim::named(["a", "b", "c"][i]), Some(sizes[i])));
    let number = (-6..9i64).prop_map(|n| (Dim::from(n), Some(n)));
    prop_oneof![symbol, number].prop_recursive(4, 16, 2, |inner| {
        (0..9, inner.clone(), inner).prop_map(|(operation, (a, x), (b, y))| {
            let exact =
                |f: fn(f64, f64) -> f64| Some(f(x? as f64, y? as f64)).filter(|v| v.is_finite()).map(|v| v as i64);
            match operation {
                0 => (a + b, exact(|x, y| x + y)),
                1 => (a - b, exact(|x, y| x - y)),
                2 => (a * b, exact(|x, y| x * y)),
                3 => (a.floor_div(b), exact(|x, y| (x / y).floor())),
                4 => (a.ceil_div(b), exact(|x, y| (x / y).ceil())),
                5 => (a.trunc_div(b), exact(|x, y| (x / y).trunc())),
                6 => (a.modulo(b), exact(|x, y| x - y * (x / y).floor())),
                7 => (a.min(b), exact(f64::min)),
                _ => (a.max(b), exact(f64::max)),
            }
        })
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 3000, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn simplifying_and_printing_keep_the_value(
        (sizes, (dim, value)) in [1..9i64, 1..9, 1..9].prop_flat_map(|sizes| (Just(sizes), formula(sizes)))
    ) {
        if let (true, Some(value)) = (dim.is_known(), value) {
            let size = |name: &str| sizes[usize::from(name.as_bytes()[0] - b'a')];
            prop_assert_eq!(dim.estimate(&|name| size(name) as f64), Some(value as f64), "{}", dim);
            let reread = Dim::parse(&dim.to_string()).unwrap();
            prop_assert_eq!(reread.substitute(&|name| Some(size(name).into())).fixed(), Some(value), "{}", dim);
            prop_assert!(dim.lower_bound().is_none_or(|low| low <= value));
            prop_assert!(dim.upper_bound().is_none_or(|high| high >= value));
        }
    }
}
