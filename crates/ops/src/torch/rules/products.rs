//! Matrix products, attention and recurrent layers.

use opscope_ir::{DType, Dim, Kind, Type};

use super::{family, spatial, text};
use crate::{
    Definition,
    settings::{MatMul, Operands, Settings},
    shapes::{
        Element::{Is, Like, Promoted, Unknown, Weighted},
        Fact, Halt, Inferred, Site, UNKNOWN_ARGUMENT,
        algebra::{self, Listed, Product, joined},
        element::{INT32, OWN, SAME},
        require, rules,
    },
};

pub fn define(name: &str) -> Option<Definition> {
    Some(match name.strip_prefix("quantized_").unwrap_or(name) {
        "linear" | "mkldnn_linear" => Definition::reading(Kind::Linear, |_| Ok(linear(Some(2)))).giving(&[Weighted(1)]),
        "bmm" | "dot" | "linalg_matmul" | "matmul" | "mm" | "mv" | "scaled_mm" | "vdot" => {
            Definition::reading(Kind::MatMul, multiply).giving(&[Weighted(1)])
        }
        "int_mm" => Definition::reading(Kind::MatMul, multiply).giving(INT32),
        "addmm" | "addmm_activation" | "addmv" => {
            Definition::reading(Kind::Linear, multiply_and_add).giving(&[Weighted(1)])
        }
        "baddbmm" => Definition::reading(Kind::MatMul, multiply_and_add).giving(&[Weighted(1)]),
        "addbmm" => Definition::other(|site| contract(site, "bij,bjk->ik", 1..3)),
        "ger" | "outer" => Definition::other(|site| contract(site, "i,j->ij", 0..2)).giving(&[Promoted(0, 1)]),
        "bilinear" => Definition::other(bilinear),
        "einsum" => Definition::own(Kind::Einsum, einsum).giving(&[Like(1)]),
        "tensordot" => Definition::other(tensordot),
        "scaled_dot_product_attention"
        | "scaled_dot_product_attention_math"
        | "scaled_dot_product_cudnn_attention"
        | "scaled_dot_product_efficient_attention"
        | "scaled_dot_product_flash_attention"
        | "scaled_dot_product_flash_attention_for_cpu" => {
            Definition::own(Kind::Attention, attention).giving(&[Weighted(1), Unknown])
        }
        "native_multi_head_attention" => Definition::own(Kind::Attention, multi_head_attention).giving(&[Weighted(5)]),
        "transformer_encoder_layer_fwd" => Definition::other(encoder_layer).giving(&[Weighted(3)]),
        "gru" | "lstm" | "rnn_relu" | "rnn_tanh" => Definition::own(Kind::Recurrent, recurrent).giving(OWN),
        "gru_cell" | "lstm_cell" | "rnn_relu_cell" | "rnn_tanh_cell" => {
            Definition::own(Kind::Recurrent, recurrent_cell).giving(OWN)
        }
        _ => return None,
    })
}

pub fn quantized(name: &str) -> Option<Definition> {
    let is_dynamic = name.contains("dynamic");
    let elements: &[_] = if is_dynamic { &[Is(DType::Float32)] } else { SAME };
    match name {
        _ if name.contains("pack") => Some(Definition::other(|_| Ok(())).giving(OWN)),
        _ if name.starts_with("linear") => {
            Some(Definition::reading(Kind::Linear, |_| Ok(linear(None))).giving(elements))
        }
        _ if name.starts_with("conv") => {
            Some(Definition::reading(Kind::Convolution, spatial::convolution).giving(elements))
        }
        _ => None,
    }
}

/// The weight is `[outputs, inputs]`.
fn linear(bias: Option<usize>) -> Settings {
    MatMul { transposes_right: true, bias, ..MatMul::of(0, 1) }.into()
}

fn multiply(_: &Site) -> Inferred<Settings> {
    Ok(MatMul::of(0, 1).into())
}

fn multiply_and_add(_: &Site) -> Inferred<Settings> {
    Ok(MatMul { bias: Some(0), ..MatMul::of(1, 2) }.into())
}

fn contract(site: &mut Site, equation: &str, operands: std::ops::Range<usize>) -> Inferred {
    let shapes = operands.map(|position| site.shape(position)).collect::<Inferred<Vec<_>>>()?;
    site.set_product(algebra::einsum(equation, &shapes)?)
}

fn einsum(site: &mut Site) -> Inferred {
    // Whether integers widen depends on how the sums are arranged.
    if site.output(0).is_some_and(|output| output.ty.dtype().is_some_and(|dtype| !dtype.is_float())) {
        site.declare_outputs(&[Unknown]);
    }
    let equation = text(site, "equation")?.to_owned().into();
    rules::apply(site, &Settings::Einsum { equation, operands: Operands::Members(1) })
}

fn bilinear(site: &mut Site) -> Inferred {
    let (input, weight) = (site.shape(0)?, site.shape("weight")?);
    require!(
        !input.is_empty() && weight.len() == 3,
        "a weight of shape {} does not fit {}",
        Listed(weight),
        Listed(input)
    );
    site.set_product(Product::summing(joined(&[&input[..input.len() - 1], &weight[..1]]), &(&weight[1] * &weight[2])))
}

