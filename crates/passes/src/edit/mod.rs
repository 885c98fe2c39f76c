//! Small repairs of an ONNX model: other sizes, bypassed operators and new names. All else stays as it is.

mod bypass;
mod names;
mod resize;
mod types;

use opscope_ir::{Dim, Editor, GraphId, Model, NodeId, Severity, Subject, Uses, ValueId};
use rustc_hash::FxHashSet;

use crate::{
    check::check_with,
    shapes::{self, Overrides},
};

#[derive(Default)]
pub struct Request {
    /// New lengths for named dimensions and whole inputs.
    pub sizes: Overrides,
    /// Axes of inputs, and the dimensions that they become.
    pub freed: Vec<(ValueId, usize, String)>,
    pub bypassed: Vec<NodeId>,
    /// Old and new names of values, nodes and dimensions.
    pub renamed: Vec<(String, String)>,
}

pub struct Edited {
    /// It has the ids of the original.
    pub model: Model,
    /// The nodes that now read other lengths or constants.
    pub repaired: Vec<NodeId>,
    pub warnings: Vec<String>,
}

/// Why an edit was not made, and what might help.
pub struct Refusal(pub String, pub Option<&'static str>);

type Result<T> = std::result::Result<T, Refusal>;

pub fn edit(original: &Model, request: &Request) -> Result<Edited> {
    let (mut editor, mut warnings) = (Editor::new(original.clone()), Vec::new());
    request.bypassed.iter().try_for_each(|&node| bypass::bypass(&mut editor, node))?;
    let (mut editor, repaired) = match request.freed.is_empty() && request.sizes == Overrides::default() {
        true => (editor, Vec::new()),
        false => {
            types::restate(original, &mut editor, &Overrides::default());
            resize::resize(editor, request, &mut warnings)?
        }
    };
    remove_orphans(original, &mut editor);
    if !request.bypassed.is_empty() || !request.freed.is_empty() || request.sizes != Overrides::default() {
        types::restate(original, &mut editor, &request.sizes);
        let hint = "if a dimension only seems free, fix it at the length at which the model runs, and free it again";
        still_runs(original, &editor).map_err(|fault| Refusal(fault, request.bypassed.is_empty().then_some(hint)))?;
    }
    names::rename(&mut editor, &request.renamed)?;
    Ok(Edited { model: editor.finish(), repaired, warnings })
}

/// Removes what was read before the edit and is no longer. What was unused before stays.
fn remove_orphans(original: &Model, editor: &mut Editor) {
    let (model, before): (&Model, _) = (editor, Uses::new(original));
    let uses = Uses::new(model);
    let mut readers: opscope_ir::SecondaryMap<_, _> = model.values.keys().map(|it| (it, uses.of(it).len())).collect();
    model.graphs.values().flat_map(|graph| &graph.outputs).for_each(|&output| readers[output] += 1);
    let mut pending: Vec<_> = original.values.keys().filter(|&value| !before.of(value).is_empty()).collect();
    let live: FxHashSet<_> = model.graphs.values().flat_map(|graph| &graph.nodes).copied().collect();
    let (mut nodes, mut weights) = (FxHashSet::default(), FxHashSet::default());
    while let Some(value) = pending.pop() {
        let is_idle = |node: &NodeId| model[*node].present_outputs().all(|output| readers[output] == 0);
        match model[value].producer().filter(|node| live.contains(node) && is_idle(node)) {
            Some(node) if nodes.insert(node) => {
                model[node].present_inputs().for_each(|input| readers[input] -= 1);
                pending.extend(model[node].present_inputs());
            }
            None if readers[value] == 0 => _ = weights.insert(value),
            _ => {}
        }
    }
    editor.retain(|node| !nodes.contains(&node), |weight| !weights.contains(&weight));
}

/// Refuses a model with an error that the original does not have.
fn still_runs(original: &Model, edited: &Model) -> std::result::Result<(), String> {
    let errors = |model: &Model| {
        let findings = check_with(model, &shapes::infer(model, &Overrides::default()), &[], false);
        findings.into_iter().filter(|finding| finding.severity == Severity::Error)
    };
    let known: FxHashSet<_> = errors(original).map(|error| error.subject).collect();
    let live: FxHashSet<_> = edited.graphs.values().flat_map(|graph| &graph.nodes).collect();
    let is_live = |subject: &Subject| !matches!(subject, Subject::Node(node) if !live.contains(node));
    match errors(edited).find(|error| is_live(&error.subject) && !known.contains(&error.subject)) {
        Some(error) => Err(format!("after this edit, {}", error.message)),
        None => Ok(()),
    }
}

/// The values of the main graph and its bodies. A function has names and types of its own.
fn values(model: &Model) -> Vec<ValueId> {
    let graphs = model.graphs_within(GraphId::MAIN).into_iter().map(|graph| &model[graph]);
    let results = |&node: &NodeId| model[node].present_outputs();
    graphs
        .flat_map(|it| it.inputs.iter().chain(&it.weights).copied().chain(it.nodes.iter().flat_map(results)))
        .collect()
}

/// `Reshape 'flatten'`
pub fn title(model: &Model, node: NodeId) -> String {
    match (model[node].name.as_str(), model[node].present_outputs().next()) {
        ("", Some(output)) => format!("the {} that makes '{}'", model.op(node).key, model[output].name),
        (name, _) => format!("{} '{name}'", model.op(node).key),
    }
}

fn operation(model: &Model, name: &str, inputs: &[ValueId]) -> opscope_ir::Operation {
    let opset = model.metadata.opsets.iter().find(|opset| opset.domain.is_empty()).map_or(1, |opset| opset.version);
    let operator = opscope_ops::onnx::operator("", name, opset);
    opscope_ir::Operation { operator, inputs: inputs.to_vec(), attributes: Vec::new() }
}

/// The same type with one length changed.
fn with_length(ty: &opscope_ir::Type, axis: usize, length: &Dim) -> opscope_ir::Type {
    let mut axes = 0..;
    shapes::map_dims(ty, &mut |own| if axes.next() == Some(axis) { length } else { own }.clone())
}
