//! Cuts a diagram into one level per frame, with a port wherever a net crosses a border.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Member, Onward, Part, Piece};
use crate::{
    Diagram, Size,
    level::{Border, End, Kind, Net, Node},
};

pub fn into_parts(diagram: &Diagram, sideways: bool) -> Vec<Part> {
    let oriented = |size: Size| if sideways { size.transposed() } else { size };
    let mut splitter = Splitter { diagram, parts: vec![Part::default()], depths: vec![0], homes: Vec::new() };
    for frame in &diagram.frames {
        let mut part = Part::default();
        let (title, badge) = (oriented(frame.title), oriented(frame.badge));
        part.level.border = Some(Border { title, badge, sideways, ..Border::default() });
        splitter.depths.push(splitter.depths[part_of(frame.parent)] + 1);
        splitter.parts.push(part);
    }
    splitter.homes.reserve(diagram.blocks.len());
    if diagram.frames.is_empty() {
        let Part { level, pieces, .. } = &mut splitter.parts[0];
        level.nodes.reserve(diagram.blocks.len());
        level.nets.reserve(diagram.nets.len());
        pieces.reserve(diagram.nets.len());
    }
    for (index, block) in (0..).zip(&diagram.blocks) {
        let part = part_of(block.frame);
        splitter.seat(part);
        let node = Node { size: oriented(block.size), weight: block.weight, kind: Kind::Block };
        splitter.homes.push((part, splitter.parts[part].add(node, Member::Block(index))));
    }
    (1..splitter.parts.len()).for_each(|part| splitter.seat(part));

    let mut pieces = FxHashMap::default();
    for (index, net) in (0..).zip(&diagram.nets).filter(|(_, net)| !net.targets.is_empty()) {
        let (part, node) = splitter.homes[net.source as usize];
        pieces.clear();
        pieces.insert(part, splitter.parts[part].start(index, End { node, port: 0 }, true, net.label.map(oriented)));
        for (target, &block) in (0..).zip(&net.targets) {
            let (to, node) = splitter.homes[block as usize];
            let piece = splitter.reach(index, part, to, &mut pieces);
            splitter.parts[to].lead(piece, End { node, port: 0 }, Onward::Target(target));
        }
    }
    for &(first, second) in &diagram.precedences {
        let (part, pair) = splitter.as_siblings(splitter.homes[first as usize], splitter.homes[second as usize]);
        splitter.parts[part].level.precedences.push(pair);
    }
    splitter.parts
}

fn part_of(frame: Option<u32>) -> usize {
    frame.map_or(0, |frame| frame as usize + 1)
}

struct Splitter<'a> {
    diagram: &'a Diagram,
    parts: Vec<Part>,
    depths: Vec<u32>,
    /// For each block, its part and its node there.
    homes: Vec<(usize, u32)>,
}

impl Splitter<'_> {
    /// Gives a frame its node in its parent when its first block appears, so that nodes keep the order of blocks.
    fn seat(&mut self, mut part: usize) {
        while part > 0 && self.parts[part].parent.is_none() {
            let parent = part_of(self.diagram.frames[part - 1].parent);
            let unsolved = Node { size: Size::default(), weight: 0, kind: Kind::Fixed(Box::default()) };
            self.parts[part].parent = Some((parent, self.parts[parent].add(unsolved, Member::Part(part))));
            part = parent;
        }
    }

    fn parent(&self, part: usize) -> (usize, u32) {
        self.parts[part].parent.expect("the whole picture is never left")
    }

    /// The part that holds both nodes, and the two nodes that hold them there.
    fn as_siblings(&self, mut first: (usize, u32), mut second: (usize, u32)) -> (usize, (u32, u32)) {
        while first.0 != second.0 {
            let deeper = if self.depths[first.0] >= self.depths[second.0] { &mut first } else { &mut second };
            *deeper = self.parent(deeper.0);
        }
        (first.0, (first.1, second.1))
    }

    /// Leads a net out of and into frames until it is in part `to`, and returns its piece there.
    fn reach(&mut self, net: u32, from: usize, to: usize, pieces: &mut FxHashMap<usize, usize>) -> usize {
        if let Some(&piece) = pieces.get(&to) {
            return piece;
        }
        let (common, _) = self.as_siblings((from, 0), (to, 0));
        let way_up = |part: usize| std::iter::successors(Some(part), |&part| Some(self.parts[part].parent?.0));
        let [leaving, entering] =
            [from, to].map(|part| way_up(part).take_while(|&part| part != common).collect::<Vec<_>>());
        for inner in leaving {
            let (outer, node) = self.parent(inner);
            if !pieces.contains_key(&outer) {
                let (exit, port) = self.parts[inner].add_port(Kind::Exit);
                let piece = self.parts[outer].start(net, End { node, port }, false, None);
                self.parts[inner].lead(pieces[&inner], exit, Onward::Piece { part: outer, piece });
                pieces.insert(outer, piece);
            }
        }
        for inner in entering.into_iter().rev() {
            let (outer, node) = self.parent(inner);
            if !pieces.contains_key(&inner) {
                let (entry, port) = self.parts[inner].add_port(Kind::Entry);
                let piece = self.parts[inner].start(net, entry, false, None);
                self.parts[outer].lead(pieces[&outer], End { node, port }, Onward::Piece { part: inner, piece });
                pieces.insert(inner, piece);
            }
        }
        pieces[&to]
    }
}

impl Part {
    fn add(&mut self, node: Node, member: Member) -> u32 {
        self.level.nodes.push(node);
        self.members.push(member);
        self.members.len() as u32 - 1
    }

    /// Returns the port as seen from inside, and its number as seen from outside.
    fn add_port(&mut self, kind: Kind) -> (End, u32) {
        let is_entry = kind == Kind::Entry;
        let node = self.add(Node { size: Size::default(), weight: 0, kind }, Member::Port);
        let border = self.level.border.as_mut().expect("only frames have ports");
        let ports = if is_entry { &mut border.entries } else { &mut border.exits };
        ports.push(node);
        (End { node, port: 0 }, ports.len() as u32 - 1)
    }

    fn start(&mut self, net: u32, source: End, is_first: bool, label: Option<Size>) -> usize {
        self.level.nets.push(Net { source, targets: SmallVec::new(), label });
        self.pieces.push(Piece { net, is_first, onward: SmallVec::new() });
        self.pieces.len() - 1
    }

    fn lead(&mut self, piece: usize, end: End, onward: Onward) {
        self.level.nets[piece].targets.push(end);
        self.pieces[piece].onward.push(onward);
    }
}
