//! A layer or a model, as Keras's configuration describes it.

use opscope_ir::{Attribute, DType, Dim, Operator, TensorType, Type};
use opscope_ops::keras;
use serde_json::Value as Json;

/// Layers of `keras.applications`, which only their module tells from a user's of the same name.
const APPLICATION_LAYERS: [&str; 3] = ["LayerScale", "StochasticDepth", "CustomScaleLayer"];

#[derive(Clone, Copy)]
pub struct Layer<'a> {
    pub class: &'a str,
    pub name: &'a str,
    pub config: &'a Json,
    pub entry: &'a Json,
}

impl<'a> Layer<'a> {
    pub fn new(entry: &'a Json) -> Self {
        // A registered class is written `package>Class`.
        let class = entry["class_name"].as_str().and_then(|name| name.rsplit('>').next()).unwrap_or("Layer");
        let config = &entry["config"];
        Self { class, name: entry["name"].as_str().or(config["name"].as_str()).unwrap_or(class), config, entry }
    }

    /// Whether it lists its layers. Until Keras 2.2, a Sequential's configuration was that list itself.
    pub fn is_model(self) -> bool {
        self.is_functional() || self.class == "Sequential"
    }

    pub fn is_functional(self) -> bool {
        self.config.get("output_layers").is_some()
    }

    pub fn is_input(self) -> bool {
        self.class == "InputLayer"
    }

    pub fn members(self) -> impl Iterator<Item = Self> {
        items(self.config.get("layers").unwrap_or(self.config)).iter().map(Self::new)
    }

    /// The layer that a `TimeDistributed` applies.
    pub fn distributed(self) -> Option<Self> {
        self.config.get("layer").filter(|_| self.class == "TimeDistributed").map(Self::new)
    }

    /// How many arrays it has, if Keras 1 arranged them otherwise than its variables are today.
    pub fn old_arrays(self) -> Option<u8> {
        self.entry[super::legacy::OLD_ARRAYS].as_u64()?.try_into().ok()
    }

    pub fn is_trainable(self) -> bool {
        self.config["trainable"].as_bool().unwrap_or(true)
    }

    /// One of `keras.ops`, which an `.h5` file does not mark: its configuration lacks what every layer's has.
    pub fn is_operation(self) -> bool {
        match self.entry["module"].as_str() {
            Some(module) => module.starts_with("keras.src.ops") || module.starts_with("keras.ops"),
            None => {
                self.config.get("trainable").is_none() && self.entry["inbound_nodes"][0].is_object() && !self.is_model()
            }
        }
    }

    pub fn operator(self, attributes: &[Attribute]) -> Operator {
        let is_builtin = match self.entry.get("module") {
            Some(module) => {
                matches!(module.as_str().and_then(|path| path.split('.').next()), Some("keras" | "tf_keras"))
            }
            None => !APPLICATION_LAYERS.contains(&self.class) && self.entry["class_name"] == self.class,
        };
        match () {
            () if self.is_operation() => keras::operation(self.class),
            () if is_builtin => keras::layer(self.class, attributes),
            () => keras::custom(self.class),
        }
    }

    /// The type of the input that it declares, if it does.
    pub fn input_type(self) -> Option<Type> {
        let places =
            [&self.config["batch_shape"], &self.config["batch_input_shape"], &self.config["build_input_shape"]];
        let lengths = places.into_iter().chain([&self.entry["build_config"]["input_shape"]]).find_map(lengths)?;
        let dtype = if self.is_input() { self.config["dtype"].as_str().and_then(DType::from_name) } else { None };
        Some(tensor_type(dtype.or(Some(DType::Float32)), lengths, true))
    }
}

/// A list's items, or a tuple's in either of Keras's spellings.
pub fn list(json: &Json) -> Option<&[Json]> {
    let tuple = || [&json["items"], &json["config"]["value"], &json["config"]].into_iter().find_map(Json::as_array);
    json.as_array().or_else(|| tuple().filter(|_| json["class_name"] == "__tuple__")).map(Vec::as_slice)
}

pub fn items(json: &Json) -> &[Json] {
    list(json).unwrap_or_default()
}

pub fn lengths(json: &Json) -> Option<Vec<Dim>> {
    let length = |length: &Json| {
        if length.is_null() { Some(Dim::UNKNOWN) } else { length.as_u64().and(length.as_i64()).map(Dim::from) }
    };
    list(json).or_else(|| list(&json["items"]))?.iter().map(length).collect()
}

/// Keras names no length, and has the batch first.
pub fn tensor_type(dtype: Option<DType>, mut lengths: Vec<Dim>, is_batched: bool) -> Type {
    if let Some(first) = lengths.first_mut().filter(|first| is_batched && !first.is_known()) {
        *first = batch();
    }
    Type::Tensor(TensorType { dtype, shape: Some(lengths.into()) })
}

pub fn batch() -> Dim {
    Dim::named("batch")
}
