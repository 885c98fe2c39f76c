//! The arguments that lay measurements over a picture or the viewer.

use std::path::PathBuf;

use clap::ValueHint;

use crate::OverlayOptions;

#[derive(clap::Args)]
pub struct OverlayArgs {
    /// Colour by macs, parameters, memory, a column of --data, or a profile's time
    #[arg(long, alias = "colour-by", value_name = "COLUMN", help_heading = "Overlays")]
    color_by: Option<String>,
    /// A CSV or JSON table keyed by node name, or a profile of onnxruntime or PyTorch
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath, help_heading = "Overlays")]
    data: Option<PathBuf>,
    /// Give statistics of a run's values, and name the first infinity and NaN
    #[arg(long, value_name = "RUN.npz", value_hint = ValueHint::FilePath, help_heading = "Overlays")]
    values: Option<PathBuf>,
}

impl OverlayArgs {
    pub fn options(&self) -> OverlayOptions {
        let options = self.color_by.iter().fold(OverlayOptions::new(), OverlayOptions::color_by);
        let options = self.data.iter().fold(options, OverlayOptions::data);
        self.values.iter().fold(options, OverlayOptions::values)
    }
}
