//! Files that are newer than opscope's tables.

use opscope_ir::Subject;
use opscope_ops::onnx::{LATEST_IR_VERSION, latest_opset};

use super::ModelBuilder;

impl ModelBuilder<'_> {
    pub fn check_ir_version(&mut self, version: i64) {
        if version > LATEST_IR_VERSION {
            let message = format!(
                "the file has IR version {version}, and opscope knows up to {LATEST_IR_VERSION}; what is newer is not shown"
            );
            self.warn(Subject::Model, message);
        }
    }

    /// Only for the domains that operators use: onnxruntime imports all that it knows.
    pub(super) fn check_opsets(&mut self) {
        for opset in self.model.metadata.opsets.clone() {
            let is_used = self.model.operators().values().any(|op| op.domain == opset.domain && op.function.is_none());
            if let Some(latest) = latest_opset(&opset.domain).filter(|&latest| is_used && opset.version > latest) {
                let domain = if opset.domain.is_empty() { "ai.onnx" } else { &opset.domain };
                let message = format!(
                    "the model uses opset {} of {domain}, and opscope knows up to {latest}; shapes and costs follow that one",
                    opset.version
                );
                self.warn(Subject::Model, message);
            }
        }
    }
}
