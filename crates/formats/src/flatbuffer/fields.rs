//! The types that a table's fields are read as.

use planus::Vector;

use super::{Place, Result};

pub trait Field<'a>: Sized {
    fn read(place: Place<'a>) -> Result<Self>;

    /// Reads a list of these. All but numbers are stored as offsets.
    fn read_list(place: Place<'a>) -> Result<Vec<Self>> {
        const OFFSET: usize = size_of::<u32>();
        let count = place.get::<Vector<u32>>()?.len();
        place.file.charge(count * OFFSET)?;
        let first = place.position + place.get::<u32>()? as usize + OFFSET;
        (0..count).map(|index| Self::read(Place { position: first + index * OFFSET, ..place })).collect()
    }
}

macro_rules! numbers {
    ($($number:ty),*) => {$(
        impl<'a> Field<'a> for $number {
            fn read(place: Place<'a>) -> Result<Self> {
                place.get()
            }

            fn read_list(place: Place<'a>) -> Result<Vec<Self>> {
                let numbers: Vector<Self> = place.get()?;
                place.file.charge(numbers.len() * size_of::<Self>())?;
                Ok(numbers.iter().collect())
            }
        }
    )*};
}

numbers!(bool, u16, i32, u32, i64, u64, f32);

impl<'a> Field<'a> for u8 {
    fn read(place: Place<'a>) -> Result<Self> {
        place.get()
    }

    fn read_list(place: Place<'a>) -> Result<Vec<Self>> {
        Field::read(place).map(<[u8]>::to_vec)
    }
}

impl<'a, T: Field<'a>> Field<'a> for Vec<T> {
    fn read(place: Place<'a>) -> Result<Self> {
        T::read_list(place)
    }
}

impl<'a, T: Field<'a>> Field<'a> for Option<T> {
    fn read(place: Place<'a>) -> Result<Self> {
        T::read(place).map(Some)
    }
}

/// A string or a list of bytes that will be copied, hashed or parsed.
impl<'a> Field<'a> for &'a [u8] {
    fn read(place: Place<'a>) -> Result<Self> {
        let bytes: Self = place.get()?;
        place.file.charge(bytes.len()).map(|()| bytes)
    }
}

impl<'a> Field<'a> for String {
    fn read(place: Place<'a>) -> Result<Self> {
        Ok(Self::from_utf8_lossy(Field::read(place)?).into_owned())
    }
}

/// A list of bytes that stays in the file, unless it is small.
#[derive(Clone, Copy, Default)]
pub struct Blob<'a>(pub &'a [u8]);

impl<'a> Field<'a> for Blob<'a> {
    fn read(place: Place<'a>) -> Result<Self> {
        let bytes: &[u8] = place.get()?;
        place.file.charge(bytes.len().min(crate::input::RESIDENT_BYTES)).map(|()| Self(bytes))
    }
}
