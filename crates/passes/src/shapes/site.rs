//! One node, as its rule sees it.

use std::cell::Cell;

use opscope_ir::{
    AttributeValue, DType, Dim, Model, Node, NodeId, SecondaryMap, Shape, Tensor, TensorType, Type, ValueId, limits,
};
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::{
    Halt,
    algebra::{Dims, Listed, Product},
    engine::{Engine, Frame, resolve},
    fact::{Cause, Contents, Fact},
    number::Number,
    onnx,
    rule::{Element, Inferred, Outcome, require},
    symbols::Symbols,
};

/// Keeps each distinct shape once.
#[derive(Default)]
pub struct ShapePool(FxHashSet<Shape>);

impl ShapePool {
    pub fn of(&mut self, dims: &[Dim]) -> Shape {
        self.0.get(dims).cloned().unwrap_or_else(|| {
            let shape = Shape::from(dims);
            self.0.insert(shape.clone());
            shape
        })
    }

    pub fn of_tensor(&mut self, tensor: &Tensor) -> Shape {
        self.of(&tensor.dims.iter().map(|&dim| i64::try_from(dim).map_or(Dim::UNKNOWN, Dim::from)).collect::<Dims>())
    }
}

/// What applying a rule gave.
pub struct Report {
    pub outcome: Outcome,
    pub halt: Option<Halt>,
    /// An input whose elements the rule needed and did not get.
    pub wanted: Option<ValueId>,
}

impl From<Inferred<Outcome>> for Report {
    fn from(result: Inferred<Outcome>) -> Self {
        match result {
            Ok(outcome) => Self { outcome, halt: None, wanted: None },
            Err(halt) => Self { outcome: Outcome::default(), halt: Some(halt), wanted: None },
        }
    }
}

/// A rule reads inputs and attributes here, and sets outputs.
///
/// Where it asks for an input's elements and they depend on data, the lengths it leaves unknown get symbols.
pub struct Site<'a, 'm> {
    pub model: &'m Model,
    pub node: &'m Node,
    pub symbols: &'a mut Symbols<'m>,
    facts: &'a SecondaryMap<ValueId, Fact>,
    frame: Option<&'a Frame<'m>>,
    shapes: &'a mut ShapePool,
    outcome: Outcome,
    wanted: Cell<Option<ValueId>>,
}

impl<'a, 'm> Site<'a, 'm> {
    pub fn new(engine: &'a mut Engine<'m>, node: NodeId) -> Self {
        let Engine { model, facts, symbols, shapes, frames, .. } = engine;
        let (outcome, wanted) = Default::default();
        Self { model, node: &model[node], symbols, facts, frame: frames.last(), shapes, outcome, wanted }
    }

    pub fn apply(mut self, elements: &[Element], macs: Dim, rule: fn(&mut Site) -> Inferred) -> Report {
        self.outcome.macs = macs;
        for slot in 0..self.output_count() {
            let tensor =
                |element| Type::Tensor(TensorType { dtype: self.element_type(element).flatten(), shape: None });
            let ty = elements.get(slot).or(elements.last()).map(tensor).unwrap_or_default();
            self.outcome.outputs.push(ty.into());
        }
        let halt = rule(&mut self).err();
        if self.depends_on_data() {
            let kind = self.symbol_kind();
            self.outcome.outputs.iter_mut().for_each(|fact| fact.ty = self.symbols.name_unknown(&fact.ty, &kind));
        }
        Report { outcome: self.outcome, halt, wanted: self.wanted.get() }
    }

    /// `None` if the node lacks the source; `Some(None)` if it has it, of unknown type.
    fn element_type(&self, element: &Element) -> Option<Option<DType>> {
        match element {
            Element::Is(dtype) => Some(Some(*dtype)),
            Element::Like(slot) => Some(self.input(*slot)?.ty.dtype()),
            Element::Given(name) => onnx::element_type(self.attribute(name)?).map(Some),
            Element::FirstOf(options) => options.iter().find_map(|option| self.element_type(option)),
        }
    }

    fn depends_on_data(&self) -> bool {
        self.wanted.get().is_some_and(|input| self.facts[input].cause == Cause::Data)
            && self.node.present_inputs().all(|input| self.facts[input].is_complete())
    }

    fn symbol_kind(&self) -> String {
        self.name().to_lowercase()
    }

