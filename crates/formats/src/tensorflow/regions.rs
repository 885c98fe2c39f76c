//! The loops and branches in a graph that spells them with `Enter`, `Switch`, `Merge`, `NextIteration` and `Exit`.

use indexmap::{IndexMap, IndexSet};
use rustc_hash::FxHashMap;

use super::flow::{End, Flow};

#[derive(Default)]
pub struct Regions {
    pub all: Vec<Region>,
    /// For each `Exit` or `Merge` that gives a result of a region, that region.
    pub by_result: FxHashMap<usize, usize>,
    /// For each node, in how many loops and branches it lies. Empty if there are none.
    depths: Vec<usize>,
}

pub enum Region {
    Loop(Loop),
    Choice(Choice),
}

#[derive(Default)]
pub struct Loop {
    pub enters: Vec<usize>,
    pub carried: Vec<Carried>,
    pub condition: Option<End>,
}

/// The nodes through which one variable of a loop passes.
pub struct Carried {
    pub first: End,
    pub next: End,
    pub merge: usize,
    pub switch: Option<usize>,
    pub exits: Vec<usize>,
}

impl Carried {
    pub fn changes(&self, flow: &Flow) -> bool {
        Some(flow.original(self.next).node) != self.switch
    }
}

pub struct Choice {
    /// A truth value, or the number of a side.
    pub selector: End,
    pub is_numbered: bool,
    pub depth: usize,
    pub merges: Vec<usize>,
    /// For each slot of the switches, what it hands to each merge.
    pub sides: Vec<Vec<End>>,
}

/// The innermost loop or side of a branch that something is in.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Context {
    parent: usize,
    depth: usize,
    side: Option<Side>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Side {
    selector: End,
    slot: usize,
    is_numbered: bool,
}

const TOP: usize = 0;

impl Regions {
    pub fn find(flow: &Flow) -> Self {
        if !flow.nodes.iter().any(|node| node.is("Merge")) {
            return Self::default();
        }
        let contexts = IndexSet::from([Context { parent: TOP, depth: 0, side: None }]);
        let mut finder = Finder { flow, contexts, of_nodes: vec![TOP; flow.nodes.len()], choices: IndexMap::new() };
        flow.order().into_iter().for_each(|node| finder.place(node));
        let depths = finder.of_nodes.iter().map(|&context| finder.contexts[context].depth).collect();
        let all: Vec<_> =
            loops(flow).map(Region::Loop).chain(finder.choices.into_values().map(Region::Choice)).collect();
        let mut by_result = FxHashMap::default();
        for (position, region) in all.iter().enumerate() {
            let results: Vec<_> = match region {
                Region::Loop(own) => own.carried.iter().flat_map(|carried| &carried.exits).collect(),
                Region::Choice(own) => own.merges.iter().collect(),
            };
            by_result.extend(results.into_iter().map(|&node| (node, position)));
        }
        Self { all, by_result, depths }
    }

    pub fn depth(&self, node: usize) -> usize {
        self.depths.get(node).copied().unwrap_or(0)
    }
}

/// What decides where a node sends its input, if it is the switch of a branch.
pub fn selector(flow: &Flow, node: usize) -> Option<End> {
    let own = Some(&flow.nodes[node]).filter(|own| own.is("Switch") || own.op == "_SwitchN")?;
    Some(flow.original(*own.inputs.get(1)?)).filter(|selector| flow.nodes[selector.node].op != "LoopCond")
}

struct Finder<'f, 'a> {
    flow: &'f Flow<'a>,
    contexts: IndexSet<Context>,
    of_nodes: Vec<usize>,
    /// Many branches may have one condition, and only their names tell them apart.
    choices: IndexMap<(usize, End, usize, &'a str), Choice>,
}

impl Finder<'_, '_> {
    fn inside(&mut self, parent: usize, side: Option<Side>) -> usize {
        self.contexts.insert_full(Context { parent, depth: self.contexts[parent].depth + 1, side }).0
    }

    fn of_end(&mut self, End { node, slot }: End) -> usize {
        let is_numbered = self.flow.nodes[node].op == "_SwitchN";
        match selector(self.flow, node) {
            Some(selector) => self.inside(self.of_nodes[node], Some(Side { selector, slot, is_numbered })),
            None => self.of_nodes[node],
        }
    }

