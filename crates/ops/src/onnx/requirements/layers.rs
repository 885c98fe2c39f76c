//! Convolutions, recurrent layers, normalizations and quantizers.

use opscope_ir::{DType, Dim};

use super::{divides, has_shape, port, stretches_to};
use crate::{
    onnx::{dtype, element_type},
    shapes::{
        Inferred, Site,
        algebra::{self, Dims, Listed, joined, unify},
        require,
    },
};

pub fn check(site: &Site) -> Inferred {
    match site.name() {
        "Conv" | "ConvInteger" => convolution(site, 1),
        "QLinearConv" => convolution(site, 3),
        "ConvTranspose" => transposed(site),
        "DeformConv" => convolution(site, 1).and_then(|()| deformation(site)),
        "CausalConvWithState" => {
            let ([batch, channels, _], [_, _, kernel]) = (site.ranked(0)?, site.ranked(1)?);
            has_shape(site, 3, &[batch, channels, (kernel - 1) * site.int("dilation").unwrap_or(1)])
        }
        "AveragePool" | "LpPool" | "MaxPool" => pool(site),
        "MaxUnpool" => {
            has_one_for_each(site, site.shape(0)?.len().saturating_sub(2), &[("kernel_shape", 1)])?;
            has_shape(site, 1, site.shape(0)?)
        }
        "MatMulInteger" if let (Ok([_]), Ok([.., columns])) = (site.shape(3), site.shape(1)) => {
            stretches_to(site, 3, std::slice::from_ref(columns))
        }
        "RNN" => recurrent(site, 1),
        "GRU" => recurrent(site, 3),
        "LSTM" => recurrent(site, 4),
        "BatchNormalization" if site.opset() >= 14 => {
            let (outputs, needed) = (site.output_count(), if site.flag("training_mode") { 3 } else { 1 });
            require!(outputs == needed, "it has {outputs} outputs, but its training_mode gives {needed}");
            Ok(())
        }
        "GroupNormalization" => groups(site),
        "LayerNormalization" | "RMSNormalization" | "SimplifiedLayerNormalization" => {
            let input = site.shape(0)?;
            algebra::axis(site.int("axis").unwrap_or(-1), input.len())?;
            if site.name() == "LayerNormalization" && site.output_count() > 1 {
                let code = site.int("stash_type").unwrap_or(1);
                require!(dtype(code).is_some_and(DType::is_float), "stash_type is {code}, which is no float type");
            }
            (1..3).try_for_each(|slot| stretches_to(site, slot, input))
        }
        "LpNormalization" => algebra::axis(site.int("axis").unwrap_or(-1), site.shape(0)?.len()).map(drop),
        "LRN" => {
            require!(site.required_int("size")? % 2 == 1, "size must be odd");
            Ok(())
        }
        "PRelu" => algebra::broadcast(site.shape(0)?, site.shape(1)?).map(drop),
        "DepthToSpace" => {
            let block = site.required_int("blocksize")?;
            divides(block.saturating_mul(block), &site.ranked::<4>(0)?[1], "the square of blocksize")
        }
        "SpaceToDepth" => site.ranked::<4>(0)?[2..]
            .iter()
            .try_for_each(|side| divides(site.required_int("blocksize")?, side, "blocksize")),
        "QuantizeLinear" | "DequantizeLinear" => scales(site),
        "DFT" if site.flag("onesided") => {
            let mut needed = Dims::from(site.shape(0)?);
            needed.last_mut().into_iter().for_each(|parts| *parts = (1 + i64::from(site.flag("inverse"))).into());
            has_shape(site, 0, &needed)
        }
        "BitCast" => {
            let Some((from, to)) = site.dtype(0).zip(site.attribute("to").and_then(element_type)) else {
                return Ok(());
            };
            require!(from.bits() == to.bits(), "{from} and {to} differ in width");
            Ok(())
        }
        _ => Ok(()),
    }
}

/// Each attribute that is there has so many numbers for each spatial axis.
fn has_one_for_each(site: &Site, axes: usize, attributes: &[(&str, usize)]) -> Inferred {
    for &(name, each) in attributes {
        let values = site.ints(name).unwrap_or_default();
        require!(values.is_empty() || values.len() == each * axes, "{name} {values:?} do not fit {axes} spatial axes");
    }
    Ok(())
}

fn pads_itself(site: &Site) -> bool {
    site.text("auto_pad").is_some_and(|mode| !matches!(mode, "" | "NOTSET"))
}

fn pool(site: &Site) -> Inferred {
    let (kernel, pads) = (site.ints("kernel_shape").unwrap_or_default(), site.ints("pads").unwrap_or_default());
    let fits = pads.iter().zip(kernel.iter().cycle()).all(|(pad, length)| pad < length);
    require!(fits || pads_itself(site), "pads {pads:?} must be smaller than the window {kernel:?}");
    Ok(())
}

pub fn convolution(site: &Site, weight: usize) -> Inferred {
    require!(!pads_itself(site) || site.ints("pads").is_none_or(<[_]>::is_empty), "it has both auto_pad and pads");
    let weight = site.shape(weight)?;
    let (kernel, stated) = (weight.get(2..).unwrap_or_default(), site.ints("kernel_shape").unwrap_or_default());
    let agree = stated.len() == kernel.len() && stated.iter().zip(kernel).all(|(&a, b)| unify(&a.into(), b).is_some());
    require!(stated.is_empty() || agree, "kernel_shape is {stated:?}, but the weight has shape {}", Listed(weight));
    weight.first().map_or(Ok(()), |channels| divides(site.int("group").unwrap_or(1), channels, "group"))
}

