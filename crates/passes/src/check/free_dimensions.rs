//! Dimensions that are declared free, though the model runs at only one length of them.

use opscope_ir::{Dim, Kind, Model, NodeId, Severity};
use opscope_ops::settings::Settings;
use rustc_hash::FxHashSet;

use super::Findings;
use crate::shapes::{Shapes, algebra};

/// A formula that is not linear is tried at every length up to this.
const LONGEST_TRIED: i64 = 2048;
/// That is done for so many distinct formulas.
const MOST_TRIED: usize = 64;
/// Other dimensions are held at each of these in turn. A length must be the only one at both.
const OTHERS_AT: [i64; 2] = [6, 35];

pub(super) fn check(findings: &mut Findings, shapes: &Shapes) {
    let model = findings.model;
    let free = shapes.symbols().iter().filter(|symbol| symbol.is_input && symbol.value.is_none());
    let mut free: FxHashSet<_> = free.map(|symbol| symbol.name.as_str()).collect();
    let (mut seen, mut tries) = (FxHashSet::default(), MOST_TRIED);
    for node in model.topological_order(opscope_ir::GraphId::MAIN) {
        if free.is_empty() {
            return;
        }
        let gaps = agreements(model, shapes, node).into_iter().filter(|(a, b)| a != b).map(|(a, b)| a - b);
        for gap in gaps.filter(|gap| gap.is_known() && seen.insert(gap.clone())) {
            for name in gap.symbols() {
                if let Some(length) = free.contains(name).then(|| only_root(&gap, name, &mut tries)).flatten() {
                    free.remove(name);
                    let predicate =
                        format!("runs only if '{name}' is {length}, though that dimension is declared free");
                    findings.about_node(Severity::Warning, node, &predicate);
                }
            }
        }
    }
}

/// Pairs of lengths that must be equal for a node to run.
fn agreements(model: &Model, shapes: &Shapes, node: NodeId) -> Vec<(Dim, Dim)> {
    let input = |slot| shapes.ty(model[node].input(slot)?).shape();
    let output = model[node].output(0).and_then(|value| shapes.ty(value).shape());
    let pairs = || match model.op(node).kind {
        Kind::Reshape => Some(vec![(input(0)?.iter().product(), output?.iter().product())]),
        Kind::Concat | Kind::Split | Kind::MatMul | Kind::Linear => match shapes.settings(model, node)? {
            Settings::Concat { axis, .. } => {
                let (whole, parts) = (output?, (0..model[node].inputs.len()).filter_map(input));
                let along = algebra::axis(axis, whole.len()).ok()?;
                let axes =
                    parts.filter(|part| part.len() == whole.len()).flat_map(|part| part.iter().zip(whole).enumerate());
                Some(axes.filter(|&(axis, _)| axis != along).map(|(_, (a, b))| (a.clone(), b.clone())).collect())
            }
            Settings::Split { input: slot, axis, lengths } => {
                let whole = input(slot)?;
                Some(vec![(whole[algebra::axis(axis, whole.len()).ok()?].clone(), lengths.iter().sum())])
            }
            Settings::MatMul(product) if !product.flattens_left || input(product.left)?.len() == 2 => {
                let inner = |shape: &[Dim], is_last: bool| {
                    shape.iter().nth_back(usize::from(!is_last)).or(shape.first()).cloned()
                };
                let right = product.right_shape.as_ref().map_or(input(product.right), |shape| Some(shape))?;
                Some(vec![(
                    inner(input(product.left)?, !product.transposes_left)?,
                    inner(right, product.transposes_right)?,
                )])
            }
            _ => None,
        },
        _ => None,
    };
    pairs().unwrap_or_default()
}

/// The one positive length of a dimension at which a formula is 0, whatever the other dimensions are.
fn only_root(formula: &Dim, name: &str, tries: &mut usize) -> Option<i64> {
    let [first, second] = OTHERS_AT.map(|others| {
        let formula = formula.substitute(&|symbol| (symbol != name).then(|| others.into()));
        let at = |length: i64| formula.substitute(&|_| Some(length.into())).fixed();
        let (offset, slope) = (at(0)?, at(1)?.checked_sub(at(0)?)?);
        if formula == Dim::named(name) * slope + offset {
            return offset.checked_rem(slope).filter(|&rest| rest == 0).and(offset.checked_div(slope)?.checked_neg());
        }
        *tries = tries.checked_sub(1)?;
        let mut roots = (1..=LONGEST_TRIED).filter(|&length| at(length) == Some(0));
        roots.next().filter(|&root| root < LONGEST_TRIED && roots.next().is_none())
    });
    first.filter(|&root| root > 0 && first == second)
}
