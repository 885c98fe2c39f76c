//! DOT's syntax.

use std::io::{self, Write};

use super::DotOptions;
use crate::legible;

/// Graphviz refuses strings of about 16,000 bytes.
const LONGEST_LINE: usize = 200;
const LONGEST_LABEL_BYTES: usize = 12_000;

/// Nodes and clusters are known by their index. Their attributes are DOT already.
#[derive(Default)]
pub struct Digraph {
    /// Defaults for the graph, as keys and plain values.
    pub attributes: Vec<(&'static str, String)>,
    pub node_defaults: String,
    pub edge_defaults: String,
    /// Each after its parent.
    pub clusters: Vec<Part>,
    pub nodes: Vec<Part>,
    pub edges: Vec<Edge>,
    /// Sets of nodes that share a rank.
    pub ranks: Vec<Vec<u32>>,
}

pub struct Part {
    pub cluster: Option<u32>,
    pub attributes: String,
}

pub struct Edge {
    pub from: u32,
    pub to: u32,
    pub attributes: String,
    /// The cluster at whose border the edge ends.
    pub head: Option<u32>,
}

/// A label of plain text.
pub fn label<'a>(lines: impl IntoIterator<Item = &'a str>) -> String {
    format!("\"{}\"", escaped(lines))
}

/// What goes between a label's quotes.
pub fn escaped<'a>(lines: impl IntoIterator<Item = &'a str>) -> String {
    let mut text = String::new();
    for (i, line) in lines.into_iter().enumerate() {
        text.push_str(if i == 0 { "" } else { "\\n" });
        if text.len() > LONGEST_LABEL_BYTES {
            text.push_str("...");
            break;
        }
        text += &legible(line, LONGEST_LINE).replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;");
    }
    text
}

/// Text within an HTML-like label.
pub fn html(text: &str) -> String {
    let text = legible(text, LONGEST_LINE).replace('\\', "\\\\");
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

/// A user's key, value or prefix, in which Graphviz's own escapes keep their meaning.
fn id(text: &str) -> String {
    let is_word = text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    let is_keyword =
        ["node", "edge", "graph", "digraph", "subgraph", "strict"].contains(&text.to_ascii_lowercase().as_str());
    let is_number = text.parse::<f64>().is_ok() && text.chars().all(|c| c.is_ascii_digit() || c == '.');
    if is_word && !is_keyword || is_number {
        return text.to_owned();
    }
    let (mut quoted, mut escaping) = (String::from('"'), false);
    for c in text.chars().filter(|&c| c != '\0') {
        quoted.extend((c == '"' && !escaping).then_some('\\').into_iter().chain([c]));
        escaping = c == '\\' && !escaping;
    }
    quoted + if escaping { "\\\"" } else { "\"" }
}

impl Digraph {
    pub fn write(&self, options: &DotOptions, out: &mut dyn Write) -> io::Result<()> {
        let node = |index: u32| id(&format!("{}n{index}", options.prefix));
        let cluster = |index: u32| id(&format!("cluster_{}{index}", options.prefix));
        writeln!(out, "digraph {{")?;
        self.write_defaults(options, out)?;
        self.write_parts(&node, &cluster, out)?;
        for rank in self.ranks.iter().filter(|rank| !rank.is_empty()) {
            writeln!(
                out,
                "  {{ rank=same; {} }}",
                rank.iter().map(|&index| node(index) + ";").collect::<Vec<_>>().join(" ")
            )?;
        }
        for edge in &self.edges {
            let head = edge.head.map(|head| format!(" lhead={}", cluster(head))).unwrap_or_default();
            write!(out, "  {} -> {}", node(edge.from), node(edge.to))?;
            match format!("{}{head}", edge.attributes).trim() {
                "" => writeln!(out, ";")?,
                attributes => writeln!(out, " [{attributes}];")?,
            }
        }
        writeln!(out, "}}")
    }

    fn write_defaults(&self, options: &DotOptions, out: &mut dyn Write) -> io::Result<()> {
        let given = options.graph_attributes.iter().map(|(key, value)| (key.as_str(), value));
        let own = self.attributes.iter().map(|(key, value)| (*key, value));
        let mut node_defaults = self.node_defaults.clone();
        for (key, value) in own.filter(|(key, _)| given.clone().all(|(other, _)| other != *key)).chain(given.clone()) {
            match key {
                // Only nodes have these.
                "width" | "height" => node_defaults += &format!(" {key}={}", id(value)),
                _ => writeln!(out, "  {}={};", id(key), id(value))?,
            }
        }
        for (kind, defaults) in [("node", node_defaults.trim()), ("edge", &self.edge_defaults)] {
            if !defaults.is_empty() {
                writeln!(out, "  {kind} [{defaults}];")?;
            }
        }
        Ok(())
    }

    fn write_parts(
        &self,
        node: &dyn Fn(u32) -> String,
        cluster: &dyn Fn(u32) -> String,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        enum Member {
            Node(u32),
            Cluster(u32),
        }
        let place = |part: &Part| part.cluster.map_or(0, |index| index as usize + 1);
        let mut members: Vec<Vec<Member>> = std::iter::repeat_with(Vec::new).take(self.clusters.len() + 1).collect();
        (0..).zip(&self.nodes).for_each(|(index, part)| members[place(part)].push(Member::Node(index)));
        (0..).zip(&self.clusters).for_each(|(index, part)| members[place(part)].push(Member::Cluster(index)));
        let mut open = vec![members[0].iter()];
        while let Some(member) = open.last_mut().map(Iterator::next) {
            let indent = "  ".repeat(open.len());
            match member {
                Some(&Member::Node(index)) => {
                    writeln!(out, "{indent}{} [{}];", node(index), self.nodes[index as usize].attributes)?
                }
                Some(&Member::Cluster(index)) => {
                    let attributes = &self.clusters[index as usize].attributes;
                    writeln!(out, "{indent}subgraph {} {{\n{indent}  graph [{attributes}];", cluster(index))?;
                    open.push(members[index as usize + 1].iter());
                }
                None if open.len() == 1 => break,
                None => {
                    open.pop();
                    writeln!(out, "{}}}", &indent[2..])?;
                }
            }
        }
        Ok(())
    }
}
