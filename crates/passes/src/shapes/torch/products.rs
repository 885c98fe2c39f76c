//! Matrix products, attention and recurrent layers.

use opscope_ir::{DType, Dim, Shape, Type};

use super::{
    Call, Recipe,
    call::{UNKNOWN_ARGUMENT, shape_of},
    element::{Element::*, SAME},
    spatial,
};
use crate::shapes::{
    Halt,
    algebra::{self, Dims, Listed, Product, joined},
    rule::{Inferred, require},
};

pub fn recipe(name: &str) -> Option<Recipe> {
    Some(match name.strip_prefix("quantized_").unwrap_or(name) {
        "linear" | "mkldnn_linear" => (&[Weighted(1)], |call| linear(call, &call.shape(1)?)),
        "bmm" | "dot" | "linalg_matmul" | "matmul" | "mm" | "mv" | "scaled_mm" | "vdot" => {
            (&[Weighted(1)], |call| multiply(call, 0))
        }
        "int_mm" => (&[Is(DType::Int32)], |call| multiply(call, 0)),
        "addmm" | "addmm_activation" | "addmv" | "baddbmm" => (&[Weighted(1)], |call| multiply(call, 1)),
        "addbmm" => (SAME, |call| contract(call, "bij,bjk->ik", 1..3)),
        "ger" | "outer" => (&[Promoted(0, 1)], |call| contract(call, "i,j->ij", 0..2)),
        "bilinear" => (SAME, bilinear),
        "einsum" => (&[Like(1)], einsum),
        "tensordot" => (SAME, tensordot),
        "scaled_dot_product_attention"
        | "scaled_dot_product_attention_math"
        | "scaled_dot_product_cudnn_attention"
        | "scaled_dot_product_efficient_attention"
        | "scaled_dot_product_flash_attention"
        | "scaled_dot_product_flash_attention_for_cpu" => (&[Weighted(1), Requested], attention),
        "native_multi_head_attention" => (&[Weighted(5)], multi_head_attention),
        "transformer_encoder_layer_fwd" => (&[Weighted(3)], encoder_layer),
        "gru" | "lstm" | "rnn_relu" | "rnn_tanh" => (&[], recurrent),
        "gru_cell" | "lstm_cell" | "rnn_relu_cell" | "rnn_tanh_cell" => (&[], recurrent_cell),
        _ => return None,
    })
}

pub fn quantized(name: &str) -> Option<Recipe> {
    let is_dynamic = name.contains("dynamic");
    let elements: &[_] = if is_dynamic { &[Is(DType::Float32)] } else { SAME };
    match name {
        _ if name.contains("pack") => Some((&[], |_| Ok(()))),
        _ if name.starts_with("linear") => Some((elements, |call| linear(call, &call.shape(1)?))),
        _ if name.starts_with("conv") => Some((elements, |call| spatial::convolve(call, &call.shape(1)?))),
        _ => None,
    }
}

/// The weight is `[outputs, inputs]`.
fn linear(call: &mut Call, weight: &[Dim]) -> Inferred {
    call.give_product(algebra::matmul(&call.shape(0)?, &weight.iter().rev().cloned().collect::<Dims>())?)
}

fn multiply(call: &mut Call, first: usize) -> Inferred {
    call.give_product(algebra::matmul(&call.shape(first)?, &call.shape(first + 1)?)?)
}

fn contract(call: &mut Call, equation: &str, operands: std::ops::Range<usize>) -> Inferred {
    let shapes = operands.map(|position| call.shape(position)).collect::<Inferred<Vec<_>>>()?;
    call.give_product(algebra::einsum(equation, &shapes.iter().map(|shape| &**shape).collect::<Vec<_>>())?)
}

fn einsum(call: &mut Call) -> Inferred {
    let shapes = call.shapes("tensors")?;
    // Whether integers widen depends on how the sums are arranged.
    if call.site.output(0).is_some_and(|output| output.ty.dtype().is_some_and(|dtype| !dtype.is_float())) {
        call.declare_outputs(&[Requested]);
    }
    call.give_product(algebra::einsum(
        &call.text("equation")?,
        &shapes.iter().map(|shape| &**shape).collect::<Vec<_>>(),
    )?)
}

fn bilinear(call: &mut Call) -> Inferred {
    let (input, weight) = (call.shape(0)?, call.shape("weight")?);
    require!(
        !input.is_empty() && weight.len() == 3,
        "a weight of shape {} does not fit {}",
        Listed(&weight),
        Listed(&input)
    );
    call.give_product(Product::summing(joined(&[&input[..input.len() - 1], &weight[..1]]), &(&weight[1] * &weight[2])))
}

fn tensordot(call: &mut Call) -> Inferred {
    let (left, right) = (call.shape(0)?, call.shape(1)?);
    let (summed, paired) = (algebra::axes(&call.ints(2)?, left.len())?, algebra::axes(&call.ints(3)?, right.len())?);
    let shape = joined(&[&algebra::reduce(&left, &summed, false), &algebra::reduce(&right, &paired, false)]);
    call.give_product(Product::summing(shape, &summed.iter().map(|&axis| &left[axis]).product()))
}

