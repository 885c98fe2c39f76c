//! Turning constants into weights, and making changed copies of weights.

use std::sync::Arc;

use half::{bf16, f16};
use opscope_ir::{AttributeValue, DType, Data, Dim, GraphId, NodeId, Source, Tensor, ValueId};

use super::rewriter::{Outcome, Rewriter};

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Change {
    Transpose(Vec<usize>),
    Reshape(Vec<u64>),
    /// By the number with these bits.
    Scale(u64),
    Cast(DType),
}

/// Replaces a node by a weight, if it is a constant or only rearranges a weight.
pub(super) fn fold(rewriter: &mut Rewriter, node: NodeId) -> Outcome<bool> {
    let (model, output) = (&rewriter.editor, rewriter.output(node)?);
    let stored = model[node].input(0).filter(|&input| rewriter.tensor(input).is_some());
    let weight = match (opscope_ops::onnx::standard(model.op(node)), stored) {
        (Some("Constant"), _) => {
            let (name, tensor) = (model[output].name.clone(), literal(rewriter, node, output)?);
            rewriter.editor.add_weight(GraphId::MAIN, name, tensor)
        }
        (Some("Identity"), Some(weight)) => weight,
        (Some(name), Some(weight)) if let Some(change) = change_of(rewriter, node, name) => {
            rewriter.changed(weight, change)?
        }
        _ => return Ok(false),
    };
    rewriter.editor.redirect(output, weight);
    Ok(true)
}

fn literal(rewriter: &Rewriter, node: NodeId, output: ValueId) -> Outcome<Arc<Tensor>> {
    let floats =
        |dims, values: &[f64]| Tensor::from_f32s(dims, &values.iter().map(|&it| it as f32).collect::<Vec<_>>());
    Ok(Arc::new(match rewriter.editor[node].attributes.first().map(|attribute| &attribute.value) {
        _ if let Some(tensor) = rewriter.editor.stored_tensor(output) => return Ok(tensor.clone()),
        Some(&AttributeValue::Int(value)) => Tensor::from_i64s(Vec::new(), &[value]),
        Some(&AttributeValue::Float(value)) => floats(Vec::new(), &[value]),
        Some(AttributeValue::Ints(values)) => Tensor::from_i64s(vec![values.len() as u64], values),
        Some(AttributeValue::Floats(values)) => floats(vec![values.len() as u64], values),
        _ => return Err("it holds no numbers".into()),
    }))
}

fn change_of(rewriter: &Rewriter, node: NodeId, operator: &str) -> Option<Change> {
    let (node, model) = (&rewriter.editor[node], &rewriter.editor);
    let result = &model[node.output(0)?].ty;
    match operator {
        "Transpose" => Some(Change::Transpose(match node.attribute("perm") {
            Some(axes) => axes.as_ints()?.iter().map(|&axis| usize::try_from(axis).ok()).collect::<Option<_>>()?,
            None => (0..result.shape()?.len()).rev().collect(),
        })),
        "Reshape" | "Flatten" | "Squeeze" | "Unsqueeze" => {
            let length = |dim: &Dim| u64::try_from(dim.fixed()?).ok();
            Some(Change::Reshape(result.shape()?.iter().map(length).collect::<Option<_>>()?))
        }
        "Cast" | "CastLike" => result.dtype().filter(|dtype| dtype.is_float()).map(Change::Cast),
        _ => None,
    }
}

impl Rewriter {
    /// A changed copy of a weight. The weight itself stays as it is, for its other readers.
    pub fn changed(&mut self, weight: ValueId, change: Change) -> Outcome<ValueId> {
        let key = (weight, change);
        if let Some(&copy) = self.copies.get(&key) {
            return Ok(copy);
        }
        let tensor = self.tensor(weight).ok_or("an operand is not constant")?;
        let tensor = Arc::new(key.1.apply(tensor)?);
        let copy = self.editor.add_weight(GraphId::MAIN, self.editor[weight].name.clone(), tensor);
        self.originals.insert(copy, self.originals.get(&weight).copied().unwrap_or(weight));
        self.copies.insert(key, copy);
        Ok(copy)
    }

    pub fn scaled(&mut self, weight: ValueId, factor: f64) -> Outcome<ValueId> {
        if factor == 1.0 { Ok(weight) } else { self.changed(weight, Change::Scale(factor.to_bits())) }
    }
}

impl Change {
    /// Rearranging reads no data where the file holds it raw.
    fn apply(&self, tensor: &Tensor) -> Outcome<Tensor> {
        let (dtype, dims) = (tensor.dtype, &tensor.dims);
        match *self {
            Self::Transpose(ref axes) => {
                if axes.len() != dims.len() || !(0..dims.len()).all(|axis| axes.contains(&axis)) {
                    return Err(format!("a weight of rank {} cannot be transposed so", dims.len()));
                }
                let stride = |axis: usize| dims[axis + 1..].iter().fold(1, |size, &dim| dim.saturating_mul(size));
                let data = Data::Strided {
                    source: raw(tensor)?,
                    offset: 0,
                    strides: axes.iter().map(|&axis| stride(axis)).collect(),
                };
                Ok(Tensor { dtype, dims: axes.iter().map(|&axis| dims[axis]).collect(), data })
            }
            Self::Reshape(ref dims) => Ok(Tensor { dtype, dims: dims.clone(), data: Data::Raw(raw(tensor)?) }),
            Self::Scale(factor) => encode(tensor, dtype, f64::from_bits(factor)),
            Self::Cast(dtype) => encode(tensor, dtype, 1.0),
        }
    }
}

fn raw(tensor: &Tensor) -> Outcome<Source> {
    match &tensor.data {
        Data::Raw(source) if source.size().ok().is_none_or(|size| size == tensor.byte_size()) => Ok(source.clone()),
        _ => tensor.dense_bytes().map(Source::Memory).map_err(|error| error.to_string()),
    }
}

fn encode(tensor: &Tensor, dtype: DType, factor: f64) -> Outcome<Tensor> {
    let numbers = tensor.to_f64s().map_err(|error| error.to_string())?.into_iter().map(|number| number * factor);
    let bytes: Vec<u8> = match dtype {
        DType::Float64 => numbers.flat_map(f64::to_le_bytes).collect(),
        DType::Float32 => numbers.flat_map(|number| (number as f32).to_le_bytes()).collect(),
        DType::Float16 => numbers.flat_map(|number| f16::from_f64(number).to_le_bytes()).collect(),
        DType::Bfloat16 => numbers.flat_map(|number| bf16::from_f64(number).to_le_bytes()).collect(),
        _ => return Err(format!("its result cannot be stored exactly as {dtype}")),
    };
    Ok(Tensor::from_bytes(dtype, tensor.dims.clone(), bytes))
}
