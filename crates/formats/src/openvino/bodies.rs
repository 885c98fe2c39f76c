//! The bodies of branches and loops. A port map says which of a layer's inputs each parameter of a body gets.
//!
//! A parameter that stays the same becomes the outer value itself, so that a weight is still one inside a body. The
//! operator set describes the attributes that say the rest.

use opscope_ir::{Attribute, AttributeValue, GraphId, ValueId};
use rustc_hash::FxHashMap;

use super::{
    damaged,
    graph::{Builder, Terminals, ports},
    xml::Element,
};
use crate::ReadError;

const INNER: &str = "internal_layer_id";
const OUTER: &str = "external_port_id";

/// The entries for a layer's outputs, in their order.
fn mapped_outputs<'e, 'a>(map: &'e Element<'a>) -> Vec<&'e Element<'a>> {
    let mut entries: Vec<_> = map.all("output").filter(|entry| entry.number(OUTER) >= Some(0)).collect();
    entries.sort_by_key(|entry| entry.number(OUTER));
    entries
}

/// The entries that give a parameter one of the layer's inputs, each with the parameter's id and that input.
fn mapped_inputs<'e, 'a>(
    layer: &Element,
    map: &'e Element<'a>,
    inputs: &[ValueId],
) -> Vec<(i64, ValueId, &'e Element<'a>)> {
    let by_port: FxHashMap<_, _> = ports(layer, "input").map(|(id, _)| id).zip(inputs).collect();
    let mapped = |entry: &'e Element<'a>| Some((entry.number(INNER)?, **by_port.get(&entry.number(OUTER)?)?, entry));
    map.all("input").filter_map(mapped).collect()
}

fn misfit(layer: &Element) -> ReadError {
    damaged(&format!("the port map of '{}' does not fit its body", layer.get("name")))
}

impl<'a> Builder<'a> {
    /// Builds a body, and gives its results by their ids.
    fn body(&mut self, net: &'a Element<'a>, graph: GraphId, given: &Terminals) -> Result<Terminals, ReadError> {
        Ok(self.graph(net, graph, given)?.into_iter().map(|(id, value, _)| (id, value)).collect())
    }

    /// Leaves only the condition among the inputs.
    pub fn branches(&mut self, layer: &'a Element<'a>, inputs: &mut Vec<ValueId>) -> Result<Vec<Attribute>, ReadError> {
        let mut attributes = Vec::new();
        for (name, map) in [("then_body", "then_port_map"), ("else_body", "else_port_map")] {
            let (graph, map) = (self.model.add_graph(name), layer.child(map));
            let given = mapped_inputs(layer, map, inputs).into_iter().map(|(id, value, _)| (id, value)).collect();
            let results = self.body(layer.child(name), graph, &given)?;
            let outputs = mapped_outputs(map).into_iter().map(|entry| results.get(&entry.number(INNER)?).copied());
            self.model[graph].outputs = outputs.collect::<Option<_>>().ok_or_else(|| misfit(layer))?;
            attributes.push(Attribute::new(name, AttributeValue::Graph(graph)));
        }
        inputs.truncate(1);
        Ok(attributes)
    }

    /// Leaves among the inputs a `Loop`'s first two, what is carried, and what is sliced.
    pub fn loop_body(
        &mut self,
        layer: &'a Element<'a>,
        inputs: &mut Vec<ValueId>,
    ) -> Result<Vec<Attribute>, ReadError> {
        let (net, map, graph) = (layer.child("body"), layer.child("port_map"), self.model.add_graph("body"));
        let layers: FxHashMap<_, _> = net.child("layers").all("layer").map(|it| (it.number("id"), it)).collect();
        let edges = layer.child("back_edges").all("edge");
        let back: FxHashMap<_, _> = edges.filter_map(|it| it.number("to-layer").zip(it.number("from-layer"))).collect();
        let mut mapped = mapped_inputs(layer, map, inputs);
        mapped.sort_by_key(|(_, _, entry)| entry.number("axis").is_some());
        inputs.truncate(if layer.get("type") == "Loop" { 2 } else { 0 });
        let (mut given, mut returned, mut slices) = (Terminals::default(), Vec::new(), Vec::new());
        for (id, mut value, entry) in mapped {
            let varies = if let Some(axis) = entry.number("axis") {
                let settings = [("start", 0), ("end", -1), ("stride", 1), ("part_size", 1)];
                slices.extend(
                    [axis].into_iter().chain(settings.map(|(name, usual)| entry.number(name).unwrap_or(usual))),
                );
                true
            } else {
                returned.extend(back.get(&id).copied());
                back.contains_key(&id)
            };
            if varies {
                inputs.push(value);
                value = self.input(graph, layers.get(&Some(id)).ok_or_else(|| misfit(layer))?);
            }
            given.insert(id, value);
        }
        let results = self.body(net, graph, &given)?;
        let carried = returned.len() as i64;
        let mut positions: FxHashMap<_, _> = returned.iter().copied().zip(0..).collect();
        let mut position = |entry: &Element| {
            let id = entry.number(INNER).unwrap_or(-1);
            *positions.entry(id).or_insert_with(|| {
                returned.push(id);
                returned.len() as i64 - 1
            })
        };
        let outputs = mapped_outputs(map);
        let chosen = outputs.iter().map(|entry| position(entry)).collect();
        let joins = (0..).zip(&outputs).filter_map(|(slot, entry)| Some([slot, entry.number("axis")?])).flatten();
        let condition = map.all("output").find(|entry| entry.get("purpose") == "execution_condition").map(position);
        let values = returned.iter().map(|id| results.get(id).copied());
        self.model[graph].outputs = values.collect::<Option<_>>().ok_or_else(|| misfit(layer))?;
        let lists = [("slices", slices), ("results", chosen), ("joins", joins.collect())];
        let lists = lists.into_iter().filter(|(_, list)| !list.is_empty());
        let attributes = [("body", AttributeValue::Graph(graph)), ("carried", AttributeValue::Int(carried))]
            .into_iter()
            .chain(lists.map(|(name, list)| (name, AttributeValue::Ints(list))))
            .chain(condition.map(|position| ("condition", AttributeValue::Int(position))));
        Ok(attributes.map(|(name, value)| Attribute::new(name, value)).collect())
    }
}
