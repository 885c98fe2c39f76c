//! Lowering an ONNX model to a dataflow program of a few simple kinds.
//!
//! Each operator that the outputs depend on meets one small rewrite, which replaces it or gives a reason why it
//! cannot. No rewrite changes what the model computes.

mod constants;
mod convolution;
mod elementwise;
mod flatten;
mod kinds;
mod pad;
mod pool;
mod product;
mod program;
mod refusal;
mod rewriter;
mod window;

use opscope_ir::{GraphId, Model, NodeId, SecondaryMap};

use self::rewriter::{Outcome, Rewriter};
pub use self::{
    program::Program,
    refusal::{LowerError, Unsupported},
};
use crate::{
    inline::inline,
    shapes::{self, Overrides},
};

pub fn lower(model: &Model, overrides: &Overrides) -> Result<Program, LowerError> {
    let model = inline(model)?.model.into_owned();
    let shapes = shapes::infer(&model, overrides);
    let mut rewriter = Rewriter::new(model, shapes);
    // Dead code goes first, so that what it holds cannot cause a refusal.
    rewriter.editor.remove_dead(GraphId::MAIN);
    let order = rewriter.editor.topological_order(GraphId::MAIN);
    refusal::check_wiring(&rewriter.editor, &order)?;
    let needed = refusal::needed_values(&rewriter.editor);
    let mut reasons = SecondaryMap::new();
    for node in order {
        let uses_others = rewriter.editor[node].outputs.iter().skip(1).flatten().any(|&output| needed[output]);
        let outcome =
            if uses_others { Err("only its first output can be used".into()) } else { rewrite(&mut rewriter, node) };
        reasons[node] = outcome.err();
    }
    rewriter.editor.remove_dead(GraphId::MAIN);
    refusal::check_supported(&rewriter.editor, &reasons)?;
    Program::new(rewriter)
}

fn rewrite(rewriter: &mut Rewriter, node: NodeId) -> Outcome {
    if constants::fold(rewriter, node)? {
        return Ok(());
    }
    let rule = match opscope_ops::onnx::standard(rewriter.editor.op(node)).unwrap_or_default() {
        "Conv" => convolution::convolution,
        "Gemm" => product::gemm,
        "MatMul" => product::matmul,
        "MaxPool" | "AveragePool" => pool::pool,
        "GlobalAveragePool" | "GlobalMaxPool" => pool::global,
        "ReduceMean" | "ReduceMax" => pool::reduction,
        "Flatten" => flatten::flatten,
        "Reshape" | "Squeeze" => flatten::reshape,
        "Pad" => pad::pad,
        "Add" => elementwise::add,
        "BatchNormalization" => elementwise::batch_norm,
        "Softmax" => elementwise::softmax,
        "Clip" => elementwise::clip,
        "Relu" => elementwise::relu,
        "Tanh" => elementwise::tanh,
        "Identity" => elementwise::identity,
        "Dropout" => elementwise::dropout,
        _ => return Err(String::new()),
    };
    rule(rewriter, node)
}
