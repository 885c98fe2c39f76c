//! What a graph's constants are: parameters, the codes of quantized ones, or only settings.

use std::sync::Arc;

use opscope_ir::{
    DType, Data, Granularity, Kind, Model, Node, Quantization, SecondaryMap, Tensor, ValueId, WeightRole,
};

use super::checkpoint::stem;

/// Exponents, bounds and the means of an image's colours are no more numbers than this.
const FEW: u64 = 8;

/// `constants` each come with whether their names show that they were variables once.
pub fn assign_roles(model: &mut Model, constants: &[(ValueId, bool)], has_variables: bool) {
    let mut is_operand = SecondaryMap::<ValueId, bool>::new();
    for node in model.nodes.values().rev() {
        let operator = &model[node.op];
        let converts = matches!(operator.kind, Kind::Cast | Kind::Dequantize | Kind::FakeQuantize | Kind::Identity);
        let slots = match operator.kind {
            _ if converts => 0..usize::from(node.output(0).is_some_and(|output| is_operand[output])),
            Kind::Normalization(_) => 1..5,
            Kind::Gather => {
                0..usize::from(node.input(0).and_then(|it| model[it].weight()).is_some_and(|it| it.dims.len() == 2))
            }
            Kind::Recurrent => 4..node.inputs.len(),
            kind if kind.multiplies() => 1..node.inputs.len(),
            _ if operator.name.contains("BiasAdd") => 1..2,
            _ => 0..0,
        };
        slots.filter_map(|slot| node.input(slot)).for_each(|input| is_operand[input] = true);
    }
    for &(value, was_variable) in constants {
        let Some(tensor) = model[value].weight() else { continue };
        let holds_codes = model.quantization(value).is_some();
        let holds_reals = tensor.dtype.is_float() || tensor.dtype.is_complex() || holds_codes;
        let is_large = !has_variables && tensor.elements() > FEW && !is_filled(tensor);
        if !(holds_reals && (was_variable || is_operand[value] && !tensor.dims.is_empty() || is_large)) {
            model.weight_roles[value] = Some(WeightRole::Unregistered);
        }
    }
}

/// A stateful recurrent layer keeps its last result in variables, which Keras does not count.
pub fn set_states_apart(model: &mut Model) {
    let assignments = model.nodes.values().filter(|node| model[node.op].name == "AssignVariableOp");
    let is_state = |&value: &ValueId| {
        let mut steps = model[value].name.rsplit('/').take(2).map(stem);
        model[value].weight().is_some() && steps.any(|step| step == "Variable" || step.contains("state"))
    };
    let states: Vec<_> = assignments.filter_map(|node| node.input(0)).filter(is_state).collect();
    states.into_iter().for_each(|state| model.weight_roles[state] = Some(WeightRole::Unregistered));
}

/// Whether one number was written for all elements, as for the zeros that a recurrent layer starts from.
fn is_filled(tensor: &Tensor) -> bool {
    const SHORT: u64 = 1024;
    let width = tensor.dtype.bytes_for(1) as usize;
    let repeats = |bytes: &[u8]| bytes.iter().zip(bytes.iter().skip(width)).all(|(byte, next)| byte == next);
    matches!(tensor.data, Data::Strided { .. })
        || tensor.byte_size() <= SHORT && tensor.dense_bytes().is_ok_and(|bytes| repeats(&bytes))
}

/// Gives the stored codes that an operator reads with their range the scale and zero point that this implies.
pub fn quantize(model: &mut Model) {
    for id in model.nodes.keys() {
        let node = &model[id];
        let (codes, range, mode) = match model[node.op].name.as_str() {
            "Dequantize" => (0, 1, node.attribute("mode").and_then(|it| it.as_str()).unwrap_or("MIN_COMBINED")),
            "QuantizedConv2D" | "QuantizedDepthwiseConv2D" | "QuantizedMatMul" | "QuantizedBiasAdd" => {
                (1, 4, "MIN_FIRST")
            }
            "UniformDequantize" => (0, 1, UNIFORM),
            "UniformQuantizedDotHybrid" | "UniformQuantizedConvolutionHybrid" => (1, 2, UNIFORM),
            _ => continue,
        };
        let Some((value, tensor)) = node.input(codes).and_then(|it| Some((it, model[it].weight()?))) else { continue };
        let quantization = scheme(model, node, tensor.dtype, range, mode);
        model.set_quantization(value, quantization.unwrap_or_else(|| Quantization::unknown("its range is not stored")));
    }
}

/// Stands for the mode of the operators that take scales and zero points themselves.
const UNIFORM: &str = "";

fn scheme(model: &Model, node: &Node, code: DType, first: usize, mode: &str) -> Option<Quantization> {
    let [lows, highs] = [first, first + 1].map(|slot| model[node.input(slot)?].weight());
    let axis =
        ["axis", "quantization_axis", "rhs_quantization_axis"].iter().find_map(|name| node.attribute(name)?.as_int());
    let granularity = axis.and_then(|axis| axis.try_into().ok()).map_or(Granularity::Tensor, Granularity::Axis);
    if mode == UNIFORM {
        return Some(Quantization::affine(lows?.clone(), Some(highs?.clone()), granularity));
    }
    let steps = (f64::from(code.bits())).exp2() - 1.0;
    let least = if code.is_signed_integer() { -(steps + 1.0) / 2.0 } else { 0.0 };
    let is_narrow = node.attribute("narrow_range").and_then(|it| it.as_int()) == Some(1);
    let (mut scales, mut zero_points) = (Vec::new(), Vec::new());
    let is_list = |tensor: &&Arc<Tensor>| matches!(tensor.data, Data::Raw(_));
    for (low, high) in lows.filter(is_list)?.to_f64s().ok()?.into_iter().zip(highs.filter(is_list)?.to_f64s().ok()?) {
        let step = (high - low) / steps;
        let (scale, zero_point) = match mode {
            "SCALED" if least == 0.0 => (high / steps, 0.0),
            "SCALED" => ((low / (least + f64::from(u8::from(is_narrow)))).max(high / (least + steps)), 0.0),
            _ if step == 0.0 => return None,
            "MIN_FIRST" => (step, least - (low / step).round()),
            _ => (step, least - low / step),
        };
        scales.push(scale as f32);
        zero_points.push(zero_point as f32);
    }
    let list = |numbers: &[f32]| Arc::new(Tensor::from_f32s(vec![numbers.len() as u64], numbers));
    Some(Quantization::affine(list(&scales), Some(list(&zero_points)), granularity))
}
