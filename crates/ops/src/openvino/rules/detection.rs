//! The operators of object detectors.

use opscope_ir::{AttributeValue, Dim};

use super::list;
use crate::{
    Definition,
    shapes::{
        Inferred, Site,
        algebra::{self, Listed, joined},
        require,
    },
};

pub fn define(name: &str) -> Option<Definition> {
    Some(Definition::other(match name {
        "PriorBox" => |site| priors(site, boxes_per_place(site)),
        "PriorBoxClustered" => |site| priors(site, floats(site, "width").len()),
        "DetectionOutput" => detections,
        "RegionYolo" => region,
        "ROIPooling" | "ROIAlign" | "ROIAlignRotated" => |site| {
            let ([_, channels, _, _], [regions, _]) = (site.ranked(0)?, site.ranked(1)?);
            let (height, width) = (site.required_int("pooled_h")?, site.required_int("pooled_w")?);
            site.set_shape(0, &[regions, channels, height.into(), width.into()])
        },
        "PSROIPooling" => |site| {
            let ([regions, _], side) = (site.ranked(1)?, site.int("group_size").unwrap_or(1));
            site.set_shape(0, &[regions, site.required_int("output_dim")?.into(), side.into(), side.into()])
        },
        "NonMaxSuppression" => suppression,
        _ => return None,
    }))
}

fn floats(site: &Site, name: &str) -> Vec<f64> {
    match site.attribute(name) {
        Some(AttributeValue::Floats(all)) => all.clone(),
        Some(&AttributeValue::Float(only)) => vec![only],
        _ => list(site, name).iter().map(|&number| number as f64).collect(),
    }
}

/// Two rows, of corners and of variances.
fn priors(site: &mut Site, per_place: usize) -> Inferred {
    let count = site.integers(0)?.iter().product::<Dim>() * 4 * per_place as i64;
    site.set_shape(0, &[2.into(), count])
}

fn boxes_per_place(site: &Site) -> usize {
    let count = |name| floats(site, name).len();
    let given = floats(site, "aspect_ratio");
    let flipped = given.iter().filter(|_| site.flag("flip")).map(|ratio| 1.0 / ratio);
    let mut ratios: Vec<_> =
        given.iter().copied().chain(flipped).chain([1.0]).map(|it| (it * 1e6).round() as i64).collect();
    ratios.sort_unstable();
    ratios.dedup();
    let plain = match (count("fixed_size"), site.int("scale_all_sizes") != Some(0)) {
        (0, true) => ratios.len() * count("min_size") + count("max_size"),
        (0, false) => ratios.len() + count("min_size") - 1,
        (sizes, _) => ratios.len() * sizes,
    };
    let shapes = if count("fixed_ratio") > 0 { count("fixed_ratio") } else { ratios.len() };
    let denser = |density: f64| (density as usize).saturating_pow(2).saturating_sub(1).saturating_mul(shapes);
    floats(site, "density").into_iter().map(denser).fold(plain, usize::saturating_add)
}

fn detections(site: &mut Site) -> Inferred {
    let ([batch, scores], [_, _, corners]) = (site.ranked(1)?, site.ranked(2)?);
    let priors = corners.floor_div(if site.flag("normalized") { 4 } else { 5 });
    let classes = site.int("num_classes").map_or_else(|| scores.floor_div(&priors), Dim::from);
    let each = match (list(site, "keep_top_k").first(), site.int("top_k")) {
        (Some(&kept @ 1..), _) => kept.into(),
        (Some(-1), Some(count @ 1..)) => classes * count,
        _ => classes * priors,
    };
    site.set_shape(0, &[Dim::ONE, Dim::ONE, batch * each, 7.into()])
}

fn region(site: &mut Site) -> Inferred {
    let mut shape = site.ranked::<4>(0)?;
    if site.int("do_softmax") == Some(0) {
        let each = Dim::from(site.required_int("classes")?) + site.required_int("coords")? + 1;
        shape[1] = each * list(site, "mask").len() as i64;
        return site.set_shape(0, &shape);
    }
    let first = algebra::axis(site.required_int("axis")?, 4)?;
    let last = algebra::axis(site.required_int("end_axis")?, 4)?;
    require!(first <= last, "axes {first} to {last} of {} cannot be flattened", Listed(&shape));
    site.set_shape(0, &joined(&[&shape[..first], &[shape[first..=last].iter().product()], &shape[last + 1..]]))
}

/// The versions with one output pad it to a length that the file stores.
fn suppression(site: &mut Site) -> Inferred {
    site.set_random();
    let count = if site.output_count() == 1 { Dim::UNKNOWN } else { site.fresh() };
    site.set_all(&[count, 3.into()])?;
    site.set_shape(2, &[Dim::ONE])
}
