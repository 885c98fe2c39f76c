//! Operators that make a tensor from a size or an attribute.

use opscope_ir::{AttributeValue, DType, Dim, Type};

use super::{OWN, SAME, dims, unchanged};
use crate::shapes::{
    Halt,
    algebra::range_length,
    number::Number,
    rule::{
        Element::{FirstOf, Given, Is, Like},
        Inferred,
        Rule::{self, Plain},
    },
    site::Site,
};

pub fn rule(name: &str) -> Option<Rule> {
    Some(match name {
        "Constant" => Plain(OWN, constant),
        "ConstantOfShape" => Plain(OWN, constant_of_shape),
        "EyeLike" => Plain(&[FirstOf(&[Given("dtype"), Like(0)])], unchanged),
        "Multinomial" => Plain(&[FirstOf(&[Given("dtype"), Is(DType::Int32)])], multinomial),
        "RandomNormal" | "RandomUniform" => Plain(&[FirstOf(&[Given("dtype"), Is(DType::Float32)])], random),
        "Range" => Plain(SAME, range),
        _ => return None,
    })
}

fn constant(site: &mut Site) -> Inferred {
    let held =
        site.node.attributes.iter().find_map(|attribute| Some((&*attribute.name, site.attribute(&attribute.name)?)));
    let list = |dtype, length: usize| Type::tensor(dtype, [length as i64]);
    match held {
        Some((_, AttributeValue::Tensor(tensor))) => site.set_tensor(0, tensor),
        Some((_, &AttributeValue::Int(value))) => {
            site.set(0, Type::tensor(DType::Int64, [0; 0]));
            site.fill(0, |_| value.into());
        }
        Some((_, &AttributeValue::Float(value))) => {
            site.set(0, Type::tensor(DType::Float32, [0; 0]));
            site.fill(0, |_| Number::Float(value).cast(DType::Float32));
        }
        Some((_, AttributeValue::Ints(values))) => {
            site.set(0, list(DType::Int64, values.len()));
            site.fill(0, |index| values[index[0]].into());
        }
        Some((_, AttributeValue::Floats(values))) => {
            site.set(0, list(DType::Float32, values.len()));
            site.fill(0, |index| Number::Float(values[index[0]]).cast(DType::Float32));
        }
        Some((_, AttributeValue::Text(_))) => site.set(0, Type::tensor(DType::String, [0; 0])),
        Some(("value_strings", AttributeValue::List(values))) => site.set(0, list(DType::String, values.len())),
        _ => return Err(Halt::Conflict("it holds no value".to_owned())),
    }
    Ok(())
}

fn constant_of_shape(site: &mut Site) -> Inferred {
    let mut filler = Some(Number::Float(0.0));
    site.set_dtype(0, Some(DType::Float32));
    if let Some(tensor) = site.attribute("value").and_then(AttributeValue::as_tensor) {
        site.set_tensor(0, tensor);
        filler = site.output(0).and_then(|stored| stored.number().cloned());
        site.set(0, Type::Unknown);
        site.set_dtype(0, Some(tensor.dtype));
    }
    site.set_shape(0, &site.integers(0)?)?;
    if let Some(filler) = filler {
        site.fill(0, |_| filler.clone());
    }
    Ok(())
}

fn multinomial(site: &mut Site) -> Inferred {
    site.set_random();
    let [batch, _] = site.ranked(0)?;
    site.set_shape(0, &[batch, site.int("sample_size").unwrap_or(1).into()])
}

fn random(site: &mut Site) -> Inferred {
    site.set_random();
    site.set_shape(0, &dims(site.ints("shape").unwrap_or_default()))
}

pub fn range(site: &mut Site) -> Inferred {
    let (start, end) = (site.number(0)?, site.number(1)?);
    let step = if site.has(2) { site.number(2)? } else { 1.into() };
    let length = match (&start, &end, &step) {
        (Number::Int(start), Number::Int(end), Number::Int(step)) => range_length(start, end, step),
        _ => {
            let distance = end.minus(&start).cast(site.dtype(0).unwrap_or(DType::Float64));
            distance.over(&step).ceil().truncated().max(Dim::ZERO)
        }
    };
    site.set_shape(0, &[length])?;
    if let Some(dtype) = site.dtype(0) {
        site.fill(0, |index| start.plus(&step.times(&(index[0] as i64).into())).cast(dtype));
    }
    Ok(())
}
