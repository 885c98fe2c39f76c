//! The description of types and stored tensors. Element types are named as in NumPy: `float32`, `int64`, `bool`.

use opscope_formats::dtype_named;
use opscope_ir::{self as ir, TensorType};

use crate::{Error, Result};

/// The length of an axis: a number, a name such as `"batch"`, or `None` or `"?"` if unknown.
#[derive(Clone, Debug)]
pub struct Dim(ir::Dim);

impl From<i64> for Dim {
    fn from(length: i64) -> Self {
        Self(if length < 0 { ir::Dim::UNKNOWN } else { length.into() })
    }
}

impl From<&str> for Dim {
    fn from(text: &str) -> Self {
        match text.trim() {
            "" | "?" => Self(ir::Dim::UNKNOWN),
            text => text.parse::<i64>().map_or_else(|_| Self(ir::Dim::named(text)), Self::from),
        }
    }
}

impl<T: Into<Self>> From<Option<T>> for Dim {
    fn from(dim: Option<T>) -> Self {
        dim.map_or(Self(ir::Dim::UNKNOWN), Into::into)
    }
}

/// What is known of a value.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Type {
    dtype: Option<String>,
    shape: Option<ir::Shape>,
    opaque: Option<String>,
}

impl Type {
    /// Nothing is known. Where the operator has a rule, the type is inferred.
    pub fn unknown() -> Self {
        Self::default()
    }

    /// A tensor with a known element type and rank.
    pub fn tensor(dtype: impl Into<String>, shape: impl IntoIterator<Item = impl Into<Dim>>) -> Self {
        Self::unknown().dtype(dtype).shape(shape)
    }

    /// Something other than a tensor, by name: `List[int]`.
    pub fn opaque(name: impl Into<String>) -> Self {
        Self { opaque: Some(name.into()), ..Self::default() }
    }

    /// Makes it a tensor of these elements.
    pub fn dtype(self, dtype: impl Into<String>) -> Self {
        Self { dtype: Some(dtype.into()), opaque: None, ..self }
    }

    /// Makes it a tensor of this shape.
    pub fn shape(self, shape: impl IntoIterator<Item = impl Into<Dim>>) -> Self {
        Self { shape: Some(shape.into_iter().map(|dim| dim.into().0).collect()), opaque: None, ..self }
    }

    pub(super) fn resolve(self) -> Result<ir::Type> {
        let dtype = self.dtype.as_deref().map(dtype_named).transpose().map_err(Error::new)?;
        Ok(match self.opaque {
            Some(name) => ir::Type::Opaque(name.into()),
            None if dtype.is_none() && self.shape.is_none() => ir::Type::Unknown,
            None => ir::Type::Tensor(TensorType { dtype, shape: self.shape }),
        })
    }
}

/// A weight or a constant. It needs no values to be drawn and counted.
#[derive(Clone, Debug)]
#[must_use]
pub struct Tensor {
    dtype: String,
    dims: Vec<u64>,
    bytes: Option<Vec<u8>>,
}

impl Tensor {
    /// A tensor without values.
    pub fn new(dtype: impl Into<String>, shape: impl IntoIterator<Item = u64>) -> Self {
        Self { dtype: dtype.into(), dims: shape.into_iter().collect(), bytes: None }
    }

    /// Gives it values: little-endian and row-major, as NumPy's `tobytes` does.
    pub fn data(self, bytes: impl Into<Vec<u8>>) -> Self {
        Self { bytes: Some(bytes.into()), ..self }
    }

    pub(super) fn resolve(self) -> Result<ir::Tensor> {
        let dtype = dtype_named(&self.dtype).map_err(Error::new)?;
        let empty = ir::Tensor::without_data(dtype, self.dims, "it was built without values");
        match self.bytes {
            None => Ok(empty),
            Some(bytes) if bytes.len() as u64 == empty.byte_size() => {
                Ok(ir::Tensor::from_bytes(dtype, empty.dims, bytes))
            }
            Some(bytes) => {
                Err(Error::new(format!("{} needs {} bytes, not {}", empty.ty(), empty.byte_size(), bytes.len())))
            }
        }
    }
}
