//! Turning pieces into named groups, with their hidden nodes and weights.

use std::sync::Arc;

use opscope_ir::{GraphId, Model, NodeId, Origin, Owner, SecondaryMap};

use super::{
    Child, Group, GroupId, GroupKind, Outline, Role,
    grouping::stages::Label,
    grouping::{
        classes::precedence,
        pieces::{Draft, PieceId, Pieces},
    },
    is_setting, names,
};
use crate::{
    costs::{Attribution, Weights},
    patterns::Part,
};

pub(super) struct Assembler<'a> {
    pieces: &'a Pieces<'a>,
    outline: Outline,
}

impl<'a> Assembler<'a> {
    pub fn new(pieces: &'a Pieces<'a>) -> Self {
        let mut outline = Outline::default();
        outline.homes.resize(pieces.model.nodes.len());
        outline.places.resize(pieces.model.nodes.len());
        outline.groups.reserve_exact(pieces.all.keys().filter(|&piece| pieces.draft(piece).is_some()).count());
        Self { pieces, outline }
    }

    pub fn add_graph(&mut self, graph: GraphId, root: PieceId) {
        let root = self.add_group(root, None, None);
        self.outline.roots[graph] = Some(root);
        self.place_hidden(graph, root);
    }

    /// Recurses as deep as groups nest, which is limited. `number` is an instance's place in its repeat.
    fn add_group(&mut self, piece: PieceId, parent: Option<GroupId>, number: Option<usize>) -> GroupId {
        let pieces = self.pieces;
        let draft = pieces.draft(piece).expect("the piece is a group");
        let id = self.outline.groups.push(self.describe(piece, draft, parent, number));
        let start = self.outline.visible.len() as u32;
        let children = draft.children.iter().enumerate().map(|(number, &child)| match pieces.node(child) {
            Some(node) => {
                self.outline.homes[node] = Some(id);
                self.outline.places[node] = self.outline.visible.len() as u32;
                self.outline.visible.push(node);
                self.outline.parts.extend(pieces.all[child].part.clone().map(|part| (node, part)));
                Child::Node(node)
            }
            None => Child::Group(self.add_group(child, Some(id), (draft.kind != GroupKind::Module).then_some(number))),
        });
        self.outline.groups[id].children = children.collect();
        self.outline.groups[id].visible = start..self.outline.visible.len() as u32;
        if draft.kind != GroupKind::Module {
            self.outline.name_repeat(id);
            // Instances of several blocks each are named by all the blocks.
            if draft.blocks.is_some_and(|blocks| blocks.count as usize > draft.children.len()) {
                let (name, outer) = (self.block_name(piece, draft), parent.map_or("", |it| &self.outline[it].path));
                let path = names::join(outer, &name);
                (self.outline.groups[id].name, self.outline.groups[id].path) = (name, path);
            }
        }
        id
    }

    fn describe(&self, id: PieceId, draft: &Draft, parent: Option<GroupId>, number: Option<usize>) -> Group {
        let piece = &self.pieces.all[id];
        let outer = parent.map_or("", |parent| &self.outline[parent].path);
        let scope = draft.scope.map(|scope| &self.pieces.paths[scope]);
        let (name, path) = match (scope, number) {
            (Some(scope), _) => (scope.name.clone(), scope.dotted.clone()),
            // A repeat is named after its instances, whose paths pass over it.
            _ if draft.kind != GroupKind::Module => (String::new(), outer.to_owned()),
            (None, number) => {
                let number = number.filter(|_| draft.blocks.is_none());
                let name = number.map_or_else(|| self.block_name(id, draft), |it| self.instance_name(id, draft, it));
                (name.clone(), names::join(outer, &name))
            }
        };
        Group {
            kind: draft.kind,
            parent,
            name,
            path,
            synthetic: scope.is_none(),
            class: scope
                .map(|scope| &*scope.class)
                .filter(|class| !(class.is_empty() || draft.blocks.is_some() && names::is_container(class)))
                .unwrap_or(&draft.class)
                .to_owned(),
            part: piece.part.clone(),
            is_row_of_layers: draft.is_row_of_layers,
            blocks: draft.blocks.filter(|_| draft.kind == GroupKind::Module).map_or(0, |blocks| blocks.count),
            category: piece.contents.category,
            structure: piece.hash,
            ..Group::default()
        }
    }

