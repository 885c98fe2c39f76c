//! Neural networks: lists of layers that read and assign named blobs.

mod control;
mod ends;
mod parameters;
mod weights;

use opscope_ir::{GraphId, Kind, Node, Port, TensorType, Type};
use opscope_ops::coreml;
use parameters::Parameters;
use rustc_hash::FxHashMap;

use super::{
    Outputs, Reader, add_note,
    features::Interface,
    message::{Message, Result},
    schema,
};

const LAYERS: u32 = 1;
const INPUTS: u32 = 2;
const OUTPUTS: u32 = 3;
/// The fields of a layer from this number on are its kinds.
const FIRST_KIND: u32 = 100;

/// What holds for a whole network.
struct Network {
    /// That of the arrays of older layers: 5, or 4 where no layer has a use for the sequence axis.
    legacy_rank: usize,
    /// How often each name is read. Only a network with bodies needs it.
    reads: FxHashMap<String, usize>,
}

#[derive(Clone, Copy)]
struct Layer<'a> {
    stored: Message<'a>,
    number: u32,
    /// `None` for a layer that is newer than the table.
    entry: Option<&'static schema::Entry>,
    parameters: Message<'a>,
}

impl<'a> Layer<'a> {
    fn all(network: Message<'a>) -> impl Iterator<Item = Result<Self>> {
        network.children(LAYERS).map(|stored| {
            let stored = stored?;
            let number = stored.fields().map(|field| field.number).find(|&number| number >= FIRST_KIND).unwrap_or(0);
            let entry = schema::entries("NeuralNetworkLayer").iter().find(|entry| entry.number == number);
            Ok(Self { stored, number, entry, parameters: stored.child(number)? })
        })
    }

    fn kind(self) -> &'static str {
        self.entry.map_or("", |entry| entry.name)
    }
}

impl<'a> Reader<'a> {
    pub(super) fn network(&mut self, stored: Message<'a>, interface: &Interface, classifies: bool) -> Result<Outputs> {
        let network = Network { legacy_rank: ends::legacy_rank(stored)?, reads: control::reads(stored, interface)? };
        self.map_inputs(stored, interface, &network)?;
        self.layers(stored, GraphId::MAIN, &network)?;
        self.map_outputs(stored, interface, classifies)
    }

    fn layers(&mut self, stored: Message<'a>, graph: GraphId, network: &Network) -> Result<()> {
        for layer in Layer::all(stored) {
            let layer = layer?;
            let node = match layer.kind() {
                "branch" => self.nested(|reader| reader.branch(layer, graph, network))?,
                "loop" => self.nested(|reader| reader.repetition(layer, graph, network))?,
                _ => self.layer(layer, graph, network)?,
            };
            self.add(node)?;
        }
        Ok(())
    }

    fn layer(&mut self, layer: Layer<'a>, graph: GraphId, network: &Network) -> Result<Node> {
        let (name, parameters) = (layer.stored.text(1), Parameters::new(layer)?);
        let mut inputs: Vec<_> = layer.stored.texts(INPUTS).map(|input| self.value(&input)).collect();
        let port = |slot| Port::new(if slot == 0 { "input".to_owned() } else { format!("input{slot}") });
        let mut ports: Vec<_> = (0..inputs.len()).map(port).collect();
        for (field, stored) in &parameters.weights {
            let dims = weights::dims(layer.kind(), field, &parameters, network.legacy_rank);
            let channel_axis = usize::from(field == "weights" && parameters.int("isDeconvolution") != 0);
            if let Some(weight) = self.layer_weight(graph, &format!("{name}.{field}"), *stored, dims, channel_axis)? {
                self.model.weight_roles[weight] = weights::role(layer.kind(), field, *stored, &self.model, weight);
                inputs.push(weight);
                ports.push(Port::new(field));
            }
        }
        let kind = layer.entry.map_or_else(|| format!("layer_{}", layer.number), |entry| entry.name.to_owned());
        let mut node = self.node(coreml::layer(&kind, parameters.variant(&kind), ports), graph, &name);
        (node.inputs, node.attributes) = (inputs.into_iter().map(Some).collect(), parameters.attributes.into());
        if layer.stored.int(10) != 0 {
            add_note(&mut node.notes, "updatable", "true");
        }
        // Converters write these carelessly, so they are used only where nothing can be inferred.
        let is_unknown = self.model[node.op].kind == Kind::Unknown;
        let mut stored_shapes = layer.stored.children(5).flatten().filter(|_| is_unknown);
        for output in layer.stored.texts(OUTPUTS) {
            let shape = stored_shapes.next().filter(|it| it.int(1) > 0 && it.ints(2).count() as i64 == it.int(1));
            let shape = shape.map(|shape| shape.ints(2).map(Into::into).collect());
            let dtype = Some(opscope_ir::DType::Float32);
            self.output(
                &mut node,
                &output,
                if is_unknown { Type::Tensor(TensorType { dtype, shape }) } else { Type::Unknown },
            );
        }
        Ok(node)
    }
}
