//! From a model to a drawn picture.

use std::io::Write;

use opscope_render::{Raster, Scene};

use super::{Job, Remarks};
use crate::{Control, Direction, Error, ExportOptions, Format, Model, Result, progress, threads::discard};

/// Bitmaps are drawn for high-density screens, unless a width is asked for.
const PNG_SCALE: f64 = 2.0;
/// The most boxes that are set out in columns on request.
const MOST_ON_A_PAGE: usize = 150;

impl Model {
    pub(crate) fn scene(&self, options: &ExportOptions, remarks: &mut Remarks) -> Result<Scene> {
        let figure = self.figure(Format::Svg, options, &mut remarks.warnings)?;
        let mut view = figure.map_or_else(|| self.view(options, true, remarks), |figure| Ok(figure.view(&self.ir)))?;
        options.annotations.apply(&mut view).map_err(Error::no_match)?;
        if options.page.is_some() && view.page.is_none() {
            match options.direction {
                Direction::Down if view.cards.len() <= MOST_ON_A_PAGE => view.page = options.page,
                Direction::Down => remarks.idle.push((Control::Page, "the picture has too many boxes for a page")),
                Direction::Right => remarks.idle.push((Control::Page, "the picture runs from left to right")),
            }
        }
        progress::phase("laying out");
        Ok(Scene::new(view, options.direction))
    }

    /// The SVG that an export with no options writes.
    pub(crate) fn default_figure(&self) -> Result<Vec<u8>> {
        let (options, mut svg) = (ExportOptions::default(), Vec::new());
        let view = self.view(&options, true, &mut Remarks { warnings: Vec::new(), idle: Vec::new() })?;
        let written = Scene::new(view, options.direction).write_svg(options.theme, 1.0, &mut svg);
        written.expect("writing to memory succeeds");
        Ok(svg)
    }
}

/// Prepares to write a scene as SVG, PNG, PDF or geometry.
pub(crate) fn job(scene: Scene, format: Format, options: &ExportOptions, warnings: &mut Vec<String>) -> Job<'static> {
    let (theme, fonts) = (options.theme, options.fallback_fonts);
    let scale = options.width.map(|width| f64::from(width) / f64::from(scene.size().width));
    let raster = Raster::fit(scene.size(), scale.unwrap_or(PNG_SCALE));
    if format == Format::Png && raster.scale < scale.unwrap_or(1.0) {
        let (size, Raster { width, height, .. }) = (scene.size(), raster);
        let [wanted_width, wanted_height] =
            [size.width, size.height].map(|side| f64::from(side) * scale.unwrap_or(1.0));
        warnings.push(format!(
            "a PNG of {wanted_width:.0} × {wanted_height:.0} pixels is too large, so it was scaled down to \
             {width} × {height}; SVG keeps every detail"
        ));
    }
    Box::new(move |out: &mut dyn Write| {
        progress::phase("drawing");
        let written = match format {
            Format::Png => scene.write_png(theme, raster, fonts, out),
            Format::Pdf => scene.write_pdf(theme, scale.unwrap_or(1.0), fonts, out),
            Format::Layout => scene.write_geometry(out),
            _ => scene.write_svg(theme, scale.unwrap_or(1.0), out),
        };
        discard(scene);
        written
    })
}
