//! The settings of an export. The `opscope` crate documents each.

use std::sync::Arc;

use opscope_render::{Direction, FallbackFonts, Theme};
use opscope_view::{Annotations, Layers, PageKind, dot::DotOptions, styles::ValuesOptions};

use crate::OverlayOptions;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Svg,
    Png,
    Pdf,
    Html,
    Layout,
    Dot,
    Netron,
    Hidet,
    Json,
    Onnx,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    Operators,
    Values,
    Expression,
}

/// Those that a format or style has no use for are passed over.
#[derive(Clone, Debug, Default)]
pub struct ExportOptions {
    pub flat: bool,
    pub depth: Option<u32>,
    pub expand: Vec<String>,
    pub collapse: Vec<String>,
    pub unroll: bool,
    pub scope: Option<String>,
    pub around: Option<String>,
    pub radius: Option<u32>,
    pub hide: Vec<String>,
    pub direction: Direction,
    pub theme: Theme,
    pub width: Option<u32>,
    pub page: Option<PageKind>,
    pub annotations: Annotations,
    /// Without one, DOT draws tensor expressions as such.
    pub style: Option<Style>,
    pub values: ValuesOptions,
    pub cuts: Vec<String>,
    pub dot: DotOptions,
    pub infer_shapes: bool,
    pub checksums: bool,
    pub fallback_fonts: Option<FallbackFonts>,
    pub overlay: OverlayOptions,
    /// What the overlay's files hold, once they are read.
    pub layers: Arc<Layers>,
}
