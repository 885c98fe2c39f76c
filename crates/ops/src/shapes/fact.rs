//! What inference knows about one value.

use std::sync::Arc;

use opscope_ir::{
    AttributeValue, DType, Dim, Shape, Tensor, TensorType, Type, ValueId,
    limits::{self, FOLLOWED_ELEMENTS},
};

use super::{Halt, Inferred, Number};

/// The opaque type of a bare number that may be an integer or a float.
pub const NUMBER: &str = "Scalar";
/// The opaque type of Python's `None`.
pub const NONE: &str = "NoneType";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Fact {
    pub ty: Type,
    pub contents: Contents,
    pub cause: Cause,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Contents {
    #[default]
    Unknown,
    /// The elements of a small tensor, row by row, or of a list of numbers. Single ones may be unknown.
    Numbers(Arc<[Number]>),
    /// The members of a sequence or tuple.
    Items(Arc<[Fact]>),
    /// The length of a sequence whose members are not followed one by one.
    Count(Dim),
    /// An optional argument that was left out.
    Absent,
}

/// Why the contents are not all known. Of several causes the greatest counts. An incomplete type always has a stop.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    #[default]
    None,
    /// This stored tensor could not be read.
    Unreadable(ValueId),
    Stop(u32),
    /// They differ from run to run.
    Data,
}

impl From<Type> for Fact {
    fn from(ty: Type) -> Self {
        Self { ty, ..Self::default() }
    }
}

impl Fact {
    pub const ABSENT: Self = Self { ty: Type::Unknown, contents: Contents::Absent, cause: Cause::None };

    /// A value of which only a run knows the contents.
    pub fn data(ty: Type) -> Self {
        Self { ty, contents: Contents::Unknown, cause: Cause::Data }
    }

    pub fn scalar(dtype: DType, number: Number) -> Self {
        Self { contents: Contents::Numbers([number].into()), ..Type::tensor(dtype, [0; 0]).into() }
    }

    /// A number that is no tensor, as Python has them.
    pub fn bare(dtype: DType, number: Number) -> Self {
        Self { contents: Contents::Numbers([number].into()), ..Type::Scalar(dtype).into() }
    }

    pub fn integer(dim: impl Into<Dim>) -> Self {
        Self::bare(DType::Int64, dim.into().into())
    }

    /// A sequence whose members are kept however many they are, as an unrolled recurrence stacks one for each step.
    pub fn list(items: Vec<Fact>) -> Self {
        Self { contents: Contents::Items(items.clone().into()), ..Self::sequence(items, Type::Unknown) }
    }

    /// An argument that is written as an attribute.
    pub fn literal(value: &AttributeValue) -> Self {
        let float = |value: &f64| Self::bare(DType::Float64, Number::Float(*value));
        match value {
            AttributeValue::None => Self { ty: Type::Opaque(NONE.into()), ..Self::ABSENT },
            AttributeValue::Bool(value) => Self::bare(DType::Bool, Some(*value).into()),
            AttributeValue::Int(value) => Self::integer(*value),
            AttributeValue::Float(value) => float(value),
            AttributeValue::Ints(values) => Self::list(values.iter().map(|&value| Self::integer(value)).collect()),
            AttributeValue::Floats(values) => Self::list(values.iter().map(float).collect()),
            AttributeValue::List(values) => Self::list(values.iter().map(Self::literal).collect()),
            AttributeValue::Text(_) => Type::Scalar(DType::String).into(),
            AttributeValue::Tensor(tensor) => tensor.ty().into(),
            AttributeValue::Symbol(word) if word.ends_with('j') => Type::Scalar(DType::Complex128).into(),
            _ => Type::Opaque("constant".into()).into(),
        }
    }

