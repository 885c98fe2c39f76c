//! Measures text in the bundled font, so that a layout is the same on every machine.

use std::sync::LazyLock;

use skrifa::{
    FontRef, MetadataProvider,
    instance::{LocationRef, Size},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Font {
    /// In pixels.
    pub size: u8,
    pub bold: bool,
}

impl Font {
    pub const HEADING: Self = Self { size: 18, bold: true };
    pub const TITLE: Self = Self { size: 12, bold: true };
    pub const MODULE_TITLE: Self = Self { size: 13, bold: true };
    pub const PLAIN_TITLE: Self = Self { size: 12, bold: false };
    pub const DETAIL: Self = Self { size: 10, bold: false };

    pub fn width(self, text: &str) -> i32 {
        self.exact_width(text).ceil() as i32
    }

    pub fn exact_width(self, text: &str) -> f32 {
        let face = self.face();
        text.chars().map(|c| face.advance(c)).sum::<f32>() * f32::from(self.size)
    }

    pub fn face(self) -> &'static Face {
        static FACES: LazyLock<[Face; 2]> =
            LazyLock::new(|| [notosans::REGULAR_TTF, notosans::BOLD_TTF].map(Face::new));
        &FACES[usize::from(self.bold)]
    }
}

pub struct Face {
    pub data: &'static [u8],
    font: FontRef<'static>,
    latin: [f32; 256],
}

impl Face {
    fn new(data: &'static [u8]) -> Self {
        let font = FontRef::new(data).expect("the bundled font is sound");
        Self { data, latin: std::array::from_fn(|code| advance(&font, char::from(code as u8))), font }
    }

    /// In ems.
    pub fn advance(&self, c: char) -> f32 {
        self.latin.get(c as usize).copied().unwrap_or_else(|| advance(&self.font, c))
    }
}

fn advance(font: &FontRef<'_>, c: char) -> f32 {
    const FIRST_WIDE: char = '\u{2e80}';
    let metrics = font.glyph_metrics(Size::new(1000.0), LocationRef::default());
    match font.charmap().map(c).and_then(|glyph| metrics.advance_width(glyph)) {
        Some(advance) => advance / 1000.0,
        // Whichever system font supplies the glyph, it gets the same room.
        None if c >= FIRST_WIDE => 1.0,
        None => 0.7,
    }
}
