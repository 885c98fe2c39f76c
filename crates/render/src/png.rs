//! The PNG back end. It paints in bands, on all cores, so that the whole bitmap is never in memory.

use std::io::{self, Write};

use opscope_layout::Size;
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use skrifa::{FontRef, MetadataProvider, instance::LocationRef, outline::DrawSettings};
use tiny_skia::{Color, FillRule, Paint, Path, PathBuilder, Pixmap, Stroke, StrokeDash, Transform};

use crate::{
    FallbackFonts,
    display::{DisplayList, Line, Shape, impl_pen},
    glyphs::{Glyph, Glyphs},
    theme::Colour,
};

/// Browsers and most image viewers open nothing larger.
const LONGEST_SIDE: f64 = 32_767.0;
const MOST_PIXELS: f64 = 128e6;
const BAND_HEIGHT: u32 = 512;
/// Smaller text would be only a smudge.
const SMALLEST_TEXT: f32 = 1.5;
/// Glyph outlines are kept at this size.
const EM: f32 = 1000.0;

/// The size of a bitmap.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Raster {
    pub width: u32,
    pub height: u32,
    /// Bitmap pixels for each pixel of the scene.
    pub scale: f64,
}

impl Raster {
    /// The bitmap at the given scale, or at the largest that can be held.
    pub fn fit(size: Size, scale: f64) -> Self {
        let (width, height) = (f64::from(size.width), f64::from(size.height));
        let scale = scale.min(LONGEST_SIDE / width.max(height)).min((MOST_PIXELS / (width * height)).sqrt());
        let [width, height] = [width, height].map(|side| (side * scale).round().max(1.0) as u32);
        Self { width, height, scale }
    }
}

pub fn write(
    list: &DisplayList<'_>,
    raster: Raster,
    fonts: Option<FallbackFonts>,
    out: &mut dyn Write,
) -> io::Result<()> {
    let glyphs = Glyphs::new(list, fonts);
    let painter = Painter {
        list,
        raster,
        outlines: glyphs.used.iter().filter_map(|&glyph| Some((glyph, outline(&glyphs, glyph)?))).collect(),
        glyphs,
        paths: list.shapes.par_iter().map(|(_, shapes)| shapes.iter().filter_map(path).collect()).collect(),
    };
    let mut encoder = png::Encoder::new(out, raster.width, raster.height);
    encoder.set_color(png::ColorType::Rgb);
    encoder.set_filter(png::Filter::Up);
    let mut file = encoder.write_header()?;
    let mut rows = file.stream_writer()?;
    let tops: Vec<_> = (0..raster.height).step_by(BAND_HEIGHT as usize).collect();
    for tops in tops.chunks(rayon::current_num_threads()) {
        let bands: Vec<_> = tops.par_iter().map(|&top| painter.band(top)).collect();
        bands.iter().try_for_each(|band| rows.write_all(band))?;
    }
    rows.finish()?;
    Ok(file.finish()?)
}

struct Painter<'a> {
    list: &'a DisplayList<'a>,
    raster: Raster,
    glyphs: Glyphs,
    outlines: FxHashMap<Glyph, Path>,
    /// For each batch of shapes.
    paths: Vec<Vec<Path>>,
}

impl Painter<'_> {
    /// The RGB bytes of the band that starts at row `top`.
    fn band(&self, top: u32) -> Vec<u8> {
        let height = BAND_HEIGHT.min(self.raster.height - top);
        let mut band = Pixmap::new(self.raster.width, height).expect("a raster is never empty");
        band.fill(colour(self.list.paper));
        let scale = self.raster.scale as f32;
        let transform = Transform::from_scale(scale, scale).post_translate(0.0, -(top as f32));
        let (first, last) = (top as f32 / scale, (top + height) as f32 / scale);
        let shows = |from: f32, to: f32| from - 2.0 <= last && first <= to + 2.0;

        for ((style, _), paths) in self.list.shapes.iter().zip(&self.paths) {
            let (fill, line) = (style.fill.map(paint), style.line.map(|line| (paint(line.colour), stroke(line))));
            for path in paths.iter().filter(|path| shows(path.bounds().top(), path.bounds().bottom())) {
                if let Some(fill) = &fill {
                    band.fill_path(path, fill, FillRule::Winding, transform, None);
                }
                if let Some((paint, stroke)) = &line {
                    band.stroke_path(path, paint, stroke, transform, None);
                }
            }
        }
        for (style, runs) in &self.list.texts {
            let (size, ink) = (f32::from(style.font.size), paint(style.colour));
            let visible = |y: f32| size * scale >= SMALLEST_TEXT && shows(y - size, y + size);
            for run in runs.iter().filter(|run| visible(run.at.y as f32)) {
                for placed in self.glyphs.place(*style, run) {
                    let at = transform.pre_translate(run.at.x as f32 + placed.offset, run.at.y as f32);
                    if let Some(path) = self.outlines.get(&placed.glyph) {
                        band.fill_path(path, &ink, FillRule::Winding, at.pre_scale(size / EM, -size / EM), None);
                    }
                }
            }
        }
        let opaque: Vec<[u8; 3]> =
            band.data().as_chunks().0.iter().map(|&[red, green, blue, _]| [red, green, blue]).collect();
        opaque.into_flattened()
    }
}

fn colour(Colour([red, green, blue]): Colour) -> Color {
    Color::from_rgba8(red, green, blue, u8::MAX)
}

fn paint(ink: Colour) -> Paint<'static> {
    Paint { shader: tiny_skia::Shader::SolidColor(colour(ink)), ..Paint::default() }
}

fn stroke(line: Line) -> Stroke {
    let dash = StrokeDash::new(Line::DASHES.into(), 0.0).filter(|_| line.dashed);
    Stroke { width: line.width(), dash, ..Stroke::default() }
}

fn path(shape: &Shape<'_>) -> Option<Path> {
    let mut builder = Builder::default();
    shape.trace(&mut builder);
    builder.0.finish()
}

fn outline(glyphs: &Glyphs, glyph: Glyph) -> Option<Path> {
    let face = &glyphs.faces[glyph.face];
    let outline = FontRef::from_index(&face.bytes, face.index).ok()?.outline_glyphs().get(glyph.id)?;
    let mut builder = Builder::default();
    outline.draw(DrawSettings::unhinted(skrifa::instance::Size::new(EM), LocationRef::default()), &mut builder).ok()?;
    builder.0.finish()
}

#[derive(Default)]
struct Builder(PathBuilder);

impl_pen!(Builder);
