//! Standard operators in other memory layouts, as optimizers save them.

use opscope_ir::{Kind, Normalization};

use super::{convolution, microsoft, standard};
use crate::{
    Definition,
    settings::Layout,
    shapes::{Inferred, Site, algebra::Dims, require, rules},
};

/// `com.microsoft.nchwc`: shapes are channels first, with the channels padded to whole blocks.
pub fn blocked(name: &str) -> Option<Definition> {
    Some(match name {
        "AveragePool" | "Conv" | "GlobalAveragePool" | "GlobalMaxPool" | "MaxPool" => standard(name)?,
        "ReorderInput" => Definition::own(Kind::Transpose, into_blocks),
        "ReorderOutput" => Definition::own(Kind::Transpose, |site| {
            let mut shape = rules::image(site, 0, Layout::ChannelsFirst, None)?;
            shape[1] = site.required_int("channels")?.into();
            rules::set_image(site, shape, convolution::layout(site))
        }),
        "Upsample" => Definition::own(Kind::Resize, |site| {
            let (input, scales) = (site.shape(0)?, site.ints("scales").unwrap_or_default());
            require!(scales.len() == input.len(), "{} scales do not fit {} axes", scales.len(), input.len());
            site.set_shape(0, &input.iter().zip(scales).map(|(length, &scale)| length * scale).collect::<Dims>())
        }),
        _ => return None,
    })
}

/// A block has 8 or 16 channels, as the processor has it. Where that matters, the length gets a name.
fn into_blocks(site: &mut Site) -> Inferred {
    let mut shape = rules::image(site, 0, convolution::layout(site), None)?;
    let [narrow, wide] = [8, 16].map(|block| shape[1].ceil_div(block) * block);
    shape[1] = if narrow == wide { wide } else { site.symbols.fresh("padded_channels") };
    site.set_shape(0, &shape)
}

/// `com.ms.internal.nhwc` and QONNX's `channels_last`.
pub fn channels_last(name: &str) -> Option<Definition> {
    Some(match name {
        "BatchNormalization" => {
            Definition::own(Kind::Normalization(Normalization::Batch), |site| site.copy_shape(0, 0))
        }
        "InstanceNormalization" => Definition::of(Kind::Normalization(Normalization::Instance)),
        "QLinearAveragePool" => microsoft::define(name)?,
        "AveragePool" | "Conv" | "ConvTranspose" | "GlobalAveragePool" | "GlobalLpPool" | "GlobalMaxPool" | "LRN"
        | "LpPool" | "MaxPool" | "QLinearConv" | "Resize" => standard(name)?,
        _ => return None,
    })
}
