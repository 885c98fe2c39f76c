//! A pickle by itself: what `pickle.dump` writes, or the `data.pkl` of an unzipped checkpoint.

use opscope_ir::Source;

use crate::{
    Input, Loaded, ReadError, ReadOptions,
    pickle::{Pickle, Tensors},
};

/// One that is cut short counts if it can be seen to hold arrays.
pub fn recognises(input: &Input) -> bool {
    matches!(input.head(), [0x80, 2..=5, ..])
        && (input.read(input.size() - 1..input.size()) == "." || mentions(input, b"numpy"))
}

pub fn read(input: &Input, _: &ReadOptions) -> Result<Loaded, ReadError> {
    let refusal = |problem: &str| {
        ReadError::new(format!("this is a Python pickle {problem}"))
            .with_hint("load it in Python, then export the model to ONNX or save its weights with numpy.savez")
    };
    let pickle = Pickle::parse(input.bytes()).map_err(|error| match mentions(input, b"joblib") {
        true => refusal("with joblib's own encoding of arrays"),
        false => error,
    })?;
    let storage = |key: &str| {
        let location = format!("data/{key}");
        input.companion(&location).unwrap_or_else(|reason| Source::Missing(format!("'{location}' {reason}").into()))
    };
    let loaded = super::collect("pickle", &pickle, Tensors::new(storage).with_arrays_in(input))?;
    if loaded.model.values.is_empty() {
        Err(refusal("that holds no arrays or tensors"))
    } else {
        Ok(super::warn_unless_graph(loaded))
    }
}

fn mentions(input: &Input, word: &[u8]) -> bool {
    input.head().windows(word.len()).any(|window| window == word)
}
