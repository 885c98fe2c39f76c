//! How a network's declared inputs and outputs meet its layers.

use opscope_ir::{Attribute, AttributeValue, GraphId, TensorType, Type, ValueId};
use opscope_ops::coreml::{self, ARRAY_MAPPING};

use super::{Layer, Network, OUTPUTS};
use crate::coreml::{
    Outputs, Reader, add_note,
    features::{Feature, Interface},
    message::{Message, Result},
};

/// The layers from this number on came with arrays of any rank.
const FIRST_OF_ANY_RANK: u32 = 600;

fn has_exact_arrays(network: Message) -> bool {
    network.int(5) != 0
}

fn has_exact_images(network: Message) -> bool {
    network.int(6) != 0
}

pub fn legacy_rank(network: Message) -> Result<usize> {
    let mut has_sequence = has_exact_arrays(network) || has_exact_images(network);
    for layer in Layer::all(network) {
        let layer @ Layer { parameters, .. } = layer?;
        has_sequence |= match layer.kind() {
            "simpleRecurrent" | "gru" | "uniDirectionalLSTM" | "biDirectionalLSTM" | "sequenceRepeat"
            | "cropResize" => true,
            "concat" => parameters.int(100) != 0,
            "permute" => parameters.ints(1).next().is_some_and(|first| first != 0),
            "reshape" => parameters.ints(1).count() == 4 && parameters.ints(1).next() != Some(1),
            _ => layer.number >= FIRST_OF_ANY_RANK,
        };
    }
    Ok(if has_sequence { 5 } else { 4 })
}

impl Reader<'_> {
    pub(super) fn map_inputs(&mut self, stored: Message, interface: &Interface, network: &Network) -> Result<()> {
        for preprocessing in stored.children(2) {
            let preprocessing = preprocessing?;
            let name = preprocessing.text(1);
            let images = interface.inputs.iter().filter(|it| it.is_image() && (name.is_empty() || it.name == name));
            for image in images.take(1) {
                let value = self.value(&image.name);
                add_note(&mut self.model[value].notes, "preprocessing", preprocessing_text(preprocessing)?);
            }
        }
        for feature in &interface.inputs {
            let is_image = feature.is_image();
            let is_exact =
                if is_image { has_exact_images(stored) || network.legacy_rank == 4 } else { has_exact_arrays(stored) };
            if !is_exact {
                let value = self.value(&feature.name);
                self.map_array(value, &feature.name, network.legacy_rank)?;
            }
        }
        Ok(())
    }

    /// The name then means the array with that rank.
    fn map_array(&mut self, value: ValueId, name: &str, rank: usize) -> Result<ValueId> {
        let mut node =
            self.node(coreml::layer(ARRAY_MAPPING, "", Vec::new()), GraphId::MAIN, &format!("{name}_rank{rank}"));
        node.inputs.push(Some(value));
        node.attributes.push(Attribute::new("rank", AttributeValue::Int(rank as i64)));
        let mapped = self.output(&mut node, name, Type::Unknown);
        self.add(node)?;
        Ok(mapped)
    }

    pub(super) fn map_outputs(&mut self, stored: Message, interface: &Interface, classifies: bool) -> Result<Outputs> {
        let is_class = |it: &&Feature| classifies && [&interface.label, &interface.probabilities].contains(&&it.name);
        let scores = classifies.then(|| self.scores(stored)).transpose()?;
        let mut outputs = Vec::new();
        for feature @ Feature { name, ty, .. } in interface.outputs.iter().filter(|feature| !is_class(feature)) {
            let mut value = self.value(name);
            let rank = ty.shape().map(<[_]>::len).filter(|_| !has_exact_arrays(stored) && !feature.is_image());
            if let Some(rank) = rank {
                value = self.map_array(value, name, rank)?;
            }
            if let Some(producer) = self.model[value].producer().filter(|&it| !self.model.has_bodies(it)) {
                // Core ML does not hold a network to the shapes that it declares, so they only fill gaps.
                let fills_gap = self.model.op(producer).kind == opscope_ir::Kind::Unknown && !interface.is_flexible();
                let shape = ty.as_tensor().and_then(|tensor| tensor.shape.clone()).filter(|_| fills_gap);
                self.model[value].ty = Type::Tensor(TensorType { dtype: ty.dtype(), shape });
            }
            outputs.push((name.clone(), value));
        }
        if let Some(scores) = scores {
            const KIND: &str = "neuralNetworkClassifier";
            let mut node = self.node(coreml::layer(KIND, "", Vec::new()), GraphId::MAIN, KIND);
            let (words, numbers) = (stored.child(100)?, stored.child(101)?);
            let labels =
                words.texts(1).map(|it| AttributeValue::text(&it)).chain(numbers.ints(1).map(AttributeValue::Int));
            node.attributes.push(Attribute::new("classes", AttributeValue::List(labels.collect())));
            node.inputs.push(Some(scores));
            outputs.extend(self.results(&mut node, interface.outputs.iter().filter(is_class)));
            self.add(node)?;
        }
        let positions: rustc_hash::FxHashMap<_, _> = interface.outputs.iter().map(|it| &it.name).zip(0..).collect();
        outputs.sort_by_key(|(name, _)| positions.get(name).copied().unwrap_or(usize::MAX));
        Ok(outputs)
    }

    /// The blob that a classifier names, or else the last layer's.
    fn scores(&mut self, stored: Message) -> Result<ValueId> {
        if let Some(named) = self.names.find(&stored.text(200)) {
            return Ok(named);
        }
        let last = Layer::all(stored).last().transpose()?.and_then(|layer| layer.stored.texts(OUTPUTS).next());
        Ok(self.value(&last.unwrap_or_default()))
    }
}

fn preprocessing_text(stored: Message) -> Result<String> {
    let Some(scaler) = stored.optional(10)? else { return Ok("a mean image is subtracted".to_owned()) };
    let number = |field| scaler.floats(field).last().map(|number| number as f32);
    let parts = [(10, "scale"), (22, "red bias"), (21, "green bias"), (20, "blue bias"), (30, "gray bias")];
    let parts = parts.iter().filter_map(|&(field, word)| Some(format!("{word} {}", number(field)?)));
    Ok(parts.collect::<Vec<_>>().join(", "))
}
