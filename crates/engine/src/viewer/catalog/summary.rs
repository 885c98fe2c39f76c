//! What the inspector says of the model as a whole.

use opscope_ir::{self as ir, Data, EntityRef, GraphId, Metadata, Severity, Source, ValueId};
use opscope_passes::check::check_with;
use opscope_render::subject_code;
use opscope_view::Subject;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;

use super::{Properties, graph::Amount};
use crate::{
    Model,
    viewer::{scenes::Scenes, wording::for_page},
};

/// Weights of more bytes than this take too long to read for a page that did not ask for it.
const QUICKLY_CHECKED_BYTES: u64 = 16 << 20;

/// A message, the code of its subject, and whether it is an error.
type Warning = (String, u32, bool);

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
    /// Inputs or outputs that share a pill.
    families: Vec<Vec<usize>>,
    warnings: Vec<Warning>,
    /// Whether faults in the values of weights are still to be looked for.
    unchecked: bool,
}

#[derive(Serialize)]
struct Dimension<'a> {
    name: &'a str,
    value: Option<i64>,
    nominal: f64,
}

impl<'a> Summary<'a> {
    pub fn new(stored: &'a Model, scenes: &Scenes<'a>, is_thorough: bool) -> Self {
        let model = scenes.model;
        let (ir, weights) = (&model.ir, model.costs().weights());
        let indices = |values: &[ValueId]| values.iter().map(|value| value.index()).collect();
        let macs = model.costs().total_macs(ir, model.shapes());
        let symbols = model.shapes().symbols().iter().filter(|symbol| symbol.is_input);
        let layers = scenes.layers();
        let has_values = ir.values.keys().any(|value| is_missing(ir, value) == Some(false));
        let reads_weights = has_values && (is_thorough || weights.bytes <= QUICKLY_CHECKED_BYTES);
        let mut warnings: Vec<_> = layers.warnings.iter().map(|warning| (for_page(warning), 0, false)).collect();
        warnings.extend(symbols.clone().filter_map(|it| out_of_range(ir, &it.name, it.value?)));
        // Two models put together have faults that neither has.
        if !layers.is_comparison {
            warnings.extend(faults(stored, model, reads_weights));
        }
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
            shares: scenes.has_shares(),
            dimensions: symbols.map(|it| Dimension { name: &it.name, value: it.value, nominal: it.nominal }).collect(),
            families: opscope_view::families(model.facts()).iter().map(|members| indices(members)).collect(),
            warnings,
            unchecked: has_values && !reads_weights && !layers.is_comparison,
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

/// Whether a weight comes without its values. `None` for any other value.
fn is_missing(model: &ir::Model, value: ValueId) -> Option<bool> {
    model.weight(value).map(|weight| matches!(weight.tensor.data, Data::Raw(Source::Missing(_))))
}

/// A reader notes the lengths that a model was exported for among its properties, as in `s0, from 2 to 64`.
fn out_of_range(model: &ir::Model, name: &str, length: i64) -> Option<Warning> {
    let (_, note) = model.metadata.properties.iter().find(|(key, _)| key.strip_prefix("dimension ") == Some(name))?;
    let (_, range) = note.split_once(", ")?;
    let bound = |word| range.split(' ').skip_while(|&other| other != word).nth(1)?.parse::<i64>().ok();
    let is_outside = bound("from").is_some_and(|least| length < least) || bound("to").is_some_and(|most| length > most);
    is_outside.then(|| (format!("{name} is {length}, but the model was exported for lengths {range}"), 0, false))
}

/// What `check` finds, then what inference has to say of anything else.
fn faults(stored: &Model, expanded: &Model, reads_weights: bool) -> Vec<Warning> {
    let subject = |subject| match subject {
        ir::Subject::Model => Subject::None,
        ir::Subject::Node(node) => Subject::Node(node),
        ir::Subject::Value(value) => Subject::Value(value),
    };
    // Expanding functions gives everything a new id, so what was found before is looked up by name.
    let by_name = (!std::ptr::eq(stored, expanded)).then(|| {
        let nodes = expanded.ir.nodes.keys().map(Subject::Node);
        let subjects = nodes.chain(expanded.ir.values.keys().map(Subject::Value));
        subjects.map(|subject| (name(&expanded.ir, subject), subject)).collect::<FxHashMap<_, _>>()
    });
    let moved = |subject| match &by_name {
        Some(by_name) => by_name.get(&name(&stored.ir, subject)).copied().unwrap_or(Subject::None),
        None => subject,
    };
    let checked = check_with(&stored.ir, stored.shapes(), &stored.diagnostics, reads_weights);
    let placed = |found: &ir::Diagnostic| match found.subject {
        // A file that is absent is no fault of the first weight in it.
        ir::Subject::Value(value) if is_missing(&stored.ir, value) == Some(true) => Subject::None,
        other => moved(subject(other)),
    };
    let mut found: Vec<_> = checked.iter().map(|found| (found, placed(found))).collect();
    let known: FxHashSet<_> = found.iter().map(|found| found.1).filter(|&it| it != Subject::None).collect();
    let said: FxHashSet<_> = checked.iter().map(|found| &found.message).collect();
    let inferred = expanded.shapes().diagnostics().iter().map(|found| (found, subject(found.subject)));
    found.extend(inferred.filter(|(found, subject)| !known.contains(subject) && !said.contains(&found.message)));
    let is_error = |found: &ir::Diagnostic| found.severity == Severity::Error;
    found
        .into_iter()
        .map(|(found, subject)| (for_page(&found.message), subject_code(subject), is_error(found)))
        .collect()
}

/// With whether it is a node's.
fn name(model: &ir::Model, subject: Subject) -> Option<(bool, &str)> {
    match subject {
        Subject::Node(node) => Some((true, crate::info::node_name(model, node))),
        Subject::Value(value) => Some((false, &model[value].name)),
        Subject::Group(_) | Subject::None => None,
    }
}
