use opscope_formats::netron::{Dialect, write};
use opscope_ir::{Category, GraphId, Model};
use serde_json::{Value as Json, json};

use crate::texts::{assert_refused, declared_types, fixture, line, lines, load, model, names};

fn text(model: &Model, dialect: Dialect) -> String {
    let mut bytes = Vec::new();
    write(model, &declared_types(model), dialect, &mut bytes).unwrap();
    String::from_utf8(bytes).unwrap()
}

fn written(model: &Model, dialect: Dialect) -> Json {
    serde_json::from_str(&text(model, dialect)).unwrap()
}

fn sample(name: &str) -> Model {
    model(fixture(&format!("netron/{name}.json")))
}

#[test]
fn the_current_dialect_is_read_and_written_back() {
    let model = sample("current_minimal");
    assert_eq!(lines(&model), ["h = MatMul(x, w, alpha=0.5, perm=[1, 0])", "y = Relu(h)"]);
    assert_eq!(model[model.main().outputs[0]].ty.to_string(), "float32[?, 2]");
    let (stored, copy) = (
        serde_json::from_slice::<Json>(&fixture("netron/current_minimal.json")).unwrap(),
        written(&model, Dialect::Current),
    );
    for key in ["/signature", "/producer", "/description", "/metadata", "/graphs/0/inputs", "/graphs/0/nodes/0"] {
        assert_eq!(copy.pointer(key), stored.pointer(key), "{key}");
    }
    assert_eq!(copy["format"], "Example v1.0");
    assert!(text(&model, Dialect::Current).starts_with("{\n  \"signature\": \"netron:example\","));
}

#[test]
fn netron_6_reads_as_the_current_dialect_does() {
    let (old, new) = (sample("torchscript_netron6_cnn"), sample("torchscript_netron9_cnn"));
    assert_eq!(lines(&old), lines(&new));
    assert_eq!(
        lines(&old)[3],
        "58 = aten::max_pool2d(46, kernel_size=[2, 2], stride=[], padding=[0, 0], dilation=[1, 1], ceil_mode=False)"
    );
    assert_eq!(old.main().weights.iter().map(|&value| old[value].weight().unwrap().elements()).sum::<u64>(), 251);
}

#[test]
fn the_onnx_backend_gets_its_ends_and_port_names_back() {
    let loaded = load(fixture("netron/onnx_netron9_cnn.json"));
    let model = &loaded.model;
    assert_eq!(names(model, &model.main().inputs), ["x", "conv.weight", "conv.bias", "fc.weight"]);
    assert_eq!(names(model, &model.main().outputs), ["y"]);
    assert_eq!(
        model.op(model.main().nodes[0]).inputs.iter().map(|port| &port.name).collect::<Vec<_>>(),
        ["X", "W", "B"]
    );
    assert_eq!(loaded.diagnostics.len(), 1);
}

#[test]
fn hidet_files_come_back_with_only_categories_added() {
    let stored = String::from_utf8(fixture("netron/hidet_0.6.1_cnn.json")).unwrap();
    let copy = text(&model(&stored), Dialect::Hidet);
    let rest = |text: &str| {
        text.lines()
            .filter(|line| !line.contains("\"category\""))
            .map(|line| line.replace(['(', ')', '[', ']', ','], ""))
            .collect::<Vec<_>>()
    };
    assert_eq!(rest(&copy), rest(&stored));
    assert!(stored.contains("\"category\": null") && !copy.contains("\"category\": null"));
}

#[test]
fn hidet_operators_all_get_a_category() {
    let names =
        ["Subtract", "FusedConv2d", "Conv2d Relu", "Conv2dGemmImageTransform", "BatchMatmul", "Softmax", "Concat"];
    let nodes = names.map(|name| json!({"type": {"name": name, "category": null}}));
    let model = model(json!({"graphs": [{"nodes": nodes}], "format": "netron"}).to_string());
    use Category::*;
    let categories: Vec<_> = model.operators().values().map(|operator| operator.category).collect();
    assert_eq!(categories, [Transform, Dropout, Dropout, Custom, Layer, Activation, Tensor]);
}

