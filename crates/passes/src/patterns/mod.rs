//! Recognising the parts that papers name, from operator kinds and the flow of data between them.

mod convolution;
pub mod part;

pub(crate) use convolution::convolution;
pub use part::Part;
