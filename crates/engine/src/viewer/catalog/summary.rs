//! What the inspector says of the model as a whole.

use opscope_ir::{self as ir, EntityRef, GraphId, Metadata, ValueId};
use opscope_render::subject_code;
use opscope_view::Subject;
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::{Properties, graph::Amount};
use crate::{Model, viewer::scenes::Scenes};

#[derive(Serialize)]
pub struct Summary<'a> {
    format: &'a str,
    properties: Properties,
    /// The root of the main graph.
    main: usize,
    /// Whether it is drawn without groups.
    plain: bool,
    inputs: Vec<usize>,
    outputs: Vec<usize>,
    operators: usize,
    parameters: u64,
    /// The kinds among the parameters, each with its count.
    parts: Vec<(&'static str, u64)>,
    bytes: u64,
    macs: Amount,
    /// How many operators have costs that are not known.
    uncounted: usize,
    /// Whether every cost is known, so that parts have a share of the whole.
    shares: bool,
    dimensions: Vec<Dimension<'a>>,
    /// Each with the code of its subject.
    warnings: Vec<(&'a str, u32)>,
}

#[derive(Serialize)]
struct Dimension<'a> {
    name: &'a str,
    value: Option<i64>,
    nominal: f64,
}

impl<'a> Summary<'a> {
    pub fn new(stored: &'a Model, scenes: &Scenes<'a>) -> Self {
        let model = scenes.model;
        let (ir, weights) = (&model.ir, model.costs().weights());
        let indices = |values: &[ValueId]| values.iter().map(|value| value.index()).collect();
        let macs = model.costs().total_macs(ir, model.shapes());
        let symbols = model.shapes().symbols().iter().filter(|symbol| symbol.is_input);
        Self {
            format: &ir.metadata.format,
            properties: properties(&stored.ir),
            main: scenes.main().index(),
            plain: scenes.is_plain(),
            inputs: indices(&ir.main().inputs),
            outputs: indices(&ir.main().outputs),
            operators: ir.graphs_within(GraphId::MAIN).into_iter().map(|graph| ir[graph].nodes.len()).sum(),
            parameters: weights.parameters,
            parts: crate::info::ParameterReport::new(model).parts(),
            bytes: weights.bytes,
            macs: Amount::new(model, &macs.known),
            uncounted: macs.left_out,
            shares: model.ir.main().nodes.iter().all(|&node| model.shapes().macs(node).is_known()),
            dimensions: symbols.map(|it| Dimension { name: &it.name, value: it.value, nominal: it.nominal }).collect(),
            warnings: warnings(stored, model),
        }
    }
}

fn properties(model: &ir::Model) -> Properties {
    let Metadata { format, format_version, producer, description, class, opsets, entries, entry, properties } =
        &model.metadata;
    let opset = |opset: &ir::Opset| {
        format!("{} {}", if opset.domain.is_empty() { "ai.onnx" } else { &opset.domain }, opset.version)
    };
    let own = [
        ("format", format!("{format} {format_version}").trim().to_owned()),
        ("producer", producer.clone()),
        ("class", class.clone()),
        ("entry", entry.clone().unwrap_or_default()),
        ("entries", if entries.len() > 1 { entries.join(", ") } else { String::new() }),
        ("graph", model.main().name.clone()),
        ("opsets", opsets.iter().map(opset).collect::<Vec<_>>().join(", ")),
        ("description", description.clone()),
    ];
    let own = own.into_iter().filter(|(_, text)| !text.is_empty()).map(|(name, text)| (name.to_owned(), text));
    own.chain(properties.iter().cloned()).collect()
}

fn warnings<'a>(stored: &'a Model, expanded: &'a Model) -> Vec<(&'a str, u32)> {
    let subject = |subject| match subject {
        ir::Subject::Model => Subject::None,
        ir::Subject::Node(node) => Subject::Node(node),
        ir::Subject::Value(value) => Subject::Value(value),
    };
    // Expanding functions gives everything a new id, so what the reader found is looked up by name.
    let by_name = (!std::ptr::eq(stored, expanded)).then(|| {
        let nodes = expanded.ir.nodes.keys().map(Subject::Node);
        let subjects = nodes.chain(expanded.ir.values.keys().map(Subject::Value));
        subjects.map(|subject| (name(&expanded.ir, subject), subject)).collect::<FxHashMap<_, _>>()
    });
    let moved = |subject| match &by_name {
        Some(by_name) => by_name.get(&name(&stored.ir, subject)).copied().unwrap_or(Subject::None),
        None => subject,
    };
    let read = stored.diagnostics.iter().map(|found| (found, moved(subject(found.subject))));
    let inferred = expanded.shapes().diagnostics().iter().map(|found| (found, subject(found.subject)));
    read.chain(inferred).map(|(found, subject)| (found.message.as_str(), subject_code(subject))).collect()
}

/// With whether it is a node's.
fn name(model: &ir::Model, subject: Subject) -> Option<(bool, &str)> {
    match subject {
        Subject::Node(node) => Some((true, crate::info::node_name(model, node))),
        Subject::Value(value) => Some((false, &model[value].name)),
        Subject::Group(_) | Subject::None => None,
    }
}
