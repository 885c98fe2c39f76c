//! Einstein summation.

use std::collections::BTreeMap;

use opscope_ir::{Dim, limits};

use super::{Listed, Product, broadcast_dim};
use crate::shapes::{Halt, Inferred, require};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Label {
    /// An axis under `...`, by its negative position.
    Dots(isize),
    Letter(char),
}

/// The cost is that of contracting the operands pairwise from the left.
pub fn einsum(equation: &str, operands: &[&[Dim]]) -> Inferred<Product> {
    if operands.len() > limits::RANK {
        return Err(Halt::unknown("it has too many operands"));
    }
    let equation: String = equation.split_whitespace().collect();
    let (left, right) = equation.split_once("->").map_or((&*equation, None), |(left, right)| (left, Some(right)));
    require!(left.split(',').count() == operands.len(), "'{equation}' does not have {} operands", operands.len());
    let mut lengths = BTreeMap::<Label, Dim>::new();
    let mut terms = Vec::new();
    for (term, shape) in left.split(',').zip(operands) {
        let term_labels = labels(term, shape.len().saturating_sub(term.replace("...", "").chars().count()));
        require!(term_labels.len() == shape.len(), "'{term}' does not fit the shape {}", Listed(shape));
        for (&label, dim) in term_labels.iter().zip(*shape) {
            let length = lengths.entry(label).or_insert(Dim::ONE);
            *length = broadcast_dim(length, dim)
                .ok_or_else(|| Halt::Conflict(format!("an index of '{equation}' is both {length} and {dim} long")))?;
        }
        terms.push(term_labels);
    }
    let is_dots = |label: &Label| matches!(label, Label::Dots(_));
    let occurs_once = |label: &Label| terms.iter().flatten().filter(|&own| own == label).count() == 1;
    let output = match right {
        Some(term) => labels(term, lengths.keys().filter(|label| is_dots(label)).count()),
        None => lengths.keys().copied().filter(|label| is_dots(label) || occurs_once(label)).collect(),
    };
    let shape = output.iter().map(|label| lengths.get(label).cloned()).collect::<Option<_>>();
    let shape =
        shape.ok_or_else(|| Halt::Conflict(format!("the result of '{equation}' has an index that no operand has")))?;
    Ok(Product { shape, macs: pairwise_macs(&terms, &output, &lengths) })
}

/// For each axis of each operand, the axis of the result that it becomes. An index that is summed has a number past those.
pub fn einsum_axes(equation: &str, ranks: &[usize]) -> Option<Vec<Vec<usize>>> {
    let equation: String = equation.split_whitespace().collect();
    let (left, right) = equation.split_once("->")?;
    let dots = |term: &str, rank: usize| rank.saturating_sub(term.replace("...", "").chars().count());
    let terms = || left.split(',').zip(ranks.iter().copied());
    let mut all = labels(right, terms().map(|(term, rank)| dots(term, rank)).max()?);
    let mut number = |label: Label| {
        all.iter().position(|&known| known == label).unwrap_or_else(|| {
            all.push(label);
            all.len() - 1
        })
    };
    Some(terms().map(|(term, rank)| labels(term, dots(term, rank)).into_iter().map(&mut number).collect()).collect())
}

fn labels(term: &str, dots: usize) -> Vec<Label> {
    let (before, after, dots) = term.split_once("...").map_or((term, "", 0), |(before, after)| (before, after, dots));
    let dots = (-(dots as isize)..0).map(Label::Dots);
    before.chars().map(Label::Letter).chain(dots).chain(after.chars().map(Label::Letter)).collect()
}

fn pairwise_macs(terms: &[Vec<Label>], output: &[Label], lengths: &BTreeMap<Label, Dim>) -> Dim {
    let within = |terms: &[Vec<Label>], label| terms.iter().any(|term| term.contains(label));
    let step = |next: usize| {
        let alive = |label| within(&terms[..=next], label) && (output.contains(label) || within(&terms[next..], label));
        lengths.iter().filter(|&(label, _)| alive(label)).map(|(_, length)| length).product::<Dim>()
    };
    (1..terms.len()).map(step).sum()
}
