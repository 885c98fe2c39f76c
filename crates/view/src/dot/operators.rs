//! The `operators` style: a [`View`], with its frames as clusters.

use std::io::{self, Write};

use super::{
    DotOptions,
    digraph::{Digraph, Edge, Part, escaped, html, label},
};
use crate::{Card, Form, Frame, Tint, View, Wire};

/// The colours for a tint, as `#rrggbb`.
pub struct Paint {
    pub fill: String,
    /// Within a frame.
    pub wash: String,
    pub line: String,
    pub text: String,
}

pub fn write_view(
    view: &View,
    paint: &dyn Fn(Tint) -> Paint,
    options: &DotOptions,
    out: &mut dyn Write,
) -> io::Result<()> {
    // An input has the colours of the page itself.
    let (page, quiet) = (paint(Tint::Input), paint(Tint::Quiet));
    let mut attributes = vec![
        ("bgcolor", page.fill),
        ("fontname", "Helvetica".into()),
        ("fontcolor", quiet.text.clone()),
        ("fontsize", "9".into()),
        ("nodesep", "0.25".into()),
        ("ranksep", "0.3".into()),
    ];
    attributes
        .extend((!view.footnotes.is_empty()).then(|| ("label", escaped(view.footnotes.iter().map(String::as_str)))));
    let digraph = Digraph {
        attributes,
        node_defaults:
            "shape=box style=\"filled,rounded\" fontname=Helvetica fontsize=11 height=0.3 margin=\"0.1,0.04\"".into(),
        edge_defaults: format!(
            "color=\"{}\" fontcolor=\"{}\" fontname=Helvetica fontsize=9 arrowsize=0.6",
            page.line, quiet.text
        ),
        clusters: view.frames.iter().map(|frame| cluster(frame, &paint(frame.tint))).collect(),
        nodes: view.cards.iter().map(|card| node(card, &paint(card.tint))).collect(),
        edges: view.wires.iter().flat_map(|wire| edges(wire, &quiet.line)).collect(),
        ranks: Vec::new(),
    };
    digraph.write(options, out)
}

fn heading(title: &str, repeat: u32) -> String {
    let title = if title.trim().is_empty() { "(unnamed)" } else { title };
    format!("<B>{}</B>{}", html(title), if repeat > 1 { format!(" × {repeat}") } else { String::new() })
}

fn small(text: &str) -> String {
    if text.trim().is_empty() { String::new() } else { format!("<BR/><FONT POINT-SIZE=\"9\">{}</FONT>", html(text)) }
}

fn node(card: &Card, Paint { fill, line, text, .. }: &Paint) -> Part {
    let rows = card.rows.iter().map(|row| small(format!("{}  {}", row.key, row.value).trim()));
    let content = heading(&card.title, card.repeat) + &small(&card.subtitle) + &rows.collect::<String>();
    let mut attributes = format!("label=<{content}> fillcolor=\"{fill}\" color=\"{line}\" fontcolor=\"{text}\"");
    if card.form == Form::Module {
        attributes += " penwidth=2";
    }
    if !card.name.is_empty() {
        attributes += &format!(" tooltip={}", label([card.name.as_str()]));
    }
    Part { cluster: card.frame, attributes }
}

fn cluster(frame: &Frame, Paint { wash, line, text, .. }: &Paint) -> Part {
    let content = heading(&frame.title, frame.repeat) + &small(&frame.lines.join(" · "));
    let style = if frame.is_body { "filled,rounded,dashed" } else { "filled,rounded" };
    let colours = format!("fillcolor=\"{wash}\" color=\"{line}\" fontcolor=\"{text}\"");
    Part {
        cluster: frame.parent,
        attributes: format!("label=<{content}> labeljust=l labelloc=t fontsize=11 style=\"{style}\" {colours}"),
    }
}

/// Only a value's first edge carries its label.
fn edges<'a>(wire: &'a Wire, quiet_colour: &'a str) -> impl Iterator<Item = Edge> + 'a {
    wire.to.iter().enumerate().map(move |(i, &to)| {
        let text = (i == 0 && !wire.label.is_empty())
            .then(|| format!("label={}", label([format!(" {}", wire.label).as_str()])));
        let colour = wire.quiet.then(|| format!("color=\"{quiet_colour}\""));
        Edge {
            from: wire.from,
            to,
            attributes: text.into_iter().chain(colour).collect::<Vec<_>>().join(" "),
            head: None,
        }
    })
}
