//! What llama.cpp's converter does to the weights of `transformers`: it renames all, and rearranges some.

use opscope_ir::{Derivation, Excerpt, Lineage, Model, ValueId, Weight, WeightRole, limits};
use rustc_hash::FxHashSet;

use super::{metadata, names};
use crate::described::{
    families::{Family, Layout},
    weights::{TABLES, Weights},
};

/// An expert's projections, and what Mixtral's files call them.
const PROJECTIONS: [(&str, &str); 3] = [("gate_proj", "w1"), ("up_proj", "w3"), ("down_proj", "w2")];
const HEAD: &str = "lm_head.weight";

/// Formats whose weights are as their modules hold them. An exporter may have transposed or folded others'.
const UNCHANGED_IN: [&str; 2] = ["pt2", "torchscript"];

/// The name of a model's architecture, if it comes from GGUF, perhaps by way of JSON.
pub fn architecture_of(model: &Model) -> Option<&str> {
    property(model, "general.architecture").filter(|_| ["gguf", "json"].contains(&model.metadata.format.as_str()))
}

fn property<'a>(model: &'a Model, key: &str) -> Option<&'a str> {
    model.metadata.properties.iter().find(|(name, _)| name == key).map(|(_, value)| value.as_str())
}

/// Fails with the reason, as a clause.
pub fn lineage(original: &Model, converted: &Model) -> Result<Lineage, String> {
    let architecture = architecture_of(converted).unwrap_or_default();
    let count = |key: &str| property(converted, &format!("{architecture}.{key}"))?.parse::<u64>().ok();
    let family = metadata::family(architecture, count("expert_count").is_some_and(|experts| experts > 0));
    let family = family.ok_or_else(|| format!("opscope does not know how '{architecture}' is converted to GGUF"))?;
    let is_weights = original.nodes.is_empty() || opscope_ops::described::is_described(original);
    if !is_weights && !UNCHANGED_IN.contains(&original.metadata.format.as_str()) {
        return Err("an exporter may have rearranged the other model's weights in any way".to_owned());
    }
    let query_heads = count("attention.head_count");
    let heads = (architecture == "llama").then(|| [query_heads, count("attention.head_count_kv").or(query_heads)]);
    let converter = Converter { original, converted, family, heads, weights: Weights::of(original) };
    let derive = |&weight: &ValueId| converter.derive(weight, &names::path(family, &converted[weight].name)?);
    let derivations: Vec<_> = converted.main().weights.iter().filter_map(derive).collect();
    if derivations.is_empty() {
        return Err("the other model's weights do not have the names that transformers gives them".to_owned());
    }
    let used: FxHashSet<_> = derivations.iter().flat_map(|it| &it.sources).map(|&it| address(original, it)).collect();
    let is_copy = |&weight: &ValueId| {
        used.contains(&address(original, weight)) || original.weight_roles[weight] == Some(WeightRole::Unregistered)
    };
    let copies = original.main().weights.iter().copied().filter(is_copy);
    let incidental = [copies.chain(converter.weights.buffers).collect(), Weights::of_gguf(converted, |_| None).buffers];
    Ok(Lineage { derivations, incidental })
}

fn address(model: &Model, weight: ValueId) -> Option<*const opscope_ir::Tensor> {
    model.stored_tensor(weight).map(std::sync::Arc::as_ptr)
}

struct Converter<'a> {
    original: &'a Model,
    converted: &'a Model,
    family: &'static Family,
    /// How many heads the queries and the keys have, if the two halves of each are interleaved.
    heads: Option<[Option<u64>; 2]>,
    weights: Weights<'a>,
}

/// A weight, seen with other axes.
#[derive(Clone)]
struct View(Excerpt);

impl View {
    fn new(of: ValueId, dims: &[u64]) -> Self {
        let mut stride = 1u64;
        let mut axis = |&length: &u64| {
            let outer = stride.saturating_mul(length);
            (length, std::mem::replace(&mut stride, outer))
        };
        let mut axes: Vec<_> = dims.iter().rev().map(&mut axis).collect();
        axes.reverse();
        Self(Excerpt { of, offset: 0, axes })
    }

    fn dims(&self) -> Vec<u64> {
        self.0.axes.iter().map(|&(length, _)| length).collect()
    }

    /// Every `step`-th index of an axis, from `first`.
    fn sliced(mut self, axis: usize, first: u64, count: u64, step: u64) -> Self {
        let stride = self.0.axes[axis].1;
        self.0.offset = self.0.offset.saturating_add(first.saturating_mul(stride));
        self.0.axes[axis] = (count, stride.saturating_mul(step));
        self
    }

    /// With an axis and the next the other way round.
    fn swapped(mut self, axis: usize) -> Self {
        self.0.axes.swap(axis, axis + 1);
        self
    }
}

