//! Replacing calls of a model's own functions by their definitions, so that analyses see every operator.

use std::borrow::Cow;

use opscope_ir::{
    Attribute, AttributeValue, FunctionId, GraphId, Model, Node, NodeId, Notes, OpId, Origin, PrimaryMap, Scope,
    ScopeId, SecondaryMap, Value, ValueId,
    limits::{INLINED_BYTES, NESTING, OPERATORS},
};
use rustc_hash::FxHashMap;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum InlineError {
    #[error("the model's functions call themselves, or nest more than {NESTING} deep")]
    TooDeep,
    #[error("the model has more than {OPERATORS} operators once its functions are expanded")]
    TooLarge,
    #[error("the model has more than {} GiB of names and attributes once its functions are expanded", INLINED_BYTES >> 30)]
    TooWordy,
}

/// A model without calls. Each call has become a scope whose class is the function's name.
pub struct Inlined<'a> {
    /// Borrowed if there was nothing to inline. Otherwise it has ids of its own, and no functions.
    pub model: Cow<'a, Model>,
    originals: PrimaryMap<NodeId, NodeId>,
}

impl Inlined<'_> {
    /// The node of the given model, perhaps in a function's definition, that a node is a copy of.
    pub fn original(&self, node: NodeId) -> NodeId {
        self.originals.get(node).copied().unwrap_or(node)
    }
}

pub fn inline(model: &Model) -> Result<Inlined<'_>, InlineError> {
    if model.operators().values().all(|op| op.function.is_none()) {
        return Ok(Inlined { model: Cow::Borrowed(model), originals: PrimaryMap::new() });
    }
    expanded_size(model, GraphId::MAIN, 0, &mut SecondaryMap::new())?;
    let mut new = Model::new("");
    (new.metadata, new.scopes) = (model.metadata.clone(), model.scopes.clone());
    new[GraphId::MAIN].name.clone_from(&model.main().name);
    let mut inliner = Inliner {
        old: model,
        new,
        originals: PrimaryMap::new(),
        ops: SecondaryMap::new(),
        frames: vec![Frame::default()],
        containers: FxHashMap::default(),
        steps: 0,
        bytes: 0,
    };
    inliner.copy_graph(Site { frame: 0, graph: GraphId::MAIN, depth: 0 }, GraphId::MAIN)?;
    number_namesakes(inliner.new.scopes.values_mut().skip(model.scopes.len()).collect());
    // A function may have been handed codes and their scales.
    opscope_ops::annotate_quantization(&mut inliner.new);
    Ok(Inlined { model: Cow::Owned(inliner.new), originals: inliner.originals })
}

/// Tells apart the calls that have one name in one scope: `Block.0`, `Block.1`.
fn number_namesakes(mut scopes: Vec<&mut Scope>) {
    scopes.retain(|scope| !scope.class.is_empty());
    scopes.sort_by(|a, b| (a.parent, &a.name).cmp(&(b.parent, &b.name)));
    for namesakes in scopes.chunk_by_mut(|a, b| (a.parent, &a.name) == (b.parent, &b.name)).filter(|run| run.len() > 1)
    {
        namesakes.iter_mut().enumerate().for_each(|(number, scope)| scope.name += &format!(".{number}"));
    }
}

/// Counts before anything is copied, so that a small file that would explode is refused at once.
fn expanded_size(
    model: &Model,
    graph: GraphId,
    depth: usize,
    known: &mut SecondaryMap<GraphId, Option<usize>>,
) -> Result<usize, InlineError> {
    if let Some(size) = known[graph] {
        return Ok(size);
    }
    if depth > NESTING {
        return Err(InlineError::TooDeep);
    }
    let mut size = model[graph].nodes.len();
    for &node in &model[graph].nodes {
        let definition = model.op(node).function.map(|function| model[function].graph);
        for inner in model[node].bodies().map(|(_, body)| body).chain(definition) {
            size += expanded_size(model, inner, depth + 1, known)?;
            if size > OPERATORS {
                return Err(InlineError::TooLarge);
            }
        }
    }
    known[graph] = Some(size);
    Ok(size)
}

fn attribute_bytes(value: &AttributeValue) -> usize {
    match value {
        AttributeValue::Text(bytes) => bytes.len(),
        AttributeValue::Ints(values) => size_of_val(&values[..]),
        AttributeValue::Floats(values) => size_of_val(&values[..]),
        AttributeValue::List(values) => size_of_val(&values[..]) + values.iter().map(attribute_bytes).sum::<usize>(),
        _ => size_of_val(value),
    }
}

fn notes_bytes(notes: &Option<Box<Notes>>) -> usize {
    let Some(Notes { doc, source, properties, .. }) = notes.as_deref() else { return 0 };
    doc.len() + source.len() + properties.iter().map(|(key, value)| key.len() + value.len()).sum::<usize>()
}

