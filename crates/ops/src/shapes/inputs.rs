//! The types that a model's inputs start with.

use opscope_ir::{Dim, Model, TensorType, Type, ValueId};

use super::{
    Overrides,
    fact::map_dims,
    symbols::{Symbols, is_placeholder},
};

/// Declares the inputs' dimensions, and returns the inputs' types in those terms.
pub fn types(model: &Model, overrides: &Overrides, symbols: &mut Symbols) -> Vec<Type> {
    let inputs = &model.main().inputs;
    for &input in inputs {
        let given = overrides.shape(model, input).unwrap_or_default();
        for (stored, &length) in model[input].ty.shape().unwrap_or_default().iter().zip(given) {
            if let Some(name) = stored.name().filter(|name| is_plain(name)) {
                symbols.bind(name, length);
            }
        }
    }
    let types: Vec<_> = inputs.iter().map(|&input| input_type(model, input, overrides, symbols)).collect();
    mark_batch_sizes(&types, symbols);
    types
}

/// Whether `--input-shape` departs from the sizes for which the file's other shapes were stored.
pub fn depart_from_stored(model: &Model, overrides: &Overrides, symbols: &mut Symbols) -> bool {
    model.main().inputs.iter().any(|&input| {
        let given = overrides.shape(model, input).unwrap_or_default();
        let mut stored = model[input].ty.shape().unwrap_or_default().iter().zip(given);
        stored.any(|(stored, &length)| symbols.translate(stored, false).fixed().is_some_and(|own| own != length))
    })
}

fn is_plain(name: &str) -> bool {
    !is_placeholder(name) && Dim::parse(name).is_none_or(|formula| formula.name() == Some(name))
}

fn input_type(model: &Model, input: ValueId, overrides: &Overrides, symbols: &mut Symbols) -> Type {
    let (name, declared) = (&model[input].name, &model[input].ty);
    if let Some(given) = overrides.shape(model, input) {
        let shape = Some(given.iter().map(|&length| length.into()).collect());
        return Type::Tensor(TensorType { dtype: declared.dtype(), shape });
    }
    let mut axis = 0;
    map_dims(declared, &mut |stored| {
        axis += 1;
        match declare(stored, overrides, symbols) {
            Some(dim) => dim,
            // The members of a sequence need not share a length that has no name.
            None if matches!(declared, Type::Sequence(_)) => Dim::UNKNOWN,
            None => symbols.declare_unnamed(name, axis - 1),
        }
    })
}

fn declare(stored: &Dim, overrides: &Overrides, symbols: &mut Symbols) -> Option<Dim> {
    let formula = match stored.name() {
        Some(name) if is_placeholder(name) => return None,
        Some(name) if is_plain(name) || overrides.dim(name).is_some() => return Some(symbols.declare(name)),
        Some(name) => Dim::parse(name)?,
        None => stored.clone(),
    };
    for name in formula.symbols() {
        symbols.declare(name);
    }
    Some(symbols.translate(&formula, false)).filter(Dim::is_known)
}

/// A dimension is estimated at 1 if it is called a batch, or only ever leads a shape.
fn mark_batch_sizes(types: &[Type], symbols: &mut Symbols) {
    let shapes = || types.iter().filter_map(Type::shape);
    let inner: rustc_hash::FxHashSet<_> = shapes().flat_map(|shape| shape.iter().skip(1)).collect();
    for dim in shapes().flatten() {
        let name = dim.name().unwrap_or_default().to_lowercase();
        if name.contains("batch") || !(inner.contains(dim) || name.contains("seq")) {
            symbols.set_nominal(dim, 1.0);
        }
    }
}
