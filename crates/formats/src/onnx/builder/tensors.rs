//! Stored tensors, and what can be told to be wrong with them without reading their data.

use std::sync::Arc;

use opscope_ir::{DType, Data, Subject, Tensor};

use super::{ModelBuilder, text};

impl ModelBuilder<'_> {
    pub fn lengths(&mut self, name: &[u8], dims: &[i64]) -> Vec<u64> {
        if dims.iter().any(|&dim| dim < 0) {
            self.tensor_fault(name, &format!("has a negative length in its shape {dims:?}"));
        }
        dims.iter().map(|&dim| dim.max(0) as u64).collect()
    }

    pub fn checked_tensor(&mut self, name: &[u8], tensor: Tensor) -> Arc<Tensor> {
        if let Some(fault) = size_fault(&tensor) {
            self.tensor_fault(name, &fault);
        }
        Arc::new(tensor)
    }

    pub fn tensor_of_unknown_type(&mut self, name: &[u8], dims: Vec<u64>, code: i32) -> Arc<Tensor> {
        let reason = format!("has the unknown element type {code}");
        self.tensor_fault(name, &format!("{reason}, so it is shown as bytes"));
        Arc::new(Tensor::without_data(DType::Uint8, dims, &format!("the tensor {reason}")))
    }

    /// A tensor that is zero but at `indices`, of which it may have none.
    pub fn sparse_tensor(
        &mut self,
        name: &[u8],
        dims: &[i64],
        values: Arc<Tensor>,
        indices: Option<Arc<Tensor>>,
    ) -> Arc<Tensor> {
        let indices = indices.unwrap_or_else(|| Arc::new(Tensor::from_i64s(vec![0], &[])));
        let dims = self.lengths(name, dims);
        Arc::new(Tensor { dtype: values.dtype, dims, data: Data::Sparse { values, indices } })
    }

    fn tensor_fault(&mut self, name: &[u8], predicate: &str) {
        let subject = match text(name).as_str() {
            "" => "an unnamed tensor".to_owned(),
            name => format!("the tensor '{name}'"),
        };
        self.fault(Subject::Model, format!("{subject} {predicate}"));
    }
}

/// Whether the data plainly does not fill the shape, told without reading it.
fn size_fault(tensor: &Tensor) -> Option<String> {
    let (elements, bytes) = (tensor.elements(), tensor.byte_size());
    let (found, unit) = match &tensor.data {
        Data::Raw(source) => (source.size().ok().filter(|&size| size != bytes)?, "bytes"),
        Data::Varints(source) => (source.size().ok().filter(|&size| size < elements.min(bytes))?, "bytes"),
        Data::Strings(strings) => (Some(strings.len() as u64).filter(|&count| count != elements)?, "strings"),
        Data::Strided { .. } | Data::Sparse { .. } | Data::Levels { .. } | Data::Blocks(_) => return None,
    };
    Some(format!("holds {found} {unit}, which does not fit its type {}", tensor.ty()))
}