    /// A stored tensor, which is read only if it is small enough to be a shape, a scale or a bound.
    pub fn stored(value: ValueId, tensor: &Tensor, shape: Shape) -> Self {
        let ty = Type::Tensor(TensorType { dtype: Some(tensor.dtype), shape: Some(shape) });
        let count = tensor.elements();
        let numbers = match tensor.dtype {
            DType::Int32 | DType::Int64 | DType::Bool if count <= FOLLOWED_ELEMENTS as u64 => integers(tensor),
            dtype if dtype.is_integer() && count == 1 => integers(tensor),
            dtype if dtype.is_float() && count <= 10 && tensor.dims.len() <= 1 => {
                tensor.to_f64s().ok().map(|values| values.into_iter().map(Number::Float).collect())
            }
            _ => return ty.into(),
        };
        match numbers {
            Some(numbers) => Self { contents: Contents::Numbers(numbers), ..ty.into() },
            None => Self { cause: Cause::Unreadable(value), ..ty.into() },
        }
    }

    /// A sequence of so many members of one type.
    pub fn counted(member: Type, count: Dim) -> Self {
        let contents = if count.is_known() { Contents::Count(count) } else { Contents::Unknown };
        Self { contents, ..Type::Sequence(member.into()).into() }
    }

    /// A sequence of exactly these members.
    pub fn sequence(mut items: Vec<Fact>, element_if_empty: Type) -> Self {
        // Members keep no members of their own, so that facts stay shallow.
        items.iter_mut().filter(|item| item.items().is_some()).for_each(|item| item.contents = Contents::Unknown);
        let element = items.iter().map(|item| item.ty.clone()).reduce(|a, b| join_types(&a, &b));
        let counted = Self::counted(element.unwrap_or(element_if_empty), (items.len() as i64).into());
        if items.len() <= FOLLOWED_ELEMENTS {
            Self { contents: Contents::Items(items.into()), ..counted }
        } else {
            counted
        }
    }

    /// A bare number has the shape of a scalar.
    pub fn shape(&self) -> Inferred<&[Dim]> {
        match &self.ty {
            Type::Scalar(_) => Ok(&[]),
            Type::Opaque(name) if &**name == NUMBER => Ok(&[]),
            ty => match ty.shape() {
                Some(shape) if shape.len() > limits::RANK => Err(Halt::unknown("an input has too many axes")),
                shape => shape.ok_or(Halt::unknown("the rank of an input is unknown")),
            },
        }
    }

    pub fn numbers(&self) -> Option<&[Number]> {
        match &self.contents {
            Contents::Numbers(numbers) => Some(numbers),
            _ => None,
        }
    }

    /// The only element.
    pub fn number(&self) -> Option<&Number> {
        self.numbers().filter(|numbers| numbers.len() == 1)?.first()
    }

    pub fn number_or_unknown(&self) -> Number {
        self.number().cloned().unwrap_or(Number::UNKNOWN)
    }

    pub fn items(&self) -> Option<&[Fact]> {
        match &self.contents {
            Contents::Items(items) => Some(items),
            _ => None,
        }
    }

    /// The number of a sequence's members.
    pub fn count(&self) -> Dim {
        match &self.contents {
            Contents::Items(items) => (items.len() as i64).into(),
            Contents::Count(count) => count.clone(),
            _ => Dim::UNKNOWN,
        }
    }

    pub fn is_absent(&self) -> bool {
        matches!(self.contents, Contents::Absent)
    }

    pub fn is_complete(&self) -> bool {
        is_complete(&self.ty) || self.is_absent()
    }

    pub fn has_all_numbers(&self) -> bool {
        self.numbers().is_some_and(|numbers| numbers.iter().all(Number::is_known))
    }

    /// What holds for a value that may be either.
    pub fn join(&self, other: &Self) -> Self {
        let is_empty = |fact: &Self| fact.items().is_some_and(<[_]>::is_empty);
        let ty = match (is_empty(self), is_empty(other)) {
            (true, false) => other.ty.clone(),
            (false, true) => self.ty.clone(),
            _ => join_types(&self.ty, &other.ty),
        };
        let contents = match (&self.contents, &other.contents) {
            (a, b) if a == b && self.ty == other.ty => a.clone(),
            (Contents::Count(a), Contents::Count(b)) if a == b => self.contents.clone(),
            (Contents::Numbers(a), Contents::Numbers(b)) if self.ty == other.ty && a.len() == b.len() => {
                let agreed = |(a, b): (&Number, _)| if a == b { a.clone() } else { Number::UNKNOWN };
                Contents::Numbers(a.iter().zip(&**b).map(agreed).collect())
            }
            _ => Contents::Unknown,
        };
        let stop = [self, other].into_iter().find(|fact| !fact.is_complete()).map(|fact| fact.cause);
        let cause = if self.contents == other.contents { self.cause.max(other.cause) } else { Cause::Data };
        Self { ty, contents, cause: stop.unwrap_or(cause) }
    }
}

