//! opscope's scene and its SVG, PNG and PDF back ends.
//!
//! A [`Scene`] is a view with its geometry. `paint` turns it into a display list, which is all that the back ends see.

mod card;
mod curve;
mod display;
mod font;
mod geometry_json;
mod glyphs;
pub mod html;
mod packet;
mod page;
mod paint;
mod pdf;
mod png;
mod scene;
mod stubs;
mod svg;
mod theme;

pub use glyphs::FallbackFonts;
pub use opscope_layout::{Direction, Size};
pub use packet::{Colours, subject_code, tint_colours};
pub use page::largest as largest_page;
pub use png::Raster;
pub use scene::Scene;
pub use theme::{Colour, Theme};
