mod damage;
mod graphs;
mod tensors;
mod writing;

use std::path::{Path, PathBuf};

use opscope_formats::{Loaded, ReadOptions};
use opscope_ir::{Model, ValueId};

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/fixtures/onnx").join(name)
}

fn open(path: &Path) -> Loaded {
    crate::folder::open(path, &ReadOptions::default()).unwrap()
}

/// A model in the textual syntax, without its header.
fn parse(graph: &str) -> Loaded {
    let text = format!("<ir_version: 10, opset_import: [\"\": 18, \"local\": 1]>\n{graph}");
    opscope_formats::read(text, &ReadOptions::default()).unwrap()
}

fn messages(loaded: &Loaded) -> Vec<&str> {
    loaded.diagnostics.iter().map(|diagnostic| diagnostic.message.as_str()).collect()
}

fn value(model: &Model, name: &str) -> ValueId {
    model.values.iter().find(|(_, value)| value.name == name).expect(name).0
}
