//! NaNs and infinities in weights and constants.

use std::sync::Arc;

use opscope_ir::{
    AttributeValue, Binary, Category, DType, Data, DataError, Diagnostic, Kind, Model, NodeId, Severity, Source,
    Subject, Tensor, Uses, ValueId,
};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::{Findings, counted};
use crate::{modules::is_learned, weights::Statistics};

/// A mask hides at least one position in this many. An overflow strikes far fewer.
const MASK_DENSITY: u64 = 8;

/// With `is_damaged`, the reader has already said why some values cannot be had.
pub(super) fn check(findings: &mut Findings, uses: &Uses, is_damaged: bool) {
    let model = findings.model;
    let literals: Vec<_> = model.nodes.keys().filter_map(|node| literal(model, node)).collect();
    let mut tensors = floating_tensors(model);
    tensors.extend(literals.iter().map(|(tensor, value)| (tensor, vec![*value])));
    let statistics: Vec<_> = tensors.par_iter().map(|(tensor, _)| Statistics::of((*tensor).into())).collect();
    let mut unchecked = Vec::new();
    for ((tensor, values), statistics) in tensors.iter().zip(statistics) {
        match statistics {
            Ok(statistics) if statistics.nans + statistics.infinities() == 0 => {}
            Ok(statistics) => {
                let verdicts =
                    values.iter().filter_map(|&value| Suspect { model, uses, value, tensor, statistics }.judge());
                findings.found.extend(verdicts.rev().max_by_key(|verdict| verdict.severity));
            }
            Err(DataError::Missing(_) | DataError::WrongSize { .. }) if is_damaged => {}
            Err(DataError::Missing(reason)) => unchecked.push((values[0], reason)),
            Err(error) => {
                let message = format!("'{}' cannot be read: {error}", model[values[0]].name);
                findings.found.push(Diagnostic::error(Subject::Value(values[0]), message));
            }
        }
    }
    if let Some((first, reason)) = unchecked.first() {
        let (weights, name) = (counted(unchecked.len(), "weight"), &model[*first].name);
        let message = format!("{weights} could not be searched for NaNs, starting with '{name}': {reason}");
        findings.found.push(Diagnostic::warning(Subject::Value(*first), message));
    }
}

/// Each tensor once, with the values that share it.
fn floating_tensors(model: &Model) -> Vec<(&Tensor, Vec<ValueId>)> {
    let (mut tensors, mut positions) = (Vec::<(&Tensor, Vec<ValueId>)>::new(), FxHashMap::default());
    let stored = model.values.keys().filter_map(|value| Some((value, model.stored_tensor(value)?)));
    for (value, tensor) in stored.filter(|(_, tensor)| tensor.dtype.is_float() || tensor.dtype.is_complex()) {
        let position = *positions.entry(Arc::as_ptr(tensor)).or_insert_with(|| {
            tensors.push((&**tensor, Vec::new()));
            tensors.len() - 1
        });
        tensors[position].1.push(value);
    }
    tensors
}

/// The result of a constant that is written as plain numbers, not as a tensor.
fn literal(model: &Model, node: NodeId) -> Option<(Tensor, ValueId)> {
    let (dims, numbers) = match &model[node].attributes.first().filter(|_| model.op(node).is_constant())?.value {
        AttributeValue::Float(number) => (Vec::new(), std::slice::from_ref(number)),
        AttributeValue::Floats(numbers) => (vec![numbers.len() as u64], &numbers[..]),
        _ => return None,
    };
    let bytes: Vec<_> = numbers.iter().flat_map(|number| number.to_le_bytes()).collect();
    let tensor = Tensor { dtype: DType::Float64, dims, data: Data::Raw(Source::Memory(bytes.into())) };
    Some((tensor, model[node].output(0)?))
}

/// A fill value is cast or broadcast no more often on its way.
const MOST_BROADCASTS: usize = 3;

/// A stored value with elements that are not finite.
struct Suspect<'a> {
    model: &'a Model,
    uses: &'a Uses,
    value: ValueId,
    tensor: &'a Tensor,
    statistics: Statistics,
}

impl Suspect<'_> {
    fn judge(&self) -> Option<Diagnostic> {
        let (model, statistics) = (self.model, &self.statistics);
        let readers = || self.uses.of(self.value).iter().map(|usage| (model.op(usage.node), usage.slot));
        let is_kernel =
            readers().any(|(op, slot)| slot == 1 && matches!(op.category, Category::Layer | Category::Normalization));
        let is_setting = !is_learned(model, self.value);
        let (severity, remark) = if statistics.nans > 0 {
            if is_setting && self.only_fills(self.value, MOST_BROADCASTS) {
                (Severity::Warning, ", as a fill value")
            } else {
                (Severity::Error, "")
            }
        } else if is_kernel || !(is_setting || self.is_mask()) {
            (Severity::Error, "")
        } else if readers().any(|(op, _)| op.kind == Kind::Binary(Binary::Multiply)) {
            (Severity::Warning, " and is multiplied, which turns a zero into NaN")
        } else {
            return None;
        };
        let kind = if model[self.value].weight().is_some() { "weight" } else { "constant" };
        let message = format!("the {kind} '{}' holds {}{remark}", model[self.value].name, self.contents());
        Some(Diagnostic { severity, subject: Subject::Value(self.value), message })
    }

    fn only_fills(&self, value: ValueId, broadcasts: usize) -> bool {
        self.uses.of(value).iter().all(|usage| {
            match (self.model.op(usage.node).kind, self.model[usage.node].output(0)) {
                (Kind::Broadcast | Kind::Cast, Some(spread)) => {
                    broadcasts > 0 && self.only_fills(spread, broadcasts - 1)
                }
                (kind, _) => matches!(kind, Kind::Select | Kind::Pad),
            }
        })
    }

    /// Infinity throughout, zeros and minus infinity, or a bias of which a good part is masked.
    fn is_mask(&self) -> bool {
        let Statistics { finite, zeros, positive_infinities, negative_infinities, .. } = self.statistics;
        let is_dense =
            self.tensor.dims.len() > 1 && negative_infinities >= (self.tensor.elements() / MASK_DENSITY).max(2);
        finite == 0 || (positive_infinities == 0 && (zeros == finite || is_dense))
    }

    fn contents(&self) -> String {
        let counts = [(self.statistics.nans, "NaN"), (self.statistics.infinities(), "infinite value")];
        let parts: Vec<_> =
            counts.into_iter().filter(|&(count, _)| count > 0).map(|(count, noun)| counted(count, noun)).collect();
        match self.tensor.elements() {
            1 => parts.join(" and "),
            elements => format!("{} among {elements} elements", parts.join(" and ")),
        }
    }
}
