//! The loops and branches that are spelled with `Switch` and `Merge`, each as one node with bodies.

use opscope_ir::{Attribute, AttributeValue, NodeId, Type};
use rustc_hash::FxHashSet;

use super::{
    super::{
        flow::{End, Flow},
        regions::{Choice, Loop, Region, choice_name, selector},
    },
    Builder, Frame, Made, Result, add_note,
    bodies::{branches, without_shape},
};

impl<'a> Builder<'_, 'a> {
    pub(super) fn region_needs(&mut self, flow: &Flow, region: &Region) -> Result<Vec<usize>> {
        Ok(match region {
            Region::Loop(own) => own.enters.iter().flat_map(|&enter| flow.nodes[enter].sources()).collect(),
            Region::Choice(own) => {
                let sources = self
                    .border(flow, own)?
                    .into_iter()
                    .map(|node| switched(flow, own, node).map_or(node, |end| end.node));
                std::iter::once(own.selector.node).chain(sources).collect()
            }
        })
    }

    /// The nodes outside a branch that it reads, its switches among them.
    fn border(&mut self, flow: &Flow, choice: &Choice) -> Result<Vec<usize>> {
        let mut waiting: Vec<_> = choice.sides.iter().flatten().map(|end| end.node).collect();
        let (mut border, mut seen) = (Vec::new(), FxHashSet::default());
        while let Some(node) = waiting.pop() {
            self.charge(1)?;
            match seen.insert(node) {
                true if flow.regions.depth(node) < choice.depth => border.push(node),
                true => waiting.extend(flow.nodes[node].sources()),
                false => {}
            }
        }
        Ok(border)
    }

    pub(super) fn region(&mut self, frame: &mut Frame<'a>, region: &Region) -> Result {
        let (id, spelling) = match region {
            Region::Loop(own) => (self.spelled_loop(frame, own)?, "Enter, Merge, Switch, NextIteration and Exit"),
            Region::Choice(own) => (self.spelled_branch(frame, own)?, "Switch and Merge"),
        };
        add_note(&mut self.model[id].notes, "stored as", spelling);
        Ok(())
    }

    fn inner(&mut self, frame: &Frame<'a>, name: &str) -> Frame<'a> {
        let graph = self.model.add_graph(name);
        Frame { attributes: frame.attributes.clone(), ..Frame::new(frame.flow.clone(), graph, frame.prefix.clone()) }
    }

    fn finish_body(&mut self, mut inner: Frame<'a>, results: &[End]) -> Result {
        self.run(&mut inner, results.iter().map(|end| end.node))?;
        self.model[inner.graph].outputs = self.values(&mut inner, results);
        Ok(())
    }

    fn first_types(&mut self, frame: &Frame<'a>, nodes: impl Iterator<Item = usize>) -> Result<Vec<Type>> {
        nodes
            .map(|node| Ok(self.result_types(frame, &frame.flow.nodes[node])?.into_iter().next().unwrap_or_default()))
            .collect()
    }

    fn spelled_loop(&mut self, frame: &mut Frame<'a>, own: &Loop) -> Result<NodeId> {
        let flow = frame.flow.clone();
        let (changing, fixed): (Vec<_>, Vec<_>) = own.carried.iter().partition(|carried| carried.changes(&flow));
        let types = self.first_types(frame, changing.iter().map(|carried| carried.merge))?;
        let next: Vec<_> = changing.iter().map(|carried| carried.next).collect();
        let [initial, unchanged] =
            [&changing, &fixed].map(|all| all.iter().map(|it| self.value(frame, it.first)).collect::<Vec<_>>());
        let mut attributes = Vec::new();
        for (name, results) in [("cond", own.condition.as_slice()), ("body", &next)] {
            let mut inner = self.inner(frame, name);
            for &enter in &own.enters {
                inner.made.insert(enter, Made::of([self.value(frame, flow.nodes[enter].inputs[0])]));
            }
            let names = changing.iter().map(|carried| flow.nodes[carried.merge].name);
            let inputs = names.zip(&types).map(|(name, ty)| self.model.add_input(inner.graph, name, without_shape(ty)));
            for (carried, value) in changing.iter().chain(&fixed).zip(inputs.chain(unchanged.iter().copied())) {
                inner.made.insert(carried.merge, Made::of([value]));
                inner.made.extend(carried.switch.map(|switch| (switch, Made::of([value; 2]))));
            }
            attributes.push(Attribute::new(name, AttributeValue::Graph(inner.graph)));
            self.finish_body(inner, results)?;
        }
        let name = flow.nodes[own.enters[0]].text("frame_name");
        let name = name.trim_end_matches("/while_context").trim_end_matches('/');
        let id = self.add(frame, "While", name, &initial, attributes, types)?;
        for (carried, value) in changing.iter().chain(&fixed).zip(self.model[id].present_outputs().chain(unchanged)) {
            frame.made.extend(carried.exits.iter().map(|&exit| (exit, Made { nodes: vec![id], ..Made::of([value]) })));
        }
        Ok(id)
    }

    fn spelled_branch(&mut self, frame: &mut Frame<'a>, own: &Choice) -> Result<NodeId> {
        let flow = frame.flow.clone();
        let mut outside = Vec::new();
        for node in self.border(&flow, own)? {
            outside.push(match switched(&flow, own, node) {
                Some(data) => (node, Made::of(vec![self.value(frame, data); own.sides.len()])),
                None => (node, frame.made.get(&node).cloned().unwrap_or_default()),
            });
        }
        let mut bodies = Vec::new();
        for results in &own.sides {
            self.charge(outside.len().saturating_mul(own.sides.len()))?;
            let mut inner = self.inner(frame, "branch");
            inner.made.extend(outside.iter().cloned());
            bodies.push(inner.graph);
            self.finish_body(inner, results)?;
        }
        // A switch's first result is for a condition that does not hold.
        if !own.is_numbered {
            bodies.reverse();
        }
        let (selector, types) = (self.value(frame, own.selector), self.first_types(frame, own.merges.iter().copied())?);
        let (op, name) = (if own.is_numbered { "Case" } else { "If" }, choice_name(flow.nodes[own.merges[0]].name));
        let id = self.add(frame, op, name, &[selector], branches(own.is_numbered, bodies), types)?;
        for (&merge, &value) in own.merges.iter().zip(&self.model[id].outputs) {
            frame.made.insert(merge, Made { values: vec![value], nodes: vec![id] });
        }
        Ok(id)
    }
}

/// What a node hands into the branch, if it is one of its switches.
fn switched(flow: &Flow, choice: &Choice, node: usize) -> Option<End> {
    (selector(flow, node) == Some(choice.selector)).then(|| flow.nodes[node].inputs[0])
}
