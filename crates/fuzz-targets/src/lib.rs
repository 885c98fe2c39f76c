//! What the fuzzer and the mutation tests run. A target fails by panicking, hanging or using up memory.

mod bundle;
mod graphs;
mod jobs;
mod mutation;
mod seeds;

pub use mutation::mutate;
use serde_json::json;

/// A parser and all that follows it.
pub struct Target {
    pub name: &'static str,
    /// The inputs to start from.
    pub seeds: fn() -> Vec<Vec<u8>>,
    /// The file that an input stands for.
    pub file: fn(&[u8]) -> Vec<u8>,
    job: fn(&[u8]),
}

const ITSELF: fn(&[u8]) -> Vec<u8> = <[u8]>::to_vec;

pub const TARGETS: &[Target] = &[
    Target { name: "onnx", seeds: seeds::onnx, file: ITSELF, job: jobs::model },
    Target { name: "onnx_text", seeds: seeds::onnx_text, file: ITSELF, job: jobs::model },
    Target { name: "ort", seeds: seeds::ort, file: ITSELF, job: jobs::model },
    Target { name: "tflite", seeds: seeds::tflite, file: ITSELF, job: jobs::model },
    Target { name: "keras", seeds: seeds::keras, file: ITSELF, job: jobs::model },
    Target { name: "hdf5", seeds: seeds::hdf5, file: ITSELF, job: jobs::model },
    Target { name: "coreml", seeds: seeds::coreml, file: ITSELF, job: jobs::model },
    Target { name: "mlpackage", seeds: seeds::mlpackage, file: bundle::to_zip, job: jobs::model },
    Target { name: "tensorflow", seeds: seeds::tensorflow, file: ITSELF, job: jobs::model },
    Target { name: "saved_model", seeds: seeds::saved_model, file: bundle::to_zip, job: jobs::model },
    Target { name: "openvino", seeds: seeds::openvino, file: bundle::to_zip, job: jobs::model },
    Target { name: "stablehlo", seeds: seeds::stablehlo, file: ITSELF, job: jobs::model },
    Target { name: "onnx_graph", seeds: seeds::noise, file: graphs::onnx, job: jobs::model },
    Target { name: "torch_graph", seeds: seeds::noise, file: graphs::torch, job: jobs::model },
    Target { name: "wiring", seeds: seeds::noise, file: graphs::wiring, job: jobs::drawing },
    Target { name: "torchscript", seeds: seeds::torchscript, file: bundle::to_zip, job: jobs::model },
    Target { name: "pt2", seeds: seeds::pt2, file: bundle::to_zip, job: jobs::model },
    Target { name: "checkpoint", seeds: seeds::checkpoint, file: bundle::to_zip, job: jobs::model },
    Target { name: "arrays", seeds: seeds::npz, file: bundle::to_zip, job: jobs::model },
    Target { name: "pickle", seeds: seeds::pickle, file: ITSELF, job: jobs::model },
    Target { name: "safetensors", seeds: seeds::safetensors, file: with_header_length, job: jobs::model },
    Target { name: "gguf", seeds: seeds::gguf, file: ITSELF, job: jobs::model_and_metadata },
    Target { name: "config", seeds: seeds::config, file: ITSELF, job: jobs::model },
    Target { name: "described", seeds: seeds::described, file: bundle::to_zip, job: jobs::model },
    Target { name: "json", seeds: seeds::json, file: ITSELF, job: jobs::model },
    Target { name: "netron", seeds: seeds::netron, file: ITSELF, job: jobs::model },
    Target { name: "expression", seeds: seeds::expression, file: ITSELF, job: jobs::model },
    Target { name: "formula", seeds: seeds::formula, file: with_formulas, job: jobs::model },
    Target { name: "container", seeds: seeds::container, file: ITSELF, job: jobs::model },
    Target { name: "schema", seeds: seeds::schema, file: ITSELF, job: jobs::schema },
    Target { name: "table", seeds: seeds::table, file: ITSELF, job: jobs::table },
    Target { name: "npz", seeds: seeds::npz, file: bundle::to_zip, job: jobs::run_values },
];

impl Target {
    pub fn named(name: &str) -> Option<&'static Self> {
        TARGETS.iter().find(|target| target.name == name)
    }

    pub fn run(&self, input: &[u8]) {
        (self.job)(&(self.file)(input));
    }
}

/// A safetensors file whose header is the input's first line.
fn with_header_length(input: &[u8]) -> Vec<u8> {
    let length = memchr::memchr(b'\n', input).unwrap_or(input.len());
    [&(length as u64).to_le_bytes(), input].concat()
}

/// A graph that adds, multiplies, divides and compares the lengths on the input's lines.
fn with_formulas(input: &[u8]) -> Vec<u8> {
    let text = String::from_utf8_lossy(input);
    let lengths: Vec<_> = text.lines().cycle().take(4).collect();
    let reversed: Vec<_> = lengths.iter().rev().collect();
    let graph = json!({
        "opsets": [{"domain": "", "version": 21}],
        "values": [{"name": "x", "dtype": "float32", "shape": lengths}, {"name": "y", "shape": reversed}],
        "nodes": [
            {"op": "Concat", "inputs": ["x", "y"], "outputs": ["joined"], "attributes": {"axis": 2}},
            {"op": "MaxPool", "inputs": ["joined"], "outputs": ["pooled"],
             "attributes": {"kernel_shape": [3, 2], "strides": [2, 3]}},
            {"op": "Flatten", "inputs": ["pooled"], "outputs": ["flat"]},
            {"op": "MatMul", "inputs": ["x", "y"], "outputs": ["product"]},
        ],
    });
    graph.to_string().into_bytes()
}
