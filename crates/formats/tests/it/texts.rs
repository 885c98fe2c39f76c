//! What the tests of the text formats share.

use std::{fs, path::PathBuf};

use opscope_formats::{Loaded, ReadOptions};
use opscope_ir::{Literal, Model, NodeId, SecondaryMap, Type, ValueId};

pub fn fixture(name: &str) -> Vec<u8> {
    fs::read(PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../../tests/fixtures").join(name)).unwrap()
}

pub fn load(bytes: impl AsRef<[u8]>) -> Loaded {
    opscope_formats::read(bytes.as_ref().to_vec(), &ReadOptions::default()).unwrap()
}

pub fn model(bytes: impl AsRef<[u8]>) -> Model {
    load(bytes).model
}

#[track_caller]
pub fn assert_refused(text: &str, part: &str) {
    let error = opscope_formats::read(text.as_bytes().to_vec(), &ReadOptions::default()).unwrap_err();
    assert!(error.message.contains(part), "{:?} lacks {part:?}", error.message);
}

pub fn declared_types(model: &Model) -> SecondaryMap<ValueId, Type> {
    let mut types = SecondaryMap::new();
    model.values.iter().for_each(|(id, value)| types[id] = value.ty.clone());
    types
}

pub fn names(model: &Model, values: &[ValueId]) -> Vec<String> {
    values.iter().map(|&value| model[value].name.clone()).collect()
}

/// A node as `y = Op(a, _, key=value)`.
pub fn line(model: &Model, id: NodeId) -> String {
    let name = |slot: &Option<ValueId>| slot.map_or("_".to_owned(), |value| model[value].name.clone());
    let node = &model[id];
    let attributes =
        node.attributes.iter().map(|attribute| format!("{}={}", attribute.name, Literal(&attribute.value)));
    let arguments: Vec<_> = node.inputs.iter().map(name).chain(attributes).collect();
    let outputs: Vec<_> = node.outputs.iter().map(name).collect();
    format!("{} = {}({})", outputs.join(", "), model.op(id).key, arguments.join(", "))
}

pub fn lines(model: &Model) -> Vec<String> {
    model.main().nodes.iter().map(|&node| line(model, node)).collect()
}

#[test]
fn a_text_reads_the_same_however_it_was_saved() {
    for name in ["json/version-1.json", "netron/hidet_early_demo.json", "netron/current_minimal.json", "expr/cut.expr"]
    {
        let text = String::from_utf8(fixture(name)).unwrap();
        let saved = format!("\u{feff}\r\n\t{}\r\n\r\n", text.replace('\n', " \r\n\r\n"));
        let wide: Vec<_> = saved.encode_utf16().flat_map(u16::to_le_bytes).collect();
        assert_eq!(lines(&model(saved)), lines(&model(&text)), "{name}");
        assert_eq!(lines(&model(wide)), lines(&model(&text)), "{name}");
    }
}
