//! How paired inputs, operators and outputs differ, and what has no partner.

use opscope_ir::{Dim, NodeId, Type, ValueId};

use super::{
    Change, Comparison, Kind, Part, attributes,
    matching::{Matching, NEW, OLD, Pair},
    network::{Element, Network, Operand, SHORT, VertexId},
    weights::{self, Pairs},
};

pub fn compare(matching: &Matching<'_>, weights: &mut Pairs, comparison: &mut Comparison) {
    let [old, new] = matching.sides;
    let mut removed = old.vertices.keys().filter(|&vertex| matching.partner(OLD, vertex).is_none()).peekable();
    for vertex in new.vertices.keys() {
        let Some(partner) = matching.partner(NEW, vertex) else {
            comparison.changes.extend(unpaired(Kind::Added, new, vertex));
            continue;
        };
        while let Some(gone) = removed.next_if(|&gone| gone < partner) {
            comparison.changes.extend(unpaired(Kind::Removed, old, gone));
        }
        record(matching, [partner, vertex], comparison);
        let phrases = differences(matching, [partner, vertex], weights);
        if !phrases.is_empty() {
            let names = [old.name(partner), new.name(vertex)].map(str::to_owned);
            comparison.changes.push(Change::changed(part(new, vertex), names, phrases.join("; ")));
        }
    }
    comparison.changes.extend(removed.filter_map(|gone| unpaired(Kind::Removed, old, gone)));
}

/// The end of a body is part of its owner, which is the last to read it.
fn part(network: &Network<'_>, vertex: VertexId) -> Part {
    match network.vertices[vertex].element {
        Element::Input(value) => Part::Input(value),
        Element::Output(value) => Part::Output(value),
        Element::Node(node) => Part::Operator(node),
        Element::Port(value) => network.readers[vertex].last().map_or(Part::Output(value), |&by| part(network, by)),
    }
}

fn record(matching: &Matching<'_>, pair: Pair, comparison: &mut Comparison) {
    let [old, new] = matching.sides;
    match (old.vertices[pair[OLD]].element, new.vertices[pair[NEW]].element) {
        (Element::Input(was), Element::Input(now)) => {
            comparison.values[was] = Some(now);
            comparison.ends.push([was, now].map(Part::Input));
        }
        (Element::Output(was), Element::Output(now)) => comparison.ends.push([was, now].map(Part::Output)),
        (Element::Node(was), Element::Node(now)) => {
            comparison.nodes[was] = Some(now);
            for (was, now) in old.model[was].present_outputs().zip(new.model[now].present_outputs()) {
                comparison.values[was] = Some(now);
            }
        }
        _ => {}
    }
}

fn unpaired(kind: Kind, network: &Network<'_>, id: VertexId) -> Option<Change> {
    let vertex = &network.vertices[id];
    let message = match vertex.element {
        Element::Input(value) => format!("input {}", network.model[value].ty),
        Element::Output(value) => format!("output {}", network.shapes.ty(value)),
        Element::Node(node) => {
            let place = vertex.sources().next().map(|source| format!(" after {}", network.name(source)));
            network.model.op(node).key.clone() + &place.unwrap_or_default()
        }
        Element::Port(_) => return None,
    };
    Some(Change::new(kind, part(network, id), network.name(id).to_owned(), message))
}

fn differences(matching: &Matching<'_>, pair: Pair, weights: &mut Pairs) -> Vec<String> {
    let [old, new] = matching.sides;
    let (was, now) = (&old.vertices[pair[OLD]], &new.vertices[pair[NEW]]);
    let (mut phrases, mut reader) = (Vec::new(), None);
    match (was.element, now.element) {
        (Element::Input(a), Element::Input(b)) => phrases.extend(retyped("input", &old.model[a].ty, &new.model[b].ty)),
        (Element::Output(a), Element::Output(b)) => {
            // A baseline states what was inferred.
            let are_inferred = old.model.metadata.format != new.model.metadata.format;
            let [was, now] = [(old, a), (new, b)]
                .map(|(side, end)| if are_inferred { side.shapes.ty(end) } else { &side.model[end].ty });
            phrases.extend(retyped("output", was, now));
        }
        (Element::Node(a), Element::Node(b)) => {
            reader = Some(b);
            phrases.extend(reconfigured((old, a), (new, b), was.settings == now.settings));
        }
        _ => {}
    }
    let own = [OLD, NEW].map(|side| matching.sides[side].runs(pair[side])[0].len());
    let outputs = |side: &Network<'_>, element| {
        if let Element::Node(node) = element { side.model[node].outputs.len() } else { 0 }
    };
    let is_resized = own[OLD] != own[NEW] || outputs(old, was.element) != outputs(new, now.element);
    for (slot, operands) in matching.operands(pair).enumerate() {
        let is_of_body = slot >= own[OLD].max(own[NEW]);
        let phrase = match operands {
            // A body's ends come and go with those of its owner.
            [Operand::Absent, _] | [_, Operand::Absent] if is_of_body && is_resized => None,
            // A short constant has no name worth giving, so it counts as a setting of its reader.
            [Operand::Stored(a), Operand::Stored(b)] if is_literal(old, a) && is_literal(new, b) => {
                weights::difference((old, a), (new, b)).sentence()
            }
            [Operand::Stored(a), Operand::Stored(b)] => {
                weights.add(a, b, reader);
                None
            }
            _ => rewired(matching, operands),
        };
        let place = || if is_of_body { "end of a body:".to_owned() } else { port(new, reader, slot) };
        phrases.extend(phrase.map(|phrase| format!("{} {phrase}", place())));
    }
    let conversions = [OLD, NEW].map(|side| (matching.sides[side], matching.sides[side].conversions.get(&pair[side])));
    phrases.extend(weights::reconverted(conversions).map(|phrase| format!("result {phrase}")));
    phrases
}

