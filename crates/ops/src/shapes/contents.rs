//! Following the elements of small tensors through operators that move or combine them.

use opscope_ir::{Dim, limits::FOLLOWED_ELEMENTS};
use smallvec::{SmallVec, smallvec};

use super::{Contents, Fact, Number, Site};

pub type Index = SmallVec<[usize; 4]>;

/// The lengths of a shape whose elements are few enough to follow.
pub fn small(shape: &[Dim]) -> Option<Index> {
    let lengths: Index = shape.iter().map(|dim| usize::try_from(dim.fixed()?).ok()).collect::<Option<_>>()?;
    let count = lengths.iter().try_fold(1usize, |count, &length| count.checked_mul(length.max(1)))?;
    (count <= FOLLOWED_ELEMENTS).then_some(lengths)
}

/// A small tensor.
pub struct Array<'a> {
    pub lengths: Index,
    /// Empty if nothing is known of the elements.
    numbers: &'a [Number],
}

impl Array<'_> {
    /// The element at an index of this tensor, or of a larger one to which it is broadcast.
    pub fn at(&self, index: &[usize]) -> &Number {
        let own = index[index.len().saturating_sub(self.lengths.len())..].iter().zip(&self.lengths);
        let position = own.fold(0, |position, (&i, &length)| position * length + if length == 1 { 0 } else { i });
        self.numbers.get(position).unwrap_or(&Number::UNKNOWN)
    }
}

impl<'a> Array<'a> {
    /// A small tensor, even if its elements are unknown.
    pub fn of(fact: &'a Fact) -> Option<Self> {
        Some(Self { lengths: small(fact.shape().ok()?)?, numbers: fact.numbers().unwrap_or_default() })
    }

    /// All of these, if they are small and some element is known.
    pub fn of_all(facts: &[&'a Fact]) -> Option<SmallVec<[Self; 3]>> {
        facts.iter().find_map(|fact| fact.numbers())?;
        facts.iter().map(|fact| Self::of(fact)).collect()
    }
}

impl<'a> Site<'a, '_> {
    /// A small input of which some elements are known.
    pub fn known_array(&self, position: usize) -> Option<Array<'a>> {
        Array::of(self.input(position).filter(|fact| fact.numbers().is_some())?)
    }

    /// Computes each element of an output from its index, if the output's shape is set and small.
    pub fn fill(&mut self, slot: usize, mut element: impl FnMut(&[usize]) -> Number) {
        let Some(lengths) = self.output(slot).and_then(|output| small(output.ty.shape()?)) else { return };
        let mut index: Index = smallvec![0; lengths.len()];
        let numbers = (0..lengths.iter().product()).map(|_| {
            let number = element(&index);
            for (i, &length) in index.iter_mut().zip(&lengths).rev() {
                *i = if *i + 1 < length { *i + 1 } else { 0 };
                if *i != 0 {
                    break;
                }
            }
            number
        });
        self.set_contents(slot, Contents::Numbers(numbers.collect()));
    }

    /// Computes each element of the first output from the broadcast operands, in the output's element type.
    pub fn combine(&mut self, operands: &[&Fact], element: impl Fn(&[&Number]) -> Number) {
        if let Some((arrays, dtype)) = Array::of_all(operands).zip(self.output_dtype(0)) {
            self.fill(0, |index| {
                element(&arrays.iter().map(|array| array.at(index)).collect::<SmallVec<[_; 3]>>()).cast(dtype)
            });
        }
    }

    /// Fills an output from an input; `source` turns the output's index into the input's.
    pub fn rearrange(&mut self, input: usize, slot: usize, source: impl Fn(&[usize]) -> Option<Index>) {
        if let Some(array) = self.known_array(input) {
            self.fill(slot, |index| source(index).map_or(Number::UNKNOWN, |index| array.at(&index).clone()));
        }
    }

    /// Gives the first output these elements, if its element type is known.
    pub fn set_numbers(&mut self, numbers: &[Number]) {
        if let Some(dtype) = self.output_dtype(0) {
            self.set_contents(0, Contents::Numbers(numbers.iter().map(|number| number.cast(dtype)).collect()));
        }
    }

    /// Gives the first output the first input's elements, in the same order.
    pub fn keep_contents(&mut self) {
        if let Some(input) = self.input(0).filter(|input| input.numbers().is_some()) {
            self.set_contents(0, input.contents.clone());
        }
    }
}

/// The position that an index, which may count from the end, has among so many.
pub fn position(index: &Number, length: usize) -> Option<usize> {
    // Some frameworks keep indices in floats.
    let index = index.truncated().fixed()?;
    usize::try_from(if index < 0 { index + length as i64 } else { index }).ok().filter(|&index| index < length)
}
