//! Finds glyphs for PNG and PDF, from one of the host's fonts where the bundled one lacks a script.

use std::{borrow::Cow, collections::BTreeSet};

use rustc_hash::FxHashMap;
use skrifa::{FontRef, GlyphId, MetadataProvider};

use crate::{
    display::{Anchor, DisplayList, Run, TextStyle},
    font::Font,
};

/// Offers the host's fonts, the best first, each as a file and its index there, until told that they are enough.
pub type FallbackFonts = fn(&mut dyn FnMut(&[u8], u32) -> bool);

/// The fonts and glyphs of one picture.
pub struct Glyphs {
    pub faces: Vec<FaceData>,
    by_char: FxHashMap<(char, bool), Glyph>,
    /// Each glyph once, in a fixed order.
    pub used: BTreeSet<Glyph>,
}

pub struct FaceData {
    pub bytes: Cow<'static, [u8]>,
    /// Which font of a collection.
    pub index: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Glyph {
    pub face: usize,
    pub id: GlyphId,
}

/// A glyph on a line of text.
pub struct Placed {
    pub glyph: Glyph,
    /// Pixels from the run's position.
    pub offset: f32,
    /// In ems.
    pub advance: f32,
    pub bytes: std::ops::Range<usize>,
}

impl Glyphs {
    pub fn new(list: &DisplayList<'_>, fallback: Option<FallbackFonts>) -> Self {
        let bundled = [Font::DETAIL, Font::TITLE].map(|font| FaceData { bytes: font.face().data.into(), index: 0 });
        let mut glyphs = Self { faces: bundled.into(), by_char: FxHashMap::default(), used: BTreeSet::new() };
        let mut missing = BTreeSet::new();
        for (style, runs) in &list.texts {
            let (bold, face) = (style.font.bold, usize::from(style.font.bold));
            for c in runs.iter().flat_map(|run| run.text.chars()) {
                glyphs.by_char.entry((c, bold)).or_insert_with(|| {
                    let id = glyph_in(&glyphs.faces[face].bytes, 0, c);
                    missing.extend(id.is_none().then_some(c));
                    let glyph = Glyph { face, id: id.unwrap_or(GlyphId::NOTDEF) };
                    glyphs.used.insert(glyph);
                    glyph
                });
            }
        }
        if let Some(fallback) = fallback.filter(|_| !missing.is_empty()) {
            glyphs.borrow(fallback, missing);
        }
        glyphs
    }

    fn borrow(&mut self, fallback: FallbackFonts, mut missing: BTreeSet<char>) {
        fallback(&mut |bytes, index| {
            let before = missing.len();
            missing.retain(|&c| {
                let Some(id) = glyph_in(bytes, index, c) else { return true };
                let glyph = Glyph { face: self.faces.len(), id };
                self.by_char.extend([((c, false), glyph), ((c, true), glyph)]);
                self.used.insert(glyph);
                false
            });
            if missing.len() < before {
                self.faces.push(FaceData { bytes: bytes.to_vec().into(), index });
            }
            missing.is_empty()
        });
    }

    pub fn place<'a>(&'a self, style: TextStyle, run: &'a Run<'_>) -> impl Iterator<Item = Placed> + 'a {
        let mut pen = match style.anchor {
            Anchor::Start => 0.0,
            Anchor::Middle => -style.font.exact_width(&run.text) / 2.0,
            Anchor::End => -style.font.exact_width(&run.text),
        };
        run.text.char_indices().map(move |(at, c)| {
            let (offset, advance) = (pen, style.font.face().advance(c));
            pen += advance * f32::from(style.font.size);
            Placed { glyph: self.by_char[&(c, style.font.bold)], offset, advance, bytes: at..at + c.len_utf8() }
        })
    }
}

fn glyph_in(bytes: &[u8], index: u32, c: char) -> Option<GlyphId> {
    let font = FontRef::from_index(bytes, index).ok()?;
    font.charmap().map(c).filter(|&id| font.outline_glyphs().get(id).is_some())
}
