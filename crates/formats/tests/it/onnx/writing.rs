use std::fs::{self, File};

use opscope_formats::onnx::{Destination, OnnxFile, WriteError, WriteOptions};

use super::{fixture, messages, open};

#[test]
fn weights_move_out_of_a_model_that_is_too_large() {
    let model = open(&fixture("elements.onnx")).model;
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("large.onnx");
    let largest_message = fs::metadata(fixture("elements.onnx")).unwrap().len() - 1;
    let piped = OnnxFile::new(&model, &WriteOptions { largest_message, ..Default::default() });
    assert!(matches!(piped, Err(WriteError::TooLarge)));

    let destination = Destination { folder: crate::folder::files(folder.path()), name: "large.onnx".to_owned() };
    let file =
        OnnxFile::new(&model, &WriteOptions { destination: Some(&destination), largest_message, ..Default::default() })
            .unwrap();
    let [companion] = &file.companions[..] else { panic!("one weight file") };
    assert_eq!(companion.name, "large.onnx.data");
    companion.write_to(&mut File::create(folder.path().join(&companion.name)).unwrap()).unwrap();
    file.write_to(&mut File::create(&path).unwrap()).unwrap();

    let copy = open(&path);
    assert_eq!(messages(&copy), [""; 0]);
    assert!(fs::metadata(&path).unwrap().len() <= largest_message);
    for (before, after) in model.values.values().zip(copy.model.values.values()) {
        assert_eq!(before.weight().unwrap().dense_bytes().unwrap(), after.weight().unwrap().dense_bytes().unwrap());
    }
}
