//! Giving a model's inputs other sizes, with the lengths that an exporter baked into constants.
//!
//! Each length that changes is followed through the graph as a [`Factor`] of some axis, beside inference at the old and
//! at the new sizes. While no operator mixes its positions, it is a batch: each sample is then computed as it was
//! before, which proves every repair on the way. Once they are mixed, only what leaves no choice is repaired.
//!
//! `axes` says what each operator does to an axis, `walk` follows the factors, `regroup` finds them again after a
//! reshape, `baked`, `uniform` and `lookups` find what can be repaired, and `repairs` adds the nodes.

mod axes;
mod baked;
mod lookups;
mod regroup;
mod repairs;
mod uniform;
mod walk;

use opscope_ir::{Dim, Editor, Model, NodeId, TensorType, Type, ValueId};

use self::walk::Walk;
use super::{Refusal, Request, Result, title, with_length};
use crate::shapes::{Engine, Overrides};

const EXPORT_AGAIN: &str = "export the model again at the new size, or with that dimension dynamic";

/// A fixed length of one or more inputs that changes.
#[derive(Clone)]
struct Variable {
    symbol: String,
    old: i64,
    /// `None` if it becomes free.
    new: Option<i64>,
    axes: Vec<(ValueId, usize)>,
    /// Whether no operator has been seen to mix its positions.
    is_batch: bool,
}

/// A part of an axis that changes with a variable.
#[derive(Clone, Debug, PartialEq)]
struct Factor {
    variable: usize,
    axis: usize,
    /// The old product of the axis's parts that lie outside it.
    outer: Dim,
    old: Dim,
    new: Dim,
}

/// Why a node cannot follow.
struct Obstacle {
    variable: Option<usize>,
    /// A clause.
    reason: String,
    /// Whether it would do if the variable were no batch.
    only_mixes: bool,
}

impl Obstacle {
    fn new(factor: &Factor, reason: impl Into<String>) -> Self {
        Self { variable: Some(factor.variable), reason: reason.into(), only_mixes: false }
    }
}

type Step<T = ()> = std::result::Result<T, Obstacle>;

/// Returns the repaired nodes too.
pub fn resize(editor: Editor, request: &Request, warnings: &mut Vec<String>) -> Result<(Editor, Vec<NodeId>)> {
    let mut model = editor.finish();
    let (mut variables, sizes) = plan(&mut model, request)?;
    let walk = loop {
        let mut walk = Walk::new(&model, &sizes, &variables);
        let Err((node, obstacle)) = walk.run() else { break walk };
        match obstacle.variable.map(|index| &mut variables[index]) {
            // An exporter leaves no trace of what it folded away at a length of 1.
            Some(variable) if obstacle.only_mixes && variable.old > 1 => variable.is_batch = false,
            variable => {
                let what = variable.map_or("set these sizes".into(), |it| format!("change {}", it.describe(&model)));
                let message = format!("cannot {what}: {} {}", title(&model, node), obstacle.reason);
                return Err(Refusal(message, Some(EXPORT_AGAIN)));
            }
        }
    };
    for variable in variables.iter().filter(|variable| !variable.is_batch) {
        warnings.push(format!(
            "the model mixes the positions along {}, so a branch or a number that the exporter derived from {} may \
             have left no trace; compare a run with the source",
            variable.describe(&model),
            variable.old
        ));
    }
    for output in model.main().outputs.iter().filter(|&&output| walk.keeps_shape(output)) {
        warnings.push(format!("the shape of the output '{}' does not change", model[*output].name));
    }
    let is_single = |&&input: &&ValueId| walk.input_type(input).shape().and_then(<[_]>::first) == Some(&Dim::ONE);
    if variables.iter().any(|variable| variable.old == 1 && variable.axes[0].1 == 0) {
        for &input in model.main().inputs.iter().filter(is_single) {
            warnings.push(format!("the input '{}' keeps a batch of 1, which all samples share", model[input].name));
        }
    }
    let mut editor = Editor::new(model.clone());
    let repaired = repairs::apply(&walk, &mut editor).map_err(|node| {
        Refusal(format!("{} needs a length that no value has", title(&model, node)), Some(EXPORT_AGAIN))
    })?;
    for &input in &model.main().inputs {
        editor.declare(input, walk.input_type(input));
    }
    Ok((editor, repaired))
}

/// Finds the variables, and the sizes at which the model is taken to have run before.
fn plan(model: &mut Model, request: &Request) -> Result<(Vec<Variable>, Overrides)> {
    let (mut variables, mut sizes) = (Vec::<Variable>::new(), request.sizes.clone());
    let mut vary = |symbol: String, old: i64, new, place| {
        let known = variables.iter_mut().find(|variable| variable.symbol == symbol);
        match known {
            Some(variable) if variable.old != old => {
                return Err(Refusal(format!("'{symbol}' cannot stand for both {} and {old}", variable.old), None));
            }
            _ if old == 0 => return Err(Refusal("a length of 0 cannot be changed".into(), Some(EXPORT_AGAIN))),
            Some(variable) => variable.axes.push(place),
            None => variables.push(Variable { symbol, old, new, axes: vec![place], is_batch: true }),
        }
        Ok(())
    };
    let is_freed = |input, axis| request.freed.iter().any(|freed| (freed.0, freed.1) == (input, axis));
    for input in model.main().inputs.clone() {
        let value = &mut model[input];
        let Some((_, shape)) = sizes.input_shapes.iter_mut().rfind(|(name, _)| *name == value.name) else { continue };
        let unknown = vec![Dim::UNKNOWN; shape.len()];
        let declared = value.ty.shape().unwrap_or(&unknown).to_vec();
        for (axis, (declared, length)) in declared.iter().zip(shape).enumerate() {
            match declared.fixed() {
                Some(old) if old != *length && !is_freed(input, axis) => {
                    vary(format!("from_{old}_to_{length}"), old, Some(*length), (input, axis))?;
                    *length = old;
                }
                Some(old) => *length = old,
                None => {}
            }
        }
        value.ty = Type::Tensor(TensorType { dtype: value.ty.dtype(), shape: Some(declared.into()) });
    }
    let types = Engine::new(model, &sizes).start();
    for (input, axis, name) in &request.freed {
        let position = model.main().inputs.iter().position(|own| own == input);
        match position.and_then(|position| types[position].shape()?.get(*axis)?.fixed()) {
            Some(old) => vary(name.clone(), old, None, (*input, *axis))?,
            None => model[*input].ty = with_length(&model[*input].ty, *axis, &Dim::named(name)),
        }
    }
    // Where other axes have the name already, the model ran with those at the same length.
    for variable in &mut variables {
        for &input in &model.main().inputs {
            let lengths = model[input].ty.shape().unwrap_or_default().iter().enumerate();
            for (axis, _) in lengths.filter(|(_, length)| length.name() == Some(&variable.symbol)) {
                sizes.dims.push((variable.symbol.clone(), variable.old));
                variable.axes.extend(Some((input, axis)).filter(|place| !variable.axes.contains(place)));
            }
        }
    }
    Ok((variables, sizes))
}

impl Variable {
    fn describe(&self, model: &Model) -> String {
        format!("axis {} of '{}'", self.axes[0].1, model[self.axes[0].0].name)
    }
}