fn is_literal(network: &Network<'_>, stored: ValueId) -> bool {
    network.model[stored].weight().is_none() && network.tensor(stored).elements() <= SHORT
}

fn port(network: &Network<'_>, node: Option<NodeId>, slot: usize) -> String {
    let Some(node) = node else { return "source".to_owned() };
    let port = network.model.op(node).input_port(slot).filter(|port| !port.variadic && !port.name.is_empty());
    port.map_or_else(|| format!("input {slot}:"), |port| format!("input {}:", port.name))
}

fn reconfigured(
    (old, a): (&Network<'_>, NodeId),
    (new, b): (&Network<'_>, NodeId),
    same_settings: bool,
) -> Vec<String> {
    let (was, now) = (old.model.op(a), new.model.op(b));
    // Domains and overloads are mostly empty, and memcmp stalls on the dangling pointer of an empty string.
    let same = |a: &str, b: &str| a.bytes().eq(b.bytes());
    if was.name != now.name || !same(&was.domain, &now.domain) || !same(&was.overload, &now.overload) {
        return vec![format!("{} → {}", was.key, now.key)];
    }
    let mut phrases = if same_settings { Vec::new() } else { attributes::differences((old.model, a), (new.model, b)) };
    let [before, after] = [(old, a), (new, b)].map(|(side, node)| side.model[node].present_outputs().count());
    if before != after {
        phrases.push(format!("outputs {before} → {after}"));
    }
    let [before, after] = [(old, a), (new, b)].map(|(side, node)| weights::scales(side, node));
    match (before, after) {
        (Some(before), Some(after)) if before != after => phrases.push("other scales or zero points".to_owned()),
        _ => {}
    }
    phrases
}

/// The name of a symbolic length is only a name.
pub fn retyped(what: &str, old: &Type, new: &Type) -> Option<String> {
    let outline = |ty: &Type| (ty.dtype(), ty.shape().map(|dims| dims.iter().map(Dim::fixed).collect::<Vec<_>>()));
    let differ = match (old, new) {
        (Type::Unknown, _) | (_, Type::Unknown) => false,
        (Type::Tensor(_), Type::Tensor(_)) => outline(old) != outline(new),
        _ => old != new,
    };
    differ.then(|| format!("{what} {old} → {new}"))
}

/// An edge that moved to a new operator, or from a removed one, is not reported again.
fn rewired(matching: &Matching<'_>, operands: [Operand; 2]) -> Option<String> {
    let is_unpaired = |side: usize| operands[side].source().is_some_and(|from| matching.partner(side, from).is_none());
    let is_same = match operands {
        [Operand::Result(old, a), Operand::Result(new, b)] => matching.partner(OLD, old) == Some(new) && a == b,
        [old, new] => old == new,
    };
    if is_same || (!operands.contains(&Operand::Absent) && (is_unpaired(OLD) || is_unpaired(NEW))) {
        return None;
    }
    let [was, now] = [OLD, NEW].map(|side| match operands[side] {
        Operand::Absent => "none".to_owned(),
        Operand::Result(source, 0) => matching.sides[side].name(source).to_owned(),
        Operand::Result(source, slot) => format!("output {slot} of {}", matching.sides[side].name(source)),
        Operand::Stored(value) => matching.sides[side].model[value].name.clone(),
    });
    Some(format!("{was} → {now}"))
}
