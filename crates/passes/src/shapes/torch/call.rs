//! A PyTorch node as its rule sees it: arguments by name or position, whether computed or constant.

use std::sync::Arc;

use opscope_ir::{AttributeValue, DType, Dim, Operator, Shape, TensorType, Type};
use opscope_ops::torch::{self, Given, Schema};

use super::Element;
use crate::shapes::{
    Halt,
    algebra::{self, Dims, Product},
    fact::{Contents, Fact},
    number::Number,
    rule::Inferred,
    site::Site,
};

pub const UNKNOWN_ARGUMENT: Halt = Halt::unknown("the value of an argument is unknown");

pub struct Call<'s, 'a, 'm> {
    pub site: &'s mut Site<'a, 'm>,
    operator: &'m Operator,
    schema: Option<&'static Schema>,
}

/// An argument's name or position.
pub trait Key: Copy {
    fn name<'m>(self, call: &Call<'_, '_, 'm>) -> Option<&'m str>;
}

impl Key for &'static str {
    fn name<'m>(self, _: &Call<'_, '_, 'm>) -> Option<&'m str> {
        Some(self)
    }
}

impl Key for usize {
    fn name<'m>(self, call: &Call<'_, '_, 'm>) -> Option<&'m str> {
        match call.schema {
            Some(schema) => Some(&schema.arguments.get(self)?.name),
            None => Some(&call.operator.inputs.get(self)?.name),
        }
    }
}

impl<'s, 'a, 'm> Call<'s, 'a, 'm> {
    pub fn new(site: &'s mut Site<'a, 'm>) -> Self {
        let operator = &site.model[site.node.op];
        // A call that fits no overload has other ports.
        let fits = |schema: &&Schema| {
            let first = operator.inputs.first().map(torch::port_argument);
            schema.arguments.first().is_none_or(|argument| first == Some(&argument.name))
        };
        Self { site, operator, schema: torch::schema_of(operator).filter(fits) }
    }