    pub fn name(&self) -> &'m str {
        &self.model[self.node.op].name
    }

    pub fn opset(&self) -> i64 {
        self.model[self.node.op].opset.unwrap_or(i64::MAX)
    }

    pub fn input_count(&self) -> usize {
        self.node.inputs.len()
    }

    pub fn output_count(&self) -> usize {
        self.node.outputs.len()
    }

    pub fn input(&self, slot: usize) -> Option<&'a Fact> {
        Some(&self.facts[self.node.input(slot)?]).filter(|fact| !fact.is_absent())
    }

    pub fn fact(&self, value: ValueId) -> &'a Fact {
        &self.facts[value]
    }

    /// Records that a shape depends on this input's unknown elements. One that depends on data counts first.
    pub fn want(&self, input: ValueId) {
        self.wanted.set(self.wanted.get().filter(|&earlier| self.facts[earlier].cause != Cause::Data).or(Some(input)));
    }

    pub fn has(&self, slot: usize) -> bool {
        self.input(slot).is_some()
    }

    pub fn required(&self, slot: usize) -> Inferred<&'a Fact> {
        self.input(slot).ok_or_else(|| Halt::Conflict(format!("{} is missing", self.input_name(slot))))
    }

    fn input_name(&self, slot: usize) -> String {
        self.model[self.node.op].input_port(slot).map_or(format!("input {slot}"), |port| format!("input {}", port.name))
    }

    pub fn dtype(&self, slot: usize) -> Option<DType> {
        self.input(slot)?.ty.dtype()
    }

    /// An input's shape. A bare number has the shape of a scalar.
    pub fn shape(&self, slot: usize) -> Inferred<&'a [Dim]> {
        match &self.required(slot)?.ty {
            Type::Scalar(_) => Ok(&[]),
            ty if ty.shape().is_some_and(|shape| shape.len() > limits::RANK) => {
                Err(Halt::unknown("an input has too many axes"))
            }
            ty => ty.shape().ok_or(Halt::unknown("the rank of an input is unknown")),
        }
    }

    /// The lengths of an input that must have this rank.
    pub fn ranked<const RANK: usize>(&self, slot: usize) -> Inferred<[Dim; RANK]> {
        let Some(shape) = self.required(slot)?.ty.shape() else { return Ok([Dim::UNKNOWN; RANK]) };
        require!(shape.len() == RANK, "{} has shape {}, but needs {RANK} axes", self.input_name(slot), Listed(shape));
        Ok(std::array::from_fn(|axis| shape[axis].clone()))
    }

    /// An input's elements, if they are at hand. Use this to pass contents on, not to compute a shape.
    pub fn numbers(&self, slot: usize) -> Option<&'a [Number]> {
        self.input(slot)?.numbers()
    }

    /// The elements of an input that a shape depends on. Single ones may be unknown.
    pub fn needed(&self, slot: usize) -> Inferred<SmallVec<[Number; 6]>> {
        let (fact, value) = (self.required(slot)?, self.node.input(slot));
        if fact.has_all_numbers() {
            return Ok(fact.numbers().unwrap_or_default().into());
        }
        let count = self.shape(slot).ok().and_then(|shape| shape.iter().product::<Dim>().fixed());
        let count = count.and_then(|count| usize::try_from(count).ok());
        // A stored list that is too long to follow, such as the sizes of a wide Split.
        let stored = value
            .and_then(|value| self.model.stored_tensor(value))
            .filter(|_| count <= Some(self.output_count().max(2 * limits::RANK)));
        if let Some(values) = stored.and_then(|tensor| tensor.to_i64s().ok()) {
            return Ok(values.into_iter().map(Number::from).collect());
        } else if let Some(value) = value.filter(|_| count != Some(0)) {
            self.want(value);
        }
        match (fact.numbers(), count) {
            (Some(numbers), _) => Ok(numbers.into()),
            (None, Some(count @ ..=limits::FOLLOWED_ELEMENTS)) => Ok(smallvec::smallvec![Number::UNKNOWN; count]),
            _ => Err(Halt::unknown("the length of a list is unknown")),
        }
    }

    /// [`needed`](Self::needed), as integers.
    pub fn integers(&self, slot: usize) -> Inferred<Dims> {
        match self.input(slot).filter(|fact| fact.has_all_numbers()).and_then(Fact::numbers) {
            Some(numbers) => Ok(numbers.iter().map(Number::truncated).collect()),
            None => Ok(self.needed(slot)?.iter().map(Number::truncated).collect()),
        }
    }

    /// The one element of an input that a shape depends on.
    pub fn number(&self, slot: usize) -> Inferred<Number> {
        self.required(slot)?;
        let Ok(mut numbers) = self.needed(slot) else { return Ok(Number::UNKNOWN) };
        require!(numbers.len() == 1, "{} has {} elements, but needs one", self.input_name(slot), numbers.len());
        Ok(numbers.remove(0))
    }

    pub fn integer(&self, slot: usize) -> Inferred<Dim> {
        Ok(self.number(slot)?.truncated())
    }

    /// A length that several outputs share: it gets its symbol now, if it depends on data.
    pub fn shared(&mut self, length: Dim) -> Dim {
        if !length.is_known() && self.depends_on_data() { self.fresh() } else { length }
    }

    /// A length that only a run decides, named after the operator.
    pub fn fresh(&mut self) -> Dim {
        self.symbols.fresh(&self.symbol_kind())
    }

    pub fn attribute(&self, name: &str) -> Option<&'m AttributeValue> {
        resolve(self.node.attribute(name)?, self.frame)
    }

    pub fn int(&self, name: &str) -> Option<i64> {
        self.attribute(name)?.as_int()
    }

    pub fn required_int(&self, name: &str) -> Inferred<i64> {
        self.int(name).ok_or_else(|| Halt::Conflict(format!("attribute {name} is missing")))
    }

    /// Whether an integer attribute is there and not 0.
    pub fn flag(&self, name: &str) -> bool {
        self.int(name).is_some_and(|value| value != 0)
    }

    pub fn ints(&self, name: &str) -> Option<&'m [i64]> {
        self.attribute(name)?.as_ints()
    }

    pub fn text(&self, name: &str) -> Option<&'m str> {
        self.attribute(name)?.as_str()
    }

    /// Replaces all that is known of an output. Setters ignore slots that the node lacks.
    pub fn set(&mut self, slot: usize, fact: impl Into<Fact>) {
        if let Some(output) = self.outcome.outputs.get_mut(slot) {
            *output = fact.into();
        }
    }

    pub fn output(&self, slot: usize) -> Option<&Fact> {
        self.outcome.outputs.get(slot)
    }

    fn tensor_mut(&mut self, slot: usize) -> Option<&mut TensorType> {
        let ty = &mut self.outcome.outputs.get_mut(slot)?.ty;
        if !matches!(ty, Type::Tensor(_)) {
            *ty = Type::Tensor(TensorType::default());
        }
        if let Type::Tensor(tensor) = ty { Some(tensor) } else { None }
    }

    pub fn set_dtype(&mut self, slot: usize, dtype: Option<DType>) {
        if let Some(tensor) = self.tensor_mut(slot) {
            tensor.dtype = dtype;
        }
    }

    pub fn set_shape(&mut self, slot: usize, dims: &[Dim]) -> Inferred {
        require!(dims.iter().all(|dim| dim.fixed().is_none_or(|n| n >= 0)), "the shape would be {}", Listed(dims));
        if dims.len() > limits::RANK {
            return Err(Halt::unknown("the result has too many axes"));
        }
        let shape = self.shapes.of(dims);
        if let Some(tensor) = self.tensor_mut(slot) {
            tensor.shape = Some(shape);
        }
        Ok(())
    }

    /// Gives an output so many axes, of unknown lengths.
    pub fn set_rank(&mut self, slot: usize, rank: usize) -> Inferred {
        self.set_shape(slot, &vec![Dim::UNKNOWN; rank])
    }

    /// Gives an output the shape of an input.
    pub fn copy_shape(&mut self, input: usize, slot: usize) -> Inferred {
        let shape = self.required(input)?.ty.as_tensor().and_then(|tensor| tensor.shape.clone());
        if let Some(tensor) = self.tensor_mut(slot) {
            tensor.shape = shape;
        }
        Ok(())
    }

    pub fn set_tensor(&mut self, slot: usize, tensor: &Tensor) {
        if let Some(value) = self.node.output(slot) {
            let shape = self.shapes.of_tensor(tensor);
            self.set(slot, Fact::stored(value, tensor, shape));
        }
    }

    pub fn set_contents(&mut self, slot: usize, contents: Contents) {
        if let Some(output) = self.outcome.outputs.get_mut(slot) {
            output.contents = contents;
        }
    }

    /// Says that the outputs differ from run to run, whatever the inputs.
    pub fn set_random(&mut self) {
        self.outcome.outputs.iter_mut().for_each(|output| output.cause = Cause::Data);
    }

    pub fn set_macs(&mut self, macs: Dim) {
        self.outcome.macs = macs;
    }

    /// Sets the first output's shape and the cost.
    pub fn set_product(&mut self, product: Product) -> Inferred {
        self.set_macs(product.macs);
        self.set_shape(0, &product.shape)
    }
}
