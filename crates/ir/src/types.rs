//! The types of values.

use std::{fmt, sync::Arc};

use crate::{DType, Dim};

/// A tensor's axes. Shared, because most values in a model repeat another's shape.
pub type Shape = Arc<[Dim]>;

/// What is known of a tensor. A `shape` of `None` means that even the rank is unknown.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct TensorType {
    pub dtype: Option<DType>,
    pub shape: Option<Shape>,
}

/// What is known of a value.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum Type {
    #[default]
    Unknown,
    Tensor(TensorType),
    Sparse(TensorType),
    /// A bare number or string, as TorchScript has beside its tensors.
    Scalar(DType),
    Sequence(Arc<Type>),
    Map(DType, Arc<Type>),
    Optional(Arc<Type>),
    Tuple(Arc<[Type]>),
    /// Any other type, by name.
    Opaque(Arc<str>),
}

impl Type {
    pub fn tensor(dtype: DType, shape: impl IntoIterator<Item = impl Into<Dim>>) -> Self {
        Self::Tensor(TensorType { dtype: Some(dtype), shape: Some(shape.into_iter().map(Into::into).collect()) })
    }

    /// The tensor type of a dense or sparse tensor.
    #[inline]
    pub fn as_tensor(&self) -> Option<&TensorType> {
        match self {
            Self::Tensor(tensor) | Self::Sparse(tensor) => Some(tensor),
            _ => None,
        }
    }

    #[inline]
    pub fn dtype(&self) -> Option<DType> {
        match self {
            Self::Scalar(dtype) => Some(*dtype),
            _ => self.as_tensor()?.dtype,
        }
    }

    #[inline]
    pub fn shape(&self) -> Option<&[Dim]> {
        self.as_tensor()?.shape.as_deref()
    }
}

impl fmt::Display for TensorType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.dtype.map_or("tensor", DType::name))?;
        self.shape.as_ref().map_or(Ok(()), |shape| list(f, "[", &shape.iter().map(Axis).collect::<Vec<_>>(), "]"))
    }
}

/// A free dimension that is named like a length, or like an unknown one, is quoted.
struct Axis<'a>(&'a Dim);

impl fmt::Display for Axis<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.name().filter(|name| name.trim().parse::<i64>().is_ok() || *name == "?") {
            Some(name) => write!(f, "{name:?}"),
            None => write!(f, "{}", self.0),
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unknown => f.write_str("?"),
            Self::Tensor(tensor) => write!(f, "{tensor}"),
            Self::Sparse(tensor) => write!(f, "sparse {tensor}"),
            Self::Scalar(dtype) => write!(f, "{dtype}"),
            Self::Sequence(element) => write!(f, "sequence<{element}>"),
            Self::Map(key, value) => write!(f, "map<{key}, {value}>"),
            Self::Optional(element) => write!(f, "optional<{element}>"),
            Self::Tuple(elements) => list(f, "(", elements, ")"),
            Self::Opaque(name) => f.write_str(name),
        }
    }
}

fn list(f: &mut fmt::Formatter<'_>, open: &str, items: &[impl fmt::Display], close: &str) -> fmt::Result {
    f.write_str(open)?;
    for (i, item) in items.iter().enumerate() {
        write!(f, "{}{item}", if i == 0 { "" } else { ", " })?;
    }
    f.write_str(close)
}