    /// The name that the operator's variants share.
    pub fn name(&self) -> &'m str {
        torch::family_name(&self.operator.name)
    }

    /// The 2 of `max_pool2d`.
    pub fn rank_in_name(&self) -> Inferred<usize> {
        self.name().chars().find_map(|c| c.to_digit(10)).map(|rank| rank as usize).ok_or(UNKNOWN_ARGUMENT)
    }

    pub fn domain(&self) -> &'m str {
        &self.operator.domain
    }

    pub fn returns_tensors(&self) -> bool {
        self.schema.and_then(|schema| schema.returns.first()).is_some_and(|result| result.ty.base_name() == "Tensor")
    }

    /// Whether the schema's first argument is a list of anything, rather than a tensor.
    pub fn takes_list(&self) -> bool {
        self.schema.and_then(|schema| schema.arguments.first()).is_some_and(|argument| argument.ty.is_list())
    }

    fn given(&self, key: impl Key) -> Option<Given<'m>> {
        torch::given(self.site.model, self.site.node, key.name(self)?)
    }

    /// Nothing if the argument is `None`, or if the operator has none such.
    pub fn get(&self, key: impl Key) -> Option<Fact> {
        Some(self.fact_of(&self.given(key)?)).filter(|fact| !fact.is_absent())
    }

    pub fn has(&self, key: impl Key) -> bool {
        self.get(key).is_some()
    }

    pub fn fact(&self, key: impl Key) -> Inferred<Fact> {
        self.get(key).ok_or(UNKNOWN_ARGUMENT)
    }

    pub fn fact_of(&self, given: &Given) -> Fact {
        match given {
            Given::Value(value) => self.site.fact(*value).clone(),
            Given::Constant(value) => constant(value),
            Given::List(items) => list(items.iter().map(|item| self.fact_of(item)).collect()),
        }
    }

    /// An argument that is written in the file, as an attribute or as a `prim::Constant`.
    pub fn literal(&self, key: impl Key) -> Option<AttributeValue> {
        let model = self.site.model;
        match self.given(key)? {
            Given::Constant(value) => Some(value.into_owned()),
            Given::Value(value) => {
                let node = model[value].producer().filter(|&node| model.op(node).is_constant())?;
                model[node].attribute("value").cloned()
            }
            Given::List(_) => None,
        }
    }

    pub fn text(&self, key: impl Key) -> Inferred<String> {
        self.literal(key).and_then(|value| value.as_str().map(str::to_owned)).ok_or(UNKNOWN_ARGUMENT)
    }

    pub fn dtype(&self, key: impl Key) -> Option<DType> {
        self.get(key)?.ty.dtype()
    }

    pub fn shape(&self, key: impl Key) -> Inferred<Shape> {
        shape_of(&self.fact(key)?)
    }

    /// The members of a list or tuple.
    pub fn items(&self, key: impl Key) -> Inferred<Arc<[Fact]>> {
        match self.fact(key)?.contents {
            Contents::Items(items) => Ok(items),
            _ => Err(self.wanting(key, Halt::unknown("the length of a list is unknown"))),
        }
    }

    pub fn shapes(&self, key: impl Key) -> Inferred<Vec<Shape>> {
        self.items(key)?.iter().map(shape_of).collect()
    }

    /// The elements of a list or small tensor, or a lone number. Single ones may be unknown.
    pub fn numbers(&self, key: impl Key) -> Inferred<Vec<Number>> {
        let fact = self.fact(key)?;
        let numbers = match (&fact.contents, fact.ty.shape()) {
            (Contents::Numbers(numbers), _) => numbers.to_vec(),
            (Contents::Items(items), _) => items.iter().map(number_of).collect(),
            (_, Some([])) => vec![Number::UNKNOWN],
            _ if matches!(fact.ty, Type::Scalar(_) | Type::Opaque(_)) => vec![Number::UNKNOWN],
            _ => return Err(self.wanting(key, Halt::unknown("the length of a list is unknown"))),
        };
        Ok(if numbers.iter().all(Number::is_known) { numbers } else { self.wanting(key, numbers) })
    }

    /// Records that the result would be more precise if the argument's value were known.
    fn wanting<T>(&self, key: impl Key, result: T) -> T {
        let parts = match self.given(key) {
            Some(Given::List(items)) => items,
            other => other.into_iter().collect(),
        };
        for part in parts {
            if let Given::Value(value) = part
                && !self.site.fact(value).has_all_numbers()
            {
                self.site.want(value);
            }
        }
        result
    }

    pub fn number(&self, key: impl Key) -> Number {
        self.numbers(key)
            .ok()
            .filter(|numbers| numbers.len() == 1)
            .map_or(Number::UNKNOWN, |mut numbers| numbers.remove(0))
    }

    pub fn dim(&self, key: impl Key) -> Dim {
        self.number(key).truncated()
    }

    pub fn dims(&self, key: impl Key) -> Inferred<Dims> {
        Ok(self.numbers(key)?.iter().map(Number::truncated).collect())
    }

    pub fn int(&self, key: impl Key) -> Inferred<i64> {
        self.dim(key).fixed().ok_or(UNKNOWN_ARGUMENT)
    }

    pub fn int_or(&self, key: impl Key, default: i64) -> Inferred<i64> {
        if self.has(key) { self.int(key) } else { Ok(default) }
    }

    /// None at all for `None`.
    pub fn ints(&self, key: impl Key) -> Inferred<Vec<i64>> {
        if self.has(key) {
            Ok(algebra::fixed(&self.dims(key)?).ok_or(UNKNOWN_ARGUMENT)?.to_vec())
        } else {
            Ok(Vec::new())
        }
    }

    /// False for `None`.
    pub fn flag(&self, key: impl Key) -> Inferred<bool> {
        Ok(self.int_or(key, 0)? != 0)
    }

    /// The first argument's shape, and the position of the axis that another argument names.
    pub fn along(&self, key: impl Key) -> Inferred<(Dims, usize)> {
        let shape = Dims::from(&*self.shape(0)?);
        let axis = algebra::axis(self.int(key)?, shape.len())?;
        Ok((shape, axis))
    }

    /// Gives the outputs the schema's types, and tensors their element types, so that a rule need only add shapes.
    pub fn declare_outputs(&mut self, elements: &[Element]) {
        let returns = self.schema.map_or(&[][..], |schema| &schema.returns);
        for slot in 0..self.site.output_count() {
            let declared = returns.get(if self.spreads() { 0 } else { slot }).map(|result| result.ty.to_type());
            // A stored element type also covers autocast and a changed default type.
            let stored = self.site.node.output(slot).and_then(|value| self.site.model[value].ty.as_tensor()?.dtype);
            let dtype = stored.or_else(|| elements.get(slot).or(elements.last())?.dtype(self));
            let tensor = Type::Tensor(TensorType { dtype, shape: None });
            let ty = match declared {
                Some(Type::Sequence(element)) if element.as_tensor().is_some() && !self.spreads() => {
                    Type::Sequence(tensor.into())
                }
                Some(_) if self.returns_tensors() && self.spreads() => tensor,
                Some(Type::Tensor(_)) => tensor,
                other => other.unwrap_or_default(),
            };
            self.site.set(slot, ty);
        }
    }

    /// Whether each member of a returned list is an output of its own, as in `torch.export`.
    fn spreads(&self) -> bool {
        self.operator.outputs.first().is_some_and(|port| port.variadic)
    }

    /// Gives every output this shape.
    pub fn give(&mut self, shape: &[Dim]) -> Inferred {
        let shape: Dims = shape.iter().map(|dim| self.site.shared(dim.clone())).collect();
        (0..self.site.output_count()).try_for_each(|slot| self.site.set_shape(slot, &shape))
    }

    pub fn give_each(&mut self, shapes: &[&[Dim]]) -> Inferred {
        shapes.iter().enumerate().try_for_each(|(slot, shape)| self.site.set_shape(slot, shape))
    }

    pub fn give_product(&mut self, product: Product) -> Inferred {
        self.site.set_product(product)
    }

    /// Returns a list of tensors of these shapes.
    pub fn give_list(&mut self, shapes: &[Dims]) -> Inferred {
        if self.spreads() {
            return self.give_each(&shapes.iter().map(|shape| &shape[..]).collect::<Vec<_>>());
        }
        let dtype = self
            .site
            .output(0)
            .and_then(|output| if let Type::Sequence(element) = &output.ty { element.dtype() } else { None });
        let tensor = |shape: &Dims| Type::Tensor(TensorType { dtype, shape: Some(shape[..].into()) }).into();
        self.give_fact(list(shapes.iter().map(tensor).collect()))
    }

    pub fn give_fact(&mut self, fact: Fact) -> Inferred {
        self.site.set(0, fact);
        Ok(())
    }

    /// Gives the first output these elements, if its element type is known.
    pub fn give_numbers(&mut self, numbers: &[Number]) {
        if let Some(dtype) = self.site.output(0).and_then(|output| output.ty.dtype()) {
            self.site.set_contents(0, Contents::Numbers(numbers.iter().map(|number| number.cast(dtype)).collect()));
        }
    }
}

