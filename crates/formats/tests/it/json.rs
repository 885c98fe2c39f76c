use std::sync::Arc;

use opscope_ir::{Attribute, AttributeValue, Category, DType, GraphId, Model, Node, Operator, Tensor};
use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

use crate::texts::{assert_refused, declared_types, fixture, line, lines, load, model, names};

fn written(model: &Model) -> String {
    let mut bytes = Vec::new();
    opscope_formats::json::write(model, &declared_types(model), &mut bytes).unwrap();
    String::from_utf8(bytes).unwrap()
}

#[test]
fn version_1_is_read_and_written_as_stored() {
    let stored = String::from_utf8(fixture("json/version-1.json")).unwrap();
    let loaded = load(&stored);
    assert_eq!(loaded.diagnostics, []);
    assert_eq!(written(&loaded.model), stored);

    let model = loaded.model;
    let weight = |index: usize| model[model.main().weights[index]].weight().unwrap();
    assert!(Arc::ptr_eq(weight(0), weight(1)));
    assert_eq!(weight(0).literal(9).unwrap(), "[[0.1, -2.0], [inf, nan]]");
    assert_eq!(weight(2).to_i64s().unwrap(), [1, -1, 7]);
    assert_eq!(names(&model, &model.captures(model.main().nodes[2])), ["", "y"]);
    assert_eq!(
        lines(&model)[1],
        "_,  = mine::Probe(y, _, w_tied, codes, boxes, none=None, on=True, axis=-1, axis=2, scale=1.0, floor=-inf, \
         mode=edge, blob=b'\\xff\\x00', layout=channels_last, perm=[1, 0], cuts=[0.5, nan], empty=[], mixed=[1, 2.5], \
         words=['a', 'b'], value=['a', '\u{fffd}'], like=optional<int64>, secret=3)"
    );
}

#[test]
fn onnx_models_come_back_whole() {
    for name in [
        "nested-loop-if-scan",
        "functions-overloads",
        "awkward-names",
        "dtypes",
        "sparse-initializers",
        "sequence-map-optional",
        "ml-forest",
    ] {
        let original = model(fixture(&format!("onnx/{name}.onnx")));
        let copy = model(written(&original));
        let facts = |model: &Model| {
            let graphs = [GraphId::MAIN].into_iter().chain(model.functions.values().map(|function| function.graph));
            let nodes = graphs.flat_map(|root| model.graphs_within(root)).flat_map(|graph| model[graph].nodes.clone());
            let weights = model.main().weights.iter().map(|&value| model[value].weight().unwrap());
            let small: Vec<_> =
                weights.filter(|weight| weight.elements() <= 256).map(|weight| weight.literal(256)).collect();
            (nodes.map(|node| (line(model, node), model.op(node).clone())).collect::<Vec<_>>(), small)
        };
        assert_eq!(facts(&copy), facts(&original), "{name}");
        assert_eq!(written(&copy), written(&original), "{name}");
    }
}

#[test]
fn the_minimal_form_gets_scopes_and_categories() {
    let model = model(
        r#"{"version": 1, "inputs": ["x"], "outputs": ["z"],
            "nodes": [{"op": "Dense", "inputs": ["x"], "outputs": ["y"], "scope": "blocks.0/head"},
                      {"op": "ReLU", "inputs": ["y"], "outputs": ["z"]}]}"#,
    );
    assert_eq!(lines(&model), ["y = Dense(x)", "z = ReLU(y)"]);
    assert_eq!(model.scopes.values().map(|scope| &scope.name).collect::<Vec<_>>(), ["blocks.0", "head"]);
    assert_eq!(
        model.operators().values().map(|op| op.category).collect::<Vec<_>>(),
        [Category::Layer, Category::Activation]
    );
}

#[test]
fn inputs_and_outputs_may_be_left_out_and_nodes_unsorted() {
    let model = model(
        r#"{"nodes": [{"op": "B", "inputs": ["y"], "outputs": ["z"]}, {"op": "A", "inputs": ["x"], "outputs": ["y"]}]}"#,
    );
    assert_eq!([names(&model, &model.main().inputs), names(&model, &model.main().outputs)], [["x"], ["z"]]);
}

