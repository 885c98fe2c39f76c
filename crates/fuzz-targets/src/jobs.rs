//! What is done with a file, all through the public API. Any job may refuse it.

use std::{fs, hint::black_box, io::sink, path::Path, sync::LazyLock};

use opscope::{
    Direction, EditOptions, ExportOptions, ExtractOptions, FitOptions, Format, Model, Optimizer, OverlayOptions,
    Schema, Style,
};
use serde_json::Value;

/// The model whose nodes and values the seeds of the overlays name.
static CHAIN: LazyLock<Model> = LazyLock::new(|| {
    Model::from_bytes(include_bytes!("../../../tests/fixtures/fuzz/chain.onnxtxt")).expect("the fixture is a model")
});

/// Drawing every file would leave little time for the parsers and the shape rules.
const DRAWN_ONE_IN: usize = 6;

/// A file's length picks one.
const FURTHER_JOBS: &[fn(&Model)] = &[
    |model| export(model, ExportOptions::new().flat(true)),
    |model| export(model, ExportOptions::new().depth(9).unroll(true).direction(Direction::LeftToRight)),
    |model| export(model, ExportOptions::new().overlay(OverlayOptions::new().color_by("memory"))),
    |model| export(model, ExportOptions::new().format(Format::Html)),
    |model| _ = black_box(model.lower().map(|program| program.to_json())),
    |model| _ = black_box(model.weights(None).map(|weights| (weights.to_json(), weights.to_string()))),
    |model| _ = black_box((model.nodes().to_string(), model.nodes().to_csv())),
    |model| _ = write_and_compare(model, Format::Netron),
    |model| _ = write_and_compare(model, Format::Hidet),
    |model| _ = write_and_compare(model, Format::Onnx),
    write_json_readably,
    write_dot,
    fit,
    look_at_parts,
];

pub fn model(file: &[u8]) {
    examine(file, file.len().is_multiple_of(DRAWN_ONE_IN));
}

/// Long lists are parsed only when they are asked for.
pub fn model_and_metadata(file: &[u8]) {
    model(file);
    let Ok(model) = Model::from_bytes(file) else { return };
    let info: Value = serde_json::from_str(&model.info().to_json()).expect("the summary is JSON");
    for key in info["metadata"].as_object().expect("the metadata is an object").keys().take(16) {
        _ = black_box(model.show(key, 0).map(|shown| (shown.to_json(), shown.to_string())));
    }
}

pub fn drawing(file: &[u8]) {
    examine(file, true);
}

fn examine(file: &[u8], is_drawn: bool) {
    let Ok(model) = Model::from_bytes(file) else { return };
    let (info, check) = (model.info(), model.check());
    black_box((info.to_json(), info.to_string(), check.to_string()));
    if is_drawn {
        export(&model, ExportOptions::new());
        FURTHER_JOBS[file.len() % FURTHER_JOBS.len()](&model);
    }
}

pub fn schema(file: &[u8]) {
    let Ok(schema) = String::from_utf8_lossy(file).parse::<Schema>() else { return };
    let again: Schema = schema.to_string().parse().expect("a printed schema can be parsed");
    assert_eq!(again.to_json(), schema.to_json());
}

pub fn table(file: &[u8]) {
    on_disk(file, |path| export(&CHAIN, ExportOptions::new().overlay(OverlayOptions::new().data(path))));
}

pub fn run_values(file: &[u8]) {
    on_disk(file, |path| export(&CHAIN, ExportOptions::new().overlay(OverlayOptions::new().values(path))));
}

fn on_disk(content: &[u8], job: impl FnOnce(&Path)) {
    let file = tempfile::NamedTempFile::new().expect("there is a temporary folder");
    fs::write(&file, content).expect("there is room in the temporary folder");
    job(file.path());
}

fn export(model: &Model, options: ExportOptions) {
    _ = model.export_to(sink(), &options);
}

/// Returns the outcome of reading the export back, if there is one.
fn write_and_compare(model: &Model, format: Format) -> Option<opscope::Result<()>> {
    let mut file = Vec::new();
    model.export_to(&mut file, &ExportOptions::new().format(format).infer_shapes(true)).ok()?;
    Some(Model::from_bytes(file).map(|copy| compare(model, &copy)))
}

fn write_json_readably(model: &Model) {
    if let Some(Err(error)) = write_and_compare(model, Format::Json) {
        assert!(error.to_string().contains("limit"), "the graph JSON cannot be read back: {error}");
    }
}

fn compare(old: &Model, new: &Model) {
    for diff in [old.diff(new), CHAIN.diff(old)] {
        black_box((diff.to_json(), diff.to_string()));
        _ = diff.export_to(sink(), &ExportOptions::new());
    }
}

fn write_dot(model: &Model) {
    for style in [Style::Operators, Style::Values, Style::Expression] {
        export(model, ExportOptions::new().format(Format::Dot).style(style).recursive(true));
    }
}

fn look_at_parts(model: &Model) {
    let table: Value = serde_json::from_str(&model.nodes().to_json()).expect("the table is JSON");
    let rows = table["nodes"].as_array().expect("the table has rows");
    let Some(row) = rows.get(rows.len() / 2) else { return };
    let info: Value = serde_json::from_str(&model.info().to_json()).expect("the summary is JSON");
    let [name, operator, scope] =
        [&row["name"], &row["op"], &info["modules"][1]["name"]].map(|text| text.as_str().unwrap_or_default());
    _ = black_box(model.show(name, 2).map(|shown| (shown.to_json(), shown.to_string())));
    export(model, ExportOptions::new().around(name));
    export(model, ExportOptions::new().hide(operator));
    export(model, ExportOptions::new().scope(scope));
    on_disk(&[], |path| _ = model.extract(path, &ExtractOptions::new().output(name)));
    let input = info["inputs"][0]["name"].as_str().unwrap_or_default();
    let free = |axis| EditOptions::new().free(input, axis, "free");
    for edit in [free(0), free(-1), EditOptions::new().bypass(name).rename(input, "renamed")] {
        on_disk(&[], |path| _ = model.edit(path, &edit));
    }
}

fn fit(model: &Model) {
    let device = FitOptions::new().memory(1 << 30).flops(1e12).bandwidth(1e9);
    for options in [device.clone().chunk(4), device.weights_as("bfloat16").training(Optimizer::Adam)] {
        _ = black_box(model.fit(&options).map(|fit| (fit.to_json(), fit.to_string())));
    }
}