fn integers(tensor: &Tensor) -> Option<Arc<[Number]>> {
    tensor.to_i64s().ok().map(|values| values.into_iter().map(Number::from).collect())
}

/// The members of a sequence need not agree on a shape.
pub fn is_complete(ty: &Type) -> bool {
    match ty {
        Type::Unknown => false,
        Type::Tensor(tensor) | Type::Sparse(tensor) => {
            tensor.dtype.is_some() && tensor.shape.as_ref().is_some_and(|shape| shape.iter().all(Dim::is_known))
        }
        Type::Optional(inner) => is_complete(inner),
        Type::Tuple(members) => members.iter().all(is_complete),
        Type::Scalar(_) | Type::Sequence(_) | Type::Map(..) | Type::Opaque(_) => true,
    }
}

/// Whether containers nest at most so deep in the type.
pub fn nests_within(ty: &Type, depth: usize) -> bool {
    match ty {
        Type::Sequence(inner) | Type::Optional(inner) | Type::Map(_, inner) => {
            depth > 0 && nests_within(inner, depth - 1)
        }
        Type::Tuple(members) => depth > 0 && members.iter().all(|member| nests_within(member, depth - 1)),
        _ => true,
    }
}

pub fn join_types(a: &Type, b: &Type) -> Type {
    match (a, b) {
        _ if a == b => a.clone(),
        (Type::Tensor(a), Type::Tensor(b)) => {
            let agreed = |(a, b): (&Dim, &Dim)| if a == b { a.clone() } else { Dim::UNKNOWN };
            let shapes = a.shape.as_deref().zip(b.shape.as_deref()).filter(|(a, b)| a.len() == b.len());
            let shape = shapes.map(|(a, b)| a.iter().zip(b).map(agreed).collect());
            Type::Tensor(TensorType { dtype: a.dtype.filter(|_| a.dtype == b.dtype), shape })
        }
        (Type::Sequence(a), Type::Sequence(b)) => Type::Sequence(join_types(a, b).into()),
        (Type::Optional(a), Type::Optional(b)) => Type::Optional(join_types(a, b).into()),
        (Type::Optional(inner), plain) | (plain, Type::Optional(inner)) => {
            Type::Optional(join_types(inner, plain).into())
        }
        (Type::Tuple(a), Type::Tuple(b)) if a.len() == b.len() => {
            Type::Tuple(a.iter().zip(&**b).map(|(a, b)| join_types(a, b)).collect())
        }
        _ => Type::Unknown,
    }
}

/// The type with every length replaced, inside containers too.
pub fn map_dims(ty: &Type, change: &mut impl FnMut(&Dim) -> Dim) -> Type {
    let mut tensor = |tensor: &TensorType| TensorType {
        dtype: tensor.dtype,
        shape: tensor.shape.as_ref().map(|shape| shape.iter().map(&mut *change).collect()),
    };
    match ty {
        Type::Tensor(dense) => Type::Tensor(tensor(dense)),
        Type::Sparse(sparse) => Type::Sparse(tensor(sparse)),
        Type::Sequence(element) => Type::Sequence(map_dims(element, change).into()),
        Type::Optional(inner) => Type::Optional(map_dims(inner, change).into()),
        Type::Map(key, value) => Type::Map(*key, map_dims(value, change).into()),
        Type::Tuple(members) => Type::Tuple(members.iter().map(|member| map_dims(member, change)).collect()),
        Type::Unknown | Type::Scalar(_) | Type::Opaque(_) => ty.clone(),
    }
}
