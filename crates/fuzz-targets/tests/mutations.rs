//! Every target on mutations of its seeds, the same in every run.

use std::{fs, panic, path::Path};

use fastrand::Rng;
use opscope_fuzz_targets::{TARGETS, Target, mutate};

/// Smaller seeds get more mutations, since they take less time.
const BYTES: usize = 100_000;
const MOST_MUTATIONS: usize = 100;

/// Returns where the files that cause a panic were saved.
fn failures(target: &Target) -> Vec<String> {
    let (seeds, mut dice) = ((target.seeds)(), Rng::with_seed(1));
    let (mut bytes, mut failed) = (0, Vec::new());
    for number in 0..MOST_MUTATIONS {
        let mut input = dice.choice(&seeds).expect("the target has seeds").clone();
        mutate(&mut input, dice.u64(..));
        let file = (target.file)(&input);
        if panic::catch_unwind(|| target.run(&input)).is_err() {
            let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{}-{number}", target.name));
            fs::write(&path, &file).unwrap();
            failed.push(path.display().to_string());
        }
        bytes += file.len();
        if bytes > BYTES {
            break;
        }
    }
    failed
}

#[test]
fn no_mutation_makes_a_target_panic() {
    let failed: Vec<_> = TARGETS.iter().flat_map(failures).collect();
    assert!(failed.is_empty(), "these files cause a panic: {failed:#?}");
}
