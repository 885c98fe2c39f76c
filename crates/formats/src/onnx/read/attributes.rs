//! Attributes of every kind.

use opscope_ir::{Attribute, AttributeValue, Attributes, DType, Notes};
use opscope_onnx_proto::{AttributeProtoLazyView, attribute_proto::AttributeType as Kind};

use super::{Reader, Result, decode, decode_merged, text};

/// Attributes up to this size, such as an axis or a one-element constant, are decoded once and then shared.
const SHARED_BYTES: usize = 64;

impl<'a> Reader<'a> {
    pub(super) fn attribute_list(&mut self, messages: &[&'a [u8]]) -> Result<Attributes> {
        if let [only] = messages {
            return self.attribute(only);
        }
        let mut all = Attributes::with_capacity(messages.len());
        messages.iter().try_for_each(|message| self.attribute(message).map(|one| all.extend(one)))?;
        Ok(all)
    }

    /// As a list of one, which is all that most nodes have.
    fn attribute(&mut self, message: &'a [u8]) -> Result<Attributes> {
        let small = message.len() <= SHARED_BYTES;
        if small && let Some(known) = self.attributes.get(message) {
            return Ok(known.clone());
        }
        let proto: AttributeProtoLazyView = decode(message)?;
        let value = self.attribute_value(&proto)?;
        let name = proto.name.unwrap_or_default();
        let name = self.attribute_names.entry(name).or_insert_with(|| text(name).into()).clone();
        let doc = proto.doc_string.filter(|doc| !doc.is_empty());
        let notes = doc.map(|doc| Box::new(Notes { doc: text(doc), ..Notes::default() }));
        // Weights that share a tensor are tied, and equal ones need not be.
        let may_be_weight = value.as_tensor().is_some_and(|it| it.dtype != DType::Int64 && !it.dims.is_empty());
        let is_shared = small && !may_be_weight && value.graphs().next().is_none();
        let attribute = Attributes::from([Attribute { name, value, notes }]);
        if is_shared {
            self.attributes.insert(message, attribute.clone());
        }
        Ok(attribute)
    }

    fn attribute_value(&mut self, proto: &AttributeProtoLazyView<'a>) -> Result<AttributeValue> {
        if let Some(name) = proto.ref_attr_name.filter(|name| !name.is_empty()) {
            return Ok(AttributeValue::Reference(text(name)));
        }
        let kind = proto.r#type.filter(|&kind| kind != Kind::UNDEFINED).unwrap_or_else(|| implied_kind(proto));
        Ok(match kind {
            Kind::UNDEFINED => AttributeValue::None,
            Kind::FLOAT => AttributeValue::Float(proto.f.unwrap_or_default().into()),
            Kind::INT => AttributeValue::Int(proto.i.unwrap_or_default()),
            Kind::STRING => AttributeValue::Text(proto.s.unwrap_or_default().to_vec()),
            Kind::FLOATS => AttributeValue::Floats(proto.floats.iter().map(|&number| number.into()).collect()),
            Kind::INTS => AttributeValue::Ints(proto.ints.to_vec()),
            Kind::STRINGS => {
                AttributeValue::List(proto.strings.iter().map(|s| AttributeValue::Text(s.to_vec())).collect())
            }
            Kind::TENSOR => self.tensor_value(proto.t.fragments())?,
            Kind::GRAPH => self.body_value(proto.g.fragments())?,
            Kind::SPARSE_TENSOR => self.sparse_value(proto.sparse_tensor.fragments())?,
            Kind::TYPE_PROTO => self.type_value(proto.tp.fragments())?,
            Kind::TENSORS => self.list(proto.tensors.raw_elements(), Self::tensor_value)?,
            Kind::GRAPHS => self.list(proto.graphs.raw_elements(), Self::body_value)?,
            Kind::SPARSE_TENSORS => self.list(proto.sparse_tensors.raw_elements(), Self::sparse_value)?,
            Kind::TYPE_PROTOS => self.list(proto.type_protos.raw_elements(), Self::type_value)?,
        })
    }

    fn list(
        &mut self,
        messages: &[&'a [u8]],
        element: fn(&mut Self, &[&'a [u8]]) -> Result<AttributeValue>,
    ) -> Result<AttributeValue> {
        messages.iter().map(|&message| element(self, &[message])).collect::<Result<_>>().map(AttributeValue::List)
    }

    fn tensor_value(&mut self, pieces: &[&'a [u8]]) -> Result<AttributeValue> {
        self.tensor(&decode_merged(pieces)?, pieces).map(AttributeValue::Tensor)
    }

    fn sparse_value(&mut self, pieces: &[&'a [u8]]) -> Result<AttributeValue> {
        self.sparse_tensor(&decode_merged(pieces)?).map(AttributeValue::Tensor)
    }

    fn type_value(&mut self, pieces: &[&'a [u8]]) -> Result<AttributeValue> {
        self.value_type(pieces).map(AttributeValue::Type)
    }

    fn body_value(&mut self, pieces: &[&'a [u8]]) -> Result<AttributeValue> {
        let body = self.builder.model.add_graph("");
        self.graph(body, pieces)?;
        Ok(AttributeValue::Graph(body))
    }
}

/// IR version 1 has no `type` field.
fn implied_kind(proto: &AttributeProtoLazyView) -> Kind {
    let present = [
        (proto.f.is_some(), Kind::FLOAT),
        (proto.i.is_some(), Kind::INT),
        (proto.s.is_some(), Kind::STRING),
        (proto.t.is_set(), Kind::TENSOR),
        (proto.g.is_set(), Kind::GRAPH),
        (!proto.floats.is_empty(), Kind::FLOATS),
        (!proto.ints.is_empty(), Kind::INTS),
        (!proto.strings.is_empty(), Kind::STRINGS),
        (!proto.tensors.is_empty(), Kind::TENSORS),
        (!proto.graphs.is_empty(), Kind::GRAPHS),
    ];
    present.into_iter().find_map(|(present, kind)| present.then_some(kind)).unwrap_or(Kind::UNDEFINED)
}
