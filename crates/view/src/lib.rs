//! What an opscope picture shows: cards, frames and wires.

mod canvas;
pub mod dot;
mod flat;
mod operator;
mod settings;
pub mod styles;
pub mod text;
mod view;

pub use canvas::Facts;
pub use flat::flat;
pub use text::legible;
pub use view::{Card, Form, Frame, Row, Subject, Tint, View, Wire};
