//! Reading a node's inputs and attributes.

use opscope_ir::{AttributeValue, DType, Dim, Type, ValueId, limits};
use smallvec::SmallVec;

use super::Site;
use crate::{
    settings::{Operands, SignedAxes},
    shapes::{
        Cause, Fact, Given, Halt, Inferred, Key, Number, UNKNOWN_ARGUMENT,
        algebra::{self, Dims, Listed},
        engine::resolve,
        require,
    },
};

const UNKNOWN_LENGTH: Halt = Halt::unknown("the length of a list is unknown");

/// Types and shapes.
impl<'a> Site<'a, '_> {
    pub fn input_count(&self) -> usize {
        self.arguments.map_or(self.node.inputs.len(), |arguments| arguments.positional)
    }

    /// Nothing if the input is left out, or if the operator has none such.
    #[inline]
    pub fn input(&self, key: impl Key) -> Option<&'a Fact> {
        let position = key.position(self)?;
        let fact = match self.arguments {
            None => &self.facts[self.node.input(position)?],
            Some(arguments) => arguments.fact(position, self.facts)?,
        };
        Some(fact).filter(|fact| !fact.is_absent())
    }

    pub fn fact(&self, value: ValueId) -> &'a Fact {
        &self.facts[value]
    }

    pub fn has(&self, key: impl Key) -> bool {
        self.input(key).is_some()
    }

    /// Among arguments, one that is lacking only shows that the rule was written for another overload.
    pub fn required(&self, key: impl Key) -> Inferred<&'a Fact> {
        self.input(key).ok_or_else(|| match self.arguments {
            Some(_) => UNKNOWN_ARGUMENT,
            None => Halt::Conflict(format!("{} is missing", self.input_name(key.position(self)))),
        })
    }

    fn input_name(&self, position: Option<usize>) -> String {
        let Some(position) = position else { return "an input".to_owned() };
        self.operator().input_port(position).map_or(format!("input {position}"), |port| format!("input {}", port.name))
    }

    pub fn dtype(&self, key: impl Key) -> Option<DType> {
        self.input(key)?.ty.dtype()
    }

    pub fn shape(&self, key: impl Key) -> Inferred<&'a [Dim]> {
        self.required(key)?.shape()
    }

    /// The lengths of an input that must have this rank.
    pub fn ranked<const RANK: usize>(&self, position: usize) -> Inferred<[Dim; RANK]> {
        let Some(shape) = self.required(position)?.ty.shape() else { return Ok([Dim::UNKNOWN; RANK]) };
        let name = || self.input_name(Some(position));
        require!(shape.len() == RANK, "{} has shape {}, but needs {RANK} axes", name(), Listed(shape));
        Ok(std::array::from_fn(|axis| shape[axis].clone()))
    }

    /// The first input's shape, and the position of the axis that another input names.
    pub fn along(&self, key: impl Key) -> Inferred<(Dims, usize)> {
        let shape = Dims::from(self.shape(0)?);
        let axis = algebra::axis(self.fixed(key)?, shape.len())?;
        Ok((shape, axis))
    }

    /// The members of a list or tuple.
    pub fn items(&self, key: impl Key) -> Inferred<&'a [Fact]> {
        self.required(key)?.items().ok_or_else(|| {
            self.want_input(key);
            UNKNOWN_LENGTH
        })
    }

    pub fn operands(&self, operands: Operands) -> Inferred<SmallVec<[&'a Fact; 4]>> {
        match operands {
            Operands::Inputs { first, step } => {
                (first..self.input_count().max(first + 1)).step_by(step).map(|at| self.required(at)).collect()
            }
            Operands::Leading(count) => (0..count.max(1)).map(|at| self.required(at)).collect(),
            Operands::Members(position) => Ok(self.items(position)?.iter().collect()),
        }
    }

    pub fn shapes(&self, operands: Operands) -> Inferred<Vec<&'a [Dim]>> {
        self.operands(operands)?.into_iter().map(Fact::shape).collect()
    }
}

