//! Indices, targets and lists that must fit the data.

use opscope_ir::{AttributeValue, Dim};

use super::{has_elements_within, has_shape};
use crate::shapes::{
    Inferred, Site,
    algebra::{self, Listed, unify},
    require,
};

pub fn check(site: &Site) -> Inferred {
    match site.name() {
        "Gather" => along_axis(site).map(drop),
        "GatherElements" => elements(site),
        "Scatter" | "ScatterElements" => elements(site).and_then(|()| has_shape(site, 2, site.shape(1)?)),
        "ScatterND" => scatter_nd(site),
        "ArrayFeatureExtractor" => {
            site.shape(0)?.last().map_or(Ok(()), |n| has_elements_within(site, 1, &Dim::ZERO, &(n - 1)))
        }
        "NegativeLogLikelihoodLoss" | "SoftmaxCrossEntropyLoss" => loss(site),
        "ReverseSequence" => reverse(site),
        "CumProd" | "CumSum" => {
            let rank = site.shape(0)?.len() as i64;
            has_elements_within(site, 1, &(-rank).into(), &(rank - 1).into())
        }
        "AffineGrid" => {
            let ([_, rows, _], size) = (site.ranked(0)?, site.integers(1)?);
            require!(
                unify(&(rows + 2), &(size.len() as i64).into()).is_some(),
                "theta does not fit a size of {}",
                Listed(&size)
            );
            has_shape(site, 0, &[size.first().cloned().unwrap_or_default(), Dim::UNKNOWN, Dim::UNKNOWN])?;
            require!(!size.iter().skip(2).any(|length| *length == Dim::ZERO), "the size {} is empty", Listed(&size));
            Ok(())
        }
        "CenterCropPad" | "Slice" => distinct_axes(site),
        "Pad" if site.text("mode") == Some("reflect") && site.opset() >= 11 && !site.has(3) => {
            let (input, pads) = (site.shape(0)?, site.integers(1)?);
            input.iter().cycle().zip(&pads).try_for_each(|(length, pad)| {
                let fits = pad.fixed() == Some(0) || (pad - length).fixed() < Some(0) || length.fixed() == Some(1);
                require!(fits, "it cannot reflect {pad} elements of an axis of length {length}");
                Ok(())
            })
        }
        "Split" if let Some(stated) = site.int("num_outputs") => {
            let count = site.output_count();
            require!(stated == count as i64, "num_outputs is {stated}, but it has {count} outputs");
            Ok(())
        }
        "Scan" => declared_body_inputs(site),
        "GridSample" => has_shape(site, 1, &vec![Dim::UNKNOWN; site.shape(0)?.len()]),
        "SplitToSequence" if site.shape(1).is_ok_and(|shape| shape.len() == 1) => {
            let (input, parts) = (site.shape(0)?, site.integers(1)?);
            let length = &input[algebra::axis(site.int("axis").unwrap_or(0), input.len())?];
            require!(unify(&parts.iter().sum(), length).is_some(), "{} do not add up to {length}", Listed(&parts));
            Ok(())
        }
        "TfIdfVectorizer" => {
            let (least, most) = (site.required_int("min_gram_length")?, site.required_int("max_gram_length")?);
            let listed = site.ints("ngram_counts").unwrap_or_default().len() as i64;
            require!(
                0 < least && least <= most && most <= listed,
                "n-grams of {least} to {most} do not fit {listed} counts"
            );
            Ok(())
        }
        "TreeEnsemble" | "TreeEnsembleClassifier" | "TreeEnsembleRegressor" => {
            ["nodes_", "leaf_", "target_"].into_iter().try_for_each(|prefix| columns(site, prefix))
        }
        _ => Ok(()),
    }
}

/// The axis, within which the indices must lie.
fn along_axis(site: &Site) -> Inferred<usize> {
    let data = site.shape(0)?;
    let axis = algebra::axis(site.int("axis").unwrap_or(0), data.len())?;
    has_elements_within(site, 1, &-&data[axis], &(&data[axis] - 1)).map(|()| axis)
}

