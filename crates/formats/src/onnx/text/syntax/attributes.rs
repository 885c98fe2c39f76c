//! Attributes.

use buffa::Enumeration;
use opscope_onnx_proto::strings::{
    AttributeProto, GraphProto, TensorProto, TypeProto, attribute_proto::AttributeType as Kind,
};

use super::{
    cursor::{Cursor, Result},
    graphs, types,
};

enum Item {
    Int(i64),
    Float(f32),
    Text(String),
    Tensor(Box<TensorProto>),
    Graph(Box<GraphProto>),
    Type(TypeProto),
}

pub fn attribute(cursor: &mut Cursor) -> Result<AttributeProto> {
    let name = cursor.name()?;
    named(cursor, name)
}

/// `: kind = value`, where the kind may be left out.
pub fn named(cursor: &mut Cursor, name: String) -> Result<AttributeProto> {
    let declared = cursor.eat(":").then(|| kind(cursor)).transpose()?;
    cursor.expect("=")?;
    let mut attribute = AttributeProto { name: Some(name), r#type: declared, ..Default::default() };
    if cursor.eat("@") {
        attribute.ref_attr_name = Some(cursor.name()?);
        return Ok(attribute);
    }
    let (start, is_list) = (*cursor, cursor.sees("["));
    let mut items = if is_list { cursor.list("[]", item)? } else { vec![item(cursor)?] };
    if matches!(declared, Some(Kind::FLOAT | Kind::FLOATS)) || items.iter().any(|item| matches!(item, Item::Float(_))) {
        items.iter_mut().for_each(Item::widen);
    }
    for item in items {
        let kind = item.store(&mut attribute, is_list);
        let wanted = *attribute.r#type.get_or_insert(kind);
        if wanted != kind {
            return Err(start.error(&format!("expected {}, but this is {}", spelling(wanted), spelling(kind))));
        }
    }
    if is_list && !attribute.r#type.is_some_and(|kind| kind.proto_name().ends_with('S')) {
        return Err(start.error("an empty list needs a list's type, as in `axes: ints = []`"));
    }
    Ok(attribute)
}

fn kind(cursor: &mut Cursor) -> Result<Kind> {
    let kind = Kind::from_proto_name(&cursor.peek_word().to_ascii_uppercase());
    kind.ok_or_else(|| cursor.expected("an attribute's type, such as int or floats")).inspect(|_| _ = cursor.word())
}

fn spelling(kind: Kind) -> String {
    kind.proto_name().to_ascii_lowercase()
}

fn item(cursor: &mut Cursor) -> Result<Item> {
    let digits = cursor.peek_number();
    let mut ahead = *cursor;
    let is_graph = ahead.name().is_ok() && (ahead.sees("=>") || ahead.sees("(") && !types::sees_container(cursor));
    if is_graph {
        Ok(Item::Graph(Box::new(graphs::graph(cursor)?)))
    } else if cursor.sees("\"") {
        cursor.string().map(Item::Text)
    } else if types::sees_type(cursor) {
        type_or_tensor(cursor)
    } else if !digits.is_empty() && digits.trim_start_matches(['-', '+']).bytes().all(|digit| digit.is_ascii_digit()) {
        cursor.number("an integer of at most 64 bits").map(Item::Int)
    } else {
        cursor.number("an attribute's value").map(Item::Float)
    }
}

fn type_or_tensor(cursor: &mut Cursor) -> Result<Item> {
    let ty = types::value_type(cursor)?;
    if [",", ">", "]"].iter().any(|end| cursor.sees(end)) {
        return Ok(Item::Type(ty));
    }
    let name = cursor.optional_name()?;
    cursor.eat("=");
    Ok(Item::Tensor(Box::new(types::tensor(cursor, &ty, Some(name))?)))
}

impl Item {
    fn widen(&mut self) {
        if let Self::Int(number) = *self {
            *self = Self::Float(number as f32);
        }
    }

    /// Returns the kind of attribute that this makes.
    fn store(self, to: &mut AttributeProto, in_list: bool) -> Kind {
        let (single, list) = match self {
            Self::Int(_) => (Kind::INT, Kind::INTS),
            Self::Float(_) => (Kind::FLOAT, Kind::FLOATS),
            Self::Text(_) => (Kind::STRING, Kind::STRINGS),
            Self::Tensor(_) => (Kind::TENSOR, Kind::TENSORS),
            Self::Graph(_) => (Kind::GRAPH, Kind::GRAPHS),
            Self::Type(_) => (Kind::TYPE_PROTO, Kind::TYPE_PROTOS),
        };
        match self {
            Self::Int(number) => put(number, in_list, &mut to.i, &mut to.ints),
            Self::Float(number) => put(number, in_list, &mut to.f, &mut to.floats),
            Self::Text(text) => put(text.into_bytes(), in_list, &mut to.s, &mut to.strings),
            Self::Tensor(tensor) => put(*tensor, in_list, &mut to.t, &mut to.tensors),
            Self::Graph(graph) => put(*graph, in_list, &mut to.g, &mut to.graphs),
            Self::Type(ty) => put(ty, in_list, &mut to.tp, &mut to.type_protos),
        }
        if in_list { list } else { single }
    }
}

fn put<T, One: From<T>>(item: T, in_list: bool, one: &mut One, many: &mut Vec<T>) {
    if in_list { many.push(item) } else { *one = item.into() }
}