    /// An instance that spans several siblings is called after its one module with weights, if it has just one.
    fn instance_name(&self, id: PieceId, draft: &Draft, number: usize) -> String {
        let mut layers = draft.children.iter().filter(|&&child| self.pieces.all[child].contents.has_weights);
        let only = layers.next().filter(|_| layers.next().is_none()).and_then(|&layer| self.pieces.author_name(layer));
        self.pieces.author_name(id).or(only).map_or_else(|| format!("block.{number}"), str::to_owned)
    }

    /// The modules that a block spans, else its class, else its most telling operators.
    fn block_name(&self, id: PieceId, draft: &Draft) -> String {
        let pieces = self.pieces;
        if let Some(blocks) = draft.blocks {
            return match blocks.label {
                Label::Modules { first, last } => names::span(&pieces.paths[first].name, &pieces.paths[last].name),
                Label::Number(number) => format!("stage{number}"),
            };
        }
        let mut modules = draft.children.iter().filter_map(|&child| pieces.author_name(child));
        if let (Some(first), Some(last)) = (modules.next(), modules.next_back()) {
            // A range of numbers would look like a repeat.
            return if first == last { first.to_owned() } else { format!("{first} … {last}") };
        }
        if !draft.class.is_empty() {
            return draft.class.to_string();
        }
        if let [input] = *pieces.all[id].inputs
            && matches!(pieces.model[input].origin, Origin::Input)
            && !pieces.all[id].contents.has_weights
        {
            return format!("from {}", pieces.model[input].name);
        }
        let (mut pending, mut members) = (vec![id], Vec::new());
        while let Some(piece) = pending.pop() {
            match pieces.draft(piece).filter(|draft| draft.class.is_empty()) {
                Some(plain) => pending.extend(plain.children.iter().rev()),
                None => members.push(piece),
            }
        }
        members.sort_by_key(|&member| precedence(pieces.all[member].contents.category));
        let mut classes = members.into_iter().map(|member| pieces.class_of(member));
        let first = classes.next().unwrap_or_default();
        classes
            .find(|class| *class != first)
            .map_or_else(|| format!("{first} …"), |second| format!("{first}, {second} …"))
    }

    /// A hidden node goes with its first reader; a quantization pair, and what nothing reads, with its producer.
    fn place_hidden(&mut self, graph: GraphId, root: GroupId) {
        let (model, roles, homes) = (self.pieces.model, self.pieces.roles, &mut self.outline.homes);
        let producers =
            |node| model.reads(node).filter_map(|it| model[it].producer()).filter(|&it| model[it].graph == graph);
        for &node in roles.order(graph).iter().filter(|&&node| roles.of(node) == Role::Quantization) {
            homes[node] = model[node].input(0).and_then(|value| homes[model[value].producer()?]);
            homes[node] = homes[node].filter(|&home| home >= root).or(Some(root));
        }
        for &node in roles.order(graph).iter().rev() {
            if let Some(home) = homes[node] {
                let follows = |&from: &NodeId| matches!(roles.of(from), Role::Constant | Role::ShapeArithmetic);
                producers(node).filter(follows).for_each(|from| homes[from] = Some(home));
            }
        }
        for &node in roles.order(graph).iter().filter(|&&node| !roles.is_visible(node)) {
            let home = homes[node].or_else(|| producers(node).find_map(|from| homes[from])).unwrap_or(root);
            homes[node] = Some(home);
            self.outline.groups[home].hidden.push(node);
        }
    }

