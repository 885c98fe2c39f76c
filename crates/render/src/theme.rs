//! Colours.

use opscope_ir::Category;
use opscope_view::Tint;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Theme {
    #[default]
    Light,
    Dark,
    /// Black, white and greys.
    Print,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Colour(pub [u8; 3]);

impl Colour {
    const fn hex(code: u32) -> Self {
        Self([(code >> 16) as u8, (code >> 8) as u8, code as u8])
    }

    /// This colour with `amount` of another stirred in.
    pub fn mix(self, other: Self, amount: f32) -> Self {
        Self(std::array::from_fn(|i| {
            (f32::from(self.0[i]) * (1.0 - amount) + f32::from(other.0[i]) * amount).round() as u8
        }))
    }
}

/// The colours of one card or frame.
#[derive(Clone, Copy)]
pub struct Shades {
    pub fill: Colour,
    /// Behind a card's details, or within a frame.
    pub wash: Colour,
    pub line: Colour,
    pub title: Colour,
}

impl Theme {
    fn pick(self, light: u32, dark: u32, print: u32) -> Colour {
        Colour::hex(match self {
            Self::Light => light,
            Self::Dark => dark,
            Self::Print => print,
        })
    }

    pub fn paper(self) -> Colour {
        self.pick(0xffffff, 0x14171c, 0xffffff)
    }

    pub fn ink(self) -> Colour {
        self.pick(0x1f2530, 0xe9edf3, 0x000000)
    }

    pub fn muted(self) -> Colour {
        self.pick(0x626c7c, 0x9ba5b4, 0x3c3c3c)
    }

    pub fn wire(self, quiet: bool) -> Colour {
        if quiet { self.pick(0xb0b7c3, 0x535c6a, 0x999999) } else { self.pick(0x4d5666, 0xa3adbc, 0x000000) }
    }

    pub fn shades(self, tint: Tint) -> Shades {
        let (paper, ink) = (self.paper(), self.ink());
        let plain = |fill, line, title| Shades { fill, wash: paper, line, title };
        let hue = match tint {
            Tint::Input => return plain(paper, self.wire(false), ink),
            Tint::Output => {
                let solid = ink.mix(paper, 0.14);
                return Shades { fill: solid, wash: ink.mix(paper, 0.3), line: solid, title: paper };
            }
            Tint::Quiet => return plain(paper.mix(ink, 0.03), self.wire(true), self.muted()),
            Tint::Heat(level) => return self.heat(level),
            Tint::Fault | Tint::Removed => Colour::hex(0xe02020),
            Tint::Added => Colour::hex(0x14a044),
            Tint::Changed => Colour::hex(0xe8a000),
            Tint::Category(category) => hue(category),
        };
        match self {
            Self::Light => Shades {
                fill: paper.mix(hue, 0.2),
                wash: paper.mix(hue, 0.045),
                line: paper.mix(hue, 0.85),
                title: hue.mix(Colour::hex(0x0c1018), 0.58),
            },
            Self::Dark => Shades {
                fill: paper.mix(hue, 0.36),
                wash: paper.mix(hue, 0.1),
                line: hue.mix(ink, 0.12),
                title: hue.mix(ink, 0.8),
            },
            Self::Print => Shades { wash: paper, ..plain(paper.mix(ink, grey(tint)), ink, ink) },
        }
    }

    /// Each ramp stops short of where one colour of text could no longer be read on all of it.
    fn heat(self, level: u8) -> Shades {
        let ramp: [u32; Tint::HOTTEST as usize + 1] = match self {
            Self::Light => [0xf3f4f7, 0xfff6d6, 0xffe6a0, 0xffcb75, 0xffa85e, 0xfd8157, 0xf25c5c],
            Self::Dark => [0x21252d, 0x2c2950, 0x482d68, 0x6d2f72, 0x95336a, 0xbb3f54, 0xd3581f],
            Self::Print => [0xffffff, 0xf1f1f1, 0xe0e0e0, 0xcdcdcd, 0xb8b8b8, 0xa2a2a2, 0x8c8c8c],
        };
        let fill = Colour::hex(ramp[usize::from(level.min(Tint::HOTTEST))]);
        let title = if level == 0 { self.muted() } else { self.pick(0x35100c, 0xfff4ec, 0x000000) };
        Shades { fill, wash: self.paper().mix(fill, 0.2), line: fill.mix(title, 0.35), title }
    }
}

fn hue(category: Category) -> Colour {
    Colour::hex(match category {
        Category::Layer => 0x3674d9,
        Category::Attention => 0xec7f24,
        Category::Activation => 0xe0506e,
        Category::Normalization => 0xcfa510,
        Category::Pool => 0x33a352,
        Category::Reduction => 0x6f9f2a,
        Category::Math => 0x8563dc,
        Category::Dropout => 0x8b86b0,
        Category::Transform => 0x1aa09c,
        Category::Tensor => 0xb0764a,
        Category::Data => 0x4f93b8,
        Category::Quantization => 0xc455bd,
        Category::Control => 0x4c58b8,
        Category::Custom => 0x2f9ac9,
        Category::Shape | Category::Constant | Category::Other => 0x7f8a9b,
    })
}

/// In print, the heavier an operator, the darker its card.
fn grey(tint: Tint) -> f32 {
    match tint {
        Tint::Removed => 0.45,
        Tint::Added => 0.28,
        Tint::Changed => 0.12,
        Tint::Category(Category::Layer | Category::Attention) | Tint::Fault => 0.2,
        Tint::Category(Category::Normalization | Category::Pool | Category::Control | Category::Custom) => 0.1,
        Tint::Category(Category::Activation | Category::Reduction | Category::Quantization) => 0.05,
        _ => 0.0,
    }
}
