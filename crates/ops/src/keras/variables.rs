//! The variables of the built-in layers, in the order in which Keras saves them.

use opscope_ir::{Attribute, AttributeValue, Operator};

use super::{LAYERS, family, layer, ports, setting};

#[derive(Clone, Copy)]
pub struct Variable {
    /// The name of its port, and of the weight below its layer.
    pub name: &'static str,
    /// The attribute of the layer that holds it, as a path in a `.weights.h5` file; empty for the layer's own.
    pub holder: &'static str,
    /// Whether it is a statistic, which no gradient changes.
    pub is_state: bool,
    /// The setting that adds it.
    needs: &'static str,
}

const fn own(name: &'static str, needs: &'static str) -> Variable {
    held("", name, needs)
}

const fn held(holder: &'static str, name: &'static str, needs: &'static str) -> Variable {
    Variable { name, holder, is_state: false, needs }
}

const fn state(name: &'static str, needs: &'static str) -> Variable {
    Variable { is_state: true, ..own(name, needs) }
}

const BIAS: Variable = own("bias", "use_bias");
const DENSE: &[Variable] = &[own("kernel", ""), BIAS];
const SEPARABLE: &[Variable] = &[own("depthwise_kernel", ""), own("pointwise_kernel", ""), BIAS];
const EINSUM: &[Variable] = &[own("kernel", ""), own("bias", "bias_axes")];
const AFFINE: &[Variable] = &[own("gamma", "scale"), own("beta", "center")];
const BATCH: &[Variable] = &[AFFINE[0], AFFINE[1], state("moving_mean", ""), state("moving_variance", "")];
const ADAPTED: &[Variable] = &[state("mean", "adapted"), state("variance", "adapted"), state("count", "adapted")];
const CELL: &[Variable] =
    &[held("cell", "kernel", "cell"), held("cell", "recurrent_kernel", "cell"), held("cell", "bias", "use_bias")];
const TWO_CELLS: &[Variable] = &[
    held("forward_layer/cell", "forward/kernel", "cell"),
    held("forward_layer/cell", "forward/recurrent_kernel", "cell"),
    held("forward_layer/cell", "forward/bias", "use_bias"),
    held("backward_layer/cell", "backward/kernel", "cell"),
    held("backward_layer/cell", "backward/recurrent_kernel", "cell"),
    held("backward_layer/cell", "backward/bias", "use_bias"),
];
const PROJECTIONS: &[Variable] = &[
    held("query_dense", "query/kernel", ""),
    held("query_dense", "query/bias", "use_bias"),
    held("key_dense", "key/kernel", ""),
    held("key_dense", "key/bias", "use_bias"),
    held("gate_dense", "gate/kernel", "use_gate"),
    held("gate_dense", "gate/bias", "gate_bias"),
    held("value_dense", "value/kernel", ""),
    held("value_dense", "value/bias", "use_bias"),
    held("output_dense", "attention_output/kernel", ""),
    held("output_dense", "attention_output/bias", "use_bias"),
];

pub(super) fn all(operator: &Operator) -> &'static [Variable] {
    match family(&operator.name).0.as_str() {
        _ if operator.domain != LAYERS => &[],
        "Dense" | "Conv" | "ConvTranspose" | "DepthwiseConv" => DENSE,
        "SeparableConv" => SEPARABLE,
        "EinsumDense" => EINSUM,
        "Embedding" => const { &[own("embeddings", "")] },
        "BatchNormalization" | "BatchNormalizationV1" | "SyncBatchNormalization" => BATCH,
        "LayerNormalization" | "GroupNormalization" => AFFINE,
        "RMSNormalization" => const { &[own("scale", "")] },
        "Normalization" => ADAPTED,
        "PReLU" => const { &[own("alpha", "")] },
        "LayerScale" => const { &[own("gamma", "")] },
        "LSTM" | "GRU" | "SimpleRNN" | "RNN" | "ConvLSTM" | "CuDNNLSTM" | "CuDNNGRU" => CELL,
        "Bidirectional" => TWO_CELLS,
        "MultiHeadAttention" | "GroupedQueryAttention" | "GroupQueryAttention" => PROJECTIONS,
        "Attention" | "AdditiveAttention" => const { &[own("scale", "use_scale")] },
        _ => &[],
    }
}

/// Those that a layer with this configuration has, each with its slot.
pub fn variables(operator: &Operator, attributes: &[Attribute]) -> Vec<(usize, Variable)> {
    let flag = |name| setting(attributes, name).and_then(AttributeValue::as_int).map(|value| value != 0);
    let has_gate = flag("use_gate") == Some(true);
    let is_present = |variable: &Variable| match variable.needs {
        "" => true,
        _ if variable.holder.ends_with("cell") && gates(cell(operator, attributes)).is_none() => false,
        "cell" => true,
        "scale" | "center" if operator.overload == "rms" => variable.needs == "scale",
        "use_gate" => has_gate,
        "gate_bias" => has_gate && flag("use_bias") != Some(false),
        "use_scale" => flag("use_scale") == Some(true),
        "bias_axes" => setting(attributes, "bias_axes").is_some(),
        "adapted" => setting(attributes, "mean").is_none(),
        other => flag(other) != Some(false),
    };
    let slots = ports::arguments(operator).len()..;
    slots.zip(all(operator).iter().copied()).filter(|(_, variable)| is_present(variable)).collect()
}

/// The class that says what a recurrent layer's step is.
pub(super) fn cell<'a>(operator: &'a Operator, attributes: &'a [Attribute]) -> &'a str {
    let class = |name| setting(attributes, name)?.as_str();
    class("cell").or(class("layer")).unwrap_or(&operator.name)
}

/// How many results of the width of its state a step computes; `None` for a cell that is not built in.
pub(super) fn gates(cell: &str) -> Option<i64> {
    match family(cell.trim_start_matches("CuDNN").trim_end_matches("Cell")).0.as_str() {
        "LSTM" | "ConvLSTM" => Some(4),
        "GRU" => Some(3),
        "SimpleRNN" => Some(1),
        _ => None,
    }
}

/// The name of a class in the paths of a `.weights.h5` file.
pub fn snake_case(class: &str) -> String {
    let letters: Vec<_> = class.chars().filter(|&letter| letter.is_alphanumeric() || letter == '_').collect();
    let mut name = String::new();
    for (at, letter) in letters.iter().enumerate() {
        let is_lower = |at: usize| letters.get(at).is_some_and(char::is_ascii_lowercase);
        if at > 0 && letter.is_ascii_uppercase() && (is_lower(at - 1) || is_lower(at + 1)) {
            name.push('_');
        }
        name.extend(letter.to_lowercase());
    }
    name
}

/// The common layer that has this name in such a path.
pub fn class_saved_as(name: &str) -> Option<Operator> {
    const CLASSES: &str = "Dense EinsumDense Embedding Conv1D Conv2D Conv3D Conv1DTranspose Conv2DTranspose \
        Conv3DTranspose DepthwiseConv1D DepthwiseConv2D SeparableConv1D SeparableConv2D BatchNormalization \
        LayerNormalization GroupNormalization RMSNormalization Normalization PReLU LSTM GRU SimpleRNN \
        MultiHeadAttention GroupedQueryAttention";
    CLASSES.split(' ').find(|class| snake_case(class) == name).map(|class| layer(class, &[]))
}
