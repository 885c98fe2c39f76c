//! A view with its geometry.

use std::io::{self, Write};

use opscope_layout::{Block, Diagram, Direction, Drawing, Frame, Net, Point, Size, lay_out};
use opscope_view::View;
use rayon::prelude::*;

use crate::{FallbackFonts, Raster, Theme, card, font::Font, geometry_json, paint, pdf, png, stubs::Stubs, svg};

pub const MARGIN: i32 = 20;
pub const FOOTNOTE_HEIGHT: i32 = 14;

pub struct Scene {
    pub(crate) view: View,
    /// Its first blocks and routes are the view's cards and wires; those of stubs follow.
    pub(crate) drawing: Drawing,
    pub(crate) stubs: Stubs,
    pub(crate) size: Size,
}

impl Scene {
    pub fn new(view: View, direction: Direction) -> Self {
        let geometry = arrange(&view, direction);
        Self::with_geometry(view, geometry)
    }

    /// Scenes of views that differ only in their colours and legends, and so need one layout.
    pub fn of_colourings(views: impl Iterator<Item = View>, direction: Direction) -> impl Iterator<Item = Self> {
        let mut shared = None;
        views.map(move |view| {
            let geometry = shared.get_or_insert_with(|| arrange(&view, direction)).clone();
            Self::with_geometry(view, geometry)
        })
    }

    fn with_geometry(view: View, (mut drawing, stubs): (Drawing, Stubs)) -> Self {
        let notes = view.footnotes.iter().map(|note| Font::DETAIL.width(note)).max();
        let legend = view.legend.as_ref().map(paint::legend::size).unwrap_or_default();
        let width = drawing.size.width.max(notes.unwrap_or(0)).max(legend.width);
        let height = drawing.size.height
            + legend.height
            + notes.map_or(0, |_| (view.footnotes.len() as i32 + 1) * FOOTNOTE_HEIGHT);
        drawing.shift(Point::new(MARGIN + (width - drawing.size.width) / 2, MARGIN));
        Self { view, drawing, stubs, size: Size::new(width + 2 * MARGIN, height + 2 * MARGIN) }
    }

    pub fn view(&self) -> &View {
        &self.view
    }

    pub fn size(&self) -> Size {
        self.size
    }

    /// `scale` sets the size at which the picture is shown; its `viewBox` stays the scene's size.
    pub fn write_svg(&self, theme: Theme, scale: f64, out: &mut dyn Write) -> io::Result<()> {
        svg::write(&paint::scene(self, theme), scale, out)
    }

    pub fn write_png(
        &self,
        theme: Theme,
        raster: Raster,
        fonts: Option<FallbackFonts>,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        png::write(&paint::scene(self, theme), raster, fonts, out)
    }

    pub fn write_pdf(
        &self,
        theme: Theme,
        scale: f64,
        fonts: Option<FallbackFonts>,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        pdf::write(&paint::scene(self, theme), scale, fonts, out)
    }

    /// Writes the document of `--format layout`.
    pub fn write_geometry(&self, out: &mut dyn Write) -> io::Result<()> {
        geometry_json::write(self, out)
    }
}

fn arrange(view: &View, direction: Direction) -> (Drawing, Stubs) {
    let mut diagram = measure(view);
    let stubs = Stubs::cut(view, &mut diagram);
    (lay_out(&diagram, direction), stubs)
}

fn measure(view: &View) -> Diagram {
    Diagram {
        blocks: (view.cards.par_iter().with_min_len(1024))
            .map(|card| Block { size: card::size(card), frame: card.frame, weight: card.weight })
            .collect(),
        frames: (view.frames.iter())
            .map(|frame| Frame {
                parent: frame.parent,
                title: card::frame_title(frame),
                badge: card::frame_badge(frame),
            })
            .collect(),
        nets: (view.wires.par_iter().with_min_len(1024))
            .map(|wire| Net { source: wire.from, targets: wire.to.clone(), label: card::label(&wire.label) })
            .collect(),
        precedences: view.sequence.clone(),
    }
}
