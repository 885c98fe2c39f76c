//! See inside neural networks: draw, explain and lower computation graphs.
//!
//! ```no_run
//! let model = opscope::Model::open("resnet50.onnx")?;
//! println!("{}", model.info());
//! # Ok::<(), opscope::Error>(())
//! ```

mod cli;
mod error;
mod info;
mod model;
mod output;
mod progress;
mod schema;
mod terminal;

pub use cli::run;
pub use error::{Error, Result};
pub use info::Info;
pub use model::{Model, OpenOptions};
pub use schema::Schema;
