//! Small repairs of an ONNX model.

use std::fmt;

use opscope_formats::onnx::{Destination, WriteOptions};
use opscope_ir::{self as ir, Dim, GraphId, NodeId, ValueId, identifier};
use opscope_passes::{
    edit::{self, Refusal, Request},
    shapes::{self, Overrides, is_placeholder},
};
use opscope_view::NoMatch;
use serde_json::json;

use crate::{
    Control, Error, Export, Model, Result,
    analysis::explain,
    export::{self, Remarks},
    info::{ValueRow, value_section},
    json::document,
    progress,
    styled::{HEADING, numbers::counted},
};

/// What to change. All names are those that the model has before the edit.
#[derive(Clone, Debug, Default)]
pub struct EditOptions {
    pub renamed: Vec<(String, String)>,
    /// An input, an axis that may count from the end, and the dimension's name.
    pub freed: Vec<(String, i64, String)>,
    /// They add to the sizes at which the model was opened.
    pub sizes: Overrides,
    pub bypassed: Vec<String>,
}

/// What an edit did. It displays as the text of `opscope edit`.
#[derive(Debug)]
pub struct Edited {
    repaired: Vec<String>,
    added: usize,
    removed: usize,
    inputs: Vec<ValueRow>,
    outputs: Vec<ValueRow>,
    warnings: Vec<String>,
}

impl Model {
    /// An ONNX model with other names, other sizes or fewer operators.
    pub fn edit(&self, options: &EditOptions, destination: Option<&Destination>) -> Result<(Edited, Export<'static>)> {
        let ir = &self.ir;
        if ir.stored.is_none() {
            return Err(Error::new(format!("only ONNX models can be edited, and this is {}", ir.metadata.format)));
        }
        let request = self.request(options)?;
        progress::phase("editing");
        let refuse = |Refusal(message, hint)| hint.into_iter().fold(Error::new(message), Error::with_hint);
        let edit::Edited { model, repaired, warnings } = edit::edit(ir, &request).map_err(refuse)?;
        let write = WriteOptions { destination, edited: Some(&model), ..Default::default() };
        let mut file = export::onnx::write(self, &write, Remarks { warnings, ..Remarks::default() })?;

        let shapes = shapes::infer(&model, &Overrides::default());
        let row = |&value: &ValueId| {
            let is_stated = model[value].ty.shape().is_some_and(|shape| shape.iter().all(Dim::is_known));
            ValueRow::new(&model[value].name, if is_stated { &model[value].ty } else { shapes.ty(value) })
        };
        let (kept, added): (Vec<NodeId>, Vec<_>) = nodes(&model).partition(|&node| ir.nodes.is_valid(node));
        let edited = Edited {
            repaired: repaired.into_iter().map(|node| label(&model, node).to_owned()).collect(),
            added: added.len(),
            removed: nodes(ir).count() - kept.len(),
            inputs: model.main().inputs.iter().map(row).collect(),
            outputs: model.main().outputs.iter().map(row).collect(),
            warnings: std::mem::take(&mut file.remarks.warnings),
        };
        Ok((edited, file))
    }

    fn request(&self, options: &EditOptions) -> Result<Request> {
        let (ir, mut sizes) = (&self.ir, self.analysis.overrides.clone());
        sizes.dims.extend_from_slice(&options.sizes.dims);
        sizes.input_shapes.extend_from_slice(&options.sizes.input_shapes);
        sizes.check(ir).map_err(explain)?;
        let of_inputs = shapes::infer(ir, &Overrides::default());
        let mut of_runs = of_inputs.symbols().iter().filter(|symbol| !symbol.is_input);
        if let Some(symbol) = of_runs.find(|symbol| sizes.dims.iter().any(|(name, _)| *name == symbol.name)) {
            return Err(Error::new(format!("'{}' is no dimension of an input, so only a run decides it", symbol.name)));
        }
        let mut request = Request { sizes, ..Request::default() };
        for (input, axis, name) in &options.freed {
            let (input, axis) = input_axis(ir, input, *axis)?;
            if identifier(name) != *name || is_placeholder(name) {
                return Err(Error::new(format!("'{name}' cannot name a dimension"))
                    .with_hint("use letters, digits and underscores, such as batch"));
            } else if request.freed.iter().any(|freed| (freed.0, freed.1) == (input, axis) && freed.2 != *name) {
                return Err(Error::new(format!("axis {axis} of '{}' is given two names", ir[input].name)));
            }
            request.freed.push((input, axis, name.clone()));
            request.freed.dedup();
        }
        for name in &options.bypassed {
            let node = node_named(self, name)?;
            request.bypassed.extend(Some(node).filter(|node| !request.bypassed.contains(node)));
        }
        for (old, new) in &options.renamed {
            if !names(ir).any(|name| name == old) && !request.freed.iter().any(|freed| freed.2 == *old) {
                return Err(Error::no_match(NoMatch::new("value, node or dimension", old, names(ir))));
            } else if new.is_empty() {
                return Err(Error::new(format!("the new name of '{old}' is empty")));
            } else if options.renamed.iter().any(|other| other.0 == *old && other.1 != *new) {
                return Err(Error::new(format!("'{old}' is given two new names")));
            }
        }
        Ok(Request { renamed: options.renamed.clone(), ..request })
    }
}