/// One call that is being expanded, or the main graph.
#[derive(Default)]
struct Frame {
    /// The calling node, and the frame that it is in.
    call: Option<(NodeId, usize)>,
    /// What names in the definition get in front.
    prefix: String,
    scope: Option<ScopeId>,
    /// The copy of each value. An input that the caller omits has none.
    values: FxHashMap<ValueId, Option<ValueId>>,
}

/// Where copies are going.
#[derive(Clone, Copy)]
struct Site {
    frame: usize,
    graph: GraphId,
    depth: usize,
}

struct Inliner<'a> {
    old: &'a Model,
    new: Model,
    originals: PrimaryMap<NodeId, NodeId>,
    ops: SecondaryMap<OpId, Option<OpId>>,
    frames: Vec<Frame>,
    /// The scopes that the names of calls pass through.
    containers: FxHashMap<Scope, ScopeId>,
    /// Bodies that are passed as attributes can multiply beyond what was counted.
    steps: usize,
    /// Few operators can still be large.
    bytes: usize,
}

impl Inliner<'_> {
    fn copy_graph(&mut self, site: Site, graph: GraphId) -> Result<(), InlineError> {
        let old = &self.old[graph];
        self.new[site.graph].inputs = old.inputs.iter().map(|&input| self.define(site, input)).collect();
        self.copy_content(site, graph, &FxHashMap::default())?;
        self.new[site.graph].outputs = old.outputs.iter().filter_map(|&output| self.value(site, output)).collect();
        self.new[site.graph].notes.clone_from(&old.notes);
        Ok(())
    }

    /// Copies weights and nodes. `results` are the values that already have a copy in the caller.
    fn copy_content(
        &mut self,
        site: Site,
        graph: GraphId,
        results: &FxHashMap<ValueId, ValueId>,
    ) -> Result<(), InlineError> {
        let old = self.old;
        self.steps += old[graph].nodes.len();
        if site.depth > NESTING || self.steps > OPERATORS {
            return Err(if site.depth > NESTING { InlineError::TooDeep } else { InlineError::TooLarge });
        }
        for &weight in &old[graph].weights {
            let copy = self.define(site, weight);
            self.new[site.graph].weights.push(copy);
        }
        // All values come first, because nodes may be in any order.
        for value in old[graph].nodes.iter().flat_map(|&node| old[node].present_outputs()) {
            match results.get(&value) {
                Some(&result) => _ = self.frames[site.frame].values.insert(value, Some(result)),
                None => _ = self.define(site, value),
            }
        }
        old[graph].nodes.iter().try_for_each(|&node| match old.op(node).function {
            _ if self.bytes > INLINED_BYTES => Err(InlineError::TooWordy),
            Some(function) => self.expand(site, node, function),
            None => self.copy_node(site, node),
        })
    }

    fn define(&mut self, site: Site, value: ValueId) -> ValueId {
        let (old, frame) = (&self.old[value], &mut self.frames[site.frame]);
        let origin = if old.producer().is_some() { Origin::Undefined } else { old.origin.clone() };
        let name = [&*frame.prefix, &old.name].concat();
        self.bytes += name.len() + notes_bytes(&old.notes);
        let copy = self.new.values.push(Value {
            name,
            graph: site.graph,
            origin,
            ty: old.ty.clone(),
            notes: old.notes.clone(),
        });
        self.old.weight_roles[value].inspect(|&role| self.new.weight_roles[copy] = Some(role));
        self.old.quantization(value).inspect(|&by| self.new.set_quantization(copy, by.clone()));
        frame.values.insert(value, Some(copy));
        copy
    }

    fn value(&mut self, site: Site, value: ValueId) -> Option<ValueId> {
        let known = self.frames[site.frame].values.get(&value).copied();
        known.unwrap_or_else(|| Some(self.define(site, value)))
    }

    fn copy_node(&mut self, site: Site, id: NodeId) -> Result<(), InlineError> {
        let old = &self.old[id];
        let op = *self.ops[old.op].get_or_insert_with(|| self.new.intern(self.old[old.op].clone()));
        let mut node = Node { notes: old.notes.clone(), ..Node::new(op, site.graph) };
        node.inputs = old.inputs.iter().map(|&input| self.value(site, input?)).collect();
        node.outputs = old.outputs.iter().map(|&output| self.value(site, output?)).collect();
        for attribute in &old.attributes {
            if let Some(value) = self.attribute(site, &attribute.value)? {
                node.attributes.push(Attribute { name: attribute.name.clone(), value, notes: attribute.notes.clone() });
            }
        }
        self.add(site, node, id);
        Ok(())
    }

    fn add(&mut self, site: Site, node: Node, original: NodeId) {
        let (old, frame) = (&self.old[original], &self.frames[site.frame]);
        let own = if old.name.is_empty() && frame.call.is_some() { &self.new[node.op].name } else { &old.name };
        let name = [&*frame.prefix, own].concat();
        let attributes = node.attributes.iter().map(|it| attribute_bytes(&it.value) + notes_bytes(&it.notes));
        self.bytes += name.len() + size_of_val(&node.inputs[..]) + notes_bytes(&node.notes) + attributes.sum::<usize>();
        self.new.add_node(Node { name, scope: frame.scope.or(old.scope), ..node });
        self.originals.push(original);
    }

    /// An attribute's value with references resolved and bodies copied. A reference may lead to nothing.
    fn attribute(&mut self, site: Site, value: &AttributeValue) -> Result<Option<AttributeValue>, InlineError> {
        let old = self.old;
        Ok(match value {
            AttributeValue::Reference(name) if let Some((call, caller)) = self.frames[site.frame].call => {
                let defaults = old.op(call).function.iter().flat_map(|&function| &old[function].attributes);
                let default = defaults.filter(|it| *it.name == **name).map(|it| &it.value).next();
                match (old[call].attribute(name), default) {
                    (Some(given), _) => self.attribute(Site { frame: caller, ..site }, given)?,
                    (None, None | Some(AttributeValue::None | AttributeValue::Reference(_))) => None,
                    (None, Some(default)) => self.attribute(site, default)?,
                }
            }
            &AttributeValue::Graph(body) => {
                let graph = self.new.add_graph(&old[body].name);
                self.copy_graph(Site { graph, depth: site.depth + 1, ..site }, body)?;
                Some(AttributeValue::Graph(graph))
            }
            AttributeValue::List(values) => {
                let values = values.iter().filter_map(|value| self.attribute(site, value).transpose());
                Some(AttributeValue::List(values.collect::<Result<_, _>>()?))
            }
            plain => Some(plain.clone()),
        })
    }

    fn expand(&mut self, site: Site, call: NodeId, function: FunctionId) -> Result<(), InlineError> {
        let (old, node) = (self.old, &self.old[call]);
        let definition = &old[old[function].graph];
        let mut frame = self.frame_for(site, call, function);
        for (slot, &input) in definition.inputs.iter().enumerate() {
            frame.values.insert(input, node.input(slot).and_then(|given| self.value(site, given)));
        }
        // A result that the definition does not make, or gives twice, needs an Identity.
        let (mut results, mut passed) = (FxHashMap::default(), Vec::new());
        for (slot, &output) in definition.outputs.iter().enumerate() {
            let Some(result) = node.output(slot).and_then(|result| self.value(site, result)) else { continue };
            if old[output].producer().is_none() || *results.entry(output).or_insert(result) != result {
                passed.push((output, result));
            }
        }
        self.bytes += frame.prefix.len() + size_of_val(&definition.inputs[..]) + size_of_val(&definition.outputs[..]);
        let inside = Site { frame: self.frames.len(), depth: site.depth + 1, ..site };
        self.frames.push(frame);
        self.copy_content(inside, old[function].graph, &results)?;
        for (output, result) in passed {
            let opset = old.metadata.opsets.iter().find(|opset| opset.domain.is_empty()).map_or(1, |it| it.version);
            let mut identity =
                Node::new(self.new.intern(opscope_ops::onnx::operator("", "Identity", opset)), site.graph);
            identity.inputs.push(self.value(inside, output));
            identity.outputs.push(Some(result));
            self.add(inside, identity, call);
        }
        self.frames.pop();
        Ok(())
    }

    /// The call `/layer1/layer1.0/BasicBlock` becomes the scope `layer1.0` in `layer1`.
    fn frame_for(&mut self, site: Site, call: NodeId, function: FunctionId) -> Frame {
        let (node, class, outer) = (&self.old[call], &self.old[function].name, &self.frames[site.frame]);
        let own = if node.name.is_empty() { class } else { &node.name };
        let mut parent = outer.scope.or(node.scope);
        let mut path: Vec<_> = own.split('/').filter(|part| !part.is_empty()).collect();
        if path.len() > 1 && path.last() == Some(&class.as_str()) {
            path.pop();
        }
        // Torch names the call that is the whole model after its last module.
        if parent.is_none() && self.old.main().nodes.len() == 1 && self.old.metadata.producer.starts_with("pytorch") {
            path.clear();
        }
        // Torch names a class's second variant `Block.1`, and calls inside functions `Block.1_8`.
        let plain =
            class.split_once('.').filter(|(_, variant)| variant.parse::<u32>().is_ok()).map_or(&**class, |it| it.0);
        let name = path.pop().filter(|name| !name.starts_with(class)).unwrap_or(plain).to_owned();
        if parent.is_none() {
            for module in path {
                let scope = Scope { parent, name: module.to_owned(), class: String::new() };
                parent =
                    Some(*self.containers.entry(scope).or_insert_with_key(|scope| self.new.scopes.push(scope.clone())));
            }
        }
        let scope = Some(self.new.scopes.push(Scope { parent, name, class: plain.to_owned() }));
        Frame {
            call: Some((call, site.frame)),
            prefix: format!("{}{own}/", outer.prefix),
            scope,
            values: FxHashMap::default(),
        }
    }
}
