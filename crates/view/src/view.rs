//! The contents of a picture, with no sizes or positions.

use std::sync::Arc;

use opscope_ir::{Category, NodeId, ValueId};
use opscope_passes::{modules::GroupId, patterns::Part};

/// Cards, frames and wires refer to one another by index.
#[derive(Clone, Debug, Default)]
pub struct View {
    pub cards: Vec<Card>,
    /// Each after its parent.
    pub frames: Vec<Frame>,
    pub wires: Vec<Wire>,
    /// Pairs of cards of which the first is drawn before the second, though no wire joins them.
    pub sequence: Vec<(u32, u32)>,
    /// How many operators have no card.
    pub folded: usize,
    /// How many of those were left out on request.
    pub left_out: usize,
    /// Lines of small print under the picture.
    pub footnotes: Vec<String>,
    pub legend: Option<crate::Legend>,
    /// The heading above the picture.
    pub title: String,
    /// The page that it is set out on. Without one it flows one way, as far as it needs.
    pub page: Option<PageKind>,
    pub panels: Vec<Panel>,
    /// A place on a grid for each card before the panels, or for none.
    pub cells: Vec<Cell>,
    /// The cards that stand to the side: masks, caches and conditioning.
    pub asides: Vec<u32>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum PageKind {
    #[default]
    Figure,
    Slide,
    Column,
}

/// A frame that stands apart and enlarges a card. That card counts the operators, so those in the frame count none.
#[derive(Clone, Copy, Debug)]
pub struct Panel {
    pub frame: u32,
    pub enlarges: u32,
}

#[derive(Clone, Copy, Debug)]
pub struct Cell {
    pub column: u32,
    pub row: u32,
}

/// A solid box. Its text is safe to draw: see [`legible`](crate::legible).
#[derive(Clone, Debug)]
pub struct Card {
    pub form: Form,
    pub tint: Tint,
    pub title: String,
    pub subtitle: String,
    pub rows: Vec<Row>,
    /// The full name, for a tooltip.
    pub name: String,
    pub subject: Subject,
    pub frame: Option<u32>,
    /// How many operators it stands for, in all instances of the repeats around it.
    pub operators: usize,
    /// How many identical blocks it stands for.
    pub repeat: u32,
    /// For a stage, how many of the author's blocks it stands for, equal or not. Else 0.
    pub blocks: u32,
    /// What it was recognised as.
    pub part: Option<Arc<Part>>,
    /// The position in the file of the one operator of the main graph that it shows.
    pub file_index: Option<u32>,
    /// The heaviest path is drawn straight.
    pub weight: u32,
    /// Its part of the model's cost, from 0 to 1.
    pub share: Option<f32>,
    /// Whether it is what the picture is about.
    pub marked: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Operator,
    /// A closed group of operators.
    Module,
    /// A value rather than a computation.
    Pill,
    /// Where a value enters or leaves a panel: a name with no outline.
    End,
    /// ⊕
    Sum,
    /// ⊗
    Product,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Tint {
    Category(Category),
    Input,
    Output,
    /// Bookkeeping, such as arithmetic on shapes, which should not draw the eye.
    Quiet,
    Fault,
    Added,
    Removed,
    Changed,
    /// How much of a quantity a card has, from 0 for none to [`Tint::HOTTEST`].
    Heat(u8),
}

impl Tint {
    pub const HOTTEST: u8 = 6;
}

/// What a card or frame shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Subject {
    Node(NodeId),
    Value(ValueId),
    Group(GroupId),
    None,
}

/// A line of detail. One without a key is centred.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Row {
    pub key: String,
    pub value: String,
}

/// The outline around an opened module or a body.
#[derive(Clone, Debug)]
pub struct Frame {
    pub title: String,
    /// Small print under the title.
    pub lines: Vec<String>,
    pub tint: Tint,
    /// A body is part of what the model computes; a module is only a way to show it.
    pub is_body: bool,
    pub subject: Subject,
    pub parent: Option<u32>,
    pub repeat: u32,
    /// As on a [`Card`].
    pub blocks: u32,
    pub part: Option<Arc<Part>>,
}

/// One value on its way from one card to others.
#[derive(Clone, Debug)]
pub struct Wire {
    pub value: Option<ValueId>,
    pub from: u32,
    /// A card that is listed twice gets two arrows.
    pub to: Vec<u32>,
    pub label: String,
    pub quiet: bool,
}

impl Card {
    pub fn new(form: Form, tint: Tint, title: &str) -> Self {
        Self {
            form,
            tint,
            title: if title.trim().is_empty() { "(unnamed)".to_owned() } else { crate::legible(title, 44) },
            subtitle: String::new(),
            rows: Vec::new(),
            name: String::new(),
            subject: Subject::None,
            frame: None,
            operators: 0,
            repeat: 1,
            blocks: 0,
            part: None,
            file_index: None,
            weight: 1,
            share: None,
            marked: false,
        }
    }
}

impl View {
    pub fn add_card(&mut self, card: Card) -> u32 {
        self.cards.push(card);
        self.cards.len() as u32 - 1
    }

    pub fn add_frame(&mut self, frame: Frame) -> u32 {
        self.frames.push(frame);
        self.frames.len() as u32 - 1
    }

    /// How many operators the picture accounts for.
    pub fn operators(&self) -> usize {
        self.folded + self.cards.iter().map(|card| card.operators).sum::<usize>()
    }
}
