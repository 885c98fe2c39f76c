//! TorchScript's types, as far as they decide overloads and tests for `None`. Classes are opaque types.

use std::sync::Arc;

use opscope_ir::{AttributeValue, DType, TensorType, Type, limits};
use opscope_ops::torch::{NONE, NUMBER};
use ruff_python_ast::Expr;

use super::code::Code;
use crate::python_source::dotted_name;

pub const TENSOR: Type = Type::Tensor(TensorType { dtype: None, shape: None });
pub const BOOL: Type = Type::Scalar(DType::Bool);
pub const INT: Type = Type::Scalar(DType::Int64);
pub const FLOAT: Type = Type::Scalar(DType::Float64);
pub const TEXT: Type = Type::Scalar(DType::String);

pub fn is_none(ty: &Type) -> bool {
    matches!(ty, Type::Opaque(name) if &**name == NONE)
}

pub fn of_constant(value: &AttributeValue) -> Type {
    match value {
        AttributeValue::None => Type::Opaque(NONE.into()),
        AttributeValue::Bool(_) => BOOL,
        AttributeValue::Int(_) => INT,
        AttributeValue::Float(_) => FLOAT,
        AttributeValue::Text(_) => TEXT,
        _ => Type::Unknown,
    }
}

/// The class of an object of this type.
pub fn class_name(ty: &Type) -> Option<Arc<str>> {
    if let Type::Opaque(name) = ty { Some(name.clone()) } else { None }
}

fn parts(ty: &Type) -> &[Type] {
    match ty {
        Type::Sequence(inner) | Type::Optional(inner) | Type::Map(_, inner) => std::slice::from_ref(inner),
        Type::Tuple(elements) => elements,
        _ => &[],
    }
}

pub fn may_hold_tensors(ty: &Type) -> bool {
    matches!(ty, Type::Tensor(_) | Type::Unknown) || parts(ty).iter().any(may_hold_tensors)
}

/// The type, or an unknown one if it is too large, and the work that it took to tell.
pub fn bounded(ty: Type) -> (Type, usize) {
    fn fits(ty: &Type, depth: usize, count: &mut usize) -> bool {
        *count += 1;
        *count <= limits::TYPE_PARTS
            && depth < limits::NESTING
            && parts(ty).iter().all(|part| fits(part, depth + 1, count))
    }
    let mut count = 0;
    (if fits(&ty, 0, &mut count) { ty } else { Type::Unknown }, count)
}

/// The narrowest type that has the values of both.
pub fn unify(a: &Type, b: &Type) -> Type {
    let is_number = |ty: &Type| [INT, FLOAT, Type::Opaque(NUMBER.into())].contains(ty);
    let optional = |ty: &Type| match ty {
        Type::Optional(_) | Type::Unknown => ty.clone(),
        _ => Type::Optional(Arc::new(ty.clone())),
    };
    match (a, b) {
        _ if a == b => a.clone(),
        (none, other) | (other, none) if is_none(none) => optional(other),
        (Type::Optional(inner), other) | (other, Type::Optional(inner)) => optional(&unify(inner, other)),
        (Type::Sequence(a), Type::Sequence(b)) => Type::Sequence(Arc::new(unify(a, b))),
        (Type::Map(key, a), Type::Map(_, b)) => Type::Map(*key, Arc::new(unify(a, b))),
        (Type::Tuple(a), Type::Tuple(b)) if a.len() == b.len() => {
            Type::Tuple(a.iter().zip(b.iter()).map(|(a, b)| unify(a, b)).collect())
        }
        _ if is_number(a) && is_number(b) => Type::Opaque(NUMBER.into()),
        _ => Type::Unknown,
    }
}

/// The type of the elements of a container.
pub fn common<'t>(mut types: impl Iterator<Item = &'t Type>) -> Arc<Type> {
    Arc::new(types.next().map_or(Type::Unknown, |first| types.fold(first.clone(), |common, ty| unify(&common, ty))))
}

/// The type that an annotation spells.
pub fn annotated(code: &Code, annotation: Option<&Expr>) -> Type {
    Annotations { code, parts_left: limits::TYPE_PARTS }.read(annotation, 0)
}

struct Annotations<'a> {
    code: &'a Code,
    parts_left: usize,
}

impl Annotations<'_> {
    fn read(&mut self, annotation: Option<&Expr>, depth: usize) -> Type {
        let Some(annotation) = annotation.filter(|_| self.parts_left > 0 && depth < limits::NESTING) else {
            return Type::Unknown;
        };
        self.parts_left -= 1;
        match annotation {
            Expr::NoneLiteral(_) => Type::Opaque(NONE.into()),
            Expr::Subscript(generic) => {
                let parameters =
                    generic.slice.as_tuple_expr().map_or(std::slice::from_ref(&*generic.slice), |all| &all.elts);
                let parameters = self.read_all(parameters.iter().map(Some), depth);
                instantiate(&dotted_name(&generic.value).unwrap_or_default(), parameters)
            }
            _ => dotted_name(annotation).map_or(Type::Unknown, |name| self.named(&name, depth)),
        }
    }

    fn read_all<'e>(&mut self, annotations: impl Iterator<Item = Option<&'e Expr>>, depth: usize) -> Vec<Type> {
        annotations.take(self.parts_left + 1).map(|annotation| self.read(annotation, depth + 1)).collect()
    }

    fn named(&mut self, name: &str, depth: usize) -> Type {
        match (name, self.code.classes.get(name)) {
            ("Tensor", _) => TENSOR,
            ("bool", _) => BOOL,
            ("int", _) => INT,
            ("float", _) => FLOAT,
            ("str", _) => TEXT,
            ("complex", _) => Type::Scalar(DType::Complex128),
            ("number", _) => Type::Opaque(NUMBER.into()),
            ("Any", _) => Type::Unknown,
            (_, Some(class)) if class.base == "NamedTuple" => {
                Type::Tuple(self.read_all(class.fields.iter().map(|field| field.annotation()), depth).into())
            }
            _ => Type::Opaque(name.into()),
        }
    }
}

fn instantiate(generic: &str, parameters: Vec<Type>) -> Type {
    match (generic, parameters.as_slice()) {
        ("List", [element]) => Type::Sequence(Arc::new(element.clone())),
        ("Optional", [inner]) => Type::Optional(Arc::new(inner.clone())),
        ("Dict", [Type::Scalar(key), value]) => Type::Map(*key, Arc::new(value.clone())),
        ("Tuple", _) => Type::Tuple(parameters.into()),
        ("Future" | "Await" | "RRef", _) => Type::Opaque(generic.into()),
        _ => Type::Unknown,
    }
}
