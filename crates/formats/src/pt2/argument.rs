//! The tagged unions of the export schema.
//!
//! Arguments, sizes and list elements are all written `{"as_KIND": value}`, so one reader serves them. Kinds are added
//! with most releases of torch; one that is unknown here is read by the shape of its JSON.

use std::{fmt, marker::PhantomData};

use opscope_ir::{AttributeValue, DType};
use opscope_ops::torch;
use serde::{
    Deserialize, Deserializer,
    de::{DeserializeSeed, Error, IgnoredAny, MapAccess, SeqAccess, Visitor},
};

use super::program::Body;

pub enum Argument {
    /// A tensor or a computed number, by name.
    Value(String),
    Constant(AttributeValue),
    /// A symbolic number, as SymPy prints it.
    Formula(String),
    Body(Box<Body>),
    List(Vec<Argument>),
}

impl Argument {
    pub fn name(&self) -> Option<&str> {
        if let Self::Value(name) = self { Some(name) } else { None }
    }

    pub fn as_count(&self) -> Option<u64> {
        if let Self::Constant(value) = self { value.as_int()?.try_into().ok() } else { None }
    }

    /// This argument or, for a list of any depth, its elements.
    pub fn leaves(&self) -> Vec<&Self> {
        if let Self::List(items) = self { items.iter().flat_map(Self::leaves).collect() } else { vec![self] }
    }
}

/// The name of an element type. The export schema numbers them in its own way.
fn dtype_name(code: i64) -> Option<&'static str> {
    Some(match code {
        1..=12 => torch::dtype_from_code(code - 1)?.name(),
        13 => "bfloat16",
        28 => "uint16",
        29 => "float8_e4m3fn",
        30 => "float8_e5m2",
        31 => "float8_e4m3fnuz",
        32 => "float8_e5m2fnuz",
        33 => "float8_e8m0fnu",
        34 => "uint32",
        35 => "uint64",
        _ => return None,
    })
}

pub fn dtype(code: i64) -> Option<DType> {
    DType::from_name(dtype_name(code)?)
}

fn enumerator(kind: &str, code: i64) -> Option<&'static str> {
    let names: &[&str] = match kind {
        "as_scalar_type" => return dtype_name(code),
        "as_layout" => &["sparse_coo", "sparse_csr", "sparse_csc", "sparse_bsr", "sparse_bsc", "mkldnn", "strided"],
        "as_memory_format" => &["contiguous_format", "channels_last", "channels_last_3d", "preserve_format"],
        _ => return None,
    };
    names.get(usize::try_from(code).ok()?.checked_sub(1)?).copied()
}

/// The one field of a union that is set.
pub struct Union<T> {
    pub kind: String,
    pub value: T,
}

/// The member of a union that is set, as `read` takes it from the map, given its tag.
///
/// Torch 2.2 spells every other member as `null`, and torch 2.3 writes `{"$type": KIND, "$value": value}`.
fn member<'de, A: MapAccess<'de>, T>(
    mut map: A,
    read: impl Fn(&mut A, &str) -> Result<Option<T>, A::Error>,
) -> Result<Option<Union<T>>, A::Error> {
    while let Some(mut kind) = map.next_key::<String>()? {
        if kind == "$type" {
            kind = map.next_value()?;
            map.next_key::<IgnoredAny>()?.ok_or_else(|| A::Error::missing_field("$value"))?;
        }
        if let Some(value) = read(&mut map, &kind)? {
            while map.next_entry::<IgnoredAny, IgnoredAny>()?.is_some() {}
            return Ok(Some(Union { kind, value }));
        }
    }
    Ok(None)
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Union<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Fields<T>(PhantomData<T>);

        impl<'de, T: Deserialize<'de>> Visitor<'de> for Fields<T> {
            type Value = Union<T>;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a union")
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Union<T>, A::Error> {
                member(map, |map, _| map.next_value())?.ok_or_else(|| A::Error::custom("an empty union"))
            }
        }

        deserializer.deserialize_map(Fields(PhantomData))
    }
}

