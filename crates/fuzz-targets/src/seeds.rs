//! Inputs to start from, made of the test fixtures. `scripts/make_fuzz_seeds.py` writes those in `fixtures/fuzz`.

use std::{fs, io::Write, path::Path};

use flate2::{Compression, write::GzEncoder};
use opscope::{ExportOptions, Format, Model};

use crate::bundle;

/// Larger inputs cost more time than they find.
const LARGEST: usize = 24 << 10;

/// Enough for the tensors whose values decide shapes.
const LARGEST_STORAGE: usize = 64;

type Seeds = Vec<Vec<u8>>;

/// The files in a folder of fixtures whose names have one of the endings.
fn fixtures(folder: &str, endings: &[&str]) -> Seeds {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/fixtures").join(folder);
    let mut paths: Vec<_> =
        fs::read_dir(folder).expect("the fixtures exist").flatten().map(|file| file.path()).collect();
    paths.retain(|path| endings.iter().any(|ending| path.to_string_lossy().ends_with(ending)));
    paths.sort();
    paths.iter().map(|path| fs::read(path).expect("a fixture can be read")).collect()
}

fn small(seeds: impl IntoIterator<Item = Vec<u8>>) -> Seeds {
    seeds.into_iter().filter(|seed| seed.len() <= LARGEST).collect()
}

fn is_structure(name: &str, size: usize) -> bool {
    size <= LARGEST_STORAGE || [".pkl", ".py", ".json", ".pt"].iter().any(|ending| name.ends_with(ending))
}

fn exported(format: Format) -> Seeds {
    let export = |file: Vec<u8>| {
        let mut bytes = Vec::new();
        Model::from_bytes(file).ok()?.export_to(&mut bytes, &ExportOptions::new().format(format)).ok()?;
        Some(bytes)
    };
    small([onnx(), small(fixtures("torchscript", &[".pt"])), expression()].concat().into_iter().filter_map(export))
}

pub fn noise() -> Seeds {
    let mut dice = fastrand::Rng::with_seed(1);
    (1..=64).map(|size| std::iter::repeat_with(|| dice.u8(..)).take(100 + 10 * size).collect()).collect()
}

pub fn onnx() -> Seeds {
    small([fixtures("onnx", &[".onnx"]), fixtures("lower", &[".onnx"])].concat())
}

pub fn onnx_text() -> Seeds {
    fixtures("fuzz", &[".onnxtxt", ".onnxjson", ".txtpb"])
}

pub fn gguf() -> Seeds {
    fixtures("gguf", &[".gguf"])
}

pub fn ort() -> Seeds {
    fixtures("ort", &[".ort"])
}

pub fn tflite() -> Seeds {
    small(fixtures("tflite", &[".tflite"]))
}

pub fn keras() -> Seeds {
    fixtures("keras", &["keras2.json", "keras3.json"])
}

pub fn stablehlo() -> Seeds {
    fixtures("stablehlo", &["resnet-bare.mlir", "resnet-polymorphic.mlir", "scanned-generic.mlir", "torch-xla.mlir"])
}

pub fn hdf5() -> Seeds {
    fixtures("keras", &["text-keras2.h5", "text-keras3.keras"])
}

pub fn coreml() -> Seeds {
    small(fixtures("coreml", &[".mlmodel"]))
}

pub fn mlpackage() -> Seeds {
    let is_read = |name: &str, _| name.ends_with(".mlmodel") || name.ends_with(".bin");
    fixtures("coreml", &[".zip"]).iter().map(|zip| bundle::from_zip(zip, is_read)).collect()
}

pub fn tensorflow() -> Seeds {
    fixtures("tensorflow", &[".pb", ".pbtxt", ".index"])
}

