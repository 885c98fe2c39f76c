//! The `values` style: operators and values are both boxes.

use std::collections::BTreeMap;

use opscope_ir::{Dim, GraphId, Literal, Model, NodeId, Origin, SecondaryMap, Tensor, Type, ValueId};

use super::{Arrow, ArrowKind, Figure, Group, Look, Role};
use crate::Subject;

/// A weight with this many elements or more has its values cut to [`WEIGHT_TEXT`] characters.
const MANY_ELEMENTS: u64 = 9;
const WEIGHT_TEXT: usize = 50;

#[derive(Clone, Debug, Default)]
pub struct ValuesOptions {
    /// Whether bodies are drawn.
    pub recursive: bool,
    pub omit_functions: bool,
    /// Whether to label and colour as ONNX's own drawer did.
    pub net_drawer: bool,
    /// Shapes seen in a run, by the value's name.
    pub shapes: BTreeMap<String, Vec<u64>>,
}

/// `inferred` serves for inputs and outputs whose type the file does not give.
pub fn values_figure(model: &Model, inferred: &SecondaryMap<ValueId, Type>, options: &ValuesOptions) -> Figure {
    let figure = Figure::new(if options.net_drawer { Look::NetDrawer } else { Look::Values });
    let (items, groups, outputs) = Default::default();
    let mut drawer = Drawer { model, inferred, options, figure, items, groups, outputs };
    drawer.graph(GraphId::MAIN);
    for function in model.functions.values().filter(|_| !options.omit_functions) {
        let name = [function.domain.as_str(), &function.name, &function.overload];
        let name = name.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("::");
        drawer.group(function.graph, Group { lines: vec![name], is_body: false, parent: None });
        drawer.graph(function.graph);
    }
    drawer.figure
}

struct Drawer<'a> {
    model: &'a Model,
    inferred: &'a SecondaryMap<ValueId, Type>,
    options: &'a ValuesOptions,
    figure: Figure,
    items: SecondaryMap<ValueId, Option<u32>>,
    groups: SecondaryMap<GraphId, Option<u32>>,
    /// Whether a value is computed in its graph and is an output of it.
    outputs: SecondaryMap<ValueId, bool>,
}

impl Drawer<'_> {
    fn group(&mut self, graph: GraphId, group: Group) -> u32 {
        self.figure.groups.push(group);
        *self.groups[graph].insert(self.figure.groups.len() as u32 - 1)
    }

    /// Returns the items of the graph's outputs.
    fn graph(&mut self, id: GraphId) -> Vec<u32> {
        let (model, graph) = (self.model, &self.model[id]);
        let is_own_result = |value: ValueId| model[value].graph == id && model[value].producer().is_some();
        graph.outputs.iter().filter(|&&value| is_own_result(value)).for_each(|&value| self.outputs[value] = true);
        graph.inputs.iter().chain(&graph.weights).for_each(|&value| _ = self.value(value));
        graph.nodes.iter().enumerate().for_each(|(index, &node)| self.node(node, index));
        let output = |&value: &ValueId| {
            let item = self.value(value);
            if is_own_result(value) {
                return item;
            }
            // An input, weight or outer value keeps its own box and look.
            let output =
                self.figure.add(Role::Output, self.lines(value, Role::Output), Subject::Value(value), self.groups[id]);
            self.join(item, output, ArrowKind::Data, Some(value));
            output
        };
        graph.outputs.iter().map(output).collect()
    }

    fn join(&mut self, from: u32, to: u32, kind: ArrowKind, value: Option<ValueId>) {
        self.figure.arrows.push(Arrow { from, to, kind, value, label: String::new() });
    }

    fn value(&mut self, id: ValueId) -> u32 {
        if let Some(item) = self.items[id] {
            return item;
        }
        let role = match self.model[id].origin {
            Origin::Input => Role::Input,
            Origin::Weight(_) => Role::Weight,
            _ if self.outputs[id] => Role::Output,
            _ => Role::Intermediate,
        };
        let item = self.figure.add(role, self.lines(id, role), Subject::Value(id), self.groups[self.model[id].graph]);
        *self.items[id].insert(item)
    }

    fn lines(&self, id: ValueId, role: Role) -> Vec<String> {
        let value = &self.model[id];
        let observed = self.options.shapes.get(&value.name).map(|dims| format!("shape={}", tuple(dims)));
        let details = match (role, value.weight()) {
            _ if self.options.net_drawer => vec![observed],
            (Role::Weight, Some(tensor)) => {
                vec![Some(format!("{}({})", tensor.dtype, tuple(&tensor.dims))), weight_values(tensor)]
            }
            (Role::Intermediate, _) => vec![observed],
            _ => {
                let ty = if value.ty == Type::Unknown { &self.inferred[id] } else { &value.ty };
                vec![type_name(ty), ty.shape().map(declared_shape).or(observed)]
            }
        };
        [value.name.clone()].into_iter().chain(details.into_iter().flatten()).collect()
    }

    fn node(&mut self, id: NodeId, index: usize) {
        let (model, node) = (self.model, &self.model[id]);
        let lines =
            if self.options.net_drawer { net_drawer_lines(model, id, index) } else { operator_lines(model, id) };
        let item = self.figure.add(Role::Operator, lines, Subject::Node(id), self.groups[node.graph]);
        let captures = if self.options.recursive { Vec::new() } else { model.captures(id) };
        let captures = captures.into_iter().map(|value| (value, ArrowKind::Capture));
        for (value, kind) in node.present_inputs().map(|value| (value, ArrowKind::Data)).chain(captures) {
            let from = self.value(value);
            self.join(from, item, kind, Some(value));
        }
        for value in node.present_outputs() {
            let to = self.value(value);
            self.join(item, to, ArrowKind::Data, Some(value));
        }
        for (name, body) in node.bodies().filter(|_| self.options.recursive) {
            self.body(id, item, name, body);
        }
    }

    fn body(&mut self, owner: NodeId, owner_item: u32, name: &str, body: GraphId) {
        let (model, node) = (self.model, &self.model[owner]);
        let mut lines = operator_lines(model, owner);
        lines.insert(1, format!("({name})"));
        let group = self.group(body, Group { lines, is_body: true, parent: self.groups[node.graph] });
        let start = self.figure.items.len();
        let results = self.graph(body);
        let first = (start..self.figure.items.len()).find(|&item| self.figure.items[item].group == Some(group));
        let first = first.map(|item| item as u32);
        let first = first
            .unwrap_or_else(|| self.figure.add(Role::Intermediate, vec!["(empty)".into()], Subject::None, Some(group)));
        self.join(owner_item, first, ArrowKind::Runs(group), None);

        // Inputs that only steer the operator come first, and so does the condition that a loop's body returns.
        let passed = node.inputs.iter().skip(node.inputs.len().saturating_sub(model[body].inputs.len()));
        for (outer, &inner) in passed.zip(&model[body].inputs).filter_map(|(outer, inner)| Some(((*outer)?, inner))) {
            let (from, to) = (self.value(outer), self.value(inner));
            self.join(from, to, ArrowKind::Data, Some(outer));
        }
        let returned = results.into_iter().zip(&model[body].outputs).skip(usize::from(model.op(owner).name == "Loop"));
        for ((from, &inner), outer) in returned.zip(&node.outputs).filter_map(|(inner, outer)| Some((inner, (*outer)?)))
        {
            let to = self.value(outer);
            self.join(from, to, ArrowKind::Data, Some(inner));
        }
    }
}

