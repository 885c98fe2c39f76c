//! Pairing weights, and wording how two differ.

use std::sync::Arc;

use opscope_ir::{DType, DataError, GraphId, NodeId, Scheme, SecondaryMap, Tensor, ValueId, Weight, WeightRole};
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{
    Change, Comparison, Conversion, Distance, Kind, Part, attributes,
    matching::sample,
    network::{Element, Network, SHORT},
    numbers, packed, prefixes,
};
use crate::{
    hashing::hash_of,
    modules::{is_learned, is_setting},
};

const OTHER_CHECKSUM: &str = "other values, by its checksum";

/// A weight or constant in its model.
pub type Stored<'a> = (&'a Network<'a>, ValueId);

/// Old and new weights that are read in the same place, each pair once, with its first reader.
#[derive(Default)]
pub struct Pairs {
    list: Vec<(ValueId, ValueId, Option<NodeId>)>,
    known: FxHashSet<(ValueId, ValueId)>,
    /// What a conversion has paired, with the old and the new name.
    converted: Vec<(Part, [String; 2], Difference)>,
    /// The old and the new weights that it accounts for.
    settled: [Vec<ValueId>; 2],
}

#[derive(Default)]
pub struct Difference {
    /// All but what the distance says.
    pub message: String,
    pub distance: Option<Distance>,
    pub is_exact: bool,
    /// Why the values were not compared.
    pub unread: Option<String>,
}

impl Difference {
    pub fn sentence(&self) -> Option<String> {
        Some(sentence(&self.message, self.distance)).filter(|sentence| !sentence.is_empty())
    }
}

pub fn sentence(message: &str, distance: Option<Distance>) -> String {
    match distance {
        Some(distance) if message.is_empty() => distance.to_string(),
        Some(distance) => format!("{message}; {distance}"),
        None => message.to_owned(),
    }
}

impl Pairs {
    pub fn add(&mut self, old: ValueId, new: ValueId, reader: Option<NodeId>) {
        if self.known.insert((old, new)) {
            self.list.push((old, new, reader));
        }
    }