pub fn saved_model() -> Seeds {
    let paths = ["saved_model.pb", "variables/variables.index", "variables/variables.data-00000-of-00001"];
    let member = |model: &str, path: &str| {
        let folder = format!("tensorflow/{model}/{}", path.rsplit_once('/').unwrap_or_default().0);
        bundle::member(path, &fixtures(&folder, &[path]).concat())
    };
    ["net", "unsigned"].map(|model| paths.map(|path| member(model, path)).concat()).into()
}

pub fn openvino() -> Seeds {
    let member = |name: String| bundle::member(&name, &fixtures("openvino", &[&name]).concat());
    ["control", "decoder"].map(|model| ["xml", "bin"].map(|end| member(format!("{model}.{end}"))).concat()).into()
}

pub fn torchscript() -> Seeds {
    let archives = fixtures("torchscript", &[".pt"]);
    let lean = archives.iter().map(|zip| bundle::from_zip(zip, is_structure));
    let with_source_lines = archives.iter().map(|zip| bundle::from_zip(zip, |_, _| true));
    small(lean.chain(with_source_lines.filter(|seed| seed.len() < LARGEST / 3)))
}

pub fn pt2() -> Seeds {
    let lean = fixtures("pt2", &[".pt2"]).into_iter().map(|zip| bundle::from_zip(&zip, is_structure));
    // Its JSON is long-winded.
    lean.filter(|seed| seed.len() <= 2 * LARGEST).collect()
}

pub fn checkpoint() -> Seeds {
    let lean = |file: Vec<u8>| match file.starts_with(b"PK") {
        true => bundle::from_zip(&file, is_structure),
        false => file[..file.len().min(LARGEST)].to_vec(),
    };
    small([fixtures("checkpoint", &[".pth"]), fixtures("fuzz", &[".pth"])].concat().into_iter().map(lean))
}

pub fn pickle() -> Seeds {
    fixtures("checkpoint", &[".pkl"])
}

pub fn safetensors() -> Seeds {
    fixtures("fuzz", &[".safetensors"]).iter().map(|file| file[size_of::<u64>()..].to_vec()).collect()
}

pub fn config() -> Seeds {
    fixtures("described", &[".json"])
}

/// Each holds a `config.json` and its weights.
pub fn described() -> Seeds {
    fixtures("described", &[".zip"]).iter().map(|zip| bundle::from_zip(zip, |_, _| true)).collect()
}

pub fn json() -> Seeds {
    [fixtures("json", &[".json"]), exported(Format::Json)].concat()
}

pub fn netron() -> Seeds {
    [small(fixtures("netron", &[".json"])), exported(Format::Netron), exported(Format::Hidet)].concat()
}

pub fn expression() -> Seeds {
    [fixtures("expr", &[".expr"]), fixtures("fuzz", &[".expr"])].concat()
}

pub fn formula() -> Seeds {
    let formulas =
        ["batch\npast + sequence\n(height - 1) // 2\nmin(n, 512)", "2 * a * b\nmax(a, b - 3) % 4\n-a ** 2\n7"];
    formulas.map(Vec::from).into()
}

pub fn container() -> Seeds {
    let gzip = |file: &Vec<u8>| {
        let mut packed = GzEncoder::new(Vec::new(), Compression::default());
        packed.write_all(file).and_then(|()| packed.finish()).expect("memory takes any write")
    };
    let zips = [fixtures("fuzz", &[".zip"]), fixtures("torchscript", &["function-scripted-torch28.pt"])].concat();
    [zips.iter().chain(&expression()).map(gzip).collect(), zips].concat()
}

pub fn schema() -> Seeds {
    let schemas = opscope_ops::torch::names().step_by(16).flat_map(opscope::Schema::lookup);
    schemas.map(|schema| schema.to_string().into_bytes()).collect()
}

pub fn table() -> Seeds {
    fixtures("fuzz", &[".csv", ".json"])
}

pub fn npz() -> Seeds {
    fixtures("fuzz", &[".npz"]).iter().map(|zip| bundle::from_zip(zip, |_, _| true)).collect()
}