impl Converter<'_> {
    fn find(&self, path: &str) -> Option<View> {
        let old_block = || path.replace(".mlp.", ".block_sparse_moe.");
        let old_name = || PROJECTIONS.iter().fold(old_block(), |path, (own, old)| path.replace(own, old));
        let weight = self.weights.peek(path).or_else(|| self.weights.peek(&old_name()))?;
        let dims = Some(self.original.weight(weight)?.dims()).filter(|dims| dims.len() <= limits::RANK)?;
        Some(View::new(weight, if dims.is_empty() { &[1] } else { &dims }))
    }

    fn derive(&self, weight: ValueId, path: &str) -> Option<Derivation> {
        let wanted = self.converted.weight(weight).map(Weight::dims)?;
        let mut derivation = match path.rsplit_once('.')? {
            (experts, name) if experts.ends_with(".experts") => self.of_experts(weight, experts, name)?,
            (matrix, half @ ("keys" | "values")) => self.of_latent(weight, matrix, half == "keys", &wanted)?,
            _ => self.of_one(weight, path, &wanted)?,
        };
        let squeezed = |dims: &[u64]| dims.iter().copied().filter(|&length| length != 1).collect::<Vec<_>>();
        match (&derivation.dims[..], &wanted[..]) {
            (made, _) if squeezed(made) == squeezed(&wanted) => derivation.dims = wanted,
            // A vocabulary may be padded on one side only.
            (&[made, width], &[rows, columns]) if width == columns && (path == HEAD || TABLES.contains(&path)) => {
                derivation.excerpts[0].axes[0].0 = made.min(rows);
            }
            _ => derivation.excerpts.clear(),
        }
        Some(derivation)
    }

    fn made_of(&self, weight: ValueId, view: View, portion: Option<&'static str>) -> Derivation {
        let (sources, source_name) = (vec![view.0.of], self.original[view.0.of].name.clone());
        Derivation { weight, sources, source_name, portion, dims: view.dims(), excerpts: vec![view.0], adds_one: false }
    }

    fn of_one(&self, weight: ValueId, path: &str, wanted: &[u64]) -> Option<Derivation> {
        // Older converters wrote a tied head out.
        let Some(view) = self.find(path) else {
            let table = TABLES.iter().find_map(|table| self.find(table)).filter(|_| path == HEAD)?;
            return Some(self.made_of(weight, table, Some("as the head")));
        };
        let (dims, projection) = (view.dims(), [".q_proj.", ".k_proj."].iter().position(|it| path.contains(it)));
        if let Some(heads) = self.heads.zip(projection).map(|(heads, slot)| heads[slot]) {
            let heads = heads.filter(|&heads| heads > 0 && wanted.first().is_some_and(|rows| rows % heads == 0))?;
            let half = dims[0] / heads / 2;
            let halves = View::new(view.0.of, &[&[heads, 2, half], &dims[1..]].concat()).swapped(1);
            let is_even = dims[0] == 2 * half * heads;
            return (is_even || dims != wanted).then(|| Derivation { dims, ..self.made_of(weight, halves, None) });
        }
        // GPT-2 stores its matrices as inputs × outputs, but quantizers do not.
        let is_plain = self.original.quantization(view.0.of).is_none();
        let turns = self.family.layout == Layout::Gpt2 && path.starts_with("h.") && dims.len() == 2 && is_plain;
        let adds_one = self.family.scales_like_gemma && path.ends_with("norm.weight");
        Some(Derivation { adds_one, ..self.made_of(weight, if turns { view.swapped(0) } else { view }, None) })
    }

    /// The matrix that widens the latent vector makes each head's keys and then its values.
    fn of_latent(&self, weight: ValueId, matrix: &str, is_keys: bool, wanted: &[u64]) -> Option<Derivation> {
        let whole = self.find(&format!("{matrix}.weight"))?;
        let (&[rows, rank], &[heads, first, second]) = (&whole.dims()[..], wanted) else { return None };
        let (per_head, size) = (rows.checked_div(heads)?, if is_keys { second } else { first });
        let rest = per_head.checked_sub(size).filter(|_| rows % heads == 0)?;
        let view = View::new(whole.0.of, &[heads, per_head, rank]);
        Some(match is_keys {
            true => self.made_of(weight, view.sliced(1, 0, size, 1).swapped(1), Some("the rows for keys")),
            false => self.made_of(weight, view.sliced(1, rest, size, 1), Some("the rows for values")),
        })
    }

    /// `name` is a projection's, such as `up_proj` or `up_proj_bias`.
    fn of_experts(&self, weight: ValueId, experts: &str, name: &str) -> Option<Derivation> {
        let is_clamped = self.family.mixture.as_ref()?.is_clamped;
        let upright = |view: View| if is_clamped && view.0.axes.len() == 3 { view.swapped(1) } else { view };
        if let Some(view) = self.find(&format!("{experts}.{name}")) {
            return Some(self.made_of(weight, upright(view), None));
        }
        let half = (0..).zip([("gate", "the gate half"), ("up", "the up half")]).find_map(|(index, (start, half))| {
            let both = self.find(&format!("{experts}.gate_up{}", name.strip_prefix(start)?))?;
            Some((index, half, upright(both)))
        });
        let Some((index, half, both)) = half else { return self.stacked(weight, experts, name) };
        let count = both.0.axes.get(1)?.0 / 2;
        let view = if is_clamped { both.sliced(1, index, count, 2) } else { both.sliced(1, index * count, count, 1) };
        Some(self.made_of(weight, view, Some(half)))
    }

    fn stacked(&self, weight: ValueId, experts: &str, name: &str) -> Option<Derivation> {
        let names = if name == "gate_up_proj" { &["gate_proj", "up_proj"][..] } else { &[name] };
        let of_expert =
            |index| names.iter().map(|name| self.find(&format!("{experts}.{index}.{name}.weight"))).collect();
        let views = (0..).map_while::<Vec<_>, _>(of_expert).collect::<Vec<_>>().concat();
        let first = views.first().filter(|first| views.iter().all(|view| view.dims() == first.dims()))?;
        let mut dims = [vec![(views.len() / names.len()) as u64], first.dims()].concat();
        dims[1] = dims[1].saturating_mul(names.len() as u64);
        Some(Derivation {
            sources: views.iter().map(|view| view.0.of).collect(),
            source_name: self.original[first.0.of].name.replace("experts.0.", "experts.*."),
            dims,
            excerpts: views.iter().map(|view| view.0.clone()).collect(),
            ..self.made_of(weight, first.clone(), None)
        })
    }
}