fn tensordot(site: &mut Site) -> Inferred {
    let (left, right) = (site.shape(0)?, site.shape(1)?);
    let (summed, paired) =
        (algebra::axes(&site.fixed_list(2)?, left.len())?, algebra::axes(&site.fixed_list(3)?, right.len())?);
    let shape = joined(&[&algebra::reduce(left, &summed, false), &algebra::reduce(right, &paired, false)]);
    site.set_product(Product::summing(shape, &summed.iter().map(|&axis| &left[axis]).product()))
}

/// The leading axes and the last two.
fn matrices(shape: &[Dim]) -> Inferred<(&[Dim], &Dim, &Dim)> {
    let [batch @ .., rows, columns] = shape else {
        return Err(Halt::Conflict(format!("{} has too few axes", Listed(shape))));
    };
    Ok((batch, rows, columns))
}

pub fn attention(site: &mut Site) -> Inferred {
    let (query, key, value) = (site.shape(0)?, site.shape(1)?, site.shape(2)?);
    let ((batch, queries, width), (key_batch, keys, _), (.., value_width)) =
        (matrices(query)?, matrices(key)?, matrices(value)?);
    // Grouped queries have more heads than the keys.
    let batch = algebra::broadcast(batch, key_batch).unwrap_or_else(|_| batch.into());
    let macs = algebra::attention_macs(&(batch.iter().product::<Dim>() * queries), keys, width, value_width);
    site.set_product(Product { shape: joined(&[&batch, &[queries.clone(), value_width.clone()]]), macs })
}

/// The four projections and attention itself, for inputs of shape `[batch, length, width]`.
fn self_contained_attention(query: &[Dim], key: &[Dim]) -> Inferred<Dim> {
    let ((batch, queries, width), (_, keys, _)) = (matrices(query)?, matrices(key)?);
    Ok(batch.iter().product::<Dim>()
        * ((queries + keys) * width * width * 2 + algebra::attention_macs(queries, keys, width, width)))
}

fn multi_head_attention(site: &mut Site) -> Inferred {
    let (query, key) = (site.shape("query")?, site.shape("key")?);
    site.set_product(Product { shape: query[..].into(), macs: self_contained_attention(query, key)? })?;
    if site.is_true("need_weights")? {
        let ((batch, queries, _), (_, keys, _)) = (matrices(query)?, matrices(key)?);
        let heads = if site.is_true("average_attn_weights")? { &[][..] } else { &[site.length("num_head")] };
        site.set_shape(1, &joined(&[batch, heads, &[queries.clone(), keys.clone()]]))?;
    } else {
        site.set(1, Type::Opaque("undefined".into()));
    }
    Ok(())
}

fn encoder_layer(site: &mut Site) -> Inferred {
    let source = site.shape(0)?;
    let hidden = site.shape("ffn_weight_1")?.first().cloned().unwrap_or_default();
    let macs = self_contained_attention(source, source)? + source.iter().product::<Dim>() * hidden * 2;
    site.set_product(Product { shape: source[..].into(), macs })
}

/// The shapes of the hidden state and, for an LSTM, the cell state, which also give the outputs their element type.
fn states<'a>(site: &mut Site<'a, '_>) -> Inferred<Vec<&'a [Dim]>> {
    let given = site.required("hx")?;
    let states = given.items().unwrap_or(std::slice::from_ref(given));
    let dtype = site.dtype(0).or_else(|| states.first()?.ty.dtype());
    (0..site.output_count()).for_each(|slot| site.set_dtype(slot, dtype));
    Some(states.iter().map(Fact::shape).collect::<Inferred<Vec<_>>>()?)
        .filter(|states| !states.is_empty())
        .ok_or(UNKNOWN_ARGUMENT)
}

/// The cost of one step of one layer in one direction, for one sample.
fn step_macs(site: &Site, width: &Dim, states: &[&[Dim]]) -> Dim {
    let gates =
        [("lstm", 4), ("gru", 3)].iter().find(|(kind, _)| family(site).contains(kind)).map_or(1, |&(_, gates)| gates);
    let [hidden, cell] = [0, states.len() - 1].map(|state| states[state].last().cloned().unwrap_or_default());
    let projection = if hidden == cell { Dim::ZERO } else { &hidden * &cell };
    cell * gates * (width + hidden) + projection
}

fn recurrent(site: &mut Site) -> Inferred {
    let (states, input) = (states(site)?, site.shape(0)?);
    let (width, steps) = input.split_last().ok_or(UNKNOWN_ARGUMENT)?;
    let directions = 1 + i64::from(site.is_true("bidirectional")?);
    let output = states[0].last().cloned().unwrap_or_default() * directions;
    let layers = step_macs(site, width, &states) + step_macs(site, &output, &states) * (site.length("num_layers") - 1);
    site.set_product(Product {
        shape: joined(&[steps, &[output]]),
        macs: steps.iter().product::<Dim>() * layers * directions,
    })?;
    states.iter().enumerate().try_for_each(|(state, shape)| site.set_shape(state + 1, shape))
}

fn recurrent_cell(site: &mut Site) -> Inferred {
    let (states, input) = (states(site)?, site.shape(0)?);
    let (width, batch) = input.split_last().ok_or(UNKNOWN_ARGUMENT)?;
    site.set_macs(batch.iter().product::<Dim>() * step_macs(site, width, &states));
    site.set_all(states[0])
}
