//! Formulas in Python's syntax.

use std::fmt::{self, Display, Formatter};

use super::{
    Dim,
    polynomial::{Atom, Extreme, Term},
};

/// Python's keywords, and the functions that formulas call.
const RESERVED: &str = "False None True and as assert async await break class continue def del elif else except \
    finally for from global if import in is lambda nonlocal not or pass raise return try while with yield min max";

/// A name that can stand in a formula: `batch size` becomes `batch_size`.
pub fn identifier(name: &str) -> String {
    let allowed = |c: char| c.is_alphabetic() || c.is_ascii_digit() || c == '_';
    let words: Vec<_> = name.split(|c| !allowed(c)).filter(|word| !word.is_empty()).collect();
    let joined = words.join("_");
    match joined.chars().next() {
        None => "dim".to_owned(),
        Some('0'..='9') => format!("_{joined}"),
        Some(_) if RESERVED.split(' ').any(|word| word == joined) => joined + "_",
        Some(_) => joined,
    }
}

impl Display for Dim {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Some(constant) = self.constant() else { return f.write_str("?") };
        // What is added comes before what is taken away: `512 - sequence`.
        let (added, taken): (Vec<_>, Vec<_>) = self.terms().iter().partition(|term| term.coefficient > 0);
        let constant_leads = added.is_empty() && (constant > 0 || taken.is_empty());
        if constant_leads {
            write!(f, "{constant}")?;
        }
        for (i, term) in added.into_iter().chain(taken).enumerate() {
            let sign = match (i == 0 && !constant_leads, term.coefficient > 0) {
                (true, true) => "",
                (true, false) => "-",
                (false, true) => " + ",
                (false, false) => " - ",
            };
            write_term(f, sign, term)?;
        }
        if !constant_leads && constant != 0 {
            write!(f, " {} {}", if constant > 0 { '+' } else { '-' }, constant.unsigned_abs())?;
        }
        Ok(())
    }
}

fn write_term(f: &mut Formatter<'_>, sign: &str, term: &Term) -> fmt::Result {
    f.write_str(sign)?;
    let scale = term.coefficient.unsigned_abs();
    if scale != 1 {
        write!(f, "{scale}*")?;
    }
    let stands_alone = scale == 1 && term.factors.len() == 1 && sign != "-";
    for (i, atom) in term.factors.iter().enumerate() {
        f.write_str(if i == 0 { "" } else { "*" })?;
        match atom {
            Atom::Quotient(_) if !stands_alone => write!(f, "({atom})")?,
            _ => write!(f, "{atom}")?,
        }
    }
    Ok(())
}

impl Display for Atom {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Symbol { name, .. } => f.write_str(name),
            Self::Quotient(pair) => {
                write_operand(f, &pair[0])?;
                f.write_str(" // ")?;
                write_operand(f, &pair[1])
            }
            Self::Extreme(kind, operands) => {
                f.write_str(if *kind == Extreme::Min { "min(" } else { "max(" })?;
                for (i, operand) in operands.iter().enumerate() {
                    write!(f, "{}{}", if i == 0 { "" } else { ", " }, operand.0)?;
                }
                f.write_str(")")
            }
        }
    }
}

fn write_operand(f: &mut Formatter<'_>, dim: &Dim) -> fmt::Result {
    let bare = dim.fixed().is_some() || matches!(dim.as_atom(), Some(Atom::Symbol { .. } | Atom::Extreme(..)));
    if bare { write!(f, "{dim}") } else { write!(f, "({dim})") }
}
