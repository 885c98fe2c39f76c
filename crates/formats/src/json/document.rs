//! The stored form, version 1. `docs/graph.schema.json` describes the same keys.

use std::borrow::Cow;

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value as Json};

pub const VERSION: u64 = 1;

pub type Text<'a> = Cow<'a, str>;
pub type Object = Map<String, Json>;

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Programs write `null` for what they lack.
fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(source: D) -> Result<T, D::Error> {
    Option::deserialize(source).map(Option::unwrap_or_default)
}

/// The main graph's keys are at the top, so that a small file needs no more.
#[derive(Default, Deserialize)]
#[serde(default, expecting = "an object with \"nodes\"")]
pub struct Document<'a> {
    pub version: Option<Json>,
    #[serde(rename = "$schema")]
    _schema: Option<String>,
    #[serde(deserialize_with = "or_default")]
    pub producer: String,
    #[serde(deserialize_with = "or_default")]
    pub description: String,
    #[serde(deserialize_with = "or_default")]
    pub class: String,
    pub opsets: Vec<Opset<'a>>,
    pub metadata: Object,
    #[serde(deserialize_with = "or_default")]
    pub name: String,
    pub notes: Option<Notes<'a>>,
    pub inputs: Option<Vec<Text<'a>>>,
    pub outputs: Option<Vec<Text<'a>>>,
    pub nodes: Option<Vec<Node<'a>>>,
    pub graphs: Vec<Graph<'a>>,
    pub functions: Vec<Function<'a>>,
    pub operators: Vec<Operator<'a>>,
    pub scopes: Vec<Scope<'a>>,
    pub values: Vec<Value<'a>>,
}

#[derive(Deserialize)]
#[serde(expecting = "a graph, such as {\"id\": 1, \"inputs\": [], \"outputs\": [], \"nodes\": []}")]
pub struct Graph<'a> {
    pub id: u64,
    #[serde(default)]
    pub name: String,
    pub notes: Option<Notes<'a>>,
    pub inputs: Option<Vec<Text<'a>>>,
    pub outputs: Option<Vec<Text<'a>>>,
    #[serde(default)]
    pub nodes: Vec<Node<'a>>,
}

#[derive(Serialize, Deserialize)]
#[serde(expecting = "a node, such as {\"op\": \"Relu\", \"inputs\": [\"x\"], \"outputs\": [\"y\"]}")]
pub struct Node<'a> {
    pub op: Text<'a>,
    /// Which entry of `operators`, where several have this `op`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub operator: Option<usize>,
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub name: Text<'a>,
    #[serde(default)]
    pub inputs: Vec<Option<Text<'a>>>,
    #[serde(default)]
    pub outputs: Vec<Option<Text<'a>>>,
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "Map::is_empty")]
    pub attributes: Object,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scope: Option<Text<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub category: Option<Text<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub notes: Option<Notes<'a>>,
}

#[derive(Serialize, Deserialize)]
#[serde(expecting = "a value, such as {\"name\": \"x\", \"dtype\": \"float32\", \"shape\": [1, 3]}")]
pub struct Value<'a> {
    pub name: Text<'a>,
    /// What references to it say, where the name is empty or taken.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<Text<'a>>,
    #[serde(default)]
    pub graph: u64,
    pub dtype: Option<Text<'a>>,
    pub shape: Option<Vec<Json>>,
    /// The whole type, where `dtype` and `shape` do not tell it.
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    pub ty: Option<Type>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub weight: Option<Box<Tensor>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub quantization: Option<Box<Quantization>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub role: Option<Text<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub notes: Option<Notes<'a>>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Type {
    Unknown,
    Tensor(TensorType),
    Sparse(TensorType),
    Scalar(String),
    Sequence(Box<Type>),
    Map { key: String, value: Box<Type> },
    Optional(Box<Type>),
    Tuple(Vec<Type>),
    Opaque(String),
}

#[derive(Serialize, Deserialize)]
pub struct TensorType {
    pub dtype: Option<String>,
    pub shape: Option<Vec<Json>>,
}

/// A weight takes what is left out here from its value.
#[derive(Default, Serialize, Deserialize)]
#[serde(expecting = "an object, which may be empty: {}")]
pub struct Tensor {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dtype: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shape: Option<Vec<u64>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub data: Option<Vec<Json>>,
    /// Raw data in hexadecimal, for the types that `data` cannot hold exactly.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bytes: Option<String>,
    /// The type of the blocks that hold the elements, which `bytes` then are.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub block_type: Option<String>,
    /// The size of those blocks, if their type is unknown.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stored_bytes: Option<u64>,
    /// The checksum of the values, where those are left out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sha256: Option<String>,
    /// An earlier weight that has the same storage.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tied: Option<String>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(
    default,
    expecting = "a quantization, such as {\"scales\": {\"dtype\": \"float32\", \"shape\": [], \"data\": [0.5]}}"
)]
pub struct Quantization {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unknown: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scales: Option<Tensor>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub zero_points: Option<Tensor>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub offsets: Option<Tensor>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub axis: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub block: Option<Vec<u64>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub groups: Option<Groups>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub factors: Vec<Tensor>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub codebook: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub palette: Option<Tensor>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub vector_axis: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mask: Option<Tensor>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rounded_to: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub packing: Option<Packing>,
    #[serde(skip_serializing_if = "is_default")]
    pub transposed: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Groups {
    pub indices: Tensor,
    pub per_row: u64,
}

#[derive(Serialize, Deserialize)]
pub struct Packing {
    pub dtype: String,
    pub shape: Vec<u64>,
    pub bits: Option<u32>,
    pub row_bits: Option<u64>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub high_bits_first: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub packs_zero_points: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Operator<'a> {
    pub op: Text<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub domain: Option<Text<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<Text<'a>>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub overload: Text<'a>,
    /// The operator set, where the domain and opset imply another.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub set: Option<Text<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub opset: Option<i64>,
    pub category: Option<Text<'a>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub inputs: Vec<Port<'a>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub outputs: Vec<Port<'a>>,
    /// An index into `functions`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub function: Option<usize>,
}

#[derive(Serialize, Deserialize)]
#[serde(expecting = "a port, such as {\"name\": \"weight\"}")]
pub struct Port<'a> {
    pub name: Text<'a>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub variadic: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub hidden: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Function<'a> {
    #[serde(default, skip_serializing_if = "is_default")]
    pub domain: Text<'a>,
    pub name: Text<'a>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub overload: Text<'a>,
    pub graph: u64,
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub attributes: Object,
}

#[derive(Serialize, Deserialize)]
pub struct Scope<'a> {
    pub id: Text<'a>,
    /// With a name, `parent` places the scope; without, `id` is read as a path.
    pub name: Option<Text<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent: Option<Text<'a>>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub class: Text<'a>,
}

#[derive(Serialize, Deserialize)]
#[serde(expecting = "an opset, such as {\"domain\": \"\", \"version\": 17}")]
pub struct Opset<'a> {
    #[serde(default)]
    pub domain: Text<'a>,
    pub version: i64,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, expecting = "notes, such as {\"doc\": \"text\"}")]
pub struct Notes<'a> {
    #[serde(skip_serializing_if = "is_default")]
    pub doc: Text<'a>,
    #[serde(skip_serializing_if = "is_default")]
    pub source: Text<'a>,
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub properties: Object,
    #[serde(skip_serializing_if = "is_default")]
    pub hidden: bool,
}
