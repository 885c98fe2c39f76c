//! Element types of results. The default float is taken to be `float32`.

use opscope_ir::{DType, Type};

use super::{Fact, Site};

/// Where an output's element type comes from.
pub enum Element {
    Is(DType),
    /// `int64`, even where the node asks for another type.
    Index,
    /// Unknown, unless the node asks for a type.
    Unknown,
    /// The input at this position; of a list, what its members promote to.
    Like(usize),
    /// The attribute of this name.
    Named(&'static str),
    /// The first of these that the node has.
    FirstOf(&'static [Element]),
    /// The first input or, if its type is unknown, the weight at this position, which must have the same.
    Weighted(usize),
    /// What the inputs from one position to the other promote to.
    Promoted(usize, usize),
    /// The default float where the other gives an integer.
    Floating(&'static Element),
    /// `int64` where the first input is a smaller integer.
    Summed,
    /// The type of a part, where the other gives a complex number.
    Real(&'static Element),
    Complex(&'static Element),
}

pub const SAME: &[Element] = &[Element::Like(0)];
pub const BOOL: &[Element] = &[Element::Is(DType::Bool)];
pub const FLOAT32: &[Element] = &[Element::Is(DType::Float32)];
pub const INT32: &[Element] = &[Element::Is(DType::Int32)];
pub const INT64: &[Element] = &[Element::Is(DType::Int64)];
pub const STRING: &[Element] = &[Element::Is(DType::String)];
pub const INDEX: &[Element] = &[Element::Index];
pub const WITH_INDICES: &[Element] = &[Element::Like(0), Element::Index];
/// For rules that set whole types themselves.
pub const OWN: &[Element] = &[];

impl Element {
    pub fn dtype(&self, site: &Site) -> Option<DType> {
        let is_whole = |dtype: DType| class(dtype) < class(DType::Float32);
        match *self {
            Self::Is(dtype) => Some(dtype),
            Self::Index => Some(DType::Int64),
            Self::Unknown => None,
            Self::Like(position) => match site.input(position)? {
                Fact { ty: Type::Tensor(tensor), .. } => tensor.dtype,
                other => promote([other]),
            },
            Self::Named(name) => site.set.element_type(site.attribute(name)?),
            Self::FirstOf(options) => options.iter().find(|option| option.is_present(site))?.dtype(site),
            Self::Weighted(position) => site.dtype(0).or_else(|| site.dtype(position)),
            Self::Promoted(first, last) => promote((first..=last).filter_map(|position| site.input(position))),
            Self::Floating(other) => {
                other.dtype(site).map(|dtype| if is_whole(dtype) { DType::Float32 } else { dtype })
            }
            Self::Summed => site.dtype(0).map(|dtype| if is_whole(dtype) { DType::Int64 } else { dtype }),
            Self::Real(other) => other.dtype(site).map(real),
            Self::Complex(other) => other.dtype(site).and_then(complex),
        }
    }

    fn is_present(&self, site: &Site) -> bool {
        match *self {
            Self::Like(position) => site.has(position),
            _ => self.dtype(site).is_some(),
        }
    }
}

/// A scalar tensor, and after it a bare number, counts only if it is of a higher class.
fn promote<'f>(operands: impl IntoIterator<Item = &'f Fact>) -> Option<DType> {
    let mut tiers: [Option<DType>; 3] = [None; 3];
    let mut rank_unknown = false;
    let mut pending: Vec<_> = operands.into_iter().collect();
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
            && tiers[..2].iter().flatten().any(|&other| other != dtype && class(other) == class(dtype))
        {
            return None;
        }
        tiers[tier] = Some(tiers[tier].map_or(Some(dtype), |other| wider(other, dtype))?);
    }
    let mut tiers = tiers.into_iter().flatten();
    let first = tiers.next()?;
    tiers.try_fold(first, |result, lower| match class(lower) > class(result) {
        true if result.is_float() => complex(result),
        true => Some(lower),
        false => Some(result),
    })
}

/// Booleans, integers, floats and complex numbers, in that order.
fn class(dtype: DType) -> u8 {
    [dtype.is_integer(), dtype.is_float(), dtype.is_complex()].iter().position(|&is| is).map_or(0, |at| at as u8 + 1)
}

fn wider(a: DType, b: DType) -> Option<DType> {
    let (low, high) = if (class(a), a.bits()) <= (class(b), b.bits()) { (a, b) } else { (b, a) };
    match (low, high) {
        _ if low == high => Some(high),
        _ if high.is_complex() && low.is_float() => complex(wider(real(high), low)?),
        _ if class(low) < class(high) || low.bits() < high.bits() => Some(high),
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