fn elements(site: &Site) -> Inferred {
    let (axis, data, indices) = (along_axis(site)?, site.shape(0)?, site.shape(1)?);
    let exceeds = |(own, (index, length)): (usize, (&Dim, &Dim))| own != axis && (index - length).fixed() > Some(0);
    let fits = data.len() == indices.len() && !indices.iter().zip(data).enumerate().any(exceeds);
    require!(fits, "indices of shape {} do not fit data of shape {}", Listed(indices), Listed(data));
    Ok(())
}

fn scatter_nd(site: &Site) -> Inferred {
    let (data, indices) = (site.shape(0)?, site.shape(1)?);
    let Some((Some(depth), outer)) = indices.split_last().map(|(last, outer)| (last.fixed(), outer)) else {
        return Ok(());
    };
    let rest = data.get(depth as usize..);
    require!(rest.is_some(), "indices of shape {} do not fit data of shape {}", Listed(indices), Listed(data));
    has_shape(site, 2, &algebra::joined(&[outer, rest.unwrap_or_default()]))
}

fn loss(site: &Site) -> Inferred {
    let scores = site.shape(0)?;
    let classes = &scores[algebra::axis(1, scores.len())?];
    has_shape(site, 1, &algebra::reduce(scores, &[1], false))?;
    has_shape(site, 2, &[if site.name() == "NegativeLogLikelihoodLoss" { classes.clone() } else { Dim::UNKNOWN }])?;
    if site.attribute("ignore_index").is_some() {
        Ok(())
    } else {
        has_elements_within(site, 1, &-classes, &(classes - 1))
    }
}

fn reverse(site: &Site) -> Inferred {
    let (input, batch, time) =
        (site.shape(0)?, site.int("batch_axis").unwrap_or(1), site.int("time_axis").unwrap_or(0));
    if batch < 0 || time < 0 {
        return Ok(());
    }
    require!(batch < 2 && time < 2, "batch_axis and time_axis must be 0 and 1");
    require!(batch != time, "batch_axis and time_axis are both {batch}");
    has_shape(site, 1, &[input[algebra::axis(batch, input.len())?].clone()])?;
    has_elements_within(site, 1, &Dim::ZERO, &input[algebra::axis(time, input.len())?])
}

fn distinct_axes(site: &Site) -> Inferred {
    let listed = site.ints("axes").map_or_else(|| site.fixed_list(3), |axes| Ok(axes.into()))?;
    let mut axes = algebra::axes(&listed, site.shape(0)?.len())?;
    axes.sort_unstable();
    require!(axes.is_sorted_by(|a, b| a < b), "axes {listed:?} repeat");
    Ok(())
}

fn declared_body_inputs(site: &Site) -> Inferred {
    let inputs = site.node.bodies().flat_map(|(_, body)| &site.model[body].inputs);
    for (value, given) in inputs.map(|&input| (&site.model[input], site.fact(input))) {
        let Some((declared, given)) = value.ty.shape().zip(given.ty.shape()) else { continue };
        let differ = |(a, b): (&Dim, &Dim)| a.fixed().zip(b.fixed()).is_some_and(|(a, b)| a != b && a >= 0);
        let fits = declared.len() == given.len() && !declared.iter().zip(given).any(differ);
        require!(fits, "its body declares '{}' as {}, but is given {}", value.name, Listed(declared), Listed(given));
    }
    Ok(())
}

/// Attributes with one prefix are the columns of a table.
fn columns(site: &Site, prefix: &str) -> Inferred {
    let rows = |value: &AttributeValue| match value {
        AttributeValue::Ints(values) => values.len() as u64,
        AttributeValue::Floats(values) => values.len() as u64,
        AttributeValue::List(values) => values.len() as u64,
        other => other.as_tensor().map_or(0, |tensor| tensor.elements()),
    };
    // These two are optional, and read only as far as they go.
    let is_column =
        |name: &str| name.starts_with(prefix) && !name.contains("hitrates") && !name.contains("missing_value");
    let columns = site.node.attributes.iter().filter(|attribute| is_column(&attribute.name));
    let mut columns = columns.map(|attribute| (&attribute.name, rows(&attribute.value))).filter(|column| column.1 > 0);
    let Some((first, length)) = columns.next() else { return Ok(()) };
    columns.try_for_each(|(name, own)| {
        require!(own == length, "{first} has {length} entries, but {name} has {own}");
        Ok(())
    })
}
