//! The constants and nodes that make the repairs.

use std::sync::Arc;

use opscope_ir::{Attribute, AttributeValue, Dim, Editor, GraphId, NodeId, Tensor, ValueId};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Factor, walk::Walk};
use crate::edit::operation;

/// What a node reads instead of one of its operands.
#[derive(Clone, PartialEq)]
pub enum Repair {
    /// A list of lengths.
    Lengths(Vec<Dim>),
    /// The same for a reshape, which can work some out itself.
    Target(Vec<Dim>),
    /// The first sample of the operand, repeated to give this shape.
    Spread { factor: Factor, shape: Vec<Dim> },
    /// The first sample of the operand, plus `steps` for each further one.
    Offset { factor: Factor, shape: Vec<Dim>, steps: Vec<i64> },
}

struct Repairer<'a, 'm> {
    walk: &'a Walk<'m>,
    editor: &'a mut Editor,
    /// Each length that an earlier value has, and where.
    sources: Vec<(Dim, ValueId, usize)>,
    known: FxHashSet<Dim>,
    lists: FxHashMap<Vec<Dim>, ValueId>,
    taken: FxHashSet<String>,
    count: usize,
}

/// Returns the repaired nodes, or the one that needs a length which cannot be computed.
pub fn apply(walk: &Walk, editor: &mut Editor) -> Result<Vec<NodeId>, NodeId> {
    let model = walk.model;
    let names = model.values.values().map(|value| &value.name).chain(model.nodes.values().map(|node| &node.name));
    let taken = names.cloned().collect();
    let (sources, known, lists, count) = Default::default();
    let mut repairer = Repairer { walk, editor, sources, known, lists, taken, count };
    model.main().inputs.iter().for_each(|&input| repairer.offer(input));
    let mut made = FxHashMap::<ValueId, Vec<(&Repair, ValueId)>>::default();
    for &node in &walk.order {
        for (slot, repair) in &walk.repairs[node] {
            let operand = model[node].input(*slot).ok_or(node)?;
            let earlier = made.entry(operand).or_default();
            let is_shared = |(other, _): &&(&Repair, _)| *other == repair && !matches!(repair, Repair::Target(_));
            let value = earlier.iter().find(is_shared).map(|made| made.1);
            let value = value.or_else(|| repairer.make(node, operand, repair)).ok_or(node)?;
            earlier.extend((!matches!(repair, Repair::Target(_))).then_some((repair, value)));
            repairer.editor.set_input(node, *slot, value);
        }
        model[node].present_outputs().for_each(|output| repairer.offer(output));
    }
    Ok(walk.order.iter().copied().filter(|&node| !walk.repairs[node].is_empty()).collect())
}

impl Repairer<'_, '_> {
    fn shape(&self, value: ValueId) -> Vec<Dim> {
        self.settled(self.walk.after.facts[value].ty.shape().unwrap_or_default())
    }

    fn settled(&self, lengths: &[Dim]) -> Vec<Dim> {
        lengths.iter().map(|length| self.walk.settled(length)).collect()
    }

    fn offer(&mut self, value: ValueId) {
        for (axis, length) in self.shape(value).into_iter().enumerate() {
            if length.is_known() && length.fixed().is_none() && self.known.insert(length.clone()) {
                self.sources.push((length, value, axis));
            }
        }
    }

    fn make(&mut self, node: NodeId, operand: ValueId, repair: &Repair) -> Option<ValueId> {
        let model = self.walk.model;
        match repair {
            Repair::Lengths(lengths) => self.list(&self.settled(lengths)),
            Repair::Target(lengths) => {
                let copies = model[node].attribute("allowzero").and_then(AttributeValue::as_int) != Some(1);
                let input = if copies { self.shape(model[node].input(0)?) } else { Vec::new() };
                self.target(&self.settled(lengths), &input)
            }
            Repair::Spread { factor, shape } => self.spread(operand, factor, &self.settled(shape)),
            Repair::Offset { factor, shape, steps } => {
                let first = self.first_sample(operand, factor.axis, &factor.old);
                let (count, no_axes) = (self.list(&[self.walk.settled(&factor.new)])?, self.list(&[])?);
                let [zero, one] = [0, 1].map(|number| self.constant(&[], &[number]));
                let count = self.add("Reshape", &[count, no_axes], None);
                let samples = self.add("Range", &[zero, count, one], None);
                let column: Vec<_> = (0..shape.len()).map(|axis| Dim::from(if axis == 0 { -1 } else { 1 })).collect();
                let (column, steps) = (self.list(&column)?, self.constant(&[steps.len() as u64], steps));
                let samples = self.add("Reshape", &[samples, column], None);
                let offsets = self.add("Mul", &[samples, steps], None);
                Some(self.add("Add", &[first, offsets], None))
            }
        }
    }

