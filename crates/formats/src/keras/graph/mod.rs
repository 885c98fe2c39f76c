//! A model's calls as nodes. Nested models are written out, each in a scope.

mod inputs;
mod recorded;

use std::rc::Rc;

use opscope_ir::{Attributes, GraphId, Model, Node, OpId, Scope, ScopeId, Slots, Type, ValueId, limits};
use opscope_ops::keras;
use rustc_hash::FxHashMap;

use super::{
    attributes,
    binding::{self, Weights},
    calls::{Argument, Calls, Reference, references},
    config::Layer,
    store::{Holding, Store},
    tree,
};
use crate::{Loaded, ReadError, hdf5::joined};

/// A layer with its weights, which all its calls share.
struct Instance<'a> {
    layer: Layer<'a>,
    content: Content<'a>,
}

enum Content<'a> {
    Input,
    Leaf { op: OpId, attributes: Attributes, weights: Weights },
    Distributed(Rc<Instance<'a>>),
    Sequential(Vec<Rc<Instance<'a>>>),
    Functional(Vec<Rc<Instance<'a>>>, Calls<'a>),
}

/// One call of a layer.
#[derive(Clone)]
struct Place {
    /// The name of its node, which starts with those of the calls that it is in.
    name: String,
    /// The last part of that.
    own: String,
    scope: Option<ScopeId>,
}

/// An argument with the values of the tensors in it.
struct Given<'a> {
    argument: Argument<'a>,
    values: Vec<ValueId>,
}

struct Builder<'a, 'l> {
    model: &'l mut Model,
    /// Layers by class and name, for the models that share them.
    known: FxHashMap<(&'a str, &'a str), Rc<Instance<'a>>>,
    steps: usize,
}

/// Later calls of a layer are named `dense:1`, `dense:2`…
const CALL_MARK: char = ':';

/// The name of a node without the numbers of calls.
pub fn layer_path(node: &str) -> String {
    let step = |step: &'_ str| step.split(CALL_MARK).next().unwrap_or_default().to_owned();
    node.split('/').map(step).collect::<Vec<_>>().join("/")
}

pub fn build(loaded: &mut Loaded, top: Layer, store: Option<Store>, steps: usize) -> Result<(), ReadError> {
    let model = &mut loaded.model;
    model[GraphId::MAIN].name = top.name.to_owned();
    let mut builder = Builder { model, known: FxHashMap::default(), steps };
    let layers: Vec<_> = top.members().collect();
    let holdings = store.map_or_else(|| Holding::default().divide(&layers), |store| store.divide(&layers));
    let top = Instance { layer: top, content: builder.model_content(top, "", &layers, holdings) };
    let inputs = builder.declare_inputs(top.layer, &layers);
    let place = Place { name: String::new(), own: String::new(), scope: None };
    builder.model[GraphId::MAIN].outputs = builder.run_model(&top, &place, &inputs)?;
    crate::name_scopes::gather_layers(builder.model);
    Ok(())
}

