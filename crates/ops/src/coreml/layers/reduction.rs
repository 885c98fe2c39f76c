//! Layers that reduce or select along axes.

use opscope_ir::{Dim, Kind, Reduction};

use super::apply_without_scalars;
use crate::{
    Definition,
    coreml::arguments::{integer, list, list_at},
    settings::Settings,
    shapes::{Inferred, Site, algebra::Dims},
};

pub fn define(name: &str, variant: &str) -> Option<Definition> {
    let function = match (name, variant) {
        ("topK", _) => {
            return Some(Definition::reading(Kind::TopK, |site| {
                Ok(Settings::TopK {
                    axis: integer(site, "axis"),
                    count: list_at(site, 1, "K")?.pop().unwrap_or_default(),
                })
            }));
        }
        ("NonMaximumSuppression", _) => return Some(Definition::other(suppress)),
        ("reduceMax", _) | ("reduce", "MAX") => Reduction::Max,
        ("reduceMean", _) | ("reduce", "AVG") => Reduction::Mean,
        ("reduceMin", _) | ("reduce", "MIN") => Reduction::Min,
        ("reduceProd", _) | ("reduce", "PROD") => Reduction::Product,
        ("reduceSum", _) | ("reduce", "SUM") => Reduction::Sum,
        ("argMax" | "argMin", _) => Reduction::Other,
        _ if name.starts_with("reduce") => Reduction::Other,
        _ => return None,
    };
    let rule = |site: &mut Site| apply_without_scalars(site, &settings(site)?);
    Some(Definition::own(Kind::Reduce(function), rule).described_by(settings))
}

fn settings(site: &Site) -> Inferred<Settings> {
    let listed = |axes: &[i64]| Some(axes.iter().map(|&axis| axis.into()).collect::<Dims>());
    let (axes, keeps_axes) = match (site.name(), site.text("axis")) {
        ("reduce", Some("HW")) => (listed(&[-2, -1]), true),
        ("reduce", Some("C")) => (listed(&[-3]), true),
        ("reduce", Some("H")) => (listed(&[-2]), true),
        ("reduce", Some("W")) => (listed(&[-1]), true),
        ("reduce", _) => (listed(&[-3, -2, -1]), true),
        ("argMax" | "argMin", _) => (listed(&[integer(site, "axis")]), !site.flag("removeDim")),
        _ => (Some(list(site, "axes")?).filter(|_| !site.flag("reduceAll")), site.flag("keepDims")),
    };
    Ok(Settings::Reduce { axes, keeps_axes })
}

/// The lists are padded to the greatest size, and the last output counts what is in them.
fn suppress(site: &mut Site) -> Inferred {
    let ([batch, _, classes], most) = (site.ranked(1)?, list_at(site, 4, "maxBoxes")?.pop().unwrap_or(Dim::ZERO));
    let most = site.shared(most);
    let (boxes, scores) = ([batch.clone(), most.clone(), 4.into()], [batch, most, classes]);
    site.set_each(&[&boxes[..], &scores, &scores[..2], &scores[..1]])
}
