//! The `values` and `expression` styles, in the looks of the tools that they come from.

use std::io::{self, Write};

use super::{
    DotOptions,
    digraph::{Digraph, Edge, Part, label},
};
use crate::styles::{Arrow, ArrowKind, Figure, Group, Item, Look, Role};

pub fn write_figure(figure: &Figure, options: &DotOptions, out: &mut dyn Write) -> io::Result<()> {
    let attributes: &[_] = match figure.look {
        Look::Values => &[
            ("orientation", "portrait"),
            ("ranksep", "0.25"),
            ("nodesep", "0.05"),
            ("size", "7"),
            ("compound", "true"),
        ],
        Look::NetDrawer => &[("rankdir", "TB"), ("compound", "true")],
        Look::Expression => &[],
    };
    let with_role =
        |role| (0..).zip(&figure.items).filter(|(_, item)| item.role == role).map(|(index, _)| index).collect();
    let digraph = Digraph {
        attributes: attributes.iter().map(|&(key, value)| (key, value.to_owned())).collect(),
        clusters: figure.groups.iter().map(cluster).collect(),
        nodes: figure.items.iter().map(|item| node(item, figure.look)).collect(),
        edges: figure.arrows.iter().map(edge).collect(),
        ranks: if figure.look == Look::Expression {
            vec![with_role(Role::Input), with_role(Role::Output)]
        } else {
            Vec::new()
        },
        ..Digraph::default()
    };
    digraph.write(options, out)
}

fn node(item: &Item, look: Look) -> Part {
    let style = match (look, item.role) {
        (Look::Values, Role::Input) => "shape=box color=red fontsize=10",
        (Look::Values, Role::Output) => "shape=box color=green fontsize=10",
        (Look::Values, Role::Operator) => "shape=box style=\"filled,rounded\" color=orange fontsize=10",
        (Look::Values, _) => "shape=box fontsize=10",
        (Look::NetDrawer, Role::Operator) => "shape=box style=filled fillcolor=orange",
        (Look::NetDrawer, _) => "shape=octagon",
        (Look::Expression, Role::Input) => "style=filled color=aquamarine3",
        (Look::Expression, Role::Output) => "style=filled color=thistle",
        (Look::Expression, _) => "style=filled color=lightblue",
    };
    Part { cluster: item.group, attributes: format!("{style} label={}", label(item.lines.iter().map(String::as_str))) }
}

fn cluster(group: &Group) -> Part {
    let (text, colour) = (label(group.lines.iter().map(String::as_str)), if group.is_body { "black" } else { "blue" });
    Part { cluster: group.parent, attributes: format!("label={text} color={colour} fontsize=10") }
}

fn edge(arrow: &Arrow) -> Edge {
    let attributes = match arrow.kind {
        ArrowKind::Capture => "style=dashed".to_owned(),
        _ if arrow.label.is_empty() => String::new(),
        _ => format!("label={} fontsize=10", label([format!(" {}", arrow.label).as_str()])),
    };
    let head = if let ArrowKind::Runs(group) = arrow.kind { Some(group) } else { None };
    Edge { from: arrow.from, to: arrow.to, attributes, head }
}