    pub fn finish(self, attribution: &Attribution) -> Outline {
        let (model, roles, mut outline) = (self.pieces.model, self.pieces.roles, self.outline);
        let mut operators = SecondaryMap::<NodeId, u64>::with_default(1);
        // Settings that are stored as weights count only in the total.
        let is_listed = |value| {
            attribution.parameters.contains(model, value)
                && (model[value].weight().is_none() || !is_setting(model, value))
        };
        for (node, home) in outline.homes.iter().filter_map(|(node, home)| Some((node, (*home)?))) {
            let weights = |reader: NodeId| {
                let stored = model[reader].present_inputs().filter_map(|value| roles.stored(value));
                stored.filter(|&value| is_listed(value) && !self.pieces.patterns.tables.contains(&value))
            };
            outline.groups[home].weights.extend(weights(node));
            if model.has_bodies(node) {
                for graph in model[node].bodies().flat_map(|(_, body)| model.graphs_within(body)) {
                    operators[node] += model[graph].nodes.len() as u64;
                    outline.groups[home].weights.extend(model[graph].nodes.iter().copied().flat_map(weights));
                }
            }
        }
        let operators = outline.totals(|node| operators[node]);
        for (id, group) in &mut outline.groups {
            group.operators = operators[id];
            group.weights.sort_unstable();
            group.weights.dedup();
        }
        outline.count_parameters(model, attribution);
        let mut parts = self.pieces.patterns.matches.iter().map(|found| &*found.readings[0].part);
        let perceptrons = self.pieces.patterns.matches.iter().map(|found| (found.anchor, &found.readings[0]));
        let perceptrons = perceptrons.filter(|(_, it)| matches!(*it.part, Part::Mlp(_)) && it.makes_group);
        let is_cut = |anchor| {
            outline
                .ancestors(outline.group_of(anchor))
                .all(|id| !matches!(outline[id].part.as_deref(), Some(Part::Mlp(_))))
        };
        let cut = perceptrons.filter(|&(anchor, _)| is_cut(anchor));
        outline.cut_parts = cut.map(|(anchor, it)| (anchor, (it.part.clone(), it.nodes.to_vec()))).collect();
        outline.has_windows =
            parts.any(|part| matches!(part, Part::Attention(attention) if attention.window.is_some()));
        outline
    }
}

impl Outline {
    pub(super) fn name_repeat(&mut self, id: GroupId) {
        let instances: Vec<_> = self.subgroups(id).collect();
        let first = &self[instances[0]];
        let name = names::series(&instances.iter().map(|&instance| &*self[instance].name).collect::<Vec<_>>());
        let path = match name.strip_prefix(&first.name) {
            Some(rest) => format!("{}{rest}", first.path),
            None => names::join(&self[id].path, &name),
        };
        let (class, synthetic) = (first.class.clone(), first.synthetic);
        let group = &mut self.groups[id];
        (group.name, group.path, group.class, group.synthetic) = (name, path, class, synthetic);
    }

    /// Adds each tensor once to every group around its readers. The main root has all parameters, read or not.
    pub(super) fn count_parameters(&mut self, model: &Model, Attribution { parameters, total, .. }: &Attribution) {
        let read = self.groups.iter().flat_map(|(id, group)| group.weights.iter().map(move |&weight| (weight, id)));
        let roots = self.roots.iter().filter_map(|(graph, root)| Some((graph, (*root)?)));
        let held = roots.flat_map(|(graph, root)| model[graph].weights.iter().map(move |&weight| (weight, root)));
        let uses = read.chain(held).filter(|&(value, _)| parameters.contains(model, value));
        let mut uses: Vec<_> =
            uses.filter_map(|(value, id)| Some((Arc::as_ptr(model.stored_tensor(value)?), value, id))).collect();
        uses.sort_unstable_by_key(|&(tensor, value, _)| (tensor, value));
        let mut counted = SecondaryMap::new();
        for (tensor, value, reader) in uses {
            let (size, mut next) = (model.weight(value).map(Weights::of).unwrap_or_default(), Some(reader));
            while let Some(id) = next.filter(|&id| counted[id] != Some(tensor)) {
                counted[id] = Some(tensor);
                next = self.add_parameters(id, size);
            }
        }
        for node in model.nodes.keys() {
            for array in parameters.in_attributes(node) {
                let owner = |node: &NodeId| match model[model[*node].graph].owner {
                    Owner::Node(owner) => Some(owner),
                    Owner::Model | Owner::Function(_) => None,
                };
                for holder in std::iter::successors(Some(node), owner) {
                    let mut next = self.homes[holder];
                    while let Some(id) = next {
                        next = self.add_parameters(id, array.size);
                    }
                }
            }
        }
        let main = self.root(GraphId::MAIN);
        (self.groups[main].parameters, self.groups[main].weight_bytes) = (total.parameters, total.bytes);
    }

    /// Returns the group's parent.
    fn add_parameters(&mut self, id: GroupId, size: Weights) -> Option<GroupId> {
        let group = &mut self.groups[id];
        group.parameters = group.parameters.saturating_add(size.parameters);
        group.weight_bytes = group.weight_bytes.saturating_add(size.bytes);
        group.parent
    }
}
