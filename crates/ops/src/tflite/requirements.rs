//! What LiteRT's kernels refuse, though it does not bear on the shapes of their results.

use opscope_ir::{DType, Dim, ValueId};

use super::rules::batch_axes;
use crate::shapes::{
    Halt, Inferred, Site,
    algebra::{Listed, unify},
    require,
};

pub fn check(site: &Site) -> Inferred {
    match site.name() {
        "QUANTIZE" => quantize(site),
        "DEQUANTIZE" if let Some(from @ (DType::Float32 | DType::Int32)) = site.dtype(0) => {
            Err(Halt::Conflict(format!("it cannot dequantize {from}")))
        }
        "CONV_2D" | "FULLY_CONNECTED" => scaled_filter(site, 0, false),
        "DEPTHWISE_CONV_2D" => scaled_filter(site, 0, true),
        "TRANSPOSE_CONV" => scaled_filter(site, 2, true),
        "GATHER" => leading_axes_agree(site, batch_axes(site)?),
        "SELECT" if site.shape(0)?.len() == 1 && site.shape(0)?[0] != Dim::ONE => leading_axes_agree(site, 1),
        "SEGMENT_SUM" | "NON_MAX_SUPPRESSION_V4" | "NON_MAX_SUPPRESSION_V5" => leading_axes_agree(site, 1),
        name if name.starts_with("UNSORTED_SEGMENT_") => leading_axes_agree(site, site.shape(1)?.len()),
        "TFLite_Detection_PostProcess" => {
            let [batch, ..] = site.ranked::<3>(0)?;
            require!(unify(&batch, &Dim::ONE).is_some(), "it takes a batch of 1, not {batch}");
            leading_axes_agree(site, 2)
        }
        "REVERSE_SEQUENCE" => {
            let (batch, [lengths]) = (site.shape(0)?.get(site.int("batch_dim").unwrap_or(0) as usize), site.ranked(1)?);
            let batch = batch.unwrap_or(&lengths);
            require!(unify(batch, &lengths).is_some(), "{lengths} lengths do not fit a batch of {batch}");
            Ok(())
        }
        _ => Ok(()),
    }
}

/// Those of the first two inputs.
fn leading_axes_agree(site: &Site, count: usize) -> Inferred {
    let (a, b) = (site.shape(0)?, site.shape(1)?);
    let agree = a.iter().zip(b).take(count).all(|(a, b)| unify(a, b).is_some());
    require!(agree, "the shapes {} and {} differ in their leading axes", Listed(a), Listed(b));
    Ok(())
}

fn quantize(site: &Site) -> Inferred {
    let Some(to) = site.stored_dtype(0) else { return Ok(()) };
    require!(!to.is_float() || to.bits() <= 8, "its result is {to}, but must hold codes");
    require!(!lacks_scales(site, site.node.output(0)), "its {to} result has no scale");
    Ok(())
}

/// Some kernels for float inputs run without the scales of their filter.
fn scaled_filter(site: &Site, input: usize, needs_scales_for_floats: bool) -> Inferred {
    let Some((data, filter)) = site.dtype(input).zip(site.dtype(1)) else { return Ok(()) };
    require!(!data.is_integer() || filter != DType::Float32, "its input is {data}, but its filter is {filter}");
    let needs_scales = filter.is_integer() && (data.is_integer() || needs_scales_for_floats);
    require!(!needs_scales || !lacks_scales(site, site.node.input(1)), "its {filter} filter has no scales");
    Ok(())
}

/// A copy in Netron's JSON has no place for any.
fn lacks_scales(site: &Site, value: Option<ValueId>) -> bool {
    let holds_scales = site.model.metadata.format == "tflite" || site.model.quantizations().next().is_some();
    holds_scales && value.is_some_and(|value| site.model.quantization(value).is_none())
}
