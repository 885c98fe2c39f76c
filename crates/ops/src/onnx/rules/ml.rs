//! Classical machine learning: the domain `ai.onnx.ml`.

use opscope_ir::{AttributeValue, DType, Dim, Kind, Type};

use crate::{
    Definition,
    shapes::{
        Inferred, Site,
        algebra::{self, joined},
        element::{FLOAT32, OWN},
        rules::unchanged,
    },
};

pub fn define(name: &str) -> Option<Definition> {
    Some(match name {
        "Binarizer" | "Imputer" => Definition::of(Kind::Other),
        "Normalizer" | "Scaler" => Definition::of(Kind::Other).giving(FLOAT32),
        "ArrayFeatureExtractor" => Definition::other(extract_features),
        "CastMap" => Definition::other(cast_map).giving(OWN),
        "CategoryMapper" => Definition::other(swap_labels).giving(OWN),
        "LabelEncoder" => Definition::other(encode_labels).giving(OWN),
        "DictVectorizer" => Definition::other(vectorize_map).giving(OWN),
        "FeatureVectorizer" => Definition::other(|site| {
            let width = site.ints("inputdimensions").unwrap_or_default().iter().copied().sum();
            site.set_shape(0, &[rows(site), width])
        })
        .giving(FLOAT32),
        "OneHotEncoder" => Definition::other(|site| {
            site.set_shape(0, &joined(&[site.shape(0)?, &[count(site, &["cats_int64s", "cats_strings"]).into()]]))
        })
        .giving(FLOAT32),
        "LinearClassifier" => Definition::other(linear_classifier).giving(FLOAT32).costly(),
        "LinearRegressor" => Definition::other(|site| {
            site.set_macs(rows(site) * count(site, &["coefficients"]));
            regress(site, "targets")
        })
        .giving(FLOAT32)
        .costly(),
        "SVMClassifier" => Definition::other(support_vector_classifier).giving(FLOAT32),
        "SVMRegressor" => Definition::other(|site| site.set_shape(0, &[rows(site), Dim::ONE])).giving(FLOAT32),
        "TreeEnsemble" => Definition::other(|site| regress(site, "n_targets")),
        "TreeEnsembleRegressor" => Definition::other(|site| regress(site, "n_targets")).giving(FLOAT32),
        "TreeEnsembleClassifier" => Definition::other(|site| classify(site, classes(site))).giving(FLOAT32),
        "ZipMap" => Definition::other(|site| {
            let map = Type::Map(label_type(site), Type::tensor(DType::Float32, [0; 0]).into());
            site.set(0, Type::Sequence(map.into()));
            Ok(())
        })
        .giving(OWN),
        _ => return None,
    })
}

/// The total length of these list attributes.
fn count(site: &Site, names: &[&str]) -> i64 {
    let length = |attribute: &AttributeValue| match attribute {
        AttributeValue::Ints(values) => values.len(),
        AttributeValue::Floats(values) => values.len(),
        AttributeValue::List(values) => values.len(),
        _ => 0,
    };
    names.iter().filter_map(|name| site.attribute(name)).map(length).sum::<usize>() as i64
}

/// The number of examples: a vector is one.
fn rows(site: &Site) -> Dim {
    site.shape(0).map_or(Dim::UNKNOWN, |shape| if shape.len() > 1 { shape[0].clone() } else { Dim::ONE })
}

fn classes(site: &Site) -> i64 {
    count(site, &["classlabels_ints", "classlabels_int64s", "classlabels_strings"])
}

fn label_type(site: &Site) -> DType {
    if count(site, &["classlabels_strings"]) > 0 { DType::String } else { DType::Int64 }
}

fn classify(site: &mut Site, scores: i64) -> Inferred {
    site.set(0, Type::tensor(label_type(site), [rows(site)]));
    site.set_shape(1, &[rows(site), scores.into()])
}

fn regress(site: &mut Site, targets: &str) -> Inferred {
    site.set_shape(0, &[rows(site), site.int(targets).unwrap_or(1).into()])
}

/// With two classes, one row of coefficients may stand for both.
fn linear_classifier(site: &mut Site) -> Inferred {
    site.set_macs(rows(site) * count(site, &["coefficients"]));
    classify(site, classes(site).max(count(site, &["intercepts"])))
}

/// Without probabilities, a kernel machine scores each pair of classes.
fn support_vector_classifier(site: &mut Site) -> Inferred {
    let classes = classes(site);
    let pairwise = classes > 2 && count(site, &["vectors_per_class"]) > 0 && count(site, &["prob_a"]) == 0;
    classify(site, if pairwise { classes * (classes - 1) / 2 } else { classes })
}

fn extract_features(site: &mut Site) -> Inferred {
    let input = site.shape(0)?;
    let outer = if input.len() == 1 { &[Dim::ONE] } else { &input[..algebra::axis(-1, input.len())?] };
    site.set_shape(0, &joined(&[outer, &[site.shape(1)?.iter().product()]]))
}

fn cast_map(site: &mut Site) -> Inferred {
    let dtype = match site.text("cast_to") {
        Some("TO_STRING") => DType::String,
        Some("TO_INT64") => DType::Int64,
        _ => DType::Float32,
    };
    let is_sparse = site.text("map_form") == Some("SPARSE");
    let width = if is_sparse { site.int("max_map").unwrap_or(1).into() } else { site.symbols.fresh("entries") };
    site.set(0, Type::tensor(dtype, [Dim::ONE, width]));
    Ok(())
}

fn swap_labels(site: &mut Site) -> Inferred {
    site.set_dtype(0, site.dtype(0).map(|dtype| if dtype == DType::String { DType::Int64 } else { DType::String }));
    unchanged(site)
}

fn encode_labels(site: &mut Site) -> Inferred {
    let lists = [("values_strings", DType::String), ("values_int64s", DType::Int64), ("values_floats", DType::Float32)];
    let listed = lists.into_iter().find(|(name, _)| count(site, &[name]) > 0).map(|(_, dtype)| dtype);
    let stored = site.attribute("values_tensor").and_then(AttributeValue::as_tensor).map(|tensor| tensor.dtype);
    let Some(dtype) = listed.or(stored) else { return swap_labels(site) };
    site.set_dtype(0, Some(dtype));
    unchanged(site)
}

fn vectorize_map(site: &mut Site) -> Inferred {
    if let Type::Map(_, value) = &site.required(0)?.ty {
        site.set_dtype(0, value.dtype());
    }
    site.set_shape(0, &[Dim::ONE, count(site, &["int64_vocabulary", "string_vocabulary"]).into()])
}
