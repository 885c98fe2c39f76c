//! Layered layout of boxes, frames and edges.
//!
//! Each frame is laid out alone, as a level whose ports its parent then meets. A level passes through the
//! phases `cycles`, `rank`, `grid`, `order`, `place` and `route`. All of them work top to bottom in whole
//! pixels, and are budgeted by work rather than by the clock, so one diagram always gives one drawing.
//!
//! A figure is [composed](compose) on a page from several such drawings.

mod cycles;
mod diagram;
mod drawing;
mod geometry;
mod grid;
mod level;
mod lists;
mod nest;
mod order;
mod page;
mod place;
mod rank;
mod route;
mod stubs;

pub use diagram::{Block, Diagram, Direction, Frame, Net};
pub use drawing::{Drawing, Route};
pub use geometry::{Point, Rect, Size};
pub use page::{Cell, Composition, Panel, Paper, compose, estimate};
pub use stubs::overlong_edges;

/// Places every box and frame, and routes every net.
pub fn lay_out(diagram: Diagram, direction: Direction) -> Drawing {
    nest::lay_out(diagram, direction)
}
