//! The result of a layout.

use smallvec::{SmallVec, smallvec};

use crate::{Point, Rect, Size};

/// The geometry of a [`Diagram`](crate::Diagram), in the same order.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Drawing {
    pub size: Size,
    pub blocks: Vec<Rect>,
    pub frames: Vec<Rect>,
    /// The top left corner of each frame's title.
    pub titles: Vec<Point>,
    pub routes: Vec<Route>,
}

impl Drawing {
    /// Moves everything, to leave room at the top and on the left.
    pub fn shift(&mut self, by: Point) {
        self.blocks.iter_mut().chain(&mut self.frames).for_each(|rect| *rect = rect.moved(by));
        self.titles.iter_mut().for_each(|title| *title = *title + by);
        self.routes.iter_mut().for_each(|route| route.shift(by));
    }
}

/// The edges of one net, as trees of corners whose roots lie on the source.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Route {
    /// Each corner with the one before it. A root precedes itself.
    corners: Vec<(Point, u32)>,
    /// For each target, the corner that lies on it.
    pub(crate) ends: SmallVec<[u32; 4]>,
    pub label: Option<Rect>,
}

impl Route {
    pub(crate) fn new(root: Point, targets: usize) -> Self {
        let mut corners = Vec::with_capacity(targets + 1);
        corners.push((root, 0));
        Self { corners, ends: smallvec![0; targets], label: None }
    }

    pub(crate) fn point(&self, corner: u32) -> Point {
        self.corners[corner as usize].0
    }

    /// Continues from a corner to a point. A corner that turns out to lie on a straight run is passed over.
    pub(crate) fn extend(&mut self, from: u32, to: Point) -> u32 {
        let (at, before) = self.corners[from as usize];
        if at == to {
            return from;
        }
        let earlier = self.point(before);
        let straight = earlier.x == at.x && at.x == to.x && (earlier.y < at.y) == (at.y < to.y);
        self.corners.push((to, if straight { before } else { from }));
        self.corners.len() as u32 - 1
    }

    /// Continues from a corner with all of another route, and returns the corners of that route's ends.
    pub(crate) fn graft(&mut self, from: u32, other: &Route, offset: Point) -> Vec<u32> {
        let mut copies = Vec::with_capacity(other.corners.len());
        for &(point, before) in &other.corners {
            let before = copies.get(before as usize).copied().unwrap_or(from);
            copies.push(self.extend(before, point + offset));
        }
        self.label = self.label.or(other.label.map(|label| label.moved(offset)));
        other.ends.iter().map(|&end| copies[end as usize]).collect()
    }

    /// Adds a line of its own from the source to one target.
    pub(crate) fn add_path(&mut self, target: usize, path: &[Point]) {
        let root = self.corners.len() as u32;
        self.corners.extend((0u32..).zip(path).map(|(step, &point)| (point, root + step.saturating_sub(1))));
        self.ends[target] = self.corners.len() as u32 - 1;
    }

    /// Puts these corners in the place of the one that lies on a target.
    pub(crate) fn move_end(&mut self, target: usize, corners: &[Point]) {
        let (end, Some((&first, rest))) = (self.ends[target], corners.split_first()) else { return };
        self.corners[end as usize].0 = first;
        self.ends[target] = rest.iter().fold(end, |from, &to| self.extend(from, to));
    }

    /// Moves the upright stretch that leads to a target.
    pub(crate) fn move_last_stretch(&mut self, target: usize, x: i32) {
        let end = self.ends[target];
        [end, self.corners[end as usize].1].into_iter().for_each(|corner| self.corners[corner as usize].0.x = x);
    }

    /// Every straight stretch.
    pub(crate) fn stretches(&self) -> impl Iterator<Item = (Point, Point)> {
        self.corners.iter().map(|&(point, before)| (self.point(before), point)).filter(|(from, to)| from != to)
    }

    pub(crate) fn shift(&mut self, by: Point) {
        self.corners.iter_mut().for_each(|(point, _)| *point = *point + by);
        self.label = self.label.map(|label| label.moved(by));
    }

    pub(crate) fn transpose(&mut self) {
        self.corners.iter_mut().for_each(|(point, _)| *point = point.transposed());
        self.label = self.label.map(Rect::transposed);
    }

    /// The corners from the source to one target.
    pub fn path(&self, target: usize) -> Vec<Point> {
        let back = |&corner: &u32| Some(self.corners[corner as usize].1).filter(|&before| before != corner);
        let mut path: Vec<_> = std::iter::successors(Some(self.ends[target]), back).map(|at| self.point(at)).collect();
        path.reverse();
        path
    }

    /// Visits one line per target, in order, that together cover the tree without repeating its trunk.
    ///
    /// The flag says that an earlier line covers the first stretch, which is given only so that the turn after it
    /// can be rounded.
    pub fn for_each_stroke(&self, mut visit: impl FnMut(&[Point], bool)) {
        let mut drawn = vec![false; self.corners.len()];
        let mut stroke = Vec::new();
        for &end in &self.ends {
            stroke.clear();
            let (mut corner, mut shared) = (end as usize, 0);
            loop {
                stroke.push(self.corners[corner].0);
                shared += usize::from(std::mem::replace(&mut drawn[corner], true));
                if self.corners[corner].1 as usize == corner || shared == 2 {
                    break;
                }
                corner = self.corners[corner].1 as usize;
            }
            stroke.reverse();
            visit(&stroke, shared == 2);
        }
    }
}