#[test]
fn a_name_that_is_defined_again_makes_a_chain() {
    let node = r#"{"op": "Relu", "inputs": ["x"], "outputs": ["x"]}"#;
    let loaded = load(format!(r#"{{"inputs": ["x"], "outputs": ["x"], "nodes": [{node}, {node}]}}"#));
    let (model, nodes) = (&loaded.model, &loaded.model.main().nodes);
    assert_eq!(model[nodes[1]].input(0), model[nodes[0]].output(0));
    assert_eq!(model[model.main().outputs[0]].producer(), Some(nodes[1]));
    assert!(loaded.diagnostics[0].message.contains("defined again"));
}

#[test]
fn what_python_writes_is_read() {
    let model = model(
        r#"{"nodes": [{"op": "Fill", "attributes": {"a": -Infinity, "b": [NaN, 1], "c": "NaN\"NaN", "d": {"k": 1}}}]}"#,
    );
    assert_eq!(lines(&model), [r#" = Fill(a=-inf, b=[nan, 1.0], c=NaN"NaN, d={"k":1})"#]);
}

#[test]
fn nulls_and_a_quoted_version_are_read() {
    let model =
        model(r#"{"version": "1", "description": null, "nodes": [{"op": "A", "name": null, "attributes": null}]}"#);
    assert_eq!(lines(&model), [" = A()"]);
}

#[test]
fn a_misspelt_key_is_named() {
    let loaded = load(r#"{"nodes": [{"op": "A", "input": ["x"]}, {"op": "B", "input": ["x"]}]}"#);
    assert_eq!(loaded.diagnostics.len(), 1);
    assert!(loaded.diagnostics[0].message.contains("\"nodes.input\""));
}

#[test]
fn faults_are_placed() {
    assert_refused("{\"version\": 1,\n \"nodes\": [{\"op\": \"A\"},]}", "line 2 column");
    assert_refused(r#"{"version": 1, "inputs": ["x" "y"], "nodes": []}"#, "line 1 column 31");
    assert_refused(r#"{"nodes": [{"type": "A"}]}"#, "missing field `op`");
    assert_refused("// my graph\n{\"nodes\": []}", "comment or code fence");
    assert_refused(r#"{"Nodes": []}"#, "lower case");
    assert_refused(r#"{"version": 2, "nodes": 7}"#, "version 2");
    assert_refused(r#"{"nodes": [{"op": "A", "category": "blue"}]}"#, "nodes[0]: \"blue\" is not a category");
    assert_refused(r#"{"nodes": [], "values": [{"name": "x", "dtype": "real"}]}"#, "values[0] (\"x\"): \"real\"");
    assert_refused(
        r#"{"nodes": [], "values": [{"name": "w", "dtype": "int8", "shape": [1], "weight": {"data": [200]}}]}"#,
        "200",
    );
    assert_refused(r#"{"nodes": [{"op": "If", "attributes": {"a": {"graph": 0}}}]}"#, "already in use");
    assert_refused(r#"{"nodes": [], "graphs": [{"id": 4}]}"#, "nothing uses graph 4");
}

#[test]
fn nesting_is_limited() {
    let holder = |id: usize| format!(r#"[{{"op": "If", "attributes": {{"body": {{"graph": {id}}}}}}}]"#);
    let nested = |depth: usize| {
        let graphs: String = (1..depth).map(|id| format!(r#"{{"id": {id}, "nodes": {}}},"#, holder(id + 1))).collect();
        format!(r#"{{"nodes": {}, "graphs": [{graphs} {{"id": {depth}}}]}}"#, holder(1))
    };
    assert_eq!(model(nested(200)).graphs.len(), 201);
    assert_refused(&nested(5000), "nested more than");
}

fn attribute_values() -> impl Strategy<Value = AttributeValue> {
    let tensors = (proptest::sample::select(&DType::ALL[..DType::ALL.len() - 1]), vec(0..0x7cu8, 48)).prop_map(
        |(dtype, bytes)| {
            let bytes: Vec<_> =
                bytes.into_iter().map(|byte| if dtype == DType::Bool { byte & 1 } else { byte }).collect();
            AttributeValue::Tensor(
                Tensor::from_bytes(dtype, vec![3], bytes[..dtype.bytes_for(3) as usize].to_vec()).into(),
            )
        },
    );
    let leaves = prop_oneof![
        any::<i64>().prop_map(AttributeValue::Int),
        proptest::num::f64::ANY.prop_map(AttributeValue::Float),
        vec(any::<u8>(), 0..4).prop_map(AttributeValue::Text),
        vec(any::<i64>(), 0..3).prop_map(AttributeValue::Ints),
        vec(proptest::num::f64::ANY, 0..3).prop_map(AttributeValue::Floats),
        tensors,
    ];
    leaves.prop_recursive(2, 8, 3, |inner| vec(inner, 0..3).prop_map(AttributeValue::List))
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_names_and_attributes_come_back(steps in vec(("[a#12]{0,3}", attribute_values(), any::<usize>()), 1..8)) {
        let mut original = Model::new("json");
        let op = original.intern(Operator::new("", "Step"));
        let mut values = vec![original.add_input(GraphId::MAIN, "a", <_>::default())];
        for (name, value, pick) in steps {
            let mut node = Node::new(op, GraphId::MAIN);
            node.attributes = [Attribute::new(&*name, value), Attribute::new("a", AttributeValue::None)].into();
            node.inputs.push(Some(values[pick % values.len()]));
            values.push(original.add_value(GraphId::MAIN, name));
            node.outputs.push(values.last().copied());
            original.add_node(node);
        }
        let copy = model(written(&original));
        prop_assert_eq!(format!("{:?}", (&copy.nodes, &copy.values)), format!("{:?}", (&original.nodes, &original.values)));
    }
}
