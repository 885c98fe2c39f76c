//! How much of a file is read.

use std::{fs, io::Write, path::Path, sync::Arc};

use opscope_formats::{Loaded, ReadError, ReadOptions, find_model};
use opscope_ir::Files;
use serde_json::json;
use zip::{CompressionMethod, ZipWriter, write::SimpleFileOptions};

use crate::folder::Folder;

const WEIGHT_BYTES: usize = 1 << 20;

fn safetensors(weight: &str) -> Vec<u8> {
    let entry = json!({"dtype": "U8", "shape": [WEIGHT_BYTES], "data_offsets": [0, WEIGHT_BYTES]});
    let header = json!({ weight: entry }).to_string();
    [&(header.len() as u64).to_le_bytes(), header.as_bytes(), &vec![7; WEIGHT_BYTES]].concat()
}

/// The model in a folder.
fn open(folder: &Arc<Folder>) -> Result<Loaded, ReadError> {
    let files: Arc<dyn Files> = folder.clone();
    opscope_formats::open(&files, &find_model(&files)?, &ReadOptions::default())
}

fn folder_with(files: &[(&str, Vec<u8>)]) -> (tempfile::TempDir, Arc<Folder>) {
    let place = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, content)| fs::write(place.path().join(name), content).unwrap());
    let folder = Arc::new(Folder::new(place.path()));
    (place, folder)
}

#[test]
fn of_safetensors_only_the_header_is_read_until_a_weight_is_needed() {
    let (_place, folder) = folder_with(&[("net.safetensors", safetensors("w"))]);
    let model = open(&folder).unwrap().model;
    assert_eq!(folder.bytes_read(), 4096);
    let weight = model[model.main().weights[0]].weight().unwrap();
    assert_eq!(weight.dense_bytes().unwrap(), vec![7; WEIGHT_BYTES]);
    assert_eq!(folder.bytes_read(), 4096 + WEIGHT_BYTES as u64);
}

#[test]
fn of_shards_only_the_index_and_the_headers_are_read() {
    let index = json!({"weight_map": {"a": "1.safetensors", "b": "2.safetensors"}}).to_string().into_bytes();
    let most = 2 * (4096 + index.len() as u64);
    let files = [
        ("1.safetensors", safetensors("a")),
        ("2.safetensors", safetensors("b")),
        ("net.safetensors.index.json", index),
    ];
    let (_place, folder) = folder_with(&files);
    assert_eq!(open(&folder).unwrap().model.main().weights.len(), 2);
    assert!(folder.bytes_read() <= most, "{} bytes were read", folder.bytes_read());
}

#[test]
fn the_stored_members_of_a_zip_archive_are_read_by_range() {
    let mut archive = ZipWriter::new(std::io::Cursor::new(Vec::new()));
    let stored = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
    archive.start_file("net.safetensors", stored).unwrap();
    archive.write_all(&safetensors("w")).unwrap();
    let (_place, folder) = folder_with(&[("net.pt", archive.finish().unwrap().into_inner())]);
    assert_eq!(open(&folder).unwrap().model.main().weights.len(), 1);
    assert!(folder.bytes_read() < 40_000, "{} bytes were read", folder.bytes_read());
}

#[test]
fn a_binary_file_is_refused_without_being_read_whole() {
    for start in [&b"\x89PNG"[..], b"\x12\xff\xff\x03", b"\x80\x04", b"\x01\x02\x03"] {
        let (_place, folder) = folder_with(&[("net.onnx", [start, &vec![0xee; WEIGHT_BYTES]].concat())]);
        open(&folder).unwrap_err();
        assert!(folder.bytes_read() < 10_000, "{} bytes were read after {start:?}", folder.bytes_read());
    }
}

#[test]
fn a_read_that_fails_is_not_taken_for_a_damaged_model() {
    let mut folder = Folder::new(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/fixtures/onnx"));
    folder.budget = 4096;
    let files: Arc<dyn Files> = Arc::new(folder);
    let error = opscope_formats::open(&files, "resnet-qdq-int8.onnx", &ReadOptions::default()).unwrap_err();
    assert!(error.message.ends_with("resnet-qdq-int8.onnx cannot be read: the connection was lost"), "{error}");
}
