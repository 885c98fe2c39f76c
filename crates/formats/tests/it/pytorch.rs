//! PyTorch's files: stored values, and damage of any kind.

use std::{
    fs,
    io::{Cursor, Read, Write},
    path::{Path, PathBuf},
};

use opscope_formats::{ReadOptions, read};
use opscope_ir::{Data, Source};
use proptest::{prelude::*, sample::Index, test_runner::RngSeed};
use zip::{CompressionMethod, ZipArchive, ZipWriter, write::SimpleFileOptions};

use crate::folder::open;

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/fixtures").join(name)
}

#[test]
fn values_stay_in_the_file_until_asked_for_and_are_those_that_torch_loads() {
    for (name, first) in [
        ("checkpoint/resnet-state-dict-torch28.pth", 0.0649046),
        ("checkpoint/resnet-pickled-module-torch28.pth", 0.0649046),
        ("checkpoint/resnet-state-dict-nozip-torch113.pth", 0.07459974),
        ("torchscript/resnet-traced-torch28.pt", 0.07369372),
    ] {
        let model = open(&fixture(name), &ReadOptions::default()).unwrap().model;
        let weight = model.values.values().find(|value| value.name == "stem.0.weight").unwrap().weight().unwrap();
        assert!(matches!(weight.data, Data::Raw(Source::File(..))), "{name} was read into memory");
        let values = weight.to_f64s().unwrap();
        assert_eq!(values.len(), 8 * 3 * 7 * 7);
        assert!((values[0] - first).abs() < 1e-7, "{name} starts with {}", values[0]);
    }
}

/// The archive with one of its code files or pickles changed.
fn rewritten(name: &str, which: Index, change: impl Fn(&mut Vec<u8>)) -> Vec<u8> {
    let mut archive = ZipArchive::new(Cursor::new(fs::read(fixture(name)).unwrap())).unwrap();
    let names: Vec<String> = archive.file_names().flatten().map(String::from).collect();
    let parsed: Vec<_> = names.iter().filter(|name| name.ends_with(".py") || name.ends_with("pkl")).collect();
    let mut writer = ZipWriter::new(Cursor::new(Vec::new()));
    for name in &names {
        let mut content = Vec::new();
        archive.by_name(name).unwrap().read_to_end(&mut content).unwrap();
        if name == *which.get(&parsed) {
            change(&mut content);
        }
        writer.start_file(name, SimpleFileOptions::default().compression_method(CompressionMethod::Stored)).unwrap();
        writer.write_all(&content).unwrap();
    }
    writer.finish().unwrap().into_inner()
}

const ARCHIVES: [&str; 5] = [
    "checkpoint/resnet-pickled-module-torch28.pth",
    "torchscript/containers-scripted-torch28.pt",
    "torchscript/control-flow-scripted-torch113.pt",
    "torchscript/early-exit-scripted-torch28.pt",
    "torchscript/quantized-static-traced-torch113.pt",
];

proptest! {
    #![proptest_config(ProptestConfig { cases: 400, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    /// Moving runs of bytes about, unlike writing random ones, often leaves code that still parses.
    #[test]
    fn a_damaged_archive_is_refused_or_gives_a_graph_with_every_value_defined(
        name in prop::sample::select(&ARCHIVES[..]),
        (which, from, to) in any::<(Index, Index, Index)>(),
        (copied, replaced) in (0..12usize, 0..12usize),
    ) {
        let bytes = rewritten(name, which, |content| {
            let run: Vec<_> = content[from.index(content.len() + 1)..].iter().copied().take(copied).collect();
            let start = to.index(content.len() + 1);
            content.splice(start..content.len().min(start + replaced), run);
        });
        match read(bytes, &ReadOptions::default()) {
            Ok(loaded) => prop_assert!(loaded.diagnostics.iter().all(|fault| !fault.message.contains("nothing defines"))),
            Err(error) => prop_assert!(!error.message.is_empty()),
        }
    }
}
