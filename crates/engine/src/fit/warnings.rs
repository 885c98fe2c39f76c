//! Settings that take no effect, or that are unlikely to be meant.

use opscope_passes::fit::Storage;

use super::{SEQUENCE, memory::Question};
use crate::styled::numbers::{counted, grouped};

/// A number of gigabytes, megabytes or teraflops that lacks its unit is less than this.
const BARE: u64 = 200_000;
/// A memory that is too small by less than this factor may well be that of a microcontroller.
const FAR_TOO_SMALL: u64 = 100;

impl Question<'_> {
    pub fn warnings(&self, least_bytes: u64, context_length: Option<u64>) -> Vec<String> {
        let mut warnings = Vec::new();
        if self.options.cache_as.is_some() && self.cache.is_none() {
            warnings.push("no cache is counted, so its type changes nothing".to_owned());
        }
        if self.options.chunk.is_some() && !self.generates() {
            let subject = "only a language model that is built from its description reads a prompt in chunks";
            warnings.push(format!("{subject}, and not in training, so the chunk changes nothing"));
        }
        if let Some(most) = context_length.filter(|&most| self.length(SEQUENCE) > Some(most)) {
            warnings.push(format!("the model was made for sequences of up to {}", counted(most, "token")));
        }
        warnings.extend(self.rows_without_blocks().into_iter().chain(self.heads_without_blocks()));
        let memory = self.options.memory.filter(|&memory| memory < least_bytes / FAR_TOO_SMALL);
        let amounts = [
            ("memory", memory.map(|bytes| bytes as f64), "bytes", "24GiB"),
            ("arithmetic", self.options.flops, "FLOPs a second", "165T"),
            ("bandwidth", self.options.bandwidth, "bytes a second", "900GB"),
        ];
        warnings.extend(amounts.into_iter().filter_map(|(name, amount, unit, example)| {
            let amount = amount.filter(|&amount| amount < BARE as f64)?;
            Some(format!("the {name} is only {amount} {unit}; if more is meant, add a unit, as in {example}"))
        }));
        warnings
    }

    /// No block reaches from one row into the next.
    fn rows_without_blocks(&self) -> Option<String> {
        let Storage::Blocks(block) = self.options.weights_as? else { return None };
        let (ir, costs) = (&self.model.ir, self.model.costs());
        let arrays = costs.parameters().arrays(ir);
        let converted = arrays
            .iter()
            .filter_map(|it| it.value)
            .filter(|&value| self.parameters.of(value).is_some_and(|parameter| parameter.holds_codes));
        let misfits = converted.filter_map(|value| ir.weight(value)).filter_map(|weight| match weight.dims()[..] {
            [.., _, row] if row % block.elements != 0 => Some((weight.elements(), row)),
            _ => None,
        });
        let misfits: Vec<_> = misfits.collect();
        let (_, row) = misfits.iter().max()?;
        let count = misfits.iter().map(|misfit| misfit.0).fold(0, u64::saturating_add);
        Some(format!(
            "{} of {} are in rows, such as of {}, that {}'s blocks of {} do not divide; a quantizer gives those \
             another type, mostly a wider one, so a real file differs from this size",
            grouped(count),
            counted(costs.weights().parameters, "parameter"),
            grouped(*row),
            block.name,
            block.elements
        ))
    }

    fn heads_without_blocks(&self) -> Option<String> {
        let Storage::Blocks(block) = self.options.cache_as.filter(|_| self.cache.is_some())? else { return None };
        let mut sizes = self.attention_layers().into_iter().filter_map(|layer| layer.head_size);
        let size = sizes.find(|size| size.unsigned_abs() % block.elements != 0)?;
        let (name, elements) = (block.name, block.elements);
        Some(format!("{name}'s blocks of {elements} do not divide heads of {size}, so a runtime may refuse this cache"))
    }
}
