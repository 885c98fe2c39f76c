//! The picture of a comparison: the new model, with what was removed put back in.

use std::sync::Arc;

use opscope_formats::Loaded;
use opscope_ir::{self as ir, GraphId, Node, NodeId, Owner, Scope, ScopeId, SecondaryMap, Uses, ValueId};
use opscope_passes::diff::{Change, Comparison, Kind, Part, is_checkpoint};
use opscope_passes::modules::GroupId;
use opscope_view::{Layers, Mark, Marking, Ranked, Subject, Tint};
use rustc_hash::FxHashMap;

use super::{Diff, KINDS, word};
use crate::{ExportOptions, Model};

impl Diff<'_> {
    /// A model and options to export it with, which together draw the changes, with unchanged modules closed.
    pub fn drawing(&self, options: &ExportOptions) -> (Model, ExportOptions) {
        let new = self.new.expanded();
        let mut union = Union::new(&self.old.expanded().ir, &new.ir, &self.comparison);
        let parts: Vec<_> = self.comparison.changes.iter().map(|change| union.place(change)).collect();
        let former_edges = union.former_edges();
        let mut model = Model::new(Loaded { model: union.model, diagnostics: Vec::new() });
        (model.file_name, model.analysis.overrides) = (self.title(), new.analysis.overrides.clone());

        let (outline, holders) = (model.outline(), holders(&model));
        let changes = || self.comparison.changes.iter().zip(parts.iter().copied());
        let marks = marks(&holders, changes());
        let mut layers = Layers {
            former_edges,
            footnotes: vec![self.tally()],
            closes_others: true,
            warnings: self.warnings.clone(),
            is_comparison: true,
            ..Layers::default()
        };
        for (title, of_weights) in [("Weights, noisiest first", true), ("Changes of structure", false)] {
            let listed = changes().filter(|(change, _)| matches!(change.part, Part::Weight(..)) == of_weights);
            let rows = listed.map(|(change, part)| ranked(&model, &holders, change, part));
            layers.rankings.add(outline, title, rows.collect());
        }
        let focus = marks.iter().filter_map(|mark| match mark.subject {
            Subject::Node(node) => Some(outline.group_of(node)),
            Subject::Group(group) => Some(group),
            Subject::Value(_) | Subject::None => None,
        });
        layers.focus_on(outline, focus);
        let kinds = [Tint::Added, Tint::Removed, Tint::Changed].into_iter().zip(KINDS.map(word)).collect();
        layers.marking =
            Some(Marking { title: self.title(), kinds, unmarked: "unchanged", partly: Some(Tint::Changed), marks });
        (model, ExportOptions { layers: Arc::new(layers), ..options.clone() })
    }
}

type Holders = FxHashMap<ValueId, GroupId>;

/// The module of each weight of a checkpoint.
fn holders(model: &Model) -> Holders {
    let groups = is_checkpoint(&model.ir).then(|| model.outline().groups()).into_iter().flatten();
    groups.flat_map(|(id, group)| group.weights.iter().map(move |&weight| (weight, id))).collect()
}

fn ranked(model: &Model, holders: &Holders, change: &Change, part: Option<Part>) -> Ranked {
    let (subject, group) = match part {
        Some(Part::Input(value) | Part::Output(value)) => (Subject::Value(value), None),
        Some(Part::Operator(node)) => (Subject::Node(node), None),
        Some(Part::Weight(weight, Some(reader))) => (Subject::Value(weight), Some(model.outline().group_of(reader))),
        Some(Part::Weight(weight, None)) => (Subject::Value(weight), holders.get(&weight).copied()),
        Some(Part::Opset) | None => (Subject::None, None),
    };
    Ranked {
        subject,
        group: group.filter(|_| change.distance.is_some()),
        name: change.subject.clone(),
        figure: noise(change).unwrap_or_else(|| word(change.kind).to_owned()),
        detail: change.sentence(),
    }
}

/// One mark for each operator, on which the changes of its weights show too.
fn marks<'a>(holders: &Holders, changes: impl Iterator<Item = (&'a Change, Option<Part>)>) -> Vec<Mark> {
    let (mut places, mut marks) = (FxHashMap::default(), Vec::<Mark>::new());
    for (change, part) in changes {
        let (subject, kind) = match part {
            Some(Part::Input(value) | Part::Output(value)) => (Subject::Value(value), change.kind),
            Some(Part::Operator(node)) => (Subject::Node(node), change.kind),
            Some(Part::Weight(_, Some(reader))) => (Subject::Node(reader), Kind::Changed),
            Some(Part::Weight(weight, None)) if let Some(&group) = holders.get(&weight) => {
                (Subject::Group(group), change.kind)
            }
            _ => continue,
        };
        let [kind, found] =
            [kind, change.kind].map(|it| KINDS.iter().position(|&known| known == it).unwrap_or_default());
        let place = *places.entry(subject).or_insert(marks.len());
        if place == marks.len() {
            marks.push(Mark { subject, kind, notes: Vec::new(), findings: Vec::new() });
        }
        marks[place].findings.push(found);
        if change.kind == Kind::Changed && KINDS[marks[place].kind] == Kind::Changed {
            marks[place].notes.extend(notes(change));
        }
    }
    marks
}

fn noise(change: &Change) -> Option<String> {
    change.distance.map(|distance| match distance.snr() {
        _ if distance.not_finite > 0 => "NaN or infinite values".to_owned(),
        Some(snr) => format!("SNR {snr:.1} dB"),
        None => "other values".to_owned(),
    })
}