/// Those of the main graph and its bodies.
fn nodes(model: &ir::Model) -> impl Iterator<Item = NodeId> {
    model.graphs_within(GraphId::MAIN).into_iter().flat_map(|graph| model[graph].nodes.iter().copied())
}

/// A node without a name goes by its first result.
fn label(model: &ir::Model, node: NodeId) -> &str {
    let result = model[node].present_outputs().next().filter(|_| model[node].name.is_empty());
    result.map_or(&model[node].name, |result| &model[result].name)
}

fn names(model: &ir::Model) -> impl Iterator<Item = &str> {
    let graphs = model.graphs_within(GraphId::MAIN);
    let values = model.values.values().filter(move |value| graphs.contains(&value.graph));
    let with_dims = values.flat_map(|value| {
        value.ty.shape().unwrap_or_default().iter().filter_map(Dim::name).chain([value.name.as_str()])
    });
    with_dims.chain(nodes(model).map(|node| model[node].name.as_str())).filter(|name| !name.is_empty())
}

fn node_named(whole: &Model, name: &str) -> Result<NodeId> {
    let model = &whole.ir;
    let mut found: Vec<_> = nodes(model).filter(|&node| model[node].name == name && !name.is_empty()).collect();
    if found.is_empty() {
        found.extend(nodes(model).filter(|&node| model[node].present_outputs().any(|it| model[it].name == name)));
    }
    match found[..] {
        [node] => Ok(node),
        [] if model.nodes.values().any(|node| node.name == name && !name.is_empty()) => {
            Err(Error::new(format!("'{name}' lies inside a function, which all its calls share")))
        }
        [] => only_node_of_module(whole, name).unwrap_or_else(|| {
            Err(Error::no_match(NoMatch::new("node", name, nodes(model).map(|node| label(model, node)))))
        }),
        _ => Err(Error::new(format!("{} are called '{name}'", counted(found.len() as u64, "node"))).pointing_to(
            "give the name of its result, which ",
            Control::Show,
            " tells",
        )),
    }
}

/// `None` if no module has this path. One that is called several times has a group for each call.
fn only_node_of_module(model: &Model, path: &str) -> Option<Result<NodeId>> {
    let (outline, graphs) = (model.outline(), model.ir.graphs_within(GraphId::MAIN));
    let calls = outline.groups().filter(|(_, group)| group.path == path && !path.is_empty());
    let held = calls.flat_map(|(group, _)| outline.visible(group)).copied();
    let mut held: Vec<_> = held.filter(|&node| graphs.contains(&model.ir[node].graph)).collect();
    held.sort_unstable();
    held.dedup();
    match held[..] {
        [] => None,
        [node] => Some(Ok(node)),
        [first, .., last] => {
            let [first, last] = [first, last].map(|node| label(&model.ir, node));
            let error = Error::new(format!("the module '{path}' runs {}", counted(held.len() as u64, "operator")));
            Some(Err(error.with_hint(format!("name one of its nodes, such as {first} or {last}"))))
        }
    }
}

fn input_axis(model: &ir::Model, name: &str, axis: i64) -> Result<(ValueId, usize)> {
    let inputs = || model.main().inputs.iter().copied();
    let no_match = || Error::no_match(NoMatch::new("input", name, inputs().map(|input| model[input].name.as_str())));
    let input = inputs().find(|&input| model[input].name == name).ok_or_else(no_match)?;
    let ty = &model[input].ty;
    let found = ty.shape().and_then(|shape| shapes::algebra::axis(axis, shape.len()).ok());
    found.map(|axis| (input, axis)).ok_or_else(|| Error::new(format!("'{name}' has no axis {axis}: its type is {ty}")))
}

impl Edited {
    /// How the result falls short, such as an output that keeps its shape.
    pub fn warnings(&self) -> impl Iterator<Item = &str> {
        self.warnings.iter().map(String::as_str)
    }

    /// The document that `opscope edit --json` prints.
    pub fn to_json(&self) -> String {
        let Self { repaired, added, removed, inputs, outputs, warnings } = self;
        document(json!({
            "repaired": repaired, "added": added, "removed": removed,
            "inputs": inputs, "outputs": outputs, "warnings": warnings,
        }))
    }

    /// The text with its styles.
    #[doc(hidden)]
    pub fn styled(&self) -> String {
        let counts = [(self.repaired.len(), "repaired"), (self.added, "added"), (self.removed, "removed")];
        let counts = counts.into_iter().filter(|&(count, _)| count > 0);
        let counts: Vec<_> =
            counts.map(|(count, what)| format!("{} {what}", counted(count as u64, "operator"))).collect();
        let summary = if counts.is_empty() { "Edited".to_owned() } else { format!("Edited: {}", counts.join(", ")) };
        let ends = [value_section("Inputs", &self.inputs), value_section("Outputs", &self.outputs)];
        format!("{HEADING}{summary}{HEADING:#}\n{}", ends.into_iter().flatten().collect::<String>())
    }
}

impl fmt::Display for Edited {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", crate::styled::plain(&self.styled()))
    }
}
