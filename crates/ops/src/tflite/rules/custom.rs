//! The custom operators of LiteRT and MediaPipe. Of any other, not even the cost is known.

use opscope_ir::{Dim, Kind, Reduction, Unary};

use super::{layers, lists, option};
use crate::{
    Definition,
    settings::{Convolution, Transposed},
    shapes::{Halt, Inferred, Site, algebra::Dims, require, rules},
};

pub fn define(name: &str) -> Option<Definition> {
    Some(match name {
        "TFLite_Detection_PostProcess" => Definition::other(detect),
        "AudioSpectrogram" => Definition::other(spectrogram),
        "Mfcc" => Definition::other(|site| {
            let [channels, frames, _] = site.ranked(0)?;
            site.set_shape(0, &[channels, frames, option(site, "dct_coefficient_count").into()])
        }),
        "NumericVerify" => Definition::other(rules::unchanged),
        "Convolution2DTransposeBias" => Definition::reading(Kind::Convolution, |site| {
            let [outputs, height, width, inputs] = site.ranked(1)?;
            let settings = layers::convolution(site, Dims::from_iter([inputs, outputs, height, width]));
            Ok(Convolution { transposed: Some(Transposed::default()), ..settings }.into())
        }),
        "MaxPoolingWithArgmax2D" => Definition::reading(Kind::Pool(Reduction::Max), layers::pool),
        "FlexErf" => Definition::of(Kind::Unary(Unary::Erf)),
        "MaxUnpooling2D" | "CIRCULAR_BUFFER" => Definition::other(moves_elements),
        _ if let Some(action) = name.trim_start_matches("Flex").strip_prefix("TensorList") => {
            Definition::other(lists::rule(action).unwrap_or(moves_elements))
        }
        _ => return None,
    })
}

/// It multiplies nothing, and its shapes are the stored ones.
fn moves_elements(_: &mut Site) -> Inferred {
    Err(Halt::unknown("the operator has no rule for its shapes"))
}

fn detect(site: &mut Site) -> Inferred {
    let count = Dim::from(site.required_int("max_detections")?) * site.required_int("max_classes_per_detection")?;
    let list = [Dim::ONE, count.clone()];
    site.set_each(&[&[Dim::ONE, count, 4.into()][..], &list, &list, &[Dim::ONE]])
}

fn spectrogram(site: &mut Site) -> Inferred {
    let [samples, channels] = site.ranked(0)?;
    let (window, stride) = (option(site, "window_size"), option(site, "stride"));
    require!((2..1 << 30).contains(&window) && stride > 0, "it has a window of {window} and a stride of {stride}");
    let bins = (window as u64).next_power_of_two() as i64 / 2 + 1;
    site.set_shape(0, &[channels, ((samples - window).floor_div(stride) + 1).max(0), bins.into()])
}
