//! Lowering a model to a dataflow program. `document` is its `graph.json`, and `folder` writes it with the rest.

mod document;
mod folder;

use std::path::Path;

use opscope_formats::Loaded;
use opscope_ir::Severity;
use opscope_ir::ValueId;
use opscope_passes::lower::{self, LowerError, Unsupported};

use self::{document::Document, folder::Draft};
use crate::{Error, ExportOptions, Model, Result, progress};

/// A model as a sequence of simple steps, each with ordered arguments and one result.
#[derive(Debug)]
pub struct Program {
    model: Model,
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
        Ok(Program { model: Model::new(Loaded { model: program.model, diagnostics: Vec::new() }), document })
    }

    fn explain_refusal(&self, error: &LowerError) -> Error {
        let LowerError::Unsupported(nodes) = error else { return Error::new(format!("cannot lower: {error}")) };
        let explained = nodes.iter().take(Unsupported::LISTED).filter(|node| !node.reason.is_empty());
        let reasons: Vec<_> = explained.map(|node| format!("{}: {}", node.name, node.reason)).collect();
        Error::new(error.to_string()).with_hint(match reasons.is_empty() {
            _ if self.ir.metadata.opsets.iter().all(|opset| !opset.domain.is_empty()) => {
                "only ONNX operators can be lowered; export the model to ONNX".into()
            }
            true => "`opscope lower --help` lists the operators that can be lowered".into(),
            false => reasons.join(". "),
        })
    }
}

impl Program {
    /// The content of `graph.json`.
    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(&self.document).expect("a document has only string keys")
    }

    /// The program as a model, to draw or summarise. Its names are the program's ids.
    pub fn model(&self) -> &Model {
        &self.model
    }

    /// The elements of the weight with this id, little-endian and row-major.
    pub fn weight(&self, id: &str) -> Result<Vec<u8>> {
        let ir = &self.model.ir;
        let index = ir.main().weights.iter().position(|&weight| ir[weight].name == id);
        let index = index.ok_or_else(|| Error::new(format!("the program has no weight '{id}'")))?;
        self.weight_bytes(index, ir.main().weights[index]).map(Into::into)
    }

    /// Writes `graph.json`, `graph.svg` and a file for each weight, all or none.
    ///
    /// In a folder that exists, they replace an earlier program and leave other files alone.
    pub fn save(&self, folder: impl AsRef<Path>) -> Result<()> {
        let mut draft = Draft::new(folder.as_ref())?;
        progress::phase("writing weights");
        for (index, &weight) in self.model.ir.main().weights.iter().enumerate() {
            draft.add(&self.document.weights[index].file, &self.weight_bytes(index, weight)?)?;
        }
        let mut picture = Vec::new();
        self.model.export_to(&mut picture, &ExportOptions::new().flat(true))?;
        draft.add("graph.svg", &picture)?;
        draft.finish(format!("{}\n", self.to_json()).as_bytes())
    }

    fn weight_bytes(&self, index: usize, weight: ValueId) -> Result<bytes::Bytes> {
        let tensor = self.model.ir[weight].weight().expect("a program's weights are stored");
        let source = &self.document.weights[index].value.source;
        tensor.dense_bytes().map_err(|error| Error::new(format!("cannot read the weight '{source}': {error}")))
    }
}
