//! The document of `export --format layout`.

use std::io::{self, BufWriter, Write};

use opscope_layout::Rect;
use opscope_view::Part;
use serde::{Serialize, Serializer};

use crate::{Scene, curve, stubs::Leg};

#[derive(Serialize)]
struct Document<N, G, E> {
    version: u32,
    width: i32,
    height: i32,
    folded: usize,
    nodes: N,
    groups: G,
    edges: E,
}

/// A box or a frame.
#[derive(Serialize)]
struct Area<'a> {
    id: String,
    label: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    subtitle: &'a str,
    x: i32,
    y: i32,
    width: i32,
    height: i32,
    #[serde(skip_serializing_if = "Option::is_none")]
    operators: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    node: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    repeat: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    blocks: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    part: Option<&'a Part>,
    /// The author's name for a box whose label says what it is.
    #[serde(skip_serializing_if = "str::is_empty")]
    name: &'a str,
    /// The box that a panel enlarges.
    #[serde(skip_serializing_if = "Option::is_none")]
    detail_of: Option<String>,
    /// The frame around it.
    #[serde(skip_serializing_if = "Option::is_none")]
    group: Option<String>,
}

#[derive(Serialize)]
struct Edge<'a> {
    from: String,
    to: String,
    value: String,
    points: Vec<[f64; 2]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    label: Option<Label<'a>>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    stub: bool,
}

/// The edges of one value share one label.
#[derive(Serialize)]
struct Label<'a> {
    text: &'a str,
    x: i32,
    y: i32,
    width: i32,
    height: i32,
}

/// A list that is made while it is written.
struct Streamed<F>(F);

impl<F: Fn() -> I, I: Iterator<Item: Serialize>> Serialize for Streamed<F> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0())
    }
}

pub fn write(scene: &Scene, out: &mut dyn Write) -> io::Result<()> {
    let (view, drawing) = (&scene.view, &scene.drawing);
    let nodes = || {
        view.cards.iter().zip(&drawing.blocks).enumerate().map(|(index, (card, rect))| Area {
            operators: Some(card.operators),
            node: card.file_index,
            subtitle: &card.subtitle,
            blocks: (card.blocks > 1).then_some(card.blocks),
            part: card.part.as_deref(),
            name: if card.part.is_some() { &card.name } else { "" },
            ..area(format!("n{index}"), &card.title, *rect, card.repeat, card.frame)
        })
    };
    let groups = || {
        let frames = view.frames.iter().zip(&drawing.frames).enumerate();
        frames.map(|(index, (frame, rect))| Area {
            subtitle: frame.lines.first().map_or("", String::as_str),
            blocks: (frame.blocks > 1).then_some(frame.blocks),
            part: frame.part.as_deref(),
            detail_of: view.panels.iter().find(|it| it.frame as usize == index).map(|it| format!("n{}", it.enlarges)),
            ..area(format!("g{index}"), &frame.title, *rect, frame.repeat, frame.parent)
        })
    };
    let edges = || {
        let wires = view.wires.iter().enumerate();
        wires.flat_map(|(index, wire)| (0..wire.to.len()).map(move |target| edge(scene, index, target)))
    };
    let document = Document {
        version: 1,
        width: scene.size.width,
        height: scene.size.height,
        folded: view.folded,
        nodes: Streamed(nodes),
        groups: Streamed(groups),
        edges: Streamed(edges),
    };
    let mut out = BufWriter::new(out);
    serde_json::to_writer(&mut out, &document)?;
    writeln!(out)?;
    out.flush()
}

fn area(id: String, label: &str, Rect { x, y, width, height }: Rect, repeat: u32, frame: Option<u32>) -> Area<'_> {
    let (repeat, group) = ((repeat > 1).then_some(repeat), frame.map(|frame| format!("g{frame}")));
    Area {
        id,
        label,
        subtitle: "",
        x,
        y,
        width,
        height,
        operators: None,
        node: None,
        repeat,
        blocks: None,
        part: None,
        name: "",
        detail_of: None,
        group,
    }
}

fn edge(scene: &Scene, index: usize, target: usize) -> Edge<'_> {
    let (wire, routes) = (&scene.view.wires[index], &scene.drawing.routes);
    let leg = scene.stubs.legs.get(&index).map_or(Leg { end: target, resumed: None }, |legs| legs[target]);
    let mut points = curve::follow(&routes[index].path(leg.end));
    points.extend(leg.resumed.iter().flat_map(|&route| curve::follow(&routes[route].path(0))));
    Edge {
        from: format!("n{}", wire.from),
        to: format!("n{}", wire.to[target]),
        value: format!("v{index}"),
        points,
        label: routes[index].label.map(|Rect { x, y, width, height }| Label { text: &wire.label, x, y, width, height }),
        stub: leg.resumed.is_some(),
    }
}
