//! Hashes that stand for what they are made of, and so must not collide as a table's quick ones may.

use std::hash::{DefaultHasher, Hash, Hasher};

pub fn hash_of(value: impl Hash) -> u64 {
    let mut hasher = Portable::default();
    value.hash(&mut hasher);
    hasher.finish()
}

/// Hashes break ties, so lengths and discriminants must hash alike where they have 32 bits, as in a browser.
#[derive(Default)]
pub struct Portable(DefaultHasher);

impl Hasher for Portable {
    fn finish(&self) -> u64 {
        self.0.finish()
    }

    fn write(&mut self, bytes: &[u8]) {
        self.0.write(bytes);
    }

    fn write_usize(&mut self, number: usize) {
        self.0.write_u64(number as u64);
    }

    fn write_isize(&mut self, number: isize) {
        self.0.write_i64(number as i64);
    }
}
