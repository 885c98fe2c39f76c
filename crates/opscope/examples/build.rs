//! Builds a small residual network and saves its picture: `cargo run --example build -- net.svg`.

use opscope::{
    Builder, ExportOptions, Result,
    build::{Node, Tensor, Type, Value},
};

const WIDTH: u64 = 64;

fn main() -> Result<()> {
    let mut builder = Builder::new();
    // With an opset, operators are ONNX's, so their shapes and costs are inferred.
    builder.name("tiny").metadata("license", "MIT").opset("", 21);

    let mut x = builder.input("features", Type::tensor("float32", ["batch", "64"]))?;
    for layer in 0..2 {
        x = block(&mut builder, &format!("blocks.{layer}"), x)?;
    }
    let softmax = Node::new("Softmax").inputs([x]).attribute("axis", -1).output("scores", Type::unknown());
    let scores = builder.apply(softmax)?;
    builder.output(scores)?;

    let model = builder.finish()?;
    println!("{}", model.info());
    if let Some(path) = std::env::args_os().nth(1) {
        model.export(path, &ExportOptions::new())?;
    }
    Ok(())
}

fn block(builder: &mut Builder, scope: &str, x: Value) -> Result<Value> {
    builder.scope_class(scope, "Residual")?;
    let weight = builder.weight(format!("{scope}.weight"), Tensor::new("float32", [WIDTH, WIDTH]))?;
    let product = builder.apply(Node::new("MatMul").inputs([x, weight]).scope(scope))?;
    let active = builder.apply(Node::new("Relu").inputs([product]).scope(scope))?;
    builder.apply(Node::new("Add").inputs([x, active]).scope(scope))
}
