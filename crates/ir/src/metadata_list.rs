//! Metadata that may be too long to be read unasked.

use std::{fmt, sync::Arc};

/// A list in a model's metadata, such as a vocabulary.
#[derive(Clone)]
pub struct MetadataList(Arc<Read>);

type Read = dyn Fn() -> Result<String, String> + Send + Sync;

impl MetadataList {
    pub fn new(read: impl Fn() -> Result<String, String> + Send + Sync + 'static) -> Self {
        Self(Arc::new(read))
    }

    /// The whole list as JSON, or the reason why it cannot be read.
    pub fn to_json(&self) -> Result<String, String> {
        self.0()
    }
}

impl fmt::Debug for MetadataList {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("MetadataList")
    }
}
