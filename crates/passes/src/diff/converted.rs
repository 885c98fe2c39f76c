//! Comparing a converted weight with the weights that it was made from.

use opscope_ir::{DataError, Decoder, Derivation, Excerpt, Lineage, Model, Weight, limits};

use super::{Distance, Rules, numbers, weights::Difference};

/// How many elements are compared at once, unless one step along the first axis has more.
const BAND_ELEMENTS: u64 = 1 << 20;

/// How one of two models was made from the other.
pub struct Conversion {
    pub lineage: Lineage,
    /// Whether the converted model is the old one.
    pub is_reversed: bool,
}

impl Conversion {
    /// From the original and the converted to the old and the new, or back.
    pub(super) fn in_order<T>(&self, [first, second]: [T; 2]) -> [T; 2] {
        if self.is_reversed { [second, first] } else { [first, second] }
    }

    pub(super) fn difference(&self, models: [&Model; 2], derivation: &Derivation, rules: &Rules) -> Difference {
        let [original, converted] = self.in_order(models);
        let Some((source, made)) = original.weight(derivation.sources[0]).zip(converted.weight(derivation.weight))
        else {
            return Difference::default();
        };
        let (mut phrases, mut difference) = (Vec::new(), Difference::default());
        let [was, now] = self.in_order([source, made].map(Weight::type_name));
        phrases.extend((was != now).then(|| format!("{was} → {now}")));
        let [before, after] = self.in_order([derivation.dims.clone(), made.dims()]);
        if before != after {
            phrases.push(format!("shape {before:?} → {after:?}"));
            phrases.extend(derivation.excerpts.first().map(|rows| format!("compared in {} rows", rows.axes[0].0)));
        }
        let is_skipped = rules.ignores_weights || derivation.excerpts.is_empty();
        match if is_skipped { Ok(Distance::default()) } else { self.distance(original, made, derivation) } {
            Ok(distance) if is_skipped || rules.tolerates(&distance) => {}
            Ok(distance) if distance.differing == 0 => difference.is_exact = true,
            Ok(distance) if numbers::lacks_scale(source, made, distance) => {
                difference.unread = Some(numbers::NO_SCALE.to_owned());
            }
            Ok(distance) => difference.distance = Some(distance),
            Err(reason) => difference.unread = Some(reason.to_string()),
        }
        if let Some(portion) = derivation.portion.filter(|_| !phrases.is_empty() || difference.distance.is_some()) {
            phrases.insert(0, portion.to_owned());
        }
        Difference { message: phrases.join(", "), ..difference }
    }

    fn distance(&self, original: &Model, made: Weight, derivation: &Derivation) -> Result<Distance, DataError> {
        let (mut distance, mut position) = (Distance::default(), 0);
        for excerpt in derivation.excerpts.iter().filter(|excerpt| excerpt.elements() > 0) {
            let source = original.weight(excerpt.of).ok_or(DataError::Invalid("it has no values"))?;
            let (source, made) = (source.decoder()?, made.decoder()?);
            for band in bands(excerpt) {
                let mut expected = gather(&source, &band)?;
                if derivation.adds_one {
                    expected.iter_mut().for_each(|number| *number = f64::from(*number as f32 + 1.0));
                }
                let found = made.read(position..position + band.elements())?;
                position += band.elements();
                let [old, new] = self.in_order([expected, found]);
                distance.add(&old, &new);
            }
        }
        Ok(distance)
    }
}

/// Runs along the first axis. A transposed matrix is one, since each part of it would read nearly all.
fn bands(excerpt: &Excerpt) -> impl Iterator<Item = Excerpt> {
    let (length, stride) = excerpt.axes[0];
    let is_outermost = excerpt.axes.iter().all(|&(_, other)| other <= stride);
    let step = if is_outermost { (BAND_ELEMENTS / (excerpt.elements() / length)).max(1) } else { length };
    (0..length).step_by(step as usize).map(move |start| {
        let mut band = Excerpt { offset: excerpt.offset + start * stride, ..excerpt.clone() };
        band.axes[0].0 = step.min(length - start);
        band
    })
}

fn gather(source: &Decoder, band: &Excerpt) -> Result<Vec<f64>, DataError> {
    let reach = 1 + band.axes.iter().map(|(length, stride)| (length - 1) * stride).sum::<u64>();
    if reach > limits::REARRANGED_ELEMENTS {
        return Err(DataError::Missing("it is larger than opscope's limit for a matrix that is rearranged".into()));
    }
    let stored = source.read_logical(band.offset..band.offset + reach)?;
    let mut numbers = Vec::with_capacity(band.elements() as usize);
    pick(&stored, &band.axes, &mut numbers);
    Ok(numbers)
}

/// Recurses once for each axis.
fn pick(stored: &[f64], axes: &[(u64, u64)], numbers: &mut Vec<f64>) {
    match *axes {
        [] => numbers.push(stored[0]),
        [(length, 1)] => numbers.extend_from_slice(&stored[..length as usize]),
        [(length, stride), ref inner @ ..] => {
            (0..length).for_each(|index| pick(&stored[(index * stride) as usize..], inner, numbers));
        }
    }
}
