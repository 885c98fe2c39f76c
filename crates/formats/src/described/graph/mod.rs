//! The graph of an architecture, with the modules and classes that `transformers` has for it.

mod attention;
mod decoder;
mod encoder;
mod experts;
mod layers;
mod nodes;
mod parameters;

use opscope_ir::{DType, Dim, GraphId, Model, OpId, ScopeId, Type, ValueId};
use rustc_hash::FxHashMap;

use super::{
    Known,
    architecture::{Architecture, Head, computes_in},
    families::Layout,
    weights::{TABLES, Weights},
};

struct Builder<'a> {
    model: Model,
    architecture: &'a Architecture,
    weights: Weights<'a>,
    /// The element type of the activations.
    dtype: DType,
    /// The module that is being built, and its dotted path.
    scope: Option<ScopeId>,
    path: String,
    operators: FxHashMap<(&'static str, usize), OpId>,
    /// How often the module has applied each operator.
    uses: FxHashMap<(Option<ScopeId>, OpId), usize>,
    /// Warnings.
    remarks: Vec<String>,
}

/// Adds the graph to the model that holds `weights`. Also gives warnings.
pub fn build(model: Model, architecture: &Architecture, weights: Weights) -> Known<(Model, Vec<String>)> {
    let family = architecture.family;
    let table = TABLES.iter().find_map(|path| model.stored_tensor(weights.peek(path)?));
    let stated = table.map(|table| table.dtype).filter(computes_in).or(architecture.dtype);
    // llama.cpp computes in float32, whatever the weights are stored as.
    let dtype = stated.filter(|_| !weights.are_gguf).unwrap_or(DType::Float32);
    let (scope, path, operators, uses, remarks) = Default::default();
    let mut builder = Builder { model, architecture, weights, dtype, scope, path, operators, uses, remarks };
    let stored_head = || Head::all(family.layout).find(|&(_, head)| head == builder.stored_head());
    let (ending, head) = architecture.head.or_else(stored_head).unwrap_or(("Model", Head::None));
    builder.model.metadata.class = builder.class(ending);
    match family.layout {
        Layout::Llama | Layout::Gpt2 => builder.decoder(head)?,
        Layout::Bert => builder.encoder(head)?,
    }
    builder.account_for_the_rest()?;
    Ok((builder.model, builder.remarks))
}

impl Builder<'_> {
    /// Where no class is named, the weights tell whether there is a head that predicts tokens.
    fn stored_head(&self) -> Head {
        let has = |path| self.weights.peek(path).is_some();
        match self.architecture.family.layout {
            Layout::Bert if !has("cls.predictions.transform.dense.weight") => Head::None,
            Layout::Bert if has("cls.seq_relationship.weight") => Head::PreTraining,
            Layout::Bert => Head::Masked,
            _ if self.architecture.is_tied || has("lm_head.weight") || !self.weights.are_stored() => Head::Language,
            _ => Head::None,
        }
    }

    fn class(&self, ending: &str) -> String {
        format!("{}{ending}", self.architecture.family.stem)
    }

    fn input(&mut self, name: &str) -> ValueId {
        self.model.add_input(GraphId::MAIN, name, Type::tensor(DType::Int64, ["batch", "sequence"].map(Dim::named)))
    }

    fn output(&mut self, name: &str, value: ValueId) {
        name.clone_into(&mut self.model[value].name);
        self.model[GraphId::MAIN].outputs.push(value);
    }
}
