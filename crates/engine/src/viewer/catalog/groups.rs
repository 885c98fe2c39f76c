//! The module tree, with the roots of bodies and functions.

use opscope_ir::{EntityRef, GraphId, Model, Owner, SecondaryMap};
use opscope_passes::modules::{Child, GroupId};
use opscope_render::{Colours, tint_colours};
use opscope_view::Tint;
use serde::Serialize;

use crate::{info::node_name, viewer::scenes::Scenes};

#[derive(Serialize)]
pub struct Group<'a> {
    name: &'a str,
    path: String,
    class: &'a str,
    /// For a recognised part, what the figure says of it.
    #[serde(skip_serializing_if = "Option::is_none")]
    description: Option<String>,
    synthetic: bool,
    colours: Colours,
    parent: Option<usize>,
    /// For the root of a body, the node that runs it.
    owner: Option<usize>,
    /// Whether one of its subgroups is drawn for all.
    folded: bool,
    /// Whether it has more inside than one card.
    opens: bool,
    /// Its own nodes, in an order that all instances of a repeat share.
    nodes: Vec<usize>,
    weights: Vec<usize>,
    operators: u64,
    parameters: u64,
    bytes: u64,
    /// At nominal sizes.
    macs: f64,
    /// How many groups its card and its row stand for: one in each instance of the repeats around it.
    copies: usize,
    /// What those together have of the model's multiply-accumulates, if that is known.
    share: Option<f64>,
}

pub fn all<'a>(scenes: &Scenes<'a>) -> Vec<Group<'a>> {
    let Scenes { model, outline, .. } = *scenes;
    let (folding, costs) = (scenes.folding(), model.costs());
    let macs = outline.totals(|node| costs.at_nominal_sizes(costs.macs_of(model.shapes(), node)));
    let mut together = SecondaryMap::<GroupId, (usize, f64)>::new();
    for (id, _) in outline.groups() {
        let (copies, sum) = &mut together[folding.canonical(outline, id)];
        (*copies, *sum) = (*copies + 1, *sum + macs[id]);
    }
    let whole = Some(macs[scenes.main()]).filter(|&whole| whole > 0.0 && scenes.has_shares());
    // A body's cost is its owner's.
    let whole_of = |id| whole.filter(|_| outline.ancestors(id).last() == Some(scenes.main()));
    let node = |child: &Child| if let Child::Node(node) = *child { Some(node) } else { None };
    let groups = outline.groups().map(|(id, group)| Group {
        name: &group.name,
        path: group.path.clone(),
        class: &group.class,
        description: group.part.as_ref().map(|part| part.describe().to_string()),
        synthetic: group.synthetic,
        colours: tint_colours(Tint::Category(group.category)),
        parent: group.parent.map(EntityRef::index),
        owner: None,
        folded: folding.shown(outline, id).is_some(),
        opens: folding.opens(outline, id),
        nodes: group
            .children
            .iter()
            .filter_map(node)
            .chain(group.hidden.iter().copied())
            .map(EntityRef::index)
            .collect(),
        weights: group.weights.iter().map(|weight| weight.index()).collect(),
        operators: group.operators,
        parameters: group.parameters,
        bytes: group.weight_bytes,
        macs: macs[id],
        copies: together[folding.canonical(outline, id)].0,
        share: whole_of(id).map(|whole| together[folding.canonical(outline, id)].1 / whole),
    });
    let mut groups: Vec<_> = groups.collect();
    let tops = [GraphId::MAIN].into_iter().chain(model.ir.functions.values().map(|function| function.graph));
    for graph in tops.flat_map(|top| model.ir.graphs_within(top)) {
        name_root(&model.ir, graph, &mut groups[outline.root(graph).index()]);
    }
    groups
}

fn name_root<'a>(model: &'a Model, graph: GraphId, root: &mut Group<'a>) {
    match model[graph].owner {
        Owner::Model => {}
        Owner::Function(function) => (root.name, root.path) = (&model[function].name, model[function].name.clone()),
        Owner::Node(node) => {
            root.name = model[node].bodies().find(|&(_, body)| body == graph).map_or("body", |(name, _)| name);
            (root.owner, root.path) = (Some(node.index()), format!("{}/{}", node_name(model, node), root.name));
        }
    }
}