impl<'a> Builder<'a, '_> {
    fn instance(&mut self, layer: Layer<'a>, path: String, holding: Holding) -> Rc<Instance<'a>> {
        let identity = |layer: Layer<'a>| layer.entry["shared_object_id"].as_u64();
        let is_same = |known: &&Rc<Instance<'a>>| match identity(layer).zip(identity(known.layer)) {
            Some((own, other)) => own == other,
            None => holding.is_tree && !holding.is_present && known.layer.config == layer.config,
        };
        if let Some(known) = self.known.get(&(layer.class, layer.name)).filter(is_same) {
            return known.clone();
        }
        let content = if layer.is_input() {
            Content::Input
        } else if let Some(inner) = layer.distributed() {
            Content::Distributed(self.instance(inner, joined(&path, inner.name), holding.wrapped()))
        } else if layer.is_model() {
            let layers: Vec<_> = layer.members().collect();
            self.model_content(layer, &path, &layers, holding.divide(&layers))
        } else {
            let attributes = attributes::of_layer(layer);
            let operator = layer.operator(&attributes);
            let weights = binding::add_weights(self.model, layer, &path, holding, (&operator, &attributes));
            Content::Leaf { op: self.model.intern(operator), attributes, weights }
        };
        let instance = Rc::new(Instance { layer, content });
        self.known.insert((layer.class, layer.name), instance.clone());
        instance
    }

    fn model_content(
        &mut self,
        model: Layer<'a>,
        path: &str,
        layers: &[Layer<'a>],
        (holdings, rest): (Vec<Holding>, Holding),
    ) -> Content<'a> {
        let members =
            layers.iter().zip(holdings).map(|(&it, holding)| self.instance(it, joined(path, it.name), holding));
        let members = members.collect();
        tree::add_holding(self.model, path, &rest);
        match model.is_functional() {
            true => Content::Functional(members, Calls::new(model, layers)),
            false => Content::Sequential(members),
        }
    }

    fn declare_inputs(&mut self, top: Layer<'a>, layers: &[Layer<'a>]) -> Vec<ValueId> {
        let declared: Vec<_> = if top.is_functional() {
            let types: FxHashMap<_, _> =
                layers.iter().filter(|it| it.is_input()).map(|it| (it.name, it.input_type())).collect();
            references(&top.config["input_layers"])
                .map(|it| (it.layer, types.get(it.layer).cloned().flatten()))
                .collect()
        } else {
            // A Sequential's input may be declared by its first layer, by that one's first, or by the model.
            let firsts =
                std::iter::successors(layers.first().copied(), |it| it.members().next().filter(|_| it.is_model()));
            let name = layers.first().filter(|first| first.is_input()).map_or("input", |first| first.name);
            vec![(name, firsts.chain([top]).find_map(Layer::input_type))]
        };
        declared
            .into_iter()
            .map(|(name, ty)| self.model.add_input(GraphId::MAIN, name, ty.unwrap_or(Type::Unknown)))
            .collect()
    }

    fn run_model(
        &mut self,
        model: &Instance<'a>,
        place: &Place,
        inputs: &[ValueId],
    ) -> Result<Vec<ValueId>, ReadError> {
        match &model.content {
            Content::Functional(members, calls) => self.run_functional(model.layer, members, calls, place, inputs),
            Content::Sequential(members) => members.iter().try_fold(inputs.to_vec(), |values, member| {
                self.call(member, &place.inner(member.layer.name, 0), &[Given::positional(values)], 1)
            }),
            _ => Ok(inputs.to_vec()),
        }
    }

    fn run_functional(
        &mut self,
        model: Layer<'a>,
        members: &[Rc<Instance<'a>>],
        calls: &Calls<'a>,
        place: &Place,
        inputs: &[ValueId],
    ) -> Result<Vec<ValueId>, ReadError> {
        let declared = references(&model.config["input_layers"]).map(|input| calls.call_of(input));
        let mut results: FxHashMap<_, _> = declared.zip(inputs).map(|(call, &input)| (call, vec![input])).collect();
        let resolve = |builder: &mut Self, results: &FxHashMap<_, Vec<ValueId>>, reference: Reference<'a>| {
            let made = results.get(&calls.call_of(reference)).and_then(|values| values.get(reference.result).copied());
            let value =
                made.unwrap_or_else(|| builder.model.add_value(GraphId::MAIN, joined(&place.name, reference.layer)));
            recorded::keep(builder.model, value, reference.recorded);
            value
        };
        for call in &calls.ordered {
            let (member, mut given) = (&members[call.layer], Vec::new());
            for argument in &call.arguments {
                let values = references(argument.value).map(|reference| resolve(self, &results, reference)).collect();
                given.push(Given { argument: argument.clone(), values });
            }
            let values = self.call(member, &place.inner(member.layer.name, call.number), &given, call.results)?;
            results.insert((member.layer.name, call.number), values);
        }
        Ok(references(&model.config["output_layers"]).map(|reference| resolve(self, &results, reference)).collect())
    }

    fn call(
        &mut self,
        callee: &Instance<'a>,
        place: &Place,
        given: &[Given<'a>],
        results: usize,
    ) -> Result<Vec<ValueId>, ReadError> {
        self.spend(1 + place.name.len() / 16 + given.iter().map(|it| it.values.len()).sum::<usize>())?;
        let first = given.first().map_or(&[][..], |first| &first.values);
        let enter = |model: &mut Model| {
            let scope = Scope { parent: place.scope, name: place.own.clone(), class: callee.layer.class.to_owned() };
            Place { scope: Some(model.scopes.push(scope)), ..place.clone() }
        };
        match &callee.content {
            Content::Input => Ok(first.to_vec()),
            Content::Sequential(_) | Content::Functional(..) => {
                let inside = enter(self.model);
                self.run_model(callee, &inside, first)
            }
            Content::Distributed(inner) => {
                let (inside, [merge, split]) =
                    (enter(self.model), keras::time_distribution().map(|it| self.model.intern(it)));
                let step = |builder: &mut Self, op, name, inputs: &[ValueId]| {
                    let node =
                        Node { inputs: inputs.iter().copied().map(Some).collect(), ..Node::new(op, GraphId::MAIN) };
                    builder.add_node(node, &inside.inner(name, 0), 1)
                };
                let merged = step(self, merge, "merge_steps", &first[..first.len().min(1)])?;
                let applied = self.call(inner, &inside.inner(inner.layer.name, 0), &[Given::positional(merged)], 1)?;
                step(
                    self,
                    split,
                    "split_steps",
                    &applied.iter().take(1).chain(first.first()).copied().collect::<Vec<_>>(),
                )
            }
            Content::Leaf { op, attributes, weights } => {
                self.spend(attributes.len() + weights.len())?;
                let mut node = Node { attributes: attributes.clone(), ..Node::new(*op, GraphId::MAIN) };
                inputs::connect(self.model, &mut node, callee.layer, &place.name, given, weights);
                let results = results.max(keras::output_count(&self.model[*op], &node.attributes));
                let outputs = self.add_node(node, place, results)?;
                recorded::keep_declared(self.model, callee.layer, outputs[0]);
                Ok(outputs)
            }
        }
    }

    fn add_node(&mut self, node: Node, place: &Place, results: usize) -> Result<Vec<ValueId>, ReadError> {
        self.spend(results)?;
        if self.model.nodes.len() >= limits::OPERATORS {
            return Err(ReadError::too_many_operators());
        }
        let name = |nth| if nth == 0 { place.name.clone() } else { format!("{}[{nth}]", place.name) };
        let values: Vec<_> = (0..results).map(|nth| self.model.add_value(GraphId::MAIN, name(nth))).collect();
        let outputs: Slots = values.iter().copied().map(Some).collect();
        self.model.add_node(Node { name: place.name.clone(), scope: place.scope, outputs, ..node });
        Ok(values)
    }

    fn spend(&mut self, steps: usize) -> Result<(), ReadError> {
        self.steps = self.steps.checked_sub(steps).ok_or_else(|| ReadError::unfolds_too_far("the nested models"))?;
        Ok(())
    }
}

impl Place {
    fn inner(&self, layer: &str, call: usize) -> Self {
        let own = if call == 0 { layer.to_owned() } else { format!("{layer}{CALL_MARK}{call}") };
        Self { name: joined(&self.name, &own), own, scope: self.scope }
    }
}

impl Given<'_> {
    fn positional(values: Vec<ValueId>) -> Self {
        Self { argument: Argument { keyword: None, value: &serde_json::Value::Null }, values }
    }
}
