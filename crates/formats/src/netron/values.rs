//! Values and their types, in either dialect.

use std::sync::Arc;

use opscope_ir::{AttributeValue, DType, Dim, GraphId, Model, Notes, Tensor, TensorType, Type, ValueId};
use rustc_hash::FxHashMap;
use serde_json::Value as Json;

use super::{Dialect, TYPE_NAME, document, property, python};
use crate::json_text::{dim_from_json, dim_to_json, element_bytes, float_to_json, plain_text};

const NO_VALUES: &str = "Netron JSON does not hold the values of weights";
const UNKNOWN: &str = "?";

pub fn name(stored: &document::Value) -> String {
    stored.name.clone().map(plain_text).unwrap_or_default()
}

/// The tensors that tied weights share, by their number in the file.
pub type Storages = FxHashMap<u64, Arc<Tensor>>;

/// A number for each weight that shares its tensor with another.
pub fn number_storages(model: &Model) -> FxHashMap<ValueId, u64> {
    let weights = || model.values.iter().filter_map(|(id, value)| Some((id, Arc::as_ptr(value.weight()?))));
    let (mut firsts, mut numbers) = (FxHashMap::default(), FxHashMap::default());
    for (id, tensor) in weights() {
        let first = *firsts.entry(tensor).or_insert(id);
        if first != id {
            numbers.extend([first, id].map(|weight| (weight, first.as_u32().into())));
        }
    }
    numbers
}

pub fn add(model: &mut Model, storages: &mut Storages, graph: GraphId, stored: &document::Value) -> ValueId {
    let stored_type = stored.initializer.as_ref().and_then(|weight| weight.r#type.as_ref()).or(stored.r#type.as_ref());
    let type_name = stored_type.and_then(|ty| ty.data_type.as_deref()).filter(|name| !matches!(*name, "" | UNKNOWN));
    let dims = stored_type.and_then(|ty| ty.shape.as_ref()?.dimensions.as_ref());
    let ty = TensorType {
        dtype: type_name.and_then(DType::from_spelling),
        shape: dims.map(|dims| dims.iter().map(|dim| dim_from_json(dim).unwrap_or_default()).collect()),
    };
    let value = match &stored.initializer {
        Some(weight) => {
            let own = Arc::new(tensor(&ty, weight));
            let shared = weight.storage.map(|number| storages.entry(number).or_insert_with(|| own.clone()).clone());
            model.add_weight(graph, name(stored), shared.filter(|shared| shared.ty() == own.ty()).unwrap_or(own))
        }
        None => model.add_value(graph, name(stored)),
    };
    if let Some(role) = stored.initializer.as_ref().and_then(|weight| weight.role.as_deref()) {
        model.weight_roles[value] = crate::role_named(role).ok();
    }
    if let (Some(name), None) = (type_name, ty.dtype) {
        model[value].notes = Some(Notes { properties: vec![(TYPE_NAME.into(), name.into())], ..<_>::default() }.into());
    }
    model[value].ty = if ty == TensorType::default() { Type::Unknown } else { Type::Tensor(ty) };
    value
}

fn tensor(ty: &TensorType, weight: &document::Initializer) -> Tensor {
    let dtype = ty.dtype.unwrap_or(DType::Float32);
    let length = |dim: &Dim| dim.fixed().and_then(|length| u64::try_from(length).ok()).unwrap_or(0);
    // A size that is not given counts as no parameters.
    let dims = ty.shape.as_ref().map_or(vec![0], |shape| shape.iter().map(length).collect());
    let absent = Tensor::without_data(dtype, dims.clone(), NO_VALUES);
    let number = weight.value.clone().and_then(|text| match python::scalar(plain_text(text).trim())? {
        AttributeValue::Bool(bit) => Some(u8::from(bit).into()),
        AttributeValue::Int(whole) => Some(whole.into()),
        other => other.as_float().map(float_to_json),
    });
    let bytes = number.filter(|_| absent.elements() == 1).and_then(|number: Json| element_bytes(dtype, &number));
    bytes.map_or(absent, |bytes| Tensor::from_bytes(dtype, dims, bytes))
}

pub fn encode(
    model: &Model,
    id: ValueId,
    label: &str,
    ty: &Type,
    storage: Option<u64>,
    dialect: Dialect,
) -> document::Value {
    let value = &model[id];
    let role = model.weight_roles[id].filter(|role| !role.is_counted()).map(|role| role.name().to_owned());
    let given = property(&value.notes, TYPE_NAME);
    let typed = dialect == Dialect::Hidet || *ty != Type::Unknown || given.is_some() || value.weight().is_some();
    let stored_type = typed.then(|| encode_type(ty, given, dialect));
    let initializer = value.weight().map(|tensor| {
        let scalar = tensor.dims.is_empty().then(|| tensor.literal(1)).flatten();
        match dialect {
            Dialect::Current => document::Initializer {
                kind: None,
                r#type: stored_type.clone(),
                value: scalar.map(Json::from),
                storage,
                role,
            },
            Dialect::Hidet => document::Initializer {
                kind: Some("Initializer".into()),
                r#type: None,
                value: Some(scalar.as_deref().unwrap_or("<>").into()),
                storage,
                role,
            },
        }
    });
    document::Value { name: Some(label.into()), r#type: stored_type, initializer }
}

fn encode_type(ty: &Type, given: Option<&str>, dialect: Dialect) -> document::Type {
    let data_type = match (ty.dtype(), given, ty) {
        (Some(DType::Bool), ..) if dialect == Dialect::Current => "boolean".to_owned(),
        (Some(dtype), ..) => dtype.to_string(),
        (None, Some(given), _) => given.to_owned(),
        (None, None, Type::Tensor(_) | Type::Sparse(_)) => UNKNOWN.to_owned(),
        (None, None, other) => other.to_string(),
    };
    let (string, dimensions) = match dialect {
        Dialect::Current => (None, ty.shape().map(|shape| shape.iter().map(dim_to_json).collect())),
        Dialect::Hidet => {
            let dims: Option<Vec<_>> = ty.shape().map(|shape| shape.iter().map(Dim::to_string).collect());
            let quoted =
                dims.as_ref().map(|dims| dims.iter().map(|dim| format!("'{dim}'")).collect::<Vec<_>>().join(", "));
            let string = quoted.map_or_else(|| data_type.clone(), |quoted| format!("{data_type}[{quoted}]"));
            (Some(string), dims.map(|dims| dims.into_iter().map(Json::from).collect()))
        }
    };
    document::Type { string, shape: Some(document::Shape { dimensions }), data_type: Some(data_type) }
}
