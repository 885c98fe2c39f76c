//! Where edges are very many and long, the longest are cut: both ends lead to a tag with the same number.

use opscope_ir::limits::WHOLE_EDGE_RANKS;
use opscope_layout::{Block, Diagram, Net, overlong_edges};
use opscope_view::{Card, Form, Tint, View};
use rustc_hash::FxHashMap;

use crate::card;

#[derive(Clone, Default)]
pub struct Stubs {
    /// In the order of their blocks, which follow the cards'.
    pub tags: Vec<Card>,
    /// For each wire that has stubs, how each of its targets is reached.
    pub legs: FxHashMap<usize, Vec<Leg>>,
}

#[derive(Clone, Copy)]
pub struct Leg {
    /// Which end of the wire's route leads to the target, or to its first tag.
    pub end: usize,
    /// The route from the second tag to the target.
    pub resumed: Option<usize>,
}

impl Stubs {
    pub fn cut(view: &View, diagram: &mut Diagram) -> Self {
        let mut stubs = Self::default();
        for (number, edges) in (1..).zip(overlong_edges(diagram, WHOLE_EDGE_RANKS).chunk_by(|a, b| a.0 == b.0)) {
            let wire = edges[0].0;
            let mut tag = |diagram: &mut Diagram, beside: u32| {
                let mut tag = Card::new(Form::Pill, Tint::Quiet, &format!("#{number}"));
                tag.name.clone_from(&view.cards[view.wires[wire].from as usize].name);
                diagram.blocks.push(Block { size: card::size(&tag), weight: 0, ..diagram.blocks[beside as usize] });
                stubs.tags.push(tag);
                diagram.blocks.len() as u32 - 1
            };
            let source = diagram.nets[wire].source;
            let (mut kept, mut legs) = (vec![tag(diagram, source)], Vec::new());
            for (index, &target) in view.wires[wire].to.iter().enumerate() {
                if edges.binary_search(&(wire, index)).is_ok() {
                    legs.push(Leg { end: 0, resumed: Some(diagram.nets.len()) });
                    let second = tag(diagram, target);
                    diagram.nets.push(Net { source: second, targets: vec![target], label: None });
                    diagram.precedences.push((source, target));
                } else {
                    legs.push(Leg { end: kept.len(), resumed: None });
                    kept.push(target);
                }
            }
            diagram.nets[wire].targets = kept;
            stubs.legs.insert(wire, legs);
        }
        stubs
    }
}
