//! Types that the file stores for computed values: they fill gaps, and may contradict what was inferred.

use opscope_ir::{Dim, TensorType, Type};

use super::{fact::map_dims, symbols::Symbols};

/// Whether both cannot be true. A stored number beside an inferred formula can.
pub fn contradicts(stored: &Type, inferred: &Type, symbols: &mut Symbols) -> bool {
    let (Some(stored), Some(inferred)) = (stored.as_tensor(), inferred.as_tensor()) else { return false };
    let mut differ = |(stored, inferred): (&Dim, &Dim)| {
        stored != inferred && (symbols.translate(stored, false) - inferred).fixed().is_some_and(|gap| gap != 0)
    };
    let shapes = stored.shape.as_deref().zip(inferred.shape.as_deref());
    stored.dtype.zip(inferred.dtype).is_some_and(|(a, b)| a != b)
        || shapes.is_some_and(|(a, b)| a.len() != b.len() || a.iter().zip(b).any(&mut differ))
}

/// The inferred type, with what it lacks taken from the stored one.
pub fn fill(stored: &Type, inferred: &Type, symbols: &mut Symbols) -> Type {
    match (stored, inferred) {
        (_, Type::Unknown) => map_dims(stored, &mut |dim| symbols.translate(dim, true)),
        (Type::Tensor(stored), Type::Tensor(inferred)) => {
            let shape = match (&stored.shape, &inferred.shape) {
                (Some(stored), None) => Some(stored.iter().map(|dim| symbols.translate(dim, true)).collect()),
                (Some(stored), Some(inferred)) if stored.len() == inferred.len() => {
                    let better = |(stored, own): (_, &Dim)| {
                        if own.is_known() { own.clone() } else { symbols.translate(stored, true) }
                    };
                    Some(stored.iter().zip(&**inferred).map(better).collect())
                }
                (_, inferred) => inferred.clone(),
            };
            Type::Tensor(TensorType { dtype: inferred.dtype.or(stored.dtype), shape })
        }
        _ => inferred.clone(),
    }
}
