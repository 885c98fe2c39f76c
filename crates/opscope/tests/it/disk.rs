use std::{fs, path::Path};

use opscope::Model;

#[test]
fn small_tensors_outlive_their_file_and_large_ones_notice_a_change() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("model.onnx");
    let fixture = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/fixtures/onnx/elements.onnx");
    fs::write(&path, fs::read(fixture).unwrap()).unwrap();
    let model = Model::open(&path).unwrap();
    fs::write(&path, "").unwrap();
    let row = |name| {
        let document: serde_json::Value = serde_json::from_str(&model.weights(Some(name)).unwrap().to_json()).unwrap();
        document["weights"][0].clone()
    };
    assert_eq!((row("bool/raw")["max"].as_f64(), row("bool/raw")["zeros"].as_u64()), (Some(1.0), Some(1)));
    assert!(row("int8/expected")["unreadable"].as_str().unwrap().ends_with("has changed since it was opened"));
}
