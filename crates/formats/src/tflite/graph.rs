//! Subgraphs: their operators, and the values that their tensors become.

use std::sync::Arc;

use opscope_ir::{
    Attribute, AttributeValue, DType, Data, GraphId, Node, Origin, Quantization, Slots, Source, Subject, Tensor,
    ValueId, WeightRole, limits,
};

use super::{
    Reader, add_note, at,
    buffers::missing,
    quantization::parameter_tensors,
    schema,
    tensors::{declared_type, without_data},
};
use crate::{ReadError, flatbuffer::Result};

/// What stands for an input that is left out.
const ABSENT: i32 = -1;

/// The tensors of the subgraph that is being read.
pub struct Tensors<'a> {
    graph: GraphId,
    pub stored: Vec<schema::Tensor<'a>>,
    states: Vec<State>,
}

#[derive(Clone, Copy, Default)]
struct State {
    /// What a reader of the tensor gets now.
    value: Option<ValueId>,
    is_written: bool,
    /// How many slots, outputs of the graph and quantizations refer to it.
    uses: u32,
}

impl<'a> Tensors<'a> {
    fn new(graph: GraphId, subgraph: schema::SubGraph<'a>, operators: &[schema::Operator]) -> Result<Self> {
        let stored = subgraph.tensors()?;
        let mut tensors = Self { graph, states: vec![State::default(); stored.len()], stored };
        let mut used = subgraph.outputs()?;
        for operator in operators {
            used.extend(operator.inputs()?);
            operator.outputs()?.into_iter().for_each(|index| tensors.update(index, |state| state.is_written = true));
        }
        for &tensor in &tensors.stored {
            used.extend(parameter_tensors(tensor)?.into_iter().flatten());
        }
        used.into_iter().for_each(|index| tensors.update(index, |state| state.uses = state.uses.saturating_add(1)));
        Ok(tensors)
    }

    fn update(&mut self, index: i32, change: impl FnOnce(&mut State)) {
        usize::try_from(index).ok().and_then(|index| self.states.get_mut(index)).map(change);
    }

    fn state(&self, index: i32) -> State {
        at(&self.states, index).unwrap_or_default()
    }

    fn name(&self, index: i32) -> Result<String> {
        let name = at(&self.stored, index).map(schema::Tensor::name).transpose()?.filter(|name| !name.is_empty());
        Ok(name.unwrap_or_else(|| format!("tensor_{index}")))
    }
}

impl<'a> Reader<'a> {
    pub(super) fn subgraph(&mut self, graph: GraphId, index: usize) -> Result<()> {
        let subgraph = self.subgraphs[index];
        let operators = subgraph.operators()?;
        if self.model.nodes.len() + operators.len() > limits::OPERATORS {
            return Err(ReadError::too_many_operators());
        }
        self.callers.push(index);
        self.model[graph].name = subgraph.name()?;
        let mut tensors = Tensors::new(graph, subgraph, &operators)?;
        let states_ranks = tensors.stored.iter().any(|tensor| tensor.has_rank().is_ok_and(|has_rank| has_rank));
        for index in subgraph.inputs()? {
            let value = self.computed(&mut tensors, index, graph == GraphId::MAIN && !states_ranks)?;
            self.make_input(value);
        }
        operators.into_iter().try_for_each(|operator| self.node(&mut tensors, operator))?;
        for index in subgraph.outputs()? {
            let value = self.value(&mut tensors, index)?;
            self.model[graph].outputs.push(value);
        }
        for index in (0..).take(tensors.stored.len()) {
            if let State { value: None, uses: 0, .. } = tensors.state(index)
                && let Some(tensor) = self.constant(tensors.stored[index as usize])?
            {
                self.weight(&mut tensors, index, tensor)?;
            }
        }
        self.callers.pop();
        Ok(())
    }

    fn node(&mut self, tensors: &mut Tensors<'a>, stored: schema::Operator<'a>) -> Result<()> {
        let code = self.code(stored.opcode_index()?)?;
        let attributes = match code.builtin {
            Some(builtin) => self.options(builtin, stored)?,
            None => self.custom_options(code.op, stored)?,
        };
        let op = self.operator_with(code, &attributes);
        let mut node = Node { attributes: attributes.into(), ..Node::new(op, tensors.graph) };
        for (slot, index) in stored.inputs()?.into_iter().enumerate() {
            let value = match self.private_state(tensors, index, code.builtin.is_none())? {
                Some(state) => {
                    let port = self.model[op].input_port(slot).filter(|port| !port.variadic);
                    node.attributes
                        .push(Attribute::new(port.map_or(format!("state_{slot}"), |port| port.name.clone()), state));
                    None
                }
                None if index == ABSENT => None,
                None => Some(self.value(tensors, index)?),
            };
            node.inputs.push(value);
        }
        node.outputs = self.results(tensors, stored.outputs()?)?;
        if code.version != 1 {
            add_note(&mut node.notes, "kernel version", code.version.to_string());
        }
        if node.attribute("weights_format").is_some_and(|format| format.as_str() != Some("DEFAULT"))
            && let Some(weights) = node.input(1)
        {
            self.model.set_quantization(weights, Quantization::unknown("its codes are shuffled for one kernel"));
        }
        self.model.add_node(node);
        Ok(())
    }

