//! What an opscope picture shows: cards, frames and wires.

mod annotations;
mod canvas;
pub mod dot;
mod flat;
mod hide;
mod layers;
mod neighbourhood;
pub mod numbers;
mod operator;
mod overlay;
mod overview;
mod ranking;
mod rewire;
mod select;
mod settings;
mod slice;
mod sparse;
pub mod styles;
pub mod text;
mod view;

pub use annotations::{Annotations, Omitted};
pub use canvas::Facts;
pub use flat::{flat, flat_part};
pub use hide::Hidden;
pub use layers::{Layers, Mark, Marking};
pub use neighbourhood::around;
pub use opscope_passes::patterns::Part;
pub use overlay::{Legend, Overlay, Quantity};
pub use overview::{Folding, Opening, Overview, Page, Wishes, families};
pub use ranking::{Ranked, Ranking, Rankings};
pub use select::{NoMatch, groups_named};
pub use text::legible;
pub use view::{Card, Cell, Form, Frame, PageKind, Panel, Row, Subject, Tint, View, Wire};