/// Elements.
impl<'a> Site<'a, '_> {
    /// An input's elements, if they are at hand. Use this to pass contents on, not to compute a shape.
    pub fn numbers(&self, key: impl Key) -> Option<&'a [Number]> {
        self.input(key)?.numbers()
    }

    /// The elements of a small tensor, a list or a lone number that a shape depends on. Single ones may be unknown.
    pub fn needed(&self, key: impl Key) -> Inferred<SmallVec<[Number; 6]>> {
        let fact = self.required(key)?;
        if fact.has_all_numbers() {
            return Ok(fact.numbers().unwrap_or_default().into());
        } else if let Some(items) = fact.items() {
            let numbers: SmallVec<_> = items.iter().map(Fact::number_or_unknown).collect();
            if !numbers.iter().all(Number::is_known) {
                self.want_input(key);
            }
            return Ok(numbers);
        }
        let count = match fact.ty {
            Type::Opaque(_) => Some(1),
            _ => fact.shape().ok().and_then(|shape| usize::try_from(shape.iter().product::<Dim>().fixed()?).ok()),
        };
        // A stored list that is too long to follow, such as the sizes of a wide split.
        let is_short = count <= Some(self.output_count().max(2 * limits::RANK));
        let stored = self.value(key).and_then(|value| self.model.stored_tensor(value)).filter(|_| is_short);
        if let Some(values) = stored.and_then(|tensor| tensor.to_i64s().ok()) {
            return Ok(values.into_iter().map(Number::from).collect());
        } else if count != Some(0) {
            self.want_input(key);
        }
        match (fact.numbers(), count) {
            (Some(numbers), _) => Ok(numbers.into()),
            (None, Some(count @ ..=limits::FOLLOWED_ELEMENTS)) => Ok(smallvec::smallvec![Number::UNKNOWN; count]),
            _ => Err(UNKNOWN_LENGTH),
        }
    }

    /// [`needed`](Self::needed), as integers.
    pub fn integers(&self, key: impl Key) -> Inferred<Dims> {
        match self.input(key).filter(|fact| fact.has_all_numbers()).and_then(Fact::numbers) {
            Some(numbers) => Ok(numbers.iter().map(Number::truncated).collect()),
            None => Ok(self.needed(key)?.iter().map(Number::truncated).collect()),
        }
    }

    /// The element of an input that must have exactly one.
    pub fn number(&self, key: impl Key) -> Inferred<Number> {
        self.required(key)?;
        let Ok(mut numbers) = self.needed(key) else { return Ok(Number::UNKNOWN) };
        let name = || self.input_name(key.position(self));
        require!(numbers.len() == 1, "{} has {} elements, but needs one", name(), numbers.len());
        Ok(numbers.remove(0))
    }

    pub fn integer(&self, key: impl Key) -> Inferred<Dim> {
        Ok(self.number(key)?.truncated())
    }

    /// Like [`number`](Self::number), for an input that may be anything.
    pub fn number_or_unknown(&self, key: impl Key) -> Number {
        self.input(key).and_then(|_| self.number(key).ok()).unwrap_or(Number::UNKNOWN)
    }

    pub fn length(&self, key: impl Key) -> Dim {
        self.number_or_unknown(key).truncated()
    }

    /// An integer without which the rule cannot go on.
    pub fn fixed(&self, key: impl Key) -> Inferred<i64> {
        self.length(key).fixed().ok_or(UNKNOWN_ARGUMENT)
    }

    pub fn fixed_or(&self, key: impl Key, default: i64) -> Inferred<i64> {
        if self.has(key) { self.fixed(key) } else { Ok(default) }
    }

    /// Empty if the input is left out.
    pub fn fixed_list(&self, key: impl Key) -> Inferred<SignedAxes> {
        if self.has(key) { algebra::fixed(&self.integers(key)?).ok_or(UNKNOWN_ARGUMENT) } else { Ok(SignedAxes::new()) }
    }

    /// False if the input is left out.
    pub fn is_true(&self, key: impl Key) -> Inferred<bool> {
        Ok(self.fixed_or(key, 0)? != 0)
    }

    fn value(&self, key: impl Key) -> Option<ValueId> {
        let position = key.position(self)?;
        let Some(arguments) = self.arguments else { return self.node.input(position) };
        if let Given::Value(value) = arguments.given(position)? { Some(*value) } else { None }
    }

    /// Records that a shape depends on an input's unknown elements.
    fn want_input(&self, key: impl Key) {
        let given = self.arguments.zip(key.position(self)).and_then(|(arguments, position)| arguments.given(position));
        let members = if let Some(Given::List(members)) = given { &members[..] } else { &[] };
        let members = members.iter().filter_map(|member| if let Given::Value(it) = member { Some(*it) } else { None });
        for value in members.chain(self.value(key)).filter(|&value| !self.facts[value].has_all_numbers()) {
            // One that depends on data counts first.
            self.wanted.update(|earlier| earlier.filter(|&it| self.facts[it].cause != Cause::Data).or(Some(value)));
        }
    }
}

/// What is written in the file.
impl<'a> Site<'a, '_> {
    /// An attribute, or an argument that is a literal.
    pub fn attribute(&self, name: &str) -> Option<&'a AttributeValue> {
        match self.arguments {
            None => resolve(self.node.attribute(name)?, self.frame),
            Some(_) => self.literal(name),
        }
    }

    /// An argument that is written as an attribute, or as that of a constant.
    pub fn literal(&self, key: impl Key) -> Option<&'a AttributeValue> {
        let model = self.model;
        match self.arguments?.given(key.position(self)?)? {
            Given::Constant(value) => Some(value),
            Given::Value(value) => {
                let node = model[*value].producer().filter(|&node| model.op(node).is_constant())?;
                Some(&model[node].attributes.first()?.value)
            }
            Given::List(_) => None,
        }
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

    pub fn ints(&self, name: &str) -> Option<&'a [i64]> {
        self.attribute(name)?.as_ints()
    }

    pub fn text(&self, name: &str) -> Option<&'a str> {
        self.attribute(name)?.as_str()
    }
}
