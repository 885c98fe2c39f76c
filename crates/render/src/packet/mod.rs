//! A scene as the viewer reads it: the display list in both themes, and what each box and wire stands for.
//!
//! A packet is the length of a JSON header, the header, and then the tables that the header lists, all of 32-bit
//! little-endian integers. `web/scene.js` reads it.

mod items;

use opscope_ir::EntityRef;
use opscope_layout::Rect;
use opscope_view::{Subject, Tint};
use serde::Serialize;

use self::items::{Items, StyledRows};
use crate::{Colour, Scene, Theme, paint};

/// The light theme's colour and the dark one's, for CSS.
pub type Colours = [String; 2];

const THEMES: [Theme; 2] = [Theme::Light, Theme::Dark];

/// A subject as one number: its index times four, plus its kind.
pub fn subject_code(subject: Subject) -> u32 {
    let (index, kind) = match subject {
        Subject::None => (0, 0),
        Subject::Node(node) => (node.index(), 1),
        Subject::Value(value) => (value.index(), 2),
        Subject::Group(group) => (group.index(), 3),
    };
    index as u32 * 4 + kind
}

/// The colour of a card's outline.
pub fn tint_colours(tint: Tint) -> Colours {
    css(THEMES.map(|theme| theme.shades(tint).line))
}

fn css(colours: [Colour; 2]) -> Colours {
    colours.map(|Colour([red, green, blue])| format!("#{red:02x}{green:02x}{blue:02x}"))
}

#[derive(Serialize)]
struct Header<'a> {
    width: i32,
    height: i32,
    paper: Colours,
    batches: &'a [StyledRows],
    strings: &'a [&'a str],
    legend: Option<Legend<'a>>,
    /// The length of each table.
    tables: [usize; 6],
}

#[derive(Serialize)]
struct Legend<'a> {
    title: &'a str,
    entries: Vec<(Colours, &'a str)>,
}

impl Scene {
    pub fn to_packet(&self) -> Vec<u8> {
        let (view, drawing) = (&self.view, &self.drawing);
        let (light, dark) = rayon::join(|| paint::scene(self, THEMES[0]), || paint::scene(self, THEMES[1]));
        let items = Items::new(&light, &dark, &drawing.routes[..view.wires.len()]);

        let cards = (view.cards.iter().zip(&drawing.blocks)).flat_map(|(card, &rect)| row(rect, card.subject));
        let frames = (view.frames.iter().zip(&drawing.frames)).flat_map(|(frame, &rect)| row(rect, frame.subject));
        let values =
            view.wires.iter().map(|wire| subject_code(wire.value.map_or(Subject::None, Subject::Value)) as i32);
        let links = (0..)
            .zip(&view.wires)
            .flat_map(|(index, wire)| wire.to.iter().flat_map(move |&to| [index, wire.from as i32, to as i32]));
        let tables: [Vec<i32>; 6] =
            [items.rows, items.steps, cards.collect(), frames.collect(), values.collect(), links.collect()];

        let legend = view.legend.as_ref().map(|legend| Legend {
            title: &legend.title,
            entries: (legend.entries.iter())
                .map(|(tint, label)| (css(THEMES.map(|theme| theme.shades(*tint).fill)), label.as_str()))
                .collect(),
        });
        let header = Header {
            width: self.size.width,
            height: self.size.height,
            paper: css([light.paper, dark.paper]),
            batches: &items.batches,
            strings: &items.strings,
            legend,
            tables: tables.each_ref().map(Vec::len),
        };
        join(&header, &tables)
    }
}

fn row(rect: Rect, subject: Subject) -> [i32; 5] {
    [rect.x, rect.y, rect.width, rect.height, subject_code(subject) as i32]
}

fn join(header: &Header<'_>, tables: &[Vec<i32>]) -> Vec<u8> {
    let mut json = serde_json::to_vec(header).expect("a header has only string keys");
    // The tables are read in place, so they must be aligned.
    json.resize(json.len().next_multiple_of(4), b' ');
    let mut packet = Vec::with_capacity(4 + json.len() + 4 * header.tables.iter().sum::<usize>());
    packet.extend((json.len() as u32).to_le_bytes());
    packet.extend(json);
    packet.extend(tables.iter().flatten().flat_map(|number| number.to_le_bytes()));
    packet
}
