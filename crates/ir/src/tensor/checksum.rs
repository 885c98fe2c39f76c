//! Telling whether a weight has changed, without keeping its values.

use std::sync::Arc;

use sha2::{Digest, Sha256};

use super::{Data, DataError, Source, Tensor, Weight};

impl Weight<'_> {
    /// The SHA-256 of its elements in row-major order, then of its quantization's tensors, in hexadecimal.
    pub fn checksum(self) -> Result<Arc<str>, DataError> {
        if let Some(recorded) = self.tensor.recorded_checksum() {
            return Ok(recorded.clone());
        }
        let mut hasher = Sha256::new();
        let scales = self.quantization.into_iter().flat_map(|by| by.tensors()).map(Arc::as_ref);
        std::iter::once(self.tensor).chain(scales).try_for_each(|tensor| feed(&mut hasher, tensor))?;
        Ok(hasher.finalize().iter().map(|byte| format!("{byte:02x}")).collect::<String>().into())
    }
}

fn feed(hasher: &mut Sha256, tensor: &Tensor) -> Result<(), DataError> {
    if let Data::Strings(strings) = &tensor.data {
        strings.iter().for_each(|string| hasher.update([&(string.len() as u64).to_le_bytes(), &string[..]].concat()));
        return Ok(());
    }
    let decoder = Weight::from(tensor).decoder()?;
    for piece in decoder.pieces() {
        let bytes = decoder.plain_bytes(piece.clone()).or_else(|| Some(decoder.blocks(piece)?.1));
        hasher.update(bytes.transpose()?.unwrap_or_default());
    }
    Ok(())
}

impl Tensor {
    /// The checksum that it has instead of values.
    pub fn recorded_checksum(&self) -> Option<&Arc<str>> {
        match &self.data {
            Data::Raw(Source::Checksum(checksum)) => Some(checksum),
            Data::Blocks(blocks) if let Source::Checksum(checksum) = &blocks.source => Some(checksum),
            _ => None,
        }
    }

    pub fn with_only_checksum(&self, checksum: Arc<str>) -> Self {
        let source = Source::Checksum(checksum);
        let data = match self.blocks() {
            Some(blocks) => Data::Blocks(super::Blocks { source, ..blocks.clone() }),
            None => Data::Raw(source),
        };
        Self { dtype: self.dtype, dims: self.dims.clone(), data }
    }
}
