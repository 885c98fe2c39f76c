//! Chooses among an operator's overloads from the types of a call's arguments, as TorchScript does.
//!
//! Types are the model's own. [`Type::Unknown`] fits anything; `None`, a number of unknown kind and a device are
//! opaque types called [`NONE`], [`NUMBER`] and [`DEVICE`].

use std::sync::Arc;

use opscope_ir::{DType, TensorType, Type};

use super::{Base, Schema, SchemaType, Suffix, overloads};

use crate::shapes::{NONE, NUMBER};

pub const DEVICE: &str = "Device";

/// A call that fits a schema.
#[derive(Clone, Debug)]
pub struct Call {
    pub schema: &'static Schema,
    /// The index of the schema's argument for each positional argument, then for each keyword. Those that `...`
    /// takes count on from the last.
    pub slots: Vec<usize>,
    /// With type variables filled in.
    pub returns: Vec<Type>,
}

/// The first overload of `name`, such as `aten::add`, that fits exactly, or else the first that fits after conversions.
pub fn resolve(name: &str, positional: &[Type], keywords: &[(&str, Type)]) -> Option<Call> {
    let first_fit = |convert| overloads(name).iter().find_map(|schema| fit(schema, positional, keywords, convert));
    first_fit(false).or_else(|| first_fit(true))
}

fn fit(schema: &'static Schema, positional: &[Type], keywords: &[(&str, Type)], convert: bool) -> Option<Call> {
    let by_position = schema.arguments.iter().take_while(|argument| !argument.keyword_only).count();
    if positional.len() > by_position && !schema.variadic_arguments {
        return None;
    }
    let mut slots: Vec<_> = (0..positional.len()).collect();
    for (keyword, _) in keywords {
        let slot = schema.arguments.iter().position(|argument| argument.name == *keyword);
        slots.push(slot.filter(|slot| !slots.contains(slot))?);
    }
    let mut matcher = Matcher { convert, variables: Vec::new() };
    let given = || slots.iter().zip(positional.iter().chain(keywords.iter().map(|(_, ty)| ty)));
    let fits =
        schema.arguments.iter().enumerate().all(|(index, argument)| match given().find(|&(&slot, _)| slot == index) {
            Some((_, actual)) => matcher.accepts(&argument.ty.base, &argument.ty.suffixes, actual),
            None => argument.default.is_some(),
        });
    let returns = fits.then(|| schema.returns.iter().map(|result| matcher.instance(&result.ty)).collect())?;
    Some(Call { schema, slots, returns })
}

impl SchemaType {
    /// The type of a value of this type. Type variables are unknown.
    pub fn to_type(&self) -> Type {
        Matcher { convert: false, variables: Vec::new() }.instance(self)
    }
}

struct Matcher<'a> {
    convert: bool,
    variables: Vec<(&'a str, Type)>,
}

impl<'a> Matcher<'a> {
    fn accepts(&mut self, base: &'a Base, suffixes: &[Suffix], actual: &Type) -> bool {
        let Some((outer, inner)) = suffixes.split_last() else { return self.accepts_base(base, actual) };
        match (outer, actual) {
            (Suffix::Alias(_), _) => self.accepts(base, inner, actual),
            (_, Type::Unknown) => true,
            (Suffix::Optional, Type::Opaque(name)) if &**name == NONE => true,
            (Suffix::Optional, Type::Optional(element)) | (Suffix::List(_), Type::Sequence(element)) => {
                self.accepts(base, inner, element)
            }
            (Suffix::List(_), Type::Tuple(elements)) => elements.iter().all(|ty| self.accepts(base, inner, ty)),
            (Suffix::List(_), Type::Optional(element)) => self.convert && self.accepts(base, suffixes, element),
            (Suffix::Optional, _) | (Suffix::List(Some(_)), Type::Scalar(_)) => self.accepts(base, inner, actual),
            (Suffix::List(_), _) => false,
        }
    }