    pub fn add_converted(&mut self, sides: [&Network<'_>; 2], conversion: &Conversion) {
        let (models, readers) = (sides.map(|side| side.model), first_readers(sides[1]));
        let (derivations, [_, converted]) = (&conversion.lineage.derivations, conversion.in_order(models));
        let compared = derivations.par_iter().map(|it| {
            let [_, new] = conversion.in_order([it.sources[0], it.weight]);
            let names = conversion.in_order([it.source_name.clone(), converted[it.weight].name.clone()]);
            (Part::Weight(new, readers[new]), names, conversion.difference(models, it, &sides[0].rules))
        });
        self.converted = compared.collect();
        let [mut sources, mut made] = conversion.lineage.incidental.clone();
        sources.extend(derivations.iter().flat_map(|it| &it.sources));
        made.extend(derivations.iter().map(|it| it.weight));
        self.settled = conversion.in_order([sources, made]);
    }

    /// Pairs the remaining weights by name or, unless names are all that counts, by content. Then compares all.
    pub fn compare(mut self, old: &Network<'_>, new: &Network<'_>, by_name: bool, comparison: &mut Comparison) {
        let readers = [first_readers(old), first_readers(new)];
        self.pair_rest([old, new], &readers, |side, weight| Some(hash_of(&side.model[weight].name)));
        self.pair_rest([old, new], &readers, |side, weight| Some(hash_of(stem(&side.model[weight].name))));
        if by_name {
            self.pair_packed([old, new], &readers);
        }
        if by_name && self.list.is_empty() && self.converted.is_empty() {
            comparison.changes.extend(self.pair_behind_prefixes([old, new], &readers));
        }
        if !by_name {
            self.pair_rest([old, new], &readers, |side, weight| sample(side.tensor(weight)));
        }
        let mut differences = std::mem::take(&mut self.converted);
        differences.par_extend(self.list.par_iter().map(|&(a, b, reader)| {
            let names = [old.model[a].name.clone(), new.model[b].name.clone()];
            (Part::Weight(b, reader), names, difference((old, a), (new, b)))
        }));
        let changed = ranked(differences, comparison);
        for (side, (kind, network)) in [(Kind::Removed, old), (Kind::Added, new)].into_iter().enumerate() {
            // The settings of an operator come and go with it, and scales with their codes.
            let rest = self.rest(side, network, &readers[side]).into_iter();
            let rest = rest.filter(|&weight| network.model.weight_roles[weight] != Some(WeightRole::Quantization));
            for weight in rest.filter(|&weight| readers[side][weight].is_none() || is_learned(network.model, weight)) {
                let (name, part) = (network.model[weight].name.clone(), Part::Weight(weight, readers[side][weight]));
                comparison.changes.push(Change::new(kind, part, name, network.tensor(weight).type_text()));
            }
        }
        comparison.changes.extend(changed);
    }

    fn pair_packed(&mut self, sides: [&Network<'_>; 2], readers: &[Readers; 2]) {
        let names = sides.iter().flat_map(|side| side.model.main().weights.iter().map(|&it| &*side.model[it].name));
        let names: FxHashSet<_> = names.collect();
        self.pair_rest(sides, readers, |side, weight| {
            let name = &*side.model[weight].name;
            Some(hash_of(packed::float_name(name, |other| names.contains(other)).as_deref().unwrap_or(name)))
        });
    }

    /// A wrapper, such as `DataParallel`, puts its name before that of every weight.
    fn pair_behind_prefixes(&mut self, sides: [&Network<'_>; 2], readers: &[Readers; 2]) -> Option<Change> {
        let names =
            sides.map(|side| side.model.main().weights.iter().map(|&weight| &*side.model[weight].name).collect());
        let prefixes = prefixes::differing(&names)?;
        self.pair_rest(sides, readers, |side, weight| {
            let prefix = prefixes[usize::from(std::ptr::addr_eq(side, sides[1]))];
            side.model[weight].name.strip_prefix(prefix).map(hash_of)
        });
        let &(_, first, _) = self.list.first()?;
        let message = match prefixes {
            ["", added] => format!("names gain the prefix '{added}'"),
            [removed, ""] => format!("names lose the prefix '{removed}'"),
            [was, now] => format!("names have the prefix '{now}' for '{was}'"),
        };
        Some(Change::changed(Part::Weight(first, None), prefixes.map(|prefix| format!("{prefix}*")), message))
    }

    fn rest(&self, side: usize, network: &Network<'_>, readers: &Readers) -> Vec<ValueId> {
        let paired = self.list.iter().map(|pair| [pair.0, pair.1][side]);
        let paired: FxHashSet<_> = paired.chain(self.settled[side].iter().copied()).collect();
        let all =
            network.model.graphs_within(GraphId::MAIN).into_iter().flat_map(|graph| &network.model[graph].weights);
        let counts = |&weight: &ValueId| readers[weight].is_some() || !network.is_auxiliary[weight];
        all.copied().filter(|weight| !paired.contains(weight)).filter(counts).collect()
    }

    fn pair_rest(
        &mut self,
        [old, new]: [&Network<'_>; 2],
        readers: &[Readers; 2],
        key: impl Fn(&Network<'_>, ValueId) -> Option<u64>,
    ) {
        let is_own = |side: usize, network: &Network<'_>, weight: ValueId| {
            readers[side][weight].is_none() || is_learned(network.model, weight)
        };
        let mut olds = FxHashMap::<u64, Vec<ValueId>>::default();
        for weight in self.rest(0, old, &readers[0]).into_iter().rev().filter(|&weight| is_own(0, old, weight)) {
            key(old, weight).inspect(|&key| olds.entry(key).or_default().push(weight));
        }
        for weight in self.rest(1, new, &readers[1]).into_iter().filter(|&weight| is_own(1, new, weight)) {
            if let Some(twin) = key(new, weight).and_then(|key| olds.get_mut(&key)?.pop()) {
                self.add(twin, weight, readers[1][weight]);
            }
        }
    }
}

/// The changes among these differences, from the noisiest down. Notes those that were not compared.
pub fn ranked(differences: Vec<(Part, [String; 2], Difference)>, comparison: &mut Comparison) -> Vec<Change> {
    let mut changed = Vec::new();
    for (part, names, Difference { message, distance, is_exact, unread }) in differences {
        comparison.unread.extend(unread.map(|reason| (names[0].clone(), reason)));
        if distance.is_some() || !message.is_empty() {
            changed.push(Change { distance, is_exact, ..Change::changed(part, names, message) });
        }
    }
    let noise = |change: &Change| match change.distance {
        Some(distance) => distance.rank(),
        None if change.is_exact => f64::INFINITY,
        None => f64::NEG_INFINITY,
    };
    changed.sort_by(|a, b| noise(a).total_cmp(&noise(b)));
    changed
}

type Readers = SecondaryMap<ValueId, Option<NodeId>>;

fn first_readers(network: &Network<'_>) -> Readers {
    let mut readers = Readers::new();
    for vertex in network.vertices.values().rev() {
        if let Element::Node(node) = vertex.element {
            vertex.weights().for_each(|weight| readers[weight] = Some(node));
        }
    }
    readers
}

/// A weight's name without what a quantizer appends.
pub fn stem(name: &str) -> &str {
    ["_Transposed_quantized", "_quantized", "_DQ_Q4", "_Q2", "_Q4", "_Q8", "_Bnb4"]
        .iter()
        .find_map(|suffix| name.strip_suffix(suffix))
        .unwrap_or(name)
}

pub fn difference(old: Stored<'_>, new: Stored<'_>) -> Difference {
    let (mut phrases, mut difference) = (Vec::new(), Difference::default());
    let weights = [old, new].map(|(side, value)| side.weight(value));
    let [was, now] = weights.map(Weight::type_name);
    if was != now {
        phrases.push(format!("{was} → {now}"));
    }
    let [before, after] = weights.map(Weight::dims);
    if before != after {
        phrases.push(format!("shape {before:?} → {after:?}"));
    }
    let rules = &old.0.rules;
    // An index is right or wrong.
    let is_real = weights.iter().all(|weight| weight.quantization.is_some() || !weight.dtype().is_integer());
    let is_weight = [old, new].iter().any(|(side, value)| !is_setting(side.model, *value));
    let is_baseline = weights.iter().any(|weight| weight.tensor.recorded_checksum().is_some());
    let is_skipped = rules.ignores_weights && is_weight;
    match if is_skipped || is_baseline { Ok(None) } else { numbers::distance(weights[0], weights[1]) } {
        _ if is_skipped => {}
        _ if is_baseline => match weights.map(Weight::checksum) {
            [Ok(was), Ok(now)] => phrases.extend((was != now && phrases.is_empty()).then(|| OTHER_CHECKSUM.to_owned())),
            [Err(reason), _] | [_, Err(reason)] => difference.unread = Some(reason.to_string()),
        },
        Ok(Some(distance)) if is_real && rules.tolerates(&distance) => {}
        Ok(_) if let Some(literals) = literals(old, new) => phrases.push(literals),
        Ok(None) => difference.is_exact = numbers::are_comparable(weights[0], weights[1]),
        Ok(distance) => difference.distance = distance,
        Err(reason) if is_undecodable(weights, &reason) => {
            let is_same = numbers::have_equal_codes(weights[0], weights[1]);
            if is_same.is_ok_and(|is_same| !is_same) {
                phrases.extend(phrases.is_empty().then(|| "other stored codes".to_owned()));
                phrases.push(format!("no noise figure, because {reason}"));
            }
            difference.unread = Some(reason.to_string());
        }
        Err(reason) => difference.unread = Some(reason.to_string()),
    }
    phrases.extend(reconverted([old, new].map(|(side, value)| (side, side.weight_conversions.get(&value)))));
    Difference { message: phrases.join(", "), ..difference }
}

/// Whether the trouble is what the stored elements mean, not that they are missing.
fn is_undecodable(weights: [Weight; 2], reason: &DataError) -> bool {
    let is_unknown = |weight: &Weight| weight.quantization.is_some_and(|by| matches!(by.scheme, Scheme::Unknown(_)));
    matches!(reason, DataError::Invalid(_)) || weights.iter().any(is_unknown)
}

/// Short settings as they are, if they differ. Learned numbers mean more as statistics.
fn literals(old: Stored<'_>, new: Stored<'_>) -> Option<String> {
    let is_setting = |(side, value): Stored<'_>| {
        let tensor = side.tensor(value);
        let is_learned = tensor.dtype != DType::String && is_learned(side.model, value);
        tensor.elements() <= SHORT && !is_learned && side.model.quantization(value).is_none()
    };
    let tensors = (is_setting(old) && is_setting(new)).then(|| [old, new].map(|(side, value)| side.tensor(value)))?;
    if attributes::of_tensor(tensors[0]) == attributes::of_tensor(tensors[1]) {
        return None;
    }
    let (was, now) = (tensors[0].literal(SHORT as usize)?, tensors[1].literal(SHORT as usize)?);
    (was != now).then(|| format!("{was} → {now}"))
}

/// How the casts and quantizations that one value passes through have changed.
pub fn reconverted(sides: [(&Network<'_>, Option<&Vec<NodeId>>); 2]) -> Option<String> {
    let [was, now] = sides.map(|(network, nodes)| {
        let nodes = nodes.into_iter().flatten();
        let mut steps: Vec<_> = nodes.map(|&node| (conversion(network, node), settings(network, node))).collect();
        steps.sort_unstable();
        steps.dedup();
        steps
    });
    if was == now {
        return None;
    }
    let [was, now] = [was, now].map(|steps| {
        let mut words: Vec<_> = steps.into_iter().map(|step| step.0).collect();
        words.dedup();
        // Going back is implied.
        if words.len() > 1 {
            words.retain(|word| word != DEQUANTIZED);
        }
        words.join(" and ")
    });
    Some(match (&*was, &*now) {
        ("", _) => format!("is now {now}"),
        (_, "") => format!("is no longer {was}"),
        _ if was == now => format!("is {now} with another scale or zero point"),
        _ => format!("was {was}, and is now {now}"),
    })
}

const DEQUANTIZED: &str = "dequantized";

fn conversion(network: &Network<'_>, node: NodeId) -> String {
    let dtype = network.model[node].output(0).and_then(|value| network.shapes.ty(value).dtype());
    let target = dtype.map(|dtype| format!(" to {dtype}")).unwrap_or_default();
    match network.model.op(node).kind {
        opscope_ir::Kind::Cast => format!("cast{target}"),
        opscope_ir::Kind::Dequantize => DEQUANTIZED.to_owned(),
        opscope_ir::Kind::DynamicQuantize => format!("dynamically quantized{target}"),
        opscope_ir::Kind::Transpose => "transposed".to_owned(),
        _ => format!("quantized{target}"),
    }
}

fn settings(network: &Network<'_>, node: NodeId) -> u64 {
    hash_of((attributes::fingerprint(network.model, node), scales(network, node)))
}

/// A digest of the scales and zero points of the data that a node reads or makes. Those of weights show in their
/// values, unless these cannot be decoded.
pub fn scales(network: &Network<'_>, node: NodeId) -> Option<u64> {
    let model = Some(network.model).filter(|_| !network.rules.ignores_weights)?;
    let stored = || model[node].present_inputs().filter_map(|value| network.stored(value));
    let of_weights = stored().filter_map(|value| model.quantization(value));
    let is_scale = |&value: &ValueId| network.is_auxiliary[value] && model.quantization(value).is_none();
    let of_weights: Vec<_> = of_weights.flat_map(|by| by.tensors()).map(Arc::as_ptr).collect();
    let operands = stored().filter(is_scale).map(|value| network.tensor(value));
    let mut own: Vec<&Tensor> = operands.filter(|&tensor| !of_weights.contains(&(tensor as _))).collect();
    if own.is_empty() {
        let of_results = model[node].present_outputs().filter_map(|value| model.quantization(value));
        own.extend(of_results.flat_map(|by| by.tensors()).map(Arc::as_ref));
    }
    own.into_iter().map(attributes::of_tensor).reduce(|all, next| hash_of((all, next)))
}
