use std::fs;

use opscope_formats::{
    ReadOptions,
    onnx::{OnnxFile, WriteOptions},
};
use proptest::{prelude::*, sample::Index};

use super::fixture;

const SAMPLES: &[&str] =
    &["nested-loop-if-scan.onnx", "functions-overloads.onnx", "sparse-initializers.onnx", "sequence-map-optional.onnx"];

#[test]
fn a_download_cut_anywhere_never_passes_for_whole() {
    let whole = fs::read(fixture("nested-loop-if-scan.onnx")).unwrap();
    for length in 2..whole.len() {
        match opscope_formats::read(whole[..length].to_vec(), &ReadOptions::default()) {
            Ok(loaded) => assert!(loaded.diagnostics[0].message.contains("no opset"), "{length}"),
            Err(error) => assert!(format!("{error:?}").contains("truncated"), "{length}: {error}"),
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        ..Default::default()
    })]

    #[test]
    fn a_damaged_file_is_refused_or_written_back_readably(
        sample in prop::sample::select(SAMPLES),
        changes in prop::collection::vec(any::<(Index, u8)>(), 1..4),
    ) {
        let mut bytes = fs::read(fixture(sample)).unwrap();
        changes.iter().for_each(|(at, byte)| *at.get_mut(&mut bytes) = *byte);
        if let Ok(loaded) = opscope_formats::read(bytes, &ReadOptions::default()) {
            let model = &loaded.model;
            let options = WriteOptions { types: Some(&|value| &model[value].ty), ..Default::default() };
            let mut copy = Vec::new();
            if OnnxFile::new(model, &options).is_ok_and(|file| file.write_to(&mut copy).is_ok()) {
                let again = opscope_formats::read(copy, &ReadOptions::default()).unwrap().model;
                prop_assert_eq!(again.nodes.len(), model.nodes.len());
            }
        }
    }
}