    fn spread(&mut self, operand: ValueId, factor: &Factor, shape: &[Dim]) -> Option<ValueId> {
        let (mut parts, mut value, mut axis) = (self.shape(operand), operand, factor.axis);
        let is_whole = parts[axis] == factor.old;
        if !is_whole {
            let inner = parts[axis].exact_div(&(&factor.outer * &factor.old))?;
            parts.splice(axis..=axis, [factor.outer.clone(), factor.old.clone(), inner]);
            let target = self.target(&parts, &[])?;
            (value, axis) = (self.add("Reshape", &[value, target], None), axis + 1);
        }
        value = self.first_sample(value, axis, &factor.old);
        if !is_whole || shape[axis] != Dim::ONE {
            let mut repeats = vec![Dim::ONE; parts.len()];
            repeats[axis] = self.walk.settled(&factor.new);
            let repeats = self.list(&repeats)?;
            value = self.add("Expand", &[value, repeats], None);
        }
        if !is_whole {
            let target = self.target(shape, &[])?;
            value = self.add("Reshape", &[value, target], None);
        }
        Some(value)
    }

    fn first_sample(&mut self, value: ValueId, axis: usize, samples: &Dim) -> ValueId {
        match self.list(&[Dim::ZERO]).filter(|_| *samples != Dim::ONE) {
            Some(zero) => self.add("Gather", &[value, zero], Some(axis)),
            None => value,
        }
    }

    /// In a reshape, 0 copies the input's length and -1 is whatever is left.
    fn target(&mut self, lengths: &[Dim], input: &[Dim]) -> Option<ValueId> {
        let mut entries = lengths.to_vec();
        let free =
            |entries: &[Dim]| -> Vec<_> { (0..entries.len()).filter(|&at| entries[at].fixed().is_none()).collect() };
        if free(lengths).len() > 1 {
            let copied = free(lengths).into_iter().filter(|&axis| input.get(axis) == Some(&lengths[axis]));
            copied.for_each(|axis| entries[axis] = Dim::ZERO);
        }
        let hardest = free(&entries).into_iter().max_by_key(|&axis| entries[axis].size());
        hardest.filter(|_| !lengths.contains(&Dim::ZERO)).inspect(|&axis| entries[axis] = (-1).into());
        self.list(&entries)
    }

    /// A vector with these entries.
    fn list(&mut self, entries: &[Dim]) -> Option<ValueId> {
        if let Some(&known) = self.lists.get(entries) {
            return Some(known);
        }
        let numbers: Option<Vec<_>> = entries.iter().map(Dim::fixed).collect();
        let value = match (numbers, entries) {
            (Some(numbers), _) => self.constant(&[numbers.len() as u64], &numbers),
            (None, [length]) => self.length(length)?,
            (None, _) => {
                let runs = entries.chunk_by(|a, b| a.fixed().is_some() && b.fixed().is_some());
                let runs: Vec<_> = runs.map(|run| self.list(run)).collect::<Option<_>>()?;
                self.add("Concat", &runs, Some(0))
            }
        };
        self.lists.insert(entries.to_vec(), value);
        Some(value)
    }

    /// Reads a length from a value that has it, or multiplies two.
    fn length(&mut self, length: &Dim) -> Option<ValueId> {
        if let Some(&(_, value, axis)) = self.sources.iter().find(|source| source.0 == *length) {
            let (shape, axis) = (self.add("Shape", &[value], None), self.list(&[(axis as i64).into()])?);
            return Some(self.add("Gather", &[shape, axis], Some(0)));
        }
        let splits = self.sources.iter().filter_map(|(part, ..)| Some([part.clone(), length.exact_div(part)?]));
        let [a, b] = splits.min_by_key(|[_, rest]| rest.size())?;
        let operands = [self.list(&[a])?, self.list(&[b])?];
        Some(self.add("Mul", &operands, None))
    }

    fn constant(&mut self, dims: &[u64], numbers: &[i64]) -> ValueId {
        let name = self.name("lengths");
        self.editor.add_weight(GraphId::MAIN, name, Arc::new(Tensor::from_i64s(dims.to_vec(), numbers)))
    }

    fn add(&mut self, operator: &str, inputs: &[ValueId], axis: Option<usize>) -> ValueId {
        let (name, mut operation) = (self.name(operator), operation(self.editor, operator, inputs));
        operation.attributes.extend(axis.map(|axis| Attribute::new("axis", AttributeValue::Int(axis as i64))));
        self.editor.add(GraphId::MAIN, &name, operation)
    }

    fn name(&mut self, what: &str) -> String {
        loop {
            self.count += 1;
            let name = format!("resized_{what}_{}", self.count);
            if !self.taken.contains(&name) {
                return name;
            }
        }
    }
}
