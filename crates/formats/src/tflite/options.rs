//! The options of built-in operators, as attributes.

use opscope_ir::{Attribute, AttributeValue, Source, Subject, limits};
use opscope_ops::tflite::{self, Builtin, OptionField, Stored};

use super::{Reader, custom, schema};
use crate::{
    ReadError,
    flatbuffer::{Result, Table},
};

const FIELD: &str = "an operator's option";

/// The stored table of options, with its fields.
fn stored<'a>(operator: schema::Operator<'a>) -> Result<Option<(Table<'a>, &'static [OptionField])>> {
    let unions = [
        (1, operator.builtin_options_type()?, operator.builtin_options()?),
        (2, operator.builtin_options_2_type()?, operator.builtin_options_2()?),
    ];
    let present =
        |(union, tag, table): (u8, u8, Option<_>)| Some((table.filter(|_| tag != 0)?, tflite::options(union, tag)));
    Ok(unions.into_iter().find_map(present))
}

pub fn called_subgraphs(operator: schema::Operator) -> Result<Vec<usize>> {
    let Some((table, fields)) = stored(operator)? else { return Ok(Vec::new()) };
    let mut called = Vec::new();
    for field in fields.iter().filter(|field| field.is_body) {
        match value(table, field)? {
            Some(AttributeValue::Int(index)) => called.push(index),
            Some(AttributeValue::Ints(indices)) => called.extend(indices),
            _ => {}
        }
    }
    Ok(called.into_iter().filter_map(|index| index.try_into().ok()).collect())
}

fn value(table: Table, field: &OptionField) -> Result<Option<AttributeValue>> {
    fn widened<T: Into<i64>>(numbers: Vec<T>) -> Vec<i64> {
        numbers.into_iter().map(Into::into).collect()
    }
    let slot = field.slot;
    let value = match (field.stored_as, field.is_list) {
        (Stored::Bool | Stored::Byte, false) => table.get::<u8>(slot, FIELD)?.map(|number| field.value(number.into())),
        (Stored::Int32, false) => table.get::<i32>(slot, FIELD)?.map(|number| field.value(number.into())),
        (Stored::Int64, false) => table.get(slot, FIELD)?.map(|number| field.value(number)),
        (Stored::Float32, false) => table.get::<f32>(slot, FIELD)?.map(|number| AttributeValue::Float(number.into())),
        (Stored::String, _) | (Stored::Byte, true) => table.get(slot, FIELD)?.map(AttributeValue::Text),
        (Stored::Bool, true) => table.get::<Vec<bool>>(slot, FIELD)?.map(|list| field.list(widened(list))),
        (Stored::Int32, true) => table.get::<Vec<i32>>(slot, FIELD)?.map(|list| field.list(widened(list))),
        (Stored::Int64, true) => table.get(slot, FIELD)?.map(|list| field.list(list)),
        (Stored::Float32, true) => table
            .get::<Vec<f32>>(slot, FIELD)?
            .map(|list| AttributeValue::Floats(list.into_iter().map(f64::from).collect())),
    };
    Ok(value.or_else(|| field.default()))
}

impl<'a> Reader<'a> {
    /// Runtimes ignore a table that is not the operator's own, and take the defaults.
    pub(super) fn options(&mut self, builtin: &Builtin, operator: schema::Operator<'a>) -> Result<Vec<Attribute>> {
        let table =
            stored(operator)?.filter(|(_, fields)| std::ptr::eq(*fields, builtin.options)).map(|(table, _)| table);
        let mut attributes = Vec::with_capacity(builtin.options.len());
        for field in builtin.options {
            let value = match table.map_or(Ok(field.default()), |table| value(table, field))? {
                None => continue,
                Some(AttributeValue::Int(index)) if field.is_body => self.body(index)?,
                Some(AttributeValue::Ints(indices)) if field.is_body => {
                    AttributeValue::List(indices.into_iter().map(|index| self.body(index)).collect::<Result<_>>()?)
                }
                Some(AttributeValue::Text(bytes)) if field.stored_as == Stored::Byte => {
                    let decoded = custom::decoded(self.file, &bytes).filter(|_| field.name.ends_with("attributes"));
                    attributes
                        .extend(decoded.unwrap_or_else(|| custom::opaque(&field.name, Source::Memory(bytes.into()))));
                    continue;
                }
                Some(value) => value,
            };
            attributes.push(Attribute::new(field.name.clone(), value));
        }
        Ok(attributes)
    }

    /// Each use of a subgraph gets its own copy, with its own shapes. The copies share their weights.
    fn body(&mut self, index: i64) -> Result<AttributeValue> {
        let subject = Subject::Model;
        match usize::try_from(index).ok().filter(|&index| index < self.subgraphs.len()) {
            None => self.fault(subject, format!("a node runs subgraph {index}, which the file lacks")),
            Some(index) if self.callers.contains(&index) => {
                self.warn(subject, format!("subgraph {index} calls itself, so the inner call is shown as its number"));
            }
            Some(_) if self.callers.len() > limits::NESTING => return Err(ReadError::too_deep("subgraphs")),
            Some(index) => {
                let body = self.model.add_graph("");
                return self.subgraph(body, index).map(|()| AttributeValue::Graph(body));
            }
        }
        Ok(AttributeValue::Int(index))
    }
}
