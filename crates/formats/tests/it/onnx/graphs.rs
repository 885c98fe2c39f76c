use opscope_formats::ReadOptions;
use opscope_ir::{AttributeValue, GraphId, Model, NodeId, limits};

use super::{fixture, messages, open, parse, value};

fn producer(model: &Model, name: &str) -> NodeId {
    model[value(model, name)].producer().unwrap()
}

#[test]
fn absent_slots_keep_their_places() {
    let loaded = parse(r#"g (float[2] x, float top) => (y) { a, "" = Dropout(x)  y = Clip(a, "", top) }"#);
    let model = &loaded.model;
    assert_eq!(model[producer(model, "y")].inputs[..], [Some(value(model, "a")), None, Some(value(model, "top"))]);
    assert_eq!(model.op(producer(model, "y")).input_port(2).unwrap().name, "max");
    assert_eq!(messages(&loaded), [""; 0]);
}

#[test]
fn bodies_capture_outer_values_and_keep_their_own_names_apart() {
    let loaded = parse(
        "g (bool c, float x) => (y) {
            y = If(c) <then_branch = a () => (y) { y = Neg(x) }, else_branch = b () => (y) { y = Abs(late) }>
            late = Relu(x)
        }",
    );
    let model = &loaded.model;
    assert_eq!(model.captures(model.main().nodes[0]), [value(model, "x"), value(model, "late")]);
    assert_eq!(model[value(model, "late")].graph, GraphId::MAIN);
    assert_eq!(model.values.values().filter(|value| value.name == "y").count(), 3);
    let order = "the nodes are not in topological order: node 0 (If) comes before node 1 (Relu), which feeds it";
    assert_eq!(messages(&loaded), [order]);
}

#[test]
fn broken_wiring_is_reported_once_at_its_cause() {
    for (nodes, message) in [
        ("a = Add(x, y)  y = Relu(a)", "node 0 (Add) and node 1 (Relu) form a cycle"),
        ("y = Add(x, y)", "node 0 (Add) reads its own result, which is a cycle"),
        ("[sum] a = Add(x, ghost)  y = Add(a, ghost)", "node 'sum' (Add) reads 'ghost', which nothing defines"),
        ("a = Relu(x)", "nothing defines the output 'y'"),
        ("[twin] a = Relu(x)  [twin] b = Relu(a)  [twin] y = Relu(b)", "3 nodes share the name 'twin'"),
        ("y = Relu(x)  y = Neg(y)", "the value 'y' is defined more than once"),
        ("y, y = Split(x)", "the value 'y' is defined more than once"),
        ("y = \"\"(x)", "a node has no op_type"),
        ("y = vendor.Op(x)", "the model uses 'Op' but imports no opset for its domain 'vendor'"),
    ] {
        assert_eq!(messages(&parse(&format!("g (float[2] x) => (y) {{ {nodes} }}"))), [message]);
    }
}

#[test]
fn a_long_reversed_chain_needs_no_stack() {
    let nodes: String = (0..50_000).rev().map(|i| format!("v{} = Relu(v{i})\n", i + 1)).collect();
    let loaded = parse(&format!("g (float v0) => (v50000) {{ {nodes} }}"));
    assert!(matches!(messages(&loaded)[..], [only] if only.contains("topological")));
}

#[test]
fn nesting_is_read_up_to_the_limit_and_refused_past_it() {
    let read = |depth: usize| {
        let (down, up) = ("y = If(c) <then_branch = b () => (y) {".repeat(depth), "}>".repeat(depth));
        opscope_formats::read(format!("g (bool c) => (y) {{ {down} y = Not(c) {up} }}"), &ReadOptions::default())
    };
    let job = move || (read(limits::NESTING).unwrap().model.graphs.len(), read(100_000).unwrap_err().message);
    // The stack of a main thread; unoptimised frames are large.
    let (graphs, refusal) = std::thread::Builder::new().stack_size(8 << 20).spawn(job).unwrap().join().unwrap();
    assert_eq!(graphs, limits::NESTING + 1);
    assert!(refusal.contains("nested more than 200 deep"), "{refusal}");
}

#[test]
fn calls_find_functions_defined_later_under_their_own_opsets() {
    let model = parse(
        r#"g (float[2] x) => (y) { y = local.Soft <k = 1> (x) }
        <domain: "local", opset_import: ["": 11]> Soft <k, scale: float = 2> (in) => (out) {
            out = Softmax <axis: int = @k> (in)
        }"#,
    )
    .model;
    let call = model.op(producer(&model, "y"));
    let function = &model[call.function.unwrap()];
    assert_eq!(call.inputs[0].name, "in");
    assert_eq!((&*function.attributes[1].name, function.attributes[1].value.as_float()), ("scale", Some(2.0)));
    let softmax = producer(&model, "out");
    assert_eq!(model.op(softmax).opset, Some(11));
    assert!(matches!(model[softmax].attribute("axis"), Some(AttributeValue::Reference(name)) if name == "k"));
}

#[test]
fn every_kind_of_type_is_read() {
    let model = parse(
        r#"g (float[N, ?, -1, 3] a, int64 b, bool[] c, seq(map(int64, float)) d, optional(seq(uint8[2])) e,
            sparse_tensor(double[4]) f, opaque(com.example, Blob) g, h) => () {}"#,
    )
    .model;
    let types: Vec<_> = model.main().inputs.iter().map(|&input| model[input].ty.to_string()).collect();
    let containers = ["sequence<map<int64, float32[]>>", "optional<sequence<uint8[2]>>", "sparse float64[4]"];
    assert_eq!(types[..3], ["float32[N, ?, ?, 3]", "int64[]", "bool"]);
    assert_eq!(types[3..6], containers);
    assert_eq!(types[6..], ["opaque<com.example.Blob>", "?"]);
}

#[test]
fn types_nest_as_deep_as_bodies() {
    let model =
        parse(&format!("g ({}float[1]{} x) => () {{}}", "seq(".repeat(limits::NESTING), ")".repeat(limits::NESTING)))
            .model;
    assert_eq!(model[value(&model, "x")].ty.to_string().matches("sequence").count(), limits::NESTING);
}

#[test]
fn the_dynamo_exporters_modules_and_source_lines_are_kept() {
    let model = open(&fixture("lstm-tagger-dynamo-opset20.onnx")).model;
    let lstm = model.nodes.values().find(|node| model[node.op].name == "LSTM").unwrap();
    let scope = lstm.scope.unwrap();
    assert_eq!((model.scope_path(scope).as_str(), model[scope].class.as_str()), ("lstm", "LSTM"));
    assert_eq!(lstm.notes.as_ref().unwrap().source, "src/zoo.py:44");
    assert_eq!(model.metadata.class, "Tagger");
}
