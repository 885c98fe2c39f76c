//! What each stored node becomes: an input, a weight, an operator, or only another name for a value.

use opscope_ir::{
    Attribute, Data, Diagnostic, GraphId, Node, NodeId, Origin, Shape, Subject, TensorType, Type, ValueId,
};
use opscope_ops::tensorflow::{self, DataType, Typed};

use super::{
    super::{
        checkpoint::stem,
        flow::{End, NodeDef},
        numbers::attribute,
        tensors,
    },
    Builder, Frame, Made, Result, add_note, result_name,
};
use crate::{ReadError, assemble::room_for_node};

/// How many of the nodes that one waits for are named.
const NAMED_PREDECESSORS: usize = 16;

/// Up to this version, a placeholder's empty shape was an unknown one.
const LAST_WITHOUT_SCALARS: i64 = 21;

impl<'a> Builder<'_, 'a> {
    pub(super) fn node(&mut self, frame: &mut Frame<'a>, position: usize) -> Result {
        let flow = frame.flow.clone();
        if let Some(&region) = flow.regions.by_result.get(&position) {
            return self.region(frame, &flow.regions.all[region]);
        }
        let own = &flow.nodes[position];
        let made = match own.op {
            "" => Made::default(),
            "Const" => Made::of([self.constant(frame, own)]),
            "Placeholder" | "PlaceholderV2" | "_Arg" => {
                let ty = self.input_type(frame, own, 0)?;
                Made::of([self.model.add_input(GraphId::MAIN, own.name, ty)])
            }
            _ if own.is_feeder() => {
                let types = self.result_types(frame, own)?.into_iter().enumerate();
                Made::of(types.map(|(slot, ty)| self.model.add_input(GraphId::MAIN, result_name(own.name, slot), ty)))
            }
            _ if own.is_variable() => Made::of([self.variable(own)]),
            _ => self.computed(frame, position)?,
        };
        frame.made.insert(position, made);
        Ok(())
    }

    fn computed(&mut self, frame: &mut Frame<'a>, position: usize) -> Result<Made> {
        let flow = frame.flow.clone();
        let own = &flow.nodes[position];
        let inputs = self.values(frame, &own.inputs);
        let awaited = self.awaited_nodes(&flow, &own.after)?;
        let before = awaited.iter().filter_map(|node| frame.made.get(node)).flat_map(|made| &made.nodes);
        let before: Vec<_> = before.copied().take(NAMED_PREDECESSORS + 1).collect();
        let reads_weight = matches!(inputs[..], [only] if self.model[only].weight().is_some());
        let only_renames = match own.op {
            "NoOp" => true,
            "ReadVariableOp" => reads_weight && before.is_empty(),
            // Tracing wraps each result of a function in one, and lowering each argument and result of a call.
            "Identity" if own.is_result || own.name.starts_with("Func/") => true,
            // In a frozen function, this is a result that happens to be constant.
            "Identity" if stem(own.name) == "Identity" && self.callers.is_empty() => false,
            "Identity" | "PlaceholderWithDefault" => reads_weight,
            _ => false,
        };
        if only_renames {
            if own.name.ends_with("/read") && reads_weight {
                self.constants.iter_mut().rev().take(1).filter(|it| it.0 == inputs[0]).for_each(|it| it.1 = true);
            }
            return Ok(Made { nodes: before, ..Made::of(inputs) });
        }
        if let Some(made) = self.with_functions(frame, own, &inputs)? {
            return Ok(made);
        }
        let (types, attributes) = (self.result_types(frame, own)?, self.attributes(frame, own)?);
        let id = self.add(frame, own.op, own.name, &inputs, attributes, types)?;
        // Readers in a cycle have a value of their own already.
        for slot in 0..self.model[id].outputs.len() {
            if let Some(awaited) = frame.awaited.remove(&End { node: position, slot }) {
                self.model[awaited].origin = Origin::Node { node: id, slot: slot as u32 };
                self.model[id].outputs[slot] = Some(awaited);
            }
        }
        self.annotate(id, own, &before);
        Ok(self.made_by(id))
    }

    pub(super) fn made_by(&self, id: NodeId) -> Made {
        Made { values: self.model[id].outputs.to_vec(), nodes: vec![id] }
    }

    pub(super) fn add(
        &mut self,
        frame: &Frame<'a>,
        op: &'a str,
        name: &str,
        inputs: &[ValueId],
        attributes: Vec<Attribute>,
        results: Vec<Type>,
    ) -> Result<NodeId> {
        room_for_node(&self.model).map_err(ReadError::new)?;
        let op = *self.operators.entry(op).or_insert_with(|| self.model.intern(tensorflow::operator(op)));
        let mut node =
            Node { name: self.unique(frame, name), attributes: attributes.into(), ..Node::new(op, frame.graph) };
        self.charge(node.name.len().saturating_mul(results.len()))?;
        node.inputs = inputs.iter().copied().map(Some).collect();
        for (slot, ty) in results.into_iter().enumerate() {
            let value = self.model.add_value(frame.graph, result_name(&node.name, slot));
            self.model[value].ty = ty;
            node.outputs.push(Some(value));
        }
        Ok(self.model.add_node(node))
    }

    fn annotate(&mut self, id: NodeId, own: &NodeDef, before: &[NodeId]) {
        if !own.device.is_empty() {
            add_note(&mut self.model[id].notes, "device", own.device);
        }
        if !before.is_empty() {
            let names = before.iter().map(|&node| self.model[node].name.as_str()).take(NAMED_PREDECESSORS);
            let names: Vec<_> = names.chain((before.len() > NAMED_PREDECESSORS).then_some("and more")).collect();
            let text = format!("runs after {}", names.join(", "));
            self.model[id].notes.get_or_insert_default().doc = text;
        }
    }

    /// The element types follow from the attributes, and the shapes are those that the file may have beside them.
    pub(super) fn result_types(&mut self, frame: &Frame<'a>, own: &NodeDef<'a>) -> Result<Vec<Type>> {
        const STEPS_PER_RESULT: usize = 32;
        let schema = self.library.schema(own.op);
        let value = |name| frame.attribute(own, name);
        let mut types = Vec::new();
        for output in &schema.outputs {
            let count = own.count(output);
            self.charge(count.saturating_mul(STEPS_PER_RESULT))?;
            let ty = match output.typed {
                Typed::Fixed(ty) => Some(ty),
                Typed::By(name) => {
                    value(name).map(|it| DataType(it.int(attribute::TYPE))).or(schema.default_type(name))
                }
                Typed::ByList(name) => {
                    let listed = value(name).unwrap_or_default().get(attribute::LIST).ints(attribute::TYPE);
                    types.extend(listed.map(|code| DataType(code).ty()));
                    continue;
                }
            };
            types.extend(std::iter::repeat_n(ty.map_or(Type::Unknown, DataType::ty), count));
        }
        let shapes =
            own.attribute("_output_shapes").or(own.attribute("output_shapes")).unwrap_or_default().get(attribute::LIST);
        if !schema.is_known {
            let count = own.slots_read.max(shapes.all(attribute::SHAPE).count()).max(1);
            self.charge(count.saturating_mul(STEPS_PER_RESULT))?;
            types.resize(count, Type::Tensor(TensorType::default()));
        }
        // Its further results are statistics and scratch space, which only training reads.
        if own.op.contains("FusedBatchNorm") {
            types.truncate(own.slots_read.max(1));
        }
        for (ty, shape) in types.iter_mut().zip(shapes.all(attribute::SHAPE)) {
            if let Type::Tensor(tensor) = ty {
                tensor.shape = tensors::shape(shape);
            }
        }
        Ok(types)
    }

    /// The type of a result that a caller supplies.
    pub(super) fn input_type(&mut self, frame: &Frame<'a>, own: &NodeDef<'a>, slot: usize) -> Result<Type> {
        let mut ty = self.result_types(frame, own)?.into_iter().nth(slot).unwrap_or_default();
        let stated = own.attribute("shape").filter(|_| own.op.starts_with("Placeholder"));
        let stated = stated.and_then(|shape| tensors::shape(shape.get(attribute::SHAPE)));
        let is_meant = |shape: &Shape| !shape.is_empty() || self.version > LAST_WITHOUT_SCALARS;
        if let (Type::Tensor(tensor), Some(shape)) = (&mut ty, stated.filter(is_meant)) {
            tensor.shape = Some(shape);
        }
        Ok(ty)
    }

    fn constant(&mut self, frame: &Frame<'a>, own: &NodeDef<'a>) -> ValueId {
        let tensor = self.tensor(frame.attribute(own, "value").unwrap_or_default().get(attribute::TENSOR));
        let name = self.unique(frame, own.name);
        let value = self.model.add_weight(frame.graph, name, tensor.clone());
        if let Data::Raw(source) = &tensor.data
            && let Some(size) = source.size().ok().filter(|&size| size != tensor.byte_size())
        {
            let message =
                format!("the constant '{}' holds {size} bytes, which does not fit its type {}", own.name, tensor.ty());
            self.diagnostics.push(Diagnostic::error(Subject::Value(value), message));
        }
        self.constants.push((value, own.name.ends_with("/resource")));
        value
    }

    fn variable(&mut self, own: &NodeDef<'a>) -> ValueId {
        let variable = self.variables.read(own);
        let value = self.model.add_weight(GraphId::MAIN, variable.name, variable.tensor.into());
        self.model.weight_roles[value] = variable.role;
        variable.key.into_iter().for_each(|key| add_note(&mut self.model[value].notes, "checkpoint key", key));
        value
    }
}
