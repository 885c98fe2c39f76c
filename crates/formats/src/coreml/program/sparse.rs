//! Sparse weights: the elements that are not zero, and a bit for each element that says whether it is one of them.

use std::{ops::Range, sync::Arc};

use opscope_ir::{DataError, Lender, Source};

use crate::coreml::codes::{Codes, product};

/// The codes with zeros between them. They are spread out when they are read.
pub fn spread(values: &Codes, mask: &Codes, dims: Vec<u64>) -> Codes {
    let (bits, count, stored, mask) = (u64::from(values.bits()), product(&dims), values.source(), mask.source());
    let source = match stored.size().and(mask.size()) {
        Err(error) => Source::Missing(error.to_string().into()),
        Ok(size) if size != count.div_ceil(8) || bits == 0 => Source::Missing(Arc::from("its mask does not fit it")),
        Ok(_) => {
            let read = move |bytes| read(&stored, &mask, bits, count, bytes).map_err(|error| error.to_string());
            Source::Lent(Lender::new(read), 0..(count * bits).div_ceil(8))
        }
    };
    match values.packing {
        Some(_) => Codes::packed(values.bits(), dims, source, false),
        None => Codes::plain(values.tensor.dtype, dims, source),
    }
}

fn read(values: &Source, mask: &Source, bits: u64, count: u64, bytes: Range<u64>) -> Result<Vec<u8>, DataError> {
    // Eight elements fill whole bytes of both the mask and the result.
    let (first, end) = (bytes.start / bits, bytes.end.div_ceil(bits).min(count.div_ceil(8)));
    let mask = mask.read_part(0..end)?;
    let (before, own) = mask.split_at(first.min(end) as usize);
    let [skipped, taken] = [before, own].map(|run| run.iter().map(|byte| u64::from(byte.count_ones())).sum::<u64>());
    let stored = values.read_part(skipped * bits / 8..((skipped + taken) * bits).div_ceil(8))?;
    let (bits, mut from) = (bits as usize, (skipped * bits % 8) as usize);
    let mut dense = vec![0; own.len() * bits];
    for element in (0..own.len() * 8).filter(|element| own[element / 8] >> (element % 8) & 1 == 1) {
        let to = element * bits;
        if bits % 8 == 0 {
            dense[to / 8..][..bits / 8].copy_from_slice(&stored[from / 8..][..bits / 8]);
        } else {
            (0..bits).for_each(|i| {
                dense[(to + i) / 8] |= (stored[(from + i) / 8] >> ((from + i) % 8) & 1) << ((to + i) % 8)
            });
        }
        from += bits;
    }
    Ok(dense.into_iter().skip((bytes.start % bits as u64) as usize).take((bytes.end - bytes.start) as usize).collect())
}