fn notes(change: &Change) -> Vec<String> {
    let phrases =
        change.message.split("; ").filter(|phrase| !phrase.is_empty()).map(str::to_owned).chain(noise(change));
    match change.part {
        Part::Weight(..) => {
            let role = change.subject.rsplit_once('.').map_or("weight", |(_, last)| last);
            vec![format!("{role}: {}", phrases.collect::<Vec<_>>().join(", "))]
        }
        _ => phrases.collect(),
    }
}

/// The new model, into which removed parts of the old one are copied.
struct Union<'a> {
    old: &'a ir::Model,
    model: ir::Model,
    nodes: SecondaryMap<NodeId, Option<NodeId>>,
    values: SecondaryMap<ValueId, Option<ValueId>>,
    scopes: FxHashMap<(Option<ScopeId>, String), ScopeId>,
    /// The old model's nodes that were copied.
    copied: Vec<NodeId>,
    first_copy: NodeId,
}

impl<'a> Union<'a> {
    fn new(old: &'a ir::Model, new: &ir::Model, comparison: &Comparison) -> Self {
        let scopes = new.scopes.iter().map(|(id, scope)| ((scope.parent, scope.name.clone()), id)).collect();
        let (nodes, values) = (comparison.nodes.clone(), comparison.values.clone());
        Self { old, model: new.clone(), nodes, values, scopes, copied: Vec::new(), first_copy: new.nodes.next_key() }
    }

    /// Where a change is in the union.
    fn place(&mut self, change: &Change) -> Option<Part> {
        match change.part {
            part if change.kind != Kind::Removed => Some(part),
            Part::Input(input) => {
                let copy = self.model.add_input(GraphId::MAIN, &self.old[input].name, self.old[input].ty.clone());
                self.values[input] = Some(copy);
                Some(Part::Input(copy))
            }
            Part::Output(output) => {
                let copy = self.value(output).filter(|copy| !self.model.main().outputs.contains(copy))?;
                self.model[GraphId::MAIN].outputs.push(copy);
                Some(Part::Output(copy))
            }
            Part::Operator(node) => self.copy_node(node).map(Part::Operator),
            Part::Weight(weight, None) => self.value(weight).map(|copy| Part::Weight(copy, None)),
            Part::Weight(weight, Some(reader)) => Some(Part::Weight(self.values[weight]?, Some(self.nodes[reader]?))),
            Part::Opset => None,
        }
    }

    /// A removed operator is drawn without its bodies.
    fn copy_node(&mut self, id: NodeId) -> Option<NodeId> {
        let (old, node) = (self.old, &self.old[id]);
        let graph = self.graph(node.graph)?;
        let mut copy = Node::new(self.model.intern(ir::Operator { function: None, ..old.op(id).clone() }), graph);
        copy.name = node.name.clone();
        copy.scope = node.scope.map(|scope| self.scope(scope));
        copy.attributes =
            node.attributes.iter().filter(|attribute| attribute.value.graphs().next().is_none()).cloned().collect();
        copy.inputs = node.inputs.iter().map(|input| self.value((*input)?)).collect();
        for output in &node.outputs {
            copy.outputs
                .push(output.map(|output| *self.values[output].insert(self.model.add_value(graph, &old[output].name))));
        }
        self.copied.push(id);
        Some(*self.nodes[id].insert(self.model.add_node(copy)))
    }

    fn graph(&self, graph: GraphId) -> Option<GraphId> {
        let Owner::Node(owner) = self.old[graph].owner else { return Some(GraphId::MAIN) };
        let (name, _) = self.old[owner].bodies().find(|body| body.1 == graph)?;
        self.model[self.nodes[owner]?].bodies().find(|body| body.0 == name).map(|body| body.1)
    }

    /// Identities and conversions have no partners, so their inputs stand for them. A cycle of them ends the search.
    fn value(&mut self, value: ValueId) -> Option<ValueId> {
        let old = self.old;
        for value in
            std::iter::successors(Some(value), |&value| old[old[value].producer()?].input(0)).take(ir::limits::NESTING)
        {
            if let Some(tensor) = old.stored_tensor(value).filter(|_| self.values[value].is_none()) {
                self.values[value] = Some(self.model.add_weight(GraphId::MAIN, &old[value].name, tensor.clone()));
            }
            if self.values[value].is_some() {
                return self.values[value];
            }
        }
        None
    }

    /// Recurses as deep as modules nest, which is limited.
    fn scope(&mut self, id: ScopeId) -> ScopeId {
        let scope = &self.old[id];
        let parent = scope.parent.map(|parent| self.scope(parent));
        let add = || self.model.scopes.push(Scope { parent, ..scope.clone() });
        *self.scopes.entry((parent, scope.name.clone())).or_insert_with(add)
    }

    /// From removed operators to those that read them and remain.
    fn former_edges(&self) -> Vec<(ValueId, NodeId)> {
        let uses = Uses::new(self.old);
        let results = self.copied.iter().flat_map(|&node| self.old[node].present_outputs());
        let edges = results.flat_map(|value| uses.of(value).iter().map(move |usage| (value, usage.node)));
        let edges = edges.filter_map(|(value, reader)| self.values[value].zip(self.nodes[reader]));
        edges.filter(|&(_, reader)| reader < self.first_copy).collect()
    }
}
