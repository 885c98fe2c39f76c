//! A node's attributes.

use std::sync::Arc;

use opscope_ir::{Attribute, AttributeValue, Tensor};
use opscope_ops::tensorflow::DataType;

use super::{
    super::{
        flow::NodeDef,
        message::Message,
        numbers::{attribute, list, named_function},
        tensors,
    },
    Builder, Frame, Result,
};

impl<'a> Frame<'a> {
    /// A placeholder stands for an attribute of the call.
    pub(super) fn attribute(&self, node: &NodeDef<'a>, name: &str) -> Option<Message<'a>> {
        node.attribute(name).map(|value| self.resolved(value))
    }

    pub(super) fn resolved(&self, value: Message<'a>) -> Message<'a> {
        let given = self.attributes.iter().find(|(name, _)| *name == value.text(attribute::PLACEHOLDER));
        given.map_or(value, |&(_, given)| given)
    }
}

impl<'a> Builder<'_, 'a> {
    /// Without the runtime's own, and without those that only repeat the types and the number of the inputs.
    pub(super) fn attributes(&mut self, frame: &Frame<'a>, own: &NodeDef<'a>) -> Result<Vec<Attribute>> {
        let schema = self.library.schema(own.op);
        let mut attributes = Vec::new();
        for &(name, stored) in &own.attributes {
            self.charge(1 + stored.0.len())?;
            if !name.starts_with('_') && !schema.is_implied(name) {
                let value = self.attribute(frame.resolved(stored).checked("an attribute")?);
                let name = self.attribute_names.entry(name).or_insert_with(|| name.into());
                attributes.push(Attribute::new(name.clone(), value));
            }
        }
        Ok(attributes)
    }

    fn attribute(&mut self, stored: Message<'a>) -> AttributeValue {
        let Some(field) = stored.fields().next() else { return AttributeValue::None };
        match field.number {
            attribute::LIST => self.list(Message(field.payload)),
            attribute::PLACEHOLDER => AttributeValue::Symbol(format!("${}", Message(field.payload).as_str())),
            number => self.single(number, Message(field.payload)),
        }
    }

    fn single(&mut self, field: u32, value: Message<'a>) -> AttributeValue {
        match field {
            attribute::TEXT => AttributeValue::Text(value.0.to_vec()),
            attribute::INT => AttributeValue::Int(value.as_int()),
            attribute::FLOAT => floats(value).next().map_or(AttributeValue::None, AttributeValue::Float),
            attribute::BOOL => AttributeValue::Bool(value.as_int() != 0),
            attribute::TYPE => type_name(value.as_int()),
            attribute::SHAPE => {
                tensors::lengths(value).map_or(AttributeValue::None, |it| AttributeValue::Ints(it.collect()))
            }
            attribute::TENSOR => AttributeValue::Tensor(self.tensor(value)),
            attribute::FUNCTION | list::FUNCTIONS => {
                AttributeValue::Symbol(value.text(named_function::NAME).to_owned())
            }
            _ => AttributeValue::None,
        }
    }

    fn list(&mut self, stored: Message<'a>) -> AttributeValue {
        match stored.fields().next().map_or(attribute::INT, |field| field.number) {
            attribute::INT => AttributeValue::Ints(stored.ints(attribute::INT).collect()),
            attribute::FLOAT => AttributeValue::Floats(stored.all(attribute::FLOAT).flat_map(floats).collect()),
            attribute::BOOL => {
                AttributeValue::List(stored.ints(attribute::BOOL).map(|it| AttributeValue::Bool(it != 0)).collect())
            }
            attribute::TYPE => AttributeValue::List(stored.ints(attribute::TYPE).map(type_name).collect()),
            field => AttributeValue::List(stored.all(field).map(|member| self.single(field, member)).collect()),
        }
    }

    pub(super) fn tensor(&mut self, stored: Message<'a>) -> Arc<Tensor> {
        let read = || Arc::new(tensors::read(self.input, stored, &mut self.room_for_repeats));
        self.tensors.entry(stored.0.as_ptr()).or_insert_with(read).clone()
    }
}

fn floats(run: Message<'_>) -> impl Iterator<Item = f64> {
    run.0.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes).into())
}

fn type_name(code: i64) -> AttributeValue {
    AttributeValue::Symbol(DataType(code).name().to_owned())
}
