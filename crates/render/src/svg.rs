//! The SVG back end.
//!
//! Styles are attributes of groups rather than CSS, so that editors read them and two pictures can share a page.

use std::io::{self, Write};

use opscope_layout::{Point, Size};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::{
    display::{Anchor, DisplayList, Line, Run, Shape, ShapeStyle, Step, TextStyle},
    theme::Colour,
};

/// Text is measured in the first; the others are no wider.
const FONTS: &str = "'Noto Sans','Segoe UI','Helvetica Neue',Arial,'Liberation Sans',sans-serif";
const BATCHES_IN_MEMORY: usize = 8;

pub fn document(
    size: Size,
    paper: Colour,
    scale: f64,
    out: &mut dyn Write,
    contents: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    let Size { width, height } = size;
    let [shown_width, shown_height] = [width, height].map(|side| (f64::from(side) * scale).round().max(1.0));
    writeln!(
        out,
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="{shown_width}" height="{shown_height}" viewBox="0 0 {width} {height}" font-family="{FONTS}">"#
    )?;
    writeln!(out, r#"<rect width="{width}" height="{height}" fill="{}"/>"#, hex(paper))?;
    contents(out)?;
    writeln!(out, "</svg>")
}

/// A piece that has a name becomes a group with an `id`.
pub fn named_pieces(pieces: &[(String, DisplayList<'_>)], out: &mut dyn Write) -> io::Result<()> {
    let mut counts = FxHashMap::<String, u32>::default();
    for (name, list) in pieces {
        let words = name.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').filter(|word| !word.is_empty());
        let (id, markup) = (words.collect::<Vec<_>>().join("-"), markup(list));
        match *counts.entry(id.clone()).and_modify(|count| *count += 1).or_insert(1) {
            _ if id.is_empty() => write!(out, "{markup}")?,
            1 => writeln!(out, "<g id=\"{id}\">\n{markup}</g>")?,
            count => writeln!(out, "<g id=\"{id}--{count}\">\n{markup}</g>")?,
        }
    }
    Ok(())
}

/// Paints and spells out a few batches at a time, on all cores.
pub fn batches<'a, T: Sync>(
    batches: &[T],
    paint: impl Fn(&T) -> DisplayList<'a> + Sync,
    out: &mut dyn Write,
) -> io::Result<()> {
    batches.chunks(BATCHES_IN_MEMORY).try_for_each(|some| {
        let texts: Vec<_> = some.par_iter().map(|batch| markup(&paint(batch))).collect();
        texts.iter().try_for_each(|text| out.write_all(text.as_bytes()))
    })
}

fn markup(list: &DisplayList<'_>) -> String {
    let shapes = list.shapes.iter().map(|(_, shapes)| shapes.len());
    let elements: usize = shapes.chain(list.texts.iter().map(|(_, runs)| runs.len())).sum();
    let mut markup = Markup(String::with_capacity(elements * 80));
    list.shapes.iter().for_each(|(style, shapes)| markup.group(&shape_attributes(style), shapes, Markup::shape));
    list.texts.iter().for_each(|(style, runs)| markup.group(&text_attributes(style), runs, Markup::text));
    markup.0
}

fn hex(Colour([red, green, blue]): Colour) -> String {
    format!("#{red:02x}{green:02x}{blue:02x}")
}

fn shape_attributes(style: &ShapeStyle) -> String {
    let mut text = format!(r#" fill="{}""#, style.fill.map_or("none".to_owned(), hex));
    if let Some(line) = style.line {
        text += &format!(r#" stroke="{}" stroke-width="{}""#, hex(line.colour), line.width());
        if line.dashed {
            text += &format!(r#" stroke-dasharray="{} {}""#, Line::DASHES[0], Line::DASHES[1]);
        }
    }
    text
}

fn text_attributes(style: &TextStyle) -> String {
    let weight = if style.font.bold { r#" font-weight="bold""# } else { "" };
    let anchor = match style.anchor {
        Anchor::Start => "",
        Anchor::Middle => r#" text-anchor="middle""#,
        Anchor::End => r#" text-anchor="end""#,
    };
    format!(r#" fill="{}" font-size="{}"{weight}{anchor}"#, hex(style.colour), style.font.size)
}

struct Markup(String);

impl Markup {
    fn group<T>(&mut self, attributes: &str, items: &[T], spell: impl Fn(&mut Self, &T)) {
        self.raw("<g").raw(attributes).raw(">\n");
        items.iter().for_each(|item| spell(self, item));
        self.raw("</g>\n");
    }

    fn number(&mut self, before: &str, number: i32) -> &mut Self {
        self.0.push_str(before);
        self.0.push_str(itoa::Buffer::new().format(number));
        self
    }

    fn point(&mut self, before: &str, x: i32, y: i32) -> &mut Self {
        self.number(before, x).number(" ", y)
    }

    fn raw(&mut self, text: &str) -> &mut Self {
        self.0.push_str(text);
        self
    }

    /// The view has already replaced what XML cannot hold.
    fn escaped(&mut self, mut text: &str) -> &mut Self {
        while let Some(at) = memchr::memchr3(b'&', b'<', b'>', text.as_bytes()) {
            self.raw(&text[..at]).number("&#", text.as_bytes()[at].into()).raw(";");
            text = &text[at + 1..];
        }
        self.raw(text)
    }

    fn text(&mut self, run: &Run<'_>) {
        self.number("<text x=\"", run.at.x).number("\" y=\"", run.at.y).raw("\">").escaped(&run.text).raw("</text>\n");
    }

    fn shape(&mut self, shape: &Shape<'_>) {
        match *shape {
            Shape::Rect { rect, radius, tooltip } => {
                self.number("<rect x=\"", rect.x).number("\" y=\"", rect.y);
                self.number("\" width=\"", rect.width).number("\" height=\"", rect.height).number("\" rx=\"", radius);
                match tooltip {
                    "" => self.raw("\"/>\n"),
                    _ => self.raw("\"><title>").escaped(tooltip).raw("</title></rect>\n"),
                };
            }
            Shape::Cap { rect, radius } => {
                self.point("<path pointer-events=\"none\" d=\"M", rect.x, rect.bottom())
                    .number("v", radius - rect.height);
                self.point("a", radius, radius).point(" 0 0 1 ", radius, -radius).number("h", rect.width - 2 * radius);
                self.point("a", radius, radius).point(" 0 0 1 ", radius, radius).number("v", rect.height - radius);
                self.raw("z\"/>\n");
            }
            Shape::Path(ref steps) => self.path(steps),
        }
    }

    /// Relative coordinates keep the file small where `y` has seven digits.
    fn path(&mut self, steps: &[Step]) {
        self.raw("<path d=\"");
        let mut at = Point::default();
        for &step in steps {
            match step {
                Step::Move(to) => self.point("M", to.x, to.y),
                Step::Line(to) if to == at => self,
                Step::Line(to) if to.x == at.x => self.number("v", to.y - at.y),
                Step::Line(to) if to.y == at.y => self.number("h", to.x - at.x),
                Step::Line(to) => self.point("l", to.x - at.x, to.y - at.y),
                Step::Curve(via, to) => {
                    self.point("q", via.x - at.x, via.y - at.y).point(" ", to.x - at.x, to.y - at.y)
                }
                Step::Close => self.raw("z"),
            };
            if let Step::Move(to) | Step::Line(to) | Step::Curve(_, to) = step {
                at = to;
            }
        }
        self.raw("\"/>\n");
    }
}
