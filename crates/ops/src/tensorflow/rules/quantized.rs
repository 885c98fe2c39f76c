//! Operators on codes. Most take and give the least and the greatest real value beside each tensor.

use opscope_ir::{Activation, Binary, Kind, Reduction};

use super::{layers, scalars};
use crate::{
    Definition,
    settings::{MatMul, Operands, Settings},
    shapes::{Inferred, Site, algebra, rules},
};

pub fn define(name: &str) -> Option<Definition> {
    let definition = match name {
        "FakeQuantWithMinMaxArgs"
        | "FakeQuantWithMinMaxVars"
        | "FakeQuantWithMinMaxVarsPerChannel"
        | "QuantizeAndDequantize"
        | "QuantizeAndDequantizeV2"
        | "QuantizeAndDequantizeV3"
        | "QuantizeAndDequantizeV4" => Definition::of(Kind::FakeQuantize),
        "Dequantize" | "UniformDequantize" => return Some(Definition::of(Kind::Dequantize)),
        "UniformQuantize" | "UniformRequantize" => return Some(Definition::of(Kind::Quantize)),
        "QuantizeV2" => {
            return Some(Definition::own(Kind::Quantize, |site| {
                (0..3).try_for_each(|slot| site.copy_shape(slot, slot))
            }));
        }
        "Requantize" | "QuantizeDownAndShrinkRange" => Definition::own(Kind::Quantize, keeps_shape),
        "RequantizationRange" => Definition::other(scalars),
        "QuantizedConv2D" => Definition::reading(Kind::Convolution, |site| layers::convolution(site, 2)),
        "QuantizedDepthwiseConv2D" => Definition::reading(Kind::Convolution, layers::depthwise),
        "QuantizedMatMul" => Definition::reading(Kind::MatMul, layers::product),
        "UniformQuantizedDot" | "UniformQuantizedDotHybrid" => {
            Definition::reading(Kind::MatMul, |_| Ok(MatMul::of(0, 1).into()))
        }
        "QuantizedMaxPool" => Definition::reading(Kind::Pool(Reduction::Max), layers::pool),
        "QuantizedAvgPool" => Definition::reading(Kind::Pool(Reduction::Mean), layers::pool),
        "QuantizedReshape" => {
            Definition::reading(Kind::Reshape, |site| Ok(Settings::Reshape { shape: site.integers(1)? }))
        }
        "QuantizedConcat" => Definition::own(Kind::Concat, |site| {
            let shapes = site.shapes(Operands::Leading(site.input_count() / 3 + 1))?;
            site.set_shape(0, &algebra::concat(&shapes[1..], site.fixed(0)?)?)
        }),
        "QuantizedBiasAdd" => Definition::own(Kind::Binary(Binary::Add), keeps_shape),
        "QuantizedAdd" => Definition::own(Kind::Binary(Binary::Add), |site| rules::broadcast(site, 0..2)),
        "QuantizedMul" => Definition::own(Kind::Binary(Binary::Multiply), |site| rules::broadcast(site, 0..2)),
        "QuantizedRelu" => Definition::own(Kind::Activation(Activation::Relu), keeps_shape),
        "QuantizedRelu6" => Definition::own(Kind::Activation(Activation::Relu6), keeps_shape),
        _ => return None,
    };
    Some(definition.quantized())
}

fn keeps_shape(site: &mut Site) -> Inferred {
    site.copy_shape(0, 0)
}
