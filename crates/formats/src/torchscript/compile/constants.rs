//! Working out what needs no tensor: arithmetic on constants, lengths of known lists, tests for `None`.

use std::{cmp::Ordering, rc::Rc};

use opscope_ir::{AttributeValue as Constant, Type};
use opscope_ops::torch::DEVICE;

use super::Compiler;
use crate::torchscript::{
    program::{Known, Var},
    types,
};

impl Compiler<'_> {
    /// The result of an `aten` operator, if it is known. An operator that makes a tensor always keeps its node.
    pub(super) fn fold(&mut self, name: &str, arguments: &[Var]) -> Option<Var> {
        let value = match (name, arguments) {
            ("__is__" | "__isnot__", &[a, b]) => Constant::Bool(self.are_both_none(a, b)? == (name == "__is__")),
            ("__getitem__", &[list, index]) => {
                let item = self.item(list, index)?;
                return (self.restoring || !types::may_hold_tensors(self.ty(item))).then_some(item);
            }
            ("__contains__", &[list, wanted]) => Constant::Bool(self.contains(list, wanted)?),
            ("len", &[container]) => Constant::Int(self.length(container)? as i64),
            ("Int" | "IntImplicit" | "ScalarImplicit", &[tensor]) if let Known::Boxed(number) = self.known(tensor) => {
                self.note_simplification(&[tensor]);
                return (*self.ty(number) == types::INT).then_some(number);
            }
            ("device", &[text]) => {
                let name = self.folded(text)?;
                self.note_simplification(&[text]);
                return Some(self.symbol(name.as_str()?, Type::Opaque(DEVICE.into())));
            }
            (_, &[a]) => unary(name, &*self.scalar(a)?)?,
            (_, &[a, b]) => binary(name, &*self.scalar(a)?, &*self.scalar(b)?)?,
            _ => return None,
        };
        let result = self.constant(value);
        self.program[result].evident = arguments.iter().all(|&argument| self.is_evident(argument));
        if self.is_evident(result) {
            self.note_simplification(arguments);
        } else {
            self.note_divergence();
        }
        Some(result)
    }

    pub(super) fn scalar(&self, var: Var) -> Option<Rc<Constant>> {
        if let Known::Constant(value) = self.known(var) { Some(value) } else { None }
    }

    pub(super) fn are_equal_constants(&self, a: Var, b: Var) -> bool {
        let equal = |(a, b): (Rc<Constant>, Rc<Constant>)| compare(&a, &b) == Some(Ordering::Equal);
        self.ty(a) == self.ty(b) && self.scalar(a).zip(self.scalar(b)).is_some_and(equal)
    }

    /// The item of a known tuple or list at a constant index, which may count from the end.
    pub(super) fn item(&self, container: Var, index: Var) -> Option<Var> {
        let (Known::Tuple(items) | Known::List(items)) = self.known(container) else { return None };
        Some(items.vars[position(self.scalar(index)?.as_int()?, items.vars.len())?])
    }

    /// Whether it is `None`, if that is certain either way.
    pub(super) fn is_none(&self, var: Var) -> Option<bool> {
        match (self.known(var), self.ty(var)) {
            (Known::Constant(value), _) => Some(matches!(*value, Constant::None)),
            (Known::Nothing, Type::Optional(_) | Type::Unknown) => None,
            (Known::Nothing, ty) => Some(types::is_none(ty)),
            _ => Some(false),
        }
    }

    fn are_both_none(&self, a: Var, b: Var) -> Option<bool> {
        let (a, b) = (self.is_none(a)?, self.is_none(b)?);
        (a || b).then_some(a && b)
    }

    fn length(&self, container: Var) -> Option<usize> {
        match self.known(container) {
            Known::List(items) => Some(items.vars.len()),
            Known::Constant(text) => text.as_str().map(str::len),
            _ => None,
        }
    }

    fn contains(&mut self, list: Var, wanted: Var) -> Option<bool> {
        let (Known::List(items), Some(wanted)) = (self.known(list), self.scalar(wanted)) else { return None };
        self.spend(items.vars.len());
        let matches = |found, &item| Some(found | compare(&*self.scalar(item)?, &wanted)?.is_eq());
        items.vars.iter().try_fold(false, matches)
    }
}

/// Where a Python index points in a container of the given length.
pub(super) fn position(index: i64, length: usize) -> Option<usize> {
    usize::try_from(if index < 0 { index + length as i64 } else { index }).ok().filter(|&index| index < length)
}

pub(super) fn unary(name: &str, value: &Constant) -> Option<Constant> {
    Some(match (name, value) {
        ("__not__", Constant::Bool(value)) => Constant::Bool(!value),
        ("neg", Constant::Int(value)) => Constant::Int(value.wrapping_neg()),
        ("neg", Constant::Float(value)) => Constant::Float(-value),
        ("Bool", Constant::Int(value)) => Constant::Bool(*value != 0),
        ("Int", Constant::Float(value)) if value.is_finite() => Constant::Int(*value as i64),
        ("Int", _) => Constant::Int(value.as_int()?),
        ("Float", _) => Constant::Float(value.as_float()?),
        ("sqrt", _) => Constant::Float(value.as_float()?.sqrt()),
        _ => return None,
    })
}

fn binary(name: &str, a: &Constant, b: &Constant) -> Option<Constant> {
    let holds = |test: fn(Ordering) -> bool| compare(a, b).map(test).map(Constant::Bool);
    match (name, a, b) {
        ("eq", ..) => holds(Ordering::is_eq),
        ("ne", ..) => holds(Ordering::is_ne),
        ("lt", ..) => holds(Ordering::is_lt),
        ("le", ..) => holds(Ordering::is_le),
        ("gt", ..) => holds(Ordering::is_gt),
        ("ge", ..) => holds(Ordering::is_ge),
        ("__and__", Constant::Bool(a), Constant::Bool(b)) => Some(Constant::Bool(a & b)),
        ("__or__", Constant::Bool(a), Constant::Bool(b)) => Some(Constant::Bool(a | b)),
        (_, &Constant::Int(a), &Constant::Int(b)) if name != "div" => integer(name, a, b).map(Constant::Int),
        _ => real(name, a.as_float()?, b.as_float()?).map(Constant::Float),
    }
}

fn integer(name: &str, a: i64, b: i64) -> Option<i64> {
    match name {
        "add" => a.checked_add(b),
        "sub" => a.checked_sub(b),
        "mul" => a.checked_mul(b),
        // Euclid and Python round alike when the divisor is positive.
        "floordiv" if b > 0 => Some(a.div_euclid(b)),
        "remainder" if b > 0 => Some(a.rem_euclid(b)),
        _ => None,
    }
}

fn real(name: &str, a: f64, b: f64) -> Option<f64> {
    match name {
        "add" => Some(a + b),
        "sub" => Some(a - b),
        "mul" => Some(a * b),
        "div" if b != 0.0 => Some(a / b),
        _ => None,
    }
}

fn compare(a: &Constant, b: &Constant) -> Option<Ordering> {
    match (a, b) {
        (Constant::None, Constant::None) => Some(Ordering::Equal),
        (Constant::Bool(a), Constant::Bool(b)) => Some(a.cmp(b)),
        (Constant::Int(a), Constant::Int(b)) => Some(a.cmp(b)),
        (Constant::Text(a), Constant::Text(b)) => Some(a.cmp(b)),
        _ => a.as_float()?.partial_cmp(&b.as_float()?),
    }
}