    fn place(&mut self, node: usize) {
        let own = &self.flow.nodes[node];
        let inputs: Vec<_> = own.inputs.iter().map(|&end| self.of_end(end)).collect();
        let all = inputs.iter().copied().chain(own.after.iter().map(|&before| self.of_nodes[before]));
        let deepest = all.max_by_key(|&context| self.contexts[context].depth).unwrap_or(TOP);
        let closes_loop = || own.inputs.iter().any(|end| self.flow.nodes[end.node].is("NextIteration"));
        self.of_nodes[node] = if own.is("Enter") {
            self.inside(deepest, None)
        } else if own.is("Exit") {
            self.contexts[deepest].parent
        } else if own.is("Merge") && !closes_loop() && self.contexts[deepest].side.is_some() {
            self.add_merge(node, &inputs);
            self.contexts[deepest].parent
        } else {
            deepest
        };
    }

    /// A merge that does not take one input from each side of one branch stays as it is.
    fn add_merge(&mut self, merge: usize, inputs: &[usize]) -> Option<()> {
        let own = Some(&self.flow.nodes[merge]).filter(|own| own.slots_read <= 1)?;
        let Context { parent, depth, side } = self.contexts[*inputs.first()?];
        let Side { selector, is_numbered, .. } = side.filter(|side| side.is_numbered || inputs.len() == 2)?;
        let mut ends = vec![None; inputs.len()];
        for (&context, &end) in inputs.iter().zip(&own.inputs) {
            let context = Some(self.contexts[context]).filter(|context| context.parent == parent)?;
            *ends.get_mut(context.side.filter(|side| side.selector == selector)?.slot)? = Some(end);
        }
        let ends: Vec<_> = ends.into_iter().collect::<Option<_>>()?;
        let new = || Choice { selector, is_numbered, depth, merges: Vec::new(), sides: vec![Vec::new(); inputs.len()] };
        let choice = self.choices.entry((parent, selector, inputs.len(), choice_name(own.name))).or_insert_with(new);
        choice.merges.push(merge);
        choice.sides.iter_mut().zip(ends).for_each(|(side, end)| side.push(end));
        Some(())
    }
}

/// `tf.cond` writes `cond/Merge_1`, and the lowering of an `If` writes `cond/output/_7` and `cond/branch_executed/_8`.
pub fn choice_name(merge: &str) -> &str {
    let scope = merge.rsplit_once('/').map_or(merge, |(scope, _)| scope);
    ["/output", "/branch_executed"].iter().find_map(|ending| scope.strip_suffix(ending)).unwrap_or(scope)
}

fn loops(flow: &Flow) -> impl Iterator<Item = Loop> + use<> {
    let (mut loops, nodes) = (IndexMap::<&str, Loop>::new(), || flow.nodes.iter().enumerate());
    for (position, enter) in nodes().filter(|(_, node)| node.is("Enter") && node.inputs.len() == 1) {
        loops.entry(enter.text("frame_name")).or_default().enters.push(position);
    }
    // For the merge and the switch of each variable, its loop and its place there.
    let mut places = FxHashMap::default();
    for (merge, own) in nodes().filter(|(_, node)| node.is("Merge")) {
        let source =
            |op| own.inputs.iter().map(|end| &flow.nodes[end.node]).find(|it| it.is(op) && it.inputs.len() == 1);
        let Some((enter, next)) = source("Enter").zip(source("NextIteration")) else { continue };
        let Some((position, _, frame)) = loops.get_full_mut(enter.text("frame_name")) else { continue };
        places.insert(merge, (position, frame.carried.len()));
        let (first, next) = (enter.inputs[0], next.inputs[0]);
        frame.carried.push(Carried { first, next, merge, switch: None, exits: Vec::new() });
    }
    for (switch, own) in nodes().filter(|(_, node)| node.is("Switch")) {
        if let [data, test] = own.inputs[..]
            && flow.nodes[test.node].op == "LoopCond"
            && let Some(&(frame, place)) = places.get(&data.node)
        {
            loops[frame].condition = flow.nodes[test.node].inputs.first().copied();
            loops[frame].carried[place].switch = Some(switch);
            places.insert(switch, (frame, place));
        }
    }
    for (exit, own) in nodes().filter(|(_, node)| node.is("Exit")) {
        if let Some(&(frame, place)) = own.inputs.first().and_then(|end| places.get(&end.node)) {
            loops[frame].carried[place].exits.push(exit);
        }
    }
    loops.into_values().filter(|frame| frame.condition.is_some()).collect::<Vec<_>>().into_iter()
}