fn transposed(site: &Site) -> Inferred {
    convolution(site, 1)?;
    has_one_for_each(site, site.shape(1)?.len().saturating_sub(2), &[("output_padding", 1)])?;
    let step = |name, axis: usize| site.ints(name).and_then(|steps| steps.get(axis).copied()).unwrap_or(1);
    for (axis, &extra) in site.ints("output_padding").unwrap_or_default().iter().enumerate() {
        let bound = step("strides", axis).max(step("dilations", axis));
        require!(extra < bound, "output_padding holds {extra}, but must be less than the stride or dilation, {bound}");
    }
    let (stated, rank) = (site.ints("output_shape").unwrap_or_default(), site.shape(1)?.len());
    require!(
        [0, rank.saturating_sub(2), rank].contains(&stated.len()),
        "output_shape {stated:?} does not fit {rank} axes"
    );
    let stated = &stated[stated.len().saturating_sub(rank.saturating_sub(2))..];
    let lengths = site.shape(0)?.iter().zip(site.shape(1)?).skip(2);
    for (axis, (&wanted, (input, kernel))) in stated.iter().zip(lengths).enumerate() {
        let extra = site.ints("output_padding").and_then(|extras| extras.get(axis).copied()).unwrap_or(0);
        let longest = input * step("strides", axis) + (kernel - 1) * step("dilations", axis) + extra;
        let fits = longest.fixed().is_none_or(|longest| wanted <= longest);
        require!(fits, "output_shape holds {wanted}, but a length of {input} gives at most {longest}");
    }
    Ok(())
}

/// Each place of the window has an offset along each axis, and a mask.
fn deformation(site: &Site) -> Inferred {
    let (weight, result) = (site.shape(1)?, site.node.output(0).map(|value| site.fact(value)));
    let Some([batch, _, places @ ..]) = result.and_then(|result| result.ty.shape()) else { return Ok(()) };
    let taps = weight.iter().skip(2).product::<Dim>() * site.int("offset_group").unwrap_or(1);
    has_shape(site, 2, &joined(&[&[batch.clone(), &taps * places.len() as i64], places]))?;
    has_shape(site, 4, &joined(&[&[batch.clone(), taps], places]))
}

fn recurrent(site: &Site, gates: i64) -> Inferred {
    let directions = Dim::from(if site.text("direction") == Some("bidirectional") { 2 } else { 1 });
    require!(site.attribute("hidden_size").is_some(), "it has no hidden_size, which onnxruntime needs");
    let ([first, second, features], hidden) = (site.ranked(0)?, Dim::from(site.required_int("hidden_size")?));
    let (batch, rows) = (if site.flag("layout") { first } else { second }, &hidden * gates);
    let state = if site.flag("layout") { [&batch, &directions, &hidden] } else { [&directions, &batch, &hidden] };
    has_shape(site, 1, &[directions.clone(), rows.clone(), features])?;
    has_shape(site, 2, &[directions.clone(), rows.clone(), hidden.clone()])?;
    has_shape(site, 3, &[directions.clone(), rows * 2])?;
    has_shape(site, 4, std::slice::from_ref(&batch))?;
    (5..7).try_for_each(|slot| has_shape(site, slot, &state.map(Dim::clone)))?;
    has_shape(site, 7, &[directions, hidden * 3])
}

/// One scale in all, one for each index along the axis, or one for each block along it.
fn scales(site: &Site) -> Inferred {
    let (input, scale, block) = (site.shape(0)?, site.shape(1)?, site.int("block_size").unwrap_or(0));
    require!(block >= 0, "block_size holds {block}, but must be at least 0");
    if scale.len() <= 1 && scale.iter().all(|length| unify(length, &Dim::ONE).is_some()) {
        let zeros = site.shape(2).ok().and_then(|shape| shape.iter().product::<Dim>().fixed());
        require!(
            zeros.is_none_or(|count| count == 1) || scale.iter().any(|it| it.fixed().is_none()),
            "input {} needs one element, as the scale has",
            port(site, 2)
        );
        return Ok(());
    }
    let axis = algebra::axis(site.int("axis").unwrap_or(1), input.len())?;
    let needed = match block {
        0 => Dims::from(&input[axis..=axis]),
        _ => joined(&[&input[..axis], &[input[axis].ceil_div(block)], &input[axis + 1..]]),
    };
    (1..3).try_for_each(|slot| has_shape(site, slot, &needed))
}

/// From opset 21 there is a scale and a bias for each channel.
fn groups(site: &Site) -> Inferred {
    let input = site.shape(0)?;
    let channels = &input[algebra::axis(1, input.len())?];
    divides(site.required_int("num_groups")?, channels, "num_groups")?;
    for slot in (1..3).filter(|_| site.opset() >= 21) {
        let count: Dim = site.shape(slot)?.iter().product();
        let fits = count == Dim::ONE || unify(&count, channels).is_some();
        require!(fits, "input {} has {count} elements for {channels} channels", port(site, slot));
    }
    Ok(())
}
