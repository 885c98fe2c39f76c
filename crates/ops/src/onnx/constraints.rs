//! The element types that standard operators take. `scripts/generate_onnx_tables.py` writes the table.

use opscope_ir::{DType, Operator};

use super::dtype_code;

/// What one input may be.
#[derive(Clone, Copy, Debug)]
pub struct Constraint {
    /// Inputs with the same variable must have the same element type.
    pub variable: &'static str,
    /// A bit for each of ONNX's type codes.
    codes: u64,
}

impl Constraint {
    pub fn allows(&self, dtype: DType) -> bool {
        dtype_code(dtype).is_some_and(|code| self.codes >> code & 1 == 1)
    }

    fn parse(word: &'static str) -> Option<Self> {
        let (variable, codes) = word.split_once(':')?;
        Some(Self { variable, codes: u64::from_str_radix(codes, 16).ok()? })
    }
}

/// For each input port, its constraint at the operator's opset, if it has one. This searches the whole table.
pub fn input_constraints(operator: &Operator) -> Vec<Option<Constraint>> {
    let prefix = format!("{}\t{}\t", operator.domain, operator.name);
    let mut versions =
        include_str!("constraints.tsv").lines().filter_map(|line| line.strip_prefix(&prefix)?.split_once('\t'));
    let in_force = versions.rfind(|(since, _)| since.parse().is_ok_and(|since: i64| Some(since) <= operator.opset));
    in_force.map_or(Vec::new(), |(_, ports)| ports.split_terminator(',').map(Constraint::parse).collect())
}
