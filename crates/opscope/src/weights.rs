//! The values of a model's weights: their statistics, and NumPy files of them.

use std::path::Path;

use opscope_engine::{Arrays, progress};

use crate::{Error, Model, Result, Weights, output};

impl Model {
    /// Reads the weights, or those that `name` selects: a weight's name, a module's, or a pattern with `*` and `?`.
    pub fn weights(&self, name: Option<&str>) -> Result<Weights> {
        Ok(self.fetching(|| self.inner.weights(name))??)
    }

    /// Saves the same selection for `numpy.load`: one weight as `.npy`, any number as `.npz`.
    ///
    /// Floats that NumPy lacks are widened to `float32`, and integers narrower than a byte to a byte.
    pub fn save_weights(&self, name: Option<&str>, path: impl AsRef<Path>) -> Result<()> {
        save(&self.inner.arrays(name)?, path.as_ref())
    }

    /// Like [`save_weights`](Self::save_weights), but a quantized weight is saved as the `float32` values that it
    /// stands for, in their shape.
    pub fn save_dequantized_weights(&self, name: Option<&str>, path: impl AsRef<Path>) -> Result<()> {
        save(&self.inner.dequantized_arrays(name)?, path.as_ref())
    }
}

fn save(arrays: &Arrays, path: &Path) -> Result<()> {
    let extension = path.extension().map(|extension| extension.to_string_lossy().to_lowercase());
    let is_archive = match extension.as_deref() {
        Some("npz") => true,
        Some("npy") => false,
        _ if output::is_stream(path) => arrays.count() != 1,
        _ => {
            return Err(Error::new(format!("cannot tell what to write as {}", path.display()))
                .with_hint("end the name in .npy for one weight, or in .npz for any number"));
        }
    };
    progress::phase("writing");
    match arrays.count() {
        _ if is_archive => output::write(path, |out| arrays.write_npz(out)),
        1 => output::write(path, |out| arrays.write_npy(out)),
        count => Err(Error::new(format!("a .npy file holds one weight, not {count}"))
            .with_hint("name one weight, or write .npz")),
    }
}
