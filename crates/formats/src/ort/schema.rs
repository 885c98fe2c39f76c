//! The tables of an `.ort` file, without those that only speed up loading: edges, kernels and saved optimizations.

use crate::flatbuffer::{Blob, Table, tables};

tables! {
    InferenceSession { 0 ort_version: String, 1 model: Option<Model<'a>> }
    Model {
        0 ir_version: i64,
        1 opset_import: Vec<OperatorSetId<'a>>,
        2 producer_name: String,
        3 producer_version: String,
        4 domain: String,
        5 model_version: i64,
        6 doc_string: String,
        7 graph: Option<Graph<'a>>,
        8 graph_doc_string: String,
        9 metadata_props: Vec<StringStringEntry<'a>>,
    }
    OperatorSetId { 0 domain: &'a [u8], 1 version: i64 }
    StringStringEntry { 0 key: String, 1 value: String }
    Graph {
        0 initializers: Vec<Tensor<'a>>,
        1 node_args: Vec<ValueInfo<'a>>,
        2 nodes: Vec<Node<'a>>,
        5 inputs: Vec<&'a [u8]>,
        6 outputs: Vec<&'a [u8]>,
        7 sparse_initializers: Vec<SparseTensor<'a>>,
    }
    Node {
        0 name: String,
        1 doc_string: String,
        2 domain: &'a [u8],
        5 op_type: &'a [u8],
        7 execution_provider_type: String,
        8 inputs: Vec<&'a [u8]>,
        9 outputs: Vec<&'a [u8]>,
        10 attributes: Vec<Attribute<'a>>,
    }
    Attribute {
        0 name: String,
        1 doc_string: String,
        2 kind: i32,
        3 f: f32,
        4 i: i64,
        5 s: &'a [u8],
        6 t: Option<Tensor<'a>>,
        7 g: Option<Graph<'a>>,
        8 floats: Vec<f32>,
        9 ints: Vec<i64>,
        10 strings: Vec<&'a [u8]>,
        11 tensors: Vec<Tensor<'a>>,
        12 graphs: Vec<Graph<'a>>,
    }
    Tensor {
        0 name: &'a [u8],
        1 doc_string: String,
        2 dims: Vec<i64>,
        3 data_type: i32,
        4 raw_data: Blob<'a>,
        5 string_data: Vec<&'a [u8]>,
    }
    SparseTensor { 0 values: Option<Tensor<'a>>, 1 indices: Option<Tensor<'a>>, 2 dims: Vec<i64> }
    ValueInfo { 0 name: &'a [u8], 1 doc_string: String, 2 ty: Option<TypeInfo<'a>> }
    TypeInfo { 1 value_type: u8, 2 value: Option<Table<'a>> }
    TensorTypeAndShape { 0 elem_type: i32, 1 shape: Option<Shape<'a>> }
    SequenceType { 0 elem_type: Option<TypeInfo<'a>> }
    MapType { 0 key_type: i32, 1 value_type: Option<TypeInfo<'a>> }
    Shape { 0 dim: Vec<Dimension<'a>> }
    Dimension { 0 value: Option<DimensionValue<'a>> }
    DimensionValue { 0 dim_type: u8, 1 dim_value: i64, 2 dim_param: &'a [u8] }
}

/// The tags of `TypeInfo.value`.
pub const TENSOR_TYPE: u8 = 1;
pub const SEQUENCE_TYPE: u8 = 2;
pub const MAP_TYPE: u8 = 3;

/// The values of `DimensionValue.dim_type`.
pub const FIXED_LENGTH: u8 = 1;
pub const NAMED_LENGTH: u8 = 2;
