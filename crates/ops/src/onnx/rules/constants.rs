//! Operators that make a tensor from a size or an attribute.

use opscope_ir::{AttributeValue, DType, Kind, Type};

use super::dims;
use crate::{
    Definition,
    settings::Settings,
    shapes::{
        Element::{FirstOf, Is, Like, Named},
        Halt, Inferred, Number, Site,
        element::OWN,
    },
};

pub fn define(name: &str) -> Option<Definition> {
    Some(match name {
        "Constant" => Definition::own(Kind::Constant, constant).giving(OWN),
        "ConstantOfShape" => {
            Definition::reading(Kind::Fill, constant_of_shape).giving(&[FirstOf(&[Named("value"), Is(DType::Float32)])])
        }
        "EyeLike" => Definition::of(Kind::Other).giving(&[FirstOf(&[Named("dtype"), Like(0)])]),
        "Multinomial" => {
            Definition::own(Kind::Random, multinomial).giving(&[FirstOf(&[Named("dtype"), Is(DType::Int32)])])
        }
        "RandomNormal" | "RandomUniform" => {
            Definition::own(Kind::Random, random).giving(&[FirstOf(&[Named("dtype"), Is(DType::Float32)])])
        }
        "Range" => Definition::reading(Kind::Range, range),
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

fn constant_of_shape(site: &Site) -> Inferred<Settings> {
    let value = match site.attribute("value").and_then(AttributeValue::as_tensor) {
        Some(tensor) => Some(tensor).filter(|tensor| tensor.elements() == 1).and_then(|tensor| Number::only_of(tensor)),
        None => Some(Number::Float(0.0)),
    };
    Ok(Settings::Fill { shape: site.integers(0)?, value })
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

fn range(site: &Site) -> Inferred<Settings> {
    let step = if site.has(2) { site.number(2)? } else { 1.into() };
    Ok(Settings::Range { start: site.number(0)?, end: site.number(1)?, step })
}