impl<'de> Deserialize<'de> for Argument {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        OfKind("").deserialize(deserializer)
    }
}

/// Reads the value under a tag.
#[derive(Clone, Copy)]
struct OfKind<'a>(&'a str);

#[derive(Deserialize)]
struct Device {
    r#type: String,
    index: Option<i64>,
}

#[derive(Deserialize)]
struct Complex {
    real: f64,
    imag: f64,
}

impl<'de> DeserializeSeed<'de> for OfKind<'_> {
    type Value = Argument;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Argument, D::Error> {
        let symbol = |text| Argument::Constant(AttributeValue::Symbol(text));
        Ok(match self.0 {
            "as_none" => IgnoredAny::deserialize(deserializer).map(|_| Argument::Constant(AttributeValue::None))?,
            "as_graph" => Argument::Body(Box::deserialize(deserializer)?),
            "as_device" => match Device::deserialize(deserializer)? {
                Device { r#type, index: Some(index) } => symbol(format!("{type}:{index}")),
                Device { r#type, index: None } => symbol(r#type),
            },
            "as_complex" => Complex::deserialize(deserializer).map(|z| symbol(format!("{}{:+}j", z.real, z.imag)))?,
            _ => deserializer.deserialize_any(self)?,
        })
    }
}

impl<'de> Visitor<'de> for OfKind<'_> {
    type Value = Argument;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an argument")
    }

    fn visit_unit<E>(self) -> Result<Argument, E> {
        Ok(Argument::Constant(AttributeValue::None))
    }

    fn visit_bool<E>(self, value: bool) -> Result<Argument, E> {
        Ok(Argument::Constant(AttributeValue::Bool(value)))
    }

    fn visit_i64<E>(self, value: i64) -> Result<Argument, E> {
        let name = enumerator(self.0, value).map(|name| AttributeValue::Symbol(name.to_owned()));
        Ok(Argument::Constant(name.unwrap_or(AttributeValue::Int(value))))
    }

    fn visit_u64<E: Error>(self, value: u64) -> Result<Argument, E> {
        i64::try_from(value).map_or_else(|_| self.visit_f64(value as f64), |value| self.visit_i64(value))
    }

    fn visit_f64<E>(self, value: f64) -> Result<Argument, E> {
        Ok(Argument::Constant(AttributeValue::Float(value)))
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Argument, E> {
        match self.0 {
            "name" | "as_name" | "as_tensor" => Ok(Argument::Value(text.to_owned())),
            "expr_str" => Ok(Argument::Formula(text.to_owned())),
            "as_operator" => Ok(Argument::Constant(AttributeValue::Symbol(text.to_owned()))),
            kind if kind.contains("float") => self.visit_f64(text.parse().map_err(E::custom)?),
            _ => Ok(Argument::Constant(AttributeValue::text(text))),
        }
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Argument, A::Error> {
        std::iter::from_fn(|| items.next_element_seed(self).transpose()).collect::<Result<_, _>>().map(Argument::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Argument, A::Error> {
        if self.0 == "as_string_to_argument" {
            let pair =
                |(key, value): (String, _)| Argument::List(vec![Argument::Constant(AttributeValue::text(&key)), value]);
            let pairs = std::iter::from_fn(|| map.next_entry().transpose()).map(|entry| entry.map(pair));
            return pairs.collect::<Result<_, _>>().map(Argument::List);
        }
        let set = member(map, |map, kind| map.next_value_seed(Nullable(OfKind(kind))))?;
        Ok(set.map_or(Argument::Constant(AttributeValue::None), |union| union.value))
    }
}

struct Nullable<'a>(OfKind<'a>);

impl<'de> DeserializeSeed<'de> for Nullable<'_> {
    type Value = Option<Argument>;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        deserializer.deserialize_option(self)
    }
}

impl<'de> Visitor<'de> for Nullable<'_> {
    type Value = Option<Argument>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.expecting(f)
    }

    fn visit_none<E>(self) -> Result<Self::Value, E> {
        Ok(None)
    }

    fn visit_some<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        self.0.deserialize(deserializer).map(Some)
    }
}
