//! `show` for people. Names are never shortened, as they are what one asks about next.

use serde_json::Value as Json;

use super::report::{Entry, Link, Neighbour, NodeFacts, Subject};
use crate::{
    info::{Length, shortened},
    styled::{ACCENT, Cell, FAINT, HEADING, Table, numbers::grouped, printable, section},
};

pub fn render(entry: &Entry) -> String {
    let (name, kind, facts, details) = match &entry.subject {
        Subject::Node(node) => (&node.name, &node.op, node_facts(node), node_details(node)),
        Subject::Value(link) => (&link.value.name, &link.value.ty, value_facts(link), String::new()),
    };
    let graph = if entry.graph == "main graph" { "" } else { &entry.graph };
    let doc = shortened(&entry.doc);
    let place = [("In", graph), ("Module", &*entry.module), ("Source", &*entry.source), ("Note", &*doc)];
    let mut table = Table::default();
    let rows = place.into_iter().chain(facts.iter().map(|(label, fact)| (*label, fact.as_str())));
    for (label, fact) in rows.filter(|(_, fact)| !fact.is_empty()) {
        table.row([Cell::left(label).styled(FAINT), Cell::left(fact)]);
    }
    let title = format!("{HEADING}{}{HEADING:#}  {ACCENT}{}{ACCENT:#}", printable(name), printable(kind));
    let (upstream, downstream) = (neighbours("Upstream", &entry.upstream), neighbours("Downstream", &entry.downstream));
    format!("{title}\n{table}{details}{upstream}{downstream}")
}

fn node_facts(node: &NodeFacts) -> Vec<(&'static str, String)> {
    let macs = match &node.macs {
        Length::Fixed(0) | Length::Unknown => String::new(),
        Length::Fixed(count) => grouped(count.unsigned_abs()),
        Length::Expression(formula) => formula.clone(),
    };
    vec![
        ("Parameters", if node.parameters == 0 { String::new() } else { grouped(node.parameters) }),
        ("MACs", macs),
        ("Reference", node.documentation.clone().unwrap_or_default()),
    ]
}

fn value_facts(link: &Link) -> Vec<(&'static str, String)> {
    let roles: Vec<_> = [origin(link), end(link)].into_iter().filter(|role| !role.is_empty()).collect();
    let stop = link.stopped_at.as_ref().map(|stop| format!("at {}: {}", stop.name, stop.reason));
    vec![
        ("Role", roles.join(", ")),
        ("Values", link.values.clone().unwrap_or_default()),
        ("Quantization", link.quantization.clone().unwrap_or_default()),
        ("Dequantized", link.dequantized.clone().unwrap_or_default()),
        ("Shape lost", stop.unwrap_or_default()),
    ]
}

fn node_details(node: &NodeFacts) -> String {
    let mut attributes = Table::default();
    for (name, value) in &node.attributes {
        attributes.row([Cell::left(name).styled(FAINT), Cell::left(shortened(&plain(value)))]);
    }
    let tables =
        [("Attributes", attributes), ("Inputs", links(&node.inputs, origin)), ("Outputs", links(&node.outputs, end))];
    tables.into_iter().filter(|(_, table)| !table.is_empty()).map(|(title, table)| section(title, "", table)).collect()
}

fn links(links: &[Link], role: fn(&Link) -> &'static str) -> Table {
    let mut table = Table::default();
    for link in links {
        // The start of a large weight says little.
        let values = link.values.as_ref().filter(|values| !values.ends_with("..."));
        let remark = format!("{} {}", role(link), values.map(|values| format!("= {values}")).unwrap_or_default());
        let remark = link.quantization.iter().fold(remark, |remark, by| format!("{} ({by})", remark.trim_end()));
        table.row([
            Cell::left(link.port.as_deref().unwrap_or_default()).styled(FAINT),
            Cell::left(&link.value.name),
            Cell::left(&link.value.ty).styled(ACCENT),
            Cell::left(shortened(&remark)).styled(FAINT),
        ]);
    }
    table
}

fn origin(link: &Link) -> &'static str {
    if link.producer.is_some() { "" } else { link.origin }
}

fn end(link: &Link) -> &'static str {
    match (link.is_output, link.readers.is_empty()) {
        (true, _) => "output",
        (false, true) => "unused",
        (false, false) => "",
    }
}

fn neighbours(title: &str, neighbours: &[Neighbour]) -> String {
    let mut table = Table::default();
    for Neighbour { distance, name, op, outputs } in neighbours {
        let types: Vec<_> = outputs.iter().map(|output| output.ty.as_str()).collect();
        let types = Cell::left(shortened(&types.join("; "))).styled(ACCENT);
        table.row([Cell::right(distance.to_string()).styled(FAINT), Cell::left(name), Cell::left(op), types]);
    }
    if table.is_empty() { String::new() } else { section(title, "", table) }
}

fn plain(value: &Json) -> String {
    match value {
        Json::String(text) => text.clone(),
        Json::Array(items) => format!("[{}]", items.iter().map(plain).collect::<Vec<_>>().join(", ")),
        other => other.to_string(),
    }
}
