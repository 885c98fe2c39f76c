//! The distinct subexpressions of a text.

use opscope_ir::{Attribute, AttributeValue, Literal};
use rustc_hash::FxHashMap;

use super::{Result, fault};

/// An index into [`Terms::all`].
pub type TermId = usize;

pub enum Term<'a> {
    Variable { name: &'a str, at: usize },
    Apply { op: &'static str, operands: Vec<TermId>, attributes: Vec<Attribute> },
}

/// What an expression has come to so far. Its use decides whether a number or a name becomes a term.
#[derive(Clone)]
pub enum Meaning<'a> {
    Term(TermId),
    /// A name that nothing is bound to: a variable, or a dimension.
    Name(&'a str),
    Constant(AttributeValue),
}

#[derive(Clone)]
pub struct Operand<'a> {
    pub meaning: Meaning<'a>,
    pub at: usize,
}

impl Operand<'_> {
    pub fn number(&self) -> Option<&AttributeValue> {
        match &self.meaning {
            Meaning::Constant(number) if number.as_float().is_some() => Some(number),
            _ => None,
        }
    }

    pub fn constant(self) -> Result<AttributeValue> {
        match self.meaning {
            Meaning::Constant(value) => Ok(value),
            Meaning::Name(name) => Ok(AttributeValue::Symbol(name.to_owned())),
            Meaning::Term(_) => fault(self.at, "expected a constant here, not a tensor"),
        }
    }
}

/// Operands come before their results.
#[derive(Default)]
pub struct Terms<'a> {
    pub all: Vec<Term<'a>>,
    variables: FxHashMap<&'a str, TermId>,
    applications: FxHashMap<(&'static str, Vec<TermId>, String), TermId>,
}

/// Equal for equal attributes.
pub fn fingerprint(attributes: &[Attribute]) -> String {
    attributes.iter().map(|attribute| format!("{}={:?};", attribute.name, attribute.value)).collect()
}

impl<'a> Terms<'a> {
    pub fn variable(&mut self, name: &'a str, at: usize) -> TermId {
        let id = *self.variables.entry(name).or_insert_with(|| {
            self.all.push(Term::Variable { name, at });
            self.all.len() - 1
        });
        if let Term::Variable { at: first, .. } = &mut self.all[id] {
            *first = at.min(*first);
        }
        id
    }

    pub fn apply(&mut self, op: &'static str, operands: Vec<TermId>, attributes: Vec<Attribute>) -> TermId {
        *self.applications.entry((op, operands.clone(), fingerprint(&attributes))).or_insert_with(|| {
            self.all.push(Term::Apply { op, operands, attributes });
            self.all.len() - 1
        })
    }

    /// The operand as a term of its own.
    pub fn tensor(&mut self, operand: Operand<'a>) -> Result<TermId> {
        match operand.meaning {
            Meaning::Term(term) => Ok(term),
            Meaning::Name(name) => Ok(self.variable(name, operand.at)),
            Meaning::Constant(value) => match value.as_float() {
                Some(number) => {
                    Ok(self.apply("Scalar", Vec::new(), vec![Attribute::new("value", AttributeValue::Float(number))]))
                }
                None => fault(operand.at, format!("expected a tensor or a number, not `{}`", Literal(&value))),
            },
        }
    }

    /// A number that is added, subtracted or an exponent is an attribute; any other is an operand.
    pub fn binary(&mut self, op: &'static str, left: Operand<'a>, right: Operand<'a>) -> Result<TermId> {
        let left = self.tensor(left)?;
        let name = match op {
            "Add" | "Sub" => Some("constant"),
            "Power" => Some("exponent"),
            _ => None,
        };
        if let Some((name, number)) = name.zip(right.number()) {
            return Ok(self.apply(op, vec![left], vec![Attribute::new(name, number.clone())]));
        }
        let right = self.tensor(right)?;
        Ok(self.apply(op, vec![left, right], Vec::new()))
    }

    pub fn negative(&mut self, operand: Operand<'a>) -> Result<Meaning<'a>> {
        Ok(match operand.number() {
            Some(AttributeValue::Int(whole)) => Meaning::Constant(AttributeValue::Int(whole.saturating_neg())),
            Some(AttributeValue::Float(real)) => Meaning::Constant(AttributeValue::Float(-real)),
            _ => {
                let operand = self.tensor(operand)?;
                Meaning::Term(self.apply("Negative", vec![operand], Vec::new()))
            }
        })
    }
}