/// The leading axes and the last two.
fn matrices(shape: &[Dim]) -> Inferred<(&[Dim], &Dim, &Dim)> {
    let [batch @ .., rows, columns] = shape else {
        return Err(Halt::Conflict(format!("{} has too few axes", Listed(shape))));
    };
    Ok((batch, rows, columns))
}

pub fn attention(call: &mut Call) -> Inferred {
    let (query, key, value) = (call.shape(0)?, call.shape(1)?, call.shape(2)?);
    let ((batch, queries, width), (key_batch, keys, _), (.., value_width)) =
        (matrices(&query)?, matrices(&key)?, matrices(&value)?);
    // Grouped queries have more heads than the keys.
    let batch = algebra::broadcast(batch, key_batch).unwrap_or_else(|_| batch.into());
    let macs = algebra::attention_macs(&(batch.iter().product::<Dim>() * queries), keys, width, value_width);
    call.give_product(Product { shape: joined(&[&batch, &[queries.clone(), value_width.clone()]]), macs })
}

/// The four projections and attention itself, for inputs of shape `[batch, length, width]`.
fn self_contained_attention(query: &[Dim], key: &[Dim]) -> Inferred<Dim> {
    let ((batch, queries, width), (_, keys, _)) = (matrices(query)?, matrices(key)?);
    Ok(batch.iter().product::<Dim>()
        * ((queries + keys) * width * width * 2 + algebra::attention_macs(queries, keys, width, width)))
}

fn multi_head_attention(call: &mut Call) -> Inferred {
    let (query, key) = (call.shape("query")?, call.shape("key")?);
    call.give_product(Product { shape: query[..].into(), macs: self_contained_attention(&query, &key)? })?;
    if call.flag("need_weights")? {
        let ((batch, queries, _), (_, keys, _)) = (matrices(&query)?, matrices(&key)?);
        let heads = if call.flag("average_attn_weights")? { &[][..] } else { &[call.dim("num_head")] };
        call.site.set_shape(1, &joined(&[batch, heads, &[queries.clone(), keys.clone()]]))?;
    } else {
        call.site.set(1, Type::Opaque("undefined".into()));
    }
    Ok(())
}

fn encoder_layer(call: &mut Call) -> Inferred {
    let source = call.shape(0)?;
    let hidden = call.shape("ffn_weight_1")?.first().cloned().unwrap_or_default();
    let macs = self_contained_attention(&source, &source)? + source.iter().product::<Dim>() * hidden * 2;
    call.give_product(Product { shape: source[..].into(), macs })
}

/// The shapes of the hidden state and, for an LSTM, the cell state, which also give the outputs their element type.
fn states(call: &mut Call) -> Inferred<Vec<Shape>> {
    let given = call.fact("hx")?;
    let states = given.items().unwrap_or(std::slice::from_ref(&given));
    let dtype = call.dtype(0).or_else(|| states.first()?.ty.dtype());
    (0..call.site.output_count()).for_each(|slot| call.site.set_dtype(slot, dtype));
    Some(states.iter().map(shape_of).collect::<Inferred<Vec<_>>>()?)
        .filter(|states| !states.is_empty())
        .ok_or(UNKNOWN_ARGUMENT)
}

/// The cost of one step of one layer in one direction, for one sample.
fn step_macs(call: &Call, width: &Dim, states: &[Shape]) -> Dim {
    let gates =
        [("lstm", 4), ("gru", 3)].iter().find(|(kind, _)| call.name().contains(kind)).map_or(1, |&(_, gates)| gates);
    let [hidden, cell] = [0, states.len() - 1].map(|state| states[state].last().cloned().unwrap_or_default());
    let projection = if hidden == cell { Dim::ZERO } else { &hidden * &cell };
    cell * gates * (width + hidden) + projection
}

fn recurrent(call: &mut Call) -> Inferred {
    let (states, input) = (states(call)?, call.shape(0)?);
    let (width, steps) = input.split_last().ok_or(UNKNOWN_ARGUMENT)?;
    let directions = 1 + i64::from(call.flag("bidirectional")?);
    let output = states[0].last().cloned().unwrap_or_default() * directions;
    let layers = step_macs(call, width, &states) + step_macs(call, &output, &states) * (call.dim("num_layers") - 1);
    call.give_product(Product {
        shape: joined(&[steps, &[output]]),
        macs: steps.iter().product::<Dim>() * layers * directions,
    })?;
    states.iter().enumerate().try_for_each(|(state, shape)| call.site.set_shape(state + 1, shape))
}

fn recurrent_cell(call: &mut Call) -> Inferred {
    let (states, input) = (states(call)?, call.shape(0)?);
    let (width, batch) = input.split_last().ok_or(UNKNOWN_ARGUMENT)?;
    call.site.set_macs(batch.iter().product::<Dim>() * step_macs(call, width, &states));
    call.give(&states[0])
}
