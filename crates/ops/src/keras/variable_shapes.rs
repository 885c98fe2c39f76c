//! The shapes that a layer gives its variables when it is built.

use opscope_ir::{AttributeValue, Dim, Kind, Node, Operator};

use super::{family, variables};
use crate::shapes::{
    Inferred, Site,
    algebra::{Listed, fixed},
    require,
};

/// `shape` gives that of the input in a slot. `None` if a length that it depends on is unknown.
pub fn variable_shape<'a>(
    operator: &Operator,
    node: &Node,
    name: &str,
    shape: impl Fn(usize) -> Option<&'a [Dim]>,
) -> Option<Vec<i64>> {
    let int = |name| node.attribute(name)?.as_int();
    let list = |name| Some(integers(node.attribute(name)?));
    let length = |slot, axis: i64| {
        let shape = shape(slot)?;
        shape.get(axis.checked_rem_euclid(shape.len() as i64)? as usize)?.fixed()
    };
    let is_first = node.attribute("data_format").and_then(AttributeValue::as_str) == Some("channels_first");
    let channels = || length(0, if !is_first { -1 } else { 1 + i64::from(operator.kind == Kind::Recurrent) });
    let kernel = |ends: [i64; 2]| Some([&list("kernel_size").unwrap_or_default()[..], &ends].concat());
    let multiplied = || channels()?.checked_mul(int("depth_multiplier").unwrap_or(1));
    let (holder, own) = name.rsplit_once('/').unwrap_or(("", name));
    match (family(&operator.name).0.as_str(), own) {
        ("Dense", "kernel") => Some(vec![length(0, -1)?, int("units")?]),
        ("Dense", _) => Some(vec![int("units")?]),
        ("Conv", "kernel") => kernel([channels()?.checked_div(int("groups").unwrap_or(1))?, int("filters")?]),
        ("ConvTranspose", "kernel") => kernel([int("filters")?, channels()?]),
        ("DepthwiseConv", "kernel") | (_, "depthwise_kernel") => kernel([channels()?, int("depth_multiplier")?]),
        ("DepthwiseConv", _) => Some(vec![multiplied()?]),
        (_, "pointwise_kernel") => {
            Some([vec![1; list("kernel_size")?.len()], vec![multiplied()?, int("filters")?]].concat())
        }
        ("Conv" | "ConvTranspose" | "SeparableConv", _) => Some(vec![int("filters")?]),
        ("Embedding", _) => Some(vec![int("input_dim")?, int("output_dim")?]),
        ("LayerScale", _) => Some(vec![int("projection_dim")?]),
        ("Attention", _) | (_, "count") => Some(Vec::new()),
        ("AdditiveAttention", _) => Some(vec![length(0, -1)?]),
        ("EinsumDense", _) => einsum_variable(node, own, shape(0)?),
        ("PReLU", _) => {
            let shared = list("shared_axes").unwrap_or_default();
            (1..shape(0)?.len() as i64)
                .map(|axis| if shared.contains(&axis) { Some(1) } else { length(0, axis) })
                .collect()
        }
        _ if operator.kind == Kind::Recurrent => {
            let (cell, width) = (variables::cell(operator, &node.attributes), int("units").or(int("filters"))?);
            let all = width.checked_mul(variables::gates(cell)?)?;
            match own {
                "kernel" => kernel([channels()?, all]),
                "recurrent_kernel" => kernel([width, all]),
                _ if cell.starts_with("CuDNN") => Some(vec![all.checked_mul(2)?]),
                _ if int("reset_after") == Some(1) => Some(vec![2, all]),
                _ => Some(vec![all]),
            }
        }
        _ if operator.kind == Kind::Attention => {
            let heads = int("num_heads").or(int("num_query_heads"))?;
            let (kv_heads, key) = (int("num_key_value_heads").unwrap_or(heads), int("key_dim").or(int("head_dim"))?);
            let value = int("value_dim").unwrap_or(key);
            let (from, to) = match holder {
                "query" => (vec![length(0, -1)?], vec![heads, key]),
                "key" => (vec![length(1, -1)?], vec![kv_heads, key]),
                "gate" => (vec![length(0, -1)?], vec![heads, value]),
                "value" => (vec![length(2, -1)?], vec![kv_heads, value]),
                _ => (vec![heads, value], list("output_shape").or_else(|| Some(vec![length(0, -1)?]))?),
            };
            Some(if own == "kernel" { [from, to].concat() } else { to })
        }
        _ => list("axis").unwrap_or_default().iter().map(|&axis| length(0, axis)).collect(),
    }
}

/// One integer, or a list of them in which `None` is -1.
pub(super) fn integers(value: &AttributeValue) -> Vec<i64> {
    match value {
        AttributeValue::Ints(list) => list.clone(),
        AttributeValue::List(items) => items.iter().flat_map(integers).collect(),
        one => vec![one.as_int().unwrap_or(-1)],
    }
}

/// Each letter has the length that it has in the input, or else in `output_shape`, which lacks the batch.
fn einsum_variable(node: &Node, name: &str, input: &[Dim]) -> Option<Vec<i64>> {
    let (operands, result) = node.attribute("equation")?.as_str()?.split_once("->")?;
    let (data, kernel) = operands.split_once(',')?;
    let output: Vec<_> = integers(node.attribute("output_shape")?).into_iter().map(Dim::from).collect();
    let within = |term: &str, shape: &[Dim], letter| match term.strip_suffix("...") {
        Some(front) => shape.get(front.find(letter)?)?.fixed(),
        None => shape.iter().nth_back(term.chars().rev().position(|own| own == letter)?)?.fixed(),
    };
    let unbatched = result.get(usize::from(result.ends_with("..."))..)?;
    let length =
        |letter| within(data, input, letter).or_else(|| within(unbatched, &output, letter).filter(|&n| n >= 0));
    if name == "kernel" {
        return kernel.chars().map(length).collect();
    }
    let axes = node.attribute("bias_axes")?.as_str()?;
    let from_first = result.trim_matches('.').chars().skip_while(|&letter| !axes.contains(letter));
    from_first.map(|letter| if axes.contains(letter) { length(letter) } else { Some(1) }).collect()
}

/// Keras refuses to load a variable of another size than its layer builds.
pub fn check(site: &Site) -> Inferred {
    let (operator, node) = (site.operator(), site.node);
    for (slot, variable) in variables(operator, &node.attributes) {
        let is_packed = node.input(slot).is_some_and(|value| site.model.quantization(value).is_some());
        let stored = site.shape(slot).ok().filter(|_| !is_packed);
        let built = variable_shape(operator, node, variable.name, |slot| site.shape(slot).ok());
        if let Some((stored, built)) = stored.zip(built) {
            // Keras 2 keeps axes of length 1 in some that Keras 3 leaves out.
            let long = |lengths: &[i64]| lengths.iter().copied().filter(|&length| length != 1).collect::<Vec<_>>();
            let fits = fixed(stored).is_none_or(|stored| long(&stored) == long(&built));
            require!(fits, "its {} has the shape {}, but the layer builds {built:?}", variable.name, Listed(stored));
        }
    }
    Ok(())
}
