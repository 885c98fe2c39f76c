//! Convolutions, pools, resampling and borders.

use opscope_ir::{Dim, Kind, Reduction};

use crate::{
    Definition,
    coreml::{
        arguments::{integer, list, sized_list},
        rules::{self as common, last_axes},
    },
    settings::{Convolution, Cut, Layout, Settings, Transposed, Windows},
    shapes::{
        Inferred, Key, Site,
        algebra::{self, Dims, Padding, Window},
    },
};

const LAYOUT: Layout = Layout::AnyBatch;

pub fn define(name: &str, variant: &str) -> Option<Definition> {
    let pooling = Kind::Pool(match variant {
        "MAX" => Reduction::Max,
        "AVERAGE" => Reduction::Mean,
        _ => Reduction::Other,
    });
    Some(match name {
        "convolution" => Definition::reading(Kind::Convolution, |site| {
            let windows = planar_windows(site, "ConvolutionPaddingType")?;
            convolution(site, windows, integer(site, "kernelChannels").into())
        }),
        "convolution3d" => Definition::reading(Kind::Convolution, |site| {
            let groups = if site.flag("isDeconvolution") { 1 } else { integer(site, "nGroups").max(1) };
            convolution(site, cubic_windows(site), Dim::from(integer(site, "inputChannels")).floor_div(groups))
        }),
        "pooling" => Definition::reading(pooling, |site| match site.flag("globalPooling") {
            true => Ok(resize([Dim::ONE; 2])),
            false => Ok(Settings::Pool { windows: planar_windows(site, "PoolingPaddingType")?, layout: LAYOUT }),
        }),
        "pooling3d" => {
            Definition::reading(pooling, |site| Ok(Settings::Pool { windows: cubic_windows(site), layout: LAYOUT }))
        }
        "globalPooling3d" => Definition::reading(pooling, |_| Ok(resize([Dim::ONE; 3]))),
        "upsample" => Definition::reading(Kind::Resize, |site| {
            let ((_, [height, width]), whole) = (last_axes(site, 0)?, sized_list(site, "scalingFactor", 2, 1)?);
            Ok(resize(match site.attribute("fractionalScalingFactor").and_then(|factors| factors.as_floats()) {
                Some(&[down, across]) => [algebra::scaled(height, down), algebra::scaled(width, across)],
                _ => [height * whole[0], width * whole[1]],
            }))
        }),
        "resizeBilinear" => Definition::reading(Kind::Resize, |site| {
            Ok(resize(sized_list(site, "targetSize", 2, 1)?.into_iter().map(Dim::from)))
        }),
        "cropResize" => Definition::other(|site| {
            let ([_, batch, channels, _, _], [regions, _, numbers, _, _]) = (site.ranked(0)?, site.ranked(1)?);
            // A fifth number picks the region's image.
            let batch = numbers.fixed().map_or(Dim::UNKNOWN, |numbers| if numbers == 5 { Dim::ONE } else { batch });
            let size = sized_list(site, "targetSize", 2, 1)?;
            site.set_shape(0, &[regions, batch, channels, size[0].into(), size[1].into()])
        }),
        "padding" => Definition::reading(Kind::Pad, |site| common::pad(&list(site, "paddingAmounts")?)),
        "crop" => Definition::reading(Kind::Slice, crop),
        "reorganizeData" => Definition::other(|site| {
            common::move_blocks(site, integer(site, "blockSize"), site.text("mode") == Some("SPACE_TO_DEPTH"))
        }),
        _ => return None,
    })
}

fn resize(lengths: impl IntoIterator<Item = Dim>) -> Settings {
    Settings::Resize { lengths: lengths.into_iter().collect(), layout: LAYOUT }
}

fn planar_windows(site: &Site, padding_attribute: &str) -> Inferred<Windows> {
    let (kernel, strides) = (sized_list(site, "kernelSize", 2, 3)?, sized_list(site, "stride", 2, 1)?);
    let dilations = sized_list(site, "dilationFactor", 2, 1)?;
    let window = |axis: usize| {
        let dilation = if site.flag("isDeconvolution") { 1 } else { dilations[axis] };
        let same = Window {
            kernel: kernel[axis].into(),
            stride: strides[axis],
            dilation,
            padding: Padding::Same,
            ceil: false,
        };
        Ok(match site.text(padding_attribute) {
            Some("same") => same,
            Some("includeLastPixel") => {
                let amount = sized_list(site, "paddingAmounts", 2, 0)?[axis];
                common::rounded_up(Window { padding: Padding::Explicit(amount, amount), ..same })
            }
            _ => {
                let amounts = sized_list(site, "paddingAmounts", 4, 0)?;
                Window { padding: Padding::Explicit(amounts[2 * axis], amounts[2 * axis + 1]), ..same }
            }
        })
    };
    (0..2).map(window).collect()
}

fn cubic_windows(site: &Site) -> Windows {
    let window = |[axis, before, after]: [&str; 3]| {
        let number = |start: &str, end: &str| integer(site, &format!("{start}{end}"));
        let padding = match site.text("paddingType") {
            Some("SAME") => Padding::Same,
            Some("VALID") => Padding::Explicit(0, 0),
            _ => Padding::Explicit(number("customPadding", before), number("customPadding", after)),
        };
        let (kernel, dilation) = (number("kernel", axis).into(), number("dilation", axis).max(1));
        Window { kernel, stride: number("stride", axis), dilation, padding, ceil: false }
    };
    [["Depth", "Front", "Back"], ["Height", "Top", "Bottom"], ["Width", "Left", "Right"]]
        .into_iter()
        .map(window)
        .collect()
}

/// The settings give the weight's shape, since it may be packed or computed.
fn convolution(site: &Site, windows: Windows, kernel_channels: Dim) -> Inferred<Settings> {
    let (outputs, groups) = (Dim::from(integer(site, "outputChannels")), integer(site, "nGroups").max(1));
    let (channels, transposed) = if site.flag("isDeconvolution") {
        let mut output_lengths = list(site, "outputShape")?;
        if output_lengths.is_empty() && windows.iter().any(|window| matches!(window.padding, Padding::Same)) {
            output_lengths = common::multiplied_lengths(site, &windows)?;
        }
        ([kernel_channels, outputs.floor_div(groups)], Some(Transposed { output_lengths, ..Transposed::default() }))
    } else {
        ([outputs, kernel_channels], None)
    };
    let filter: Dims = channels.into_iter().chain(windows.iter().map(|window| window.kernel.clone())).collect();
    let bias = "bias".position(site).filter(|&slot| site.dtype(slot).is_some_and(|dtype| dtype.is_float()));
    Ok(Convolution { input: 0, bias, filter, windows, groups, layout: LAYOUT, transposed }.into())
}

/// By amounts, or to the size of a second input.
fn crop(site: &Site) -> Inferred<Settings> {
    let (amounts, offsets) = (sized_list(site, "cropAmounts", 4, 0)?, sized_list(site, "offset", 2, 0)?);
    let cut = |axis: usize| {
        let (start, end) = match site.has(1) {
            true => (offsets[axis], &last_axes::<2>(site, 1)?.1[axis] + offsets[axis]),
            false => (amounts[2 * axis], &last_axes::<2>(site, 0)?.1[axis] - amounts[2 * axis + 1]),
        };
        Ok(Cut { axis: axis as i64 - 2, start: start.into(), end, step: Dim::ONE, drops_axis: false })
    };
    Ok(Settings::Slice { cuts: (0..2).map(cut).collect::<Inferred<_>>()? })
}
