//! The colour of each operator's card.

use opscope_ir::{Category, Kind};

use super::schema;
use crate::guess_category;

/// Parts of names. The first that occurs decides.
const PARTS: &[(&str, Category)] = &[
    ("Assign", Category::Control),
    ("Variable", Category::Control),
    ("Switch", Category::Control),
    ("Merge", Category::Control),
    ("Quantiz", Category::Quantization),
    ("Requantiz", Category::Quantization),
    ("TensorList", Category::Data),
    ("TensorArray", Category::Data),
    ("Table", Category::Data),
    ("String", Category::Data),
    ("Parse", Category::Data),
    ("Decode", Category::Data),
    ("Segment", Category::Reduction),
    ("NonMax", Category::Reduction),
    ("Entropy", Category::Reduction),
    ("Cum", Category::Reduction),
    ("Unique", Category::Reduction),
    ("FFT", Category::Math),
    ("Matrix", Category::Math),
    ("SpaceTo", Category::Transform),
    ("ToSpace", Category::Transform),
    ("Scatter", Category::Transform),
    ("Gather", Category::Transform),
    ("Reverse", Category::Transform),
    ("OneHot", Category::Transform),
    ("Where", Category::Transform),
];

pub fn of(name: &str, kind: Kind) -> Category {
    match (kind, kind.category()) {
        (Kind::Unknown, _) if !schema::exists(name) => Category::Custom,
        (Kind::Other | Kind::Unknown, _) => {
            PARTS.iter().find(|(part, _)| name.contains(part)).map_or_else(|| guess_category(name), |row| row.1)
        }
        (_, category) => category,
    }
}
