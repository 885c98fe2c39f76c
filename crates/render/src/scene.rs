//! A view with its geometry.

use std::io::{self, Write};

use opscope_layout::{Block, Diagram, Direction, Drawing, Frame, Net, Point, Size, compose, estimate, lay_out};
use opscope_view::View;
use rayon::prelude::*;

use crate::{FallbackFonts, Raster, Theme, card, font::Font, geometry_json, page, paint, pdf, png, stubs::Stubs, svg};

pub const MARGIN: i32 = 20;
pub const FOOTNOTE_HEIGHT: i32 = 14;
const HEADING_HEIGHT: i32 = 44;
/// Nobody edits a picture of more boxes by hand, and its SVG is far smaller without a group for each.
const MOST_NAMED: usize = 200;

pub struct Scene {
    pub(crate) view: View,
    /// Its first blocks and routes are the view's cards and wires; those of stubs follow.
    pub(crate) drawing: Drawing,
    pub(crate) stubs: Stubs,
    pub(crate) size: Size,
    /// Where the drawing starts.
    pub(crate) top: i32,
}

impl Scene {
    pub fn new(view: View, direction: Direction) -> Self {
        let geometry = arrange(&view, direction);
        Self::with_geometry(view, geometry)
    }

    /// The size of a view's scene; for one on a page, a close and cheaper guess.
    pub fn size_of(view: &View, direction: Direction) -> Size {
        let Some(kind) = view.page else { return Self::new(view.clone(), direction).size };
        let (mut diagram, trim) = (measure(view), trim(view));
        let composition = page::composition(view, kind, &mut diagram, trim);
        let size = estimate(&diagram, &composition);
        page::padded(kind, Size::new(size.width.max(captions(view).width) + trim.width, size.height + trim.height))
    }

    /// Scenes of views that differ only in their colours and legends, and so need one layout.
    pub fn of_colourings(views: impl Iterator<Item = View>, direction: Direction) -> impl Iterator<Item = Self> {
        let (mut views, mut shared) = (views.peekable(), None);
        std::iter::from_fn(move || {
            let view = views.next()?;
            let geometry = shared.take().unwrap_or_else(|| arrange(&view, direction));
            shared = views.peek().map(|_| geometry.clone());
            Some(Self::with_geometry(view, geometry))
        })
    }

    fn with_geometry(view: View, (mut drawing, stubs): (Drawing, Stubs)) -> Self {
        let captions = captions(&view);
        let (width, height) = (drawing.size.width.max(captions.width), drawing.size.height + captions.height);
        let needed = Size::new(width + 2 * MARGIN, height + 2 * MARGIN);
        let size = view.page.map_or(needed, |kind| page::padded(kind, needed));
        let top = MARGIN + heading_height(&view) + (size.height - needed.height) / 2;
        drawing.shift(Point::new(MARGIN + (size.width - 2 * MARGIN - drawing.size.width) / 2, top));
        Self { view, drawing, stubs, size, top }
    }

    pub fn view(&self) -> &View {
        &self.view
    }

    pub fn size(&self) -> Size {
        self.size
    }

    /// `scale` sets the size at which the picture is shown; its `viewBox` stays the scene's size.
    pub fn write_svg(&self, theme: Theme, scale: f64, out: &mut dyn Write) -> io::Result<()> {
        svg::document(self.size, theme.paper(), scale, out, |out| match self.view.cards.len() <= MOST_NAMED {
            true => svg::named_pieces(&paint::pieces(self, theme), out),
            false => svg::batches(&paint::batches(self), |batch| paint::batch(self, theme, batch), out),
        })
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

fn heading_height(view: &View) -> i32 {
    if view.title.is_empty() { 0 } else { HEADING_HEIGHT }
}

/// The room for the heading, the legend and the footnotes together.
fn captions(view: &View) -> Size {
    let notes = view.footnotes.iter().map(|note| Font::DETAIL.width(note)).max();
    let legend = view.legend.as_ref().map(paint::legend::size).unwrap_or_default();
    Size::new(
        Font::HEADING.width(&view.title).max(notes.unwrap_or(0)).max(legend.width),
        heading_height(view) + legend.height + notes.map_or(0, |_| (view.footnotes.len() as i32 + 1) * FOOTNOTE_HEIGHT),
    )
}

fn trim(view: &View) -> Size {
    Size::new(2 * MARGIN, 2 * MARGIN + captions(view).height)
}

fn arrange(view: &View, direction: Direction) -> (Drawing, Stubs) {
    let mut diagram = measure(view);
    if let Some(kind) = view.page {
        let composition = page::composition(view, kind, &mut diagram, trim(view));
        return (compose(&diagram, &composition), Stubs::default());
    }
    let stubs = Stubs::cut(view, &mut diagram);
    (lay_out(diagram, direction), stubs)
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
