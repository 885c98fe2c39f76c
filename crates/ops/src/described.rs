//! What a graph that is built from an architecture's description needs besides PyTorch's operators.

use opscope_ir::{Category, DType, Dim, Kind, Model, Operator, Port, Type};

use crate::{
    AttributeRole, Definition, OperatorSet,
    settings::{Attention, Fused},
    shapes::{
        Element, Inferred, Site, UNKNOWN_ARGUMENT,
        algebra::{attention_macs, joined},
        element::OWN,
    },
};

pub const DOMAIN: &str = "described";

/// The slots of `experts` that hold a matrix for each expert.
const EXPERT_MATRICES: std::ops::Range<usize> = 3..7;

pub struct Described;

impl OperatorSet for Described {
    fn name(&self) -> &'static str {
        DOMAIN
    }

    fn claims(&self, operator: &Operator) -> bool {
        operator.domain == DOMAIN
    }

    fn define(&self, operator: &Operator) -> Option<Definition> {
        Some(match operator.name.as_str() {
            "attention" => Definition::own(Kind::Attention, attention),
            "RoPE" => Definition::of(Kind::RotaryEmbedding),
            "router" => Definition::other(router).giving(&[Element::Like(0), Element::Index]).costly(),
            "experts" => Definition::own(Kind::Experts, experts),
            "unpack" => Definition::own(Kind::Dequantize, stated).giving(OWN),
            "stack" => Definition::own(Kind::Stack, stated).giving(OWN),
            _ => return None,
        })
    }

    fn is_main_domain(&self, _: &str) -> bool {
        true
    }

    fn attribute_role(&self, _: &Operator, attribute: &str) -> AttributeRole {
        match attribute {
            "dtype" => AttributeRole::ElementType,
            "cached" | "cache_dtype" => AttributeRole::Tuning,
            _ => AttributeRole::Setting,
        }
    }

    fn fused(&self, site: &Site) -> Option<Fused> {
        let length = |slot: usize, from_end: usize| site.shape(slot).ok()?.iter().nth_back(from_end - 1)?.fixed();
        match site.operator().kind {
            Kind::Experts => Some(Fused::Experts { chosen: length(1, 1) }),
            Kind::Attention => Some(Fused::Attention(Attention {
                heads: length(0, 3),
                kv_heads: length(1, 3),
                head_size: length(0, 1),
                is_causal: Some(site.flag("is_causal")),
                window: site.int("window"),
                cached: site.int("cached"),
                cache_dtype: site.text("cache_dtype").and_then(DType::from_name),
                ..Attention::default()
            })),
            _ => None,
        }
    }
}

pub fn operator(name: &str) -> Operator {
    let (category, ports) = match name {
        "attention" => (Category::Attention, "query key value sinks"),
        "RoPE" => (Category::Math, "input"),
        "router" => (Category::Reduction, "input weight bias choice_bias"),
        "experts" => {
            (Category::Layer, "input chosen shares gate up gate_up down gate_bias up_bias gate_up_bias down_bias")
        }
        "unpack" => (Category::Quantization, "stored*"),
        _ => (Category::Tensor, "stored*"),
    };
    let port = |name: &str| Port { variadic: name.ends_with('*'), ..Port::new(name.trim_end_matches('*')) };
    let results = if name == "router" { "shares chosen" } else { "output" };
    let [inputs, outputs] = [ports, results].map(|names| names.split(' ').map(port).collect());
    Described.adopt(Operator { category, inputs, outputs, ..Operator::new(DOMAIN, name) })
}

/// The property of a model whose weights stand for quantized ones of unknown size. Its value says why.
pub const UNSIZED_QUANTIZATION: &str = "quantization not applied";

/// Whether a model's wiring comes from a description, and not from its file.
pub fn is_described(model: &Model) -> bool {
    model.operators().values().any(|operator| operator.set == DOMAIN)
}

fn attention(site: &mut Site) -> Inferred {
    let ([batch, heads, queries, width], [_, _, keys, value_width]) = (site.ranked(0)?, site.ranked(2)?);
    site.set_macs(attention_macs(&(&batch * &heads * &queries), &keys, &width, &value_width));
    site.set_shape(0, &[batch, heads, queries, value_width])
}

/// Scores every expert for each token, and gives the shares and indices of the best.
fn router(site: &mut Site) -> Inferred {
    let ((width, tokens), [experts, _]) = (site.shape(0)?.split_last().ok_or(UNKNOWN_ARGUMENT)?, site.ranked(1)?);
    site.set_macs(tokens.iter().product::<Dim>() * width * experts);
    site.set_all(&joined(&[tokens, &[site.required_int("chosen")?.max(0).into()]]))
}

/// Each choice of an expert costs one product with each of its matrices.
fn experts(site: &mut Site) -> Inferred {
    let size = |slot| site.ranked(slot).map(|[_, rows, columns]| rows * columns);
    let per_choice = EXPERT_MATRICES.filter(|&slot| site.has(slot)).map(size).sum::<Inferred<Dim>>()?;
    site.set_macs(site.shape(1)?.iter().product::<Dim>() * per_choice);
    site.copy_shape(0, 0)
}

/// A weight as its layer reads it, whatever tensors it is stored in.
fn stated(site: &mut Site) -> Inferred {
    let (dtype, shape) =
        site.text("dtype").and_then(DType::from_name).zip(site.ints("shape")).ok_or(UNKNOWN_ARGUMENT)?;
    site.set_result(Type::tensor(dtype, shape.iter().map(|&length| Dim::from(length.max(0)))))
}
