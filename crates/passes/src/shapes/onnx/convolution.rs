//! Convolutions and pools.

use opscope_ir::{DType, Dim};
use smallvec::SmallVec;

use super::{INT32, SAME, check_same_type, dims};
use crate::shapes::{
    Halt,
    algebra::{self, Axes, Dims, Listed, Padding, Product, Window, joined},
    rule::{
        Element::{Is, Like},
        Inferred,
        Rule::{self, Costly, Plain},
        require,
    },
    site::Site,
};

pub fn rule(name: &str) -> Option<Rule> {
    Some(match name {
        "Conv" => Costly(SAME, |site| check_same_type(site, 0..3).and_then(|()| convolution(site, 1, Some(2)))),
        "ConvInteger" => Costly(INT32, |site| convolution(site, 1, None)),
        "QLinearConv" => Costly(&[Like(7)], |site| convolution(site, 3, Some(8))),
        "DeformConv" => Costly(SAME, |site| convolution(site, 1, Some(3))),
        "ConvTranspose" => Costly(SAME, transposed),
        "CausalConvWithState" => Costly(SAME, causal),
        "AveragePool" | "LpPool" => Plain(SAME, pool),
        "MaxPool" => Plain(&[Like(0), Is(DType::Int64)], pool),
        "GlobalAveragePool" | "GlobalLpPool" | "GlobalMaxPool" => Plain(SAME, global_pool),
        "MaxUnpool" => Plain(SAME, unpool),
        "MaxRoiPool" => Plain(SAME, |site| regions(site, &dims(site.ints("pooled_shape").unwrap_or_default()))),
        "RoiAlign" => Plain(SAME, |site| {
            regions(site, &["output_height", "output_width"].map(|name| site.int(name).unwrap_or(1).into()))
        }),
        "Col2Im" => Plain(SAME, columns_to_image),
        _ => return None,
    })
}

fn windows(site: &Site, kernel: &[Dim]) -> Inferred<SmallVec<[Window; 3]>> {
    let rank = kernel.len();
    let list = |name, count: usize| {
        let values = site.ints(name).unwrap_or_default();
        require!(values.is_empty() || values.len() == count, "{name} {values:?} do not fit {rank} spatial axes");
        Ok(values)
    };
    let (strides, dilations, pads) = (list("strides", rank)?, list("dilations", rank)?, list("pads", 2 * rank)?);
    let pad = |at: usize| pads.get(at).copied().unwrap_or(0);
    let window = |(axis, kernel): (usize, &Dim)| Window {
        kernel: kernel.clone(),
        stride: strides.get(axis).copied().unwrap_or(1),
        dilation: dilations.get(axis).copied().unwrap_or(1),
        padding: match site.text("auto_pad") {
            Some("SAME_UPPER" | "SAME_LOWER") => Padding::Same,
            Some("VALID") => Padding::Explicit(0, 0),
            _ => Padding::Explicit(pad(axis), pad(rank + axis)),
        },
        ceil: site.flag("ceil_mode"),
    };
    Ok(kernel.iter().enumerate().map(window).collect())
}

/// Whether the channels are the last axis, as in some of onnxruntime's operators.
fn channels_last(site: &Site) -> bool {
    site.flag("channels_last") || site.name().starts_with("Nhwc")
}

/// An input's shape with the channels second. If its rank is unknown, it is taken to be `rank`.
fn image(site: &Site, slot: usize, rank: Option<usize>) -> Inferred<Dims> {
    let mut dims: Dims = match (site.shape(slot), rank) {
        (Err(Halt::Unknown(_)), Some(rank)) => smallvec::smallvec![Dim::UNKNOWN; rank],
        (shape, _) => shape?.into(),
    };
    require!(dims.len() >= 2, "the shape {} lacks a batch or a channel axis", Listed(&dims));
    if channels_last(site) {
        dims[1..].rotate_right(1);
    }
    Ok(dims)
}

fn set_image(site: &mut Site, slot: usize, mut dims: Dims) -> Inferred {
    if channels_last(site) {
        dims[1..].rotate_left(1);
    }
    site.set_shape(slot, &dims)
}

