//! See inside neural networks: draw, explain and lower computation graphs.
//!
//! ```no_run
//! let model = opscope::Model::open("resnet50.onnx")?;
//! println!("{}", model.info());
//! model.export("resnet50.svg", &opscope::ExportOptions::new())?;
//! # Ok::<(), opscope::Error>(())
//! ```

#![warn(missing_docs)]

pub mod build;
mod cli;
mod configuration;
mod diff;
mod disk;
mod edit;
mod error;
mod export;
mod extract;
mod fit;
mod fonts;
mod interrupt;
mod model;
mod open;
mod output;
mod overlay;
mod program;
mod progress;
mod remote;
mod schema;
mod terminal;
mod viewer;
mod weights;

pub use build::Builder;
pub use cli::run;
#[doc(hidden)]
pub use configuration::configuration;
pub use diff::{Diff, DiffOptions};
pub use edit::EditOptions;
pub use error::{Error, Result};
pub use export::{Annotation, Direction, ExportOptions, Exported, Format, Page, Style, Theme};
pub use extract::ExtractOptions;
pub use fit::{FitOptions, Optimizer};
#[doc(hidden)]
pub use interrupt::Interrupt;
pub use model::Model;
pub use open::OpenOptions;
pub use opscope_engine::{
    Check, Edited, Extracted, Finding, Fit, Info, Measurements, Neighbourhood, NodeTable, RunDiff, Weights,
};
pub use overlay::OverlayOptions;
pub use program::Program;
pub use schema::Schema;
pub use viewer::{Viewer, ViewerOptions};
