//! Metadata that is too long to be read unasked.

use std::{fmt, sync::Arc};

/// A list, such as a vocabulary, of which a model's metadata holds only a summary.
#[derive(Clone)]
pub struct LongList(Arc<Read>);

type Read = dyn Fn() -> Result<String, String> + Send + Sync;

impl LongList {
    pub fn new(read: impl Fn() -> Result<String, String> + Send + Sync + 'static) -> Self {
        Self(Arc::new(read))
    }

    /// The whole list as JSON, or the reason why it cannot be read.
    pub fn to_json(&self) -> Result<String, String> {
        self.0()
    }
}

impl fmt::Debug for LongList {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("LongList")
    }
}
