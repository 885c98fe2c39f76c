//! A model lowered to a dataflow program. `folder` writes it.

mod folder;

use std::path::Path;

use opscope_engine::progress;

use self::folder::Draft;
use crate::{ExportOptions, Model, Result};

/// A model as a sequence of simple steps, each with ordered arguments and one result.
#[derive(Debug)]
pub struct Program {
    inner: opscope_engine::Program,
    model: Model,
}

impl Model {
    /// Lowers an ONNX model. It fails, naming all that stand in the way, unless the program computes the same.
    pub fn lower(&self) -> Result<Program> {
        let inner = self.inner.lower()?;
        Ok(Program { model: Model { inner: inner.model.clone(), server: self.server.clone() }, inner })
    }
}

impl Program {
    /// The content of `graph.json`.
    pub fn to_json(&self) -> String {
        self.inner.to_json()
    }

    /// The program as a model, to draw or summarise. Its names are the program's ids.
    pub fn model(&self) -> &Model {
        &self.model
    }

    /// The elements of the weight with this id, little-endian and row-major.
    pub fn weight(&self, id: &str) -> Result<Vec<u8>> {
        Ok(self.inner.weight(id)?)
    }

    /// Writes `graph.json`, `graph.svg` and a file for each weight, all or none.
    ///
    /// In a folder that exists, they replace an earlier program and leave other files alone.
    pub fn save(&self, folder: impl AsRef<Path>) -> Result<()> {
        let mut draft = Draft::new(folder.as_ref())?;
        progress::phase("writing weights");
        for file in self.inner.weight_files() {
            let (name, content) = file?;
            draft.add(name, &content)?;
        }
        let mut picture = Vec::new();
        self.model.export_to(&mut picture, &ExportOptions::new().flat(true))?;
        draft.add("graph.svg", &picture)?;
        draft.finish(format!("{}\n", self.to_json()).as_bytes())
    }
}