/// The input and the weight, which has its channels last only in `NhwcConv`.
fn operands(site: &Site, weight_slot: usize) -> Inferred<(Dims, Dims)> {
    let mut weight: Dims = site.shape(weight_slot)?.into();
    require!(weight.len() > 2, "the weight's shape {} has no spatial axes", Listed(&weight));
    if site.name().starts_with("Nhwc") {
        weight[1..].rotate_right(1);
    }
    Ok((image(site, 0, Some(weight.len()))?, weight))
}

pub fn convolution(site: &mut Site, weight_slot: usize, bias_slot: Option<usize>) -> Inferred {
    let (input, weight) = operands(site, weight_slot)?;
    let groups = site.int("group").unwrap_or(1);
    let Product { shape, macs } = algebra::convolution(&input, &weight, &windows(site, &weight[2..])?, groups)?;
    if let Some([biases]) = bias_slot.and_then(|slot| site.shape(slot).ok()) {
        require!(algebra::unify(biases, &weight[0]).is_some(), "{biases} biases do not fit {} channels", weight[0]);
    }
    site.set_macs(macs);
    set_image(site, 0, shape)
}

fn transposed(site: &mut Site) -> Inferred {
    let (input, weight) = operands(site, 1)?;
    let (groups, extra) = (site.int("group").unwrap_or(1), site.ints("output_padding").unwrap_or_default());
    let mut product = algebra::transposed_convolution(&input, &weight, &windows(site, &weight[2..])?, groups, extra)?;
    // `output_shape` may also list the batch and the channels.
    let given = site.ints("output_shape").unwrap_or_default();
    product.shape[2..].iter_mut().rev().zip(given.iter().rev()).for_each(|(dim, &length)| *dim = length.into());
    site.set_product(product)
}

fn causal(site: &mut Site) -> Inferred {
    let ([batch, channels, length], [_, _, kernel]) = (site.ranked(0)?, site.ranked(1)?);
    site.set_shape(1, &[batch.clone(), channels.clone(), (&kernel - 1) * site.int("dilation").unwrap_or(1)])?;
    site.set_product(Product::summing([batch, channels, length].into_iter().collect(), &kernel))
}

pub fn pool(site: &mut Site) -> Inferred {
    let kernel = dims(site.ints("kernel_shape").unwrap_or_default());
    let input = image(site, 0, Some(kernel.len() + 2))?;
    require!(
        input.len() == kernel.len() + 2,
        "a kernel of {} does not fit the shape {}",
        Listed(&kernel),
        Listed(&input)
    );
    let pooled = algebra::pool(&input, &windows(site, &kernel)?)?;
    (0..site.output_count()).try_for_each(|slot| set_image(site, slot, pooled.clone()))
}

pub fn global_pool(site: &mut Site) -> Inferred {
    let input = image(site, 0, None)?;
    set_image(site, 0, algebra::reduce(&input, &(2..input.len()).collect::<Axes>(), true))
}

fn unpool(site: &mut Site) -> Inferred {
    if site.has(2) {
        return site.set_shape(0, &site.integers(2)?);
    }
    let kernel = dims(site.ints("kernel_shape").unwrap_or_default());
    let mut shape = image(site, 0, Some(kernel.len() + 2))?;
    for (dim, window) in shape[2..].iter_mut().zip(windows(site, &kernel)?) {
        *dim = window.covered(dim, 0)?;
    }
    site.set_shape(0, &shape)
}

fn regions(site: &mut Site, pooled: &[Dim]) -> Inferred {
    let ([_, channels, _, _], [count, _]) = (site.ranked(0)?, site.ranked(1)?);
    site.set_shape(0, &joined(&[&[count, channels], pooled]))
}

fn columns_to_image(site: &mut Site) -> Inferred {
    let ([batch, columns, _], image, block) = (site.ranked(0)?, site.integers(1)?, site.integers(2)?);
    site.set_shape(0, &joined(&[&[batch, columns.floor_div(block.iter().product::<Dim>())], &image]))
}
