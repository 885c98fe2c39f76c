//! All that opscope works out, with no input or output of its own, so that it runs in a browser as in a terminal.
//!
//! A [`Model`] is read through [`Files`]. Each job is a method of it that returns text or data, or writes to a stream
//! that it is given. An [`Explorer`] answers the viewer's requests.
//!
//! The `opscope` crate exports the reports, such as [`Info`] and [`Check`], as they are: their methods are promised.

mod analysis;
mod architecture;
mod check;
mod dataflow;
mod diff;
mod edit;
mod error;
mod export;
mod extract;
mod fit;
mod info;
mod json;
mod lower;
mod model;
mod overlay;
pub mod progress;
pub mod remote;
mod show;
pub mod styled;
pub mod threads;
mod viewer;
mod weights;

pub use check::{Check, Finding};
pub use diff::Diff;
pub use edit::{EditOptions, Edited};
pub use error::{Control, Error, Result};
pub use export::{Export, ExportOptions, Format, Style};
pub use extract::{ExtractOptions, Extracted};
pub use fit::{Fit, FitOptions, Optimizer, Storage};
pub use info::{Info, NodeTable};
pub use lower::Program;
pub use model::Model;
pub use opscope_formats::{ReadOptions, onnx::Destination};
pub use opscope_ir::{FileError, Files};
pub use opscope_passes::{diff::Rules as DiffRules, shapes::Overrides};
pub use opscope_render::{Direction, Theme};
pub use opscope_view::PageKind;
pub use overlay::{Attachment, Measurements, OverlayOptions, RunDiff};
pub use show::Neighbourhood;
pub use viewer::{Explorer, Request, Response, Shown};
pub use weights::{Arrays, Weights};
