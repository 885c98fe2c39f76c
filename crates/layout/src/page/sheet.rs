//! A part of a diagram with a layered layout of its own.

use super::{UNROUTED, frames_around, symbols};
use crate::{Block, Diagram, Direction, Drawing, Frame, Net, Point, Rect, Size, lay_out};

pub struct Sheet {
    /// The diagram's indices of what the drawing holds.
    blocks: Vec<u32>,
    frames: Vec<u32>,
    /// Each net, with those of its targets that are here.
    nets: Vec<(usize, Vec<usize>)>,
    drawing: Drawing,
}

impl Sheet {
    pub fn new(diagram: &Diagram, mut blocks: Vec<u32>) -> Self {
        blocks.sort_unstable();
        let mut frames: Vec<_> = blocks.iter().flat_map(|&block| frames_around(diagram, block)).collect();
        frames.sort_unstable();
        frames.dedup();
        let place = |all: &[u32], one: u32| all.binary_search(&one).ok().map(|place| place as u32);
        let frame = |frame: Option<u32>| place(&frames, frame?);
        let (mut part, mut nets) = (Diagram::default(), Vec::new());
        let own_blocks = blocks.iter().map(|&block| diagram.blocks[block as usize]);
        part.blocks = own_blocks.map(|block| Block { frame: frame(block.frame), ..block }).collect();
        let own_frames = frames.iter().map(|&frame| diagram.frames[frame as usize]);
        part.frames = own_frames.map(|own| Frame { parent: frame(own.parent), ..own }).collect();
        let pairs = diagram.precedences.iter();
        part.precedences = pairs.filter_map(|&(first, next)| place(&blocks, first).zip(place(&blocks, next))).collect();
        for (index, net) in diagram.nets.iter().enumerate() {
            let here = net.targets.iter().enumerate().filter_map(|(end, &to)| Some((end, place(&blocks, to)?)));
            let (ends, targets): (Vec<_>, Vec<_>) = here.unzip();
            if let Some(source) = place(&blocks, net.source).filter(|_| !ends.is_empty()) {
                part.nets.push(Net { source, targets, label: net.label });
                nets.push((index, ends));
            }
        }
        Self { drawing: symbols::with_room(part, |part| lay_out(part.clone(), Direction::Down)), blocks, frames, nets }
    }

    pub fn size(&self) -> Size {
        self.drawing.size
    }

    pub fn holds(&self, block: u32) -> bool {
        self.blocks.binary_search(&block).is_ok()
    }

    /// The height of an outermost frame, or else of a box.
    pub fn height_of(&self, frame: Option<u32>, block: u32) -> i32 {
        let find = |all: &[u32], rects: &[Rect], one| all.binary_search(&one).map_or(0, |place| rects[place].height);
        match frame {
            Some(frame) => find(&self.frames, &self.drawing.frames, frame),
            None => find(&self.blocks, &self.drawing.blocks, block),
        }
    }

    /// Copies it into the drawing of the whole diagram.
    pub fn paste(&self, whole: &mut Drawing, corner: Point) {
        for (&block, rect) in self.blocks.iter().zip(&self.drawing.blocks) {
            whole.blocks[block as usize] = rect.moved(corner);
        }
        for (place, &frame) in self.frames.iter().enumerate() {
            whole.frames[frame as usize] = self.drawing.frames[place].moved(corner);
            whole.titles[frame as usize] = self.drawing.titles[place] + corner;
        }
        for ((net, ends), own) in self.nets.iter().zip(&self.drawing.routes) {
            let mut route = own.clone();
            route.shift(corner);
            route.ends = smallvec::smallvec![UNROUTED; whole.routes[*net].ends.len()];
            ends.iter().zip(&own.ends).for_each(|(&end, &at)| route.ends[end] = at);
            whole.routes[*net] = route;
        }
    }
}
