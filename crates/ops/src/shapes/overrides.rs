//! Sizes that the user sets.

use opscope_ir::{Dim, Model, Type, ValueId};

use super::{infer, inputs, symbols::Symbols};

/// `--dim` and `--input-shape`. Of two entries for one name, the later counts.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Overrides {
    pub dims: Vec<(String, i64)>,
    pub input_shapes: Vec<(String, Vec<i64>)>,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum OverrideError {
    #[error("the model has no dimension named '{name}'")]
    NoSuchDim { name: String, known: Vec<String> },
    #[error("the model has no input named '{name}'")]
    NoSuchInput { name: String, known: Vec<String> },
    #[error("the shape given for input '{name}' does not fit its type, {declared}")]
    WrongRank { name: String, declared: Type },
    #[error("dimension '{name}' is set to {value}, but the shape given for input '{input}' makes it {implied}")]
    Disagreement { name: String, value: i64, input: String, implied: i64 },
}

impl Overrides {
    pub(super) fn dim(&self, name: &str) -> Option<i64> {
        self.dims.iter().rfind(|(own, _)| own == name).map(|&(_, value)| value)
    }

    /// The shape given for an input, if it fits the input's type.
    pub(super) fn shape(&self, model: &Model, input: ValueId) -> Option<&[i64]> {
        let (_, shape) = self.input_shapes.iter().rfind(|(name, _)| *name == model[input].name)?;
        fits(&model[input].ty, shape).then_some(shape)
    }

    /// Finds the first entry that does not apply to the model.
    pub fn check(&self, model: &Model) -> Result<(), OverrideError> {
        self.input_shapes.iter().try_for_each(|(name, shape)| self.check_input(model, name, shape))?;
        let mut symbols = Symbols::new(self);
        inputs::types(model, self, &mut symbols);
        let stored = || model.main().inputs.iter().filter_map(|&input| model[input].ty.shape()).flatten();
        let is_input_dim = |name: &String| {
            symbols.list.iter().any(|symbol| symbol.name == *name) || stored().any(|dim| dim.name() == Some(name))
        };
        let mut others = self.dims.iter().map(|(name, _)| name).filter(|name| !is_input_dim(name)).peekable();
        if others.peek().is_none() {
            return Ok(());
        }
        let known: Vec<_> = infer(model, self).symbols.into_iter().map(|symbol| symbol.name).collect();
        match others.find(|name| !known.contains(name)) {
            Some(name) => Err(OverrideError::NoSuchDim { name: name.clone(), known }),
            None => Ok(()),
        }
    }

    fn check_input(&self, model: &Model, name: &str, shape: &[i64]) -> Result<(), OverrideError> {
        let inputs = || model.main().inputs.iter().map(|&input| &model[input]);
        let Some(input) = inputs().find(|input| input.name == name) else {
            let known = inputs().map(|input| input.name.clone()).collect();
            return Err(OverrideError::NoSuchInput { name: name.to_owned(), known });
        };
        if !fits(&input.ty, shape) {
            return Err(OverrideError::WrongRank { name: name.to_owned(), declared: input.ty.clone() });
        }
        for (dim, &implied) in input.ty.shape().unwrap_or_default().iter().map(Dim::name).zip(shape) {
            if let Some((dim, value)) = dim.and_then(|dim| Some((dim, self.dim(dim)?)))
                && value != implied
            {
                return Err(OverrideError::Disagreement {
                    name: dim.to_owned(),
                    value,
                    input: name.to_owned(),
                    implied,
                });
            }
        }
        Ok(())
    }
}

fn fits(ty: &Type, shape: &[i64]) -> bool {
    matches!(ty, Type::Unknown | Type::Tensor(_)) && ty.shape().is_none_or(|declared| declared.len() == shape.len())
}
