//! The element types that standard operators take. `scripts/generate_onnx_tables.py` writes the table.

use opscope_ir::{DType, Operator};

use super::dtype_code;
use crate::Constraint;

/// `T:c02` has a bit for each of ONNX's type codes.
fn parse(word: &'static str) -> Option<Constraint> {
    let (variable, codes) = word.split_once(':')?;
    let codes = u64::from_str_radix(codes, 16).ok()?;
    let is_allowed = |&dtype: &DType| dtype_code(dtype).is_some_and(|code| codes >> code & 1 == 1);
    Some(Constraint { variable, allowed: DType::ALL.iter().copied().filter(is_allowed).collect() })
}

/// For each input port, its constraint at the operator's opset, if it has one. This searches the whole table.
pub fn input_constraints(operator: &Operator) -> Vec<Option<Constraint>> {
    let prefix = format!("{}\t{}\t", operator.domain, operator.name);
    let mut versions =
        include_str!("constraints.tsv").lines().filter_map(|line| line.strip_prefix(&prefix)?.split_once('\t'));
    let in_force = versions.rfind(|(since, _)| since.parse().is_ok_and(|since: i64| Some(since) <= operator.opset));
    in_force.map_or(Vec::new(), |(_, ports)| ports.split_terminator(',').map(parse).collect())
}
