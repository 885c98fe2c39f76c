//! Lowering a model to a dataflow program. `document` is its `graph.json`.

mod document;

use std::sync::Arc;

use bytes::Bytes;
use opscope_formats::Loaded;
use opscope_ir::Severity;
use opscope_ir::ValueId;
use opscope_passes::lower::{self, LowerError, Unsupported};

use self::document::Document;
use crate::{Control, Error, Model, Result, progress};

/// A model as a sequence of simple steps, each with ordered arguments and one result.
#[derive(Debug)]
pub struct Program {
    /// Its names are the program's ids.
    pub model: Arc<Model>,
    document: Document,
}

impl Model {
    /// Lowers an ONNX model. It fails, naming all that stand in the way, unless the program computes the same.
    pub fn lower(&self) -> Result<Program> {
        progress::phase("lowering");
        let program = lower::lower(&self.ir, &self.analysis.overrides).map_err(|error| self.explain_refusal(&error))?;
        if let Some(conflict) = self.shapes().diagnostics().iter().find(|found| found.severity == Severity::Error) {
            return Err(Error::new(format!("cannot lower: {}", conflict.message)));
        }
        let document = Document::new(&program);
        Ok(Program { model: Model::new(Loaded { model: program.model, diagnostics: Vec::new() }).into(), document })
    }

    fn explain_refusal(&self, error: &LowerError) -> Error {
        let LowerError::Unsupported(nodes) = error else { return Error::new(format!("cannot lower: {error}")) };
        let explained = nodes.iter().take(Unsupported::LISTED).filter(|node| !node.reason.is_empty());
        let reasons: Vec<_> = explained.map(|node| format!("{}: {}", node.name, node.reason)).collect();
        let error = Error::new(error.to_string());
        if self.ir.operators().values().all(|op| opscope_ops::onnx::standard(op).is_none()) {
            error.with_hint("only ONNX operators can be lowered; export the model to ONNX")
        } else if reasons.is_empty() {
            error.pointing_to("", Control::ListLowered, " lists the operators that can be lowered")
        } else if reasons.iter().any(|reason| reason.ends_with(Unsupported::UNSET)) {
            error.pointing_to(format!("{}. Set sizes with ", reasons.join(". ")), Control::InputShape, "")
        } else {
            error.with_hint(reasons.join(". "))
        }
    }
}

impl Program {
    /// The content of `graph.json`.
    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(&self.document).expect("a document has only string keys")
    }

    /// The elements of the weight with this id, little-endian and row-major.
    pub fn weight(&self, id: &str) -> Result<Vec<u8>> {
        let ir = &self.model.ir;
        let index = ir.main().weights.iter().position(|&weight| ir[weight].name == id);
        let index = index.ok_or_else(|| Error::new(format!("the program has no weight '{id}'")))?;
        self.weight_bytes(index, ir.main().weights[index]).map(Into::into)
    }

    /// Each weight's file with its content, which is read when its turn comes.
    pub fn weight_files(&self) -> impl Iterator<Item = Result<(&str, Bytes)>> {
        let weights = self.model.ir.main().weights.iter().enumerate();
        weights.map(|(index, &weight)| Ok((&*self.document.weights[index].file, self.weight_bytes(index, weight)?)))
    }

    fn weight_bytes(&self, index: usize, weight: ValueId) -> Result<Bytes> {
        let tensor = self.model.ir[weight].weight().expect("a program's weights are stored");
        let source = &self.document.weights[index].value.source;
        tensor.dense_bytes().map_err(|error| Error::new(format!("cannot read the weight '{source}': {error}")))
    }
}
