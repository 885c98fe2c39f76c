//! The values of a real run, as `numpy.savez` stores them.

use std::io::{self, Read};

use opscope_formats::numpy::{ElementType, Header};
use opscope_ir::{DType, GraphId, NodeId, SecondaryMap, ValueId};
use opscope_passes::weights::Statistics;
use opscope_view::{Layers, Mark, Marking, Ranked, Subject, Tint};
use zip::ZipArchive;

use super::{
    names::{Names, listed},
    significant,
};
use crate::{
    Attachment, Error, Model, Result,
    info::node_name,
    styled::numbers::{counted, grouped},
};

const CHUNK_BYTES: u64 = 1 << 20;
const HOW_TO_SAVE: &str = "save the run with numpy.savez(path, **dict(zip(names, arrays)))";

type Run = SecondaryMap<ValueId, Option<Statistics>>;

pub fn read(model: &Model, file: &Attachment, layers: &mut Layers, warnings: &mut Vec<String>) -> Result<()> {
    let mut archive = ZipArchive::new(file.content.reader())
        .map_err(|error| Error::new(format!("this is no .npz file: {error}")).with_hint(HOW_TO_SAVE))?;
    let names = Names::new(&model.ir);
    let (mut run, mut unmatched, mut unread) = (Run::new(), Vec::new(), Vec::new());
    for index in 0..archive.len() {
        let mut member = archive.by_index(index).map_err(|error| Error::new(error.to_string()))?;
        let name = String::from_utf8_lossy(member.name_raw()).into_owned();
        let name = name.strip_suffix(".npy").unwrap_or(&name).to_owned();
        match names.value(&name).map(|value| (value, read_array(&mut member))) {
            None => unmatched.push(name),
            Some((_, Ok(None))) => unread.push(name),
            Some((value, Ok(statistics))) => run[value] = statistics,
            Some((_, Err(error))) => return Err(Error::new(format!("cannot read the array {name:?}: {error}"))),
        }
    }
    if unmatched.len() == archive.len() {
        return Err(Error::new("no array is named after a value of the model").with_hint(HOW_TO_SAVE));
    }
    for (problem, arrays) in [("no value matches", unmatched), ("there are no plain numbers in", unread)] {
        let count = counted(arrays.len() as u64, "array");
        warnings.extend((!arrays.is_empty()).then(|| format!("{}: {problem} {count}: {}", file.name, listed(&arrays))));
    }
    for (value, statistics) in run.iter().filter_map(|(value, statistics)| Some((value, (*statistics)?))) {
        layers.labels.insert(value, label(statistics));
        // An edge that passes through an identity is drawn as its source.
        layers.labels.entry(model.roles().source(value).unwrap_or(value)).or_insert_with(|| label(statistics));
    }
    layers.footnotes.push("Edges show the range and the mean of their values in the run".to_owned());
    warnings.extend(mark_nans(model, &run, layers));
    Ok(())
}

/// Returns a sentence on where they begin, if there are any.
fn mark_nans(model: &Model, run: &Run, layers: &mut Layers) -> Option<String> {
    let ir = &model.ir;
    let has_nan = |value: ValueId| run[value].is_some_and(|statistics| statistics.nans > 0);
    let order = ir.graphs_within(GraphId::MAIN).into_iter().flat_map(|graph| ir.topological_order(graph));
    let nodes: Vec<_> = order.filter(|&node| ir[node].present_outputs().any(has_nan)).collect();
    let inputs = ir.main().inputs.iter().copied().filter(|&input| has_nan(input));
    let subjects = inputs.map(Subject::Value).chain(nodes.into_iter().map(Subject::Node));
    let mut marks: Vec<_> =
        subjects.map(|subject| Mark { subject, kind: 1, notes: Vec::new(), findings: vec![1] }).collect();
    let first = marks.first_mut()?;
    (first.kind, first.notes, first.findings) = (0, vec!["first NaN".to_owned()], vec![0]);
    let origin = match first.subject {
        Subject::Node(node) => {
            layers.focus_on(model.outline(), [model.outline().group_of(node)]);
            origin(model, run, node)
        }
        Subject::Value(input) => format!("the input {}", ir[input].name),
        Subject::Group(_) | Subject::None => return None,
    };
    let kinds = vec![(Tint::Fault, "first NaN"), (Tint::Changed, "with NaN")];
    let ranked = |&Mark { subject, kind, .. }: &Mark| {
        let (name, group) = match subject {
            Subject::Node(node) => (node_name(ir, node), Some(model.outline().group_of(node))),
            Subject::Value(value) => (ir[value].name.as_str(), None),
            Subject::Group(_) | Subject::None => ("", None),
        };
        Ranked { subject, group, name: name.to_owned(), figure: kinds[kind].1.to_owned(), detail: String::new() }
    };
    layers.rankings.add(model.outline(), "NaN, in the order of the run", marks.iter().map(ranked).collect());
    layers.marking = Some(Marking { title: "The run".to_owned(), kinds, unmarked: "no NaN seen", partly: None, marks });
    layers.footnotes.push(format!("The first NaN comes from {origin}"));
    Some(format!("the first NaN comes from {origin}"))
}

fn origin(model: &Model, run: &Run, node: NodeId) -> String {
    let ir = &model.ir;
    let result = ir[node].present_outputs().next().map(|value| &ir[value].name);
    let name = result.filter(|_| ir[node].name.is_empty()).unwrap_or(&ir[node].name);
    let may_hide_one = |value: ValueId| {
        let is_float = model.shapes().ty(value).dtype().is_none_or(DType::is_float);
        is_float && run[value].is_none() && ir[value].producer().is_some() && !model.roles().is_constant(value)
    };
    let doubt =
        if ir[node].present_inputs().any(may_hide_one) { ", or before it: its inputs were not saved" } else { "" };
    format!("{name} ({}){doubt}", ir.op(node).key)
}

/// `None` for strings, objects and records.
fn read_array(array: &mut impl Read) -> io::Result<Option<Statistics>> {
    let element = Header::read(array)?.element.filter(|element| !element.dtype.is_complex());
    let Some(ElementType { dtype, is_big_endian }) = element else { return Ok(None) };
    let width = dtype.bits() as usize / 8;
    let (mut statistics, mut bytes) = (Statistics::default(), Vec::new());
    while array.by_ref().take(CHUNK_BYTES).read_to_end(&mut bytes)? > 0 {
        if is_big_endian {
            bytes.chunks_mut(width).for_each(<[u8]>::reverse);
        }
        statistics = statistics.merged(Statistics::of_numbers(&dtype.decode(&bytes, bytes.len() / width)));
        bytes.clear();
    }
    Ok(Some(statistics))
}

/// `3 NaN, -1.5 … 2, mean 0.25`
fn label(statistics: Statistics) -> String {
    let faults = [(statistics.nans, "NaN"), (statistics.infinities(), "inf")].into_iter().filter(|fault| fault.0 > 0);
    let range = match [statistics.min(), statistics.max(), statistics.mean()].map(|figure| figure.map(significant)) {
        [Some(least), ..] if statistics.min() == statistics.max() => Some(format!("= {least}")),
        [Some(least), Some(most), Some(mean)] => Some(format!("{least} … {most}, mean {mean}")),
        _ => None,
    };
    let parts: Vec<_> = faults.map(|(count, word)| format!("{} {word}", grouped(count))).chain(range).collect();
    if parts.is_empty() { "empty".to_owned() } else { parts.join(", ") }
}
