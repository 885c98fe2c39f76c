use opscope::{
    Builder, ExportOptions, Format, Model, Result,
    build::{Attribute, Node, Port, Tensor, Type},
};
use serde_json::{Value as Json, json};

fn graph_json(model: &Model) -> Json {
    let mut bytes = Vec::new();
    model.export_to(&mut bytes, &ExportOptions::new().format(Format::Json)).unwrap();
    serde_json::from_slice(&bytes).unwrap()
}

#[test]
fn everything_given_is_in_the_model() -> Result<()> {
    let mut builder = Builder::new();
    builder.name("net").producer("tests").metadata("license", "MIT").scope_class("blocks.0", "Block")?;
    let x = builder.input("x", Type::tensor("float16", [Some("batch"), None]))?;
    let weight = builder.weight("w", Tensor::new("int8", [2]).data([1, 255]))?;
    let tied = builder.tied_weight("again", weight)?;
    let node = Node::new("mine::Warp")
        .name("warp")
        .inputs([Some(x), None, Some(tied)])
        .input_ports(["image".into(), Port::new("mask").hidden()])
        .attribute("strides", [2, 2])
        .attributes([Attribute::new("mode", "edge").hidden()])
        .scope("blocks.0")
        .category("Transform")
        .description("Warps")
        .output("y", Type::unknown().dtype("bool"));
    builder.add(node)?;

    let graph = graph_json(&builder.finish()?);
    let attributes = json!({"strides": [2, 2], "mode": {"name": "mode", "value": "edge", "notes": {"hidden": true}}});
    assert_eq!(
        graph["nodes"],
        json!([{"op": "mine::Warp", "name": "warp", "inputs": ["x", null, "again"], "outputs": ["y"],
                "attributes": attributes, "scope": "blocks.0", "notes": {"doc": "Warps"}}])
    );
    assert_eq!(graph["operators"][0]["inputs"], json!([{"name": "image"}, {"name": "mask", "hidden": true}]));
    assert_eq!([&graph["operators"][0]["category"], &graph["scopes"][0]["class"]], ["transform", "Block"]);
    assert_eq!([&graph["outputs"][0], &graph["metadata"]["license"]], ["y", "MIT"]);
    assert_eq!(graph["values"][0]["shape"], json!(["batch", "x_dim1"]));
    assert_eq!(
        [&graph["values"][1]["weight"], &graph["values"][2]["weight"]],
        [&json!({"data": [1, -1]}), &json!({"tied": "w"})]
    );
    Ok(())
}

#[test]
fn shapes_are_inferred_through_bodies() -> Result<()> {
    let mut builder = Builder::new();
    let flag = builder.opset("", 21).input("flag", Type::tensor("bool", [1]))?;
    let x = builder.input("x", Type::tensor("float32", ["batch", "4"]))?;
    let mut choice = Node::new("If").inputs([flag]).output("y", Type::unknown());
    for branch in ["then_branch", "else_branch"] {
        builder.begin_body(branch)?;
        let weight = builder.weight("w", Tensor::new("float32", [4, 2]))?;
        builder.apply(Node::new("MatMul").inputs([x, weight]))?;
        choice = choice.attribute(branch, builder.end_body()?);
    }
    builder.add(choice)?;
    let model = builder.finish()?;
    assert_eq!(model.warnings().count(), 0);
    assert_eq!(
        graph_json(&model)["values"][2],
        json!({"name": "y", "graph": 0, "dtype": "float32", "shape": ["batch", 2]})
    );
    Ok(())
}

#[test]
fn misuse_is_an_error() -> Result<()> {
    fn refuses<T: std::fmt::Debug>(result: Result<T>, part: &str) {
        let message = result.unwrap_err().to_string();
        assert!(message.contains(part), "{message}");
    }
    let mut builder = Builder::new();
    refuses(builder.input("x", Type::tensor("real", [1])), "not an element type");
    refuses(builder.weight("w", Tensor::new("float32", [2]).data([0; 4])), "needs 8 bytes");
    refuses(builder.apply(Node::new("A").category("blue")), "not a category");
    refuses(builder.output(Builder::new().input("x", Type::unknown())?), "another builder");
    refuses(builder.end_body(), "no body");
    builder.begin_body("inner")?;
    let inner = builder.apply(Node::new("A"))?;
    builder.end_body()?;
    refuses(builder.apply(Node::new("B").inputs([inner])), "outside its body");
    refuses(builder.finish(), "no node holds the body 'inner'");
    Ok(())
}