#[test]
fn hidden_parts_descriptions_and_foreign_types_survive_both_dialects() {
    let mut stored: Json = serde_json::from_slice(&fixture("netron/hidet_early_demo.json")).unwrap();
    stored["author"] = "an author".into();
    let node = &mut stored["graphs"][0]["nodes"][1];
    node["description"] = json!(["two", "lines"]);
    node["inputs"][1]["visible"] = false.into();
    node["attributes"] = json!([{"name": "k", "type": "int", "value": "0", "visible": false, "description": "why"}]);
    let copy = written(&model(text(&model(stored.to_string()), Dialect::Current)), Dialect::Hidet);
    let node = "/graphs/0/nodes/1";
    for key in ["/author", "/source", "/description", "/graphs/0/name", "/graphs/0/outputs/0/name"]
        .map(String::from)
        .into_iter()
        .chain(
            ["type", "description", "attributes", "inputs/1/visible", "inputs/1/arguments/0/type/dataType"]
                .map(|key| format!("{node}/{key}")),
        )
    {
        assert_eq!(copy.pointer(&key), stored.pointer(&key), "{key}");
    }
}

#[test]
fn bodies_captures_and_functions_come_back() {
    for name in ["nested-loop-if-scan", "functions-overloads"] {
        let original = model(fixture(&format!("onnx/{name}.onnx")));
        let wiring = |model: &Model| {
            let nodes = model.graphs_within(GraphId::MAIN).into_iter().flat_map(|graph| model[graph].nodes.clone());
            let facts = |node| {
                (
                    model.op(node).key.clone(),
                    model[node].inputs.len(),
                    model.captures(node).len(),
                    model.op(node).function.is_some(),
                )
            };
            (nodes.map(facts).collect::<Vec<_>>(), model.functions.len())
        };
        for dialect in [Dialect::Current, Dialect::Hidet] {
            let copy = load(text(&original, dialect));
            assert_eq!(wiring(&copy.model), wiring(&original), "{name}");
            assert_eq!(copy.diagnostics, []);
        }
    }
}

#[test]
fn what_netron_would_leave_blank_or_shorten_is_spelled_out() {
    let original = model(
        r#"{"operators": [{"op": "aten.add.Tensor", "domain": "aten", "name": "add"}],
            "nodes": [{"op": "aten.add.Tensor", "attributes": {"a": 0, "b": false, "c": null, "d": 9223372036854775807, "e": "0"}}]}"#,
    );
    let node = &written(&original, Dialect::Current)["graphs"][0]["nodes"][0];
    assert_eq!(node["type"]["name"], "aten::add");
    let values: Vec<_> = node["attributes"].as_array().unwrap().iter().map(|attribute| &attribute["value"]).collect();
    assert_eq!(values, ["0", "false", "null", "9223372036854775807", "0"]);
    let copy = model(text(&original, Dialect::Current));
    assert_eq!(
        line(&copy, copy.main().nodes[0]),
        " = aten.add.Tensor(a=0, b=False, c=None, d=9223372036854775807, e=0)"
    );
}

#[test]
fn attributes_that_netron_only_describes_come_back_as_they_were() {
    let original = model(fixture("json/version-1.json"));
    let attributes = |model: &Model| {
        let probe = &model[model.main().nodes[1]];
        ["blob", "layout", "words", "value", "like"].map(|name| format!("{:?}", probe.attribute(name).unwrap()))
    };
    for dialect in [Dialect::Current, Dialect::Hidet] {
        assert_eq!(attributes(&model(text(&original, dialect))), attributes(&original));
    }
}

#[test]
fn modules_and_indices_past_the_table_are_read() {
    let ports = |index: u32| json!([{"name": "p", "value": [index]}]);
    let graph = json!({"inputs": ports(7), "outputs": ports(8), "nodes": [{"type": {"name": "A"}, "inputs": ports(7), "outputs": ports(8)}]});
    assert_eq!(lines(&model(json!({"signature": "netron:x", "modules": [graph]}).to_string())), ["8 = A(7)"]);
}

#[test]
fn faults_are_placed() {
    assert_refused(r#"{"signature": "netron:x"}"#, "no \"graphs\"");
    assert_refused(r#"{"signature": "netron:x", "graphs": [{"nodes": [{}]}]}"#, "graphs[0].nodes[0]");
    assert_refused(
        r#"{"graphs": [{"nodes": [{"type": {"name": "If"}, "attributes": [{"graphs": [0]}]}]}]}"#,
        "two owners",
    );
    assert_refused(r#"{"graphs": [{"nodes": ["#, "line 1 column");
}
