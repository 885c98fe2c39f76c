use std::fs;

use opscope_formats::ReadOptions;
use opscope_ir::{DType, Data, DataError, Model, Source, Tensor};
use proptest::prelude::*;

use super::{fixture, messages, open, parse, value};

fn numbers(model: &Model, name: &str) -> Result<Vec<f64>, DataError> {
    model[value(model, name)].weight().unwrap().to_f64s()
}

#[test]
fn every_element_type_and_encoding_decodes_as_in_numpy() {
    let loaded = open(&fixture("elements.onnx"));
    assert_eq!(messages(&loaded), [""; 0]);
    for dtype in DType::ALL.iter().filter(|dtype| !matches!(dtype, DType::String | DType::Complex32)) {
        // As text, one NaN equals another and the sign of zero counts.
        let spelled = |encoding| format!("{:?}", numbers(&loaded.model, &format!("{dtype}/{encoding}")).unwrap());
        assert_eq!(spelled("raw"), spelled("expected"), "{dtype}");
        assert_eq!(spelled("listed"), spelled("expected"), "{dtype}");
    }
}

#[test]
fn wide_integers_stay_exact() {
    let model = parse("g () => () <int64[2] w = {-9223372036854775808, 9007199254740993}> {}").model;
    assert_eq!(model[value(&model, "w")].weight().unwrap().to_i64s().unwrap(), [i64::MIN, (1 << 53) + 1]);
}

#[test]
fn lists_need_not_be_packed() {
    // A graph whose initializer `w` is float[2] with one field for each element, and whose output is `w`.
    let tensor =
        [&b"\x08\x02\x10\x01\x25"[..], &1.5f32.to_le_bytes(), b"\x25", &2f32.to_le_bytes(), b"\x42\x01w"].concat();
    let graph = [&[0x2a, tensor.len() as u8][..], &tensor, b"\x62\x03\x0a\x01w"].concat();
    let model = opscope_formats::read(graph, &ReadOptions::default()).unwrap().model;
    assert_eq!(numbers(&model, "w").unwrap(), [1.5, 2.0]);
}

#[test]
fn sparse_tensors_scatter_by_position_or_by_coordinates() {
    let sparse = |index_dims: Vec<u64>, indices: &[i64]| {
        let (values, indices) = (Tensor::from_f32s(vec![2], &[7.0, 9.0]), Tensor::from_i64s(index_dims, indices));
        let data = Data::Sparse { values: values.into(), indices: indices.into() };
        Tensor { dtype: DType::Float32, dims: vec![2, 3], data }.to_f64s()
    };
    assert_eq!(sparse(vec![2], &[1, 5]).unwrap(), [0.0, 7.0, 0.0, 0.0, 0.0, 9.0]);
    assert_eq!(sparse(vec![2, 2], &[0, 1, 1, 2]).unwrap(), [0.0, 7.0, 0.0, 0.0, 0.0, 9.0]);
    assert!(sparse(vec![2, 2], &[0, 3, 1, 2]).is_err() && sparse(vec![2], &[-1, 5]).is_err());
}

#[test]
fn data_that_does_not_fit_its_shape_is_reported() {
    let loaded = parse("g () => () <float[3] a = {1, 2}, int64[2] b = ..., string[2] c = {\"x\"}> {}");
    let expected = [
        "the tensor 'a' holds 8 bytes, which does not fit its type float32[3]",
        "the tensor 'b' holds 0 bytes, which does not fit its type int64[2]",
        "the tensor 'c' holds 1 strings, which does not fit its type string[2]",
    ];
    assert_eq!(messages(&loaded), expected);
}

#[test]
fn external_data_is_read_by_offset() {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("data")).unwrap();
    fs::write(folder.path().join("data/w.bin"), [9, 1, 2, 3]).unwrap();
    let text = r#"g () => () <uint8[2] w = ["location": "data\\w.bin", "offset": "1"]> {}"#;
    let options = ReadOptions { weight_files: Some(crate::folder::files(folder.path())), ..Default::default() };
    assert_eq!(numbers(&opscope_formats::read(text, &options).unwrap().model, "w").unwrap(), [1.0, 2.0]);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn a_strided_view_picks_the_elements_that_its_strides_name(
        offset in 0..8u64,
        [rows, columns, down, across] in prop::array::uniform4(0..6u64),
    ) {
        let source = Source::Memory((0..=255).collect::<Vec<u8>>().into());
        let data = Data::Strided { source, offset, strides: vec![down, across] };
        let view = Tensor { dtype: DType::Uint8, dims: vec![rows, columns], data };
        let expected = (0..rows).flat_map(|row| (0..columns).map(move |column| offset + row * down + column * across));
        prop_assert_eq!(view.to_f64s().unwrap(), expected.map(|index| index as f64).collect::<Vec<_>>());
    }
}