    fn accepts_base(&mut self, base: &'a Base, actual: &Type) -> bool {
        match (base, actual) {
            (_, Type::Unknown) => true,
            (Base::Named(name), _) if is_variable(name) => {
                self.variables.push((name, actual.clone()));
                true
            }
            (Base::Named(name), _) if name.starts_with("Any") => accepts_any(name, actual),
            // The reader may not have followed the test that rules `None` out.
            (_, Type::Optional(element)) => self.convert && self.accepts_base(base, element),
            (Base::Named(name), _) => self.accepts_named(name, actual),
            (Base::Tuple(wanted), Type::Tuple(elements)) => self.accepts_each(wanted, elements),
            (Base::Generic(name, wanted), Type::Map(key, value)) => {
                name == "Dict" && self.accepts_each(wanted, &[Type::Scalar(*key), (**value).clone()])
            }
            (Base::Generic(name, _), Type::Opaque(actual)) => actual.starts_with(name),
            _ => false,
        }
    }

    fn accepts_each(&mut self, wanted: &'a [SchemaType], actual: &[Type]) -> bool {
        wanted.len() == actual.len()
            && wanted.iter().zip(actual).all(|(wanted, actual)| self.accepts(&wanted.base, &wanted.suffixes, actual))
    }

    fn accepts_named(&self, name: &str, actual: &Type) -> bool {
        let number = scalar_type(name).filter(|&dtype| dtype != DType::String);
        match actual {
            Type::Tensor(_) | Type::Sparse(_) => {
                name == "Tensor" || self.convert && (number.is_some() || name == NUMBER)
            }
            Type::Scalar(DType::String) => name == "str" || self.convert && name == DEVICE,
            Type::Scalar(DType::Bool) if name == NUMBER => self.convert,
            Type::Scalar(dtype) => name == NUMBER || number.is_some_and(|wanted| self.convert || wanted == *dtype),
            Type::Opaque(actual) if &**actual == NUMBER && number.is_some() => self.convert,
            Type::Opaque(actual) => actual.rsplit('.').next() == name.rsplit('.').next(),
            _ => false,
        }
    }

    fn instance(&self, ty: &SchemaType) -> Type {
        let base = match &ty.base {
            Base::Named(name) if name == "Tensor" => Type::Tensor(TensorType::default()),
            Base::Named(name) if is_variable(name) || name == "Any" => {
                let bound = self.variables.iter().find(|(variable, _)| variable == name);
                bound.map_or(Type::Unknown, |(_, ty)| without_shape(ty))
            }
            Base::Named(name) => scalar_type(name).map_or_else(|| Type::Opaque(name.as_str().into()), Type::Scalar),
            Base::Tuple(elements) => Type::Tuple(elements.iter().map(|element| self.instance(element)).collect()),
            Base::Generic(name, parameters) => {
                match &parameters.iter().map(|ty| self.instance(ty)).collect::<Vec<_>>()[..] {
                    [Type::Scalar(key), value] if name == "Dict" => Type::Map(*key, Arc::new(value.clone())),
                    _ => Type::Opaque(name.as_str().into()),
                }
            }
        };
        ty.suffixes.iter().fold(base, |inner, suffix| match suffix {
            Suffix::List(_) => Type::Sequence(Arc::new(inner)),
            Suffix::Optional => Type::Optional(Arc::new(inner)),
            Suffix::Alias(_) => inner,
        })
    }
}

/// A type variable stands for tensors of any shape, whichever one it was bound to.
fn without_shape(ty: &Type) -> Type {
    if ty.as_tensor().is_some() { Type::Tensor(TensorType::default()) } else { ty.clone() }
}

fn accepts_any(name: &str, actual: &Type) -> bool {
    name == "Any" || matches!(actual, Type::Opaque(class) if ![NONE, NUMBER, DEVICE].contains(&&**class))
}

fn is_variable(name: &str) -> bool {
    name.starts_with(char::is_lowercase) && scalar_type(name).is_none()
}

fn scalar_type(name: &str) -> Option<DType> {
    match name {
        "int" | "SymInt" | "DeviceIndex" | "ScalarType" | "Layout" | "MemoryFormat" | "QScheme" => Some(DType::Int64),
        "float" | "SymFloat" => Some(DType::Float64),
        "bool" | "SymBool" => Some(DType::Bool),
        "complex" => Some(DType::Complex128),
        "str" | "Dimname" => Some(DType::String),
        _ => None,
    }
}
