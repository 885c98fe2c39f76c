//! Reading a quantized operator as the float operator that it stands for.

use opscope_ir::{AttributeValue, DType, Model, NodeId, Uses, ValueId};

/// How stored codes become numbers: `(code - zero) * scale`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Quantization {
    pub scale: ValueId,
    pub zero: Option<ValueId>,
    /// A bias is also scaled by its operator's input scale.
    pub factor: Option<ValueId>,
    pub layout: Layout,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Layout {
    /// One scale in all, for each index along the axis, or for each block along it if `block` is not 0.
    Axis { axis: i64, block: u64 },
    /// `MatMulNBits`: each column is packed into bytes, in blocks.
    Packed { rows: u64, columns: u64, bits: u64, block: u64 },
}

impl Quantization {
    pub fn parameters(&self) -> impl Iterator<Item = ValueId> {
        [Some(self.scale), self.zero, self.factor].into_iter().flatten()
    }
}

/// A float operator, as a quantized node and its helpers compute it.
pub struct Reading {
    pub name: &'static str,
    pub operands: Vec<(Option<ValueId>, Option<Quantization>)>,
    /// The nodes that only rescale its result, of which the last gives the float operator's.
    pub helpers: Vec<NodeId>,
}

/// Operators that only have the scale and zero point of each operand and of the result added.
const LINEAR: &[(&str, usize)] = &[
    ("Add", 2),
    ("Mul", 2),
    ("MatMul", 2),
    ("AveragePool", 1),
    ("GlobalAveragePool", 1),
    ("LeakyRelu", 1),
    ("Sigmoid", 1),
    ("Softmax", 1),
];

pub fn read(model: &Model, uses: &Uses, id: NodeId) -> Option<Reading> {
    let (node, op) = (&model[id], model.op(id));
    op.opset?;
    let plain = |slot| (node.input(slot), None);
    let scaled = |slot: usize, axis| (node.input(slot), along(axis, node.input(slot + 1), node.input(slot + 2)));
    let bias = |slot| {
        let quantization = along(0, node.input(4), None).map(|by| Quantization { factor: node.input(1), ..by });
        (node.input(slot), quantization)
    };
    let (name, operands) = match &*op.name {
        "MatMulInteger" => return rescaled(model, uses, id, "MatMul", -1),
        "ConvInteger" => return rescaled(model, uses, id, "Conv", 0),
        "QLinearConv" => ("Conv", vec![plain(0), scaled(3, 0), bias(8)]),
        "QGemm" => ("Gemm", vec![plain(0), scaled(3, 1 - integer(model, id, "transB").unwrap_or(0)), bias(6)]),
        "DynamicQuantizeMatMul" => ("MatMul", vec![plain(0), scaled(1, -1), plain(4)]),
        "MatMulNBits" => {
            let size = |name| u64::try_from(integer(model, id, name)?).ok();
            let (bits, block) = (size("bits").unwrap_or(4), size("block_size")?);
            let layout = Layout::Packed { rows: size("K")?, columns: size("N")?, bits, block };
            let (weight, quantization) = scaled(1, 0);
            ("MatMul", vec![plain(0), (weight, quantization.map(|by| Quantization { layout, ..by })), plain(5)])
        }
        name => {
            let float = name.strip_prefix("QLinear")?;
            let &(name, count) = LINEAR.iter().find(|linear| linear.0 == float)?;
            (name, (0..count).map(|operand| scaled(3 * operand, -1)).collect())
        }
    };
    Some(Reading { name, operands, helpers: Vec::new() })
}

/// How a `DequantizeLinear` reads its input.
pub fn of_dequantize(model: &Model, id: NodeId) -> Option<Quantization> {
    let node = Some(&model[id]).filter(|_| model.op(id).name == "DequantizeLinear")?;
    let block = integer(model, id, "block_size").unwrap_or(0).max(0) as u64;
    let layout = Layout::Axis { axis: integer(model, id, "axis").unwrap_or(1), block };
    Some(Quantization { scale: node.input(1)?, zero: node.input(2), factor: None, layout })
}

/// Whether a node gives its first input again, at another precision.
pub fn converts(model: &Model, id: NodeId, dtype: impl Fn(ValueId) -> Option<DType>) -> bool {
    let is_float = |value: Option<ValueId>| value.and_then(&dtype).is_some_and(DType::is_float);
    match &*model.op(id).name {
        "Cast" => is_float(model[id].input(0)) && is_float(model[id].output(0)),
        "QuantizeLinear" | "DequantizeLinear" | "DynamicQuantizeLinear" => true,
        "quantize_per_tensor" | "quantize_per_channel" | "dequantize" => true,
        name => name.starts_with("fake_quantize_per_"),
    }
}

fn along(axis: i64, scale: Option<ValueId>, zero: Option<ValueId>) -> Option<Quantization> {
    Some(Quantization { scale: scale?, zero, factor: None, layout: Layout::Axis { axis, block: 0 } })
}

fn integer(model: &Model, node: NodeId, name: &str) -> Option<i64> {
    model[node].attribute(name).and_then(AttributeValue::as_int)
}

/// Dynamic quantization: the integer result is cast and multiplied by the product of two scales. A convolution's bias
/// is then reshaped and added.
fn rescaled(model: &Model, uses: &Uses, id: NodeId, name: &'static str, axis: i64) -> Option<Reading> {
    let is = |node: NodeId, name: &str| model.op(node).standard() == Some(name);
    let next = |node: NodeId, name: &str| match uses.of(model[node].output(0)?) {
        [only] if is(only.node, name) => Some(*only),
        _ => None,
    };
    let beside = |usage: opscope_ir::Use, name: &str| {
        model[model[usage.node].input(usize::from(usage.slot == 0))?].producer().filter(|&node| is(node, name))
    };
    let cast = next(id, "Cast")?.node;
    let product = next(cast, "Mul")?;
    let scales = beside(product, "Mul")?;
    let scale = model[scales].present_inputs().filter(|&value| model.stored_tensor(value).is_some()).last();
    let node = &model[id];
    let mut operands = vec![(node.input(0), None), (node.input(1), along(axis, scale, node.input(3)))];
    let mut helpers = vec![cast, scales, product.node];
    if name == "Conv"
        && let Some(sum) = next(product.node, "Add")
        && let Some(reshape) = beside(sum, "Reshape")
        && let Some(bias) = model[reshape].input(0).filter(|&bias| model[bias].weight().is_some())
    {
        operands.push((Some(bias), None));
        helpers.extend([reshape, sum.node]);
    }
    Some(Reading { name, operands, helpers })
}
