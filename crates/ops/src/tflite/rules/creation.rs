//! Operators that measure a tensor, or make one from sizes.

use opscope_ir::{Dim, Kind};

use crate::{
    Definition,
    settings::Settings,
    shapes::{Inferred, Number, Site, algebra, rules},
};

pub fn define(name: &str) -> Option<Definition> {
    Some(match name {
        "SHAPE" => Definition::own(Kind::Measure, |site| give_lengths(site, site.shape(0)?)),
        "RANK" => Definition::own(Kind::Measure, |site| {
            site.set_shape(0, &[])?;
            site.shape(0).map(|shape| site.set_numbers(&[(shape.len() as i64).into()]))
        }),
        "BROADCAST_ARGS" => {
            Definition::other(|site| give_lengths(site, &algebra::broadcast(&site.integers(0)?, &site.integers(1)?)?))
        }
        "FILL" => Definition::reading(Kind::Fill, |site| {
            let value = site.numbers(1).and_then(|numbers| numbers.first()).cloned();
            Ok(Settings::Fill { shape: site.integers(0)?, value })
        }),
        "ZEROS_LIKE" => {
            Definition::own(Kind::FillLike, |site| rules::unchanged(site).map(|()| site.fill(0, |_| 0.into())))
        }
        "RANGE" => Definition::reading(Kind::Range, |site| {
            Ok(Settings::Range { start: site.number(0)?, end: site.number(1)?, step: site.number(2)? })
        }),
        "RANDOM_UNIFORM" | "RANDOM_STANDARD_NORMAL" => Definition::own(Kind::Random, |site| {
            site.set_random();
            site.set_shape(0, &site.integers(0)?)
        }),
        "MULTINOMIAL" => Definition::own(Kind::Random, |site| {
            site.set_random();
            let [batch, _] = site.ranked(0)?;
            site.set_shape(0, &[batch, site.integer(1)?])
        }),
        _ => return None,
    })
}

fn give_lengths(site: &mut Site, lengths: &[Dim]) -> Inferred {
    site.set_shape(0, &[(lengths.len() as i64).into()])?;
    site.set_numbers(&lengths.iter().cloned().map(Number::from).collect::<Vec<_>>());
    Ok(())
}
