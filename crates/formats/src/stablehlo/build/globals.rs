//! The global variables in which IREE and torch-mlir keep weights.

use std::sync::Arc;

use opscope_ir::{GraphId, Tensor, ValueId};

use super::Builder;
use crate::stablehlo::{
    syntax::{Operation, find},
    text_of,
};

const LOADS: [&str; 4] =
    ["util.global.load", "util.global.address", "ml_program.global_load", "ml_program.global_load_const"];

impl<'a> Builder<'a> {
    /// The weight that an operation loads, if it is a tensor that nothing may change.
    pub(super) fn load(&mut self, operation: &'a Operation<'a>, operands: &[ValueId]) -> Option<ValueId> {
        if let ("util.global.load.indirect", &[address]) = (operation.name, operands) {
            return self.model[address].weight().map(|_| address);
        }
        let name = text_of(operation, "callee").filter(|_| LOADS.contains(&operation.name))?;
        if let Some(&known) = self.loaded.get(name) {
            return Some(known);
        }
        let global = *self.symbols.globals.get(name).filter(|it| find(&it.attributes, "mutable").is_none())?;
        let tensor = find(&global.attributes, "value").and_then(|value| self.tensor(value)).or_else(|| {
            let ty = self.types.of(global.result_types.first()?).ty;
            let dims = ty.shape()?.iter().map(|it| u64::try_from(it.fixed()?).ok()).collect::<Option<_>>()?;
            Some(Arc::new(Tensor::without_data(ty.dtype()?, dims, "the text does not hold its values")))
        })?;
        let weight = self.model.add_weight(GraphId::MAIN, name.trim_start_matches("__auto."), tensor);
        self.loaded.insert(name, weight);
        Some(weight)
    }
}
