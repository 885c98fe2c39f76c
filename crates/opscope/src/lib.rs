//! See inside neural networks: draw, explain and lower computation graphs.
//!
//! ```no_run
//! let model = opscope::Model::open("resnet50.onnx")?;
//! println!("{}", model.info());
//! model.export("resnet50.svg", &opscope::ExportOptions::new())?;
//! # Ok::<(), opscope::Error>(())
//! ```

#![warn(missing_docs)]

mod analysis;
mod architecture;
pub mod build;
mod check;
mod cli;
mod diff;
mod disk;
mod error;
mod export;
mod extract;
mod info;
mod interrupt;
mod json;
mod lower;
mod model;
mod output;
mod overlay;
mod progress;
mod schema;
mod show;
mod terminal;
mod viewer;
mod weights;

pub use build::Builder;
pub use check::{Check, Finding};
pub use cli::run;
pub use diff::Diff;
pub use error::{Error, Result};
pub use export::{Direction, ExportOptions, Exported, Format, Style, Theme};
pub use extract::{ExtractOptions, Extracted};
pub use info::{Info, NodeTable};
#[doc(hidden)]
pub use interrupt::Interrupt;
pub use lower::Program;
pub use model::{Model, OpenOptions};
pub use overlay::OverlayOptions;
pub use schema::Schema;
pub use show::Neighbourhood;
pub use viewer::{Viewer, ViewerOptions};
pub use weights::Weights;
