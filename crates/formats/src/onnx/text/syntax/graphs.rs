//! Graphs, functions and nodes.

use opscope_onnx_proto::strings::{FunctionProto, GraphProto, NodeProto, TensorProto, ValueInfoProto};

use super::{
    attributes,
    cursor::{Cursor, Result},
    types,
};

/// `name (inputs) => (outputs) <initializers and types> { nodes }`
pub fn graph(cursor: &mut Cursor) -> Result<GraphProto> {
    let mut graph = GraphProto { name: Some(cursor.name()?), ..Default::default() };
    for (input, default) in cursor.optional_list("()", declaration)? {
        graph.input.push(input);
        graph.initializer.extend(default);
    }
    cursor.expect("=>")?;
    graph.output = cursor.list("()", types::value_info)?;
    for (info, data) in cursor.optional_list("<>", declaration)? {
        match data {
            Some(tensor) => graph.initializer.push(tensor),
            None => graph.value_info.push(info),
        }
    }
    graph.node = cursor.nested(nodes)?;
    Ok(graph)
}

/// `name <attributes> (inputs) => (outputs) <types> { nodes }`, added to what the header said.
pub fn function(cursor: &mut Cursor, mut function: FunctionProto) -> Result<FunctionProto> {
    function.name = Some(cursor.name()?);
    cursor.optional_list("<>", |cursor| {
        let name = cursor.name()?;
        if cursor.sees(":") || cursor.sees("=") {
            function.attribute_proto.push(attributes::named(cursor, name)?);
        } else {
            function.attribute.push(name);
        }
        Ok(())
    })?;
    let inputs = cursor.list("()", types::value_info)?;
    cursor.expect("=>")?;
    let outputs = cursor.list("()", types::value_info)?;
    let names = |values: &[ValueInfoProto]| values.iter().filter_map(|value| value.name.clone()).collect();
    (function.input, function.output) = (names(&inputs), names(&outputs));
    function.value_info = inputs.into_iter().chain(outputs).filter(|value| value.r#type.is_set()).collect();
    function.value_info.extend(cursor.optional_list("<>", types::value_info)?);
    function.node = cursor.nested(nodes)?;
    Ok(function)
}

/// `float[2] bias`, and its data if `=` follows.
fn declaration(cursor: &mut Cursor) -> Result<(ValueInfoProto, Option<TensorProto>)> {
    let info = types::value_info(cursor)?;
    let data = cursor.eat("=").then(|| types::tensor(cursor, &info.r#type, info.name.clone())).transpose()?;
    Ok((info, data))
}

fn nodes(cursor: &mut Cursor) -> Result<Vec<NodeProto>> {
    cursor.expect("{")?;
    let mut nodes = Vec::new();
    while !cursor.eat("}") {
        if cursor.at_end() {
            return Err(cursor.expected("'}'"));
        }
        nodes.push(node(cursor)?);
    }
    Ok(nodes)
}

/// `[name] outputs = domain.Operator:overload <attributes> (inputs)`. The attributes may also come last.
fn node(cursor: &mut Cursor) -> Result<NodeProto> {
    let mut node = NodeProto::default();
    if cursor.eat("[") {
        node.name = Some(cursor.optional_name()?);
        cursor.expect("]")?;
    }
    node.output = slots(cursor)?;
    cursor.expect("=")?;
    let mut path = cursor.path()?;
    (node.op_type, node.domain) = (path.pop(), Some(path.join(".")));
    node.overload = cursor.eat(":").then(|| cursor.name()).transpose()?;
    node.attribute = cursor.optional_list("<>", attributes::attribute)?;
    cursor.expect("(")?;
    node.input = slots(cursor)?;
    cursor.expect(")")?;
    node.attribute.extend(cursor.optional_list("<>", attributes::attribute)?);
    Ok(node)
}

/// Names separated by commas. Nothing before a comma is an absent value.
fn slots(cursor: &mut Cursor) -> Result<Vec<String>> {
    let mut names = Vec::new();
    while cursor.sees_name() || cursor.sees(",") {
        names.push(cursor.optional_name()?);
        if !cursor.eat(",") {
            break;
        }
    }
    Ok(names)
}
