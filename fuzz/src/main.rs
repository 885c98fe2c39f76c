//! libFuzzer's program for all targets, of which `TARGET` names one. `fuzz/run` drives it.
#![no_main]

use std::{env, fs, path::Path, sync::LazyLock};

use libfuzzer_sys::{fuzz_mutator, fuzz_target, fuzzer_mutate};
use opscope_fuzz_targets::{TARGETS, Target, mutate};

static TARGET: LazyLock<&Target> = LazyLock::new(|| {
    env::var("TARGET").ok().and_then(|name| Target::named(&name)).unwrap_or_else(|| {
        TARGETS.iter().for_each(|target| println!("{}", target.name));
        std::process::exit(0)
    })
});

fn write_seeds() {
    let seeds = TARGET.seeds;
    let Some(folder) = env::var_os("SEEDS") else { return };
    for (number, seed) in seeds().iter().enumerate() {
        fs::write(Path::new(&folder).join(format!("seed-{number}")), seed).expect("SEEDS names a folder");
    }
}

fuzz_target!(init: write_seeds(), |input: &[u8]| {
    if let Some(path) = env::var_os("FILE") {
        fs::write(path, (TARGET.file)(input)).expect("FILE can be written");
    }
    TARGET.run(input);
});

fuzz_mutator!(|data: &mut [u8], size: usize, room: usize, seed: u32| {
    if seed.is_multiple_of(2) {
        return fuzzer_mutate(data, size, room);
    }
    let mut input = data[..size].to_vec();
    mutate(&mut input, seed.into());
    input.truncate(room);
    data[..input.len()].copy_from_slice(&input);
    input.len()
});