fn operator_lines(model: &Model, node: NodeId) -> Vec<String> {
    let mut attributes: Vec<_> =
        model[node].attributes.iter().filter(|it| it.value.graphs().next().is_none()).collect();
    attributes.sort_by_key(|attribute| &attribute.name);
    let lines = attributes.into_iter().map(|attribute| {
        let room = 30usize.saturating_sub(attribute.name.chars().count()).max(10);
        format!("{}={}", attribute.name, cut(Literal(&attribute.value).to_string(), room))
    });
    [model.op(node).name.clone()].into_iter().chain(lines).collect()
}

fn net_drawer_lines(model: &Model, id: NodeId, index: usize) -> Vec<String> {
    let node = &model[id];
    let separator = if node.name.is_empty() { "" } else { "/" };
    let mut lines = vec![format!("{}{separator}{} (op#{index})", node.name, model.op(id).name)];
    for (side, slots) in [("input", &node.inputs), ("output", &node.outputs)] {
        lines.extend(
            slots
                .iter()
                .enumerate()
                .filter_map(|(slot, value)| Some(format!("{side}{slot} {}", model[(*value)?].name))),
        );
    }
    lines
}

fn cut(text: String, most: usize) -> String {
    match text.char_indices().nth(most) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text,
    }
}

fn weight_values(tensor: &Tensor) -> Option<String> {
    let text = tensor.literal(WEIGHT_TEXT)?;
    Some(if tensor.elements() < MANY_ELEMENTS { text } else { cut(text, WEIGHT_TEXT) })
}

fn tuple(dims: &[u64]) -> String {
    let lengths: Vec<_> = dims.iter().map(u64::to_string).collect();
    format!("({}{})", lengths.join(", "), if dims.len() == 1 { "," } else { "" })
}

fn declared_shape(dims: &[Dim]) -> String {
    let spell = |dim: &Dim| if dim.fixed().is_some() { dim.to_string() } else { format!("'{dim}'") };
    format!("shape=[{}]", dims.iter().map(spell).collect::<Vec<_>>().join(", "))
}

fn type_name(ty: &Type) -> Option<String> {
    match ty {
        Type::Unknown => None,
        Type::Tensor(tensor) => {
            let dtype = tensor.dtype?;
            Some(
                opscope_ops::onnx::dtype_name(dtype)
                    .map_or(dtype.to_string(), |name| format!("TensorProto.{}", name.to_uppercase())),
            )
        }
        _ => Some(ty.to_string()),
    }
}
