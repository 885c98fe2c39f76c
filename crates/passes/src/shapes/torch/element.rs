//! Element types of results. PyTorch's default float is taken to be `float32`.

use opscope_ir::{AttributeValue, DType, Type};
use opscope_ops::torch;

use super::Call;
use crate::shapes::fact::Fact;

/// Where an output's element type comes from, unless the call has a `dtype`.
pub enum Element {
    Is(DType),
    /// Unknown without a `dtype`.
    Requested,
    /// `int64`, whatever the `dtype`.
    Index,
    /// The argument at this position.
    Like(usize),
    /// The first argument or, if its type is unknown, the weight at this position, which must have the same.
    Weighted(usize),
    /// What the arguments in this range promote to; a list counts as its members.
    Promoted(usize, usize),
    /// The default float where the other gives an integer.
    Floating(&'static Element),
    /// `int64` where the first argument is a smaller integer.
    Summed,
    /// The type of a part, where the other gives a complex number.
    Real(&'static Element),
    Complex(&'static Element),
}

pub const SAME: &[Element] = &[Element::Like(0)];
pub const FLOAT: &[Element] = &[Element::Floating(&Element::Like(0))];
pub const BOOL: &[Element] = &[Element::Is(DType::Bool)];
pub const INDEX: &[Element] = &[Element::Index];
pub const WITH_INDICES: &[Element] = &[Element::Like(0), Element::Index];

impl Element {
    pub fn dtype(&self, call: &Call) -> Option<DType> {
        let requested = ["dtype", "out_dtype"].into_iter().rfind(|&name| call.has(name));
        match (self, requested) {
            (Self::Index, _) => Some(DType::Int64),
            (_, Some(name)) => match call.literal(name) {
                Some(AttributeValue::Symbol(word)) => torch::dtype_from_name(&word),
                _ => torch::dtype_from_code(call.int(name).ok()?),
            },
            (_, None) => self.natural(call),
        }
    }

    fn natural(&self, call: &Call) -> Option<DType> {
        let is_whole = |dtype: DType| kind(dtype) < kind(DType::Float32);
        match *self {
            Self::Is(dtype) => Some(dtype),
            Self::Requested => None,
            Self::Index => Some(DType::Int64),
            Self::Like(position) => promote(&[call.get(position)?]),
            Self::Weighted(position) => call.dtype(0).or_else(|| call.dtype(position)),
            Self::Promoted(first, last) => {
                promote(&(first..=last).filter_map(|position| call.get(position)).collect::<Vec<_>>())
            }
            Self::Floating(other) => {
                other.natural(call).map(|dtype| if is_whole(dtype) { DType::Float32 } else { dtype })
            }
            Self::Summed => call.dtype(0).map(|dtype| if is_whole(dtype) { DType::Int64 } else { dtype }),
            Self::Real(other) => other.natural(call).map(real),
            Self::Complex(other) => other.natural(call).and_then(complex),
        }
    }
}

/// `torch.result_type`: a scalar tensor, and after it a Python number, counts only if it is of a higher kind.
fn promote(operands: &[Fact]) -> Option<DType> {
    let mut tiers: [Option<DType>; 3] = [None; 3];
    let mut rank_unknown = false;
    let mut pending: Vec<_> = operands.iter().collect();
    while let Some(operand) = pending.pop() {
        let (tier, dtype) = match (&operand.ty, operand.items()) {
            (_, Some(items)) => {
                pending.extend(items);
                continue;
            }
            (Type::Sequence(element), None) => (0, element.dtype()?),
            (Type::Scalar(DType::Float64), _) => (2, DType::Float32),
            (Type::Scalar(DType::Complex128), _) => (2, DType::Complex64),
            (Type::Scalar(dtype), _) => (2, *dtype),
            (ty, _) => {
                rank_unknown |= ty.shape().is_none();
                (usize::from(ty.shape().is_some_and(<[_]>::is_empty)), ty.dtype()?)
            }
        };
        // A tensor of unknown rank may belong to either of the first two tiers.
        if rank_unknown
            && tier < 2
            && tiers[..2].iter().flatten().any(|&other| other != dtype && kind(other) == kind(dtype))
        {
            return None;
        }
        tiers[tier] = Some(tiers[tier].map_or(Some(dtype), |other| wider(other, dtype))?);
    }
    let mut tiers = tiers.into_iter().flatten();
    let first = tiers.next()?;
    tiers.try_fold(first, |result, lower| match kind(lower) > kind(result) {
        true if result.is_float() => complex(result),
        true => Some(lower),
        false => Some(result),
    })
}

fn kind(dtype: DType) -> u8 {
    [dtype.is_integer(), dtype.is_float(), dtype.is_complex()].iter().position(|&is| is).map_or(0, |at| at as u8 + 1)
}

fn wider(a: DType, b: DType) -> Option<DType> {
    let (low, high) = if (kind(a), a.bits()) <= (kind(b), b.bits()) { (a, b) } else { (b, a) };
    match (low, high) {
        _ if low == high => Some(high),
        _ if high.is_complex() && low.is_float() => complex(wider(real(high), low)?),
        _ if kind(low) < kind(high) || low.bits() < high.bits() => Some(high),
        (DType::Int8, DType::Uint8) | (DType::Uint8, DType::Int8) => Some(DType::Int16),
        (DType::Float16, DType::Bfloat16) | (DType::Bfloat16, DType::Float16) => Some(DType::Float32),
        _ => None,
    }
}

const COMPLEX_PARTS: [(DType, DType); 3] =
    [(DType::Complex32, DType::Float16), (DType::Complex64, DType::Float32), (DType::Complex128, DType::Float64)];

fn real(dtype: DType) -> DType {
    COMPLEX_PARTS.iter().find(|(whole, _)| *whole == dtype).map_or(dtype, |&(_, part)| part)
}

fn complex(dtype: DType) -> Option<DType> {
    COMPLEX_PARTS.iter().find(|(_, part)| *part == real(dtype)).map(|&(whole, _)| whole)
}
