//! QONNX: quantizers of any width, as Brevitas exports them for FINN and hls4ml.

use opscope_ir::{Activation, Kind, Reduction};

use super::{convolution, products};
use crate::{
    Definition,
    settings::{Layout, Settings},
    shapes::{
        Inferred, Site,
        algebra::{self, Padding, Window},
        element::OWN,
        rules,
    },
};

pub const DOMAINS: [&str; 3] = ["finn.custom_op.general", "onnx.brevitas", "qonnx.custom_op.general"];

pub fn define(name: &str) -> Option<Definition> {
    Some(match name {
        "BipolarQuant" | "FloatQuant" | "IntQuant" | "Quant" | "Trunc" => {
            Definition::of(Kind::FakeQuantize).quantized()
        }
        "MultiThreshold" => Definition::of(Kind::Activation(Activation::Other)),
        "DebugMarker" => Definition::of(Kind::Identity).giving(OWN),
        "XnorPopcountMatMul" => Definition::reading(Kind::MatMul, products::matmul),
        "MaxPoolNHWC" => Definition::reading(Kind::Pool(Reduction::Max), convolution::pool),
        "QuantAvgPool2d" => Definition::reading(Kind::Pool(Reduction::Mean), |site| {
            let window = window(site.required_int("kernel")?, site.int("stride").unwrap_or(1), 1, (0, 0));
            let layout =
                if site.text("data_layout") == Some("NHWC") { Layout::ChannelsLast } else { Layout::ChannelsFirst };
            Ok(Settings::Pool { windows: [window.clone(), window].into(), layout })
        }),
        "Im2Col" => Definition::other(patches),
        _ => return None,
    })
}

fn window(kernel: i64, stride: i64, dilation: i64, (before, after): (i64, i64)) -> Window {
    Window { kernel: kernel.into(), stride, dilation, padding: Padding::Explicit(before, after), ceil: false }
}

/// Each place of the window becomes a row of all that it covers, with the channels last.
fn patches(site: &mut Site) -> Inferred {
    let at =
        |name, index: usize, default| site.ints(name).and_then(|values| values.get(index).copied()).unwrap_or(default);
    let windows = [0, 1].map(|axis| {
        let pads = (at("pad_amount", axis, 0), at("pad_amount", axis + 2, 0));
        window(at("kernel_size", axis, 1), at("stride", axis, 1), at("dilations", axis, 1), pads)
    });
    let mut shape = algebra::pool(&rules::image(site, 0, Layout::ChannelsLast, Some(2))?, &windows)?;
    shape[1] = &shape[1] * &windows[0].kernel * &windows[1].kernel;
    rules::set_image(site, shape, Layout::ChannelsLast)
}
