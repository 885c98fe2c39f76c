//! Reading a quantized operator as the float operator that it stands for.

use opscope_ir::{Model, NodeId, Uses};

use super::{
    linear::{Rescaling, only_reader, other_operand},
    site::Site,
};
use crate::FloatForm;

pub fn float_form<'a>(model: &'a Model, uses: &Uses, id: NodeId) -> Option<FloatForm<'a>> {
    const MICROSOFT: &str = "com.microsoft";
    let site = Site { model, id };
    let (domain, name, slots): (_, _, &[usize]) = match super::name(model.op(id))? {
        "MatMulInteger" => return rescaled(site, uses, "MatMul"),
        "ConvInteger" => return rescaled(site, uses, "Conv"),
        "QLinearConv" => ("", "Conv", &[0, 3, 8]),
        "QLinearConvTranspose" => ("", "ConvTranspose", &[0, 3, 8]),
        "QGemm" => ("", "Gemm", &[0, 3, 6]),
        "DynamicQuantizeMatMul" => ("", "MatMul", &[0, 1, 4]),
        "MatMulIntegerToFloat" => ("", "MatMul", &[0, 1, 6]),
        "MatMulNBits" | "MatMulBlockQuantizedFp4Weight" => ("", "MatMul", &[0, 1, 5]),
        "MatMulBlockQuantizedFp8Weight" => ("", "MatMul", &[0, 1, 4]),
        "MatMulBnb4" | "MatMulFpQ4" | "MatMulPacked" => ("", "MatMul", &[0, 1]),
        "GatherBlockQuantized" => ("", "Gather", &[0, 1]),
        "DynamicQuantizeLSTM" => ("", "LSTM", &[0, 1, 2, 3, 4, 5, 6, 7]),
        "QAttention" => (MICROSOFT, "Attention", &[0, 1, 2, 5, 8]),
        "QEmbedLayerNormalization" => (MICROSOFT, "EmbedLayerNormalization", &[0, 1, 2, 3, 4, 5, 6, 7]),
        "QMoE" => (MICROSOFT, "MoE", &[0, 1, 2, 4, 5, 7, 8, 10]),
        "QLinearWhere" => ("", "Where", &[0, 1, 4]),
        "QLinearConcat" => ("", "Concat", &(2..model[id].inputs.len()).step_by(3).collect::<Vec<_>>()),
        name => match name.strip_prefix("QLinear")? {
            name @ ("Add" | "Mul" | "MatMul") => ("", name, &[0, 3]),
            name => ("", name, &[0]),
        },
    };
    Some(FloatForm {
        domain,
        name,
        operands: slots.iter().map(|&slot| site.input(slot)).collect(),
        helpers: Vec::new(),
    })
}

/// A convolution's bias is reshaped and added after the rescaling.
fn rescaled<'a>(site: Site<'a>, uses: &Uses, name: &'a str) -> Option<FloatForm<'a>> {
    let Rescaling { cast, scales, product } = Rescaling::after(site, uses)?;
    let (mut operands, mut helpers) = (vec![site.input(0), site.input(1)], vec![cast, scales, product]);
    if name == "Conv"
        && let Some(sum) = only_reader(Site { id: product, ..site }, uses, "Add")
        && let Some(reshape) = other_operand(site, sum, "Reshape")
        && let Some(bias) = site.model[reshape].input(0).filter(|&bias| site.model.stored_tensor(bias).is_some())
    {
        operands.push(Some(bias));
        helpers.extend([reshape, sum.node]);
    }
    Some(FloatForm { domain: "", name, operands, helpers })
}
