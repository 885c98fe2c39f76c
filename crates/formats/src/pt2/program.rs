//! The JSON of an exported program, as `torch/_export/serde/schema.py` defines it. Unknown fields are skipped.

use std::{collections::BTreeMap, fmt};

use rustc_hash::FxHashMap;
use serde::Deserialize;

use super::argument::{Argument, Union};

#[derive(Deserialize)]
pub struct Program {
    pub graph_module: GraphModule,
    #[serde(default)]
    pub opset_version: BTreeMap<String, i64>,
    #[serde(default)]
    pub range_constraints: BTreeMap<String, Range>,
    pub schema_version: Version,
    #[serde(default)]
    pub torch_version: String,
}

#[derive(Deserialize)]
#[serde(untagged)]
pub enum Version {
    Split {
        major: u32,
        minor: u32,
    },
    /// Up to torch 2.2.
    Whole(u32),
}

impl Version {
    pub fn major(&self) -> u32 {
        let (Self::Split { major, .. } | Self::Whole(major)) = self;
        *major
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Split { major, minor } => write!(f, "{major}.{minor}"),
            Self::Whole(major) => write!(f, "{major}"),
        }
    }
}

#[derive(Deserialize)]
pub struct Range {
    pub min_val: Option<i64>,
    pub max_val: Option<i64>,
}

#[derive(Deserialize)]
pub struct GraphModule {
    pub graph: Graph,
    pub signature: Signature,
}

/// One spec for each input and output of the main graph.
#[derive(Deserialize)]
pub struct Signature {
    pub input_specs: Vec<Union<Spec>>,
    pub output_specs: Vec<Union<Spec>>,
}

#[derive(Deserialize)]
pub struct Spec {
    /// The weight or input that this stands for, as the source program calls it.
    #[serde(default, alias = "parameter_name", alias = "buffer_name", alias = "tensor_constant_name")]
    #[serde(alias = "custom_obj_name", alias = "user_input_name")]
    pub name: String,
}

#[derive(Deserialize)]
pub struct Graph {
    pub inputs: Vec<Argument>,
    pub outputs: Vec<Argument>,
    pub nodes: Vec<Node>,
    #[serde(default)]
    pub tensor_values: FxHashMap<String, TensorMeta>,
    #[serde(default)]
    pub sym_int_values: FxHashMap<String, Argument>,
    #[serde(default)]
    pub sym_bool_values: FxHashMap<String, Argument>,
    #[serde(default)]
    pub sym_float_values: FxHashMap<String, Argument>,
}

#[derive(Deserialize)]
pub struct Body {
    pub name: String,
    pub graph: Graph,
}

#[derive(Deserialize)]
pub struct Node {
    pub target: String,
    pub name: Option<String>,
    pub inputs: Vec<NamedArgument>,
    pub outputs: Vec<Argument>,
    #[serde(default)]
    pub metadata: NodeMetadata,
}

#[derive(Deserialize)]
pub struct NamedArgument {
    pub name: String,
    pub arg: Argument,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct NodeMetadata {
    pub stack_trace: String,
    nn_module_stack: String,
}

impl NodeMetadata {
    /// Paths and classes, from `L__self__,,zoo.Net;L__self__fc,fc,torch.nn.Linear`.
    pub fn modules(&self) -> impl Iterator<Item = (&str, &str)> {
        self.nn_module_stack.split(';').filter_map(|level| {
            // A slice of a module list brings commas of its own.
            let mut depth = 0;
            let mut fields = level.split(|c| {
                depth += i32::from(c == '(') - i32::from(c == ')');
                c == ',' && depth == 0
            });
            fields.nth(1).zip(fields.next())
        })
    }
}

#[derive(Deserialize)]
pub struct TensorMeta {
    pub dtype: i64,
    pub sizes: Vec<Argument>,
}

/// The index of the weights or of the constants, from torch 2.9 on.
#[derive(Deserialize)]
pub struct Payloads {
    pub config: BTreeMap<String, Payload>,
}

#[derive(Deserialize)]
pub struct Payload {
    pub path_name: String,
    pub use_pickle: bool,
    pub tensor_meta: Option<PayloadLayout>,
}

#[derive(Deserialize)]
pub struct PayloadLayout {
    pub dtype: i64,
    pub sizes: Vec<Argument>,
    pub strides: Vec<Argument>,
    pub storage_offset: Argument,
    pub requires_grad: Option<bool>,
}