    /// The type of a tensor that only holds a recurrent layer's state between runs, or a custom operator's scratch
    /// memory. No caller supplies it and nothing was learned in it, so it is neither an input nor a weight.
    fn private_state(&mut self, tensors: &Tensors<'a>, index: i32, is_custom: bool) -> Result<Option<AttributeValue>> {
        let State { value: None, is_written: false, uses } = tensors.state(index) else { return Ok(None) };
        let Some(stored) = at(&tensors.stored, index) else { return Ok(None) };
        let is_private = if stored.is_variable()? { uses == 1 } else { is_custom };
        match is_private && self.constant(stored)?.is_none() {
            true => Ok(Some(AttributeValue::Type(declared_type(stored, true)?))),
            false => Ok(None),
        }
    }

    fn results(&mut self, tensors: &mut Tensors<'a>, indices: Vec<i32>) -> Result<Slots> {
        let mut slots = Slots::new();
        for index in indices {
            if index != ABSENT && at(&tensors.stored, index).is_none() {
                self.fault(Subject::Model, format!("a node writes tensor {index}, which its subgraph lacks"));
            }
            // A tensor that is written again, as by an update in place, is a new value for later readers.
            let awaited =
                tensors.state(index).value.filter(|&value| matches!(self.model[value].origin, Origin::Undefined));
            let value = match awaited {
                _ if index == ABSENT => None,
                Some(value) => Some(value),
                None => Some(self.computed(tensors, index, false)?),
            };
            // Claimed at once, in case the same node writes it again.
            let origin = Origin::Node { node: self.model.nodes.next_key(), slot: 0 };
            value.into_iter().for_each(|value| self.model[value].origin = origin.clone());
            slots.push(value);
        }
        Ok(slots)
    }

    /// What a reader of the tensor gets.
    fn value(&mut self, tensors: &mut Tensors<'a>, index: i32) -> Result<ValueId> {
        let state = tensors.state(index);
        let stored = match (state.value, at(&tensors.stored, index)) {
            (Some(value), _) => return Ok(value),
            (None, Some(stored)) => stored,
            (None, None) => return self.computed(tensors, index, false),
        };
        if let Some(tensor) = self.constant(stored)? {
            self.weight(tensors, index, tensor)
        } else if stored.is_variable()? {
            let value = self.computed(tensors, index, true)?;
            add_note(&mut self.model[value].notes, "variable", "keeps its value between runs".to_owned());
            self.make_input(value);
            Ok(value)
        } else if state.is_written {
            self.computed(tensors, index, false)
        } else {
            let is_empty = stored.shape()?.contains(&0);
            let source =
                if is_empty { Source::Memory(Default::default()) } else { missing("the file leaves out data") };
            self.weight(tensors, index, Arc::new(without_data(stored, source)?))
        }
    }

    /// A new value for a tensor that has no data in the file.
    fn computed(&mut self, tensors: &mut Tensors<'a>, index: i32, is_scalar_if_empty: bool) -> Result<ValueId> {
        let value = self.model.add_value(tensors.graph, tensors.name(index)?);
        if let Some(stored) = at(&tensors.stored, index) {
            self.model[value].ty = declared_type(stored, is_scalar_if_empty)?;
            self.quantize(value, stored, tensors)?;
        }
        tensors.update(index, |state| state.value = Some(value));
        Ok(value)
    }

    fn make_input(&mut self, value: ValueId) {
        let graph = self.model[value].graph;
        self.model[value].origin = Origin::Input;
        self.model[graph].inputs.push(value);
    }

    fn weight(&mut self, tensors: &mut Tensors<'a>, index: i32, tensor: Arc<Tensor>) -> Result<ValueId> {
        let value = self.model.add_weight(tensors.graph, tensors.name(index)?, tensor.clone());
        tensors.update(index, |state| state.value = Some(value));
        match &tensor.data {
            Data::Raw(Source::Missing(reason)) => self.buffers.report_lost(Subject::Value(value), reason),
            Data::Raw(source) if let Some(size) = source.size().ok().filter(|&size| size != tensor.byte_size()) => {
                let (name, ty) = (&self.model[value].name, tensor.ty());
                let message = format!("the tensor '{name}' holds {size} bytes, which does not fit its type {ty}");
                self.fault(Subject::Value(value), message);
            }
            _ => {}
        }
        self.quantize(value, tensors.stored[index as usize], tensors)?;
        if is_literal(&tensor, self.model.quantization(value).is_some()) {
            self.model.weight_roles[value] = Some(WeightRole::Unregistered);
        }
        Ok(value)
    }
}

/// Single numbers, axes and shapes are stored just as weights are, but nobody counts them as parameters.
fn is_literal(tensor: &Tensor, is_quantized: bool) -> bool {
    let holds_indices = matches!(tensor.dtype, DType::Int32 | DType::Int64 | DType::Bool) && !is_quantized;
    tensor.dims.is_empty() || holds_indices && tensor.elements() <= limits::FOLLOWED_ELEMENTS as u64
}