/// A bare number has the shape of a scalar.
pub fn shape_of(fact: &Fact) -> Inferred<Shape> {
    match &fact.ty {
        Type::Scalar(_) => Ok(Shape::from([])),
        Type::Opaque(name) if &**name == torch::NUMBER => Ok(Shape::from([])),
        ty => ty
            .as_tensor()
            .and_then(|tensor| tensor.shape.clone())
            .ok_or(Halt::unknown("the rank of an input is unknown")),
    }
}

pub fn number_of(fact: &Fact) -> Number {
    fact.number().cloned().unwrap_or(Number::UNKNOWN)
}

/// A Python number.
pub fn scalar(dtype: DType, number: Number) -> Fact {
    Fact { contents: Contents::Numbers([number].into()), ..Type::Scalar(dtype).into() }
}

pub fn integer(dim: impl Into<Dim>) -> Fact {
    scalar(DType::Int64, dim.into().into())
}

pub fn list(items: Vec<Fact>) -> Fact {
    // The members are kept however many they are, as an unrolled recurrence stacks one for each step.
    Fact { contents: Contents::Items(items.clone().into()), ..Fact::sequence(items, Type::Unknown) }
}

pub fn constant(value: &AttributeValue) -> Fact {
    let float = |value: &f64| scalar(DType::Float64, Number::Float(*value));
    match value {
        AttributeValue::None => Fact { ty: Type::Opaque(torch::NONE.into()), ..Fact::ABSENT },
        AttributeValue::Bool(value) => scalar(DType::Bool, Some(*value).into()),
        AttributeValue::Int(value) => integer(*value),
        AttributeValue::Float(value) => float(value),
        AttributeValue::Ints(values) => list(values.iter().map(|&value| integer(value)).collect()),
        AttributeValue::Floats(values) => list(values.iter().map(float).collect()),
        AttributeValue::List(values) => list(values.iter().map(constant).collect()),
        AttributeValue::Text(_) => Type::Scalar(DType::String).into(),
        AttributeValue::Tensor(tensor) => tensor.ty().into(),
        AttributeValue::Symbol(word) if word.ends_with('j') => Type::Scalar(DType::Complex128).into(),
        _ => Type::Opaque("constant".into()).into(),
    }
}
