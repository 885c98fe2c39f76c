//! A layer's message as attributes and weights. Inner messages are flattened.

use opscope_ir::{Attribute, AttributeValue};

use super::Layer;
use crate::coreml::{
    message::{Message, Result},
    schema::{self, Entry},
};

const ACTIVATION: &str = "ActivationParams";

#[derive(Default)]
pub struct Parameters<'a> {
    pub attributes: Vec<Attribute>,
    pub weights: Vec<(String, Message<'a>)>,
}

impl<'a> Parameters<'a> {
    pub fn new(layer: Layer<'a>) -> Result<Self> {
        let mut parameters = Self::default();
        parameters.add(layer.parameters, layer.entry.map_or("", |entry| entry.ty), "")?;
        Ok(parameters)
    }

    fn add(&mut self, message: Message<'a>, ty: &str, prefix: &str) -> Result<()> {
        for entry @ &Entry { number, name, ty, is_repeated, oneof } in schema::entries(ty) {
            let is_enum = schema::is_enum(ty);
            // The first member of an enum is a real choice, though it is not written.
            if !is_enum && message.bytes(number).is_none() {
                continue;
            }
            let path = format!("{prefix}{name}");
            let value = match ty {
                _ if is_enum => {
                    let code = message.int(number);
                    schema::member(ty, code).map_or(AttributeValue::Int(code), symbol)
                }
                "int" | "bool" | "float" | "double" | "string" => scalars(message, entry),
                "NeuralNetwork" => continue,
                "BorderAmounts" => {
                    let edges = message.child(number)?.children(10).collect::<Result<Vec<_>>>()?;
                    AttributeValue::Ints(edges.iter().flat_map(|edge| [edge.int(1), edge.int(2)]).collect())
                }
                "CustomLayerParams.ParametersEntry" => {
                    for (key, value) in message.map(number)? {
                        let mut kinds = schema::entries("CustomLayerParams.CustomLayerParamValue").iter();
                        let kind = kinds.find(|kind| value.bytes(kind.number).is_some());
                        self.attributes.extend(kind.map(|kind| Attribute::new(&*key, scalars(value, kind))));
                    }
                    continue;
                }
                _ => {
                    self.attributes.extend(oneof.map(|oneof| Attribute::new(format!("{prefix}{oneof}"), symbol(name))));
                    for (position, inner) in message.children(number).enumerate() {
                        let path = if is_repeated { format!("{path}.{position}") } else { path.clone() };
                        match ty {
                            "WeightParams" => self.weights.push((path, inner?)),
                            _ if is_repeated || ty == ACTIVATION => self.add(inner?, ty, &format!("{path}."))?,
                            _ => self.add(inner?, ty, prefix)?,
                        }
                    }
                    continue;
                }
            };
            self.attributes.push(Attribute::new(path, value));
        }
        Ok(())
    }

    fn find(&self, name: &str) -> Option<&AttributeValue> {
        self.attributes.iter().find(|attribute| &*attribute.name == name).map(|attribute| &attribute.value)
    }

    pub fn int(&self, name: &str) -> u64 {
        self.find(name).and_then(AttributeValue::as_int).unwrap_or(0) as u64
    }

    pub fn ints(&self, name: &str) -> Vec<u64> {
        self.find(name).and_then(AttributeValue::as_ints).unwrap_or_default().iter().map(|&it| it as u64).collect()
    }

    /// The function of a layer that has several.
    pub fn variant(&self, kind: &str) -> &str {
        let word = |name| self.find(name).and_then(AttributeValue::as_str).unwrap_or_default();
        let number = |name| self.find(name).and_then(AttributeValue::as_float).unwrap_or(0.0);
        match kind {
            "activation" => match word("NonlinearityType") {
                "linear" if (number("alpha"), number("beta")) == (1.0, 0.0) => "identity",
                function => function,
            },
            "pooling" | "pooling3d" | "globalPooling3d" | "unary" => word("type"),
            "reduce" => word("mode"),
            "batchnorm" if self.int("computeMeanVar") != 0 && self.int("instanceNormalization") != 0 => "instance",
            _ => "",
        }
    }
}

fn symbol(word: &str) -> AttributeValue {
    AttributeValue::Symbol(word.to_owned())
}

fn scalars(message: Message, &Entry { number, ty, is_repeated, .. }: &Entry) -> AttributeValue {
    match (ty, is_repeated) {
        ("int" | "bool", true) => AttributeValue::Ints(message.ints(number).collect()),
        ("float", true) => AttributeValue::Floats(message.floats(number).collect()),
        ("int", false) => AttributeValue::Int(message.int(number)),
        ("bool", false) => AttributeValue::Bool(message.int(number) != 0),
        ("float", false) => AttributeValue::Float(message.floats(number).last().unwrap_or(0.0)),
        ("double", _) => AttributeValue::Float(
            message.bytes(number).and_then(|it| it.try_into().ok()).map_or(0.0, f64::from_le_bytes),
        ),
        _ => AttributeValue::text(&message.text(number)),
    }
}
