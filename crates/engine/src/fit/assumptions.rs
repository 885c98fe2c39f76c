//! What the numbers rest on, and why one is missing.

use std::collections::BTreeMap;

use opscope_ir::{DType, Kind, ValueId};
use opscope_ops::settings::{Attention, Fused};
use opscope_passes::fit::Storage;

use super::{
    memory::{Memory, Question, number},
    time::Times,
};
use crate::{
    info::{Stopped, shortened},
    styled::numbers::{bytes, counted, grouped},
};

impl Question<'_> {
    /// The types of the weights, the cache and the activations.
    pub fn types(&self) -> [String; 3] {
        let (ir, run) = (&self.model.ir, self.run(self.model.shapes()));
        let arrays = self.model.costs().parameters().arrays(ir);
        let stored =
            commonest(arrays.iter().filter(|_| self.knows_weights).map(|array| (array.type_name, array.size.bytes)));
        let layers =
            ir.nodes.keys().filter(|&node| ir.op(node).kind.multiplies()).filter_map(|node| ir[node].output(0));
        let computed = commonest(layers.filter_map(|value| Some((run.dtype(value)?.name(), 1))));
        let cache = self.cache_storage().map_or("", Storage::name).to_owned();
        [self.options.weights_as.map_or(stored, |storage| format!("as {}", storage.name())), cache, computed]
    }

    pub fn unknown_weights(&self) -> Option<String> {
        let advice = "open the folder with the weights, or name their type with --weights-as (weights_as= in Python)";
        (!self.knows_weights)
            .then(|| format!("the weights are quantized, and the configuration does not tell their size; {advice}"))
    }

    fn unset_names(&self) -> Option<String> {
        let unset: Vec<_> =
            self.dimensions().into_iter().filter(|it| it.1.is_none()).map(|it| shortened(&it.0)).collect();
        let verb = if unset.len() == 1 { "is" } else { "are" };
        (!unset.is_empty()).then(|| format!("{} {verb}", unset.join(", ")))
    }

    pub fn unset(&self) -> Option<String> {
        self.unset_names().map(|names| format!("{names} not set; the least memory is that at 1"))
    }

    pub fn unknown_size(&self, value: Option<ValueId>) -> Option<String> {
        if !self.has_graph() {
            return Some("the file holds weights but no graph, so activations and any cache are unknown".to_owned());
        }
        let (ir, shapes, value) = (&self.model.ir, self.model.shapes(), value?);
        let is_from_data = |name: &&str| shapes.symbols().iter().any(|it| it.name == *name && !it.is_input);
        let elements = self.run(shapes).elements(value);
        let name = shortened(&ir[value].name);
        Some(match (shapes.reason(value), elements.symbols().into_iter().find(is_from_data)) {
            (Some(stop), _) => {
                let Stopped { name, reason, .. } = Stopped::new(ir, stop);
                format!("sizes are unknown from '{}' on: {reason}", shortened(&name))
            }
            (None, Some(length)) => format!("the size of '{name}' depends on {length}, which a run decides; set it"),
            (None, None) if self.gradients.is_some() && shapes.is_complete(value) => {
                format!("what the operator that makes '{name}' saves for the backward pass is unknown")
            }
            (None, None) => format!("the size of '{name}', which is {}, is unknown", shapes.ty(value)),
        })
    }

    pub fn unknown_time(&self, times: &Option<Times>) -> Option<String> {
        let is_missing = times.as_ref()?.run.is_none();
        is_missing.then(|| match self.unset_names() {
            _ if !self.knows_weights => "the time is unknown, as the size of the weights is".to_owned(),
            Some(names) => format!("the time is unknown until {names} set, with --dim (dims= in Python)"),
            None => "the time is unknown until the cost of every operator is a number".to_owned(),
        })
    }

    pub fn assumptions(&self, memory: &Memory, times: Option<&Times>) -> Vec<String> {
        let mut all = Vec::new();
        self.of_weights(&mut all);
        if self.has_graph() {
            self.of_cache(&mut all);
            self.of_activations(memory, &mut all);
        }
        self.of_training(&mut all);
        all.push("A runtime's own needs, such as its context, workspace and fragmentation, come on top.".to_owned());
        times.into_iter().for_each(|times| self.of_time(times, &mut all));
        all
    }

    fn of_weights(&self, all: &mut Vec<String>) {
        all.push(match self.options.weights_as {
            None => "All weights are in this memory, and stay as they are stored.".to_owned(),
            Some(Storage::Plain(dtype)) if dtype.bits() <= 8 => {
                format!("Every weight is {dtype}, embeddings too. The scales that a quantizer adds are not counted.")
            }
            Some(storage) => format!("Every weight is {}, embeddings too.", storage.name()),
        });
    }

    pub fn attention_layers(&self) -> Vec<Attention> {
        let (ir, shapes) = (&self.model.ir, self.model.shapes());
        (ir.main().nodes.iter().filter(|&&node| ir.op(node).kind == Kind::Attention))
            .filter_map(|&node| if let Fused::Attention(it) = shapes.fused(ir, node)? { Some(it) } else { None })
            .collect()
    }

    fn of_cache(&self, all: &mut Vec<String>) {
        let layers = self.attention_layers();
        match &self.cache {
            None if self.gradients.is_none() && self.count(Kind::Attention) + self.count(Kind::Softmax) > 1 => {
                all.push("The graph keeps no keys and values from one run to the next, so no cache is counted.".into());
            }
            None => {}
            Some(cache) if !cache.outputs.is_empty() => {
                all.push("The cache is the keys and values that the graph hands out, and grows in place.".to_owned());
            }
            Some(_) => {
                let windows: Vec<_> = layers.iter().filter_map(|layer| layer.window).collect();
                let (some, count) = (windows.len(), layers.len());
                all.extend(windows.first().map(|window| {
                    format!(
                        "{some} of {count} layers keep only their window of {} tokens.",
                        grouped(window.unsigned_abs())
                    )
                }));
                let is_latent = |layer: &Attention| {
                    layer.cached < layer.kv_heads.zip(layer.head_size).map(|(heads, size)| heads.saturating_mul(size))
                };
                if layers.iter().any(is_latent) {
                    all.push(
                        "The cache holds the latent vector of each token, and not its keys and values.".to_owned(),
                    );
                }
            }
        }
    }

    fn of_activations(&self, memory: &Memory, all: &mut Vec<String>) {
        all.push("Operators run one by one in the file's order, and none works in place.".to_owned());
        if self.count(Kind::Attention) > 0 {
            all.push("Fused attention never holds its matrix of scores.".to_owned());
        }
        if self.generates() {
            let run = self.run(self.model.shapes());
            let output = self.model.ir.main().outputs.first().copied();
            let size =
                output.and_then(|it| Some(DType::bytes_for(run.dtype(it)?, number(&run.elements(it), |_| None)?)));
            let share = size.filter(|&size| size > memory.activation_bytes.least / 2);
            let share = share.map(|size| format!(" ({}); most runtimes read it in chunks", bytes(size)));
            all.push(match self.chunk() {
                Some(chunk) => {
                    format!("The prompt is read {} at a time, with an output for each.", counted(chunk, "token"))
                }
                None => {
                    format!("The prompt is read at once, with an output for each token{}.", share.unwrap_or_default())
                }
            });
        }
    }

    fn of_training(&self, all: &mut Vec<String>) {
        let Some(optimizer) = self.options.training else { return };
        let trained: Vec<_> = self.parameters.all.iter().filter_map(|it| Some((it.trained()?, it.elements))).collect();
        let count = counted(trained.iter().map(|it| it.1).fold(0, u64::saturating_add), "parameter");
        all.push(format!("{count} are trained, with gradients of their own type."));
        let has_copies = trained.iter().any(|(dtype, _)| dtype.bits() < 32);
        let copies = if has_copies { ", and a float32 copy of each narrower weight" } else { "" };
        all.push(format!("{} keeps {} for each{copies}.", optimizer.name, counted(optimizer.states, "float32 number")));
        all.push("Activations are saved as autograd does, and not recomputed.".to_owned());
        all.push(
            "Only this graph counts: no loss, no dropout, and no normalization that an exporter folded.".to_owned(),
        );
    }

    fn of_time(&self, times: &Times, all: &mut Vec<String>) {
        all.push(match (self.options.flops, self.options.bandwidth) {
            (Some(_), None) => "Time counts only arithmetic, since no bandwidth is given.".to_owned(),
            (None, Some(_)) => "Time counts only reading, since no FLOPs are given.".to_owned(),
            _ => "Each operator takes as long as its arithmetic or its reading, at the full rate.".to_owned(),
        });
        let once = if self.chunk().is_some() { "once for each chunk" } else { "once" };
        all.push(format!(
            "A multiply-accumulate is 2 FLOPs. Weights and cache are read {once}; activations cost no time."
        ));
        if self.count(Kind::Experts) > 0 {
            all.push("Only the chosen experts are read, and tokens choose among them evenly.".to_owned());
        }
        if times.token.is_some() {
            all.push("The time for a token is that after the whole prompt, for all sequences of the batch.".to_owned());
        }
    }

    fn count(&self, kind: Kind) -> usize {
        self.model.ir.nodes.keys().filter(|&node| self.model.ir.op(node).kind == kind).count()
    }
}

/// The name with the largest sum, and whether others matter beside it.
fn commonest(amounts: impl Iterator<Item = (&'static str, u64)>) -> String {
    let mut sums = BTreeMap::<_, f64>::new();
    amounts.for_each(|(name, amount)| *sums.entry(name).or_default() += amount as f64);
    let Some((name, most)) = sums.iter().max_by(|a, b| a.1.total_cmp(b.1)) else { return String::new() };
    if *most < 0.99 * sums.values().sum::<f64>() { format!("mostly {name}") } else { (*name).to_owned() }
}
