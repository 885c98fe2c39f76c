//! The PDF back end: one page, with real text in embedded fonts.

use std::{
    borrow::Cow,
    io::{self, Write},
};

use krilla::{
    Document,
    color::rgb,
    geom::{PathBuilder, Point, Transform},
    page::PageSettings,
    paint::{Fill, Paint, Stroke, StrokeDash},
    surface::Surface,
    text::{Font, GlyphId, KrillaGlyph},
};
use opscope_layout::Rect;

use crate::{
    FallbackFonts,
    display::{DisplayList, Line, Shape, impl_pen},
    glyphs::Glyphs,
    theme::Colour,
};

const POINTS_PER_PIXEL: f64 = 0.75;
/// The format's limits on a page's sides, in points. A longer picture is shrunk, which loses nothing.
const PAGE_SIDES: std::ops::RangeInclusive<f64> = 3.0..=14_400.0;

pub fn write(list: &DisplayList<'_>, scale: f64, fonts: Option<FallbackFonts>, out: &mut dyn Write) -> io::Result<()> {
    let sides = [list.size.width, list.size.height].map(f64::from);
    let scale = (scale * POINTS_PER_PIXEL).min(PAGE_SIDES.end() / sides[0].max(sides[1]));
    let [width, height] = sides.map(|side| (side * scale).max(*PAGE_SIDES.start()) as f32);
    let mut document = Document::new();
    let mut page = document.start_page_with(PageSettings::from_wh(width, height).expect("the sides are positive"));
    let mut surface = page.surface();
    surface.push_transform(&Transform::from_scale(scale as f32, scale as f32));

    surface.set_fill(Some(fill(list.paper)));
    draw(&mut surface, &[Shape::Rect { rect: Rect::at(Default::default(), list.size), radius: 0, tooltip: "" }]);
    for (style, shapes) in &list.shapes {
        surface.set_fill(style.fill.map(fill));
        surface.set_stroke(style.line.map(stroke));
        // Viewers are slow on huge paths, and the file grows with every small one.
        shapes.chunks(64).for_each(|shapes| draw(&mut surface, shapes));
    }
    surface.set_stroke(None);
    draw_text(&mut surface, list, fonts);

    surface.pop();
    surface.finish();
    page.finish();
    out.write_all(&document.finish().map_err(|error| io::Error::other(format!("{error:?}")))?)
}

fn draw(surface: &mut Surface<'_>, shapes: &[Shape<'_>]) {
    let mut builder = Builder(PathBuilder::new());
    shapes.iter().for_each(|shape| shape.trace(&mut builder));
    if let Some(path) = builder.0.finish() {
        surface.draw_path(&path);
    }
}

fn draw_text(surface: &mut Surface<'_>, list: &DisplayList<'_>, fonts: Option<FallbackFonts>) {
    let mut glyphs = Glyphs::new(list, fonts);
    let embed = |face: crate::glyphs::FaceData| match face.bytes {
        Cow::Borrowed(bytes) => Font::new(bytes.into(), face.index),
        Cow::Owned(bytes) => Font::new(bytes.into(), face.index),
    };
    let fonts: Vec<_> = glyphs.faces.drain(..).map(embed).collect();
    for (style, runs) in &list.texts {
        surface.set_fill(Some(fill(style.colour)));
        for run in runs {
            let placed: Vec<_> = glyphs.place(*style, run).collect();
            for stretch in placed.chunk_by(|a, b| a.glyph.face == b.glyph.face) {
                let Some(font) = fonts[stretch[0].glyph.face].clone() else { continue };
                let ids = stretch.iter().map(|placed| {
                    let id = GlyphId::new(placed.glyph.id.to_u32());
                    KrillaGlyph::new(id, placed.advance, 0.0, 0.0, 0.0, placed.bytes.clone(), None)
                });
                let start = Point::from_xy(run.at.x as f32 + stretch[0].offset, run.at.y as f32);
                surface.draw_glyphs(start, &ids.collect::<Vec<_>>(), font, &run.text, style.font.size.into(), false);
            }
        }
    }
}

fn paint(Colour([red, green, blue]): Colour) -> Paint {
    rgb::Color::new(red, green, blue).into()
}

fn fill(colour: Colour) -> Fill {
    Fill { paint: paint(colour), ..Fill::default() }
}

fn stroke(line: Line) -> Stroke {
    let dash = line.dashed.then(|| StrokeDash { array: Line::DASHES.into(), offset: 0.0 });
    Stroke { paint: paint(line.colour), width: line.width(), dash, ..Stroke::default() }
}

struct Builder(PathBuilder);

impl_pen!(Builder);
